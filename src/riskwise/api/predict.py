"""Each person's risk from a model."""

from typing import TYPE_CHECKING, Annotated, Any, Unpack

from riskwise.api.command import command
from riskwise.options.model import PredictOptions
from riskwise.specs import Source

if TYPE_CHECKING:
    from riskwise.commands.predict import Prediction


@command
def predict(
    model: Annotated[Any, "A saved model; from Python, also a loaded one or the result of fit."],
    data: Annotated[Source, "A table with the model's predictors."],
    **options: Unpack[PredictOptions],
) -> "Prediction":
    """Give each person's risk, with an interval."""
    from riskwise.commands.predict import run

    return run(model, data, options)
