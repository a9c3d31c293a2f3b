"""A trial's size and cost against the level of screening."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from riskwise.reports.plots.canvas import (
    MARKERS,
    draw_band,
    in_percent,
    line_style,
    literal,
)
from riskwise.rows import Row, select

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def paint(rows: Sequence[Row], label: str, panel: Axes) -> None:
    """One measure, with a line for each model."""
    for index, model in enumerate(dict.fromkeys(str(row.model) for row in rows)):
        points = [(r.screen_out, r.estimate, r.lower, r.upper) for r in select(rows, model=model)]
        x, y, lower, upper = np.array(points, dtype=float).T
        draw_band(panel, x, lower, upper, index)
        marker = MARKERS[index % len(MARKERS)]
        panel.plot(x, y, marker=marker, markersize=3, label=literal(model), **line_style(index))
    panel.set(xlabel="Screened out", ylabel=label, ylim=0)
    panel.yaxis.set_major_formatter("{x:,.0f}")
    in_percent(panel, "xy" if rows[0].measure == "event_rate" else "x")
