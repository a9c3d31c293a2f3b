"""What `develop` and `compare` both say of their fits, and of how those were validated."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from riskwise.models.foreign import models_survival
from riskwise.reports import summary as evaluation_summary
from riskwise.reports.document import Block, Figure, Paragraph, Table
from riskwise.reports.fit import coefficient_tables, is_panel, largest_effects, shortened
from riskwise.reports.manuscript.paper import Heading
from riskwise.reports.measure_tables import cell, label
from riskwise.reports.numbers import level, percent, significant
from riskwise.reports.plots import canvas
from riskwise.reports.plots import comparison as figures
from riskwise.rows import Row, find, select
from riskwise.validation.comparison import Contest
from riskwise.validation.contenders import Fitting
from riskwise.validation.internal import APPARENT, BOOTSTRAP
from riskwise.validation.learners import Learner
from riskwise.validation.traces import REFITS
from riskwise.words import listing

_SIDE_BY_SIDE = ("calibration_slope", "hazard_slope", "auc", "scaled_brier", "net_benefit")
point = partial(cell, interval=False)


def is_external(contest: Contest) -> bool:
    return contest.validation.study.development is not None


def where_judged(contest: Contest) -> str:
    part, spec = contest.validation.study.parts[0], contest.validation.spec
    names = [f"`{model}`" for model in part.models if model in part.replicates.apparent]
    seen = listing(names) if names else ""
    if is_external(contest) and seen:
        return f"The figures are apparent for {seen}: the validation cohort took part in the fit."
    if is_external(contest):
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


def optimism(contest: Contest, horizon: float | None) -> Iterator[Table]:
    held_out = contest.validation.study.at(horizon)
    if is_external(contest) and held_out.replicates.apparent >= set(held_out.models):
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
        values = map(point, others)
        return [at + label(row.measure), who, *values, cell(row)]

    shown = (row for name in _SIDE_BY_SIDE for row in held_out.select(name))
    if lines := [line(row) for row in shown if row.model in held_out.models]:
        last = "Validation cohort" if is_external(contest) else "Cross-validated"
        note = "Apparent figures judge a model on its own data, and so flatter it."
        last += evaluation_summary.apparent_for(held_out)
        yield Table("In and out of sample", ["", "", *columns.values(), last], lines, note, 2)


def instability_figure(contest: Contest, horizon: float | None) -> Figure:
    study = contest.validation.study
    part = study.at(horizon)
    panels = [figures.refitted_range, *[figures.switching] * bool(part.plan.thresholds)]
    return canvas.drawn(
        "instability" + (f"-{horizon:g}" if study.parts[1:] else ""),
        "How far risks move when the fitting is redone, in groups of people by risk.",
        *(partial(paint, contest, part) for paint in panels),
    )


def fitted(contest: Contest, model: str, *, drawn: bool = True) -> Iterator[Block]:
    """A regression's coefficients, how often each term is kept, and how its penalty varies."""
    fit, rows = contest.fits[model], select(contest.rows, model=model)
    people = select(fit.rows, measure="n")[0].estimate
    whose = f" of `{model}`" if contest.contenders.baseline else ""
    tables = coefficient_tables(
        fit.rows, fit.ratio, {}, f"Coefficients{whose} in all {people:,.0f} people"
    )
    causes = dict.fromkeys(row.cause for row in select(fit.rows, measure="coefficient"))
    term_of = {one.name: one.term for one in fit.labels}
    for number, table in enumerate(tables):
        cause = list(causes)[number % len(causes)]
        kept = {row.term: row.estimate for row in select(rows, measure="kept", cause=cause)}
        yield _with_kept(table, term_of, kept) if kept else table
    if (
        drawn
        and is_panel(fit.rows)
        and (effects := largest_effects(select(fit.rows, cause=next(iter(causes)))))
    ):
        kept = {
            row.term: row.estimate for row in select(rows, measure="kept", cause=effects[0].cause)
        }
        shares = [kept.get(term_of[str(row.term)], 0) for row in effects] if kept else []
        caption = f"The largest effects{whose}" + ", and how often a refit keeps each" * bool(kept)
        panels = [partial(figures.largest_effects, effects)]
        panels += [partial(figures.kept, effects, shares)] * bool(kept)
        height = 1.0 + 0.17 * len(effects)
        yield canvas.drawn(f"panel-{model}", f"{caption}.", *panels, height=height, same_rows=True)
    if sentences := list(_about_the_penalty(fit.rows, rows)):
        yield Paragraph(" ".join([f"In `{model}`:"] * bool(whose) + sentences))


