"""Turning findings into rows with intervals."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from riskwise.inference.intervals import chi_square_p, few_or_infinite, normal_p, student_factor
from riskwise.outcomes.outcome import Outcome
from riskwise.rows import Row
from riskwise.runtime.progress import tracked
from riskwise.validation.findings import Finding, Omission, Panel, Question


class Answer(NamedTuple):
    rows: list[Row]
    omissions: list[Omission]


class Judge(Protocol):
    """Answers any question about a panel, with the uncertainty that its risks call for."""

    @property
    def panel(self) -> Panel:
        """The panel, or a typical one of several: for choosing grids and ranges."""

    def answer(self, question: Question) -> Answer: ...


@dataclass(frozen=True)
class GivenRisks:
    """Risks that were not fitted on these people, so that influence tells the whole story."""

    panel: Panel

    def answer(self, question: Question) -> Answer:
        return settle(tracked(question(self.panel), "Measuring"), self.panel.outcome)


def settle(findings: Iterable[Finding | Omission], outcome: Outcome | None = None) -> Answer:
    """Intervals are Student's where the outcome has few clusters, few events or uneven weights."""
    df = own_df = math.inf
    if outcome is not None:
        df = min(few_or_infinite(outcome.design.df), outcome.weights_df)
        own_df = min(df, few_or_infinite(outcome.fewer_of_cases_and_noncases - 1))
    answer = Answer([], [])
    for found in findings:
        if isinstance(found, Omission):
            answer.omissions.append(found)
        else:
            # A difference is spared the events' allowance, so that its p-value is DeLong's.
            answer.rows.append(as_row(found, df if found.tested else own_df))
    return answer


def as_row(found: Finding, df: float = math.inf) -> Row:
    value, se, lower, upper, p = found.scale.clip(found.value), None, None, None, None
    if found.se:
        se = found.se()
        wider = se * student_factor(df)
        lower, upper = (
            found.bounds() if found.bounds else found.scale.interval(value, wider, found.step)
        )
    if found.df:
        p = chi_square_p(value, found.df)
    elif found.tested and se is not None:
        p = normal_p(value, math.hypot(se, found.step / student_factor(df)), df)
    return Row(
        measure=found.measure,
        estimate=value,
        se=se,
        lower=lower,
        upper=upper,
        df=found.df,
        p=p,
        **found.keys,
    )
