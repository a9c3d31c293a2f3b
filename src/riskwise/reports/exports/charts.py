"""What a nomogram and a points chart both say."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from riskwise.data.formulas.expression import parse_expression
from riskwise.models.charts.domains import Domain
from riskwise.models.charts.sheets import WITHIN, Charts, Scale, Sheet, charts_of, described
from riskwise.models.effects.variables import numeral
from riskwise.models.handover import DEFAULT_TITLE, Handover, HandoverSpec
from riskwise.models.symbolic.worksheet import Worksheet
from riskwise.specs import listed
from riskwise.words import listing


def charts_for(handover: Handover, options: Mapping[str, Any]) -> Charts:
    """At each horizon, of which the handover has the longest."""
    shorter = sorted(set(listed(options.get("horizon"))))[:-1]
    specs = (HandoverSpec.of({**options, "horizon": horizon}) for horizon in shorter)
    handovers = [*(Handover.of(handover.model, spec) for spec in specs), handover]
    return charts_of(handovers, listed(options.get("range")))


def title_of(handover: Handover, noun: str) -> str:
    return noun if handover.title == DEFAULT_TITLE else handover.title


def about(handover: Handover) -> Iterator[str]:
    yield f"Outcome: {handover.outcome.removesuffix('.')}."
    yield f"For: {handover.population.removesuffix('.')}."
    if rules := handover.equation.inputs.eligible:
        words = map(Worksheet(handover).in_words, map(parse_expression, rules))
        yield f"Use it only if: {'; '.join(words)}."
    if citation := handover.equation.about.citation:
        yield f"Source: {citation.removesuffix('.')}."


def heading(sheet: Sheet, sheets: Sequence[Sheet]) -> str:
    """What sets it apart from the others, or holds for all of its risks."""
    parts = {}
    for name in sheet.scales[0].conditions:
        own, every = _values(name, [sheet]), _values(name, sheets)
        if own != every or (len(own) == 1 and name != WITHIN):
            parts[name] = " or ".join(own)
    text = described(parts)
    return text[:1].upper() + text[1:] if WITHIN in parts else text


def risk_title(scale: Scale, sheet: Sheet) -> str:
    conditions = scale.conditions
    varying = {k: v for k, v in conditions.items() if k != WITHIN and _values(k, [sheet])[1:]}
    risk = f"Risk {conditions.get(WITHIN, '')}".rstrip()
    return f"{risk} ({described(varying)})" if varying else risk


def two_totals(sheet: Sheet) -> str:
    """Why there are two, if there are."""
    if len(sheet.competing) == 1:
        return ""
    why = "A is for the event, and B for the competing event"
    why = why if any(sheet.competing) else "A is for the younger ages, and B for the older"
    return f"There are two totals: {why}. Add each up on its own."


def covered(domain: Domain) -> str:
    ends = f"{numeral(domain.grid[0])} to {numeral(domain.grid[-1])}"
    step = f" in steps of {domain.grid[1] - domain.grid[0]:.6g}" if domain.kind == "steps" else ""
    return f"{domain.variable.label} {ends}{step}"


def cautions(handover: Handover, charts: Charts) -> Iterator[str]:
    """For the user who made the chart."""
    yield from charts.notes
    numbers = {
        k: d for sheet in charts.sheets for k, d in sheet.domains.items() if not d.variable.levels
    }
    if wide := [covered(d) for d in numbers.values() if d.kind == "any" and not d.stated]:
        yield f"It covers {listing(wide)}. Narrower ranges, with --range, make it easier to read."
    for name, domain in numbers.items():
        low, high = domain.variable.range
        if domain.grid[0] < low or domain.grid[-1] > high:
            yield (
                f"The chart extrapolates: the model was made on {name!r} from {low:g} to {high:g}."
            )
    yield from (note for note in handover.notes if "interpolated" not in note)


def _values(name: str, sheets: Sequence[Sheet]) -> list[str]:
    return list(dict.fromkeys(one.conditions[name] for sheet in sheets for one in sheet.scales))
