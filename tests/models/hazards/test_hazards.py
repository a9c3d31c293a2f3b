"""Laws that Cox and Weibull models obey, and their absolute risks."""

import numpy as np
import polars as pl
import pytest
from scipy.integrate import quad

import riskwise
from riskwise.data.table import Table
from riskwise.models.fitting import estimate, infer, read_for
from riskwise.models.hazards.absolute import accumulate
from riskwise.models.prediction import cohort_risks, predict_risks, span_after
from riskwise.models.risks import Span
from riskwise.models.spec import ModelSpec
from tests.fitting import figures, two_causes

OUTCOME = {"formula": "x + z", "time": "time", "event": "status"}
PEOPLE = {"x": [-1.0, 0.5, 2.0], "z": [0, 1, 0]}
HAZARD_KINDS = pytest.mark.parametrize("kind", ["cox", "weibull"])


def risks(fit, people=PEOPLE, **options):
    return riskwise.predict(fit, people, **options).table().select("estimate", "se").to_numpy()


def test_constant_hazards_give_the_textbook_risk_in_any_number_of_steps():
    share = np.array([[0.1, 0.0, 0.6, 0.3]])
    assert accumulate([0.4 * share, 0.6 * share])[0] == pytest.approx(0.4 * (1 - np.exp(-1)))


def test_slopes_are_the_derivatives_of_the_risk():
    increments = np.random.default_rng(0).uniform(0, 0.5, (3, 1, 4))
    increments[:, :, 2] = 0
    risk, slopes = accumulate(increments, slopes=True)
    for place in np.ndindex(increments.shape):
        nudged = increments.copy()
        nudged[place] += 1e-7
        slope = (accumulate(nudged)[0] - risk) / 1e-7
        assert np.array(slopes)[place] == pytest.approx(slope[0], abs=1e-6)


@HAZARD_KINDS
def test_counts_are_repeated_rows(kind):
    cohort = two_causes(150).with_columns(count=pl.int_range(pl.len()) % 3 + 1)
    repeated = cohort[np.arange(150).repeat(cohort["count"].to_numpy())]
    counted = riskwise.fit(cohort, model=kind, count="count", **OUTCOME)
    plain = riskwise.fit(repeated, model=kind, **OUTCOME)
    for field in ("estimate", "se"):
        got, want = (fit.table()[field].to_numpy() for fit in (counted, plain))
        assert got == pytest.approx(want, nan_ok=True)
    assert risks(counted, horizon=6) == pytest.approx(risks(plain, horizon=6))


@HAZARD_KINDS
@pytest.mark.parametrize("design", [{}, {"weight": "w"}])
def test_a_path_that_never_changes_is_one_span(kind, design):
    cohort = two_causes(300).with_columns(w=1 + pl.col("z"))
    fit = riskwise.fit(cohort, model=kind, **OUTCOME, **design)
    person = {"x": [0.5] * 3, "z": [1] * 3, "id": [1] * 3, "a": [1.0, 2.25, 4], "b": [2.25, 4, 9]}
    along = risks(fit, person, id="id", age="a", until="b", horizon=6)
    assert along == pytest.approx(risks(fit, person, age="a", horizon=6)[:1], rel=1e-5)


@HAZARD_KINDS
def test_a_person_s_risk_does_not_depend_on_who_else_is_asked(kind):
    fit = riskwise.fit(two_causes(300), model=kind, **OUTCOME)
    people = pl.DataFrame({**PEOPLE, "age": [3.0, 0, 1.55]})
    for pure in (False, True):
        alone = [risks(fit, people[i], age="age", horizon=4, pure=pure)[0] for i in range(3)]
        assert risks(fit, people, age="age", horizon=4, pure=pure) == pytest.approx(np.array(alone))


@HAZARD_KINDS
def test_a_horizon_ends_follow_up_for_the_fit(kind):
    cohort = two_causes(300)
    ended = cohort.with_columns(
        time=pl.col("time").clip(upper_bound=4), status=pl.col("status") * (pl.col("time") <= 4)
    )
    got = riskwise.fit(cohort, model=kind, horizon=4, **OUTCOME)
    assert got.rows == riskwise.fit(ended, model=kind, **OUTCOME).rows


