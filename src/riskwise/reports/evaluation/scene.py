"""What every table and figure of an evaluation is made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from riskwise.reports.document import Figure
from riskwise.reports.plots.canvas import Painter, compose
from riskwise.reports.plots.series import MOST_BANDS
from riskwise.reports.summary import apparent_for
from riskwise.validation.assessment import Assessment
from riskwise.validation.study import Study


@dataclass(frozen=True)
class Scene:
    """One horizon of a study. With `--measure`, a figure comes only with a measure it shows."""

    study: Study
    part: Assessment

    @property
    def ordinal(self) -> bool:
        return bool(self.study.setting.categories)

    @property
    def limited(self) -> bool:
        """Whether `--measure` chose what to compute."""
        return self.part.plan.only is not None and (not self.ordinal or bool(self.study.no_verdict))

    @property
    def where(self) -> str:
        """Follows a caption's subject."""
        horizon = f" at horizon {self.part.horizon:g}" if len(self.study.horizons) > 1 else ""
        return horizon + ", adjusted for censoring" * self.part.adjusted + apparent_for(self.study)

    def figure(
        self,
        name: str,
        caption: str,
        painters: Sequence[Painter],
        *,
        columns: int = 2,
        height: float = 2.9,
        lettered: bool = False,
        same_rows: bool = False,
    ) -> Figure:
        """`caption` is its subject, a full stop and the rest."""
        subject, stop, rest = caption.rstrip(".").partition(". ")
        draw = partial(compose, columns=columns, height=height, same_rows=same_rows)
        apart = [
            partial(draw, [paint], letter=index if lettered else None)
            for index, paint in enumerate(painters)
        ]
        return Figure(
            f"{name}-{self.part.horizon:g}" if len(self.study.horizons) > 1 else name,
            f"{subject}{self.where}{stop}{rest}.",
            partial(draw, painters, letter=0 if lettered else None),
            apart if columns > 1 else (),
        )

    def reading(self, drawn: int | None = None, *, thresholds: bool = False) -> str:
        """What the bands and dotted lines are, where there are any."""
        banded = (drawn or len(self.part.models)) <= MOST_BANDS
        text = (
            " Bands are pointwise 95% intervals." if banded else " Bands are left out for clarity."
        )
        marked = thresholds and self.part.plan.thresholds
        return text + (" Dotted lines mark the thresholds given." if marked else "")
