"""Fits whose weights must allow for censoring that depends on covariates."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import riskwise
from benchmarks.evidence.dropout_fits import HORIZON, PEOPLE, SETTINGS, draw, true_risk
from riskwise.inference.design import Design
from riskwise.models.fitting import estimate, read_for
from riskwise.models.prediction import cohort_risks
from riskwise.models.spec import ModelSpec
from riskwise.outcomes import subdistribution
from riskwise.outcomes.cox_censoring import CoxCensoring
from riskwise.outcomes.dropout import detect_dropout
from riskwise.outcomes.subdistribution import Subdistribution
from riskwise.outcomes.timeline import Timeline
from tests.fitting import data, figures, two_causes

OUTCOME = {"time": "time", "event": "status"}
KINDS = {
    "binomial": {"model": "binomial", "link": "cloglog", "horizon": HORIZON, **OUTCOME},
    "fine-gray": {"model": "fine-gray", **OUTCOME},
}


def cohort(name, size, seed=0):
    return pl.DataFrame(draw(replace(SETTINGS[name], size=size), np.random.default_rng(seed)))


def risks(fit, people=PEOPLE):
    return riskwise.predict(fit, people, horizon=HORIZON).table()["estimate"].to_numpy()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["moderate", "only one group leaves"])
def test_the_default_finds_the_true_risk_where_kaplan_meier_does_not(kind, name):
    people, options = cohort(name, 30_000), {"formula": "x + z", **KINDS[kind]}
    fit, plain = riskwise.fit(people, **options), riskwise.fit(people, censoring="1", **options)
    assert risks(fit) == pytest.approx(true_risk(PEOPLE), abs=0.012)
    assert risks(plain) != pytest.approx(true_risk(PEOPLE), abs=0.012)
    assert "Censoring" in " ".join(fit.notes)
    assert "Censoring" not in " ".join(plain.notes)


@pytest.mark.parametrize("kind", KINDS)
def test_independent_censoring_is_left_alone(kind):
    people, options = cohort("independent", 2000), {"formula": "x + z", **KINDS[kind]}
    fit, plain = riskwise.fit(people, **options), riskwise.fit(people, censoring="1", **options)
    assert fit.rows == plain.rows
    assert fit.notes == plain.notes


@pytest.mark.parametrize("kind", KINDS)
def test_a_quick_fit_is_adjusted_too(kind):
    spec = ModelSpec.of({"formula": "x + z", **KINDS[kind]})
    people = cohort("moderate", 1000)
    read = read_for(people, spec)
    quick = cohort_risks(estimate(read, spec), read, HORIZON)
    assert quick == pytest.approx(
        risks(riskwise.fit(people, formula="x + z", **KINDS[kind]), people), abs=1e-3
    )


@pytest.mark.parametrize("kind", KINDS)
def test_counts_are_repeated_rows_in_any_order(kind):
    people = cohort("moderate", 600).with_columns(n=1 + pl.int_range(600) % 3)
    repeated = people[np.repeat(np.arange(600), people["n"])[::-1].copy()]
    options = {"formula": "x + z", **KINDS[kind]}
    counted, plain = riskwise.fit(people, count="n", **options), riskwise.fit(repeated, **options)
    assert figures(counted, field="lower") == pytest.approx(figures(plain, field="lower"))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("name", "adjusted"), [("moderate", True), ("independent", False)])
def test_the_methods_say_which_weights_were_used(kind, name, adjusted, tmp_path):
    riskwise.fit(cohort(name, 1000), formula="x + z", **KINDS[kind]).report(tmp_path / "fit.html")
    assert ("Cox model" in (tmp_path / "fit.html").read_text()) == adjusted


@pytest.mark.parametrize("kind", KINDS)
def test_a_formula_for_censoring_that_never_varies_changes_nothing(kind):
    people, options = cohort("moderate", 300).with_columns(one=1.0), KINDS[kind]
    fits = (riskwise.fit(people, formula="x", censoring=c, **options) for c in ("one", "1"))
    assert figures(next(fits), field="lower") == pytest.approx(figures(next(fits), field="lower"))


@pytest.mark.parametrize("seed", [0, 3, 4])
def test_one_survivor_who_seemed_certain_to_leave_does_not_decide_a_binomial_fit(seed):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(0, 0.7, 3000) - 1.3
    event, leaves = rng.exponential(10 / np.exp(0.1 * x)), rng.exponential(1 / (0.15 * np.exp(x)))
    leaves[rng.random(3000) < 0.02] = 99  # which no Cox model of censoring expects
    people = {"x": x, "time": np.minimum(event, leaves), "status": 1 * (event <= leaves)}
    fit = riskwise.fit(people, formula="x", **KINDS["binomial"])
    assert risks(fit, {"x": np.zeros(1)}) == pytest.approx(-np.expm1(-0.1 * HORIZON), abs=0.06)


def test_fine_gray_allows_for_a_cause_of_dropout_that_is_not_in_the_model():
    people = cohort("moderate", 30_000)
    truth = [true_risk(people.filter(z=z)).mean() for z in PEOPLE["z"]]
    options = {"formula": "z", "horizon": HORIZON, **KINDS["fine-gray"]}
    assert risks(riskwise.fit(people, censoring="x + z", **options)) == pytest.approx(
        truth, abs=0.01
    )
    assert risks(riskwise.fit(people, **options)) != pytest.approx(truth, abs=0.015)


def test_fine_gray_within_the_groups_of_a_category_is_cmprsk():
    # crr(time + (1:205)/1000, status, cbind(age, thickness, ulcer), cengroup = ulcer, gtol = 1e-12)
    people = data("melanoma").with_columns(time=pl.col("time") + np.arange(1, 206) / 1000)
    options = {"formula": "age + thickness + ulcer", "censoring": "ulcer", **KINDS["fine-gray"]}
    assert figures(riskwise.fit(people, **options)) == pytest.approx(
        [0.0067190614, 0.0941797213, 1.1618495344]
    )


def detections(name, size, runs, columns):
    found = 0
    for seed in range(runs):
        people = draw(replace(name, size=size), np.random.default_rng(seed))
        time, status = people["time"], people["status"]
        timeline = Timeline.until(time[status == 1].max(), time, status)
        found += bool(detect_dropout(timeline, Design(weight=np.ones(size)), columns(people)))
    return found


def predictors(people):
    return np.column_stack([v for k, v in people.items() if k not in ("time", "status")])


def test_false_alarms_are_rare_with_many_terms_and_rare_categories():
    setting = replace(SETTINGS["independent, 20 noise terms"], dropout=lambda x, z: 0.02 + 0 * x)
    assert detections(setting, 500, 200, lambda people: 1.0 * (predictors(people) > 2)) <= 15


@pytest.mark.parametrize(
    "setting",
    [
        replace(SETTINGS["both extremes leave"], noise=10),
        replace(SETTINGS["moderate"], closes=(3, 9), dropout_ends=0.25),
    ],
    ids=["through the risk alone", "hidden by the study's closing"],
)
def test_subtle_dependence_is_detected(setting):
    assert detections(setting, 2500, 20, predictors) >= 18


def nudged(estimate, weight):
    steps = np.exp(1e-5 * np.eye(weight.size))
    return np.array([(estimate(weight * s) - estimate(weight / s)) / 2e-5 for s in steps])


def small_sample():
    x, z, time, status = two_causes(50, seed=3).to_numpy().T
    weight = np.random.default_rng(0).uniform(0.5, 2, 50)
    return np.column_stack([x, z]), np.ceil(time), status.astype(np.intp), weight


@pytest.mark.parametrize(("groups", "evened"), [(1, False), (3, False), (3, True)])
def test_fine_grays_influence_is_the_derivative_in_log_weight(groups, evened, monkeypatch):
    x, time, status, weight = small_sample()
    timeline = Timeline.until(time[status == 1].max(), time, status)
    group = np.arange(50) % groups if groups > 1 else None

    def fitted(weight):
        weighted = Subdistribution(timeline, Design(weight=weight), group, evened=evened)
        return weighted, weighted.likelihood(x, time, None, "efron").fit()

    def estimates(weight):
        fit = fitted(weight)[1]
        return np.append(fit.coefficients, np.bincount(cell, fit.sums.jump))

    weighted, fit = fitted(weight)
    cell = 1 * (fit.sets.times > 3)
    influence = weighted.influence(fit, cell)(slice(None))
    monkeypatch.setattr(subdistribution, "_CELLS", 1)  # so that the columns are taken one by one
    assert weighted.influence(fit, cell)(slice(None)) == pytest.approx(influence)
    influence[:, :2] = influence[:, :2] @ fit.covariance
    influence[:, 2:] -= influence[:, :2] @ (fit.sums.drift().T @ np.eye(2)[cell])
    assert influence == pytest.approx(nudged(estimates, weight), abs=1e-6)


def test_the_influence_of_censoring_by_period_is_the_derivative_in_log_weight():
    x, time, status, weight = small_sample()
    timeline = Timeline.until(9.0, time, status)

    def censoring(weight):
        return CoxCensoring(timeline, Design(weight=weight), x, starts=(0, 3), ridge=1.0)

    case = status == 1
    share = censoring(weight).share(censoring(weight).inverse * case)
    assert share == pytest.approx(nudged(lambda w: censoring(w).inverse @ case, weight), abs=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_dropout_that_depends_on_a_rivals_terms_is_allowed_for(kind):
    people, options = cohort("moderate", 30_000), {"formula": "1", **KINDS[kind]}
    spec, both = ModelSpec.of(options), ModelSpec.of(options | {"formula": "x + z"})
    read, truth = read_for(people, both), true_risk(people).mean()
    alone, beside = (
        cohort_risks(estimate(read, one), read, HORIZON).mean()
        for one in (spec, replace(spec, rivals=(both.formula,)))
    )
    assert beside == pytest.approx(truth, abs=0.008)
    assert alone != pytest.approx(truth, abs=0.008)
