"""Centring and scaling predictors, so that a fit does not depend on their units."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from riskwise.data import limits
from riskwise.errors import DataError
from riskwise.inference.arrays import (
    Floats,
    blocks,
    mean_and_sd,
    weighted_products,
)

_COLLINEAR = 1e-11  # the share of a column's variance that the earlier ones leave unexplained
_FIRST_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Standardised:
    """`matrix` is (x - centre) / scale. Divide its coefficients by `scale` for those of x."""

    matrix: Floats
    centre: Floats
    scale: Floats


def standardise(matrix: Floats, weight: Floats, names: Sequence[str]) -> Standardised:
    """Weighted mean 0 and variance 1, in place. A constant or collinear column is refused."""
    limits.check_limit("Coefficients of the formula", len(names), limits.TERMS)
    with np.errstate(over="ignore", invalid="ignore"):
        centre, scale = mean_and_sd(matrix, weight)
    for name, mean, spread in zip(names, centre, scale, strict=True):
        if not np.isfinite(spread):
            raise DataError(f"{name!r} holds values too large to work with. Rescale it.")
        if spread <= max(1e-10 * abs(mean), 1e-140):
            raise DataError(f"{name!r} is constant in these data. Leave it out of the formula.")
    for rows in blocks(len(matrix)):
        matrix[rows] -= centre
        matrix[rows] *= 1 / scale
    # The first rows' products are part of the whole's, so if they have full rank then so has that.
    total = weight.sum()
    first = weighted_products(matrix[:_FIRST_ROWS], weight[:_FIRST_ROWS]) / total
    if len(matrix) <= _FIRST_ROWS:
        _refuse_collinear(first, names)
    elif np.linalg.eigvalsh(first).min(initial=1) < 100 * _COLLINEAR:
        _refuse_collinear(weighted_products(matrix, weight) / total, names)
    return Standardised(matrix, centre, scale)


def _refuse_collinear(correlation: Floats, names: Sequence[str]) -> None:
    """Eliminate the columns in order, so that the later of a redundant set is the one named."""
    left = correlation.copy()
    for column, name in enumerate(names):
        if left[column, column] < _COLLINEAR:
            slopes = np.linalg.solve(correlation[:column, :column], correlation[:column, column])
            others = ", ".join(map(repr, compress(names, np.abs(slopes) > 1e-4)))
            raise DataError(
                f"{name!r} is redundant: it is collinear with {others}. Leave one of them out."
            )
        rest = left[column + 1 :, column]
        left[column + 1 :, column + 1 :] -= np.outer(rest, rest / left[column, column])
