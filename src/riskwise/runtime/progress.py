"""Showing, on a terminal only, that a long run is getting on."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

_PATIENCE = 1.0  # seconds before a bar is worth its flicker


def tracked(items: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    """The same items, with a bar on standard error once they have taken a while."""
    remaining, started = enumerate(items, start=1), time.monotonic()
    for done, item in remaining:
        yield item
        if time.monotonic() - started > _PATIENCE and sys.stderr.isatty():
            yield from _with_bar(remaining, label, done, total)


def _with_bar(
    items: Iterator[tuple[int, T]], label: str, done: int, total: int | None
) -> Iterator[T]:
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total, completed=done)
        for count, item in items:
            bar.update(task, completed=count)
            yield item
