"""What a manuscript needs around a fitted model: participants, methods and the checklist."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from riskwise.data.characteristics import Characteristics
from riskwise.data.flow import Flow
from riskwise.models.base import Model, Spec
from riskwise.models.kinds.imputed import ImputedModel
from riskwise.reports.document import Document, Section
from riskwise.reports.manuscript import participants, tripod
from riskwise.reports.manuscript.methods import POOLED_BY_RUBIN, left_out
from riskwise.reports.manuscript.references import methods_section
from riskwise.reports.numbers import people, significant
from riskwise.rows import Row, select
from riskwise.specs import flag
from riskwise.version import __version__
from riskwise.words import listing

_SAMPLING = ("weight", "strata", "cluster", "prevalence", "subcohort", "cohort_size", "matched_set")
_TESTS = {
    "proportional_hazards": "Proportional hazards were checked by a score test (Grambsch and "
    "Therneau 1994).",
    "gray_test": "Groups were compared by Gray's test (Gray 1988).",
}


@dataclass(frozen=True)
class Development:
    """How a model came to be."""

    spec: Spec
    flow: Flow
    characteristics: Callable[[], Characteristics] | None
    methods: tuple[str, ...] = ()  # what the data decided in the fit


def document(summary: Document, made: Development, model: Model, rows: Sequence[Row]) -> Document:
    overview, *results = summary.blocks
    people_tables = [participants.flow_table(made.flow, {"Outcome": _outcomes(made, model, rows)})]
    answers = {
        **tripod.OF_ANY_STUDY,
        **tripod.OF_FITTING,
        "12c": ("Methods", "Why this model; internal validation, as from riskwise compare"),
        "22": ("The model", "The model file from --save, and the terms of its use"),
    }
    if made.characteristics:
        people_tables += participants.characteristics(made.characteristics())
        answers |= tripod.OF_CHARACTERISTICS
    paragraphs = (
        _data(made, model),
        (*_model(made.spec, model), *made.methods),
        _inference(made.spec, rows, model.df),
    )
    return Document(
        summary.title,
        [
            overview,
            Section("The model", results),
            Section("Participants", people_tables),
            methods_section(map(" ".join, paragraphs)),
            tripod.checklist(answers, "development"),
        ],
    )


def _outcomes(made: Development, model: Model, rows: Sequence[Row]) -> dict[str, float]:
    own, *competing = select(rows, measure="events")
    seen = {"Cases": own.estimate}
    seen |= {f"Competing event {row.cause}": row.estimate for row in competing}
    rest = "Non-cases" if model.clock == "none" else "No event seen"
    return {**seen, rest: made.flow.analysed - sum(seen.values())}


def _data(made: Development, model: Model) -> Iterator[str]:
    spec, options = made.spec, made.spec.options
    yield f"We analysed {people(made.flow.analysed)} people, with riskwise {__version__}."
    yield from left_out(made.flow)
    if isinstance(model, ImputedModel):
        imputations = f"each of {len(model.fits)} imputed data sets"
        yield f"The model was fitted to {imputations}, and the results were {POOLED_BY_RUBIN}"
    if "event" in options and model.causes:
        yield f"The event was `{options['event']}` = {model.causes[0]}."
    if "time" in options:
        entry = f"from column `{options['entry']}` " if "entry" in options else ""
        yield f"Follow-up ran {entry}to the time in column `{options['time']}`."
    if spec.horizons:
        horizons = listing(f"{horizon:g}" for horizon in spec.horizons)
        yield (
            f"Risk was modelled at {horizons}."
            if spec.ended_at is None
            else f"Follow-up was ended after {horizons}."
        )
    if design := [f"`{flag(name)} {options[name]}`" for name in _SAMPLING if name in options]:
        yield f"The sampling design was given by {listing(design)}."


def _model(spec: Spec, model: Model) -> Iterator[str]:
    kind, options = spec.kind, spec.options
    source = f" ({kind.citation})" if kind.citation else ""
    yield f"The method was: {kind.title.partition(' (')[0]}{source}."
    if "formula" in options:
        yield f"The formula was `{spec.formula.text}`, with no selection of terms and no shrinkage."
    knots = {name: at for encoding in model.encodings for name, at in encoding.knots.items()}
    for name, places in knots.items():
        at = listing(map(significant, places))
        yield f"The restricted cubic spline `{name}` had knots at {at}."
    if "cause_formula" in kind.supports and model.causes[1:]:
        yield "One hazard was fitted for each cause, and absolute risk combines them."
    for code, formula in spec.cause_formulas.items():
        yield f"Competing event {code} had the formula `{formula.text}`."
    yield from kind.methods(spec)


def _inference(spec: Spec, rows: Sequence[Row], df: float) -> Iterator[str]:
    if select(rows, measure="coefficient"):
        errors = "model-based" if spec.has_model_based_errors else "sandwich"
        yield f"Coefficients have 95% Wald intervals and p-values, from {errors} standard errors."
        if errors == "sandwich" and df < math.inf:
            yield f"These use Student's t on {df:g} degrees of freedom."
    yield from (text for measure, text in _TESTS.items() if select(rows, measure=measure))
    yield "The model's performance was not assessed in this analysis."
