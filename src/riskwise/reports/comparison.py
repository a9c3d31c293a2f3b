"""What `compare` says besides the evaluation of its out-of-sample risks."""

from collections.abc import Iterator, Sequence
from functools import partial

from riskwise.reports import effects, refits, verdict
from riskwise.reports import summary as evaluation_summary
from riskwise.reports.document import Block, Document, Paragraph, Section, Table
from riskwise.reports.fit import is_panel
from riskwise.reports.measure_tables import NRI_LABELS, cell
from riskwise.reports.numbers import decimal, level, p_is, percent
from riskwise.reports.plots import comparison as figures
from riskwise.reports.plots.canvas import drawn
from riskwise.reports.refits import is_external, point
from riskwise.rows import Row, find, select
from riskwise.validation.comparison import Contest
from riskwise.validation.internal import APPARENT, NOISE, NOISE_APPARENT
from riskwise.validation.marker_tests import passes
from riskwise.validation.plan import NRI
from riskwise.words import listing

_TESTS = {
    "likelihood_ratio": "likelihood ratio",
    "robust_wald": "robust Wald",
    "global_score": "global score",
}


def statements(contest: Contest) -> list[Paragraph]:
    return [*verdict.of_study(contest.validation.study), _about_the_tests(contest)]


def summary(contest: Contest, notes: Sequence[str]) -> Document:
    study = contest.validation.study
    detail: list[Block] = []
    for horizon in study.plan.horizons:
        detail += [*refits.optimism(contest, horizon), *_noise(contest, horizon)]
        detail += [*_about_markers(contest, horizon), _about_instability(contest, horizon)]
    for model in (model for model, fit in contest.fits.items() if is_panel(fit.rows)):
        detail += refits.fitted(contest, model, drawn=False)
    return evaluation_summary.of_study(study, notes, _lead(contest), detail)


def document(contest: Contest, notes: Sequence[str]) -> Document:
    from riskwise.reports.evaluation import report as evaluation

    study = contest.validation.study
    detail: list[Section] = []
    for horizon in study.plan.horizons:
        name = "" if len(study.plan.horizons) == 1 else f"-{horizon:g}"
        blocks: list[Block] = [
            *refits.optimism(contest, horizon),
            *_noise(contest, horizon),
            _about_instability(contest, horizon),
            refits.instability_figure(contest, horizon),
        ]
        if sentences := list(_about_markers(contest, horizon)):
            caption = "ROC curve of each new marker among people alike in the old predictors."
            draw = partial(figures.adjusted_roc, contest, horizon)
            blocks += [*sentences, drawn(f"adjusted-roc{name}", caption, draw, height=3.2)]
        title = "The fitted models" + (f" at horizon {horizon:g}" if name else "")
        detail.append(Section(title, blocks))
    if fits := [block for model in contest.fits for block in refits.fitted(contest, model)]:
        items = {"22": "The model file, and the terms of its use"}
        detail.append(Section("Coefficients", fits, items))
    for model, fit in contest.fits.items():
        shown, rest = effects.sections(fit, model)
        detail.append(Section(f"Effects in {model}", [*shown, *rest]))
    return evaluation.document(
        study, notes, lead=_lead(contest), detail=detail, fitting=list(_methods(contest))
    )


def _lead(contest: Contest) -> list[Paragraph]:
    return [_about_the_tests(contest), Paragraph(refits.where_judged(contest))]


def _about_the_tests(contest: Contest) -> Paragraph:
    tests, baseline = contest.tests, contest.contenders.baseline
    sentences = list(map(_finding, tests.adjusted))
    if sentences[1:]:
        sentences.append(f"These p-values allow for all {len(sentences)} tests, by Holm's method.")
    if sentences:
        sentences.append(
            f"{'These are the only tests' if sentences[1:] else 'This is the only test'}: for "
            "nested models, no change in AUC, IDI or NRI is the same hypothesis, and the usual "
            "tests of those are not valid."
        )
    for why in dict.fromkeys(why for why in tests.found.values() if isinstance(why, str)):
        names = listing(f"`{name}`" for name, own in tests.found.items() if own == why)
        who = f"Beside `{baseline}`, the terms of {names}" if len(tests.found) > 1 else "The models"
        sentences.append(f"{who} {why}, so there is no test: judge by the intervals.")
    return Paragraph(" ".join(sentences))


