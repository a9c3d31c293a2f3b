from itertools import combinations

import numpy as np
import pytest

import riskwise
from riskwise.inference.design import Design
from riskwise.inference.intervals import POSITIVE
from riskwise.inference.links import expit, logit
from riskwise.inference.random_effects import PoolingScale, random_counts, random_effects
from riskwise.measures.catalogue import MEASURES, measure
from riskwise.measures.subjects import Scored
from riskwise.outcomes.outcome import Outcome
from riskwise.reports.document import Table
from riskwise.rows import select
from tests.cohorts import DATA, cohort, row
from tests.reports.test_evaluation import blocks


def test_random_effects_match_metafor():
    values, errors = np.array(
        [[0.12, 0.55, -0.08, 0.31, 0.74, 0.2], [0.1, 0.15, 0.2, 0.12, 0.25, 0.08]]
    )

    found = random_effects(values, errors)

    # metafor::rma(values, sei = errors, test = "adhoc")
    expected = (0.2756884411278, 0.1035402470629, 0.0306516511521, 0.0095297627705, 0.5418471194851)
    assert (found.mean, found.se, found.between, *found.confidence) == pytest.approx(expected)
    reach = 2.776445105 * np.sqrt(expected[2] + expected[1] ** 2)  # qt(0.975, 4)
    assert found.prediction == pytest.approx([expected[0] - reach, expected[0] + reach])


def test_independent_groups_differ_with_the_sum_of_their_variances():
    result = riskwise.evaluate(DATA / "eval_wilms.csv", risk="local", event="relapse", by="spread")

    early, advanced = (row(result, "auc", model="local", group=g) for g in ("early", "advanced"))
    keys = {"group": "early", "versus_group": "advanced", "variant": "between-groups"}
    gap = row(result, "auc", model="local", **keys)
    assert gap.estimate == pytest.approx(early.estimate - advanced.estimate)
    assert gap.se == pytest.approx(np.hypot(early.se, advanced.se), rel=1e-3)


def test_groups_that_share_clusters_differ_with_their_covariance():
    data = cohort(200)
    twins = {name: np.tile(values, 2) for name, values in data.items()}
    twins |= {"pair": np.tile(np.arange(200), 2), "twin": np.repeat(["a", "b"], 200)}

    result = riskwise.evaluate(twins, risk="new", event="case", by="twin", cluster="pair")

    gap = row(result, "auc", model="new", group="b", versus_group="a", variant="between-groups")
    assert (gap.estimate, gap.se) == pytest.approx((0, 0), abs=1e-12)


def test_centres_are_pooled_on_the_log_scale_with_a_wider_range_for_a_new_one():
    data = cohort(6000)
    centre = np.arange(6000) % 8
    data |= {"centre": centre, "new": data["new"] * np.linspace(0.5, 1, 8)[centre]}

    result = riskwise.evaluate(data, risk="new", event="case", centre="centre")

    each = [row(result, "oe_ratio", model="new", group=str(number)) for number in range(8)]
    expected = random_effects(*np.array([(np.log(r.estimate), r.se / r.estimate) for r in each]).T)
    pooled, new = (
        row(result, "oe_ratio", model="new", variant=v) for v in ("pooled", "new-centre")
    )
    assert (pooled.lower, pooled.upper) == pytest.approx(np.exp(expected.confidence), rel=0.02)
    assert new.lower < 1 < pooled.lower  # the true ratios run from 1 to 2
    assert new.upper > 2 > pooled.upper


BINARY, TIMED = {"event": "case"}, {"event": "status", "time": "time", "horizon": 5}


def pooled(result, name, **keys):
    return row(result, name, variant="pooled", **keys)


def in_centres(sizes, seed=0):
    return cohort(sum(sizes), seed) | {"centre": np.repeat(np.arange(len(sizes)), sizes)}


def test_large_counts_are_pooled_as_their_logarithms_are():
    logs = np.array([0.12, 0.55, -0.08, 0.31, 0.74, 0.2])
    errors = np.array([0.1, 0.15, 0.2, 0.12, 0.25, 0.08]) / 10

    found = random_counts(np.exp(logs), np.exp(-logs) / errors**2, PoolingScale("log"))

    usual = random_effects(logs, errors)
    assert found.with_doubt().prediction == pytest.approx(usual.prediction, abs=0.003)
    assert found.with_doubt().confidence == pytest.approx(usual.confidence, abs=0.001)


def test_small_counts_recover_their_mean_and_spread():
    rng = np.random.default_rng(0)
    expected = rng.lognormal(size=8000)
    observed = rng.poisson(expected * rng.lognormal(0.2, 0.5, 8000))

    found = random_counts(observed / expected, expected, PoolingScale("log"))

    assert (found.mean, found.between) == pytest.approx((0.2, 0.25), abs=0.03)


