"""Another package's fitted estimator as a model: scikit-learn's classifiers and pipelines, and
scikit-survival's models.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl

from riskwise.data.formulas.encoding import Encoding
from riskwise.data.table import Table
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats, blocks
from riskwise.models.base import Model
from riskwise.models.equation import horizon_places
from riskwise.models.risks import Risks, Span
from riskwise.specs import FilePath

NOT_SAVED = (
    "A model file holds only numbers, and so cannot hold another package's estimator. Keep the "
    "result's `.model` with that package's tools, such as joblib."
)
_CURVES = 1000  # of survival, at a time


@dataclass(frozen=True, eq=False, kw_only=True)
class ForeignModel(Model):
    """Its risks run from each person's start, and have no intervals."""

    encoding: Encoding
    horizons: tuple[float, ...]  # none for a binary outcome
    # A classifier for each horizon; or a survival model of the event, and one of all competing.
    estimators: tuple[Any, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "kind", type(self.estimators[0]).__name__)  # no file has this kind

    @property
    def encodings(self) -> tuple[Encoding, ...]:
        return (self.encoding,)

    @property
    def fixed_horizons(self) -> tuple[float, ...]:
        return self.horizons

    def risks(self, table: Table, span: Span, *, se: bool = True) -> Risks:
        place, first = horizon_places(span, self.horizons, len(table)), self.estimators[0]
        risk = np.empty(place.size)
        for number in np.unique(place):
            rows = np.flatnonzero(place == number)
            with blaming(first):
                risk[rows] = self._at(number, table.take(rows))
        if not ((risk >= 0) & (risk <= 1)).all():
            raise DataError(f"{type(first).__name__} gave risks outside 0 to 1.")
        return Risks(risk)

    def save(self, path: FilePath) -> None:
        raise DataError(NOT_SAVED)

    def _at(self, number: int, table: Table) -> Floats:
        if not models_survival(self.estimators[0]):
            x = inputs_for(self.estimators[0], self.encoding, table)
            return np.asarray(self.estimators[number].predict_proba(x), np.float64)[:, 1]
        some = (table.take(np.arange(len(table))[rows]) for rows in blocks(len(table), _CURVES))
        return np.concatenate([self._incidence(part, self.horizons[number]) for part in some])

    def _incidence(self, table: Table, horizon: float) -> Floats:
        """Each drop in the event's own survival, times the chance of no competing event by then."""
        x = inputs_for(self.estimators[0], self.encoding, table)
        own, *competing = (one.predict_survival_function(x) for one in self.estimators)
        times = own[0].x[own[0].x <= horizon]
        drops = -np.diff(_survival(own, times), prepend=1)
        for curves in competing:  # tied events are as likely to come first as second
            drops *= (_survival(curves, times) + _survival(curves, times, "left")) / 2
        return drops.sum(axis=1).clip(0, 1)


def _survival(curves: Any, times: Floats, side: Any = "right") -> Floats:
    """People × times, from step functions that share their steps."""
    steps = np.array([np.append(1, curve.a * curve.y + curve.b) for curve in curves])
    return steps[:, np.searchsorted(curves[0].x, times, side)]


def models_survival(estimator: Any) -> bool:
    return hasattr(estimator, "predict_survival_function")


def inputs_for(estimator: Any, encoding: Encoding, table: Table) -> Any:
    """The formula's matrix; or its columns as they are, for a pipeline that encodes them itself."""
    settings = estimator.get_params() if hasattr(estimator, "get_params") else {}
    if not any(name.endswith(("__transformers", "__categories")) for name in settings):
        return encoding.matrix(table)
    if set(encoding.term_of) != set(encoding.columns):
        raise DataError("A pipeline that encodes columns itself takes their names, and no terms.")
    numbers, columns = encoding.on_the_fits_scale(table), dict[str, Any]()
    for name in encoding.columns:
        if name in encoding.categorical:
            codes, levels = table.categories(name)
            columns[name] = np.array([*levels, None], object)[codes].tolist()
        else:
            columns[name] = numbers.numbers(name)
    if find_spec("pandas") is None:
        return pl.DataFrame(columns)
    import pandas as pd

    return pd.DataFrame(columns).fillna(np.nan)


@contextmanager
def blaming(estimator: Any) -> Iterator[None]:
    """An estimator's complaint about its data is bad input here too."""
    try:
        yield
    except DataError:
        raise
    except ValueError as error:
        raise DataError(f"{type(estimator).__name__} failed: {error}") from error
