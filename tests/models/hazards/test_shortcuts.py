"""The quick ways to a risk against the plain ones, and what merging a large fit's steps costs."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy.integrate import quad

import riskwise
from riskwise.data.table import read_table
from riskwise.models.fitting import estimate, read_for
from riskwise.models.hazards import gray, maxima, proportional
from riskwise.models.hazards.merging import Merging, along, steps_passed
from riskwise.models.kinds import aalen
from riskwise.models.risks import Span
from riskwise.models.spec import ModelSpec

OUTCOME = {"formula": "x + z", "time": "time", "event": "status"}
KINDS = ["cox", "additive", "aalen"]


def cohort(size, seed=0):
    """Three causes, one of whose hazards rises; distinct times, but for a visit at 3."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=size), rng.integers(0, 2, size)
    rates = [0.05 + 0 * x, 0.1 * np.exp(0.7 * x - 0.4 * z), 0.1 * np.exp(0.4 * x), 0.02 + 0 * x]
    times = rng.exponential(1 / np.array(rates))
    times[2] = np.sqrt(10 * times[2])
    time = times.min(axis=0)
    time[(time > 2.8) & (time < 3)] = 3
    age = 50 + 10 * rng.random(size)
    outcome = {"time": time, "status": times.argmin(axis=0), "age": age, "exit": age + time}
    return pl.DataFrame({"x": x, "z": z, "w": rng.uniform(1, 2, size), **outcome})


@cache
def fitted(kind, size, **options):
    return riskwise.fit(cohort(size), model=kind, **OUTCOME | options).model


def people(size=240):
    """Some lie far outside the fit, with huge or negative hazards."""
    wide = cohort(size, 1).with_columns(x=2.5 * pl.col("x"))
    return read_table(wide, ["x", "z"])


def spans(name, size=240):
    start = np.random.default_rng(2).uniform(0, 4, size)
    if name == "path":
        start, path = np.tile([0.5, 2, 3.5], size // 3), np.arange(size) // 3
        return Span(start=start, end=start + 1.5, path=path)
    if name == "varied":
        return Span(start=start, end=start + start[::-1] + 0.05)
    return Span(end=np.full(size, 7.3), pure=name == "pure")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"exact": True}, "common"),
        ({"exact": True}, "varied"),
        ({"exact": True}, "pure"),
        ({"weight": "w"}, "common"),
        ({"weight": "w"}, "path"),
    ],
)
def test_runs_of_steps_give_the_risks_of_single_ones(kind, options, name, monkeypatch):
    model, table, span = fitted(kind, 3000, **options), people(), spans(name)
    monkeypatch.setattr(proportional, "PLAINLY", 0)
    quick, alone = model.risks(table, span), model.risks(table, span, se=False)
    for module in (proportional, maxima):
        monkeypatch.setattr(module, "PLAINLY", np.inf)
    plain = model.risks(table, span)
    assert quick.value == pytest.approx(plain.value, abs=1e-6, rel=0)
    assert alone.value == pytest.approx(plain.value, abs=1e-6, rel=0)
    assert quick.se == pytest.approx(plain.se, rel=0.01, abs=1e-9)


@pytest.mark.parametrize("kind", ["additive", "aalen"])
@pytest.mark.parametrize("length", [0.1, 5])
def test_a_small_fit_s_errors_by_age_are_those_of_single_steps(kind, length, monkeypatch):
    model, table = fitted(kind, 1000, entry="age", time="exit", exact=True), people(600)
    span = Span(start=(start := np.linspace(50.5, 62, 600)), end=start + length)
    quick = model.risks(table, span)
    monkeypatch.setattr(maxima, "PLAINLY", np.inf)
    assert quick.se == pytest.approx(model.risks(table, span).se, rel=0.01, abs=1e-9)


def test_a_running_maximum_over_thousands_of_steps_by_hand():
    (hazard, *_), table = (model := fitted("additive", 3000, exact=True)).hazards, people()
    times = np.append(hazard.knots[hazard.knots < 7.3], 7.3)
    baseline = (hazard.times <= times[:, None]) @ hazard.jumps
    baseline -= np.interp(times, hazard.drift_times, hazard.drift)
    greatest = (baseline + np.outer(hazard.z(table)[:, 1:] @ hazard.coefficients, times)).max(1)
    assert model.risks(table, spans("pure")).value == pytest.approx(-np.expm1(-greatest), abs=1e-10)


