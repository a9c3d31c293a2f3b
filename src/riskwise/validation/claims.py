"""The verdict as data. Each kind of false claim has at most a 5% chance in the whole verdict.

A claim rests on rows that the user can see. Their intervals give each test its statistic, and the
people's influence gives the correlation between tests.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, Self

from riskwise.inference.policy import Findings
from riskwise.rows import Row, find, select
from riskwise.validation import checks
from riskwise.validation.checks import Check
from riskwise.validation.estimands import Estimand
from riskwise.validation.performance import Performance
from riskwise.validation.subgroups import NEW_CENTRE

ALPHA = 0.05
OWN_DATA, THIN_FOLLOW_UP, FEW_EVENTS = "the model's own data", "thin follow-up", "too few events"
UNEVEN = "it differs between centres"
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
    at: float | None = None  # the cut of `model`, if that is a score
    versus_at: float | None = None  # and of `versus`
    horizon: float | None = None
    group: str | None = None
    reason: str | None = None
    evidence: tuple[Row, ...] = field(default=(), repr=False, compare=False)

    def as_dict(self) -> dict[str, Any]:
        """The fields that apply."""
        values = ((f.name, getattr(self, f.name)) for f in fields(self) if f.compare)
        return {name: value for name, value in values if value is not None}

    def of_complete_data(self) -> Self:
        """Where gaps go with the outcome, nothing is known to hold for everyone."""
        if self.claim == "withheld":
            return self
        return replace(self, group=self.group or COMPLETE, reason=self.reason or _UNLIKE_THE_REST)


def claims_of(parts: Mapping[Performance, Findings], unproven: frozenset[str]) -> list[Claim]:
    """From everyone's performance at each horizon, with what was found across its groups."""
    withheld = [claim for part in parts for claim in _withheld(part)]
    judged, first = [part for part in parts if unjudgeable(part) is None], next(iter(parts))
    models = [model for model in first.models if model not in first.replicates.apparent]
    if not (judged and models):
        return withheld
    # Everyone takes half of the error and the groups share the rest, so many groups dilute nothing.
    groups = zip(*(part.groups for part in judged), strict=True)
    families = [kept for group in groups if (kept := list(filter(_can_be_judged, group)))]
    spread = [(part, row) for part in judged for row in _heterogeneity(parts[part], models)]
    rest = ALPHA / 2 / (2 if spread else 1)
    shares = [(judged, ALPHA / (2 if families or spread else 1))]
    shares += ((family, rest / len(families)) for family in families)
    claims = [*_better(judged, models, unproven), *_useful(judged, models)]
    claims += (claim for family, alpha in shares for claim in _harmful(family, models, alpha))
    if models := first.plan.risk_models(models):
        faults = [c for family, alpha in shares for c in _miscalibrated(family, models, alpha)]
        faults += _uneven(spread, rest, faults)
        claims += (*faults, *_calibrated(judged, models, faults))
    return [*withheld, *claims]


def unjudgeable(part: Performance) -> str | None:
    """Why intervals cannot be trusted in these people, if so."""
    if _is_thin(part):
        return THIN_FOLLOW_UP
    return FEW_EVENTS if checks.has_few_events(part) else None


def _is_thin(part: Performance) -> bool:
    return part.counts.event_free < min(FEWEST_AT_RISK, part.counts.censored)


def _can_be_judged(group: Performance) -> bool:
    """Few events do not bar a group, as far fewer than expected is a finding."""
    return not (group.withheld or _is_thin(group))


def _withheld(part: Performance) -> Iterator[Claim]:
    for model in part.models:
        if reason := OWN_DATA if model in part.replicates.apparent else unjudgeable(part):
            yield Claim(claim="withheld", model=model, horizon=part.horizon, reason=reason)
            continue
        for cut in (cut for cuts in part.cuts for cut in cuts if cut.model == model):
            keys: Any = {"threshold": cut.threshold, "at": cut.at}
            if cut.threshold and part.get("net_benefit", model=model, **keys) is None:
                keys["horizon"] = part.horizon
                yield Claim(claim="withheld", model=model, reason=THIN_FOLLOW_UP, **keys)


