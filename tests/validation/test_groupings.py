"""Bands, years and trends under --by; and thresholds and figures across horizons."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import riskwise
from riskwise import DataError
from riskwise.data.bands import band_of, round_edges
from riskwise.reports.document import Table, walk
from tests.cohorts import cohort, row


def people(n=2000):
    data, rng = cohort(n), np.random.default_rng(1)
    days = np.datetime64("2015-01-01") + rng.integers(1461, size=n)
    more = {
        "age": rng.uniform(40, 80, n),
        "seen": days.astype(str),
        "site": rng.integers(30, size=n),
    }
    return data | more | {"sex": rng.integers(2, size=n), "smokes": rng.integers(2, size=n)}


def sizes(by, data=None):
    result = riskwise.evaluate(data or people(), risk="new", event="case", by=by, measure="n")
    return {r.group: r.estimate for r in result.rows if r.group}


@pytest.mark.parametrize(
    ("by", "names"),
    [
        ("age", ["<50", "50 to <60", "60 to <70", "≥70"]),
        ("age = 65, 45, 200", ["<45", "45 to <65", "65 to <200"]),
        ({"age": 65}, ["<65", "≥65"]),
        ("seen", ["2015", "2016", "2017", "2018"]),
        ("seen = 2016, 2017-07-01", ["<2016-01-01", "2016-01-01 to <2017-07-01", "≥2017-07-01"]),
        ("sex", ["0", "1"]),
        ("factor(site)", [str(k) for k in range(30)]),
        (["sex", "smokes"], ["sex: 0", "sex: 1", "smokes: 0", "smokes: 1"]),
    ],
)
def test_groups_are_named(by, names):
    assert list(sizes(by)) == names


def test_an_edge_belongs_to_the_band_above():
    data = people()
    data["age"] = data["age"].round()

    assert sizes("age = 65", data)["≥65"] == (data["age"] >= 65).sum()
    assert sizes("seen", data)["2016"] == np.char.startswith(data["seen"], "2016").sum()


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(5, 400), st.integers(-6, 6), st.floats(0, 0.9), st.integers(0, 99))
def test_edges_leave_ten_in_each_band_and_are_nobodys_value(n, power, zeros, seed):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(size=n) * 10.0**power * (rng.random(n) > zeros)

    edges = round_edges(values, np.ones(n), 4)

    assert not np.isin(edges, values).any()
    assert not edges or np.bincount(band_of(values, edges)).min() >= 10


@pytest.mark.parametrize("design", [{}, {"cluster": "id"}])
def test_the_trend_in_risk_is_the_regression_on_each_bands_mean(design):
    data = people() | {"id": np.arange(2000)}
    result = riskwise.evaluate(data, risk="new", event="case", by=["sex", "x = -1, 0, 1"], **design)

    band = np.digitize(data["x"], [-1, 0, 1])
    x, risk = (np.bincount(band, data[k])[band] / np.bincount(band)[band] for k in ("x", "case"))
    x -= x.mean()
    found = row(result, "observed_risk", term="x", variant="trend")
    assert found.estimate == pytest.approx(np.polyfit(x, data["case"], 1)[0])
    assert found.se == pytest.approx(np.linalg.norm(x * (data["case"] - risk)) / (x @ x), rel=2e-3)
    pairs = {(r.group, r.versus_group) for r in result.rows if r.versus_group}
    assert {versus for _, versus in pairs} == {"sex: 0", "x: <-1"}
    assert {r.term for r in result.rows if r.variant == "trend"} == {"x"}


def test_drift_over_the_years_is_found_per_year():
    data, rng = people(20_000), np.random.default_rng(2)
    years = (data["seen"].astype("datetime64[D]") - np.datetime64("2015-01-01")).astype(
        int
    ) / 365.25
    data["case"] = 1 * (rng.random(20_000) < data["new"] * (1 - 0.1 * years))

    result = riskwise.evaluate(data, risk="new", event="case", by="seen", measure="oe_ratio")

    found = row(result, "oe_ratio", model="new", term="seen", variant="trend")
    assert found.lower < -0.1 < found.upper < 0


def test_bands_are_the_same_in_every_imputation():
    data, rng = people(400), np.random.default_rng(3)
    stacked = {name: np.tile(values, 2) for name, values in data.items()}
    stacked["age"] = np.r_[data["age"], rng.uniform(45, 110, 400)]
    stacked["m"] = np.repeat([1, 2], 400)

    result = riskwise.evaluate(
        stacked, risk="new", event="case", by="age", imputation="m", measure="n"
    )

    assert row(result, "n", group="≥70").estimate == (stacked["age"] >= 70).sum() / 2


@pytest.mark.parametrize("threshold", [["3 = 10%", "5=0.2", 0.3], {3: [0.1, 0.3], 5: ["20%", 0.3]}])
def test_a_threshold_may_belong_to_one_horizon(threshold):
    data = people()
    given = {"risk": "m=old,new", "time": "time", "event": "status", "horizon": [3, 5]}

    result = riskwise.evaluate(data, threshold=threshold, **given)

    expected = {(3, 0.1), (3, 0.3), (5, 0.2), (5, 0.3)}
    assert {(r.horizon, r.threshold) for r in result.rows if r.threshold} == expected
    assert {(c.horizon, c.threshold) for c in result.claims if c.threshold} <= expected
    tables = (block for block in walk(result.document().blocks) if isinstance(block, Table))
    (table,) = (table for table in tables if table.caption == "Performance at horizons 3 and 5")
    (line,) = (line for line in table.rows if line[0] == "AUC")
    areas = (row(result, "auc", model="m", horizon=horizon).estimate for horizon in (3, 5))
    assert [cell[:5] for cell in line[1:]] == [f"{area:.3f}" for area in areas]
    assert len(result.plot("horizons").axes) == 4


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"by": "age = 50, old"}, "'old' is not a number"),
        ({"by": "seen = 2015-13-01"}, "not a year or a date"),
        ({"by": ["age", "age = 50"]}, "twice"),
        ({"threshold": "5 = 10%"}, "no --horizon"),
        ({"threshold": "soon = 10%"}, "not a horizon"),
    ],
)
def test_refusals(given, message):
    with pytest.raises(DataError, match=message):
        riskwise.evaluate(people(100), risk="new", event="case", **given)


@pytest.mark.parametrize(("spread", "claimed"), [(0.0, False), (0.55, True)])
def test_many_small_centres_may_differ_though_none_is_clearly_wrong(spread, claimed):
    rng = np.random.default_rng(0)
    site, log_odds = np.repeat(np.arange(40), 60), rng.normal(-1, 0.8, 2400)
    y = 1 * (rng.random(2400) < expit(log_odds + spread * (-1) ** site - 0.2 * spread**2))

    result = riskwise.evaluate(
        {"y": y, "p": expit(log_odds), "site": site}, risk="p", event="y", centre="site"
    )

    reasons = [claim.reason for claim in result.claims if claim.group is None]
    assert ("it differs between centres" in reasons) == claimed
    assert ("off in different ways in different centres" in result.verdict) == claimed
