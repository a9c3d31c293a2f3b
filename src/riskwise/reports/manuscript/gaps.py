"""Gaps in the predictors, and how those who have any differ from the rest."""

from collections.abc import Iterator, Sequence

from riskwise.data.characteristics import (
    Characteristics,
    Gaps,
    Share,
    Spread,
    standardised_difference,
)
from riskwise.data.codebook import Labels
from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.reports.document import Table
from riskwise.reports.numbers import decimal, people, percent, significant


def gap_tables(found: Characteristics, labels: Labels) -> Iterator[Table]:
    if found.gaps is None:
        return
    counts = sorted(found.gaps.by_column.items(), key=lambda pair: -pair[1])
    rows = [
        [labels.name(name), people(count), percent(count / found.everyone.people)]
        for name, count in (*counts, ("Any predictor", found.gaps.people))
    ]
    note = "These gaps were imputed. Tables of characteristics describe only the values seen."
    yield Table("Gaps in the predictors", ["", found.noun.capitalize(), "Share"], rows, note)
    if found.gaps.groups:
        sizes = [people(group.people) for group in found.gaps.groups]
        yield Table(
            "Those with every predictor beside those with gaps",
            ["", "Complete", "Incomplete", "Standardised difference"],
            [[found.noun.capitalize(), *sizes, ""], *_lines(found, found.gaps, labels)],
            "The standardised difference is incomplete less complete, in pooled standard "
            f"deviations (Austin 2009). A line that would rest on under {FEWEST_PEOPLE} people is "
            "left out.",
        )


def _lines(found: Characteristics, gaps: Gaps, labels: Labels) -> Iterator[list[str]]:
    sizes = [group.people for group in gaps.groups]
    yield from _shares("Cases", gaps.cases, sizes)
    yield from _spreads("Time to event or censoring", [group.time for group in gaps.groups])
    for name in found.columns:
        yield from _spreads(labels.titled(name), [group.spreads.get(name) for group in gaps.groups])
        each = [group.shares.get(name, {}) for group in gaps.groups]
        seen = [sum(share.people for share in own.values()) for own in each]
        levels = list(each[0]) if all(each) else []
        for level in levels[len(levels) == 2 :]:
            yield from _shares(labels.category(name, level), [own[level] for own in each], seen)


def _shares(name: str, pair: Sequence[Share], sizes: Sequence[float]) -> Iterator[list[str]]:
    either_way = (min(one.people, size - one.people) for one, size in zip(pair, sizes, strict=True))
    if min(either_way) >= FEWEST_PEOPLE:
        yield [name, *(f"{people(s.people)} ({percent(s.share)})" for s in pair), _apart(*pair)]


def _spreads(name: str, found: Sequence[Spread | None]) -> Iterator[list[str]]:
    if len(pair := [one for one in found if one]) == 2:
        cells = (f"{significant(one.mean)} ({significant(one.sd)})" for one in pair)
        yield [f"{name}, mean (SD)", *cells, _apart(*pair)]


def _apart(*pair: Share | Spread) -> str:
    size = standardised_difference(*pair)
    return "" if size is None else decimal(size, 2, signed=True)
