"""Tables of estimates in a report, where there is room for as many decimals as each one needs."""

from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from riskwise.measures.catalogue import MEASURES
from riskwise.reports.document import Table
from riskwise.reports.evaluation.scene import Scene
from riskwise.reports.measure_tables import cell, cut_name, label
from riskwise.reports.numbers import ABSENT
from riskwise.rows import Row, find

Column = tuple[str, str | None]  # a model, and the one subtracted from it


class Subject(NamedTuple):
    """What is estimated, of whichever model."""

    measure: str
    threshold: float | None = None
    at: float | None = None

    def row(self, rows: Iterable[Row], column: Column) -> Row | None:
        keys = {"model": column[0], "versus": column[1], "threshold": self.threshold, "at": self.at}
        return find(rows, self.measure, **keys)

    def name(self, scene: Scene) -> str:
        cut = f"{cut_name(self.threshold, scene.part, scene.study)}: " if self.threshold else ""
        return cut + label(self.measure, self.at)


def subjects_of(scene: Scene, measures: Container[str]) -> list[Subject]:
    rows = (row for row in scene.part.rows if row.measure in MEASURES and row.measure in measures)
    return list(dict.fromkeys(Subject(row.measure, row.threshold, row.at) for row in rows))


Entry = tuple[str, Subject, Sequence[Row]]  # a line's name, what it shows, and where to look


def by_model(
    scene: Scene, caption: str, corner: str, entries: Sequence[Entry | str], note: str = ""
) -> Iterator[Table]:
    """A string is a heading. With three models or more, differences get a table of their own."""

    def table(caption: str, names: Sequence[str], columns: Sequence[Column]) -> Table:
        rows = [
            [e] if isinstance(e, str) else [e[0], *(cell(e[1].row(e[2], c)) for c in columns)]
            for e in entries
        ]
        gaps = " A dash marks what these data do not define." * any(ABSENT in row for row in rows)
        full = f"Estimates with 95% intervals.{gaps} {note}".strip()
        return Table(caption + scene.where, [corner, *names], rows, full)

    models, gains = scene.part.models, list(scene.part.rivals.items())
    each, differences = [(model, None) for model in models], [f"{a} − {b}" for a, b in gains]
    if len(gains) < 2:
        yield table(caption, [*models, *differences], [*each, *gains])
    else:
        yield table(caption, models, each)
        yield table(f"{caption}: differences", differences, gains)
