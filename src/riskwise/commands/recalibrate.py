"""`recalibrate`: a model's intercept or baseline, and its slope, in a new population."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from riskwise.commands.options.updating import RecalibrateOptions
from riskwise.commands.result import ModelResult
from riskwise.data.cohort import Cohort, CohortSpec
from riskwise.data.formulas.encoding import levels_in
from riskwise.data.people import read_people
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats
from riskwise.inference.links import LinkName
from riskwise.inference.policy import Known, Statistic, as_row
from riskwise.models.derived import link_of
from riskwise.models.development import digest_for, latest_exit
from riskwise.models.file import save
from riskwise.models.kinds.recalibrated import RecalibratedModel, Update
from riskwise.models.prediction import as_model, predict_risks
from riskwise.models.reading import reader_of, reading_for
from riskwise.models.risks import Risks
from riskwise.models.scope import Scope
from riskwise.outcomes.outcome import Outcome
from riskwise.reports import recalibration as report
from riskwise.reports.document import Document
from riskwise.reports.omissions import study_notes
from riskwise.reports.recalibration import AFTER, BEFORE
from riskwise.rows import Row
from riskwise.solvers.newton import NoMaximum
from riskwise.specs import Source
from riskwise.validation.performance import Performance
from riskwise.validation.plan import Plan
from riskwise.validation.predictions import Predictions
from riskwise.validation.replicates import Replicates
from riskwise.validation.saved_model import SavedModel, check_clock
from riskwise.validation.study import Study

_MEASURES = ("n", "observed_risk", "bin_mean_risk", "bin_observed_risk", *report.MEASURES)
_FEW_CASES = 100  # the usual least for judging calibration


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Recalibration(ModelResult):
    """The updated model."""

    model: RecalibratedModel
    study: Study
    saved: str

    def summary(self) -> Document:
        return report.summary(self.study, self.model.link, self.rows, self.notes, self.saved)

    def document(self) -> Document:
        saved = Path(self.saved).name  # no private folders
        return report.document(self.study, self.model.link, self.rows, self.notes, saved)


def run(source: Any, data: Source, options: RecalibrateOptions) -> Recalibration:
    original, spec, plan = (
        as_model(source),
        CohortSpec.of(options),
        Plan.of(options).only(*_MEASURES),
    )
    if original.no_risks:
        raise DataError(original.no_risks)
    check_clock(plan, [original])
    spec = reading_for([original], spec)
    saved = SavedModel.of(original, data, spec, plan)
    cohort = read_people(data, spec, (*saved.columns, *plan.columns), levels_in(original.encodings))
    before = {h: {BEFORE: saved.risks(cohort, h).round(12)} for h in plan.horizons}
    study = Study.of(
        plan, Replicates(typical=Predictions(cohort, before)), encodings=original.encodings
    )
    link, slope = link_of(original), "slope" in options
    updates, parts, rows = [], [], list[Row]()
    for part in study.parts:
        risk = part.sample.risks[BEFORE]
        updates.append(update := _update(risk, part.sample.outcome, link, slope=slope))
        both = {BEFORE: risk, AFTER: update.applied(Risks(risk), link).value.round(12)}
        parts.append(part := replace(part, sample=replace(part.sample, risks=both)))
        rows += (*_parameters(update, part, slope=slope), *_calibration(part))
    study = replace(study, parts=tuple(parts), saved={BEFORE: original})
    rows += study.case_mix
    model = RecalibratedModel(
        clock=original.clock,
        causes=cohort.events.causes,
        df=min(original.df, *(part.sample.outcome.freedom.of() for part in parts)),
        exact=original.exact,
        scope=_scope(saved, cohort),
        link=link,
        horizons=tuple(horizon for horizon in plan.horizons if horizon is not None),
        updates=tuple(updates),
        original=original,
    )
    notes = (
        *cohort.notes,
        *saved.notes(cohort, plan.horizons),
        *_cautions(saved, cohort, parts),
        *study_notes(study),
    )
    if "save" in options:
        save(model, options["save"])
    return Recalibration(
        rows=tuple(rows),
        notes=notes,
        like_input=cohort.table.like_input,
        model=model,
        study=study,
        saved=str(options.get("save", "")),
    )


def _scope(saved: SavedModel, cohort: Cohort) -> Scope:
    """The original's, but in the new data's unit of time, and knowing those data too."""
    scope, events = saved.model.scope, saved.on_its_clock(cohort)
    return replace(
        scope,
        time_unit=saved.time_unit or scope.time_unit,
        late_entry=scope.late_entry if cohort.events.entry is None else events.entry is not None,
        follow_up=latest_exit(events.time),
        labels=scope.labels | cohort.table.labels.of(saved.model.columns),
    ).knowing(digest_for(saved.model, cohort))


def _update(risk: Floats, outcome: Outcome, link: LinkName, *, slope: bool) -> Update:
    try:
        update = Update.fit(risk, outcome, link, slope=slope)
    except NoMaximum as failure:
        raise DataError(
            "The recalibration has no finite solution: the risks are all but 0 or 1, or they "
            "separate the cases from the rest. Check the predictors' units"
            f"{', or leave out --slope' * slope}."
        ) from failure
    if update.slope <= 0:
        raise DataError(
            f"The slope is {update.slope:.2g}: here, people with higher risks have no more events, "
            "and the update would reverse their order. Check the coding of the outcome and the "
            "predictors, or fit a new model."
        )
    return update


def _parameters(update: Update, part: Performance, *, slope: bool) -> Iterator[Row]:
    values = {"recalibration_shift": update.shift, "recalibration_slope": update.slope}
    for name, se in zip(
        list(values)[: 1 + slope], np.sqrt(np.diag(update.covariance)), strict=False
    ):
        found = Statistic(name, {"horizon": part.horizon}, values[name], se=Known(se))
        yield as_row(found, part.sample.outcome.freedom)


def _calibration(part: Performance) -> Iterator[Row]:
    """The new risks were fitted to these people, so their measures get no intervals."""
    for row in part.labelled_rows():
        if row.model == AFTER and row.measure in report.MEASURES:
            row = replace(row, se=None, lower=None, upper=None, interval=None, interval_df=None)
        if row.versus is None:
            yield row


def _cautions(saved: SavedModel, cohort: Cohort, parts: list[Performance]) -> Iterator[str]:
    if saved.is_own_data(cohort):
        yield "The model was made from these people, so even the figures before are apparent."
    for part in parts:
        by = "" if part.horizon is None else f" by horizon {part.horizon:g}"
        if (cases := part.counts.cases) < _FEW_CASES:
            yield f"With only {cases:,.0f} cases{by}, the update may do more harm than good."
    original, first = saved.model, np.arange(1)
    one, span = cohort.table.take(first), saved.span(cohort, parts[0].horizon)[0].take(first)
    if not reader_of(original).needs_relatives and predict_risks(original, one, span).se is None:
        yield "The original model gives no intervals for its risks, so neither does the new one."
