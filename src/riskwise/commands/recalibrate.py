"""`recalibrate`: a model's intercept or baseline, and its slope, in a new population."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np

from riskwise.commands.options.updating import RecalibrateOptions
from riskwise.commands.result import ModelResult
from riskwise.data.cohort import Cohort, CohortSpec
from riskwise.errors import DataError
from riskwise.imputation.imputer import Imputer
from riskwise.imputation.spec import MissingSpec
from riskwise.inference.arrays import Floats
from riskwise.inference.links import LINKS, LinkName
from riskwise.inference.policy import Known, Statistic
from riskwise.models.derived import link_of
from riskwise.models.development import digest_for, latest_exit, summary_for
from riskwise.models.equation import linked
from riskwise.models.file import save
from riskwise.models.gaps import allowing_gaps
from riskwise.models.kinds.column import ColumnModel, encoding_of
from riskwise.models.kinds.recalibrated import RecalibratedModel, Update
from riskwise.models.prediction import as_model, predict_risks
from riskwise.models.reading import reader_of, reading_for
from riskwise.models.scope import Scope
from riskwise.outcomes.outcome import Outcome
from riskwise.reports import recalibration as report
from riskwise.reports.document import Document
from riskwise.reports.omissions import study_notes
from riskwise.reports.recalibration import AFTER, BEFORE
from riskwise.rows import Row
from riskwise.solvers.newton import NoMaximum
from riskwise.specs import Source, flag
from riskwise.validation.performance import Performance
from riskwise.validation.plan import Plan
from riskwise.validation.predictions import Predictions, Sample
from riskwise.validation.replicates import Imputed, Replicates, over_imputations
from riskwise.validation.risk_sources import RiskSources, RiskSpec
from riskwise.validation.saved_gaps import imputer_to_keep
from riskwise.validation.saved_model import SavedModel, check_clock
from riskwise.validation.scores import Score
from riskwise.validation.study import Study

_MEASURES = ("n", "observed_risk", "bin_mean_risk", "bin_observed_risk", *report.MEASURES)
_FEW_CASES = 100  # the usual least for judging calibration
_OWN_DATA = "The model was made from these people, so even the figures before are apparent."


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Recalibration(ModelResult):
    """The updated model."""

    model: RecalibratedModel | ColumnModel
    study: Study
    saved: str

    def summary(self) -> Document:
        return report.summary(self.study, self.model.link, self.rows, self.notes, self.saved)

    def document(self) -> Document:
        return report.document(self.study, self.model, self.rows, self.notes)


def run(source: Any, data: Source, options: RecalibrateOptions) -> Recalibration:
    """With --risk or --score the table comes alone, and so may stand in the model's place."""
    named = [flag(name) for name in ("risk", "score") if name in options]
    given = [one for one in (source, data) if one is not None]
    if len(named) > 1 or len(given) + len(named) != 2:
        raise DataError(
            "Give a table and one thing to recalibrate: MODEL FILE, FILE --risk COL or FILE "
            "--score COL."
        )
    if "percent" in options and "risk" not in options:
        raise DataError("--percent is for a column of risks, named by --risk.")
    found = _of_column(given[0], options) if named else _of_model(source, data, options)
    if "save" in options:
        save(found.model, options["save"])
    return found


