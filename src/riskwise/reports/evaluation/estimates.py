"""Tables of estimates in a report, where there is room for as many decimals as each one needs."""

from collections.abc import Iterator, Sequence

from riskwise.reports.document import Table
from riskwise.reports.evaluation.captions import where
from riskwise.reports.measure_tables import Column, cell_of, cut_name, in_column, label
from riskwise.reports.numbers import ABSENT
from riskwise.rows import Row
from riskwise.validation.estimands import Estimand
from riskwise.validation.performance import Performance
from riskwise.validation.plan import Plan

Entry = tuple[str, Estimand, Sequence[Row]]  # a line's name, what it shows, and where to look


def name_of(estimand: Estimand, plan: Plan) -> str:
    return ": ".join(
        filter(None, (cut_name(estimand, plan), label(estimand.measure, estimand.rate)))
    )


def by_model(
    part: Performance,
    caption: str,
    corner: str,
    entries: Sequence[Entry | str],
    note: str = "",
) -> Iterator[Table]:
    """A string is a heading. With three models or more, differences get a table of their own."""
    lines = [entry for entry in entries if not isinstance(entry, str)]

    def applies(column: Column) -> bool:
        return any(in_column(part, line, column) for _, line, _ in lines)

    def table(caption: str, columns: Sequence[Column]) -> Table:
        rows = [
            [e] if isinstance(e, str) else [e[0], *(cell_of(part, e[1], e[2], c) for c in columns)]
            for e in entries
        ]
        gaps = " A dash marks what these data do not define." * any(ABSENT in row for row in rows)
        names = (f"{model} − {versus}" if versus else model for model, versus in columns)
        full = f"Estimates with 95% intervals.{gaps} {note}".strip()
        return Table(caption, [corner, *names], rows, full)

    each = list(filter(applies, ((model, None) for model in part.models)))
    gains = list(filter(applies, part.rivals.items()))
    place = where(part)
    if len(gains) < 2:
        yield table(caption + place, [*each, *gains])
    else:
        yield table(caption + place, each)
        yield table(f"{caption}: differences{place}", gains)
