"""`equation`: a model from the numbers that a paper prints."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from riskwise.commands.result import ModelResult
from riskwise.data.formulas.formula import parse_formula
from riskwise.errors import DataError, naming
from riskwise.inference.arrays import Floats, block_diagonal
from riskwise.inference.intervals import REAL
from riskwise.inference.links import LINKS
from riskwise.inference.policy import Known, Statistic, as_row
from riskwise.models.kinds.equation import EquationModel
from riskwise.models.predictor import Predictor
from riskwise.models.published.coefficients import read_covariance
from riskwise.models.published.equation import (
    Terms,
    encoding_of,
    is_intercept,
    matched,
    number,
    read_terms,
)
from riskwise.models.scope import Scope
from riskwise.reports import equation as report
from riskwise.reports.document import Document
from riskwise.rows import Row
from riskwise.specs import flag, listed, positive, probability

_OF_SURVIVAL = ("horizon", "baseline_survival", "baseline_se", "mean_predictor", "time_unit")


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Equation(ModelResult):
    """A published model."""

    model: EquationModel
    kind: str
    saved: str

    def summary(self) -> Document:
        return report.document(self.kind, self.model, self.notes, self.saved)

    def document(self) -> Document:
        return report.document(self.kind, self.model, self.notes, Path(self.saved).name)


def run(options: Mapping[str, Any]) -> Equation:
    kind = options["model"]
    terms, means = read_terms(options)
    intercepts = {term: terms.pop(term) for term in list(terms) if is_intercept(term)}
    if "intercept" in options:
        intercepts["--intercept"] = number("intercept", options["intercept"])
    encoding = encoding_of(parse_formula(options["formula"]), terms, options)
    typed = matched(terms, encoding.names, "coefficient")
    if means and "mean_predictor" in options:
        raise DataError("Means and --mean-predictor both centre the equation. Give one of them.")
    centre = [means[term] for term in matched(means, encoding.names, "mean")] if means else None
    predictor = Predictor(
        encoding=encoding,
        centre=np.array(centre or [0.0] * len(typed)),
        coefficients=np.array([terms[term] for term in typed]),
        intercept=0.0 - number("mean_predictor", options.get("mean_predictor", 0)),
    )
    model = (
        _logistic(predictor, intercepts, typed, options)
        if kind == "logistic"
        else _survival(predictor, intercepts, typed, options, centred=bool(means))
    )
    if "save" in options:
        model.save(options["save"])
    return Equation(
        rows=tuple(_rows(model)),
        notes=tuple(_notes(model)),
        model=model,
        kind=kind,
        saved=str(options.get("save", "")),
    )


def _logistic(
    predictor: Predictor, intercepts: Terms, typed: list[str], options: Mapping[str, Any]
) -> EquationModel:
    for name in (name for name in _OF_SURVIVAL if name in options):
        raise DataError(f"--model logistic does not take {flag(name)}.")
    if len(intercepts) != 1:
        raise DataError("--model logistic needs one intercept: as --intercept, or as a term.")
    ((name, intercept),) = intercepts.items()
    return EquationModel(
        clock="none",
        link="logit",
        predictor=predictor,
        horizons=(),
        baselines=np.array([intercept]),
        covariances=(_covariance(options, [name.lstrip("-"), *typed]),)
        if "covariance" in options
        else (),
    )


def _survival(
    predictor: Predictor,
    intercepts: Terms,
    typed: list[str],
    options: Mapping[str, Any],
    *,
    centred: bool,
) -> EquationModel:
    if intercepts:
        raise DataError(f"--model {options['model']} has a --baseline-survival, not an intercept.")
    horizons = [positive("horizon", value) for value in listed(options.get("horizon"))]
    given = listed(options.get("baseline_survival"))
    risk = 1 - np.array([probability("baseline_survival", value) for value in given])
    if not 0 < len(horizons) == len(set(horizons)) == risk.size:
        raise DataError(
            f"--model {options['model']} needs one --baseline-survival for each distinct "
            "--horizon, in the same order."
        )
    if (np.diff(risk[np.argsort(horizons)]) < 0).any():
        raise DataError("--baseline-survival rises with time. Give survival, and not risk.")

    link, covariances = LINKS["cloglog"], tuple[Floats, ...]()
    if options.keys() & {"covariance", "baseline_se"}:
        errors = [positive("baseline_se", value) for value in listed(options.get("baseline_se"))]
        if not (centred and "covariance" in options and len(errors) == risk.size):
            raise DataError(
                "Intervals need --covariance, a --baseline-se for each horizon, and each term's "
                "mean, at which that baseline holds. With less they would be wrong."
            )
        effects, variances = _covariance(options, typed), (errors / link.slope(risk)) ** 2
        covariances = tuple(block_diagonal([np.array([[v]]), effects]) for v in variances)
    return EquationModel(
        clock="study",
        scope=Scope(time_unit=options.get("time_unit")),
        link="cloglog",
        predictor=predictor,
        horizons=tuple(horizons),
        baselines=link.of(risk),
        covariances=covariances,
    )


def _covariance(options: Mapping[str, Any], names: list[str]) -> Floats:
    with naming("--covariance"):
        return read_covariance(options["covariance"], names)


def _rows(model: EquationModel) -> Iterator[Row]:
    names = ("intercept", *model.predictor.encoding.names)
    values = [float(model.baselines[0]), *model.predictor.coefficients.tolist()]
    for place in range(bool(model.horizons), len(names)):
        if model.covariances:
            se = float(np.sqrt(model.covariances[0][place, place]))
            yield as_row(
                Statistic(
                    "coefficient", {"term": names[place]}, values[place], REAL, se=Known(float(se))
                )
            )
        else:
            yield Row(measure="coefficient", term=names[place], estimate=values[place])
    for horizon, baseline in zip(model.horizons, model.baselines, strict=False):
        survival = round(float(np.exp(-np.exp(baseline))), 12)
        yield Row(measure="baseline_survival", horizon=horizon, estimate=survival)


def _notes(model: EquationModel) -> Iterator[str]:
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
