"""Scores beside risks: their cuts, levels, claims and reports."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2

import riskwise
from riskwise import DataError
from riskwise.cli.main import main
from riskwise.reports.document import Table, figures_of, walk
from tests.cohorts import DATA, HORIZON, cohort, row

TIMED = {"time": "time", "event": "status", "horizon": HORIZON}
# Points 0 to 3, with these cases and non-cases.
COUNTS = {"s": [0, 1, 2, 3] * 2, "y": [1] * 4 + [0] * 4, "n": [2, 8, 10, 20, 58, 32, 20, 10]}


def scored(n=1500, **more):
    data = cohort(n, **more)
    return data | {"points": np.round(3 + 1.4 * data["x"] + 1.2 * data["marker"]).clip(0, 8)}


def test_a_cut_treats_those_at_it_or_above():
    result = riskwise.evaluate(COUNTS, score="s", cut=2, threshold=0.2, event="y", count="n")

    expected = {"sensitivity": 30 / 40, "specificity": 90 / 120, "ppv": 30 / 60, "npv": 90 / 100}
    for measure, value in expected.items():
        assert row(result, measure, model="s", at=2).estimate == pytest.approx(value)
    benefit = row(result, "net_benefit", model="s", at=2, threshold=0.2)
    assert benefit.estimate == pytest.approx((30 - 30 / 4) / 160)
    levels = [row(result, "bin_observed_risk", model="s", bin=k + 1, at=k) for k in range(4)]
    assert [one.estimate for one in levels] == pytest.approx([2 / 60, 8 / 40, 10 / 30, 20 / 30])
    assert [(c.claim, c.at, c.threshold) for c in result.claims] == [("useful", 2, 0.2)]
    assert not {r.measure for r in result.rows} & {"oe_ratio", "brier", "bin_mean_risk", "mrd"}


def test_scores_agree_with_proc():
    """From pROC 1.19's roc, roc.test and coords, with direction "<"."""
    result = riskwise.evaluate(
        DATA / "eval_pima.csv", risk="clinical", score="glucose", cut=0.3, event="diabetes"
    )

    gap = row(result, "auc", model="glucose", versus="clinical")
    assert (row(result, "auc", model="glucose").estimate, gap.p) == pytest.approx(
        (0.858476981939, 1.34281695347e-05)
    )
    names = ("sensitivity", "specificity", "ppv", "npv")
    found = [row(result, name, model="glucose", at=0.3).estimate for name in names]
    assert found == pytest.approx(
        [0.825688073394495, 0.7847533632287, 0.652173913043478, 0.902061855670103]
    )


@pytest.mark.parametrize("more", [{}, {"censoring": "x"}, {"centre": "site"}, {"by": "site"}])
def test_a_risk_on_another_scale_gives_the_figures_of_that_risk(more):
    data = cohort(900) | {"site": np.arange(900) % 3}
    data["log"] = 10 * np.log(data["new"])
    given = TIMED | more | {"threshold": 0.25}

    risks = riskwise.evaluate(data, risk=["old", "new"], **given)
    mixed = riskwise.evaluate(data, risk="old", score="new=log", cut=10 * np.log(0.25), **given)

    def figures(result):
        wanted = ("auc", "uno_c", "sensitivity", "npv", "net_benefit", "partial_auc")
        rows = [r for r in result.rows if r.model == "new" and r.measure in wanted]
        found = {(r.measure, r.versus, r.group, r.variant): r.estimate for r in rows}
        assert len(found) == len(rows)
        return found, [r.se for r in rows if r.variant not in ("pooled", "new-centre")]

    (values, errors), (expected, their_errors) = figures(mixed), figures(risks)
    assert values == pytest.approx(expected)
    assert sorted(errors) == pytest.approx(sorted(their_errors))


def test_the_adjustment_for_censoring_knows_only_a_scores_order():
    data = cohort(4000, dropout=0.15, dependence=1.0)
    data["wild"] = np.exp(40 * data["new"])

    plain, wild = (riskwise.evaluate(data, score=name, **TIMED) for name in ("new", "wild"))

    risk = row(wild, "observed_risk", horizon=HORIZON)
    assert risk.estimate == pytest.approx(row(plain, "observed_risk", horizon=HORIZON).estimate)
    assert risk.lower < data["new"].mean() < risk.upper
    biased = row(wild, "observed_risk", horizon=HORIZON, variant="kaplan-meier")
    assert biased.upper < data["new"].mean()


def test_each_score_may_have_its_own_cuts():
    data = scored()
    result = riskwise.evaluate(
        data,
        score=["marker", "points"],
        cut=["marker = 1.5", "points = 4"],
        threshold=0.3,
        event="case",
    )

    gain = np.where(data["case"], 1, -3 / 7) * (
        1.0 * (data["points"] >= 4) - (data["marker"] >= 1.5)
    )
    keys = {"model": "points", "versus": "marker", "at": 4, "versus_at": 1.5, "threshold": 0.3}
    gap = row(result, "net_benefit", **keys)
    assert (gap.estimate, gap.se) == pytest.approx((gain.mean(), gain.std(ddof=1) / 1500**0.5))
    assert {"claim": "better", **keys} in [claim.as_dict() for claim in result.claims]
    assert "`points` ≥ 4 is better" in result.verdict
    assert len({r.key for r in result.rows}) == len(result.rows)


