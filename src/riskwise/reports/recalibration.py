"""A recalibration as text, tables and a figure."""

from collections.abc import Iterator, Sequence
from functools import partial

from riskwise.measures.catalogue import MEASURES as CATALOGUE
from riskwise.models.kinds.column import ColumnModel
from riskwise.models.kinds.recalibrated import RecalibratedModel
from riskwise.reports.document import Block, Document, Paragraph, Section, Table, closing
from riskwise.reports.evaluation import story
from riskwise.reports.evaluation.captions import AtHorizon, composed, side_by_side
from riskwise.reports.manuscript import participants, tripod
from riskwise.reports.manuscript.equation import equation_section
from riskwise.reports.manuscript.intervals import interval_methods
from riskwise.reports.manuscript.methods import POOLED_BY_RUBIN, left_out
from riskwise.reports.manuscript.paper import Heading, paper, structured
from riskwise.reports.numbers import ABSENT, decimal, percent, significant, with_interval
from riskwise.reports.plots.curves import calibration_of
from riskwise.reports.summary import counts_sentence
from riskwise.reports.times import heading, within
from riskwise.reports.verdict_on_decisions import quoted
from riskwise.rows import Row, select
from riskwise.validation.performance import Performance
from riskwise.validation.study import Study
from riskwise.version import __version__

BEFORE, AFTER = "before", "after"
MEASURES = ("mean_risk", "oe_ratio", "calibration_intercept", "calibration_slope", "ici", "brier")

_TITLE = "Recalibration"
_SCALES = {"logit": "log odds", "cloglog": "log(-log(1 - risk))"}
_KAPLAN_MEIER = "the Kaplan-Meier method (Kaplan and Meier 1958)"
_APPARENT = (
    "The update was fitted to these people, so the figures after it flatter the model and have no "
    "intervals. Only other people can validate it."
)


def summary(
    study: Study, link: str, rows: Sequence[Row], notes: Sequence[str], saved: str
) -> Document:
    counts = [Paragraph(counts_sentence(part)) for part in study.parts]
    tables = [_update(study, link, rows), _calibration(study, rows)]
    return Document(_TITLE, [*counts, *tables, *closing(notes, saved)])


def document(
    study: Study, model: RecalibratedModel | ColumnModel, rows: Sequence[Row], notes: Sequence[str]
) -> Document:
    who, part = story.participants(study), story.longest(study)
    described, more_on_people = participants.of_study(study, who)
    each = [_figure(part) for part in study.parts]
    figure, left_over = side_by_side(each)
    findings = _findings(part, select(rows, horizon=part.horizon))
    updating: list[Block] = [
        Paragraph(findings),
        _update(study, model.link, rows),
        _calibration(study, rows),
    ]
    answers = {
        **tripod.OF_ANY_STUDY,
        "12e": ("Methods", "Why these measures"),
        "12f": ("Methods", "Why the model needed updating"),
    }
    aim = "turn a score into" if study.plan.scores else "update a model's"
    overview = structured(
        objective=f"To {aim} risks of {story.outcome(study)} in this population.",
        participants=who,
        results=findings,
        conclusions="The updated model fits these people by construction. It must be validated in "
        "others before it is used.",
    )
    return paper(
        _TITLE,
        summary=list(overview),
        methods=_methods(study, model.link, rows),
        results=[described, Section("The update", [*updating, figure], {"23a": "", "24": ""})],
        supplement=[
            equation_section(model, ()),
            Section("Calibration at the other horizons", left_over),
            more_on_people,
        ],
        notes=notes,
        checklist=tripod.Checklist(answers, ("evaluation",)),
        unprinted=each,
    )


def _findings(part: Performance, rows: Sequence[Row]) -> str:
    def told(measure: str, **keys: str) -> str:
        return with_interval(next(iter(select(rows, measure=measure, **keys)), None), significant)

    slope, when = told("recalibration_slope"), within(part.cohort, part.horizon)
    steeper = "" if slope == ABSENT else f" and a slope of {slope}"
    before = (
        f"Before the update, the ratio of observed to expected risk{when} was "
        f"{told('oe_ratio', model=BEFORE)} and the calibration slope was "
        f"{told('calibration_slope', model=BEFORE)}. "
    )
    update = f"The update has a shift of {told('recalibration_shift')}{steeper}."
    return before * (BEFORE in part.risk_models) + update


