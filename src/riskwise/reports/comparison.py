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
from riskwise.validation.comparison import Contest
from riskwise.validation.internal import APPARENT, BOOTSTRAP, NOISE, NOISE_APPARENT
from riskwise.validation.plan import NRI
from riskwise.words import listing

_SIDE_BY_SIDE = ("calibration_slope", "auc", "scaled_brier", "net_benefit")
_TESTS = {"likelihood_ratio": "likelihood ratio", "robust_wald": "robust Wald"}
_point = partial(cell, interval=False)


def statements(contest: Contest) -> list[Paragraph]:
    return [*verdict.of_study(contest.validation.study), _about_the_test(contest)]


def summary(contest: Contest, notes: Sequence[str]) -> Document:
    study = contest.validation.study
    detail: list[Block] = []
    for horizon in study.plan.horizons:
        detail += [*_optimism(contest, horizon), *_noise(contest, horizon)]
        detail += [*_about_markers(contest, horizon), _about_instability(contest, horizon)]
    return evaluation_summary.of_study(study, notes, _lead(contest), detail)


def document(contest: Contest, notes: Sequence[str]) -> Document:
    from riskwise.reports.evaluation import report as evaluation
    from riskwise.reports.plots import comparison as figures

    study = contest.validation.study
    detail: list[Section] = []
    for horizon in study.plan.horizons:
        name = "" if len(study.plan.horizons) == 1 else f"-{horizon:g}"
        blocks: list[Block] = [
            *_optimism(contest, horizon),
            *_noise(contest, horizon),
            _about_instability(contest, horizon),
            Figure(
                f"instability{name}",
                "How far risks move when the models are refitted, in groups of people by risk.",
                partial(figures.instability, contest, study.at(horizon)),
            ),
        ]
        if sentences := list(_about_markers(contest, horizon)):
            caption = "ROC curve of each new marker among people alike in the old predictors."
            draw = partial(figures.adjusted_roc, contest, horizon)
            blocks += [*sentences, Figure(f"adjusted-roc{name}", caption, draw)]
        title = "The fitted models" + (f" at horizon {horizon:g}" if name else "")
        detail.append(Section(title, blocks))
    if tables := list(_coefficients(contest)):
        detail.append(
            Section(
                "Coefficients",
                tables,
                {"22": "The model file, and the terms of its use"},
            )
        )
    return evaluation.document(
        study,
        notes,
        lead=_lead(contest),
        detail=detail,
        fitting=list(_methods(contest)),
    )


def _coefficients(contest: Contest) -> Iterator[Table]:
    for model, fit in contest.fits.items():
        people = select(fit.rows, measure="n")[0].estimate
        title = f"Coefficients of `{model}` in all {people:,.0f} people"
        yield from coefficient_tables(fit.rows, fit.ratio, {}, title)


def _is_external(contest: Contest) -> bool:
    return contest.validation.study.development is not None


def _lead(contest: Contest) -> list[Paragraph]:
    return [_about_the_test(contest), Paragraph(_where_judged(contest))]


def _about_the_test(contest: Contest) -> Paragraph:
    test = contest.test
    if test is None:
        why = "have no coefficients to test" if contest.nested else "are not nested"
        return Paragraph(f"The models {why}, so there is no test: judge by the intervals.")
    assert test.p is not None
    finding = "add" if test.p < 0.05 else "are not shown to add"
    return Paragraph(
        f"The terms of `{test.model}` {finding} information to `{test.versus}` "
        f"({_TESTS[test.measure]} χ² = {decimal(test.estimate, 1)} on {test.df:g} df, "
        f"{p_is(test.p)}). This is the only test: for nested models, no change in AUC, IDI or NRI "
        "is the same hypothesis, and the usual tests of those are not valid."
    )


