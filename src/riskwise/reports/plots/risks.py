"""Panels for how risks are spread among people."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from riskwise.reports.plots.canvas import (
    COLOURS,
    GREY,
    GUIDE,
    band_style,
    draw_band,
    in_percent,
    line_style,
    title,
    wrapped,
)
from riskwise.reports.plots.curves import mark_thresholds
from riskwise.reports.plots.series import MOST_BANDS, across_cuts, extent, series
from riskwise.rows import select
from riskwise.validation.performance import Performance

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SIDES = {"case_share": "Cases", "noncase_share": "Non-cases"}


def distribution(part: Performance, panel: Axes, *, bands: bool = True) -> None:
    """Histograms back to back: cases above the axis, non-cases below."""
    edges, heights = part.bin_edges, []
    bands = bands and len(part.risk_models) <= MOST_BANDS
    for index, model in enumerate(part.risk_models):
        for measure, sign in zip(SIDES, (1, -1), strict=True):
            found = series(
                part.risk_distribution, measure, "bin", range(1, edges.size), model=model
            )
            _, share, lower, upper = (np.repeat(values, 2) for values in found.scaled(sign))
            x = np.repeat(edges, 2)[1:-1]
            panel.plot(x, share, label=wrapped(model), **line_style(index))
            heights += [share, upper] if bands else [share]
            if bands:
                draw_band(panel, x, lower, upper, index)
    low, high = extent(*heights)
    room = 0.14 * (high - low)  # for the two words
    for name, y, side in zip(SIDES.values(), (0.99, 0.01), ("top", "bottom"), strict=True):
        panel.text(0.99, y, name, transform=panel.transAxes, ha="right", va=side, fontsize=8)
    panel.axhline(0, color="black", linewidth=0.8)
    mark_thresholds(panel, part, "x")
    panel.set(xlabel="Predicted risk", xlim=(0, edges[-1]))
    panel.set(ylabel="Share of each group", ylim=(low - room, high + room))
    in_percent(panel)
    panel.yaxis.set_major_formatter(lambda share, _: f"{abs(round(100 * share, 9)):g}%")
    title(panel, "Risks by outcome")


def predictiveness(part: Performance, panel: Axes) -> None:
    """Each threshold against the share of people below it."""
    for index, model in enumerate(part.risk_models):
        risk, *above = across_cuts(part, "high_risk", model=model)
        risk, (below, most, least) = np.r_[0, risk], (np.r_[0, 100 * (1 - x)] for x in above)
        # Past the lowest and highest risks the curve would only run along the frame.
        risk[np.r_[below[1:] < 1e-9, False] | np.r_[False, below[:-1] > 100 - 1e-9]] = np.nan
        panel.plot(below, risk, label=wrapped(model), **line_style(index))
        if len(part.risk_models) <= MOST_BANDS:
            panel.fill_betweenx(risk, least, most, **band_style(index))
    panel.axhline(part.observed_risk, label="Observed risk", **GUIDE)
    mark_thresholds(panel, part, "y")
    panel.set(xlabel="Centile of predicted risk", xlim=(0, 100))
    panel.set(ylabel="Predicted risk", ylim=(0, None))
    in_percent(panel, "y")
    title(panel, "Predictiveness curve")


def rates_by_centile(part: Performance, panel: Axes) -> None:
    """The lower half of Pepe's integrated plot."""
    rates = {
        "sensitivity": ("True-positive rate", 2),
        "false_positive_rate": ("False-positive rate", 0.8),
    }
    for measure, (name, width) in rates.items():
        for index, model in enumerate(part.risk_models):
            centile = np.r_[0, 100 * (1 - across_cuts(part, "high_risk", model=model).y), 100]
            _, *values = across_cuts(part, measure, model=model)
            rate, lower, upper = (np.r_[1, each, 0] for each in values)
            (line,) = panel.plot(centile, rate, **line_style(index))
            line.set_linewidth(width)
            if len(part.risk_models) <= MOST_BANDS:
                draw_band(panel, centile, lower, upper, index)
        panel.plot([], [], color="black", linewidth=width, label=name)
    panel.set(xlabel="Centile of predicted risk", xlim=(0, 100))
    panel.set(ylabel="Share above the centile", ylim=(0, 1.01))
    in_percent(panel, "y")
    title(panel, "True- and false-positive rates")


def scatter(part: Performance, model: str, measure: str, panel: Axes) -> None:
    """A disc for each pair of bins, whose area is its share of cases or of non-cases."""
    edges, rows = part.bin_edges, select(part.joint_distribution, model=model)
    cells = np.array([(r.from_, r.to, r.estimate) for r in select(rows, measure=measure)], float)
    old, new, share = cells[cells[:, 2] > 0].T
    x, y = ((place - 0.5) * edges[1] for place in (old, new))
    widest = 1.2 * 170 / (edges.size - 1)  # points; a panel is about 170 high
    area = widest**2 * share / max(row.estimate for row in rows)
    colour = COLOURS[1] if measure == "case_share" else COLOURS[0]
    panel.scatter(x, y, np.maximum(area, 1), colour, alpha=0.7, linewidths=0, clip_on=False)
    panel.plot([0, 1], [0, 1], color=GREY, linewidth=0.7)
    mark_thresholds(panel, part, "xy")
    panel.set(xlabel=wrapped(f"Risk under {part.rivals[model]}"), xlim=(0, edges[-1]))
    panel.set(ylabel=wrapped(f"Risk under {model}", 32), ylim=(0, edges[-1]))
    in_percent(panel)
    title(panel, SIDES[measure])
