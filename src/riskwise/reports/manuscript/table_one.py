"""The characteristics of participants: one line, and one fitting summary, for each variable."""

import math
from collections.abc import Iterator, Mapping, Sequence

from riskwise.data.categories import plain_word
from riskwise.data.characteristics import (
    Characteristics,
    Profile,
    Share,
    Spread,
    standardised_difference,
)
from riskwise.data.codebook import Labels
from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.reports.document import Table
from riskwise.reports.numbers import ABSENT, decimal, people, percent, significant

_NOBODY = Share(0, 0)
_MOST_VARIABLES = 60
_INDENT = "\u2003"

# The column, if this is its first line; the cells; and the summaries, if they can be compared.
Line = tuple[str | None, list[str], Sequence[Spread | Share | None]]


def by_outcome(found: Characteristics, labels: Labels, gaps: Mapping[str, int]) -> Table:
    profiles = {"Everyone": found.everyone, **found.by_outcome}
    rows = [
        [*cells, people(gaps[name]) if name and name in gaps else ""]
        for name, cells, _ in _lines(found, labels, list(profiles.values()))
    ]
    notes = ["Categories are number (%). Gaps are counted in all the rows that were read."]
    if found.everyone.follow_up:
        notes.append("Follow-up is by the reverse Kaplan-Meier method, in which events censor it.")
    if found.horizon is not None:
        notes.append(
            f"Outcomes are those by the horizon of {found.horizon:g}, but times are not cut there."
        )
    if found.weighted:
        notes.append("Counts are of the sample; all else is weighted to the population.")
    if any(profile.people < FEWEST_PEOPLE for profile in profiles.values()):
        notes.append(f"Fewer than {FEWEST_PEOPLE} people are not described.")
    if more := found.columns[_MOST_VARIABLES:]:
        notes.append(f"{len(more):,} more variables are not shown.")
    return Table("Characteristics of participants", ["", *profiles, "Gaps"], rows, " ".join(notes))


def beside_development(found: Characteristics, labels: Labels, development: Profile) -> Table:
    rows = []
    for _, cells, (before, now) in _lines(found, labels, [development, found.everyone]):
        size = standardised_difference(before, now) if before and now else None
        rows.append([*cells, "" if size is None else decimal(size, 2, signed=True)])
    return Table(
        "The development data beside the validation data",
        ["", "Development", "Validation", "Standardised difference"],
        rows,
        "The standardised difference is validation less development, in pooled standard deviations "
        "(Austin 2009). Beyond about 0.1 either way, the two populations differ noticeably.",
    )


def _lines(found: Characteristics, labels: Labels, profiles: Sequence[Profile]) -> Iterator[Line]:
    nothing = [None] * len(profiles)
    yield None, [found.noun.capitalize(), *(people(each.people) for each in profiles)], nothing
    if any(profile.follow_up for profile in profiles):
        cells = [_quartiles(p.follow_up) if p.follow_up else "" for p in profiles]
        yield None, ["Follow-up, median (quartiles)", *cells], nothing
    if any(profile.time for profile in profiles):
        name = "Time to event or censoring, median (quartiles)"
        yield None, [name, *(_median(profile.time) for profile in profiles)], nothing
    for name in found.columns[:_MOST_VARIABLES]:
        if name in found.everyone.shares:
            yield from _levels(name, labels, profiles)
            continue
        spreads = [profile.spreads.get(name) for profile in profiles]
        if _is_skewed(found.everyone.spreads.get(name)):
            cells = [f"{labels.titled(name)}, median (quartiles)", *map(_median, spreads)]
        else:
            cells = [f"{labels.titled(name)}, mean (SD)", *map(_mean, spreads)]
        yield name, cells, spreads


def _levels(name: str, labels: Labels, profiles: Sequence[Profile]) -> Iterator[Line]:
    """Of two levels only the second is given."""
    levels = list(dict.fromkeys(key for p in profiles for key in p.shares.get(name, ())))
    title, is_pair = labels.titled(name), len(levels) == 2
    if not is_pair:
        yield name, [title, *[""] * len(profiles)], [None] * len(profiles)
    for level in levels[is_pair:]:
        shares = [
            p.shares[name].get(level, _NOBODY) if name in p.shares else None for p in profiles
        ]
        cells = [f"{people(s.people)} ({percent(s.share)})" if s else ABSENT for s in shares]
        words = labels.level(name, level)
        if not is_pair:
            yield None, [_INDENT + words, *cells], shares
        else:
            yield (
                name,
                [title if plain_word(words) == "yes" else f"{title}: {words}", *cells],
                shares,
            )


def _is_skewed(spread: Spread | None) -> bool:
    """The mean is far from the median, or within two SDs of 0 though the values are positive."""
    if spread is None:
        return False
    low, middle, _ = spread.quartiles
    return abs(spread.mean - middle) > 0.2 * spread.sd or (low >= 0 and spread.mean < 2 * spread.sd)


def _median(spread: Spread | None) -> str:
    return _quartiles(spread.quartiles if spread else ())


def _quartiles(values: Sequence[float]) -> str:
    if not values:
        return ABSENT
    low, middle, high = (_short(value) if value < math.inf else "not reached" for value in values)
    return f"{middle} ({low} to {high})"


def _mean(spread: Spread | None) -> str:
    return f"{significant(spread.mean)} ({significant(spread.sd)})" if spread else ABSENT


def _short(value: float) -> str:
    return people(value) if value == round(value) else significant(value)
