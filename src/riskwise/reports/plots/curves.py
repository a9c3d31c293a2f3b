"""Panels for calibration, ROC and decision curves."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np

from riskwise.data.bands import plain_number
from riskwise.inference.links import expit
from riskwise.reports.measure_tables import rule_name
from riskwise.reports.plots.canvas import (
    GREY,
    GUIDE,
    draw_band,
    in_percent,
    line_style,
    point_style,
    title,
    wrapped,
)
from riskwise.reports.plots.series import (
    MOST_BANDS,
    Series,
    across_cuts,
    along_thresholds,
    extent,
    series,
)
from riskwise.validation.estimands import Estimand
from riskwise.validation.estimates import TREAT_ALL
from riskwise.validation.performance import Performance

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def roc(part: Performance, panel: Axes, *, bands: bool = True) -> None:
    curves = {}
    for model in part.models:
        curve = series(part.roc_curve, "sensitivity_at_fpr", "at", model=model)
        curves[model] = Series(*(np.r_[0, values, 1] for values in curve))
    _lines(panel, part, curves, bands=bands)
    for model, score in part.plan.scores.items():
        for cut in score.cuts:
            x, y = (
                part.get(m, model=model, at=cut) for m in ("false_positive_rate", "sensitivity")
            )
            if x and y:
                point = x.estimate, y.estimate
                panel.plot(*point, **point_style(part.models.index(model)))
                how: Any = {"xytext": (4, -9), "textcoords": "offset points", "fontsize": 7}
                panel.annotate(f"≥ {plain_number(cut)}", point, **how)
    _roc_axes(panel)


def levels(part: Performance, model: str, panel: Axes) -> None:
    """The observed risk at each level, or in each band, of a score."""
    names = part.plan.scores[model].level_names
    found = series(part.rows, "bin_observed_risk", "bin", range(1, len(names) + 1), model=model)
    _points(panel, found, part.models.index(model))
    panel.axhline(part.observed_risk, label="Observed risk of everyone", **GUIDE)
    slanted: Any = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    panel.set_xticks(found.x, names, **slanted if sum(map(len, names)) > 30 else {})
    panel.set(xlabel=wrapped(model), ylabel="Observed risk", ylim=(0, None))
    in_percent(panel, "y")
    title(panel, "Risk by score")


def roc_points(part: Performance, panel: Axes) -> None:
    """A point for each cut of a score. The area under the lines that join them is the AUC."""
    for index, model in enumerate(part.models):
        x, y = (
            across_cuts(part, measure, model=model)
            for measure in ("false_positive_rate", "sensitivity")
        )
        style = point_style(index) | line_style(index)
        ends = (np.r_[1, x.y, 0], np.r_[1, y.y, 0])
        panel.plot(*ends, label=wrapped(model), markevery=slice(1, -1), **style)
        panel.vlines(x.y, y.lower, y.upper, color=style["color"], linewidth=0.8)
        panel.hlines(y.y, x.lower, x.upper, color=style["color"], linewidth=0.8)
    _roc_axes(panel)


def _roc_axes(panel: Axes) -> None:
    panel.plot([0, 1], [0, 1], **GUIDE)
    panel.set(xlabel="False-positive rate", ylabel="Sensitivity", xlim=(0, 1), ylim=(0, 1.01))
    title(panel, "ROC curve")
    in_percent(panel)


def calibration(part: Performance, panel: Axes) -> None:
    """Every model's smooth curve. One that has none shows its risk groups."""
    curves = {model: _smooth(part, model) for model in part.risk_models}
    _lines(panel, part, curves)
    for index, model in enumerate(part.risk_models):
        if not curves[model].x.size:
            _points(panel, _risk_groups(part, model), index)
    _calibration_axes(panel, part)
    title(panel, "Calibration")


def calibration_of(part: Performance, model: str, panel: Axes) -> None:
    index, curve = part.models.index(model), _smooth(part, model)
    panel.plot(curve.x, curve.y, **line_style(index))
    draw_band(panel, curve.x, curve.lower, curve.upper, index)
    _points(panel, _risk_groups(part, model), index)
    _calibration_axes(panel, part)
    title(panel, wrapped(model, 28))


def _smooth(part: Performance, model: str) -> Series:
    x, *log_odds = series(part.calibration_curve, "calibrated_log_odds", "at", model=model)
    return Series(x, *map(expit, log_odds))


def _risk_groups(part: Performance, model: str) -> Series:
    predicted = series(part.rows, "bin_mean_risk", "bin", model=model)
    observed = series(part.rows, "bin_observed_risk", "bin", predicted.x.tolist(), model=model)
    return observed._replace(x=predicted.y)


def _calibration_axes(panel: Axes, part: Performance) -> None:
    """The same square for every model, so that they can be compared by eye."""
    drawn = [kind(part, model) for model in part.risk_models for kind in (_smooth, _risk_groups)]
    _, top = extent([part.observed_risk], *(values for each in drawn for values in each[:2]))
    limits = (0, min(1.15 * top, 1))
    panel.plot([0, 1], [0, 1], **GUIDE)
    panel.set(xlabel="Predicted risk", ylabel="Observed risk", xlim=limits, ylim=limits)
    in_percent(panel)


