"""CSV and its kin, read block by block, with every row's width checked."""

import codecs
import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from riskwise.data import limits
from riskwise.data.formats.header import Wanted
from riskwise.data.formats.opened import Opened
from riskwise.data.formats.people import SAMPLED_ROWS, SUMMARY, People, Row
from riskwise.errors import DataError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_HEAD_BYTES = 2**20
_SLOW_ROWS = 100_000
_NEWLINE, _QUOTE = b'\n"'
_NOT_TEXT = (
    "The file is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8, "
    "or give it the extension of its format, such as .xlsx."
)


def open_delimited(blocks: Iterable[bytes], wanted: Wanted) -> Opened:
    pieces = _whole_lines(_as_utf8(blocks))
    first = next(pieces, b"")
    head = first[: first.rfind(b"\n", 0, _HEAD_BYTES) + 1 or None].decode()
    if "\0" in head or not head.strip():
        raise DataError(_NOT_TEXT if head.strip() else "The file is empty.")
    lines = list(itertools.islice(io.StringIO(head), 10 * SAMPLED_ROWS))

    def split(separator: str) -> tuple[tuple[int, ...], str, list[str], list[list[str]], int]:
        """How well a separator fits, the header and rows that it gives, and where they start."""
        rows = [([""], 0)]
        with suppress(csv.Error):  # not this separator, or a fault that reading the rows will name
            rows += itertools.islice(_rows(lines, separator), SAMPLED_ROWS)
        rows = [([cell.strip() for cell in row], end) for row, end in rows[1:] or rows]
        top = wanted.header_row([row for row, _ in rows])
        (header, start), below = rows[top], [row for row, _ in rows[top + 1 :] if any(row)]
        # Spaces also part the words of a title or a name, so the rows must agree.
        sound = separator != " " or all(len(row) >= len(header) for row in below[:1])
        fit = sound, *wanted.likeness(header)[:2], separator != " ", len(header)
        return fit, separator, header, below, start

    _, separator, header, below, start = max(map(split, "\t,;| "), key=lambda read: read[0])
    body = first[len("".join(lines[:start]).encode()) :]
    data = [row for row in below if not row[0].startswith("#")] or below
    # With commas, a cell too many in each row may as well come from a decimal comma.
    has_row_names = _has_row_names(header, data) and (separator != "," or body.startswith(b'"'))
    header = [""] * has_row_names + header
    names, held = wanted.select(header)
    named = max(place for place, cell in enumerate(["", *header]) if cell or not place)
    closed = data and len(data[0]) > len(header) and not any(data[0][len(header) :])
    people = People(below, len(data[0] if closed else header), wanted.locate(header).values())
    if has_row_names:
        people.notes.append("The first column has no header, and is taken as R's row names.")
    frames = _Reader(separator, named, held, people).frames(itertools.chain([body], pieces))
    return Opened(frames, names, header, marks=_decimal_marks(data, separator), notes=people.notes)


