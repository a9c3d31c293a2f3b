"""Planning a study."""

from typing import TYPE_CHECKING, Annotated, Literal, Unpack

from riskwise.api.command import command
from riskwise.options.samplesize import SampleSizeOptions

if TYPE_CHECKING:
    from riskwise.commands.samplesize import SampleSize


@command
def samplesize(
    study: Annotated[Literal["develop", "validate"], "Whether to develop a model or validate one."],
    **options: Unpack[SampleSizeOptions],
) -> "SampleSize":
    """How many people a study needs, to develop a risk model or to validate one."""
    from riskwise.commands.samplesize import run

    return run(study, options)
