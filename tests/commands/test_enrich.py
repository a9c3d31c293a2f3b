import numpy as np
import pytest

import riskwise
from tests.cohorts import cohort, row

TRIAL = {"reduction": 0.3, "screen_out": 0.5}


def test_a_time_to_event_outcome_uses_the_observed_risk_of_those_enrolled():
    data, timed = cohort(400), {"event": "status", "time": "time", "horizon": 5}

    result = riskwise.enrich(data, risk=["old", "new"], **timed, **TRIAL)

    enrolled = {name: values[data["new"] > np.median(data["new"])] for name, values in data.items()}
    expected = row(riskwise.evaluate(enrolled, risk="new", **timed), "observed_risk", horizon=5)
    keys = {"horizon": 5, "screen_out": 0.5}
    assert row(result, "event_rate", model="new", **keys).estimate == pytest.approx(
        expected.estimate
    )
    assert row(result, "trial_size", model="new", versus="old", **keys).estimate < 0
    assert len(result.plot().axes) == 3


def test_ties_at_the_cut_are_screened_out_and_counted_as_screened():
    data = {"r": [0.1, 0.1, 0.4, 0.4], "y": [0, 1, 0, 1], "n": [70, 5, 15, 10]}

    result = riskwise.enrich(data, risk="r", event="y", count="n", **TRIAL)

    rate, size, screened = (
        row(result, name, model="r", screen_out=0.5).estimate
        for name in ("event_rate", "trial_size", "screened")
    )
    assert rate == pytest.approx(10 / 25)
    assert screened == pytest.approx(4 * size)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"patient_cost": 5}, "both"),
        ({"screen_out": 1}, "--screen-out"),
        ({"power": 0.05}, "swapped"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(riskwise.DataError, match=words):
        riskwise.enrich(cohort(50), risk="new", event="case", **TRIAL | options)
