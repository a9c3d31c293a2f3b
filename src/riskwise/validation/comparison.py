"""Two recipes compared: one test on the whole cohort, and both validated on the same folds."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.formulas.encoding import learn_encoding
from riskwise.errors import DataError
from riskwise.inference.policy import DegreesOfFreedom
from riskwise.inference.two_phase import RiskSetSample
from riskwise.models.fittable import Fit
from riskwise.models.fitting import infer
from riskwise.rows import Row
from riskwise.validation import subgroups
from riskwise.validation.compared_cohorts import Cohorts, put_to_validation
from riskwise.validation.contenders import NEW, OLD, RECALIBRATED, Contenders
from riskwise.validation.internal import Validation
from riskwise.validation.markers import AdjustedMarkers
from riskwise.validation.nesting import added_terms_test, nesting
from riskwise.validation.plan import Plan
from riskwise.validation.predictions import informative_outcome
from riskwise.validation.resampling import Resampler, risks_of
from riskwise.validation.resampling_spec import ResamplingSpec


@dataclass(frozen=True, eq=False, kw_only=True)
class Contest:
    validation: Validation
    contenders: Contenders
    fits: Mapping[str, Fit]  # to everyone, of each model that has a formula
    test: Row | None
    nested: bool
    notes: tuple[str, ...]

    @classmethod
    def of(cls, contenders: Contenders, cohorts: Cohorts, spec: ResamplingSpec, plan: Plan) -> Self:
        cohort, centres = cohorts.development, None
        for horizon in plan.horizons:
            informative_outcome(cohort, horizon)
        if plan.centre and cohorts.validation is None:
            centres, names = cohort.table.categories(plan.centre)
            subgroups.check_centres(plan, len(names))
        fits = {name: infer(cohort, one) for name, one in contenders.specs.items()}
        test, nested = _test(contenders, fits, cohort)
        external, cautions = put_to_validation(fits, contenders, cohorts)
        rng = np.random.default_rng(spec.seed)
        final = {k: one.learn(cohort, plan.horizons, rng) for k, one in contenders.recipes.items()}
        resampler = Resampler(
            cohort=cohort,
            recipes=contenders.recipes,
            horizons=plan.horizons,
            spec=spec.suiting(cohort),
            final=risks_of(final, cohort),
            flexible=any(getattr(one, "is_flexible", False) for one in contenders.recipes.values()),
            centres=centres,
            validation=cohorts.validation,
            markers=contenders.markers if plan.nri else (),
        )
        learnt = (
            learn_encoding(f, cohort.table, cohort.design.weight)
            for f in contenders.formulas.values()
        )
        validation = Validation.of(
            resampler,
            replace(plan, baselines={NEW: RECALIBRATED} if contenders.saved else {}),
            cohorts.apparent,
            external,
            unproven=frozenset([NEW] if test and (test.p or 0) >= 0.05 else []),
            predictors=contenders.columns,
            encodings=(*(contenders.saved.encodings if contenders.saved else ()), *learnt),
            development=cohorts.validation and cohort,
            saved={OLD: contenders.saved} if contenders.saved and not plan.measures else {},
        )
        cautions += (f"In `{name}`: {note}" for name, fit in fits.items() for note in fit.notes)
        notes = (
            *cohorts.notes,
            *cautions,
            *_notes(contenders, cohort, plan),
            *validation.refits.notes(),
        )
        return cls(
            validation=validation,
            contenders=contenders,
            fits=fits,
            test=test,
            nested=nested,
            notes=notes,
        )

    @cached_property
    def markers(self) -> AdjustedMarkers:
        return AdjustedMarkers(self.validation, self.contenders)

    @cached_property
    def rows(self) -> list[Row]:
        """Those besides the test and the study's."""
        return [*self.validation.rows, *self.markers.areas()]


def _test(
    contenders: Contenders, fits: Mapping[str, Fit], cohort: Cohort
) -> tuple[Row | None, bool]:
    """The test of the added terms, on the whole cohort, and whether the models are nested."""
    specs, pair = contenders.specs, (contenders.baseline, NEW)
    for smaller, larger in (pair, pair[::-1]) if set(pair) <= specs.keys() else ():
        if nested := nesting(specs[smaller], specs[larger], cohort):
            if nested.added == 0 and contenders.replaces_saved:
                return None, False  # the saved model's one predictor, refitted
            if nested.added == 0:
                raise DataError("--old and --new are the same model: neither adds a term.")
            df = DegreesOfFreedom(clusters=cohort.design.df).of(
                "likelihood" if cohort.design.has_likelihood else "sandwich"
            )
            untested = (*specs[larger].cause_formulas, *_thinly_sampled_causes(cohort))
            row = added_terms_test(fits[smaller], fits[larger], nested, untested, df)
            return row and replace(row, model=larger, versus=smaller), True
    return None, False


def _thinly_sampled_causes(cohort: Cohort) -> tuple[str, ...]:
    """Matched sets hold competing events only by chance: too few and too heavy for a Wald test."""
    return cohort.events.causes[1:] if isinstance(cohort.design, RiskSetSample) else ()


def _notes(contenders: Contenders, cohort: Cohort, plan: Plan) -> Iterator[str]:
    if contenders.replaces_saved:
        yield "`new` replaces the saved model. To add a marker to it: --new 'old + marker'."
    if _thinly_sampled_causes(cohort):
        yield "Matched sets hold few competing events, so no test covers those events' hazards."
    if plan.nri and not contenders.markers:
        yield "The new model uses no new column, so there is no marker to replace with noise."
