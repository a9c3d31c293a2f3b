"""What measures are taken of: one model's risks, or a group of people that they pick out."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from riskwise.inference.arrays import Bools, Floats, Ints, dense_ranks, quantiles
from riskwise.inference.estimate import Estimate
from riskwise.inference.links import LINKS, logit
from riskwise.outcomes.outcome import Outcome
from riskwise.runtime.lazy import lazy

T = TypeVar("T")
_QUANTILES = 200


class Scored:
    """One model's risks beside the outcome.

    `kept` holds small results for these risks and people, under whichever model of censoring.
    """

    def __init__(
        self, risk: Floats, outcome: Outcome, kept: dict[Hashable, Any] | None = None
    ) -> None:
        self.risk, self.outcome, self.kept = risk, outcome, {} if kept is None else kept
        self._shared: dict[Callable[..., Any], Any] = {}

    def shared(self, work: Callable[["Scored"], T]) -> T:
        """The result of `work`, done once for all the measures that need it."""
        if work not in self._shared:
            self._shared[work] = work(self)
        return self._shared[work]

    def let_go(self) -> None:
        """Of what was shared, which is as long as the data."""
        self._shared = {}

    def afresh(self) -> "Scored":
        """The same, sharing no work."""
        return Scored(self.risk, self.outcome, self.kept)

    def quantiles(self, levels: ArrayLike) -> Floats:
        """Of the risks, at multiples of half a percent."""
        if "quantiles" not in self.kept:
            every = np.arange(_QUANTILES + 1) / _QUANTILES
            self.kept["quantiles"] = quantiles(self.risk, self.outcome.weight, every)
        found: Floats = self.kept["quantiles"]
        return found[np.rint(np.multiply(levels, _QUANTILES)).astype(np.intp)]

    @property
    def levels(self) -> Ints:
        """Each row's rank, with one rank for each run of risks that no case has.

        That keeps everyone's order against the cases, in tables small enough for the cache.
        """
        if "levels" not in self.kept:
            rank = self.shared(ranks)
            held = np.zeros(rank.max() + 1, dtype=bool)
            held[rank[self.outcome.case]] = True
            level = np.zeros(held.size, np.int32)
            np.cumsum(held[1:] | held[:-1], out=level[1:])
            self.kept["levels"] = level.take(rank)
        levels: Ints = self.kept["levels"]
        return levels


def ranks(scored: Scored) -> Ints:
    """Each row's place among the distinct risks, in few bytes."""
    short: Any = dense_ranks(scored.risk)[1].astype(np.int32)
    return short


def log_odds_of(scored: Scored) -> Floats:
    return finite_logit(scored.risk)


class Group:
    """Some of the people, with their cases and non-cases as fractions of everyone."""

    def __init__(self, members: Bools, outcome: Outcome) -> None:
        self.members, self.outcome = members, outcome

    @lazy
    def share(self) -> Estimate:
        return self.outcome.share(self.members)

    @lazy
    def risk(self) -> Estimate:
        return self.outcome.observed_risk(self.members)

    @lazy
    def cases(self) -> Estimate:
        return self.share * self.risk if self.share.value else self.share

    @lazy
    def noncases(self) -> Estimate:
        return self.share - self.cases

    @lazy
    def rest(self) -> "Group":
        """Everyone else."""
        return Group(~self.members, self.outcome)


def finite_logit(risk: Floats) -> Floats:
    """logit(risk), with risks of 0 and 1 put halfway to their nearest neighbours."""
    return logit(_inside(risk))


def finite_cloglog(risk: Floats) -> Floats:
    """log(-log(1 - risk)), likewise."""
    return LINKS["cloglog"].of(_inside(risk))


def _inside(risk: Floats) -> Floats:
    if risk.min() > 0 and risk.max() < 1:
        return risk
    inside = np.append(risk[(risk > 0) & (risk < 1)], 0.5)
    return np.clip(risk, inside.min() / 2, (1 + inside.max()) / 2)
