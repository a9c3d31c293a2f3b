"""The values between which effects are wanted."""

from dataclasses import dataclass
from typing import Annotated

from riskwise.errors import DataError
from riskwise.specs import Spec, each, flag

_EXAMPLES = {"contrast": "age = 50 to 70", "hold": "age = 60", "range": "age = 40 to 80"}


def assignment(name: str, text: str) -> tuple[str, str]:
    """The column that one of these flags names, and what it says of it."""
    column, _, value = (part.strip() for part in str(text).partition("="))
    if not (column and value) or (name == "contrast" and " to " not in value):
        raise DataError(f"{flag(name)} {text!r}: write it as {_EXAMPLES[name]!r}.")
    return column.strip("`"), value


@dataclass(frozen=True, kw_only=True)
class ContrastSpec(Spec):
    contrast: Annotated[tuple[str, ...], each()] = ()
    hold: Annotated[tuple[str, ...], each()] = ()

    def __post_init__(self) -> None:
        for name in self.hints():
            self.by_column(name)

    def by_column(self, name: str) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for column, value in (assignment(name, text) for text in getattr(self, name)):
            found.setdefault(column, []).append(value)
        return found
