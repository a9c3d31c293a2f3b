"""New data are read as the fit's were."""

from dataclasses import replace

import numpy as np
import pytest

from riskwise.data.formulas.encoding import learn_encoding, levels_in
from riskwise.data.formulas.formula import parse_formula
from riskwise.data.table import Table, read_batches
from riskwise.errors import DataError

WORDS, SPSS = ["Yes", "No"], ([1, 2], {1: "Yes", 2: "No"})


def table(cells):
    values, labels = cells if isinstance(cells, tuple) else (cells, None)
    made = Table.of({"x": values})
    return (
        replace(made, columns={"x": replace(made.columns["x"], labels=labels)}) if labels else made
    )


def learnt(formula, cells):
    data = table(cells)
    return learn_encoding(parse_formula(formula), data, np.ones(len(data)))


@pytest.mark.parametrize(
    ("formula", "fit", "new", "last_column"),
    [
        ("x", WORDS, SPSS, [1, 0]),
        ("x", WORDS, ([1, 2], {1: "no", 2: "yes"}), [0, 1]),
        ("x", WORDS, ([0, 1], {0: "Yes", 1: "No"}), [1, 0]),
        ("x", WORDS, ["Y", "N"], [1, 0]),
        ("I(x)", ([1, 2], {1: "mild", 2: "bad"}), ["Bad", "mild"], [2, 1]),
        ("x", [0, 1], SPSS, [1, 0]),
        ("x", SPSS, ["TRUE", "FALSE"], [0, 1]),
        ("x", SPSS, ([1, 2], {1: "No", 2: "Yes"}), [1, 0]),
        ("x", ["N", "Y"], SPSS, [1, 0]),
        ("I(x)", SPSS, WORDS, [1, 2]),
        ("I(x)", ([1, 2], {1: "mild", 2: "bad"}), ([1, 2], {1: "Bad", 2: "Mild"}), [2, 1]),
        ("factor(x)", [0, 1], SPSS, [1, 0]),
        ("factor(x)", [1, 2], ([2, 1], {1: "Colon", 2: "Rectum"}), [1, 0]),
        ("x", ["20%", "70%"], [0.45, 0.3], [0.45, 0.3]),
        ("x", [20, 70], ["45%", "1%"], [45, 1]),
        ("x", [0.2, 0.7], ["45%"], [0.45]),
        ("factor(x)", ["0A", "01", "02"], ["02", "01"], [1, 0]),
        ("factor(x)", [1, 2], ["02", "01"], [1, 0]),
        ("x", ["I", "II"], ["ii", "i"], [1, 0]),
        ("x", ["II", "Ii", "ii"], ["ii", "II"], [1, 0]),
        ("x", ["Ant", "Inf"], ["Inf"], [1]),
    ],
)
def test_the_same_meaning_gives_the_same_number(formula, fit, new, last_column):
    assert learnt(formula, fit).matrix(table(new))[:, -1].tolist() == last_column


@pytest.mark.parametrize(
    ("formula", "fit", "new", "message"),
    [
        ("x", WORDS, [1, 2], "row 2: 2 is neither Yes"),
        ("x", WORDS, ([1, 9], {1: "Yes", 2: "No", 9: "Refused"}), "row 2: 9 has none"),
        ("x", WORDS, ["Yes", "?"], r"row 2: '\?' is neither Yes nor No.*--na"),
        ("x", SPSS, [1, 0], "not a category"),
        ("x", [1, 2], WORDS, "stands for Yes or No"),
        ("factor(x)", [1, 2], ["Yes"], "not a category"),
        ("factor(x)", [1, 2], ([1], {1: "0"}), "not a category"),
        ("x", ["20%", "70%"], [45], "no % sign"),
        ("x", ["0%", "90%"], [0.8], "no % sign"),
        ("factor(x)", ["1.1", "1.10", "A"], ["1.10"], "not a category"),
    ],
)
def test_a_doubtful_meaning_is_refused(formula, fit, new, message):
    with pytest.raises(DataError, match=message):
        learnt(formula, fit).matrix(table(new))


def test_strata_offsets_and_ranges_are_read_alike():
    assert learnt("strata(x)", ["01", "02", "3A"]).strata(table([2, 1])).tolist() == [1, 0]
    assert learnt("offset(x)", WORDS).offset(table(SPSS)).tolist() == [1, 0]
    assert not learnt("x", [20, 70]).outside_range(table(["45%"]))["x"].any()


@pytest.mark.parametrize(
    ("formula", "fit", "gaps"),
    [("x", [1, 2], [0, 0, 1, 1, 1, 1]), ("factor(x)", ["1", "X", "Unknown"], [0, 0, 0, 0, 1, 1])],
)
@pytest.mark.parametrize("rows", [1, 2, 6])
def test_batches_agree_on_what_is_a_gap(formula, fit, gaps, rows):
    new = {"x": ["1", "1", "Unknown", "Unknown", "?", "?"]}
    batches = read_batches(new, ["x"], rows=rows, levels=levels_in([learnt(formula, fit)]))
    assert np.concatenate([batch.gaps("x") for batch in batches]).tolist() == gaps


def test_an_encoding_of_format_1_keeps_its_levels_and_columns():
    old = replace(learnt("x", ["a", "b"]), levels={"x": ("?", "II", "ii")}, readings={})
    assert old.matrix(table(["ii", "?", "II"])).tolist() == [[0, 1], [0, 0], [1, 0]]


def test_a_chain_in_format_1_is_refused():
    old = replace(learnt("I(1 <= x < 2)", [1, 2]), readings={})
    with pytest.raises(DataError, match="Make it again"):
        old.matrix(table([1]))
