"""Log-likelihoods as functions of the linear predictor alone, for many fits at once.

An array of predictors holds one fit's rows along its last axis. Each fit has a `sample`: 0 for
everyone, or k for all but the k-th fold.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from riskwise.inference.arrays import Bools, Floats, Ints
from riskwise.inference.links import LINKS
from riskwise.solvers.cox import PartialLikelihood
from riskwise.solvers.weibull import WeibullLikelihood

Sample = Ints | int
PERIODS = 32  # into which a coarse curvature pools the risk sets


class Curvature(NamedTuple):
    """The information in the coefficients of columns X is X' diag(`rows`) X - M'M."""

    rows: Floats
    absorbed: Callable[[Floats], Floats] | None = None  # M from X: what the baseline accounts for
    # A few rows whose product with X is a cheaper M, which overstates the information a little.
    coarse: Callable[[], Floats] | None = None


class Loss(ABC):
    def __init__(self, weight: Floats, training: Bools) -> None:
        """`training` marks the rows of each sample."""
        self.weights = weight * training

    @abstractmethod
    def value(self, eta: Floats) -> Floats:
        """The log-likelihood of everyone, up to a constant."""

    @abstractmethod
    def residuals(self, eta: Floats, sample: Sample) -> Floats:
        """The derivative of the sample's log-likelihood in each row's predictor."""

    @abstractmethod
    def curvature(self, eta: Floats, sample: int) -> Curvature: ...


class BinaryLoss(Loss):
    """Its residual is weight × (y - risk). With censoring weights in it, y may exceed 1."""

    def __init__(
        self, y: Floats | Bools, link: Literal["logit", "cloglog"], weight: Floats, training: Bools
    ) -> None:
        super().__init__(weight, training)
        self.y, self.link = y.astype(np.float64), link

    def value(self, eta: Floats) -> Floats:
        return (self.y * eta - risk_integral(self.link, eta)) @ self.weights[0]

    def residuals(self, eta: Floats, sample: Sample) -> Floats:
        risk = 1 / (1 + np.exp(-eta)) if self.link == "logit" else -np.expm1(-np.exp(eta))
        residuals = self.y - risk
        residuals *= self.weights[sample]
        return residuals

    def curvature(self, eta: Floats, sample: int) -> Curvature:
        link = LINKS[self.link]
        return Curvature(self.weights[sample] * link.slope(link.risk(eta)))


def risk_integral(link: str, eta: Floats) -> Floats:
    """The integral of the risk over η, up to a constant."""
    if link == "logit":
        return np.maximum(eta, 0) + np.log1p(np.exp(-np.abs(eta)))
    from scipy.special import exp1

    eta = np.maximum(eta, -40)
    return eta + exp1(np.exp(np.minimum(eta, 6)))


class CoxLoss(Loss):
    """A partial likelihood. Under Efron's rule, each sample counts its own tied events."""

    def __init__(self, whole: PartialLikelihood, training: Bools) -> None:
        super().__init__(whole.weight, training)
        self.sets = sets = whole.sets
        self.terms, self.first_term = whole.terms, whole.first_term
        self.observed = self.weights * (sets.bin > sets.size)
        self.term_weight = np.ascontiguousarray(sets.totals(self.weights.T)[1].T)
        self.fraction: Floats | None = None
        if self.terms.max() > 1:
            people = np.where(training, 1.0 if whole.count is None else whole.count, 0.0)
            tied = np.maximum(np.rint(sets.totals(people.T)[1].T), 1).repeat(self.terms, axis=1)
            place = np.arange(self.terms.sum()) - self.first_term.repeat(self.terms)
            self.fraction = (place < tied) * place / tied
            self.term_weight = (place < tied) * self.term_weight.repeat(self.terms, axis=1) / tied
        # A set whose events are all held out may be empty, so its denominator is padded.
        self.padding = (self.term_weight == 0).astype(np.float64)

    def value(self, eta: Floats) -> Floats:
        return eta @ self.observed[0] - np.log(self._denominators(eta, 0)[1]) @ self.term_weight[0]

    def residuals(self, eta: Floats, sample: Sample) -> Floats:
        risk, denominator = self._denominators(eta, sample)
        risk *= self._exposure(self.term_weight[sample] / denominator, sample)
        return np.subtract(self.observed[sample], risk, out=risk)

    def curvature(self, eta: Floats, sample: int) -> Curvature:
        risk, denominator = self._denominators(eta, sample)
        jump = self.term_weight[sample] / denominator
        square = jump / denominator

        def absorbed(x: Floats) -> Floats:
            at_risk, tied = (total.T for total in self.sets.totals((x.T * risk).T))
            if self.fraction is None:
                return (at_risk * np.sqrt(square)).T
            # Σ square × (at_risk - f × tied)² over a set's terms, as a sum of two squares.
            a, b, c = (self._by_set(square * self.fraction[sample] ** k) for k in range(3))
            mean, several = b / np.maximum(a, 1e-300), self.terms > 1
            spread = np.sqrt(np.maximum(c - mean * b, 0))[several]
            return np.hstack([(at_risk - mean * tied) * np.sqrt(a), tied[:, several] * spread]).T

        def coarse() -> Floats:
            member = np.arange(jump.size) * PERIODS // jump.size == np.arange(PERIODS)[:, None]
            events = np.maximum(member @ self.term_weight[sample], 1e-300)
            return risk * self._exposure(member * jump, sample) / np.sqrt(events)[:, None]

        expected = risk * np.maximum(self._exposure(jump, sample), 0)
        few_strata = 4 * (self.sets.strata.max() + 1) <= PERIODS
        return Curvature(expected, absorbed, coarse if few_strata else None)

    def _denominators(self, eta: Floats, sample: Sample) -> tuple[Floats, Floats]:
        risk = np.exp(eta, dtype=np.float64)
        risk *= self.weights[sample]
        at_risk, tied = (total.T for total in self.sets.totals(risk.T))
        if self.fraction is not None:
            at_risk = at_risk.repeat(self.terms, axis=-1)
            at_risk -= self.fraction[sample] * tied.repeat(self.terms, axis=-1)
        return risk, at_risk + self.padding[sample]

    def _exposure(self, jump: Floats, sample: Sample) -> Floats:
        """Each row's cumulative baseline hazard."""
        if self.fraction is None:
            return self.sets.spread(jump.T, np.zeros_like(jump.T)).T
        escaped = self._by_set(jump * self.fraction[sample])
        return self.sets.spread(self._by_set(jump).T, -escaped.T).T

    def _by_set(self, terms: Floats) -> Floats:
        return np.add.reduceat(terms, self.first_term, axis=-1)


