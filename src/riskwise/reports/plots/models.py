"""The figures of `fit` and `predict`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from riskwise.inference.arrays import Floats
from riskwise.models.spans import RiskCurve
from riskwise.reports.plots.canvas import (
    GREY,
    draw_band,
    in_percent,
    line_style,
    literal,
)
from riskwise.rows import Row, select

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def effect_over_time(rows: Sequence[Row], term: str, clock: str, panel: Axes) -> None:
    """With a line for each cause."""
    causes = list(dict.fromkeys(row.cause for row in rows))
    for index, cause in enumerate(causes):
        if own := select(rows, term=term, cause=cause):
            times, (estimate, lower, upper) = np.array([r.at for r in own]), _figures(own)
            name = literal(f"Event {cause}") if causes[1:] else ""
            panel.plot(times, estimate, label=name, **line_style(index))
            draw_band(panel, times, lower, upper, index)
    panel.axhline(0, color=GREY, linewidth=0.8)
    panel.set(xlabel=clock, ylabel=literal(term))


def groups_over_time(rows: Sequence[Row], clock: str, panel: Axes) -> None:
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


def person_over_time(curves: Sequence[RiskCurve], clock: str, panel: Axes) -> None:
    for index, curve in enumerate(curves):
        panel.plot(
            curve.times, curve.risk, label=curve.label * (len(curves) > 1), **line_style(index)
        )
        if curve.lower is not None and curve.upper is not None:
            draw_band(panel, curve.times, curve.lower, curve.upper, index)
    panel.set(xlabel=clock, ylabel="Risk", ylim=(0, None))
    in_percent(panel, "y")


def distribution(counts: Mapping[str, Floats], panel: Axes) -> None:
    """From the number of people in each of many equal bins between 0 and 1."""
    for index, (label, count) in enumerate(counts.items()):
        used = np.flatnonzero(count)[-1] + 1
        at_least = 1 - np.append(0, np.cumsum(count[:used])) / count.sum()
        panel.plot(
            np.arange(used + 1) / count.size,
            at_least,
            label=label * (len(counts) > 1),
            **line_style(index),
        )
    panel.set(xlabel="Predicted risk", ylabel="People at or above it", xlim=(0, None), ylim=(0, 1))
    in_percent(panel)


def _figures(rows: Sequence[Row]) -> Floats:
    return np.array([(row.estimate, row.lower, row.upper) for row in rows], np.float64).T
