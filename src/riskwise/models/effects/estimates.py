"""Sums of a fit's coefficients, and tests of sets of them, with the fit's own variance."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from riskwise.inference.arrays import Floats, Ints, standard_errors
from riskwise.inference.intervals import chi_square_p
from riskwise.inference.policy import Statistic, with_interval
from riskwise.inference.rubin import combine
from riskwise.inference.wald import inverse_of, pooled_wald, wald_p
from riskwise.models.fittable import Fit
from riskwise.rows import Row

CONTRAST = "contrast"


def combinations(
    fit: Fit, places: Ints, vectors: Floats, shifts: Floats, keys: Mapping[str, Any]
) -> Iterator[Row]:
    """Each vector times the coefficients at `places`, plus its shift.

    A multiple of one coefficient has that coefficient's limits, even if they are a profile's.
    """
    values = vectors @ fit.coefficients[places] + shifts
    if not fit.has_intervals:
        yield from (Row(measure=CONTRAST, estimate=value, **keys) for value in values.tolist())
        return
    own = np.ix_(places, places)
    errors, dfs = standard_errors(vectors, fit.covariance[own]), np.full(values.size, _df(fit))
    if fit.pooled:
        within = standard_errors(vectors, fit.pooled.within[own])
        each = fit.pooled.coefficients[:, places] @ vectors.T
        dfs = combine(each, within[None], fit.pooled.complete_df).df
    for vector, shift, value, se, df in zip(vectors, shifts, values, errors, dfs, strict=True):
        row = with_interval(Statistic(CONTRAST, keys, value, tested=True), se, float(df))
        used = np.flatnonzero(vector).tolist() if fit.profiles else []
        if len(used) == 1 and (profile := fit.profiles.get(fit.labels[places[used[0]]])):
            lower, upper = sorted(float(vector[used[0]] * end + shift) for end in profile[:2])
            p = None if shift else chi_square_p(profile[2], 1)
            row = replace(row, lower=lower, upper=upper, p=p, interval="profile")
        yield row


def wald_test(fit: Fit, places: Ints, measure: str, keys: Mapping[str, Any]) -> Iterator[Row]:
    """That the coefficients at `places` are all zero, unless they have no valid covariance."""
    if not (fit.has_intervals and places.size):
        return
    covariance, df = fit.pooled.within if fit.pooled else fit.covariance, places.size
    if (inverse := inverse_of(covariance[np.ix_(places, places)])) is None:
        return
    if fit.pooled:
        each = fit.pooled.coefficients[:, places]
        statistic, p = pooled_wald(each, inverse, fit.pooled.complete_df)
    elif df == 1 and (profile := fit.profiles.get(fit.labels[places[0]])):
        statistic, p = profile[2], chi_square_p(profile[2], 1)
    else:
        statistic = float(fit.coefficients[places] @ inverse @ fit.coefficients[places])
        p = wald_p(statistic, df, _df(fit))
    yield Row(measure=measure, estimate=statistic, df=df, p=p, **keys)


def _df(fit: Fit) -> float:
    return math.inf if fit.model_based else fit.model.df
