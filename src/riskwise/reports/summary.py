"""The short answer of `evaluate`, `reclassify` and `compare`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from riskwise.inference.policy import Findings
from riskwise.measures.catalogue import MEASURES
from riskwise.reports import verdict
from riskwise.reports.document import Block, Document, Paragraph, Table
from riskwise.reports.level_tables import level_tables, trend_table
from riskwise.reports.measure_tables import (
    cell,
    cell_of,
    cross_table,
    cut_name,
    estimands_of,
    grand_totals,
    label,
    nri_table,
)
from riskwise.reports.numbers import p_value, people, percent, with_interval
from riskwise.rows import Row, find
from riskwise.validation.groupings import Split
from riskwise.validation.performance import Performance
from riskwise.validation.study import Study
from riskwise.validation.subgroups import NEW_CENTRE, POOLED
from riskwise.words import listing

HEADLINE = ("oe_ratio", "calibration_slope", "auc", "scaled_brier")
AT_THRESHOLDS = ("sensitivity", "false_positive_rate", "net_benefit")
_TRENDS = ("observed_risk", *HEADLINE[:3])
_AT_CUTS = ("sensitivity", "specificity", "ppv", "npv", "net_benefit")
_MOST_CATEGORIES = 8  # of a table that still fits a terminal


def of_study(
    study: Study, notes: Sequence[str], lead: Sequence[Block] = (), detail: Sequence[Block] = ()
) -> Document:
    blocks: list[Block] = [*verdict.of_study(study), *lead]
    for part in study.parts:
        blocks += _at_horizon(part, study.across_groups[part])
    return Document("riskwise", [*blocks, *detail, *(Paragraph(note, "note") for note in notes)])


def counts_sentence(part: Performance) -> str:
    """The cause, the horizon and the counts."""
    counts, cohort = part.counts, part.cohort
    named, title, (cause, *competing) = (
        cohort.spec.outcome,
        cohort.spec.sampling.title,
        cohort.events.causes,
    )
    text = f"{people(counts.people)} {cohort.flow.noun}" + (f" in {title}" if title else "")
    text += f": {people(counts.cases)} cases ({named.event} = {cause})"
    if named.time:
        text += f" by horizon {part.horizon:g} ({named.time_unit or named.time}"
        start = "the landmark" if cohort.spec.landmarks else named.entry and "entry"
        text += f" since {start})" if start else ")"
        if competing:
            text += f", {people(counts.competing)} competing events ({', '.join(competing)})"
        text += f", {people(counts.censored)} censored earlier"
    risk = part.get("observed_risk")
    return text + (f". Observed risk {with_interval(risk, percent)}." if risk else ".")


def apparent_for(part: Performance) -> str:
    """Ends a caption."""
    names = [f"`{model}`" for model in part.models if model in part.replicates.apparent]
    return f", apparent for {listing(names)}" if names else ""


def _at_horizon(part: Performance, across: Findings) -> Iterator[Block]:
    yield Paragraph(counts_sentence(part))
    scores = part.plan.scores and not part.plan.categories
    usual = (*HEADLINE, *(_AT_CUTS if scores else AT_THRESHOLDS))
    if (table := _estimates(part, part.plan.measures or usual)).rows:
        yield table
    if not part.plan.measures:
        yield from level_tables(part)
    if part.plan.categories:
        yield from _moves(part)
    if part.plan.nri:
        yield nri_table(part)
    if part.plan.measures and not part.plan.categories and (others := _other_rows(part.rows)).rows:
        yield others
    for split in part.splits:
        yield _groups(part, split, across)
        yield from trend_table(part, split, across, part.plan.measures or _TRENDS)


def _estimates(part: Performance, measures: Sequence[str]) -> Table:
    columns = [*((model, None) for model in part.models), *part.rivals.items()]
    lines: list[list[str]] = []
    for cut, run in groupby(estimands_of(part, measures), lambda each: cut_name(each, part.plan)):
        lines += [[cut]] if cut else []
        for each in run:
            found = (cell_of(part, each, part.rows, column) for column in columns)
            lines.append([label(each.measure, each.rate), *found])
    header = [f"{model} − {versus}" if versus else model for model, versus in columns]
    caption = "Estimates (95% intervals)" + ", adjusted for censoring" * part.adjusted
    return Table(caption + apparent_for(part), ["", *header], lines)


def _moves(part: Performance) -> Iterator[Table]:
    shown = [name for name in ("cell_cases", "cell_n") if part.plan.wants(name)]

    def counts(rows: dict[str, Row]) -> str:
        return " / ".join(people(rows[name].estimate) if name in rows else "?" for name in shown)

    if len(part.plan.categories) <= _MOST_CATEGORIES and "cell_n" in shown:
        table = cross_table("Cases / people" if shown[1:] else "People", part, "new", counts)
        *upper, last = table.rows
        yield replace(table, rows=[*upper, [*last[:-1], counts(grand_totals(part, "new"))]])


def _other_rows(rows: Sequence[Row]) -> Table:
    """What `--measure` asked for that has no table of its own here."""
    lines = []
    for row in rows:
        if row.measure not in (*MEASURES, "n", "observed_risk") and "nri" not in row.measure:
            keys = {k: v for k, v in row.as_dict().items() if k in ("model", "from", "to", "bin")}
            where = ", ".join(f"{key} {value}" for key, value in keys.items())
            lines.append([row.measure, where, with_interval(row), p_value(row.p)])
    return Table("Other measures", ["", "", "Estimate", "p"], lines, label_columns=2)


def _groups(whole: Performance, split: Split, across: Findings) -> Table:
    """A line for each group and model. The report has the rest."""
    others = [each.measure for each in estimands_of(whole, MEASURES) if not each.levels]
    shown = [name for name in HEADLINE[:3] if whole.plan.wants(name)] or others[:3]
    sources: list[tuple[str | None, str, list[Row], str | None]] = [
        (split.levels[str(part.group)], people(part.counts.people), part.rows, None)
        for part in whole.groups_of(split)
    ]
    if whole.plan.centre:
        sources += [
            ("Pooled", "", across.rows, POOLED),
            ("A new centre", "", across.rows, NEW_CENTRE),
        ]
    lines = [
        [
            str(name),
            model,
            size,
            *(
                cell(find(rows, m, model=model, variant=variant)) * whole.plan.gives(m, model)
                for m in shown
            ),
        ]
        for name, size, rows, variant in sources
        for model in whole.models
    ]
    header = [split.column, "Model", "People", *map(label, shown)]
    return Table("Within groups", header, lines, label_columns=2)
