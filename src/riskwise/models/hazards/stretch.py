"""When enough people are at risk for an Aalen model to estimate every effect."""

import numpy as np

from riskwise.data import limits
from riskwise.data.cohort import Cohort
from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.errors import Undefined
from riskwise.inference.arrays import Bools
from riskwise.models.hazards.followed import followed_intervals, without_lone_ends
from riskwise.models.hazards.grams import Grams
from riskwise.models.hazards.heads import enters_late, headcount
from riskwise.models.hazards.linear_hazard import reached_horizon
from riskwise.models.regressors import Regressors
from riskwise.models.spec import ModelSpec
from riskwise.solvers.risk_sets import risk_sets

_CHECKED = 5000  # about so many times without an event are checked for rank too
OR_EXACT = "Use fewer terms or --model additive, or fit with --exact and keep the model private."


class Stretch:
    """The longest stretch of time in which Z'Z of those at risk has full rank."""

    def __init__(
        self, cohort: Cohort, spec: ModelSpec, columns: Regressors, *, exact: bool
    ) -> None:
        self.design, self.z = cohort.design, columns.with_intercept()
        time, entry, width = cohort.events.time, cohort.events.entry, self.z.shape[1]
        assert time is not None
        self.follow_up = (time,) if entry is None else (time, entry)
        checked = (cohort.events.status > 0) | (time == time.max())
        checked[:: max(time.size // _CHECKED, 1)] = True
        self.sets = sets = risk_sets(time, checked, entry=entry)
        size = max(sets.size, 10 * width) * width**2
        limits.check_limit("Times by squared coefficients", size, limits.MATRIX_CELLS)
        self.grams = Grams(sets, self.z, self.design.weight)
        self.weight_at_risk = sets.totals(self.design.weight)[0]
        full = self.grams.full_rank(1e-14 * self.design.weight.sum())
        if not full.any():
            (largest,) = self.grams.by_block([np.array([self.weight_at_risk.argmax()])])
            loadings = np.linalg.eigh(largest[0])[1][1:, 0]
            raise Undefined(
                f"{columns.encoding.names[np.abs(loadings).argmax()]!r} never varies among those "
                "at risk together, other than with the other columns. Leave it out."
            )
        self.exact, self.heads = exact, headcount(cohort)
        self.people = sets.totals(self.heads.at_risk)[0]
        if not exact:
            full &= self.people >= FEWEST_PEOPLE
            if not full.any():
                raise Undefined(
                    f"Fewer than {FEWEST_PEOPLE} people are at risk while every effect can be "
                    f"estimated, and an aalen model would disclose them. {OR_EXACT}"
                )
        self.run = _longest(full)
        self.horizon = reached_horizon(cohort, spec) if self.run.stop == sets.size else None
        self.late_entry = enters_late(cohort)
        first = sets.times[self.run.start - 1] if self.run.start else 0.0
        if entry is not None:
            first = max(first, np.sort(entry)[min(width, entry.size) - 1])
        followed = followed_intervals(time, entry).clip(first, sets.times[self.run.stop - 1])
        self.followed = followed[(followed[:, 0] < followed[:, 1]) | (len(followed) == 1)]
        if not exact:
            self.followed = without_lone_ends(self.followed, cohort)


def _longest(marked: Bools) -> slice:
    starts, stops = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2).T
    best = (stops - starts).argmax()
    return slice(starts[best], stops[best])
