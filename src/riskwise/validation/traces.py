"""What each refit of a regression leaves behind: its terms, its strength and its own slope."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean
from typing import NamedTuple, Self

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.errors import DataError, Undefined
from riskwise.inference.arrays import Floats
from riskwise.models import driver
from riskwise.models.base import Model
from riskwise.models.imputing import imputed_cohorts
from riskwise.models.prediction import cohort_risks
from riskwise.models.shrinkage.slope import SlopeIn, kept_terms, linear_predictor
from riskwise.models.shrinkage.spec import PANEL, Shrinkage
from riskwise.models.spec import ModelSpec
from riskwise.rows import Row
from riskwise.validation.recipes import Horizons, Learnt, Predict, Regression

REFITS = "refits"  # the variant of a figure's median and range over them
_MOST_PROBES = 1000
_OTHER_TIMES = (0.125, 0.35, 2.0)  # as multiples of the longest horizon


class Trace(NamedTuple):
    shrinkage: tuple[Shrinkage, ...]  # by cause
    kept: list[tuple[str, ...]]  # likewise, where terms may be dropped
    slope: float | None
    probed: Floats | None  # times × people


@dataclass(frozen=True, eq=False)
class Probes:
    """Some of the people, with no gaps, and the times at which each refit gives their risks."""

    people: Cohort
    times: Horizons

    @classmethod
    def of(cls, cohort: Cohort, recipe: Regression, final: Model, horizons: Horizons) -> Self:
        (filled,) = imputed_cohorts(cohort, [recipe.spec], recipe.missing, times=1)
        people = filled.take(np.arange(0, len(cohort.table), -(-len(cohort.table) // _MOST_PROBES)))
        times = list(filter(None, horizons))
        for time in [share * max(times) for share in _OTHER_TIMES] if times else ():
            with suppress(DataError):  # the model may give no risk, or none but 0, for so long
                times += [time] * bool(cohort_risks(final, people, time).all())
        return cls(people, sorted(set(times)) or [None])

    def __call__(self, model: Model) -> Floats:
        return np.array([cohort_risks(model, self.people, t, past_edges=True) for t in self.times])


@dataclass(frozen=True, eq=False)
class Tracer:
    """Of one recipe's refits, in whichever worker makes them."""

    spec: ModelSpec
    slope: SlopeIn | None = None
    people: Cohort | None = None  # those of the slope, with their gaps
    probes: Probes | None = None

    def __call__(self, learnt: Learnt) -> Trace:
        model, slope = learnt.model, None
        assert isinstance(model, driver.Regression)
        if self.slope and self.people:
            with suppress(Undefined):
                eta = learnt.averaged(partial(linear_predictor, model), self.people)
                slope = self.slope.of(eta)
        drops = self.spec.shrinkage.select or self.spec.shrinkage.lasso_share
        kept = kept_terms(model) if drops else []
        return Trace(model.shrinkage, kept, slope, self.probes(model) if self.probes else None)

    def rows(self, traces: Sequence[Trace]) -> Iterator[Row]:
        slopes = [trace.slope for trace in traces if trace.slope is not None]
        if 2 * len(slopes) > len(traces):
            yield Row(measure="shrinkage", estimate=fmean(slopes))
        for cause in dict.fromkeys(one.cause for trace in traces for one in trace.shrinkage):
            places = (
                (trace, k)
                for trace in traces
                for k, one in enumerate(trace.shrinkage)
                if one.cause == cause
            )
            yield from self._of_cause(cause, list(places))

    def _of_cause(self, cause: str | None, found: list[tuple[Trace, int]]) -> Iterator[Row]:
        spec, done = self.spec.shrinkage, [trace.shrinkage[place] for trace, place in found]
        if spec.penalty == "auto":
            share = fmean(one.penalty != "none" for one in done)
            yield Row(measure="penalised", cause=cause, estimate=share)
        tuned = {
            "strength": [one.strength for one in done if one.strength and not spec.strength],
            "shrinkage_factor": [one.factor for one in done if one.factor is not None],
        }
        for measure, values in ((k, values) for k, values in tuned.items() if values):
            lower, median, upper = np.quantile(values, [0.025, 0.5, 0.975]).tolist()
            row = Row(measure=measure, cause=cause, variant=REFITS, estimate=median)
            yield replace(row, lower=lower, upper=upper)
        if found[0][0].kept:
            times = Counter(term for trace, place in found for term in trace.kept[place])
            terms = self.spec.formula_of(cause or "").terms
            for term in (term for term in terms if times[term] or len(terms) <= PANEL):
                yield Row(measure="kept", term=term, cause=cause, estimate=times[term] / len(found))


def traced(tracers: Mapping[str, Tracer], learnt: Mapping[str, Predict]) -> dict[str, Trace]:
    """For `Resampler.watch`."""
    found = ((name, tracer, learnt[name]) for name, tracer in tracers.items())
    return {name: tracer(one) for name, tracer, one in found if isinstance(one, Learnt)}
