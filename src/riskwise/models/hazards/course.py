"""Absolute risk from competing proportional hazards, at a cost that does not grow with their steps.

With relative hazards r and baselines H, a run of steps adds r₁ ∫ exp(-r·H) dH₁ to the risk. Taken
as one step, H would follow a straight line. The true course multiplies that step's gain by
exp(-r·Δμ + r'ΔΣr / 2), where Δμ and ΔΣ are the differences between the two courses in the mean and
covariance of H under dH₁. What is left is the third cumulant, at most h³/62 of the gain for a run
in which the person's hazards rise by h in all.
"""

import math
from collections.abc import Sequence

import numpy as np

from riskwise.inference.arrays import Floats, Ints
from riskwise.models.hazards.baseline import Baseline

_RISE = 0.035  # h, for an error under 7e-7
_FEWEST = 16  # runs, below which nothing is saved


class Course:
    """The baselines of all causes together, that of interest first."""

    def __init__(self, baselines: Sequence[Baseline], knots: Floats) -> None:
        self.baselines, self.knots = baselines, knots
        self.levels = self._at(np.append(-np.inf, knots))
        steps = _integrals(self.levels[:, :-1], np.diff(self.levels))
        self.integrals = np.pad(np.cumsum(steps, axis=1), ((0, 0), (1, 0)))
        self.total = self.levels.sum(axis=0)

    def grades(self, relative: Floats) -> Ints:
        """For each column of causes × rows, a power of 2 that no relative hazard exceeds."""
        least = math.floor(math.log2(_FEWEST * _RISE / self.total[-1]))
        return np.maximum(np.frexp(relative.max(axis=0))[1], least).astype(np.intp)

    def knots_for(self, grade: int) -> Floats:
        """The ends of runs that rise by under h for people of this grade, or are single steps."""
        total = self.total * (2.0**grade / _RISE)
        ends, alone = np.diff(total // 0.8) > 0, np.diff(total) > 0.2
        return self.knots[ends | alone | np.append(alone[1:], True)]

    def bends(self, edges: Floats) -> Floats:
        """Terms × runs between the `edges`. With `powers`, they give each run's log factor."""
        passed, levels = np.searchsorted(self.knots, edges, side="right"), self._at(edges)
        known, rises = self.levels[:, passed], np.diff(levels)
        whole = np.diff(self.integrals[:, passed] + _integrals(known, levels - known))
        several = np.searchsorted(self.knots, edges[1:]) > passed[:-1]
        excess = whole - _integrals(levels[:, :-1], rises)
        excess *= several / np.maximum(rises[0], 1e-100)
        # Rounding swamps a run with next to no hazard, so each is held to what is possible.
        shift = excess[: len(levels)].clip(-rises / 2, rises / 2)
        middle, most = levels[:, 1:] - rises / 2, _pairs(rises, rises)
        spread = excess[len(levels) :] - _pairs(shift, middle + shift) - _pairs(middle, shift)
        return np.vstack([-shift, spread.clip(-most, most) / 2])

    def _at(self, times: Floats) -> Floats:
        return np.array([baseline.cumulative_at(times) for baseline in self.baselines])


def powers(relative: Floats) -> Floats:
    """Terms × rows: the relative hazards of causes × rows, and their products."""
    return np.vstack([relative, _pairs(relative, relative)])


def _integrals(start: Floats, rises: Floats) -> Floats:
    """∫ H dH₁, then ∫ HH' dH₁, along each straight step."""
    middle = start + rises / 2
    return np.vstack([middle, _pairs(middle, middle) + _pairs(rises, rises) / 12]) * rises[0]


def _pairs(left: Floats, right: Floats) -> Floats:
    return (left[:, None] * right).reshape(len(left) ** 2, -1)
