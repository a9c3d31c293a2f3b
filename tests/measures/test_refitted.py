"""The allowance for refitting, on a figure whose value in each panel is set by hand."""

import numpy as np
import pytest

from riskwise.inference.design import Design
from riskwise.inference.policy import Known, Statistic
from riskwise.outcomes.outcome import Outcome
from riskwise.validation.findings import Panel
from riskwise.validation.refitted import Resampled

Z, T_4 = 1.959964, 2.776445  # the normal quantile, and Student's on 4 degrees of freedom
RERUNS = (1, 2, 3, 4, 5)  # whose standard deviation is √2.5
OUTCOME = Outcome(np.arange(400) < 200, Design(weight=np.ones(400)))


def judged(se, *, repeats=(3,), bounds=None, model="new"):
    def panels(values):
        return lambda: [Panel(OUTCOME, {"value": value}) for value in values]

    def question(panel):
        limits = bounds and Known(bounds)
        yield Statistic("x", {"model": model}, panel.risks["value"], se=Known(se), bounds=limits)

    (row,) = Resampled(panels(repeats), panels(RERUNS)).answer(question).rows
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
    assert judged(0.1, model="treat all").se == 0.1
