"""How much each person's risk changes when the model is refitted (Riley and Collins 2023)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from riskwise.inference.arrays import Floats, Ints, quantiles, sum_by
from riskwise.inference.intervals import Z, student_factor
from riskwise.inference.links import LINKS, LinkName
from riskwise.models.equation import linked
from riskwise.rows import Row

_NO_EVENT = 2.0
_GROUPS = 20
_FEWEST_IN_A_GROUP = 10  # so that no one person's risk is drawn


@dataclass(frozen=True, eq=False, kw_only=True)
class Instability:
    """One model at one horizon. Every array has an entry for each person."""

    risk: Floats
    lower: Floats  # about 95% of refits lie between these
    upper: Floats
    change: Floats  # the mean absolute change
    switching: dict[float, Floats]  # by threshold: the share of refits on its other side

    @classmethod
    def of(
        cls, risk: Floats, refitted: Floats, thresholds: Sequence[float], link: LinkName | None
    ) -> Self:
        """Where refits vary smoothly on a `link`'s scale, a few of them give the limits."""
        if link is None:
            lower, upper = np.quantile(refitted, [0.025, 0.975], axis=0)
        else:
            eta = linked(link, risk)
            error = np.sqrt(np.mean(gaps_on(link, refitted, risk) ** 2, axis=0))
            reach = Z * student_factor(len(refitted)) * error
            lower, upper = (LINKS[link].risk(eta + side * reach) for side in (-1, 1))
            lower, upper = np.minimum(lower, risk), np.maximum(upper, risk)
        return cls(
            risk=risk,
            lower=lower,
            upper=upper,
            change=np.abs(refitted - risk).mean(axis=0),
            switching={t: ((refitted >= t) != (risk >= t)).mean(axis=0) for t in thresholds},
        )

    def averages(self, weight: Floats, rows: Ints | slice) -> Iterator[Row]:
        def average(values: Floats) -> float:
            return float(np.average(values[rows], weights=weight[rows]))

        yield Row(measure="instability", estimate=average(self.change))
        for threshold, share in self.switching.items():
            yield Row(measure="threshold_instability", threshold=threshold, estimate=average(share))

    def by_risk(self, weight: Floats) -> Floats:
        """Group means for a figure: risk, lower, upper, then switching at each threshold."""
        tops = np.unique(quantiles(self.risk, weight, np.arange(1, _GROUPS) / _GROUPS))
        group = _merged(np.searchsorted(tops, self.risk))
        columns = np.column_stack([self.risk, self.lower, self.upper, *self.switching.values()])
        return sum_by(group, columns * weight[:, None], 0) / sum_by(group, weight, 0)[:, None]


def gaps_on(link: LinkName, refitted: Floats, risk: Floats) -> Floats:
    """A refit that saw no event in some span gives a risk of 0, which must not swamp the rest."""
    gaps = linked(link, refitted) - linked(link, risk)
    return np.where((refitted > 0) & (risk > 0), gaps, gaps.clip(-_NO_EVENT, _NO_EVENT))


def _merged(group: Ints) -> Ints:
    """Join neighbouring groups until each holds enough people. Any left over join the last."""
    joined, closed, held = [], 0, 0
    for people in np.bincount(group):
        joined.append(closed)
        held += people
        if held >= _FEWEST_IN_A_GROUP:
            closed, held = closed + 1, 0
    return np.minimum(joined, max(closed - 1, 0))[group]
