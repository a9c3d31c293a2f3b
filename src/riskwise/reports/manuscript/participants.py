"""Who was analysed: the flow of participants, and their characteristics."""

from collections.abc import Iterator, Mapping, Sequence

from riskwise.data.characteristics import (
    Characteristics,
)
from riskwise.data.codebook import Labels
from riskwise.data.cohort import Cohort
from riskwise.data.flow import Flow
from riskwise.data.formulas.encoding import Encoding
from riskwise.data.meanings import Coded, Meaning, meanings_of
from riskwise.reports import meanings
from riskwise.reports.document import Paragraph, Section, Table
from riskwise.reports.manuscript import case_mix, table_one
from riskwise.reports.manuscript.gaps import gap_tables
from riskwise.reports.numbers import people, percent
from riskwise.reports.times import span_in
from riskwise.rows import select
from riskwise.validation.groupings import Grouping
from riskwise.validation.study import Study
from riskwise.words import listing


def of_study(study: Study, opening: str) -> tuple[Section, Section]:
    cohort, outcomes = study.cohort, {}
    competing, timed = cohort.events.causes[1:], cohort.events.time is not None
    for part in study.parts:
        seen = {f"Cases ({cohort.event_name()})": part.counts.cases}
        if competing:
            names = ", ".join(map(cohort.event_name, competing))
            seen[f"Competing events ({names})"] = part.counts.competing
        if timed:
            seen["Censored earlier"] = part.counts.censored
        seen["Event-free at the horizon" if timed else "Non-cases"] = part.counts.event_free
        outcomes[f"By {span_in(cohort, part.horizon)}" if timed else "Outcome"] = seen
    read = columns_read(cohort, study.encodings, study.risk_columns, study.plan.groupings)
    flow = flow_table(cohort.flow, outcomes)
    labels = cohort.table.labels
    for saved in study.saved.values():
        labels = saved.labels | labels
    compared = [
        case_mix.table(name if len(study.saved) > 1 else None, rows, cohort.flow.noun, labels)
        for name in study.saved
        if (rows := select(study.case_mix, model=name))
    ]
    return sections(opening, flow, study.characteristics, labels, read, compared)


def sections(
    opening: str,
    flow: Table,
    found: Characteristics | None,
    labels: Labels,
    read: Sequence[Meaning],
    compared: Sequence[Table] = (),
) -> tuple[Section, Section]:
    """For the results, and for the supplement. `compared` are beside the development data."""
    tables, items = [flow], dict[str, str]()
    if found:
        tables.insert(0, table_one.by_outcome(found, labels, {one.name: one.gaps for one in read}))
        items["20b"] = "Dates, treatments and other demographics"
        if found.development:
            compared = [table_one.beside_development(found, labels, found.development), *compared]
    beside = {"20c": "The outcome, and demographics that are not predictors"} if compared else {}
    return (
        Section("Participants", [Paragraph(opening), *tables], items),
        Section(
            "The data",
            [*(gap_tables(found, labels) if found else ()), *compared, meanings.table(read)],
            beside,
        ),
    )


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
) -> Sequence[Meaning]:
    outcome, sampling, table = cohort.spec.outcome, cohort.spec.sampling, cohort.table
    worded = [name for name in numbers if not table.is_numeric(name)]
    numbers = [*numbers, *(one.column for one in by if one.kind == "bands")]
    return meanings_of(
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


def flow_table(flow: Flow, outcomes: Mapping[str, Mapping[str, float]]) -> Table:
    """`outcomes` holds, under each heading, how those analysed divide. Several become columns."""
    steps = {"Read": flow.read, **{f"Left out, with {why}": n for why, n in flow.left_out}}
    steps |= {"Left out in all": flow.lost} if flow.left_out[1:] else {}
    steps["Analysed"] = flow.analysed
    (heading, counts), *others = outcomes.items()

    def cells(count: float, of: float) -> list[str]:
        both = people(count), percent(count / of)
        return ["{} ({})".format(*both)] if others else list(both)

    rows = [[name, *cells(count, flow.read) * len(outcomes)] for name, count in steps.items()]
    rows.append(["Outcome" if others else heading])
    for name in counts:
        each = (cells(seen[name], sum(seen.values())) for seen in outcomes.values())
        rows.append([name, *(text for texts in each for text in texts)])
    note = "Someone with gaps in several columns is counted under each."
    header = ["", *outcomes] if others else ["", flow.noun.capitalize(), "Share"]
    return Table("Flow of participants", header, rows, note * (len(flow.left_out) > 1))
