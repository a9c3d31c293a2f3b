"""Each predictor's effect, as a panel or as a line of a forest plot."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from riskwise.inference.arrays import Floats
from riskwise.models.effects.effect import Curve, Effect
from riskwise.models.effects.spread import Spread
from riskwise.reports.plots.canvas import (
    COLOURS,
    GUIDE,
    draw_band,
    line_style,
    literal,
    point_style,
    wrapped,
)
from riskwise.rows import Row

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LARGEST_LOG, _MOST_NAMED = 30, 16
_BEYOND = 1.5  # how far a band may stretch the axis past the estimates, in their own range


class Panel(NamedTuple):
    effect: Effect
    partner: Spread | None  # the predictor whose values have a line each
    style: int  # of the first line


class Axis(NamedTuple):
    """That of the effects, which all panels share."""

    label: str
    ratios: bool
    limits: Callable[[], tuple[float, float]]


def limits_of(rows: Sequence[Row], *, ratios: bool) -> tuple[float, float]:
    """Of the coefficients' scale. One very wide interval must not flatten every curve."""
    figures = _figures(rows, ratios=False)
    low, high = figures[0].min(initial=0), figures[0].max(initial=0)
    reach = max((high - low) * _BEYOND / 2, _BEYOND * ratios) or np.inf
    low = max(np.nanmin(figures, initial=0), low - reach)
    high = min(np.nanmax(figures, initial=0), high + reach)
    margin = 0.05 * (high - low) or 0.1
    return low - margin, high + margin


def effect(
    panel: Panel, curves: Callable[[], Sequence[Curve]], axis: Axis, letters: int, axes: Axes
) -> None:
    """`letters` is how many fit across the panel."""
    variable, partner, lines = panel.effect.variable, panel.partner, curves()
    values = sorted(panel.effect.spread.choices)
    for index, (at, x, rows) in enumerate(lines):
        estimate, lower, upper = _figures(rows, ratios=axis.ratios)
        style, name = panel.style + index, ""
        if partner and at is not None:
            name = wrapped(f"{partner.variable.title}: {partner.variable.spelt(at)}")
        if values:
            x = np.arange(x.size, dtype=np.float64) + 0.6 * ((index + 0.5) / len(lines) - 0.5)
            axes.vlines(x, lower, upper, color=COLOURS[style % 6], linewidth=1.2)
            axes.plot(x, estimate, label=name, **point_style(style))
        else:
            axes.plot(x, estimate, label=name, **line_style(style))
            draw_band(axes, x, lower, upper, style)
    if values:
        _name_levels(axes, [variable.spelt(value) for value in values], letters)
    else:
        axes.locator_params(axis="x", nbins=4, steps=[1, 2, 5, 10])
    axes.axhline(int(axis.ratios), **GUIDE)
    _scale(axes, "y", axis)
    by = [f"by {partner.variable.label}"] if partner else []
    axes.set_xlabel("\n".join(wrapped(text, letters) for text in (variable.title, *by)))
    place = axes.get_subplotspec()
    if place is None or place.is_first_col():
        axes.set_ylabel(wrapped(axis.label, 16))


def forest(names: Sequence[str], rows: Sequence[Row], axis: Axis, axes: Axes) -> None:
    estimate, lower, upper = _figures(rows, ratios=axis.ratios)
    axes.hlines(range(len(rows)), lower, upper, color=COLOURS[0], linewidth=1.2)
    axes.plot(estimate, range(len(rows)), **point_style(0))
    axes.axvline(int(axis.ratios), **GUIDE)
    _scale(axes, "x", axis)
    axes.set_yticks(range(len(names)), [wrapped(name, 55) for name in names])
    axes.set(xlabel=axis.label, ylim=(len(names) - 0.5, -0.5))


def _name_levels(axes: Axes, names: Sequence[str], letters: int) -> None:
    """Side by side, in smaller type if need be; and otherwise on end."""
    axes.set_xlim(-0.5, len(names) - 0.5)
    shown, room = range(0, len(names), math.ceil(len(names) / _MOST_NAMED)), letters // len(names)
    longest = max(len(word) for name in names for word in name.split() or [""])
    if longest <= room + room // 8 and max(map(len, names)) <= 4 * room:
        labels = [wrapped(names[k], max(room - 1, longest, 1)) for k in shown]
        axes.set_xticks(shown, labels, fontsize=8 if longest < room else 7)
    else:
        short = (x if len(x) <= 14 else f"{x[:8]}…{x[-5:]}" for x in (names[k] for k in shown))
        axes.set_xticks(shown, list(map(literal, short)), rotation=90, fontsize=7)


def _scale(axes: Axes, which: str, axis: Axis) -> None:
    from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

    limits: Any = axis.limits()
    if axis.ratios:
        limits, own = (
            np.exp(np.clip(limits, -_LARGEST_LOG, _LARGEST_LOG)),
            getattr(axes, f"{which}axis"),
        )
        axes.set(**{f"{which}scale": "log"})
        span = limits[1] / limits[0]
        steps = LogLocator(subs=(1, 2, 5) if span < 300 else (1,))
        own.set_major_locator(MaxNLocator(6, steps=(1, 2, 5)) if span < 6 else steps)
        own.set_major_formatter("{x:g}")
        own.set_minor_locator(NullLocator())
    axes.set(**{f"{which}lim": tuple(limits)})


def _figures(rows: Sequence[Row], *, ratios: bool) -> Floats:
    figures = np.array([(r.estimate, r.lower, r.upper) for r in rows], np.float64).reshape(-1, 3).T
    return np.exp(figures.clip(-_LARGEST_LOG, _LARGEST_LOG)) if ratios else figures
