"""Concordance up to the horizon.

A case is compared with everyone who outlasted it, those censored at its own time included, and
with everyone who had a competing event (Wolbers et al. 2014). Tied cases are not a pair, and tied
risks count a half.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from riskwise.errors import Undefined
from riskwise.inference.arrays import Floats, Ints
from riskwise.inference.estimate import Estimate
from riskwise.inference.intervals import PROPORTION
from riskwise.measures.catalogue import measure, per_pair
from riskwise.measures.subjects import Scored
from riskwise.outcomes.events import CENSORED
from riskwise.outcomes.outcome import Censored, CensoredAtRandom
from riskwise.outcomes.timeline import COMPETING
from riskwise.runtime.compiled import compiled
from riskwise.runtime.lazy import lazy

# Both sweeps keep sums over the ranks in a tree whose nodes have 2**bits children. Cases are the
# fewer, so it is they who visit a node's siblings; everyone else touches one node at each depth.


@compiled
def _after_cases(
    turn: Ints, rank: Ints, weight: Floats, cases: Ints, bits: int, tree: Floats
) -> Floats:
    """For each case, the weight of those in later turns: with a lower risk, and in all."""
    found, source, total = np.empty((2, cases.size)), turn.size - 1, 0.0
    for place in range(cases.size - 1, -1, -1):
        row = cases[place]
        while turn[source] != turn[row]:
            node, given = rank[source], weight[source]
            total += given
            for depth in range(len(tree)):
                tree[depth, node] += given
                node >>= bits
            source -= 1
        node = rank[row]
        below = tree[0, node] / 2
        for depth in range(len(tree)):
            for sibling in tree[depth, node >> bits << bits : node]:
                below += sibling
            node >>= bits
        found[0, place], found[1, place] = below, total
    return found


@compiled
def _before_others(
    turn: Ints, rank: Ints, weight: Floats, cases: Ints, bits: int, tree: Floats, value: float
) -> Floats:
    """For each row, the weight of earlier turns' cases with a higher risk, less `value` × all."""
    found, place, total = np.empty(turn.size), 0, 0.0
    for row in range(turn.size):
        while place < cases.size and cases[place] < row and turn[cases[place]] != turn[row]:
            node, given = rank[cases[place]], weight[place]
            total += given
            tree[0, node] += given / 2
            for depth in range(len(tree)):
                siblings = tree[depth, node >> bits << bits : node]
                for sibling in range(siblings.size):
                    siblings[sibling] += given
                node >>= bits
            place += 1
        node, above = rank[row], 0.0
        for depth in range(len(tree)):
            above += tree[depth, node]
            node >>= bits
        found[row] = above - value * total
    return found


class _Queue:
    """People in turns, where a case is paired with everyone in a later turn."""

    def __init__(self, turn: Ints, rank: Ints) -> None:
        self.turn, self.rank, self.cases = turn, rank, np.flatnonzero(turn & 1 == 0)
        size = int(rank.max(initial=0)) + 1
        self.bits = min(-(-size.bit_length() // 3), 6)
        self.shape = -(-size.bit_length() // self.bits), size

    def swept(self, sweep: Callable[..., Floats], weight: Floats, *more: float) -> Floats:
        tree = np.zeros(self.shape)
        return sweep(self.turn, self.rank, weight, self.cases, self.bits, tree, *more)


class Pairs:
    """The people in order of time, for adding up over comparable pairs."""

    def __init__(self, scored: Scored) -> None:
        assert isinstance(scored.outcome, Censored)
        self.outcome = outcome = scored.outcome
        turn: Any = outcome.timeline.turn().astype(np.int32)
        # Many people come in order already.
        self.order = slice(None) if (turn[1:] >= turn[:-1]).all() else outcome.timeline.order()
        kind, turn, rank = (
            each[self.order] for each in (outcome.timeline.kind, turn, scored.levels)
        )
        self.forward = _Queue(turn, rank)
        # A competing event also pairs with the cases after it, so those rows are swept backward.
        self.exits = np.flatnonzero((kind != CENSORED) & (kind == COMPETING).any())[::-1]
        self.backward = _Queue(turn[self.exits], rank[self.exits])

    @lazy
    def _plain_sums(self) -> Floats:
        return self.forward.swept(_after_cases, self.outcome.weight[self.order])

    def index(
        self, of_cases: Floats, of_later: Floats, of_exits: Floats, powers: tuple[int, int] | None
    ) -> Estimate:
        """The share of pairs that are concordant.

        The weights are of a case, of one who outlasts it, and of each side of a pair with an
        earlier competing event. With `powers`, the first two hold those powers of the weight for
        censoring, and the last holds it once.
        """
        outcome, forward, backward = self.outcome, self.forward, self.backward
        cases, exits = of_cases[self.order][forward.cases], of_exits[self.order][self.exits]
        later, exit_cases = of_later[self.order], exits[backward.cases]
        exits[backward.cases] = 0
        shared = of_later is outcome.weight
        with_later = cases * (self._plain_sums if shared else forward.swept(_after_cases, later))
        with_earlier = exit_cases * backward.swept(_after_cases, exits)
        concordant, pairs = with_later.sum(axis=1) + with_earlier.sum(axis=1)
        if pairs == 0:
            raise Undefined("no pair of people can be compared")
        value = float(concordant / pairs)

        # From here on, these are the derivatives in the log of each weight.
        later = later * forward.swept(_before_others, cases / pairs, value)
        exits *= backward.swept(_before_others, exit_cases / pairs, value)
        contrast = np.array([1, -value]) / pairs
        cases, exits[backward.cases] = contrast @ with_later, contrast @ with_earlier

        def by_row(case_power: int, later_power: int) -> Floats:
            slopes, found = later_power * later, np.empty(later.size)
            slopes[forward.cases] += case_power * cases
            slopes[self.exits] += exits
            found[self.order] = slopes
            return found

        influence = by_row(1, 1)
        if powers:
            influence += outcome.censoring.share(influence if powers == (1, 1) else by_row(*powers))
        index = Estimate(value, influence)
        return index if 1e-12 < value < 1 - 1e-12 else index.counting(outcome.case.sum())


@measure(
    "discrimination",
    PROPORTION,
    "Harrell's C",
    "The chance that, of two people, the one who became a case first had the higher risk.",
    needs_time=True,
    best="higher",
    denominator=per_pair,
    needs_risks=False,
    between_people=True,
    weighs_censoring=False,
)
def harrell_c(scored: Scored) -> Estimate:
    weight = scored.outcome.weight
    return scored.shared(Pairs).index(weight, weight, weight, None)


@measure(
    "discrimination",
    PROPORTION,
    "Uno's C",
    "Harrell's C, weighted so that it does not depend on the amount of censoring.",
    needs_time=True,
    best="higher",
    denominator=per_pair,
    needs_risks=False,
    between_people=True,
)
def uno_c(scored: Scored) -> Estimate:
    """Each pair is divided by its chance of being seen: G(t-)² at the case's time t (Uno 2011).

    When G differs between people that cannot be summed in one pass, so pairs are instead those
    with both statuses known at the horizon, each under its own weight. The target is the same.
    """
    pairs = scored.shared(Pairs)
    outcome, known = pairs.outcome, pairs.outcome.known_weight
    if isinstance(outcome, CensoredAtRandom):
        return pairs.index(known * outcome.censoring.inverse, outcome.weight, known, (2, 0))
    return pairs.index(known, known, known, (1, 1))
