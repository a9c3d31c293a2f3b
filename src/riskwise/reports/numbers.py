"""Numbers as a reader wants them."""

import math
from collections.abc import Callable
from functools import partial

from riskwise.rows import Row

ABSENT = "–"


def decimal(value: float, digits: int = 3, *, signed: bool = False) -> str:
    return f"{round(value, digits) + 0.0:{'+' if signed else ''},.{digits}f}"  # + 0.0: no "-0.000"


def significant(value: float, digits: int = 3) -> str:
    """For figures of unknown size, such as coefficients."""
    if value == 0 or not 1e-4 <= abs(value) < 1e9:
        return f"{value:.{digits}g}"
    return decimal(value, max(digits - 1 - math.floor(math.log10(abs(value))), 0))


def places(value: float, usual: int) -> int:
    """The usual decimals, or enough for two digits of a figure that they would round away."""
    if not 1e-9 < abs(value) < 10.0**-usual * 3:
        return usual
    return 1 - math.floor(math.log10(abs(value)))


def percent(value: float, digits: int = 1) -> str:
    """Never 0% or 100% unless it is."""
    return decimal(100 * value, places(100 * min(abs(value), abs(1 - value)), digits)) + "%"


def level(value: float) -> str:
    """A threshold or rate that the user chose, unrounded."""
    return f"{100 * value:.10g}%"


def people(value: float) -> str:
    return decimal(value, 0)


def p_value(p: float | None) -> str:
    return ABSENT if p is None else "<0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def with_interval(row: Row | None, spell: Callable[[float], str] = decimal) -> str:
    if row is None:
        return ABSENT
    if row.lower is None or row.upper is None:
        return spell(row.estimate)
    return f"{spell(row.estimate)} ({spell(row.lower)} to {spell(row.upper)})"


def ratio_with_interval(row: Row | None) -> str:
    """With enough digits to tell a ratio per small unit, such as 1.0004, from 1."""
    if row is None or row.lower is None or row.upper is None:
        return ABSENT if row is None else significant(row.estimate)
    width = (row.upper - row.lower) / (abs(row.estimate) or 1) or 1
    digits = next((digits for digits in range(3, 8) if width > 5 * 10.0 ** (1 - digits)), 8)
    return with_interval(row, partial(significant, digits=digits))


def p_is(p: float | None) -> str:
    """For running text: "p = 0.03"."""
    return "p < 0.001" if p is not None and p < 0.001 else f"p = {p_value(p)}"
