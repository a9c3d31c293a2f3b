"""Risks, intervals and bands from cumulative hazards that are linear in the covariates.

An estimate of such a hazard can fall, so each cause's is replaced by its running maximum from the
start of the span. Risks then lie in [0, 1] and never fall. Variances are those of the estimate
before that step.

Source: Shen and Cheng (1999), Biometrics 55:1093-1100.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from riskwise.data.formulas.encoding import Encoding
from riskwise.data.table import Table
from riskwise.inference.arrays import Floats, Ints
from riskwise.inference.intervals import NO_EVENTS, Z
from riskwise.models.fittable import CAUSE_SPECIFIC, Fittable
from riskwise.models.hazards.absolute import Hazards, absolute_risks, accumulate, consecutive
from riskwise.models.hazards.cells import beyond_noise
from riskwise.models.hazards.followed import refuse_unfollowed
from riskwise.models.hazards.linear_hazard import LinearHazard
from riskwise.models.hazards.maxima import Grid, Maxima, for_a_refit
from riskwise.models.hazards.merging import along
from riskwise.models.risks import Risks, Span
from riskwise.models.spec import ExactFlags

LEAST_SQUARES = (
    "Coefficients were estimated by least squares, with no selection of terms and no shrinkage."
)
_BAND_EVENTS = 10  # before so many, the estimate is too far from normal for a band
_BAND_DRAWS = 2000


class _Errors(NamedTuple):
    """How one cause's errors move some rows' risks."""

    gradient: Floats  # in its part of the covariance
    noise: Floats  # rows × steps: the variance of each step's error in the row's hazard


@dataclass(frozen=True, eq=False)
class _Steps:
    """One cause's hazard for some rows, on steps that they share."""

    hazard: LinearHazard
    z: Floats
    at: Floats  # the steps' edges. Drift and a jump at the same time are two steps
    passed: Floats

    def errors(self, slope: Floats, covariance: Floats) -> _Errors:
        """`covariance` is that of this cause's constant coefficients, then of each cell."""
        z, shares = self.hazard.noisy(self.z), self.hazard.noise.shares(self.passed)
        cells, width = shares.shape[1], z.shape[1]
        by_cell = covariance[-cells * width :, -cells * width :].reshape(cells, width, cells, width)
        variance = np.einsum("cij,ij->ic", z @ np.einsum("cjck->cjk", by_cell), z)
        gradient = ((slope @ shares)[:, :, None] * z[:, None]).reshape(len(z), -1)
        constant = self.hazard.gradient(slope, self.z, self.at)
        return _Errors(np.hstack([constant, gradient]), variance @ shares.T)


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearHazardsModel(Fittable):
    """`covariance` takes each cause in turn: any constant coefficients, then each cell's errors."""

    takes = CAUSE_SPECIFIC
    flags = ExactFlags
    additive = True
    predicts = frozenset({"age", "pure", "id"})

    hazards: tuple[LinearHazard, ...]  # the cause of interest first
    covariance: Floats | None = None

    @property
    def encodings(self) -> tuple[Encoding, ...]:
        return tuple(hazard.encoding for hazard in self.hazards)

    def risks(self, table: Table, span: Span, *, se: bool = True) -> Risks:
        question = _Question(self, table, span)
        se = se and self.covariance is not None
        covariance = self.beyond_noise if se else None
        risks = absolute_risks(question.hazards, question.pieces, span, covariance)
        return question.with_limits(risks, Z) if se else risks

    def followed_in(self, table: Table) -> Iterator[tuple[Ints, Floats]]:
        return ((np.arange(len(table)), hazard.followed) for hazard in self.hazards)

    def band(self, table: Table, span: Span) -> Risks:
        """Equal-precision limits, from the tenth event in the span on.

        The multiplier is the 95th percentile of the largest standardised error along the curve.
        Earlier times take the limits that follow from a risk never falling.
        """
        question, own = _Question(self, table, span), self.hazards[0]
        risks, (start, end) = self.risks(table, span), span.bounds()
        so_far = np.append(0, np.cumsum(own.events))
        seen = along(so_far, own.passed(end)) - along(so_far, own.passed(start))
        first = min(int(np.searchsorted(seen, _BAND_EVENTS)), end.size - 1)
        multiplier = _largest_error(question.covariance(np.arange(first, end.size)))
        limits = question.with_limits(risks, multiplier)
        assert limits.lower is not None
        assert limits.upper is not None
        limits.lower[:first], limits.upper[:first] = 0, limits.upper[first]
        return limits

    @cached_property
    def places(self) -> list[slice]:
        """Where each cause's parameters are in `covariance`."""
        return consecutive([hazard.cell_of_parameter.size for hazard in self.hazards])

    @cached_property
    def beyond_noise(self) -> Floats:
        assert self.covariance is not None
        covariance = self.covariance.copy()
        for hazard, own in zip(self.hazards, self.places, strict=True):
            covariance[own, own] = beyond_noise(covariance[own, own], hazard.cell_of_parameter)
        return covariance


