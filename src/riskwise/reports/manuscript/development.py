"""What a manuscript needs around a fitted model: participants, methods and the checklist."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from riskwise.data.characteristics import Characteristics
from riskwise.data.flow import Flow
from riskwise.data.meanings import Meaning
from riskwise.models.base import Model
from riskwise.models.effects.explanation import MEASURES
from riskwise.models.fittable import Fit
from riskwise.models.kinds.imputed import ImputedModel
from riskwise.models.spec import ModelSpec
from riskwise.reports import effects
from riskwise.reports.document import Document, Paragraph, Section, Table
from riskwise.reports.fit import is_panel, largest_effects, shortened
from riskwise.reports.manuscript import participants, tripod
from riskwise.reports.manuscript.equation import equation_section
from riskwise.reports.manuscript.methods import POOLED_BY_RUBIN, left_out
from riskwise.reports.manuscript.paper import Heading, paper, structured
from riskwise.reports.numbers import people, significant
from riskwise.rows import Row, select
from riskwise.version import __version__
from riskwise.words import first_few, listing

_MOST_NAMED, _MOST_TABLES = 12, 3
_INTERVALS = {
    "wald": "Wald interval",
    "log-wald": "Wald interval on the log scale",
    "logit-wald": "Wald interval on the logit scale",
    "log-log": "Wald interval on the complementary log-log scale",
}
_TESTS = {
    "proportional_hazards": "Proportional hazards were checked by a score test (Grambsch and "
    "Therneau 1994).",
    "gray_test": "Groups were compared by Gray's test (Gray 1988).",
}


@dataclass(frozen=True)
class Development:
    """How a model came to be."""

    spec: ModelSpec
    fit: Fit
    flow: Flow
    characteristics: Callable[[], Characteristics] | None
    meanings: Sequence[Meaning]


def document(fitted: Document, made: Development, notes: Sequence[str]) -> Document:
    """`fitted` is an overview, and then the model's tables and figures."""
    model, rows = made.fit.model, made.fit.rows
    outcomes, found = _outcomes(made, model, rows), made.characteristics and made.characteristics()
    unlisted = _unlisted(made)
    own, *competing = (row.estimate for row in select(rows, measure="events"))
    who = f"{people(made.flow.analysed)} {made.flow.noun}, of whom {people(own)} had the event"
    who += f" and {people(sum(competing))} a competing event." if competing else "."
    described, more_on_people = participants.sections(
        who,
        participants.flow_table(made.flow, {"Outcome": outcomes}),
        replace(found, columns=tuple(n for n in found.columns if n not in unlisted))
        if found
        else None,
        model.labels,
        [one for one in made.meanings if one.name not in unlisted],
    )
    shown, more_on_the_model = model_sections(fitted, made)
    answers = {
        **tripod.OF_ANY_STUDY,
        **tripod.OF_FITTING,
        "12c": ("Methods", "Why this model, and its internal validation"),
    }
    predictors = first_few(
        map(model.labels.name, model.columns if model.encodings else ()), _MOST_NAMED
    )
    outcome = model.scope.outcome or "the outcome"
    methods = (
        *_data(made, model),
        *(Heading("Model"), *_model(made.spec, model), *made.fit.methods),
        *(Heading("Inference"), *_inference(made.fit)),
    )
    summary = structured(
        objective=f"To model the risk of {outcome}{f' from {predictors}' if predictors else ''}.",
        participants=who,
        methods=f"{fitted.title}.",
        results=" ".join(b.text for b in shown[0].blocks[1:] if isinstance(b, Paragraph)),
        conclusions="The model has not been validated: these results say how it fits the people "
        "from whom it was made, and not how well it predicts for others.",
    )
    return paper(
        fitted.title,
        summary=list(summary),
        methods=methods,
        results=[described, *shown, equation_section(made.fit.model, made.spec.horizons)],
        supplement=[*more_on_the_model, more_on_people],
        notes=notes,
        checklist=tripod.Checklist(answers, ("development",)),
    )


def model_sections(fitted: Document, made: Development) -> tuple[list[Section], list[Section]]:
    """For the results, and for the supplement."""
    results, rest = effects.sections(made.fit)
    further = [b for b in fitted.blocks if isinstance(b, Table)][0 if results else _MOST_TABLES :]
    shown = [block for block in fitted.blocks if block not in further]
    shown, more = [*shown, *results], [*further, *rest]
    whole = {"22": "The model file, and the terms of its use"}
    return [Section("The model", shown, whole)], [Section("More on the model", more)]


