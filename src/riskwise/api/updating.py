"""Models that were developed elsewhere."""

from typing import TYPE_CHECKING, Annotated, Any, Unpack

from riskwise.api.command import command
from riskwise.options.updating import EquationOptions, RecalibrateOptions
from riskwise.specs import Source

if TYPE_CHECKING:
    from riskwise.commands.equation import Equation
    from riskwise.commands.recalibrate import Recalibration


@command
def recalibrate(
    model: Annotated[Any, "A saved model; from Python, also a loaded one or the result of fit."],
    data: Annotated[Source, "A table of the new population, with outcomes and predictors."],
    **options: Unpack[RecalibrateOptions],
) -> "Recalibration":
    """Update a model's intercept or baseline, and perhaps its slope, for a new population."""
    from riskwise.commands.recalibrate import run

    return run(model, data, options)


@command
def equation(**options: Unpack[EquationOptions]) -> "Equation":
    """Write a published equation as a model, for `predict`, `evaluate` or `recalibrate`.

    From Python, `coefficient`, `reference_level`, `mean` and `range` may be dicts.
    """
    from riskwise.commands.equation import run

    return run(options)
