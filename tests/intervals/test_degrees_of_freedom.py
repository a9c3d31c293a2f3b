"""When a measure's limits are Student's, and on how many degrees of freedom."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.optimize import brentq
from scipy.special import expit, logit

import riskwise
from tests.cohorts import row
from tests.intervals.arithmetic import (
    SIDES,
    Z,
    around,
    close,
    delong,
    limits,
    mean_difference,
    se_of_sum,
    student,
    two_models,
    wilson,
)

PAIR = {"model": "new", "versus": "old"}


def judged(data, measure="mrd", **options):
    return riskwise.evaluate(data, risk=["old", "new"], event="y", measure=measure, **options)


@pytest.mark.parametrize(
    ("cases", "noncases", "quantile"),
    [(12, 200, student(11)), (200, 15, student(14)), (100, 200, student(99)), (101, 200, Z)],
    ids=["cases", "noncases", "hundred", "more"],
)
def test_few_events(cases, noncases, quantile):
    data = two_models(cases, noncases)
    value, influence = mean_difference(data["old"], data["y"])

    found = row(judged(data), "mrd", model="old")

    assert limits(found) == around(value, quantile * se_of_sum(influence))


def test_a_difference_is_spared_the_allowance_for_few_events():
    data = two_models(12, 200)
    value, influence = mean_difference(data["new"] - data["old"], data["y"])

    found = row(judged(data), "mrd", **PAIR)

    assert limits(found) == around(value, Z * se_of_sum(influence))
    assert found.p == close(2 * stats.norm.sf(value / se_of_sum(influence)))


@pytest.mark.parametrize("strata", [1, 2])
def test_few_clusters_less_their_strata(strata):
    clinic = np.arange(400) % 8
    data = two_models(200, 200) | {"clinic": clinic, "region": clinic % strata, "w": np.ones(400)}
    design = {"strata": "region", "weight": "w"} if strata > 1 else {}
    result = judged(data, cluster="clinic", **design)

    for keys, values in (({"model": "old"}, data["old"]), (PAIR, data["new"] - data["old"])):
        value, influence = mean_difference(values, data["y"])
        totals = np.bincount(clinic, influence)
        se = np.sqrt(sum(se_of_sum(totals[first::strata]) ** 2 for first in range(strata)))
        assert limits(row(result, "mrd", **keys)) == around(value, student(8 - strata) * se)
    assert np.log(row(result, "mrd", **PAIR).p) == close(
        np.log(2 * stats.t.sf(value / se, 8 - strata))
    )


def test_a_group_has_the_clusters_of_the_whole_sample():
    clinic = np.arange(600) % 8
    data = two_models(300, 300) | {"clinic": clinic, "sex": np.where(clinic < 5, "f", "m")}
    women = clinic < 5
    value, influence = mean_difference(data["old"][women], data["y"][women])
    se = se_of_sum(np.bincount(clinic[women], influence, 8))

    found = row(judged(data, cluster="clinic", by="sex"), "mrd", model="old", group="f")

    assert limits(found) == around(value, student(7) * se)


@pytest.mark.parametrize("frail_cases", [15, 4], ids=["satterthwaite", "floor"])
def test_uneven_weights_for_censoring(frail_cases):
    # 180 of 200 frail people leave, and 10 of 400 others, all before the first event.
    leavers = np.random.default_rng(0).permutation(np.repeat([1, 0], [180, 10]))
    cases = np.repeat([1, 0], [frail_cases, 150])
    frail = np.r_[leavers, cases, np.repeat([1, 0], [20 - frail_cases, 240])]
    y = np.repeat([0, 1, 0], [190, cases.size, 410 - cases.size])
    time = np.r_[np.linspace(0.1, 1, 190), np.where(y[190:], 2, 5)]
    risk = np.random.default_rng(1).uniform(0.1, 0.5, 600) + 0.1 * y
    data = {"y": y, "time": time, "frail": frail, "old": risk, "new": risk**2}
    # Cox's model of leaving, with Kalbfleisch and Prentice's baseline.
    exposed, others = (np.cumsum(side[::-1])[::-1][:190] for side in (frail, 1 - frail))
    ratio = brentq(lambda r: (leavers - r * exposed / (r * exposed + others)).sum(), 1, 1000)
    steps = -np.log1p(-(ratio**leavers) / (ratio * exposed + others)) / ratio**leavers
    weights = np.exp(ratio**cases * steps.sum())
    df = (weights**2).sum() ** 2 / (weights**4).sum()

    result = judged(data, time="time", horizon=5, censoring="frail")

    assert (df < 10) == (frail_cases == 4)
    for keys in ({"model": "old"}, PAIR):
        found = row(result, "mrd", horizon=5, **keys)
        assert limits(found) == around(found.estimate, student(max(df, 10)) * found.se)


def explained_variation(risk, y):
    """var(risk) / var(y), and each person's influence on it."""
    value = risk.var() / y.var()
    relative = (risk - risk.mean()) ** 2 / risk.var() - (y - y.mean()) ** 2 / y.var()
    return value, value * relative / y.size


