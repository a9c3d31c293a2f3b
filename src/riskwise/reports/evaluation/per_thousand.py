"""Who is treated and who is missed, per 1,000 people, at each threshold."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from riskwise.reports.document import (
    CROWD_COLUMNS,
    CROWD_ROWS,
    FATES,
    Block,
    Crowd,
    Slider,
    Stop,
    Table,
)
from riskwise.reports.evaluation.captions import composed, where
from riskwise.reports.measure_tables import cell
from riskwise.reports.numbers import ABSENT, decimal, level, places
from riskwise.reports.plots.canvas import title, wrapped
from riskwise.rows import Row
from riskwise.validation.estimates import TREAT_ALL, Estimand
from riskwise.validation.performance import Performance
from riskwise.validation.plan import Cut

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RARE = 0.02  # below this risk, whole people per 1,000 are too coarse
_MOST_PICTURES = 8
_SQUARE = "A square is one person."
_ROUNDED = "Counts are rounded estimates; any intervals are 95%."

Lookup = Mapping[Estimand, Row]


def slider(part: Performance) -> Slider:
    risk = part.observed_risk
    # The main rows come last and so prevail: a curve may round times, and the verdict does not.
    rows = {Estimand.of(row): row for row in (*part.decision_curve, *part.rows)}
    cuts, caveat = part.along_the_curve.cuts, ""
    stops = [_stop(part, rows, cut, risk) for cut in cuts]
    if not cuts[0].threshold:
        start = len(stops) // 2
        caveat = "No cut was chosen, so each is only an illustration. "
    elif part.plan.thresholds:
        start = cuts.index(part.plan.cuts[0])
    else:
        start = int(np.abs(np.array([cut.at for cut in cuts]) - risk).argmin())
        caveat = (
            f"No threshold was given: {stops[start].label} is only a starting point, near the "
            "observed risk. "
        )
    shown = [stop for stop in stops if stop.chosen] or [stops[start]]
    label = "Threshold" if cuts[0].threshold else "Cut"
    return Slider(
        label, stops, start, f"{caveat}{_SQUARE} {_ROUNDED}", list(_stills(part, shown, caveat))
    )


def _stop(part: Performance, rows: Lookup, cut: Cut, risk: float) -> Stop:
    plan, threshold = part.plan, cut.threshold
    crowds = [_crowd(rows, model, cut, risk) for model in part.models]
    if threshold is None:
        return Stop(f"category {plan.categories[int(cut.at) - 1]}", False, crowds, "")
    gains = "; ".join(
        f"`{model}` over `{rival}` {cell(gain)}"
        for model, rival in part.rivals.items()
        if (gain := rows.get(Estimand("net_benefit", model, rival, threshold)))
    )
    everyone = 1000 * rows[Estimand("net_benefit", TREAT_ALL, None, threshold)].estimate
    remark = f"Gain of {gains}. " if gains else ""
    remark += f"Treating everyone: {decimal(everyone, 1)}; no one: 0."
    return Stop(level(threshold), threshold in plan.thresholds, crowds, remark)


def _crowd(rows: Lookup, model: str, cut: Cut, risk: float) -> Crowd:
    cases, noncases, benefit = (
        rows.get(Estimand(measure, model, **cut.keys))
        for measure in ("true_positives", "false_positives", "net_benefit")
    )
    if not (cases and noncases):
        return Crowd(model, (), (), "")
    # Under censoring the treated can seem to hold more cases than everyone does.
    missed = max(risk - cases.estimate, 0)
    spared = max(1 - missed - cases.estimate - noncases.estimate, 0)
    people = 1000 * np.array([missed, cases.estimate, noncases.estimate, spared])
    ends = np.minimum(people.cumsum().round(), 1000).astype(int)
    counts = [decimal(count, places(1000 * risk, 1) if risk < _RARE else 0) for count in people]
    return Crowd(
        model, counts, np.diff(ends, prepend=0).tolist(), cell(benefit) if cut.threshold else ""
    )


def _stills(part: Performance, stops: list[Stop], caveat: str) -> Iterator[Block]:
    models = len(part.models)
    pictured = stops[: max(_MOST_PICTURES // models, 1)]
    yield composed(
        part,
        "people",
        f"Who is treated and who is missed, per 1,000 people. {caveat}{_SQUARE}",
        [partial(_picture, stop.label, crowd) for stop in pictured for crowd in stop.crowds],
        height=1.7,
    )
    header = ["Model", *FATES] + ["Net benefit"] * bool(part.along_the_curve.thresholds)
    lines: list[list[str]] = []
    for stop in stops:
        lines.append(
            [f"Treating at {stop.label} or above" + " (for illustration)" * (not stop.chosen)]
        )
        for crowd in stop.crowds:
            cells = [*crowd.counts, crowd.benefit] if crowd.counts else [ABSENT] * len(header)
            lines.append([crowd.model, *cells][: len(header)])
    yield Table(f"Per 1,000 people{where(part)}", header, lines, caveat + _ROUNDED)


def _picture(label: str, crowd: Crowd, panel: Axes) -> None:
    title(panel, wrapped(f"{crowd.model}, at {label} or above"))
    panel.set(xlim=(-1, CROWD_COLUMNS), ylim=(CROWD_ROWS, -1))
    panel.set_axis_off()
    if not crowd.counts:
        panel.text(0, CROWD_ROWS / 2, "Not known: too little follow-up.", fontsize=8)
    start = 0
    for (fate, colour), squares in zip(FATES.items(), crowd.squares, strict=False):
        x, y = np.divmod(np.arange(start, start + squares), CROWD_ROWS)
        panel.plot(x, y, "s", color=colour, markersize=3.7, markeredgewidth=0, label=fate)
        start += squares
