"""What the tables and figures of an evaluation have in common."""

from collections.abc import Sequence
from functools import partial

from riskwise.reports.document import Figure
from riskwise.reports.plots.canvas import Painter, compose
from riskwise.reports.plots.series import MOST_BANDS
from riskwise.reports.summary import apparent_for
from riskwise.validation.performance import Performance


def where(part: Performance) -> str:
    """Follows a caption's subject."""
    horizon = f" at horizon {part.horizon:g}" if part.plan.horizons[1:] else ""
    return horizon + ", adjusted for censoring" * part.adjusted + apparent_for(part)


def composed(
    part: Performance,
    name: str,
    caption: str,
    painters: Sequence[Painter],
    *,
    columns: int = 2,
    height: float = 2.9,
    lettered: bool = False,
    same_rows: bool = False,
    shows: Sequence[str] = (),
) -> Figure:
    """`caption` is its subject, a full stop and the rest."""
    subject, stop, rest = caption.rstrip(".").partition(". ")
    draw = partial(compose, columns=columns, height=height, same_rows=same_rows)
    apart = [
        partial(draw, [paint], letter=index if lettered else None)
        for index, paint in enumerate(painters)
    ]
    return Figure(
        f"{name}-{part.horizon:g}" if part.plan.horizons[1:] else name,
        f"{subject}{where(part)}{stop}{rest}.",
        partial(draw, painters, letter=0 if lettered else None),
        apart if columns > 1 else (),
        shows,
    )


def bands_and_lines(
    part: Performance, drawn: int | None = None, *, thresholds: bool = False
) -> str:
    """What the bands and dotted lines are, where there are any."""
    banded = (drawn or len(part.models)) <= MOST_BANDS
    text = " Bands are pointwise 95% intervals." if banded else " Bands are left out for clarity."
    marked = thresholds and part.plan.thresholds
    return text + (" Dotted lines mark the thresholds given." if marked else "")
