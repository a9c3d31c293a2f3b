"""An estimate that carries its influence, so that arithmetic on it keeps its uncertainty."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from riskwise.errors import Undefined
from riskwise.inference.arrays import Bools, Floats


@dataclass(frozen=True, slots=True, eq=False)
class Estimate:
    """A value and, per row, its derivative in that row's log weight.

    `step` is how far one person moves an estimate made by counting. It gives an interval its
    width where the data show no variation, as when every case is above the threshold.
    """

    value: float
    influence: Floats
    step: float = 0.0

    def __post_init__(self) -> None:
        self.influence.setflags(write=False)  # frozen=True stops at the array

    def counting(self, people: float) -> Self:
        """This estimate, as a fraction of so many people."""
        return type(self)(self.value, self.influence, 1 / people)

    def mapped(self, value: float, slope: float) -> Self:
        """The delta method: a function of this estimate, given its value and derivative."""
        influence = self.influence if slope == 1 else slope * self.influence
        return type(self)(float(value), influence, abs(slope) * self.step)

    def _joined(self, other: Self, value: float, slope: float, other_slope: float) -> Self:
        if (slope, other_slope) == (1, -1):
            influence = self.influence - other.influence
        else:
            influence = other_slope * other.influence
            influence += self.influence if slope == 1 else slope * self.influence
        step = max(abs(slope) * self.step, abs(other_slope) * other.step)
        return type(self)(float(value), influence, step)

    def __add__(self, other: Self | float) -> Self:
        if isinstance(other, Estimate):
            return self._joined(other, self.value + other.value, 1, 1)
        return self.mapped(self.value + other, 1)

    def __sub__(self, other: Self | float) -> Self:
        """Paired difference; both sides must describe the same rows."""
        if isinstance(other, Estimate):
            return self._joined(other, self.value - other.value, 1, -1)
        return self.mapped(self.value - other, 1)

    def __rsub__(self, other: float) -> Self:
        return self.mapped(other - self.value, -1)

    def __mul__(self, other: Self | float) -> Self:
        if isinstance(other, Estimate):
            return self._joined(other, self.value * other.value, other.value, self.value)
        return self.mapped(self.value * other, other)

    def __truediv__(self, other: Self | float) -> Self:
        if not isinstance(other, Estimate):
            return self.mapped(self.value / other, 1 / other)
        if other.value == 0:
            raise Undefined("its denominator is zero")
        ratio = self.value / other.value
        return self._joined(other, ratio, 1 / other.value, -ratio / other.value)


def mean(values: Floats | Bools, weight: Floats) -> Estimate:
    """The weighted mean of known values."""
    total = weight.sum()
    if total == 0:
        raise Undefined("nobody is in the group")
    numbers = values.astype(np.float64, copy=False)
    value = float(numbers @ weight / total)
    if abs(value - 1) < 1e-12:  # as the two sums are rounded differently
        value = 1.0
    influence = np.subtract(numbers, value, out=None if numbers is values else numbers)
    influence *= weight
    influence *= 1 / total
    return Estimate(value, influence)
