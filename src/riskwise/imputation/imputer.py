"""The imputer that a model keeps, for people who lack a value when it is used.

It holds each predictor's distribution and the correlations between them, from which follows the
regression of whatever a person lacks on whatever they have. Numbers are related through their
normal scores (a Gaussian copula), and categories through their indicators. It needs no outcome.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from statistics import NormalDist
from typing import Self

import numpy as np

from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.data.table import Table
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats, Ints, dense_ranks, sum_by

_SCORE_STEP = 0.125  # the least width of a block of numbers, in normal scores
_LEAST_EIGENVALUE = 0.01
_normal_scores = np.vectorize(NormalDist().inv_cdf, otypes=[np.float64])
_BLOCK_EDGES = np.array([NormalDist().cdf(z) for z in np.arange(-3.5, 3.51, _SCORE_STEP)])


@dataclass(frozen=True, eq=False, kw_only=True)
class Margin:
    """One column's distribution. Each value and each share rests on ten people or more."""

    name: str
    shares: Floats
    values: Floats  # of a number: the rounded mean of each block, in order
    levels: tuple[str, ...] = ()  # of a category: its commonest first, and none that is rare

    @classmethod
    def of_category(cls, name: str, seen: Table, filled: Table, weight: Floats) -> Self:
        """Rare levels count as the commonest."""
        codes, levels = filled.categories(name)
        own, names = seen.categories(name)
        people = dict(zip(names, np.bincount(own + 1)[1:].tolist(), strict=True))
        first, *rest = sorted(range(len(levels)), key=lambda k: -people.get(levels[k], 0))
        rest = [k for k in rest if people.get(levels[k], 0) >= FEWEST_PEOPLE]
        shares = sum_by(codes, weight, len(levels))[rest]
        kept = tuple(levels[k] for k in (first, *rest))
        shares = _rounded_shares(np.append(1 - shares.sum(), shares))
        return cls(name=name, shares=shares, values=np.zeros(0), levels=kept)

    @classmethod
    def of_number(cls, name: str, seen: Table, filled: Table, weight: Floats) -> Self:
        numbers, own = filled.numbers(name), seen.numbers(name)
        values, place = dense_ranks(numbers)
        people = np.bincount(values[:-1].searchsorted(own[~np.isnan(own)]), minlength=values.size)
        block = _blocks(people)[place]
        shares = sum_by(block, weight, block.max() + 1)
        means = np.bincount(block, weight * numbers) / shares
        if values.size == 2 and shares.size == 1:  # the mean would count the few who differ
            means = values[[people.argmax()]]
        whole = bool((values == values.round()).all())
        means = means.round() if whole else _rounded_means(means)
        return cls(name=name, shares=_rounded_shares(shares), values=means)

    @property
    def is_discrete(self) -> bool:
        return bool(self.levels) or self.shares.size <= 2

    @property
    def width(self) -> int:
        return self.shares.size - 1 if self.is_discrete else 1

    @cached_property
    def chances(self) -> Floats:
        return self.shares / self.shares.sum()

    @cached_property
    def cuts(self) -> Floats:
        """The normal scores between blocks."""
        return _normal_scores(self.chances.cumsum()[:-1])

    @cached_property
    def scores(self) -> Floats:
        """Each block's mean normal score, scaled so that they have variance 1."""
        density = np.exp(-np.square([-np.inf, *self.cuts, np.inf]) / 2)
        means = -np.diff(density) / self.chances
        return means / math.sqrt(self.chances @ means**2)

    def regressors(self, values: Floats) -> Floats:
        """Rows × `width`, with mean 0, from numbers or places among `levels`."""
        if not self.is_discrete:
            return np.interp(values, self.values, self.scores)[:, None]
        places = values if self.levels else values > self.values.mean()
        return (places[:, None] == np.arange(1, self.shares.size)) - self.chances[1:]

    def from_regressors(self, x: Floats) -> Floats:
        """The inverse, for draws that have `width` as their last axis."""
        if not self.is_discrete:
            return self.values[self.cuts.searchsorted(x[..., 0])]
        places = ((x + self.chances[1:]) @ np.arange(1, self.shares.size)).round()
        return places if self.levels else self.values[places.astype(np.intp)]


