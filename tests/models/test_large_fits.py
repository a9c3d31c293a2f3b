"""What a fit to many people does more quickly gives what the plain way does."""

import numpy as np
import pytest

import riskwise
from riskwise.data.formulas import standardise
from riskwise.inference import arrays
from riskwise.models import digest
from riskwise.models.effects import spread
from riskwise.rows import select
from tests.cohorts import cohort

COX = {"model": "cox", "formula": "x + marker", "event": "status", "time": "time"}


def test_a_skewed_spline_keeps_its_test_of_proportional_hazards_in_many_people():
    rng = np.random.default_rng(0)
    z = rng.standard_normal(arrays.LARGE)
    time = np.ceil(800 * rng.weibull(np.exp(0.2 * z)))  # so the hazards are far from proportional
    data = {"crp": np.exp(z), "time": time.clip(max=500), "status": 1 * (time < 500)}
    rows = riskwise.fit(data, **COX | {"formula": "rcs(crp, 5)"}).rows
    assert [row.p < 1e-9 for row in select(rows, measure="proportional_hazards")] == [True, True]


def test_many_cases_are_known_again_in_any_order_and_others_are_not(monkeypatch):
    monkeypatch.setattr(digest, "_ENOUGH_CASES", 100)
    data, asked = cohort(1000), {"event": "status", "time": "time", "horizon": 5}
    model = riskwise.fit(data, **COX).model

    def is_own(people):
        claims = riskwise.evaluate(people, risk=model, **asked).claims
        return any(claim.reason == "the model's own data" for claim in claims)

    assert is_own({name: values[::-1] for name, values in data.items()})
    assert not is_own(data | {"marker": data["marker"][::-1]})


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