def _finding(test: Row) -> str:
    size = decimal(test.estimate, 1)
    statistic = f"χ² = {size} on {test.df:g} df" if test.df else f"test, z = {size}"
    return (
        f"The terms of `{test.model}` {'add' if passes(test) else 'are not shown to add'} "
        f"information to `{test.versus}` ({_TESTS[test.measure]} {statistic}, {p_is(test.p)})."
    )


def _methods(contest: Contest) -> Iterator[str]:
    yield from refits.methods(contest)
    if tests := contest.tests.tests:
        cohort = "development" if is_external(contest) else "whole"
        yield (
            f"The added terms were tested once, by the {_TESTS[tests[0].measure]} test on the "
            f"{cohort} cohort (Pepe, Kerr, Longton and Wang 2013)."
        )
        if tests[0].df is None:
            yield (
                "That sums their squared scores under the smaller model (Goeman et al. 2006), and "
                "takes its null distribution from flipping signs (Hemerik et al. 2020)."
            )
        if (times := contest.tests.imputations) > 1:
            yield f"The tests in {times} imputations were pooled by the D2 rule (Li et al. 1991)."
        if tests[1:]:
            yield f"The {len(tests)} challengers' p-values were adjusted together (Holm 1979)."
    yield from dict.fromkeys(text for fit in contest.fits.values() for text in effects.methods(fit))
    yield from refits.validation_methods(contest)
    if select(contest.rows, measure="adjusted_auc"):
        yield (
            "Covariate-adjusted ROC curves took each marker, on a normalising scale estimated from "
            "its ranks, to be linear in the old predictors among non-cases (Janes and Pepe 2009)."
        )


def _noise(contest: Contest, horizon: float | None) -> Iterator[Table]:
    held_out = contest.validation.study.at(horizon)
    for model in contest.contenders.challengers:
        pair, lines = {"model": model, "versus": held_out.rivals[model]}, []
        for name in (*NRI[0], *NRI[1]):
            apparent, *noise = (
                find(contest.rows, name, horizon=horizon, variant=variant, **pair)
                for variant in (APPARENT, NOISE_APPARENT, NOISE)
            )
            if any(noise):
                real = point(held_out.get(name, **pair))
                lines.append(
                    [NRI_LABELS[name], point(apparent), cell(noise[0]), real, cell(noise[1])]
                )
        if lines:
            header = ["", "Apparent", "Noise, apparent", "Out of sample", "Noise, out of sample"]
            note = "Noise is the marker shuffled among people: its mean NRI, and the range of 95%."
            caption = f"`{model}`'s NRI against `{pair['versus']}`, beside that of pure noise"
            yield Table(caption, header, lines, note)


def _about_markers(contest: Contest, horizon: float | None) -> Iterator[Paragraph]:
    for row in select(contest.rows, measure="adjusted_auc", horizon=horizon):
        low = " Low values go with high risk." if (row.upper or 1) < 0.5 else ""
        where = " in the development cohort" if is_external(contest) else ""
        among = f"Among people{where} alike in the old predictors"
        yield Paragraph(f"{among}, `{row.term}` has AUC {cell(row)}.{low}")


def _about_instability(contest: Contest, horizon: float | None) -> Paragraph:
    sentences = []
    for moved in select(contest.rows, measure="instability", horizon=horizon, group=None):
        if moved.estimate > 0:
            flips = select(
                contest.rows,
                measure="threshold_instability",
                horizon=horizon,
                model=moved.model,
                group=None,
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
