"""Risks for people who lack a value: in `predict`, when a model is judged, and when held out."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import riskwise
from benchmarks.evidence import gaps as world
from riskwise import DataError
from riskwise.data.cohort import CohortSpec
from riskwise.data.imputations import read_unimputed
from riskwise.imputation.spec import MissingSpec
from riskwise.models.imputing import read_with_gaps
from riskwise.models.spec import ModelSpec
from riskwise.rows import select
from riskwise.validation.recipes import Regression

IMPUTE = {"missing": "impute"}


def people(size, outcome="binary", seed=1):
    rng = np.random.default_rng(seed)
    return world.with_gaps(world.draw(size, outcome, rng), rng, by_outcome=0)


def figure(result, measure, **keys):
    return select(result.rows, measure=measure, **keys)[0]


@pytest.fixture(scope="module")
def cox():
    return world.fitted(people(800, "competing"), "competing", "cox", 0, imputations=3)


@pytest.fixture(scope="module")
def logistic():
    return world.fitted(people(3000), "binary", "logistic", 0, imputations=3)


def test_a_risk_depends_on_neither_the_other_rows_nor_their_order(cox, tmp_path):
    cox.model.save(tmp_path / "m.json")
    data = pl.DataFrame(people(40, "competing", 2))

    def risks(rows):
        return world.predicted(tmp_path / "m.json", rows, "competing", **IMPUTE)

    together = risks(data)

    assert risks(data.reverse())[::-1] == pytest.approx(together, rel=1e-6)
    assert np.vstack([risks(data[k]) for k in range(12)]) == pytest.approx(together[:12], rel=1e-6)


def test_only_rows_with_gaps_are_marked_and_widened(cox, tmp_path):
    data = {name: values[[1, 1]] for name, values in world.PEOPLE.items()}
    data |= {"marker": np.array([1.0, np.nan]), "stage": np.array(["II", ""])}

    found = riskwise.predict(cox, data, horizon=5, output=tmp_path / "out.csv", **IMPUTE).table()

    plain = riskwise.predict(cox, data, horizon=5).table()
    width = found["upper"] - found["lower"]
    assert found["imputed"].to_list() == [None, "marker, stage"]
    assert pl.read_csv(tmp_path / "out.csv")["risk_imputed"].to_list() == [None, "marker, stage"]
    assert plain["estimate"].to_list() == [found["estimate"][0], None]
    assert width[1] > 2 * width[0]


def test_the_risk_and_its_limits_follow_the_conditional_distribution():
    rng = np.random.default_rng(0)
    a = rng.standard_normal(40_000)
    b = 0.8 * a + 0.6 * rng.standard_normal(a.size)
    data = {"a": a, "b": b, "y": 1 * (rng.logistic(size=a.size) < -2 + 1.5 * b)}
    model = riskwise.fit(data, model="logistic", formula="a + b", event="y", **IMPUTE)

    (found,) = world.predicted(model, {"a": [1.0], "b": [np.nan]}, "binary", **IMPUTE)

    risks = expit(-2 + 1.5 * (0.8 + 0.6 * rng.standard_normal(200_000)))
    assert found == pytest.approx([risks.mean(), *np.quantile(risks, [0.025, 0.975])], rel=0.08)


def test_a_path_with_a_gap_has_the_risk_of_one_row(cox):
    one = {"age": [0.5], "marker": [np.nan], "smoker": [1], "stage": ["II"]}
    path = {name: 2 * values + [1 if name != "stage" else "I"] for name, values in one.items()}
    path |= {"id": [1, 1, 2], "from": [0, 2, 0], "to": [2, 5, 5]}

    found = riskwise.predict(cox, path, id="id", age="from", until="to", **IMPUTE).table()

    whole = world.predicted(cox, one, "competing", **IMPUTE)[0]
    assert found.select("estimate", "lower", "upper").row(0) == pytest.approx(whole, rel=1e-3)


def test_bad_values_are_refused_beside_a_gap_too(cox):
    one = {"age": [np.nan], "marker": [1.0], "smoker": [1], "stage": ["II"]}

    with pytest.raises(DataError, match="'IV' is not a category"):
        riskwise.predict(cox, one | {"stage": ["IV"]}, horizon=5, **IMPUTE)
    with pytest.raises(DataError, match="-1 leaves log"):
        riskwise.predict(cox, one | {"marker": [-1.0]}, horizon=5, **IMPUTE)
    with pytest.raises(DataError, match="holds an imputer"):
        riskwise.predict(world.published(), one, **IMPUTE)


def test_the_imputer_keeps_nothing_of_a_few_people():
    rng = np.random.default_rng(0)
    x = np.append(1000.0, rng.random(199))
    data = {"x": x, "y": np.resize([0, 1], 200), "flag": 1 * (np.arange(200) % 25 == 0)}
    data["group"] = np.array(["rare"] * 9 + ["a"] * 100 + ["b"] * 91)
    options = {"model": "logistic", "formula": "x + group + flag", "event": "y"}

    imputer = riskwise.fit(data, **options, **IMPUTE).model.scope.imputer

    margins = {margin.name: margin for margin in imputer.margins}
    assert margins["group"].levels == ("a", "b")
    assert margins["flag"].values.tolist() == [0]
    assert margins["x"].values.max() < 102
    assert not np.isin(margins["x"].values, x).any()
    assert all(margin.shares.min() >= 10 / 200 for margin in imputer.margins)
    assert (imputer.correlations == imputer.correlations.round(2)).all()


def test_a_model_is_judged_on_the_risks_that_predict_gives(logistic):
    data = people(500, seed=2)
    risk = world.predicted(logistic, data, "binary", **IMPUTE)[:, 0]

    found = riskwise.evaluate(data, risk=logistic, event="status", **IMPUTE)

    given = riskwise.evaluate(data | {"risk": risk}, risk="risk", event="status")
    assert figure(found, "n").estimate == 500
    for measure in ("auc", "calibration_slope"):
        assert figure(found, measure).lower == pytest.approx(figure(given, measure).lower)


@pytest.mark.parametrize("fitted_with", [{}, IMPUTE])
@pytest.mark.parametrize("judged_with", [{}, IMPUTE])
def test_a_model_knows_its_own_data_with_or_without_the_incomplete(fitted_with, judged_with):
    data, options = people(300), {"model": "logistic", "formula": "marker + stage"}
    model = riskwise.fit(data, event="status", **options, **fitted_with)

    found = riskwise.evaluate(data, risk=model, event="status", **judged_with)

    assert {claim.claim for claim in found.claims} == {"withheld"}


def test_an_imputer_learnt_in_the_cohort_takes_no_outcome_and_keeps_calibration(tmp_path):
    data = people(6000)
    shuffled = data | {"status": np.random.default_rng(0).permutation(data["status"])}
    options = {"risk": world.published(), "event": "status", "imputations": 2, **IMPUTE}

    found = riskwise.evaluate(data, measure=["mean_risk", "calibration_slope"], **options)
    blind = riskwise.evaluate(shuffled, measure="mean_risk", **options)

    slope = figure(found, "calibration_slope")
    assert figure(found, "mean_risk").estimate == figure(blind, "mean_risk").estimate
    assert slope.lower < 1 < slope.upper


def test_a_recalibrated_model_predicts_the_observed_risk_with_gaps(tmp_path):
    data = people(600)
    data["status"] = data["status"] * np.resize([0, 1], 600)
    files = {"save": tmp_path / "m.json", "report": tmp_path / "r.html"}

    riskwise.recalibrate(world.published(), data, event="status", **files, **IMPUTE)

    risks = world.predicted(files["save"], data, "binary", **IMPUTE)
    assert risks[:, 0].mean() == pytest.approx(data["status"].mean(), rel=0.01)
    assert "Gaps in the predictors" in files["report"].read_text()


def test_recalibration_pools_stacked_imputations_by_rubins_rules(cox):
    rng = np.random.default_rng(0)
    data = world.draw(500, "competing", rng)
    each = [data | {"marker": data["marker"] * rng.lognormal(0, 0.5, 500)} for _ in range(3)]
    stack = pl.concat(
        pl.DataFrame(one | {".imp": np.full(500, k + 1)}) for k, one in enumerate(each)
    )
    options = world.TIMED | {"horizon": [3, 5], "slope": True, "censoring": "age"}

    found = riskwise.recalibrate(cox, stack, imputation=".imp", **options)

    alone = [riskwise.recalibrate(cox, one, **options) for one in each]
    rows = [figure(one, "recalibration_slope", horizon=5) for one in alone]
    values, errors = np.array([(row.estimate, row.se) for row in rows]).T
    variance = np.mean(errors**2) + (1 + 1 / 3) * values.var(ddof=1)
    pooled, update = figure(found, "recalibration_slope", horizon=5), found.model.updates[1]
    assert (pooled.estimate, pooled.se**2) == pytest.approx((values.mean(), variance))
    assert (update.slope, update.covariance[1, 1]) == pytest.approx((values.mean(), variance))
    assert figure(found, "oe_ratio", model="after").estimate == pytest.approx(1, abs=0.01)


def test_a_column_of_risks_is_not_imputed():
    with pytest.raises(DataError, match="needs a saved model"):
        riskwise.evaluate({"r": [0.1, 0.2], "y": [0, 1]}, risk="r", event="y", **IMPUTE)


def test_a_held_out_persons_outcome_never_touches_their_risk():
    data, missing = people(300), MissingSpec(missing="impute")
    spec = ModelSpec.of({"model": "logistic", "formula": world.FORMULA, "event": "status"})

    def held_out(status):
        cohort = read_with_gaps(data | {"status": status}, spec, missing)
        training, rng = cohort.take(np.arange(200)), np.random.default_rng(0)
        learnt = Regression(spec, missing).learn(training, [None], rng)
        return learnt(cohort.take(np.arange(200, 300)), False)[0]

    flipped = np.append(data["status"][:200], 1 - data["status"][200:])
    assert (held_out(flipped) == held_out(data["status"])).all()


def test_stacked_imputations_get_their_gaps_back():
    stack = pl.read_csv(Path(__file__).parents[2] / "examples/gbsg_imputed.csv", null_values="NA")
    spec = CohortSpec.of({"event": "event", "time": "years", "imputation": ".imp"})
    original, rest = stack.filter(pl.col(".imp") == 0), stack.filter(pl.col(".imp") > 0)

    table = read_unimputed(stack.sample(fraction=1, shuffle=True, seed=0), spec, ["pgr", "size"])

    for name in ("pgr", "size"):
        assert table.gaps(name).tolist() == original[name].is_null().to_list()
    with pytest.raises(DataError, match="agree by chance"):
        read_unimputed(rest, spec, ["size"])


def test_imputations_that_betray_the_outcome_do_not_flatter_a_comparison():
    rng = np.random.default_rng(0)
    status, gap = rng.integers(2, size=400), rng.random(400) < 0.4
    data = {"status": status, "age": rng.standard_normal(400), "x": rng.standard_normal(400)}
    drawn = (np.where(gap, rng.normal(6 * status - 3), data["x"]) for _ in range(2))
    stack = pl.concat(
        pl.DataFrame(data | {"x": x, ".imp": np.full(400, k + 1)}) for k, x in enumerate(drawn)
    )
    options = {"model": "logistic", "old": "age", "new": "age + x", "event": "status"}
    quick = {"imputations": 2, "folds": 2, "repeats": 1, "resamples": 20, "workers": 1}

    found = riskwise.compare(stack, imputation=".imp", measure=["n", "auc"], **options, **quick)

    assert figure(found, "n").estimate == 400
    assert figure(found, "auc", model="new", versus=None, variant=None).estimate < 0.6
    assert figure(found, "likelihood_ratio").estimate > 20
