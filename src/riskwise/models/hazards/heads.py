"""How rows count towards the ten people behind anything that a model keeps."""

from typing import NamedTuple

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.inference.arrays import Floats, Ints, dense_ranks
from riskwise.models.fittable import first_entry


class Headcount(NamedTuple):
    """Totals of these never exceed the number of different people, who may have several rows."""

    at_risk: Floats  # to be added over a risk set
    cases: Floats  # and over the events at any times
    leave_once: bool  # so that a fall in the number at risk counts different people too


def enters_late(cohort: Cohort) -> bool:
    """Whether anyone's first row begins after time 0."""
    return bool(np.any(first_entry(cohort)))


def headcount(cohort: Cohort, stratum: Ints | None = None) -> Headcount:
    """Within each stratum."""
    person, events, sampled = cohort.person, cohort.events, cohort.design.sampled
    if person is None or cohort.matched is not None:
        return Headcount(sampled, sampled, True)
    assert events.time is not None
    if stratum is not None:
        person = dense_ranks(person * (stratum.max() + 1.0) + stratum)[1]
    order = np.lexsort((events.time, person))
    again = np.diff(person[order]) == 0
    earlier, later = order[:-1][again], order[1:][again]
    if events.entry is not None:  # a person's rows follow one another, and one at most has an event
        unbroken = events.entry[later] <= events.time[earlier] + 1e-9
        return Headcount(sampled, sampled, bool(unbroken.all()))
    # Records from several landmarks overlap, and the longest outlasts the others.
    at_risk, repeats = sampled.copy(), np.bincount(person, events.status > 0).clip(1)
    at_risk[earlier] = 0
    return Headcount(at_risk, sampled / repeats[person], not earlier.size)
