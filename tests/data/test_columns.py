"""Gaps, categories, outcomes and times, as files really have them."""

import numpy as np
import polars as pl
import pytest

import riskwise
from riskwise.cli.main import main
from riskwise.data.cohort import CohortSpec, read_cohort
from riskwise.data.follow_up import read_follow_up
from riskwise.data.formats import sources
from riskwise.data.formulas.encoding import learn_encoding
from riskwise.data.formulas.formula import parse_formula
from riskwise.data.meanings import Coded, meanings_of
from riskwise.data.specs import FileSpec, OutcomeSpec
from riskwise.data.status import read_status
from riskwise.data.table import Table, read_batches, read_table
from riskwise.data.ties import tied, tied_to
from riskwise.errors import DataError
from riskwise.reports import meanings as report


def read(cells, **options):
    return read_table({"x": cells}, ["x"], FileSpec.of(options))


@pytest.mark.parametrize("mark", ["?", "--", "'--", "-", "[Not Available]", "#REF!", "Unknown"])
@pytest.mark.parametrize(("cell", "value"), [("1.5", 1.5), ("1,5", 1.5), ("5 %", 0.05)])
def test_a_mark_among_numbers_is_a_gap_and_is_said(mark, cell, value):
    table = read([mark, cell, mark]).take(np.array([1, 2]))
    np.testing.assert_array_equal(table.numbers("x"), [value, np.nan])
    assert table.notes == (f"In column 'x', {mark!r} is taken as a gap.",)


@pytest.mark.parametrize("word", ["<0.01", "None", "ND", "pending"])
def test_other_words_never_make_gaps_or_categories_of_numbers(word):
    table = read([word] * 9 + ["1", "2", "3", "4"])
    with pytest.raises(DataError, match="is not a number"):
        learn_encoding(parse_formula("x"), table, np.ones(13))


@pytest.mark.parametrize("mark", ["?", "--", "-", "[Not Evaluated]", "#DIV/0!"])
def test_a_sign_among_categories_needs_na(mark):
    with pytest.raises(DataError, match=r"row 2.*--na"):
        read(["a", mark, "b"]).categories("x")
    assert read(["a", mark, "b"], na=mark).categories("x").levels == ("a", "b")


@pytest.mark.parametrize("na", [999, "999.0", "x = 999", "X=999", {"x": 999}, ["?", "999"]])
@pytest.mark.parametrize("cells", [[1, 999], [1.0, 999.0], ["1", " 999"], ["1,0", "999,0"]])
def test_na_takes_codes(na, cells):
    assert read(cells, na=na).gaps("x").tolist() == [False, True]


def test_na_keeps_to_its_column_and_spares_identifiers():
    data = {"id": [9, 1], "x": [9, 1], "y": [9, 1]}
    assert not read_table(data, ["x"], FileSpec.of({"na": "y = 9"})).gaps("x").any()
    table = read_table(data, ["id", "x"], FileSpec.of({"na": 9}), identifiers=["id"])
    assert (table.gaps("id").sum(), table.gaps("x").sum()) == (0, 1)
    with pytest.raises(DataError, match="no column 'z'"):
        read_table(data, ["x"], FileSpec.of({"na": "z = 9"}))


def test_na_on_the_command_line(tmp_path, capsys):
    (path := tmp_path / "a.csv").write_text("x,y\n" + "1,0\n2,1\n1,1\n2,0\n-9,1\n3,9\n" * 5)
    words = ["fit", str(path), "--model", "logistic", "--formula", "x", "--event", "y"]
    assert main([*words, "--na", "-9", "--na", "y = 9", "--na=--"]) == 0
    assert "20 people" in capsys.readouterr().out


@pytest.mark.parametrize(
    "levels",
    [
        ("1", "2", "3", "X"),
        ("Ant", "Inf", "NAT"),
        ("+", "-"),
        ("<=20", "20-50", ">50"),
        ("<5", "5", "5 to 9", "10+"),
        ("Under 40", "40-59", "over 59", "Other"),
        ("age < 9", "age 9-10", "age ≥ 11"),
        ("(-Inf,-2]", "(-2,5]", "(5,100]", "(100,Inf]"),
        ("<900", "900-1,999", "2,000-9,999", "10,000+"),
        ("COVID-2", "COVID-19"),
    ],
)
def test_levels_and_their_order(levels):
    assert read(levels[::-1]).categories("x").levels == levels


def test_roman_numerals_have_no_case_and_a_categorical_keeps_its_order():
    assert read(["II", "ii", "II", "Ii", "I"]).categories("x").levels == ("I", "II")
    found = read(pl.Series(["1", "2", "3"], dtype=pl.Enum(["3", "1", "2"]))).categories("x")
    assert (found.levels, found.codes.tolist()) == (("3", "1", "2"), [1, 2, 0])


def test_pieces_of_a_file_agree(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 64)
    (path := tmp_path / "a.tsv").write_text("x\ty\n" + "01\t0,5\n" * 50 + "3A\t1.234\n01\t2\n" * 25)
    assert read_table(path, ["x"]).categories("x").levels == ("01", "3A")
    assert list(read_batches(path, ["y"], rows=50))[1].numbers("y")[0] == 1234


