"""Sizes against the worked examples of Riley et al., as pmsampsize and pmvalsampsize give them."""

import math

import numpy as np
import pytest

import riskwise
from riskwise import DataError


def sizes(study, measure="sample_size", **options):
    rows = riskwise.samplesize(study, **options).rows
    return {row.term: row.estimate for row in rows if row.measure == measure}


def test_developing_a_binary_model():
    # pmsampsize(type="b", csrsquared=0.288, parameters=24, prevalence=0.174)
    found = sizes("develop", r_squared=0.288, parameters=24, prevalence=0.174)
    assert found == {None: 662, "shrinkage": 623, "optimism": 662, "overall_risk": 221}


def test_developing_from_an_auc():
    # pmsampsize(type="b", cstatistic=0.89, ...) simulates its R², and so is good to about 1%.
    found = sizes("develop", auc=0.89, parameters=24, prevalence=0.174)
    assert [found["shrinkage"], found["optimism"]] == pytest.approx([615, 660], rel=0.01)


def test_developing_a_time_to_event_model():
    # pmsampsize(type="s", csrsquared=0.051, parameters=30, rate=0.065, timepoint=2, meanfup=2.07)
    options = {"r_squared": 0.051, "parameters": 30, "rate": 0.065, "horizon": 2, "follow_up": 2.07}
    found = sizes("develop", **options)
    assert (found[None], found["optimism"]) == (5143, 1039)
    assert round(sizes("develop", "events", **options)[None]) == 692
    lowest_rate = 0.065 - 1.96 * math.sqrt(0.065 / (2.07 * found["overall_risk"]))
    assert math.exp(-2 * lowest_rate) - math.exp(-2 * 0.065) == pytest.approx(0.05, abs=3e-4)


def test_a_concordance_becomes_an_r_squared():
    # C = 0.69: D = 1.1154, R²_D = 0.2290 and O'Quigley's R² = 0.3282, so with 0.13455 events a
    # person R² = 1 - (1 - 0.3282)^0.13455 = 0.05212.
    options = {"parameters": 30, "rate": 0.065, "horizon": 2, "follow_up": 2.07}
    expected = 30 / (-0.1 * math.log(1 - 0.05212 / 0.9))
    assert sizes("develop", auc=0.69, **options)[None] == pytest.approx(expected, rel=1e-3)


def test_validating_a_binary_model():
    # pmvalsampsize(type="b", prevalence=0.018, cstatistic=0.8, lpnormal=c(-5, 2.5), oeciwidth=1)
    # simulates for the slope, and searches for O/E's standard error in steps of 0.0001.
    found = sizes("validate", prevalence=0.018, auc=0.8, logit_mean=-5, logit_sd=2.5, oe_width=1)
    assert found["oe_ratio"] == pytest.approx(905, abs=1)
    assert found["auc"] == pytest.approx(4252, abs=1)
    assert found[None] == found["calibration_slope"] == pytest.approx(4544, rel=0.005)
    # The same with lpbeta=c(0.5, 0.5).
    found = sizes("validate", prevalence=0.018, auc=0.8, beta=[0.5, 0.5], oe_width=1)
    assert found["calibration_slope"] == pytest.approx(1644, rel=0.005)


def test_net_benefit_is_as_variable_as_planned():
    options = {"threshold": 0.3, "sensitivity": 0.87, "specificity": 0.49}
    size = int(sizes("validate", prevalence=0.43, auc=0.77, **options)["relative_utility"])
    cells = [0.43 * 0.87, 0.43 * 0.13, 0.57 * 0.51, 0.57 * 0.49]
    found, missed, alarms, _ = np.random.default_rng(0).multinomial(size, cells, 40_000).T
    benefit = (found - alarms * 0.3 / 0.7) / (found + missed)
    assert 2 * 1.96 * benefit.std() == pytest.approx(0.2, rel=0.02)


def test_without_censoring_a_time_to_event_study_is_a_binary_one():
    options = {"prevalence": 0.2, "auc": 0.75, "threshold": 0.2}
    assert sizes("validate", horizon=5, censoring_rate=0, **options) == sizes("validate", **options)


def test_censoring_costs_what_greenwood_says():
    # With one hazard h for all, n var(risk) = S² h / (h + c) × (exp((h + c) t) - 1).
    h, c, t = 0.05, 0.2, 5
    free = math.exp(-h * t)
    variance = free**2 * h / (h + c) * math.expm1((h + c) * t) / (1 - free) ** 2
    expected = variance * (1.959964 / math.asinh(0.1)) ** 2
    found = sizes("validate", rate=h, horizon=t, censoring_rate=c, auc=0.501)
    assert found["oe_ratio"] == pytest.approx(expected, abs=1)


@pytest.mark.parametrize(
    ("study", "options", "message"),
    [
        ("develop", {"prevalence": 0.1, "auc": 0.7}, "needs --parameters"),
        ("develop", {"prevalence": 0.01, "r_squared": 0.3, "parameters": 5}, "below 0.106"),
        ("develop", {"prevalence": 0.1, "parameters": 5}, "exactly one of --r-squared"),
        ("develop", {"prevalence": 0.1, "threshold": 0.2}, "--threshold does not apply"),
        ("validate", {"prevalence": 0.1, "auc": 75}, "between 0.5 and 1"),
        ("validate", {"rate": 0.1, "auc": 0.7}, "needs --horizon"),
        ("validate", {"rate": 0.1, "auc": 0.7, "horizon": 5}, "--censoring-rate"),
        ("validate", {"rate": 65, "auc": 0.7, "horizon": 5, "censoring_rate": 0}, "everyone"),
        ("validate", {"prevalence": 0.1, "auc": 0.7, "beta": 2}, "two shapes"),
    ],
)
def test_refusals(study, options, message):
    with pytest.raises(DataError, match=message):
        riskwise.samplesize(study, **options)
