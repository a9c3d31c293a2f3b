"""`fit --missing impute`, against known truth and against Rubin's rules person by person."""

import json
from dataclasses import replace

import numpy as np
import pytest

import riskwise
from benchmarks.evidence import gaps as world
from riskwise import DataError
from riskwise.imputation.cohorts import _nelson_aalen
from riskwise.imputation.spec import MissingSpec
from riskwise.models.imputing import imputed_cohorts, read_with_gaps
from riskwise.models.multiple import fit_each, pooled_fit
from riskwise.models.pooled import one_equation
from riskwise.models.spec import ModelSpec
from riskwise.outcomes.events import Events
from riskwise.rows import select

IMPUTE = MissingSpec(missing="impute", imputations=5)
LOGISTIC = {"model": "logistic", "event": "status", "missing": "impute", "imputations": 3}


def people(size, outcome="binary", seed=1):
    rng = np.random.default_rng(seed)
    return world.with_gaps(world.draw(size, outcome, rng), rng)


def coefficients(result):
    rows = select(result.rows, measure="coefficient")
    return {row.term: row for row in rows if row.cause in (None, "1")}


def completed(data, times=5, missing=IMPUTE, **options):
    spec = ModelSpec.of({"model": "logistic", "event": "status", **options})
    return spec, imputed_cohorts(read_with_gaps(data, spec, missing), [spec], missing, times=times)


@pytest.mark.parametrize(("outcome", "model"), [("binary", "logistic"), ("competing", "cox")])
def test_gaps_that_depend_on_the_outcome_leave_no_bias(outcome, model):
    data, truth = people(12_000, outcome), world.true_risk(world.PEOPLE, outcome)

    found = world.fitted(data, outcome, model, 0, imputations=4)
    dropped = riskwise.fit(data, model=model, formula=world.FORMULA, **world.OUTCOMES[outcome])

    assert select(found.rows, measure="n")[0].estimate == 12_000
    for term, effect in world.EFFECTS.items():
        assert abs((row := coefficients(found)[term]).estimate - effect) < 3 * row.se
    assert world.predicted(found, world.PEOPLE, outcome)[:, 0] == pytest.approx(truth, rel=0.1)
    assert (world.predicted(dropped, world.PEOPLE, outcome)[:2, 0] < 0.8 * truth[:2]).all()


@pytest.mark.parametrize(
    ("outcome", "options"),
    [
        ("binary", {"model": "logistic", "formula": "rcs(marker, 3) + smoker + stage"}),
        ("censored", {"model": "cox"}),
        ("censored", {"model": "cox", "formula": "age + offset(log(marker)) + smoker"}),
        ("censored", {"model": "cox", "formula": "age + log(marker) + strata(stage)"}),
        ("competing", {"model": "cox", "formula": "log(marker) + smoker + strata(centre)"}),
        ("competing", {"model": "cox", "weight": "weight"}),
        ("competing", {"model": "fine-gray"}),
        ("competing", {"model": "weibull"}),
        ("competing", {"model": "binomial", "horizon": 5}),
    ],
)
def test_one_equation_gives_the_risks_and_errors_of_rubins_rules(outcome, options):
    data = people(700, outcome) | {"weight": np.resize([1.0, 2.0, 4.0], 700)}
    data["centre"], asked = np.arange(700) % 3, world.PEOPLE | {"centre": np.arange(3)}
    spec, cohorts = completed(
        data, **world.OUTCOMES[outcome] | {"formula": world.FORMULA} | options
    )
    fits = fit_each(cohorts, spec)

    one, each = one_equation(*(fit.model for fit in fits)), pooled_fit(fits, cohorts, spec).model
    ours, rubins, first = (
        riskwise.predict(model, asked, horizon=None if outcome == "binary" else 5).table()
        for model in (one, each, fits[0].model)
    )

    assert len(one.equation().fits) == 1
    assert ours["estimate"].to_numpy() == pytest.approx(rubins["estimate"].to_numpy(), rel=0.01)
    assert ours["se"].to_numpy() == pytest.approx(rubins["se"].to_numpy(), rel=0.03)
    assert first["se"].to_numpy() != pytest.approx(rubins["se"].to_numpy(), rel=0.03)


def test_the_saved_equation_has_the_reported_coefficients(tmp_path):
    found = riskwise.fit(people(500), formula=world.FORMULA, save=tmp_path / "m.json", **LOGISTIC)

    reported = np.array([row.estimate for row in coefficients(found).values()])
    eta = reported @ [1, 1.0, np.log(3), 1, 0, 1]
    risk = world.predicted(tmp_path / "m.json", world.PEOPLE, "binary")[2, 0]
    assert risk == pytest.approx(1 / (1 + np.exp(-eta)))
    assert json.loads((tmp_path / "m.json").read_text())["model"]["kind"] == "logistic"


def test_the_seed_alone_decides_the_result():
    first, again, other = (
        riskwise.fit(people(300), formula=world.FORMULA, seed=seed, **LOGISTIC).rows
        for seed in (1, 1, 2)
    )

    assert first == again != other