def _with_kept(table: Table, term_of: dict[str, str], kept: dict[str | None, float]) -> Table:
    """A term that selection dropped has no coefficient, yet other refits may keep it."""
    lines = [
        [*line, "" if line[0] == "intercept" else percent(kept.get(term_of[line[0]], 0), 0)]
        for line in table.rows
    ]
    fitted, blank = set(term_of.values()), [""] * (len(table.header) - 2)
    lines += (
        [str(k), "dropped", *blank, percent(v, 0)] for k, v in kept.items() if k not in fitted
    )
    return replace(table, header=[*table.header, "Refits that keep it"], rows=lines)


def _about_the_penalty(own: Sequence[Row], refitted: Sequence[Row]) -> Iterator[str]:
    for measure, name in (
        ("strength", "penalty's strength"),
        ("shrinkage_factor", "shrinkage factor"),
    ):
        for row in select(own, measure=measure):
            text = f"The {name}{_for(row)} is {significant(row.estimate)}"
            for spread in select(refitted, measure=measure, cause=row.cause, variant=REFITS):
                ends = " to ".join(significant(end or 0) for end in (spread.lower, spread.upper))
                text += f", and {ends} in 95% of refits"
            yield f"{text}."
    for row in select(refitted, measure="penalised"):
        if 0 < row.estimate < 1:
            yield f"{percent(row.estimate, 0)} of refits called for a penalty{_for(row)}."


def _for(row: Row) -> str:
    return f" for event {row.cause}" if row.cause else ""


def methods(contest: Contest) -> Iterator[str]:
    """How the models were made."""
    contenders, study = contest.contenders, contest.validation.study
    yield Heading("Model")
    if contenders.saved:
        yield "Model `old` was a saved one, and was not refitted."
    yield from (f"Model `{name}`: {_described(one)}." for name, one in contenders.fitted.items())
    if study.development:
        yield f"Fitting was done in another cohort, of {study.development.flow.analysed:,} people."
    for one in list(contenders.specs.values())[-1:]:  # they differ only in formula
        if one.ended_at is not None:
            yield f"For the fits, follow-up was ended after {one.ended_at:g}."
        yield from one.kind.methods(one)
    said = set[str]()
    for name, fit in contest.fits.items():
        if new := [sentence for sentence in fit.methods if sentence not in said]:
            yield " ".join([f"For `{name}`:"] * (len(contest.fits) > 1) + new)
            said.update(new)


def validation_methods(contest: Contest) -> Iterator[str]:
    yield Heading("Validation")
    spec, study, refits = (
        contest.validation.spec,
        contest.validation.study,
        contest.validation.refits,
    )
    yield where_judged(contest).replace("figures are", "measures were")
    if not study.development:
        rest = (
            ", and moved toward those by one coefficient's worth of overfitting (Copas 1983). For "
            "other measures only their level was made equal"
        ) * (not study.plan.centre)
        yield (
            "Every step was redone in each fold: any imputation, placing of knots, tuning and "
            "selection. For discrimination, each fold's risks were mapped by quantile onto the "
            "folds' average distribution. For the calibration slope and curve, they were given the "
            f"mean and spread of the final model's{rest}. Standard errors came from influence "
            "functions, with the correlation between people's errors (Bates et al. 2024) added "
            f"from {spec.judged_reruns} refits (seed {spec.seed})."
        )
    if contest.contenders.specs and study.cohort.table.lacks(contest.contenders.columns).any():
        yield (
            "Each refit was to a few stacked imputations of its own people. Those whom it judged "
            "had their gaps filled without their outcomes, as they would in use."
        )
    how = "to bootstrap resamples" if spec.bootstrap else "under random weights"
    yield f"Instability was measured over {spec.reruns} refits {how} (Riley and Collins 2023)."
    if spec.bootstrap:
        yield (
            "Bootstrap figures are the apparent ones less the mean optimism of those refits, whose "
            "resamples were drawn with replacement as the design requires."
        )
    failures = refits.failures()
    yield (
        "A split or a resample in which a fit failed was to be replaced by another; "
        + (
            f"that happened {failures:,} times."
            if failures > 1
            else f"{('none', 'one')[failures]} was."
        )
    )


def _described(recipe: Fitting) -> str:
    formula = shortened(recipe.formula.text)
    if not isinstance(recipe, Learner):
        return f"{recipe.spec.kind.title} on {formula}"
    each = ", with one fit for the event and one for any competing events"
    return f"{recipe.title} on {formula}" + each * models_survival(recipe.estimator)
