"""Each quick way to judge many people gives what the plain way does."""

import numpy as np
import pytest

import riskwise
from riskwise.errors import Undefined
from riskwise.inference import arrays, precision
from riskwise.inference.arrays import edges_passed, quantiles
from riskwise.inference.design import Design
from riskwise.inference.links import logit
from riskwise.measures import discrimination
from riskwise.measures.calibration import calibration_intercept, calibration_slope, hazard_slope
from riskwise.measures.concordance import harrell_c
from riskwise.measures.decisions import relative_utility
from riskwise.measures.subjects import Group, Scored, ranks
from riskwise.outcomes import cox_censoring, totals
from riskwise.outcomes.censoring import GroupedCensoring
from riskwise.outcomes.cox_censoring import CoxCensoring
from riskwise.outcomes.outcome import Censored, CensoredAtRandom, Everyone, Outcome
from riskwise.outcomes.timeline import Timeline
from riskwise.solvers.logistic import fit_logistic
from riskwise.validation import predictions
from tests.cohorts import HORIZON, cohort


def followed(n, *, counted=False, **how):
    data = cohort(n, **how)
    count = np.random.default_rng(1).integers(1, 4, n) * 1.0 if counted else None
    design = Design(weight=np.ones(n) if count is None else count, count=count)
    return data, Timeline.until(HORIZON, data["time"], data["status"]), design


def as_if_large(monkeypatch):
    for module in (arrays, precision):
        monkeypatch.setattr(module, "LARGE", 2000)


def in_periods(data, timeline, design):
    x, third = np.column_stack([data["x"], data["marker"]]), (timeline.times.size - 1) // 3
    return CoxCensoring(timeline, design, x, starts=(0, third, 2 * third), ridge=1.0)


def wrongly(data, timeline, design):
    return CoxCensoring(timeline, design, data["marker"][:, None])


def in_groups(data, timeline, design):
    return GroupedCensoring(timeline, design.weight, np.digitize(data["x"], [-1, 0, 1, 2]))


def test_the_share_of_a_model_with_periods_is_the_derivative_in_each_weight():
    data, timeline, design = followed(150, dropout=0.2, dependence=0.5, step=0.25)

    def mean_under(weight):
        design = Design(weight=weight, weighted=True)
        outcome = Censored(timeline, design, in_periods(data, timeline, design))
        return outcome.mean(outcome.case * data["new"])

    direction = np.random.default_rng(2).standard_normal(150)
    up, down = (mean_under(np.exp(step * direction)).value for step in (1e-4, -1e-4))
    assert mean_under(design.weight).influence @ direction == pytest.approx((up - down) / 2e-4)


@pytest.mark.parametrize("model", [in_periods, wrongly, in_groups])
@pytest.mark.parametrize(
    "how",
    [
        {"dropout": 0.2, "dependence": 1.0},
        {"dropout": 0.6, "dependence": 0.2, "step": 0.01},
        {"dropout": 0.3, "dependence": 0.5, "step": 1, "counted": True},
    ],
    ids=["distinct", "heavy", "yearly"],
)
def test_totals_give_the_estimates_and_errors_of_the_people(model, how):
    data, timeline, design = followed(20_000, **how)
    people = Censored(timeline, design, model(data, timeline, design))
    labels = [np.digitize(data[name], [0.03, 0.1, 0.2, 0.4, 0.6, 0.9]) for name in ("old", "new")]
    few = totals.as_totals(people, labels)

    def figures(groups):
        old, new = groups
        for figure in (
            lambda: new.risk,
            lambda: old.rest.risk,
            lambda: new.noncases,
            lambda: new.cases - old.cases,
            lambda: old.cases / old.outcome.risk,
        ):
            try:
                found = figure()
                yield found.value, found.step, old.outcome.design.se(found.influence)
            except Undefined:
                yield np.nan, np.nan, np.nan

    for cut in range(6):
        plain = np.array([*figures([Group(label > cut, people) for label in labels])])
        quick = np.array([*figures([Group(label > cut, outcome) for outcome, label in few])])
        np.testing.assert_allclose(quick[:, :2], plain[:, :2], atol=1e-12)
        np.testing.assert_allclose(quick[:, 2], plain[:, 2], rtol=0.003)


def test_a_decision_curve_from_totals_has_the_rows_of_one_without(monkeypatch):
    data = cohort(20_000, dropout=0.1, dependence=0.6)
    asked = {"risk": ["old", "new"], "event": "status", "time": "time", "horizon": HORIZON}
    asked |= {"threshold": [step / 10 for step in range(1, 10)], "measure": ["net_benefit", "npv"]}
    as_if_large(monkeypatch)
    quick = riskwise.evaluate(data, **asked).rows
    monkeypatch.undo()
    monkeypatch.setattr(totals, "_FEWEST_ROWS", np.inf)
    plain = riskwise.evaluate(data, **asked).rows

    assert [row.key for row in quick] == [row.key for row in plain]
    assert [row.se for row in quick] != [row.se for row in plain]
    for one, other in zip(quick, plain, strict=True):
        assert one.estimate == pytest.approx(other.estimate, abs=1e-12)
        assert one.se == pytest.approx(other.se, rel=0.003)


