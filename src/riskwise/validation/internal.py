"""The validation of any recipes: out of sample, in sample, by the bootstrap, and against noise."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from statistics import fmean
from typing import Any, Self

import numpy as np
import polars as pl

from riskwise.errors import DataError
from riskwise.inference.arrays import Ints
from riskwise.inference.policy import Key, Known, Statistic, as_row
from riskwise.measures.catalogue import MEASURES
from riskwise.rows import Row
from riskwise.validation.estimates import estimates, overall
from riskwise.validation.instability import Instability
from riskwise.validation.performance import Performance
from riskwise.validation.plan import NRI, Plan
from riskwise.validation.predictions import ByHorizon, Predictions, Sample
from riskwise.validation.reclassification import indices
from riskwise.validation.refitted import CrossValidated, collect
from riskwise.validation.replicates import Replicates
from riskwise.validation.resampling import Refits, Resampler
from riskwise.validation.resampling_spec import ResamplingSpec
from riskwise.validation.study import Study

APPARENT, BOOTSTRAP, NOISE, NOISE_APPARENT = "apparent", "bootstrap", "noise", "noise-apparent"


@dataclass(frozen=True, eq=False, kw_only=True)
class Validation:
    refits: Refits
    study: Study  # of people whom the fits did not see
    apparent: Predictions  # from the fits to everyone

    @classmethod
    def of(
        cls,
        resampler: Resampler,
        plan: Plan,
        seen: frozenset[str] = frozenset(),
        external: ByHorizon | None = None,
        **about: Any,
    ) -> Self:
        """The models in `seen` know the people in whom they are judged. Those in `external` give
        these risks in the validation cohort. `about` is for the `Study`.
        """
        cohort, refits = resampler.cohort, resampler.run()
        typical = next(refits.held_out("repeat"))
        if external:
            typical = replace(
                typical, risks={h: {**typical.risks[h], **external[h]} for h in external}
            )
        kind = partial(CrossValidated, repeats=refits.repeats, reruns=refits.judged_reruns)
        replicates = (Replicates if resampler.validation else kind)(
            typical=typical, apparent=seen, tests_differences=False
        )
        apparent = resampler.predictions(resampler.final, cohort)
        return cls(refits=refits, study=Study.of(plan, replicates, **about), apparent=apparent)

    @property
    def spec(self) -> ResamplingSpec:
        return self.refits.resampler.spec

    @cached_property
    def in_development(self) -> tuple[Performance, ...]:
        """At each horizon: its model of censoring serves all figures of the people in the fit.

        It is that of the main rows, if they are of the same people: a shuffled marker's risks would
        miss any dependence, and apparent ones know who was a case.
        """
        if self.refits.resampler.validation is None:
            return self.study.parts
        return Study.of(
            replace(self.study.plan, by=(), centre=None), Replicates(typical=self.apparent)
        ).parts

    @cached_property
    def rows(self) -> list[Row]:
        """Those besides the study's."""
        rows: list[Row] = []
        for main, fitted in zip(self.study.parts, self.in_development, strict=True):
            rows += (replace(row, horizon=main.horizon) for row in self._variants(main, fitted))
        for (horizon, model), one in self.instability.items():
            for group, members in {None: slice(None), **self._groups}.items():
                averages = one.averages(self.apparent.cohort.design.weight, members)
                rows += (
                    replace(row, model=model, horizon=horizon, group=group) for row in averages
                )
        return rows

    @cached_property
    def _groups(self) -> dict[str | None, Ints | slice]:
        """The rows of each that is large enough to be shown. A validation cohort's are not here."""
        main = self.study.parts[0]
        if self.refits.resampler.validation:
            return {}
        rows = main.replicates.typical.groups(main.plan)
        return {one.group: rows[str(one.group)] for one in main.groups if not one.withheld}

    @cached_property
    def instability(self) -> dict[tuple[float | None, str], Instability]:
        """By horizon and model."""
        reruns, plan = list(self.refits.whole(self.refits.reruns)), self.study.plan
        resampler = self.refits.resampler
        link = None if resampler.flexible else resampler.link
        return {
            (h, model): Instability.of(
                risk, np.stack([one.risks[h][model] for one in reruns]), plan.at(h).thresholds, link
            )
            for h, risks in self.apparent.risks.items()
            for model, risk in risks.items()
        }

    def people(self) -> pl.DataFrame:
        """Each person's risks from the fits to everyone, and how refits move them."""
        cohort = self.apparent.cohort
        columns: dict[str, Any] = {"row": cohort.table.row_numbers}
        if cohort.spec.landmarks:  # one row of data may serve several
            columns["landmark"] = cohort.table.numbers("landmark")
        for (horizon, model), one in self.instability.items():
            stem = f"{model}_{horizon:g}" if self.study.parts[1:] else model
            columns |= {stem: one.risk, f"{stem}_lower": one.lower, f"{stem}_upper": one.upper}
            columns |= {f"{stem}_switches_at_{t:g}": share for t, share in one.switching.items()}
        return pl.DataFrame(columns)

    def _variants(self, main: Performance, fitted: Performance) -> Iterator[Row]:
        sample = _with_risks(fitted, self.apparent)
        # Without intervals: nothing that anyone wants to know would be inside them.
        apparent = [
            replace(found, se=None, bounds=None, tested=False)
            for found in chain(overall(main.plan, sample), estimates(main.plan, sample))
            if isinstance(found, Statistic)
        ]
        yield from (replace(as_row(found), variant=APPARENT) for found in apparent)
        if self.spec.bootstrap:
            yield from self._corrected(apparent, main)
        if main.plan.nri:
            yield from _of_noise(main, NOISE, self.refits.held_out("noise"))
            yield from _of_noise(fitted, NOISE_APPARENT, self.refits.whole(self.refits.of("noise")))

    def _corrected(self, apparent: list[Statistic], main: Performance) -> Iterator[Row]:
        """Less the mean optimism: how much better a refit does on its resample than on the cohort.

        A figure needs both values from most resamples (Efron and Gong 1983). It estimates what
        cross-validation does, so it takes the same standard error.
        """
        gaps: dict[Key, list[float]] = defaultdict(list)
        basis, refits = main.replicates.typical, self.refits
        for (drawn, rows), everyone in zip(
            refits.resamples(), refits.whole(refits.reruns), strict=True
        ):
            with suppress(DataError):  # a resample may not bear the model of censoring
                held_out = {h: {k: r[rows] for k, r in of.items()} for h, of in basis.risks.items()}
                outcome = main.sample_of(Predictions(drawn.cohort, held_out)).outcome
                samples = Sample(outcome, drawn.risks[main.horizon]), _with_risks(main, everyone)
                own, original = (collect([estimates(main.plan, sample)]) for sample in samples)
                for key in own.keys() & original.keys():
                    gaps[key].append(own[key][0] - original[key][0])
        for found in (found for found in apparent if found.measure in MEASURES):
            row = main.get(found.measure, **found.keys)
            if row and row.se is not None and 2 * len(gaps[found.key]) > self.spec.reruns:
                corrected = replace(
                    found, value=found.value - fmean(gaps[found.key]), se=Known(row.se)
                )
                yield replace(as_row(corrected, main.sample.outcome.freedom), variant=BOOTSTRAP)


def _with_risks(part: Performance, predictions: Predictions) -> Sample:
    """Other risks for the same people, under the same model of censoring."""
    aligned = predictions.aligned.get(part.horizon)
    return Sample(part.sample.outcome, predictions.risks[part.horizon], aligned)


def _of_noise(part: Performance, variant: str, shuffled: Iterable[Predictions]) -> Iterator[Row]:
    """Each challenger's mean NRI with shuffled markers, and the range of 95% of them."""
    plan = part.plan.only(*NRI[0], *NRI[1])
    found = collect(indices(plan, _with_risks(part, one)) for one in shuffled)
    for (measure, *keys), values in found.items():
        if dict(keys)["model"] not in part.rivals.values():
            lower, upper = map(float, np.quantile(values, [0.025, 0.975], method="weibull"))
            row = Row(measure=measure, estimate=fmean(values), **dict(keys))
            yield replace(row, lower=lower, upper=upper, variant=variant)
