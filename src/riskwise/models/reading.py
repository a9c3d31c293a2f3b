"""How the people are read for whom a model predicts. Only here is a family model told apart."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from riskwise.data.cohort import Cohort
from riskwise.data.formulas.encoding import levels_in
from riskwise.data.specs import FileSpec
from riskwise.data.table import Table, read_batches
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