def test_centres_with_no_events_count():
    cases = [0, 0, 1, 1, 1, 1, 2, 2]  # less varied than chance, so τ² is 0
    case = (np.arange(20) < np.c_[cases]).ravel()
    data = {"case": case, "risk": np.full(160, 0.1), "centre": np.repeat(np.arange(8), 20)}

    result = riskwise.evaluate(data, risk="risk", **BINARY, centre="centre")

    ratio = pooled(result, "oe_ratio", model="risk")
    assert (ratio.estimate, ratio.df) == pytest.approx((8 / 16, 7), rel=1e-3)
    assert pooled(result, "observed_risk").estimate == pytest.approx(8 / 160, rel=1e-3)
    brier = (8 * 0.81 + 152 * 0.01) / 160
    assert pooled(result, "brier", model="risk").estimate == pytest.approx(brier, rel=1e-3)
    assert pooled(result, "auc", model="risk").estimate == 0.5


@pytest.mark.parametrize("outcome", [BINARY, TIMED])
def test_like_centres_with_few_events_pool_to_the_figures_of_the_whole(outcome):
    names = ["oe_ratio", "calibration_intercept", "calibration_slope", "auc", "scaled_brier"]
    names += ["brier", "sensitivity", "ppv", "net_benefit"]
    options = {"risk": ["old", "new"], "threshold": 0.3, "measure": names, **outcome}

    result = riskwise.evaluate(in_centres([12, 15, 30] * 60), centre="centre", **options)

    found = select(result.rows, variant="pooled")
    assert len(found) == 3 * len(names)
    for one in found:
        keys = {"model": one.model, "versus": one.versus, "threshold": one.threshold}
        whole = row(result, one.measure, horizon=one.horizon, **keys)
        assert abs(one.estimate - whole.estimate) < 1.2 * whole.se, one
        assert whole.se * 0.9 < one.se < whole.se * 1.8, one


def test_the_slope_is_that_within_centres():
    rng, centre = np.random.default_rng(0), np.arange(4000) % 200
    within, between = rng.standard_normal(4000), 1.5 * rng.standard_normal(200)[centre]
    data = {"case": rng.random(4000) < expit(within - 1), "risk": expit(within + between)}

    result = riskwise.evaluate(
        data | {"c": centre}, risk="risk", **BINARY, centre="c", measure="calibration_slope"
    )

    assert row(result, "calibration_slope", model="risk").estimate < 0.4
    assert pooled(result, "calibration_slope", model="risk").estimate == pytest.approx(1, abs=0.1)


def test_a_centre_of_one_unlikely_case_enters_without_dominating():
    data = in_centres([300] * 6 + [1])
    data["new"][-1], data["case"][-1] = 0.001, 1
    options = {
        "risk": "new",
        **BINARY,
        "centre": "centre",
        "measure": ["oe_ratio", "calibration_intercept"],
    }

    result = riskwise.evaluate(data, **options)

    without = riskwise.evaluate({name: values[:-1] for name, values in data.items()}, **options)
    for name in options["measure"]:
        one, other = (pooled(r, name, model="new") for r in (result, without))
        assert one.df == 6
        assert one.estimate == pytest.approx(other.estimate, abs=0.01)
        assert one.se == pytest.approx(other.se, rel=0.1)


def test_what_cannot_be_pooled_is_left_out_with_a_reason():
    data = in_centres([20] * 30)
    data["time"][:20] = np.minimum(data["time"][:20], 1)
    data["status"][0] = 0

    result = riskwise.evaluate(data, risk="new", **TIMED, centre="centre")

    notes = [note for note in result.notes if note.startswith("Not combined")]
    assert any("followed to the horizon: 1 of the 30 centres" in note for note in notes)
    assert pooled(result, "oe_ratio", model="new", horizon=5).df == 28
    for name in ("ici", "fpr_at_sensitivity"):
        assert not select(result.rows, measure=name, variant="pooled")
        assert any(name in note for note in notes)


def test_a_new_measure_is_pooled_and_compared_with_no_other_change():
    @measure("overall", POSITIVE, "Absolute error", "")
    def absolute_error(scored):
        return scored.outcome.mean(np.abs(scored.outcome.case - scored.risk))

    data, options = in_centres([15] * 20), {"risk": ["old", "new"], **BINARY}
    try:
        centres, groups = (
            riskwise.evaluate(data, **options, **{k: "centre"}) for k in ("centre", "by")
        )
    finally:
        del MEASURES["absolute_error"]

    gain = np.abs(data["case"] - data["new"]) - np.abs(data["case"] - data["old"])
    pair = {"model": "new", "versus": "old"}
    assert pooled(centres, "absolute_error", **pair).estimate == pytest.approx(gain.mean())
    gap = row(
        groups, "absolute_error", **pair, group="1", versus_group="0", variant="between-groups"
    )
    assert gap.estimate == pytest.approx(gain[15:30].mean() - gain[:15].mean())


