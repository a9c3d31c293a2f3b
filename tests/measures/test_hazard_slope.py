import numpy as np
import polars as pl
import pytest

import riskwise
from tests.cohorts import DATA, row


@pytest.mark.parametrize(
    ("time", "event", "expected"),
    [("futime", "death", 0.202266583), ("time", "status", 0.952481246)],
)
def test_the_hazard_slope_agrees_with_survival(time, event, expected):
    data = pl.read_csv(DATA / "fit_mgus2.csv")
    data = data.with_columns(risk=1 / (1 + np.exp(4 - data["mspike"] - data["age"] / 100)))

    result = riskwise.evaluate(
        data, risk="risk", time=time, event=event, horizon=120, measure="hazard_slope"
    )

    # coxph() on log(-log(1 - risk)), with follow-up ended at 120; for `status`, after finegray().
    found = row(result, "hazard_slope", model="risk", horizon=120)
    assert found.estimate == pytest.approx(expected, rel=1e-7)
