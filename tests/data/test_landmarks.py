"""`--landmark`: against R on sets built by hand, and on rows small enough to follow."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import riskwise
from riskwise import DataError
from riskwise.data.cohort import CohortSpec, read_cohort
from riskwise.rows import find

PBC = pl.read_csv(Path(__file__).parents[2] / "examples/pbc_visits.csv")
SCORED = PBC.with_columns(risk=pl.col("bili") / (pl.col("bili") + 10))
VISITS = {"id": "id", "entry": "start", "time": "stop", "event": "status", "cause": 1}
AT = VISITS | {"horizon": 3, "landmark": [1, 2, 3, 4]}
FORMULA = "log(bili) + albumin + age + strata(landmark)"


def by_hand(data, landmarks):
    ordered = data.sort("id", "start").with_columns(pl.col("status").last().over("id"))
    ordered = ordered.with_columns(end=pl.col("stop").max().over("id"))
    return pl.concat(
        ordered.filter(pl.col("start") <= at, pl.col("stop") > at).with_columns(
            landmark=pl.lit(float(at)), left=(pl.col("end") - at).round(10)
        )
        for at in landmarks
    )


def records(rows, landmark):
    data = pl.DataFrame(rows, ["id", "start", "stop", "status", "x"], orient="row", strict=False)
    cohort = read_cohort(data, CohortSpec.of(AT | {"landmark": landmark}), ["x"])
    table, events = cohort.table, cohort.events
    columns = (*map(table.numbers, ("id", "landmark", "x")), events.time, events.status)
    return sorted(zip(*columns, strict=True)), cohort


@pytest.fixture(scope="module")
def fitted():
    return riskwise.fit(PBC, model="cox", formula=FORMULA, **AT)


def test_a_stacked_fit_is_that_of_coxph_clustered_by_person(fitted):
    # survival 3.8: coxph(Surv(pmin(left, 3), died by 3) ~ FORMULA, by_hand, cluster = id)
    expected = {
        "log(bili)": (1.1646293300, 0.10415731046),
        "albumin": (-0.7389694960, 0.26597153589),
        "age": (0.0478166801, 0.01248613237),
    }
    for term, (value, se) in expected.items():
        row = find(fitted.rows, "coefficient", term=term, cause="1")
        # R leaves out the factor for the number of clusters.
        assert (row.estimate, row.se) == pytest.approx((value, se * (290 / 289) ** 0.5), rel=1e-6)
    assert find(fitted.rows, "n").estimate == 1038
    assert find(fitted.rows, "events", cause="1").estimate == 181
    assert "1,038 records, which come from 290 people" in " ".join(fitted.notes)


def test_one_landmark_is_judged_as_by_risk_regression():
    rows = riskwise.evaluate(SCORED, risk="risk", censoring="1", **AT | {"landmark": 2}).rows
    # riskRegression 2026.03: Score(Hist(left, status) ~ 1, times = 3, cause = 1)
    for name, value, se in (("auc", 0.863446904, 0.025016), ("brier", 0.1140558185, 0.011930)):
        row = find(rows, name, model="risk", horizon=3)
        assert row.estimate == pytest.approx(value, rel=1e-7)
        assert row.se == pytest.approx(se, rel=0.01)
    assert find(rows, "n", horizon=3).estimate == 278


def test_which_row_holds_and_how_follow_up_ends():
    rows = [
        *[(1, 2, 5, 1, 11), (1, 0, 2, 0, 10)],  # a visit at the landmark counts
        *[(2, 0, 2.1, 0, 20), (2, 2.1, 4, 2, 21)],  # a later one does not
        (3, 0, 2, 1, 30),  # an event at the landmark is past
        (4, 2.5, 6, 1, 40),  # enters later
        *[(5, 0, 1, 0, 50), (5, 3, 6, 1, 51)],  # is away at the landmark
        *[(6, 0, 3, 0, 60), (6, 4, 6, 1, 61)],  # is away after it
        *[(7, 0, 1, 0, 70), (7, 1, 6, 0, None)],  # the latest value is unknown
        *[(8, 0, 3, 0, 80), (8, 3, 3, 1, None)],  # dies on the day of a visit
        *[(9, 0, 3, 0, 90), (9, 3, 5, None, 91)],  # the last outcome is unknown
    ]
    found, cohort = records(rows, 2)
    assert found == [
        *[(1, 2, 11, 3, 1), (2, 2, 20, 2, 2), (6, 2, 60, 1, 0)],
        *[(8, 2, 80, 1, 1), (9, 2, 90, 1, 0)],
    ]
    assert (cohort.flow.read, cohort.flow.analysed, cohort.flow.noun) == (9, 5, "people")
    assert cohort.flow.left_out == (("no follow-up past the landmark", 3), ("a gap in 'x'", 1))
    assert "first break after the landmark (2 of 5)" in " ".join(cohort.notes)
    assert (7, 0.5, 70, 5.5, 0) in records(rows, [0.5, 2])[0]


def test_dates_count_from_each_persons_first():
    days = SCORED.with_columns((pl.col("start", "stop") * 365.25).round())
    dates = days.with_columns(
        (pl.col("start", "stop") + pl.col("id") * 7).cast(pl.Int32).cast(pl.Date)
    )
    given = {"risk": "risk", "measure": "auc"}
    one = riskwise.evaluate(dates, time_unit="years", **given, **AT | {"landmark": 2})
    other = riskwise.evaluate(days, **given, **VISITS, landmark=730.5, horizon=1095.75)
    assert one.rows[0].estimate == pytest.approx(other.rows[0].estimate)


@pytest.mark.parametrize("design", [{}, {"weight": "w"}, {"weight": "w", "cluster": "site"}])
@pytest.mark.parametrize("model", ["weibull", "fine-gray"])
def test_any_kind_and_survey_equals_the_stacked_rows(model, design):
    data = PBC.with_columns(w=1 + pl.col("id") % 3, site=pl.col("id") % 40)
    given = {"model": model, "formula": "log(bili) * landmark", "horizon": 3}
    ours = riskwise.fit(data.sample(fraction=1, shuffle=True, seed=1), **given | AT, **design)
    plain = {"time": "left", "event": "status", "cause": 1, "cluster": "id"} | design
    stacked = riskwise.fit(by_hand(data, AT["landmark"]), **given, **plain)
    for one, other in zip(ours.rows, stacked.rows, strict=True):
        assert (one.estimate, one.se or 0) == pytest.approx((other.estimate, other.se or 0), 1e-5)


def test_censoring_is_estimated_within_each_landmark():
    given = {"risk": "risk", "measure": ["n", "observed_risk"], "censoring": "1"}
    each = [riskwise.evaluate(SCORED, **given, **AT | {"landmark": at}).rows for at in (1, 8)]
    sizes, risks = np.array([[row.estimate for row in rows] for rows in each]).T
    both = riskwise.evaluate(SCORED, **given, **AT | {"landmark": [1, 8]}).rows
    overall = find(both, "observed_risk", horizon=3).estimate
    assert overall == pytest.approx(np.average(risks, weights=sizes), rel=1e-10)


def test_a_saved_model_knows_its_landmarks_horizon_and_data(fitted, tmp_path):
    fitted.save(tmp_path / "m.json")
    model = riskwise.load(tmp_path / "m.json")
    with pytest.raises(DataError, match="landmark"):
        riskwise.predict(model, PBC, horizon=3)
    with pytest.raises(DataError, match="reaches outside"):
        riskwise.predict(model, PBC.with_columns(landmark=2), horizon=4)
    for data, own in ((PBC, True), (PBC.filter(pl.col("id") > 20), False)):
        judged = riskwise.evaluate(data, risk=model, measure="auc", **AT | {"landmark": 2})
        assert bool(judged.study.parts[0].replicates.apparent) == own


def test_landmarks_in_another_unit_are_refused():
    model = riskwise.fit(PBC, model="cox", formula="age + landmark", time_unit="years", **AT)
    with pytest.raises(DataError, match="landmarks are in years"):
        riskwise.predict(model, {"age": [50], "landmark": [3]}, horizon=12, time_unit="months")


@pytest.mark.parametrize(("clock", "start"), [("model", {"age": "landmark"}), ("entry", {})])
def test_another_model_meets_a_landmark_as_late_entry(clock, start):
    first = {"time": "left", "event": "status", "cause": 1}
    model = riskwise.fit(by_hand(PBC, [0]), model="cox", formula="log(bili)", **first)
    given = {"risk": {"m": model}, "measure": "mean_risk", **AT, "landmark": 4}
    with pytest.raises(DataError, match="--landmark can be read in two ways"):
        riskwise.evaluate(PBC, **given)
    risks = riskwise.predict(model, by_hand(PBC, [4]), horizon=3, **start).table()["estimate"]
    assert riskwise.evaluate(PBC, clock=clock, **given).rows[0].estimate == pytest.approx(
        risks.mean()
    )


def test_compare_fits_to_the_horizon_and_keeps_a_person_in_one_fold(fitted):
    few = {"repeats": 1, "folds": 2, "resamples": 20, "workers": 1, "measure": "auc"}
    result = riskwise.compare(
        PBC, model="cox", old="age + strata(landmark)", new=FORMULA, **few, **AT
    )
    ours = find(result.contest.fits["new"].rows, "coefficient", term="albumin", cause="1")
    assert ours.estimate == pytest.approx(-0.7389694960, rel=1e-6)
    cohort = result.study.cohort
    assert len(set(zip(cohort.design.units, cohort.table.numbers("id"), strict=True))) == 290


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        ({}, {"id": None}, "--landmark needs --id"),
        ({}, {"horizon": None}, "--landmark needs --horizon"),
        ({}, {"subcohort": "sex"}, "--landmark cannot be used with --subcohort"),
        ({}, {"landmark": 40}, "Nobody is at risk at --landmark 40"),
        ({}, {"landmark": -1}, "at least 0"),
        ({"landmark": 1}, {}, "Rename it"),
        ({"start": pl.col("start") + 1e-5}, {}, "start after the same person's previous row"),
        ({"start": pl.col("start") / 2}, {}, "overlap"),
        ({"site": pl.col("start") > 1}, {"cluster": "site"}, "more than one cluster"),
    ],
)
def test_refusals(change, flags, message):
    given = {name: value for name, value in (AT | flags).items() if value is not None}
    with pytest.raises(DataError, match=message):
        riskwise.fit(PBC.with_columns(**change), model="cox", formula="age", **given)


def test_each_landmark_is_a_group_and_a_few_peoples_records_are_withheld():
    data = SCORED.with_columns(few=pl.col("id").is_in([2, 6, 7, 8]).cast(pl.String))
    given = {"risk": "risk", "measure": ["n", "auc"], "censoring": "1"}
    rows = riskwise.evaluate(data, **given, **AT).rows
    assert find(rows, "auc", model="risk", horizon=3, group="2").estimate == pytest.approx(
        0.863446904
    )
    rows = riskwise.evaluate(data, by="few", **given | {"measure": ["n", "mean_risk"]}, **AT).rows
    (size,) = (row for row in rows if row.group == "few: true")
    assert (size.measure, size.estimate) == ("n", 16)
