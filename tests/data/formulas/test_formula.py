from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from riskwise.data.formulas.encoding import learn_encoding
from riskwise.data.formulas.formula import parse_formula
from riskwise.data.formulas.knots import default_knots
from riskwise.data.formulas.standardise import standardise
from riskwise.data.table import Table, read_table
from riskwise.errors import DataError

TABLE = Table.of(
    {
        "x": [1, 2, 3],
        "größe.cm": [0, 4, 9],
        "a b": [5, 2.5, 5],
        "g": ["b", "a", "c"],
        "s": list("uvu"),
    }
)


def encoded(text, table=TABLE):
    return learn_encoding(parse_formula(text), table, np.ones(len(table)))


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("1", {}),
        ("~ 1 + x + x", {"x": [1, 2, 3]}),
        ("sqrt(größe.cm) + `a b`", {"sqrt(größe.cm)": [0, 2, 3], "a b": [5, 2.5, 5]}),
        ("log2(x*x-x+2)", {"log2(x * x - x + 2)": [1, 2, 3]}),
        ("I(-x**2/2)", {"I(-x^2 / 2)": [-0.5, -2, -4.5]}),
        ("I(2^x^2 - (x - 1))", {"I(2^x^2 - (x - 1))": [2, 15, 510]}),
        ("I(x >= 2)", {"I(x >= 2)": [0, 1, 1]}),
        ("I(1<x<=2)", {"I(1 < x <= 2)": [0, 1, 0]}),
        ("I(3 > x + 0 >= 1 > 0)", {"I(3 > x + 0 >= 1 > 0)": [1, 1, 0]}),
        ("I((1 < x) < 1)", {"I((1 < x) < 1)": [1, 0, 0]}),
        ("factor(g, 'B')", {"g[a]": [0, 1, 0], "g[c]": [0, 0, 1]}),
        ("factor(x, 3) + C(x)", {"x[1]": [1, 0, 0], "x[2]": [0, 1, 0]}),
        ("g", {"g[b]": [1, 0, 0], "g[c]": [0, 0, 1]}),
        ("C(x)", {"x[2]": [0, 1, 0], "x[3]": [0, 0, 1]}),
        ("x * s + s:x", {"x": [1, 2, 3], "s[v]": [0, 1, 0], "x:s[v]": [0, 2, 0]}),
        ("s:x", {"s[u]:x": [1, 0, 3], "s[v]:x": [0, 2, 0]}),  # as R's model.matrix(~ s:x)
        ("(x + `a b`):größe.cm", {"x:größe.cm": [0, 8, 27], "a b:größe.cm": [0, 10, 45]}),
    ],
)
def test_names_and_values(text, columns):
    encoding = encoded(text)
    assert dict(zip(encoding.names, encoding.matrix(TABLE).T.tolist(), strict=True)) == columns


