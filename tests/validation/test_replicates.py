"""The allowance for refitting, on a figure whose value in each rerun is set by hand."""

import numpy as np
import pytest

import riskwise
from riskwise.inference.policy import LARGE_SAMPLE, Known, Statistic
from riskwise.validation.refitted import with_refitting
from tests.cohorts import cohort, row

Z, T_4 = 1.959964, 2.776445  # the normal quantile, and Student's on 4 degrees of freedom
RERUNS = (1, 2, 3, 4, 5)  # whose standard deviation is √2.5


def judged(se, *, repeats=(3,), bounds=None):
    def compute(value):
        yield Statistic("x", {}, value, se=Known(se), bounds=bounds and Known(bounds))

    (row,) = with_refitting(compute, repeats, RERUNS, LARGE_SAMPLE).rows
    return row


def test_the_spread_of_few_reruns_gives_students_interval():
    row = judged(0.1)

    reach = T_4 * np.sqrt(2.5)
    assert (row.se, row.lower, row.upper) == pytest.approx((reach / Z, 3 - reach, 3 + reach))


def test_the_error_of_fixed_risks_is_a_floor():
    row = judged(10.0)

    assert (row.se, row.upper) == pytest.approx((10, 3 + 10 * Z))


def test_a_lopsided_interval_reaches_as_far_as_its_own_limits_or_the_reruns():
    reach = T_4 * np.sqrt(2.5)

    high, low = judged(0.1, bounds=(2.9, 20.0)), judged(0.1, bounds=(-20.0, 3.1))

    assert (high.lower, high.upper) == pytest.approx((3 - reach, 20))
    assert (low.lower, low.upper) == pytest.approx((-20, 3 + reach))


def test_repeats_are_averaged_and_the_limits_of_the_first_move_with_the_mean():
    row = judged(0.1, repeats=(3, 5), bounds=(-20.0, 20.0))

    assert (row.estimate, row.lower, row.upper) == pytest.approx((4, -19, 21))


def test_treating_everyone_is_not_refitted():
    data, options = cohort(300), {"event": "case", "threshold": 0.2, "measure": "net_benefit"}
    keys = {"model": "treat all", "threshold": 0.2}

    refitted = riskwise.compare(
        data, model="logistic", old="x", new="x + marker", repeats=1, resamples=20, **options
    )

    given = riskwise.evaluate(data, risk="new", **options)
    assert row(refitted, "net_benefit", **keys) == row(given, "net_benefit", **keys)
