"""Multiple imputation by chained equations (van Buuren 2007), on plain arrays."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from riskwise.data import limits
from riskwise.imputation.draws import Multinomial, matched_donors
from riskwise.inference.arrays import Floats, Ints

MOST_REGRESSORS = 500
_OR_DROP = "Use fewer columns or categories, or pass --missing drop."


class Variable:
    """A column with NaN at its gaps, as regressors: itself in standard units, or indicators."""

    def __init__(self, name: str, values: Floats, *, categorical: bool) -> None:
        gaps = np.isnan(values)
        self.name, self.seen, self.lacking = name, np.flatnonzero(~gaps), np.flatnonzero(gaps)
        self.codes: Ints | None = None  # of the rows seen, from the commonest level down
        seen = values[self.seen]
        low, high = seen.min(), seen.max()
        if low < high and (categorical or not ((seen > low) & (seen < high)).any()):
            _, codes, counts = np.unique(seen, return_inverse=True, return_counts=True)
            self.codes = np.argsort(np.argsort(-counts, kind="stable"))[codes]
            limits.check_limit(f"Categories in {name!r}", counts.size, MOST_REGRESSORS, _OR_DROP)
            x = (self.codes[:, None] == np.arange(1, counts.size)).astype(np.float64)
            self.x = x - x.mean(axis=0)
        else:
            self.x = standardised(seen[:, None])

    @cached_property
    def examples(self) -> Ints:
        """For each level, one of the rows seen that has it."""
        assert self.codes is not None
        return np.unique(self.codes, return_index=True)[1]


def standardised(x: Floats) -> Floats:
    """A constant column becomes 0."""
    x = x - x[0]
    x -= x.mean(axis=0)
    return x / np.maximum(np.sqrt((x * x).mean(axis=0)), 1e-150)


class Chain:
    """Each incomplete variable is regressed on all the others and on the `known` columns."""

    def __init__(self, variables: Sequence[Variable], known: Floats) -> None:
        self.incomplete = sorted(
            (one for one in variables if one.lacking.size), key=lambda one: one.lacking.size
        )
        complete = [one.x for one in variables if not one.lacking.size]
        fixed = np.column_stack([np.ones(len(known)), standardised(known), *complete])
        ends = np.cumsum([fixed.shape[1], *(one.x.shape[1] for one in self.incomplete)]).tolist()
        self.places, width = list(map(slice, ends, ends[1:])), ends[-1]
        limits.check_limit("Columns to impute from", width, MOST_REGRESSORS, _OR_DROP)
        self.x = np.zeros((len(known), width))
        self.x[:, : ends[0]] = fixed
        self.models: dict[Variable, Multinomial] = {}
        for one in self.incomplete:
            if one.codes is not None:
                what, size = f"Coefficients to impute {one.name!r}", one.x.shape[1] * width
                limits.check_limit(what, size, limits.TERMS, _OR_DROP)
                self.models[one] = Multinomial(one.codes, width)

    @property
    def cycles(self) -> int:
        """The start is forgotten at about the rate of the largest share of gaps."""
        if len(self.incomplete) == 1:
            return 1
        share = self.incomplete[-1].lacking.size / len(self.x)
        return min(max(1 + math.ceil(math.log(0.01) / math.log(share)), 5), 15)

    def run(self, rng: np.random.Generator) -> dict[str, Ints]:
        """A fresh imputation. The first cycle uses only the variables already filled in, which
        is exact where the pattern of gaps is monotone.
        """
        self.x[:, self.places[0].start :] = 0
        for _ in range(self.cycles - 1):
            self.cycle(rng)
        return self.cycle(rng)

    def cycle(self, rng: np.random.Generator) -> dict[str, Ints]:
        """By variable, for each gap, a row that has the value drawn for it."""
        donors, x = {}, self.x
        for one, place in zip(self.incomplete, self.places, strict=True):
            x[:, place] = 0
            seen, lacking = x.take(one.seen, axis=0), x.take(one.lacking, axis=0)
            if one in self.models:
                chosen = one.examples[self.models[one].draw(seen, lacking, rng)]
            else:
                chosen = matched_donors(seen, one.x[:, 0], lacking, rng)
            x[one.seen, place], x[one.lacking, place] = one.x, one.x[chosen]
            donors[one.name] = one.seen[chosen]
        return donors
