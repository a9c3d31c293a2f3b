"""Tables of measures, with a column for each model and each difference."""

import math
from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from riskwise.measures.catalogue import MEASURES
from riskwise.reports import numbers
from riskwise.reports.document import Table
from riskwise.rows import Row, select
from riskwise.validation.estimates import Estimand
from riskwise.validation.performance import Performance
from riskwise.validation.plan import Plan

NRI_LABELS = {
    "nri_event": "NRI among cases",
    "nri_nonevent": "NRI among non-cases",
    "nri": "NRI, their sum",
    "cfnri_event": "Category-free, cases",
    "cfnri_nonevent": "Category-free, non-cases",
    "cfnri": "Category-free, their sum",
}
_MOST_EXTRA_DIGITS = 3


def _unit(measure: str) -> str | None:
    if measure in MEASURES:
        return MEASURES[measure].unit
    return "%" if measure == "observed_risk" else None


def unit_of(measure: str) -> tuple[float, int]:
    """The factor that gives the unit in the measure's label, and its usual decimals."""
    if unit := _unit(measure):
        return 100 if unit == "%" else 1000, 1
    return 1, MEASURES[measure].decimals if measure in MEASURES else 3


def label(measure: str, at: float | None = None) -> str:
    name = "Observed risk" if measure == "observed_risk" else MEASURES[measure].label
    name += "" if at is None else f" {numbers.level(at)}"
    return name + {None: "", "%": ", %", "per 1,000": " per 1,000"}[_unit(measure)]


def decimals_of(row: Row) -> int:
    """In the unit of its label: more where the usual ones would hide it or its interval."""
    unit, digits = unit_of(row.measure)
    width = unit * ((row.upper or 0) - (row.lower or 0))
    digits += sum(1e-9 < width < 2 * 10 ** -(digits + extra) for extra in range(_MOST_EXTRA_DIGITS))
    hidden = _unit(row.measure) or row.measure == "brier"
    if hidden and row.versus is None and row.versus_group is None:
        return max(digits, numbers.places(unit * row.estimate, unit_of(row.measure)[1]))
    return digits


def as_printed(row: Row) -> Row:
    """With no more digits than a report's tables give it."""
    digits = decimals_of(row) + round(math.log10(unit_of(row.measure)[0]))
    figures = {name: getattr(row, name) for name in ("estimate", "se", "lower", "upper")}
    rounded = {name: round(value, digits) for name, value in figures.items() if value is not None}
    return replace(row, **rounded, p=row.p and float(f"{row.p:.2g}"))


def cell(row: Row | None, *, interval: bool = True) -> str:
    if row is None:
        return numbers.ABSENT
    unit, digits = unit_of(row.measure)[0], decimals_of(row)
    signed = (row.versus, row.versus_group) != (None, None)

    def spell(value: float) -> str:
        return numbers.decimal(unit * value, digits, signed=signed)

    return numbers.with_interval(row, spell) if interval else spell(row.estimate)


def cut_name(estimand: Estimand, plan: Plan) -> str:
    """Empty for a measure of the whole model."""
    if estimand.bin:
        return f"≥ {plan.categories[estimand.bin - 1]}"
    return f"At {numbers.level(estimand.threshold)}" if estimand.threshold else ""


def estimands_of(part: Performance, measures: Container[str]) -> list[Estimand]:
    """Those of these measures that have a row, for whichever model."""
    rows = (row for row in part.rows if row.measure in MEASURES and row.measure in measures)
    return list(dict.fromkeys(Estimand.of(row)._replace(model=None, versus=None) for row in rows))


def category_names(part: Performance) -> Sequence[str]:
    if not part.plan.thresholds:
        return part.plan.categories
    edges = [numbers.level(threshold) for threshold in part.plan.thresholds]
    middle = (f"{low} to <{high}" for low, high in pairwise(edges))
    return [f"<{edges[0]}", *middle, f"≥{edges[-1]}"]


def cross_table(
    caption: str,
    part: Performance,
    model: str,
    spell: Callable[[dict[str, Row]], str],
    note: str = "",
) -> Table:
    """Categories under the rival down, under `model` across, with totals.

    `spell` writes one cell from its rows, which it gets by measure.
    """
    cells: dict[tuple[int | None, int | None], dict[str, Row]] = {}
    for row in select(part.rows, model=model, versus=part.rivals[model]):
        if row.measure.startswith("cell_"):
            cells.setdefault((row.from_, row.to), {})[row.measure] = row
    names = [*category_names(part), "All"]
    places = [*range(1, len(names)), None]
    rows = [
        [name, *(spell(cells[old, new]) if (old, new) in cells else "" for new in places)]
        for name, old in zip(names, places, strict=True)
    ]
    return Table(caption, [f"{part.rivals[model]} ↓  {model} →", *names], rows, note)


def grand_totals(part: Performance, model: str) -> dict[str, Row]:
    """By measure, what belongs in the last corner of a cross table."""
    risk = part.observed_risk
    totals = {
        "cell_observed_risk": part.get("observed_risk"),
        "cell_mean_risk_versus": part.get("mean_risk", model=part.rivals[model]),
        "cell_mean_risk": part.get("mean_risk", model=model),
    }
    known = {
        name: row if name == "cell_observed_risk" else replace(row, lower=None)
        for name, row in totals.items()
        if row
    }
    for name, counted, share in (
        ("cell_n", "cell_n", 1),
        ("cell_events", "cell_events", 1),
        ("cell_cases", "cell_n", risk),
        ("cell_noncases", "cell_n", 1 - risk),
    ):
        if margins := part.select(counted, model=model, versus=part.rivals[model], to=None):
            known[name] = Row(measure=name, estimate=share * sum(r.estimate for r in margins))
    return known


def nri_table(part: Performance) -> Table:
    """The NRI as its components, beside the net benefit, with no p-value."""

    def of_pairs(**keys: Any) -> list[Row]:
        return [r for r in select(part.rows, **keys) if (r.model, r.versus) in part.rivals.items()]

    def line(name: str, rows: list[Row]) -> list[str]:
        by_name = {row.model: row for row in rows}
        return [name, *(cell(by_name.get(model)) for model in part.rivals)]

    rows = [
        line(name, found) for key, name in NRI_LABELS.items() if (found := of_pairs(measure=key))
    ]
    for threshold in part.plan.thresholds:
        if found := of_pairs(measure="net_benefit", threshold=threshold):
            rows.append(line(f"Net benefit per 1,000 at {numbers.level(threshold)}", found))
    return Table(
        "Net reclassification",
        ["", *(f"{model} − {rival}" for model, rival in part.rivals.items())],
        rows,
        "The NRI ignores how common events are, how far people move and what each error costs, and "
        "a useless marker can score well on it (Kerr 2022). Decide by net benefit.",
    )
