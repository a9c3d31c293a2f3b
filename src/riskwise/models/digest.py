"""A hash of a whole cohort that depends on neither the order of rows nor how a file spells them.

Each person's outcome and predictors are mixed into 64 bits, and those are summed. Only a SHA-256
of the sum is kept, so that two digests cannot be subtracted to leave one person.
"""

import hashlib
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from riskwise.data.cohort import Cohort
from riskwise.data.column import folded
from riskwise.data.table import Table
from riskwise.inference.arrays import Floats, blocks
from riskwise.outcomes.events import CAUSE

# Saved models hold digests, so none of these may change.
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_DROPPED_BITS = np.uint64(36)  # five digits are left, as programs write the later ones differently
_OFF_ROUND = np.uint64(0x61C886468)  # so that no round number lies where the kept bits change
_STEPS = 32 * np.pi  # of the longest follow-up, so that the unit of time plays no part
_ENOUGH_CASES = 50_000  # who alone tell their cohort from any other

_BLOCK = 16_384


def digest_of(
    cohort: Cohort, columns: Iterable[str], *, categorical: Collection[str] = (), by_age: bool
) -> str:
    """Of who had the event, when, and `columns`. Time counts from entry, unless `by_age`."""
    cohort = one_row_a_person(cohort)
    events = cohort.events if by_age else cohort.events.since_entry()
    cases, people = events.status == CAUSE, cohort.design.sampled
    rows = (
        np.flatnonzero(cases) if cohort.design.people_among(cases) >= _ENOUGH_CASES else slice(None)
    )
    parts, people = [cases[rows].astype(np.float64)], people[rows]
    if events.time is not None:
        parts.append(np.floor(events.time[rows] * (_STEPS / (events.time.max() or 1))))
    parts += (_numbers(cohort.table, name, name in categorical)[rows] for name in sorted(columns))
    total = 0
    for some in blocks(people.size, _BLOCK):
        total += int(_mixed([part[some] for part in parts]) @ people[some].astype(np.uint64))
    return hashlib.sha256(str(total % 2**64).encode()).hexdigest()[:16]


def same_data(one: Cohort, other: Cohort, columns: Collection[str]) -> bool:
    """Whether two cohorts hold the same people, as their outcomes and `columns` show them."""
    if one.design.people != other.design.people:
        return False
    return digest_of(one, columns, by_age=False) == digest_of(other, columns, by_age=False)


def one_row_a_person(cohort: Cohort) -> Cohort:
    """Start-stop rows as each person's first one, with the end of their last."""
    events, person = cohort.events, cohort.person
    if person is None or cohort.matched or events.time is None or events.entry is None:
        return cohort
    order = np.lexsort((events.entry, person))
    first = np.diff(person[order], prepend=-1) != 0
    begun, last = cohort.take(order[first]), order[np.roll(first, -1)]
    whole = replace(begun.events, status=events.status[last], time=events.time[last])
    return replace(begun, events=whole)


def _numbers(table: Table, name: str, categorical: bool) -> Floats:
    """A number stands for itself, and a category for a hash of its name."""
    if table.is_numeric(name) and not categorical:
        return table.numbers(name)
    codes, levels = table.categories(name)
    hashes = (hashlib.sha256(folded(level).encode()).digest()[:4] for level in levels)
    return np.array([int.from_bytes(each, "big") for each in hashes], np.float64)[codes]


def _mixed(columns: list[Floats]) -> NDArray[np.uint64]:
    mixed, bits = np.full(columns[0].size, _MIXER), np.empty(columns[0].size, np.uint64)
    for column in columns:
        np.add(column, 0.0, out=bits.view(np.float64))  # which makes -0 into 0
        bits += _OFF_ROUND
        bits >>= _DROPPED_BITS
        mixed ^= bits
        for _ in range(2):
            mixed *= _MIXER
            mixed ^= np.right_shift(mixed, np.uint64(32), out=bits)
    return mixed
