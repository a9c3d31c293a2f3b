"""Who was analysed: the flow of participants, and their characteristics."""

import math
from collections.abc import Iterator, Mapping, Sequence

from riskwise.data.characteristics import (
    Characteristics,
    Profile,
    Share,
    Spread,
    standardised_difference,
)
from riskwise.data.cohort import Cohort
from riskwise.data.flow import Flow
from riskwise.data.formulas.encoding import Encoding
from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.data.meanings import Coded, meanings_of
from riskwise.reports import meanings
from riskwise.reports.document import Section, Table
from riskwise.reports.manuscript import case_mix
from riskwise.reports.manuscript.gaps import gap_tables
from riskwise.reports.numbers import ABSENT, decimal, people, percent, significant
from riskwise.rows import select
from riskwise.validation.case_mix import DEVELOPMENT
from riskwise.validation.groupings import Grouping
from riskwise.validation.study import Study
from riskwise.words import listing

_NOBODY = Share(0, 0)


def of_study(study: Study) -> Section:
    cohort, outcomes = study.cohort, {}
    (cause, *competing), timed = cohort.events.causes, cohort.events.time is not None
    for part in study.parts:
        seen = {f"Cases ({cohort.spec.outcome.event} = {cause})": part.counts.cases}
        if competing:
            seen[f"Competing events ({', '.join(competing)})"] = part.counts.competing
        if timed:
            seen["Censored earlier"] = part.counts.censored
        seen["Event-free at the horizon" if timed else "Non-cases"] = part.counts.event_free
        outcomes[f"Outcome by horizon {part.horizon:g}" if timed else "Outcome"] = seen
    tables, found = [flow_table(cohort.flow, outcomes)], study.characteristics
    items = (
        {"20a": "Earlier exclusions, and the length of follow-up"} if timed and not found else {}
    )
    if found:
        tables += characteristics(found)
        items["20b"] = "Dates, treatments and other demographics"
    for name in study.saved:
        if rows := select(study.case_mix, model=name):
            tables.append(
                case_mix.table(name if len(study.saved) > 1 else None, rows, cohort.flow.noun)
            )
    if study.development or select(study.case_mix, variant=DEVELOPMENT):
        items["20c"] = "The outcome, and demographics that are not predictors"
    tables.append(columns_read(cohort, study.encodings, study.risk_columns, study.plan.groupings))
    return Section("Participants", tables, items)


def landmarking(landmarks: Sequence[float]) -> Iterator[str]:
    """For the Methods."""
    if not landmarks:
        return
    yield (
        f"At {'each landmark time' if landmarks[1:] else 'the landmark time'} "
        f"({listing(f'{at:g}' for at in landmarks)}), we took those still at risk, with the values "
        "of their latest visit, and counted time from there (van Houwelingen 2007)."
    )
    if landmarks[1:]:
        yield "These records were stacked, and standard errors were clustered by person."


def columns_read(
    cohort: Cohort,
    encodings: Sequence[Encoding],
    numbers: Sequence[str],
    by: Sequence[Grouping] = (),
) -> Table:
    outcome, sampling, table = cohort.spec.outcome, cohort.spec.sampling, cohort.table
    worded = [name for name in numbers if not table.is_numeric(name)]
    numbers = [*numbers, *(one.column for one in by if one.kind == "bands")]
    found = meanings_of(
        table,
        encodings,
        outcome=Coded(outcome.event, cohort.events.status, cohort.design.count),
        times=(
            outcome.entry,
            outcome.time,
            *(g.column for g in by if g.kind in ("years", "dates")),
        ),
        numbers=(name for name in (*numbers, *sampling.columns) if table.is_numeric(name)),
        groups=(*worded, *(one.column for one in by if one.kind in ("categories", "codes"))),
        identifiers=sampling.identifiers,
    )
    return meanings.table(found)


