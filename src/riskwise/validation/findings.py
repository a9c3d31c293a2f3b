"""A figure before it has an interval, which depends on where the risks came from."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import TypeVar

from riskwise.inference.arrays import Floats, Ints
from riskwise.inference.policy import Omission, Statistic, Statistics
from riskwise.outcomes.outcome import Outcome
from riskwise.runtime.threads import LARGE, threaded

T = TypeVar("T")

# These set one person's risk against another's, so risks from different folds must be aligned.
_BETWEEN_PEOPLE = frozenset(
    ("auc", "partial_auc", "sensitivity_at_fpr", "fpr_at_sensitivity", "aard", "harrell_c", "uno_c")
) | {"calibration_slope", "calibrated_log_odds", "ici", "e50", "e90"}


@dataclass(frozen=True, eq=False)
class Panel:
    """Several models' risks for the same people. The first is the one to beat."""

    outcome: Outcome
    risks: Mapping[str, Floats]
    # For comparing groups: each one's rows here, and its own panel.
    groups: Mapping[str, tuple[Ints, "Panel"]] = field(default_factory=dict)
    # A rerun made only for its spread, in which tables of groups and cells are not wanted.
    brief: bool = False
    aligned: Mapping[str, Floats] | None = None  # cross-validated risks on one scale for all folds

    def risks_for(self, measure: str) -> Mapping[str, Floats]:
        return self.aligned if self.aligned and measure in _BETWEEN_PEOPLE else self.risks


Question = Callable[[Panel], Iterable[Statistic | Omission]]


def gathered(
    work: Callable[[T], Iterable[Statistic | Omission]], items: Iterable[T], panel: Panel
) -> Statistics:
    """The findings of each item in turn. On many rows threads do the work, errors included."""
    rows = panel.outcome.case.size
    if rows < LARGE:
        return chain.from_iterable(map(work, items))

    def finished(item: T) -> list[Statistic | Omission]:
        return [found.settled() if isinstance(found, Statistic) else found for found in work(item)]

    return chain.from_iterable(threaded(finished, items, rows=rows))
