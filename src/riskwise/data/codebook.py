"""What columns and their codes are called in a report. No label changes how anything is read."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import polars as pl

from riskwise.data.categories import YES_NO, plain_word
from riskwise.data.column import folded
from riskwise.data.formats.header import Wanted
from riskwise.data.formats.opened import Opened
from riskwise.data.formats.sources import open_source
from riskwise.data.gaps import as_number
from riskwise.errors import DataError
from riskwise.specs import Source

_FIELDS = ("label", "unit", "values")


@dataclass(frozen=True)
class Labels:
    """Each is by column. `levels` then goes by code."""

    names: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    levels: dict[str, dict[str, str]] = field(default_factory=dict)

    def name(self, column: str) -> str:
        return self.names.get(column, column)

    def unit(self, column: str) -> str:
        return self.units.get(column, "")

    def titled(self, column: str) -> str:
        """As on an axis: Bilirubin, mg/dl."""
        return ", ".join(filter(None, (self.name(column), self.unit(column))))

    def level(self, column: str, code: str) -> str:
        return self.levels.get(column, {}).get(_key(code), code)

    def category(self, column: str, code: str) -> str:
        """Sex: Female."""
        return f"{self.titled(column)}: {self.level(column, code)}"

    def event(self, column: str, code: str) -> str:
        """Death, by the code's label; by the column's if that is only Yes; or else status = 2."""
        level = self.level(column, code)
        if level != code and plain_word(level) not in YES_NO:
            return level
        is_yes = plain_word(level) in ("yes", "1") and not self.levels.get(column, {}).keys() - {
            "0",
            "1",
        }
        return (
            self.names[column]
            if is_yes and column in self.names
            else f"{self.name(column)} = {level}"
        )

    def of(self, columns: Collection[str]) -> "Labels":
        """Only these columns', since an identifier's labels may name people."""
        return Labels(
            {name: text for name, text in self.names.items() if name in columns},
            {name: text for name, text in self.units.items() if name in columns},
            {name: codes for name, codes in self.levels.items() if name in columns},
        )

    def __or__(self, later: "Labels") -> "Labels":
        return Labels(
            self.names | later.names, self.units | later.units, self.levels | later.levels
        )


def labels_in(opened: Opened, columns: Iterable[str], codebook: Source | None) -> Labels:
    """Those of a Stata, SPSS or SAS file, and over them any codebook's."""
    held = {name: opened.names[name] for name in columns}
    coded = {name: opened.labels.get(at) or opened.text_labels.get(at) for name, at in held.items()}
    own = Labels(
        names={
            n: opened.variable_labels[at] for n, at in held.items() if at in opened.variable_labels
        },
        levels={
            name: {_key(str(code)): text for code, text in codes.items()}
            for name, codes in coded.items()
            if codes
        },
    )
    return own if codebook is None else own | read_codebook(codebook, held)


def read_codebook(source: Source, columns: Collection[str]) -> Labels:
    """The labels of `columns`, from a table of column, label, unit and values (0 = No; 1 = Yes)."""
    try:
        entries = _entries(source)
        places = Wanted((), tuple(columns)).locate([entry["column"] for entry in entries])
        found = {name: entries[place] for name, place in places.items()}
        return Labels(
            {name: entry["label"] for name, entry in found.items() if entry.get("label")},
            {name: entry["unit"] for name, entry in found.items() if entry.get("unit")},
            {name: _codes(name, e["values"]) for name, e in found.items() if e.get("values")},
        )
    except DataError as error:
        raise DataError(f"--codebook: {error}") from error


def _entries(source: Source) -> list[dict[str, str]]:
    opened = open_source(source, Wanted(("column",), _FIELDS))
    if len(opened.names) == 1:
        raise DataError(f"Beside 'column', it needs one of: {', '.join(_FIELDS)}.")
    text = (pl.col(at).cast(pl.String).fill_null("").alias(n) for n, at in opened.names.items())
    return pl.concat(opened.frames).select(text).select(pl.all().str.strip_chars()).to_dicts()


def _codes(column: str, values: str) -> dict[str, str]:
    codes = {}
    for pair in filter(str.strip, values.split(";")):
        code, _, text = map(str.strip, pair.partition("="))
        if not code or not text or _key(code) in codes:
            raise DataError(
                f"The values of {column!r} are {values!r}. Name each code once: 0 = No; 1 = Yes."
            )
        codes[_key(code)] = text
    return codes


def _key(code: str) -> str:
    number = as_number(code)
    return folded(code) if number is None else f"{number + 0:.15g}"
