"""Attempts to read people back from a model, and what foiling them costs."""

import json
import pickle

import numpy as np
import polars as pl
import pytest

import riskwise
from riskwise.errors import DataError
from riskwise.models.hazards.blocks import Blocks
from riskwise.rows import select
from tests.fitting import data, figures, two_causes

OUTCOME = {"time": "time", "event": "status"}
COX = {"model": "cox", "formula": "x + z", **OUTCOME}
ANYONE = {"x": [0.3], "z": [1]}
STEPPED = ["cox", "fine-gray", "additive", "aalen", "nonparametric"]
either_way = pytest.mark.parametrize("exact", [True, False])


def cohort(size=300, seed=0):
    """No ties, and no censoring before 10, so that one person leaves between two events."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=size), rng.integers(0, 2, size)
    time = rng.exponential(8 * np.exp(0.5 * z - 0.5 * x))
    outcome = {"time": time.clip(max=10), "status": 1 * (time < 10), "w": rng.uniform(1, 9, size)}
    return pl.DataFrame({"x": x, "z": z, **outcome}).sort("time")


def options(kind, **more):
    return COX | {"model": kind, "formula": "z" if kind == "nonparametric" else "x + z"} | more


@pytest.fixture
def saved(tmp_path):
    def content(people, **options):
        riskwise.fit(people, **options, save=tmp_path / "m.json")
        return json.loads((tmp_path / "m.json").read_text())["model"]

    return content


def recovered(guesses, truth, exact):
    """Nearly everyone from an exact model, and from a default one no more than by luck."""
    share = np.isclose(guesses, truth[: len(guesses)], rtol=1e-3, atol=0).mean()
    return share > 0.9 if exact else share < 0.03


@either_way
@pytest.mark.parametrize("kind", ["cox", "fine-gray"])
@pytest.mark.parametrize(("field", "power"), [("jumps", -1), ("variances", -0.5)])
def test_neighbouring_jumps_give_a_relative_hazard(kind, field, power, exact, saved):
    people = cohort()
    (hazard,) = saved(people, **options(kind, exact=exact))["hazards"]
    predictor, totals = hazard["predictor"], np.array(hazard["baselines"][0][field]) ** power
    truth = np.exp((people["x", "z"].to_numpy() - predictor["centre"]) @ predictor["coefficients"])
    assert recovered(-np.diff(totals), truth, exact)


@either_way
def test_whole_number_covariates_of_gbsg(exact, saved):
    people, columns = data("gbsg"), ["age", "size", "nodes", "pgr"]
    fit = COX | {"formula": " + ".join(columns), "ties": "breslow", "exact": exact}
    (hazard,) = saved(people, **fit)["hazards"]
    predictor, jumps = hazard["predictor"], np.array(hazard["baselines"][0]["jumps"])
    each = np.exp((people[columns].to_numpy() - predictor["centre"]) @ predictor["coefficients"])
    found = np.isclose(-np.diff(1 / jumps)[:, None], each, rtol=1e-8, atol=0).any(axis=1).sum()
    assert found > 100 if exact else found == 0


@either_way
def test_a_block_s_total_gives_its_ten_people_by_search(exact, saved):
    """Even to someone who knows how many began with z = 1."""
    people = cohort()
    (hazard,) = saved(people, **COX | {"formula": "z", "exact": exact})["hazards"]
    (centre,), (slope,) = (hazard["predictor"][key] for key in ("centre", "coefficients"))
    orders = (np.arange(2**9)[:, None] >> np.arange(9)) & 1
    gone = np.pad(np.exp((orders - centre) * slope).cumsum(axis=1), ((0, 0), (1, 0)))
    totals = (1 / (np.exp((people["z"].to_numpy() - centre) * slope).sum() - gone)).sum(axis=1)
    nearest = np.abs(totals - sum(hazard["baselines"][0]["jumps"][:10])).argmin()
    assert (orders[nearest].tolist() == people["z"][:9].to_list()) == exact


@either_way
def test_the_additive_drift_s_slopes_give_a_linear_predictor(exact, saved):
    people = cohort()
    (hazard,) = saved(people, **options("additive", exact=exact))["hazards"]
    times = np.append(0, hazard["times"])
    mean = np.diff(np.interp(times, hazard["drift_times"], hazard["drift"])) / np.diff(times)
    z = (people["x", "z"].to_numpy() - hazard["centre"]) / hazard["scale"]
    assert recovered(-np.diff(mean / hazard["jumps"]), z @ hazard["coefficients"], exact)


@either_way
def test_an_aalen_step_is_the_sum_of_a_few_people(exact, saved):
    (hazard,) = saved(cohort(), **options("aalen", exact=exact))["hazards"]
    step = np.ceil(np.array(hazard["steps"]["progress"][1:]) - 1e-9)
    assert np.unique(step, return_counts=True)[1].min() == (5 if exact else 10)


@either_way
@pytest.mark.parametrize("kind", STEPPED)
def test_jumps_give_sampling_weights(kind, exact, saved):
    people = cohort()
    model = saved(
        people,
        **options(kind, formula="1", weight="w", ties="breslow", exact=exact)
        if kind in ("cox", "fine-gray")
        else options(kind, formula="1", weight="w", exact=exact),
    )
    if kind == "nonparametric":
        shares = np.array(model["curves"][0]["own"][:-1])
    else:
        (hazard,) = model["hazards"]
        shares = np.array(hazard.get("baselines", [hazard])[0]["jumps"])
    left = np.append(1, np.cumprod(1 - shares)[:-1])
    assert recovered(shares * left * people["w"].sum(), people["w"].to_numpy(), exact)


@either_way
def test_the_last_at_risk_and_the_first_to_enter(exact):
    """Their values change nothing but the coefficient, which an offset does not have."""

    def jumps(x):
        lone = {"x": [x, x], "entry": [0.0, 19], "time": [0.5, 20], "status": [1, 1]}
        many = cohort().select("x", entry=1.0, time=pl.col("time") + 1, status="status")
        people = pl.concat([many, pl.DataFrame(lone)], how="vertical_relaxed")
        fit = riskwise.fit(people, **COX | {"formula": "offset(x)"}, entry="entry", exact=exact)
        (hazard,) = fit.model.hazards
        return hazard.baselines[0].jumps * np.exp(hazard.predictor.intercept)

    assert np.allclose(jumps(-1.0), jumps(2.0)) != exact


@either_way
@pytest.mark.parametrize("kind", ["cox", "fine-gray"])
def test_the_last_few_are_not_in_a_design_s_covariance(kind, exact):
    people = cohort().with_columns(time=pl.int_range(1, 301), status=1)
    fit = riskwise.fit(people, **options(kind, weight="w", exact=exact))
    assert fit.model.covariance[-1, :2].any() == exact


@pytest.mark.parametrize("kind", [*STEPPED, "weibull"])
def test_no_one_s_entry_exit_or_covariate_is_in_memory_or_file(kind, saved):
    people, rng = cohort(), np.random.default_rng(1)
    people = people.with_columns(
        time=pl.col("time") + 40.1 + rng.random(300), entry=40 + rng.random(300) / 10
    )
    more = {} if kind == "fine-gray" else {"entry": "entry"}
    if kind != "nonparametric":
        more["formula"] = "rcs(x, 3) + z"
    people = people[:291]  # so that each knot's quantile is one person's value
    fit = options(kind, **more)
    held = pickle.dumps(riskwise.fit(people, **fit).model, protocol=5)
    text = json.dumps(saved(people, **fit))
    own = [*people["x"], *people["entry"], *people.filter(status=0)["time"]]
    for value in np.array(own):
        assert repr(float(value)) not in text
        assert value.tobytes() not in held
        assert value.byteswap().tobytes() not in held


def test_exact_knots_are_the_quantiles_and_default_ones_are_near():
    people = cohort(291)
    exact, default = (
        riskwise.fit(people, **COX | {"formula": "rcs(x, 3)"}, exact=exact).model.encodings[0].knots
        for exact in (True, False)
    )
    assert exact["rcs(x)"] == pytest.approx(np.quantile(people["x"], [0.1, 0.5, 0.9]))
    assert default["rcs(x)"] == tuple(np.round(exact["rcs(x)"], 1))


def test_a_rare_category_shows_neither_its_people_s_values_nor_when_they_left():
    people = cohort().with_columns(rare=pl.int_range(300).is_in([20, 60, 90]).cast(int))
    (hazard,) = riskwise.fit(people, **COX | {"formula": "rare * x"}).model.hazards
    assert hazard.predictor.encoding.names == ("rare", "x", "rare:x")
    assert not hazard.predictor.centre[[0, 2]].any()
    assert not np.ptp(hazard.baselines[0].means[:, [0, 2]], axis=0).any()


@pytest.mark.parametrize(
    "fit", [COX | {"formula": "x + strata(g)"}, options(STEPPED[-1], formula="g")]
)
def test_a_stratum_under_ten_keeps_nothing(fit, saved):
    people = cohort().with_columns(g=pl.int_range(300) % 34 == 5)
    few = people.filter("g")
    assert len(few) == 9
    text = json.dumps(saved(people, **fit))
    assert not any(repr(time) in text for time in few.filter(status=1)["time"])
    default, exact = (riskwise.fit(people, **fit, exact=exact) for exact in (False, True))
    assert any("g=" in note and "--exact" in note for note in default.notes)
    assert len({row.group for row in select(default.rows, measure="risk")}) <= 1
    assert figures(default) == pytest.approx(figures(exact))
    assert riskwise.predict(default, people[:1], horizon=5).table()["estimate"][0] > 0
    assert riskwise.predict(exact, few, horizon=5).table()["estimate"][0] > 0
    with pytest.raises(DataError, match=r"fewer than 10 people.*--exact"):
        riskwise.predict(default, few, horizon=5)


@pytest.mark.parametrize("kind", ["cox", "fine-gray", "additive", "aalen"])
def test_a_fit_to_under_ten_gives_no_risks(kind):
    people, fit = cohort()[:180:20], options(kind, formula="x")
    assert riskwise.predict(riskwise.fit(people, **fit, exact=True), ANYONE, horizon=1).rows
    with pytest.raises(DataError, match="--exact"):
        riskwise.predict(riskwise.fit(people, **fit), ANYONE, horizon=1)


@pytest.mark.parametrize("kind", ["cox", "fine-gray", "additive"])
@pytest.mark.parametrize(
    ("name", "formula", "last"), [("gbsg", "age + size + nodes", 2200), ("mgus2", "age + hgb", 260)]
)
def test_risks_stay_within_a_twentieth_of_a_standard_error(kind, name, formula, last):
    people, horizons = data(name), np.linspace(last / 9, last, 13).tolist()
    fits = (riskwise.fit(people, **options(kind, formula=formula, exact=e)) for e in (False, True))
    default, exact = (riskwise.predict(f, people[:8], horizon=horizons).table() for f in fits)
    assert ((default["estimate"] - exact["estimate"]) / exact["se"]).abs().max() < 0.05


@pytest.mark.parametrize("kind", STEPPED)
@pytest.mark.parametrize("design", [{}, {"weight": "w"}])
@pytest.mark.parametrize("size", [300, 4000])
def test_risk_at_the_fit_s_horizon_is_exact(kind, design, size):
    """Also for those whose additive hazard falls, and so is at its greatest earlier."""
    fits = (
        riskwise.fit(cohort(size), **options(kind, horizon=20 / 3, exact=exact, **design))
        for exact in (False, True)
    )
    people = {"x": np.linspace(-3, 3, 40), "z": np.arange(40) % 2}
    default, exact = (riskwise.predict(f, people, horizon=20 / 3).table() for f in fits)
    assert default["estimate"].to_numpy() == pytest.approx(exact["estimate"].to_numpy(), abs=1e-9)
    assert default["se"].to_numpy() == pytest.approx(exact["se"].to_numpy(), rel=0.02)


@either_way
@pytest.mark.parametrize("kind", ["additive", "aalen"])
def test_risk_never_falls_on_the_way_to_the_fit_s_horizon(kind, exact):
    fit = riskwise.fit(cohort(), **options(kind, horizon=6, exact=exact, weight="w"))
    people = {"x": np.linspace(-3, 1, 30), "z": np.ones(30)}
    risks = riskwise.predict(fit, people, horizon=[1, 3, 5, 5.9, 5.999, 6]).table()["estimate"]
    assert np.diff(risks.to_numpy().reshape(30, -1)).min() > -1e-12


def at_landmarks(people):
    """All who outlast the landmarks have five records, which leave one after the other."""
    visits = people.with_columns(id=pl.int_range(len(people)), start=0.0, time=pl.col("time") + 1)
    landmarks = [0, 1e-4, 2e-4, 3e-4, 4e-4]
    return visits, {"id": "id", "entry": "start", "landmark": landmarks, "horizon": 30}


@pytest.mark.parametrize("kind", STEPPED)
def test_a_block_holds_ten_people_and_not_ten_records(kind, monkeypatch):
    people, found = cohort(), []
    visits, landmarks = at_landmarks(people)
    whole = Blocks.of
    monkeypatch.setattr(Blocks, "of", lambda *a, **k: found.append(whole(*a, **k)) or found[-1])
    model = riskwise.fit(visits, **options(kind, formula="1", weight="w"), **landmarks).model
    cuts = [blocks.cuts for blocks in found if blocks.cuts.size]
    if kind == "aalen":
        (hazard,) = model.hazards
        cuts.append(hazard.times[hazard.steps.progress[1:] % 1 == 0][:-1])
    assert cuts
    exits = visits["time"].to_numpy()[:, None] - landmarks["landmark"]
    for between in cuts:
        block = np.searchsorted(between, exits.round(10))
        assert min((block == b).any(axis=1).sum() for b in range(between.size + 1)) >= 10


def test_fewer_than_ten_people_at_risk_are_a_small_set_whatever_their_records():
    def last_jumps(x):
        few = pl.DataFrame({"x": [x] * 3, "time": [20.0, 21, 22], "status": [1] * 3})
        people = pl.concat([cohort()["x", "time", "status"], few], how="vertical_relaxed")
        visits, landmarks = at_landmarks(people)
        (hazard,) = riskwise.fit(visits, **COX | {"formula": "x"}, **landmarks).model.hazards
        return hazard.baselines[0].jumps[-15:]

    assert last_jumps(-1.0) == pytest.approx(last_jumps(1.0), rel=0.1)


def test_a_category_of_three_people_is_rare_whatever_their_records():
    people = cohort().with_columns(rare=pl.int_range(300).is_in([20, 60, 90]).cast(int))
    visits, landmarks = at_landmarks(people)
    (hazard,) = riskwise.fit(visits, **COX | {"formula": "rare * x"}, **landmarks).model.hazards
    assert not hazard.predictor.centre[[0, 2]].any()
    assert not np.ptp(hazard.baselines[0].means[:, [0, 2]], axis=0).any()


def test_one_person_who_leaves_and_returns_is_not_ten_leavers(saved):
    """Between events, the drift would otherwise have a knot for every ten of these visits."""
    many = cohort().with_columns(id=pl.int_range(300), start=0.0)
    many = many.with_columns(status=pl.col("status") * (pl.col("time") < 5))
    many = many.with_columns(time=pl.when(pl.col("time") < 5).then("time").otherwise(10))
    start = np.linspace(5.01, 9.81, 49)
    one = pl.DataFrame({"start": start, "time": start + 0.05})
    one = one.with_columns(id=300, x=2.0, z=1, status=0)
    rows = pl.concat([many, one], how="diagonal_relaxed")
    (hazard,) = saved(rows, **options("additive", id="id", entry="start"))["hazards"]
    assert sum(5.1 < time < 10 for time in hazard["drift_times"]) <= 1


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_without_covariates_there_is_nothing_to_hide(ties):
    fit = COX | {"formula": "1", "ties": ties}
    fits = (riskwise.fit(two_causes(200), **fit, exact=exact) for exact in (False, True))
    default, exact = (
        riskwise.predict(f, ANYONE, horizon=[0.7, 3.3, 12]).table()["estimate", "se"] for f in fits
    )
    assert default.to_numpy() == pytest.approx(exact.to_numpy())


@either_way
@pytest.mark.parametrize("kind", ["cox", "additive", "nonparametric"])
def test_a_fit_that_began_at_40_003_serves_someone_of_40(kind, exact):
    people = cohort().with_columns(entry=40.003, time=pl.col("time") + 40.003)
    fit = riskwise.fit(people, **options(kind, entry="entry", exact=exact))
    at_40, later = (
        riskwise.predict(fit, ANYONE | {"a": [age], "b": [45]}, age="a", until="b").table()
        for age in (40, 40.003)
    )
    assert at_40["estimate"][0] == pytest.approx(later["estimate"][0], rel=1e-3)
    with pytest.raises(DataError, match="reaches outside"):
        riskwise.predict(fit, ANYONE | {"a": [39.8]}, age="a", horizon=5)


@pytest.mark.parametrize("seed", range(20))
def test_every_block_sees_ten_leave_and_keeps_tied_times_together(seed):
    rng = np.random.default_rng(seed)
    times = np.sort(rng.exponential(50, rng.integers(20, 400)).round(seed % 3))
    events, censored = rng.integers(1, 2 + seed % 4 * 4, times.size), rng.poisson(1, times.size)
    at_risk = np.cumsum((events + censored)[::-1])[::-1] * 1.0
    for leavers in (events * (at_risk >= 10), events + censored):
        blocks = Blocks.of(times, events * 1.0, at_risk, censored=leavers.sum() > events.sum())
        assert np.bincount(blocks.block, leavers).min() >= 10
        assert not np.diff(blocks.block)[np.diff(times) == 0].any()
