"""Tables of estimates in a report, where there is room for as many decimals as each one needs."""

from collections.abc import Iterable, Iterator, Sequence

from riskwise.reports.document import Table
from riskwise.reports.evaluation.captions import where
from riskwise.reports.measure_tables import cell, cut_name, label
from riskwise.reports.numbers import ABSENT
from riskwise.rows import Row, find
from riskwise.validation.estimates import Estimand
from riskwise.validation.performance import Performance
from riskwise.validation.plan import Plan

Column = tuple[str, str | None]  # a model, and the one subtracted from it


Entry = tuple[str, Estimand, Sequence[Row]]  # a line's name, what it shows, and where to look


def row_of(estimand: Estimand, rows: Iterable[Row], column: Column) -> Row | None:
    return find(rows, estimand.measure, **estimand.keys, model=column[0], versus=column[1])


def name_of(estimand: Estimand, plan: Plan) -> str:
    return ": ".join(filter(None, (cut_name(estimand, plan), label(estimand.measure, estimand.at))))


def by_model(
    part: Performance, caption: str, corner: str, entries: Sequence[Entry | str], note: str = ""
) -> Iterator[Table]:
    """A string is a heading. With three models or more, differences get a table of their own."""

    def table(caption: str, names: Sequence[str], columns: Sequence[Column]) -> Table:
        rows = [
            [e] if isinstance(e, str) else [e[0], *(cell(row_of(e[1], e[2], c)) for c in columns)]
            for e in entries
        ]
        gaps = " A dash marks what these data do not define." * any(ABSENT in row for row in rows)
        full = f"Estimates with 95% intervals.{gaps} {note}".strip()
        return Table(caption + where(part), [corner, *names], rows, full)

    models, gains = part.models, list(part.rivals.items())
    each, differences = [(model, None) for model in models], [f"{a} − {b}" for a, b in gains]
    if len(gains) < 2:
        yield table(caption, [*models, *differences], [*each, *gains])
    else:
        yield table(caption, models, each)
        yield table(f"{caption}: differences", differences, gains)
