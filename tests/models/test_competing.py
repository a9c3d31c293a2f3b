"""Laws that hold for every kind of competing-risks model."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import riskwise
from riskwise.errors import DataError
from riskwise.models.fitting import estimate, infer, read_for
from riskwise.models.risks import Span
from riskwise.models.spec import ModelSpec
from tests.fitting import data, figures, two_causes

OUTCOME = {"time": "time", "event": "status"}
KINDS = {
    "fine-gray": {"model": "fine-gray"},
    "breslow": {"model": "fine-gray", "ties": "breslow"},
    "additive": {"model": "additive"},
    "aalen": {"model": "aalen"},
    "binomial": {"model": "binomial", "horizon": 4},
    "cloglog": {"model": "binomial", "horizon": [2, 4], "link": "cloglog", "constant": "z"},
    "censoring": {"model": "binomial", "horizon": 4, "censoring": "x"},
    "nonparametric": {"model": "nonparametric", "formula": "z"},
}
LATE = {
    f"late {kind}": KINDS[kind] | {"entry": "entry"}
    for kind in ("additive", "aalen", "nonparametric")
}
REGRESSIONS = ["fine-gray", "additive", "aalen", "binomial"]
PEOPLE = {"x": [0.3, 1.0], "z": [0, 1]}


def options(kind, **more):
    return {"formula": "x + z"} | OUTCOME | (KINDS | LATE)[kind] | more


def exactly(kind):
    """A binomial model has no steps to keep."""
    return {} if (KINDS | LATE)[kind]["model"] == "binomial" else {"exact": True}


def risks(fit):
    return riskwise.predict(fit, PEOPLE, horizon=4).table().select("estimate", "se").to_numpy()


@pytest.mark.parametrize("kind", KINDS | LATE)
def test_standard_errors_are_those_of_nudged_weights(kind):
    """Clusters keep the nudges few. Each one's influence is the sum of its rows'."""
    rng, size = np.random.default_rng(1), 500
    cluster = np.arange(size) % 20
    people = two_causes(size).with_columns(w=rng.uniform(1, 3, size), cluster=cluster)
    # Few times, so that each is a cell of the covariance and no standard error is interpolated.
    people = people.with_columns(
        time=((pl.col("time") / 2).ceil() * 2).clip(2, 8),
        status=pl.col("status") * (pl.col("time") <= 8),
    )
    people = people.with_columns(entry=(pl.col("time") * rng.uniform(-1, 0.9, size)).clip(0))
    spec = ModelSpec.of(options(kind, weight="w", cluster="cluster", **exactly(kind)))
    cohort, span = (
        read_for(people, spec),
        Span(end=np.full(size, 4.0)),
    )
    # Their additive hazards never fall, so the running maximum, which variances ignore, is idle.
    rows = np.flatnonzero((people["x"] > 1) & (people["z"] == 1))[:4]

    def estimates(weight):
        fit = infer(cohort.reweighted(weight), spec)
        found = fit.model.risks(cohort.table.take(rows), span.take(rows))
        se = np.append(np.sqrt(np.diag(fit.covariance)), found.se)
        return np.append(fit.coefficients, found.value), se

    value, se = estimates(cohort.design.weight)
    nudged = [estimates(cohort.design.weight * (1 + 1e-6 * (cluster == c)))[0] for c in range(20)]
    expected = np.sqrt(20 / 19 * (((nudged - value) / 1e-6) ** 2).sum(axis=0))
    assert se[:-4] == pytest.approx(expected[:-4], rel=1e-4)
    # Mean covariates are rounded in the file.
    assert se[-4:] == pytest.approx(expected[-4:], rel=0.02)


@pytest.mark.parametrize("kind", KINDS)
def test_a_count_is_so_many_repeated_rows(kind):
    people = two_causes(200).with_columns(n=1 + np.arange(200) % 3)
    counted = riskwise.fit(people, **options(kind, count="n"))
    repeated = riskwise.fit(people[np.arange(200).repeat(people["n"])[::-1]], **options(kind))
    for measure, field in [("coefficient", "estimate"), ("coefficient", "se"), ("gray_test", "p")]:
        assert figures(counted, measure, field) == pytest.approx(figures(repeated, measure, field))
    assert risks(counted) == pytest.approx(risks(repeated))


@pytest.mark.parametrize("kind", KINDS)
def test_quick_and_saved_models_give_the_same_risks(kind, tmp_path):
    people, spec = two_causes(200), ModelSpec.of(options(kind, **exactly(kind)))
    fit = riskwise.fit(people, **options(kind), save=tmp_path / "m.json")
    assert (risks(tmp_path / "m.json") == risks(fit)).all()
    cohort, span = read_for(people, spec), Span(end=np.full(200, 4.0))
    quick = estimate(cohort, spec).risks(cohort.table, span, se=False)
    assert quick.value == pytest.approx(infer(cohort, spec).model.risks(cohort.table, span).value)


@pytest.mark.parametrize("kind", REGRESSIONS)
def test_the_units_of_a_column_do_not_matter(kind):
    people = two_causes(200)
    scaled = people.with_columns(x=pl.col("x") * 1e9 + 1e12)
    plain, wide = (
        riskwise.predict(riskwise.fit(part, **options(kind)), part, horizon=4).table()
        for part in (people, scaled)
    )
    assert wide["upper"].to_numpy() == pytest.approx(plain["upper"].to_numpy())


@pytest.mark.parametrize("kind", REGRESSIONS)
def test_a_redundant_column_is_named(kind):
    people = two_causes(100).with_columns(twice=2 * pl.col("x"))
    with pytest.raises(DataError, match="'twice'"):
        riskwise.fit(people, **options(kind, formula="x + twice"))


@pytest.mark.parametrize("kind", ["fine-gray", "binomial", "cloglog"])
def test_separation_is_named(kind):
    people = two_causes(200).with_columns(safe=1 * ((pl.col("status") != 1) & (pl.col("x") > 0)))
    with pytest.raises(DataError, match="'safe'"):
        riskwise.fit(people, **options(kind, formula="z + safe"))


@pytest.mark.parametrize("kind", ["fine-gray", "binomial"])
def test_models_of_incidence_refuse_what_needs_hazards(kind):
    people = two_causes(100).with_columns(start=0.0)
    with pytest.raises(DataError, match="--entry"):
        riskwise.fit(people, **options(kind, entry="start"))
    fit = riskwise.fit(people, **options(kind))
    for flag, value in {"pure": True, "age": "start"}.items():
        with pytest.raises(DataError, match=f"--{flag}"):
            riskwise.predict(fit, people, horizon=4, **{flag: value})


@pytest.mark.parametrize("kind", KINDS)
def test_no_risk_is_given_beyond_the_fit(kind):
    with pytest.raises(DataError, match="500"):
        riskwise.predict(riskwise.fit(two_causes(200), **options(kind)), PEOPLE, horizon=500)


@pytest.mark.parametrize("kind", [*REGRESSIONS, "nonparametric"])
def test_files_of_format_1_still_predict(kind):
    tests = Path(__file__).parents[1]
    case = json.loads(next(tests.glob(f"reference/cases/predict-{kind}-*.json")).read_text())
    row, people = case["expect"][-1], Path(case["run"][1][2]).stem.removeprefix("fit_")
    found = riskwise.predict(
        tests / "models" / "saved" / f"{kind}.json", data(people), horizon=row["horizon"]
    )
    tolerance = row.get("tolerance", {}).get("estimate", [0, 1e-6])[1]
    assert found.table()["estimate"][-1] == pytest.approx(row["estimate"], rel=tolerance)
