"""Errors are worded with flags. A caller in Python is told the keyword arguments instead."""

import functools
import re
from collections.abc import Callable
from contextvars import ContextVar
from typing import ParamSpec, TypeVar

from riskwise.errors import DataError

P = ParamSpec("P")
R = TypeVar("R")

AS_FLAGS = ContextVar("as_flags", default=False)  # True on the command line
# Each command adds its own: a keyword's choices, or True for a switch.
KEYWORDS: dict[str, set[str | bool]] = {}

# A user's own words stand in quotes, and are passed over.
_QUOTED = r"""(?<!\w)(?:'[^']*'|"[^"]*")"""
_FLAG = re.compile(
    rf"{_QUOTED}|`?(?<![\w-])--(?P<name>[a-z][a-z-]*[a-z])"
    rf"(?P<given> (?P<value>{_QUOTED}|-?\d[\d.e+-]*(?<![.])%?(?![\w,]\w)|[a-z][a-z-]*\b))?`?"
)


def in_keywords(function: Callable[P, R]) -> Callable[P, R]:
    """For a function that users call."""

    @functools.wraps(function)
    def reworded(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return function(*args, **kwargs)
        except DataError as error:
            if not AS_FLAGS.get():
                error.args = (as_keywords(str(error)),)
            raise

    return reworded


def as_keywords(message: str) -> str:
    """`--time-unit years` becomes `time_unit='years'`."""
    return _FLAG.sub(_keyword, message)


def _keyword(found: re.Match[str]) -> str:
    name, value = (found["name"] or "").replace("-", "_"), found["value"] or ""
    if name not in KEYWORDS:
        return found[0]
    if True in KEYWORDS[name]:
        return f"`{name}=True`{found['given'] or ''}"
    if value in KEYWORDS[name] or value.endswith("%"):
        return f"`{name}={value!r}`"
    return (
        f"`{name}={value}`"
        if value and not value[0].isalpha()
        else f"`{name}`{found['given'] or ''}"
    )
