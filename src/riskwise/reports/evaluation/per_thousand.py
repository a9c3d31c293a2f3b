"""Who is treated and who is missed, per 1,000 people, at each threshold."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product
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
from riskwise.reports.measure_tables import cell, rule_name
from riskwise.reports.numbers import ABSENT, decimal, level, places
from riskwise.reports.plots.canvas import title, wrapped
from riskwise.reports.times import within
from riskwise.rows import Row
from riskwise.validation.estimands import Estimand
from riskwise.validation.estimates import TREAT_ALL
from riskwise.validation.performance import Performance
from riskwise.validation.plan import Cut

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RARE = 0.02  # below this risk, whole people per 1,000 are too coarse
_MOST_PICTURES = 8
_SQUARE = "A square is one person."
_ROUNDED = "Counts are rounded estimates; any intervals are 95%."

Lookup = Mapping[Estimand, Row]


def slider_and_stills(part: Performance) -> tuple[Slider, list[Block]]:
    """The second shows the chosen thresholds as a figure and a table."""
    risk = part.observed_risk
    # The main rows come last and so prevail: a curve may round times, and the verdict does not.
    rows = {Estimand.of(row): row for row in (*part.decision_curve, *part.rows)}
    sets = part.along_the_curve.cuts(part.models)
    sets, caveat = [cuts for cuts in sets if cuts[0].threshold] or sets, ""
    stops, thresholds = (
        [_stop(part, rows, cuts, risk) for cuts in sets],
        [c[0].threshold for c in sets],
    )
    if not thresholds[0]:
        start = len(stops) // 2
        caveat = "No cut was chosen, so each is only an illustration. "
    elif part.plan.thresholds:
        start = thresholds.index(part.plan.thresholds[0])
    else:
        start = int(np.abs(np.array(thresholds) - risk).argmin())
        caveat = (
            f"No threshold was given: {stops[start].label} is only a starting point, near the "
            "observed risk. "
        )
    shown = [stop for stop in stops if stop.chosen] or [stops[start]]
    label = "Threshold" if thresholds[0] else "Cut"
    when = f"Cases are{within(part.cohort, part.horizon)}. " if part.horizon else ""
    note = f"{when}{caveat}{_SQUARE} {_ROUNDED}"
    return Slider(label, stops, start, note), list(_stills(part, shown, caveat))


def _stop(part: Performance, rows: Lookup, cuts: Sequence[Cut], risk: float) -> Stop:
    plan, threshold = part.plan, cuts[0].threshold
    crowds = [_crowd(rows, cut, risk) for cut in cuts]
    if threshold is None:
        return Stop(f"category {plan.categories[int(cuts[0].start) - 1]}", False, crowds, "")
    own = {cut: Estimand.at_cut("net_benefit", cut) for cut in cuts}
    gains = "; ".join(
        f"{rule_name(a.model, a.at, '`')} over {rule_name(b.model, b.at, '`')} {cell(gain)}"
        for a, b in product(cuts, repeat=2)
        if part.rivals.get(a.model) == b.model and (gain := rows.get(own[a].less(own[b])))
    )
    everyone = 1000 * rows[Estimand("net_benefit", TREAT_ALL, None, threshold)].estimate
    remark = f"Gain of {gains}. " if gains else ""
    remark += f"Treating everyone: {decimal(everyone, 1)}; no one: 0."
    return Stop(
        level(threshold),
        threshold in plan.thresholds,
        crowds,
        remark,
        bool(plan.categorised(part.models)),
    )


def _crowd(rows: Lookup, cut: Cut, risk: float) -> Crowd:
    model = rule_name(cut.model, cut.at)
    cases, noncases, benefit = (
        rows.get(Estimand.at_cut(measure, cut))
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
    models = len(stops[0].crowds)
    own = part.plan.categorised(part.models)  # those whose rule is the stop's own
    pictured = stops[: max(_MOST_PICTURES // models, 1)]
    yield composed(
        part,
        "people",
        f"Who is treated and who is missed, per 1,000 people. {caveat}{_SQUARE}",
        [
            partial(_picture, f", at {stop.label} or above" * (crowd.model in own), crowd)
            for stop in (pictured if own else pictured[:1])
            for crowd in stop.crowds
        ],
        height=1.7,
    )
    header = ["Model", *FATES] + ["Net benefit"] * bool(part.along_the_curve.thresholds)
    lines: list[list[str]] = []
    for stop in stops:
        heading = f"Treating at {stop.label} or above" if own else f"At a threshold of {stop.label}"
        lines.append([heading + " (for illustration)" * (not stop.chosen)])
        for crowd in stop.crowds:
            cells = [*crowd.counts, crowd.benefit] if crowd.counts else [ABSENT] * len(header)
            lines.append([crowd.model, *cells][: len(header)])
    yield Table(f"Per 1,000 people{where(part)}", header, lines, caveat + _ROUNDED)


def _picture(rule: str, crowd: Crowd, panel: Axes) -> None:
    title(panel, wrapped(crowd.model + rule))
    panel.set(xlim=(-1, CROWD_COLUMNS), ylim=(CROWD_ROWS, -1))
    panel.set_axis_off()
    if not crowd.counts:
        panel.text(0, CROWD_ROWS / 2, "Not known: too little follow-up.", fontsize=8)
    start = 0
    for (fate, colour), squares in zip(FATES.items(), crowd.squares, strict=False):
        x, y = np.divmod(np.arange(start, start + squares), CROWD_ROWS)
        panel.plot(x, y, "s", color=colour, markersize=3.7, markeredgewidth=0, label=fate)
        start += squares
