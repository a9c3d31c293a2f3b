"""A penalised fit meets the optimality conditions of a likelihood that is written out here."""

import numpy as np
import polars as pl
import pytest

import riskwise
from riskwise.rows import select
from riskwise.solvers.cox import partial_likelihood
from riskwise.solvers.losses import BinaryLoss, CoxLoss
from riskwise.solvers.path import PathSolver, Penalised
from riskwise.solvers.tuning import strengths, training_rows
from tests.fitting import figures


def people(size, columns, seed):
    """Columns in many units that share a factor; one is skewed, and one a copy of another."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(size, columns)) + 2 * rng.normal(size=(size, 1))
    x[:, 2], x[:, -1] = np.exp(x[:, 2] / 2), x[:, 1]
    eta = 0.8 * (x[:, 0] - x[:, 1])
    entry = rng.integers(0, 3, size) / 2
    return x * rng.choice([0.01, 1, 300], columns), {
        "entry": entry,
        "time": entry + np.ceil(4 * rng.exponential(np.exp(-eta))).clip(1, 12) / 4,
        "event": 1 * (rng.logistic(size=size) < eta),
        "site": rng.integers(0, 2, size),
        "w": rng.uniform(0.5, 3, size),
        "known": rng.normal(size=size) / 2,
    }


def logistic(eta, d, shape):
    return d["w"] @ (d["event"] * eta - np.logaddexp(0, eta))


def weibull(eta, d, shape):
    log_hazard = eta + np.log(shape) + (shape - 1) * np.log(d["time"])
    exposure = d["time"] ** shape - d["entry"] ** shape
    return d["w"] @ (d["event"] * log_hazard - np.exp(eta) * exposure)


def cox(eta, d, shape, efron=True):
    risk, total = d["w"] * np.exp(eta), d["w"] * d["event"] @ eta
    for site, time in {*zip(d["site"], d["time"], strict=True)}:
        at_risk = (d["site"] == site) & (d["entry"] < time) & (time <= d["time"])
        tied = at_risk & (d["time"] == time) & (d["event"] == 1)
        if tied.any():
            left = risk[at_risk].sum() - efron * np.arange(tied.sum()) / tied.sum() * (risk @ tied)
            total -= d["w"][tied].mean() * np.log(left).sum()
    return total


TIMED = {"time": "time", "entry": "entry"}
KINDS = {
    "logistic": (logistic, "", {"model": "logistic"}),
    "weibull": (weibull, "", {"model": "weibull", **TIMED}),
    "efron": (cox, "+ strata(site)", {"model": "cox", **TIMED}),
    "breslow": (
        lambda *given: cox(*given, efron=False),
        "+ strata(site)",
        {"model": "cox", "ties": "breslow", **TIMED},
    ),
}


def unmet(beta, score, strength, mix):
    lasso, left = strength * mix, score - strength * (1 - mix) * beta
    return np.where(beta == 0, np.abs(left) - lasso, np.abs(left - lasso * np.sign(beta)))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("mix", [0, 0.4, 1])
@pytest.mark.parametrize(("size", "columns"), [(90, 6), (40, 230)])
def test_the_conditions_hold_with_weights_an_offset_and_a_free_term(kind, mix, size, columns):
    (x, d), (likelihood, more, options) = people(size, columns, seed=columns), KINDS[kind]
    frame = pl.DataFrame({f"x{j}": column for j, column in enumerate(x.T)} | d)
    fitted = riskwise.fit(
        frame,
        formula=f'columns("x*") + offset(known) {more}',
        event="event",
        weight="w",
        penalty="elastic-net",
        mix=mix,
        strength=0.03,
        unpenalised="x3",
        **options,
    )

    found, shape = figures(fitted), figures(fitted, "shape").sum()
    eta = x @ found[-columns:] + found[:-columns].sum() + d["known"]
    residual = np.array(
        [likelihood(eta + h, d, shape) - likelihood(eta - h, d, shape) for h in 1e-5 * np.eye(size)]
    ) / (2e-5 * d["w"].sum())
    sd = np.sqrt(np.diag(np.cov(x.T, aweights=d["w"], ddof=0)))
    strength = np.where(np.arange(columns) == 3, 0, 0.03)
    assert unmet(found[-columns:] * sd, residual @ x / sd, strength, mix).max() < 1e-6
    assert residual.sum() == pytest.approx(0, abs=1e-7)
    assert select(fitted.rows, measure="strength")[0].estimate == 0.03


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize(("size", "columns"), [(150, 12), (3200, 340)])
def test_each_fold_is_fitted_as_if_its_own_people_were_all(timed, size, columns):
    """The larger size is screened, and held in single precision."""
    x, d = people(size, columns, seed=1)
    x, event = np.asfortranarray((x - x.mean(axis=0)) / x.std(axis=0)), d["event"] == 1
    training = training_rows(np.arange(size) % 3)

    def posed(rows, columns):
        given = {"entry": d["entry"][rows], "stratum": d["site"][rows]}
        return partial_likelihood(columns, d["time"][rows], event[rows], d["w"][rows], **given)

    loss = BinaryLoss(event, "logit", d["w"], training)
    loss = CoxLoss(posed(training[0], x[:, :0]), training) if timed else loss
    problem = Penalised(
        x=x,
        spread=np.ones(columns),
        free=np.zeros(columns, bool),
        intercept=None if timed else 0.0,
        offset=None,
        people=d["w"],
        mix=1.0,
    )
    solver = PathSolver(problem, loss, training)
    grid = strengths(solver)[:70:3]
    path = np.vstack([at for at, _ in solver.path(grid, np.arange(1, 4), 9e-4)])

    for place, rows in enumerate(training[1:]):
        own = posed(rows, x[rows])
        for strength, at in zip(grid, path[:, place], strict=True):
            beta, w = at[-columns:], d["w"][rows]
            risk = 1 / (1 + np.exp(-at[0] - x[rows] @ beta))
            score = own.score(beta) if timed else (w * (event[rows] - risk)) @ x[rows]
            assert unmet(beta, score / w.sum(), strength, 1).max() < 1e-3 * strength