def test_aalen_s_covariance_is_that_of_one_regression_at_each_event():
    data = cohort(400).with_columns(status=1 * (pl.col("status") > 0), age=pl.col("age").round())
    data = data.with_columns(age=pl.col("age") - 50, exit=pl.col("age") - 50 + pl.col("time"))
    by_age = OUTCOME | {"entry": "age", "time": "exit", "weight": "w"}
    model = riskwise.fit(data, model="aalen", **by_age, exact=True).model
    (hazard,), (entry, end, case, w) = (
        model.hazards,
        data["age", "exit", "status", "w"].to_numpy().T,
    )
    z, influence = hazard.z(read_table(data, ["x", "z"])), np.zeros((400, hazard.noise.size, 3))
    for time, progress in zip(hazard.times, hazard.noise.progress[1:], strict=True):
        weight, event = w * (entry < time) * (end >= time), case * (end == time)
        parts = np.linalg.solve((z.T * weight) @ z, z.T * weight)
        influence[:, int(progress - 1e-9)] += (parts * (event - z @ (parts @ event))).T
    flat = influence.reshape(400, -1)
    assert model.covariance == pytest.approx(flat.T @ flat * 400 / 399, rel=1e-6, abs=1e-10)


def test_gray_s_variance_is_the_sum_over_each_time_and_group():
    rng, times, groups = np.random.default_rng(0), 400, 7
    own, competing = (rng.random((2, times, groups)) < 0.1) * 1.0
    at_risk = np.cumsum((own + competing + 0.1)[::-1], axis=0)[::-1] + 5
    s = gray._Scores(at_risk, own, competing)
    direct = (np.eye(groups) - (s.sizes / s.everyone[:, None])[:, :, None]) * s.sizes[:, None]
    to_come = np.einsum("tu,u,ugs->tgs", 1 - np.tri(times), s.hazard, direct, optimize=True)
    untied = 1 - (s.events[:, None] - 1) / (s.everyone[:, None] * s.before - 1)
    weights = untied * s.rise[:, None] / s.sizes, competing / s.sizes**2
    slopes = direct + (1 - s.odds[..., None]) * to_come, s.odds[..., None] * to_come
    assert s.variance() == pytest.approx(np.einsum("ktg,ktgr,ktgs->rs", weights, slopes, slopes))


def steps(model):
    hazard = model.hazards[0]
    return getattr(hazard, "baselines", [hazard])[0].times.size


@pytest.mark.parametrize("kind", [*KINDS, "fine-gray"])
def test_a_large_default_model_has_few_steps_and_nearly_the_same_risks(kind, tmp_path, monkeypatch):
    default = fitted(kind, 20_000)
    monkeypatch.setattr(aalen, "MANY", np.inf)  # whose exact model differs in other ways too
    exact = fitted(kind, 20_000, exact=kind != "aalen")
    assert steps(default) < steps(exact) / 2
    default.save(tmp_path / "m.json")
    table, span = read_table(cohort(200, 3), ["x", "z"]), Span(end=np.geomspace(0.1, 12, 200))
    saved, full = riskwise.load(tmp_path / "m.json").risks(table, span), exact.risks(table, span)
    assert (np.abs(saved.value - full.value) / full.se).max() < 0.05
    assert saved.se == pytest.approx(full.se, rel=0.03)
    if kind in ("cox", "fine-gray"):
        assert default.equation().risks(table, span) == pytest.approx(saved.value, abs=1e-6)


def test_merged_steps_serve_a_short_span_on_the_age_scale():
    by_age = {"entry": "age", "time": "exit"}
    default, exact = (fitted("cox", 150_000, exact=exact, **by_age) for exact in (False, True))
    assert steps(default) < 0.8 * steps(exact)
    table, start = read_table(cohort(100, 3), ["x", "z"]), np.linspace(50.5, 65, 100)
    span = Span(start=start, end=start + 5, pure=True)
    merged, full = default.risks(table, span), exact.risks(table, span)
    assert (np.abs(merged.value - full.value) / full.se).max() < 0.05