def _where_judged(contest: Contest) -> str:
    part, spec = contest.validation.study.parts[0], contest.validation.spec
    names = [f"`{model}`" for model in part.models if model in part.replicates.apparent]
    seen = listing(names) if names else ""
    if _is_external(contest) and seen:
        return f"The figures are apparent for {seen}: the validation cohort took part in the fit."
    if _is_external(contest):
        return "The figures are from the validation cohort, which took no part in the fits."
    how = f"{spec.folds}-fold cross-validation" + f", repeated {spec.repeats} times" * (
        spec.repeats > 1
    )
    how = f"leaving out each of {len(part.groups)} centres in turn" if part.plan.centre else how
    if seen:
        return (
            f"The figures are from {how}, but are apparent for {seen}, because the saved model "
            "was made from these same people."
        )
    return f"The figures are out of sample, by {how}; their intervals allow for the refitting."


def _methods(contest: Contest) -> Iterator[str]:
    spec, study = contest.validation.spec, contest.validation.study
    yield " ".join(f"Model `{k}`: {v}." for k, v in contest.contenders.recipes.items())
    if study.development:
        yield (
            f"The models were developed in another cohort, of {study.development.flow.analysed:,} "
            "people."
        )
    for one in list(contest.contenders.specs.values())[-1:]:  # they differ only in formula
        if one.ended_at is not None:
            yield f"For the fits, follow-up was ended after {one.ended_at:g}."
        yield from one.kind.methods(one)
    if contest.test:
        cohort = "development" if study.development else "whole"
        yield (
            f"The added terms were tested once, by the {_TESTS[contest.test.measure]} test on the "
            f"{cohort} cohort (Pepe, Kerr, Longton and Wang 2013)."
        )
    yield _where_judged(contest).replace("figures are", "measures were")
    if not study.development:
        rest = "" if study.plan.centre else " For other measures only their level was made equal."
        yield (
            "For discrimination, each fold's risks were mapped by quantile onto the folds' average "
            "distribution. For the calibration slope and curve, they were given the mean and "
            f"spread of the final model's.{rest}"
        )
        yield (
            "Every step, the placing of knots included, was redone in each fold. Standard errors "
            "came from influence functions, with the correlation between people's errors (Bates "
            f"et al. 2024) added from {spec.judged_reruns} refits (seed {spec.seed})."
        )
    how = "to bootstrap resamples" if spec.bootstrap else "under random weights"
    yield f"Instability was measured over {spec.reruns} refits {how} (Riley and Collins 2023)."
    if spec.bootstrap:
        yield (
            "Bootstrap figures are the apparent ones less the mean optimism of refits to "
            f"{spec.reruns} resamples, drawn with replacement as the design requires. A "
            "resample to which a model could not be fitted was replaced."
        )
    if select(contest.rows, measure="adjusted_auc"):
        yield (
            "Covariate-adjusted ROC curves took each marker, on a normalising scale estimated from "
            "its ranks, to be linear in the old predictors among non-cases (Janes and Pepe 2009)."
        )


def _optimism(contest: Contest, horizon: float | None) -> Iterator[Table]:
    held_out = contest.validation.study.at(horizon)
    if _is_external(contest) and held_out.replicates.apparent >= set(held_out.models):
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

    shown = (row for name in _SIDE_BY_SIDE for row in held_out.select(name))
    if lines := [line(row) for row in shown if row.model in held_out.models]:
        last = "Validation cohort" if _is_external(contest) else "Cross-validated"
        note = "Apparent figures judge a model on its own data, and so flatter it."
        last += evaluation_summary.apparent_for(held_out)
        yield Table("In and out of sample", ["", "", *columns.values(), last], lines, note, 2)


def _noise(contest: Contest, horizon: float | None) -> Iterator[Table]:
    held_out = contest.validation.study.at(horizon)
    lines = []
    pair = {"model": "new", "versus": held_out.rivals["new"]}
    for name in (*NRI[0], *NRI[1]):
        apparent, *noise = (
            find(contest.rows, name, horizon=horizon, variant=variant, **pair)
            for variant in (APPARENT, NOISE_APPARENT, NOISE)
        )
        if any(noise):
            real = held_out.get(name, **pair)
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
        where = " in the development cohort" if _is_external(contest) else ""
        among = f"Among people{where} alike in the old predictors"
        yield Paragraph(f"{among}, `{row.term}` has AUC {cell(row)}.{low}")


def _about_instability(contest: Contest, horizon: float | None) -> Paragraph:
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
