"""Concordance up to the horizon.

A case is compared with everyone who outlasted it, those censored at its own time included, and
with everyone who had a competing event (Wolbers et al. 2014). Tied cases are not a pair, and tied
risks count a half.
"""

import numpy as np

from riskwise.errors import Undefined
from riskwise.inference.arrays import Floats, Ints
from riskwise.inference.estimate import Estimate
from riskwise.inference.intervals import PROPORTION
from riskwise.measures.catalogue import measure, per_pair
from riskwise.measures.subjects import Scored, ranks
from riskwise.outcomes.events import CAUSE, CENSORED
from riskwise.outcomes.outcome import Censored, CensoredAtRandom
from riskwise.runtime.compiled import compiled


@compiled
def _sweep(turn: Ints, rank: Ints, case_weight: Floats, other_weight: Floats, size: int) -> Floats:
    """The weight of each row's pairs, where a case pairs with the others of every later turn.

    The result is [concordant, all] × [as the case, as the other] × rows. It takes two passes with
    a Fenwick tree over the ranks of risk, which start at 1: back for the cases, then forward.
    """
    rows = turn.size
    found = np.zeros((2, 2, rows))
    for role in range(2):
        tree, tied, total = np.zeros(size + 1), np.zeros(size + 1), 0.0
        asking, given = (case_weight, other_weight) if role == 0 else (other_weight, case_weight)
        first, stride = (rows - 1, -1) if role == 0 else (0, 1)
        source = first
        for row in range(first, first + stride * rows, stride):
            if asking[row] == 0:
                continue
            while turn[source] != turn[row]:
                if given[source] != 0:
                    node = rank[source]
                    total += given[source]
                    tied[node] += given[source]
                    while node <= size:
                        tree[node] += given[source]
                        node += node & -node
                source += stride
            below, node = tied[rank[row]] / 2, rank[row] - 1
            while node > 0:
                below += tree[node]
                node &= node - 1
            found[0, role, row] = asking[row] * (below if role == 0 else total - below)
            found[1, role, row] = asking[row] * total
    return found


class Pairs:
    """The people in order of time, for adding up over comparable pairs."""

    def __init__(self, scored: Scored) -> None:
        assert isinstance(scored.outcome, Censored)
        self.outcome = outcome = scored.outcome
        self.order = outcome.timeline.order
        self.kind = outcome.timeline.kind[self.order]
        self.turn = 2 * outcome.timeline.slot[self.order] + (self.kind != CAUSE)
        # Only order against the cases' risks matters, and fewer ranks keep the tree in the cache.
        values, rank = scored.shared(ranks)
        held = np.zeros(values.size, dtype=bool)
        held[rank[outcome.case]] = True
        self.rank = (2 * np.cumsum(held) + ~held)[rank][self.order]

    def index(self, weight: Floats, later: tuple[Floats, Floats]) -> tuple[float, Floats, Floats]:
        """The share of pairs that are concordant, and its derivatives in each row's log weights.

        `later` weighs cases and those who outlast them, and `weight` both sides of a pair with an
        earlier competing event. The derivatives are [as a case, as one who outlasts] × rows for
        the former, and by row for the latter, in the order of time.
        """
        case, size = self.kind == CAUSE, int(self.rank.max())
        forward = _sweep(
            self.turn, self.rank, later[0][self.order] * case, later[1][self.order], size
        )
        rows = np.flatnonzero(self.kind != CENSORED)[::-1]
        own = weight[self.order[rows]]
        backward = _sweep(
            self.turn[rows], self.rank[rows], own * case[rows], own * ~case[rows], size
        )
        concordant, pairs = forward[:, 0].sum(axis=1) + backward[:, 0].sum(axis=1)
        if pairs == 0:
            raise Undefined("no pair of people can be compared")
        value = float(concordant / pairs)
        for sums in (forward, backward):
            sums[1] *= value
            sums[0] -= sums[1]
            sums[0] /= pairs
        with_earlier = np.zeros(self.order.size)
        with_earlier[rows] = backward[0].sum(axis=0)
        return value, forward[0], with_earlier

    def by_row(self, values: Floats) -> Floats:
        found = np.empty(values.size)
        found[self.order] = values
        return found


def _index(value: float, influence: Floats, outcome: Censored) -> Estimate:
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
)
def harrell_c(scored: Scored) -> Estimate:
    pairs, weight = scored.shared(Pairs), scored.outcome.weight
    value, later, earlier = pairs.index(weight, (weight, weight))
    return _index(value, pairs.by_row(later[0] + later[1] + earlier), pairs.outcome)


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
        weights, powers = (known * outcome.censoring.inverse, outcome.weight), np.array([2.0, 0.0])
    else:
        weights, powers = (known, known), np.ones(2)  # of each role's inverse chance
    value, later, earlier = pairs.index(known, weights)
    influence = outcome.censoring.share(pairs.by_row(powers @ later + earlier))
    influence += pairs.by_row(later[0] + later[1] + earlier)
    return _index(value, influence, outcome)