@pytest.mark.parametrize("seed", range(8))
def test_merged_steps_stay_within_their_limit(seed):
    rng = np.random.default_rng(seed)
    times = np.sort(rng.exponential(size=2000).round(2 + seed))
    jumps, limit = rng.exponential(size=2000) ** 2, np.full(2000, 5.0 + 9 * seed)
    runs = Merging.within(times, jumps, np.ones(2000), limit, np.array([700]))
    assert 700 in runs.lasts
    assert runs.lasts.size < 1500
    at = np.append(times, times - 1e-12)
    merged = along(
        np.append(0, runs.totals(jumps).cumsum()), steps_passed(runs.times, runs.gradual, at)
    )
    assert np.abs(merged - (times <= at[:, None]) @ jumps).max() <= limit[0] + 1e-6


def test_imputations_with_merged_steps_are_pooled():
    data = cohort(8000).with_columns(x=pl.when(pl.int_range(8000) % 9 > 0).then("x"))
    options = OUTCOME | {"model": "cox", "missing": "impute", "imputations": 3}
    table, span = read_table(cohort(50, 3), ["x", "z"]), Span(end=np.linspace(0.5, 12, 50))
    default, exact = (
        riskwise.fit(data, **options, exact=exact).model.risks(table, span)
        for exact in (False, True)
    )
    assert (np.abs(default.value - exact.value) / exact.se).max() < 0.05


@pytest.mark.parametrize("kind", ["additive", "aalen"])
@pytest.mark.parametrize("ended", [{}, {"horizon": 6}])
def test_a_refit_gives_the_risks_of_an_exact_fit(kind, ended):
    spec = ModelSpec.of(OUTCOME | {"model": kind} | ended)
    table, span = people(), Span(end=np.full(240, 6.0))
    refit = estimate(read_for(cohort(3000), spec), spec).risks(table, span)
    full = fitted(kind, 3000, exact=True, **ended).risks(table, span)
    assert refit.value == pytest.approx(full.value, abs=1e-9, rel=0)


@pytest.mark.parametrize("kind", ["additive", "aalen"])
@pytest.mark.parametrize("name", ["common", "varied", "path"])
def test_the_compiled_climb_is_the_plain_one(kind, name, monkeypatch):
    options = {"exact": True, "horizon": 7.3} if name == "common" else {"weight": "w"}
    model, table, span = fitted(kind, 3000, **options), people(), spans(name)
    plain = model.risks(table, span)
    monkeypatch.setattr(maxima, "_COMPILED", 0)
    quick = model.risks(table, span)
    assert quick.value == pytest.approx(plain.value, abs=1e-9, rel=0)
    assert quick.se == pytest.approx(plain.se, rel=1e-6, abs=1e-12)


@pytest.mark.parametrize("kind", ["additive", "aalen"])
@pytest.mark.parametrize("varied", [False, True])
def test_many_people_s_risks_are_within_a_millionth_of_every_step_s(kind, varied, monkeypatch):
    """Runs are found in a fit of this size only for low risks, and for aalen with few terms."""
    formula = "x + z" if kind == "additive" else "z"
    model, table = fitted(kind, 40_000, exact=True, horizon=1, formula=formula), people(4000)
    start = np.linspace(0, 0.3, 4000) * varied
    span = Span(start=start, end=start + (0.7 if varied else 1))
    monkeypatch.setattr(maxima, "_COMPILED", 0)
    quick = model.risks(table, span, se=False)
    monkeypatch.setattr(maxima, "_MANY_ROWS", np.inf)
    assert 1e-9 < np.abs(quick.value - model.risks(table, span, se=False).value).max() < 1e-6


@pytest.mark.parametrize("kind", KINDS)
def test_nobody_s_risk_depends_on_the_others_spans(kind):
    """The first cause is found only at visits, and some spans end just before one."""
    data = cohort(20_000).with_columns(
        time=pl.when(status=1).then(pl.col("time").ceil()).otherwise("time")
    )
    model, table = riskwise.fit(data, model=kind, **OUTCOME).model, people(16)
    span = Span(start=np.linspace(0, 2, 16), end=np.tile([3.998, 3.999, 3.9995, 4], 4))
    together = model.risks(table, span)
    for row in np.arange(16)[:, None]:
        alone = model.risks(table.take(row), span.take(row))
        assert together.value[row] == pytest.approx(alone.value, abs=1e-6, rel=0)
        assert together.se[row] == pytest.approx(alone.se, rel=0.01)


