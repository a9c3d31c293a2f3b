import numpy as np
import pytest

from riskwise.inference.design import Design, Stratified
from riskwise.inference.estimate import mean
from riskwise.inference.two_phase import CaseCohort, risk_set_sample

SIZE = 240
ROWS = np.arange(SIZE)
CASE = ROWS % 4 == 0
WEIGHT = 1.0 + ROWS % 3
PAIRS = Stratified(
    weight=WEIGHT, cluster=ROWS // 6, stratum=np.arange(40) // 2, draws=np.ones(40), weighted=True
)
DESIGNS = {
    "weighted": Design(weight=WEIGHT, weighted=True),
    "two clusters in each stratum": PAIRS,
    "part of a survey": PAIRS.take(ROWS[ROWS % 5 > 0]),
    "case-cohort": CaseCohort(
        weight=np.where(CASE, 1.0, 5.0),
        group=CASE.astype(np.intp),
        population=np.array([900.0, 60.0]),
        subcohort=~CASE,
    ),
    "matched sets": risk_set_sample(
        case=CASE,
        entry=None,
        time=np.where(CASE, ROWS, SIZE) * 1.0,
        set_time=ROWS[CASE] * 1.0,
        drawn=np.full(60, 3.0),
        eligible=np.full(60, 900.0),
    ),
}


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_resamples_vary_as_the_design_says_that_samples_do(design):
    rng, size = np.random.default_rng(0), design.weight.size
    values = 6 * CASE[:size] + rng.normal(size=size) + rng.normal(size=40).repeat(6)[:size]

    draws = (design.resample(rng) for _ in range(1500))
    means = [np.average(values, weights=times * weight) for times, weight in draws]

    assert np.std(means) == pytest.approx(design.se(mean(values, design.weight).influence), 0.08)


def test_people_are_drawn_with_replacement():
    times, _ = Design(weight=np.ones(20_000)).resample(np.random.default_rng(0))

    assert times.sum() == 20_000
    assert np.mean(times == 0) == pytest.approx(np.exp(-1), abs=0.01)


def test_clusters_are_drawn_whole_within_their_strata():
    times, weight = PAIRS.resample(np.random.default_rng(0))

    assert (np.ptp(times.reshape(40, 6), axis=1) == 0).all()
    assert (times[::6].reshape(20, 2).sum(axis=1) == 1).all()
    assert weight == pytest.approx(2 * WEIGHT)
