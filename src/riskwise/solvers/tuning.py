"""Choosing a penalty's strength: by cross-validation, or for ridge by the marginal likelihood."""

import math
from typing import NamedTuple

import numpy as np

from riskwise.errors import Undefined
from riskwise.inference.arrays import Bools, Floats, Ints
from riskwise.solvers.path import PathSolver

FOLDS, STRENGTHS = 10, 100
_LASSO_RANGE, _RIDGE_RANGE = 1e-2, 1e-4  # the weakest over the strongest
_TOLERANCE = (
    0.01  # of the penalty's slope in a fold, which is a fifth of the step between strengths
)
_PAST, _WORSE, _FLAT = 10, 10.0, 0.1  # strengths, and then two differences in log-likelihood

# The prior for ridge's variance is as if so many more coefficients had been seen, of the size that
# would give the linear predictor this variance.
_PRIOR_COEFFICIENTS, _PRIOR_VARIANCE = 4.0, 1.0


class Tuned(NamedTuple):
    strength: float
    at: Floats  # everyone's coefficients at it


def training_rows(fold: Ints) -> Bools:
    """Everyone, and then all but each fold."""
    return fold != np.arange(-1, fold.max() + 1)[:, None]


def strengths(solver: PathSolver) -> Floats:
    """Falling evenly on the log scale from one that leaves next to nothing of any coefficient."""
    if mix := solver.problem.mix:
        top, span = solver.steepest / mix, _LASSO_RANGE
    else:
        largest = solver.quadratic(solver.null.at[0, solver.working]).values.max(initial=0)
        top, span = 30 * largest, _RIDGE_RANGE
    top = max(top, 1e-8)
    unit = 10.0 ** (math.floor(math.log10(top)) - 2)  # an exact score could tell of one person
    return math.ceil(top / unit) * unit * np.geomspace(1, span, STRENGTHS)


def cross_validated(solver: PathSolver, fold: Ints, dispersion: float = 1.0) -> Tuned:
    """The strength at which the held-out predictors, taken together, have the best likelihood.

    For a partial likelihood, see Dai and Breheny (2024), Statistical Methods in Medical Research
    33:702-715. The search ends early once it is well past the best, and goes on in longer steps
    while the weakest strength is still gaining. The log-likelihood is divided by `dispersion`.
    """
    grid, rows = strengths(solver), np.arange(fold.size)
    grid = np.append(grid, grid[-1] * grid[3::3] / grid[0])
    values: list[float] = []
    near: list[Floats] = []
    for at, eta in solver.path(grid, np.arange(1, fold.max() + 2), _TOLERANCE):
        with np.errstate(all="ignore"):
            held_out = solver.loss.value(eta[:, fold, rows].astype(np.float64)) / dispersion
        values += np.where(np.isfinite(held_out), held_out, -np.inf).tolist()
        near += list(at.mean(axis=1))
        best = int(np.argmax(values))
        if len(values) - best > _PAST and values[best] - values[-1] > _WORSE:
            break
        if len(values) >= STRENGTHS and not values[-1] - max(values[:-3]) > _FLAT:
            break
    if not values:
        raise Undefined(
            "The fits in cross-validation do not converge. Leave fewer terms unpenalised."
        )
    strength = float(f"{grid[best]:.4g}")
    return Tuned(strength, solver.fit(strength, near[best]))


def by_marginal_likelihood(solver: PathSolver, dispersion: float = 1.0) -> Tuned:
    """Ridge as a normal prior, whose variance is estimated from the data under a weak prior.

    That variance is the coefficients' sum of squares over their effective number (MacKay 1992,
    Neural Computation 4:415-447). The weak prior keeps it from collapsing to zero by chance.
    """
    size, columns = solver.sizes[0] / dispersion, np.isfinite(solver.problem.spread)
    expected = _PRIOR_VARIANCE / max((columns & ~solver.problem.free).sum(), 1)
    strength, at = 1 / (size * expected), None
    for _ in range(30):
        at = solver.fit(strength, at, 1e-3)
        quadratic, last = solver.quadratic(at[solver.working]), strength
        values, along = quadratic.values, quadratic.coordinates(at[solver.working])
        for _ in range(100):  # on the quadratic model, which needs no pass over the data
            squares = np.square(along * (values + last) / (values + strength)).sum()
            effective = (values / (values + strength)).sum() + _PRIOR_COEFFICIENTS
            before = strength
            strength = effective / (size * (squares + _PRIOR_COEFFICIENTS * expected))
            if abs(strength / before - 1) < 1e-4:
                break
        if abs(strength / last - 1) < 3e-3:
            break
    strength = float(f"{strength:.3g}")
    return Tuned(strength, solver.fit(strength, at))
