"""`compare`: fit two models, test once, and judge them on people whom they have not seen."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from riskwise.commands.compared_cohorts import Cohorts, put_to_validation, read_cohorts
from riskwise.commands.contenders import NEW, RECALIBRATED, Contenders, read_contenders
from riskwise.commands.evaluate import Evaluation
from riskwise.commands.judging import (
    Evidence,
    Sample,
    View,
    assess,
    main_view,
    refuse_unless_informative,
)
from riskwise.commands.markers import AdjustedMarkers
from riskwise.commands.options.compare import CompareOptions
from riskwise.commands.refits import Refits, Refitter, Task
from riskwise.commands.request import Request
from riskwise.commands.variants import variants
from riskwise.commands.weighting import Weighting
from riskwise.data import limits
from riskwise.data.characteristics import Characteristics, describe
from riskwise.data.cohort import Cohort
from riskwise.data.formats.writing import write_table
from riskwise.data.formulas.encoding import learn_encoding
from riskwise.errors import DataError
from riskwise.inference.policy import DegreesOfFreedom
from riskwise.inference.two_phase import RiskSetSample
from riskwise.models.fittable import Fit
from riskwise.models.fitting import infer
from riskwise.reports import comparison
from riskwise.reports.document import Document, Paragraph
from riskwise.rows import Row
from riskwise.runtime.workers import run_all
from riskwise.specs import Source, excludes, flag, listed
from riskwise.validation.comparison import Contest, Procedure
from riskwise.validation.instability import Instability
from riskwise.validation.judges import GivenRisks
from riskwise.validation.nesting import added_terms_test, nesting
from riskwise.validation.refitted import Resampled, Untested
from riskwise.validation.study import Study

Instabilities = dict[tuple[float | None, str], Instability]  # by horizon and model
Weightings = dict[float | None, Weighting]  # by horizon

_NOISE_MARKERS = 40
_MOST_KEPT = 200_000_000  # each is three risks for each model
_DEFAULTS = {"folds": 5, "repeats": 10, "resamples": 50, "seed": 0}
_BOOTSTRAPS = 200  # their mean enters an estimate, and not only its interval
_LEAST = {"folds": 2, "repeats": 1, "resamples": 20, "seed": 0, "workers": 1}
# Each option, and those that would have no effect or a wrong one beside it.
_EXCLUDES = {
    "validation": ("folds", "repeats", "bootstrap", "prevalence", "cohort_size", "matched_set"),
    "centre": ("folds", "repeats"),
    "scheduler": ("workers",),
}


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Comparison(Evaluation):
    """Whether the new model is worth it, without the optimism of judging it on its own data."""

    contest: Contest
    _people: pl.DataFrame

    def people(self) -> Any:
        """Each person's risk under each model fitted to everyone, and how refits move it."""
        convert: Any = self.like_input
        rows = self._people["row"].to_numpy() - 1
        return self._people if convert is None else convert(self._people, rows)

    def summary(self) -> Document:
        return comparison.summary(self.study, self.contest, self.notes)

    def document(self) -> Document:
        return comparison.document(self.study, self.contest, self.notes, self.call)

    def _statements(self) -> list[Paragraph]:
        return comparison.statements(self.study, self.contest)


def run(data: Source, options: CompareOptions) -> Comparison:
    request = Request.of(options, models=2)
    settings = _settings(options)
    contenders = read_contenders(options, request.horizons)
    if contenders.baseline == RECALIBRATED:
        request = replace(request, plan=replace(request.plan, baseline=(NEW, RECALIBRATED)))
    cohorts = read_cohorts(data, request, contenders)
    refitter = _refitter(cohorts, request, contenders, settings)
    cohort = refitter.cohort

    blank = Sample(cohort, {horizon: {} for horizon in request.horizons})
    for view in (View(request, horizon) for horizon in request.horizons):
        refuse_unless_informative(view(blank).outcome, cohort, view)
    specs = contenders.specs
    fits = {name: infer(cohort, spec) for name, spec in specs.items()}
    test, nested = _test(contenders, fits, cohort)
    fitted = refitter.fitted_to_all(cohort, cohort, np.random.default_rng(refitter.seed))
    apparent = refitter.sample(fitted, cohort)
    procedure = _procedure(refitter, settings, nested)
    checked, cautions = put_to_validation(fits, contenders, cohorts, options)
    refits = _refit(refitter, procedure, request)

    typical = next(refits.held_out("repeat"))
    if checked:
        typical = replace(typical, risks={h: {**typical.risks[h], **checked[h]} for h in checked})
    study, notes = assess(typical, _evidence(refits, typical), request)
    unproven = test.model if test and (test.p or 0) >= 0.05 else None
    study = replace(
        study,
        unproven=unproven,
        apparent=cohorts.apparent,
        characteristics=_characteristics(refitter),
    )
    instabilities = _instabilities(apparent, refits, request)
    judged_on, fitted_to = _weightings(study, typical, apparent, request)
    others = (
        variants(study.best(h), apparent, refits, fitted_to[h], judged_on[h]) for h in judged_on
    )
    markers = AdjustedMarkers(refits, request, fitted_to)
    contest = Contest(
        procedure=procedure,
        test=test,
        fits={k: fit.rows for k, fit in fits.items()},
        ratio=next((fit.ratio for fit in fits.values()), None),
        rows=(
            *chain.from_iterable(others),
            *markers.areas(),
            *_instability_rows(instabilities, cohort),
        ),
        instability={k: one.by_risk(cohort.design.weight) for k, one in instabilities.items()},
        adjusted_roc=markers.curves,
    )
    cautions += (f"In `{name}`: {note}" for name, fit in fits.items() for note in fit.notes)
    people = _people(instabilities, cohort)
    if "output" in options:
        write_table([people], options["output"])
    return Comparison(
        study=study,
        contest=contest,
        rows=(*listed(test), *study.rows(), *contest.rows),
        notes=(*cohorts.notes, *cautions, *notes, *_refit_notes(refits, request)),
        like_input=cohort.table.like_input,
        _people=people,
    )


