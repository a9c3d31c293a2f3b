"""Absolute risk from relative risks and population rates (Gail et al. 1989)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riskwise.data.formulas.encoding import Encoding
from riskwise.data.formulas.expression import spelt
from riskwise.data.table import Table
from riskwise.inference.arrays import Bools, Floats, Ints
from riskwise.models.base import Model
from riskwise.models.equation import AgeBands, Equation
from riskwise.models.hazards.absolute import Hazards, absolute_risks
from riskwise.models.hazards.piecewise import ages_within, overlaps
from riskwise.models.population.baseline import midpoints
from riskwise.models.population.relative_risks import RelativeRisks
from riskwise.models.risks import Risks, Span

_BLOCK = 2048


@dataclass(frozen=True, eq=False, kw_only=True)
class RegistryModel(Model):
    """Hazards are constant within each band of age, so that risk is an exact integral.

    Rates count as known. The variance is Benichou and Gail's (1995): the coefficients move a
    person's relative risk and the baseline, and the baseline's own sample adds `noise`.
    """

    kind = "registry"
    predicts = frozenset({"age", "pure", "id"})

    relative: RelativeRisks
    ages: Floats  # the edges of the bands
    baseline: Floats
    mortality: Floats
    slopes: Floats  # bands × coefficients: how the log baseline moves with each
    noise: Floats  # bands × sources: how it moves with independent errors of unit variance

    @property
    def columns(self) -> tuple[str, ...]:
        return self.relative.columns

    @property
    def ranged(self) -> tuple[Encoding, ...]:
        return (self.relative.encoding,) if self.relative.encoding else ()

    def outside_range(self, table: Table) -> dict[str, Bools]:
        return self.relative.outside_range(table)

    def equation(self) -> Equation | None:
        relative, middle = self.relative, midpoints(self.ages)[:, None]
        if relative.encoding is not None:
            return None
        holds = (relative.from_age <= middle) & (middle < relative.to_age)
        terms = relative.expressions or tuple(map(spelt, relative.terms))
        errors = self._covariance(), np.hstack([self.slopes, self.noise])
        bands = AgeBands(
            self.ages, self.baseline, self.mortality, terms, holds * relative.coefficients, *errors
        )
        return Equation("cloglog", (), bands=bands)

    def risks(self, table: Table, span: Span, *, se: bool = True) -> Risks:
        start, end = self._ages(table, span)

        def hazards(rows: Ints) -> Hazards:
            years = overlaps(self.ages, start[rows], end[rows])
            disease, periods = self._disease(table.take(rows), years)

            def chain(slopes: Sequence[Floats]) -> tuple[Floats, float]:
                by_log = slopes[0] * disease
                own = sum(by_log[:, bands].sum(axis=1, keepdims=True) * x for bands, x in periods)
                return np.hstack([own + by_log @ self.slopes, by_log @ self.noise]), 0.0

            return Hazards([disease] if span.pure else [disease, years * self.mortality], chain)

        return absolute_risks(
            hazards, _blocks(len(table)), span, self._covariance() if se else None
        )

    def expected_cases(self, table: Table, span: Span) -> Floats:
        """Each row's cumulative hazard of the disease: the cases to expect over its span."""
        start, end = self._ages(table, span)
        pieces = (
            self._disease(table.take(rows), overlaps(self.ages, start[rows], end[rows]))[0]
            for rows in _blocks(len(table))
        )
        return np.concatenate([piece.sum(axis=1) for piece in pieces])

    def _ages(self, table: Table, span: Span) -> tuple[Floats, Floats]:
        self.relative.check(table)
        return ages_within(table, span, self.ages[0], self.ages[-1], "the model's tables")

    def _disease(self, table: Table, years: Floats) -> tuple[Floats, list[tuple[Bools, Floats]]]:
        """The disease's hazard in each band, and the bands and predictors of each period."""
        middle = midpoints(self.ages)
        period = np.searchsorted(self.relative.changes, middle)
        predictors = self.relative.predictors(table)
        periods = [
            (period == each, predictors(middle[period == each][0]))
            for each in np.unique(period[years.any(axis=0)])
        ]
        disease = years * self.baseline
        for bands, x in periods:
            disease[:, bands] *= np.exp(x @ self.relative.coefficients)[:, None]
        return disease, periods

    def _covariance(self) -> Floats | None:
        if self.relative.covariance is None:
            return None
        terms = self.relative.coefficients.size
        covariance = np.eye(terms + self.noise.shape[1])
        covariance[:terms, :terms] = self.relative.covariance
        return covariance


def _blocks(size: int) -> list[Ints]:
    return np.array_split(np.arange(size), -(-size // _BLOCK) or 1)
