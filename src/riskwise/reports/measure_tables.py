"""Tables of measures, with a column for each model and each difference."""

import math
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import replace
from typing import Any

from riskwise.data.bands import band_names, plain_number
from riskwise.measures.catalogue import MEASURES
from riskwise.reports import numbers
from riskwise.reports.document import Table
from riskwise.rows import Row, find, select
from riskwise.validation.estimands import Estimand
from riskwise.validation.estimates import TREAT_ALL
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

Column = tuple[str, str | None]  # a model, and the one subtracted from it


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


def rule_name(model: str | None, at: float | None, quote: str = "") -> str:
    """A model, with its cut if it is a score."""
    return f"{quote}{model}{quote}" + ("" if at is None else f" ≥ {plain_number(at)}")


def cut_name(estimand: Estimand, plan: Plan) -> str:
    """Empty for a measure of the whole model."""
    if estimand.bin:
        return f"≥ {plan.categories[estimand.bin - 1]}"
    words = [f"At {numbers.level(estimand.threshold)}"] if estimand.threshold else []
    if estimand.decides and estimand.at is not None:
        names = [estimand.model] if estimand.model else list(plan.scores)
        if estimand.versus_at is not None:
            words.append(rule_name(estimand.versus or names.pop(0), estimand.versus_at))
        cut = (name for name in names if estimand.at in plan.scores[name].cuts)
        words += (rule_name(name, estimand.at) for name in cut)
    return ", ".join(words)


def estimands_of(part: Performance, measures: Container[str]) -> list[Estimand]:
    """A table's lines: those of these measures that have a row, for whichever model.

    A difference shares its line with the two figures that it is between, whatever their keys.
    """
    found = [Estimand.of(r) for r in part.rows if r.measure in MEASURES and r.measure in measures]
    sides = {side for one in found if one.versus for side in one.sides(part.plan)}
    own = (one for one in found if one not in sides and one.model != TREAT_ALL)
    lines = dict.fromkeys(one._replace(model=None, versus=None) for one in own)

    def place(line: Estimand) -> list[float]:
        keys = (line.threshold, line.bin, line.at, line.versus_at)
        order = [-math.inf if key is None else key for key in keys]
        return [*order, list(MEASURES).index(line.measure)] if line.decides else []

    return sorted(lines, key=place)


def in_column(part: Performance, line: Estimand, column: Column) -> Estimand | None:
    """What a line holds for a model or a pair; None where that is not of a kind to have it."""
    plan, line = part.plan, line._replace(versus=part.models[0])
    sides = [line.own(plan, model) for model in column if model]
    for side in sides:
        score = plan.scores.get(str(side.model))
        placed = side.at in score.cuts if score else side.threshold
        if not plan.gives(line.measure, side.model):
            return None
        if line.decides and not (placed or plan.categories):
            return None
    return sides[0].less(sides[1]) if sides[1:] else sides[0]


def row_of(part: Performance, line: Estimand, rows: Iterable[Row], column: Column) -> Row | None:
    own = in_column(part, line, column)
    return find(rows, line.measure, **own.keys) if own else None


def cell_of(part: Performance, line: Estimand, rows: Iterable[Row], column: Column) -> str:
    """Empty where the figure does not apply, and a dash where these data do not define it."""
    return cell(row_of(part, line, rows, column)) if in_column(part, line, column) else ""


def category_names(part: Performance) -> Sequence[str]:
    thresholds = part.plan.thresholds
    return band_names(thresholds, numbers.level) if thresholds else part.plan.categories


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
    rivals = part.plan.rivals(part.plan.categorised(part.models))

    def of_pairs(**keys: Any) -> list[Row]:
        return [
            r
            for r in select(part.rows, at=None, **keys)
            if (r.model, r.versus) in part.rivals.items()
        ]

    def line(name: str, rows: list[Row]) -> list[str]:
        by_name = {row.model: row for row in rows}
        return [name, *(cell(by_name.get(model)) for model in rivals)]

    rows = [
        line(name, found) for key, name in NRI_LABELS.items() if (found := of_pairs(measure=key))
    ]
    for threshold in part.plan.thresholds:
        if found := of_pairs(measure="net_benefit", threshold=threshold):
            rows.append(line(f"Net benefit per 1,000 at {numbers.level(threshold)}", found))
    return Table(
        "Net reclassification",
        ["", *(f"{model} − {rival}" for model, rival in rivals.items())],
        rows,
        "The NRI ignores how common events are, how far people move and what each error costs, and "
        "a useless marker can score well on it (Kerr 2022). Decide by net benefit.",
    )
