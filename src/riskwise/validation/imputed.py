"""The judge of given risks in multiply imputed data."""

from dataclasses import dataclass, replace
from functools import cached_property

from riskwise.inference.policy import Findings
from riskwise.inference.pooling import pool_imputations
from riskwise.runtime.progress import tracked
from riskwise.validation.findings import Panel, Question
from riskwise.validation.refitted import Panels


@dataclass(frozen=True, eq=False)
class Imputed:
    """Rubin's rules over one panel for each imputation."""

    imputations: Panels

    @cached_property
    def panel(self) -> Panel:
        return next(iter(self.imputations()))

    def answer(self, question: Question) -> Findings:
        outcome = self.panel.outcome
        freedom = replace(
            outcome.freedom, clusters=min(outcome.design.df, outcome.design.people - 1)
        )
        return pool_imputations(map(question, tracked(self.imputations(), "Imputations")), freedom)
