"""Reusing the memory of large arrays."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8  # of mallopt(3)


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks, and not hand each one back to the kernel.

    Clearing fresh pages takes several times as long as the arithmetic that fills them. This lasts
    as long as the process, so it is for the command line and not for a library's host.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_TRIM_THRESHOLD, -1), (_MMAP_MAX, 0), (_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)