def _settings(options: Mapping[str, Any]) -> dict[str, int]:
    for name, others in _EXCLUDES.items():
        excludes(name, *others)(options)
    for name, least in _LEAST.items():
        if options.get(name, least) < least:
            raise DataError(f"{flag(name)} must be at least {least}, not {options[name]}.")
    settings = {name: int(options.get(name, default)) for name, default in _DEFAULTS.items()}
    bootstraps = options.get("resamples", _BOOTSTRAPS) if options.get("bootstrap") else 0
    return settings | {"bootstraps": int(bootstraps)}


def _refitter(
    cohorts: Cohorts, request: Request, contenders: Contenders, settings: Mapping[str, int]
) -> Refitter:
    cohort, validation, options = cohorts.development, cohorts.validation, request.options
    unit = cohort.design.units
    if unit.max() + 1 < settings["folds"]:
        raise DataError(f"--folds {settings['folds']} is more than there are people or clusters.")
    by_centre = "centre" in options and validation is None
    centres = cohort.table.categories(options["centre"]) if by_centre else None
    if centres:
        request.check_groups(centres.levels)
    return Refitter(
        cohort=cohort,
        contenders=contenders,
        seed=settings["seed"],
        folds=settings["folds"],
        unit=unit,
        centres=centres.codes if centres else None,
        validation=validation,
    )


def _test(
    contenders: Contenders, fits: Mapping[str, Fit], cohort: Cohort
) -> tuple[Row | None, bool]:
    """The test of the added terms, on the whole cohort, and whether the models are nested."""
    specs, pair = contenders.specs, (contenders.baseline, NEW)
    for smaller, larger in (pair, pair[::-1]) if set(pair) <= specs.keys() else ():
        if nested := nesting(specs[smaller], specs[larger], cohort):
            if nested.added == 0 and contenders.replaces_saved:
                return None, False  # the saved model's one predictor, refitted
            if nested.added == 0:
                raise DataError("--old and --new are the same model: neither adds a term.")
            df = (
                math.inf
                if cohort.design.has_likelihood
                else DegreesOfFreedom(clusters=cohort.design.df).of()
            )
            untested = (*specs[larger].cause_formulas, *_thinly_sampled_causes(cohort))
            row = added_terms_test(fits[smaller], fits[larger], nested, untested, df)
            return row and replace(row, model=larger, versus=smaller), True
    return None, False


def _thinly_sampled_causes(cohort: Cohort) -> tuple[str, ...]:
    """Matched sets hold competing events only by chance: too few and too heavy for a Wald test."""
    return cohort.events.causes[1:] if isinstance(cohort.design, RiskSetSample) else ()


def _procedure(refitter: Refitter, settings: Mapping[str, int], nested: bool) -> Procedure:
    contenders, centres = refitter.contenders, refitter.centres
    external = refitter.validation is not None
    return Procedure(
        descriptions={name: str(learner) for name, learner in contenders.learners.items()},
        fitting=tuple(_fitting(refitter)),
        folds=settings["folds"] if centres is None else int(centres.max()) + 1,
        repeats=1 if external or centres is not None else settings["repeats"],
        resamples=settings["resamples"],
        bootstraps=settings["bootstraps"],
        seed=settings["seed"],
        by_centre=centres is not None,
        external=external,
        nested=nested,
    )


def _fitting(refitter: Refitter) -> Iterator[str]:
    if refitter.validation is not None:
        flow = refitter.cohort.flow
        yield f"The models were developed in another cohort, of {flow.analysed:,} people."
    for spec in list(refitter.contenders.specs.values())[-1:]:  # they differ only in formula
        if spec.ended_at is not None:
            yield f"For the fits, follow-up was ended after {spec.ended_at:g}."
        yield from spec.kind.methods(spec)


