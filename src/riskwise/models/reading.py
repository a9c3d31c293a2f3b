"""How the people are read for whom a model predicts. Only here is a family model told apart."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

from riskwise.data.cohort import Cohort, CohortSpec
from riskwise.data.formulas.encoding import levels_in
from riskwise.data.formulas.expression import spelt
from riskwise.data.landmarks import LANDMARK
from riskwise.data.mapping import ColumnMap
from riskwise.data.specs import FileSpec, TimeUnit
from riskwise.data.table import Table, read_batches
from riskwise.errors import DataError
from riskwise.inference.arrays import Bools
from riskwise.models.risks import Risks
from riskwise.specs import Source

if TYPE_CHECKING:
    from riskwise.models.base import Model
    from riskwise.models.spec import ModelSpec


class Reader(ABC):
    """What `predict` and `evaluate` need in order to read people for a model."""

    needs_relatives: ClassVar[bool] = False  # a risk depends on other rows, so none may be left out

    @abstractmethod
    def read_people(
        self, source: Source, also: Iterable[str], file: FileSpec, *, keep_all: bool
    ) -> Iterator[Table]:
        """The table to predict for, with the columns `also`, in batches that stand alone."""

    @abstractmethod
    def gaps(self, table: Table) -> dict[str, Bools]:
        """By column, the rows that lack a value without which there is no risk."""

    def other_figures(self, table: Table) -> dict[str, Risks]:
        """Probabilities besides risk that `predict` gives for every row, by measure."""
        return {}


@dataclass(frozen=True)
class _ByColumns(Reader):
    model: "Model"

    def read_people(
        self, source: Source, also: Iterable[str], file: FileSpec, *, keep_all: bool
    ) -> Iterator[Table]:
        columns, levels = [*self.model.columns, *also], levels_in(self.model.encodings)
        return read_batches(source, columns, file, keep_all=keep_all, levels=levels)

    def gaps(self, table: Table) -> dict[str, Bools]:
        return {name: table.gaps(name) for name in self.model.columns}


class OwnData(Reader):
    """A kind whose data are no plain table of predictors, so that it reads them itself."""

    @classmethod
    @abstractmethod
    def read(cls, source: Source, spec: "ModelSpec") -> Cohort:
        """The data to fit."""


def reader_of(model: "Model") -> Reader:
    return model.origin if isinstance(model.origin, OwnData) else _ByColumns(model)


def file_for(
    models: Sequence["Model"],
    file: FileSpec,
    start: str | None = None,
    unit: TimeUnit | None = None,
    reserved: Collection[str] = (),
    made: Collection[str] = (),
) -> FileSpec:
    """How to read a table so that it has these models' inputs, in their own names and units.

    `start` is the column of each person's age at the start, in `unit`. Inputs that are `made`
    later, from the rows, are not looked for.
    """
    published, given = [model for model in models if model.inputs.each], dict(file.column)
    if given and not models:
        raise DataError("--column is for a saved or published model, and there is none here.")
    if not (given or published) and all(reader_of(model).needs_relatives for model in models):
        return file
    for model in published:
        if start and model.inputs.age not in (None, start):
            per = model.scope.per(unit)
            age = given.get(start, start) if per == 1 else f"{spelt(start)} / {1 / per!r}"
            given.setdefault(str(model.inputs.age), age)
    equations = [(model.about.title or "the equation", model.inputs) for model in published]
    others = dict.fromkeys(k for model in models if not model.inputs.each for k in model.columns)
    return replace(
        file, view=ColumnMap(given, equations, tuple(k for k in others if k not in made), reserved)
    )


def reading_for(models: Sequence["Model"], spec: CohortSpec) -> CohortSpec:
    """`file_for`, for a cohort."""
    entry, unit = spec.outcome.entry, spec.outcome.time_unit
    reserved = {*spec.columns, *spec.sampling.identifiers} - {str(entry)}
    made = [LANDMARK] if spec.landmarks else []
    return replace(spec, file=file_for(models, spec.file, entry, unit, reserved, made))


def reading_alone(model: "Model", spec: CohortSpec) -> CohortSpec:
    """As if no other model were here, whose eligibility would leave out other people."""
    names = {*model.columns, *model.inputs.names}
    column = {name: source for name, source in spec.file.column.items() if name in names}
    return reading_for([model], replace(spec, file=replace(spec.file, column=column, view=None)))
