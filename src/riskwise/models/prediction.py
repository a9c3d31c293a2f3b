"""Asking a model for risks, and refusing the questions that it cannot answer."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.specs import FileSpec, TimeUnit
from riskwise.data.table import Table
from riskwise.errors import DataError, Undefined
from riskwise.inference.arrays import Floats
from riskwise.models.base import Model
from riskwise.models.file import load
from riskwise.models.reading import reader_of
from riskwise.models.risks import Risks, Span
from riskwise.specs import Source

PUBLISHED = "published:"
_ENDINGS = (".json", ".toml")


def model_name(source: Any) -> str | None:
    """What to call the model that a text or path names; None if it names no model."""
    if isinstance(source, str) and source.startswith(PUBLISHED):
        return source.removeprefix(PUBLISHED)
    is_file = isinstance(source, str | os.PathLike) and os.fspath(source).lower().endswith(_ENDINGS)
    return Path(source).stem if is_file else None


def as_model(source: Any) -> Model:
    """The model of this name, in this file or in a command's result, or the model itself."""
    if isinstance(source, str) and source.startswith(PUBLISHED):
        from riskwise.models.published.catalogue import published

        return published(source.removeprefix(PUBLISHED))
    if isinstance(source, str | os.PathLike) and os.fspath(source).lower().endswith(".toml"):
        from riskwise.models.published.document import read_equation

        return read_equation(source)[0]
    if isinstance(source, str | os.PathLike):
        return load(source)
    model = source if isinstance(source, Model) else getattr(source, "model", None)
    if not isinstance(model, Model):
        raise DataError(
            f"A {type(source).__name__} is not a riskwise model. Pass the result of `fit`, a "
            "loaded model or the path of a model file."
        )
    return model


def predict_risks(model: Model, table: Table, span: Span, *, se: bool = True) -> Risks:
    """Each row's risk over its span. The table holds `model.columns`, with no gaps."""
    if model.no_risks:
        raise DataError(model.no_risks)
    asked = {"age": span.start is not None, "pure": span.pure, "id": span.path is not None}
    for option in (name for name, wanted in asked.items() if wanted):
        if option not in model.predicts:
            raise DataError(f"The {model.kind} model cannot predict with --{option}.")
    if model.clock == "none" and span.end is not None:
        raise DataError(
            "This model was fitted to a binary outcome, so it has no risk for a --horizon. "
            "Leave out the times, or fit a model with --time."
        )
    if model.clock != "none" and span.end is None:
        raise DataError("This model gives the risk over a length of time. Pass --horizon.")
    if model.clock == "age" and span.start is None:
        raise DataError(
            "This model runs on the age scale, so it needs each person's age at the start: "
            "pass --age to `predict`, or --entry to `evaluate`."
        )
    return model.risks(table, span, se=se).widened(model.df)


def span_after(start: Floats | None, horizon: float, size: int, *, pure: bool = False) -> Span:
    """(start, start + horizon], rounded so that 60.3 + 5.1 does not miss an event at 65.4."""
    end = np.full(size, float(horizon)) if start is None else np.round(start + horizon, 10)
    return Span(start=start, end=end, pure=pure)


def read_pedigrees_for(model: Model, data: Source, file: FileSpec) -> Table | None:
    """Everyone in `data`, if risks depend on relatives, whom a cohort might leave out for gaps."""
    if not reader_of(model).needs_relatives:
        return None
    return next(reader_of(model).read_people(data, (), file, keep_all=False))


@contextmanager
def naming_unit(model: Model, unit: TimeUnit | None) -> Iterator[None]:
    """A refusal quotes times as the model sees them, so say where they were converted."""
    try:
        yield
    except Undefined as error:
        if model.scope.per(unit) == 1:
            raise
        own = model.scope.time_unit
        raise Undefined(f"{error} These times are in {own}, converted from {unit}.") from error


def cohort_risks(
    model: Model, cohort: Cohort, horizon: float | None, *, past_edges: bool = False
) -> Floats:
    """Each person's absolute risk within `horizon` of their entry, or of a binary outcome.

    The cohort is on the clock, and in the unit, of the data to which the model was fitted.
    """
    table = people_for(model, cohort)
    start = cohort.events.entry if model.clock == "age" or model.scope.late_entry else None
    span = Span() if horizon is None else span_after(start, horizon, len(table))
    return predict_risks(model, table, replace(span, past_edges=past_edges), se=False).value


def people_for(model: Model, cohort: Cohort, pedigrees: Table | None = None) -> Table:
    """The rows from which to predict for a cohort, unless the model is not for its outcome."""
    events = cohort.events
    if model.causes and model.causes[0] in events.causes[1:]:
        raise DataError(
            f"The model predicts event {model.causes[0]}, which competes here with event "
            f"{events.causes[0]}. Pass --cause {model.causes[0]}; or, if the codes differ between "
            "the cohorts, evaluate the column that `predict --output` writes."
        )
    table = cohort.table
    if pedigrees is not None:
        table = pedigrees.take(table.row_numbers - 1)
    elif reader_of(model).needs_relatives and cohort.flow.left_out:
        raise DataError(
            "This model's risks depend on all of a person's relatives, and judging it here would "
            f"break up the pedigrees. {cohort.flow.notes[0]} Write the risks with `predict "
            "--output`, and use that column."
        )
    return table
