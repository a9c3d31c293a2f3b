"""What a kind of model must add for `fit` to make it."""

from riskwise.models.base import Fit, Fittable

__all__ = ["Fit", "Fittable"]