def status(cells, name="y", **options):
    return read_status(
        Table.of({name: cells}), OutcomeSpec.of(options, event=name), competing=True
    )[0].tolist()


@pytest.mark.parametrize("name", ["CNSR", "OS_CNSR", "is_censored", "isCensored", "cens", "alive"])
def test_a_name_that_says_that_1_is_no_event_needs_cause(name):
    with pytest.raises(DataError, match="--cause"):
        status([0, 1], name)
    assert (status([0, 1], name, cause=0), status([0, 1], name, cause=1)) == ([1, 0], [0, 1])


@pytest.mark.parametrize("name", ["uncensored", "not_censored", "dead_or_alive", "alive_dead"])
def test_other_names_do_not(name):
    assert status([0, 1], name) == [0, 1]


def test_censored_repeats():
    assert status([0, 1, 2, 3], cause=0, censored=[1, 3]) == [1, 0, 2, 0]
    assert status(["a", "d", "Unknown"], cause="d", censored=["a", "unknown"]) == [0, 1, 0]


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ([0, 1, 0.617], {}, "row 3: 0.617 is not a code"),
        ([0, 1, 2], {"censored": [0, 3]}, "not --censored 3"),
        ([0, 1, 2], {"cause": 0}, "both event and no event"),
        (["a", "d", "Unknown"], {"cause": "d", "censored": "a"}, "--na"),
        (["0", "1", "?"], {"censored": [0, "?"]}, "is a gap"),
    ],
)
def test_a_doubtful_outcome_is_refused(cells, options, message):
    with pytest.raises(DataError, match=message):
        status(cells, **options)


def test_differences_of_ages_are_tied_with_each_other_and_the_horizon():
    rng = np.random.default_rng(0)
    age, exact = rng.integers(400, 800, 300) / 10, rng.integers(1, 51, 300) / 10
    noisy = (age + exact).round(1) - age
    assert (noisy != exact).any()
    people = {"risk": rng.random(300), "y": rng.random(300) < 0.4}
    one, other = (
        riskwise.evaluate(people | {"t": t}, risk="risk", event="y", time="t", horizon=3.3).rows
        for t in (exact, noisy)
    )
    assert [row.estimate for row in one] == [row.estimate for row in other]


def test_only_rounding_makes_a_tie():
    third = 1 / 3
    entry, time = tied(np.array([third + 1e-15, np.nan]), np.array([third, 5 - 1e-14, 1e30]))
    np.testing.assert_array_equal([*entry, *time], [third, np.nan, third, 5, 1e30])
    assert tied_to(np.array([third, 2]), np.array([third - 1e-15, 3])).tolist() == [third, 3]
    continuous = np.random.default_rng(0).exponential(size=100_000)
    np.testing.assert_array_equal(tied(continuous)[0], continuous)


def follow_up(entry, time, **options):
    table = Table.of({"a": entry, "b": time})
    return read_follow_up(table, OutcomeSpec.of({"entry": "a", "time": "b", **options}, event="y"))[
        1
    ].tolist()


@pytest.mark.parametrize(
    ("entry", "time"),
    [(20151231, 20160201), (31122015, 1022016), ("12312015", "02012016"), (20151231, "2016-02-01")],
)
def test_dates_in_digits_alone_are_dates(entry, time):
    assert follow_up([entry], [time], time_unit="days") == [32]
    with pytest.raises(DataError, match="dates"):
        follow_up([entry], [time])


@pytest.mark.parametrize("unit", ["years", "months", "days"])
@pytest.mark.parametrize(("entry", "time"), [(43831, 43900), (201512, 201602)])
def test_other_numbers_for_dates_are_refused(unit, entry, time):
    with pytest.raises(DataError, match="date"):
        follow_up([entry], [time], time_unit=unit)


def test_calendar_years_are_times():
    assert follow_up([2015.5], [2019], time_unit="years") == [2019]


def test_the_report_says_how_each_column_was_read():
    people = {
        "died": ["Yes", "No", "No", "Yes"],
        "age": ["50.5", "?", "61.25", None],
        "ef": ["40%", "50%", "60%", "70%"],
        "site": ["b", "c", "a", "a"],
    }
    formula = parse_formula('age + ef + factor(site, "b")')
    cohort = read_cohort(people, CohortSpec.of({"event": "died"}), formula.columns)
    encoding = learn_encoding(formula, cohort.table, cohort.design.weight)
    found = meanings_of(cohort.table, [encoding], outcome=Coded("died", cohort.events.status))
    assert report.table(found).rows == [
        ["died", "Outcome", "1 = Yes is the event (1); 0 = No is no event (1)", "0"],
        ["age", "Number", "", "2 (1 marked ?)"],
        ["ef", "Percentage", "45% is 0.45", "0"],
        ["site", "Category", "b (reference), a", "0"],
    ]
    assert "Categories: site (reference b). Gaps: age 2" in report.paragraph(found).text
