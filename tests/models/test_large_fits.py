"""What a fit to many people does more quickly gives what the plain way does."""

import numpy as np
import pytest

import riskwise
from riskwise.data.formulas import standardise
from riskwise.inference import arrays
from riskwise.models.effects import spread
from riskwise.rows import select
from tests.cohorts import cohort

COX = {"model": "cox", "formula": "x + marker", "event": "status", "time": "time"}


def test_proportional_hazards_are_tested_alike_in_single_precision(monkeypatch):
    data = cohort(3000, step=0.1)

    def statistics():
        rows = select(riskwise.fit(data, **COX).rows, measure="proportional_hazards")
        return [row.estimate for row in rows]

    plain = statistics()
    monkeypatch.setattr(arrays, "LARGE", 1000)
    assert statistics() != plain
    assert statistics() == pytest.approx(plain, rel=1e-4)


def test_columns_that_are_collinear_only_in_the_first_rows_are_kept(monkeypatch):
    monkeypatch.setattr(standardise, "_FIRST_ROWS", 100)
    data = cohort(400)
    data["marker"][:100] = data["x"][:100]
    assert select(riskwise.fit(data, **COX).rows, measure="coefficient", term="marker")
    data["marker"] = 2 * data["x"]
    with pytest.raises(riskwise.DataError, match="'marker' is redundant"):
        riskwise.fit(data, **COX)


def test_quartiles_from_a_draw_are_those_of_everyone_in_any_order(monkeypatch):
    monkeypatch.setattr(spread, "_ENOUGH", 5000)
    data = cohort(21_000)
    data["x"].sort()
    explained = riskwise.fit(data, model="logistic", formula="x", event="case").made.fit.effects
    found = explained[0].predictors[0].effect.spread.quartiles
    assert found == pytest.approx(np.quantile(data["x"], [0.25, 0.75]), abs=0.11)


@pytest.mark.parametrize("shape", [(200_000,), (30_000, 3)])
def test_one_pass_gives_the_mean_and_sd_of_sorted_numbers_far_from_zero(shape):
    rng = np.random.default_rng(0)
    values, weight = np.sort(rng.standard_normal(shape), axis=0) + 1e7, rng.random(shape[0])
    mean = np.average(values, axis=0, weights=weight)
    sd = np.sqrt(np.average((values - mean) ** 2, axis=0, weights=weight))
    np.testing.assert_allclose(arrays.mean_and_sd(values, weight), (mean, sd), rtol=1e-12)


def test_selection_gives_the_quantiles_that_sorting_does():
    values = np.random.default_rng(0).standard_normal(arrays.LARGE).round(3)
    levels = [[0.9, 0.0, 0.5], [0.5, 1.0, 0.123]]
    found = arrays.quantiles(values, np.ones(values.size), levels)
    np.testing.assert_array_equal(found, np.quantile(values, levels, method="inverted_cdf"))
