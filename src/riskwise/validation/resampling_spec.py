"""How much to refit: as the user asks, or else as suits the size of the study."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Self

from riskwise.data.cohort import Cohort
from riskwise.errors import DataError
from riskwise.specs import Source, Spec, at_least, excludes, from_flag

_SMALL = 200_000  # people times columns, above which the default refits fall in proportion
_FEWEST_RERUNS = 10
_JUDGED = 20  # reruns enough for the smaller part of a variance


@dataclass(frozen=True, kw_only=True)
class ResamplingSpec(Spec):
    usual_folds: ClassVar[int] = 5
    usual_repeats: ClassVar[int] = 10
    usual_reruns: ClassVar[int] = 50

    asked_folds: Annotated[int | None, at_least(2)] = from_flag("folds", None)
    asked_repeats: Annotated[int | None, at_least(1)] = from_flag("repeats", None)
    resamples: Annotated[int | None, at_least(20)] = None
    bootstrap: bool = False
    seed: Annotated[int, at_least(0)] = 0
    workers: Annotated[int | None, at_least(1)] = None
    scheduler: str | None = None
    validation: Source = None  # another cohort, to hold out in place of folds
    share: float = 1.0  # of the usual refits

    rules = (
        excludes("validation", "folds", "repeats", "bootstrap"),
        excludes("validation", "prevalence", "cohort_size", "matched_set"),
        excludes("centre", "folds", "repeats"),
        excludes("scheduler", "workers"),
    )

    def suiting(self, cohort: Cohort) -> Self:
        units = int(cohort.design.units.max()) + 1
        folds = self.asked_folds or max(min(self.usual_folds, units), 2)
        if units < folds:
            raise DataError(f"--folds {folds} is more than there are people or clusters.")
        share = min(_SMALL / (len(cohort.table) * len(cohort.table.columns)), 1.0)
        return replace(self, asked_folds=folds, share=share)

    @property
    def folds(self) -> int:
        return self.asked_folds or self.usual_folds

    @property
    def repeats(self) -> int:
        return self.asked_repeats or max(round(self.usual_repeats * self.share), 1)

    @property
    def reruns(self) -> int:
        """Fits to the whole cohort under random weights, or else to bootstrap resamples.

        Those are more, as their mean enters an estimate and not only its interval.
        """
        usual = max(round(self.usual_reruns * self.share), _FEWEST_RERUNS)
        return self.resamples or (200 if self.bootstrap else usual)

    @property
    def judged_reruns(self) -> int:
        """Those from which the intervals come."""
        asked = None if self.bootstrap else self.resamples
        return asked or min(self.reruns, _JUDGED)


class OneModelSpec(ResamplingSpec):
    """Fits to four fifths would sell the model short, and its own intervals rest on the reruns."""

    usual_folds, usual_repeats, usual_reruns = 10, 5, 100