class WeibullLoss(Loss):
    """The likelihood at whichever shape is best for the predictor."""

    def __init__(self, whole: WeibullLikelihood, training: Bools) -> None:
        super().__init__(whole.weight, training)
        self.whole, self.observed, self.log_time = whole, whole.events * training, whole.logs[0][1]
        self.shape = 1.0  # the last that was found, from which the next search starts

    def value(self, eta: Floats) -> Floats:
        shape, (expected, _, _) = self._at_best_shape(eta, 0)
        return (eta + shape * self.log_time) @ self.observed[0] - expected.sum(axis=-1)

    def residuals(self, eta: Floats, sample: Sample) -> Floats:
        return self.observed[sample] - self._at_best_shape(eta, sample)[1][0]

    def curvature(self, eta: Floats, sample: int) -> Curvature:
        expected, once, twice = self._at_best_shape(eta, sample)[1]
        return Curvature(expected, lambda x: once[None] @ x / np.sqrt(twice.sum()))

    def _at_best_shape(self, eta: Floats, sample: Sample) -> tuple[Floats, tuple[Floats, ...]]:
        shape, weight = np.full((*eta.shape[:-1], 1), self.shape), self.weights[sample]
        observed = self.observed[sample] @ self.log_time
        for _ in range(50):
            _, once, twice = integrals = self.whole.integrals(eta, shape, weight)
            step = ((observed - once.sum(axis=-1)) / twice.sum(axis=-1))[..., None]
            if not (np.abs(step) > 1e-11 * shape).any():
                break
            shape = np.clip(shape + step, shape / 2, shape * 2)
        if np.isfinite(step).all():
            self.shape = float(shape.mean())
        return shape, integrals