@pytest.mark.parametrize("shapes", [(8, 6), (0.3, 0.3), (10, 1)])
def test_competing_weibull_risks_are_the_integral_however_high_the_hazards(shapes):
    model, table = fitted("weibull", 3000), read_table({"x": [-4, 0, 12], "z": [0] * 3}, ["x", "z"])
    hazards = [replace(h, shape=shape) for h, shape in zip(model.hazards, shapes, strict=False)]
    relative = np.exp([h.predictor.terms(table)[1] for h in hazards]).T
    model, span = replace(model, hazards=tuple(hazards)), Span(end=np.full(3, 40.0))
    risks = model.risks(table, span, se=False)
    assert model.equation().risks(table, span) == pytest.approx(risks.value, abs=1e-5, rel=0)
    own, other = hazards
    for (first, second), risk in zip(relative, risks.value, strict=True):
        # In u, the first cause's cumulative hazard, the other's is factor × u^power.
        power = other.shape / own.shape
        factor = second * (own.unit / other.unit) ** other.shape / first**power
        end = min(first * (40 / own.unit) ** own.shape, 40)
        exact = quad(lambda u, k, p: np.exp(-u - k * u**p), 0, end, (factor, power), limit=200)[0]
        assert risk == pytest.approx(exact, abs=1e-6, rel=0)


def test_an_observed_risk_long_after_everyone_at_risk_has_often_failed():
    """Each of 40 rounds is three people: a case, a competing event and a case."""
    entry = np.arange(40).repeat(3) * 3.0
    rounds = {"a": entry, "t": entry + np.tile([1, 2, 3], 40), "status": [1, 2, 1] * 40}
    options = {
        "formula": "1",
        "entry": "a",
        "time": "t",
        "event": "status",
        "cause": 1,
        "censored": 0,
    }
    (curve,) = riskwise.fit(rounds, model="nonparametric", exact=True, **options).model.curves
    risks = curve.risks(Span(start=entry, end=rounds["t"]), se=True)
    assert risks.value == pytest.approx([1 / 3, 1 / 3, 2 / 3] * 40)
    assert risks.se == pytest.approx([np.sqrt(2 / 27)] * 120)  # binomial, with nobody censored


@pytest.mark.parametrize("pure", [False, True])
def test_a_large_observed_risk_has_few_steps_and_keeps_its_round_times(pure):
    default, exact = (
        fitted("nonparametric", 30_000, formula="1", exact=exact).curves[0]
        for exact in (False, True)
    )
    assert default.times.size < exact.times.size / 3
    span = Span(end=np.r_[1, 5, 10, np.geomspace(0.01, 12, 500)], pure=pure)
    merged, full = default.risks(span, se=True), exact.risks(span, se=True)
    assert pure or merged.value[:3] == pytest.approx(full.value[:3], abs=1e-8, rel=0)
    assert (np.abs(merged.value - full.value) / full.se).max() < 0.04
    assert merged.se == pytest.approx(full.se, rel=0.01)


def test_a_merged_observed_risk_stays_close_where_non_cases_weigh_most(monkeypatch):
    rng = np.random.default_rng(0)
    time = rng.exponential(10, 30_000)
    weight = np.where((time > 5) & (rng.random(time.size) < 0.07), 100.0, 1)
    data = {"t": time.clip(max=5), "e": 1 * (time < 5), "w": weight}
    span = Span(end=np.arange(0.13, 4.9, 0.107))

    def risks():
        fit = riskwise.fit(
            data, model="nonparametric", formula="1", event="e", time="t", weight="w"
        )
        return fit.model.curves[0].risks(span, se=True)

    merged = risks()
    monkeypatch.setattr("riskwise.models.kinds.nonparametric._ALL_KEPT", np.inf)
    full = risks()
    assert 0 < (np.abs(merged.value - full.value) / full.se).max() < 0.04
