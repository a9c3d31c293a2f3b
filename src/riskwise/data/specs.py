"""How a table is to be read, and which of its columns hold the outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, Literal, Protocol

from riskwise.errors import DataError
from riskwise.specs import Spec, each, flag, listed, needs

if TYPE_CHECKING:
    from riskwise.data.formats.header import Wanted
    from riskwise.data.table import Levels, Table

TimeUnit = Literal["years", "months", "days"]


def named(option: str, given: Any) -> dict[str, str]:
    """From a dict, or from texts such as 'age_years = age'. The right side may hold a `=`."""
    if isinstance(given, Mapping):
        given = [f"{k} = {v + 0 if isinstance(v, bool) else v}" for k, v in given.items()]
    found: dict[str, str] = {}
    for text in map(str, listed(given)):
        name, _, value = map(str.strip, text.partition("="))
        if not (name := name.strip("`")) or not value or name in found:
            raise DataError(f"{flag(option)} {text!r}: give each name once, as 'NAME = VALUE'.")
        found[name] = value
    return found


class View(Protocol):
    """A table as some models see it: see `mapping.ColumnMap`."""

    def sought(self, wanted: "Wanted") -> "Wanted": ...

    def levels(self, levels: "Levels") -> "Levels": ...

    def check(self, header: Sequence[str]) -> None: ...

    def applied(self, raw: "Table", wanted: "Wanted") -> "Table": ...


@dataclass(frozen=True, kw_only=True)
class FileSpec(Spec):
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    na: Any = ()  # marks, or a dict of them by column
    codebook: Any = None  # a path or a table
    column: Annotated[dict[str, str], named] = field(default_factory=dict)  # a model's inputs
    view: View | None = None  # no flag: `models.reading.file_for` makes it


@dataclass(frozen=True, kw_only=True)
class OutcomeSpec(Spec):
    """Without a time the outcome is binary. The codes are 1 and 0 by default, if that is safe."""

    event: str
    time: str | None = None
    entry: str | None = None
    cause: str | float | None = None
    censored: Annotated[tuple[str | float, ...], each()] = ()
    time_unit: TimeUnit | None = None
    date_order: Literal["dmy", "mdy"] | None = None

    rules = (needs("entry", "time"), needs("time_unit", "time"))

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.event, self.time, self.entry)))


PLAIN_FILE = FileSpec()