def test_without_gaps_the_fit_is_the_plain_one_and_still_holds_an_imputer():
    data = world.draw(300, "binary", np.random.default_rng(0))

    found = riskwise.fit(data, formula=world.FORMULA, **LOGISTIC)

    assert (
        found.rows
        == riskwise.fit(data, model="logistic", formula=world.FORMULA, event="status").rows
    )
    assert np.isfinite(world.predicted(found, people(50), "binary", missing="impute")).all()


def test_a_gap_in_the_outcome_or_the_weight_still_leaves_a_person_out():
    data = people(300) | {"weight": np.append(np.nan, np.ones(299))}
    data["status"] = np.append(data["status"][:-2], [np.nan, np.nan])

    found = riskwise.fit(data, formula=world.FORMULA, weight="weight", **LOGISTIC)

    assert select(found.rows, measure="n")[0].estimate == 297


def test_counts_are_imputed_as_so_many_people():
    data = people(150)
    counted = riskwise.fit(
        data | {"n": np.full(150, 2)}, formula="age + marker", count="n", **LOGISTIC
    )
    repeated = {name: values.repeat(2) for name, values in data.items()}

    assert counted.rows == riskwise.fit(repeated, formula="age + marker", **LOGISTIC).rows


@pytest.mark.parametrize("clustered", [False, True])
def test_an_auxiliary_column_or_a_cluster_tells_of_a_gap(clustered):
    rng = np.random.default_rng(0)
    twin, centre = rng.standard_normal(40).repeat(10), np.arange(40).repeat(10)
    x, gap = twin + 0.2 * rng.standard_normal(400), rng.random(400) < 0.3
    data = {"x": np.where(gap, np.nan, x), "twin": twin, "centre": centre}
    told = {"cluster": "centre"} if clustered else {"missing": replace(IMPUTE, auxiliary=("twin",))}

    _, (cohort,) = completed(data | {"status": np.resize([0, 1], 400)}, 1, formula="x", **told)

    assert np.corrcoef(cohort.table.numbers("x")[gap], x[gap])[0, 1] > 0.85


def test_an_interaction_with_a_complete_column_is_not_flattened():
    rng = np.random.default_rng(0)
    x, group = rng.standard_normal(8000), rng.integers(2, size=8000)
    status = 1 * (rng.logistic(size=8000) < x * (2 * group - 1) / 2)
    data = {"x": np.where(rng.random(8000) < 0.5, np.nan, x), "group": group, "status": status}

    found = riskwise.fit(data, formula="x * group", **LOGISTIC)

    assert coefficients(found)["x:group"].estimate == pytest.approx(1, abs=0.2)


def test_ties_among_donors_share_the_gaps():
    rng = np.random.default_rng(0)
    status = np.resize([0, 1], 2000)
    x, gap = 3.0 * status + rng.standard_normal(2000), rng.random(2000) < 0.3

    _, (cohort,) = completed({"x": np.where(gap, np.nan, x), "status": status}, 1, formula="x")

    errors = (cohort.table.numbers("x") - 3 * status)[gap]
    assert np.unique(errors).size > 300
    assert (errors.mean(), errors.std()) == pytest.approx((0, 1), abs=0.15)


def test_awkward_columns_are_imputed_with_values_that_occur():
    rng = np.random.default_rng(0)
    x, status = rng.standard_normal(200), np.resize([0, 1], 200)
    whole = {
        "x": x,
        "copy": 2 * x,
        "separated": 1.0 * (x > 0),
        "rare": np.append([3.0, 2, 2], np.resize([0.0, 1], 197)),
        "sparse": np.where(np.arange(200) < 12, x**2, np.nan),
        "constant": np.ones(200),
    }
    gap = (rng.random((6, 200)) < 0.25) & (np.arange(200) >= 12)
    data = {k: np.where(g, np.nan, v) for g, (k, v) in zip(gap, whole.items(), strict=True)}
    formula = "x + copy + separated + factor(rare) + sparse + constant"

    _, cohorts = completed(data | {"status": status}, formula=formula)

    for table in (cohort.table for cohort in cohorts):
        assert all(np.isin(table.numbers(name), data[name]).all() for name in data)
        assert (table.numbers("rare") > 1).sum() <= 9
        assert np.mean(table.numbers("separated")[gap[2]] == whole["separated"][gap[2]]) > 0.7


def test_no_imputed_value_leaves_a_term_undefined():
    rng = np.random.default_rng(0)
    low = rng.normal(80, 10, 400)
    high = np.where(rng.random(400) < 0.4, np.nan, low + rng.exponential(5, 400))
    data = {"low": low, "high": high, "status": rng.integers(2, size=400)}

    found = riskwise.fit(data, formula="log(high - low)", **LOGISTIC)
    given = {"low": np.array([70.0, 90.0]), "high": np.full(2, np.nan)}

    assert np.isfinite(world.predicted(found, given, "binary", missing="impute")).all()