def _of_column(data: Source, options: RecalibrateOptions) -> Recalibration:
    spec, plan = CohortSpec.of(options), Plan.of(options).only(*_MEASURES)
    if "score" in options:
        plan = replace(plan, scores={BEFORE: Score(str(options["score"]))})
    risks = RiskSpec.of({"risk": (), **options})
    sources = RiskSources.of(risks, data, spec, plan)
    for saved in sources.saved.values():
        return _of_model(saved.model, data, options)
    cohorts, columns = (
        [one.cohort for one in sources.read(data, spec)],
        sources.risk_columns or (plan.scores[BEFORE].column,),
    )

    def before(cohort: Cohort) -> Predictions:
        table = cohort.table
        read = table.numbers if plan.scores else partial(table.risks, percent=risks.percent)
        return Predictions(
            cohort, {h: {BEFORE: read(name)} for h, name in zip(plan.horizons, cycle(columns))}
        )

    cohort, table = cohorts[0], cohorts[0].table
    study = Study.of(plan, over_imputations([*map(before, cohorts)]), risk_columns=columns)
    link: LinkName = "logit" if cohort.events.time is None else "cloglog"
    study, updates, rows = _updated(study, link, slope="slope" in options or "score" in options)
    in_points = {risks.percent and table.columns[name].kind != "percent" for name in columns}
    if len(in_points) > 1:
        raise DataError(
            "Some of the --risk columns have % signs and some do not. Write them alike."
        )
    certain = None if plan.scores else 100.0 if any(in_points) else 1.0
    model = ColumnModel(
        clock="none" if link == "logit" else "study",
        causes=cohort.events.causes,
        df=min(part.sample.outcome.freedom.of() for part in study.parts),
        link=link,
        encoding=encoding_of(columns, link, certain, table, cohort.design.weight),
        horizons=tuple(filter(None, plan.horizons)),
        updates=updates,
        certain=certain,
    )
    scope = Scope(
        time_unit=spec.outcome.time_unit,
        follow_up=latest_exit(cohort.events.since_entry().time),
        summary=summary_for(model, cohort),
        outcome=cohort.event_name(),
        labels=table.labels.of(columns),
    )
    return Recalibration(
        rows=tuple(rows),
        notes=(*cohort.notes, *_few_cases(study), *study_notes(study)),
        like_input=table.like_input,
        model=replace(model, scope=scope.knowing(digest_for(model, cohort))),
        study=study,
        saved=str(options.get("save", "")),
    )


def _of_model(source: Any, data: Source, options: RecalibrateOptions) -> Recalibration:
    original, spec, plan = (
        as_model(source),
        CohortSpec.of(options),
        Plan.of(options).only(*_MEASURES),
    )
    if original.no_risks:
        raise DataError(original.no_risks)
    check_clock(plan, [original])
    saved = SavedModel.of(original, data, reading_for([original], spec), plan)
    sources = RiskSources({BEFORE: saved}, plan, percent=False, missing=MissingSpec.of(options))
    replicates = sources.replicates(data, spec)
    cohort = replicates.typical.cohort
    study = Study.of(
        plan,
        replace(replicates, apparent=frozenset()),
        encodings=original.encodings,
        predictors=tuple(name for encoding in original.encodings for name in encoding.columns),
    )
    imputer = imputer_to_keep(original, cohort, sources.missing)
    link = link_of(original)
    study, updates, rows = _updated(study, link, slope="slope" in options)
    study = replace(study, saved={BEFORE: original})
    rows += study.case_mix
    model = RecalibratedModel(
        clock=original.clock,
        causes=cohort.events.causes,
        df=min(original.df, *(part.sample.outcome.freedom.of() for part in study.parts)),
        exact=original.exact,
        scope=replace(_scope(saved, replicates), imputer=imputer),
        link=link,
        horizons=tuple(horizon for horizon in plan.horizons if horizon is not None),
        updates=updates,
        original=original,
    )
    notes = (
        *sources.notes(cohort),
        *[_OWN_DATA] * bool(replicates.apparent),
        *_cautions(saved, study, imputer),
        *study_notes(study),
    )
    return Recalibration(
        rows=tuple(rows),
        notes=notes,
        like_input=cohort.table.like_input,
        model=model,
        study=study,
        saved=str(options.get("save", "")),
    )


def _updated(
    study: Study, link: LinkName, *, slope: bool
) -> tuple[Study, tuple[Update, ...], list[Row]]:
    """The study with the new risks beside the old, each horizon's update, and their figures."""
    updates, parts, rows = zip(*(_at_horizon(p, link, slope) for p in study.parts), strict=True)
    return replace(study, parts=parts), updates, [row for own in rows for row in own]


