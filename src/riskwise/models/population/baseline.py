"""The baseline hazard that makes relative risks agree with a population's incidence.

Each estimator also says how the log baseline moves with the coefficients and with its own sample,
which is what Benichou and Gail's (1995) variance needs.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from riskwise.inference.arrays import Floats, Ints
from riskwise.inference.design import Design

# Within a band the baseline is constant, so bands are cut until thinning moves it less than this.
_DRIFT = 0.002
_FINEST = 0.25  # years

Predictors = Callable[[float], Floats]  # a sample's matrix at an age


class BandedHazard(NamedTuple):
    ages: Floats  # the edges of the bands
    hazard: Floats
    slopes: Floats  # bands × coefficients: how the log hazard moves with each
    noise: Floats  # bands × sources: how it moves with independent errors of unit variance


def midpoints(ages: Floats) -> Floats:
    return (ages[:-1] + ages[1:]) / 2


def from_attributable_risk(
    ages: Floats, incidence: Floats, share: Floats, terms: int
) -> BandedHazard:
    """Incidence × (1 - attributable risk), the attributable risk being known."""
    bands = incidence.size
    return BandedHazard(
        ages, incidence * (1 - share), np.zeros((bands, terms)), np.zeros((bands, 0))
    )


def from_cases(
    ages: Floats,
    predictors: Predictors,
    coefficients: Floats,
    *,
    at_diagnosis: Floats,
    case_group: Ints,
    band_group: Ints,
    design: Design,
    study: tuple[Floats, Floats] | None,
) -> BandedHazard:
    """The baseline for an incidence of 1, which is 1 - attributable risk (Bruzzi et al. 1985).

    It is the mean of 1/r among an age group's cases. Weighted by 1/r at diagnosis they stand for
    the population, so it is also one over their mean r, and in that form r may change within the
    group. If the cases helped to estimate the coefficients, `study` holds their scores and the
    coefficients' covariance.
    """
    population = design.weight * np.exp(-at_diagnosis @ coefficients)
    hazard, slopes = np.empty(band_group.size), np.empty((band_group.size, coefficients.size))
    influence = np.empty((population.size, band_group.size))
    for band, age in enumerate(midpoints(ages)):
        x = predictors(age)
        everyone = population * (case_group == band_group[band])
        everyone /= everyone.sum()
        cases = everyone * np.exp(x @ coefficients)
        hazard[band] = 1 / cases.sum()
        cases /= cases.sum()
        influence[:, band] = everyone - cases
        slopes[band] = -influence[:, band] @ at_diagnosis - cases @ x
    covariance = design.covariance(influence)
    if study is not None:
        scores, coefficient_covariance = study
        shared = influence.T @ scores  # the regression of the cases' error on the coefficients'
        slopes += shared
        covariance -= shared @ coefficient_covariance @ shared.T
    return BandedHazard(ages, hazard, slopes, _factors(covariance))


def from_reference(
    ages: Floats, incidence: Floats, predictors: Predictors, coefficients: Floats, design: Design
) -> BandedHazard:
    """The baseline at which the sample's mean survival, Σ w exp(-H) / Σ w, is the population's.

    That solves the continuous-time equation, baseline = incidence / mean r among those still free
    of the disease, exactly at the edge of each band.
    """
    weight = design.weight / design.weight.sum()
    edges, hazard, doses, free = [ages[0]], [], [], [np.ones(weight.size)]
    for end, rate in zip(ages[1:], incidence, strict=True):
        start = edges[-1]
        relative = np.exp(predictors((start + end) / 2) @ coefficients)
        share = weight * free[-1] / (weight @ free[-1])
        drift = rate * (end - start) * (share @ relative**2 / (share @ relative) ** 2 - 1)
        pieces = max(int(np.ceil(min(drift / _DRIFT, (end - start) / _FINEST))), 1)
        width = (end - start) / pieces
        edges += np.linspace(start, end, pieces + 1)[1:].tolist()
        for _ in range(pieces):
            step = _step_for(weight * free[-1], relative, rate * width)
            hazard.append(step / width)
            doses.append(step * relative)
            free.append(free[-1] * np.exp(-doses[-1]))

    # Differentiate each band's equation. Earlier bands' baselines enter it, hence the triangle.
    survival = np.array(free[1:])
    at_risk = survival * weight
    pull, direct = np.zeros((weight.size, coefficients.size)), []
    for age, dose, left in zip(midpoints(np.array(edges)), doses, at_risk, strict=True):
        pull += dose[:, None] * predictors(age)
        direct.append(-left @ pull)
    system = np.tril(at_risk @ np.array(doses).T) + np.diag(np.equal(hazard, 0))
    solve = np.linalg.inv(system)
    influence = solve @ (at_risk - at_risk.sum(axis=1, keepdims=True) * weight)
    noise = _factors(design.covariance(influence.T))
    return BandedHazard(np.array(edges), np.array(hazard), solve @ np.array(direct), noise)


def _step_for(at_risk: Floats, relative: Floats, hazard: float) -> float:
    """The δ at which the mean of exp(-δ r) is exp(-hazard). Newton's steps rise to it from 0."""
    share, step = at_risk / at_risk.sum(), 0.0
    for _ in range(200):
        lost = np.expm1(-step * relative)
        mean = share @ lost
        move = (np.log1p(mean) + hazard) * (1 + mean) / (share @ (relative * (1 + lost)))
        step += move
        if move <= 1e-12 * step:
            break
    return step


def _factors(covariance: Floats) -> Floats:
    """A narrow matrix F with F F' = `covariance`, but for parts too small to matter."""
    variances, axes = np.linalg.eigh(covariance)
    kept = variances > max(1e-8 * variances[-1], 1e-16)
    return axes[:, kept] * np.sqrt(variances[kept])
