import numpy as np
import polars as pl
import pytest

import riskwise
from riskwise.errors import DataError
from tests.fitting import data, figures, two_causes

ESTIMATE = {"model": "nonparametric", "time": "time", "event": "status"}


def predicted(fit, people, **options):
    return riskwise.predict(fit, people, **options).table()["estimate", "se"].to_numpy().T


def test_grays_test_is_cmprsk_with_and_without_ties():
    # cuminc(time, status, group)$Tests
    mgus = data("mgus2").with_columns(group="male")
    coarse = mgus.with_columns(
        time=(pl.col("time") / 24).ceil(), group=1 * (pl.col("age") > 60) + (pl.col("age") > 75)
    )
    tiny = {
        "time": [1, 2, 2, 3, 4, 5, 1, 2, 3, 3, 6, 7],
        "status": [1, 1, 2, 0, 1, 2, 2, 1, 1, 0, 1, 0],
        "group": [1] * 6 + [2] * 6,
    }
    for people, expected in [
        (data("melanoma").with_columns(group="ulcer"), [26.1207190334, 0.1586620384]),
        (mgus, [1.072887225, 10.696404931]),
        (coarse, [4.624606617, 274.178219699]),
        (tiny, [0.3555271243, 0.2552074559]),
    ]:
        fit = riskwise.fit(people, formula="group", **ESTIMATE)
        assert figures(fit, "gray_test") == pytest.approx(expected)


def test_grays_test_under_a_design_ignores_the_size_of_the_weights():
    """With equal weights and equal groups, its variance estimates the same thing as Gray's."""
    people = two_causes(4000).with_columns(group=np.arange(4000) % 3, w=50.0)
    plain = riskwise.fit(people, formula="group", **ESTIMATE)
    weighted = riskwise.fit(people, formula="group", weight="w", **ESTIMATE)
    assert figures(weighted, "gray_test") == pytest.approx(figures(plain, "gray_test"), rel=0.05)


def test_late_entry_by_group_is_survfit():
    # survfit(Surv(age, age + time/12, factor(status)) ~ male, start.time = 70.01), at 80.01;
    # and the same of status == 1 alone
    people = data("mgus2").with_columns(time=(pl.col("age") + pl.col("time") / 12).round(8))
    fit = riskwise.fit(people, formula="male", entry="age", **ESTIMATE)
    ask = {"people": {"male": [0, 1], "age": [70.01, 70.01]}, "age": "age", "horizon": 10}
    risk, se = predicted(fit, **ask)
    assert risk == pytest.approx([0.100432302, 0.090281125])
    assert se == pytest.approx([0.0200887103, 0.0182411761], rel=0.01)
    pure = [[0.124837155, 0.1229665], [0.0239778376, 0.0235232844]]
    assert predicted(fit, **ask, pure=True) == pytest.approx(np.array(pure))


def test_sampling_weights_are_survfit():
    # survfit(Surv(time, factor(status)) ~ 1, weights = 1 + (status == 2) + male)
    people = data("mgus2").with_columns(w=1 + (pl.col("status") == 2) + pl.col("male"))
    fit = riskwise.fit(people, weight="w", exact=True, **ESTIMATE)
    risk, se = predicted(fit, {"anyone": [1]}, horizon=[60, 101])
    assert risk == pytest.approx([0.0234625435, 0.039635389])
    assert se == pytest.approx([0.00359245029, 0.0047554926], rel=0.02)


def test_risks_of_nothing_and_of_certainty_have_intervals():
    people = {"time": [1, 2, 3, 4] * 2, "status": [1] * 4 + [0] * 4, "arm": [*"aaaabbbb"]}
    fit = riskwise.fit(people, formula="arm", exact=True, **ESTIMATE)
    table = riskwise.predict(fit, {"arm": ["a", "b"]}, horizon=4).table()
    assert table["estimate"].to_list() == pytest.approx([1, 0])
    assert table["lower"][0] == pytest.approx(0.025 ** (1 / 4))  # four of four
    assert table["upper"][1] >= 1 - 0.025 ** (1 / 4)


@pytest.mark.parametrize(("formula", "words"), [("x", "'x' would make"), ("log(time)", "log")])
def test_only_groups_are_taken(formula, words):
    with pytest.raises(DataError, match=words):
        riskwise.fit(two_causes(100), formula=formula, **ESTIMATE)
