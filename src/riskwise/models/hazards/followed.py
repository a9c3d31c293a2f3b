"""When anyone was at risk. Of the hazard at any other time, the data say nothing."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.errors import Undefined
from riskwise.inference.arrays import Floats, Ints, sum_by
from riskwise.models.risks import Span
from riskwise.words import some

WITHHELD = np.zeros((0, 2))  # the follow-up of so few people that a model keeps no hazard for them
KEPT = 50  # a model keeps the ends of follow-up to within one such part of its length
FORGIVEN = 500  # and on the age scale a span may pass them by one such part


def followed_intervals(time: Floats, entry: Floats | None) -> Floats:
    """The union of the rows' (entry, time], as k × 2 ends."""
    if entry is None:
        return np.array([[0.0, time.max()]])
    entries, exits = np.sort(entry), np.sort(time)
    gaps = np.flatnonzero(exits[:-1] < entries[1:])  # all who have entered have left
    return np.column_stack([entries[np.append(0, gaps + 1)], exits[np.append(gaps, -1)]])


def without_lone_ends(followed: Floats, cohort: Cohort, rows: Ints | slice = slice(None)) -> Floats:
    """`followed` by these rows, rounded outward but for event times and ends that ten share."""
    events, ends = cohort.events, followed.ravel()
    assert events.time is not None
    people, status, sharing = cohort.design.sampled[rows], events.status[rows], np.zeros(ends.size)
    for times, per_event in (events.time, FEWEST_PEOPLE), (events.entry, 0):
        own = people[:0] if times is None else times[rows]
        at = np.flatnonzero(np.isin(own, ends))
        count = np.maximum(people[at], per_event * (status[at] > 0))
        sharing += sum_by(np.searchsorted(ends, own[at]), count, ends.size)
    shared = sharing.reshape(-1, 2) >= FEWEST_PEOPLE
    return joined_intervals(np.where(shared, followed, rounded_intervals(followed, KEPT)))


def too_few(cohort: Cohort, rows: Ints | slice = slice(None)) -> bool:
    """Whether these rows are fewer than ten people."""
    if cohort.person is None:
        return bool(cohort.design.sampled[rows].sum() < FEWEST_PEOPLE)
    return np.unique(cohort.person[rows]).size < FEWEST_PEOPLE


def withheld_notes(names: Sequence[str], followed: Iterable[Floats]) -> tuple[str, ...]:
    """What to tell whoever fits a model in which these strata's hazards may be withheld."""
    small = [name for name, own in zip(names, followed, strict=True) if not own.size]
    return (_no_risks(f" for {some(small)}" if any(small) else ""),) if small else ()


def _no_risks(whom: str) -> str:
    return (
        f"The model gives no risks{whom}: a hazard estimated from fewer than {FEWEST_PEOPLE} "
        "people would disclose them. Fit to more people or merge small groups, or else fit with "
        "--exact and keep the model private."
    )


def rounded_intervals(followed: Floats, parts: int) -> Floats:
    """To the largest of 1, 2, 5, 10 and so on that is at most one of `parts` of the whole."""
    part = (followed[-1, 1] - followed[0, 0]) / parts
    if not part > 0:
        return followed
    decade = 10.0 ** math.floor(math.log10(part))
    unit = decade * (5 if part >= 5 * decade else 2 if part >= 2 * decade else 1)
    first, last = (followed / unit).round(9).T
    wide = (np.column_stack([np.floor(first), np.ceil(last)]) * unit).round(10)
    return np.column_stack([np.minimum(wide, followed)[:, 0], np.maximum(wide, followed)[:, 1]])


def joined_intervals(followed: Floats) -> Floats:
    """Intervals that touch or overlap become one."""
    return followed_intervals(followed[:, 1], followed[:, 0])


def refuse_unfollowed(
    followed: Floats,
    row_numbers: Ints,
    span: Span,
    whose: str,
    *,
    where: str = "",
    or_else: str = "",
) -> None:
    """Each span must lie within one of the k × 2 intervals in which the hazard was estimated."""
    if not followed.size:
        raise Undefined(f"Data row {row_numbers[0]}. {_no_risks(where)}")
    if followed[0, 0] > 0:  # a fit that began at 40.003 serves someone of 40
        followed = joined_intervals(rounded_intervals(followed, FORGIVEN))
    (first, last), (start, end) = followed.T, span.bounds()
    start = np.maximum(start, 0)
    stretch = np.searchsorted(first[1:], start, side="right")
    outside = (start < first[stretch]) | (end > last[stretch] + 1e-10)  # a horizon is rounded
    if outside.any() and not span.past_edges:
        row = outside.argmax()
        raise Undefined(
            f"Data row {row_numbers[row]}: the risk from {start[row]:g} to {end[row]:g} "
            f"reaches outside {whose}, which ran unbroken from {first[stretch[row]]:g} to "
            f"{last[stretch[row]]:g}{where}. Change --horizon, --age or --until{or_else}."
        )
