"""What additive models give beyond single risks: bands, and cumulative coefficients."""

import numpy as np
import pytest

import riskwise
from riskwise.rows import select
from tests.cohorts import cohort

OUTCOME = {"event": "status", "time": "time"}


def test_a_simultaneous_band_is_wider_than_the_interval_at_its_end():
    model = riskwise.fit(cohort(800), model="additive", formula="x", **OUTCOME)

    table = riskwise.predict(model, {"x": [0.5]}, horizon=5, band=True).table()

    point, band = table.filter(measure="risk").row(0, named=True), table.filter(measure="risk_band")
    end = band.row(-1, named=True)
    assert (end["at"], end["estimate"]) == pytest.approx((5, point["estimate"]))
    assert end["lower"] < point["lower"] < point["upper"] < end["upper"]


def test_a_model_without_bands_refuses_to_list_one():
    model = riskwise.fit(cohort(200), model="cox", formula="x", **OUTCOME)

    with pytest.raises(riskwise.DataError, match="--band"):
        riskwise.predict(model, {"x": [0.5]}, horizon=5, band=True)


def test_cumulative_coefficients_follow_a_constant_excess_hazard():
    rng = np.random.default_rng(0)
    exposed = np.arange(4000) % 2
    time = rng.exponential(1 / (0.1 + 0.2 * exposed))
    data = {"time": time.clip(max=5), "status": 1 * (time < 5), "exposed": exposed}

    fitted = riskwise.fit(data, model="aalen", formula="exposed", **OUTCOME)

    rows = select(fitted.rows, measure="cumulative_coefficient", term="exposed")
    assert len(rows) > 10
    assert max(abs(row.estimate - 0.2 * row.at) / row.se for row in rows) < 3
    assert len(fitted.plot().axes) == 2