def test_a_model_that_beats_a_cut_is_claimed_with_that_cut():
    result = riskwise.evaluate(scored(), risk="new", score="points", cut=7, threshold=0.2, **TIMED)

    (claim,) = (claim for claim in result.claims if claim.claim == "better")
    assert (claim.model, claim.at, claim.versus, claim.versus_at) == ("new", None, "points", 7)
    assert {c.model for c in result.claims if "calibrated" in c.claim} == {"new"}


def test_with_no_threshold_a_cut_is_useful_only_between_its_two_risks():
    result = riskwise.evaluate(COUNTS, score="s", cut=2, event="y", count="n")

    useful = [claim.threshold for claim in result.claims if claim.claim == "useful"]
    assert 10 / 100 < min(useful) < 0.25 < max(useful) < 30 / 60


@pytest.mark.parametrize(("cases", "harmful"), [(3, False), (0, True)])
def test_harm_is_not_claimed_of_a_few_who_only_seem_precise(cases, harmful):
    # At a risk of 20%, 3 cases or fewer in 36 have a chance of 0.05, and none in 30 of 0.001.
    counts = {"s": [1, 1, 0, 0], "y": [1, 0, 1, 0], "n": [cases, 30 + cases, 100, 900]}

    result = riskwise.evaluate(counts, score="s", cut=1, threshold=0.2, event="y", count="n")

    assert any(claim.claim == "harmful" for claim in result.claims) == harmful


def test_a_score_with_many_values_gets_round_bands():
    data = scored()
    result = riskwise.evaluate(data, score="x", event="case")

    bands = [r for r in result.rows if r.measure == "bin_observed_risk"]
    edges = [r.at for r in bands[1:]]
    assert 7 <= len(bands) <= 10
    assert edges == [round(edge, 2) for edge in edges]
    band = np.digitize(data["x"], edges)
    assert [r.estimate for r in bands] == pytest.approx(
        [data["case"][band == k].mean() for k in range(len(bands))]
    )


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "--risk is required, or --score"),
        ({"risk": "points"}, "--percent.*--score"),
        ({"risk": "new", "cut": 2}, "--cut needs --score"),
        ({"score": "points", "cut": "high"}, "not a number"),
        ({"score": "points", "cut": "news = 2"}, "no --score"),
        ({"score": "new", "risk": "new"}, "is taken"),
        ({"score": "points", "measure": "brier"}, "needs risks"),
        ({"score": "points", "measure": "npv"}, "--cut"),
        ({"score": "points", "cut": 2, "measure": "net_benefit"}, "needs --threshold"),
        ({"score": "points", "risk": "new", "nri": True}, "second --risk"),
    ],
)
def test_refusals(given, message):
    with pytest.raises(DataError, match=message):
        riskwise.evaluate(scored(100), event="case", **given)


@pytest.mark.parametrize(
    "given",
    [
        {"score": "x"},
        {"score": "points", "threshold": 0.2},
        {"score": ["points", "x"], "cut": {"points": [3, 5]}},
        {"score": "points", "cut": 4, "measure": ["npv", "auc"], "by": "x"},
        {"risk": ["old", "new"], "score": "points", "cut": 4, "threshold": 0.2, "nri": True},
    ],
)
def test_every_figure_of_a_report_can_be_drawn(given):
    document = riskwise.evaluate(scored(400), event="case", **given).document()

    assert all(figure.draw().axes for figure in figures_of(document))
    tables = [block for block in walk(document.blocks) if isinstance(block, Table)]
    assert all(len(line) in (1, len(table.header)) for table in tables for line in table.rows)


def test_the_command_line_takes_negative_cuts_and_a_table_alone(tmp_path, capsys):
    pl.DataFrame(scored(300)).write_csv(path := tmp_path / "people.csv")
    given = [str(path), "--event", "case", "--score", "x", "--json"]

    assert main(["evaluate", *given, "--cut", "-0.5", "--cut", "1"]) == 0
    rows = json.loads(capsys.readouterr().out)["estimates"]
    assert [r["at"] for r in rows if r["measure"] == "specificity"] == [-0.5, 1]
    assert main(["recalibrate", *given, "--save", str(tmp_path / "m.json")]) == 0
    assert riskwise.load(tmp_path / "m.json").columns == ("x",)


@pytest.mark.parametrize("events", [1, 2, 7])
def test_a_few_events_get_poisson_limits(events):
    y = np.r_[np.arange(300) < 60, np.arange(200) < events]
    data = {
        "y": y * 1,
        "p": np.repeat([0.2, 0.1], [300, 200]),
        "g": np.repeat(["a", "b"], [300, 200]),
    }

    result = riskwise.evaluate(data, risk="p", event="y", by="g")

    found = row(result, "oe_ratio", model="p", group="b")
    exact = chi2.ppf([0.025, 0.975], [2 * events, 2 * events + 2]) / 2 / 20
    assert (found.lower, found.upper) == pytest.approx(exact)
    assert [c.group for c in result.claims if c.claim == "miscalibrated" and c.group] == ["b"]
