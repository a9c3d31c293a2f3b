"""Telling the rows that are people from comments, summaries and footers."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, Literal

from riskwise.errors import DataError
from riskwise.words import some

Row = Sequence[Any]  # an empty cell is ""
Kind = Literal["person", "no person", "empty", "ending"]  # an ending: a footer, or a total
SAMPLED_ROWS = 500  # from the top, to show what each column holds

_TOTAL = r"(grand |sub-?)?totals?|sums?|summe|gesamt|averages?|avg|means?|median|mittelwert|overall"
# These are names and codes too, as Max is, or SD for stable disease.
_SPREAD = r"s\.?[de]|sem|st(an)?d?(ard)?\W*(dev|err)\w*|variance|iqr|min(imum)?|max(imum)?|count|n"
SUMMARY = re.compile(rf"(?i)^\s*(?:(?P<total>{_TOTAL})|{_SPREAD})\W*(\(.*\)|sd)?\W*$")
_COMMENT = re.compile(r"#(?!N/A$|NV$|[A-Z/0_]+[!?]$)")  # but not a spreadsheet's #REF!
_WORD = re.compile(r"[^\W\d]+")


class People:
    """Judges the rows below a header by the first of them. `notes` say which were left out."""

    def __init__(self, first_rows: Sequence[Row], width: int, in_use: Collection[int]) -> None:
        self.width, self.notes = width, list[str]()
        rows = [row for row in first_rows if len(row) - row.count("") >= min(2, width)]
        self.texts = cache(
            lambda p: Counter(c for r in rows for c in r[p : p + 1] if type(c) is str)
        )
        self.words = cache(lambda p: max((len(_WORD.findall(c)) for c in self.texts(p)), default=0))
        first = [str(row[0]) for row in rows]
        # Where all of them start as #1 and #2 do, that is no sign of a comment.
        self.numbered = {c[:1] for c in first if c[:2] != "# " and not SUMMARY.match(c)} == {"#"}
        codes = [cell for cell in first if re.search(r"\d", cell)]
        # Among identifiers a word such as Mean is a label. Elsewhere it may be a person's value.
        self.has_ids = 0 not in in_use and 3 * len(set(codes)) > len(first) <= 2 * len(codes)
        self.all_ids = self.has_ids and len(codes) >= max(20, len(first) - 5)

    def among(self, rows: Iterable[Row], done: int = 0) -> Iterator[Row]:
        """Those that are people. Rows that could end a table are too, if a person follows."""
        empty, left_out, waiting = [""] * self.width, list[str](), list[Row]()
        for row in rows:
            after: Kind = "person" if not waiting else "empty" if waiting[-1] is empty else "ending"
            kind = self.kind(row, after)
            if kind == "person":
                if self.numbered and str(row[0])[:1] not in "#":
                    raise DataError("Only some rows start with #. Delete them, or their #.")
                if waiting:
                    yield from waiting
                    done, waiting = done + len(waiting), []
                done += 1
                yield row
            elif kind == "no person":
                left_out.append(_label(row))
            elif kind == "ending":
                waiting.append(row)
            elif len(row) >= min(2, self.width):  # an empty line is no row
                waiting.append(empty)
        for number, row in enumerate(waiting, done + 1):
            if row is not empty:
                left_out.append(_label(row))
                if len(row) - row.count("") >= min(2, self.width):
                    raise DataError(
                        f"Data row {number} is labelled {left_out[-1]!r}, as a summary is. "
                        "Delete it, or move it up if it is a person."
                    )
        if left_out:
            count, which = len(left_out), some(left_out, 5)
            self.notes.append(f"Left out as comments, summaries or footers: {count:,} ({which}).")

    def kind(self, row: Row, after: Kind) -> Kind:
        filled = len(row) - row.count("")
        if not filled:
            return "empty"
        place = 0 if row[0] != "" else next(p for p, cell in enumerate(row) if cell != "")
        label = row[place]
        if not isinstance(label, str) or label.isdigit():
            return "person"
        if place == 0 and label[0] == "#" and _COMMENT.match(label):
            return "person" if self.numbered and label[:2] != "# " else "no person"
        if summary := SUMMARY.match(label):
            if place == 0 and self.has_ids:
                return "no person"
            if self.texts(place)[label] < 2 and (summary["total"] or after == "ending"):
                return "ending"
        elif place == 0 and self.all_ids and re.fullmatch(r"\D{3,}", label):  # such as Range
            return "ending"
        if filled == 1 < self.width and (words := len(_WORD.findall(label))):
            unlike_column = words > self.words(place) and len(label) > len("#N/A")
            if unlike_column or len(row) == 1 or after != "person":
                return "ending"
        return "person" if label.strip() or filled > 1 else "empty"


def _label(row: Row) -> str:
    return next(str(cell).strip() for cell in row if cell != "")
