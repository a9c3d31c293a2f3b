"""What other commands take from a model's equation, and their refusal of a model that has none."""

import numpy as np

from riskwise.data.formulas.encoding import Encoding
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats
from riskwise.models.base import Model
from riskwise.models.derived import Derived
from riskwise.models.equation import Equation
from riskwise.models.scope import Summary


def equation_of(model: Model) -> Equation:
    """The equation that gives the model's risks."""
    if model.no_risks:
        raise DataError(model.no_risks)
    if (equation := model.equation()) is None:
        raise DataError(
            f"The {model.origin.kind} model cannot be written as an equation, since "
            f"{model.origin.why_no_equation}. Use `predict`."
        )
    return equation


def summary_of(model: Model) -> Summary | None:
    """Of the data on which the model was first developed."""
    earlier = summary_of(model.source) if isinstance(model, Derived) else None
    return earlier or model.scope.summary


def relative_risks_of(model: Model) -> tuple[Encoding, Floats, Floats]:
    """The encoding, with the log odds or hazard ratios of the disease and their covariance."""
    equation = model.equation()
    usable = equation and equation.ratio in ("odds_ratio", "hazard_ratio")
    parts = [fit[0] for fit in equation.fits] if equation and usable else []
    covariances = [p.covariance for p in parts if p.covariance is not None and p.horizon is None]
    if not covariances:
        raise DataError(
            f"--coefficients: a {model.kind} model cannot give relative risks. Use a logistic, "
            "conditional logistic, Cox or Weibull model that was fitted here, or a table."
        )
    estimates = [part.predictor.coefficients for part in parts]
    first = len(covariances[0]) - estimates[0].size
    covariance = np.mean(covariances, axis=0)[first:, first:]
    if parts[1:]:  # by Rubin's rules
        covariance += np.atleast_2d(np.cov(estimates, rowvar=False)) * (1 + 1 / len(parts))
    return parts[0].predictor.encoding, np.mean(estimates, axis=0), covariance