@dataclass(frozen=True, eq=False, kw_only=True)
class Imputer:
    margins: tuple[Margin, ...]  # discrete ones first, as numbers are drawn given them
    correlations: Floats  # of the margins' regressors, to two decimals
    people: int

    def __post_init__(self) -> None:
        if self.correlations.shape != (sum(one.width for one in self.margins),) * 2:
            raise DataError("The imputer's correlations do not match its columns.")

    @classmethod
    def learn(
        cls,
        seen: Table,
        filled: Table,
        weight: Floats,
        names: Sequence[str],
        categories: Collection[str],
    ) -> Self:
        """`seen` has a row for each person, with their gaps. `filled` has none, and its rows,
        which `weight` is for, may be several imputations of them.
        """
        weight = weight / weight.sum()
        found = (
            (Margin.of_category if name in categories else Margin.of_number)(
                name, seen, filled, weight
            )
            for name in names
        )
        margins = tuple(sorted(found, key=lambda one: not one.is_discrete))
        x = np.column_stack([one.regressors(_values(one, filled)) for one in margins])
        x -= weight @ x
        covariance = (x.T * weight) @ x
        spread = np.sqrt(np.diag(covariance))
        correlations = (covariance / np.outer(spread, spread)).round(2) + 0.0
        return cls(margins=margins, correlations=correlations, people=len(seen))

    def draws(self, values: Sequence[Floats], times: int) -> list[Floats]:
        """For each margin, people × `times`: what they have, or draws for what they lack.

        `values` are numbers or places among levels, with NaN at gaps. Everyone is served by the
        same even spread of random numbers, so their draws depend on their own values alone.
        """
        pairs = list(zip(self.margins, values, strict=True))
        lacks = np.isnan(np.column_stack(values))[:, self._margin_of]
        x = np.where(lacks, 0, np.column_stack([one.regressors(own) for one, own in pairs]))
        drawn, size = np.zeros((*x.shape, times)), lacks.sum(axis=1)
        pull = -(x @ self._precision)
        for count in np.unique(size[size > 0]):
            rows = np.flatnonzero(size == count)[:, None]
            gaps = np.nonzero(lacks[rows[:, 0]])[1].reshape(-1, count)
            drawn[rows, gaps] = self._conditional(gaps, pull[rows, gaps], times)
        parts = np.split(drawn.swapaxes(1, 2), np.cumsum([m.width for m in self.margins]), axis=2)
        return [
            np.where(np.isnan(own)[:, None], one.from_regressors(part), own[:, None])
            for (one, own), part in zip(pairs, parts, strict=False)
        ]

    def _conditional(self, gaps: Ints, pull: Floats, times: int) -> Floats:
        """People × gaps × times: each regressor in turn, given those known and those before it."""
        covariance = np.linalg.inv(self._precision[gaps[:, :, None], gaps[:, None]])
        mean, root = covariance @ pull[..., None], np.linalg.cholesky(covariance)
        margin, chance = self._margin_of[gaps], self._chances[gaps][..., None]
        same = margin[:, :, None] == margin[:, None]
        uniform, normal = _even_spread(times, gaps.shape[1])
        drawn, errors, taken = np.zeros((3, *gaps.shape, times))
        for k in range(gaps.shape[1]):
            slopes, siblings = root[:, k, None], same[:, k, None]
            centre = mean[:, k] + (slopes @ errors)[:, 0]
            drawn[:, k] = centre + slopes[..., k] * normal[k]
            if (discrete := chance[:, k] > 0).any():
                # A category's levels divide one uniform number between them.
                linear = mean[:, k] + ((slopes * ~siblings) @ errors)[:, 0]
                taken[:, k] = (linear + chance[:, k]).clip(0, 1)
                left = uniform[same[:, k].argmax(axis=1)] - (siblings @ taken)[:, 0]
                chosen = (left < 0) & (left + taken[:, k] >= 0)
                drawn[:, k] = np.where(discrete, chosen - chance[:, k], drawn[:, k])
            errors[:, k] = (drawn[:, k] - centre) / slopes[..., k]
        return drawn

    @cached_property
    def _margin_of(self) -> Ints:
        return np.repeat(np.arange(len(self.margins)), [one.width for one in self.margins])

    @cached_property
    def _chances(self) -> Floats:
        """Each indicator's mean, and 0 for a normal score."""
        return np.concatenate([m.chances[1:] if m.is_discrete else [0.0] for m in self.margins])

    @cached_property
    def _precision(self) -> Floats:
        """Correlations are shrunk, by more where people are few, or draws would be too sure."""
        size, chances = len(self.correlations), self._chances
        least = np.linalg.eigvalsh(self.correlations).min(initial=1)
        ridge = max(size / (2 * self.people), _LEAST_EIGENVALUE - least)
        spread = np.sqrt(np.where(chances > 0, chances * (1 - chances), 1))
        shrunk = (self.correlations + ridge * np.eye(size)) / (1 + ridge)
        return np.linalg.inv(shrunk) / np.outer(spread, spread)


def _values(margin: Margin, table: Table) -> Floats:
    if not margin.levels:
        return table.numbers(margin.name)
    codes, levels = table.categories(margin.name)
    places = [margin.levels.index(level) if level in margin.levels else 0 for level in levels]
    return np.array(places, np.float64)[codes]


def _blocks(people: Ints) -> Ints:
    """Each distinct value's block, given how many people were seen with it."""
    so_far = people.cumsum()
    steps = so_far.searchsorted(_BLOCK_EDGES * so_far[-1])
    # A value that many share, such as 0, is kept apart from those below it.
    ends = np.union1d(steps, steps[people[steps] >= FEWEST_PEOPLE] - 1)
    lasts, passed = [], 0
    for last in ends[ends >= 0].tolist():
        if passed + FEWEST_PEOPLE <= so_far[last] <= so_far[-1] - FEWEST_PEOPLE:
            lasts.append(last)
            passed = so_far[last]
    return np.searchsorted(lasts, np.arange(people.size))


def _rounded_means(means: Floats) -> Floats:
    """To two digits of each one's distance from the next, or from 0."""
    apart = np.diff(means, prepend=-np.inf, append=np.inf)
    nearest = np.min([apart[:-1], apart[1:], np.where(means == 0, 1, np.abs(means))], axis=0)
    digits = 1 - np.floor(np.log10(np.maximum(nearest, 1e-300)))
    return np.array([*map(round, means.tolist(), map(int, digits))])


def _rounded_shares(shares: Floats) -> Floats:
    return np.array([float(f"{share:.2g}") for share in shares.tolist()])


@cache
def _even_spread(times: int, size: int) -> tuple[Floats, Floats]:
    """Uniform and normal numbers, size × times: a Latin hypercube in antithetic pairs, whose rows
    are all but uncorrelated (Iman and Conover 1982).
    """
    rng, half = np.random.RandomState(0), times // 2  # the generator whose stream never changes
    blocks = [np.linalg.qr(rng.standard_normal((half, half)))[0] for _ in range(0, size, half)]
    normal = np.vstack(blocks)[:size]
    uniform = (np.hstack([normal, -normal]).argsort(axis=1).argsort(axis=1) + 0.5) / times
    scores = _normal_scores(uniform)
    return uniform, scores / scores[0].std()
