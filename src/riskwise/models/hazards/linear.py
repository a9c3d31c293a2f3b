"""Risks, intervals and bands from cumulative hazards that are linear in the covariates.

An estimate of such a hazard can fall, so each cause's is replaced by its running maximum from the
start of the span. Risks then lie in [0, 1] and never fall. Variances are those of the estimate
before that step.

Source: Shen and Cheng (1999), Biometrics 55:1093-1100.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from riskwise.data.formulas.encoding import Encoding
from riskwise.data.table import Table
from riskwise.inference.arrays import Floats, Ints
from riskwise.inference.design import Design
from riskwise.inference.intervals import NO_EVENTS, Z
from riskwise.models.fittable import CAUSE_SPECIFIC, Fittable
from riskwise.models.hazards.absolute import Hazards, absolute_risks, accumulate, consecutive
from riskwise.models.hazards.cells import beyond_noise
from riskwise.models.hazards.followed import refuse_unfollowed
from riskwise.models.hazards.linear_hazard import LinearHazard
from riskwise.models.hazards.maxima import Maxima
from riskwise.models.hazards.merging import along
from riskwise.models.risks import Risks, Span
from riskwise.models.spec import ExactFlags

LEAST_SQUARES = (
    "Coefficients were estimated by least squares, with no selection of terms and no shrinkage."
)
_BAND_EVENTS = 10  # before so many, the estimate is too far from normal for a band
_BAND_DRAWS = 2000
_REFITS = 200  # a model without a covariance is one of about so many
_BLOCK = 1024  # rows' influence at a time

Influence = Callable[[slice], Floats]


def joint_covariance(design: Design, parts: Sequence[Influence]) -> Floats:
    return design.covariance_by_blocks(lambda rows: np.hstack([of(rows) for of in parts]), _BLOCK)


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
        se = se and self.covariance is not None
        question = _Question(self, table, span, se=se)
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
        risks, (start, end) = self.risks(table, span), span.bounds()
        question, own = _Question(self, table, span, se=True, cut_at=end), self.hazards[0]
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
    def within_cells(self) -> list[Floats]:
        """For each cause, cells × columns × columns: the covariance of each cell's own errors."""
        assert self.covariance is not None
        found = []
        for hazard, own in zip(self.hazards, self.places, strict=True):
            places = own.start + np.flatnonzero(hazard.cell_of_parameter >= 0)
            places = places.reshape(hazard.noise.size, -1)
            found.append(self.covariance[places[:, :, None], places[:, None]])
        return found

    @cached_property
    def beyond_noise(self) -> Floats:
        assert self.covariance is not None
        covariance = self.covariance.copy()
        for hazard, own in zip(self.hazards, self.places, strict=True):
            covariance[own, own] = beyond_noise(covariance[own, own], hazard.cell_of_parameter)
        return covariance


class _Question(Maxima):
    """A model's hazards over the spans of some rows."""

    def __init__(
        self,
        model: LinearHazardsModel,
        table: Table,
        span: Span,
        *,
        se: bool,
        cut_at: Floats | None = None,
    ) -> None:
        self.model, self.span = model, span
        used = model.hazards[:1] if span.pure else model.hazards
        for hazard in used:
            refuse_unfollowed(hazard.followed, table.row_numbers, span, hazard.whose)
        span = replace(span, repeats=_REFITS) if model.covariance is None else span
        super().__init__(used, table, span, se=se, cut_at=cut_at)

    def hazards(self, rows: Ints) -> Hazards:
        runs, levels, risk = self.levels(rows)

        def chain(slopes: Sequence[Floats]) -> tuple[Floats, Floats]:
            gradient, variances = self._errors(rows, runs, slopes)
            pairs = zip(slopes, variances, strict=True)
            return gradient, np.sum([np.einsum("ij,ij,ij->i", s, s, v) for s, v in pairs], axis=0)

        return Hazards(list(np.diff(levels)), chain, risk=risk)

    def covariance(self, rows: Ints) -> Floats:
        """Between the risks of rows that are one person, and whose spans are whole runs."""
        runs, levels, _ = self.levels(rows)
        slopes = accumulate(list(np.diff(levels)), slopes=True)[1]
        gradient, variances = self._errors(rows, runs, slopes)
        covariance = gradient @ self.model.beyond_noise @ gradient.T
        for slope, variance in zip(slopes, variances, strict=True):
            covariance += (slope * variance) @ (slope * (variance > 0)).T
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

    def _errors(
        self, rows: Ints, runs: Ints, slopes: Sequence[Floats]
    ) -> tuple[Floats, list[Floats]]:
        """From the risk's derivative in each cause's hazard between the `runs` edges: its gradient.

        And for each cause, rows × runs: the variance of each run's error in the row's hazard.
        """
        gradient, variances = np.zeros((len(self.model.beyond_noise), rows.size)), []
        at, bounds = self.at[runs].clip(0), np.array([self.start[rows], self.end[rows]])
        for cause, hazard in enumerate(self.used):
            z, slope, passed = (
                self.z[cause][rows].T.copy(),
                slopes[cause].T,
                self.passed[cause][runs],
            )
            within, progress = self.model.within_cells[cause], hazard.noise.progress
            own, width = gradient[self.model.places[cause]], within.shape[1]
            constant = hazard.gradient(slope * _inside(at, bounds) if self.varied else slope, z, at)
            own[: len(constant)], z = constant, z[:width]
            shares = hazard.noise.shares(passed)
            cells = np.flatnonzero(shares.any(axis=0))
            variance = shares[:, cells] @ np.einsum("cji,ji->ci", within[cells] @ z, z)
            if self.varied:
                inside = _inside(along(progress, passed), along(progress, hazard.passed(bounds)))
                slope, variance = slope * inside, variance * inside
            by_cell = own[len(constant) :].reshape(-1, width, rows.size)
            by_cell[cells] = (shares[:, cells].T @ slope)[:, None] * z
            variances.append(variance.T)
        return gradient.T, variances


def _inside(edges: Floats, bounds: Floats) -> Floats:
    """Steps × rows: the share of each step that lies between each row's two `bounds`."""
    return np.diff(edges[:, None].clip(*bounds), axis=0) / np.diff(edges).clip(1e-300)[:, None]


def _largest_error(covariance: Floats) -> float:
    """The 95th percentile of the largest standardised error, by a simulation with a fixed seed."""
    se = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
    sizes, axes = np.linalg.eigh(covariance / se / se[:, None])
    root = (axes * np.sqrt(np.maximum(sizes, 0))) @ axes.T  # symmetric, so it has no free signs
    errors = np.random.default_rng(0).standard_normal((_BAND_DRAWS, se.size)) @ root
    return max(float(np.quantile(np.abs(errors).max(axis=1), 0.95)), Z)
