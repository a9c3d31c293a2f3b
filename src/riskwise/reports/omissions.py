"""Notes on a study: what was adjusted, and the figures that are not given."""

from collections.abc import Iterator, Sequence

from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.inference.policy import Omission
from riskwise.measures.catalogue import MEASURES
from riskwise.reports.numbers import level
from riskwise.validation.performance import SMALL_CENTRE
from riskwise.validation.plan import RISK_GROUPS
from riskwise.validation.study import Study
from riskwise.validation.subgroups import BIASED
from riskwise.words import first_few

_MOST_NAMED = 6


def study_notes(study: Study) -> Iterator[str]:
    yield from study.notes
    if small := [repr(part.group) for part in study.parts[0].groups if part.withheld]:
        yield (
            f"Groups of under {FEWEST_PEOPLE} people count in the totals, but their own figures "
            f"would describe their members and are not given: {first_few(small, _MOST_NAMED)}."
        )
    for whole in study.parts:
        when = f" at horizon {whole.horizon:g}" if study.parts[1:] else ""
        yield from _by_reason(f"Left out{when}", whole.findings.omissions)
        if brief := [repr(p.group) for p in whole.groups if p.plan != whole.plan]:
            yield (
                f"Centres with under {SMALL_CENTRE} expected events{when} have no tables, curves "
                "or other figures that so few would bias, unless --measure names them: "
                f"{first_few(brief, _MOST_NAMED)}."
            )
        within = [
            (o, p.group) for p in whole.groups if not p.withheld for o in p.findings.omissions
        ]
        for reason in dict.fromkeys(omission.reason for omission, _ in within):
            omissions, groups = zip(
                *(pair for pair in within if pair[0].reason == reason), strict=True
            )
            where = first_few(map(repr, dict.fromkeys(groups)), _MOST_NAMED)
            yield from _by_reason(f"Left out{when} within {where}", omissions)
        apart = [one for one in study.across_groups[whole].omissions if one.reason != BIASED]
        yield from _by_reason(f"Not combined across groups{when}", apart)
    never = (one for found in study.across_groups.values() for one in found.omissions)
    yield from _by_reason("Not combined across groups", [o for o in never if o.reason == BIASED])


def _by_reason(opening: str, omissions: Sequence[Omission]) -> Iterator[str]:
    for reason in dict.fromkeys(omission.reason for omission in omissions):
        missing = dict.fromkeys(_named(o) for o in omissions if o.reason == reason)
        yield f"{opening}, because {reason}: {first_few(missing, _MOST_NAMED)}."


def _named(omission: Omission) -> str:
    keys = omission.keys
    if "from_" in keys or "to" in keys:
        return f"the observed risk of cell {keys.get('from_', 'any')} to {keys.get('to', 'any')}"
    if omission.measure in RISK_GROUPS:
        start = keys.get("at")  # of a score's level
        which = f"risk group {keys['bin']}" if start is None else f"level {start:.12g}"
        return f"{which} of {keys['model']!r}"
    name = omission.measure + (f" of {keys['model']!r}" if "model" in keys else "")
    if omission.measure in MEASURES and MEASURES[omission.measure].topic == "decisions":
        name += f" ≥ {keys['at']:.12g}" if "at" in keys else ""
    return name + (f" at {level(keys['threshold'])}" if "threshold" in keys else "")