def _update(study: Study, link: str, rows: Sequence[Row]) -> Table:
    score = study.plan.scores.get(BEFORE)
    rule = f"On the scale of {_SCALES[link]}, new = shift + slope × old"
    if score:
        rule = f"The risk follows from {_SCALES[link]} = shift + slope × `{score.column}`"
    spell = significant if score else decimal

    def line(horizon: float | None) -> list[str]:
        (shift,) = select(rows, measure="recalibration_shift", horizon=horizon)
        slope = select(rows, measure="recalibration_slope", horizon=horizon)
        name = heading(study.cohort, horizon) if horizon else "Estimate"
        return [name, with_interval(shift), with_interval(slope[0], spell) if slope else "1"]

    return Table(
        "The update",
        ["", "Shift (95% CI)", "Slope (95% CI)"],
        list(map(line, study.plan.horizons)),
        note=f"{rule}.",
    )


def _calibration(study: Study, rows: Sequence[Row]) -> Table:
    def cell(measure: str, model: str, horizon: float | None) -> str:
        row = next(iter(select(rows, measure=measure, model=model, horizon=horizon)), None)
        return with_interval(row, percent if measure == "mean_risk" else decimal)

    models, headings = study.parts[0].risk_models, {BEFORE: "Before (95% CI)", AFTER: "After"}
    lines: list[list[str]] = []
    for at in study.plan.horizons:
        lines += [[heading(study.cohort, at)]] if study.parts[1:] else []
        lines += ([CATALOGUE[n].label, *(cell(n, m, at) for m in models)] for n in MEASURES)
    return Table("Calibration", ["", *(headings[m] for m in models)], lines, note=_APPARENT)


def _figure(part: Performance) -> AtHorizon:
    return composed(
        part,
        "calibration",
        "Observed against predicted risk. Each panel has a smooth "
        "curve and tenths of risk, with 95% intervals that take the risks as given.",
        [partial(calibration_of, part, model) for model in part.risk_models],
    )


def _methods(study: Study, link: str, rows: Sequence[Row]) -> Iterator[str]:
    spec, censoring = study.cohort.spec, study.plan.censoring
    sample = f" from {spec.sampling.title}" if spec.sampling.title else ""
    old = "scores" if study.plan.scores else "risks"
    subject = f"the {old} in {quoted(study.risk_columns)}," if study.risk_columns else "the model"
    yield (
        f"We recalibrated {subject} in {study.parts[0].counts.people:,.0f} "
        f"{study.cohort.flow.noun}{sample}, with riskwise {__version__}."
    )
    yield from participants.landmarking(spec.landmarks)
    yield from left_out(study.cohort.flow)
    yield from study.parts[0].replicates.methods
    if imputations := study.parts[0].replicates.imputations:
        yield f"The updates in {imputations} imputed data sets were {POOLED_BY_RUBIN}"
    yield Heading("Updating")
    both = select(rows, measure="recalibration_slope")
    what = "A shift and a slope were" if both else "With the slope held at 1, a shift was"
    yield f"{what} estimated on the scale of {_SCALES[link]},"
    if spec.outcome.time is None:
        yield f"by logistic regression on the old {old} (Cox 1958)."
    else:
        yield "at each horizon, so that the mean risk equalled the observed risk."
        if both:
            yield f"The slope left no trend in the errors, weighted for censoring, across {old}."
        for part in study.parts:
            terms = f"`{censoring.text}`" if censoring else f"the {old}"
            source = f"a Cox model (Cox 1972) on {terms}" if part.adjusted else _KAPLAN_MEIER
            yield f"At horizon {part.horizon:g}, censoring weights came from {source}."
        if study.cohort.events.causes[1:]:
            yield "People with a competing event were non-cases."
    yield Heading("Inference")
    yield "Intervals are 95%, from influence functions that allow for any weights and design."
    yield from interval_methods(rows)
    yield "Calibration after the update is apparent: it was measured in the same people."
