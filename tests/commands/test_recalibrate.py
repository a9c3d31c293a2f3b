from pathlib import Path

import numpy as np
import polars as pl
import pytest

import riskwise
from benchmarks.evidence import samples
from benchmarks.evidence.truth import World
from riskwise.models.kinds.recalibrated import Update
from riskwise.reports.document import Paragraph, walk
from riskwise.rows import find, select
from tests.cohorts import cohort, outcome_of
from tests.fitting import two_causes

ROOT = Path(__file__).parents[2]
GBSG = pl.read_csv(ROOT / "examples/gbsg.csv").with_columns(w=1 + pl.col("age") % 3)
TERMS = {"formula": "nodes + grade3", "coefficient": {"nodes": 0.1, "grade3": 0.5}}
TIMED = {"event": "status", "time": "time"}


def logistic(**changes):
    return riskwise.equation(model="logistic", intercept=-1, **TERMS | changes)


def update(result):
    rows = [row for row in result.rows if row.measure.startswith("recalibration")]
    return [row.estimate for row in rows] + [row.se for row in rows]


@pytest.mark.parametrize(
    ("options", "expected"),
    [  # R: glm(event ~ offset(lp)) or glm(event ~ lp), with sandwich variances times n / (n - 1)
        ({}, [0.140488680557, 0.079267431753]),
        ({"slope": True}, [0.16687925966, 1.06444507107, 0.10348213689, 0.16133857305]),
        ({"slope": True, "weight": "w"}, [0.208057409, 1.174491071, 0.1137256194, 0.1757324574]),
    ],
)
def test_a_binary_update_is_logistic_regression(options, expected):
    result = riskwise.recalibrate(logistic(), GBSG, event="event", **options)
    assert update(result) == pytest.approx(expected)


def test_a_baseline_is_moved_to_kaplan_meiers_risk():
    # R: uniroot of mean(1 - 0.8^exp(a + lp)) less survfit's risk at 5 years
    cox = riskwise.equation(model="cox", horizon=5, baseline_survival=0.8, **TERMS)
    result = riskwise.recalibrate(cox, GBSG, event="event", time="years", horizon=5)
    assert update(result)[0] == pytest.approx(0.54980805083)
    assert any("neither does the new one" in note for note in result.notes)
    for model in (result, ROOT / "tests/models/saved/recalibrated.json"):
        risk = riskwise.predict(model, {"nodes": [3], "grade3": [1]}, horizon=5).table()
        assert risk["estimate", "se"].row(0) == (pytest.approx(0.57708938131), None)


@pytest.mark.parametrize("kind", ["cox", "weibull", "fine-gray", "additive", "binomial"])
def test_any_saved_model_is_right_on_average_afterwards(kind, tmp_path):
    horizons = {"horizon": [2, 4]}
    old = riskwise.fit(
        two_causes(600), model=kind, formula="z", **TIMED, **horizons if kind == "binomial" else {}
    )
    people, path = two_causes(600, 1).with_columns(pl.col("time") / 2), tmp_path / "new.json"
    riskwise.recalibrate(old, people, **TIMED, **horizons, save=path)
    judged = riskwise.evaluate(people, risk=path, **TIMED, **horizons, measure="oe_ratio")
    assert [row.estimate for row in judged.rows] == pytest.approx([1, 1])
    risks = riskwise.predict(path, people[:1], horizon=4, report=tmp_path / "person.html").table()
    assert risks["lower"][0] < risks["estimate"][0] < risks["upper"][0]
    with pytest.raises(riskwise.DataError, match="recalibrated for --horizon 2, 4 only"):
        riskwise.predict(path, people, horizon=3)
    with pytest.raises(riskwise.DataError, match="cannot predict with --pure"):
        riskwise.predict(path, people, horizon=4, pure=True)


def test_on_the_age_scale_the_horizon_runs_from_entry():
    people = two_causes(800).with_columns(age=50.3 + pl.int_range(800) % 5)
    people = people.with_columns(pl.col("time") + pl.col("age"))
    old = riskwise.fit(people[:400], model="cox", formula="x", entry="age", **TIMED)
    new = riskwise.recalibrate(old, people[400:], entry="age", horizon=2.1, slope=True, **TIMED)
    risks = riskwise.predict(new, people[400:], age="age", horizon=2.1).table()["estimate"]
    assert risks.mean() == pytest.approx(select(new.rows, measure="observed_risk")[0].estimate)


