"""Samples drawn from a cohort, whose variance has two phases: the cohort's, and the draw's."""

from dataclasses import dataclass

import numpy as np

from riskwise.inference.arrays import Bools, Floats, Ints, sum_by
from riskwise.inference.design import Design, dirichlet, times_drawn

_TIME_BANDS = 100


@dataclass(frozen=True, eq=False, kw_only=True)
class CaseCohort(Design):
    """Cases and non-cases, each drawn without replacement from a cohort of independent people.

    Where n of a group's N people were drawn, with influence u and f = n / N, the variance is
    f Σ u² from the cohort, plus (1 - f) n / (n - 1) Σ (u - mean u)² from the draw.
    """

    group: Ints  # 1 for a case, 0 for anyone else
    population: Floats  # the people of each group in the cohort
    subcohort: Bools

    def contributions(self, influence: Floats) -> Floats:
        drawn, spread = self._draw()
        means = (sum_by(self.group, influence, 2) / drawn[:, None])[self.group]
        within = (influence / self.sampled[:, None] - means) * np.sqrt(spread)[self.group, None]
        between = means * np.sqrt(drawn / self.population)[self.group, None]
        return (within + between) * np.sqrt(self.sampled)[:, None]

    def random_weights(self, rng: np.random.Generator) -> Floats:
        drawn, spread = self._draw()
        shape = np.maximum((1 + 1 / self.population) / spread - 1 / drawn, 0.01)
        shares = dirichlet(rng, shape[self.group] * self.sampled, self.group)
        growth = rng.gamma(self.population) / self.population
        return self.weight * shares * (growth * drawn)[self.group] / self.sampled

    def resample(self, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """Cases and non-cases are drawn apart, and weighted to a cohort that is drawn too."""
        size = self.population.sum()
        cases = np.clip(rng.binomial(round(size), self.population[1] / size), 1, size - 1)
        growth = np.array([size - cases, cases]) / self.population
        return times_drawn(rng, self.group), self.weight * growth[self.group]

    def _draw(self) -> tuple[Floats, Floats]:
        """Each group's n, and the multiple of Σ (u - mean u)² that both phases add up to."""
        drawn = sum_by(self.group, self.sampled, 2)
        fraction = drawn / self.population
        return drawn, fraction + (1 - fraction) * drawn / np.maximum(drawn - 1, 1)


@dataclass(frozen=True, eq=False, kw_only=True)
class RiskSetSample(Design):
    """Cases, and the controls drawn from their risk sets, each person once.

    Every set has a fixed number of controls, so along a few directions the weights vary less
    than independent ones would. The variance is Σ u² less |C'u|² (Samuelsen 1997).
    """

    directions: Floats  # C's left singular vectors
    damping: Floats  # 1 - sqrt(1 - s²) for each singular value s

    def contributions(self, influence: Floats) -> Floats:
        return influence - self._damped(influence)

    def random_weights(self, rng: np.random.Generator) -> Floats:
        factor = rng.gamma(self.sampled)
        return self.weight * factor * np.exp(-self._damped(factor[:, None] - 1)[:, 0])

    def resample(self, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """People are drawn, since sets share them; the weights undo what the sets hold fixed."""
        times, weight = super().resample(rng)
        return times, weight * np.exp(-self._damped(times.astype(np.float64)[:, None] - 1)[:, 0])

    def _damped(self, values: Floats) -> Floats:
        return self.directions @ (self.damping[:, None] * (self.directions.T @ values))


def risk_set_sample(
    *,
    case: Bools,
    entry: Floats | None,
    time: Floats,
    set_time: Floats,
    drawn: Floats,
    eligible: Floats,
) -> RiskSetSample:
    """The design of people sampled when each set drew m controls from the r who were eligible.

    A control is missed with chance q = Π (1 - m / r) over the sets for which it was at risk, and
    weighs 1 / (1 - q). Two people's inclusions have covariance -q q' Σ m / ((r - 1)(r - m)) over
    the sets that they share, to first order; neighbouring sets are pooled for that sum only.
    """
    order = np.argsort(set_time)
    set_time, drawn, eligible = set_time[order], drawn[order], eligible[order]
    start = np.zeros(time.size, np.intp) if entry is None else set_time.searchsorted(entry, "right")
    stop = set_time.searchsorted(time, "right")
    passed_over = np.maximum(1 - drawn / np.maximum(eligible, 1), 1e-30)
    log_missed = np.append(0, np.cumsum(np.log(passed_over)))
    missed = np.where(case, 0, np.exp(log_missed[stop] - log_missed[start]))

    rivalry = np.where(
        eligible > drawn, drawn / np.maximum((eligible - 1) * (eligible - drawn), 1), 0
    )
    total = np.append(0, np.cumsum(rivalry))
    edges = np.unique(np.linspace(0, set_time.size, _TIME_BANDS + 1).astype(np.intp))
    low, high = edges[:-1], edges[1:]
    shared = total[np.clip(stop[:, None], low, high)] - total[np.clip(start[:, None], low, high)]
    bands = shared / np.sqrt(np.maximum(total[high] - total[low], 1e-300))

    # The draw's variance cannot be negative, so its singular values are capped at 1.
    root = np.sqrt(missed)[:, None]
    vectors, values, _ = np.linalg.svd(bands * root / (1 - missed)[:, None], full_matrices=False)
    vectors, values, _ = np.linalg.svd(vectors * root * np.minimum(values, 1), full_matrices=False)
    return RiskSetSample(
        weight=1 / (1 - missed),
        weighted=True,
        directions=vectors,
        damping=1 - np.sqrt(1 - np.minimum(values, 1) ** 2),
    )
