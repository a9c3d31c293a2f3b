"""Turning findings into rows with intervals."""

from dataclasses import dataclass
from typing import Protocol

from riskwise.inference.policy import Findings, settle
from riskwise.runtime.progress import tracked
from riskwise.validation.findings import Panel, Question


class Judge(Protocol):
    """Answers any question about a panel, with the uncertainty that its risks call for."""

    @property
    def panel(self) -> Panel:
        """The panel, or a typical one of several: for choosing grids and ranges."""

    def answer(self, question: Question) -> Findings: ...


@dataclass(frozen=True)
class GivenRisks:
    """Risks that were not fitted on these people, so that influence tells the whole story."""

    panel: Panel

    def answer(self, question: Question) -> Findings:
        return settle(tracked(question(self.panel), "Measuring"), self.panel.outcome.freedom)
