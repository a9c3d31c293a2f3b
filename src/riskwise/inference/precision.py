"""Single precision, which halves the cost of a standard error where the rows are many."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from riskwise.inference.arrays import BLOCK, Floats, blocks
from riskwise.runtime.threads import LARGE

_CANCELLED = 1e-3  # of an influence: a smaller difference would show its rounding
_double = ContextVar("double", default=False)


def precision_for_errors(rows: int) -> Any:
    return np.float64 if rows < LARGE or _double.get() else np.float32


@contextmanager
def double_precision() -> Iterator[None]:
    token = _double.set(True)
    try:
        yield
    finally:
        _double.reset(token)


def for_errors(values: Floats) -> Floats:
    """In the precision that their length calls for."""
    if values.dtype == (precision := precision_for_errors(max(values.shape))):
        return values
    single: Floats = np.empty_like(values, dtype=precision)
    return np.clip(values, -1e30, 1e30, out=single, casting="same_kind")


def is_lost_to_rounding(difference: Floats, whole: Floats) -> bool:
    """Whether the difference of two influences is too small for the precision that they had."""
    if precision_for_errors(whole.size) is np.float64:
        return False
    return bool(dot(difference, difference) < _CANCELLED**2 * dot(whole, whole))


def dot(rows: Floats, values: Floats) -> Any:
    """`rows @ values`. In single precision, a long sum would lose its later terms."""
    if values.dtype == np.float64:
        return rows @ values
    parts = [rows[..., some] @ values[some] for some in blocks(values.size, 4 * BLOCK)]
    return np.sum(parts, axis=0, dtype=np.float64)
