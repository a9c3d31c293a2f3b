"""Many people, under a model of censoring, as a few totals with their covariance.

Under such a model no two people are alike, so `Outcome.pooled` cannot merge them. But a measure
that tells people apart only by a label is a function of three totals for each label: the people,
and the weights of the known non-cases and cases. Those become the rows. Estimates are exact, and
standard errors are as close as `CoxCensoring.factors` makes them: to about one part in a thousand.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from riskwise.errors import Undefined
from riskwise.inference.arrays import BLOCK, Bools, Floats, Ints, blocks, sum_by
from riskwise.inference.design import Design
from riskwise.inference.estimate import Estimate
from riskwise.outcomes.censoring import GroupedCensoring
from riskwise.outcomes.cox_censoring import CoxCensoring
from riskwise.outcomes.outcome import Censored, CensoredAtRandom, Outcome
from riskwise.outcomes.timeline import KINDS

PEOPLE, NONCASES, CASES = range(3)
_FEWEST_ROWS = 20_000  # below which, or with fewer labels, a pass for each estimate is as quick
_FEWEST_LABELS = 16


@dataclass(frozen=True, eq=False, kw_only=True)
class _Correlated(Design):
    """Rows that are totals. Each one's count is its effective size."""

    of_logs: Floats  # their covariance

    def covariance(self, influence: Floats) -> Floats:
        return influence.T @ self.of_logs @ influence


class Totals(Outcome):
    """One labelling's totals. The rows of any other labelling have no weight."""

    def __init__(self, kind: Ints, totals: Floats, last_exit: Ints, design: Design) -> None:
        super().__init__(kind == CASES, design)
        self.weight, self.known_weight = totals * (kind == PEOPLE), totals * (kind != PEOPLE)
        self.last_exit = last_exit  # as in `_exits`, and -1 in a row of nobody

    def observed_risk(self, members: Bools | None = None) -> Estimate:
        last = self.last_exit.max(initial=-1, where=True if members is None else members)
        if last >= 0 and last % 2:
            raise Undefined("nobody was followed to the horizon")
        return super().observed_risk(members)


def repays_totals(outcome: Outcome, labels: int) -> bool:
    modelled = isinstance(outcome, Censored) and not isinstance(outcome, CensoredAtRandom)
    if not (modelled and outcome.case.size >= _FEWEST_ROWS and labels >= _FEWEST_LABELS):
        return False
    assert isinstance(outcome, Censored)
    return outcome.design.is_simple and outcome.reaches_horizon


def pooled(outcome: Outcome, label: Ints, labels: int) -> tuple[Outcome, Ints]:
    """`Outcome.pooled`, for measures that need no times, and so can do with totals."""
    if repays_totals(outcome, labels):
        return as_totals(outcome, [label])[0]
    return outcome.pooled(label, labels)


def as_totals(outcome: Outcome, labellings: Sequence[Ints]) -> list[tuple[Outcome, Ints]]:
    """For each labelling, an outcome and its rows' labels. All share their rows and design."""
    assert isinstance(outcome, Censored)
    sizes = [int(label.max()) + 1 for label in labellings]
    firsts, labels = np.cumsum(sizes) - sizes, sum(sizes)
    places = [label + np.intp(first) for label, first in zip(labellings, firsts, strict=True)]
    totals, products = _with_known_weights(outcome, places, labels)
    squares = np.diag(products).copy()
    for model, rows in _models(outcome):
        products += _from_estimating(model, outcome, [p[rows] for p in places], rows, labels)

    last_exit, exits = np.full(labels, -1), _exits(outcome)
    for place in places:
        np.maximum.at(last_exit, place, exits)
    kept = np.flatnonzero(totals)
    (kind, place), totals = np.divmod(kept, labels), totals[kept]
    people = outcome.design.people
    of_logs = products[np.ix_(kept, kept)] / np.outer(totals, totals) * people / (people - 1)
    design = _Correlated(weight=totals, count=totals**2 / squares[kept], of_logs=of_logs)
    found: list[tuple[Outcome, Ints]] = []
    for first, size in zip(firsts, sizes, strict=True):
        own = (first <= place) & (place < first + size)
        alone = Totals(kind, totals * own, np.where(own, last_exit[place], -1), design)
        found.append((alone, np.where(own, place - first, 0)))
    return found


