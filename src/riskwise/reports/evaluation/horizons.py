"""Performance across horizons, in one figure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from riskwise.measures.catalogue import MEASURES
from riskwise.reports.document import Figure
from riskwise.reports.measure_tables import estimands_of, in_column, label, row_of, unit_of
from riskwise.reports.plots.canvas import GUIDE, compose, line_style, point_style, wrapped
from riskwise.reports.plots.series import of_rows
from riskwise.reports.summary import apparent_for
from riskwise.validation.estimands import Estimand
from riskwise.validation.performance import Performance
from riskwise.validation.study import Study
from riskwise.validation.subgroups import COMPARED
from riskwise.words import listing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PANELS = 4


def figure(study: Study) -> Iterator[Figure]:
    parts, first = sorted(study.parts, key=lambda part: part.horizon or 0), study.parts[0]
    wanted = study.plan.measures or COMPARED
    having = dict.fromkeys(line for part in parts for line in estimands_of(part, wanted))
    named = study.cohort.spec.outcome
    axis = f"Horizon, {named.time_unit or named.time}"
    adjusted = [f"{part.horizon:g}" for part in parts if part.adjusted]
    note = f"Figures at {listing(adjusted)} are adjusted for censoring." if adjusted else ""
    subject, place = "Performance across horizons", apparent_for(first)
    drawn = [line for line in having if not line.decides][:_MOST_PANELS]
    if painters := [partial(_panel, parts, line, axis) for line in drawn]:
        yield Figure(
            "horizons",
            f"{subject}{place}. Bars are 95% intervals, set a little apart. {note}".strip(),
            partial(compose, painters, height=2.3),
            [partial(compose, [painter], height=2.3) for painter in painters],
            painters=painters,
        )


def _panel(parts: Sequence[Performance], line: Estimand, axis: str, panel: Axes) -> None:
    first, times = parts[0], np.array([part.horizon for part in parts], dtype=float)
    models = [model for model in first.models if in_column(first, line, (model, None))]
    for place, model in enumerate(models):
        aside = (place - (len(models) - 1) / 2) * 0.02 * np.ptp(times)
        rows = (row_of(part, line, part.rows, (model, None)) for part in parts)
        found = of_rows((times + aside).tolist(), rows).scaled(unit_of(line.measure)[0])
        style = point_style(index := first.models.index(model)) | line_style(index)
        panel.plot(found.x, found.y, label=wrapped(model), **style)
        panel.vlines(found.x, found.lower, found.upper, color=style["color"], linewidth=0.8)
    if isinstance(ideal := MEASURES[line.measure].best, float):
        panel.axhline(ideal, **GUIDE)
    if times.size <= 8:
        panel.set_xticks(times, [f"{time:g}" for time in times])
    panel.set(xlabel=wrapped(axis), ylabel=wrapped(label(line.measure, line.rate), 28))
