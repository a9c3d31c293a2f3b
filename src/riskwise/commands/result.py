"""What every command returns."""

from __future__ import annotations

import io
import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TextIO

import polars as pl

from riskwise.data.formats.opened import LikeInput
from riskwise.errors import DataError
from riskwise.reports.document import Document, figures_of
from riskwise.reports.formats import terminal
from riskwise.rows import Row
from riskwise.runtime.provenance import Call
from riskwise.specs import FilePath

if TYPE_CHECKING:
    import matplotlib.figure

    from riskwise.models.base import Model

_DTYPES = {str: pl.String, int: pl.Int64, float: pl.Float64}
_SCHEMA = {
    name.rstrip("_"): next(dtype for kind, dtype in _DTYPES.items() if issubclass(kind, declared))
    for name, declared in Row.__annotations__.items()
}


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Result(ABC):
    """Numbers with their intervals, and the ways to see them."""

    rows: Sequence[Row]
    notes: tuple[str, ...] = ()
    like_input: LikeInput | None = None
    call: Call | None = None

    @abstractmethod
    def summary(self) -> Document:
        """The short answer, for a terminal or a notebook."""

    @abstractmethod
    def document(self) -> Document:
        """The whole report."""

    def table(self) -> Any:
        """One row for each figure, in the kind of table that came in (Polars for a path)."""
        frame = self._frame()
        return frame if self.like_input is None else self.like_input(frame)

    def plot(self, name: str | None = None) -> matplotlib.figure.Figure:
        """The report's first figure, or the one with this name."""
        figures = {figure.name: figure for figure in figures_of(self.document())}
        if not figures:
            raise DataError("This result has no figure.")
        if name is not None and name not in figures:
            raise DataError(f"There is no figure {name!r}. Choose from: {', '.join(figures)}.")
        return figures[name or next(iter(figures))].draw()

    def report(self, path: FilePath) -> None:
        """Write the report as HTML, Word or Excel, by the extension of `path`."""
        from riskwise.reports.formats.export import write_report

        write_report(self.document(), self._shared_frame, self.call, path)

    def save_figures(self, folder: FilePath) -> None:
        """Write each figure as SVG, PDF and 300 dpi PNG."""
        from riskwise.reports.formats.export import write_figures

        write_figures(self.document(), folder)

    def write_json(self, stream: TextIO) -> None:
        """Write what `--json` prints: the estimates, the notes and any verdict."""
        stream.write('{"estimates": [')
        for index, record in enumerate(self._records()):
            stream.write((",\n" if index else "\n") + json.dumps(record, allow_nan=False))
        rest = json.dumps({"notes": self.notes, **self._beside_estimates()})
        stream.write(f"\n], {rest[1:]}\n")

    def _beside_estimates(self) -> dict[str, Any]:
        return {}

    def _records(self) -> Iterator[dict[str, Any]]:
        return (row.as_dict() for row in self.rows)

    def _frame(self) -> pl.DataFrame:
        return pl.from_dicts([row.as_dict() for row in self.rows], schema=_SCHEMA)

    def _shared_frame(self) -> pl.DataFrame:
        """The estimates for a workbook."""
        return self._frame()

    def __repr__(self) -> str:
        text = io.StringIO()
        terminal.show(self.summary(), text)
        return text.getvalue()

    def _repr_html_(self) -> str:
        from riskwise.reports.formats.html import fragment

        return fragment(self.summary())


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class ModelResult(Result):
    """A result that holds a model. Every function that takes a model takes this too."""

    model: Model

    def save(self, path: FilePath) -> None:
        """Write the model as JSON, for `predict`, `evaluate` or `riskwise.load`."""
        self.model.save(path)
