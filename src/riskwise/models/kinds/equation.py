"""A published equation."""

from dataclasses import dataclass, replace
from itertools import repeat

from riskwise.inference.arrays import Floats
from riskwise.inference.links import LinkName
from riskwise.models.base import Direct
from riskwise.models.equation import Equation, Part
from riskwise.models.predictor import Predictor


@dataclass(frozen=True, eq=False, kw_only=True)
class EquationModel(Direct):
    """link(risk) = baseline + η.

    The baseline is a logistic model's intercept, or log(-log S0) at each horizon, which makes
    the risk 1 - S0 ^ exp(η).
    """

    kind = "equation"
    only_at = "its equation has a baseline survival for --horizon {} only"

    link: LinkName
    predictor: Predictor
    horizons: tuple[float, ...]  # none for a binary outcome
    baselines: Floats
    covariances: tuple[Floats, ...]  # of each baseline and the coefficients; none if not published

    def equation(self) -> Equation:
        intercepts = (self.predictor.intercept + self.baselines).tolist()
        predictors = (replace(self.predictor, intercept=intercept) for intercept in intercepts)
        parts = map(Part, predictors, self.covariances or repeat(None), self.horizons or [None])
        return Equation(self.link, (tuple(parts),))
