"""Using every core on a large job, with the same result as one core.

Work is split in ways that do not depend on the number of threads, and gathered in order.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import copy_context
from functools import cache
from typing import Any, TypeVar

import numpy  # noqa: F401 (its BLAS must be loaded before it can be limited)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Out = TypeVar("Out")

LARGE = 100_000  # rows, below which threads cost more than they save
_ROWS_IN_FLIGHT = 25_000_000  # each thread holds several arrays as long as the data


def threaded(
    work: Callable[[Item], Out], items: Iterable[Item], *, rows: int, bulky: bool = False
) -> Iterator[Out]:
    """`map`, on several threads if each item's `rows` are many. OMP_NUM_THREADS limits them.

    `bulky` work holds twice the usual memory for a row.
    """
    threads = min(_cores(), max(_ROWS_IN_FLIGHT // rows // (1 + bulky), 1)) if rows >= LARGE else 1
    if threads == 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Out]] = deque()
        for item in items:
            if len(running) == threads:
                yield running.popleft().result()
            running.append(pool.submit(copy_context().run, work, item))  # NumPy's errstate
        while running:
            yield running.popleft().result()


def serial_algebra() -> AbstractContextManager[Any]:
    """BLAS on several threads adds in another order, which would change the last digits."""
    return _libraries().limit(limits=1, user_api="blas")


@cache
def _libraries() -> Any:
    return ThreadpoolController()


def _cores() -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdigit() and int(asked) > 0:
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