def _exits(outcome: Censored) -> Ints:
    """Numbers in the order of exit, which are odd for those lost before the horizon."""
    return outcome.timeline.cell // KINDS * 2 + outcome.timeline.lost


def _with_known_weights(
    outcome: Censored, places: Sequence[Ints], labels: int
) -> tuple[Floats, Floats]:
    """The totals, by kind and then label, and the sums over people of each pair's products."""
    known, products = outcome.known_weight, np.zeros((3, labels, 3, labels))
    terms = outcome.weight, known, known * outcome.censoring.inverse
    totals = np.zeros((3, labels))
    for one, other in combinations_with_replacement(places, 2):
        key = (outcome.case * labels + one) * labels + other
        people, weights, squares = (
            sum_by(key, term, 2 * labels**2).reshape(2, labels, labels) for term in terms
        )
        if one is other:
            totals += np.vstack([people.sum(axis=(0, 1)), weights.sum(axis=1)])
        else:
            people, weights, squares = (
                sums + sums.swapaxes(1, 2) for sums in (people, weights, squares)
            )
        products[PEOPLE, :, PEOPLE] += people.sum(axis=0)
        for case, kind in enumerate((NONCASES, CASES)):
            products[PEOPLE, :, kind] += weights[case]
            products[kind, :, PEOPLE] += weights[case]
            products[kind, :, kind] += squares[case]
    return totals.ravel(), products.reshape(3 * labels, -1)


def _models(outcome: Censored) -> Iterator[tuple[CoxCensoring, Ints | slice]]:
    """Each separate model of censoring, with its rows. Kaplan-Meier's has no covariates."""
    censoring = outcome.censoring
    if isinstance(censoring, CoxCensoring):
        yield censoring, slice(None)
    elif isinstance(censoring, GroupedCensoring):
        for curve, rows in zip(censoring.curves, censoring.rows, strict=True):
            if curve.timeline.lost.any():
                design, x = outcome.design.take(rows), np.empty((rows.size, 0))
                yield CoxCensoring(curve.timeline, design, x), rows


def _from_estimating(
    model: CoxCensoring, outcome: Censored, places: Sequence[Ints], rows: Ints | slice, labels: int
) -> Floats:
    """What estimating one model of censoring adds to the products of the totals."""
    from scipy.sparse import csc_array

    weight, known, case = outcome.weight[rows], outcome.known_weight[rows], outcome.case[rows]

    def by_label(block: slice, values: Floats, shift: Ints | int, size: int) -> csc_array:
        """The matrix that sums `values` × a column, by each labelling."""
        index = np.column_stack([place[block] + shift for place in places]).ravel()
        starts = np.arange(0, index.size + 1, len(places))
        return csc_array((values.repeat(len(places)), index, starts), shape=(size, values.size))

    def sums(block: slice) -> tuple[Floats, Floats, Floats]:
        first, second = model.factors(block)
        of_people = by_label(block, weight[block], 0, labels)
        of_known = by_label(block, known[block], case[block] * labels, 2 * labels)
        by_row = np.ascontiguousarray(first.T)
        crossed = np.vstack([of_people @ by_row, of_known @ by_row])
        spread = first if outcome.design.count is None else first * np.sqrt(weight[block])
        return crossed, of_known @ second.T, spread @ spread.T

    parts = map(sums, blocks(weight.size, BLOCK // 2))
    crossed, loadings, spread = next(parts)
    for more in parts:
        crossed += more[0]
        loadings += more[1]
        spread += more[2]
    loadings = np.vstack([np.zeros((labels, loadings.shape[1])), loadings])
    half = (crossed + loadings @ spread / 2) @ loadings.T
    return half + half.T
