"""The ways in which a cell says that its value is not known."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

from riskwise.errors import DataError
from riskwise.specs import listed

# What software writes for a gap. NAT and Nat are words; only pandas' own NaT is not.
GAP = r"^(?i:|na|nan|n/a|#n/a|<na>)$|^(NULL|NaT|\.[a-zA-Z_]?)$"
# Marks are what people write for one. A sign names no category; a word or a dash may.
SIGN = (
    r"^(?i:\?+|'?[-–—_]{2,}|\.{2,}|…|n\.a\.?|n/k|not available|\[not [a-z ]+\]"
    r"|[\[(<](?:unknown|missing|na|n/a|blank|discrepancy|pending)[\])>]"
    r"|#(?:ref|div/0|value|num|null|spill|calc)!|#name\?|err:\d{3})$"
)
DASH = r"^[-–—]$"
WORD = (
    r"^(?i:unknown|unk|nk|missing|no data|don['’]?t know"
    r"|not[ _](?:known|reported|recorded|stated|done|measured|assessed|evaluated|applicable))\.?$"
)
MARK = f"{SIGN}|{DASH}|{WORD}"


def is_mark(word: str, form: str = MARK) -> bool:
    return re.search(form, word) is not None


def advice(column: str, mark: str) -> str:
    return f'If it means that the value is not known, pass --na "{column} = {mark[:60]}"'


@dataclass(frozen=True)
class DeclaredGaps:
    """What --na says."""

    everywhere: tuple[str, ...]
    by_column: Mapping[str, tuple[str, ...]]

    @classmethod
    def parse(cls, given: Any) -> Self:
        """From marks such as `?` or 999, and pairs such as `bmi = 999`."""
        if isinstance(given, Mapping):
            given = [f"{name} = {mark}" for name, own in given.items() for mark in listed(own)]
        everywhere, by_column = list[str](), dict[str, tuple[str, ...]]()
        for text in map(str, listed(given)):
            name, equals, mark = map(str.strip, text.partition("="))
            if not equals or not name.strip("<>"):
                everywhere.append(text.strip())
            elif mark:
                by_column[name] = (*by_column.get(name, ()), mark)
            else:
                raise DataError(f"--na {text!r}: write it as MARK, or as 'COLUMN = MARK'.")
        return cls(tuple(everywhere), by_column)

    def of(self, spellings: Collection[str], *, identifier: bool) -> tuple[str, ...]:
        """One column's marks. Person 999 is no gap, unless --na names that very column."""
        own = (mark for name in spellings for mark in self.by_column.get(name, ()))
        common = (m for m in self.everywhere if not (identifier and as_number(m) is not None))
        return (*common, *own)


def as_number(word: str) -> float | None:
    """The value of a plain decimal, such as 01 or -9.0."""
    return float(word) if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)", word) else None
