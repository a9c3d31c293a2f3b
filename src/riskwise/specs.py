"""Frozen specifications, into which a command's flags are parsed once.

A spec's fields are named as the flags are. Its defaults, its checks of each value and its rules for
which go together all stand in its own class, so the code that takes a spec needs none.
"""

import math
import os
import typing
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields
from functools import cache
from typing import Any, ClassVar, Self, TypeAlias, TypeVar

from riskwise.errors import DataError
from riskwise.words import listing

T = TypeVar("T")

FilePath: TypeAlias = str | os.PathLike[str]
# A path, or a pandas, Polars or Arrow table, or a dict of arrays.
Source: TypeAlias = Any
# A flag that may repeat takes one value or a list.
Many: TypeAlias = T | Sequence[T]
# A column's name; or from Python its values, as an array, a list or a Series.
Column: TypeAlias = str | Collection[Any]
# 0.2 or "20%".
Probability: TypeAlias = float | str


def flag(name: str) -> str:
    """A keyword argument as the command line spells it."""
    return "--" + name.replace("_", "-")


def listed(value: Many[T] | None) -> tuple[T, ...]:
    if value is None:
        return ()
    if isinstance(value, Iterable) and not isinstance(value, str):
        return tuple(value)
    return (value,)


def probability(name: str, value: Probability, *, allow_zero: bool = False) -> float:
    """A number strictly between 0 and 1, rounded to the 12 decimals at which risks compare."""
    text = str(value).strip()
    try:
        number = round(float(text.removesuffix("%")) / (100 if text.endswith("%") else 1), 12)
    except ValueError:
        number = math.nan
    if not (0 < number < 1 or (allow_zero and number == 0)):
        raise DataError(
            f"{flag(name)} {text} is not a probability between 0 and 1. Write it as 0.2 or 20%."
        )
    return number


def positive(name: str, value: float) -> float:
    if not 0 < value < math.inf:
        raise DataError(f"{flag(name)} must be a positive number, not {value:g}.")
    return float(value)


Check: TypeAlias = Callable[[str, Any], Any]  # from a flag's name and value to the value to keep
Rule: TypeAlias = Callable[[Collection[str]], None]  # of the names that were given


def at_least(least: float) -> Check:
    def check(name: str, value: float) -> float:
        if not least <= value < math.inf:
            raise DataError(f"{flag(name)} must be at least {least:g}, not {value:g}.")
        return value

    return check


def each(check: Check = lambda name, value: value) -> Check:
    """For a flag that may repeat."""
    return lambda name, values: tuple(check(name, value) for value in listed(values))


def needs(name: str, *others: str, why: str = "") -> Rule:
    def rule(given: Collection[str]) -> None:
        if name in given and (missing := [flag(other) for other in others if other not in given]):
            raise DataError(f"{flag(name)} needs {listing(missing)}. {why}".rstrip())

    return rule


def needs_one_of(name: str, *others: str) -> Rule:
    def rule(given: Collection[str]) -> None:
        if name in given and not any(other in given for other in others):
            raise DataError(f"{flag(name)} goes only with {' or '.join(map(flag, others))}.")

    return rule


def excludes(name: str, *others: str, why: str = "") -> Rule:
    """The others would have no effect, or a wrong one, beside it."""

    def rule(given: Collection[str]) -> None:
        for other in (other for other in others if name in given and other in given):
            raise DataError(f"{flag(name)} cannot be used with {flag(other)}. {why}".rstrip())

    return rule


def exactly_one(*names: str) -> Rule:
    def rule(given: Collection[str]) -> None:
        if sum(name in given for name in names) != 1:
            raise DataError(f"Give exactly one of {', '.join(map(flag, names))}.")

    return rule


@dataclass(frozen=True, kw_only=True)
class Spec:
    """A field is a flag, `Annotated` with any `Check`; or another spec of the same flags."""

    rules: ClassVar[tuple[Rule, ...]] = ()

    @classmethod
    def of(cls, options: Mapping[str, Any], who: str = "This", **known: Any) -> Self:
        """Flags that are no fields are passed over. `who` needs those that have no default."""
        if missing := [flag(name) for name in cls.required() if name not in {**options, **known}]:
            raise DataError(f"{who} needs {listing(missing)}.")
        for rule in cls.rules:
            rule(options.keys())
        for one in (one for one in fields(cls) if one.name not in known):
            hint, name = cls.hints()[one.name], one.metadata.get("flag", one.name)
            if _is_spec(hint):
                known[one.name] = hint.of(options, who)
            elif name in options:
                checks = getattr(hint, "__metadata__", ())
                known[one.name] = checks[0](name, options[name]) if checks else options[name]
        return cls(**known)

    @classmethod
    @cache
    def hints(cls) -> dict[str, Any]:
        """Each field's type."""
        hints = typing.get_type_hints(cls, include_extras=True)
        return {one.name: hints[one.name] for one in fields(cls)}

    @classmethod
    def required(cls) -> list[str]:
        bare = (f.name for f in fields(cls) if f.default is MISSING is f.default_factory)
        return [name for name in bare if not _is_spec(cls.hints()[name])]


def from_flag(name: str, default: Any) -> Any:
    """A field whose flag has another name, such as the singular."""
    return field(default=default, metadata={"flag": name})


def _is_spec(hint: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, Spec)