def _unlisted(made: Development) -> set[str]:
    """The columns of a panel, but for those of its unpenalised terms and its largest effects."""
    if not is_panel(made.fit.rows):
        return set()
    unlisted, shown = set[str](), {row.term for row in largest_effects(made.fit.rows)}
    for encoding in made.fit.model.encodings:
        formula, terms = encoding.parsed, dict(zip(encoding.names, encoding.term_of, strict=True))
        kept = made.spec.shrinkage.free_terms(formula) | {terms[n] for n in terms.keys() & shown}
        used = (
            term for name, term in zip(formula.terms, formula.products, strict=True) if name in kept
        )
        listed = {name for term in used for factor in term for name in factor.columns}
        unlisted |= set(formula.columns) - listed - set(formula.strata)
    return unlisted


def _outcomes(made: Development, model: Model, rows: Sequence[Row]) -> dict[str, float]:
    own, *competing = select(rows, measure="events")
    seen = {"Cases": own.estimate}
    seen |= {f"Competing event {row.cause}": row.estimate for row in competing}
    rest = "Non-cases" if model.clock == "none" else "No event seen"
    return {**seen, rest: made.flow.analysed - sum(seen.values())}


def _data(made: Development, model: Model) -> Iterator[str]:
    spec, outcome, sampling = made.spec, made.spec.cohort.outcome, made.spec.cohort.sampling
    yield f"We analysed {people(made.flow.analysed)} {made.flow.noun}, with riskwise {__version__}."
    yield from participants.landmarking(spec.cohort.landmarks)
    yield from left_out(made.flow)
    if isinstance(model, ImputedModel):
        imputations = f"each of {len(model.fits)} imputed data sets"
        yield f"The model was fitted to {imputations}, and the results were {POOLED_BY_RUBIN}"
    if model.causes:
        yield f"The event was `{outcome.event}` = {model.causes[0]}."
    if outcome.time:
        entry = f"from column `{outcome.entry}` " if outcome.entry else ""
        yield f"Follow-up ran {entry}to the time in column `{outcome.time}`."
    if spec.horizons:
        horizons = listing(f"{horizon:g}" for horizon in spec.horizons)
        yield (
            f"Risk was modelled at {horizons}."
            if spec.ended_at is None
            else f"Follow-up was ended after {horizons}."
        )
    if sampling.title:
        columns = [f"`{name}`" for name in (*sampling.columns, *sampling.identifiers)]
        given = f", described by {listing(columns)}" if columns else ""
        yield f"The data were {sampling.title}{given}."


def _model(spec: ModelSpec, model: Model) -> Iterator[str]:
    kind = spec.kind
    source = f" ({kind.citation})" if kind.citation else ""
    yield f"The method was: {kind.title.partition(' (')[0]}{source}."
    if spec.has_formula:
        yield f"The formula was `{shortened(spec.formula.text)}`."
    knots = {name: at for encoding in model.encodings for name, at in encoding.knots.items()}
    for name, places in knots.items():
        at = listing(map(significant, places))
        yield f"The restricted cubic spline `{name}` had knots at {at}."
    if kind.takes.each_cause and model.causes[1:]:
        yield "One hazard was fitted for each cause, and absolute risk combines them."
    for code, formula in spec.cause_formulas.items():
        yield f"Competing event {code} had the formula `{shortened(formula.text)}`."
    yield from kind.methods(spec)


def _inference(fit: Fit) -> Iterator[str]:
    rows = fit.rows
    if any(row.interval == "profile" for row in rows):
        yield (
            "Coefficients have 95% limits and p-values from the profile of the penalised "
            "likelihood. Any intercept, and each person's risk, has a Wald interval."
        )
    elif any(row.se is not None for row in select(rows, measure="coefficient")):
        errors = "model-based" if fit.model_based else "sandwich"
        yield f"Coefficients have 95% Wald intervals and p-values, from {errors} standard errors."
    yield from effects.methods(fit)
    told = ("coefficient", fit.ratio, *MEASURES)
    others = {r.measure: r.interval for r in rows if r.measure not in told}
    for measure, method in others.items():
        if method:
            name = measure.replace("_", " ")
            yield f"Each {name} has a 95% {_INTERVALS.get(method, f'{method} interval')}."
    if freedom := sorted({round(row.interval_df) for row in rows if row.interval_df}):
        span = f"{freedom[0]:,}" + (f" to {freedom[-1]:,}" if freedom[1:] else "")
        normal = any(row.interval and not row.interval_df for row in rows)
        yield (
            f"{'Some of these' if normal else 'These'} use Student's t on {span} degrees of "
            "freedom."
        )
    yield from (text for measure, text in _TESTS.items() if select(rows, measure=measure))
    yield "The model's performance was not assessed in this analysis."