def test_the_cumulative_hazard_allows_for_weights_and_late_entry():
    events = Events(
        status=np.array([1, 1, 0, 2]), time=np.array([2.0, 4, 5, 3]), entry=np.array([0.0, 1, 2, 0])
    )

    found = _nelson_aalen(events, 1, np.array([1.0, 2, 3, 4]))

    # At time 2, weights 1 + 2 + 4 are at risk; at time 4, 2 + 3.
    assert found == pytest.approx([1 / 7, 1 / 7 + 2 / 5, 2 / 5, 1 / 7])


@pytest.mark.parametrize("more", [{"penalty": "lasso", "strength": 0.05}, {"select": "backward"}])
def test_a_penalty_or_selection_gives_one_equation_and_counts_people(more):
    rng = np.random.default_rng(3)
    data = people(800) | {"noise": np.where(rng.random(800) < 0.2, np.nan, rng.random(800))}

    found = riskwise.fit(data, formula="age + log(marker) + noise", **LOGISTIC, **more)

    rows = coefficients(found)
    assert "noise" not in rows or rows["noise"].estimate == 0
    assert rows["log(marker)"].estimate > 0.2
    assert rows["log(marker)"].se is None
    assert select(found.rows, measure="events")[0].estimate == data["status"].sum()
    assert np.isfinite(world.predicted(found, data, "binary", missing="impute")[:, 0]).all()


def test_identical_imputations_have_the_penalised_fit_of_one():
    data = world.draw(300, "censored", np.random.default_rng(0))
    stack = {name: np.tile(values, 3) for name, values in data.items()}
    stack |= {"age": stack["age"] + 1e-9 * np.arange(900), ".imp": np.arange(1, 4).repeat(300)}
    options = world.TIMED | {"model": "cox", "formula": world.FORMULA, "penalty": "ridge"}

    one, three = riskwise.fit(data, **options), riskwise.fit(stack, imputation=".imp", **options)

    assert [r.estimate for r in three.rows] == pytest.approx([r.estimate for r in one.rows], 1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"missing": "drop"}, "--imputations needs --missing impute"),
        ({"imputations": 1}, "at least 2"),
        ({"auxiliary": "status"}, "part of the outcome"),
        ({"imputation": "set"}, "imputed already"),
        ({"formula": "age + few"}, "'few' has a value for only 9 of 200"),
        ({"matched_set": "set"}, "matched set"),
        (
            {"model": "cox", "entry": "start", "time": "stop", "id": "set"},
            "one row for each person",
        ),
    ],
)
def test_what_cannot_be_imputed_is_refused(options, message):
    start = np.resize([0, 1], 200)
    data = people(200) | {"status": start, "start": start, "stop": start + 1}
    data |= {"set": np.arange(100).repeat(2), "few": np.append(np.arange(9), [np.nan] * 191)}

    with pytest.raises(DataError, match=message):
        riskwise.fit(data, **LOGISTIC | {"formula": "age + marker"} | options)


def test_the_report_gives_the_gaps_and_what_ran(tmp_path):
    data = people(400, "censored")

    world.fitted(data, "censored", "cox", 0, imputations=3, report=tmp_path / "r.html")

    page = (tmp_path / "r.html").read_text()
    for words in ("Gaps in the predictors", "Incomplete", "imputed 3 times", "Nelson-Aalen"):
        assert words in page
    assert ">nan" not in page


def test_a_few_incomplete_people_are_not_described(tmp_path):
    data = world.draw(200, "binary", np.random.default_rng(0))
    data["marker"][:9] = np.nan

    riskwise.fit(data, formula=world.FORMULA, report=tmp_path / "r.html", **LOGISTIC)

    page = (tmp_path / "r.html").read_text()
    assert "Gaps in the predictors" in page
    assert "Incomplete" not in page


def test_a_model_keeps_nothing_that_only_a_few_peoples_imputation_made():
    data = world.draw(300, "censored", np.random.default_rng(0))
    data["marker"][:2] = np.nan

    covariance = world.fitted(data, "censored", "cox", 0).model.covariance

    assert covariance[:5, 5:].size
    assert not covariance[:5, 5:].any()
    with pytest.raises(DataError, match=r"the few people who have gaps \(2\)"):
        world.fitted(data, "censored", "additive", 0)


def test_many_strata_keep_a_small_covariance_and_the_errors_of_rubins_rules():
    data = people(16_000, "censored") | {"centre": np.arange(16_000) % 80}
    formula, asked = "age + log(marker) + strata(centre)", world.PEOPLE | {"centre": np.arange(3)}
    spec, cohorts = completed(data, 3, model="cox", formula=formula, time="time")
    fits = fit_each(cohorts, spec)

    one, each = one_equation(*(fit.model for fit in fits)), pooled_fit(fits, cohorts, spec).model

    ours, rubins = (riskwise.predict(m, asked, horizon=5).table()["se"] for m in (one, each))
    assert one.covariance.shape == (2, 2)
    assert ours.to_numpy() == pytest.approx(rubins.to_numpy(), rel=0.04)