def test_calibration_that_differs_between_centres_is_detected():
    data = in_centres([400] * 6)
    data["off"] = expit(logit(data["new"]) + data["centre"] % 2 - 0.5)

    result = riskwise.evaluate(
        data, risk=["new", "off"], **BINARY, centre="centre", measure="oe_ratio"
    )

    keys = {"term": "oe_ratio", "variant": "between-centres"}
    like, unlike = (row(result, "heterogeneity", model=m, **keys) for m in ("new", "off"))
    assert unlike.p < 1e-6 < 0.05 < like.p


def test_a_group_under_ten_is_neither_compared_nor_described():
    result = riskwise.evaluate(in_centres([9, 200, 200]), risk="new", **BINARY, by="centre")

    gaps = select(result.rows, variant="between-groups")
    assert {(gap.group, gap.versus_group) for gap in gaps} == {("2", "1")}
    tables = [b for b in blocks(result, Table) if b.header[0] == "centre"]
    assert [line for t in tables for line in t.rows if line[0] == "0"] == [["0", "9", ""]]


def test_large_centres_with_no_events_are_not_outvoted_by_two_that_agree():
    found = random_counts(np.array([0, 0, 2.8, 2.8]), np.full(4, 50.0), PoolingScale("log"))

    assert found.between > 1
    assert np.exp(found.mean) < 1.4


def test_a_new_centre_is_covered_where_small_centres_hide_their_differences():
    rng, covered = np.random.default_rng(0), []
    for _ in range(300):
        expected, true = 2 * rng.lognormal(size=30), rng.normal(0, 0.3, 130)
        ratios = rng.poisson(expected * np.exp(true[:30])) / expected
        lower, upper = random_counts(ratios, expected, PoolingScale("log")).with_doubt().prediction
        covered.append((lower < true[30:]) & (true[30:] < upper))

    assert 0.93 < np.mean(covered) < 0.99


def test_copies_of_one_centre_in_shared_clusters_tell_no_more_than_one():
    data = {name: np.tile(values, 4) for name, values in cohort(300).items()}
    data |= {"person": np.tile(np.arange(300), 4), "centre": np.repeat(np.arange(4), 300)}
    data["new"] = data["new"] * (1 - data["centre"] / 1000)

    result = riskwise.evaluate(
        data, risk="new", **BINARY, centre="centre", cluster="person", measure="oe_ratio"
    )

    one = row(result, "oe_ratio", model="new", group="0")
    assert pooled(result, "oe_ratio", model="new").se == pytest.approx(one.se, rel=0.02)


def test_a_report_gives_figures_for_the_largest_centres_and_the_size_of_all():
    options = {"risk": "new", **BINARY, "centre": "centre", "measure": "brier"}

    result = riskwise.evaluate(in_centres(range(20, 45)), **options)

    sizes, within = (b for b in blocks(result, Table) if b.header[0] == "centre")
    assert len(sizes.rows) == 25 + 3
    assert [line[0] for line in within.rows[1:-3]] == [str(c) for c in range(24, 4, -1)]


def test_a_centre_of_few_events_has_no_table_or_curve_unless_asked():
    data = in_centres([30, 400, 400, 400])

    result = riskwise.evaluate(data, risk="new", centre="centre", threshold=0.2, **TIMED)
    asked = riskwise.evaluate(data, risk="new", centre="centre", measure="bin_n", **TIMED)

    small, large = ({r.measure for r in select(result.rows, group=name)} for name in "01")
    assert {"oe_ratio", "calibration_slope", "auc", "brier", "net_benefit"} <= small
    assert {"bin_n", "bin_mean_risk", "ici", "partial_auc", "hazard_slope"} <= large - small
    assert any("under 10 expected events" in n and n.endswith(": '0'.") for n in result.notes)
    assert any("partial_auc in 1 of the 4 centres" in note for note in result.notes)
    assert select(asked.rows, group="0", measure="bin_n")


def test_a_small_centres_slope_has_the_variance_that_its_number_of_cases_allows():
    risk, case = np.linspace(0.05, 0.5, 10), np.arange(10) % 3 == 1
    scored = Scored(risk, Outcome(case, Design(weight=np.ones(10))))
    step = MEASURES["calibration_slope"].newton_step(scored, 0.0, False)

    # With a slope of 0, any three people are as likely to be the cases.
    scores = [sum(three) for three in combinations(np.log(risk / (1 - risk)), 3)]
    assert 10 * step.information == pytest.approx(np.var(scores), rel=0.011)  # 1 / n²
