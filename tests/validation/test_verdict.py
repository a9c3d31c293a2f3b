"""The verdict claims no more than the data show, and a report discloses nobody."""

import io
import json

import numpy as np
import openpyxl
import polars as pl
import pytest
from scipy.special import expit, logit, ndtri

import riskwise
from benchmarks.evidence import claims as scenarios
from riskwise import DataError
from riskwise.inference.simultaneous import critical_value, rejected
from riskwise.reports.document import Table, walk
from riskwise.rows import select
from tests.cohorts import DATA, cohort, row

TIMED = {"event": "status", "time": "time", "horizon": 5}
GBSG = {"risk": "basic", "event": "event", "time": "years"}


def said(result, **keys):
    return {c.claim for c in result.claims if all(getattr(c, k) == v for k, v in keys.items())}


def binary(n, seed=0):
    rng = np.random.default_rng(seed)
    risk = expit(-1.5 + rng.standard_normal(n))
    return {"risk": risk, "y": 1 * (rng.random(n) < risk)}, rng


def cells(result, caption):
    tables = (b for b in walk(result.document().blocks) if isinstance(b, Table))
    return {line[0]: line[1:] for line in next(t for t in tables if caption in t.caption).rows}


@pytest.mark.parametrize(
    ("correlation", "count", "sides", "expected"),
    [
        (0.0, 10, 2, -ndtri((1 - 0.95**0.1) / 2)),  # Šidák
        (1.0, 10, 2, 1.96),
        (0.5, 4, 2, 2.44),  # Dunnett (1964), infinite df
        (0.5, 9, 1, 2.42),  # Dunnett (1955)
    ],
)
def test_critical_values_are_the_tabled_ones(correlation, count, sides, expected):
    matrix = correlation + (1 - correlation) * np.eye(count)

    assert critical_value(matrix, 0.05, sides) == pytest.approx(expected, abs=0.015)


def test_tests_that_move_together_cost_no_power_and_sure_ones_make_room():
    z = np.array([2.0, 2.0, 2.0])

    assert rejected(z, lambda: np.ones((5, 3)), 0.05, sides=2).all()
    assert not rejected(z, lambda: np.eye(3), 0.05, sides=2).any()
    assert rejected(np.array([9, 9, 2.0]), lambda: np.eye(3), 0.05, sides=2).all()


def test_a_copy_of_a_model_changes_no_claim():
    data = cohort(700, 6)
    options = {"event": "case", "threshold": 0.25}
    pair = riskwise.evaluate(data, risk=["old", "new"], **options)
    gain = row(pair, "net_benefit", model="new", versus="old", threshold=0.25)
    copies = {f"copy {k}": data["new"] for k in range(9)}

    many = riskwise.evaluate(data | copies, risk=["old", "new", *copies], **options)

    assert 1.96 < gain.estimate / gain.se < 2.7  # which Bonferroni's 2.81 would miss
    assert "better" in said(pair, model="new", versus="old", threshold=0.25)
    assert "better" in said(many, model="new")


@pytest.mark.parametrize(
    ("scenario", "runs"), [("noise, no threshold", 12), ("five equal models, five thresholds", 20)]
)
def test_false_claims_are_rare(scenario, runs):
    """Pointwise intervals claim something in over 40% of such runs."""
    assert sum(scenarios.SCENARIOS[scenario](seed)[0][2] for seed in range(runs)) <= 2


def test_claims_are_data():
    result = riskwise.evaluate(cohort(4000), risk=["new", "old"], threshold=0.25, **TIMED)
    result.write_json(stream := io.StringIO())

    better = {"claim": "better", "model": "new", "versus": "old", "threshold": 0.25, "horizon": 5}
    assert better in json.loads(stream.getvalue())["claims"]
    assert said(result, model="new") == {"better", "useful", "calibrated"}


