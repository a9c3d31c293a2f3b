"""`recalibrate` with a column of risks, or a score, in the place of a model."""

import numpy as np
import pytest
from scipy.special import expit, logit

import riskwise
from riskwise import DataError
from riskwise.data.table import Table
from riskwise.models.risks import Span
from tests.cohorts import cohort, row
from tests.peers import unpenalised_logistic

TIMED = {"time": "time", "event": "status"}


def risks(model, data, **more):
    return np.array([r.estimate for r in riskwise.predict(model, data, **more).rows if r.row])


@pytest.mark.parametrize("scale", [lambda x: x, lambda x: 5000 + np.exp(2 * x + 5)])
def test_a_score_gets_its_logistic_regression(scale, tmp_path):
    data = cohort(1500)
    data["my score"] = scale(data["x"])

    result = riskwise.recalibrate(data, score="my score", event="case", save=tmp_path / "m.json")

    x = ((data["my score"] - data["my score"].mean()) / data["my score"].std())[:, None]
    peer = unpenalised_logistic().fit(x, data["case"])
    slope = row(result, "recalibration_slope").estimate
    assert slope * data["my score"].std() == pytest.approx(peer.coef_[0, 0], rel=1e-5)
    assert risks(tmp_path / "m.json", data) == pytest.approx(peer.predict_proba(x)[:, 1], abs=1e-5)
    assert all(result.plot().axes)


def test_a_column_is_updated_as_the_model_behind_it_would_be():
    model, data = (
        riskwise.fit(cohort(500, 1), model="logistic", formula="x", event="case"),
        cohort(900),
    )
    data["p"] = 100 * risks(model, data)

    whole = riskwise.recalibrate(model, data, event="case", slope=True)
    column = riskwise.recalibrate(data=data, risk="p", percent=True, event="case", slope=True)

    for name in ("recalibration_shift", "recalibration_slope"):
        assert row(column, name).se == pytest.approx(row(whole, name).se)
    assert risks(column, {"p": data["p"]}) == pytest.approx(risks(whole, data))
    with pytest.raises(DataError, match="140 is not a risk between 0 and 100"):
        riskwise.predict(column, {"p": [20, 140]})


def test_risks_of_0_and_1_stay_at_the_ends():
    data = cohort(500)
    data["new"][np.argmin(data["case"])] = 0

    result = riskwise.recalibrate(data, risk="new", event="case")

    shift = row(result, "recalibration_shift").estimate
    expected = [0, expit(logit(0.3) + shift), 1]
    assert risks(result, {"new": [0, 0.3, 1]}) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("given", [{"risk": "m=old,new"}, {"score": "x"}])
def test_each_horizons_mean_risk_is_the_observed_and_the_model_knows_its_data(given, tmp_path):
    data, path = cohort(1500), tmp_path / "m.json"
    result = riskwise.recalibrate(data, horizon=[2, 5], save=path, **TIMED, **given)

    model, table = riskwise.load(path), Table.of(data)
    for horizon in (2, 5):
        portable = model.equation().risks(table, Span(end=np.full(1500, float(horizon))))
        assert portable == pytest.approx(risks(model, data, horizon=horizon))
        assert portable.mean() == pytest.approx(
            row(result, "observed_risk", horizon=horizon).estimate
        )
    own, other = (
        riskwise.evaluate(d, risk=path, horizon=5, **TIMED) for d in (data, cohort(1500, 1))
    )
    assert [claim.reason for claim in own.claims] == ["the model's own data"]
    assert "withheld" not in {claim.claim for claim in other.claims}
    assert not any(repr(float(data[name].max()))[:8] in path.read_text() for name in model.columns)


def test_a_score_is_recalibrated_under_dependent_censoring():
    data = cohort(4000, dropout=0.15, dependence=1.0)
    data["eta"] = 0.7 * data["x"] + 0.6 * data["marker"]

    result = riskwise.recalibrate(data, score="eta", horizon=5, **TIMED)

    assert risks(result, data, horizon=5).mean() == pytest.approx(data["new"].mean(), abs=0.02)
    assert result.document().blocks


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "one thing to recalibrate"),
        ({"risk": "new", "score": "x"}, "one thing to recalibrate"),
        ({"score": "x", "percent": True}, "--percent is for"),
        ({"score": "reversed"}, "higher scores have no more events"),
        ({"score": "flat"}, "the same for everyone"),
        ({"score": "case"}, "separates"),
    ],
)
def test_refusals(given, message):
    data = cohort(300)
    with pytest.raises(DataError, match=message):
        riskwise.recalibrate(
            data | {"reversed": -data["x"], "flat": np.ones(300)}, event="case", **given
        )


def test_a_pattern_of_columns_is_written_out_where_the_table_stands_alone():
    data = cohort(600, dropout=0.1, dependence=0.5)
    asked = {"risk": "new", "event": "status", "time": "time", "horizon": 5}
    by_pattern = riskwise.recalibrate(data, censoring='columns("mark*")', **asked)
    assert by_pattern.rows == riskwise.recalibrate(data, censoring="marker", **asked).rows
