"""Each command's options in groups, for `help()`, for `--help` and for the manual alike."""

import inspect
import os
import re
import typing
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from riskwise.commands.options.cohort import DesignOptions, FileOptions, OutcomeOptions
from riskwise.commands.options.families import FamilyOptions
from riskwise.commands.options.missing import MissingOptions
from riskwise.commands.options.model import ShrinkageOptions
from riskwise.commands.options.output import OutputOptions

OWN = "Arguments and options"
EXAMPLES = "\n\nExamples\n--------\n"
# A command's own options come first, and then each of these sets that it has in full.
_SHARED = {
    "Outcome": OutcomeOptions,
    "Shrinkage and selection": ShrinkageOptions,
    "Gaps in predictors": MissingOptions,
    "Sampling design": DesignOptions,
    "Families": FamilyOptions,
    "Reading the data": FileOptions,
    "Output": OutputOptions,
}
_WIDTH = 88


def grouped(signature: inspect.Signature) -> dict[str, list[inspect.Parameter]]:
    rest, groups = dict(signature.parameters), {}
    for title, options in _SHARED.items():
        if options.__annotations__.keys() <= rest.keys():
            groups[title] = [rest.pop(name) for name in options.__annotations__]
    return ({OWN: list(rest.values())} if rest else {}) | groups


def plain(signature: inspect.Signature) -> inspect.Signature:
    """Names alone, in the order of the help."""
    parameters = (p for group in grouped(signature).values() for p in group)
    return signature.replace(parameters=[p.replace(annotation=p.empty) for p in parameters])


def docstring(function: Callable[..., Any], signature: inspect.Signature) -> str:
    """The function's own, with its options before the examples."""
    about, heading, examples = (inspect.getdoc(function) or "").partition(EXAMPLES)
    lines = [about]
    for title, parameters in grouped(signature).items():
        lines += ["", title, "-" * len(title)]
        for parameter in parameters:
            hint, text = typing.get_args(parameter.annotation)
            needed = ", required" * (parameter.default is parameter.empty)
            lines += [f"{parameter.name} : {type_in_words(hint)}{needed}", _indented(text)]
    return "\n".join(lines) + heading + examples


def _indented(text: str) -> str:
    """`textwrap` would take a tenth of the time that `--help` may."""
    lines = ["   "]
    for word in keywords_in_help(text).split():
        lines += ["   "] * (len(lines[-1]) + len(word) >= _WIDTH)
        lines[-1] += f" {word}"
    return "\n".join(lines)


def keywords_in_help(text: str) -> str:
    words = re.sub(r"--([a-z][a-z-]*[a-z])", lambda found: f"`{found[1].replace('-', '_')}`", text)
    return words.replace(" May repeat.", "").replace("May repeat; o", "O")


def type_in_words(hint: Any) -> str:
    kind, repeats = as_typed(hint)
    choices = typing.get_args(hint)
    if typing.get_args(kind):
        words = " or ".join(map(repr, choices))
    elif Collection[Any] in choices:
        words = "column name or array" + " or number" * (float in choices)
    elif hint is Any:
        words = "path or object"
    elif os.PathLike[str] in choices:
        words = "path"
    else:
        words = "str or float" if {str, float} <= set(choices) else kind.__name__
    takes_dict = any(typing.get_origin(choice) is Mapping for choice in choices)
    return words + ", or a list" * repeats + " or dict" * takes_dict


def as_typed(hint: Any) -> tuple[Any, bool]:
    """What one would type for an option (switch, number, choice or text), and if it repeats."""
    choices = typing.get_args(hint) or (hint,)
    kind: Any = hint if typing.get_origin(hint) is typing.Literal else str
    if str not in choices:
        kind = next((number for number in (bool, int, float) if number in choices), kind)
    return kind, any(typing.get_origin(choice) is Sequence for choice in choices)
