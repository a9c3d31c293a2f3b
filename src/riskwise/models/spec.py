"""What to fit."""

from riskwise.models.base import Spec as ModelSpec

__all__ = ["ModelSpec"]