def _refit(refitter: Refitter, procedure: Procedure, request: Request) -> Refits:
    noise = _NOISE_MARKERS if request.plan.nri and refitter.contenders.markers else 0
    tasks = [
        *(Task("repeat", number) for number in range(procedure.repeats)),
        *(Task("rerun", number) for number in range(procedure.resamples)),
        *(Task("noise", number) for number in range(noise)),
        *(Task("bootstrap", number) for number in range(procedure.bootstraps)),
    ]
    kept = len(tasks) * len(refitter.cohort.table) * len(request.horizons)
    limits.check_limit("Refits times people", kept, _MOST_KEPT, "Lower --resamples.")
    workers, scheduler = map(request.options.get, ("workers", "scheduler"))
    refits = Refits(refitter, run_all(refitter, tasks, workers=workers, scheduler=scheduler))
    if (failed := _failed_resamples(refits)) > procedure.bootstraps:
        raise DataError(
            f"--bootstrap: a model could not be fitted to {failed} of "
            f"{failed + procedure.bootstraps} resamples, and the rest would understate its "
            "optimism. Merge rare categories, drop rare terms, or leave out --bootstrap."
        )
    return refits


def _failed_resamples(refits: Refits) -> int:
    return sum(refit.attempt for refit in refits.of("bootstrap"))


def _evidence(refits: Refits, typical: Sample) -> Evidence:
    if refits.refitter.validation is not None:
        return lambda view: Untested(GivenRisks(view(typical)))
    return lambda view: Untested(
        Resampled(
            repeats=lambda: map(view, refits.held_out("repeat")),
            reruns=lambda: map(view, refits.held_out("rerun")),
        )
    )


def _weightings(
    study: Study, typical: Sample, apparent: Sample, request: Request
) -> tuple[Weightings, Weightings]:
    """For the people in whom the models are judged, and for those to whom they were fitted."""
    views = (View(request, h, adjusted=study.best(h).adjusted) for h in request.horizons)
    main = {view.horizon: Weighting(view, typical) for view in views}
    if typical.cohort is apparent.cohort:
        return main, main
    return main, {h: Weighting(main_view(apparent, request, h)[0], apparent) for h in main}


def _characteristics(refitter: Refitter) -> Callable[[], Characteristics]:
    cohort, external, contenders = refitter.cohort, refitter.validation, refitter.contenders
    encodings = [
        learn_encoding(f, cohort.table, cohort.design.weight) for f in contenders.formulas.values()
    ]
    encodings += contenders.saved.encodings if contenders.saved else ()
    categorical = {name for encoding in encodings for name in encoding.categorical}
    development = cohort if external else None
    return partial(
        describe,
        external or cohort,
        contenders.columns,
        categorical,
        contenders.horizons[-1],
        development,
    )


def _instabilities(apparent: Sample, refits: Refits, request: Request) -> Instabilities:
    reruns = list(refits.whole("rerun"))
    return {
        (horizon, model): Instability.of(
            risk, np.stack([one.risks[horizon][model] for one in reruns]), request.plan.thresholds
        )
        for horizon, risks in apparent.risks.items()
        for model, risk in risks.items()
    }


def _instability_rows(instabilities: Instabilities, cohort: Cohort) -> Iterator[Row]:
    for (horizon, model), instability in instabilities.items():
        for row in instability.averages(cohort.design.weight):
            yield replace(row, model=model, horizon=horizon)


def _people(instabilities: Instabilities, cohort: Cohort) -> pl.DataFrame:
    several = len({horizon for horizon, _ in instabilities}) > 1
    columns: dict[str, Any] = {"row": cohort.table.row_numbers}
    for (horizon, model), one in instabilities.items():
        stem = f"{model}_{horizon:g}" if several else model
        columns |= {stem: one.risk, f"{stem}_lower": one.lower, f"{stem}_upper": one.upper}
        columns |= {f"{stem}_switches_at_{t:g}": share for t, share in one.switching.items()}
    return pl.DataFrame(columns)


def _refit_notes(refits: Refits, request: Request) -> Iterator[str]:
    contenders = refits.refitter.contenders
    if contenders.replaces_saved:
        yield "`new` replaces the saved model. To add a marker to it: --new 'old + marker'."
    if _thinly_sampled_causes(refits.refitter.cohort):
        yield "Matched sets hold few competing events, so no test covers those events' hazards."
    if request.plan.nri and not contenders.markers:
        yield "The new model uses no new column, so there is no marker to replace with noise."
    if failed := _failed_resamples(refits):
        yield (
            f"A model could not be fitted to {failed} of {failed + len(refits.of('bootstrap'))} "
            "bootstrap resamples, so others were drawn in their place."
        )
    in_folds = [refit for refit in refits.done if refit.task.purpose != "bootstrap"]
    if redrawn := sum(refit.attempt > 0 for refit in in_folds):
        yield (
            f"{redrawn} of {len(in_folds)} refits were drawn again, because a model could not "
            "be fitted in a fold. A term rests on very few people."
        )
