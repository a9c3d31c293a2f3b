"""Firth's penalised likelihood, log L + log|I|/2, with limits and tests from its profile.

Sources: Firth (1993), Biometrika 80:27-38; Heinze and Schemper (2001), Biometrics 57:114-119, and
(2002), Statistics in Medicine 21:2409-2419.
"""

import numpy as np

from riskwise.inference.arrays import Floats
from riskwise.inference.intervals import Z
from riskwise.solvers.newton import NoMaximum, Objective, Point


class Firth:
    def __init__(self, likelihood: Objective) -> None:
        self.likelihood = likelihood
        start = likelihood.start()
        likelihood.invert(likelihood(start).information)  # which refuses a column that never varies
        self.at, self.peak = self._maximum(start)

    def limits(self, place: int) -> tuple[float, float]:
        """The values of one parameter at which the profile has fallen by half of 1.96²."""
        return self._limit(place, -1), self._limit(place, 1)

    def chi_square(self, place: int) -> float:
        """Twice the fall in the profile where one parameter is zero."""
        start = self.likelihood.start()
        start[place] = 0
        return max(2 * (self.peak.value - self._maximum(start, place)[1].value), 0)

    def _limit(self, place: int, side: int) -> float:
        """Newton's method on the root of twice the fall, which is nearly linear."""
        column = np.linalg.inv(self.peak.information)[place]
        at, distance = self.at, Z * np.sqrt(column[place])
        inside, outside = 0.0, np.inf
        for _ in range(60):
            start = at + (self.at[place] + side * distance - at[place]) * column / column[place]
            try:
                at, point = self._maximum(start, place)
            except NoMaximum:  # so far out that the information is lost to rounding
                distance = (distance + abs(at[place] - self.at[place])) / 2
                continue
            root = np.sqrt(max(2 * (self.peak.value - point.value), 1e-12))
            if abs(root - Z) < 1e-7 or outside - inside < 1e-5 * distance:
                return float(at[place])
            inside, outside = (distance, outside) if root < Z else (inside, distance)
            distance += (Z - root) * root / max(-side * point.score[place], 1e-12)
            if not inside < distance < min(outside, 4 * inside or np.inf):
                distance = (inside + outside) / 2 if outside < np.inf else 2 * inside
        raise NoMaximum(column)

    def _point(self, at: Floats) -> Point:
        with np.errstate(all="ignore"):
            value, score, information = self.likelihood(at)
            try:
                lower = np.linalg.cholesky(information)
            except np.linalg.LinAlgError:
                return Point(-np.inf, score, information)
            score = score + self.likelihood.firth_score(at, np.linalg.inv(lower).T)
            value += np.log(lower.diagonal()).sum()
        return Point(value if np.isfinite(value + score.sum()) else -np.inf, score, information)

    def _maximum(self, at: Floats, held: int | None = None) -> tuple[Floats, Point]:
        """Steps use the information, plus the penalty's own curvature as secants reveal it."""
        point, free = self._point(at), np.arange(at.size) != held
        extra, block = np.zeros((at.size, at.size)), np.ix_(free, free)
        step = np.zeros(at.size)
        for _ in range(200 if np.isfinite(point.value) else 0):
            step[free] = np.linalg.solve((point.information + extra)[block], point.score[free])
            if not step @ point.score > 0:
                extra[:] = 0
                step[free] = np.linalg.solve(point.information[block], point.score[free])
            if (gain := step @ point.score) < 1e-14:
                return at + step, point
            step /= max(np.abs(step).max() / 2, 1)
            for _ in range(30):
                trial = self._point(at + step)
                if trial.value >= point.value - 1e-12 * (abs(point.value) + 1):
                    break
                if gain < 1e-6 and np.isfinite(trial.value):
                    return at + step, point  # rounding hides so small a gain
                step /= 2
            else:
                break
            known = (point.information + trial.information) / 2 + extra
            missed = free * (point.score - trial.score - known @ step)
            if abs(missed @ step) > 1e-3 * np.linalg.norm(missed) * np.linalg.norm(step):
                extra += np.outer(missed, missed) / (missed @ step)
            at, point = at + step, trial
        raise NoMaximum(step if step.any() else at)
