"""The panels of `develop` and `compare`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from riskwise.inference.arrays import Floats
from riskwise.reports.numbers import level
from riskwise.reports.plots.canvas import (
    COLOURS,
    GUIDE,
    draw_band,
    in_percent,
    line_style,
    literal,
    point_style,
)
from riskwise.rows import Row, select
from riskwise.validation.comparison import Contest
from riskwise.validation.performance import Performance

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def refitted_range(contest: Contest, part: Performance, panel: Axes) -> None:
    for index, model, (risk, lower, upper, *_) in _by_risk(contest, part):
        draw_band(panel, risk, lower, upper, index)
        panel.plot(risk, upper, label=literal(model), **line_style(index))
        panel.plot(risk, lower, **line_style(index))
    panel.axline((0, 0), slope=1, **GUIDE)
    panel.set(xlabel="Predicted risk", ylabel="Range of 95% of refitted risks", xlim=0, ylim=0)
    in_percent(panel)


def switching(contest: Contest, part: Performance, panel: Axes) -> None:
    for index, model, (risk, _, _, *shares) in _by_risk(contest, part):
        for number, share in enumerate(shares):
            panel.plot(risk, share, label=None if number else literal(model), **line_style(index))
    for threshold in part.plan.thresholds:
        panel.axvline(threshold, **GUIDE)
    crossed = " or ".join(map(level, part.plan.thresholds[:3]))
    panel.set(xlabel="Predicted risk", ylabel=f"Chance of crossing {crossed}", xlim=0, ylim=0)
    in_percent(panel)


def _by_risk(contest: Contest, part: Performance) -> Iterator[tuple[int, str, Floats]]:
    validation = contest.validation
    for index, model in enumerate(part.models):
        moved = validation.instability[part.horizon, model]
        yield index, model, moved.by_risk(validation.apparent.cohort.design.weight).T


def largest_effects(effects: Sequence[Row], panel: Axes) -> None:
    """Of a standard deviation of each column."""
    place, ratios = range(len(effects)), np.exp([row.estimate for row in effects])
    panel.hlines(place, 1, ratios, color=COLOURS[0], linewidth=1.2)
    panel.plot(ratios, place, **point_style(0))
    panel.axvline(1, **GUIDE)
    panel.set_xlabel("Ratio for one standard deviation")
    _by_term(effects, panel)


def kept(effects: Sequence[Row], shares: Sequence[float], panel: Axes) -> None:
    panel.barh(range(len(effects)), shares, color=COLOURS[0])
    panel.set(xlabel="Refits that keep it", xlim=(0, 1))
    in_percent(panel, "x")
    _by_term(effects, panel)


def _by_term(effects: Sequence[Row], panel: Axes) -> None:
    panel.set_yticks(range(len(effects)), [literal(str(row.term)) for row in effects])
    panel.set_ylim(len(effects) - 0.5, -0.5)


def adjusted_roc(contest: Contest, horizon: float | None, panel: Axes) -> None:
    rows = contest.markers.curves(horizon)
    for index, marker in enumerate(dict.fromkeys(str(row.model) for row in rows)):
        points = [(r.at, r.estimate, r.lower, r.upper) for r in select(rows, model=marker)]
        rate, found, lower, upper = np.array([(0, 0, 0, 0), *points, (1, 1, 1, 1)], dtype=float).T
        draw_band(panel, rate, lower, upper, index)
        panel.plot(rate, found, label=literal(marker), **line_style(index))
    panel.axline((0, 0), slope=1, **GUIDE)
    panel.set(xlabel="False-positive rate", ylabel="Sensitivity", xlim=(0, 1), ylim=(0, 1))
    in_percent(panel)
