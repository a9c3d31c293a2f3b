"""A chart of whole-number points, with the table from points to risk, for Word or as CSV."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from riskwise.data.formats.writing import write_table
from riskwise.errors import DataError
from riskwise.models.charts.points import Line, PointsChart, RiskTable, points_chart
from riskwise.models.handover import Handover
from riskwise.reports.document import Block, Document, Paragraph, Section, Table, numbered
from riskwise.reports.exports import charts as words
from riskwise.reports.numbers import level
from riskwise.words import listing

_FEWEST, _MOST = 3, 200
_COLUMNS = (
    "chart",
    "part",
    "item",
    "given",
    "value",
    "points",
    "points_b",
    "risk",
    "least",
    "most",
)


def write(handover: Handover, options: Mapping[str, Any], path: Path) -> Iterator[str]:
    most = options.get("points")
    if most is not None and not _FEWEST <= most <= _MOST:
        raise DataError(f"--points must be from {_FEWEST} to {_MOST}, not {most}.")
    found = words.charts_for(handover, options)
    charts = {words.heading(one, found.sheets): points_chart(one, most) for one in found.sheets}
    title, bound = words.title_of(handover, "Points chart"), _bound(list(charts.values()))
    said = [*words.about(handover), *found.notes]
    if path.suffix.lower() == ".csv":
        notes = ({"part": "note", "item": text} for text in (title, *said, bound))
        records = [*notes, *(row for pair in charts.items() for row in _records(*pair))]
        cells = [
            [str(row[k]) if row.get(k, "") != "" else None for k in _COLUMNS] for row in records
        ]
        write_table([pl.DataFrame(cells, dict.fromkeys(_COLUMNS, pl.String), orient="row")], path)
    else:
        from riskwise.reports.formats.word import manuscript

        blocks: list[Block] = [*map(Paragraph, said), Paragraph(bound, "verdict")]
        for heading, chart in charts.items():
            own = list(_blocks(chart))
            blocks += [Section(heading, own)] if heading else own
        path.write_bytes(manuscript(Document(title, numbered(blocks))))
    yield f"{bound} More --points make that smaller."
    yield from words.cautions(handover, found)


def _bound(charts: Sequence[PointsChart]) -> str:
    error = max(table.error for chart in charts for table in chart.tables)
    return (
        "For anyone within its ranges, the chart's risk is at most "
        f"{math.ceil(round(error * 1e4, 6)) / 100:g} percentage points from the model's. That is "
        "the worst case of banding and rounding; it leaves out the model's own uncertainty."
    )


def _how(chart: PointsChart) -> str:
    numbers = [words.covered(d) for d in chart.sheet.domains.values() if d.kind != "named"]
    sentences = (
        "Take the one line that applies under each predictor, and add up the points.",
        words.two_totals(chart.sheet),
        f"The chart covers only {listing(numbers)}." if numbers else "",
    )
    return " ".join(filter(None, sentences))


def _given(line: Line) -> str:
    pairs = zip(line.block.given, line.given, strict=True)
    return "; ".join(f"{domain.variable.label}: {value}" for domain, value in pairs)


def _run(ends: tuple[int, int]) -> str:
    return " to ".join(map(str, dict.fromkeys(ends)))


def _records(heading: str, chart: PointsChart) -> Iterator[dict[str, Any]]:
    """A range begins with a word, so that no spreadsheet takes it for a formula or a date."""
    yield {"chart": heading, "part": "note", "item": _how(chart)}
    for line in chart.lines:
        axis = line.block.axis
        for value, points in line.bands:
            yield {
                "chart": heading,
                "part": "points",
                "item": axis.variable.title,
                "given": _given(line),
                "value": f"from {value}" if axis.kind != "named" and " to " in value else value,
                **dict(zip(("points", "points_b"), points, strict=False)),
            }
    for table in chart.tables:
        for place in np.ndindex(table.risks.shape):
            totals = (_run(own[k]) for own, k in zip(table.totals, place, strict=True))
            yield {
                "chart": heading,
                "part": "risk",
                "item": words.risk_title(table.scale, chart.sheet),
                **dict(zip(("points", "points_b"), totals, strict=False)),
                **{k: f"{x[place]:g}" for k, x in zip(_COLUMNS[-3:], table[-3:], strict=True)},
            }


def _blocks(chart: PointsChart) -> Iterator[Block]:
    yield Paragraph(_how(chart))
    rows: list[list[str]] = []
    for line in chart.lines:
        given = f" ({_given(line)})" if line.given else ""
        rows.append([line.block.axis.variable.title + given])
        rows += ([value, *map(str, points)] for value, points in line.bands)
    totals = ["Points"] if len(chart.sheet.competing) == 1 else ["Points A", "Points B"]
    yield Table("Points", ["Predictor", *totals], rows)
    for table in chart.tables:
        yield _risk_table(words.risk_title(table.scale, chart.sheet), table)


def _risk_table(title: str, table: RiskTable) -> Table:
    first = list(map(_run, table.totals[0]))
    if len(table.totals) == 1:
        figures = zip(first, table.risks, table.least, table.most, strict=True)
        rows = [
            [t, level(risk), f"{level(low)} to {level(high)}"] for t, risk, low, high in figures
        ]
        return Table(title, ["Total points", "Risk", "The model's own risk lies within"], rows)
    gaps = np.maximum(table.most - table.risks, table.risks - table.least).max(axis=1)
    cells = [[f"{100 * x:.4g}" for x in row] for row in np.column_stack([table.risks, gaps])]
    return Table(
        f"{title}, in %, by total A and total B",
        ["A", *(f"B {_run(ends)}" for ends in table.totals[1]), "Gap"],
        [[total, *row] for total, row in zip(first, cells, strict=True)],
        "The gap is the most by which the model's own risk can differ from any in that line.",
    )
