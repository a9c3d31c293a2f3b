"""Refitting any recipes: in folds, under random weights, to resamples, and with pure noise."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal, NamedTuple

import numpy as np

from riskwise.data import limits
from riskwise.data.cohort import Cohort
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats, Ints
from riskwise.inference.folds import balanced_folds
from riskwise.runtime.workers import run_all
from riskwise.specs import Source, Spec, at_least, excludes
from riskwise.validation import alignment
from riskwise.validation.predictions import Predictions
from riskwise.validation.recipes import Horizons, Recipe

Purpose = Literal["repeat", "rerun", "noise", "bootstrap"]
_PURPOSES: tuple[Purpose, ...] = ("repeat", "rerun", "noise", "bootstrap")
_NOISE_MARKERS = 40
_MOST_KEPT = 200_000_000  # each is three risks for each model
_SPLITS = 8  # that are tried, to find one in which every fold can be fitted
_RESAMPLES = 30  # likewise; enough that the share which fail decides, and not one unlucky run


@dataclass(frozen=True, kw_only=True)
class ResamplingSpec(Spec):
    folds: Annotated[int, at_least(2)] = 5
    repeats: Annotated[int, at_least(1)] = 10
    resamples: Annotated[int | None, at_least(20)] = None
    bootstrap: bool = False
    seed: Annotated[int, at_least(0)] = 0
    workers: Annotated[int | None, at_least(1)] = None
    scheduler: str | None = None
    validation: Source = None  # another cohort, to hold out in place of folds

    rules = (
        excludes("validation", "folds", "repeats", "bootstrap"),
        excludes("validation", "prevalence", "cohort_size", "matched_set"),
        excludes("centre", "folds", "repeats"),
        excludes("scheduler", "workers"),
    )

    @property
    def reruns(self) -> int:
        return self.resamples or 50

    @property
    def bootstraps(self) -> int:
        """More than the reruns, as their mean enters an estimate and not only its interval."""
        return (self.resamples or 200) * self.bootstrap


class Task(NamedTuple):
    purpose: Purpose
    number: int


class Refit(NamedTuple):
    """Risks are horizons × models × rows."""

    task: Task
    attempt: int
    whole: Floats | None = None  # for the cohort, from one fit to it or to a resample of it
    held_out: Floats | None = None  # for people whom the fit did not see
    aligned: Floats | None = None  # the same on one scale for all folds


@dataclass(frozen=True, eq=False, kw_only=True)
class Resampler:
    """All that a worker needs. A task's result depends on the task and the seed alone."""

    cohort: Cohort
    recipes: Mapping[str, Recipe]
    horizons: Horizons
    seed: int
    folds: int
    centres: Ints | None = None  # if given, these are the folds
    validation: Cohort | None = None  # if given, it is held out in place of folds
    markers: tuple[str, ...] = ()  # the columns to replace with noise

    def run(self, spec: ResamplingSpec) -> "Refits":
        if self.cohort.design.units.max() + 1 < spec.folds:
            raise DataError(f"--folds {spec.folds} is more than there are people or clusters.")
        repeats = spec.repeats if self.centres is None and self.validation is None else 1
        counts = repeats, spec.reruns, _NOISE_MARKERS * bool(self.markers), spec.bootstraps
        tasks = [
            Task(p, k) for p, count in zip(_PURPOSES, counts, strict=True) for k in range(count)
        ]
        kept = len(tasks) * len(self.cohort.table) * len(self.horizons)
        limits.check_limit("Refits times people", kept, _MOST_KEPT, "Lower --resamples.")
        refits = Refits(self, run_all(self, tasks, workers=spec.workers, scheduler=spec.scheduler))
        if (failed := refits.failed_resamples) > spec.bootstraps:
            raise DataError(
                f"--bootstrap: a model could not be fitted to {failed} of "
                f"{failed + spec.bootstraps} resamples, and the rest would understate its "
                "optimism. Merge rare categories, drop rare terms, or leave out --bootstrap."
            )
        return refits

    def __call__(self, task: Task) -> Refit:
        resampling, failure = task.purpose == "bootstrap", None
        for attempt in range(_RESAMPLES if resampling else _SPLITS):
            try:
                return self._refit(task, attempt)
            except DataError as error:
                failure = error
        remedy = "leave out --bootstrap" if resampling else "raise --folds"
        raise DataError(
            f"The models fit the whole cohort, but not the parts of it that refitting uses. "
            f"{failure} Merge rare categories, drop rare terms, or {remedy}."
        )

    def risks(
        self, cohort: Cohort, people: Cohort, rng: np.random.Generator, *, past_edges: bool = True
    ) -> Floats:
        """What each recipe, run on `cohort`, gives `people`.

        A fit to part of a cohort may lack the first entrant, yet must give their risk.
        """
        learnt = (one.learn(cohort, self.horizons, rng) for one in self.recipes.values())
        return np.stack([predict(people, past_edges) for predict in learnt], axis=1)

    def predictions(
        self, risks: Floats, cohort: Cohort, aligned: Floats | None = None
    ) -> Predictions:
        return Predictions(
            cohort, self._named(risks), {} if aligned is None else self._named(aligned)
        )

    def reweighted(self, task: Task, attempt: int) -> Cohort:
        """The weights are drawn again when wanted, which saves keeping them."""
        return self.cohort.reweighted(
            self.cohort.design.random_weights(self._rng(task, attempt, 0))
        )

    def resampled(self, task: Task, attempt: int) -> tuple[Ints, Cohort]:
        """The rows of a bootstrap resample, each as often as it was drawn, and their cohort."""
        times, weight = self.cohort.design.resample(self._rng(task, attempt, 0))
        rows = np.repeat(np.arange(times.size), times)
        return rows, self.cohort.take(rows).reweighted(weight[rows])

    def _named(self, risks: Floats) -> Mapping[float | None, Mapping[str, Floats]]:
        by_model = (
            dict(zip(self.recipes, at_horizon, strict=True)) for at_horizon in risks.round(12)
        )
        return dict(zip(self.horizons, by_model, strict=True))

    def _refit(self, task: Task, attempt: int) -> Refit:
        rng = self._rng(task, attempt, 1)
        cohort, validation = self.cohort, self.validation
        if task.purpose == "bootstrap":
            _, resample = self.resampled(task, attempt)
            return Refit(task, attempt, self.risks(resample, cohort, rng))
        if task.purpose == "rerun":
            cohort = self.reweighted(task, attempt)
        elif task.purpose == "noise":
            cohort = self._with_noise(cohort, rng)
            validation = validation and self._with_noise(validation, rng)
        whole = None if task.purpose == "repeat" else self.risks(cohort, cohort, rng)
        if validation is None:
            return Refit(task, attempt, whole, *self._cross_validated(cohort, task, attempt, rng))
        if task.purpose == "rerun":
            return Refit(task, attempt, whole)
        # The command has already refused a validation cohort that lies far past the edges.
        held_out = self.risks(cohort, validation, rng)
        return Refit(task, attempt, whole, held_out)

    def _cross_validated(
        self, cohort: Cohort, task: Task, attempt: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Each person's risks from the fit that left them out: levelled, and aligned.

        A centre's risks are not levelled, since its own baseline is what the others cannot know.
        """
        splitting = self._rng(task, attempt, 2)
        random, fold = self.centres is None, self.centres
        if fold is None:
            fold = balanced_folds(cohort.events.status, cohort.design.units, self.folds, splitting)
        reference = alignment.reference_rows(fold.size, splitting)
        shape, folds = (len(self.horizons), len(self.recipes)), int(fold.max()) + 1
        risks, aligned = np.empty((2, *shape, fold.size))
        in_reference = np.empty((*shape, folds, reference.size))
        for number in range(folds):
            out, kept = np.flatnonzero(fold == number), np.flatnonzero(fold != number)
            asked = cohort.take(np.append(reference, out))
            # A centre may have ages of its own, of which the others say nothing: that is refused.
            found = self.risks(cohort.take(kept), asked, rng, past_edges=random).round(14)
            in_reference[:, :, number], risks[..., out] = np.split(found, [reference.size], axis=2)
        weight = cohort.design.weight[reference]
        for place in np.ndindex(shape):
            level, aligned[place] = alignment.comparable(
                risks[place], fold, in_reference[place], fold[reference], weight
            )
            if random:
                risks[place] = level
        return risks, aligned

    def _with_noise(self, cohort: Cohort, rng: np.random.Generator) -> Cohort:
        """Shuffled among people, the markers keep their form and lose their meaning."""
        shuffled = cohort.table.take(rng.permutation(len(cohort.table))).columns
        noise = {name: shuffled[name] for name in self.markers}
        return replace(
            cohort, table=replace(cohort.table, columns={**cohort.table.columns, **noise})
        )

    def _rng(self, task: Task, attempt: int, stream: int) -> np.random.Generator:
        purpose = _PURPOSES.index(task.purpose)
        return np.random.default_rng([self.seed, purpose, task.number, attempt, stream])


@dataclass(frozen=True, eq=False)
class Refits:
    """The finished refits, as predictions to judge."""

    resampler: Resampler
    done: Sequence[Refit]

    def held_out(self, purpose: Purpose) -> Iterator[Predictions]:
        for refit in self.of(purpose):
            assert refit.held_out is not None
            cohort = self.resampler.validation or self._cohort(refit)
            yield self.resampler.predictions(refit.held_out, cohort, refit.aligned)

    def whole(self, purpose: Purpose) -> Iterator[Predictions]:
        """The cohort as it is, with each refit's risks."""
        for refit in self.of(purpose):
            assert refit.whole is not None
            yield self.resampler.predictions(refit.whole, self.resampler.cohort)

    def resamples(self) -> Iterator[tuple[Predictions, Ints]]:
        """Each bootstrap resample with its own fit's risks, and its rows in the cohort."""
        for refit in self.of("bootstrap"):
            assert refit.whole is not None
            rows, resample = self.resampler.resampled(refit.task, refit.attempt)
            yield self.resampler.predictions(refit.whole[..., rows], resample), rows

    def reweighted(self) -> Iterator[Cohort]:
        """The cohort under each rerun's weights."""
        return map(self._cohort, self.of("rerun"))

    @property
    def failed_resamples(self) -> int:
        return sum(refit.attempt for refit in self.of("bootstrap"))

    def notes(self) -> Iterator[str]:
        if failed := self.failed_resamples:
            yield (
                f"A model could not be fitted to {failed} of {failed + len(self.of('bootstrap'))} "
                "bootstrap resamples, so others were drawn in their place."
            )
        in_folds = [refit for refit in self.done if refit.task.purpose != "bootstrap"]
        if redrawn := sum(refit.attempt > 0 for refit in in_folds):
            yield (
                f"{redrawn} of {len(in_folds)} refits were drawn again, because a model could not "
                "be fitted in a fold. A term rests on very few people."
            )

    def of(self, purpose: Purpose) -> list[Refit]:
        return [refit for refit in self.done if refit.task.purpose == purpose]

    def _cohort(self, refit: Refit) -> Cohort:
        if refit.task.purpose == "rerun":
            return self.resampler.reweighted(refit.task, refit.attempt)
        return self.resampler.cohort
