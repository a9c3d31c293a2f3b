import numpy as np
import pytest

from riskwise.solvers import cox
from riskwise.solvers.cox import fit_cox
from riskwise.solvers.newton import NoMaximum
from riskwise.solvers.risk_sets import Lingering, risk_sets
from riskwise.solvers.weibull import WeibullLikelihood


def sample(size=60, seed=0):
    rng = np.random.default_rng(seed)
    time = rng.integers(1, 9, size).astype(float)
    return {
        "x": rng.normal(size=(size, 2)),
        "time": time,
        "event": rng.random(size) < 0.6,
        "weight": rng.uniform(0.5, 2, size),
        "entry": np.floor(time * rng.uniform(0, 0.7, size)),
        "stratum": rng.integers(0, 3, size),
        "offset": rng.normal(size=size) / 3,
    }


def slopes(function, weight, step=1e-5):
    nudges = np.exp(step * np.eye(weight.size))
    return np.array([(function(weight * n) - function(weight / n)) / (2 * step) for n in nudges])


def test_efron_by_hand():
    # Therneau and Grambsch's test data 1. With r = exp(β), the score is zero where r³ = 23r + 30.
    x = np.array([[1.0], [1], [1], [0], [0], [0]])
    time, event = np.array([1.0, 1, 6, 6, 8, 9]), np.array([1, 0, 1, 1, 0, 1], bool)
    r = np.exp(fit_cox(x, time, event, np.ones(6)).coefficients[0])
    assert r**3 == pytest.approx(23 * r + 30)
    breslow = fit_cox(x, time, event, np.ones(6), ties="breslow")
    assert np.exp(breslow.coefficients[0]) == pytest.approx((3 + np.sqrt(33)) / 2)


def test_sums_over_risk_sets_match_the_full_matrix():
    d = sample()
    lingering = Lingering(~d["event"] * 0.7, lambda t: 1 / t)
    sets = risk_sets(
        d["time"], d["event"], entry=d["entry"], stratum=d["stratum"], lingering=lingering
    )
    t, same = sets.times[:, None], sets.strata[:, None] == d["stratum"]
    member = same * ((d["entry"] < t) * (t <= d["time"]) + (t > d["time"]) * lingering.row / t)
    own = same & (t == d["time"]) & d["event"]
    at_risk, tied = sets.totals(d["x"])
    assert at_risk == pytest.approx(member @ d["x"])
    assert tied == pytest.approx(own @ d["x"])
    assert sets.spread(at_risk, tied) == pytest.approx(member.T @ at_risk + own.T @ tied)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_influence_is_the_derivative_in_log_weight(ties):
    d = sample(40)
    fit = fit_cox(**d, ties=ties)
    contrast = np.arange(fit.sets.size) % 3.0

    def refitted(weight):
        held = fit_cox(**d | {"weight": weight}, ties=ties, at=fit.coefficients)
        free = fit_cox(**d | {"weight": weight}, ties=ties)
        return np.append(free.coefficients, contrast @ held.sums.jump)

    influence = np.column_stack([fit.influence(), fit.jump_influence(contrast)])
    assert influence == pytest.approx(slopes(refitted, d["weight"]), abs=1e-6)


def test_weibull_influence_is_the_derivative_in_log_weight():
    d = sample(40)
    del d["stratum"]
    d["x"][:, 0] = 1
    expected = slopes(lambda w: WeibullLikelihood(**d | {"weight": w}).maximum()[0], d["weight"])
    likelihood = WeibullLikelihood(**d)
    at, point = likelihood.maximum()
    influence = likelihood.scores(at, point) @ likelihood.invert(point.information)
    assert influence == pytest.approx(expected, abs=1e-6)


def test_a_pilot_fit_and_blocks_change_nothing(monkeypatch):
    d = sample(900)
    plain = fit_cox(**d)
    monkeypatch.setattr(cox, "_PILOT", 100)
    monkeypatch.setattr(cox, "BLOCK", 64)
    quick = fit_cox(**d)
    assert quick.coefficients == pytest.approx(plain.coefficients, abs=1e-10)
    assert quick.sums.jump == pytest.approx(plain.sums.jump, rel=1e-9)
    assert quick.covariance == pytest.approx(plain.covariance, rel=1e-4)


@pytest.mark.parametrize("separated", [False, True])
def test_secant_steps_reach_newtons_maximum_or_its_refusal(monkeypatch, separated):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((300, 6))
    time, event = np.ceil(20 * rng.exponential(np.exp(-x[:, 1] / 2))), rng.random(300) < 0.7
    x[:, 0] = (np.arange(300) < 30) - 0.1
    event[:30] &= not separated
    given = x, time, event, rng.uniform(1, 2, 300)
    if separated:
        monkeypatch.setattr(cox, "_MANY_CELLS", 0)
        with pytest.raises(NoMaximum):
            fit_cox(*given)
        return
    newton, calls, whole = fit_cox(*given), [], cox.PartialLikelihood.__call__
    monkeypatch.setattr(cox, "_MANY_CELLS", 0)
    monkeypatch.setattr(cox.PartialLikelihood, "__call__", lambda *a: calls.append(0) or whole(*a))
    secant = fit_cox(*given)
    assert len(calls) <= 2
    assert secant.coefficients == pytest.approx(newton.coefficients, abs=1e-11)
    assert secant.sums.jump == pytest.approx(newton.sums.jump, rel=1e-6)


def test_a_column_that_is_constant_within_strata_has_no_estimate():
    d = sample()
    with pytest.raises(NoMaximum):
        fit_cox(**d | {"x": d["stratum"][:, None] * 0.7 - 0.3})
