"""What every command returns."""

from __future__ import annotations

import io
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TextIO, Unpack

import numpy as np
import polars as pl

from riskwise.commands.keywords import in_keywords
from riskwise.commands.lookup import place_of, widened
from riskwise.commands.options.model import PredictOptions
from riskwise.data.formats.opened import LikeInput
from riskwise.errors import DataError
from riskwise.reports.document import Document, figures_of
from riskwise.reports.formats import terminal
from riskwise.reports.plots.canvas import paint_on
from riskwise.rows import Row
from riskwise.runtime.provenance import Call
from riskwise.specs import FilePath, Source

if TYPE_CHECKING:
    import matplotlib.figure
    from matplotlib.axes import Axes

    from riskwise.commands.predict import Prediction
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

    def get(self, measure: str, **keys: Any) -> Row:
        """The one row of a measure: `result.get("auc", model="new").estimate`.

        Give the keys that tell it from the others, such as `model`, `horizon` or `threshold`. You
        get the main estimate for everyone, unless you ask for a `group`, `versus` or `variant`.
        """
        return self.rows[place_of(self._frame(), measure, keys)]

    def table(self, *, wide: bool = False) -> Any:
        """One row for each figure, in the kind of table that came in (Polars for a path).

        With `wide`, the summary's figures are laid out as for reading, with limits beside each.
        """
        frame = self._wide() if wide else self._frame()
        return frame if self.like_input is None else self.like_input(frame)

    @in_keywords
    def plot(
        self, name: str | None = None, *, ax: Axes | Iterable[Axes] | None = None
    ) -> matplotlib.figure.Figure:
        """The report's first figure, or the one with this name.

        To draw in a figure of your own, give `ax`: one Matplotlib axes for each panel.
        """
        figures = {figure.name: figure for figure in figures_of(self.document())}
        if not figures:
            raise DataError("This result has no figure.")
        if name is not None and name not in figures:
            raise DataError(f"There is no figure {name!r}. Choose from: {', '.join(figures)}.")
        figure = figures[name or next(iter(figures))]
        if ax is None:
            return figure.draw()
        panels = list(np.ravel(np.array(ax, dtype=object)))
        if len(panels) != len(figure.painters):
            single = ", ".join(key for key, each in figures.items() if len(each.painters) == 1)
            raise DataError(
                f"{figure.name!r} has {len(figure.painters)} panels, and `ax` has {len(panels)}. "
                f"Give axes for each, or choose a figure of one panel: {single or 'none here'}."
            )
        paint_on(panels, figure.painters)
        whole: matplotlib.figure.Figure = panels[0].get_figure(root=True)
        return whole

    @in_keywords
    def report(self, path: FilePath) -> None:
        """Write the report as HTML, Word or Excel, by the extension of `path`."""
        from riskwise.reports.formats.export import write_report

        write_report(self.document, self._shared_frame, self.call, path)

    @in_keywords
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

    def _wide(self) -> pl.DataFrame:
        return widened(self._frame(), ["measure"], pl.col("measure"))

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

    def predict(self, people: Source, **options: Unpack[PredictOptions]) -> Prediction:
        """As `riskwise.predict`. For an array of risks: `.predict(people, horizon=5).risk`."""
        return self.model.predict(people, **options)

    @in_keywords
    def save(self, path: FilePath) -> None:
        """Write the model as JSON, for `predict`, `evaluate` or `riskwise.load`."""
        self.model.save(path)
