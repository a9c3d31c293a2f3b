"""A column as categories, in a definite order."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from riskwise.data import limits
from riskwise.data.column import Column, folded
from riskwise.data.gaps import as_number
from riskwise.inference.arrays import Floats, Ints, dense_ranks

# A level that starts with a size, after any common words: <=20, 20-50, (20,50], age over 50, T2.
_BELOW = r"<=?|=<|≤|under|below|less than|up to"
_ABOVE = r">=?|=>|≥|over|above|more than|at least"
_SIZED = re.compile(
    rf"(?P<stem>\D*?)\s*(?:(?P<below>{_BELOW})|(?P<above>{_ABOVE})|(?P<bracket>[\[(]))?\s*"
    r"(?P<size>(?<!\w)-inf|(?:(?<!\w)-)?(?(bracket)\d+|(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+))"
    r"(?:\.\d+)?(?(bracket)(?:e\+?\d+)?))"
)
YES_NO = {"no": 0.0, "yes": 1.0}
_SYNONYMS = {"y": "yes", "true": "yes", "n": "no", "false": "no"}


class Categories(NamedTuple):
    codes: Ints  # each row's place in `levels`; -1 at a gap
    levels: tuple[str, ...]


def distinct(values: Floats) -> tuple[Floats, Ints]:
    """The values seen, in order, and each row's place among them; -1 at a gap."""
    seen = ~np.isnan(values)
    if values.size and seen.all():
        return dense_ranks(values)
    codes = np.full(values.size, -1, dtype=np.intp)
    found, codes[seen] = np.unique(values[seen], return_inverse=True)
    return found, codes


def categorise(name: str, column: Column) -> Categories:
    """The levels that occur: numbers by size, text by `alphabetical`, or as declared."""
    found, codes = distinct(column.values)
    limits.check_limit(
        f"Categories in column {name!r}",
        found.size,
        limits.CATEGORIES,
        "Is it an identifier or a measurement?",
    )
    names = [_name(column, value) for value in found]
    if column.kind != "text":
        if len(set(map(folded, names))) < len(names):  # two codes share a label
            names = [column.spelt(value) for value in found]
        if not column.ordered:
            return Categories(codes, tuple(names))
        order = np.argsort([list(column.labels).index(value) for value in found])
        recode = np.append(np.argsort(order), -1)
        return Categories(recode[codes], tuple(names[place] for place in order))
    # Only beside Ii, and with no other numeral, are II and ii genotypes.
    is_gene = {"Ii", "iI"} & set(names) and {name.lower() for name in names} == {"ii"}
    key_of = str if is_gene else folded
    # Spellings that differ only in case or spacing are one level, named by the commonest.
    rows = np.bincount(codes + 1)[1:] if names else ()
    by_rarity = sorted(zip(rows, names, strict=True), key=lambda pair: (-pair[0], pair[1]))[::-1]
    spelling = {key_of(word): word for _, word in by_rarity}
    keys = list(dict.fromkeys(map(key_of, names)))
    if not column.ordered:
        keys.sort(key=alphabetical)
    place = {key: index for index, key in enumerate(keys)}
    recode = np.array([*(place[key_of(word)] for word in names), -1], dtype=np.intp)
    return Categories(recode[codes], tuple(spelling[key] for key in keys))


def alphabetical(word: str) -> tuple[str, float, int, list[str | float], str]:
    """A sort key in which numbers count by size: T2 before T10, and <=20, 20-50, >50."""
    text = word.casefold().replace("−", "-")
    pieces = re.split(r"([0-9]+(?:\.[0-9]+)?)", text)
    parts = [float(part) if index % 2 else part for index, part in enumerate(pieces)]
    if not (sized := _SIZED.match(text)):
        return text, -np.inf, 0, parts, word
    side = -1 if sized["below"] else 1 if sized["above"] else 0
    return sized["stem"], float(sized["size"].replace(",", "")), side, parts, word


def places_among(column: Column, levels: Sequence[str]) -> Ints:
    """Each row's place among the levels of a fit: -1 at a gap, and -2 if it is none, or several.

    A cell is matched by its name, then whatever its case, then as a number (01 and 1) or as Yes or
    No. A labelled code is matched by its label, and only to levels that are all bare codes by code.
    """
    found, codes = distinct(column.values)
    index, numbers = _index(levels), set(map(as_number, levels))
    truths = any(plain_word(label) in YES_NO for label in column.labels.values())

    def place(value: float) -> int:
        name, labelled = _name(column, value), value in column.labels
        # Digits that were read as a number have lost their spelling.
        by_name = _look_up(index, name, spelt=labelled or column.kind != "number")
        if by_name >= 0 or not labelled or None in numbers or as_number(name) is not None:
            return by_name
        if truths and numbers <= {0, 1}:
            return index[-1].get(YES_NO.get(plain_word(name), np.nan), -2)
        # Yes and No as words have their 1 and 0 from us, and not from the file.
        return -2 if truths and set(column.labels) <= {0, 1} else index[-1].get(value, -2)

    return np.array([*map(place, found.tolist()), -1], dtype=np.intp)[codes]


def place_of(name: str, levels: Sequence[str]) -> int:
    """As `places_among`, for one name."""
    return _look_up(_index(levels), name, spelt=True)


def plain_word(word: str) -> str:
    """`folded`, with one word for each of Yes and No."""
    return _SYNONYMS.get(folded(word), folded(word))


def _index(levels: Sequence[str]) -> list[dict[str | float, int]]:
    """Each level's place under each of its keys; -2 under a key that several share."""
    index: list[dict[str | float, int]] = [{}, {}, {}]
    for place, level in enumerate(levels):
        for places, key in zip(index, _keys(level), strict=True):
            places[key] = -2 if key in places else place
    return index


def _look_up(index: list[dict[str | float, int]], name: str, *, spelt: bool) -> int:
    tried = list(zip(index, _keys(name), strict=True))[0 if spelt else -1 :]
    return next((places[key] for places, key in tried if key in places), -2)


def _keys(name: str) -> tuple[str, str, str | float]:
    try:
        return name, folded(name), float(name)
    except ValueError:
        return name, folded(name), plain_word(name)


def _name(column: Column, value: float) -> str:
    return column.labels.get(value) or ("Inf" if value == np.inf else column.spelt(value))
