"""Predictions as text and figures. Only the terminal's summary shows anyone's own row."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from riskwise.inference.arrays import Floats
from riskwise.reports.document import Block, Document, Figure, Paragraph, Table, closing
from riskwise.reports.numbers import ABSENT, people, percent, significant, with_interval
from riskwise.reports.plots import models as plots
from riskwise.reports.plots.models import Curve
from riskwise.rows import Row

TITLE = "Predicted risks"


@dataclass(frozen=True, kw_only=True)
class Overview:
    """All that a report may know of the predictions."""

    pure: bool
    by_age: bool
    time_unit: str | None
    counts: Mapping[float | None, Floats]  # by horizon: people in equal bins of risk from 0 to 1
    totals: Mapping[float | None, float]  # and the sum of their risks
    curves: Sequence[Curve]
    written: str


def summary(
    overview: Overview, first: Iterable[Mapping[str, Any]], more: bool, notes: Sequence[str]
) -> Document:
    """`first` holds the first few predictions, and `more` says whether there are others."""
    records = [record for record in first if record["measure"] != "risk_band"]
    keys = {"row": "Row", "group": "Person", "horizon": _in_unit("Horizon", overview)}
    if len({record["measure"] for record in records}) > 1:
        keys["measure"] = "Measure"
    keys = {key: name for key, name in keys.items() if any(key in record for record in records)}
    flagged = any("outside_range" in record for record in records)
    lines = [
        [
            *(_cell(record.get(key, "")) for key in keys),
            _risk(record),
            *[record.get("outside_range", "")] * flagged,
        ]
        for record in records
    ]
    header = [*keys.values(), "Risk (95% CI)", *["Outside the fit's range"] * flagged]
    advice = "These are the first rows. --output FILE or --json gives them all."
    table = Table(_kind(overview), header, lines, advice * more, label_columns=len(keys))
    blocks = [*[_distribution(overview)] * more, *[table] * (not (more and overview.written))]
    return Document(TITLE, [*blocks, *_closing(overview, notes)])


def document(overview: Overview, notes: Sequence[str]) -> Document:
    blocks: list[Block] = [_distribution(overview)]
    if overview.curves:
        bands = "simultaneous" if overview.curves[0].simultaneous else "pointwise"
        caption = f"One person's risk over time, with {bands} 95% bands."
        if len(overview.curves) > 1:
            caption += " Pure risk is what it would be if no competing event could come first."
        clock = _in_unit("Age" if overview.by_age else "Time", overview)
        draw = partial(plots.person_over_time, overview.curves, clock)
        blocks.append(Figure("person", caption, draw))
    counts = {_within(horizon, overview): count for horizon, count in overview.counts.items()}
    caption = "The share of people whose predicted risk is at or above each level."
    blocks.append(Figure("distribution", caption, partial(plots.distribution, counts)))
    return Document(TITLE, [*blocks, *_closing(overview, notes)])


def _distribution(overview: Overview) -> Table:
    lines = []
    for horizon, count in overview.counts.items():
        so_far = np.cumsum(count)
        bins = np.searchsorted(so_far, so_far[-1] * np.array([0.1, 0.5, 0.9]))
        figures = (overview.totals[horizon] / so_far[-1], *((bins + 0.5) / count.size))
        lines.append(
            [_within(horizon, overview), people(so_far[-1]), *(percent(x, 2) for x in figures)]
        )
    header = ["", "People", "Mean", "10th percentile", "Median", "90th percentile"]
    return Table(_kind(overview), header, lines)


def _closing(overview: Overview, notes: Sequence[str]) -> list[Paragraph]:
    written = [f"Every row's risk is in {overview.written}."] if overview.written else []
    return closing((*notes, *written))


def _kind(overview: Overview) -> str:
    return "Pure risk, with competing events removed" if overview.pure else "Absolute risk"


def _in_unit(label: str, overview: Overview) -> str:
    return f"{label} ({overview.time_unit})" if overview.time_unit else label


def _within(horizon: float | None, overview: Overview) -> str:
    return "Risk" if horizon is None else _in_unit(f"Within {horizon:g}", overview)


def _cell(value: str | int | float) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _risk(record: Mapping[str, Any]) -> str:
    if record["estimate"] is None:
        return ABSENT
    lower, upper = record.get("lower"), record.get("upper")
    row = Row(measure=record["measure"], estimate=record["estimate"], lower=lower, upper=upper)
    small = 0 < row.estimate < 0.01
    return with_interval(row, (lambda x: significant(100 * x, 2) + "%") if small else percent)
