"""`predict`: each person's risk, with its interval."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from riskwise.commands.lookup import widened
from riskwise.commands.options.model import PredictOptions
from riskwise.commands.result import Result
from riskwise.data.formats.writing import write_table
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats
from riskwise.models.batches import Predictions
from riskwise.models.gaps import allowing_gaps
from riskwise.models.prediction import as_model
from riskwise.models.spans import PredictionSpec
from riskwise.reports import predict as report
from riskwise.reports.document import Document
from riskwise.rows import FIELDS, Row
from riskwise.specs import Source

_SHOWN = 20


@dataclass(frozen=True, eq=False)
class _Rows(Sequence[Row]):
    """Predictions are held as columns, and become rows only when asked for. A gap is NaN."""

    held: pl.DataFrame  # empty if there were too many to hold as well as to write
    written: str

    @property
    def frame(self) -> pl.DataFrame:
        if self.held.is_empty():
            raise DataError(f"So many predictions are not held. Read {self.written}.")
        return self.held

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, index: Any) -> Any:
        places = range(len(self))[index]
        if isinstance(places, range):
            return tuple(self[place] for place in places)
        cells = self.frame.row(places, named=True)
        given: Any = {name: cells[name] for name in FIELDS if cells.get(name) is not None}
        return Row(**{"estimate": math.nan} | given)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Prediction(Result):
    """Each person's risk, with its interval."""

    rows: _Rows
    predictions: Predictions

    def summary(self) -> Document:
        first, more = _records(self._frame().head(_SHOWN)), not 0 < len(self._frame()) <= _SHOWN
        return report.summary(self.predictions, first, more, self.notes)

    def document(self) -> Document:
        return report.document(self.predictions, self.notes)

    @property
    def risk(self) -> Floats:
        """In the input's order, with NaN for no risk. Several horizons make a column each."""
        return self._array("estimate")

    @property
    def lower(self) -> Floats:
        """The lower 95% limit of each `risk`."""
        return self._array("lower")

    @property
    def upper(self) -> Floats:
        """The upper 95% limit of each `risk`."""
        return self._array("upper")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.asarray(self.risk, dtype)

    def _array(self, figure: str) -> Floats:
        horizons, risks = self.predictions.spec.horizons, self.rows.frame.filter(measure="risk")
        found = np.full((self.predictions.rows, len(horizons)), np.nan)
        for place, horizon in enumerate(horizons):
            own = risks.filter(pl.col("horizon").eq_missing(horizon))
            found[own["row"].to_numpy() - 1, place] = own[figure].to_numpy()
        return found if horizons[1:] else found[:, 0]

    def _wide(self) -> pl.DataFrame:
        horizon = pl.col("horizon").cast(pl.String).str.strip_suffix(".0")
        parts = ["measure", horizon] if self.predictions.spec.horizons[1:] else ["measure"]
        name = pl.concat_str(parts, separator="_", ignore_nulls=True)
        return widened(self.rows.frame.drop_nulls("row"), ["measure", "horizon"], name)

    def table(self, *, wide: bool = False) -> Any:
        """One row for each row of the input and each horizon, in the kind of table that came in.

        With `wide`, horizons are columns. Where there is one row for each person, it has their
        rows' pandas index.
        """
        frame = self._wide() if wide else self.rows.frame
        like_input: Callable[..., Any] | None = self.like_input
        if like_input is None:
            return frame
        if frame["row"].null_count() or frame["row"].is_duplicated().any():
            return like_input(frame)
        return like_input(frame, frame["row"].to_numpy() - 1)

    def _records(self) -> Iterator[dict[str, Any]]:
        return _records(self._frame())

    def _frame(self) -> pl.DataFrame:
        return self.rows.held


def _records(frame: pl.DataFrame) -> Iterator[dict[str, Any]]:
    for row in frame.iter_rows(named=True):
        yield {key: value for key, value in row.items() if value is not None or key == "estimate"}


def run(source: Any, data: Source, options: PredictOptions) -> Prediction:
    model, spec = as_model(source), PredictionSpec.of(options)
    made = Predictions(allowing_gaps(model) if spec.missing == "impute" else model, spec)
    if "output" in options:
        write_table(made.batches(data), options["output"])
    else:
        for _ in made.batches(data):
            pass
    notes = (*made.notes, *made.model.cautions(), *made.model.about.notes)
    if not made.held:
        notes += ("There are too many predictions to list here as well as in the file.",)
    held = pl.concat(made.held, how="diagonal") if made.held else pl.DataFrame()
    rows = _Rows(held, str(made.spec.output))
    made.held.clear()  # so that no report can show anyone's own row
    return Prediction(rows=rows, notes=notes, like_input=made.like_input, predictions=made)
