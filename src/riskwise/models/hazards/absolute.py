"""From cause-specific hazards to absolute risk and its variance, for every kind of model.

Over a step in which the causes' cumulative hazards rise by ΔH₁, ΔH₂, ..., with sum ΔH, the risk of
the first rises by S (1 - exp(-ΔH)) ΔH₁/ΔH, where S = exp(-H) at the step's start. This is exact
for hazards that are constant within the step, and the causes' risks never sum past 1. Pure risk
is the same with the first cause alone. The variance is the delta method's.

Source: Benichou and Gail (1990), Biometrics 46:813-826.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from riskwise.inference.arrays import (
    Floats,
    Ints,
    blocks,
    dense_ranks,
    quadratic,
    rows_by_group,
    sum_by,
)
from riskwise.models.risks import Risks, Span
from riskwise.runtime.threads import LARGE, threaded

_CELLS = 65_536  # rows × steps at a time, so that the working arrays stay in the cache
_SIDE_BY_SIDE = 200  # rows, from which a loop over the steps pays
_FEW_PARAMETERS = 100
PLAINLY = 100_000  # rows × steps, up to which no shorter way is worth setting up


class Hazards(NamedTuple):
    """Some rows' hazards, step by step, and how the model's parameters move them.

    `chain` takes the risk's derivative in each increment, shaped as `increments` is. It returns
    the risk's gradient in the parameters (rows × k), and each row's variance from any further
    noise that is independent from step to step (or 0).

    A step may stand for a run of finer ones. `bend` is then the log of the factor by which the
    run adds more to the risk than one step would; or else `risk` is given outright.
    """

    increments: Sequence[Floats]  # rows × steps for each cause, and 0 outside a row's span
    chain: Callable[[Sequence[Floats]], tuple[Floats, Floats | float]]
    bend: Floats | None = None
    risk: Floats | None = None


def in_pieces(rows: Ints, steps: int) -> list[Ints]:
    """`rows` in pieces of a size that suits `absolute_risks`."""
    return [rows[block] for block in blocks(rows.size, max(_CELLS // max(steps, 1), 16))]


def absolute_risks(
    hazards: Callable[[Ints], Hazards],
    pieces: Sequence[Ints],
    span: Span,
    covariance: Floats | None,
) -> Risks:
    """The first cause's risk for the rows in `pieces`, which together hold each row once.

    `hazards` leaves out the other causes when the span is pure. Without the parameters'
    `covariance` there are no standard errors, and `chain` is never called.
    """
    size = sum(rows.size for rows in pieces)
    risk, total, variance = np.zeros((3, size))
    if covariance is None or span.path is not None:

        def add_up(rows: Ints) -> None:
            increments, _, bend, given = hazards(rows)
            risk[rows] = accumulate(increments, bend=bend)[0] if given is None else given
            if span.path is not None:
                total[rows] = sum(part.sum(axis=1) for part in increments)

        _for_each(add_up, pieces)
    if span.path is not None:
        reached, later = _along_paths(risk, total, span.path)
        risk = sum_by(span.path, reached * risk, span.path[-1] + 1)
    if covariance is None:
        return Risks(risk)

    gradient = np.empty((0 if span.path is None else size, len(covariance)))

    def differentiate(rows: Ints) -> None:
        increments, chain, bend, given = hazards(rows)
        own, slopes = accumulate(increments, slopes=True, bend=bend)
        if span.path is None:
            moved, noise = chain(slopes)
            risk[rows] = own if given is None else given
            variance[rows] = _propagated(moved, covariance) + noise
        else:
            slopes = [reached[rows, None] * slope - later[rows, None] for slope in slopes]
            gradient[rows], variance[rows] = chain(slopes)

    _for_each(differentiate, pieces)
    if span.path is not None:
        gradient = np.add.reduceat(gradient, np.flatnonzero(np.diff(span.path, prepend=-1)))
        variance = _propagated(gradient, covariance) + sum_by(span.path, variance, risk.size)
    return Risks.with_se(risk, np.sqrt(np.maximum(variance, 0)))


def _propagated(gradient: Floats, covariance: Floats) -> Floats:
    """The delta method. Among many parameters, most belong to other strata or other times."""
    if len(covariance) > _FEW_PARAMETERS:
        used = np.flatnonzero(gradient.any(axis=0))
        gradient, covariance = gradient[:, used], covariance[used].take(used, 1)
    return quadratic(gradient, covariance)


def _for_each(work: Callable[[Ints], None], pieces: Sequence[Ints]) -> None:
    """Pieces share no row, so a large job's threads can each write their own."""
    rows = min(sum(piece.size for piece in pieces), LARGE)
    list(threaded(lambda part: list(map(work, pieces[part])), blocks(len(pieces), 32), rows=rows))


