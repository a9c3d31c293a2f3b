import numpy as np
import pytest

import riskwise
from riskwise.data.formulas.encoding import learn_encoding
from riskwise.data.formulas.formula import parse_formula
from riskwise.data.formulas.patterns import written_out
from riskwise.data.table import Table
from riskwise.errors import DataError

TABLE = Table.of({"x": [0, 1, 4, None], "y": [2, 2, 3, 3], "sex": ["male", "Female", None, "male"]})
NAN = np.nan


def encoded(text, table=TABLE):
    return learn_encoding(parse_formula(text), table, np.ones(len(table)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("min(x, 2)", [0, 1, 2, NAN]),
        ("max(y, x, 2.5)", [2.5, 2.5, 4, NAN]),
        ("ifelse(x > 0, log2(x), -1)", [-1, 0, 2, NAN]),
        ("ifelse(y == 2, x, 7)", [0, 1, 7, 7]),
        ("ifelse(y > 2, 0, ifelse(x, 1 / x, 9))", [9, 1, 0, 0]),
        ('I(sex == "male")', [1, 0, NAN, 1]),
        ("I('female' != sex)", [1, 0, NAN, 1]),
        ('ifelse(sex == "female", y, -y)', [-2, 2, NAN, -3]),
    ],
)
def test_a_term_has_its_value(text, expected):
    np.testing.assert_array_equal(encoded(text).matrix(TABLE)[:, 0], expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("min(x)", "two or more"),
        ("ifelse(x, 1)", "takes a test"),
        ("ifelse(y > 1, log(x), 0)", "row 1: 0 leaves log"),
        ('ifelse(x > 1, "a", "b")', "cannot be used inside"),
        ('I(sex > "male")', "cannot be used inside"),
        ('I(sex == "M")', "no level 'M'"),
        ('y + I(y == "2")', "as a number, and compares it with text"),
        ('columns("x*")', "fitted to a table"),
    ],
)
def test_a_bad_term_is_refused(text, message):
    with pytest.raises(DataError, match=message):
        encoded(text).matrix(TABLE)


def test_new_data_in_another_coding_are_not_taken_for_the_other_level():
    with pytest.raises(DataError, match="'M' is not a category"):
        encoded('I(sex == "male")').matrix(Table.of({"sex": ["M"]}))


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ('z + columns("*")', ("z", "a", "b c")),
        ("columns('*'):z", ("a:z", "b c:z")),
        ('(z + log(columns("*") + 1))', ("z", "log(a + 1)", "log(`b c` + 1)")),
        ('`columns("*")`', ('columns("*")',)),
    ],
)
def test_a_pattern_is_written_out(text, terms):
    assert parse_formula(written_out(text, lambda pattern: ["a", "b c"])).terms == terms


@pytest.fixture
def people():
    random = np.random.default_rng(1)
    data = {name: random.normal(size=200) for name in ("p_2", "other", "p_1")}
    return data | {"p_event": random.integers(0, 2, 200), "p_weight": random.uniform(1, 2, 200)}


def test_a_pattern_takes_the_tables_order_and_no_outcome_or_design(people):
    options = {"model": "logistic", "event": "P_event", "weight": "p_weight"}
    found = riskwise.fit(people, formula='columns("p_*")', **options)

    assert found.rows == riskwise.fit(people, formula="p_2 + p_1", **options).rows
    assert found.model.columns == ("p_2", "p_1")
    assert 'columns("p_*")' in str(found.call)


def test_compare_takes_patterns(people):
    options = {
        "model": "logistic",
        "event": "p_event",
        "repeats": 1,
        "resamples": 20,
        "old": "other",
    }
    found = riskwise.compare(people, new='other + columns("p_?")', **options)

    assert found.rows == riskwise.compare(people, new="other + p_2 + p_1", **options).rows


def test_a_pattern_that_matches_nothing_is_refused(people):
    with pytest.raises(DataError, match="matches no column"):
        riskwise.fit(people, model="logistic", event="p_event", formula='columns("p_e*")')


def test_a_wide_table_is_encoded_but_not_fitted_without_a_penalty():
    x = np.random.default_rng(2).normal(size=(2100, 8))
    data = {f"p{k}": column for k, column in enumerate(x)}
    table = Table.of(data)

    np.testing.assert_array_equal(encoded(" + ".join(data), table).matrix(table), x.T)
    with pytest.raises(DataError, match="2,100 is over the limit"):
        riskwise.fit(data | {"y": [0, 1] * 4}, model="logistic", event="y", formula='columns("*")')