@pytest.mark.parametrize(
    "how",
    [
        {"dropout": 0.2, "dependence": 1.0},
        {"dropout": 1.0, "dependence": 0.3},
        {"dropout": 0.3, "dependence": 0.5, "counted": True},
    ],
    ids=["strong", "few left", "counted"],
)
def test_errors_from_short_runs_of_times_are_those_of_every_time(monkeypatch, how):
    data, timeline, design = followed(40_000, **how)
    quick = Censored(timeline, design, in_periods(data, timeline, design))
    monkeypatch.setattr(cox_censoring, "_MANY_SLOTS", np.inf)
    plain = Censored(timeline, design, in_periods(data, timeline, design))
    assert quick.censoring.timeline.times.size < timeline.times.size / 2

    def figures(outcome):
        groups = (data["new"] > cut for cut in (0, 0.05, 0.2, 0.5))
        found = (
            *map(outcome.observed_risk, groups),
            calibration_slope(Scored(data["old"], outcome)),
        )
        return np.array([(one.value, design.se(one.influence)) for one in found]).T

    (values, errors), expected = figures(quick), figures(plain)
    np.testing.assert_array_equal(values, expected[0])
    np.testing.assert_allclose(errors, expected[1], rtol=1e-3)


def test_treating_everyone_in_one_row_is_treating_each():
    data, timeline, design = followed(300, counted=True)
    people = Censored(timeline, design, in_periods(data, timeline, design))

    def figures(outcome):
        found = relative_utility(Group(np.ones(outcome.case.size, bool), outcome), 0.1)
        return found.value, found.step, outcome.design.se(found.influence)

    assert figures(Everyone(people)) == pytest.approx(figures(people), abs=1e-12)


def test_runs_of_events_and_of_censoring_change_no_risk_or_weight():
    data, timeline, design = followed(6000, counted=True)
    quick, plain = (CensoredAtRandom(timeline, design, in_runs=runs) for runs in (True, False))
    assert quick.runs.times.size < timeline.times.size / 2

    def same(one, other):
        assert one.value == pytest.approx(other.value, abs=1e-13)
        np.testing.assert_allclose(one.influence, other.influence, atol=1e-13)

    same(quick.mean(quick.case * data["new"]), plain.mean(plain.case * data["new"]))
    for members in (None, data["new"] > 0.2, data["new"] > 0.7):
        same(quick.observed_risk(members), plain.observed_risk(members))


def test_points_on_the_roc_curve_are_those_of_a_table_of_every_risk(monkeypatch):
    data, timeline, design = followed(400, counted=True)
    outcome = CensoredAtRandom(timeline, design)

    def influences():
        scored = Scored(data["new"].round(3), outcome)
        measures = discrimination.sensitivity_at_fpr, discrimination.fpr_at_sensitivity
        found = (
            measure(scored, rate)
            for measure in (*measures, discrimination.partial_auc)
            for rate in (0.05, 0.3, 0.62, 0.9)
        )
        return [np.append(one.influence, one.value) for one in found]

    quick = influences()
    monkeypatch.setattr(Scored, "levels", property(ranks))
    np.testing.assert_allclose(quick, influences(), atol=1e-12)


def test_concordance_from_a_deep_tree_is_that_of_every_pair():
    data, timeline, design = followed(2500, step=0.05)
    risk, time, status = data["new"].round(4), data["time"], data["status"]
    case = (status == 1) & (time <= HORIZON)
    later = (time > time[:, None]) | ((time == time[:, None]) & ~case)
    pairs = case[:, None] * (later | ((status == 2) & (time <= HORIZON)))
    scores = (np.sign(risk[:, None] - risk) + 1) / 2
    value = scores[pairs].mean()
    gaps = pairs * (scores - value) / pairs.sum()

    found = harrell_c(Scored(risk, CensoredAtRandom(timeline, design)))

    assert found.value == pytest.approx(value, abs=1e-12)
    np.testing.assert_allclose(found.influence, gaps.sum(axis=0) + gaps.sum(axis=1), atol=1e-12)


def test_a_start_from_bins_ends_at_the_fit_to_everyone():
    data = cohort(70_000)
    case, weight, x = data["case"] == 1, np.ones(70_000), logit(data["old"])
    scored = Scored(data["old"], Outcome(case, Design(weight=weight)))
    level = fit_logistic(weight[:, None], case, weight, offset=x)
    line = fit_logistic(np.column_stack([weight, x]), case, weight)

    for found, fit in ((calibration_intercept(scored), level), (calibration_slope(scored), line)):
        assert found.value == pytest.approx(fit.coefficients[-1], abs=1e-9)
        last = np.eye(fit.coefficients.size)[-1]
        np.testing.assert_allclose(found.influence, fit.influence(last), rtol=1e-4, atol=1e-9)


def test_quantiles_and_bands_of_many_tied_values():
    values, levels = np.random.default_rng(0).random(20_000).round(2), np.arange(11) / 10
    expected = np.quantile(values, levels * (1 - 1e-9), method="inverted_cdf")
    assert (quantiles(values, np.full(20_000, 2.0), levels) == expected).all()
    assert (edges_passed(levels, values) == np.digitize(values, levels)).all()


