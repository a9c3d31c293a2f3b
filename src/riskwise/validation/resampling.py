"""Refitting any recipes: in folds, under random weights, to resamples, and with pure noise."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from riskwise.data import limits
from riskwise.data.cohort import Cohort
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats, Ints
from riskwise.inference.folds import balanced_folds
from riskwise.inference.links import LinkName
from riskwise.outcomes.outcome import outcome_at
from riskwise.runtime.workers import run_all
from riskwise.validation import alignment
from riskwise.validation.predictions import ByHorizon, Predictions
from riskwise.validation.recipes import Horizons, Predict, Recipe
from riskwise.validation.refitted import Repeat, Rerun
from riskwise.validation.resampling_spec import ResamplingSpec

Purpose = Literal["repeat", "rerun", "noise", "bootstrap"]
_PURPOSES: tuple[Purpose, ...] = ("repeat", "rerun", "noise", "bootstrap")
_NOISE_MARKERS = 40
_MOST_KEPT = 200_000_000  # each is up to three risks for each model
_SPLITS = 8  # that are tried, to find one in which every fold can be fitted
_RESAMPLES = 30  # likewise; enough that the share which fail decides, and not one unlucky run


class Task(NamedTuple):
    purpose: Purpose
    number: int


class Refit(NamedTuple):
    """Risks are horizons × models × rows."""

    task: Task
    attempt: int
    whole: Floats | None = None  # for the cohort, from one fit to it or to a resample of it
    held_out: Floats | None = None  # for people whom the fit did not see
    aligned: Floats | None = None  # the same in one distribution for all folds
    scaled: Floats | None = None  # and on the scale of the fit to everyone
    trace: Any = None  # what `Resampler.watch` made of a rerun


@dataclass(frozen=True, eq=False, kw_only=True)
class Resampler:
    """All that a worker needs. A task's result depends on the task and the seed alone."""

    cohort: Cohort
    recipes: Mapping[str, Recipe]
    horizons: Horizons
    spec: ResamplingSpec
    final: Floats  # the risks from the fits to everyone
    centres: Ints | None = None  # if given, these are the folds
    validation: Cohort | None = None  # if given, it is held out in place of folds
    markers: tuple[str, ...] = ()  # the columns to replace with noise
    # A recipe may remember its people, so that only its held-out risks show how it varies.
    flexible: bool = False
    watch: Callable[[Mapping[str, Predict]], Any] | None = None

    def run(self) -> "Refits":
        spec = self.spec
        counts: dict[Purpose, int] = {
            "bootstrap" if spec.bootstrap else "rerun": spec.reruns,
            "repeat": spec.repeats if self.centres is None and self.validation is None else 1,
            "noise": _NOISE_MARKERS * bool(self.markers),
        }
        tasks = [Task(purpose, k) for purpose, count in counts.items() for k in range(count)]
        # One short task shows whether workers will repay their start; the long ones follow it.
        tasks[1:] = sorted(tasks[1:], key=lambda task: task.purpose != "repeat")
        kept = len(tasks) * len(self.cohort.table) * len(self.horizons)
        limits.check_limit("Refits times people", kept, _MOST_KEPT, "Lower --resamples.")
        sent = replace(self, spec=replace(spec, validation=None))
        refits = Refits(self, run_all(sent, tasks, workers=spec.workers, scheduler=spec.scheduler))
        if spec.bootstrap and (failed := refits.failures("bootstrap")) > spec.reruns:
            raise DataError(
                f"--bootstrap: a model could not be fitted to {failed} of "
                f"{failed + spec.reruns} resamples, and the rest would understate its "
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
        remedy = remedy if self.centres is None else "merge small centres"
        raise DataError(
            f"The whole cohort can be fitted, but not the parts of it that refitting uses. "
            f"{failure} Merge rare categories, drop rare terms, or {remedy}."
        )

    @property
    def link(self) -> LinkName:
        return "logit" if self.horizons[0] is None else "cloglog"

    def predictions(
        self, risks: Floats, cohort: Cohort, aligned: Floats | None = None
    ) -> Predictions:
        return Predictions(
            cohort, self.named(risks), {} if aligned is None else self.named(aligned)
        )

    def named(self, risks: Floats) -> ByHorizon:
        by_model = (
            dict(zip(self.recipes, at_horizon, strict=True)) for at_horizon in risks.round(12)
        )
        return dict(zip(self.horizons, by_model, strict=True))

    def reweighted(self, task: Task, attempt: int, stream: int = 0) -> Cohort:
        """The weights are drawn again when wanted, which saves keeping them."""
        rng = self._rng(task, attempt, stream)
        return self.cohort.reweighted(self.cohort.design.random_weights(rng))

    def resampled(self, task: Task, attempt: int) -> tuple[Ints, Cohort]:
        """The rows that a bootstrap resample drew, and their cohort.

        Copies of a person share one row, or a recipe's own folds would test on whom they trained.
        They share their imputed values too, and are then only a weight.
        """
        times, weight = self.cohort.design.resample(self._rng(task, attempt, 0))
        rows = np.flatnonzero(times)
        drawn, count = self.cohort.take(rows), times[rows].astype(np.float64)
        design = replace(
            drawn.design, weight=weight[rows] * count, count=None if self._has_gaps else count
        )
        return rows, replace(drawn, design=design)

    @cached_property
    def _has_gaps(self) -> bool:
        return any(map(np.any, map(self.cohort.table.gaps, self.cohort.table.columns)))

    def _learnt(self, cohort: Cohort, rng: np.random.Generator) -> dict[str, Predict]:
        return {name: one.learn(cohort, self.horizons, rng) for name, one in self.recipes.items()}

    def _refit(self, task: Task, attempt: int) -> Refit:
        rng, cohort, validation = self._rng(task, attempt, 1), self.cohort, self.validation
        if task.purpose == "noise":
            cohort = self._with_noise(cohort, rng)
            validation = validation and self._with_noise(validation, rng)
        elif task.purpose == "rerun":
            cohort = self.reweighted(task, attempt)
        elif task.purpose == "bootstrap":
            _, cohort = self.resampled(task, attempt)
        elif validation is None:
            return Refit(task, attempt, None, *self._cross_validated(cohort, task, attempt, rng))
        learnt = self._learnt(cohort, rng)
        refit = Refit(
            task, attempt, risks_of(learnt, cohort if task.purpose == "noise" else self.cohort)
        )
        if task.purpose in ("rerun", "bootstrap"):
            refit = refit._replace(trace=self.watch and self.watch(learnt))
            if validation or not self.flexible or task.number >= self.spec.judged_reruns:
                return refit
            task = Task("repeat", 0)  # whose folds these are to be
        if validation is None:
            held_out, aligned, _ = self._cross_validated(cohort, task, attempt, rng)
            return refit._replace(held_out=held_out, aligned=aligned)
        # The command has already refused a validation cohort that lies far past the edges.
        return refit._replace(held_out=risks_of(learnt, validation))

    def _cross_validated(
        self, cohort: Cohort, task: Task, attempt: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats, Floats]:
        """Each person's risks from the fit that left them out: levelled, aligned and scaled.

        A centre's risks are not levelled, since its own baseline is what the others cannot know.
        """
        splitting, design = self._rng(task, attempt, 2), cohort.design
        random, fold = self.centres is None, self.centres
        if fold is None:
            fold = balanced_folds(cohort.events.status, design.units, self.spec.folds, splitting)
        reference = alignment.reference_rows(fold.size, splitting)
        shape, folds = (len(self.horizons), len(self.recipes)), int(fold.max()) + 1
        risks, aligned, scaled = (np.empty((*shape, fold.size)) for _ in range(3))
        in_reference = np.empty((*shape, folds, reference.size))
        for number in range(folds):
            out, kept = np.flatnonzero(fold == number), np.flatnonzero(fold != number)
            learnt, asked = self._learnt(cohort.take(kept), rng), np.append(reference, out)
            # A centre may have ages of its own, of which the others say nothing: that is refused.
            found = risks_of(learnt, cohort.take(asked), past_edges=random).round(14)
            in_reference[:, :, number], risks[..., out] = np.split(found, [reference.size], axis=2)
        weight = design.weight[reference]
        for place in np.ndindex(shape):
            risk, seen, final = risks[place], in_reference[place], self.final[place].round(14)
            level, common = alignment.comparable(risk, fold, seen, fold[reference], weight)
            aligned[place] = scaled[place] = common
            if common is not level:
                scaled[place] = alignment.scaled(
                    risk, fold, seen, final[reference], weight, self.link
                )
            if common is not level and random:
                outcome = outcome_at(self.horizons[place[0]], cohort.events, design)
                scaled[place] = alignment.unbiased(scaled[place], final, outcome, self.link)
            if random:
                risks[place] = level
        return risks, aligned, scaled

    def _with_noise(self, cohort: Cohort, rng: np.random.Generator) -> Cohort:
        """Shuffled among people, the markers keep their form and lose their meaning."""
        shuffled = cohort.table.take(rng.permutation(len(cohort.table))).columns
        noise = {name: shuffled[name] for name in self.markers}
        return replace(
            cohort, table=replace(cohort.table, columns={**cohort.table.columns, **noise})
        )

    def _rng(self, task: Task, attempt: int, stream: int) -> np.random.Generator:
        purpose = _PURPOSES.index(task.purpose)
        return np.random.default_rng([self.spec.seed, purpose, task.number, attempt, stream])


def risks_of(learnt: Mapping[str, Predict], people: Cohort, *, past_edges: bool = True) -> Floats:
    """A fit to part of a cohort may lack the first entrant, yet must give their risk."""
    return np.stack([predict(people, past_edges) for predict in learnt.values()], axis=1)


@dataclass(frozen=True, eq=False)
class Refits:
    """The finished refits, as predictions to judge."""

    resampler: Resampler
    done: Sequence[Refit]

    @property
    def reruns(self) -> list[Refit]:
        """The fits to other samples like the cohort, however those were drawn."""
        return self.of("rerun") + self.of("bootstrap")

    def held_out(self, purpose: Purpose) -> Iterator[Predictions]:
        cohort = self.resampler.validation or self.resampler.cohort
        for refit in self.of(purpose):
            assert refit.held_out is not None
            yield self.resampler.predictions(refit.held_out, cohort, refit.aligned)

    def whole(self, refits: Sequence[Refit]) -> Iterator[Predictions]:
        """The cohort as it is, with each refit's risks."""
        for refit in refits:
            assert refit.whole is not None
            yield self.resampler.predictions(refit.whole, self.resampler.cohort)

    def repeats(self) -> Iterator[Repeat]:
        for refit, predictions in zip(self.of("repeat"), self.held_out("repeat"), strict=True):
            assert refit.scaled is not None
            yield Repeat(predictions, self.resampler.named(refit.scaled))

    def judged_reruns(self) -> Iterator[Rerun]:
        resampler, usual = self.resampler, next(self.held_out("repeat"))
        if not resampler.flexible:
            usual = resampler.predictions(resampler.final, resampler.cohort)
        for refit in self.reruns[: resampler.spec.judged_reruns]:
            (moved,) = self.whole([refit])
            if refit.held_out is not None:
                moved = resampler.predictions(refit.held_out, resampler.cohort, refit.aligned)
            weighted = resampler.reweighted(refit.task, refit.attempt, stream=3)
            yield Rerun(replace(moved, cohort=weighted), moved, replace(usual, cohort=weighted))

    def resamples(self) -> Iterator[tuple[Predictions, Ints]]:
        """Each bootstrap resample with its own fit's risks, and its rows in the cohort."""
        for refit in self.of("bootstrap"):
            assert refit.whole is not None
            rows, resample = self.resampler.resampled(refit.task, refit.attempt)
            yield self.resampler.predictions(refit.whole[..., rows], resample), rows

    def reweighted(self) -> Iterator[Cohort]:
        """The cohort under as many sets of random weights as there were reruns."""
        tasks = (Task("rerun", number) for number in range(self.resampler.spec.reruns))
        return (self.resampler.reweighted(task, 0) for task in tasks)

    def failures(self, *purposes: Purpose) -> int:
        """The resamples and splits that were given up, and drawn again."""
        return sum(one.attempt for one in self.done if one.task.purpose in (purposes or _PURPOSES))

    def notes(self) -> Iterator[str]:
        if failed := self.failures("bootstrap"):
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
