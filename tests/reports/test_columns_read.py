"""The reports of `predict` and `registry` say how they read people's columns."""

from pathlib import Path

import numpy as np

import riskwise
from riskwise.data.table import BATCH_ROWS
from riskwise.reports.document import Table, walk

REGISTRY = Path(__file__).parents[2] / "examples" / "registry"


def readings(result):
    tables = (block for block in walk(result.document().blocks) if isinstance(block, Table))
    return [{row[0]: row[1:] for row in t.rows} for t in tables if "Read as" in t.header]


def test_predict_counts_gaps_over_all_batches():
    model = riskwise.equation(model="logistic", formula="x", coefficient="x = 1", intercept=0)
    x = np.zeros(2 * BATCH_ROWS + 5)
    x[[0, 1, BATCH_ROWS + 1, -1]] = np.nan
    assert readings(riskwise.predict(model, {"x": x})) == [{"x": ["Number", "", "4"]}]


def test_registry_describes_its_sample_and_its_cohort_and_records_its_intervals():
    rates = {name: REGISTRY / f"{name}.csv" for name in ("incidence", "mortality")}
    cohort = {"x": [0, 1, 1, None], "a": [50] * 4, "b": [60] * 4, "y": [1, 0, 0, 0]}
    result = riskwise.registry(
        coefficients={"term": ["x"], "estimate": [0.5], "se": [0.1]},
        cases={"x": [0, 1] * 10 + [None] * 2},
        validation=cohort,
        entry="a",
        time="b",
        event="y",
        **rates,
    )
    sample, validation = readings(result)
    assert (sample["x"][-1], validation["x"][-1]) == ("2", "1")
    assert validation["y"][1] == "1 is the event (1); 0 is no event (2)"
    assert {row.measure: row.interval for row in result.rows if row.lower is not None} == {
        "coefficient": "wald",
        "attributable_risk": "log-complement",
        "observed_cases": "garwood",
        "oe_ratio": "garwood",
    }
