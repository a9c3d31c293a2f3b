"""How the rows were sampled, and so how influence adds up to a variance."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from riskwise.inference.arrays import Bools, Floats, Ints, blocks, sum_by
from riskwise.inference.precision import dot


@dataclass(frozen=True, eq=False, kw_only=True)
class Design:
    """Independent rows. Other designs override `contributions` and the two random draws."""

    weight: Floats  # people in the population that each row stands for
    count: Floats | None = None  # people in the sample that each row stands for; None for one each
    weighted: bool = False  # the weights undo sampling, so model-based variances do not hold
    retrospective: bool = (
        False  # they undo only sampling on a binary outcome, which keeps its odds ratios
    )
    person: Ints | None = None  # whose row each is, where a person may have several

    @cached_property
    def people(self) -> float:
        """The size of the sample."""
        if self.person is not None:
            return float(np.unique(self.person).size)
        return float(self.weight.size if self.count is None else self.count.sum())

    @cached_property
    def sampled(self) -> Floats:
        """People in the sample that each row stands for."""
        return np.broadcast_to(1.0, self.weight.shape) if self.count is None else self.count

    @cached_property
    def is_simple(self) -> bool:
        """Whether this is a plain sample of independent people, each with weight 1."""
        return type(self) is Design and bool((self.weight == self.sampled).all())

    @property
    def has_likelihood(self) -> bool:
        """Whether likelihood theory holds, so that model-based variances and tests do."""
        return self.retrospective or not self.weighted

    @property
    def units(self) -> Ints:
        """Each row's cluster, numbered from 0. Rows of one cluster are not independent."""
        return np.arange(self.weight.size)

    @property
    def df(self) -> float:
        """The degrees of freedom of a variance, where they are few enough to matter."""
        return np.inf

    def people_among(self, rows: Bools) -> float:
        return float(np.count_nonzero(rows) if self.count is None else self.count @ rows)

    def effective_size(self, weight: Floats, rows: Ints | slice = slice(None)) -> float:
        """The number of equally weighted people that would tell as much as these rows (Kish)."""
        squares = weight @ (weight if self.count is None else weight / self.count[rows])
        return float(weight.sum() ** 2 / squares)

    def contributions(self, influence: Floats) -> Floats:
        """Independent terms whose cross-product is the covariance of the n × k influence."""
        per_person = influence if self.count is None else influence / np.sqrt(self.count)[:, None]
        return per_person * np.sqrt(self._bessel)

    def covariance(self, influence: Floats) -> Floats:
        influence = influence.astype(np.float64, copy=False)
        if type(self) is Design and self.count is None:  # which spares a copy of the influence
            return influence.T @ influence * self._bessel
        terms = self.contributions(influence)
        return terms.T @ terms

    def covariance_by_blocks(self, influence: Callable[[slice], Floats], step: int) -> Floats:
        """Independent rows add up a block at a time, so their influence is never held whole."""
        if type(self) is not Design:
            return self.covariance(influence(slice(None)))

        def products(rows: slice) -> Floats:
            terms = influence(rows)
            if self.count is not None:
                terms /= np.sqrt(self.count[rows, None])
            return terms.T @ terms

        return reduce(np.add, map(products, blocks(self.weight.size, step))) * self._bessel

    @cached_property
    def _bessel(self) -> float:
        return self.people / max(self.people - 1, 1)

    def se(self, influence: Floats) -> float:
        if type(self) is not Design:
            return math.sqrt(max(self.covariance(influence[:, None])[0, 0], 0))
        per_person = influence if self.count is None else influence / self.count
        return math.sqrt(dot(influence, per_person) * self._bessel)

    def random_weights(self, rng: np.random.Generator) -> Floats:
        """Positive weights that vary about `weight` as a fresh sample would."""
        return self.weight * rng.gamma(self.sampled) / self.sampled

    def resample(self, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """A bootstrap draw, where rows are people: how often each is drawn, and a copy's weight."""
        return times_drawn(rng, np.zeros(self.weight.size, np.intp)), self.weight

    def take(self, rows: Ints) -> "Design":
        """The design of some rows, in the order given."""
        count = None if self.count is None else self.count[rows]
        if type(self) is Design:
            return Design(weight=self.weight[rows], count=count, weighted=self.weighted)
        return Domain(
            weight=self.weight[rows],
            count=count,
            weighted=self.weighted,
            retrospective=self.retrospective,
            person=None if self.person is None else self.person[rows],
            whole=self,
            rows=rows,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Domain(Design):
    """Part of a complex sample. How many rows fell in it is chance, so the whole still counts."""

    whole: Design
    rows: Ints

    @property
    def units(self) -> Ints:
        return np.unique(self.whole.units[self.rows], return_inverse=True)[1]

    @property
    def df(self) -> float:
        return self.whole.df

    def contributions(self, influence: Floats) -> Floats:
        return self.whole.contributions(sum_by(self.rows, influence, self.whole.weight.size))

    def random_weights(self, rng: np.random.Generator) -> Floats:
        return self.whole.random_weights(rng)[self.rows]

    def resample(self, rng: np.random.Generator) -> tuple[Ints, Floats]:
        times, weight = self.whole.resample(rng)
        return times[self.rows], weight[self.rows]


@dataclass(frozen=True, eq=False, kw_only=True)
class Stratified(Design):
    """Clusters drawn with replacement within strata: a survey, or cases and controls."""

    cluster: Ints  # each row's cluster, numbered from 0 across all strata
    stratum: Ints  # each cluster's stratum
    draws: Floats  # how many like clusters each stands for: 1, or the count of a row on its own

    @property
    def units(self) -> Ints:
        return self.cluster

    @property
    def df(self) -> float:
        return float(self.draws.sum() - np.unique(self.stratum).size)

    def contributions(self, influence: Floats) -> Floats:
        drawn = np.bincount(self.stratum, self.draws)
        totals = sum_by(self.cluster, influence, self.stratum.size)
        means = sum_by(self.stratum, totals, drawn.size) / drawn[:, None]
        scale = np.sqrt(self.draws * (drawn / (drawn - 1))[self.stratum])
        return (totals / self.draws[:, None] - means[self.stratum]) * scale[:, None]

    def random_weights(self, rng: np.random.Generator) -> Floats:
        drawn = np.bincount(self.stratum, self.draws)[self.stratum]
        # These Dirichlet shares have the variance of a rescaled bootstrap, even with two clusters.
        shares = dirichlet(rng, self.draws * np.maximum(drawn - 2, 0.02) / drawn, self.stratum)
        return self.weight * (shares * drawn / self.draws)[self.cluster]

    def resample(self, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """One cluster fewer than each stratum has, or two would give half the variance.

        Rao and Wu (1988), Journal of the American Statistical Association 83:231-241.
        """
        size = np.bincount(self.stratum)[self.stratum[self.cluster]]
        times = times_drawn(rng, self.stratum, fewer=1)
        return times[self.cluster], self.weight * size / (size - 1)


def times_drawn(rng: np.random.Generator, group: Ints, fewer: int = 0) -> Ints:
    """How often each member comes up when its group is drawn afresh, with replacement."""
    size = np.bincount(group)
    of_draw = np.repeat(np.arange(size.size), np.maximum(size - fewer, 0))
    place = (np.cumsum(size) - size)[of_draw] + rng.integers(size[of_draw])
    return np.bincount(np.argsort(group, kind="stable")[place], minlength=group.size)


def dirichlet(rng: np.random.Generator, shape: Floats, group: Ints) -> Floats:
    """Positive shares that sum to 1 in each group. Drawn as logarithms, or small shapes give 0."""
    logs = np.log(rng.gamma(shape + 1)) - rng.exponential(size=shape.size) / shape
    largest = np.full(group.max() + 1, -np.inf)
    np.maximum.at(largest, group, logs)
    shares = np.maximum(np.exp(logs - largest[group]), 1e-8)
    return shares / np.bincount(group, shares)[group]
