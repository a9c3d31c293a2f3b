"""Case mix, against sums over all pairs and plain summaries of both cohorts."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import riskwise
from riskwise.rows import find, select

EXAMPLES = Path(__file__).parents[2] / "examples"
ROTTERDAM, GBSG = (pl.read_csv(EXAMPLES / f"{name}.csv") for name in ("rotterdam", "gbsg"))
TIMED = {"time": "years", "event": "event"}


def over_pairs(risk, weight=None):
    weight = np.ones(risk.size) if weight is None else weight
    pairs = np.outer(weight * risk, weight * (1 - risk))
    np.fill_diagonal(pairs, 0)
    return (pairs * (1 + np.sign(risk[:, None] - risk)) / 2).sum() / pairs.sum()


def risks(model, data, horizon=5):
    return riskwise.predict(model, data, horizon=horizon).table()["estimate"].to_numpy()


@pytest.fixture(scope="module")
def model():
    return riskwise.fit(ROTTERDAM, model="cox", formula="age + size + nodes", **TIMED)


@pytest.fixture(scope="module")
def judged(model):
    return riskwise.evaluate(GBSG, risk={"m": model}, horizon=5, **TIMED)


def test_the_expected_auc_is_a_sum_over_pairs_of_different_people():
    rng = np.random.default_rng(0)
    data = {"p": rng.random(60).round(1), "y": rng.integers(2, size=60), "w": rng.uniform(1, 3, 60)}
    given = {"risk": "p", "event": "y", "measure": "expected_auc"}
    (row,) = riskwise.evaluate(data, weight="w", **given).rows
    assert row.estimate == pytest.approx(over_pairs(data["p"], data["w"]), rel=1e-12)
    data["n"] = rng.integers(1, 4, 60)
    (row,) = riskwise.evaluate(data, count="n", **given).rows
    assert row.estimate == pytest.approx(over_pairs(data["p"].repeat(data["n"])), rel=1e-12)


def test_both_cohorts_are_summarised(model, judged):
    def figure(measure, term=None, variant=None, **keys):
        return find(judged.rows, measure, model="m", term=term, variant=variant, **keys).estimate

    then, now = (data["age"].to_numpy() for data in (ROTTERDAM, GBSG))
    assert figure("case_mix_mean", "age", "validation") == pytest.approx(now.mean())
    assert figure("case_mix_mean", "age", "development") == round(then.mean())
    difference = (now.mean() - then.mean()) / np.sqrt((now.var() + then.var()) / 2)
    assert figure("standardised_difference", "age") == pytest.approx(difference, abs=0.01)
    share = (GBSG["size"] == "51+").mean()
    assert figure("case_mix_share", "size=51+", "validation") == pytest.approx(share)
    for data, side, variant in (
        (ROTTERDAM, "development", "development"),
        (GBSG, "validation", None),
    ):
        risk = risks(model, data)
        spread = np.log(-np.log1p(-risk)).std()
        assert figure("case_mix_sd", "(linear predictor)", side) == pytest.approx(spread, abs=0.005)
        expected = figure("expected_auc", variant=variant, horizon=5)
        assert expected == pytest.approx(over_pairs(risk), abs=0.002)
    assert len({row.key for row in judged.rows}) == len(judged.rows)


def test_a_recalibrated_model_is_put_to_its_development_data_as_it_now_is(model):
    updated = riskwise.recalibrate(model, GBSG, horizon=5, slope=True, **TIMED)
    assert select(updated.rows, measure="standardised_difference", term="nodes")
    assert find(updated.rows, "expected_auc", model="before", horizon=5)
    rows = riskwise.evaluate(GBSG, risk=updated, horizon=5, **TIMED).rows
    (row,) = select(rows, measure="expected_auc", variant="development")
    assert row.estimate == pytest.approx(over_pairs(risks(updated, ROTTERDAM)), abs=0.002)


def test_no_development_auc_is_guessed_where_strata_shape_the_risks():
    model = riskwise.fit(ROTTERDAM, model="cox", formula="nodes + strata(size)", **TIMED)
    rows = riskwise.evaluate(GBSG, risk=model, horizon=5, **TIMED).rows
    assert select(rows, measure="case_mix_sd", term="(linear predictor)", variant="development")
    assert not select(rows, measure="expected_auc", variant="development")


def test_a_published_model_gets_this_side_alone(tmp_path):
    model = riskwise.equation(
        model="logistic", formula="nodes", coefficient={"nodes": 0.1, "intercept": -1}
    )
    result = riskwise.evaluate(GBSG, risk=model, event="event")
    (spread,) = select(result.rows, measure="case_mix_sd")
    assert spread.estimate == pytest.approx(0.1 * GBSG["nodes"].std(ddof=0))
    assert not select(result.rows, variant="development")
    result.report(tmp_path / "r.html")
    assert "keeps no summary" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_nothing_rests_on_under_ten_people():
    model = riskwise.fit(GBSG[:39], model="logistic", formula="age", event="event").model
    kept = model.scope.summary.linear_predictor
    assert len(kept.values) == 3
    assert min(kept.shares) >= round(10 / 39, 2)

    # Four people with a rare level are sixteen records at four landmarks.
    rng = np.random.default_rng(0)
    data = {"t": rng.uniform(4, 9, 200), "y": rng.integers(2, size=200)}
    data["kind"] = ["rare"] * 4 + ["a", "b"] * 98
    at = {"time": "t", "event": "y", "landmark": [0, 1, 2, 3], "horizon": 5}
    shares = riskwise.fit(data, model="cox", formula="kind", **at).model.scope.summary.shares
    assert "rare" not in shares["kind"]
