"""A quadratic model of a log-likelihood, and its maximum under an elastic-net penalty.

The information is factorised once, and then serves every strength and fold, so that a step for many
fits is a few matrix products. Ridge steps are exact. With a lasso part they are found by ADMM (Boyd
et al. 2011, Foundations and Trends in Machine Learning 3:1-122), which, unlike coordinate descent,
is not slowed by the few large eigenvalues of columns that share factors.

Arrays of coefficients hold one fit in each row, with the unpenalised columns first.
"""

from typing import NamedTuple

import numpy as np

from riskwise.inference.arrays import Floats, Ints, blocks
from riskwise.solvers.losses import PERIODS, Curvature

CELLS = 2**20  # of a temporary array
# ADMM looks at the optimality conditions after each round. Its step varies between rounds, since no
# one size suits a wide range of eigenvalues.
_ROUNDS, _STEPS = (1, 1, 4, 16, 1, 0.25, 1, 4, 16, 64, 4, 16, 64), 4
_RELAXATION = 1.6
_SQUARE = 400  # columns, up to which their own matrix is formed, however few the rows
_FEW = 60  # columns, up to which one fit's active set is found sooner than ADMM ends


class Penalty(NamedTuple):
    """lasso × Σ|b| + ridge × Σb²/2, with a row for each fit."""

    lasso: Floats
    ridge: Floats

    def take(self, fits: Ints) -> "Penalty":
        return Penalty(self.lasso[fits], self.ridge[fits])

    def unmet(self, at: Floats, score: Floats) -> Floats:
        """What the penalty's slope leaves of each score: zero at the maximum."""
        held = np.minimum(np.maximum(score, -self.lasso), self.lasso)
        return score - np.where(at == 0, held, np.copysign(self.lasso, at) + self.ridge * at)

    def rise(self, start: Floats, end: Floats) -> Floats:
        each = self.lasso * (np.abs(end) - np.abs(start))
        return (each + self.ridge / 2 * (end - start) * (end + start)).sum(axis=1)