def test_scores_kept_in_single_precision_give_the_same_errors(monkeypatch):
    data = cohort(3000)
    asked = {"risk": ["old", "new"], "event": "case", "measure": ["ici", "e90"]}
    plain = riskwise.evaluate(data, **asked).rows
    as_if_large(monkeypatch)
    for one, other in zip(riskwise.evaluate(data, **asked).rows, plain, strict=True):
        assert one.estimate == other.estimate
        assert one.se == pytest.approx(other.se, rel=1e-4)


@pytest.mark.parametrize("how", [{"step": 0.25}, {"dropout": 0.1, "dependence": 0.6, "step": 0.05}])
def test_people_in_order_of_exit_and_in_single_precision_give_the_same_rows(monkeypatch, how):
    data = cohort(12_000, **how)
    asked = {"risk": ["old", "new"], "event": "status", "time": "time", "threshold": 0.2}
    as_if_large(monkeypatch)
    quick = riskwise.evaluate(data, horizon=[HORIZON, 2], **asked)
    assert quick.study.parts[0].sample.outcome.timeline._bins.starts is not None
    monkeypatch.undo()
    monkeypatch.setattr(predictions, "BLOCK", np.inf)
    plain = riskwise.evaluate(data, horizon=[HORIZON, 2], **asked)
    assert plain.study.parts[0].sample.outcome.timeline._bins.starts is None

    assert [row.key for row in quick.rows] == [row.key for row in plain.rows]
    for one, other in zip(quick.rows, plain.rows, strict=True):
        assert (one.se or 0) == pytest.approx(other.se or 0, rel=1e-5)
        if not one.df:  # a test statistic is made of errors
            assert one.estimate == pytest.approx(other.estimate, abs=1e-9, rel=1e-9)


@pytest.mark.parametrize("how", [{}, {"dropout": 0.1, "dependence": 0.6}])
def test_single_precision_loses_no_difference_between_nearly_equal_models(monkeypatch, how):
    data = cohort(5000, **how)
    data["old"] = data["new"].round(7)
    asked = {"risk": ["old", "new"], "event": "status", "time": "time", "horizon": HORIZON}
    plain = riskwise.evaluate(data, **asked).rows
    as_if_large(monkeypatch)
    for one, other in zip(riskwise.evaluate(data, **asked).rows, plain, strict=True):
        assert (one.se or 0) == pytest.approx(other.se or 0, rel=1e-3, abs=1e-14)


def test_a_bad_risk_is_named_by_its_first_row_in_the_file_and_not_in_time():
    data = cohort(9000)
    data["new"][[5, 8000]], data["time"][[5, 8000]] = 7, (4, 0.01)
    with pytest.raises(riskwise.DataError, match="data row 6:"):
        riskwise.evaluate(data, risk="new", event="status", time="time", horizon=HORIZON)


@pytest.mark.parametrize("columns", [(), (3,)])
def test_bins_in_runs_add_up_and_spread_as_single_rows_do(columns):
    rng = np.random.default_rng(0)
    index = rng.integers(0, 30, 200).repeat(rng.integers(1, 200, 200))
    values, table = rng.random((index.size, *columns)), rng.random((40, *columns))
    expected = np.zeros_like(table)
    np.add.at(expected, index, values)

    bins = arrays.Bins(index)

    assert bins.starts is not None
    np.testing.assert_allclose(bins.totals(values, 40), expected, rtol=1e-12)
    np.testing.assert_array_equal(bins.spread(table), table[index])


def test_a_long_last_run_adds_up_as_single_rows_do():
    rng = np.random.default_rng(0)
    index = np.append(rng.integers(0, 30, 9000), np.full(5000, 7))
    values, bins = rng.random(index.size), arrays.Bins(index)
    assert bins.last_run >= 5000
    np.testing.assert_allclose(bins.totals(values, 30), np.bincount(index, values), rtol=1e-12)


def test_an_error_in_single_precision_holds_in_millions_of_people():
    influence = np.full(size := 4_000_000, 0.1, np.float32)
    design = Design(weight=np.broadcast_to(1.0, size))
    assert design.se(influence) == pytest.approx(0.1 * np.sqrt(size), rel=1e-5)


@pytest.mark.parametrize("competing", [0.03, 0])
def test_runs_between_cases_change_no_hazard_slope(monkeypatch, competing):
    data, timeline, design = followed(6000, counted=True, dropout=0.3, competing=competing)
    scored = Scored(data["new"], CensoredAtRandom(timeline, design))
    assert timeline.in_runs(cases_apart=True).times.size < timeline.times.size / 2
    quick = hazard_slope(scored)
    monkeypatch.setattr(Timeline, "in_runs", lambda self, cases_apart: self)
    plain = hazard_slope(scored)
    assert quick.value == pytest.approx(plain.value, abs=1e-10)
    np.testing.assert_allclose(quick.influence, plain.influence, atol=1e-12)
