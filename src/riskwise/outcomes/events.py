"""What was seen of each person."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from riskwise.inference.arrays import Floats, Ints

CENSORED = 0  # or, for a binary outcome, no event
CAUSE = 1  # the event of interest; larger numbers are competing events


@dataclass(frozen=True, eq=False, kw_only=True)
class Events:
    """Each row's outcome. A row is at risk while entry < t <= time; a binary one has no time."""

    status: Ints
    causes: tuple[str, ...] = ("1",)  # the user's codes for status 1, 2, ...
    time: Floats | None = None
    entry: Floats | None = None
    landmark: Floats | None = None  # from which each row's time counts, where there are several

    def take(self, rows: Ints) -> Self:
        parts = self.time, self.entry, self.landmark
        time, entry, landmark = (None if part is None else part[rows] for part in parts)
        return replace(self, status=self.status[rows], time=time, entry=entry, landmark=landmark)

    def since_entry(self) -> Self:
        """The same follow-up on a clock that starts at each person's entry."""
        if self.time is None or self.entry is None:
            return self
        # Rounded, or 65.3 - 60.3 would fall short of a horizon of 5.
        return replace(self, time=np.round(self.time - self.entry, 10), entry=None)