def test_faults_that_cancel_between_groups_are_found():
    data, rng = binary(6000)
    high = rng.random(6000) < 0.5
    data |= {"site": np.where(high, "B", "A"), "risk": expit(logit(data["risk"]) + 1.9 * high - 1)}

    result = riskwise.evaluate(data, risk="risk", event="y", by="site", threshold=0.5)

    assert row(result, "oe_ratio", model="risk").estimate == pytest.approx(1, abs=0.12)
    assert said(result, group="A") == {"miscalibrated"}
    assert said(result, group="B") == {"miscalibrated", "harmful"}
    assert "calibrated" not in said(result)
    assert "Where `site` is B, `risk` is worse than treating no one at 50%" in result.verdict


def test_a_bent_curve_is_found_though_mean_and_slope_are_right():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 6000)
    data = {"risk": expit(x), "y": 1 * (rng.random(6000) < expit(x + 0.35 * (x * x - 1.05)))}

    result = riskwise.evaluate(data, risk="risk", event="y")

    (fault,) = (claim for claim in result.claims if claim.claim == "miscalibrated")
    assert "ici" in {found.measure for found in fault.evidence}


def test_thin_follow_up_withholds_the_verdict():
    result = riskwise.evaluate(DATA / "eval_gbsg.csv", horizon=7, threshold=0.5, **GBSG)

    assert [(c.claim, c.reason) for c in result.claims] == [("withheld", "thin follow-up")]
    assert "only 3 still at risk" in result.verdict


def test_three_cases_withhold_the_verdict():
    data = {"risk": np.linspace(0.01, 0.5, 200), "y": 1 * np.isin(np.arange(200), (90, 150, 190))}

    result = riskwise.evaluate(data, risk="risk", event="y", threshold=0.2)

    assert [(c.claim, c.reason) for c in result.claims] == [("withheld", "too few events")]


def test_data_that_could_show_little_do_not_show_calibration():
    result = riskwise.evaluate(binary(90)[0], risk="risk", event="y")

    assert not said(result) & {"calibrated", "miscalibrated", "withheld"}
    assert "no clear miscalibration" not in result.verdict


def test_a_model_gets_no_verdict_from_its_own_data():
    data = pl.DataFrame(cohort(800))
    fitted = riskwise.fit(data, model="logistic", formula="x + marker", event="case")

    result = riskwise.evaluate(data.reverse(), risk={"m": fitted}, event="case", threshold=0.2)

    assert [(c.claim, c.reason) for c in result.claims] == [("withheld", "the model's own data")]
    assert result.document().title == "Apparent performance of `m`"
    assert row(result, "auc", model="m")


@pytest.mark.parametrize("informative", [True, False])
def test_gaps_that_go_with_the_outcome_limit_the_claims(informative):
    data, rng = binary(4000)
    data["risk"][rng.random(4000) < (0.1 + 0.4 * data["y"] if informative else 0.2)] = np.nan

    result = riskwise.evaluate(data, risk="risk", event="y", threshold=0.2)

    assert ("left out for gaps had clearly different outcomes" in result.verdict) == informative
    assert {c.group for c in result.claims} == {
        "people with complete data" if informative else None
    }


def test_reversed_risks_are_called_reversed():
    data, _ = binary(2000)

    verdict = riskwise.evaluate(data | {"risk": 1 - data["risk"]}, risk="risk", event="y").verdict

    assert "reversed" in verdict
    assert "too extreme" not in verdict


def test_a_rare_outcome_keeps_its_digits():
    data = {"risk": [1e-4, 1e-4, 3e-4, 3e-4], "y": [0, 1, 0, 1], "n": [149_985, 15, 149_955, 45]}

    printed = repr(riskwise.evaluate(data, risk="risk", event="y", count="n", threshold=2e-4))

    assert "Observed risk 0.020%" in printed
    assert "treats 0.15 cases" in printed


@pytest.mark.parametrize("command", [riskwise.evaluate, riskwise.enrich])
def test_a_horizon_past_all_follow_up_is_refused_though_the_last_exit_is_an_event(command):
    data = cohort(300)
    data["status"][data["time"].argmax()] = 1
    more = {"reduction": 0.3} if command is riskwise.enrich else {}

    with pytest.raises(DataError, match="beyond the last follow-up"):
        command(data, risk="new", event="status", time="time", horizon=1826, **more)


