"""The row, in which every command gives its numbers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any


@dataclass(frozen=True, slots=True, kw_only=True)
class Row:
    """One figure with its 95% interval. The fields before `estimate` tell rows apart."""

    measure: str
    model: str | None = None
    versus: str | None = None
    horizon: float | None = None
    threshold: float | None = None
    group: str | None = None
    versus_group: str | None = None
    from_: int | None = None
    to: int | None = None
    bin: int | None = None
    at: float | None = None
    versus_at: float | None = None  # the cut of the score in `versus`, where that is another
    term: str | None = None
    held: str | None = None  # on a contrast, where the predictors that interact with it are
    cause: str | None = None
    row: int | None = None
    screen_out: float | None = None
    variant: str | None = None
    estimate: float
    se: float | None = None
    lower: float | None = None
    upper: float | None = None
    df: float | None = None
    p: float | None = None
    interval: str | None = None  # how the limits were found, such as "wilson"
    interval_df: float | None = None  # of Student's t, where that widened them

    @property
    def key(self) -> tuple[Any, ...]:
        key: tuple[Any, ...] = _key_of(self)
        return key

    def as_dict(self) -> dict[str, Any]:
        """The fields that apply, under their public names."""
        values = ((name.rstrip("_"), getattr(self, name)) for name in FIELDS)
        return {name: value for name, value in values if value is not None}


FIELDS = tuple(field.name for field in fields(Row))
KEYS = FIELDS[: FIELDS.index("estimate")]
_key_of, _values_of = attrgetter(*KEYS), attrgetter(*FIELDS)


def relabelled(rows: Iterable[Row], **keys: Any) -> Iterator[Row]:
    """`dataclasses.replace` of each, in a third of its time."""
    slots = [getattr(Row, name).__set__ for name in (*FIELDS, *keys)]
    for row in rows:
        copy = object.__new__(Row)
        for fill, value in zip(slots, (*_values_of(row), *keys.values()), strict=True):
            fill(copy, value)
        yield copy


def select(rows: Iterable[Row], **keys: Any) -> list[Row]:
    """The rows that have these keys, whatever their others."""
    return [row for row in rows if all(getattr(row, k) == value for k, value in keys.items())]


def find(rows: Iterable[Row], measure: str, **keys: Any) -> Row | None:
    """The row that has these keys and no others."""
    key = Row(measure=measure, estimate=0.0, **keys).key
    return next((row for row in rows if row.measure == measure and row.key == key), None)