def _as_utf8(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """The encoding is judged on the first block that is more than ASCII."""
    decoder = None
    for block in blocks:
        if decoder is None and not (block.isascii() and b"\0" not in block):
            decoder = codecs.getincrementaldecoder(_encoding(block))()
        yield decoder.decode(block).replace("\ufeff", "").encode() if decoder else block
    if decoder:
        decoder.decode(b"", final=True)


def _encoding(block: bytes) -> str:
    from charset_normalizer import from_bytes

    if len(block) > _HEAD_BYTES and b"\0" not in block:  # it may end within a character
        block = block[: block.rfind(b"\n") + 1 or None]
    # With no chunk to look at, it goes by validity. By looks, − or ≥ passes for Windows-1252.
    found = from_bytes(
        block, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if found is None:
        raise DataError(_NOT_TEXT)
    return found.encoding


def _whole_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Pieces that end at the end of a line, with every kind of line end as a line feed."""
    rest = b""
    for block in blocks:
        if cut := max(block.rfind(b"\n"), block.rfind(b"\r", 0, -1)) + 1:
            yield _line_feeds(rest + memoryview(block)[:cut])
        rest = block[cut:] if cut else rest + block
        limits.check_limit("Bytes in one line", len(rest), limits.LINE_BYTES)
    if rest:
        yield _line_feeds(rest + b"\n")


def _line_feeds(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _rows(lines: Iterable[str], separator: str) -> Iterator[tuple[list[str], int]]:
    """Each row, and the line on which it ends. A quotation mark in a comment opens no cell."""
    end = 0
    lines = (
        line.replace('"', "") if number == end and line.startswith(("# ", "##")) else line
        for number, line in enumerate(lines)
    )
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    for row in reader:
        end = reader.line_num
        yield row, end


def _has_row_names(header: list[str], rows: list[list[str]]) -> bool:
    """R's write.table starts each row with a name of its own, which has no header."""
    rows = [row for row in rows if len(row) > 1]
    longer = all(len(row) == len(header) + 1 for row in rows) and any(row[-1] for row in rows)
    return longer and len({row[0] for row in rows}) == len(rows)


def _decimal_marks(rows: list[list[str]], separator: str) -> str:
    """The marks that cells of the first rows prove, or else the one that the separator implies."""
    proof = re.compile(r"-?(?:0([.,])\d+|\d+([.,])(?:\d\d?|\d{4,}))")
    found = {m[1] or m[2] for row in rows[:100] for cell in row if (m := proof.fullmatch(cell))}
    if separator == ";":
        return "".join(found) or ","
    return "," if found == {","} else "."


@dataclass(frozen=True)
class _Reader:
    separator: str
    named: int  # the width of the header, up to its last name
    held: dict[str, int]
    people: People

    def frames(self, pieces: Iterator[bytes]) -> Iterator[pl.DataFrame]:
        """Polars reads pieces that hold only whole people. `csv` reads on from any other."""
        done, schema = 0, dict.fromkeys(self.held, pl.String)
        yield pl.DataFrame(schema=schema)
        for piece in filter(None, pieces):
            if (frame := self._regular(piece)) is not None:
                done += frame.height
                yield frame
                continue
            rows = self._checked(itertools.chain([piece], pieces), done)
            picked = ([row[place] or None for place in self.held.values()] for row in rows)
            while batch := list(itertools.islice(picked, _SLOW_ROWS)):
                yield pl.DataFrame(batch, schema=schema, orient="row")

    def _regular(self, piece: bytes) -> pl.DataFrame | None:
        """Polars pads a short row, and when it skips columns cuts a long one, so we count cells."""
        width, has_ids = self.people.width, self.people.has_ids
        outline, row = _outline(piece, self.separator), self.separator * (width - 1) + "\n"
        last = piece[piece.rfind(b"\n", 0, -1) + 1 : -1].decode().replace('"', "")
        cells = [cell.strip() for cell in last.split(self.separator)]
        if not outline or outline != row.encode() * (len(outline) // width) or width > self.named:
            return None
        if self.people.kind(cells, after="ending") != "person":
            return None
        may_have_comments = b"#" in piece or self.people.numbered
        frame = pl.read_csv(
            piece,
            has_header=False,
            separator=self.separator,
            schema={str(place): pl.String for place in range(width)},
            columns=sorted({*self.held.values(), *[0] * (has_ids or may_have_comments)}),
        )
        has_words = has_ids and not "0" <= str(frame["0"].min()) <= str(frame["0"].max()) < ":"
        if has_words and frame["0"].str.contains(SUMMARY.pattern).any():
            return None
        unlike_person = r"^\s*([^#\s]|# )" if self.people.numbered else r"^\s*#"
        if may_have_comments and frame["0"].str.contains(unlike_person).any():
            return None
        return frame.select(pl.col(str(place)).alias(name) for name, place in self.held.items())

    def _checked(self, pieces: Iterable[bytes], done: int) -> Iterator[Row]:
        lines = (line for piece in pieces for line in io.StringIO(piece.decode()))
        rows, width = (row for row, _ in _rows(lines, self.separator)), self.people.width
        try:
            for row in self.people.among(rows, done):
                done += 1
                fits = len(row) == 1 or self.named <= len(row) <= width
                if not fits or any(map(str.strip, row[self.named :])):
                    raise DataError(
                        f"Data row {done} has {len(row)} cells, but the header names {self.named}. "
                        f"A cell that holds {self.separator!r} must be in quotes, an empty cell "
                        "still needs its separator, and each column needs a name."
                    )
                yield row if len(row) == width else [*row, *[""] * width]
        except csv.Error as error:
            raise DataError(
                f"Data row {done + 1} has a quotation mark that is not closed ({error})."
            ) from error


def _outline(piece: bytes, separator: str) -> bytes:
    """The separators and line ends that are outside quotes; nothing if a quote is out of place."""
    if b'"' not in piece:
        return piece.translate(None, bytes(set(range(256)) - {ord(separator), _NEWLINE}))
    text = np.frombuffer(piece, np.uint8)
    places = np.flatnonzero((text == ord(separator)) | (text == _NEWLINE) | (text == _QUOTE))
    marks = text[places]
    quotes = marks == _QUOTE
    pairs = places[quotes]
    outside = text[np.append(pairs[::2] - 1, pairs[1::2] + 1)].tobytes()
    if pairs.size % 2 or outside.translate(None, f'{separator}\n"'.encode()):
        return b""
    return marks[~(quotes | np.logical_xor.accumulate(quotes))].tobytes()
