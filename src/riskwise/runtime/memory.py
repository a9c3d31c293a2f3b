"""How a process of our own treats its memory. A library's host keeps its own settings."""

import atexit
import ctypes
import gc
import platform

_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8  # of mallopt(3)


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks, and not hand each one back to the kernel.

    Clearing fresh pages takes several times as long as the arithmetic that fills them.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_TRIM_THRESHOLD, -1), (_MMAP_MAX, 0), (_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)


def collect_seldom() -> None:
    """Searching the imported libraries for garbage would take a fifth of a small command's time."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
