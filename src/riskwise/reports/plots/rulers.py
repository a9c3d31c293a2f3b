"""A page of labelled rulers, laid out in inches from the top so that no two labels meet."""

import itertools
import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from riskwise.inference.arrays import Floats
from riskwise.models.charts.domains import multiples, round_step
from riskwise.reports.plots.canvas import DOUBLE_COLUMN, canvas, literal
from riskwise.reports.text import printable

LEFT, WIDTH, MARGIN = 2.3, 4.35, 0.1  # of the rulers; and of the page
SMALL, LINE, TICK = 7, 0.125, 0.045  # points; and inches
_GAP, _NAME, _LABEL = 0.07, 1.7, 1.0  # between labels; the widest name, and label
_UNEVEN = 0.006  # of a whole ruler


class Mark(NamedTuple):
    place: float  # from 0 to 1 along the ruler
    text: str


class Page:
    def __init__(self) -> None:
        self.figure, (self.axes,) = canvas(width=DOUBLE_COLUMN)
        self.figure.set_layout_engine(None)
        self.axes.set_position((0, 0, 1, 1))
        self.axes.set_axis_off()
        self.y, self._ids = MARGIN, itertools.count()

    def finish(self) -> None:
        self.figure.set_figheight(self.y + MARGIN)
        self.axes.set(xlim=(0, DOUBLE_COLUMN), ylim=(self.y + MARGIN, 0))

    def identifier(self, role: str) -> str:
        """For whoever edits the SVG."""
        return f"{role}-{next(self._ids)}"

    def text(
        self, x: float, y: float, text: str, role: str, size: float = SMALL, **how: Any
    ) -> None:
        shown = "\n".join(map(literal, text.split("\n")))
        self.axes.text(x, y, shown, fontsize=size, gid=self.identifier(role), **how)

    def line(self, x: Any, y: Any, **how: Any) -> None:
        self.axes.plot(x, y, **{"color": "black", "linewidth": 0.6, **how})

    def paragraph(self, text: str, size: float = 7.5, *, bold: bool = False) -> None:
        lines = wrap(text, DOUBLE_COLUMN - 2 * MARGIN, size * (1.2 if bold else 1.02))
        weight = "bold" if bold else "normal"
        self.text(
            MARGIN, self.y, lines, "heading" if bold else "note", size, va="top", weight=weight
        )
        self.y += (lines.count("\n") + 1) * size / 57 + 0.05

    def ruler(
        self, name: str, marks: Sequence[Mark], *, whole: bool = False, fine: Sequence[float] = ()
    ) -> None:
        """Labels go above it, or else below; those that fit neither go on another ruler.

        It runs from mark to mark, or the `whole` way. Marks at the `fine` places have no label.
        """
        sides, left = (list[Mark](), list[Mark]()), list[Mark]()
        for place, text in marks:
            mark = Mark(place, wrap(text, _LABEL))
            side = next((own for own in sides if not any(meet(mark, other) for other in own)), None)
            (left if side is None else side).append(mark)
        above, below = (
            LINE * max((m.text.count("\n") + 1 for m in own), default=0) for own in sides
        )
        lines = wrap_name(name, _NAME)
        reach = (lines.count("\n") + 1) * 0.07
        y = self.y + max(above + TICK, reach)
        self.text(MARGIN, y, lines, "name", 8, va="center")
        places = LEFT + WIDTH * np.array([0, 1] if whole else [mark.place for mark in marks])
        self.line([places.min(), places.max()], [y, y])
        self._ticks(fine, y, -TICK / 2)
        for own, sign in zip(sides, (-1, 1), strict=True):
            self._ticks([mark.place for mark in own], y, sign * TICK)
            edge, height = "bottom" if sign < 0 else "top", y + sign * (TICK + 0.01)
            for place, text in own:
                self.text(LEFT + WIDTH * place, height, text, "mark", ha="center", va=edge)
        self.y = y + max(below + TICK, reach) + 0.1
        if left:
            self.ruler(name, left)

    def _ticks(self, places: Sequence[float], y: float, length: float) -> None:
        if places:
            self.line(LEFT + WIDTH * np.repeat(places, 3), [y, y + length, np.nan] * len(places))


