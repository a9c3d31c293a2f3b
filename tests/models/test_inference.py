"""What `infer` adds to any kind: limits from the one policy, and methods from what ran."""

import numpy as np
import polars as pl
import pytest

import riskwise
from riskwise.rows import select
from tests.fitting import figures, two_causes

PEOPLE = two_causes(600).with_columns(ward=np.arange(600) % 8, case=pl.col("status") == 1)
TIMED = {"event": "status", "time": "time"}
T_ON_7 = 2.364624


def test_a_weibull_shape_has_students_limits_in_few_clusters():
    fitted = riskwise.fit(PEOPLE, model="weibull", formula="x", cluster="ward", **TIMED)
    shape = select(fitted.rows, measure="shape")[0]
    assert np.log(shape.upper / shape.estimate) == pytest.approx(T_ON_7 * shape.se / shape.estimate)


def test_cumulative_coefficients_have_students_limits_in_few_clusters():
    fitted = riskwise.fit(PEOPLE, model="aalen", formula="x", cluster="ward", **TIMED)
    row = select(fitted.rows, measure="cumulative_coefficient")[0]
    assert row.upper - row.estimate == pytest.approx(T_ON_7 * row.se)


def test_one_curve_for_everyone_has_students_limits_in_few_clusters():
    fitted = riskwise.fit(PEOPLE, model="nonparametric", cluster="ward", **TIMED)
    assert set(figures(fitted, "risk", "interval_df")) == {7}


def test_identical_imputations_keep_a_negative_cumulative_coefficient():
    stacked = pl.concat(PEOPLE.with_columns(imp=k) for k in (1, 2))
    one, pooled = (
        figures(
            riskwise.fit(data, model="aalen", formula="z", **TIMED, **more),
            "cumulative_coefficient",
        )
        for data, more in ((PEOPLE, {}), (stacked, {"imputation": "imp"}))
    )
    assert one.min() < 0
    assert pooled == pytest.approx(one)


@pytest.mark.parametrize(
    ("options", "said", "unsaid"),
    [
        ({"model": "cox"}, "maximum likelihood, with no selection", "Student"),
        ({"model": "cox", "cluster": "ward"}, "t on 7 degrees", "maximum likelihood"),
        ({"model": "nonparametric", "cluster": "ward"}, "t on 7 degrees", "shrinkage"),
    ],
)
def test_the_methods_say_what_ran(options, said, unsaid, tmp_path):
    riskwise.fit(PEOPLE, formula="z", report=tmp_path / "fit.html", **TIMED, **options)
    page = (tmp_path / "fit.html").read_text(encoding="utf-8")
    assert said in page
    assert unsaid not in page
    assert "How the columns were read" in page


def test_the_summary_says_how_the_outcome_was_read():
    summary = " ".join(repr(riskwise.fit(PEOPLE, model="cox", formula="x", **TIMED)).split())
    assert f"1 is the event ({PEOPLE['case'].sum()})" in summary
