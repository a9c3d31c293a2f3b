"""A report as a paper: a summary, Methods, a few tables and figures, and a supplement."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from riskwise.reports.document import (
    Block,
    Document,
    Figure,
    Paragraph,
    Section,
    Table,
    numbered,
    walk,
)
from riskwise.reports.manuscript import tripod
from riskwise.reports.manuscript.references import references
from riskwise.words import listing

MOST = {Table: 6, Figure: 5}  # before the supplement, as journals allow


class Heading(str):
    """Among the sentences of the Methods, it starts a paragraph."""


def paper(
    title: str,
    *,
    summary: Sequence[Block],
    methods: Iterable[str],
    results: Sequence[Section],
    supplement: Sequence[Section],
    notes: Sequence[str],
    checklist: tripod.Checklist,
    unprinted: Sequence[Figure] = (),
) -> Document:
    """A section of results for which there is no room opens the supplement."""
    kept, moved = _within_limits([section for section in results if section.blocks])
    later = [section for section in (*moved, *supplement) if section.blocks]
    written = list(_paragraphs(methods))
    sources = references([*summary, *written, *kept, *later])
    later.append(checklist.section(kept, later))
    noted = [Section("Notes on the analysis", list(map(Paragraph, notes)))] if notes else []
    blocks = [
        Section("Summary", summary),
        Section("Methods", written, role="folded"),
        Section("Results", list(map(_citing, numbered(kept)))),
        *([replace(sources, role="folded")] if sources.blocks else []),
        Section(
            "Supplement", [*noted, *(replace(s, role="folded") for s in later)], role="supplement"
        ),
    ]
    return Document(title, blocks, unprinted)


def structured(**parts: str) -> Iterator[Paragraph]:
    """The paragraphs of a summary, each under its heading."""
    return (Paragraph(text, lead=f"{name.capitalize()}.") for name, text in parts.items() if text)


def _paragraphs(sentences: Iterable[str]) -> Iterator[Paragraph]:
    under: dict[str, list[str]] = {}
    heading = "Data"
    for text in sentences:
        if isinstance(text, Heading):
            heading = text
        else:
            under.setdefault(heading, []).append(text)
    return (Paragraph(" ".join(texts), lead=f"{name}.") for name, texts in under.items())


def _within_limits(sections: Sequence[Section]) -> tuple[list[Section], list[Section]]:
    kept, moved = list[Section](), list[Section]()
    for section in sections:
        blocks = list(walk([*kept, section]))
        fits = all(sum(isinstance(b, kind) for b in blocks) <= most for kind, most in MOST.items())
        (kept if fits else moved).append(section)
    return kept, moved


def _citing(section: Block) -> Block:
    """Its opening paragraph points to its tables and figures."""
    if not isinstance(section, Section) or not isinstance(opening := section.blocks[0], Paragraph):
        return section
    if labels := [b.label for b in walk(section.blocks) if isinstance(b, Table | Figure)]:
        opening = replace(opening, text=f"{opening.text} See {listing(labels)}.")
    return replace(section, blocks=[opening, *section.blocks[1:]])
