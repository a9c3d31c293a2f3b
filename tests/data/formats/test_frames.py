import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import riskwise
from riskwise.data.table import Table, read_table
from riskwise.errors import DataError

ORDER = ["low", "mid", "high"]


@pytest.mark.parametrize(
    "column",
    [
        [1, None, 0],
        [True, None, False],
        ["Yes", "", "NO"],
        np.array([1, "NA", 0.0], dtype=object),
        np.ma.array([1, 9, 0], mask=[0, 1, 0]),
        pd.Series([1, None, 0], dtype="Int64", index=[7, 3, 3]),
        pd.Series([True, None, False], dtype="boolean"),
        pd.Series([1, None, 0], dtype="float64[pyarrow]"),
        pd.Series(["1", None, "0"], dtype="string"),
        pd.Series([1, None, 0], dtype="category"),
        pd.Series([1, pd.NA, 0], dtype=object),
        pa.chunked_array([[1], [None, 0]]),
        pl.Series([1, None, 0], dtype=pl.UInt8),
    ],
)
def test_every_type_gives_the_same_numbers(column):
    np.testing.assert_array_equal(Table.of({"x": column}).numbers("x"), [1, np.nan, 0])


@pytest.mark.parametrize("kind", [pd.DataFrame, pa.table])
def test_results_go_back_to_the_kind_that_came_in(kind):
    source = kind({"x": [1.0], "unused": [[1, 2]]})
    assert type(read_table(source, ["x"]).like_input(pl.DataFrame({"a": [1]}))) is type(source)


def test_a_result_can_take_the_index_of_its_rows():
    source = pd.DataFrame([[1, 0, 0]] * 3, index=["c", "a", "b"], columns=["x", "twice", "twice"])
    like_input = read_table(source, ["x"]).like_input
    result = pl.DataFrame({"risk": [0.1, 0.2]})
    assert like_input(result, np.array([2, 0]))["risk"].to_dict() == {"b": 0.1, "c": 0.2}
    assert like_input(result).index.tolist() == [0, 1]


@pytest.mark.parametrize("kind", [pl.DataFrame, pl.LazyFrame, pa.record_batch])
def test_other_kinds_of_table(kind):
    assert read_table(kind({"x": [1.0, 2.0]}), ["x"]).numbers("x").tolist() == [1, 2]


@pytest.mark.parametrize("source", [[1, 2], np.ones((2, 2)), pd.Series([1]), None])
def test_what_is_no_table_is_refused(source):
    with pytest.raises(DataError, match="must be a path"):
        read_table(source, ["x"])


def test_floats_are_not_copied():
    x = np.arange(5.0)
    assert np.shares_memory(Table.of({"x": x}).numbers("x"), x)


@pytest.mark.parametrize(
    ("column", "levels"),
    [
        (["10", "2", "5"], ("2", "5", "10")),
        (["T10", "t2", "T1"], ("T1", "t2", "T10")),
        (["South", "south ", "South.", "Ｓouth", "South"], ("South",)),
        (["Sév", "Se\u0301v", "Sév"], ("Sév",)),
        (["AA", "Aa", "aa"], ("AA", "Aa", "aa")),
        (["None", "null", "NA"], ("None", "null")),
        (pl.Series(["high", "low"], dtype=pl.Enum(ORDER)), ("low", "high")),
        (pd.Series(pd.Categorical(["high", "low"], ORDER, ordered=True)), ("low", "high")),
        (pd.Series(pd.Categorical(["high", "low"], ORDER)), ("low", "high")),
        (pd.Series(["T10", "T2"], dtype="category"), ("T2", "T10")),
        (pa.array(["b", "a"]).dictionary_encode(), ("a", "b")),
        (pa.array(pd.Categorical(["high", "low"], ORDER, ordered=True)), ("low", "high")),
    ],
)
def test_the_order_and_identity_of_categories(column, levels):
    assert Table.of({"x": column}).categories("x").levels == levels


def test_an_identifier_is_not_a_category():
    with pytest.raises(DataError, match=r"'id': 1,000 is over the limit"):
        Table.of({"id": [f"p{i}" for i in range(1000)]}).categories("id")


@pytest.mark.parametrize("percent", [False, True])
def test_a_percent_sign_divides_once(percent):
    assert Table.of({"r": ["5.6%", "0"]}).risks("r", percent=percent).tolist() == [0.056, 0]


def test_a_refusal_names_the_row_of_the_source():
    with pytest.raises(DataError, match=r"data row 3: 20 is not a risk .* --percent"):
        Table.of({"r": [0.1, 0.2, 20]}).take(np.array([2, 0])).risks("r")


def test_an_unordered_categorical_is_no_order_of_risk():
    group = pd.Categorical(ORDER * 10, ["mid", "low", "high"])
    data = pd.DataFrame({"old": group, "new": group[::-1], "y": [0, 1] * 15})
    with pytest.raises(DataError, match="no known order"):
        riskwise.reclassify(data, old="old", new="new", event="y")