def test_follow_up_to_everyones_event_reaches_any_horizon():
    data = cohort(300, dropout=0)

    result = riskwise.evaluate(data, risk="new", cause=1, censored=0, **TIMED | {"horizon": 1826})

    assert row(result, "observed_risk", horizon=1826).estimate == pytest.approx(
        (data["status"] == 1).mean()
    )


def test_enrichment_is_adjusted_on_its_main_rows():
    data = cohort(20_000, dropout=0.15, dependence=1.0)

    result = riskwise.enrich(data, risk="new", reduction=0.3, screen_out=0, **TIMED)

    main, plain = (
        row(result, "event_rate", model="new", screen_out=0, horizon=5, variant=variant)
        for variant in (None, "kaplan-meier")
    )
    assert plain.upper < main.lower < data["new"].mean() < main.upper


def test_one_person_at_extreme_risk_does_not_take_all_the_weight():
    rng = np.random.default_rng(0)
    x = rng.normal(size=6000)
    event, lost = (rng.exponential(size=x.size) / (rate * np.exp(x)) for rate in (0.1, 0.15))
    data = {"time": np.minimum(event, lost), "status": event < lost}

    result = riskwise.evaluate(data | {"r": -np.expm1(-0.5 * np.exp(x))}, risk="r", **TIMED)

    ratio = row(result, "oe_ratio", model="r", horizon=5)
    assert 0.9 < ratio.lower < 1 < ratio.upper < 1.3


def test_small_groups_share_everyones_model_of_censoring():
    data = cohort(12_000, dropout=0.15, dependence=1.0)
    data["site"] = np.arange(12_000) % 400

    result = riskwise.evaluate(data, risk="new", by="site", measure="observed_risk", **TIMED)

    main, plain = (
        np.mean([r.estimate for r in select(result.rows, variant=v) if r.group])
        for v in (None, "kaplan-meier")
    )
    assert abs(main - data["new"].mean()) < abs(plain - data["new"].mean()) / 2


@pytest.mark.parametrize("grouping", ["by", "centre"])
def test_a_group_of_one_is_counted_and_cannot_be_read_back(grouping, tmp_path):
    data, _ = binary(601)
    data["site"] = np.append(np.arange(600) % 3, 9)

    result = riskwise.evaluate(data, risk="risk", event="y", **{grouping: "site"})
    result.report(tmp_path / "r.xlsx")

    assert [(r.measure, r.estimate) for r in result.rows if "9" in (r.group, r.versus_group)] == [
        ("n", 1)
    ]
    assert row(result, "mean_risk", model="risk").estimate == pytest.approx(data["risk"].mean())
    header, *lines = openpyxl.load_workbook(tmp_path / "r.xlsx")["Estimates"].values
    sheet = [dict(zip(header, line, strict=True)) for line in lines]
    means = {
        r["group"]: r["estimate"] for r in sheet if r["measure"] == "mean_risk" and not r["variant"]
    }
    assert list(means.values()) == [round(mean, 3) for mean in means.values()]
    assert 601 * means[None] - 200 * sum(means[g] for g in "012") != pytest.approx(
        data["risk"][-1], abs=0.01
    )


def test_each_columns_gaps_are_counted():
    data, _ = binary(100)
    data |= {"other": data["risk"].copy()}
    data["risk"][:30], data["other"][20:45] = np.nan, np.nan

    note = riskwise.evaluate(data, risk=["risk", "other"], event="y", measure="auc").notes[0]

    assert "45 of 100 people: 30 with a gap in 'risk'; 25 with a gap in 'other'" in note


def test_median_follow_up_is_by_reverse_kaplan_meier():
    fitted = riskwise.fit(
        DATA / "eval_gbsg.csv", model="cox", formula="basic", event="event", time="years"
    )

    # R: quantile(survfit(Surv(years, 1 - event) ~ 1, gbsg))
    assert cells(fitted, "Characteristics")["Follow-up, median (quartiles)"][0].startswith("4.50 (")


def test_rows_within_clusters_are_not_called_people():
    data = binary(300)[0] | {"patient": np.arange(300) // 3}

    result = riskwise.evaluate(data, risk="risk", event="y", cluster="patient", threshold=0.2)

    assert "300 records in a clustered sample" in repr(result)
    assert "people" not in result.verdict
