"""What a model records of its data: enough to know them again, and nothing of any one person."""

import numpy as np
import polars as pl
import pytest

import riskwise
from riskwise.data.cohort import CohortSpec
from riskwise.data.people import read_people
from riskwise.validation.plan import Plan
from riskwise.validation.risk_sources import RiskSources, RiskSpec
from tests.commands.test_saved_model import OUTCOME, by_age, people
from tests.fitting import DATA
from tests.models.test_file import SAVED_2
from tests.test_combinations import population, sampled

COX = {"model": "cox", "formula": "chol + sex", **OUTCOME}


def is_own(model, data, *also, **options):
    """As `evaluate` asks it, with the columns `also` read for other models."""
    options = {"risk": {"m": model}} | (options if "event" in options else OUTCOME | options)
    spec = CohortSpec.of(options)
    sources = RiskSources.of(RiskSpec.of(options), data, spec, Plan())
    return bool(sources.own_data(read_people(data, spec, (*sources.saved["m"].columns, *also))))


@pytest.fixture(scope="module")
def model():
    return riskwise.fit(people(300), horizon=3, **COX)


def test_the_data_are_known_in_any_order_unit_and_spelling(model, tmp_path):
    same = people(300).sample(fraction=1, shuffle=True, seed=1).with_columns(other=1)
    assert is_own(model, same.select(same.columns[::-1]))
    assert is_own(model, same.with_columns(pl.col("time") * 12, pl.col("sex").str.to_uppercase()))
    assert is_own(model, by_age(same), entry="age")
    path = tmp_path / "data.csv"
    same.with_columns(pl.col("dead").cast(int)).write_csv(
        path, separator=";", decimal_comma=True, float_scientific=True, float_precision=14
    )
    model.save(tmp_path / "m.json")
    assert is_own(tmp_path / "m.json", path)


@pytest.mark.parametrize("column", ["chol", "sex", "time", "dead"])
def test_other_data_are_not_mistaken_for_them(model, column):
    assert not is_own(model, people(300).with_columns(pl.col(column).shuffle(1)))


def test_a_digest_stays_what_saved_files_hold():
    """Its arithmetic is part of the file format."""
    assert is_own(SAVED_2 / "cox.json", DATA / "fit_gbsg.csv", time="time", event="status")


def test_counted_rows_are_the_same_as_repeated_ones():
    counted = people(100).with_columns(n=pl.int_range(100) % 3 + 1)
    repeated = counted[np.repeat(np.arange(100), counted["n"])]
    assert is_own(riskwise.fit(counted, count="n", **COX), repeated)


def with_gaps(name, every):
    return pl.when(pl.int_range(pl.len()) % every > 0).then(pl.col(name))


def test_gaps_in_other_columns_do_not_hide_the_data():
    data = people(300).with_columns(marker=1.0, w=2.0)
    data = data.with_columns(with_gaps("chol", 7), with_gaps("marker", 11), with_gaps("w", 13))
    model = riskwise.fit(data, **COX)
    assert is_own(model, data, "marker")  # which leaves out more
    assert is_own(model, data.drop_nulls("chol"), "marker")
    assert is_own(riskwise.fit(data, weight="w", **COX), data)  # which keeps more
    assert not is_own(model, data.with_columns(pl.col("dead").shuffle(1)), "marker")


def test_a_recalibrated_model_knows_both_of_its_cohorts(model):
    updated = riskwise.recalibrate(model, people(300, 1), horizon=2, **OUTCOME)
    assert [is_own(updated, people(300, seed)) for seed in range(3)] == [True, True, False]


def test_an_imputed_model_knows_each_imputation_and_the_data_before_them():
    original = people(300).with_columns(with_gaps("chol", 7))
    each = [original.with_columns(pl.col("chol").fill_null(200 + 9 * k), m=k) for k in (1, 2, 3)]
    model = riskwise.fit(pl.concat(each[:2]), imputation="m", **COX)
    assert all(is_own(model, data) for data in (*each, original))
    assert not is_own(model, people(300, 1))


def test_start_stop_rows_are_known_as_one_row_for_each_person():
    whole = people(300).with_columns(id=pl.int_range(300), start=0.0)
    half = pl.col("time") / 2
    split = pl.concat([whole.with_columns(time=half, dead=False), whole.with_columns(start=half)])
    assert is_own(riskwise.fit(split, entry="start", id="id", **COX), whole)


def test_matched_sets_are_known_as_their_people():
    data, options = sampled("nested", "censored", population())
    for_fit = {key: value for key, value in options.items() if not key.startswith("own_")}
    assert is_own(riskwise.fit(data, model="cox", formula="x", **for_fit), data, **options)


def test_the_summary_is_rounded_and_shows_no_rare_level():
    site = ["a"] * 58 + ["b"] * 26 + ["c"] * 12 + ["d"] * 4
    data = {"x": [1.0, 2.23456] * 50, "site": site, "case": [0, 0, 1, 1] * 25}
    summary = riskwise.fit(
        data, model="logistic", formula="x + site", event="case"
    ).model.scope.summary
    assert (summary.people, summary.events) == (100, 50)
    assert (summary.means, summary.sds) == ({"x": 1.62}, {"x": 0.62})
    # Beside the share of c, that of d could be had by subtraction.
    assert summary.shares == {"site": {"a": 0.58, "b": 0.26}}


def test_nothing_is_recorded_of_fewer_than_ten_people():
    few = {"x": [1, 2, 3, 4, 5, 6, 7, 8, 9], "case": [0, 1, 0, 0, 1, 0, 1, 1, 0]}
    scope = riskwise.fit(few, model="logistic", formula="x", event="case").model.scope
    assert (scope.digests, scope.summary) == ((), None)
