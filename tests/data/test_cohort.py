import datetime

import numpy as np
import pytest

from riskwise.data.cohort import CohortSpec, read_cohort
from riskwise.data.people import as_weighted_sample
from riskwise.errors import DataError


def read(columns=(), **given):
    """A list is a column, named as its flag is; anything else is an option."""
    data = {name: value for name, value in given.items() if isinstance(value, list)}
    options = given | {name: name for name in data}
    return read_cohort(
        data, CohortSpec.of({k: v for k, v in options.items() if k not in columns}), columns
    )


@pytest.mark.parametrize(
    ("event", "options", "status"),
    [
        (["no", "YES", "No"], {}, [0, 1, 0]),
        ([1, 2, 1], {"cause": "2.0", "censored": 1}, [0, 1, 0]),
        (["Relapse", "alive ", "dead"], {"cause": "relapse", "censored": "Alive"}, [1, 0, 2]),
        ([0, 1, 2], {"cause": 2}, [0, 2, 1]),
        ([1, 2, 1], {"censored": 0}, [1, 2, 1]),
    ],
)
def test_outcome_codes(event, options, status):
    assert read(event=event, time=[1, 2, 3], **options).events.status.tolist() == status


def test_gaps_and_competing_codes_are_counted_in_people():
    cohort = read(
        ["x"], event=[0, 1, 9, 2, 1], time=[1] * 5, count=[5, 0, 2, 7, 3], x=[1, 1, 1, None, 1]
    )
    assert (cohort.flow.read, cohort.flow.left_out) == (17, (("a gap in 'x'", 7),))
    assert (cohort.design.people, cohort.events.causes) == (10, ("1", "9"))
    assert "9 (2)" in cohort.notes[-1]


@pytest.mark.parametrize(
    ("entry", "time", "options"),
    [
        ("2020-02-01", "2020-03-02 00:00:00", {}),
        ("01.02.2020", "02MAR2020", {}),
        ("Feb 1, 2020", "2 March 2020", {}),
        ("01/02/2020", "02/03/2020", {"date_order": "dmy"}),
        ("1/2/2020 1:00 PM", "2/1/2020 13:00", {"date_order": "mdy"}),
        ("1/4/2020", "1/5/2020", {"date_order": "dmy"}),
        ("3/31/2020", "4/30/2020", {}),
        (datetime.date(2020, 2, 1), datetime.datetime(2020, 3, 2), {}),
    ],
)
def test_follow_up_from_dates(entry, time, options):
    events = read(event=[1], entry=[entry], time=[time], time_unit="years", **options).events
    assert events.entry is None
    assert events.time == pytest.approx([30 / 365.25])


def test_intervals_of_one_person_share_an_origin_and_a_cluster():
    cohort = read(
        id=["a", "a", "b"],
        event=[0, 1, 0],
        entry=["2020-01-01", "2020-01-11", "2021-01-01"],
        time=["2020-01-11", "2020-01-31", "2021-01-06"],
        time_unit="days",
    )
    assert (cohort.events.entry.tolist(), cohort.events.time.tolist()) == ([0, 10, 0], [10, 30, 5])
    assert (cohort.flow.analysed, cohort.design.people, cohort.design.weighted) == (2, 2, False)
    assert cohort.design.units.tolist() == [0, 0, 1]


def test_case_cohort_weights_stand_for_the_cohort_despite_gaps():
    cohort = read(
        ["x"],
        event=[1, 1, 0, 0, 0],
        subcohort=[0, 1, 1, 1, 1],
        cohort_size=102,
        x=[1, None, 1, 1, None],
    )
    assert cohort.design.weight.tolist() == [2, 50, 50]


SETS = {"matched_set": [1, 1, 2, 2], "event": [1, 0, 1, 0], "time": [1, 1, 2, 2]}
OWN = {"at_risk": [11, 11, 6, 6], "id": list("abcd"), "own_time": [1, 1.5, 2, 3]}


