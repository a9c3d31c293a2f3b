"""Some recipes fitted to a whole cohort, tested once, and validated on the same folds."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.errors import Undefined
from riskwise.inference.arrays import Floats
from riskwise.inference.policy import Known
from riskwise.models import driver
from riskwise.models.base import Model
from riskwise.models.fittable import Fit
from riskwise.models.fitting import as_fitted
from riskwise.models.imputing import imputed_cohorts
from riskwise.models.kinds.revised import OLD
from riskwise.models.shrinkage.methods import NO_INTERVALS
from riskwise.models.shrinkage.slope import SlopeIn
from riskwise.rows import Row
from riskwise.specs import listed
from riskwise.validation import subgroups
from riskwise.validation.compared_cohorts import Cohorts, put_to_validation
from riskwise.validation.contenders import RECALIBRATED, Contenders
from riskwise.validation.internal import Validation
from riskwise.validation.marker_tests import MarkerTests, thinly_sampled_causes
from riskwise.validation.markers import AdjustedMarkers
from riskwise.validation.plan import Plan
from riskwise.validation.predictions import informative_outcome
from riskwise.validation.recipes import Learnt, Predict, Regression
from riskwise.validation.resampling import Resampler
from riskwise.validation.resampling_spec import ResamplingSpec
from riskwise.validation.traces import Probes, Trace, Tracer, traced


@dataclass(frozen=True, eq=False, kw_only=True)
class Contest:
    validation: Validation
    contenders: Contenders
    fits: Mapping[str, Fit]  # to everyone, of each regression
    final: Mapping[str, Learnt]  # the same and each estimator's, to predict with
    tracers: Mapping[str, Tracer]
    tests: MarkerTests
    notes: tuple[str, ...]

    @classmethod
    def of(cls, cohorts: Cohorts, spec: ResamplingSpec, plan: Plan) -> Self:
        cohort, contenders, centres = cohorts.development, cohorts.contenders, None
        for horizon in plan.horizons:
            informative_outcome(cohort, horizon)
        if plan.centre and cohorts.validation is None:
            centres, names = cohort.table.categories(plan.centre)
            subgroups.check_centres(plan, len(names))
        spec = spec.suiting(cohort)
        regressions = {k: v for k, v in contenders.fitted.items() if isinstance(v, Regression)}
        fits = {name: one.fit(cohort) for name, one in regressions.items()}
        tests = MarkerTests.of(contenders, fits, cohort, cohorts.imputed)
        final, risks = _fitted_to_everyone(contenders, fits, cohort, spec.seed)
        external, cautions = put_to_validation(fits, final, cohorts)
        tracers = {
            name: tracer
            for name, one in regressions.items()
            if (tracer := _tracer(contenders, one, fits[name], final[name].model, cohort))
        }
        resampler = Resampler(
            cohort=cohort,
            recipes=contenders.recipes,
            horizons=plan.horizons,
            spec=spec,
            final=risks,
            centres=centres,
            validation=cohorts.validation,
            markers=contenders.markers if plan.nri else (),
            flexible=any(one.is_flexible for one in contenders.learners.values()),
            watch=partial(traced, tracers),
        )
        models = (*listed(contenders.saved), *(one.model for one in final.values()))
        fair = contenders.challengers if contenders.baseline == RECALIBRATED else ()
        validation = Validation.of(
            resampler,
            replace(plan, baselines=dict.fromkeys(fair, RECALIBRATED)),
            cohorts.apparent,
            external,
            unproven=tests.unproven,
            predictors=contenders.described,
            encodings=tuple(encoding for model in models for encoding in model.encodings),
            development=cohorts.validation and cohort,
            saved={OLD: contenders.saved} if contenders.saved and not plan.measures else {},
        )
        notes = (
            *cohorts.notes,
            *cautions,
            *_of_fits(fits, contenders),
            *_notes(contenders, cohort, plan),
            *validation.refits.notes(),
        )
        return cls(
            validation=validation,
            contenders=contenders,
            fits=fits,
            final=final,
            tracers=tracers,
            tests=tests,
            notes=notes,
        )

    @cached_property
    def markers(self) -> AdjustedMarkers:
        return AdjustedMarkers(self.validation, self.contenders)

    def traces(self, model: str) -> list[Trace]:
        return [refit.trace[model] for refit in self.validation.refits.reruns]

    @cached_property
    def rows(self) -> list[Row]:
        """Those besides the tests and the study's."""
        of_refits = (
            replace(row, model=name)
            for name, tracer in self.tracers.items()
            for row in tracer.rows(self.traces(name))
        )
        return [*self.validation.rows, *of_refits, *self.markers.areas()]


def _fitted_to_everyone(
    contenders: Contenders, fits: Mapping[str, Fit], cohort: Cohort, seed: int
) -> tuple[dict[str, Learnt], Floats]:
    """The very models that are reported, and their risks. One that withholds a small stratum's
    hazard is fitted again to give those people theirs.
    """
    rng, final, risks = np.random.default_rng(seed), dict[str, Learnt](), []
    for name, recipe in contenders.recipes.items():
        learnt: Predict | None = None
        if name in fits:
            model, late = fits[name].model, cohort.events.entry is not None
            learnt = Learnt(model, contenders.horizons, late, Known(model.scope.imputer))
            try:
                risks.append(learnt(cohort, True))
            except Undefined:
                learnt = None
        if learnt is None:
            learnt = recipe.learn(cohort, contenders.horizons, rng)
            risks.append(learnt(cohort, True))
        if isinstance(learnt, Learnt):
            final[name] = learnt
    return final, np.stack(risks, axis=1)


def _tracer(
    contenders: Contenders, recipe: Regression, fit: Fit, final: Model, cohort: Cohort
) -> Tracer | None:
    """A model that is developed alone also needs its own slope, and any intervals that it lacks."""
    spec = recipe.spec
    if not issubclass(spec.kind, driver.Regression):
        return None
    if contenders.baseline:
        return None if fit.has_intervals else Tracer(spec)
    slope = None
    with suppress(Undefined):
        (filled,) = imputed_cohorts(cohort, [spec], recipe.missing, times=1)
        slope = SlopeIn(filled, spec)
    probes = None if fit.has_intervals else Probes.of(cohort, recipe, final, contenders.horizons)
    return Tracer(spec, slope, as_fitted(cohort, spec), probes)


def _of_fits(fits: Mapping[str, Fit], contenders: Contenders) -> Iterator[str]:
    for name, fit in fits.items():
        whose = f"In `{name}`: " if contenders.baseline else ""
        yield from (whose + note for note in fit.notes if note != NO_INTERVALS)


def _notes(contenders: Contenders, cohort: Cohort, plan: Plan) -> Iterator[str]:
    for name in filter(contenders.replaces_saved, contenders.challengers):
        yield f"`{name}` replaces the saved model. To add a marker to it: --new 'old + marker'."
    if contenders.baseline and thinly_sampled_causes(cohort):
        yield "Matched sets hold few competing events, so no test covers those events' hazards."
    if plan.nri and not contenders.markers:
        yield "The new model uses no new column, so there is no marker to replace with noise."
    for name, learner in contenders.learners.items():
        if lacking := np.count_nonzero(cohort.table.lacks(learner.formula.columns)):
            how = "It handles gaps itself" if learner.takes_gaps else "Their gaps were imputed"
            yield f"{lacking:,} {cohort.flow.noun} lack an input of `{name}`. {how}."
