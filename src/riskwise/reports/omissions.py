"""Notes on the figures that the data do not define."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.inference.policy import Omission
from riskwise.reports.numbers import level
from riskwise.validation.assessment import Assessment
from riskwise.words import first_few

_MOST_NAMED = 6


def omission_notes(assessments: Collection[Assessment]) -> Iterator[str]:
    """One for each reason in the whole cohort, and one for each reason in its groups."""
    names: dict[tuple[str, bool, str], dict[str, None]] = defaultdict(dict)
    groups: dict[tuple[str, bool, str], dict[str, None]] = defaultdict(dict)
    several = len({part.horizon for part in assessments}) > 1
    for part in (part for part in assessments if not (part.withheld or part.variant)):
        when = f" at horizon {part.horizon:g}" if several else ""
        for omission in part.answer.omissions:
            key = when, part.group is not None, omission.reason
            names[key][_named(omission)] = groups[key][repr(part.group)] = None
    if small := {repr(part.group): None for part in assessments if part.withheld}:
        yield (
            f"Groups of under {FEWEST_PEOPLE} people count in the totals, but their own figures "
            f"would describe their members and are not given: {first_few(small, _MOST_NAMED)}."
        )
    for key, missing in names.items():
        when, in_groups, reason = key
        where = f" within {first_few(groups[key], _MOST_NAMED)}" if in_groups else ""
        yield f"Left out{when}{where}, because {reason}: {first_few(missing, _MOST_NAMED)}."


def across_groups_notes(omissions: Collection[Omission], horizon: float | None) -> Iterator[str]:
    when = "" if horizon is None else f" at horizon {horizon:g}"
    for reason in dict.fromkeys(omission.reason for omission in omissions):
        missing = dict.fromkeys(_named(o) for o in omissions if o.reason == reason)
        names = first_few(missing, _MOST_NAMED)
        yield f"Not combined across groups{when}, because {reason}: {names}."


def _named(omission: Omission) -> str:
    keys = omission.keys
    if "from_" in keys or "to" in keys:
        return f"the observed risk of cell {keys.get('from_', 'any')} to {keys.get('to', 'any')}"
    if "bin" in keys:
        return f"risk group {keys['bin']} of {keys['model']!r}"
    name = omission.measure + (f" of {keys['model']!r}" if "model" in keys else "")
    return name + (f" at {level(keys['threshold'])}" if "threshold" in keys else "")
