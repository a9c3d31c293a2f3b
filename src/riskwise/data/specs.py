"""How a table is to be read, and which of its columns hold the outcome."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from riskwise.specs import Spec, each, needs

TimeUnit = Literal["years", "months", "days"]


@dataclass(frozen=True, kw_only=True)
class FileSpec(Spec):
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    na: Any = ()  # marks, or a dict of them by column
    codebook: Any = None  # a path or a table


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