def _claim(kind: Any, check: Check, *more: Check) -> Claim:
    row, part = check.row, check.part
    one, other = Estimand.of(row).sides(part.plan)
    return Claim(
        claim=kind,
        model=str(row.model),
        versus=row.versus,
        threshold=row.threshold,
        at=one.at,
        versus_at=other.at if row.versus else None,
        horizon=part.horizon,
        group=part.group,
        evidence=tuple(each.row for each in (check, *more)),
    )


def _better(
    parts: Sequence[Performance], models: list[str], unproven: frozenset[str]
) -> Iterator[Claim]:
    family = [check for part in parts for check in checks.differences(part, models)]
    for check in checks.passing(family, ALPHA, sides=2):
        claim = _claim("better", check)
        if check.z < 0:
            claim = replace(claim, model=str(claim.versus), versus=claim.model)
            claim = replace(claim, at=claim.versus_at, versus_at=claim.at)
        # Along a curve, a lead is of no interest where a simple policy beats both models.
        matters = check.part.plan.thresholds or checks.leads(
            check.part, claim.model, claim.threshold, claim.at
        )
        if matters and claim.model not in unproven:
            yield claim


def _useful(parts: Sequence[Performance], models: list[str]) -> Iterator[Claim]:
    pairs = (pair for part in parts for pair in checks.against_policies(part, models))
    family = [min(pair, key=lambda check: check.z) for pair in pairs]  # it must beat both
    return (_claim("useful", check) for check in checks.passing(family, ALPHA, sides=1))


def _harmful(parts: Sequence[Performance], models: list[str], alpha: float) -> Iterator[Claim]:
    pairs = (pair for part in parts for pair in checks.against_policies(part, models))
    family = [checks.of_harm(check) for pair in pairs for check in checks.against_best_policy(pair)]
    worst_first = sorted(checks.passing(family, alpha, sides=1), key=lambda check: -check.z)
    claims = dict.fromkeys(_claim("harmful", check) for check in worst_first)
    return iter(sorted(claims, key=lambda claim: claim.threshold or 0))


def _miscalibrated(
    parts: Sequence[Performance], models: list[str], alpha: float
) -> Iterator[Claim]:
    family = [check for part in parts for m in models for check in checks.calibration(part, m)]
    faults: dict[tuple[Performance, str | None], list[Check]] = {}
    for check in filter(checks.matters, checks.passing(family, alpha, sides=2)):
        faults.setdefault((check.part, check.row.model), []).append(check)
    return (_claim("miscalibrated", *found) for found in faults.values())


def _calibrated(
    parts: Sequence[Performance], models: list[str], faults: list[Claim]
) -> Iterator[Claim]:
    faulty = {(claim.model, claim.horizon) for claim in faults}
    for part in parts:
        for model in (model for model in models if (model, part.horizon) not in faulty):
            rows = [part.get(m, model=model) for m in ("oe_ratio", "calibration_slope")]
            if all(r and (r.lower or 0) > 1 / _GROSS and (r.upper or 0) < _GROSS for r in rows):
                evidence = tuple(row for row in rows if row)
                yield Claim(
                    claim="calibrated", model=model, horizon=part.horizon, evidence=evidence
                )


def _heterogeneity(across: Findings, models: list[str]) -> Iterator[tuple[Row, Row]]:
    """Each test that centres differ in O/E or slope, with the range for a new centre."""
    for test in select(across.rows, measure="heterogeneity"):
        if test.model in models and test.term in ("oe_ratio", "calibration_slope"):
            reach = find(across.rows, test.term, model=test.model, variant=NEW_CENTRE)
            yield from [(test, reach)] if reach else ()


def _uneven(
    tests: Sequence[tuple[Performance, tuple[Row, Row]]], alpha: float, faults: list[Claim]
) -> list[Claim]:
    """Many small centres can differ clearly, though no one of them is clearly wrong."""
    found: dict[tuple[str, float | None], Claim] = {}
    for part, (test, reach) in tests:
        keys: Any = {"model": test.model, "horizon": part.horizon, "evidence": (reach,)}
        if (test.p or 0) < alpha / len(tests) and not checks.is_close(reach):
            found[str(test.model), part.horizon] = Claim(
                claim="miscalibrated", reason=UNEVEN, **keys
            )
    said = {(claim.model, claim.horizon) for claim in faults if claim.group is None}
    return [claim for key, claim in found.items() if key not in said]
