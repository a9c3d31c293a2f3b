"""A fitted model as text, tables and a figure."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from riskwise.data.meanings import Meaning
from riskwise.models.effects import explanation
from riskwise.models.shrinkage.spec import PANEL
from riskwise.reports import meanings as reading
from riskwise.reports.document import Block, Document, Figure, Paragraph, Table, closing
from riskwise.reports.numbers import (
    decimal,
    p_value,
    people,
    percent,
    ratio_with_interval,
    significant,
    with_interval,
)
from riskwise.reports.plots import models as plots
from riskwise.reports.plots.canvas import drawn
from riskwise.rows import Row, select

_KEYS = {"cause": "Event", "group": "Group", "term": "Term", "horizon": "Horizon", "at": "At"}
_PER_SD, _LARGEST = "standardised_coefficient", 20
_MOST_GROUPS = 8  # as columns
_PERCENTAGES = ("risk", "penetrance")
_TITLES = {
    "proportional_hazards": "Test of proportional hazards",
    "penetrance": "Risk by age and genotype",
    "gray_test": "Gray's test of equal risks",
}
_NOTES = {"proportional_hazards": "A small p says that the hazard ratio changes with time."}


@dataclass(frozen=True, kw_only=True)
class FitOutline:
    """What was fitted."""

    title: str
    noun: str  # for those counted: "people", or "records" within clusters
    formulas: Mapping[str, str]  # by event code
    ratio: str | None
    by_age: bool
    late_entry: bool
    time_unit: str | None
    ended_at: float | None
    by_design: bool
    saved: str


def document(
    outline: FitOutline,
    rows: Sequence[Row],
    notes: Sequence[str],
    meanings: Sequence[Meaning] = (),
    terms: Iterable[Table] = (),
) -> Document:
    told = {"n", "events", "coefficient", "cumulative_coefficient", "log_likelihood", outline.ratio}
    told |= {"strength", "shrinkage_factor", _PER_SD, *explanation.MEASURES}
    others = dict.fromkeys(row.measure for row in rows if row.measure not in told)
    blocks: list[Block] = [Paragraph(" ".join(_overview(outline, rows)))]
    blocks += coefficient_tables(rows, outline.ratio, outline.formulas)
    blocks += terms
    blocks += [_table(measure, select(rows, measure=measure)) for measure in others]
    blocks += _figures(outline, rows)
    blocks += [reading.paragraph(meanings)] if meanings else []
    blocks += closing(notes, outline.saved)
    return Document(outline.title, blocks)


def _overview(outline: FitOutline, rows: Sequence[Row]) -> Iterator[str]:
    own, *competing = select(rows, measure="events")
    size = people(select(rows, measure="n")[0].estimate)
    yield f"{outline.title}: {size} {outline.noun}, {people(own.estimate)} with the event."
    if competing:
        counts = ", ".join(f"{people(row.estimate)} with code {row.cause}" for row in competing)
        yield f"Competing events: {counts}."
    if outline.time_unit:
        yield f"Time is in {outline.time_unit}."
    if outline.late_entry and outline.by_age:
        yield "Time runs on the scale of --entry, such as age."
    elif outline.late_entry:
        yield "Most people enter at 0, so risks run from there."
    if outline.ended_at is not None:
        yield f"Follow-up was ended {outline.ended_at:g} after each person's start."
    for measure, name in ("strength", "Penalty strength"), ("shrinkage_factor", "Shrinkage factor"):
        for row in select(rows, measure=measure):
            yield f"{name}{f' for event {row.cause}' * bool(row.cause)}: {row.estimate:.4g}."
    if outline.by_design and any(row.lower is not None for row in rows):
        yield "Intervals allow for the sampling design."
    for row in select(rows, measure="log_likelihood"):
        yield f"Log-likelihood {decimal(row.estimate, 2)}."


def coefficient_tables(
    rows: Sequence[Row], ratio: str | None, formulas: Mapping[str, str], title: str = "Coefficients"
) -> Iterator[Table]:
    """A table for each cause, or for each horizon."""
    found = select(rows, measure="coefficient")
    ratios = {(r.term, r.cause, r.horizon): r for r in select(rows, measure=ratio)}
    first = next(iter(formulas), "")
    for cause, horizon in dict.fromkeys((row.cause, row.horizon) for row in found):
        caption = title + (f" for event {cause}" if cause else "")
        caption += f" at {horizon:g}" if horizon else ""
        own, formula = select(found, cause=cause, horizon=horizon), formulas.get(cause or first)
        note = f"Formula: {shortened(formula)}" if formula else ""
        if is_panel(own):
            yield _panel_table(caption, own, select(rows, measure=_PER_SD, cause=cause), ratio)
            continue
        bare, lines = all(row.se is None for row in own), []
        for row in own:
            shown = ratios.get((row.term, cause, horizon)) if ratio else row
            figures = significant(row.estimate), significant(row.se or 0)
            is_basis = ratio and re.search(r"(^|:)rcs\(", row.term or "")  # it has no unit
            line = [
                row.term or "",
                *figures,
                ratio_with_interval(None if is_basis else shown),
                p_value(row.p),
            ]
            lines.append([*line[:2], line[3]] if bare else line)
        header = ["Term", "Estimate", "SE", f"{_spelt(ratio or 'estimate')} (95% CI)", "p"]
        header = [*header[:2], _spelt(ratio or "estimate")] if bare else header
        if not ratio:  # the interval's column then holds the estimate
            for line in (header, *lines):
                line[1:4] = line[3:4] + line[2:3]
        yield Table(caption, header, lines, note=note)


def is_panel(rows: Sequence[Row]) -> bool:
    """Whether some cause has too many shrunken coefficients to list."""
    bare = (r for r in select(rows, measure="coefficient") if r.se is None)
    return max(Counter(r.cause for r in bare if r.term != "intercept").values(), default=0) > PANEL


def largest_effects(rows: Sequence[Row]) -> list[Row]:
    """Of a panel's columns, for each standard deviation."""
    return sorted(select(rows, measure=_PER_SD), key=lambda row: -abs(row.estimate))[:_LARGEST]


