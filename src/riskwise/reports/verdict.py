"""The claims in plain words, with the figures behind them. It asserts nothing else."""

from collections.abc import Iterator, Sequence

from riskwise.reports.document import Paragraph
from riskwise.reports.measure_tables import cell, rule_name
from riskwise.reports.numbers import decimal, level, people, percent, with_interval
from riskwise.reports.verdict_on_decisions import among, decisions, excludes, policy, quoted
from riskwise.rows import Row, find
from riskwise.validation.claims import COMPLETE, OWN_DATA, THIN_FOLLOW_UP, UNEVEN, Claim
from riskwise.validation.groupings import Split
from riskwise.validation.performance import Performance
from riskwise.validation.plan import Plan
from riskwise.validation.study import Study
from riskwise.words import first_few

_MOST_GROUPS = 5  # that are described one by one


def of_study(study: Study) -> list[Paragraph]:
    statements = []
    for part in () if study.no_verdict else study.parts:
        opening, *rest = at_horizon(part, study)
        if study.parts[1:]:
            opening = Paragraph(f"Horizon {part.horizon:g}. {opening.text}", opening.role)
        statements += [opening, *rest]
    return statements


def at_horizon(part: Performance, study: Study) -> Iterator[Paragraph]:
    """Who is treated, whether that beats the simple policies, and whether the risks are valid."""
    claims = [claim for claim in study.claims if claim.horizon == part.horizon]
    overall = [claim for claim in claims if claim.group in (None, COMPLETE)]
    withheld = among(overall, "withheld", threshold=None)
    yield from _withheld(withheld, part)
    models = [model for model in part.models if not among(withheld, "withheld", model=model)]
    if not models:
        return
    if part.horizon in study.selection:
        left, kept = map(percent, study.selection[part.horizon])
        yield Paragraph(
            f"Those left out for gaps had clearly different outcomes: a risk of {left}, against "
            f"{kept} in the rest. What follows holds only for {COMPLETE}, in whom even a "
            "model that is right for everyone can look wrong.",
            "warning",
        )
    plan = part.plan
    if plan.categories and not plan.thresholds:
        yield Paragraph(_about_categories(part.rows), "verdict")
    else:
        yield from decisions(part, models, overall, study)
    if risks := plan.risk_models(models):
        yield from _calibration(risks, overall, claims, bool(part.groups))
    if plan.scores and not plan.categories:
        yield from _about_scores(part, models)
    for split in part.splits:
        yield from _in_groups(
            [c for c in claims if c not in overall and c.group in split.rows], split
        )
    if part.adjusted:
        yield Paragraph(
            f"{why_adjusted(part.plan)}, so these figures are adjusted for that.", "warning"
        )


def why_adjusted(plan: Plan) -> str:
    if plan.censoring:
        return f"Censoring is taken to depend on `{plan.censoring.text}`"
    return f"Censoring depends on {'predicted risk' if plan.has_risks else 'the score'} here"


def _withheld(claims: Sequence[Claim], part: Performance) -> Iterator[Paragraph]:
    counts = part.counts
    for reason in dict.fromkeys(claim.reason for claim in claims):
        why = f"{people(counts.cases)} cases and {people(counts.competing + counts.event_free)} "
        why += "known non-cases are too few to judge by"
        if reason == OWN_DATA:
            why = (
                "these are the data on which it was developed or recalibrated, so its figures are "
                "apparent, and flatter it. Judge it in other people"
            )
        elif reason == THIN_FOLLOW_UP:
            why = (
                f"follow-up is thin, with only {people(counts.event_free)} still at risk at the "
                f"horizon to stand for {people(counts.censored)} who were censored. Choose an "
                "earlier horizon"
            )
        names = quoted(claim.model for claim in claims if claim.reason == reason)
        yield Paragraph(f"The verdict on {names} is withheld: {why}.", "verdict")


