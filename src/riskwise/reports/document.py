"""One description of a report's content, which each format renders in its own way.

All text is plain: a renderer escapes it, and never reads it as markup or as a formula. The one
exception is that a name in `backticks` is set as code in paragraphs, captions and notes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import matplotlib.figure


@dataclass(frozen=True)
class Paragraph:
    text: str
    role: Literal["body", "verdict", "warning", "note", "code"] = "body"


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]  # one with a single cell heads the rows below it
    note: str = ""
    label_columns: int = 1  # these align left; the rest hold numbers

    def is_heading(self, row: Sequence[str]) -> bool:
        return len(row) == 1 < len(self.header)


@dataclass(frozen=True)
class Figure:
    name: str  # for `.plot(name)`, and the stem of exported files
    caption: str
    draw: Callable[[], matplotlib.figure.Figure]
    # The same panels one by one, which a web page can stack on a narrow screen.
    panels: Sequence[Callable[[], matplotlib.figure.Figure]] = ()
    measures: Sequence[str] = ()  # those that it draws, which the Methods must describe


@dataclass(frozen=True)
class Glossary:
    """Terms, each with a line of explanation."""

    entries: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    # The TRIPOD+AI items that it answers, each with what the authors must add.
    tripod: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Beside:
    """Two runs of blocks, side by side where there is room."""

    left: Sequence[Block]
    right: Sequence[Block]


# What becomes of people, in the order drawn: each one's name and colour, darkest first.
FATES = {
    "Cases missed": "#2B1B17",
    "Cases treated": "#D55E00",
    "Non-cases treated": "#7FC1EA",
    "Non-cases spared": "#E4E7EA",
}
CROWD_COLUMNS, CROWD_ROWS = 50, 20


@dataclass(frozen=True)
class Crowd:
    """1,000 people under one model, by each of `FATES`. Empty where that cannot be told."""

    model: str
    counts: Sequence[str]
    squares: Sequence[int]
    benefit: str


@dataclass(frozen=True)
class Stop:
    """One position of a slider."""

    label: str
    chosen: bool  # by the user
    crowds: Sequence[Crowd]
    remark: str


@dataclass(frozen=True)
class Slider:
    """People at each threshold. A format that cannot move shows `stills` in its place."""

    label: str
    stops: Sequence[Stop]
    start: int
    note: str
    stills: Sequence[Block]


Block = Paragraph | Table | Figure | Glossary | Section | Beside | Slider


@dataclass(frozen=True)
class Document:
    title: str
    blocks: Sequence[Block]


def walk(blocks: Sequence[Block], *, stills: bool = False) -> Iterator[Block]:
    """Every block in reading order, those inside others included."""
    for block in blocks:
        yield block
        match block:
            case Section():
                yield from walk(block.blocks, stills=stills)
            case Beside():
                yield from walk([*block.left, *block.right], stills=stills)
            case Slider() if stills:
                yield from block.stills


def figures_of(document: Document) -> list[Figure]:
    return [block for block in walk(document.blocks, stills=True) if isinstance(block, Figure)]


def closing(notes: Iterable[str], saved: str = "") -> list[Paragraph]:
    """The notes with which a report ends, and then where any model was saved."""
    where = [f"The model is saved as {saved}."] if saved else []
    return [Paragraph(note, "note") for note in (*notes, *where)]
