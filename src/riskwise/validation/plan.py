"""What the user asked to have measured."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from riskwise.rows import Row


@dataclass(frozen=True)
class Plan:
    thresholds: tuple[float, ...] = ()  # rising
    at_fpr: tuple[float, ...] = (0.2,)
    at_sensitivity: tuple[float, ...] = (0.9,)
    nri: bool = False
    only: frozenset[str] | None = None  # None for every measure
    cuts_only: bool = False  # the thresholds are no risks: they only part a score's categories
    # A model that is judged against another than the first, and that other.
    baseline: tuple[str, str] | None = None

    def rivals(self, models: Iterable[str]) -> dict[str, str]:
        """For each model after the first, the one against which it is judged."""
        first, *later = models
        own = dict([self.baseline]) if self.baseline else {}
        return {model: own.get(model, first) for model in later}

    def pairs(self, models: Iterable[str]) -> list[tuple[str, str]]:
        """The differences that are estimated: each model less the first, and less its rival."""
        first, *later = models = list(models)
        return list(
            dict.fromkeys([*((model, first) for model in later), *self.rivals(models).items()])
        )

    def wants(self, *measures: str) -> bool:
        return self.only is None or not self.only.isdisjoint(measures)

    def published(self, row: Row) -> Row:
        """With `cuts_only`, a cut is named by the lowest category that counts as positive."""
        if not self.cuts_only or row.threshold is None:
            return row
        return replace(row, threshold=None, bin=self.thresholds.index(row.threshold) + 2)
