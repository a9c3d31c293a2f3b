"""What `evaluate`, `reclassify` and `demo` say, and what they refuse."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import riskwise
from benchmarks.evidence.judging import DEPENDENT
from riskwise import DataError
from riskwise.rows import find, select
from riskwise.runtime import threads
from riskwise.validation import predictions
from tests.cohorts import DATA, cohort, row

TIMED = {"event": "status", "time": "time", "horizon": 5}
HIP = {"old": "old", "new": "new", "event": "event", "count": "n"}


def test_the_verdict_is_in_people():
    result = riskwise.reclassify(DATA / "eval_sof_hip.csv", threshold="3%", **HIP)

    # Of 6,232 women, 34 - 3 cases and 1,115 - 83 non-cases leave the treated group.
    assert result.verdict.startswith(
        "At 3%, per 1,000 people, `new` treats 5 fewer cases and 166 fewer non-cases than `old`. "
        "Net benefit changes by +0.1 (-1.8 to +2.1) cases per 1,000: no clear difference."
    )
    assert "6,232 people: 389 cases (event = 1)" in repr(result)


@pytest.mark.parametrize("order", [["old", "new"], ["new", "old"]])
def test_the_true_model_is_called_better(order):
    result = riskwise.evaluate(cohort(8000), risk=order, threshold=0.25, **TIMED)

    assert "`new` is better" in result.verdict
    assert "`new` is miscalibrated" not in result.verdict


@pytest.mark.parametrize(
    ("distort", "words"),
    [
        (lambda risk: risk / 2, "too low on average"),
        (lambda risk: np.sqrt(risk), "too high on average"),
        (lambda risk: risk**2 / (risk**2 + 0.4 * (1 - risk) ** 2), "too extreme"),
    ],
)
def test_miscalibration_is_named(distort, words):
    data = cohort(3000)

    verdict = riskwise.evaluate({**data, "bad": distort(data["new"])}, risk="bad", **TIMED).verdict

    assert "`bad` is miscalibrated" in verdict
    assert words in verdict


@pytest.mark.parametrize(("threshold", "policy"), [(0.15, "everyone"), (0.5, "no one")])
def test_a_useless_model_is_worse_than_a_simple_policy(threshold, policy):
    data = cohort(5000)
    data["new"] = data["new"][::-1]

    verdict = riskwise.evaluate(data, risk="new", threshold=threshold, **TIMED).verdict

    assert f"`new` is worse than treating {policy}" in verdict


def test_with_no_threshold_none_is_invented():
    result = riskwise.evaluate(cohort(8000), risk=["old", "new"], **TIMED)

    assert not [found for found in result.rows if found.threshold is not None]
    assert "`new` leads `old` in net benefit at thresholds of" in result.verdict
    assert "`old` leads" not in result.verdict


def test_when_those_at_high_risk_drop_out_sooner_the_verdict_rests_on_adjusted_figures():
    data = cohort(20_000, dropout=0.15, dependence=1.0)

    result = riskwise.evaluate(data, risk="new", threshold=0.25, **TIMED)

    naive, adjusted = (
        row(result, "observed_risk", horizon=5, variant=v) for v in ("kaplan-meier", None)
    )
    assert naive.upper < data["new"].mean()
    assert adjusted.lower < data["new"].mean() < adjusted.upper
    assert "no clear miscalibration" in result.verdict
    assert "adjusted" in result.verdict


def test_a_studys_closing_does_not_hide_early_dropout_from_the_censoring_formula():
    data = DEPENDENT.draw(20_000, np.random.default_rng(0))  # closes between 5 and 10 years
    options = {"risk": "new", "censoring": "x + marker", **TIMED}

    result = riskwise.evaluate(data, threshold=0.25, **options)

    risk = row(result, "observed_risk", horizon=5)
    assert risk.lower < data["new"].mean() < risk.upper
    assert row(result, "observed_risk", horizon=5, variant="kaplan-meier").upper < risk.lower
    assert "no clear miscalibration" in result.verdict


def test_independent_censoring_needs_no_adjustment():
    assert not select(
        riskwise.evaluate(cohort(3000), risk="new", **TIMED).rows, variant="kaplan-meier"
    )


def test_censoring_1_is_kaplan_meier_whatever_the_data_show():
    data = cohort(3000, dropout=0.15, dependence=1.0)

    default, plain = (riskwise.evaluate(data, risk="new", censoring=c, **TIMED) for c in (None, 1))

    unadjusted = [replace(r, variant=None) for r in select(default.rows, variant="kaplan-meier")]
    assert list(plain.rows) == unadjusted


def test_columns_pair_with_horizons_in_the_order_given():
    data = cohort(400)
    data["early"] = data["new"] / 2
    options = {"event": "status", "time": "time", "horizon": [5, 2]}

    paired = riskwise.evaluate(data, risk="score=new,early", **options)
    single = riskwise.evaluate(data, risk="new", **options)

    assert row(paired, "mean_risk", model="score", horizon=2).estimate == pytest.approx(
        data["early"].mean()
    )
    assert "Horizon 2." in paired.verdict
    assert single.verdict == ""
    assert row(single, "auc", model="new", horizon=2)


def test_a_saved_model_stands_in_for_its_risks(tmp_path):
    data, outcome = cohort(400), {"event": "status", "time": "time"}
    fitted = riskwise.fit(
        cohort(400, 1), model="cox", formula="x", save=tmp_path / "m.json", **outcome
    )
    data["m"] = riskwise.predict(fitted, data, horizon=5).table()["estimate"]

    saved, column = (riskwise.evaluate(data, risk=r, **TIMED) for r in (tmp_path / "m.json", "m"))

    assert saved.rows[: len(column.rows)] == column.rows  # its case mix follows


def test_a_group_not_followed_to_the_horizon_keeps_what_is_defined():
    data = cohort(400)
    late = np.arange(400) < 100
    data["status"] = np.where(late & (data["time"] > 2), 0, data["status"])
    data |= {"time": np.where(late, np.minimum(data["time"], 2), data["time"]), "late": late * 1}

    result = riskwise.evaluate(data, risk="new", by="late", **TIMED)

    assert row(result, "mean_risk", model="new", horizon=5, group="1")
    assert find(result.rows, "brier", model="new", horizon=5, group="1") is None
    assert "nobody was followed to the horizon" in " ".join(result.notes)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
def test_the_table_is_of_the_kind_that_came_in(kind):
    data = kind(cohort(100))

    result = riskwise.evaluate(data, risk="new", event="case", measure=["auc", "brier"])

    assert type(result.table()) is type(data)
    assert pl.DataFrame(result.table())["measure"].to_list() == ["auc", "brier"]


def test_threads_change_no_digit(monkeypatch):
    for module in (threads, predictions):
        monkeypatch.setattr(module, "LARGE", 10)

    def rows(cores):
        monkeypatch.setenv("OMP_NUM_THREADS", cores)
        thresholds = list(np.arange(1, 10) / 20)
        return riskwise.evaluate(
            cohort(800), risk=["old", "new"], threshold=thresholds, **TIMED
        ).rows

    assert rows("1") == rows("3")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"time": "time"}, "--horizon"),
        ({"horizon": 5}, "--time"),
        ({"censoring": "x"}, "--time"),
        ({"time": "time", "horizon": -1}, "--horizon must be a positive"),
        ({"time": "time", "horizon": [2, 2]}, "twice"),
        ({"time": "time", "horizon": 1e-9}, "nobody has event 1"),
        ({"time": "time", "horizon": [2, 3], "risk": "a=old,new,old"}, "3 columns for 2 horizons"),
        ({"time": "time", "horizon": 2, "censoring": "strata(case)"}, "strata"),
        ({"threshold": 20}, "20%"),
        ({"threshold": "0"}, "between 0 and 1"),
        ({"nri": True}, "second --risk"),
        ({"risk": ["new", "new"]}, "taken"),
        ({"risk": []}, "no column"),
        ({"measure": "acu"}, "auc"),
        ({"measure": "uno_c"}, "needs --time"),
        ({"measure": "net_benefit"}, "needs --threshold"),
        ({"by": "case", "centre": "case"}, "one of them"),
        ({"centre": "case"}, "at least 3"),
        ({"report": "report.pdf"}, r"\.docx"),
        ({"horizon": "soon", "time": "time"}, "--horizon"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(DataError, match=words):
        riskwise.evaluate(cohort(100), **{"risk": "new", "event": "case", **options})


def test_scores_without_thresholds_get_each_cut():
    data = {
        "a": ["3", "4a", "4b", "5"] * 2,
        "b": ["3", "3", "5", "5"] * 2,
        "y": [0, 0, 0, 1, 0, 1, 1, 1],
    }

    result = riskwise.reclassify(data, old="a", new="b", event="y")

    # The cases score 4a, 4b, 5 and 5; the non-cases 3, 3, 4a and 4b.
    assert [row(result, "sensitivity", model="old", bin=b).estimate for b in (2, 3, 4)] == [
        1,
        0.75,
        0.5,
    ]
    assert row(result, "false_positive_rate", model="old", bin=3).estimate == 0.25
    assert row(result, "auc", model="old").estimate == (2.5 + 3.5 + 4 + 4) / 16
    assert not select(result.rows, measure="net_benefit")


def test_words_need_their_order_and_thresholds_their_categories():
    data = {
        "a": ["low", "high", "low", "high"],
        "b": ["low", "high", "high", "low"],
        "y": [0, 1, 1, 0],
    }
    columns = {"old": "a", "new": "b", "event": "y"}

    with pytest.raises(DataError, match="--category"):
        riskwise.reclassify(data, **columns)
    with pytest.raises(DataError, match="2 categories"):
        riskwise.reclassify(data, category=["low", "high"], threshold=[0.1, 0.2], **columns)
    result = riskwise.reclassify(
        data, category=["low", "mid", "high"], threshold=[0.1, 0.2], **columns
    )
    assert row(result, "cell_events", model="new", versus="old", from_=1, to=3).estimate == 1
