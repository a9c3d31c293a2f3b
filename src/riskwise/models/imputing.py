"""Fitting to a cohort that has gaps."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.formulas.encoding import levels_in
from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.data.people import one_row_each
from riskwise.data.table import Table
from riskwise.errors import DataError
from riskwise.imputation.chained import MOST_REGRESSORS
from riskwise.imputation.cohorts import completed_tables, stacked
from riskwise.imputation.draws import DONORS
from riskwise.imputation.imputer import Imputer
from riskwise.imputation.spec import MissingSpec
from riskwise.inference.policy import DegreesOfFreedom
from riskwise.inference.rubin import combine
from riskwise.models.base import Model
from riskwise.models.development import digest_for
from riskwise.models.fittable import Fit
from riskwise.models.fitting import as_fitted, infer, read_for
from riskwise.models.multiple import (
    after_no_penalty,
    fit_each,
    fit_stacked,
    needs_one_fit,
    pooled_fit,
)
from riskwise.models.pooled import one_equation
from riskwise.models.reading import OwnData
from riskwise.models.scope import Digest
from riskwise.models.spec import ModelSpec
from riskwise.specs import Source
from riskwise.words import listing


def read_with_gaps(source: Source, spec: ModelSpec, missing: MissingSpec) -> Cohort:
    """The data to fit. Where gaps are to be imputed, each person has a row for their own values."""
    if not missing.imputes:
        return read_for(source, spec)
    if issubclass(spec.kind, OwnData):
        raise DataError(f"--model {spec.kind.kind} has no predictors for --missing to impute.")
    keeping = missing.keeping_gaps(spec.cohort, spec.columns_read)
    cohort = read_for(source, replace(spec, cohort=keeping))
    return one_row_each(cohort) if cohort.table.lacks(spec.columns_read).any() else cohort


def imputed_cohorts(
    cohort: Cohort,
    specs: Sequence[ModelSpec],
    missing: MissingSpec,
    rng: np.random.Generator | None = None,
    times: int | None = None,
) -> list[Cohort]:
    """Imputations that suit all of `specs`, given the outcome. Without gaps, the cohort alone."""
    spec = specs[0]
    formulas = [
        formula
        for one in specs
        for formula in (one.formula, *one.cause_formulas.values(), one.censoring, *one.rivals)
        if formula and all(name in cohort.table for name in formula.columns)
    ]
    if not cohort.table.lacks(name for formula in formulas for name in formula.columns).any():
        return [cohort]
    if cohort.person is not None and np.unique(cohort.person).size < cohort.person.size:
        raise DataError(
            "--missing impute needs one row for each person, or a value that never changes would "
            "be drawn afresh in each of their rows. Pass --missing drop; or impute before you "
            "split follow-up into rows, and pass --imputation."
        )
    tables = completed_tables(
        cohort,
        formulas,
        missing.auxiliary,
        times or missing.how_many(cohort, [name for one in specs for name in one.columns_read]),
        rng or np.random.default_rng(missing.seed),
        outcome=as_fitted(cohort, spec).events,
        horizons=spec.horizons if spec.ended_at is None else (),
    )
    return [replace(cohort, table=table) for table in tables]


def infer_with_gaps(cohort: Cohort, spec: ModelSpec, missing: MissingSpec) -> Fit:
    """The fit that `fit` reports, whose model holds an imputer if gaps are to be imputed."""
    if not missing.imputes:
        return infer(cohort, spec)
    cohorts = imputed_cohorts(cohort, [spec], missing)
    together = stacked(cohort, [one.table for one in cohorts])
    lacking = int(cohort.table.lacks(spec.columns_read).sum())
    if len(cohorts) == 1:
        fit = infer(cohort, spec)
    elif not needs_one_fit(spec):
        fit = _by_rubins_rules(fit_each(cohorts, spec), cohorts, spec, lacking)
    elif (fit := fit_stacked(together, spec)).has_intervals:
        fits = [after_no_penalty(one, fit) for one in fit_each(cohorts, spec.shrunk())]
        fit = _by_rubins_rules(fits, cohorts, spec, lacking)

    model = fit.model
    scope = replace(model.scope, imputer=imputer_for(model, cohort.table, together))
    notes, methods = list[str](), [*fit.methods]
    if cohorts[1:]:
        scope = replace(scope, digests=()).knowing(*_digests(model, cohort))
        notes.append(
            f"{lacking:,} of {len(cohort.table):,} {cohort.flow.noun} lack a predictor. Their gaps "
            f"were imputed {len(cohorts)} times."
        )
        methods.insert(0, _chained(cohort, missing, len(cohorts)))
    if scope.imputer:
        methods.append(_AT_USE)
    elif model.columns:
        notes.append(
            "The model holds no imputer, as its people are too few or its columns too many."
        )
    return replace(
        fit,
        model=replace(model, scope=scope),
        notes=(*notes, *fit.notes),
        methods=tuple(methods),
    )


def imputer_for(model: Model, seen: Table, filled: Cohort) -> Imputer | None:
    """From the people as they were seen, and with their gaps filled in."""
    names, levels = model.columns, levels_in(model.encodings)
    width = sum(max(len(set(levels.get(name, ()))) - 1, 1) for name in names)
    if filled.design.people < FEWEST_PEOPLE - 0.5 or not 0 < width <= MOST_REGRESSORS:
        return None
    categories = {name for name in names if levels.get(name)}
    return Imputer.learn(seen, filled.table, filled.design.weight, names, categories)


def _digests(model: Model, cohort: Cohort) -> Iterator[Digest]:
    """The data may come again with their gaps, without the incomplete, or imputed elsewhere."""
    table = cohort.table
    yield digest_for(model, cohort)
    if (complete := np.flatnonzero(~table.lacks(model.columns))).size:
        yield replace(digest_for(model, cohort.take(complete)), people=complete.size)
    observed = [name for name in model.columns if not table.gaps(name).any()]
    if observed or cohort.events.time is not None:  # a count of cases alone is no fingerprint
        yield digest_for(model, cohort, observed)


def _by_rubins_rules(
    fits: Sequence[Fit], cohorts: Sequence[Cohort], spec: ModelSpec, lacking: int
) -> Fit:
    pooled, few = pooled_fit(fits, cohorts, spec), lacking < FEWEST_PEOPLE
    if (model := one_equation(*(fit.model for fit in fits), few=few)) is None:
        if few and not spec.exact:
            raise DataError(
                f"--model {spec.kind.kind} keeps each imputation's fit, and their differences "
                f"would describe the few people who have gaps ({lacking}). Pass --missing drop."
            )
        return pooled
    # With few imputations their variance is rough. Risks get the df of the worst coefficient.
    values = np.array([fit.coefficients for fit in fits])
    errors = np.sqrt([np.diag(fit.covariance).clip(0) for fit in fits])
    df = float(combine(values, errors, 1e9).df.min(initial=math.inf))
    df = min(model.df, DegreesOfFreedom(events=df).of())
    how = (
        "The fits to the imputations were pooled by Rubin's rules (Rubin 1987) into one equation, "
        "whose intervals include the variance between them."
    )
    model = replace(model, df=df, scope=pooled.model.scope)
    return replace(pooled, model=model, methods=(*pooled.methods, how))


def _chained(cohort: Cohort, missing: MissingSpec, times: int) -> str:
    given = ["the other predictors"]
    if missing.auxiliary:
        given.append(f"the auxiliary columns ({', '.join(f'`{n}`' for n in missing.auxiliary)})")
    timed = "each cause's indicator and Nelson-Aalen cumulative hazard (White and Royston 2009)"
    given.append("the outcome" if cohort.events.time is None else timed)
    if not cohort.design.is_simple and not cohort.spec.sampling.by_outcome:
        given.append("any sampling weights and cluster means")
    return (
        f"Gaps in predictors were taken to be missing at random, and imputed {times} times by "
        f"chained equations (van Buuren 2007; seed {missing.seed}), given {listing(given)}. "
        f"Numbers were drawn by predictive mean matching among {DONORS} donors, and categories by "
        "logistic regression. Terms were formed from the imputed columns."
    )


_AT_USE = (
    "For people who lack a value when the model is used, it holds a Gaussian copula of the "
    "predictors, which takes no outcome. Their risk is the mean over draws from it."
)
