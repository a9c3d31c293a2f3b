"""Horizons in words."""

from collections.abc import Iterable

from riskwise.data.cohort import Cohort
from riskwise.words import listing


def span(horizons: Iterable[float | None], unit: str | None) -> str:
    """1 year; 2 and 5 years; or horizon 5, where the unit is not known."""
    numbers = [f"{horizon:g}" for horizon in horizons]
    if unit is None:
        return f"horizon{'s' * bool(numbers[1:])} {listing(numbers)}"
    return f"{listing(numbers)} {unit.removesuffix('s') if numbers == ['1'] else unit}"


def span_in(cohort: Cohort, *horizons: float | None) -> str:
    return span(horizons, cohort.spec.outcome.time_unit)


def heading(cohort: Cohort, horizon: float | None) -> str:
    """For a column or a panel."""
    return span_in(cohort, horizon).capitalize()


def within(cohort: Cohort, *horizons: float | None) -> str:
    """To follow the name of an outcome. Empty for a binary one."""
    if None in horizons or not horizons:
        return ""
    by = "within" if cohort.spec.outcome.time_unit else "by"
    return f" {by} {span_in(cohort, *horizons)}" + " of the landmark" * bool(cohort.spec.landmarks)