def shortened(formula: str) -> str:
    """A panel's formula would fill pages."""
    if len(formula) <= 1000:
        return formula
    return f"{formula[:150].rpartition(' + ')[0]} + ... + {formula[-80:].partition(' + ')[2]}"


def _panel_table(
    caption: str, coefficients: Sequence[Row], effects: Sequence[Row], ratio: str | None
) -> Table:
    estimates, shown = {row.term: row.estimate for row in coefficients}, largest_effects(effects)
    lines = [
        [row.term or "", significant(estimates[row.term]), significant(math.exp(row.estimate))]
        for row in shown
    ]
    note = (
        f"{len(effects):,} of {len(estimates.keys() - {'intercept'}):,} coefficients are not zero. "
        + f"These {len(shown)} have the largest effects. " * (len(shown) < len(effects))
        + "--json holds them all."
    )
    return Table(caption, ["Term", "Estimate", f"{_spelt(ratio or '')} per SD"], lines, note=note)


def _table(measure: str, rows: Sequence[Row]) -> Table:
    """Any other measure that a kind of model gives, under the keys that its rows have."""
    keys = [key for key in _KEYS if any(getattr(row, key) is not None for row in rows)]
    tested = any(row.df is not None for row in rows)
    spell: Any = percent if measure in _PERCENTAGES else significant
    groups = list(dict.fromkeys(row.group for row in rows))
    if measure in _PERCENTAGES and 1 < len(groups) <= _MOST_GROUPS:
        return _by_group(measure, rows, [key for key in keys if key != "group"], groups)
    lines = [
        [
            *(_key(getattr(row, key)) for key in keys),
            *((decimal(row.estimate, 2), f"{row.df:g}", p_value(row.p)) if tested else ()),
            *(() if tested else (with_interval(row, spell),)),
        ]
        for row in rows
    ]
    figures = (
        ["Chi-square", "df", "p"]
        if tested
        else ["Estimate" + " (95% CI)" * any(row.se is not None for row in rows)]
    )
    return Table(
        _TITLES.get(measure, _spelt(measure)),
        [*(_KEYS[key] for key in keys), *figures],
        lines,
        note=_NOTES.get(measure, ""),
        label_columns=len(keys),
    )


def _by_group(
    measure: str, rows: Sequence[Row], keys: Sequence[str], groups: Sequence[str | None]
) -> Table:
    """Risks, with a column for each group."""
    lines: dict[tuple[str, ...], dict[str | None, Row]] = {}
    for row in rows:
        lines.setdefault(tuple(_key(getattr(row, key)) for key in keys), {})[row.group] = row
    return Table(
        _TITLES.get(measure, _spelt(measure)) + ", with 95% intervals" * any(r.lower for r in rows),
        [*(_KEYS[key] for key in keys), *map(_key, groups)],
        [[*at, *(with_interval(own.get(g), percent) for g in groups)] for at, own in lines.items()],
        label_columns=len(keys),
    )


def _figures(outline: FitOutline, rows: Sequence[Row]) -> Iterator[Figure]:
    clock = "Age" if outline.by_age else "Time"
    if curves := select(rows, measure="cumulative_coefficient"):
        terms = list(dict.fromkeys(str(row.term) for row in curves))
        painters = (partial(plots.effect_over_time, curves, term, clock) for term in terms)
        caption = "Cumulative coefficients, with pointwise 95% intervals."
        yield drawn("effects", caption, *painters, columns=3, height=min(2.3, 180 / len(terms)))
    for measure in _PERCENTAGES:
        if curves := [row for row in select(rows, measure=measure) if row.at or row.horizon]:
            draw = partial(plots.groups_over_time, curves, clock)
            yield drawn(measure, "Risk over time, with pointwise 95% intervals.", draw)


def _key(value: str | float | None) -> str:
    return "all" if value is None else value if isinstance(value, str) else f"{value:g}"


def _spelt(measure: str) -> str:
    return measure.replace("_", " ").capitalize()
