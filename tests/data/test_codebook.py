"""Labels and units from a codebook, or from a Stata or SPSS file."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import riskwise

BOOK = """Column;Label;Unit;Values
AGE;Age at entry;years;
sex;Sex;;"0 = Male; 1.0 = Female"
died;Death in hospital;;
name;Who;;"7 = Ann Smith"
"""


@pytest.fixture
def people():
    random = np.random.default_rng(3)
    columns = {"age": random.normal(60, 9, 200), "sex": random.integers(0, 2, 200)}
    return pd.DataFrame({**columns, "died": random.integers(0, 2, 200), "name": np.arange(200)})


def fit(people, **options):
    return riskwise.fit(people, model="logistic", event="died", formula="age + sex", **options)


def test_a_saved_model_keeps_the_labels_of_its_own_columns_alone(people, tmp_path):
    (book := tmp_path / "book.csv").write_text(BOOK)
    fit(people, codebook=book, cluster="name", save=tmp_path / "model.json")

    model = riskwise.load(tmp_path / "model.json")
    assert model.labels.titled("age") == "Age at entry, years"
    assert model.labels.level("sex", "1") == "Female"
    assert model.scope.outcome == "Death in hospital"
    assert "Smith" not in (tmp_path / "model.json").read_text()


def test_labels_change_no_number(people, tmp_path):
    (book := tmp_path / "book.csv").write_text(BOOK)
    assert fit(people, codebook=book).rows == fit(people).rows


@pytest.mark.parametrize(
    ("ending", "write"), [("dta", pyreadstat.write_dta), ("sav", pyreadstat.write_sav)]
)
def test_a_codebook_goes_over_a_files_own_labels(people, tmp_path, ending, write):
    labels = {"sex": {0: "Man", 1: "Woman"}, "died": {0: "Alive", 1: "Dead"}}
    path = tmp_path / f"people.{ending}"
    write(people, path, column_labels={"age": "Age", "sex": "Gender"}, variable_value_labels=labels)
    book = pd.DataFrame({"column": ["age"], "label": ["Age at entry"]})

    model = fit(path, codebook=book, cause=1, censored=0).model
    assert model.labels.names == {"age": "Age at entry", "sex": "Gender"}
    assert model.labels.level("sex", "1") == "Woman"
    assert model.scope.outcome == "Dead"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("variable,label\nage,Age\n", "no column 'column'"),
        ("column,title\nage,Age\n", "needs one of: label"),
        ("column,label\nage,Age\nage,Years\n", "2 columns are named 'age'"),
        ("column,values\nsex,0 = No; 0 = Yes\n", "Name each code once"),
        ("column,values\nsex,male; female\n", "Name each code once"),
    ],
)
def test_a_faulty_codebook_is_refused(people, tmp_path, text, message):
    (book := tmp_path / "book.csv").write_text(text)
    with pytest.raises(riskwise.DataError, match=f"--codebook: .*{message}"):
        fit(people, codebook=book)
