"""Judging risks that are given."""

from typing import TYPE_CHECKING, Annotated, Unpack

from riskwise.api.command import command
from riskwise.options.judging import EvaluateOptions, ReclassifyOptions
from riskwise.options.output import OutputOptions
from riskwise.specs import Source

if TYPE_CHECKING:
    from riskwise.commands.evaluate import Evaluation
    from riskwise.commands.reclassify import Reclassification


@command
def evaluate(
    data: Annotated[Source, "A table with outcomes and predicted risks."],
    **options: Unpack[EvaluateOptions],
) -> "Evaluation":
    """Judge predicted risks: is each model valid, and which should be used?"""
    from riskwise.commands.evaluate import run

    return run(data, options)


@command
def reclassify(
    data: Annotated[Source, "A table with outcomes and two ordered scores, or their counts."],
    **options: Unpack[ReclassifyOptions],
) -> "Reclassification":
    """Compare two ordered scores, such as BI-RADS or a published table's categories."""
    from riskwise.commands.reclassify import run

    return run(data, options)


@command
def demo(**options: Unpack[OutputOptions]) -> "Evaluation":
    """Judge two breast cancer models on a real cohort, and write riskwise-demo.html."""
    from riskwise.commands.demo import run

    return run(options)