def _about_scores(part: Performance, models: Sequence[str]) -> Iterator[Paragraph]:
    for name, score in part.plan.scores.items():
        if name in models and (area := part.get("auc", model=name)):
            text = f"`{name}` is a score, so it has no calibration. Its AUC is {cell(area)}"
            if gap := part.get("auc", model=name, versus=part.rivals.get(name, name)):
                text += f", which differs from that of `{gap.versus}` by {cell(gap)}"
            uncut = " To judge it as a rule for treating, give a --cut." * (not score.cuts)
            yield Paragraph(f"{text}.{uncut}", "body" if part.decides else "verdict")


def _about_categories(rows: list[Row]) -> str:
    moved = find(rows, "reclassified", model="new", versus="old")
    difference = find(rows, "auc", model="new", versus="old")
    assert moved is not None
    text = f"{percent(moved.estimate)} of people change category."
    if difference:
        text += f" The AUC changes by {cell(difference)}."
    return text + " Net benefit needs the risk at which each category starts (--threshold)."


def _calibration(
    models: Sequence[str], overall: list[Claim], claims: list[Claim], grouped: bool
) -> Iterator[Paragraph]:
    for claim in among(overall, "miscalibrated"):
        yield Paragraph(
            f"`{claim.model}` is miscalibrated: its risks are {_faults(claim)}.", "warning"
        )
    if passing := among(overall, "calibrated"):
        text = f"{quoted(c.model for c in passing)} show{'' if passing[1:] else 's'} no clear "
        text += "miscalibration" + ", overall or in any group" * grouped
        if any(excludes(row, 1) for claim in passing for row in claim.evidence):
            text += ", beyond what is too small to matter or is usual among so many checks"
        yield Paragraph(f"{text}.")
    judged = {claim.model for claim in (*passing, *among(claims, "miscalibrated"))}
    if rest := [model for model in models if model not in judged]:
        yield Paragraph(
            f"The calibration of {quoted(rest)} could not be fully checked: these data cannot rule "
            "out risks that are twice or half what they should be, or twice as extreme.",
            "warning",
        )


def _faults(claim: Claim) -> str:
    """The curve's distance is told only where neither simpler fault accounts for it."""
    if claim.reason == UNEVEN:
        (reach,) = claim.evidence
        name = "observed/expected" if reach.measure == "oe_ratio" else "slope"
        return (
            f"off in different ways in different centres ({name} {reach.lower:.2f} to "
            f"{reach.upper:.2f})"
        )
    simple = [row for row in claim.evidence if row.measure != "ici"]
    if not simple:
        return (
            f"off the calibration curve by {with_interval(claim.evidence[0], percent)} on average"
        )
    return " and ".join(map(_fault, simple))


def _fault(row: Row) -> str:
    size = with_interval(row, lambda value: decimal(value, 2)).replace(" (", ", ")
    if row.measure == "oe_ratio":
        return f"too {'low' if row.estimate > 1 else 'high'} on average (observed/expected {size}"
    fault = "too alike" if row.estimate > 1 else "too extreme"
    if (row.upper or 0) < 0:
        fault = "reversed, higher where events are fewer"
    elif (row.lower or 0) <= 0:
        fault = "not shown to rise with the outcome at all"
    return f"{fault} (slope {size}"


def _in_groups(claims: list[Claim], split: Split) -> Iterator[Paragraph]:
    column = split.column
    groups = list(dict.fromkeys(claim.group for claim in claims))
    for claim in (claim for claim in claims if claim.group in groups[:_MOST_GROUPS]):
        rule = rule_name(claim.model, claim.at, "`")
        opening = f"Where `{column}` is {split.levels[str(claim.group)]}, {rule} is"
        if claim.claim == "harmful":
            text = f"{opening} worse than {policy(claim)} at {level(claim.threshold or 0)}."
        else:
            text = f"{opening} miscalibrated: its risks are {_faults(claim)}."
        yield Paragraph(text, "warning")
    if others := groups[_MOST_GROUPS:]:
        names = first_few((split.levels[str(group)] for group in others), 4 * _MOST_GROUPS)
        yield Paragraph(f"There are such faults too where `{column}` is {names}.", "warning")