def test_samuelsen_weights():
    sample = as_weighted_sample(read(**SETS, **OWN, own_event=[1, 2, 1, 0]))
    # b could be drawn once, from 10. d could be drawn from 10 and from 5: 1 - 0.9 × 0.8.
    assert sample.design.weight == pytest.approx([1, 10, 1, 1 / 0.28])
    assert sample.events.status.tolist() == [1, 2, 1, 0]
    with pytest.raises(DataError, match="--own-time"):
        as_weighted_sample(read(**SETS))
    with pytest.raises(DataError, match="row 4 has the event, but is the case of no set"):
        as_weighted_sample(read(**SETS, **OWN, own_event=[1, 0, 1, 1]))


def test_a_set_goes_with_its_case_unless_absolute_risk_depends_on_it():
    sets = {key: [*cells, *cells[:2]] for key, cells in SETS.items()}
    sets |= {"matched_set": [1, 1, 2, 2, 3, 3], "x": [None, 1, 1, 1, 1, 1]}
    assert read(["x"], **sets).table.row_numbers.tolist() == [3, 4, 5, 6]
    with pytest.raises(DataError, match="case has a gap"):
        read(["x"], **sets, at_risk=[9] * 6)


DATES = {"event": [1], "time_unit": "days"}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"event": [1, 2]}, "'1', '2', with no 0.*--censored"),
        ({"event": [0, 1, 9]}, "row 3: 9 is a third value"),
        (
            {"event": ["dead", "alive"], "cause": "dead", "censored": "alvie"},
            "not --censored alvie",
        ),
        ({"event": [0, 1], "cause": 2}, "not --cause 2"),
        ({"event": [None, None]}, "Nobody is left"),
        ({"event": [1], "entry": [3], "time": [2]}, "3 is after the end"),
        ({"event": [1], "entry": [3]}, "--entry needs --time"),
        (DATES | {"entry": ["01/02/2020"], "time": ["03/04/2020"]}, "--date-order"),
        (DATES | {"entry": ["13/02/2020"], "time": ["03/14/2020"]}, "is not a date"),
        (DATES | {"entry": ["13/02/20"], "time": ["14/03/20"]}, "four digits"),
        ({"event": [1], "entry": ["2020-01-01"], "time": ["2020-01-02"]}, "--time-unit"),
        ({"event": [1, 0], "count": [1, 1.5]}, "row 2: 1.5 is not a whole"),
        ({"event": [1, 0], "weight": [1, -1]}, "negative"),
        ({"event": [1, 0, 0], "strata": list("aab")}, "'b' is a stratum with one cluster"),
        ({"event": [1, 0], "time": [1, 2], "prevalence": 0.1}, "cannot be used with --time"),
        ({"event": [1, 0, 0], "subcohort": [0, 1, 1], "cohort_size": 2}, "at least the 3"),
        ({"event": [1, 0, 0], "subcohort": [0, 1, 0], "cohort_size": 9}, "row 3.*outside"),
        (SETS | {"event": [1, 0, 0, 0]}, "2 is a matched set with no case"),
        (SETS | {"time": [1, 1, 2, 3]}, "2 is a matched set whose rows differ in 'time'"),
        (SETS | {"at_risk": [9, 8, 7, 7]}, "1 is a matched set whose rows differ in 'at_risk'"),
        (SETS | {"at_risk": [9, 9, 1, 1]}, "more rows than"),
        ({"event": [0, 1], "id": [1, 1], "entry": [0, 1], "time": [2, 3]}, "overlap"),
        ({"event": [1, 0], "id": [1, 1], "entry": [0, 2], "time": [2, 3]}, "after an event"),
        ({"event": [1, 0], "id": [1, 1]}, "several rows"),
    ],
)
def test_a_doubtful_cohort_is_refused(given, message):
    with pytest.raises(DataError, match=message):
        read(**given)


def test_taking_rows_keeps_the_parts_together():
    part = read(**SETS, at_risk=[9, 9, 7, 7]).take(np.array([2, 3]))
    assert part.table.row_numbers.tolist() == [3, 4]
    assert (part.events.time.tolist(), part.matched.at_risk.tolist()) == ([2, 2], [7, 7])