def width_of(text: str, size: float = SMALL) -> float:
    """In inches."""
    return size / 72 * max(sum(map(_advance, line)) for line in text.split("\n"))


@cache
def _advance(letter: str) -> float:
    """As a share of the font's size, and generously for a script that the font may lack."""
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    measure, font = text_to_path.get_text_width_height_descent, FontProperties(size=100)
    around = (f"|{letter if ord(letter) < 0x250 else 'W'}|", "||")
    with_it, without = (measure(text, font, ismath=False)[0] for text in around)
    return float(with_it - without) / 100


def wrap(text: str, inches: float, size: float = SMALL) -> str:
    text = " ".join(printable(text).split())
    letters = math.ceil(len(text) * inches / (width_of(text, size) or 1)) + 1
    while width_of(lines := "\n".join(textwrap.wrap(text, letters)), size) > inches and letters > 1:
        letters -= max(letters // 20, 1)
    return lines


def wrap_name(name: str, inches: float) -> str:
    """If it needs several lines, what is in brackets begins one."""
    parts = [name] if width_of(name, 8) <= inches else name.replace(" (", "\n(", 1).split("\n")
    return "\n".join(wrap(part, inches, 8) for part in parts)


def meet(one: Mark, other: Mark) -> bool:
    room = (width_of(one.text) + width_of(other.text)) / 2 + _GAP
    return abs(one.place - other.place) * WIDTH < room


def round_marks(
    low: float,
    high: float,
    marks_at: Callable[[Floats], Sequence[Mark]],
    allowed: Callable[[Floats], Floats],
) -> list[Mark]:
    """Both ends and round values, of a monotone scale.

    Each gap takes the next finer step if nearly all those marks fit, or some if it is long.
    """
    placed = dict(zip((low, high), marks_at(np.array([low, high])), strict=True))
    top = math.floor(math.log10(high - low))
    for step in (k * 10.0 ** (top - digit) for digit in range(7) for k in (5, 1)):
        for a, b in itertools.pairwise(sorted(placed)):
            length = abs(placed[a].place - placed[b].place) * WIDTH
            if length < 0.3 or b - a > 25 * step:
                continue
            values = allowed(multiples(a, b, step))
            if not (values := values[(values > a) & (values < b)]).size:
                continue
            free = {
                value: mark
                for value, mark in zip(values.tolist(), marks_at(values), strict=True)
                if not (meet(mark, placed[a]) or meet(mark, placed[b]))
            }
            crowded = any(itertools.starmap(meet, itertools.pairwise(free.values())))
            if length > 0.7 or not (crowded or len(free) < values.size - 1):
                for value in sorted(free, key=lambda x: round(x / step) % 2 if crowded else 0):
                    if not any(meet(free[value], placed[k]) for k in placed if a < k < b):
                        placed[value] = free[value]
    return [*(placed[value] for value in sorted(placed)), *_at_bends(placed, marks_at, allowed)]


def _at_bends(
    placed: Mapping[float, Mark],
    marks_at: Callable[[Floats], Sequence[Mark]],
    allowed: Callable[[Floats], Floats],
) -> list[Mark]:
    """One more mark, for below the ruler, in each gap that cannot be read as if it were even."""
    first, second, *_ = (placed[value] for value in sorted(placed))
    more = [second] if meet(first, second) else []  # a short ruler has an end on each side
    known = len(more)
    for a, b in itertools.pairwise(sorted(placed)):
        values = allowed(multiples(a, b, round_step(b - a, 10)))
        if (values := values[(values > a) & (values < b)]).size:
            marks, even = (
                marks_at(values),
                np.interp(values, [a, b], [placed[a].place, placed[b].place]),
            )
            errors = np.abs([mark.place for mark in marks] - even)
            worst = marks[int(errors.argmax())]
            if errors.max() > _UNEVEN and not any(meet(worst, other) for other in more):
                more.append(worst)
    return more[known:]
