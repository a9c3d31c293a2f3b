"""The figures of `develop` and `compare`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from riskwise.reports.numbers import level
from riskwise.reports.plots.canvas import (
    GREY,
    canvas,
    draw_band,
    in_percent,
    legend,
    line_style,
    literal,
)
from riskwise.rows import Row, select
from riskwise.validation.comparison import Contest
from riskwise.validation.performance import Performance

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def instability(contest: Contest, part: Performance) -> Figure:
    thresholds, weight = part.plan.thresholds, contest.validation.apparent.cohort.design.weight
    figure, panels = canvas(1, 2 if thresholds else 1)
    for index, model in enumerate(part.models):
        risk, lower, upper, *switching = (
            contest.validation.instability[part.horizon, model].by_risk(weight).T
        )
        draw_band(panels[0], risk, lower, upper, index)
        panels[0].plot(risk, upper, label=literal(model), **line_style(index))
        panels[0].plot(risk, lower, **line_style(index))
        for share in switching:
            panels[1].plot(risk, share, **line_style(index))
    panels[0].axline((0, 0), slope=1, color=GREY, linewidth=0.8)
    panels[0].set_ylabel("Range of 95% of refitted risks")
    legend(panels[0], loc="upper left")
    for one in panels:
        one.set(xlabel="Predicted risk", xlim=0, ylim=0)
        in_percent(one)
    for threshold in thresholds:
        panels[1].axvline(threshold, color=GREY, linewidth=0.8)
        panels[1].set_ylabel(f"Chance of crossing {' or '.join(map(level, thresholds[:3]))}")
    return figure


def largest_effects(effects: Sequence[Row], kept: Sequence[float]) -> Figure:
    """The effect of a standard deviation of each column, and the share of refits that keep it."""
    figure, panels = canvas(1, 2 if kept else 1, height=1.0 + 0.17 * len(effects))
    place, colour = range(len(effects)), line_style(0)["color"]
    ratios = np.exp([row.estimate for row in effects])
    panels[0].hlines(place, 1, ratios, color=colour, linewidth=1.2)
    panels[0].plot(ratios, place, "o", color=colour, markersize=4)
    panels[0].axvline(1, color=GREY, linewidth=0.8)
    panels[0].set_yticks(place, [literal(str(row.term)) for row in effects])
    panels[0].set(xlabel="Ratio for one standard deviation", ylim=(len(effects) - 0.5, -0.5))
    if kept:
        panels[1].barh(place, kept, color=colour)
        panels[1].set(
            xlabel="Refits that keep it", xlim=(0, 1), ylim=panels[0].get_ylim(), yticks=[]
        )
        in_percent(panels[1], "x")
    return figure


def adjusted_roc(contest: Contest, horizon: float | None) -> Figure:
    rows = contest.markers.curves(horizon)
    figure, (panel,) = canvas(height=3.4)
    for index, marker in enumerate(dict.fromkeys(str(row.model) for row in rows)):
        points = [(r.at, r.estimate, r.lower, r.upper) for r in select(rows, model=marker)]
        rate, found, lower, upper = np.array([(0, 0, 0, 0), *points, (1, 1, 1, 1)], dtype=float).T
        draw_band(panel, rate, lower, upper, index)
        panel.plot(rate, found, label=literal(marker), **line_style(index))
    panel.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
    panel.set(xlabel="False-positive rate", ylabel="Sensitivity", xlim=(0, 1), ylim=(0, 1))
    in_percent(panel)
    legend(panel)
    return figure
