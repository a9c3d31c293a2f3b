"""A model from the numbers that a paper prints."""

import math
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple

import numpy as np

from riskwise.data.formulas.formula import parse_formula
from riskwise.data.specs import TimeUnit
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats, block_diagonal
from riskwise.inference.links import LINKS, LinkName
from riskwise.models.base import Model
from riskwise.models.kinds.equation import EquationModel
from riskwise.models.kinds.recalibrated import RecalibratedModel, Update
from riskwise.models.predictor import Predictor
from riskwise.models.published.coefficients import read_covariance
from riskwise.models.published.terms import (
    Terms,
    as_term,
    encoding_of,
    is_intercept,
    levels_of,
    matched,
    number,
    numbers,
    pairs,
    read_terms,
)
from riskwise.models.scope import Scope
from riskwise.specs import Source, Spec, each, exactly_one, flag, positive, probability

_OF_SURVIVAL = ("baseline_survival", "baseline_se", "mean_predictor")


class PublishedUpdate(NamedTuple):
    """link(risk) = shift + slope × link(the equation's risk): for all horizons, or for each."""

    shifts: tuple[float, ...]
    slopes: tuple[float, ...]
    link: LinkName | None = None  # by default the equation's own


@dataclass(frozen=True, kw_only=True)
class EquationSpec(Spec):
    """Terms stand under the names that the user wrote."""

    model: str
    formula: str | None = None  # without one, each term is an expression
    coefficient: Annotated[Terms, numbers] = field(default_factory=dict)
    coefficients: Source = None
    covariance: Source = None
    mean: Annotated[Terms, numbers] = field(default_factory=dict)
    reference_level: Annotated[dict[str, Any], pairs] = field(default_factory=dict)
    range: Annotated[dict[str, Any], pairs] = field(default_factory=dict)
    levels: Annotated[dict[str, tuple[str, ...]], levels_of] = field(default_factory=dict)
    intercept: Annotated[float | None, number] = None
    mean_predictor: Annotated[float | None, number] = None
    horizon: Annotated[tuple[float, ...], each(positive)] = ()
    baseline_survival: Annotated[tuple[float, ...], each(probability)] = ()
    baseline_se: Annotated[tuple[float, ...], each(positive)] = ()
    time_unit: TimeUnit | None = None
    update: PublishedUpdate | None = None

    rules = (exactly_one("coefficient", "coefficients"),)


def build(spec: EquationSpec) -> Model:
    model = plain(spec)
    if spec.update is None:
        return model
    count, (shifts, slopes, link) = len(model.horizons) or 1, spec.update
    if not (len(shifts) == len(slopes) and len(shifts) in (1, count)):
        raise DataError("A recalibration has one shift and one slope, or one for each horizon.")
    if not all(map(math.isfinite, (*shifts, *slopes))) or min(slopes) <= 0:
        raise DataError("A recalibration needs a finite shift and a positive slope.")
    given = list(zip(shifts, slopes, strict=True)) * (count // len(shifts))
    return RecalibratedModel(
        clock=model.clock,
        scope=model.scope,
        link=link or model.link,
        horizons=model.horizons,
        updates=tuple(Update(shift=a, slope=b, covariance=np.zeros((2, 2))) for a, b in given),
        original=model,
    )


def plain(spec: EquationSpec) -> EquationModel:
    """One set of numbers, before any recalibration."""
    terms, means = dict(spec.coefficient), spec.mean
    if spec.coefficients is not None:
        terms, means = read_terms(spec.coefficients, means)
    intercepts = {term: terms.pop(term) for term in list(terms) if is_intercept(term)}
    if spec.intercept is not None:
        intercepts["--intercept"] = spec.intercept
    name_of = str if spec.formula else as_term
    names = [name_of(term) for term in terms]
    formula = parse_formula(spec.formula or " + ".join(names) or "1")
    encoding = encoding_of(formula, names, spec.reference_level, spec.range, spec.levels)
    own = dict(zip(names, terms, strict=True))
    typed = [own[name] for name in matched(names, encoding.names, "coefficient")]
    if means and spec.mean_predictor is not None:
        raise DataError("Means and --mean-predictor both centre the equation. Give one of them.")
    centres = {name_of(term): mean for term, mean in means.items()}
    centre = (
        [centres[k] for k in matched(map(name_of, means), encoding.names, "mean")]
        if means
        else None
    )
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
    if len(spec.horizon) > 1 or (spec.time_unit and not spec.horizon):
        raise DataError("--model logistic gives the risk within one --horizon, in any --time-unit.")
    ((name, intercept),) = intercepts.items()
    names = [name.lstrip("-"), *typed]
    return EquationModel(
        clock="study" if spec.horizon else "none",
        scope=Scope(time_unit=spec.time_unit),
        link="logit",
        predictor=predictor,
        horizons=spec.horizon,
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
