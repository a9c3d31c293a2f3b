"""Predictions as text and figures. Only the terminal's summary shows anyone's own row."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from riskwise.models.batches import Predictions
from riskwise.reports import meanings as reading
from riskwise.reports.document import Block, Document, Paragraph, Table, closing
from riskwise.reports.numbers import ABSENT, people, percent, significant, with_interval
from riskwise.reports.plots import models as plots
from riskwise.reports.plots.canvas import drawn
from riskwise.rows import Row

TITLE = "Predicted risks"


def summary(
    made: Predictions, first: Iterable[Mapping[str, Any]], more: bool, notes: Sequence[str]
) -> Document:
    """`first` holds the first few predictions, and `more` says whether there are others."""
    records = [record for record in first if record["measure"] != "risk_band"]
    keys = {"row": "Row", "group": "Person", "horizon": _in_unit("Horizon", made)}
    if len({record["measure"] for record in records}) > 1:
        keys["measure"] = "Measure"
    keys = {key: name for key, name in keys.items() if any(key in record for record in records)}
    marks = {"outside_range": "Outside the fit's range", "imputed": "Imputed"}
    marks = {key: name for key, name in marks.items() if any(key in record for record in records)}
    lines = [
        [
            *(_cell(record.get(key, "")) for key in keys),
            _risk(record),
            *(record.get(key, "") for key in marks),
        ]
        for record in records
    ]
    header = [*keys.values(), "Risk (95% CI)", *marks.values()]
    advice = "These are the first rows. --output FILE or --json gives them all."
    table = Table(_kind(made), header, lines, advice * more, label_columns=len(keys))
    blocks = [*[_distribution(made)] * more, *[table] * (not (more and made.spec.output))]
    return Document(TITLE, [*blocks, *_closing(made, notes)])


def document(made: Predictions, notes: Sequence[str]) -> Document:
    blocks: list[Block] = [_distribution(made)]
    if made.curves:
        bands = "simultaneous" if made.curves[0].simultaneous else "pointwise"
        caption = f"One person's risk over time, with {bands} 95% bands."
        if len(made.curves) > 1:
            caption += " Pure risk is what it would be if no competing event could come first."
        clock = _in_unit("Age" if made.model.clock == "age" else "Time", made)
        draw = partial(plots.person_over_time, made.curves, clock)
        blocks.append(drawn("person", caption, draw))
    counts = {_within(horizon, made): count for horizon, count in made.counts.items()}
    caption = "The share of people whose predicted risk is at or above each level."
    blocks.append(drawn("distribution", caption, partial(plots.distribution, counts)))
    if made.meanings:
        blocks.append(reading.table(made.meanings))
    return Document(TITLE, [*blocks, *closing(notes)])


def _distribution(made: Predictions) -> Table:
    lines = []
    for horizon, count in made.counts.items():
        so_far = np.cumsum(count)
        bins = np.searchsorted(so_far, so_far[-1] * np.array([0.1, 0.5, 0.9]))
        figures = (made.totals[horizon] / so_far[-1], *((bins + 0.5) / count.size))
        lines.append(
            [_within(horizon, made), people(so_far[-1]), *(percent(x, 2) for x in figures)]
        )
    header = ["", "People", "Mean", "10th percentile", "Median", "90th percentile"]
    return Table(_kind(made), header, lines)


def _closing(made: Predictions, notes: Sequence[str]) -> list[Paragraph]:
    written = [f"Every row's risk is in {made.spec.output}."] if made.spec.output else []
    return closing((*notes, *written))


def _kind(made: Predictions) -> str:
    return "Pure risk, with competing events removed" if made.spec.pure else "Absolute risk"


def _in_unit(label: str, made: Predictions) -> str:
    unit = made.spec.time_unit or made.model.scope.time_unit
    return f"{label} ({unit})" if unit else label


def _within(horizon: float | None, made: Predictions) -> str:
    return "Risk" if horizon is None else _in_unit(f"Within {horizon:g}", made)


def _cell(value: str | int | float) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _risk(record: Mapping[str, Any]) -> str:
    if record["estimate"] is None:
        return ABSENT
    lower, upper = record.get("lower"), record.get("upper")
    row = Row(measure=record["measure"], estimate=record["estimate"], lower=lower, upper=upper)
    small = 0 < row.estimate < 0.01
    return with_interval(row, (lambda x: significant(100 * x, 2) + "%") if small else percent)
