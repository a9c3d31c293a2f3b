"""One description of a report's content, which each format renders in its own way.

All text is plain: a renderer escapes it, and never reads it as markup or as a formula. The one
exception is that a name in `backticks` is set as code in paragraphs, captions and notes.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import matplotlib.figure
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Paragraph:
    text: str
    role: Literal["body", "verdict", "warning", "note", "code"] = "body"
    lead: str = ""  # in bold before the text, as in a structured summary


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]  # one with a single cell heads the rows below it
    note: str = ""
    label_columns: int = 1  # these align left; the rest hold numbers
    label: str = ""  # from `numbered`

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
    painters: Sequence[Callable[[Axes], None]] = ()  # each draws one panel on any axes
    label: str = ""  # from `numbered`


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
    # A web page folds a section away. A supplement starts a page, and numbers its tables afresh.
    role: Literal["open", "folded", "supplement"] = "open"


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
    is_rule: bool = True  # those at or above it are treated; a score's cuts are only priced by it


@dataclass(frozen=True)
class Slider:
    """People at each threshold. A format that cannot move leaves it out."""

    label: str
    stops: Sequence[Stop]
    start: int
    note: str


Block = Paragraph | Table | Figure | Glossary | Section | Beside | Slider


@dataclass(frozen=True)
class Document:
    title: str
    blocks: Sequence[Block]
    unprinted: Sequence[Figure] = ()  # for `.plot` and `--figures` alone

    def ending_with(self, section: Section) -> Document:
        """Within the supplement, if there is one."""
        last = self.blocks[-1] if self.blocks else None
        if isinstance(last, Section) and last.role == "supplement":
            last = replace(last, blocks=[*last.blocks, replace(section, role="folded")])
            return replace(self, blocks=[*self.blocks[:-1], last])
        return replace(self, blocks=[*self.blocks, section])


def walk(blocks: Sequence[Block]) -> Iterator[Block]:
    """Every block in reading order, those inside others included."""
    for block in blocks:
        yield block
        match block:
            case Section():
                yield from walk(block.blocks)
            case Beside():
                yield from walk([*block.left, *block.right])


def figures_in(blocks: Sequence[Block]) -> list[Figure]:
    return [block for block in walk(blocks) if isinstance(block, Figure)]


def figures_of(document: Document) -> list[Figure]:
    """Each once, those that are printed first."""
    every = (*figures_in(document.blocks), *document.unprinted)
    return list({figure.name: figure for figure in every}.values())


def numbered(blocks: Sequence[Block], prefix: str = "") -> list[Block]:
    """With labels: Table 1 and Figure 1, and from Table S1 in a supplement."""
    tables, figures = itertools.count(1), itertools.count(1)

    def labelled(block: Block) -> Block:
        match block:
            case Table():
                return replace(block, label=f"Table {prefix}{next(tables)}")
            case Figure():
                return replace(block, label=f"Figure {prefix}{next(figures)}")
            case Section(role="supplement"):
                return replace(block, blocks=numbered(block.blocks, "S"))
            case Section():
                return replace(block, blocks=list(map(labelled, block.blocks)))
            case Beside():
                return Beside(*(list(map(labelled, side)) for side in (block.left, block.right)))
        return block

    return list(map(labelled, blocks))


def closing(notes: Iterable[str], saved: str = "") -> list[Paragraph]:
    """The notes with which a report ends, and then where any model was saved."""
    where = [f"The model is saved as {saved}."] if saved else []
    return [Paragraph(note, "note") for note in (*notes, *where)]
