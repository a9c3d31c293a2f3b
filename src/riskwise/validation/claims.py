"""The verdict as data. Each kind of false claim has at most a 5% chance in the whole verdict.

A claim rests on rows that the user can see. Their intervals give each test its statistic, and the
people's influence gives the correlation between tests.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal
from weakref import WeakKeyDictionary

from riskwise.rows import Row, find
from riskwise.validation import checks
from riskwise.validation.assessment import Assessment
from riskwise.validation.checks import Check
from riskwise.validation.study import Study

ALPHA = 0.05
OWN_DATA, THIN_FOLLOW_UP, FEW_EVENTS = "the model's own data", "thin follow-up", "too few events"
COMPLETE = "people with complete data"
_UNLIKE_THE_REST = "those left out for gaps had other outcomes"
FEWEST_AT_RISK = 25  # at the horizon, to stand for a greater number who were censored
_GROSS = 2.0  # `calibrated` needs data that rule out an O/E ratio or slope this many times off


@dataclass(frozen=True, slots=True, kw_only=True)
class Claim:
    """One thing that the verdict asserts of `model`. Fields that do not apply are None."""

    claim: Literal["better", "useful", "harmful", "miscalibrated", "calibrated", "withheld"]
    model: str
    versus: str | None = None
    threshold: float | None = None
    horizon: float | None = None
    group: str | None = None
    reason: str | None = None
    evidence: tuple[Row, ...] = field(default=(), repr=False, compare=False)

    def as_dict(self) -> dict[str, Any]:
        """The fields that apply."""
        values = ((f.name, getattr(self, f.name)) for f in fields(self) if f.compare)
        return {name: value for name, value in values if value is not None}


_KNOWN: WeakKeyDictionary[Study, tuple[Claim, ...]] = WeakKeyDictionary()


def claims_of(study: Study) -> tuple[Claim, ...]:
    """Worked out once for each study."""
    if study not in _KNOWN:
        _KNOWN[study] = _claims(study)
    return _KNOWN[study]


def _claims(study: Study) -> tuple[Claim, ...]:
    if study.no_verdict:
        return ()
    wholes = [study.best(horizon) for horizon in study.horizons]
    withheld = [claim for part in wholes for claim in _withheld(part, study)]
    judged = [part for part in wholes if unjudgeable(part) is None]
    models = [model for model in wholes[0].models if model not in study.apparent]
    if not (judged and models):
        return tuple(withheld)
    # Everyone takes half of the error and the groups share the rest, so many groups dilute nothing.
    groups = [[study.best(part.horizon, name) for part in judged] for name in study.groups]
    groups = [kept for parts in groups if (kept := list(filter(_can_be_judged, parts)))]
    shares = [(judged, ALPHA / (2 if groups else 1))]
    shares += ((parts, ALPHA / 2 / len(groups)) for parts in groups)
    claims = [*_better(judged, models, study.unproven), *_useful(judged, models)]
    claims += (claim for parts, alpha in shares for claim in _harmful(parts, models, alpha))
    if not study.setting.categories:
        faults = [c for parts, alpha in shares for c in _miscalibrated(parts, models, alpha)]
        claims += (*faults, *_calibrated(judged, models, faults))
    return (*withheld, *(_for_those_analysed(claim, study) for claim in claims))


def unjudgeable(part: Assessment) -> str | None:
    """Why intervals cannot be trusted in these people, if so."""
    if _is_thin(part):
        return THIN_FOLLOW_UP
    return FEW_EVENTS if checks.has_few_events(part) else None


def _is_thin(part: Assessment) -> bool:
    return part.counts.event_free < min(FEWEST_AT_RISK, part.counts.censored)


def _can_be_judged(group: Assessment) -> bool:
    """Few events do not bar a group, as far fewer than expected is a finding."""
    return not (group.withheld or _is_thin(group))


def _withheld(part: Assessment, study: Study) -> Iterator[Claim]:
    for model in part.models:
        if reason := OWN_DATA if model in study.apparent else unjudgeable(part):
            yield Claim(claim="withheld", model=model, horizon=part.horizon, reason=reason)
            continue
        for threshold in () if part.plan.cuts_only else part.plan.thresholds:
            if find(part.rows, "net_benefit", model=model, threshold=threshold) is None:
                keys: Any = {"threshold": threshold, "horizon": part.horizon}
                yield Claim(claim="withheld", model=model, reason=THIN_FOLLOW_UP, **keys)


def _claim(kind: Any, check: Check, *more: Check) -> Claim:
    row, part = check.row, check.part
    return Claim(
        claim=kind,
        model=str(row.model),
        versus=row.versus,
        threshold=row.threshold,
        horizon=part.horizon,
        group=part.group,
        evidence=tuple(each.row for each in (check, *more)),
    )


def _better(
    parts: Sequence[Assessment], models: list[str], unproven: str | None
) -> Iterator[Claim]:
    family = [check for part in parts for check in checks.differences(part, models)]
    for check in checks.passing(family, ALPHA, sides=2):
        claim = _claim("better", check)
        if check.z < 0:
            claim = replace(claim, model=str(claim.versus), versus=claim.model)
        # Along a curve, a lead is of no interest where a simple policy beats both models.
        chosen = bool(check.part.plan.thresholds)
        if claim.model != unproven and (chosen or checks.leads(check.part, claim.model, check.row)):
            yield claim


def _useful(parts: Sequence[Assessment], models: list[str]) -> Iterator[Claim]:
    pairs = (pair for part in parts for pair in checks.against_policies(part, models))
    family = [min(pair, key=lambda check: check.z) for pair in pairs]  # it must beat both
    return (_claim("useful", check) for check in checks.passing(family, ALPHA, sides=1))


def _harmful(parts: Sequence[Assessment], models: list[str], alpha: float) -> Iterator[Claim]:
    pairs = (pair for part in parts for pair in checks.against_policies(part, models))
    family = [-check for pair in pairs for check in checks.against_best_policy(pair)]
    worst_first = sorted(checks.passing(family, alpha, sides=1), key=lambda check: -check.z)
    claims = dict.fromkeys(_claim("harmful", check) for check in worst_first)
    return iter(sorted(claims, key=lambda claim: claim.threshold or 0))


def _miscalibrated(parts: Sequence[Assessment], models: list[str], alpha: float) -> Iterator[Claim]:
    family = [check for part in parts for m in models for check in checks.calibration(part, m)]
    faults: dict[tuple[Assessment, str | None], list[Check]] = {}
    for check in filter(checks.matters, checks.passing(family, alpha, sides=2)):
        faults.setdefault((check.part, check.row.model), []).append(check)
    return (_claim("miscalibrated", *found) for found in faults.values())


def _calibrated(
    parts: Sequence[Assessment], models: list[str], faults: list[Claim]
) -> Iterator[Claim]:
    faulty = {(claim.model, claim.horizon) for claim in faults}
    for part in parts:
        for model in (model for model in models if (model, part.horizon) not in faulty):
            rows = [find(part.rows, m, model=model) for m in ("oe_ratio", "calibration_slope")]
            if all(r and (r.lower or 0) > 1 / _GROSS and (r.upper or 0) < _GROSS for r in rows):
                evidence = tuple(row for row in rows if row)
                yield Claim(
                    claim="calibrated", model=model, horizon=part.horizon, evidence=evidence
                )


def _for_those_analysed(claim: Claim, study: Study) -> Claim:
    """Where gaps go with the outcome, nothing is known to hold for everyone."""
    if claim.horizon not in study.selection:
        return claim
    return replace(claim, group=claim.group or COMPLETE, reason=_UNLIKE_THE_REST)
