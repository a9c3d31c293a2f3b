"""The short answer of `evaluate`, `reclassify` and `compare`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from riskwise.measures.catalogue import MEASURES
from riskwise.reports import verdict
from riskwise.reports.document import Block, Document, Paragraph, Table
from riskwise.reports.measure_tables import (
    cell,
    cross_table,
    cut_name,
    grand_totals,
    label,
    nri_table,
)
from riskwise.reports.numbers import p_value, people, percent, with_interval
from riskwise.rows import Row, find, select
from riskwise.validation.assessment import Assessment
from riskwise.validation.study import Study
from riskwise.validation.subgroups import NEW_CENTRE, POOLED
from riskwise.words import listing

_HEADLINE = ("oe_ratio", "calibration_slope", "auc", "scaled_brier")
_AT_THRESHOLDS = ("sensitivity", "false_positive_rate", "net_benefit")
_MOST_CATEGORIES = 8  # of a table that still fits a terminal


def of_study(
    study: Study, notes: Sequence[str], lead: Sequence[Block] = (), detail: Sequence[Block] = ()
) -> Document:
    blocks: list[Block] = [*verdict.of_study(study), *lead]
    for horizon in study.horizons:
        blocks += _at_horizon(study, study.best(horizon))
    return Document("riskwise", [*blocks, *detail, *(Paragraph(note, "note") for note in notes)])


def counts_sentence(study: Study, part: Assessment) -> str:
    """The cause, the horizon and the counts."""
    setting, counts = study.setting, part.counts
    text = f"{people(counts.people)} {study.flow.noun}" + (
        f" in {setting.sampling}" if setting.sampling else ""
    )
    text += f": {people(counts.cases)} cases ({setting.event} = {setting.causes[0]})"
    if setting.time:
        text += f" by horizon {part.horizon:g} ({setting.time_unit or setting.time}"
        text += " since entry)" if setting.entry else ")"
        if competing := setting.causes[1:]:
            text += f", {people(counts.competing)} competing events ({', '.join(competing)})"
        text += f", {people(counts.censored)} censored earlier"
    risk = find(part.rows, "observed_risk")
    return text + (f". Observed risk {with_interval(risk, percent)}." if risk else ".")


def apparent_for(study: Study) -> str:
    """Ends a caption."""
    names = [f"`{model}`" for model in study.assessments[0].models if model in study.apparent]
    return f", apparent for {listing(names)}" if names else ""


def _at_horizon(study: Study, part: Assessment) -> Iterator[Block]:
    yield Paragraph(counts_sentence(study, part))
    chosen = bool(study.no_verdict) and part.plan.only is not None and not study.setting.categories
    measures = list(MEASURES) if chosen else [*_HEADLINE, *_AT_THRESHOLDS]
    caption = "Estimates (95% intervals)"
    caption += ", adjusted for censoring" * part.adjusted + apparent_for(study)
    if (table := _estimates(caption, part, measures, study)).rows:
        yield table
    if study.setting.categories:
        yield from _moves(study, part)
    if part.plan.nri:
        yield nri_table(part)
    if chosen and (others := _other_rows(part.rows)).rows:
        yield others
    if study.groups:
        yield _groups(study, part)


def _estimates(caption: str, part: Assessment, measures: Sequence[str], study: Study) -> Table:
    columns = [*((model, None) for model in part.models), *part.rivals.items()]
    lines: list[list[str]] = []
    for threshold in (None, *part.plan.thresholds):
        rows = [r for r in select(part.rows, threshold=threshold) if r.measure in measures]
        if threshold and rows:
            lines.append([cut_name(threshold, part, study)])
        for name, at in dict.fromkeys((row.measure, row.at) for row in rows):
            found = (
                find(rows, name, model=m, versus=v, threshold=threshold, at=at) for m, v in columns
            )
            lines.append([label(name, at), *map(cell, found)])
    header = [f"{model} − {versus}" if versus else model for model, versus in columns]
    return Table(caption, ["", *header], lines)


def _moves(study: Study, part: Assessment) -> Iterator[Table]:
    shown = [name for name in ("cell_cases", "cell_n") if part.plan.wants(name)]

    def counts(rows: dict[str, Row]) -> str:
        return " / ".join(people(rows[name].estimate) if name in rows else "?" for name in shown)

    if len(study.setting.categories) <= _MOST_CATEGORIES and "cell_n" in shown:
        table = cross_table("Cases / people" if shown[1:] else "People", part, study, "new", counts)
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


def _groups(study: Study, whole: Assessment) -> Table:
    """A line for each group and model. The report has the rest."""
    others = [
        name for name in MEASURES if select(whole.rows, measure=name, threshold=None, at=None)
    ]
    shown = [name for name in _HEADLINE[:3] if whole.plan.wants(name)] or others[:3]
    parts = [study.best(whole.horizon, group) for group in study.groups]
    sources: list[tuple[str | None, str, list[Row], dict[str, Any]]] = [
        (part.group, people(part.counts.people), part.rows, {}) for part in parts
    ]
    if study.setting.grouping == "centre":
        sources += [
            (name, "", list(study.across_groups), {"variant": variant, "horizon": whole.horizon})
            for name, variant in (("Pooled", POOLED), ("A new centre", NEW_CENTRE))
        ]
    lines = [
        [str(name), model, size, *(cell(find(rows, m, model=model, **keys)) for m in shown)]
        for name, size, rows, keys in sources
        for model in whole.models
    ]
    header = [str(study.setting.grouped_by), "Model", "People", *map(label, shown)]
    return Table("Within groups", header, lines, label_columns=2)
