"""A validation study in sentences, for its summary and its results."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from riskwise.reports import verdict
from riskwise.reports.document import Paragraph
from riskwise.reports.measure_tables import cell
from riskwise.reports.numbers import people, percent, with_interval
from riskwise.reports.summary import apparent_for
from riskwise.reports.times import heading, span_in, within
from riskwise.validation.performance import Performance
from riskwise.validation.study import Study
from riskwise.words import listing

_LONGEST_TITLE = 70
_HEADLINE = {
    "auc": "the AUC",
    "oe_ratio": "the ratio of observed to expected risk",
    "calibration_slope": "the calibration slope",
}
_FAULTS = ("miscalibrated", "harmful", "withheld")


def title(part: Performance) -> str:
    *others, last = _named(part.models)
    if part.plan.categories:
        return f"Reclassification from {others[0]} to {last}"
    if part.replicates.apparent >= set(part.models):
        return f"Apparent performance of {listing([*others, last])}"
    if not others:
        return f"Validation of {last}"
    named = f"Comparison of {listing([*others, last])}"
    return named if len(named) <= _LONGEST_TITLE else f"Comparison of {len(others) + 1} models"


def outcome(study: Study) -> str:
    """Death within 5 years."""
    return f"{study.cohort.event_name()}{within(study.cohort, *study.plan.horizons)}"


def objective(study: Study) -> str:
    models = _named(study.parts[0].models)
    verb = "compare" if models[1:] else "validate"
    return f"To {verb} {listing(models)} for predicting {outcome(study)}."


def participants(study: Study) -> str:
    """With their outcomes at the longest horizon."""
    part, cohort = longest(study), study.cohort
    counts, sample = part.counts, cohort.spec.sampling.title
    text = f"{people(counts.people)} {cohort.flow.noun}" + (f" in {sample}" if sample else "")
    text += f", after {people(cohort.flow.lost)} were left out" if cohort.flow.lost else ""
    seen = [f"{people(counts.cases)} had the event"]
    seen += [f"{people(counts.competing)} had a competing event"] * bool(cohort.events.causes[1:])
    seen += [f"{people(counts.censored)} were censored"] * bool(part.horizon)
    when = within(cohort, part.horizon)
    text += f". {when[1].upper()}{when[2:]}, " if when else ". Of these, "
    risk = part.get("observed_risk")
    observed = f" The observed risk was {with_interval(risk, percent)}." if risk else ""
    return f"{text}{listing(seen)}.{observed}"


def headline(study: Study, models: Sequence[str]) -> str:
    """Discrimination and calibration at the longest horizon."""
    part = longest(study)

    def sentences() -> Iterator[str]:
        for model in models:
            rows = {name: part.get(measure, model=model) for measure, name in _HEADLINE.items()}
            if told := [f"{name} was {cell(row)}" for name, row in rows.items() if row]:
                yield f"For `{model}`, {listing(told)}."

    if not (text := " ".join(sentences())):
        return ""
    at = f" at {span_in(study.cohort, part.horizon)}" if study.parts[1:] else ""
    return f"{text} These are estimates{at} with 95% intervals{apparent_for(part)}."


def conclusions(study: Study) -> list[Paragraph]:
    """The verdict at the longest horizon, and a pointer to any fault at another."""
    if study.no_verdict:
        return [Paragraph(f"There is no verdict: {study.no_verdict}.", "warning", "Conclusions.")]
    part = longest(study)
    opening, *rest = verdict.at_horizon(part, study)
    lead = f"Conclusions at {span_in(study.cohort, part.horizon)}." if study.parts[1:] else ""
    faulty = {claim.horizon for claim in study.claims if claim.claim in _FAULTS} - {part.horizon}
    if others := [horizon for horizon in study.plan.horizons if horizon in faulty]:
        text = f"There are faults or doubts at {span_in(study.cohort, *others)}: see the Results."
        rest.append(Paragraph(text, "warning"))
    return [replace(opening, lead=lead or "Conclusions."), *rest]


def at_other_horizons(study: Study) -> Iterator[Paragraph]:
    for part in () if study.no_verdict else study.parts:
        if part is not longest(study):
            text = " ".join(statement.text for statement in verdict.at_horizon(part, study))
            yield Paragraph(text, lead=f"{heading(study.cohort, part.horizon)}.")


def longest(study: Study) -> Performance:
    return max(study.parts, key=lambda part: part.horizon or 0)


def _named(models: Iterable[str]) -> list[str]:
    return [f"`{model}`" for model in models]