def test_strata_offsets_and_ranges():
    encoding = encoded("x + strata(s) + offset(2 * x)")
    new = Table.of({"x": [0, 2, None], "s": ["V", "u", None]})
    assert encoding.stratum_names == ("s=u", "s=v")
    assert encoding.strata(new).tolist() == [1, 0, -1]
    np.testing.assert_array_equal(encoding.offset(new), [0, 4, np.nan])
    assert encoding.outside_range(new)["x"].tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ x", "--event"),
        ("x - 1", "at '-'"),
        ("x^2", r"I\(age\^2\)"),
        ("x +", "ends too soon"),
        ("__import__('os')", "no function '__import__'"),
        ("log(größe.cm)", "row 1: 0 leaves log"),
        ("log(g)", "'b' is not a number"),
        ("x:offset(x)", "interaction"),
        ("I(1 < x > 2)", "one way"),
        ('factor(g, "z")', "no level 'z'"),
        ("factor(g, a)", "quotation marks"),
        ('log(x + "a")', "inside"),
        ("log(rcs(x))", "inside"),
        ("x + factor(x)", "both"),
        ("rcs(x, 2)", "knots"),
        ("(" * 500 + "x" + ")" * 500, "limit"),
        ("I(" + "x+" * 2000 + "x)", "limit"),
        ("*".join(f"x{i}" for i in range(40)), "limit"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_formula_is_refused(text, message):
    with pytest.raises(DataError, match=message):
        encoded(text).matrix(TABLE)


@pytest.mark.parametrize(
    ("text", "new", "message"),
    [
        ("g", {"g": ["a", "z"]}, "row 2: 'z' is not a category"),
        ("g", {"g": [1, 2]}, "'g', data row 1: 1 is not a category"),
        ("x", {"x": ["a", "b"]}, "'x', data row 1: 'a' is not a number"),
    ],
)
def test_new_data_must_be_like_the_fit(text, new, message):
    with pytest.raises(DataError, match=message):
        encoded(text).matrix(Table.of(new))


def test_a_stray_word_does_not_make_a_category():
    with pytest.raises(DataError, match="row 3: '<18'"):
        encoded("x", Table.of({"x": ["20", "30", "<18"]}))


def test_labelled_codes_are_categories_and_partly_labelled_ones_need_a_choice():
    def labelled(labels):
        return replace(TABLE, columns={"x": replace(TABLE.columns["x"], labels=labels)})

    assert encoded("x", labelled({1: "white", 2: "black", 3: "other"})).names == (
        "x[black]",
        "x[other]",
    )
    assert encoded("x", Table.of({"x": pd.Series([1, 2], dtype="category")})).names == ("x[2]",)
    assert encoded("x", Table.of({"x": ["No", "Yes"]})).names == ("x",)
    assert encoded("I(x)", labelled({3: "unknown"})).names == ("I(x)",)
    with pytest.raises(DataError, match=r"factor\(x\)"):
        encoded("x", labelled({3: "unknown"}))


def test_splines_match_hmisc():
    # Hmisc::rcspline.eval(x, nk = k, knots.only = TRUE)
    gbsg = read_table(Path(__file__).parents[2] / "reference/data/fit_gbsg.csv", ["age", "nodes"])
    assert encoded("rcs(age, 3) + rcs(nodes, 5)", gbsg).knots == {
        "rcs(age)": (40, 53, 65),
        "rcs(nodes)": (1, 2, 3, 6, 16),
    }
    small = default_knots("x", np.sqrt(np.arange(1.0, 61)), np.ones(60), 4)
    assert small == pytest.approx([2.23606797750, 4.65267173712, 6.27284306108, 7.48331477355])
    # rcspline.eval(c(5, 2.5), knots = c(1, 2, 4, 8), inclx = TRUE)
    basis = encoded("rcs(`a b`, [1, 2, 4, 8])").matrix(TABLE)[:2]
    expected = [[5, 1.2704081632653, 0.52040816326531], [2.5, 0.0688775510204, 0.00255102040816]]
    assert basis == pytest.approx(np.array(expected))


@pytest.mark.parametrize("rows", [20, 200])
def test_counts_give_the_knots_of_repeated_rows(rows):
    rng = np.random.default_rng(1)
    x, count = rng.normal(size=rows), rng.integers(1, 5, rows)
    repeated = np.repeat(x, count)
    assert default_knots("x", x, count * 1.0, 4) == default_knots(
        "x", repeated, np.ones(count.sum()), 4
    )


def test_standardising_names_the_column_at_fault():
    a, b, c = np.random.default_rng(0).normal(size=(3, 30))
    scaled = standardise(np.column_stack([a * 1e9, b]), np.ones(30), "ab").matrix
    assert scaled[:, 0] == pytest.approx((a - a.mean()) / a.std())
    with pytest.raises(DataError, match=r"'d' is redundant: it is collinear with 'a', 'c'\."):
        standardise(np.column_stack([a, b, c, a - 2 * c + 1]), np.ones(30), "abcd")
    with pytest.raises(DataError, match="'b' is constant"):
        standardise(np.column_stack([a, np.full(30, 0.1)]), np.ones(30), "ab")
