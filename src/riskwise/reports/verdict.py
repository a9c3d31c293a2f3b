"""The claims in plain words, with the figures behind them. It asserts nothing else."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from riskwise.reports.document import Paragraph
from riskwise.reports.measure_tables import cell
from riskwise.reports.numbers import decimal, level, people, percent, places, with_interval
from riskwise.rows import Row, find
from riskwise.validation.checks import nearest_policy
from riskwise.validation.claims import COMPLETE, OWN_DATA, THIN_FOLLOW_UP, UNEVEN, Claim
from riskwise.validation.performance import Performance
from riskwise.validation.plan import Plan
from riskwise.validation.study import Study
from riskwise.words import first_few, listing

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
    withheld = _among(overall, "withheld", threshold=None)
    yield from _withheld(withheld, part)
    models = [model for model in part.models if not _among(withheld, "withheld", model=model)]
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
    if part.plan.categories and not part.plan.thresholds:
        yield Paragraph(_about_scores(part.rows), "verdict")
    elif not part.plan.thresholds:
        yield from _across_thresholds(part, models, overall)
    else:
        for threshold in part.plan.thresholds:
            for sentences in _in_people(part, models, threshold, overall, study):
                yield Paragraph(sentences, "verdict")
        for threshold in part.plan.thresholds:
            yield from _against_simple_policies(part, models, threshold, overall)
    if not part.plan.categories:
        yield from _calibration(models, overall, claims, bool(part.groups))
    yield from _in_groups([c for c in claims if c not in overall], str(part.plan.grouped_by))
    if part.adjusted:
        yield Paragraph(
            f"{why_adjusted(part.plan)}, so these figures are adjusted for that.", "warning"
        )


def why_adjusted(plan: Plan) -> str:
    if plan.censoring:
        return f"Censoring is taken to depend on `{plan.censoring.text}`"
    return "Censoring depends on predicted risk here"


def _among(claims: Iterable[Claim], kind: str, **keys: object) -> list[Claim]:
    wanted = {"claim": kind, **keys}.items()
    return [claim for claim in claims if all(getattr(claim, k) == value for k, value in wanted)]


def _names(models: Iterable[str]) -> str:
    return listing(f"`{model}`" for model in models)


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
        names = _names(claim.model for claim in claims if claim.reason == reason)
        yield Paragraph(f"The verdict on {names} is withheld: {why}.", "verdict")


def _people(share: float, kind: str, *, change: bool = False) -> str:
    count = abs(1000 * share)
    if change and count < 1e-9:
        return f"as many {kind}s"
    number = decimal(count, places(count, 1) if 1e-9 < count < 0.95 else 0)
    direction = (" more" if share > 0 else " fewer") if change else ""
    return f"{number}{direction} {kind}{'' if number == '1' else 's'}"


def _pairs(part: Performance, models: Sequence[str]) -> list[tuple[str, str]]:
    return [pair for pair in part.rivals.items() if set(pair) <= set(models)]


def _in_people(
    part: Performance, models: Sequence[str], threshold: float, claims: list[Claim], study: Study
) -> Iterator[str]:
    for model, rival in _pairs(part, models) or [(model, "") for model in models]:
        keys = {"model": model, "versus": rival or None, "threshold": threshold}
        cases, noncases, benefit = (
            part.get(name, **keys) for name in ("true_positives", "false_positives", "net_benefit")
        )
        if not (cases and noncases and benefit):
            yield (
                f"At {level(threshold)}, the net benefit of {_names(filter(None, (rival, model)))} "
                "cannot be judged: nobody above the threshold was followed to the horizon."
            )
            continue
        found, wasted = (
            _people(row.estimate, kind, change=bool(rival))
            for row, kind in ((cases, "case"), (noncases, "non-case"))
        )
        opening = f"At {level(threshold)}, per 1,000 {study.cohort.flow.noun}, `{model}` treats"
        if rival:
            joint = "as" if wasted.startswith("as many") else "than"
            yield (
                f"{opening} {found} and {wasted} {joint} `{rival}`. Net benefit changes by "
                f"{cell(benefit)} cases per 1,000: {_which_is_better(benefit, claims, study)}."
            )
        else:
            risk = part.get("observed_risk")
            missed = _people(max(risk.estimate - cases.estimate, 0), "case") if risk else "some"
            yield (
                f"{opening} {found} and {wasted}, and misses {missed}. Net benefit is "
                f"{cell(benefit)} cases per 1,000."
            )


def _excludes(row: Row, null: float) -> bool:
    return row.lower is not None and row.upper is not None and not row.lower <= null <= row.upper


def _which_is_better(difference: Row, claims: list[Claim], study: Study) -> str:
    for claim in _among(claims, "better", evidence=(difference,)):
        return f"`{claim.model}` is better"
    if not _excludes(difference, 0):
        return "no clear difference"
    if (difference.model if difference.estimate > 0 else difference.versus) in study.unproven:
        return "not enough, as the test does not show that the added terms matter"
    return "no clear difference, among so many comparisons"


def _policy(harm: Claim) -> str:
    return "treating no one" if harm.evidence[0].measure == "net_benefit" else "treating everyone"


def _against_simple_policies(
    part: Performance, models: Sequence[str], threshold: float, claims: list[Claim]
) -> Iterator[Paragraph]:
    useful = "better than treating everyone or no one"
    by_standing: dict[str, list[str]] = {}
    for model in models:
        own = {c.claim: c for c in claims if (c.model, c.threshold) == (model, threshold)}
        policy = nearest_policy(part, model, threshold)
        standing = useful if "useful" in own else f"not clearly better than treating {policy}"
        standing = f"worse than {_policy(own['harmful'])}" if "harmful" in own else standing
        if "withheld" not in own:
            by_standing.setdefault(standing, []).append(model)
    for words, alike in by_standing.items():
        subject = f"At {level(threshold)}, {_names(alike)} {'are' if alike[1:] else 'is'}"
        yield Paragraph(f"{subject} {words}.", "body" if words == useful else "warning")


def _across_thresholds(
    part: Performance, models: Sequence[str], claims: list[Claim]
) -> Iterator[Paragraph]:
    def ranges(found: Iterable[Claim]) -> str:
        """Stretches of neighbouring thresholds on the curve."""
        places = enumerate(sorted(part.threshold_grid.index(claim.threshold) for claim in found))
        runs = (list(run) for _, run in groupby(places, lambda pair: pair[1] - pair[0]))
        ends = (dict.fromkeys(part.threshold_grid[run[end][1]] for end in (0, -1)) for run in runs)
        return listing(" to ".join(map(level, pair)) for pair in ends)

    sentences = ["No threshold was given."]
    for pair in _pairs(part, models):
        leads = [
            f"`{one}` leads `{other}` in net benefit at thresholds of {ranges(found)}."
            for one, other in (pair, pair[::-1])
            if (found := _among(claims, "better", model=one, versus=other))
        ]
        sentences += leads or ["Neither `{1}` nor `{0}` is clearly ahead at any.".format(*pair)]
    for model in models:
        found = _among(claims, "useful", model=model)
        sentences.append(
            f"`{model}` beats treating everyone or no one at {ranges(found)}."
            if found
            else f"`{model}` is nowhere clearly better than treating everyone or no one."
        )
    yield Paragraph(" ".join(sentences), "verdict")
    for model in models:
        harms = sorted(_among(claims, "harmful", model=model), key=_policy)
        if worse := [f"than {policy} at {ranges(run)}" for policy, run in groupby(harms, _policy)]:
            yield Paragraph(f"`{model}` is worse {', and '.join(worse)}.", "warning")


def _about_scores(rows: list[Row]) -> str:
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
    for claim in _among(overall, "miscalibrated"):
        yield Paragraph(
            f"`{claim.model}` is miscalibrated: its risks are {_faults(claim)}.", "warning"
        )
    if passing := _among(overall, "calibrated"):
        text = f"{_names(c.model for c in passing)} show{'' if passing[1:] else 's'} no clear "
        text += "miscalibration" + ", overall or in any group" * grouped
        if any(_excludes(row, 1) for claim in passing for row in claim.evidence):
            text += ", beyond what is too small to matter or is usual among so many checks"
        yield Paragraph(f"{text}.")
    judged = {claim.model for claim in (*passing, *_among(claims, "miscalibrated"))}
    if rest := [model for model in models if model not in judged]:
        yield Paragraph(
            f"The calibration of {_names(rest)} could not be fully checked: these data cannot rule "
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


def _in_groups(claims: list[Claim], column: str) -> Iterator[Paragraph]:
    groups = list(dict.fromkeys(claim.group for claim in claims))
    for claim in (claim for claim in claims if claim.group in groups[:_MOST_GROUPS]):
        opening = f"Where `{column}` is {claim.group}, `{claim.model}` is"
        if claim.claim == "harmful":
            text = f"{opening} worse than {_policy(claim)} at {level(claim.threshold or 0)}."
        else:
            text = f"{opening} miscalibrated: its risks are {_faults(claim)}."
        yield Paragraph(text, "warning")
    if others := groups[_MOST_GROUPS:]:
        names = first_few(map(str, others), 4 * _MOST_GROUPS)
        yield Paragraph(f"There are such faults too where `{column}` is {names}.", "warning")
