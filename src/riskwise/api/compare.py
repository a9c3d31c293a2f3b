"""Whether a new marker is worth it, for treatment or for a trial."""

from typing import TYPE_CHECKING, Annotated, Unpack

from riskwise.api.command import command
from riskwise.options.compare import CompareOptions
from riskwise.options.enrich import EnrichOptions
from riskwise.specs import Source

if TYPE_CHECKING:
    from riskwise.commands.compare import Comparison
    from riskwise.commands.enrich import Enrichment


@command
def compare(
    data: Annotated[Source, "A table with outcomes and predictors."],
    **options: Unpack[CompareOptions],
) -> "Comparison":
    """Fit an old and a new model, test once, and judge both out of sample.

    From Python, `old` or `new` may be a pair of a scikit-learn-style classifier and its inputs.
    """
    from riskwise.commands.compare import run

    return run(data, options)


@command
def enrich(
    data: Annotated[Source, "A table with outcomes and predicted risks."],
    **options: Unpack[EnrichOptions],
) -> "Enrichment":
    """What enrolling only those at high risk does for a trial's size, screening and cost."""
    from riskwise.commands.enrich import run

    return run(data, options)
