"""One column's gaps, drawn from its regression on the others. The first regressor is 1.

Coefficients are drawn from their posterior, so that imputations differ as much as they should. A
weak normal prior keeps that proper under collinearity, separation and few observed values.
"""

import numpy as np

from riskwise.inference.arrays import Floats, Ints

DONORS = 5
_STEPS = 50


def matched_donors(x: Floats, y: Floats, lacking: Floats, rng: np.random.Generator) -> Ints:
    """For each row of `lacking`, one of the five rows of `x` whose predicted `y` is nearest.

    This is predictive mean matching of type 1 (Morris, White and Royston 2014).
    """
    n, p = x.shape
    precision, moments = x.T @ x, y @ x
    precision.flat[p + 1 :: p + 1] += 0.25 + p * p / n
    noise = np.linalg.cholesky(precision) @ rng.standard_normal(p)
    estimate, error = np.linalg.solve(precision, np.array([moments, noise]).T).T
    variance = max(y @ y - estimate @ moments, 0.0) / rng.chisquare(max(n - 1, 1))
    wanted = lacking @ (estimate + np.sqrt(variance) * error)

    fitted = (x @ estimate).round(10)  # so that equal rows tie
    order = fitted.argsort()
    fitted, k = fitted[order], min(DONORS, n)
    nearest = (fitted[k:] + fitted[:-k]).searchsorted(2 * wanted)
    place = nearest + (k * rng.random(nearest.size)).astype(np.intp)
    if (fitted[1:] == fitted[:-1]).any():
        order = order[np.lexsort((order, fitted))]  # whichever way this machine sorts ties
        place = _among_ties(fitted, place, rng)
    return order[place]


def _among_ties(fitted: Floats, place: Ints, rng: np.random.Generator) -> Ints:
    """Any donor with the same prediction, by the Bayesian bootstrap (Rubin 1981)."""
    edges = np.append(0, rng.standard_exponential(fitted.size).cumsum())
    low, high = (edges[fitted.searchsorted(fitted[place], side)] for side in ("left", "right"))
    return edges[1:-1].searchsorted(low + rng.random(place.size) * (high - low), "right")


class Multinomial:
    """Logistic regression of a category, refitted from its last mode. Level 0 is the commonest."""

    def __init__(self, codes: Ints, regressors: int) -> None:
        counts = np.bincount(codes)
        self.y = (codes == np.arange(1, counts.size)[:, None]).astype(np.float64)
        # A level with few people cannot bear many slopes, and wild ones would make it common.
        self.prior = np.outer(0.25 + (regressors / counts[1:]) ** 2, np.ones(regressors))
        self.prior[:, 0] = 1e-6
        self.mode = np.zeros_like(self.prior)
        self.mode[:, 0] = np.log(counts[1:] / counts[0])

    def draw(self, x: Floats, lacking: Floats, rng: np.random.Generator) -> Ints:
        """A level for each row of `lacking`."""
        root = np.linalg.cholesky(self._refit(x))
        error = np.linalg.solve(root.T, rng.standard_normal(len(root)))
        eta = (self.mode + error.reshape(self.mode.shape)) @ lacking.T
        odds = np.exp(eta.clip(-300, 300)).cumsum(axis=0)
        chosen = rng.random(len(lacking)) * (1 + odds[-1]) - 1
        return (chosen >= 0) + (chosen >= odds[:-1]).sum(axis=0)

    def _refit(self, x: Floats) -> Floats:
        """Newton's method, until a step is small beside the draw. It returns the information."""
        value, chance = self._posterior(self.mode, x)
        for _ in range(_STEPS):
            score = (self.y - chance) @ x - self.prior * self.mode
            information = self._information(x, chance)
            step = np.linalg.solve(information, score.ravel()).reshape(score.shape)
            if np.vdot(step, score) < 1 + step.size / 4:
                self.mode = self.mode + step
                break
            while (trial := self._posterior(self.mode + step, x))[0] < value - 1e-6:
                step /= 2
            self.mode, (value, chance) = self.mode + step, trial
        return information

    def _posterior(self, at: Floats, x: Floats) -> tuple[float, Floats]:
        """Its logarithm, and each row's chance of each level but the first."""
        eta = np.minimum(at @ x.T, 300)
        odds = np.exp(eta)
        total = 1 + odds.sum(axis=0)
        value = np.vdot(self.y, eta) - np.log(total).sum() - np.vdot(self.prior * at, at) / 2
        return float(value), odds / total

    def _information(self, x: Floats, chance: Floats) -> Floats:
        levels, p = self.mode.shape
        if levels == 1:
            information = (x.T * (chance * (1 - chance))) @ x
        else:
            weighted = (chance[:, None] * x.T).reshape(levels * p, -1)
            information, own = -(weighted @ weighted.T), weighted @ x
            for first in range(0, levels * p, p):
                information[first : first + p, first : first + p] += own[first : first + p]
        information.flat[:: levels * p + 1] += self.prior.ravel()
        return information
