"""Fitting a risk model, and reading one back."""

from typing import TYPE_CHECKING, Annotated, Unpack

from riskwise.api.command import command
from riskwise.options.model import FitOptions
from riskwise.specs import FilePath, Source

if TYPE_CHECKING:
    from riskwise.commands.fit import Fitted
    from riskwise.models.base import Model


@command
def fit(
    data: Annotated[Source, "A table with outcomes and predictors."],
    **options: Unpack[FitOptions],
) -> "Fitted":
    """Fit a model of absolute risk to a cohort, or to a sample of one."""
    from riskwise.commands.fit import run

    return run(data, options)


def load(path: FilePath) -> "Model":
    """Read a saved model, for `predict` or `evaluate`."""
    from riskwise.models import base, file

    model = file.load(path)
    base.warn_if_exact(model)
    return model
