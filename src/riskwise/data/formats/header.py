"""Finding the asked columns among those that a source has."""

import difflib
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from riskwise.errors import DataError
from riskwise.words import some

SEARCHED_ROWS = 50  # for a header under a title


class MissingColumn(DataError):
    """With the header, so that a caller who knows what the column is for can say more."""

    header: Sequence[str] = ()


@dataclass(frozen=True)
class Wanted:
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    keep_all: bool = False
    verbatim: tuple[str, ...] = ()  # optional too, but only under this very spelling

    def locate(self, header: Sequence[str]) -> dict[str, int]:
        """Each column's position. An exact name wins; otherwise case and spacing are ignored."""
        exact, loose = _places(map(str.strip, header)), _places(map(_loose, header))
        places = {name: exact[name][0] for name in self.verbatim if name in exact}
        required = {name for name in self.required if isinstance(name, str)}
        for name in (*self.required, *self.optional):
            if not isinstance(name, str):
                raise DataError(f"Give a column by its name, not as {type(name).__name__}.")
            found = exact.get(name.strip()) or loose.get(_loose(name), [])
            if len(found) > 1:
                raise DataError(f"{len(found)} columns are named {name!r}. Rename all but one.")
            if found:
                places[name] = found[0]
            elif name in required:
                error = MissingColumn(f"There is no column {name!r}. {nearest(name, exact)}")
                error.header = header
                raise error
        return places

    def select(self, header: Sequence[str]) -> tuple[dict[str, str], dict[str, int]]:
        """The name under which each asked column is held, and the position of each one held."""
        places, names = self.locate(header), _distinct_names(header)
        # With nothing asked for, one column still tells how many rows there are.
        held = (
            range(len(header)) if self.keep_all else sorted(places.values()) or [0][: len(header)]
        )
        return {asked: names[p] for asked, p in places.items()}, {names[p]: p for p in held}

    def all_in(self, row: Sequence[str]) -> bool:
        """If no name is required, one that is optional must be there."""
        if self.optional and not self.required:
            return self.likeness(row)[0] > 0
        return {_loose(str(name)) for name in self.required} <= set(map(_loose, row))

    def likeness(self, row: Sequence[str]) -> tuple[int, int, bool]:
        """How like the header a row is: it has the asked names, and is no title or comment."""
        cells = set(map(_loose, row)) - {""}
        found = len(cells & {_loose(str(name)) for name in (*self.required, *self.optional)})
        return found, min(len(cells), 2), found > 0 and not row[0].startswith("#")

    def header_row(self, rows: Sequence[Sequence[str]]) -> int:
        return max(
            range(min(len(rows), SEARCHED_ROWS)), key=lambda index: self.likeness(rows[index])
        )


def nearest(name: str, names: Iterable[str]) -> str:
    """A sentence that offers the names most like a mistaken one."""
    known = {_loose(other): other for other in names if other}
    close = difflib.get_close_matches(_loose(name), known, n=3, cutoff=0.6)
    if close:
        return f"Did you mean {' or '.join(repr(known[key]) for key in close)}?"
    return f"Found: {some(known.values())}."


def _distinct_names(header: Sequence[str]) -> list[str]:
    """Names for every column of a frame, which allows neither blanks nor repeats."""
    names: dict[str, None] = {}
    for place, cell in enumerate(header, start=1):
        name = cell if cell.strip() else f"column_{place}"
        while name in names:
            name += f"_{place}"
        names[name] = None
    return list(names)


def _loose(name: str) -> str:
    plain = unicodedata.normalize("NFKC", name).casefold().replace("_", " ")
    return " ".join(plain.split()).removeprefix("# ")  # as NumPy starts a header


def _places(names: Iterable[str]) -> dict[str, list[int]]:
    places: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        places.setdefault(name, []).append(place)
    return places
