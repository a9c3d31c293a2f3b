"""Fitting a model to each imputation, and pooling the fits."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.formulas.encoding import learn_encoding
from riskwise.data.formulas.formula import Factor, Formula
from riskwise.data.imputations import aligned_tables, read_imputations
from riskwise.errors import DataError, naming
from riskwise.imputation.cohorts import stacked
from riskwise.inference.links import LinkName
from riskwise.inference.policy import DegreesOfFreedom
from riskwise.inference.pooling import pool_imputations
from riskwise.inference.rubin import between_covariance
from riskwise.models.base import Model
from riskwise.models.derived import link_of
from riskwise.models.development import digest_for
from riskwise.models.driver import Regression
from riskwise.models.fittable import Fit, Pooled
from riskwise.models.fitting import as_fitted, infer, read_for, with_rows
from riskwise.models.kinds.imputed import ImputedModel
from riskwise.models.regressors import with_rounded_knots
from riskwise.models.scope import Scope
from riskwise.models.shrinkage.methods import notes as shrinkage_notes
from riskwise.models.spec import ModelSpec
from riskwise.outcomes.events import CAUSE
from riskwise.runtime.progress import tracked
from riskwise.specs import Source
from riskwise.words import some


def fit_imputations(data: Source, spec: ModelSpec) -> tuple[Cohort, Fit]:
    """The first imputation, and the pooled fit."""
    cohorts = read_imputations(
        data, spec.cohort, spec.columns_read, lambda part: read_for(part, spec)
    )
    if needs_one_fit(spec):
        fit = fit_stacked(stacked(cohorts[0], aligned_tables(cohorts)), spec)
        if not fit.has_intervals:
            scope = _scope(fit.model, cohorts)
            return cohorts[0], replace(fit, model=replace(fit.model, scope=scope))
        fits = [after_no_penalty(one, fit) for one in fit_each(cohorts, spec.shrunk())]
    else:
        fits = fit_each(cohorts, spec)
    return cohorts[0], pooled_fit(fits, cohorts, spec)


def needs_one_fit(spec: ModelSpec) -> bool:
    """Separate fits would each choose their own terms or strength, and have no variances."""
    return not spec.shrinkage.is_plain and spec.shrinkage.penalty != "firth"


def fit_stacked(together: Cohort, spec: ModelSpec) -> Fit:
    """Tests are left out, as they would take the imputed values as known."""
    fit = infer(together, spec)
    rows = (
        replace(row, estimate=float(round(row.estimate))) if row.measure == "events" else row
        for row in fit.rows
        if row.df is None
    )
    how = (
        "One model was fitted to all the imputations stacked, with each person's weight shared "
        "among their copies (Wood et al. 2008)."
    )
    return replace(fit, rows=tuple(rows), methods=(*fit.methods, *[how] * (not fit.has_intervals)))


def after_no_penalty(plain: Fit, choosing: Fit) -> Fit:
    """An imputation's plain fit, with the record of the stacked one that saw no need to shrink."""
    assert isinstance(plain.model, Regression)
    assert isinstance(choosing.model, Regression)
    done = choosing.model.shrinkage
    return replace(
        plain,
        model=replace(plain.model, shrinkage=done),
        notes=(*plain.notes, *shrinkage_notes(done)),
        methods=choosing.methods,
    )


def fit_each(cohorts: Sequence[Cohort], spec: ModelSpec) -> list[Fit]:
    """Fits whose coefficients mean the same in every imputation."""
    spec = replace(
        spec,
        formula=_with_common_knots(spec.formula, cohorts, exact=spec.exact),
        cause_formulas={
            code: _with_common_knots(formula, cohorts, exact=spec.exact)
            for code, formula in spec.cause_formulas.items()
        },
    )
    fits = []
    for place, cohort in enumerate(tracked(cohorts, "Imputations"), start=1):
        with naming(f"Imputation {place} of {len(cohorts)}"):
            fits.append(infer(cohort, spec))
    _refuse_different_levels([fit.model for fit in fits])
    return fits


