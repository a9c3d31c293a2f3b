"""Carriers' and non-carriers' risk from relatives whose own genotypes are unknown.

Hazards come as 2 × bands, non-carriers first, and are constant on [age, next age).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from riskwise.inference.arrays import Bools, Floats, Ints, dense_ranks, sum_by, tail_sums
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
    def by_band(self) -> "_ByBand":
        band, widths = np.searchsorted(self.ages[1:-1], self.age, side="right"), np.diff(self.ages)
        order = np.argsort(band, kind="stable")
        band, affected = band[order], self.affected[order]
        present, firsts, counts = np.unique(band, return_index=True, return_counts=True)
        each = np.arange(widths.size)
        parts = np.stack([each == present[:, None], widths * (each < present[:, None])], axis=1)
        return _ByBand(
            order=order,
            firsts=firsts,
            counts=counts,
            prior=np.stack([1 - self.carrier[order], self.carrier[order]]),
            exposure=np.stack([self.age[order] - self.ages[band], np.ones(band.size)]),
            onset=np.stack([affected, np.zeros(band.size)]),
            parts=np.array([np.kron(np.eye(2), part) for part in parts]),
        )


class _ByBand(NamedTuple):
    """Relatives in the order of their last band. Each one's likelihood rests on only two parts of
    a group's hazards: that in their last band, and the cumulative one before it.
    """

    order: Ints
    firsts: Ints  # of each band in which someone ends
    counts: Ints
    prior: Floats  # groups × relatives
    exposure: Floats  # to each part, × relatives
    onset: Floats  # likewise
    parts: Floats  # those bands × both groups' parts × the flattened hazards


def marginal_hazards(kin: Relatives, weight: Floats, start: Floats | None = None) -> Floats:
    """Maximise Σ weight × log Σ_g P(g | proband) h_g(age)^affected exp(-H_g(age)).

    Source: Chatterjee and Wacholder (2001), Biometrics 57:245-252.
    """
    order, firsts, counts, prior, exposure, onset, parts = kin.by_band
    own, bands, stacked = weight[order], kin.ages.size - 1, parts.reshape(4 * len(parts), -1)

    def by_band(values: Floats) -> Floats:
        return np.add.reduceat(values, firsts, axis=-1)

    def objective(flat: Floats) -> Point:
        last, before = (parts @ flat).T.repeat(counts, axis=1).reshape(2, 2, -1).swapaxes(0, 1)
        survived = prior * np.exp(-before - last * exposure[0])
        rate = last * onset[0] + (1 - onset[0])
        likelihood = (survived * rate).sum(axis=0)
        shares = (survived / likelihood)[:, None]
        scores = shares * (onset - rate[:, None] * exposure)
        weighted = scores * own
        products = by_band(weighted.reshape(4, 1, -1) * scores.reshape(4, -1))
        curvature = by_band(weighted[:, :, None] * exposure)
        curvature[:, :, 0] += by_band(shares * (own * onset[0]) * exposure)
        products[:2, :2] += curvature[0]
        products[2:, 2:] += curvature[1]
        information = stacked.T @ (products.transpose(2, 0, 1) @ parts).reshape(stacked.shape)
        score = by_band(weighted).reshape(4, -1).T.ravel() @ stacked
        return Point(own @ np.log(likelihood), score, information)

    high = np.tile(_GREATEST / np.diff(kin.ages), 2)
    if start is None:
        start = np.tile(
            by_band(own * onset[0]) @ parts[:, 0, :bands] / (weight @ kin.exposure), (2, 1)
        )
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
