"""The figures of a registry model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from riskwise.inference.arrays import Floats
from riskwise.reports.plots.canvas import COLOURS, GREY, in_percent, line_style
from riskwise.rows import Row

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def distribution(levels: Floats, risk: Floats, mean: float, label: str, panel: Axes) -> None:
    panel.plot(100 * levels, risk, **line_style(0))
    panel.axhline(mean, color=GREY, linestyle=":", linewidth=1)
    panel.set(xlabel="Centile of the population", ylabel=label, xlim=(0, 100), ylim=(0, None))
    in_percent(panel, "y")


def validation(ratios: Sequence[Row], grouped_by: str, panel: Axes) -> None:
    for place, row in enumerate(ratios):
        colour = "black" if row.bin is None else COLOURS[0]
        panel.vlines(place, row.lower or 0, row.upper or 0, color=colour, linewidth=1.2)
        panel.plot(place, row.estimate, "o", color=colour, markersize=4)
    panel.axhline(1, color=GREY, linestyle=":", linewidth=1)
    panel.set_xticks(range(len(ratios)), [str(row.bin or "All") for row in ratios])
    panel.set(xlabel=f"Group by {grouped_by}", ylabel="Observed / expected cases", ylim=(0, None))