def accumulate(
    increments: Sequence[Floats], *, slopes: bool = False, bend: Floats | None = None
) -> tuple[Floats, list[Floats]]:
    """Each row's risk of the first cause and, if asked, its derivative in every increment."""
    first, *others = increments
    if not others:
        hazard = first.sum(axis=1)
        slope = np.broadcast_to(np.exp(-hazard)[:, None], first.shape)
        return -np.expm1(-hazard), [slope] if slopes else []

    fall = -1e-150 - sum(others, first)  # an empty step then takes the limits of the ratios below
    change = np.expm1(fall)
    per_hazard = change / fall  # times S, the risk gained for each unit of the first hazard
    after = running(np.multiply, np.add(change, 1, out=change))
    per_hazard[:, 1:] *= after[:, :-1]
    if bend is not None:
        factor = np.exp(bend)
        per_hazard *= factor
        after *= factor
    risk = np.minimum(np.einsum("ij,ij->i", per_hazard, first), 1)
    if not slopes:
        return risk, []
    # More hazard of any cause changes this step's share, and takes from all that comes after.
    shared = np.subtract(per_hazard, after, out=after)
    shared *= np.divide(first, fall, out=fall)
    shared += running(np.add, per_hazard * first)
    shared -= risk[:, None]
    return risk, [shared + per_hazard, *[shared] * len(others)]


def running(operation: np.ufunc, values: Floats) -> Floats:
    """Accumulate rows × steps in place. NumPy's own way cannot take many rows at once."""
    if len(values) < _SIDE_BY_SIDE or not values.flags.f_contiguous:
        return operation.accumulate(values, axis=1, out=values)
    for before, step in pairwise(values.T):
        operation(before, step, out=step)
    return values


def _along_paths(risk: Floats, total: Floats, path: Ints) -> tuple[Floats, Floats]:
    """For each row, the chance of reaching it, and the path's risk that comes after it."""
    place = np.arange(path.size) - np.searchsorted(path, path)
    reached, so_far = np.ones(path.size), risk.copy()
    for step in range(1, place.max() + 1):
        rows = np.flatnonzero(place == step)
        reached[rows] = reached[rows - 1] * np.exp(-total[rows - 1])
        so_far[rows] = so_far[rows - 1] + reached[rows] * risk[rows]
    return reached, np.bincount(path, reached * risk)[path] - so_far


def sharing_strata(strata: Sequence[Ints]) -> list[Ints]:
    """The groups of rows that share a stratum under every cause."""
    group, size = np.zeros_like(strata[0]), 1
    for stratum in (part for part in strata if part.any()):
        distinct, group = dense_ranks(group * (stratum.max() + 1.0) + stratum)
        size = distinct.size
    return rows_by_group(group, size)


def consecutive(sizes: Sequence[int]) -> list[slice]:
    """Where blocks of parameters of these sizes stand in their joint covariance."""
    ends = np.cumsum(sizes)
    return list(map(slice, ends - sizes, ends))
