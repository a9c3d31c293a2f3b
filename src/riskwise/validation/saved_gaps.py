"""Judging a saved model in people who lack some of its predictors.

No outcome enters, so each risk is the one that the person would be given in use. It is a mean over
draws: a single draw would add noise, and so lower both the AUC and the calibration slope.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

import numpy as np

from riskwise.data.cohort import Cohort, CohortSpec
from riskwise.errors import DataError
from riskwise.imputation.cohorts import completed_tables, stacked
from riskwise.imputation.imputer import Imputer
from riskwise.imputation.spec import MissingSpec
from riskwise.models.base import Model
from riskwise.models.gaps import DRAWS, allowing_gaps, as_the_model_reads
from riskwise.models.imputing import imputer_for
from riskwise.models.reading import reader_of

_IMPUTERS = 5  # by default: they differ little, as each gives a mean over many draws


def keeping_gaps(
    models: Collection[Model], spec: CohortSpec, missing: MissingSpec, needed: Collection[str]
) -> CohortSpec:
    """How to read a cohort for these models."""
    if missing.imputes and not models:
        raise DataError(
            "--missing impute needs a saved model, whose predictors it imputes. A gap in a column "
            "of risks cannot be imputed."
        )
    if missing.imputes and any(reader_of(model).needs_relatives for model in models):
        raise DataError("A family model has no predictors for --missing to impute.")
    return missing.keeping_gaps(spec, (name for model in models for name in model.columns), needed)


def for_cohort(model: Model, cohort: Cohort, missing: MissingSpec) -> list[Model]:
    """The model, allowing for the cohort's gaps. If it has no imputer, then several times over:
    each with one that is learnt here under random weights, so that they differ as another
    sample's would.
    """
    if not _meets_gaps(model, cohort):
        return [model]
    if model.scope.imputer:
        return [allowing_gaps(model)]
    rng = np.random.default_rng(missing.seed)
    seen, each = _completed(model, cohort, missing, rng)
    drawn = (one.reweighted(one.design.random_weights(rng)) for one in each)
    return [allowing_gaps(model, _learnt(model, seen, one)) for one in drawn]


def _meets_gaps(model: Model, cohort: Cohort) -> bool:
    """A family model reads its own table, in which a gap is a fact like any other."""
    return not reader_of(model).needs_relatives and bool(cohort.table.lacks(model.columns).any())


def imputer_to_keep(model: Model, cohort: Cohort, missing: MissingSpec) -> Imputer | None:
    """That of a model which is recalibrated in this cohort."""
    if model.scope.imputer or not missing.imputes:
        return model.scope.imputer
    seen, each = _completed(model, cohort, missing, np.random.default_rng(missing.seed))
    return imputer_for(model, seen.table, stacked(seen, [one.table for one in each]))


def notes(models: Iterable[Model], cohort: Cohort, missing: MissingSpec) -> Iterator[str]:
    lacking = [model for model in models if _meets_gaps(model, cohort)]
    if not lacking:
        return
    people = cohort.design.sampled
    some = people @ cohort.table.lacks(name for model in lacking for name in model.columns)
    yield (
        f"{some:,.0f} of {people.sum():,.0f} {cohort.flow.noun} lack a predictor. Their risks are "
        "averaged over the values that they might have, with no use of their outcomes."
    )
    if missing.imputations and all(model.scope.imputer for model in lacking):
        yield "--imputations plays no part, as the imputer is part of the model."


def methods(models: Iterable[Model], cohort: Cohort) -> Iterator[str]:
    own = {bool(m.scope.imputer) for m in models if _meets_gaps(m, cohort)}
    if own:
        yield (
            f"Someone who lacked a predictor was given their mean risk over {DRAWS} draws of it "
            "from a Gaussian copula of the predictors, which took no outcome."
        )
    if True in own:
        yield "A copula that was saved with its model was judged as part of that model."
    if False in own:
        yield (
            "For a model that had none, a copula was estimated in each imputed data set, under "
            "random weights. Those came from chained equations (van Buuren 2007) without the "
            "outcome."
        )


def _completed(
    model: Model, cohort: Cohort, missing: MissingSpec, rng: np.random.Generator
) -> tuple[Cohort, list[Cohort]]:
    """The cohort as the model reads it, and its imputations."""
    seen = replace(cohort, table=as_the_model_reads(model, cohort.table))
    formulas = [encoding.parsed for encoding in model.encodings]
    times = missing.imputations or _IMPUTERS
    tables = completed_tables(seen, formulas, (), times, rng, outcome=None)
    return seen, [replace(seen, table=table) for table in tables]


def _learnt(model: Model, seen: Cohort, filled: Cohort) -> Imputer:
    imputer = imputer_for(model, seen.table, filled)
    if imputer is None:
        raise DataError("The model has too many columns to impute. Pass --missing drop.")
    return imputer