def pooled_fit(fits: Sequence[Fit], cohorts: Sequence[Cohort], spec: ModelSpec) -> Fit:
    """Every figure by Rubin's rules, with a model that keeps each fit."""
    first, values = fits[0], np.array([fit.coefficients for fit in fits])
    analysed = as_fitted(cohorts[0], spec)
    complete_df = _complete_df(analysed, first)
    link: LinkName = "hazard" if spec.kind.additive else link_of(first.model)
    model = ImputedModel(
        clock=first.model.clock,
        causes=first.model.causes,
        exact=first.model.exact,
        scope=_scope(first.model, cohorts),
        link=link,
        complete_df=complete_df,
        fits=tuple(fit.model for fit in fits),
    )
    each = ((found.settled() for found in fit.all_statistics()) for fit in fits)
    rows, omissions = pool_imputations(each, DegreesOfFreedom(events=complete_df))
    notes = list(dict.fromkeys(note for fit in fits for note in fit.notes))
    if omissions:
        measures = some(dict.fromkeys(omission.measure for omission in omissions))
        notes.append(f"Left out, because not every imputation defines them: some of {measures}.")
    methods = tuple(dict.fromkeys(sentence for fit in fits for sentence in fit.methods))
    within = np.mean([fit.covariance for fit in fits], axis=0)
    pooled = Fit(
        model=model,
        labels=first.labels,
        coefficients=values.mean(axis=0),
        covariance=within + between_covariance(values),
        pooled=Pooled(values, within, complete_df),
        ratio=first.ratio,
        model_based=first.model_based,
        notes=tuple(notes),
        methods=methods,
    )
    return with_rows(pooled, analysed, rows)


def _scope(model: Model, cohorts: Sequence[Cohort]) -> Scope:
    """The first imputation's, with a digest of each, and one of what none of them imputed.

    That last one knows the data before imputation, or imputed afresh.
    """
    also = model.scope.digests[0].complete_in if model.scope.digests else ()
    digests = [digest_for(model, cohort, also=also) for cohort in cohorts]
    observed = [
        name
        for name in model.columns
        if len({digest_for(model, cohort, [name]).value for cohort in cohorts}) == 1
    ]
    if observed or cohorts[0].events.time is not None:  # a count of cases alone is no fingerprint
        digests.append(digest_for(model, cohorts[0], observed))
    return replace(model.scope, digests=()).knowing(*digests)


def _with_common_knots(formula: Formula, cohorts: Sequence[Cohort], *, exact: bool) -> Formula:
    """Each knot at the mean of its places, so that a coefficient means the same in every fit."""
    if not any(factor.kind == "spline" for factor in formula.factors):
        return formula
    each = [learn_encoding(formula, one.table, one.design.weight) for one in cohorts]
    places = {name: np.mean([one.knots[name] for one in each], axis=0) for name in each[0].knots}
    common = replace(each[0], knots={name: tuple(at.tolist()) for name, at in places.items()})
    knots = (common if exact else with_rounded_knots(common)).knots

    def fixed(factor: Factor) -> Factor:
        if factor.kind != "spline" or not isinstance(factor.knots, int):
            return factor
        return replace(factor, knots=knots[factor.name])

    return replace(formula, products=tuple(tuple(map(fixed, term)) for term in formula.products))


def _refuse_different_levels(models: Sequence[Model]) -> None:
    for encodings in zip(*(model.encodings for model in models), strict=True):
        each = [
            {f"{name}={level}" for name, levels in one.levels.items() for level in levels}
            | set(one.stratum_names)
            for one in encodings
        ]
        if rare := set.union(*each) - set.intersection(*each):
            raise DataError(
                f"Only some imputations have anyone with {some(sorted(rare))}, so the fits cannot "
                "be pooled. Merge rare categories."
            )


def _complete_df(cohort: Cohort, fit: Fit) -> float:
    """People, or with follow-up the events, less the coefficients, as mice counts them."""
    size = min(cohort.design.people, cohort.design.df + 1)
    if cohort.events.time is not None or cohort.matched is not None:
        size = min(size, float(cohort.design.sampled @ (cohort.events.status == CAUSE)))
    own = {label.name for label in fit.labels if label.cause in (None, cohort.events.causes[0])}
    return float(max(size - len(own), 1))
