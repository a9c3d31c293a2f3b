"""What measures are taken of: one model's risks, or a group of people that they pick out."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from riskwise.inference.arrays import Bools, Floats, Ints, dense_ranks
from riskwise.inference.estimate import Estimate
from riskwise.inference.links import LINKS, logit
from riskwise.outcomes.outcome import Outcome
from riskwise.runtime.lazy import lazy

T = TypeVar("T")


class Scored:
    """One model's risks beside the outcome."""

    def __init__(self, risk: Floats, outcome: Outcome) -> None:
        self.risk, self.outcome = risk, outcome
        self._shared: dict[Callable[..., Any], Any] = {}

    def shared(self, work: Callable[["Scored"], T]) -> T:
        """The result of `work`, done once for all the measures that need it."""
        if work not in self._shared:
            self._shared[work] = work(self)
        return self._shared[work]

    def let_go(self) -> None:
        """Of what was shared, but for the `levels`, which are small and cost a sort."""
        self._shared = {work: found for work, found in self._shared.items() if work is levels}


def ranks(scored: Scored) -> tuple[Floats, Ints]:
    return dense_ranks(scored.risk)


def log_odds_of(scored: Scored) -> Floats:
    return finite_logit(scored.risk)


def levels(scored: Scored) -> Ints:
    """Each row's rank, with one rank for each run of risks that no case has.

    That keeps everyone's order against the cases, in tables small enough for the cache.
    """
    values, rank = scored.shared(ranks)
    held = np.zeros(values.size, dtype=bool)
    held[rank[scored.outcome.case]] = True
    level: Any = np.zeros(values.size, np.int32)
    np.cumsum(held[1:] | held[:-1], out=level[1:])
    return level.take(rank)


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