def _at_horizon(
    part: Performance, link: LinkName, slope: bool
) -> tuple[Update, Performance, list[Row]]:
    """Any imputations' updates are pooled into one."""
    replicates, horizon, is_score = part.replicates, part.horizon, bool(part.plan.scores)
    samples = {one: part.sample_of(one) for one in replicates.each}
    each = {
        one: _update(sample.risks[BEFORE], sample.outcome, link, slope, is_score=is_score)
        for one, sample in samples.items()
    }
    update, freedom = Update.pooled(list(each.values())), part.sample.outcome.freedom
    found = replicates.combine(lambda one: _parameters(each[one], horizon, slope=slope), freedom)

    def both(sample: Sample) -> dict[str, Floats]:
        old = sample.risks[BEFORE]
        eta = update.shift + update.slope * (old if is_score else linked(link, old))
        return ({} if is_score else {BEFORE: old}) | {AFTER: LINKS[link].risk(eta).round(12)}

    if isinstance(replicates, Imputed):
        others = [replace(one, risks={horizon: both(samples[one])}) for one in replicates.others]
        replicates = replace(replicates, others=others)
    part = replace(
        part, replicates=replicates, sample=replace(part.sample, risks=both(part.sample))
    )
    return update, part, [*found.rows, *_calibration(part)]


def _scope(saved: SavedModel, replicates: Replicates) -> Scope:
    """The original's, but in the new data's unit of time, and knowing those data too."""
    cohort, *others = dict.fromkeys(one.cohort for one in replicates.each)
    scope, events = saved.model.scope, saved.on_its_clock(cohort)
    return replace(
        scope,
        time_unit=saved.time_unit or scope.time_unit,
        late_entry=scope.late_entry if cohort.events.entry is None else events.entry is not None,
        follow_up=latest_exit(events.time),
        labels=scope.labels | cohort.table.labels.of(saved.model.columns),
    ).knowing(*(digest_for(saved.model, one) for one in (cohort, *others)))


def _update(
    old: Floats, outcome: Outcome, link: LinkName, slope: bool, *, is_score: bool
) -> Update:
    what, fit = (
        ("scores", Update.of_score) if is_score else ("risks", partial(Update.fit, slope=slope))
    )
    try:
        update = fit(old, outcome, link)
    except NoMaximum as failure:
        cause = (
            "the risks are all but 0 or 1, or they separate the cases from the rest. Check the "
            f"predictors' units{', or leave out --slope' * slope}."
        )
        if is_score:
            cause = "the score separates the cases from the rest."
        raise DataError(f"The recalibration has no finite solution: {cause}") from failure
    if update.slope <= 0:
        raise DataError(
            f"The slope is {update.slope:.2g}: here, people with higher {what} have no more "
            "events, and the update would reverse their order. Check the coding of the outcome "
            "and the predictors, or fit a new model."
        )
    return update


def _parameters(update: Update, horizon: float | None, *, slope: bool) -> Iterator[Statistic]:
    values = {"recalibration_shift": update.shift, "recalibration_slope": update.slope}
    errors = np.sqrt(np.diag(update.covariance))
    for name, se in zip(list(values)[: 1 + slope], errors, strict=False):
        yield Statistic(name, {"horizon": horizon}, values[name], se=Known(se))


def _calibration(part: Performance) -> Iterator[Row]:
    """The new risks were fitted to these people, so their measures get no intervals."""
    for row in part.labelled_rows():
        if row.model == AFTER and row.measure in report.MEASURES:
            row = replace(row, se=None, lower=None, upper=None, interval=None, interval_df=None)
        if row.versus is None and row.model not in part.plan.scores:
            yield row


def _few_cases(study: Study) -> Iterator[str]:
    for part in study.parts:
        by = "" if part.horizon is None else f" by horizon {part.horizon:g}"
        if (cases := part.counts.cases) < _FEW_CASES:
            yield f"With only {cases:,.0f} cases{by}, the update may do more harm than good."


def _cautions(saved: SavedModel, study: Study, imputer: Imputer | None) -> Iterator[str]:
    cohort, parts, first = study.cohort, study.parts, np.arange(1)
    yield from _few_cases(study)
    original = allowing_gaps(saved.model, imputer) if imputer else saved.model
    one, span = cohort.table.take(first), saved.span(cohort, parts[0].horizon)[0].take(first)
    if not reader_of(original).needs_relatives and predict_risks(original, one, span).se is None:
        yield "The original model gives no intervals for its risks, so neither does the new one."