@HAZARD_KINDS
def test_each_cause_may_have_its_own_formula(kind):
    cohort = two_causes(300)
    fit = riskwise.fit(cohort, model=kind, cause_formula="2 = z", **OUTCOME)
    only_second = cohort.with_columns(status=pl.col("status") == 2)
    alone = figures(riskwise.fit(only_second, model=kind, **OUTCOME | {"formula": "z"}))
    assert figures(fit)[-alone.size :] == pytest.approx(alone)


@pytest.mark.parametrize("kind", ["cox", "weibull", "logistic"])
def test_a_quick_fit_gives_the_same_risks(kind):
    options, horizon = {"model": kind, **OUTCOME}, 5
    cohort = two_causes(200)
    if kind == "cox":
        options["exact"] = True
    if kind == "logistic":
        del options["time"]
        cohort, horizon = cohort.with_columns(status=pl.col("status") == 1), None
    spec = ModelSpec.of(options)
    read = read_for(cohort, spec)
    quick, full = estimate(read, spec), infer(read, spec).model
    assert cohort_risks(quick, read, horizon) == pytest.approx(cohort_risks(full, read, horizon))


@pytest.mark.parametrize("power", [0.3, 1, 2.5])
def test_weibull_absolute_risk_is_the_integral(power):
    time = pl.when(pl.col("status") == 2).then(pl.col("time") ** power).otherwise("time")
    fit = riskwise.fit(two_causes(400).with_columns(time=time), model="weibull", **OUTCOME)
    scales, shapes = np.exp(figures(fit).reshape(2, 3) @ [1, 0.5, 1]), figures(fit, "shape")

    def density(t):
        return scales[0] * shapes[0] * t ** (shapes[0] - 1) * np.exp(-scales @ t**shapes)

    assert risks(fit, horizon=8)[1, 0] == pytest.approx(quad(density, 0, 8)[0], rel=1e-6)


@pytest.mark.parametrize("between_cells", [False, True])
def test_design_based_errors_match_the_jackknife(between_cells):
    cohort = two_causes(900).with_columns(w=1 + 3 * pl.col("z"), family=pl.int_range(pl.len()) // 6)
    spec = ModelSpec.of(
        {"model": "cox", "weight": "w", "cluster": "family", "exact": True, **OUTCOME}
    )
    read, people = read_for(cohort, spec), Table.of(PEOPLE)
    model = infer(read, spec).model
    cuts = model.hazards[0].baselines[0].cuts
    # Exact over whole cells, but for the rounding of means; interpolated anywhere else.
    span, tolerance = Span(start=cuts[:3], end=cuts[10:13], pure=True), 0.003
    if between_cells:
        span, tolerance = span_after(np.array([0.0, 1.23, 2.5]), 5.1, 3), 0.05
    stored = predict_risks(model, people, span)

    def nudged(family):
        weight = read.design.weight * np.exp(1e-5 * (np.arange(900) // 6 == family))
        model = estimate(read.reweighted(weight), spec)
        return (predict_risks(model, people, span, se=False).value - stored.value) / 1e-5

    variance = sum(nudged(family) ** 2 for family in range(150)) * 150 / 149
    assert stored.se == pytest.approx(np.sqrt(variance), rel=tolerance)


def test_the_check_of_proportional_hazards_ignores_the_scale_of_weights():
    cohorts = (two_causes(200).with_columns(w=k * (1 + pl.col("z"))) for k in (1e-9, 1e9))
    fits = (riskwise.fit(cohort, model="cox", weight="w", **OUTCOME) for cohort in cohorts)
    small, large = (figures(fit, "proportional_hazards") for fit in fits)
    assert small.size == 6
    assert small == pytest.approx(large)


def test_a_span_without_events_is_not_certain_to_be_safe():
    cohort = {"time": [2, 3, 4, 5], "status": [1, 0, 1, 0]}
    fit = riskwise.fit(cohort, model="cox", formula="1", time="time", event="status")
    risk = riskwise.predict(fit, {"anyone": [1]}, horizon=1).table().row(0, named=True)
    assert (risk["estimate"], risk["upper"]) == (0, pytest.approx(1 - 0.025 ** (1 / 4)))
