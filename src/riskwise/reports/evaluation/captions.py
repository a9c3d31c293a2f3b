"""What the tables and figures of an evaluation have in common."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from riskwise.reports.document import Figure
from riskwise.reports.plots.canvas import Painter, compose, title
from riskwise.reports.plots.series import MOST_BANDS
from riskwise.reports.summary import apparent_for
from riskwise.reports.times import heading, span_in
from riskwise.validation.performance import Performance

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_MOST_PANELS, _MOST_COLUMNS, _TALLEST = 9, 3, 9.0  # the last in inches


def where(*parts: Performance) -> str:
    """Follows a caption's subject, for one horizon or for several side by side."""
    first, cohort = parts[0], parts[0].cohort
    at = f" at {span_in(cohort, *(p.horizon for p in parts))}" if first.plan.horizons[1:] else ""
    if adjusted := [part.horizon for part in parts if part.adjusted]:
        at += ", adjusted for censoring"
        at += f" at {span_in(cohort, *adjusted)}" if len(adjusted) < len(parts) else ""
    return at + apparent_for(first)


@dataclass(frozen=True, kw_only=True)
class AtHorizon(Figure):
    """A figure of one horizon, with what is needed to set it beside the others'."""

    part: Performance
    stem: str  # of its name
    text: str  # its caption, without `where`
    height: float
    same_rows: bool
    stands_alone: bool  # its caption refers to its panels by their places


def composed(
    part: Performance,
    name: str,
    caption: str,
    painters: Sequence[Painter],
    *,
    columns: int = 2,
    height: float = 2.9,
    lettered: bool = False,
    same_rows: bool = False,
    shows: Sequence[str] = (),
) -> AtHorizon:
    """`caption` is its subject, a full stop and the rest."""
    draw = partial(compose, columns=columns, height=height, same_rows=same_rows)
    apart = [
        partial(draw, [paint], letter=index if lettered else None)
        for index, paint in enumerate(painters)
    ]
    return AtHorizon(
        name=f"{name}-{part.horizon:g}" if part.plan.horizons[1:] else name,
        caption=_placed(caption, part),
        draw=partial(draw, painters, letter=0 if lettered else None),
        panels=apart if columns > 1 else (),
        measures=shows,
        painters=painters,
        part=part,
        stem=name,
        text=caption,
        height=height,
        same_rows=same_rows,
        stands_alone=lettered or columns == 1,
    )


def side_by_side(figures: Sequence[AtHorizon]) -> tuple[Figure, Sequence[AtHorizon]]:
    """One figure with panels for as many horizons as fit a page, and the horizons left over."""
    last, across = figures[-1], max(len(figure.painters) for figure in figures)
    if not last.part.plan.horizons[1:]:
        return last, ()
    columns = min(across, _MOST_COLUMNS + last.same_rows)
    height = last.height if last.same_rows else min(last.height, 2.4)
    room = int(_TALLEST // (height * math.ceil(across / columns))) if across > 1 else _MOST_PANELS
    places = np.linspace(len(figures) - 1, 0, min(max(room, 1), len(figures))).round()
    shown = [figures[int(place)] for place in places[::-1]]
    painters = [
        partial(_titled, paint, heading(figure.part.cohort, figure.part.horizon), across > 1)
        for figure in shown
        for paint in figure.painters
    ]
    if across == 1:
        columns = 2 if len(shown) in (2, 4) else _MOST_COLUMNS
    height = last.height if columns <= 2 and len(painters) <= 6 else height
    draw = partial(compose, columns=columns, height=height, same_rows=last.same_rows)
    apart = [partial(draw, [paint], height=last.height) for paint in painters]
    caption = _placed(last.text, *(figure.part for figure in shown))
    merged = Figure(last.stem, caption, partial(draw, painters), apart, last.measures, painters)
    return merged, [figure for figure in figures if figure not in shown]


def _titled(paint: Painter, horizon: str, keep: bool, panel: Axes) -> None:
    paint(panel)
    title(panel, f"{horizon}\n{panel.get_title('left')}".strip() if keep else horizon)


def _placed(caption: str, *parts: Performance) -> str:
    subject, stop, rest = caption.rstrip(".").partition(". ")
    return f"{subject}{where(*parts)}{stop}{rest}."


def bands_and_lines(
    part: Performance, drawn: int | None = None, *, thresholds: bool = False
) -> str:
    """What the bands and dotted lines are, where there are any."""
    banded = (drawn or len(part.models)) <= MOST_BANDS
    text = " Bands are pointwise 95% intervals." if banded else " Bands are left out for clarity."
    marked = thresholds and part.plan.thresholds
    return text + (" Dotted lines mark the thresholds given." if marked else "")
