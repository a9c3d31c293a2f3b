"""What `compare` says besides the evaluation of its out-of-sample risks."""

from collections.abc import Iterator, Sequence
from functools import partial

from riskwise.reports import summary as evaluation_summary
from riskwise.reports import verdict
from riskwise.reports.document import Block, Document, Figure, Paragraph, Section, Table
from riskwise.reports.fit import coefficient_tables
from riskwise.reports.measure_tables import NRI_LABELS, cell, label
from riskwise.reports.numbers import decimal, level, p_is, percent
from riskwise.rows import Row, find, select
from riskwise.runtime.provenance import Call
from riskwise.validation import reclassification
from riskwise.validation.comparison import (
    APPARENT,
    BOOTSTRAP,
    NOISE,
    NOISE_APPARENT,
    Contest,
    Procedure,
)
from riskwise.validation.study import Study
from riskwise.words import listing

_SIDE_BY_SIDE = ("calibration_slope", "auc", "scaled_brier", "net_benefit")
_TESTS = {"likelihood_ratio": "likelihood ratio", "robust_wald": "robust Wald"}
_point = partial(cell, interval=False)


def statements(study: Study, contest: Contest) -> list[Paragraph]:
    return [*verdict.of_study(study), _about_the_test(contest)]


def summary(study: Study, contest: Contest, notes: Sequence[str]) -> Document:
    detail: list[Block] = []
    for horizon in study.horizons:
        detail += [*_optimism(study, contest, horizon), *_noise(study, contest, horizon)]
        detail += [*_about_markers(contest, horizon), _about_instability(study, contest, horizon)]
    return evaluation_summary.of_study(study, notes, _lead(study, contest), detail)


def document(study: Study, contest: Contest, notes: Sequence[str], call: Call | None) -> Document:
    from riskwise.reports.evaluation import report as evaluation
    from riskwise.reports.plots import comparison as figures

    detail: list[Block] = []
    for horizon in study.horizons:
        name = "" if len(study.horizons) == 1 else f"-{horizon:g}"
        blocks: list[Block] = [
            *_optimism(study, contest, horizon),
            *_noise(study, contest, horizon),
            _about_instability(study, contest, horizon),
            Figure(
                f"instability{name}",
                "How far risks move when the models are refitted, in groups of people by risk.",
                partial(figures.instability, contest, study.best(horizon)),
            ),
        ]
        if sentences := list(_about_markers(contest, horizon)):
            caption = "ROC curve of each new marker among people alike in the old predictors."
            draw = partial(figures.adjusted_roc, contest, horizon)
            blocks += [*sentences, Figure(f"adjusted-roc{name}", caption, draw)]
        title = "The fitted models" + (f" at horizon {horizon:g}" if name else "")
        detail.append(Section(title, blocks))
    if tables := list(_coefficients(contest)):
        detail.append(Section("Coefficients", tables))
    return evaluation.document(
        study,
        notes,
        call,
        lead=_lead(study, contest),
        detail=detail,
        methods=list(_methods(study, contest)),
    )


def _coefficients(contest: Contest) -> Iterator[Table]:
    for model, rows in contest.fits.items():
        people = select(rows, measure="n")[0].estimate
        title = f"Coefficients of `{model}` in all {people:,.0f} people"
        yield from coefficient_tables(rows, contest.ratio, {}, title)


def _lead(study: Study, contest: Contest) -> list[Block]:
    return [_about_the_test(contest), Paragraph(_where_judged(study, contest.procedure))]


def _about_the_test(contest: Contest) -> Paragraph:
    test = contest.test
    if test is None:
        why = "have no coefficients to test" if contest.procedure.nested else "are not nested"
        return Paragraph(f"The models {why}, so there is no test: judge by the intervals.")
    assert test.p is not None
    finding = "add" if test.p < 0.05 else "are not shown to add"
    return Paragraph(
        f"The terms of `{test.model}` {finding} information to `{test.versus}` "
        f"({_TESTS[test.measure]} χ² = {decimal(test.estimate, 1)} on {test.df:g} df, "
        f"{p_is(test.p)}). This is the only test: for nested models, no change in AUC, IDI or NRI "
        "is the same hypothesis, and the usual tests of those are not valid."
    )


def _where_judged(study: Study, procedure: Procedure) -> str:
    seen = (
        listing([f"`{model}`" for model in procedure.descriptions if model in study.apparent])
        if study.apparent
        else ""
    )
    if procedure.external and seen:
        return f"The figures are apparent for {seen}: the validation cohort took part in the fit."
    if procedure.external:
        return "The figures are from the validation cohort, which took no part in the fits."
    how = (
        f"leaving out each of {procedure.folds} centres in turn"
        if procedure.by_centre
        else f"{procedure.folds}-fold cross-validation"
    )
    how += f", repeated {procedure.repeats} times" if procedure.repeats > 1 else ""
    if seen:
        return (
            f"The figures are from {how}, but are apparent for {seen}, because the saved model "
            "was made from these same people."
        )
    return f"The figures are out of sample, by {how}; their intervals allow for the refitting."