class _Question(Maxima):
    """A model's hazards over the spans of some rows."""

    def __init__(self, model: LinearHazardsModel, table: Table, span: Span) -> None:
        self.model, self.span = model, span
        self.used = model.hazards[:1] if span.pure else model.hazards
        for hazard in self.used:
            refuse_unfollowed(hazard.followed, table.row_numbers, span, hazard.whose)
        if model.covariance is None and not model.exact:
            self.used = for_a_refit(self.used, span)
        super().__init__(self.used, table, span)

    def hazards(self, rows: Ints) -> Hazards:
        grid = self.grid(rows)
        levels, risk = self.levels(rows, grid)

        def chain(slopes: Sequence[Floats]) -> tuple[Floats, Floats]:
            steps, inside = self._steps(rows, grid)
            slopes = [slope * inside for slope in slopes]
            errors = list(self._errors(steps, slopes))
            noise = [
                (s * s * part.noise).sum(axis=1) for s, part in zip(slopes, errors, strict=True)
            ]
            return self._gradient(errors), np.sum(noise, axis=0)

        return Hazards(list(np.diff(levels)), chain, risk=risk)

    def covariance(self, rows: Ints) -> Floats:
        """Between the risks of rows that are one person."""
        grid = self.grid(rows)
        steps, inside = self._steps(rows, grid)
        slopes = accumulate(list(np.diff(self.levels(rows, grid)[0])), slopes=True)[1]
        slopes = [slope * inside for slope in slopes]
        errors = list(self._errors(steps, slopes))
        gradient = self._gradient(errors)
        covariance = gradient @ self.model.beyond_noise @ gradient.T
        for slope, part in zip(slopes, errors, strict=True):
            covariance += (slope * part.noise) @ slope.T
        return covariance

    def with_limits(self, risks: Risks, z: float) -> Risks:
        """Limits that are symmetric in the square root of -log(1 - risk).

        Errors here add, so a small risk may have a large one, which a logarithm would blow up.
        The upper limit always leaves room for the events that chance may have hidden.
        """
        assert risks.se is not None
        free = np.maximum(1 - risks.value, 1e-16)
        hazard, reach = -np.log(free), z * risks.se / free
        centre = hazard + reach * reach / (4 * np.maximum(np.maximum(hazard, reach), 1e-300))
        own, path = self.used[0], self.span.path
        start = self.start if path is None else self.start[np.diff(path, prepend=-1) != 0]
        one_event = (own.jumps / own.events)[np.searchsorted(own.times[:-1], start)]
        upper = np.maximum(centre + reach, NO_EVENTS * one_event)
        lower = np.minimum(-np.expm1(-np.maximum(centre - reach, 0)), risks.value)
        return Risks(risks.value, risks.se, lower, np.maximum(-np.expm1(-upper), risks.value))

    def _steps(self, rows: Ints, grid: Grid) -> tuple[list[_Steps], Floats]:
        """Each cause on the grid's runs, and which of those lie in each row's span."""
        start, end, at = self.start[rows, None], self.end[rows, None], grid.at[grid.runs]
        steps = [
            _Steps(hazard, z[rows], np.maximum(at, 0), passed[grid.runs])
            for hazard, z, passed in zip(self.used, self.z, grid.passed, strict=True)
        ]
        if start.max() == at[0] and end.min() == at[-1]:
            return steps, np.ones(1)
        return steps, ((at[1:] > start) & (at[1:] <= end)).astype(np.float64)

    def _errors(self, steps: Sequence[_Steps], slopes: Sequence[Floats]) -> Iterator[_Errors]:
        assert self.model.covariance is not None
        for step, slope, place in zip(steps, slopes, self.model.places, strict=False):
            yield step.errors(slope, self.model.covariance[place, place])

    def _gradient(self, errors: Sequence[_Errors]) -> Floats:
        used = np.hstack([part.gradient for part in errors])
        return np.pad(used, ((0, 0), (0, len(self.model.beyond_noise) - used.shape[1])))


def _largest_error(covariance: Floats) -> float:
    """The 95th percentile of the largest standardised error, by a simulation with a fixed seed."""
    se = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
    sizes, axes = np.linalg.eigh(covariance / se / se[:, None])
    root = (axes * np.sqrt(np.maximum(sizes, 0))) @ axes.T  # symmetric, so it has no free signs
    errors = np.random.default_rng(0).standard_normal((_BAND_DRAWS, se.size)) @ root
    return max(float(np.quantile(np.abs(errors).max(axis=1), 0.95)), Z)
