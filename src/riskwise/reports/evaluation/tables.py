"""The tables of an evaluation's report."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from riskwise.measures.catalogue import MEASURES
from riskwise.reports.document import Block, Glossary, Paragraph, Table
from riskwise.reports.evaluation.captions import where
from riskwise.reports.evaluation.estimates import name_of
from riskwise.reports.measure_tables import (
    cell,
    cross_table,
    grand_totals,
)
from riskwise.reports.numbers import (
    ABSENT,
    decimal,
    p_value,
    people,
    percent,
    places,
    with_interval,
)
from riskwise.reports.verdict import why_adjusted
from riskwise.rows import Row, find, select
from riskwise.validation.estimands import Estimand
from riskwise.validation.estimates import TREAT_ALL
from riskwise.validation.performance import Performance
from riskwise.validation.study import Study
from riskwise.validation.subgroups import COMPARED

_MOST_CATEGORIES = 20  # of a cross table that can still be read
_TESTS = {
    "hosmer_lemeshow": "Hosmer-Lemeshow",
    "greenwood_nam_dagostino": "Greenwood-Nam-D'Agostino",
}
_ABOUT_TESTS = (
    "A small p says that predicted and observed risks differ, not by how much; in a small study a "
    "large one proves little."
)

Spell = Callable[[float], str]


def glossary(study: Study) -> Glossary:
    """How to read each measure that the study has."""
    ran = {row.measure for part in study.parts for row in part.rows}
    shown = (measure for name, measure in MEASURES.items() if name in ran)
    return Glossary([(f"{_term(m.label, m.at)}.", m.reading) for m in shown])


def _term(name: str, at: str | None) -> str:
    return (
        name.replace(" at ", " at a given ").replace(" up to ", " up to a given ") if at else name
    )


def _percentage(part: Performance) -> Spell:
    """With enough decimals to tell rare risks apart."""
    risk = part.observed_risk
    return lambda value: decimal(100 * value, 1 if risk >= 0.05 else places(10 * risk, 2))


def risk_groups(part: Performance) -> Iterator[Table]:
    spell = _percentage(part)
    columns: dict[str, tuple[str, Spell]] = {
        "bin_n": ("People", people),
        "bin_mean_risk": ("Mean predicted risk, %", spell),
        "bin_observed_risk": ("Observed risk, %", spell),
    }
    columns = {name: column for name, column in columns.items() if part.plan.wants(name)}
    lines: list[list[str]] = []
    for model in part.risk_models:
        rows = [row for row in select(part.rows, model=model) if row.measure in columns]
        lines += [[model]] if rows and len(part.models) > 1 else []
        for place in sorted({row.bin or 0 for row in rows}):
            found = (
                with_interval(find(rows, name, model=model, bin=place), how)
                for name, (_, how) in columns.items()
            )
            lines.append([str(place), *found])
    if lines:
        yield Table(
            f"Risk groups{where(part)}",
            ["Group", *(name for name, _ in columns.values())],
            lines,
            "Tenths of the people by predicted risk, with 95% intervals. Equal risks stay "
            f"together, so groups may be uneven or fewer.{_weighted(part)}",
        )
    for measure, name in _TESTS.items():
        if tests := [_test(str(r.model), r) for r in part.select(measure)]:
            yield Table(
                f"{name} test{where(part)}", ["Model", "χ²", "df", "p"], tests, _ABOUT_TESTS
            )


def _test(model: str, row: Row) -> list[str]:
    return [model, decimal(row.estimate, 1), f"{row.df:g}" if row.df else ABSENT, p_value(row.p)]


def _weighted(part: Performance) -> str:
    weighted = part.sample.outcome.design.weighted
    return " People are weighted to stand for the population." if weighted else ""


def moves(part: Performance, model: str) -> Iterator[Block]:
    """Pepe's table, Cook's, and the test of calibration within their cells."""
    first = part.rivals[model]
    if moved := part.get("reclassified", model=model, versus=first):
        size = with_interval(moved, percent)
        yield Paragraph(f"From `{first}` to `{model}`, {size} of people change category.")
    if len(part.plan.edges) >= _MOST_CATEGORIES:
        yield Paragraph(
            "There are too many categories to print as tables. Every cell is in the Excel report's "
            "Estimates sheet, and in --json."
        )
    elif part.plan.edges:
        yield from _pepe(part, model)
        yield from _cook(part, model)
    tests = [
        _test(name, row)
        for name, measure in ((first, "cook_ridker_versus"), (model, "cook_ridker"))
        if (row := part.get(measure, model=model, versus=first))
    ]
    if tests:
        yield Table(
            f"Reclassification calibration (Cook-Ridker){where(part)}",
            ["Model", "χ²", "df", "p"],
            tests,
            "Over the cells with at least 20 people and, under censoring or sampling, 5 cases and "
            f"5 non-cases. {_ABOUT_TESTS}",
        )


def _pepe(part: Performance, model: str) -> Iterator[Table]:
    names = {"cell_cases": "Cases", "cell_noncases": "Non-cases"}
    grids = _grids(part, model, {measure: (name, people) for measure, name in names.items()})
    rows = [row for name, grid in grids.items() for row in ([name], *grid.rows)]
    note = "A better model moves cases to the right of the diagonal, and non-cases to its left."
    if part.counts.censored:
        note += (
            " Because of censoring, each count is the people in that cell or margin times their "
            "observed risk or its complement, so cells need not add up to the totals."
        )
    if grids:
        caption = f"Reclassification of cases and non-cases (Pepe's table){where(part)}"
        yield Table(caption, _header(grids), rows, note + _weighted(part))


def _cook(part: Performance, model: str) -> Iterator[Table]:
    spell, first = _percentage(part), part.rivals[model]
    statistics = {
        "cell_n": ("People", people),
        "cell_events": ("Events seen", people),
        "cell_observed_risk": ("Observed risk, %", spell),
        "cell_rate": ("Event rate per 100", spell),
        "cell_mean_risk_versus": (f"Mean risk under {first}, %", spell),
        "cell_mean_risk": (f"Mean risk under {model}, %", spell),
    }
    grids = _grids(part, model, statistics)
    rows: list[list[str]] = []
    for lines in zip(*(grid.rows for grid in grids.values()), strict=True):
        nobody = "People" in grids and lines[0][-1] == "0"
        rows.append([f"{first}: {lines[0][0]}" + " (nobody)" * nobody])
        rows += ([name, *line[1:]] for name, line in zip(grids, lines, strict=True) if not nobody)
    note = "Off the diagonal, the better model is the one whose risk is nearer the observed."
    if part.plan.categories:
        note = "Within a row, observed risk rises to the right if the new score adds information."
    if part.horizon:
        note += " The rate is events per 100 people followed for the length of the horizon."
    if grids:
        caption = f"Observed risk in each cell, with 95% intervals (Cook's table){where(part)}"
        yield Table(caption, _header(grids), rows, note + _weighted(part))


def _grids(
    part: Performance, model: str, wanted: Mapping[str, tuple[str, Spell]]
) -> dict[str, Table]:
    """A cross table for each measure that was computed, by its name."""
    totals, grids = grand_totals(part, model), {}
    for measure, (name, spell) in wanted.items():

        def text(rows: Mapping[str, Row], measure: str = measure, spell: Spell = spell) -> str:
            row = rows.get(measure)
            return spell(row.estimate) if row and spell is people else with_interval(row, spell)

        if part.select(measure, model=model):
            grid = cross_table("", part, model, text)
            *upper, last = ([cell or ABSENT for cell in row] for row in grid.rows)
            corner = text(totals) if measure in totals else ""
            grids[name] = replace(grid, rows=[*upper, [*last[:-1], corner]])
    return grids


def _header(grids: Mapping[str, Table]) -> Sequence[str]:
    return next(iter(grids.values())).header


def beside_unadjusted(part: Performance) -> Iterator[Table]:
    if part.unadjusted is None:
        return
    unadjusted = {row.key: row for row in part.unadjusted.rows}
    shown = MEASURES if part.plan.measures else COMPARED
    rows: list[list[str]] = []
    found = (row for row in part.rows if row.measure in shown and row.model != TREAT_ALL)
    for name, run in groupby(found, lambda row: name_of(Estimand.of(row), part.plan)):
        for index, row in enumerate(run):
            model = f"{row.model} − {row.versus}" if row.versus else row.model or ""
            rows.append(["" if index else name, model, cell(row), cell(unadjusted.get(row.key))])
    yield Table(
        f"With and without the adjustment for censoring{where(part).partition(',')[0]}",
        ["", "Model", "Adjusted", "Kaplan-Meier"],
        rows,
        f"{why_adjusted(part.plan)}, which biases the last column. The rest of this report uses "
        "the adjusted figures.",
        label_columns=2,
    )