def _methods(study: Study, contest: Contest) -> Iterator[str]:
    procedure = contest.procedure
    yield " ".join(f"Model `{k}`: {v}." for k, v in procedure.descriptions.items())
    yield from procedure.fitting
    if contest.test:
        cohort = "development" if procedure.external else "whole"
        yield (
            f"The added terms were tested once, by the {_TESTS[contest.test.measure]} test on the "
            f"{cohort} cohort (Pepe, Kerr, Longton and Wang 2013)."
        )
    yield _where_judged(study, procedure).replace("figures are", "measures were")
    if not procedure.external:
        rest = "" if procedure.by_centre else " For other measures only their level was made equal."
        yield (
            "For discrimination, the calibration slope and the calibration curve, each fold's "
            f"risks were mapped by quantile onto the folds' average distribution.{rest}"
        )
        yield (
            "Every step, the placing of knots included, was redone in each fold. Standard errors "
            f"came from {procedure.resamples} reruns of the cross-validation under random weights "
            f"(seed {procedure.seed}), and were never less than those that take the risks as given."
        )
    yield (
        f"Instability was measured over {procedure.resamples} refits under random weights (Riley "
        "and Collins 2023)."
    )
    if procedure.bootstraps:
        yield (
            "Bootstrap figures are the apparent ones less the mean optimism of refits to "
            f"{procedure.bootstraps} resamples, drawn with replacement as the design requires. A "
            "resample to which a model could not be fitted was replaced."
        )
    if select(contest.rows, measure="adjusted_auc"):
        yield (
            "Covariate-adjusted ROC curves took each marker, on a normalising scale estimated from "
            "its ranks, to be linear in the old predictors among non-cases (Janes and Pepe 2009)."
        )


def _optimism(study: Study, contest: Contest, horizon: float | None) -> Iterator[Table]:
    held_out = study.best(horizon)
    if contest.procedure.external and study.apparent >= set(held_out.models):
        return
    columns = {APPARENT: "Apparent"}
    if select(contest.rows, variant=BOOTSTRAP):
        columns[BOOTSTRAP] = "Bootstrap"

    def line(row: Row) -> list[str]:
        keys = {"model": row.model, "versus": row.versus, "threshold": row.threshold}
        others = (
            find(contest.rows, row.measure, horizon=horizon, variant=v, **keys) for v in columns
        )
        at = f"At {level(row.threshold)}: " if row.threshold else ""
        who = f"{row.model} − {row.versus}" if row.versus else str(row.model)
        values = map(_point, others)
        return [at + label(row.measure), who, *values, cell(row)]

    shown = (row for name in _SIDE_BY_SIDE for row in select(held_out.rows, measure=name))
    if lines := [line(row) for row in shown if row.model in held_out.models]:
        last = "Validation cohort" if contest.procedure.external else "Cross-validated"
        note = "Apparent figures judge a model on its own data, and so flatter it."
        last += evaluation_summary.apparent_for(study)
        yield Table("In and out of sample", ["", "", *columns.values(), last], lines, note, 2)


def _noise(study: Study, contest: Contest, horizon: float | None) -> Iterator[Table]:
    held_out = study.best(horizon)
    lines = []
    pair = {"model": "new", "versus": held_out.plan.rivals(held_out.models)["new"]}
    for name in reclassification.NRI:
        apparent, *noise = (
            find(contest.rows, name, horizon=horizon, variant=variant, **pair)
            for variant in (APPARENT, NOISE_APPARENT, NOISE)
        )
        if any(noise):
            real = find(held_out.rows, name, **pair)
            lines.append(
                [NRI_LABELS[name], _point(apparent), cell(noise[0]), _point(real), cell(noise[1])]
            )
    if lines:
        header = ["", "Apparent", "Noise, apparent", "Out of sample", "Noise, out of sample"]
        note = "Noise is the marker shuffled among people: its mean NRI, and the range of 95%."
        caption = f"The marker's NRI against `{pair['versus']}`, beside that of pure noise"
        yield Table(caption, header, lines, note)


def _about_markers(contest: Contest, horizon: float | None) -> Iterator[Paragraph]:
    for row in select(contest.rows, measure="adjusted_auc", horizon=horizon):
        low = " Low values go with high risk." if (row.upper or 1) < 0.5 else ""
        where = " in the development cohort" if contest.procedure.external else ""
        among = f"Among people{where} alike in the old predictors"
        yield Paragraph(f"{among}, `{row.term}` has AUC {cell(row)}.{low}")


def _about_instability(study: Study, contest: Contest, horizon: float | None) -> Paragraph:
    sentences = []
    for moved in select(contest.rows, measure="instability", horizon=horizon):
        if moved.estimate > 0:
            flips = select(
                contest.rows, measure="threshold_instability", horizon=horizon, model=moved.model
            )
            across = "".join(
                f"; {percent(row.estimate)} of people cross {level(row.threshold or 0)}"
                for row in flips
            )
            points = decimal(100 * moved.estimate, 1)
            sentences.append(
                f"a risk from `{moved.model}` moves by {points} points on average{across}"
            )
    return Paragraph(
        f"When the models are refitted, {'. And '.join(sentences) or 'no risk moves'}."
    )
