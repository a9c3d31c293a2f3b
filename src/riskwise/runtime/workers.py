"""Running many refits: here, on all cores, or on a Dask cluster, with the same results."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import TypeVar

from riskwise.errors import DataError
from riskwise.runtime.progress import tracked
from riskwise.runtime.threads import serial_algebra

Item = TypeVar("Item")
Out = TypeVar("Out")

_WORTH_STARTING_WORKERS = 5.0  # seconds of work
_BATCHES = 50


def run_all(
    work: Callable[[Item], Out],
    items: Sequence[Item],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
) -> list[Out]:
    """`work` on each item, in order. It must draw anything random from the item alone.

    Without `workers`, all cores are used if the first items show that they would repay it.
    """
    size = -(-len(items) // _BATCHES)
    batches = [items[first : first + size] for first in range(0, len(items), size)]
    done = _on_cluster(work, batches, scheduler) if scheduler else _locally(work, batches, workers)
    return list(chain.from_iterable(tracked(done, "Refitting", len(batches))))


def _run_batch(work: Callable[[Item], Out], batch: Sequence[Item]) -> list[Out]:
    with serial_algebra():
        return [work(item) for item in batch]


def _locally(
    work: Callable[[Item], Out], batches: list[Sequence[Item]], workers: int | None
) -> Iterator[list[Out]]:
    waiting = list(batches)
    while waiting and workers in (None, 1):
        started = time.monotonic()
        yield _run_batch(work, waiting.pop(0))
        took, warm = time.monotonic() - started, len(waiting) < len(batches) - 1
        # The first batch also pays for imports.
        if workers is None and took * (len(waiting) if warm else 1) > _WORTH_STARTING_WORKERS:
            workers = -1
    if waiting:
        from joblib import Parallel, delayed

        pool = Parallel(n_jobs=workers, return_as="generator")
        yield from pool(delayed(_run_batch)(work, batch) for batch in waiting)


def _on_cluster(
    work: Callable[[Item], Out], batches: list[Sequence[Item]], address: str
) -> Iterator[list[Out]]:
    try:
        import cloudpickle
        from distributed import Client, KilledWorker
    except ImportError:
        raise DataError("--scheduler needs Dask: install riskwise with its `dask` extra.") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DataError(f"--scheduler {address!r} cannot be reached: {error}") from error
    with client:
        # Sent once, as a task and not by `scatter`, so that it outlives any worker that holds it.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            shared = client.submit(cloudpickle.loads, cloudpickle.dumps(work), pure=False)
        futures = [client.submit(_run_batch, shared, batch, pure=False) for batch in batches]
        try:
            yield from (future.result() for future in futures)
        except KilledWorker as error:
            raise DataError(
                f"The workers of --scheduler {address!r} keep dying: {error}"
            ) from error
