import functools

import numpy as np
import polars as pl
import pytest

import riskwise
from riskwise.data.table import read_batches
from riskwise.models import batches, reading
from riskwise.models.fitting import read_for
from riskwise.models.prediction import cohort_risks
from riskwise.models.spec import ModelSpec
from tests.fitting import figures, two_causes

COX = {"model": "cox", "formula": "x + z", "time": "time", "event": "status"}
COHORT = two_causes(300).with_columns(
    ill=pl.col("status") == 1, early=-pl.col("time"), start=pl.col("time") / 2, one=1
)
PEOPLE = pl.DataFrame({"name": ["a", "b", "c"], "x": [0.5, None, 9.0], "z": [0, 1, 1]})


@functools.cache
def fitted(**options):
    return riskwise.fit(COHORT, **COX | options)


def test_ratios_are_the_exponentials_of_coefficients():
    for field in ("estimate", "lower", "upper"):
        ratios = figures(fitted(), "hazard_ratio", field)
        assert ratios == pytest.approx(np.exp(figures(fitted(), field=field)))
    assert figures(fitted(), "events").tolist() == [(COHORT["status"] == k).sum() for k in (1, 2)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "forest"}, "no model 'forest'"),
        ({"model": "logistic"}, "does not take --time"),
        ({"model": "weibull", "ties": "efron"}, "does not take --ties"),
        ({"model": "weibull", "formula": "x + strata(z)"}, r"strata\(\) in a formula"),
        ({"time": None}, "needs --time"),
        ({"ties": "exact"}, "not one of: efron, breslow"),
        ({"horizon": [2, 3]}, "only one"),
        ({"horizon": 0.01}, "no event 1 by --horizon"),
        ({"case_cohort": "prentice"}, "needs --subcohort"),
        ({"cause_formula": "9 = x"}, "'9' is not a competing event"),
        ({"formula": "x + one"}, "'one' is constant"),
        ({"formula": "x + early"}, "no finite estimate for 'early'"),
        ({"formula": "x + ill"}, "no finite estimate for 'ill'"),
        ({"formula": "x + ill", "model": "weibull"}, "no finite estimate for 'ill'"),
        ({"model": "weibull", "time": "one"}, "no Weibull shape"),
        ({"cause_formula": "2 = ill"}, "competing event 2 does not converge"),
    ],
)
def test_fit_refuses(options, message):
    with pytest.raises(riskwise.DataError, match=message):
        riskwise.fit(COHORT, **COX | options)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ({}, {}, "Pass --horizon"),
        ({}, {"horizon": 500}, "outside the follow-up"),
        ({"horizon": 4}, {"horizon": 4.1}, "from 0 to 4[.]"),
        ({}, {"horizon": 2, "until": "x"}, "not both"),
        ({}, {"age": "x", "until": "z"}, "'z', data row 1: 0 is not after 'x'"),
        ({}, {"horizon": 2, "id": "name"}, "--id needs"),
        ({}, {"horizon": 2, "row": 2}, "--row 2"),
        ({"entry": "start"}, {"horizon": 2}, "pass --age"),
        ({"entry": "start"}, {"horizon": 2, "age": "z"}, "outside the follow-up"),
        ({"model": "logistic", "time": None, "event": "ill"}, {"horizon": 2}, "binary outcome"),
        ({"model": "logistic", "time": None, "event": "ill"}, {"pure": True}, "with --pure"),
    ],
)
def test_predict_refuses(model, options, message):
    with pytest.raises(riskwise.DataError, match=message):
        riskwise.predict(fitted(**model), PEOPLE, **options)


def test_a_gap_in_follow_up_is_not_bridged():
    cohort = {"in": [20, 21, 60, 61], "out": [30, 29, 70, 69], "status": [0, 1, 0, 1]}
    fit = riskwise.fit(cohort, model="cox", formula="1", entry="in", time="out", event="status")
    risk = riskwise.predict(fit, {"age": [62]}, age="age", horizon=8).table()["estimate"]
    assert risk[0] == pytest.approx(1 - np.exp(-1 / 2))
    with pytest.raises(riskwise.DataError, match="from 20 to 30"):
        riskwise.predict(fit, {"age": [25]}, age="age", horizon=40)


def test_an_absurd_value_gets_no_plausible_risk():
    with pytest.raises(riskwise.DataError, match="Data row 2 is so far outside"):
        riskwise.predict(fitted(), {"x": [0, 9999], "z": [0, 0]}, horizon=5)