def decision(part: Performance, panel: Axes, *, bands: bool = True) -> None:
    risk = part.observed_risk
    _against_policies(part, panel, "net_benefit", 1000, 1000 * risk, bands=bands)
    panel.set_ylabel("Net benefit, cases per 1,000")
    title(panel, "Net benefit" if part.plan.categories else "Decision curve")


def relative_utility(part: Performance, panel: Axes) -> None:
    _against_policies(part, panel, "relative_utility", 1, 1, bands=True)
    panel.set_ylabel("Share of a perfect model's benefit")
    in_percent(panel, "y")
    title(panel, "Relative utility")


def _against_policies(
    part: Performance,
    panel: Axes,
    measure: str,
    unit: float,
    perfect: float,
    *,
    bands: bool,
) -> None:
    curves = {rule: curve.scaled(unit) for rule, curve in along_thresholds(part, measure).items()}
    if part.plan.categories:
        for index, (rule, curve) in enumerate(curves.items()):
            aside = (index - 0.5) * 0.02 * part.threshold_grid[-1]  # or one would hide the other
            _points(panel, curve._replace(x=curve.x + aside), index, wrapped(str(rule.model)))
    else:
        _rules(panel, part, curves, bands=bands)
    everyone = series(part.decision_curve, measure, "threshold", model=TREAT_ALL).scaled(unit)
    x, y = np.r_[0, everyone.x], np.r_[perfect, everyone.y]
    panel.plot(x, y, color="#AAAAAA", linewidth=2.2, zorder=1, label="Treat everyone")
    panel.axhline(0, color="black", linewidth=0.8, zorder=1, label="Treat no one")
    # Harm has no floor as the threshold rises, and would flatten the part that matters.
    lowest, _ = extent(*(curve.y for curve in curves.values()))
    panel.set_ylim(np.clip(1.1 * lowest, -0.4 * perfect, -0.1 * perfect), 1.15 * perfect)
    _threshold_axis(panel, part)


def benefit_difference(part: Performance, panel: Axes) -> None:
    gains = along_thresholds(part, "net_benefit", differences=True)
    curves = {rule: curve.scaled(1000) for rule, curve in gains.items()}
    _rules(panel, part, curves)
    panel.axhline(0, color="black", linewidth=0.8, zorder=1)
    sizes = np.abs(np.concatenate([[1e-3], *(values for c in curves.values() for values in c[1:])]))
    _, largest = extent(*(np.abs(curve.y) for curve in curves.values()))
    reach = 1.1 * max(largest, min(np.nanmax(sizes), 2 * np.nanquantile(sizes, 0.85))) or 1
    reach = min(reach, 1100 * part.observed_risk)  # a fixed cut's harm has no floor
    panel.set(ylabel="Difference, cases per 1,000", ylim=(-reach, reach))
    _threshold_axis(panel, part)
    title(panel, "Gain in net benefit")


def _threshold_axis(panel: Axes, part: Performance) -> None:
    mark_thresholds(panel, part, "x")
    panel.set(xlabel="Threshold", xlim=(0, part.threshold_grid[-1]))
    in_percent(panel, "x")


def mark_thresholds(panel: Axes, part: Performance, axes: str) -> None:
    for axis in axes:
        rule = panel.axvline if axis == "x" else panel.axhline
        for threshold in part.plan.thresholds:
            rule(threshold, color=GREY, linewidth=0.7, linestyle=(0, (1, 2.5)), zorder=1)


def _lines(
    panel: Axes, part: Performance, curves: Mapping[str, Series], *, bands: bool = True
) -> None:
    for model, curve in curves.items():
        _line(panel, curve, model, part.models.index(model), bands and len(curves) <= MOST_BANDS)


def _rules(
    panel: Axes, part: Performance, curves: Mapping[Estimand, Series], *, bands: bool = True
) -> None:
    """A score's first cut has the score's own look, and its others those that no model has."""
    spare, seen = count(len(part.models)), set()
    for rule, curve in curves.items():
        index = next(spare) if rule.model in seen else part.models.index(str(rule.model))
        name, other = rule_name(rule.model, rule.at), rule.sides(part.plan)[1]
        if rule.versus and (len(curves) == 1 or part.plan.scores):
            name += f" − {rule_name(other.model, other.at)}"
        _line(panel, curve, name, index, bands and len(curves) <= MOST_BANDS)
        seen.add(rule.model)


def _line(panel: Axes, curve: Series, name: str, index: int, banded: bool) -> None:
    panel.plot(curve.x, curve.y, label=wrapped(name), **line_style(index))
    if banded:
        draw_band(panel, curve.x, curve.lower, curve.upper, index)


def _points(panel: Axes, points: Series, index: int, label: str = "") -> None:
    style = point_style(index)
    panel.vlines(points.x, points.lower, points.upper, color=style["color"], linewidth=0.8)
    panel.plot(points.x, points.y, label=label, **style)