def information(x: Floats, curvature: Curvature, *, roughly: bool = False) -> Floats:
    rows, size = x.shape
    total, root = np.zeros((size, size)), np.sqrt(curvature.rows).astype(x.dtype)
    for some in blocks(rows, max(CELLS // max(size, 1), 2048)):
        weighted = x[some] * root[some, None]
        total += weighted.T @ weighted
    if curvature.coarse and roughly and x.size > CELLS and size > 2 * PERIODS:
        absorbed = curvature.coarse().astype(x.dtype) @ x
        total -= absorbed.T @ absorbed
    elif curvature.absorbed and size:
        parts = blocks(size, max(CELLS // 8 // rows, 1))
        absorbed = np.vstack([curvature.absorbed(x[:, some]).T.astype(x.dtype) for some in parts])
        total -= absorbed @ absorbed.T
    return total


def _information_in_rows(curvature: Curvature) -> Floats:
    """In the linear predictor itself."""
    rows, total = curvature.rows.size, np.diag(curvature.rows)
    if curvature.absorbed:
        step = max(CELLS // 8 // rows, 1)
        parts = (np.eye(rows, min(step, rows - first), -first) for first in range(0, rows, step))
        absorbed = np.hstack([*map(curvature.absorbed, parts)])
        total -= absorbed.T @ absorbed
    return total


class Quadratic:
    """The information in `x`, over `size`, with the first `free` columns profiled out."""

    def __init__(self, x: Floats, free: int, curvature: Curvature, size: float) -> None:
        rows, self.free, self.dtype = len(x), free, x.dtype
        self.wide = x[:, free:] if x.shape[1] - free > max(rows, _SQUARE) else None
        self.matrix: Floats | None = None
        if self.wide is None:
            whole = information(x, curvature, roughly=True) / size
            self.inverse = _inverse(whole[:free, :free])
            self.slopes = self.inverse @ whole[:free, free:]
            self.matrix = whole[free:, free:] - whole[free:, :free] @ self.slopes
            values, axes = np.linalg.eigh(self.matrix)
        else:  # the axes are combinations of rows, so no matrix is as wide as it is long
            by_rows = _information_in_rows(curvature)
            by_rows /= size
            shared = x[:, :free].T @ by_rows
            self.inverse = _inverse(shared @ x[:, :free])
            self.slopes = self.inverse @ (shared.astype(x.dtype) @ self.wide)
            by_rows -= shared.T @ self.inverse @ shared
            by_rows.flat[:: rows + 1] += 1e-9 * curvature.rows.max() / size + 1e-300
            root = np.linalg.cholesky(by_rows)
            del by_rows
            values, axes = np.linalg.eigh(root.T @ (self.wide @ self.wide.T) @ root)
            real = values > 1e-6 * values.mean()
            values, axes = values[real], root @ axes[:, real] / np.sqrt(values[real])
        self.values, self.axes = np.maximum(values, 0), axes.astype(x.dtype)
        # ADMM's step suits the bulk of the eigenvalues, whatever the few largest and any zeros.
        bulk = self.values[self.values > 1e-6 * self.values.max(initial=0)]
        typical = np.sqrt(bulk[bulk.size // 2] * bulk.mean()) if bulk.size else 0
        self.typical = max(2 * typical * bulk.size / max(x.shape[1] - free, 1), 1e-6)

    def maximum(self, at: Floats, score: Floats, penalty: Penalty, within: Floats) -> Floats:
        """From each fit's coefficients and its score there, to within a tolerance on the score."""
        free = self.free
        start, slope = at[:, free:], score[:, free:] - score[:, :free] @ self.slopes
        if not penalty.lasso.any():
            end = start + self._solve(slope - penalty.ridge * start, penalty.ridge)
        elif len(at) > 1 or self.matrix is None:
            end = self._admm(start, slope, penalty, within)[0]
        else:
            few = start.size <= _FEW
            end, done = (start, False) if few else self._admm(start, slope, penalty, within)
            if not done:
                target = slope[0] + self.matrix @ start[0]
                lasso, ridge = penalty.lasso.item(), penalty.ridge.item()
                rounding = 1e-10 if self.dtype == np.float64 else 1e-5
                given = lasso, ridge, within.item(), rounding
                end = _active_set(self.matrix, target, end[0], *given)[None]
        moved = score[:, :free] @ self.inverse - (end - start) @ self.slopes.T
        return np.concatenate([at[:, :free] + moved, end], axis=1)

    def coordinates(self, at: Floats) -> Floats:
        """One fit's penalised coefficients along the axes to which `values` belong."""
        own = at[self.free :].astype(self.dtype)
        return (own if self.wide is None else self.wide @ own) @ self.axes

    def _along_axes(self, vectors: Floats, factors: Floats) -> Floats:
        vectors = vectors.astype(self.dtype, copy=False)
        if self.wide is None:
            return ((vectors @ self.axes) * factors) @ self.axes.T
        return (((vectors @ self.wide.T) @ self.axes) * factors) @ self.axes.T @ self.wide

    def _solve(self, vectors: Floats, shift: Floats, factors: Floats | None = None) -> Floats:
        """(information + shift × I)⁻¹ times each row."""
        along = self._along_axes(vectors, self._factors(shift) if factors is None else factors)
        return along if self.wide is None else (vectors - along) / shift

    def _factors(self, shift: Floats) -> Floats:
        above = 1 if self.wide is None else self.values
        return (above / (self.values + shift)).astype(self.dtype)

    def _admm(
        self, start: Floats, slope: Floats, penalty: Penalty, within: Floats
    ) -> tuple[Floats, bool]:
        """`state` is rho × the coefficients, plus the lasso's slope at them."""
        values, high = self.values.astype(self.dtype), penalty.lasso + np.zeros_like(start)
        smooth, low, end = slope - penalty.ridge * start, -high, start
        held = np.minimum(np.maximum(smooth, low), high)
        for times in _ROUNDS * (10 if len(start) == 1 and self.matrix is None else 1):
            rho = times * (self.typical + penalty.ridge)
            shift, scaled, state = rho + penalty.ridge, rho * start, rho * end + held
            factors, fixed = self._factors(shift), smooth - scaled
            for _ in range(_STEPS):
                held = np.minimum(np.maximum(state, low), high)
                sparse = state - held
                step = self._solve(fixed + sparse - held, shift, factors)
                state += _RELAXATION * (rho * step + scaled - sparse)
            held = np.minimum(np.maximum(state, low), high)
            end = (state - held) / rho
            unmet = penalty.unmet(end, slope - self._along_axes(end - start, values))
            if (np.abs(unmet) <= within[:, None]).all():
                return end, True
        return end, False


def _inverse(matrix: Floats) -> Floats:
    """A column that does not vary in some fold is left where it is."""
    return np.linalg.inv(matrix + np.diag(1e-10 * matrix.diagonal() + 1e-14)).astype(np.float64)


def _active_set(
    matrix: Floats,
    target: Floats,
    start: Floats,
    lasso: float,
    ridge: float,
    within: float,
    rounding: float,
) -> Floats:
    """The exact maximum of target @ b - b'Mb/2 less the penalty, however ill-conditioned M is.

    With the signs fixed it is a linear system. Go toward its solution until a sign would change,
    and let in more columns only on arriving (Osborne, Presnell and Turlach 2000).
    """
    at, sign, arrived = start.copy(), np.sign(start), not start.any()
    damping = ridge + rounding * matrix.diagonal().max(initial=1e-4)  # for columns that are copies
    for _ in range(20 + 4 * at.size):
        slope = target - matrix @ at - ridge * at
        if arrived:
            entering = (sign == 0) & (np.abs(slope) > lasso + within)
            if not entering.any():
                break
            sign[entering] = np.sign(slope[entering])
        on = np.flatnonzero(sign)
        system = matrix[np.ix_(on, on)] + damping * np.eye(on.size)
        step = np.linalg.solve(system, slope[on] - lasso * sign[on])
        reach = np.divide(-at[on], step, out=np.full(on.size, np.inf), where=step * sign[on] < 0)
        share = min(reach.min(initial=1), 1)
        at[on] += share * step
        leaving = on[reach <= share]
        at[leaving], sign[leaving], arrived = 0, 0, share == 1
    return at
