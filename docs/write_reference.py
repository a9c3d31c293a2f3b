"""Write reference.md from the options' own help: `python docs/write_reference.py`."""

import inspect
import typing
from collections.abc import Iterator, Sequence
from pathlib import Path

from riskwise.cli.main import COMMANDS
from riskwise.commands.calling import FLAGS
from riskwise.commands.help import EXAMPLES, OWN, grouped, type_in_words
from riskwise.specs import flag

PAGE = Path(__file__).with_name("reference.md")
OPENING = """# Functions and flags

Each command is a function of the same name in Python, where `--time-unit years` is
`time_unit="years"`. A flag that takes a list in Python may be repeated on the command line. Every
command also takes `--json`. This page is made from the source by `docs/write_reference.py`.
"""


def reference() -> str:
    lines, shared = [OPENING], dict[str, Sequence[inspect.Parameter]]()
    for function in COMMANDS:
        groups = grouped(FLAGS[function.__name__])
        about = (inspect.getdoc(inspect.unwrap(function)) or "").partition(EXAMPLES)[0]
        lines += [f"## {function.__name__}\n", f"{about}\n", *_table(groups.pop(OWN, ()))]
        if links := [f"[{title.lower()}](#{title.lower().replace(' ', '-')})" for title in groups]:
            lines.append(f"It takes the flags for: {', '.join(links)}.\n")
        shared |= groups
    lines.append("## Flags that commands share\n")
    for title, parameters in shared.items():
        lines += [f"### {title}\n", *_table(parameters)]
    return "\n".join(lines)


def _table(parameters: Sequence[inspect.Parameter]) -> Iterator[str]:
    rows = []
    for one in parameters:
        hint, text = typing.get_args(one.annotation)
        name = flag(one.name) if one.kind is one.KEYWORD_ONLY else one.name.upper()
        cells = f"`{name}`", type_in_words(hint), text + " Required." * (one.default is one.empty)
        rows.append(" | ".join(cell.replace("|", r"\|").replace("*", r"\*") for cell in cells))
    if rows:
        yield "| argument | in Python | meaning |\n| --- | --- | --- |"
        yield "".join(f"| {row} |\n" for row in rows)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
