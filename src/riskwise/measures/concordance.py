"""Concordance up to the horizon.

A case is compared with everyone who outlasted it, those censored at its own time included, and
with everyone who had a competing event (Wolbers et al. 2014). Tied cases are not a pair, and tied
risks count a half.
"""

from collections.abc import Callable

import numpy as np

from riskwise.errors import Undefined
from riskwise.inference.arrays import Floats, Ints
from riskwise.inference.estimate import Estimate
from riskwise.inference.intervals import PROPORTION
from riskwise.measures.catalogue import measure, per_pair
from riskwise.measures.subjects import Scored, levels
from riskwise.outcomes.events import CENSORED
from riskwise.outcomes.outcome import Censored, CensoredAtRandom
from riskwise.outcomes.timeline import COMPETING, KINDS
from riskwise.runtime.compiled import compiled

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
    """Some rows in turns, where a case is paired with everyone in a later turn."""

    def __init__(self, rows: Ints, outcome: Censored, level: Ints) -> None:
        self.rows, self.rank = rows, level.take(rows)
        case = outcome.case.take(rows)
        self.turn = outcome.timeline.cell.take(rows) // KINDS * 2 + ~case
        self.cases = case.nonzero()[0]
        self.case_rows = rows[self.cases]
        size = int(self.rank.max(initial=0)) + 1
        self.bits = min(-(-size.bit_length() // 3), 6)
        self.shape = -(-size.bit_length() // self.bits), size
        self._after: tuple[Floats, Floats] | None = None

    def after_cases(self, weight: Floats) -> Floats:
        if self._after is None or self._after[0] is not weight:
            self._after = weight, self._swept(_after_cases, weight.take(self.rows))
        return self._after[1]

    def before_others(self, of_cases: Floats, value: float) -> Floats:
        return self._swept(_before_others, of_cases, value)

    def _swept(self, sweep: Callable[..., Floats], weight: Floats, *more: float) -> Floats:
        tree = np.zeros(self.shape)
        return sweep(self.turn, self.rank, weight, self.cases, self.bits, tree, *more)


class Pairs:
    """The people in order of time, for adding up over comparable pairs."""

    def __init__(self, scored: Scored) -> None:
        assert isinstance(scored.outcome, Censored)
        self.outcome = outcome = scored.outcome
        order, kind = outcome.timeline.order, outcome.timeline.kind
        queued = [order]
        if (kind == COMPETING).any():
            queued.append(order[kind.take(order) != CENSORED][::-1].copy())
        self.queues = [_Queue(rows, outcome, scored.shared(levels)) for rows in queued]

    def index(
        self, weight: Floats, later: tuple[Floats, Floats], powers: tuple[int, int] | None = None
    ) -> Estimate:
        """The share of pairs that are concordant.

        `later` weighs cases and those who outlast them, and `weight` both sides of a pair with an
        earlier competing event. With `powers`, the first two hold those powers of the weight for
        censoring, and the last holds it once.
        """
        outcome, roles = self.outcome, [(*later, *(powers or (0, 0)))]
        if self.queues[1:]:
            roles.append((weight, weight * ~outcome.case, 1, 1))
        sides = list(zip(self.queues, roles, strict=True))
        sums = [queue.after_cases(role[1]) * role[0][queue.case_rows] for queue, role in sides]
        concordant, pairs = np.sum([of.sum(axis=1) for of in sums], axis=0)
        if pairs == 0:
            raise Undefined("no pair of people can be compared")
        value = float(concordant / pairs)
        influence, through_censoring = np.zeros(weight.size), np.zeros(weight.size)

        def add(rows: Ints, slopes: Floats, power: int) -> None:
            np.add.at(influence, rows, slopes)
            if powers and power:
                np.add.at(through_censoring, rows, power * slopes)

        for (queue, (of_cases, of_others, *power)), own in zip(sides, sums, strict=True):
            add(queue.case_rows, (own[0] - value * own[1]) / pairs, power[0])
            as_other = queue.before_others(of_cases[queue.case_rows] / pairs, value)
            as_other *= of_others.take(queue.rows)
            add(queue.rows, as_other, power[1])
        if powers:
            influence += outcome.censoring.share(through_censoring)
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
    return scored.shared(Pairs).index(weight, (weight, weight))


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
        return pairs.index(known, (known * outcome.censoring.inverse, outcome.weight), (2, 0))
    return pairs.index(known, (known, known), (1, 1))
