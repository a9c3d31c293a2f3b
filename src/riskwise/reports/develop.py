"""What `develop` says besides the evaluation of its out-of-sample risks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from riskwise.reports import effects, refits, verdict
from riskwise.reports import summary as evaluation_summary
from riskwise.reports.document import Block, Document, Paragraph, Section, closing
from riskwise.reports.measure_tables import cell
from riskwise.reports.numbers import decimal, level, people, percent, places
from riskwise.rows import select
from riskwise.validation.contenders import MODEL
from riskwise.validation.development import LEAST_SHRINKAGE, Development, DevelopmentClaim
from riskwise.words import first_few

_MOST_GROUPS = 6  # that a sentence lists


def statements(made: Development) -> list[Paragraph]:
    return [*verdict.of_study(made.contest.validation.study), *_verdict(made)]


def summary(made: Development, notes: Sequence[str], saved: str) -> Document:
    contest, study = made.contest, made.contest.validation.study
    detail: list[Block] = [t for h in study.plan.horizons for t in refits.optimism(contest, h)]
    detail += refits.fitted(contest, MODEL, drawn=False) if made.fit else ()
    detail += effects.in_brief(made.fit) if made.fit else ()
    found = evaluation_summary.of_study(study, notes, _lead(made), detail)
    return replace(found, blocks=[*found.blocks, *closing((), saved)])


def document(made: Development, notes: Sequence[str]) -> Document:
    from riskwise.reports.evaluation import report as evaluation
    from riskwise.reports.evaluation import story

    contest, study = made.contest, made.contest.validation.study
    items = {"22": "The model file, and the terms of its use", "15": "Why these thresholds"}
    model, detail = list[Section](), [_equation(made)]
    if made.fit:
        (shown, rest), fitted = effects.sections(made.fit), list(refits.fitted(contest, MODEL))
        model.append(Section("The model", shown or fitted, items))
        detail.append(Section("More on the model", [*(fitted if shown else ()), *rest]))
    for horizon in study.plan.horizons:
        title = "Optimism and instability" + (f" at {horizon:g}" if study.parts[1:] else "")
        blocks: list[Block] = [
            *refits.optimism(contest, horizon),
            refits.instability_figure(contest, horizon),
        ]
        size = {"10": "How the size came about"} if made.needed is not None else {}
        detail.append(Section(title, blocks, size))
    verb = "Revision" if contest.contenders.saved else "Development"
    how = "validation" if refits.is_external(contest) else "internal validation"
    return evaluation.document(
        study,
        notes,
        lead=_lead(made),
        model=model,
        detail=detail,
        fitting=list(_methods(made)),
        title=f"{verb} and {how} of a model for {story.outcome(study)}",
        objective=f"To model the risk of {story.outcome(study)}, and to estimate how well that "
        "model will do in new people.",
    )


def _equation(made: Development) -> Section:
    """A revised model's is in terms of the old model's score."""
    from riskwise.reports.manuscript.equation import equation_section

    contenders = made.contest.contenders
    if not (contenders.saved and made.fit):
        return equation_section(made.model, contenders.horizons)
    section, longest = equation_section(made.fit.model, contenders.horizons), contenders.longest
    score = "ln(p / (1 − p))" if longest is None else "ln(−ln(1 − p))"
    within = "" if longest is None else f" at the horizon of {longest:g}"
    meaning = Paragraph(f"The score `old` is {score}, where p is the old model's risk{within}.")
    return replace(section, blocks=[meaning, *section.blocks])


def _lead(made: Development) -> list[Paragraph]:
    return [*_verdict(made), Paragraph(refits.where_judged(made.contest))]


def _verdict(made: Development) -> Iterator[Paragraph]:
    if sentences := [text for claim in made.claims if (text := _about_the_fit(claim, made))]:
        yield Paragraph(" ".join(sentences), "verdict")
    horizons = made.contest.contenders.horizons
    for horizon in horizons:
        claims = [claim for claim in made.claims if claim.horizon == horizon]
        sentences = [*_instability(claims), *(_evpi(c) for c in claims if c.claim == "evpi")]
        if sentences:
            opening = [f"Horizon {horizon:g}."] if horizons[1:] else []
            yield Paragraph(" ".join([*opening, *sentences]), "verdict")


def _about_the_fit(claim: DevelopmentClaim, made: Development) -> str | None:
    size, estimate = people(made.cohort.design.people), claim.estimate or 0
    if claim.claim == "too_small" and claim.reason:
        return f"The sample of {size} is too small: {claim.reason}."
    if made.needed and claim.claim in ("too_small", "large_enough"):
        return (
            f"The sample of {size} is {claim.claim.replace('_', ' ')} for these terms: Riley's "
            f"criteria ask for {people(made.needed.overfitting)} to limit overfitting, and "
            f"{people(made.needed.overall_risk)} to estimate the overall risk."
        )
    if claim.claim == "not_overfitted":
        return (
            "The model is not overfitted: its own slope in new people is about "
            f"{decimal(estimate, 2)}."
        )
    if claim.claim != "overfitted":
        return None
    if claim.evidence[0].measure != "shrinkage":
        return f"The model is overfitted: its slope in new people is {cell(claim.evidence[0])}."
    return (
        f"The model is overfitted: its own slope in new people is about {decimal(estimate, 2)}, so "
        f"its effects need shrinking by {percent(1 - estimate, 0)}."
    )


def _instability(claims: Sequence[DevelopmentClaim]) -> Iterator[str]:
    moved = [claim for claim in claims if claim.claim == "instability"]
    for claim in (claim for claim in moved if claim.group is None):
        across = "".join(
            f"; {percent(row.estimate)} of people would cross {level(row.threshold or 0)}"
            for row in claim.evidence[1:]
        )
        yield (
            f"With another sample, a person's risk would move by {_points(claim)} points on "
            f"average{across}."
        )
    groups = sorted((c for c in moved if c.group), key=lambda claim: -(claim.estimate or 0))
    if groups:
        each = (f"{_points(claim)} in `{claim.group}`" for claim in groups)
        yield f"By group, the points are {first_few(each, _MOST_GROUPS)}."


def _points(claim: DevelopmentClaim) -> str:
    points = 100 * (claim.estimate or 0)
    return decimal(points, places(points, 1))


def _evpi(claim: DevelopmentClaim) -> str:
    gain = 1000 * (claim.estimate or 0)
    return (
        f"At {level(claim.threshold or 0)}, a larger study could be expected to gain at most "
        f"{decimal(gain, places(gain, 1))} net cases per 1,000 people with these terms."
    )


def _methods(made: Development) -> Iterator[str]:
    contest = made.contest
    yield from refits.methods(contest)
    yield from effects.methods(made.fit) if made.fit else ()
    if made.needed is not None:
        yield (
            "The sample was set against the size needed for a shrinkage of at least "
            f"{LEAST_SHRINKAGE:g}, an optimism in Nagelkerke's R² of at most 0.05 and an overall "
            "risk to within 0.05 (Riley et al. 2019), at the adjusted R² of all the candidate "
            "terms."
        )
    yield from refits.validation_methods(contest)
    if select(contest.rows, measure="shrinkage"):
        yield (
            "The model's own slope is the mean coefficient of those refits' linear predictors in "
            "the original data, by its own likelihood."
        )
    if made.fit and not made.fit.has_intervals:
        yield (
            "The coefficients have no intervals or p-values, as the usual ones do not hold after "
            "shrinkage or selection. A person's risk has its interval from the refits."
        )
    if select(made.rows, measure="evpi"):
        yield (
            "The expected value of perfect information took each refit as a draw of the correct "
            "model (Sadatsafavi et al. 2022)."
        )
