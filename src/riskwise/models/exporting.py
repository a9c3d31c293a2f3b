"""A model's relative risks."""

import numpy as np

from riskwise.data.formulas.encoding import Encoding
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats
from riskwise.models.base import Model
from riskwise.models.kinds import kind_of
from riskwise.models.kinds.conditional_logistic import ConditionalModel
from riskwise.models.kinds.cox import CoxModel
from riskwise.models.kinds.imputed import ImputedModel
from riskwise.models.kinds.logistic import LogisticModel


def relative_risks_of(model: Model) -> tuple[Encoding, Floats, Floats]:
    """A fitted model's encoding, with its coefficients for the disease and their covariance."""
    if isinstance(model, ImputedModel):  # by Rubin's rules
        encodings, estimates, covariances = zip(*map(relative_risks_of, model.fits), strict=True)
        between = np.atleast_2d(np.cov(estimates, rowvar=False)) * (1 + 1 / len(estimates))
        return encodings[0], np.mean(estimates, axis=0), np.mean(covariances, axis=0) + between
    if isinstance(model, LogisticModel):
        return model.predictor.encoding, model.predictor.coefficients, model.covariance[1:, 1:]
    if isinstance(model, ConditionalModel):
        return model.predictor.encoding, model.predictor.coefficients, model.covariance
    if isinstance(model, CoxModel):
        predictor = model.hazards[0].predictor
        terms = slice(predictor.coefficients.size)
        return predictor.encoding, predictor.coefficients, model.covariance[terms, terms]
    raise DataError(
        f"--coefficients: a {kind_of(type(model))} model cannot give relative risks. Use a "
        "logistic, conditional logistic or Cox model."
    )
