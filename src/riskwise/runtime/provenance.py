"""What was run, on what, so that a report can say how to repeat it."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from riskwise.specs import flag, listed

WRITTEN = ("report", "figures", "save", "output")  # the options that name outputs
Stamp = tuple[int, int]


@dataclass(frozen=True)
class Call:
    """A command and its arguments. A table or model passed from Python is kept only by name."""

    command: str
    positional: tuple[str, ...]
    options: Mapping[str, Any]
    inputs: Mapping[Path, Stamp]  # the files that it read, as they were then

    def __str__(self) -> str:
        words = ["riskwise", self.command, *self.positional]
        for name, value in self.options.items():
            if value is True:
                words.append(flag(name))
            else:
                words += [word for item in listed(value) for word in (flag(name), spelt(item))]
        return shlex.join(words)


def spelt(value: Any) -> str:
    """An argument as one would type it."""
    if isinstance(value, str | os.PathLike):
        return str(os.fspath(value))
    if isinstance(value, int | float):
        return f"{value:.15g}"
    return f"<{type(value).__name__}>"


def stamp(path: Path) -> Stamp:
    """Enough to tell later that a file has changed, without the cost of a checksum now."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def file_in(word: Any) -> Path | None:
    """The existing file that an argument names, by itself or as NAME=FILE."""
    if not isinstance(word, str | os.PathLike):
        return None
    names = os.fspath(word), str(word).partition("=")[2]
    return next((Path(name) for name in names if os.path.isfile(name)), None)
