"""A model that is built on another's score."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskwise.data.formulas.encoding import Encoding
from riskwise.data.formulas.expression import spelt
from riskwise.data.inputs import Inputs
from riskwise.data.table import Table
from riskwise.inference.arrays import Bools, Floats
from riskwise.measures.subjects import finite_logit
from riskwise.models.base import Model
from riskwise.models.prediction import predict_risks, span_after
from riskwise.models.reach import into_follow_up
from riskwise.models.risks import Risks, Span

OLD = "old"


def score_of(risk: Floats, *, timed: bool) -> Floats:
    """The log odds, or the log cumulative hazard."""
    return np.log(np.logaddexp(0, finite_logit(risk))) if timed else finite_logit(risk)


@dataclass(frozen=True, eq=False, kw_only=True)
class RevisedModel(Model):
    """`fit` has a column `old`: the score of the old model's risk within `horizon` of the start."""

    kind = "revised"
    why_no_equation = (
        "it is two: the old model's, whose risk gives the score `old`, and one on that score, "
        "which the report of `develop` prints"
    )

    old: Model
    horizon: float | None
    from_start: bool  # a person's start is a time on the old model's clock
    fit: Model

    @cached_property
    def encodings(self) -> tuple[Encoding, ...]:
        return (*self.old.encodings, *filter(None, map(_without_score, self.fit.encodings)))

    @property
    def columns(self) -> tuple[str, ...]:
        own = (name for name in self.fit.columns if name != OLD)
        return tuple(dict.fromkeys((*self.old.columns, *own)))

    @property
    def inputs(self) -> Inputs:
        return self.old.inputs

    @property
    def predicts(self) -> frozenset[str]:
        """The score is for the start of follow-up, so it says nothing of any later one."""
        later = self.clock == "age" or self.scope.late_entry
        return self.fit.predicts - {"id", *["age"] * (not later)}

    @property
    def fixed_horizons(self) -> tuple[float, ...]:
        return self.fit.fixed_horizons

    def outside_range(self, table: Table) -> dict[str, Bools]:
        return super().outside_range(table) | self.old.outside_range(table)

    def extrapolates(self, span: Span) -> Bools:
        return self.fit.extrapolates(span)

    def risks(self, table: Table, span: Span, *, se: bool = True) -> Risks:
        asked = Span()
        if self.horizon is not None:
            asked = span_after(span.start if self.from_start else None, self.horizon, len(table))
            asked = self.old.in_own_time(asked, self.scope.time_unit)
            asked, _ = into_follow_up(self.old, table, asked, np.ones(len(table)))
        risk = predict_risks(self.old, table, asked, se=False).value
        # A risk of 0 or 1 gets the most extreme score of the fit, whoever else is in the table.
        score = score_of(risk, timed=self.horizon is not None)
        for low, high in (one.ranges[OLD] for one in self.fit.encodings if OLD in one.ranges):
            score = np.select([risk == 0, risk == 1], [low, high], score)
        return self.fit.risks(table.with_numbers(OLD, score), span, se=se)


def _without_score(encoding: Encoding) -> Encoding | None:
    """How the other columns are read."""
    names = [name for name in encoding.columns if name != OLD]
    if not names:
        return None
    return Encoding(
        " + ".join(map(spelt, names)),
        {name: encoding.levels_of(name) for name in names if name in encoding.categorical},
        {},
        {name: ends for name, ends in encoding.ranges.items() if name != OLD},
        readings={name: one for name, one in encoding.readings.items() if name != OLD},
    )