@pytest.mark.parametrize("outliers", [25, 2], ids=["satterthwaite", "floor"])
def test_heavy_tails(outliers):
    data = two_models(150, 250)
    data["old"] = np.r_[np.full(outliers, 0.9), data["old"][outliers:] / 10]
    value, influence = explained_variation(data["old"], data["y"])
    df = (influence**2).sum() ** 2 / (influence**4).sum()

    found = row(judged(data, "pev"), "pev", model="old")

    assert (df < 10) == (outliers == 2)
    reach = student(max(df, 10)) * se_of_sum(influence) / value
    assert limits(found) == close(value * np.exp(SIDES * reach))


def test_heavy_tails_in_few_clusters():
    data = two_models(150, 250) | {"clinic": np.arange(400) % 6}
    value, influence = explained_variation(data["old"], data["y"])
    reach = student(5) * se_of_sum(np.bincount(data["clinic"], influence)) / value

    found = row(judged(data, "pev", cluster="clinic"), "pev", model="old")

    assert limits(found) == close(value * np.exp(SIDES * reach))


IMPUTATIONS = [two_models(30, 90, seed) for seed in range(4)]


def pooled(measure):
    parts = (pl.DataFrame(one).with_columns(m=m) for m, one in enumerate(IMPUTATIONS, start=1))
    return judged(pl.concat(parts), measure, imputation="m")


def rubin(values, errors, complete):
    """The mean, the variance that imputation adds, the SE, and Barnard and Rubin's quantile."""
    m = len(values)
    between = (1 + 1 / m) * np.var(values, ddof=1)
    total = np.mean(np.square(errors)) + between
    large = (m - 1) / (between / total) ** 2
    observed = (complete + 1) / (complete + 3) * complete * (1 - between / total)
    return np.mean(values), between, np.sqrt(total), student(large * observed / (large + observed))


@pytest.mark.parametrize(
    ("keys", "complete"), [({"model": "old"}, 30 - 1), (PAIR, 120 - 1)], ids=["own", "difference"]
)
def test_imputations_have_barnard_and_rubins_limits(keys, complete):
    each = [
        mean_difference(one["new"] - one["old"] if keys is PAIR else one["old"], one["y"])
        for one in IMPUTATIONS
    ]
    value, _, se, quantile = rubin([v for v, _ in each], [se_of_sum(u) for _, u in each], complete)

    assert limits(row(pooled("mrd"), "mrd", **keys)) == around(value, quantile * se)


def test_imputed_ratios_are_pooled_as_logarithms():
    logs = [np.log(one["y"].mean() / one["old"].mean()) for one in IMPUTATIONS]
    terms = [one["y"] / one["y"].sum() - one["old"] / one["old"].sum() for one in IMPUTATIONS]
    value, _, se, quantile = rubin(logs, [*map(se_of_sum, terms)], 29)

    found = row(pooled("oe_ratio"), "oe_ratio", model="old")

    assert np.log(limits(found)) == around(value, quantile * se)


def test_imputed_aucs_are_pooled_as_log_odds():
    areas, errors = np.array([delong(one["old"], one["y"]) for one in IMPUTATIONS]).T
    log_odds, _, se, quantile = rubin(logit(areas), errors / (areas * (1 - areas)), 29)
    area = expit(log_odds)

    found = row(pooled("auc"), "auc", model="old")

    assert limits(found) == close(wilson(area, 1 / (area * (1 - area) * (se * quantile / Z) ** 2)))


def test_imputed_lopsided_limits_stay_lopsided():
    each = [row(judged(one, "pev"), "pev", model="old") for one in IMPUTATIONS]
    value, between, _, quantile = rubin([r.estimate for r in each], [r.se for r in each], 29)
    within = np.mean([((np.array(limits(r)) - r.estimate) / Z) ** 2 for r in each], axis=0)

    found = row(pooled("pev"), "pev", model="old")

    assert limits(found) == around(value, quantile * np.sqrt(within + between))


def test_a_wald_test_in_few_clusters_is_hotellings():
    rng = np.random.default_rng(0)
    data = dict(zip("abc", rng.standard_normal((3, 300)), strict=True))
    data |= {"y": (rng.random(300) < expit(data["a"] + data["b"] / 3)) * 1}
    options = {"model": "logistic", "event": "y", "cluster": "clinic", "measure": "auc"}

    result = riskwise.compare(
        data | {"clinic": np.arange(300) % 12}, old="a", new="a + b + c", repeats=1, **options
    )

    # T² on 2 terms and 11 degrees of freedom is 11 × 2 / 10 times F(2, 10).
    test = row(result, "robust_wald", **PAIR)
    assert test.p == close(stats.f.sf(test.estimate * 10 / 22, 2, 10))