def characteristics(found: Characteristics) -> Iterator[Table]:
    yield _by_outcome(found)
    yield from gap_tables(found)
    if found.development:
        yield _beside_development(found, found.development)


def flow_table(flow: Flow, outcomes: Mapping[str, Mapping[str, float]]) -> Table:
    """`outcomes` holds, under each heading, how those analysed divide."""

    def line(name: str, count: float, of: float) -> list[str]:
        return [name, people(count), percent(count / of)]

    rows = [line("Read", flow.read, flow.read)]
    rows += (line(f"Left out, with {why}", count, flow.read) for why, count in flow.left_out)
    rows += [line("Left out in all", flow.lost, flow.read)] if flow.left_out[1:] else []
    rows.append(line("Analysed", flow.analysed, flow.read))
    for heading, counts in outcomes.items():
        rows += [[heading], *(line(*each, sum(counts.values())) for each in counts.items())]
    note = "Someone with gaps in several columns is counted under each."
    header = ["", flow.noun.capitalize(), "Share"]
    return Table("Flow of participants", header, rows, note * (len(flow.left_out) > 1))


def _by_outcome(found: Characteristics) -> Table:
    profiles = {"Everyone": found.everyone, **found.by_outcome}
    rows = [row for row, _ in _lines(found, list(profiles.values()))]
    notes = ["Numbers are median (quartiles) or mean (SD); categories are people (%)."]
    if found.everyone.follow_up:
        notes.append("Follow-up is by the reverse Kaplan-Meier method, in which events censor it.")
    if found.horizon is not None:
        notes.append(f"Outcomes are by horizon {found.horizon:g}, and times are not cut there.")
    if found.weighted:
        notes.append("Counts are of the sample; all else is weighted to the population.")
    if any(profile.people < FEWEST_PEOPLE for profile in profiles.values()):
        notes.append(f"Fewer than {FEWEST_PEOPLE} people are not described.")
    return Table("Characteristics of participants", ["", *profiles], rows, " ".join(notes))


def _beside_development(found: Characteristics, development: Profile) -> Table:
    rows = []
    for row, (before, now) in _lines(found, [development, found.everyone]):
        size = standardised_difference(before, now) if before and now else None
        rows.append(
            row if len(row) == 1 else [*row, "" if size is None else decimal(size, 2, signed=True)]
        )
    return Table(
        "The development data beside the validation data",
        ["", "Development", "Validation", "Standardised difference"],
        rows,
        "The standardised difference is validation less development, in pooled standard deviations "
        "(Austin 2009). Beyond about 0.1 either way, the two populations differ noticeably.",
    )


def _lines(
    found: Characteristics, profiles: Sequence[Profile]
) -> Iterator[tuple[list[str], Sequence[Spread | Share | None]]]:
    """Each row of a table, and the summaries behind it where they can be compared."""
    nothing = [None] * len(profiles)
    yield [found.noun.capitalize(), *(people(profile.people) for profile in profiles)], nothing
    if any(profile.follow_up for profile in profiles):
        yield (
            ["Follow-up, median (quartiles)", *(_quartiles(p.follow_up) for p in profiles)],
            nothing,
        )
    if any(profile.time for profile in profiles):
        yield ["Time to event or censoring", *(_median(p.time) for p in profiles)], nothing
    for name in found.columns:
        yield [name], nothing
        if name in found.everyone.shares:
            for level in dict.fromkeys(key for p in profiles for key in p.shares.get(name, ())):
                shares = [
                    p.shares[name].get(level, _NOBODY) if name in p.shares else None
                    for p in profiles
                ]
                cells = (
                    f"{people(s.people)} ({percent(s.share)})" if s else ABSENT for s in shares
                )
                yield [level, *cells], shares
        else:
            spreads = [profile.spreads.get(name) for profile in profiles]
            yield ["Median (quartiles)", *map(_median, spreads)], nothing
            yield ["Mean (SD)", *map(_mean, spreads)], spreads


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
