"""The end of every report: how to get the same numbers again."""

import hashlib
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from riskwise.reports.document import Block, Paragraph, Section
from riskwise.runtime.provenance import WRITTEN, Call, Stamp, file_in, stamp
from riskwise.specs import listed
from riskwise.version import __version__

TITLE = "How to repeat this"


def colophon(call: Call | None) -> Section:
    if call is None:
        return Section(TITLE, [Paragraph(f"Made with riskwise {__version__}.")])
    words = [*call.positional, *(word for value in call.options.values() for word in listed(value))]
    blocks: list[Block] = [
        Paragraph(f"Made with riskwise {__version__}, seed {call.options.get('seed', 0)}, by:"),
        Paragraph(str(_without_folders(call)), "code"),
    ]
    if call.inputs:
        lines = (f"{_checksum(path, then)}  {_short(path)}" for path, then in call.inputs.items())
        blocks += [Paragraph("The SHA-256 of each input:"), Paragraph("\n".join(lines), "code")]
    if any(re.fullmatch(r"<\w+>", str(word)) for word in words):
        text = "What stands in <angle brackets> came from Python, and so has no file or checksum."
        blocks.append(Paragraph(text))
    return Section(TITLE, blocks)


def _checksum(path: Path, when_read: Stamp) -> str:
    try:
        if stamp(path) != when_read:
            return "(changed since it was read)"
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return "(no longer readable)"


def _short(path: Path) -> str:
    """A report gets passed around, and an absolute path tells who made it and where."""
    if not path.is_absolute():
        return str(path)
    return str(path.relative_to(Path.cwd())) if path.is_relative_to(Path.cwd()) else path.name


def _without_folders(call: Call) -> Call:
    def shown(value: Any, *, written: bool = False) -> Any:
        if isinstance(value, tuple):
            return tuple(map(shown, value))
        path = Path(value) if written else file_in(value)
        return value if path is None else value.replace(str(path), _short(path))

    options = {name: shown(value, written=name in WRITTEN) for name, value in call.options.items()}
    return replace(call, positional=shown(call.positional), options=options)
