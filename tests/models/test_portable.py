"""A model's equation gives the risks that `predict` does."""

import numpy as np
import polars as pl
import pytest

import riskwise
from riskwise import DataError
from riskwise.data.table import read_table
from riskwise.models.exporting import equation_of, relative_risks_of
from riskwise.models.prediction import span_after
from riskwise.models.risks import Span
from tests.fitting import figures, two_causes
from tests.models.kinds.test_kinds import MODELS

PEOPLE = two_causes(400).with_columns(case=pl.col("status") == 1, age=pl.col("z") + 0.5)
STACKED = pl.concat(PEOPLE.with_columns(pl.col("x") + k * pl.col("z"), imp=k) for k in (1, 2, 3))
TIMED = {"event": "status", "time": "time", "formula": "rcs(x, 3) + z"}
FITS = {
    "logistic": {"model": "logistic", "event": "case", "formula": "x + offset(z)"},
    "cox": TIMED | {"model": "cox", "formula": "x + strata(z)", "cause_formula": "2 = z"},
    "weibull": TIMED | {"model": "weibull"},
    "fine-gray": TIMED | {"model": "fine-gray"},
    "binomial": TIMED | {"model": "binomial", "horizon": [3, 5], "link": "cloglog"},
}


def assert_agrees(model, horizon, age=None, pure=False):
    asked = riskwise.predict(model, PEOPLE, horizon=horizon, age=age, pure=pure)
    start = PEOPLE[age].to_numpy() if age else None
    span = span_after(start, horizon, len(PEOPLE), pure=pure) if horizon else Span()
    risks = equation_of(model).risks(read_table(PEOPLE, model.columns), span)
    assert risks == pytest.approx(asked.table()["estimate"].to_numpy(), abs=1e-6)


@pytest.mark.parametrize("kind", FITS)
@pytest.mark.parametrize("form", ["fitted", "imputed", "recalibrated"])
def test_the_equation_gives_the_models_risks(kind, form):
    options, horizon = FITS[kind], None if kind == "logistic" else 5
    if form == "imputed":
        made = riskwise.fit(STACKED, imputation="imp", **options)
    else:
        made = riskwise.fit(PEOPLE, **options)
    outcome = {key: options[key] for key in ("event", "time") if key in options}
    for seed in (1, 2) if form == "recalibrated" else ():
        others = two_causes(400, seed).with_columns(case=pl.col("status") == 1)
        made = riskwise.recalibrate(made, others, horizon=horizon, slope=True, **outcome)
    assert_agrees(made.model, horizon)


@pytest.mark.parametrize("kind", ["cox", "weibull"])
@pytest.mark.parametrize("pure", [False, True])
def test_from_a_later_start_and_without_competing_causes(kind, pure):
    assert_agrees(riskwise.fit(PEOPLE, **FITS[kind]).model, 4, "age", pure)


def test_a_recalibration_in_another_unit_of_time():
    fitted = riskwise.fit(PEOPLE, time_unit="years", **FITS["cox"])
    in_months = two_causes(400, 1).with_columns(pl.col("time") * 12)
    outcome = {"event": "status", "time": "time", "time_unit": "months"}
    model = riskwise.recalibrate(fitted, in_months, horizon=60, **outcome).model
    assert_agrees(model, model.horizons[0])


def test_a_published_equation_is_its_own_arithmetic():
    model = riskwise.load(MODELS / "saved" / "equation.json")
    part = equation_of(model).fits[0][0]
    assert part.predictor.intercept == model.predictor.intercept + model.baselines[0]
    assert np.array_equal(part.predictor.coefficients, model.predictor.coefficients)


@pytest.mark.parametrize("kind", ["additive", "aalen", "nonparametric", "segregation"])
def test_a_kind_without_one_is_refused(kind):
    with pytest.raises(DataError, match=f"The {kind} model cannot be written as an equation"):
        equation_of(riskwise.load(MODELS / "saved" / f"{kind}.json"))


def test_relative_risks_are_the_diseases_own_hazard_ratios():
    fitted = riskwise.fit(PEOPLE, **FITS["weibull"])
    _, coefficients, covariance = relative_risks_of(fitted.model)
    assert coefficients == pytest.approx(figures(fitted)[1:4])
    assert np.sqrt(covariance.diagonal()) == pytest.approx(figures(fitted, field="se")[1:4])
    for kind in ("fine-gray", "binomial"):
        with pytest.raises(DataError, match="cannot give relative risks"):
            relative_risks_of(riskwise.fit(PEOPLE, **FITS[kind]).model)
