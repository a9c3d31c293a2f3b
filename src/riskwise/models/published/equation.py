"""A model from the numbers that a paper prints."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np

from riskwise.data.formulas.formula import parse_formula
from riskwise.data.specs import TimeUnit
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats, block_diagonal
from riskwise.inference.links import LINKS
from riskwise.models.kinds.equation import EquationModel
from riskwise.models.predictor import Predictor
from riskwise.models.published.coefficients import coefficient_rows, read_covariance
from riskwise.models.published.terms import (
    Terms,
    encoding_of,
    is_intercept,
    matched,
    number,
    numbers,
    pairs,
    read_terms,
)
from riskwise.models.scope import Scope
from riskwise.rows import Row
from riskwise.specs import Source, Spec, each, exactly_one, flag, positive, probability

_OF_SURVIVAL = ("horizon", "baseline_survival", "baseline_se", "mean_predictor", "time_unit")


@dataclass(frozen=True, kw_only=True)
class EquationSpec(Spec):
    """Terms stand under the names that the user wrote."""

    model: str
    formula: str
    coefficient: Annotated[Terms, numbers] = field(default_factory=dict)
    coefficients: Source = None
    covariance: Source = None
    mean: Annotated[Terms, numbers] = field(default_factory=dict)
    reference_level: Annotated[dict[str, Any], pairs] = field(default_factory=dict)
    range: Annotated[dict[str, Any], pairs] = field(default_factory=dict)
    intercept: Annotated[float | None, number] = None
    mean_predictor: Annotated[float | None, number] = None
    horizon: Annotated[tuple[float, ...], each(positive)] = ()
    baseline_survival: Annotated[tuple[float, ...], each(probability)] = ()
    baseline_se: Annotated[tuple[float, ...], each(positive)] = ()
    time_unit: TimeUnit | None = None

    rules = (exactly_one("coefficient", "coefficients"),)


def build(spec: EquationSpec) -> EquationModel:
    terms, means = dict(spec.coefficient), spec.mean
    if spec.coefficients is not None:
        terms, means = read_terms(spec.coefficients, means)
    intercepts = {term: terms.pop(term) for term in list(terms) if is_intercept(term)}
    if spec.intercept is not None:
        intercepts["--intercept"] = spec.intercept
    encoding = encoding_of(parse_formula(spec.formula), terms, spec.reference_level, spec.range)
    typed = matched(terms, encoding.names, "coefficient")
    if means and spec.mean_predictor is not None:
        raise DataError("Means and --mean-predictor both centre the equation. Give one of them.")
    centre = [means[term] for term in matched(means, encoding.names, "mean")] if means else None
    predictor = Predictor(
        encoding=encoding,
        centre=np.array(centre or [0.0] * len(typed)),
        coefficients=np.array([terms[term] for term in typed]),
        intercept=0.0 - (spec.mean_predictor or 0),
    )
    if spec.model == "logistic":
        return _logistic(spec, predictor, typed, intercepts)
    if intercepts:
        raise DataError(f"--model {spec.model} has a --baseline-survival, not an intercept.")
    return _survival(spec, predictor, typed, centred=bool(means))


def _logistic(
    spec: EquationSpec, predictor: Predictor, typed: list[str], intercepts: Terms
) -> EquationModel:
    for name in (name for name in _OF_SURVIVAL if getattr(spec, name) not in (None, ())):
        raise DataError(f"--model logistic does not take {flag(name)}.")
    if len(intercepts) != 1:
        raise DataError("--model logistic needs one intercept: as --intercept, or as a term.")
    ((name, intercept),) = intercepts.items()
    names = [name.lstrip("-"), *typed]
    return EquationModel(
        clock="none",
        link="logit",
        predictor=predictor,
        horizons=(),
        baselines=np.array([intercept]),
        covariances=() if spec.covariance is None else (read_covariance(spec.covariance, names),),
    )


def _survival(
    spec: EquationSpec, predictor: Predictor, typed: list[str], *, centred: bool
) -> EquationModel:
    horizons, risk = spec.horizon, 1 - np.array(spec.baseline_survival)
    if not 0 < len(horizons) == len(set(horizons)) == risk.size:
        raise DataError(
            f"--model {spec.model} needs one --baseline-survival for each distinct "
            "--horizon, in the same order."
        )
    if (np.diff(risk[np.argsort(horizons)]) < 0).any():
        raise DataError("--baseline-survival rises with time. Give survival, and not risk.")

    link, covariances = LINKS["cloglog"], tuple[Floats, ...]()
    if spec.covariance is not None or spec.baseline_se:
        if not centred or spec.covariance is None or len(spec.baseline_se) != risk.size:
            raise DataError(
                "Intervals need --covariance, a --baseline-se for each horizon, and each term's "
                "mean, at which that baseline holds. With less they would be wrong."
            )
        effects = read_covariance(spec.covariance, typed)
        variances = (spec.baseline_se / link.slope(risk)) ** 2
        covariances = tuple(block_diagonal([np.array([[v]]), effects]) for v in variances)
    return EquationModel(
        clock="study",
        scope=Scope(time_unit=spec.time_unit),
        link="cloglog",
        predictor=predictor,
        horizons=horizons,
        baselines=link.of(risk),
        covariances=covariances,
    )


def rows_of(model: EquationModel) -> Iterator[Row]:
    names = ("intercept", *model.predictor.encoding.names)
    values = np.append(model.baselines[0], model.predictor.coefficients)
    rows = coefficient_rows(names, values, next(iter(model.covariances), None))
    yield from rows[1:] if model.horizons else rows
    for horizon, baseline in zip(model.horizons, model.baselines, strict=False):
        survival = round(float(np.exp(-np.exp(baseline))), 12)
        yield Row(measure="baseline_survival", horizon=horizon, estimate=survival)


def notes_on(model: EquationModel) -> Iterator[str]:
    predictor = model.predictor
    if not model.covariances:
        yield "Risks have no intervals, as the equation came with no --covariance."
    elif model.horizons:
        yield "Intervals take the baseline at the means as uncorrelated with the coefficients."
    if model.horizons and not (predictor.intercept or predictor.centre.any()):
        yield (
            "The baseline is taken to be that of someone whose terms are all 0. If the paper "
            "subtracts means, give --mean or --mean-predictor."
        )
    if predictor.encoding.knots:
        yield "Spline terms are scaled as in R's rms and Stata's mkspline."
    yield "Check a worked example from the paper with `predict` before you rely on it."
