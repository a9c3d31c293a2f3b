"""Who was read, who was left out and why."""

from dataclasses import dataclass, replace
from typing import Self


@dataclass(frozen=True)
class Flow:
    """Counted in people: by `--count` or `--id` where given, and otherwise one a row."""

    read: int
    lost: int = 0
    left_out: tuple[tuple[str, int], ...] = ()  # (reason, people); one person may have several
    noun: str = "people"  # rows within clusters may be one person's admissions

    @property
    def analysed(self) -> int:
        return self.read - self.lost

    @property
    def reasons(self) -> str:
        each = "; ".join(f"{people:,} with {reason}" for reason, people in self.left_out)
        return each + " (some for several reasons)" * (sum(n for _, n in self.left_out) > self.lost)

    @property
    def notes(self) -> tuple[str, ...]:
        if not self.left_out:
            return ()
        return (f"Left out {self.lost:,} of {self.read:,} {self.noun}: {self.reasons}.",)

    def without(self, reason: str, people: int, *, already: int = 0) -> Self:
        """`reason` follows "with": "a gap in 'age'". Some may be `already` out for another."""
        if not people:
            return self
        left_out = (*self.left_out, (reason, people))
        return replace(self, lost=self.lost + people - already, left_out=left_out)