def test_a_path_must_be_unbroken():
    path = {"id": [1, 1], "a": [0, 3], "b": [2, 5], "x": [0, 1], "z": [0, 0]}
    with pytest.raises(riskwise.DataError, match="data row 2: 3 is not where"):
        riskwise.predict(fitted(), path, id="id", age="a", until="b")


def test_evaluation_refuses_a_model_of_a_competing_event():
    spec = ModelSpec.of(COX)
    with pytest.raises(riskwise.DataError, match="Pass --cause 2"):
        cohort_risks(fitted(cause=2).model, read_for(COHORT, spec), 5)


def test_every_row_is_kept_and_extrapolation_is_flagged():
    result = riskwise.predict(fitted(model="weibull"), PEOPLE, horizon=500)
    table = result.table()
    assert table["row"].to_list() == [1, 2, 3]
    assert table["estimate"].is_null().to_list() == [False, True, False]
    assert table["outside_range"].to_list() == [None, None, "x"]
    for words in ("gap in 'x' (1 of 3", "'x' is outside", "beyond the fit's follow-up (2 of 3"):
        assert words in " ".join(result.notes)


def test_output_is_written_in_batches_without_being_held(tmp_path, monkeypatch):
    whole = riskwise.predict(fitted(), COHORT, horizon=[2, 5]).table()
    monkeypatch.setattr(reading, "read_batches", functools.partial(read_batches, rows=70))
    monkeypatch.setattr(batches, "_HELD_BESIDE_A_FILE", 200)
    result = riskwise.predict(fitted(), COHORT, horizon=[2, 5], output=tmp_path / "out.csv")
    written = pl.read_csv(tmp_path / "out.csv")
    assert written[COHORT.columns].equals(COHORT)
    assert written["risk_5_upper"].to_list() == pytest.approx(whole["upper"][1::2].to_list())
    with pytest.raises(riskwise.DataError, match=r"out\.csv"):
        result.table()


def test_output_never_replaces_a_column(tmp_path):
    people, options = PEOPLE.with_columns(risk=0.1), {"horizon": 2, "output": tmp_path / "out.csv"}
    with pytest.raises(riskwise.DataError, match="--name"):
        riskwise.predict(fitted(), people, **options)
    assert list(tmp_path.iterdir()) == []
    riskwise.predict(fitted(), people, name="new", **options)
    assert {"risk", "new", "new_lower"} <= set(pl.read_csv(tmp_path / "out.csv").columns)


def test_the_figure_ends_at_the_absolute_and_pure_risks():
    lines = riskwise.predict(fitted(), PEOPLE, horizon=8, row=1).plot().axes[0].lines
    ends = [
        riskwise.predict(fitted(), PEOPLE, horizon=8, pure=pure).table()["estimate"][0]
        for pure in (False, True)
    ]
    assert [line.get_ydata()[-1] for line in lines] == pytest.approx(ends)


def test_a_report_names_no_person(tmp_path):
    path = {"who": ["Ada Lovelace"] * 2, "a": [0, 2], "b": [2, 5], "x": [0.123456, 1], "z": [0, 0]}
    result = riskwise.predict(
        fitted(), path, id="who", age="a", until="b", report=tmp_path / "r.html"
    )
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "Ada Lovelace" in repr(result)
    assert "Lovelace" not in page
    assert "0.123456" not in page


@pytest.mark.parametrize(
    ("size", "options", "quantile"),
    [(2000, {"cluster": "ward"}, 2.262157), (2000, {}, 1.959964), (21, {}, 2.262157)],
)
def test_few_clusters_or_events_give_a_risk_students_limits(size, options, quantile, tmp_path):
    """Ten wards, or ten events, leave 9 degrees of freedom."""
    x = np.random.default_rng(0).normal(size=size)
    data = {"x": x, "time": np.arange(size) + 1.0, "status": np.arange(size) % 2}
    data["ward"] = np.arange(size) // 2 % 10
    path, outcome = tmp_path / "model.json", {"event": "status", "time": "time"}
    riskwise.fit(data, model="cox", formula="x", save=path, **outcome, **options)

    (risk,) = riskwise.predict(path, {"x": [0.5]}, horizon=size / 2).rows

    hazard = -np.log1p(-risk.estimate)
    se_of_log = risk.se / (1 - risk.estimate) / hazard
    assert np.log(-np.log1p(-risk.upper) / hazard) == pytest.approx(quantile * se_of_log)
