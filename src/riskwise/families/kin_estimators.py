"""Carriers' and non-carriers' risk from relatives whose own genotypes are unknown.

Hazards come as 2 × bands, non-carriers first, and are constant on [age, next age).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskwise.inference.arrays import Bools, Floats, dense_ranks, sum_by, tail_sums
from riskwise.inference.links import expit
from riskwise.models.hazards.piecewise import overlaps
from riskwise.solvers.bounded import maximise_within
from riskwise.solvers.newton import Point

_GREATEST = 5.0  # cumulative hazard in one band: by then nobody is left to tell more


@dataclass(frozen=True, eq=False)
class Relatives:
    """The distinct kinds of relative. A weight then says how many there are of each."""

    carrier: Floats  # the chance of being one, given the proband's genotype
    of_carrier: Bools  # the proband is one
    age: Floats
    affected: Bools
    ages: Floats  # the edges of the bands

    @cached_property
    def exposure(self) -> Floats:
        return overlaps(self.ages, np.zeros(self.age.size), self.age)

    @cached_property
    def onset(self) -> Floats:
        """Relatives × bands: 1 in the band of a diagnosis."""
        band = np.searchsorted(self.ages[1:-1], self.age, side="right")
        return np.eye(self.ages.size - 1)[band] * self.affected[:, None]


def marginal_hazards(kin: Relatives, weight: Floats, start: Floats | None = None) -> Floats:
    """Maximise Σ weight × log Σ_g P(g | proband) h_g(age)^affected exp(-H_g(age)).

    Source: Chatterjee and Wacholder (2001), Biometrics 57:245-252.
    """
    exposure, onset, bands = kin.exposure, kin.onset, kin.ages.size - 1
    prior = np.stack([1 - kin.carrier, kin.carrier])

    def objective(flat: Floats) -> Point:
        hazards = flat.reshape(2, bands)
        survived = prior * np.exp(-hazards @ exposure.T)
        rate = hazards @ onset.T + ~kin.affected
        likelihood = (survived * rate).sum(axis=0)
        shares = survived / likelihood
        scores = [
            s[:, None] * (onset - r[:, None] * exposure) for s, r in zip(shares, rate, strict=True)
        ]
        score = np.hstack(scores)
        information = (score.T * weight) @ score
        for group, own in enumerate(scores):
            block = slice(group * bands, (group + 1) * bands)
            information[block, block] += (own.T * weight) @ exposure
            information[block, block] += (exposure.T * (weight * shares[group])) @ onset
        return Point(weight @ np.log(likelihood), weight @ score, information)

    high = np.tile(_GREATEST / np.diff(kin.ages), 2)
    if start is None:
        start = np.tile(weight @ onset / (weight @ exposure), (2, 1))
    found, _ = maximise_within(objective, np.minimum(start.ravel(), high), 0 * high, high)
    return found.reshape(2, bands)


def moment_risks(kin: Relatives, weight: Floats, frequency: float) -> Floats:
    """Risks at or before the end of each band. They can be negative, and can fall with age.

    From the Kaplan-Meier risks R₁ and R₀ of the first-degree relatives of carriers and of
    non-carriers, they are ((1 + f) R₀ - 2 f R₁) / (1 - f) and 2 R₁ - R₀.

    Source: Wacholder et al. (1998), American Journal of Epidemiology 148:623-630.
    """
    ages, place = dense_ranks(kin.age)

    def kaplan_meier(group: Bools) -> Floats:
        at_risk = tail_sums(sum_by(place, weight * group, ages.size))
        events = sum_by(place, weight * (group & kin.affected), ages.size)
        free = np.cumprod(np.append(1, 1 - events / np.where(at_risk > 0, at_risk, 1)))
        return 1 - free[np.searchsorted(ages, kin.ages[1:], side="right")]

    of_others, of_carriers = kaplan_meier(~kin.of_carrier), kaplan_meier(kin.of_carrier)
    others = ((1 + frequency) * of_others - 2 * frequency * of_carriers) / (1 - frequency)
    return np.stack([others, 2 * of_carriers - of_others])


def hazards_through(risks: Floats, ages: Floats) -> Floats:
    """The hazards, negative where they must be, that give these risks at the bands' ends."""
    return np.diff(-np.log1p(-np.minimum(risks, 0.999)), prepend=0) / np.diff(ages)


def event_steps(kin: Relatives, weight: Floats, hazards: Floats) -> Floats:
    """How fast each hazard's variance grows with that hazard: about what one more event adds.

    Within a band a relative's rate is (1 - q) h₀ + q h₁, where q is the share of carriers among
    those left. Least squares with Poisson counts gives the variance.
    """
    increments = (hazards[0] - hazards[1]) * np.diff(kin.ages)
    odds = np.log(kin.carrier / (1 - kin.carrier))
    steps = []
    for exposure, drift in zip(kin.exposure.T, np.cumsum(increments) - increments, strict=True):
        left = expit(odds + max(drift, -2))  # a wild early estimate must not empty a later band
        x, years = np.stack([1 - left, left]), weight * exposure
        steps.append((np.linalg.solve((x * years) @ x.T, x) ** 2 * x) @ years)
    return np.array(steps).T