@pytest.mark.parametrize("sample", [samples.survey, samples.case_cohort, samples.nested])
def test_a_sample_gives_the_cohorts_update(sample):
    world, ask = World(intercept=-2.5, competing=0.1, dropout=0.05), TIMED | {"horizon": 5}
    model = riskwise.equation(
        model="cox", formula="x", coefficient={"x": 1}, horizon=5, baseline_survival=0.95
    )
    whole = world.draw(60_000, np.random.default_rng(0))
    people, design = sample(world, 2400, np.random.default_rng(1))
    truth = np.array(update(riskwise.recalibrate(model, whole, slope=True, **ask))[:2])
    found = np.array(update(riskwise.recalibrate(model, people, slope=True, **ask, **design)))
    assert (np.abs(found[:2] - truth) < 3 * found[2:]).all()


@pytest.mark.parametrize("kind", ["competing", "cox-censored"])
def test_the_covariance_is_that_of_each_persons_influence(kind):
    size, step = 60, 1e-5
    data = cohort(size, dependence=0.5)

    def fitted(weight):
        return Update.fit(data["old"], outcome_of(kind, data, weight), "cloglog", slope=True)

    whole, nudged = fitted(np.ones(size)), map(fitted, np.exp(step * np.eye(size)))
    influence = np.array([(u.shift - whole.shift, u.slope - whole.slope) for u in nudged]) / step
    assert whole.covariance == pytest.approx(influence.T @ influence * size / (size - 1), rel=1e-3)


def test_a_case_control_sample_is_moved_to_the_prevalence():
    result = riskwise.recalibrate(logistic(), GBSG, event="event", prevalence=0.05)
    assert find(result.rows, "mean_risk", model="after").estimate == pytest.approx(0.05)


def test_intervals_hold_the_error_of_both_the_update_and_the_original():
    old = riskwise.fit(GBSG[:300], model="logistic", formula="nodes", event="event")
    new = riskwise.recalibrate(old, GBSG[300:], event="event")
    before, after = (
        riskwise.predict(m, {"nodes": [9]}).table().row(0, named=True) for m in (old, new)
    )
    old_se, new_se = (r["se"] / r["estimate"] / (1 - r["estimate"]) for r in (before, after))
    assert new_se == pytest.approx(np.hypot(old_se, update(new)[1]))


@pytest.mark.parametrize(
    ("model", "people", "message"),
    [
        (logistic(coefficient={"nodes": -0.1, "grade3": 0}), GBSG, "reverse their order"),
        (logistic(coefficient={"nodes": 0, "grade3": 0}), GBSG, "all risks are the same"),
        (
            logistic(coefficient={"nodes": 0.1, "grade3": 0}),
            GBSG.with_columns(event=pl.col("nodes") > 12),
            "no finite solution",
        ),
        (logistic(), GBSG.with_columns(event=0), "nobody has event"),
    ],
)
def test_an_update_that_makes_no_sense_is_refused(model, people, message, tmp_path):
    with pytest.raises(riskwise.DataError, match=message):
        riskwise.recalibrate(model, people, event="event", slope=True, save=tmp_path / "new.json")
    assert not list(tmp_path.iterdir())


def test_the_original_is_never_overwritten(tmp_path):
    logistic().save(path := tmp_path / "model.json")
    with pytest.raises(riskwise.DataError, match="--save"):
        riskwise.recalibrate(path, GBSG, event="event", save=path)


def test_the_report_says_what_was_done():
    result = riskwise.recalibrate(logistic(), GBSG, event="event")
    text = " ".join(b.text for b in walk(result.document().blocks) if isinstance(b, Paragraph))
    assert "With the slope held at 1, a shift was estimated on the scale of log odds" in text
    assert find(result.rows, "oe_ratio", model="before").se > 0
    assert find(result.rows, "oe_ratio", model="after").se is None


def test_under_dependent_censoring_the_main_rows_are_the_adjusted_ones():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1.5, 1.5, 30_000)
    event, lost = (rng.exponential(size=x.size) / (rate * np.exp(x)) for rate in (0.1, 0.15))
    people = {"x": x, "time": np.minimum(event, lost), "dead": event < lost}
    true = riskwise.equation(
        model="cox", formula="x", coefficient="x = 1", horizon=5, baseline_survival=np.exp(-0.5)
    )
    result = riskwise.recalibrate(true, people, time="time", event="dead", horizon=5)
    assert "censoring weights came from a Cox model" in str(result.document())
    rows = result.rows
    ratios = {r.variant: r.estimate for r in rows if (r.measure, r.model) == ("oe_ratio", "before")}
    assert ratios[None] == pytest.approx(1, abs=0.06)
    assert ratios["kaplan-meier"] < 0.9
