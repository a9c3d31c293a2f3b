"""Loops that NumPy cannot express."""

import functools
from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

# About as many rows as Python gets through while Numba would still be loading.
_INTERPRETED_ROWS = 40_000


def compiled(loop: Callable[P, R]) -> Callable[P, R]:
    """Interpret `loop` until it has seen enough rows to repay compiling it.

    Rows are counted by the length of the first argument. A loop that keeps to + - × ÷ gives the
    same bits either way. Compiled, it releases the GIL.
    """
    rows, code = 0, machine_code(loop)

    @functools.wraps(loop)
    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        nonlocal rows
        rows += len(args[0])  # type: ignore[arg-type]
        return (loop if rows <= _INTERPRETED_ROWS else code)(*args, **kwargs)

    return run


def machine_code(loop: Callable[P, R]) -> Callable[P, R]:
    """Compile `loop` when it is first called, for a caller that has another way for small jobs."""
    code = functools.cache(lambda: _cached_if_possible(loop))

    @functools.wraps(loop)
    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        return code()(*args, **kwargs)

    return run


def _cached_if_possible(loop: Callable[P, R]) -> Callable[P, R]:
    """Numba's cache only saves time, so a read-only or full disk is no reason to fail."""
    import numba

    code = uncached = numba.njit(nogil=True)(loop)
    with suppress(RuntimeError):  # no folder can be written
        code = numba.njit(cache=True, nogil=True)(loop)

    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        nonlocal code
        try:
            return code(*args, **kwargs)
        except OSError:  # from the cache, before the loop has touched its arguments
            code = uncached
            return code(*args, **kwargs)

    return run
