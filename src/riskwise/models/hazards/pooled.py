"""One set of proportional hazards from the fits to several imputations, by Rubin's rules.

Coefficients and the baselines' jumps are averaged. What an imputation does to a baseline, beyond
what follows from its coefficients, is noise in that baseline's cells, and joins the covariance.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from riskwise.inference.arrays import Floats, block_diagonal, sum_by
from riskwise.inference.rubin import between_covariance
from riskwise.models.hazards.baseline import Baseline
from riskwise.models.hazards.proportional import Hazard, ProportionalModel
from riskwise.models.predictor import Predictor

_MOST_CELLS = 400  # beyond this, their covariance is not kept, but only their variances


@dataclass(frozen=True, eq=False)
class _Pooled:
    baseline: Baseline
    noise: Floats  # imputations × cells
    shares: list[Floats]  # for each imputation, cells × its own: where its cells' noise falls


class _Own(NamedTuple):
    """One imputation's baseline, and what moves it to the pooled centre."""

    baseline: Baseline
    predictor: Predictor


def pooled_hazards(fits: Sequence[ProportionalModel], *, few: bool) -> ProportionalModel:
    """If `few` people have gaps, the cells' noise is left out: it is slight, and describes them."""
    hazards, pooled = [], list[_Pooled]()
    for alike in zip(*(fit.hazards for fit in fits), strict=True):
        each = [hazard.predictor for hazard in alike]
        predictor = replace(
            each[0], coefficients=np.mean([one.coefficients for one in each], axis=0)
        )
        strata = zip(*(hazard.baselines for hazard in alike), strict=True)
        found = [_pooled([*map(_Own, stratum, each)], predictor) for stratum in strata]
        hazards.append(Hazard(predictor=predictor, baselines=tuple(p.baseline for p in found)))
        pooled += (replace(one, noise=0 * one.noise) if few else one for one in found)
    coefficients = np.array(
        [np.concatenate([h.predictor.coefficients for h in fit.hazards]) for fit in fits]
    )
    size, beyond = coefficients.shape[1], [fit.beyond_noise for fit in fits]
    if len(beyond[0]) == size and sum(one.noise.shape[1] for one in pooled) > _MOST_CELLS:
        noisier = map(_with_more_noise, pooled)
        hazards = [replace(h, baselines=tuple(next(noisier) for _ in h.baselines)) for h in hazards]
        covariance = np.mean(beyond, axis=0) + between_covariance(coefficients)
        return replace(fits[0], hazards=tuple(hazards), covariance=covariance)

    covariance = between_covariance(np.hstack([coefficients, *(one.noise for one in pooled)]))
    for place, own in enumerate(beyond):
        cells = [one.shares[place][:, : None if len(own) > size else 0] for one in pooled]
        moved = block_diagonal([np.eye(size), *cells])
        covariance += moved @ own @ moved.T / len(fits)
    cell_variances = [one.baseline.cell_variances for one in pooled]
    covariance += np.diag(np.concatenate([np.zeros(size), *cell_variances]))
    return replace(fits[0], hazards=tuple(hazards), covariance=covariance).without_thin_cells()


def _pooled(each: Sequence[_Own], predictor: Predictor) -> _Pooled:
    """Event times differ between imputations where strata were imputed, or steps merged."""
    own = [one.baseline for one in each]
    withheld = [baseline for baseline in own if not baseline.followed.size]
    like = withheld[0] if withheld else max(own, key=lambda baseline: baseline.cuts.size)
    if withheld or not like.times.size:
        shares = [np.zeros((like.cuts.size, baseline.cuts.size)) for baseline in own]
        return _Pooled(like, np.zeros((len(own), like.cuts.size)), shares)

    times, size = np.unique(np.concatenate([baseline.times for baseline in own])), like.cuts.size
    jumps, variances = np.zeros((2, len(own), times.size))
    drift, shares = np.zeros(like.means.shape), []
    gradual = np.zeros(times.size * any(baseline.gradual.size for baseline in own), np.bool_)
    for place, (whole, fitted) in enumerate(each):
        baseline, shift = whole.split_at(times), predictor.centre - fitted.centre
        factor = np.exp(shift @ fitted.coefficients + fitted.intercept - predictor.intercept)
        slot, rises = times.searchsorted(baseline.times), factor * baseline.jumps
        np.add.at(jumps[place], slot, rises)
        gradual[slot[np.flatnonzero(baseline.gradual)]] = True
        np.add.at(variances[place], slot, factor**2 * baseline.variances)
        cell, its_cell = like.cell_of(baseline.times), baseline.cell_of(baseline.times)
        np.add.at(drift, cell, rises[:, None] * (baseline.means[its_cell] - shift))
        shares.append(np.zeros((size, baseline.cuts.size)))
        part = baseline.variances / baseline.cell_variances[its_cell]
        np.add.at(shares[-1], (cell, its_cell), factor * part)
    totals = sum_by(like.cell_of(times), jumps.T, size).T
    mean = totals.mean(axis=0)
    means = drift / totals.sum(axis=0)[:, None]
    errors = np.array([one.predictor.coefficients for one in each]) - predictor.coefficients
    baseline = replace(
        like,
        followed=min((one.followed for one in own), key=lambda ends: np.diff(ends).sum()),
        times=times,
        jumps=jumps.mean(axis=0),
        variances=variances.mean(axis=0),
        cuts=np.append(like.cuts[:-1], times[-1]),
        means=means,
        gradual=gradual,
    )
    return _Pooled(baseline, totals - mean + mean * (errors @ means.T), shares)


def _with_more_noise(pooled: _Pooled) -> Baseline:
    """Each cell takes the rise in the variance of the noise so far, which cells share."""
    baseline = pooled.baseline
    so_far = np.maximum.accumulate(np.diag(between_covariance(pooled.noise.cumsum(axis=1))))
    more = np.diff(so_far, prepend=0) / baseline.cell_variances
    factor = 1 + more[baseline.cell_of(baseline.times)]
    return replace(baseline, variances=baseline.variances * factor)
