"""The part of the verdict on whom to treat: by each model of risks, and at each cut of a score."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from riskwise.reports.document import Paragraph
from riskwise.reports.measure_tables import cell, rule_name
from riskwise.reports.numbers import decimal, level, places
from riskwise.rows import Row
from riskwise.validation.checks import nearest_policies
from riskwise.validation.claims import Claim
from riskwise.validation.estimands import Estimand
from riskwise.validation.estimates import compared_cuts
from riskwise.validation.performance import Performance
from riskwise.validation.plan import Cut
from riskwise.validation.study import Study
from riskwise.words import listing


def decisions(
    part: Performance, models: Sequence[str], claims: list[Claim], study: Study
) -> Iterator[Paragraph]:
    plan = part.plan if part.plan.thresholds else part.along_the_curve
    sets = [cuts for cuts in plan.cuts(models) if cuts[0].threshold]
    if not part.plan.thresholds:
        yield from _across_thresholds(part, sets[0], claims) if sets else ()
        return
    for cuts in sets:
        for sentences in _in_people(part, cuts, claims, study):
            yield Paragraph(sentences, "verdict")
    nearest = nearest_policies(part, models)
    for cuts in sets:
        yield from _against_simple_policies(cuts, claims, nearest)


def among(claims: Iterable[Claim], kind: str, **keys: object) -> list[Claim]:
    wanted = {"claim": kind, **keys}.items()
    return [claim for claim in claims if all(getattr(claim, k) == value for k, value in wanted)]


def quoted(models: Iterable[str]) -> str:
    return listing(f"`{model}`" for model in models)


def excludes(row: Row, null: float) -> bool:
    return row.lower is not None and row.upper is not None and not row.lower <= null <= row.upper


def policy(harm: Claim) -> str:
    return "treating no one" if harm.evidence[0].measure == "net_benefit" else "treating everyone"


def _name(rule: Cut | Claim) -> str:
    return rule_name(rule.model, rule.at, "`")


def _people(share: float, kind: str, *, change: bool = False) -> str:
    count = abs(1000 * share)
    if change and count < 1e-9:
        return f"as many {kind}s"
    number = decimal(count, places(count, 1) if 1e-9 < count < 0.95 else 0)
    direction = (" more" if share > 0 else " fewer") if change else ""
    return f"{number}{direction} {kind}{'' if number == '1' else 's'}"


def _in_people(
    part: Performance, cuts: Sequence[Cut], claims: list[Claim], study: Study
) -> Iterator[str]:
    def figure(measure: str, cut: Cut, rival: Cut | None) -> Row | None:
        own = Estimand.at_cut(measure, cut)
        return part.get(
            measure, **(own.less(Estimand.at_cut(measure, rival)) if rival else own).keys
        )

    at = f"At {level(cuts[0].threshold or 0)}"
    pairs: Sequence[tuple[Cut, Cut | None]] = compared_cuts(part.plan, part.rivals.items(), cuts)
    for cut, rival in pairs or [(cut, None) for cut in cuts]:
        cases, noncases, benefit = (
            figure(name, cut, rival)
            for name in ("true_positives", "false_positives", "net_benefit")
        )
        if not (cases and noncases and benefit):
            yield (
                f"{at}, the net benefit of {listing(map(_name, filter(None, (rival, cut))))} "
                "cannot be judged: nobody above the threshold was followed to the horizon."
            )
            continue
        found, wasted = (
            _people(row.estimate, kind, change=bool(rival))
            for row, kind in ((cases, "case"), (noncases, "non-case"))
        )
        opening = f"{at}, per 1,000 {study.cohort.flow.noun}, {_name(cut)} treats"
        if rival:
            joint = "as" if wasted.startswith("as many") else "than"
            yield (
                f"{opening} {found} and {wasted} {joint} {_name(rival)}. Net benefit changes by "
                f"{cell(benefit)} cases per 1,000: {_which_is_better(benefit, claims, study)}."
            )
        else:
            risk = part.get("observed_risk")
            missed = _people(max(risk.estimate - cases.estimate, 0), "case") if risk else "some"
            yield (
                f"{opening} {found} and {wasted}, and misses {missed}. Net benefit is "
                f"{cell(benefit)} cases per 1,000."
            )


def _which_is_better(difference: Row, claims: list[Claim], study: Study) -> str:
    for claim in among(claims, "better", evidence=(difference,)):
        return f"{_name(claim)} is better"
    if not excludes(difference, 0):
        return "no clear difference"
    if (difference.model if difference.estimate > 0 else difference.versus) in study.unproven:
        return "not enough, as the test does not show that the added terms matter"
    return "no clear difference, among so many comparisons"


def _against_simple_policies(
    cuts: Sequence[Cut], claims: list[Claim], policies: Mapping[tuple[Any, ...], str]
) -> Iterator[Paragraph]:
    useful, threshold = "better than treating everyone or no one", cuts[0].threshold or 0
    by_standing: dict[str, list[str]] = {}
    for cut in cuts:
        keys = cut.model, cut.at, threshold
        own = {c.claim: c for c in claims if (c.model, c.at, c.threshold) == keys}
        nearest = policies.get(keys, "")
        standing = useful if "useful" in own else f"not clearly better than treating {nearest}"
        standing = f"worse than {policy(own['harmful'])}" if "harmful" in own else standing
        if "withheld" not in own:
            by_standing.setdefault(standing, []).append(_name(cut))
    for words, alike in by_standing.items():
        subject = f"At {level(threshold)}, {listing(alike)} {'are' if alike[1:] else 'is'}"
        yield Paragraph(f"{subject} {words}.", "body" if words == useful else "warning")


def _across_thresholds(
    part: Performance, rules: Sequence[Cut], claims: list[Claim]
) -> Iterator[Paragraph]:
    def ranges(found: Iterable[Claim]) -> str:
        """Stretches of neighbouring thresholds on the curve."""
        places = enumerate(sorted(part.threshold_grid.index(claim.threshold) for claim in found))
        runs = (list(run) for _, run in groupby(places, lambda pair: pair[1] - pair[0]))
        ends = (dict.fromkeys(part.threshold_grid[run[end][1]] for end in (0, -1)) for run in runs)
        return listing(" to ".join(map(level, pair)) for pair in ends)

    def of(rule: Cut, kind: str, **keys: object) -> list[Claim]:
        return among(claims, kind, model=rule.model, at=rule.at, **keys)

    sentences = ["No threshold was given."]
    for pair in compared_cuts(part.plan, part.rivals.items(), rules):
        leads = [
            f"{_name(one)} leads {_name(other)} in net benefit at thresholds of {ranges(found)}."
            for one, other in (pair, pair[::-1])
            if (found := of(one, "better", versus=other.model, versus_at=other.at))
        ]
        neither = "Neither {1} nor {0} is clearly ahead at any."
        sentences += leads or [neither.format(*map(_name, pair))]
    for rule in rules:
        sentences.append(
            f"{_name(rule)} beats treating everyone or no one at {ranges(found)}."
            if (found := of(rule, "useful"))
            else f"{_name(rule)} is nowhere clearly better than treating everyone or no one."
        )
    yield Paragraph(" ".join(sentences), "verdict")
    for rule in rules:
        harms = sorted(of(rule, "harmful"), key=policy)
        if worse := [f"than {which} at {ranges(run)}" for which, run in groupby(harms, policy)]:
            yield Paragraph(f"{_name(rule)} is worse {', and '.join(worse)}.", "warning")
