"""The figures of `fit` and `predict`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from riskwise.inference.arrays import Floats
from riskwise.models.spans import RiskCurve
from riskwise.reports.plots.canvas import (
    COLOURS,
    GREY,
    MARKERS,
    canvas,
    draw_band,
    in_percent,
    legend,
    line_style,
    literal,
)
from riskwise.rows import Row, select

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def effects(rows: Sequence[Row], label: str, ratios: bool) -> Figure:
    """A forest plot, with one mark on each term's line for each cause or horizon."""
    terms = list(dict.fromkeys(row.term or "" for row in rows))
    series = list(dict.fromkeys((row.cause, row.horizon) for row in rows))
    height = min(1.0 + 0.12 * (len(terms) + len(rows)), 30)
    figure, (panel,) = canvas(width=5, height=height)
    for index, (cause, horizon) in enumerate(series):
        own = select(rows, cause=cause, horizon=horizon)
        shift = 0.6 * ((index + 0.5) / len(series) - 0.5)
        place, colour = [terms.index(row.term or "") + shift for row in own], COLOURS[index % 6]
        estimate, lower, upper = _figures(own)
        name = f"Event {cause}" if cause else f"At {horizon or 0:g}"
        panel.hlines(place, lower, upper, color=colour, linewidth=1.2)
        panel.plot(estimate, place, MARKERS[index % 6], color=colour, ms=4, label=literal(name))
    panel.axvline(int(ratios), color=GREY, linewidth=0.8)
    if ratios:
        from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

        panel.set_xscale("log")
        low, high = panel.get_xlim()
        steps = LogLocator(subs=(1, 2, 5) if high / low < 500 else (1,))
        panel.xaxis.set_major_locator(MaxNLocator(6, steps=(1, 2, 5)) if high / low < 6 else steps)
        panel.xaxis.set_major_formatter("{x:g}")
        panel.xaxis.set_minor_locator(NullLocator())
    panel.set_yticks(range(len(terms)), [literal(term) for term in terms])
    panel.set(xlabel=label, ylim=(len(terms) - 0.5, -0.5))
    if len(series) > 1:
        legend(panel, loc="upper left", bbox_to_anchor=(1, 1), handlelength=1)
    return figure


def effects_over_time(rows: Sequence[Row], clock: str) -> Figure:
    """A panel for each term, with a line for each cause."""
    terms, causes = (list(dict.fromkeys(getattr(r, k) for r in rows)) for k in ("term", "cause"))
    lines = -(-len(terms) // 3)
    figure, panels = canvas(lines, min(len(terms), 3), height=min(2.3 * lines, 60))
    for term, panel in zip(terms, panels, strict=False):
        for index, cause in enumerate(causes):
            if own := select(rows, term=term, cause=cause):
                times, (estimate, lower, upper) = np.array([r.at for r in own]), _figures(own)
                panel.plot(times, estimate, label=literal(f"Event {cause}"), **line_style(index))
                draw_band(panel, times, lower, upper, index)
        panel.axhline(0, color=GREY, linewidth=0.8)
        panel.set(xlabel=clock, ylabel=literal(term))
    for panel in panels[len(terms) :]:
        panel.remove()
    if len(causes) > 1:
        legend(panels[0])
    return figure


def groups_over_time(rows: Sequence[Row], clock: str) -> Figure:
    figure, (panel,) = canvas()
    series = list(dict.fromkeys((row.group, row.cause) for row in rows))
    for index, (group, cause) in enumerate(series):
        own = select(rows, group=group, cause=cause)
        times = np.array([row.at or row.horizon for row in own])
        estimate, lower, upper = _figures(own)
        name = ", ".join(filter(None, (group, cause and f"event {cause}")))
        panel.plot(times, estimate, marker=".", label=literal(name), **line_style(index))
        draw_band(panel, times, lower, upper, index)
    panel.set(xlabel=clock, ylabel="Risk", ylim=(0, None))
    in_percent(panel, "y")
    if len(series) > 1:
        legend(panel, loc="upper left")
    return figure


def person_over_time(curves: Sequence[RiskCurve], clock: str) -> Figure:
    figure, (panel,) = canvas()
    for index, curve in enumerate(curves):
        panel.plot(curve.times, curve.risk, label=curve.label, **line_style(index))
        if curve.lower is not None and curve.upper is not None:
            draw_band(panel, curve.times, curve.lower, curve.upper, index)
    panel.set(xlabel=clock, ylabel="Risk", ylim=(0, None))
    in_percent(panel, "y")
    if len(curves) > 1:
        legend(panel, loc="upper left")
    return figure


def distribution(counts: Mapping[str, Floats]) -> Figure:
    """From the number of people in each of many equal bins between 0 and 1."""
    figure, (panel,) = canvas()
    for index, (label, count) in enumerate(counts.items()):
        used = np.flatnonzero(count)[-1] + 1
        at_least = 1 - np.append(0, np.cumsum(count[:used])) / count.sum()
        panel.plot(np.arange(used + 1) / count.size, at_least, label=label, **line_style(index))
    panel.set(xlabel="Predicted risk", ylabel="People at or above it", xlim=(0, None), ylim=(0, 1))
    in_percent(panel)
    if len(counts) > 1:
        legend(panel, loc="upper right")
    return figure


def _figures(rows: Sequence[Row]) -> Floats:
    return np.array([(row.estimate, row.lower, row.upper) for row in rows], np.float64).T
