"""A published equation."""

from dataclasses import dataclass

import numpy as np

from riskwise.data.formulas.encoding import Encoding
from riskwise.data.table import Table
from riskwise.inference.arrays import Floats, standard_errors
from riskwise.inference.links import LinkName
from riskwise.models.base import Model
from riskwise.models.derived import from_link, horizon_places, horizon_times
from riskwise.models.predictor import Predictor
from riskwise.models.risks import Risks, Span

_REFUSAL = "its equation has a baseline survival for --horizon {} only"


@dataclass(frozen=True, eq=False, kw_only=True)
class EquationModel(Model):
    """link(risk) = baseline + η.

    The baseline is a logistic model's intercept, or log(-log S0) at each horizon, which makes
    the risk 1 - S0 ^ exp(η).
    """

    link: LinkName
    predictor: Predictor
    horizons: tuple[float, ...]  # none for a binary outcome
    baselines: Floats
    covariances: tuple[Floats, ...]  # of each baseline and the coefficients; none if not published

    @property
    def encodings(self) -> tuple[Encoding, ...]:
        return (self.predictor.encoding,)

    def risks(self, table: Table, span: Span, *, se: bool = True) -> Risks:
        place = horizon_places(span, self.horizons, len(table), _REFUSAL)
        x, eta = self.predictor.terms(table)
        error = None
        if se and self.covariances:
            gradient = np.column_stack([np.ones(eta.size), x])
            errors = [standard_errors(gradient, covariance) for covariance in self.covariances]
            error = np.array(errors)[place, np.arange(eta.size)]
        return from_link(self.link, self.baselines[place] + eta, error)

    def curve_times(self, start: float, end: float) -> Floats:
        return horizon_times(self.horizons, start, end)
