"""Refitting the contenders: in folds, under random weights, to resamples, and with pure noise."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from riskwise.commands.contenders import Contenders
from riskwise.commands.judging import Sample
from riskwise.data.cohort import Cohort
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats, Ints
from riskwise.inference.folds import balanced_folds
from riskwise.validation import alignment

Purpose = Literal["repeat", "rerun", "noise", "bootstrap"]
_PURPOSES: tuple[Purpose, ...] = ("repeat", "rerun", "noise", "bootstrap")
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
    aligned: Floats | None = None  # the same on one scale for all folds


@dataclass(frozen=True, eq=False, kw_only=True)
class Refitter:
    """All that a worker needs. A task's result depends on the task and the seed alone."""

    cohort: Cohort
    contenders: Contenders
    seed: int
    folds: int
    unit: Ints  # rows that must share a fold
    centres: Ints | None = None  # if given, these are the folds
    validation: Cohort | None = None  # if given, it is held out in place of folds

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

    def fitted_to_all(self, cohort: Cohort, people: Cohort, rng: np.random.Generator) -> Floats:
        return _risks(self.contenders, cohort, people, rng)

    def sample(self, risks: Floats, cohort: Cohort, aligned: Floats | None = None) -> Sample:
        return Sample(cohort, self._named(risks), {} if aligned is None else self._named(aligned))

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
        names = self.contenders.learners
        by_model = (dict(zip(names, at_horizon, strict=True)) for at_horizon in risks.round(12))
        return dict(zip(self.contenders.horizons, by_model, strict=True))

    def _refit(self, task: Task, attempt: int) -> Refit:
        rng = self._rng(task, attempt, 1)
        cohort, validation = self.cohort, self.validation
        if task.purpose == "bootstrap":
            _, resample = self.resampled(task, attempt)
            contenders = self.contenders.past_edges()
            return Refit(task, attempt, _risks(contenders, resample, cohort, rng))
        if task.purpose == "rerun":
            cohort = self.reweighted(task, attempt)
        elif task.purpose == "noise":
            cohort = self._with_noise(cohort, rng)
            validation = validation and self._with_noise(validation, rng)
        whole = None if task.purpose == "repeat" else self.fitted_to_all(cohort, cohort, rng)
        if validation is None:
            return Refit(task, attempt, whole, *self._cross_validated(cohort, task, attempt, rng))
        if task.purpose == "rerun":
            return Refit(task, attempt, whole)
        # The command has already refused a validation cohort that lies far past the edges.
        held_out = _risks(self.contenders.past_edges(), cohort, validation, rng)
        return Refit(task, attempt, whole, held_out)

    def _cross_validated(
        self, cohort: Cohort, task: Task, attempt: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Each person's risks from the fit that left them out: levelled, and aligned.

        A centre's risks are not levelled, since its own baseline is what the others cannot know.
        """
        splitting = self._rng(task, attempt, 2)
        if self.centres is None:
            fold = balanced_folds(cohort.events.status, self.unit, self.folds, splitting)
            contenders = self.contenders.past_edges()
        else:  # a centre may have ages of its own, of which the others say nothing: that is refused
            fold, contenders = self.centres, self.contenders
        reference = alignment.reference_rows(fold.size, splitting)
        shape, folds = (len(contenders.horizons), len(contenders.learners)), int(fold.max()) + 1
        risks, aligned = np.empty((2, *shape, fold.size))
        in_reference = np.empty((*shape, folds, reference.size))
        for number in range(folds):
            out, kept = np.flatnonzero(fold == number), np.flatnonzero(fold != number)
            asked = cohort.take(np.append(reference, out))
            found = _risks(contenders, cohort.take(kept), asked, rng).round(14)
            in_reference[:, :, number], risks[..., out] = np.split(found, [reference.size], axis=2)
        weight = cohort.design.weight[reference]
        for place in np.ndindex(shape):
            level, aligned[place] = alignment.comparable(
                risks[place], fold, in_reference[place], fold[reference], weight
            )
            if self.centres is None:
                risks[place] = level
        return risks, aligned

    def _with_noise(self, cohort: Cohort, rng: np.random.Generator) -> Cohort:
        """Shuffled among people, the markers keep their form and lose their meaning."""
        shuffled = cohort.table.take(rng.permutation(len(cohort.table))).columns
        noise = {name: shuffled[name] for name in self.contenders.markers}
        return replace(
            cohort, table=replace(cohort.table, columns={**cohort.table.columns, **noise})
        )

    def _rng(self, task: Task, attempt: int, stream: int) -> np.random.Generator:
        purpose = _PURPOSES.index(task.purpose)
        return np.random.default_rng([self.seed, purpose, task.number, attempt, stream])


def _risks(
    contenders: Contenders, cohort: Cohort, people: Cohort, rng: np.random.Generator
) -> Floats:
    """What each model, fitted to `cohort`, gives `people`."""
    horizons, learners = contenders.horizons, contenders.learners.values()
    return np.stack([one.learn(cohort, horizons, rng)(people) for one in learners], axis=1)


@dataclass(frozen=True, eq=False)
class Refits:
    """The finished refits, as samples to judge."""

    refitter: Refitter
    done: Sequence[Refit]

    def held_out(self, purpose: Purpose) -> Iterator[Sample]:
        for refit in self.of(purpose):
            assert refit.held_out is not None
            cohort = self.refitter.validation or self._cohort(refit)
            yield self.refitter.sample(refit.held_out, cohort, refit.aligned)

    def whole(self, purpose: Purpose) -> Iterator[Sample]:
        """The cohort as it is, with each refit's risks."""
        for refit in self.of(purpose):
            assert refit.whole is not None
            yield self.refitter.sample(refit.whole, self.refitter.cohort)

    def resamples(self) -> Iterator[tuple[Sample, Ints]]:
        """Each bootstrap resample with its own fit's risks, and its rows in the cohort."""
        for refit in self.of("bootstrap"):
            assert refit.whole is not None
            rows, resample = self.refitter.resampled(refit.task, refit.attempt)
            yield self.refitter.sample(refit.whole[..., rows], resample), rows

    def reweighted(self) -> Iterator[Cohort]:
        """The cohort under each rerun's weights."""
        return map(self._cohort, self.of("rerun"))

    def of(self, purpose: Purpose) -> list[Refit]:
        return [refit for refit in self.done if refit.task.purpose == purpose]

    def _cohort(self, refit: Refit) -> Cohort:
        if refit.task.purpose == "rerun":
            return self.refitter.reweighted(refit.task, refit.attempt)
        return self.refitter.cohort
