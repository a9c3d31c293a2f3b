"""A recalibration as text, tables and a figure."""

from collections.abc import Iterator, Sequence
from functools import partial

from riskwise.measures.catalogue import MEASURES as CATALOGUE
from riskwise.reports.document import Block, Document, Figure, Paragraph, Table, closing
from riskwise.reports.manuscript import participants
from riskwise.reports.manuscript.intervals import interval_methods
from riskwise.reports.manuscript.methods import left_out
from riskwise.reports.manuscript.references import methods_section
from riskwise.reports.numbers import decimal, percent, significant, with_interval
from riskwise.reports.plots.canvas import compose
from riskwise.reports.plots.curves import calibration_of
from riskwise.reports.summary import counts_sentence
from riskwise.reports.verdict_on_decisions import quoted
from riskwise.rows import Row, select
from riskwise.validation.performance import Performance
from riskwise.validation.study import Study
from riskwise.version import __version__

BEFORE, AFTER = "before", "after"
MEASURES = ("mean_risk", "oe_ratio", "calibration_intercept", "calibration_slope", "ici", "brier")

_TITLE = "Recalibration"
_SCALES = {"logit": "log odds", "cloglog": "log(-log(1 - risk))"}
_APPARENT = (
    "The update was fitted to these people, so the figures after it flatter the model and have no "
    "intervals. Only other people can validate it."
)


def summary(
    study: Study, link: str, rows: Sequence[Row], notes: Sequence[str], saved: str
) -> Document:
    blocks: list[Block] = []
    for part in study.parts:
        own = select(rows, horizon=part.horizon)
        blocks += [
            Paragraph(counts_sentence(part)),
            _update(part, link, own),
            _calibration(part, own),
        ]
    blocks += closing(notes, saved)
    return Document(_TITLE, blocks)


def document(
    study: Study, link: str, rows: Sequence[Row], notes: Sequence[str], saved: str
) -> Document:
    return Document(
        _TITLE,
        [
            *summary(study, link, rows, notes, saved).blocks,
            *(_figure(part, several=len(study.parts) > 1) for part in study.parts),
            participants.of_study(study),
            methods_section([" ".join(_methods(study, link, rows))]),
        ],
    )


def _update(part: Performance, link: str, rows: Sequence[Row]) -> Table:
    (shift,) = select(rows, measure="recalibration_shift")
    slope = select(rows, measure="recalibration_slope")
    score = part.plan.scores.get(BEFORE)
    rule = f"risk = shift + slope × `{score.column}`" if score else "new = shift + slope × old"
    spell = significant if score else decimal
    return Table(
        "The update",
        ["", "Estimate (95% CI)"],
        [
            ["Shift", with_interval(shift)],
            ["Slope", with_interval(slope[0], spell) if slope else "1"],
        ],
        note=f"On the scale of {_SCALES[link]}, {rule}.",
    )


def _calibration(part: Performance, rows: Sequence[Row]) -> Table:
    def cell(measure: str, model: str) -> str:
        row = next(iter(select(rows, measure=measure, model=model)), None)
        return with_interval(row, percent if measure == "mean_risk" else decimal)

    models, headings = part.risk_models, {BEFORE: "Before (95% CI)", AFTER: "After"}
    lines = [[CATALOGUE[name].label, *(cell(name, model) for model in models)] for name in MEASURES]
    return Table("Calibration", ["", *(headings[m] for m in models)], lines, note=_APPARENT)


def _figure(part: Performance, *, several: bool) -> Figure:
    at = "" if part.horizon is None else f" at horizon {part.horizon:g}"
    when = "after" if part.plan.scores else "before and after"
    return Figure(
        f"calibration-{part.horizon:g}" if several else "calibration",
        f"Observed against predicted risk{at}, {when} the update: a smooth curve and "
        "tenths of risk, with 95% intervals that take the risks as given.",
        partial(compose, [partial(calibration_of, part, model) for model in part.risk_models]),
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
            source = (
                f"a Cox model (Cox 1972) on {terms}" if part.adjusted else "the Kaplan-Meier method"
            )
            yield f"At horizon {part.horizon:g}, censoring weights came from {source}."
        if study.cohort.events.causes[1:]:
            yield "People with a competing event were non-cases."
    yield "Intervals are 95%, from influence functions that allow for any weights and design."
    yield from interval_methods(rows)
    yield "Calibration after the update is apparent: it was measured in the same people."
