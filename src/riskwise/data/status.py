"""What the codes of an outcome column mean."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from riskwise.data.categories import categorise, distinct
from riskwise.data.column import folded
from riskwise.data.gaps import advice, is_mark
from riskwise.data.specs import OutcomeSpec
from riskwise.data.table import Table
from riskwise.errors import DataError
from riskwise.inference.arrays import Ints
from riskwise.outcomes.events import CAUSE, CENSORED
from riskwise.words import some

_SYNONYMS = {"yes": "1", "true": "1", "no": "0", "false": "0"}
_MOST_CAUSES = 20
_ASK = "Say which is the event with --cause, and which is no event with --censored."
# Words that say that 1 is no event: in the column's name, in the label of 1, or in that of 0.
_NAME_OF_NONE = re.compile(
    r"(?<!not )(?<!dead )(?<!dead or )"
    r"\b(cnsr|cens|(is|os|pfs|dfs|rfs)?censor(ed|ing)?|alive|living|survived|survivor"
    r"|(event|disease|relapse|recurrence|progression) free$)\b(?! (or )?(dead|deceased))"
)
_LABEL_OF_NONE = re.compile(
    r"(no|not|non ?(case|event)|none|false|alive|living|surviv(ed|or|ing)"
    r"|censor(ed)?|controls?|absent|negative|healthy"
    r"|unaffected|lost|(event|disease|relapse|recurrence|progression) ?free)\b"
)
_LABEL_OF_EVENT = re.compile(r"(yes|true|dead|death|died|deceased|event|case)$")


def read_status(
    table: Table, spec: OutcomeSpec, *, competing: bool
) -> tuple[Ints, tuple[str, ...]]:
    """Each row's status, and the user's code for status 1, 2, ... A gap has status -1."""
    name, given_cause, given_censored = spec.event, spec.cause, spec.censored
    rows, codes, labels = _levels(table, name)
    shown = [c if c == label else f"{c} ({label})" for c, label in zip(codes, labels, strict=True)]
    seen = f"Column {name!r} holds {some(shown)}"
    cause = _find(1 if given_cause is None else given_cause, codes, labels)
    found = {code: _find(code, codes, labels) for code in given_censored or (0,)}
    censored = {level for level in found.values() if level is not None}
    if not given_censored and given_cause is not None and censored == {cause} and len(codes) <= 2:
        censored = set(range(len(codes))) - censored  # --cause 0 turns the usual coding round
    others = [level for level in range(len(codes)) if level != cause and level not in censored]

    if table.is_numeric(name):
        fractions = [level for level in others if not float(codes[level]).is_integer()]
        _refuse_levels(table, name, rows, fractions, "is not a code for an outcome. Check --event")
    if len(codes) > _MOST_CAUSES:
        raise DataError(f"{seen}: too many values for an outcome. Check --event.")
    if cause is not None and cause in censored:
        raise DataError(f"{seen}, and {codes[cause]!r} cannot be both event and no event. {_ASK}")
    if cause is None and (others or given_cause is not None):
        missing = "1" if given_cause is None else f"--cause {given_cause}"
        raise DataError(f"{seen}, but not {missing}. {_ASK}")
    if not censored and others and not given_censored:
        raise DataError(f"{seen}, with no 0. {_ASK}")
    for code in (code for code in given_censored if found[code] is None):
        if folded(str(code)) in map(folded, table.columns[name].marked):
            raise DataError(f"In column {name!r}, --censored {code} is a gap. Give it a code.")
        # Nobody need be censored, but a mistyped code would turn them into competing events.
        if others and not (_canonical(code) == "0" and table.is_numeric(name) and competing):
            raise DataError(f"{seen}, but not --censored {code}. {_ASK}")
    if given_cause is None and not given_censored:
        of_one, of_zero = (labels[at] if at is not None else "" for at in (cause, found[0]))
        if _says_reversed(name, of_one, of_zero):
            raise DataError(f"{seen}, and its name or labels say that 1 may be no event. {_ASK}")
    for level in (level for level in others if is_mark(labels[level])):
        problem = f"would be a competing event. {advice(name, labels[level])}"
        _refuse_levels(table, name, rows, [level], f"{problem}; if it is an event, rename it")
    if not competing:
        problem = "is a third value of a binary outcome. Competing events need --time"
        _refuse_levels(table, name, rows, others, problem)
    status: Any = np.full(len(codes) + 1, -1, dtype=np.int8)  # as the causes are few
    status[others] = np.arange(len(others)) + CAUSE + 1
    status[list(censored)] = CENSORED
    if cause is not None:
        status[cause] = CAUSE
    return status[rows], ("1" if cause is None else codes[cause], *(codes[i] for i in others))


def read_marks(table: Table, name: str) -> Ints:
    """A column of 1 and 0, or Yes and No."""
    marks = table.numbers(name)
    table.refuse(name, (marks != 0) & (marks != 1) & ~np.isnan(marks), "is neither 1 nor 0")
    return (marks == 1).astype(np.intp)


def _says_reversed(name: str, label_of_one: str, label_of_zero: str) -> bool:
    """As CDISC's CNSR does, or the labels 0 = Deceased and 1 = Living."""
    return bool(
        _NAME_OF_NONE.search(_words(name))
        or _LABEL_OF_NONE.match(_words(label_of_one))
        or _LABEL_OF_EVENT.match(_words(label_of_zero))
    )


def _words(text: str) -> str:
    """`isCensored`, `OS_CNSR2` or `1:LIVING` as plain words."""
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", text)).lower()


def _refuse_levels(table: Table, name: str, rows: Ints, levels: list[int], problem: str) -> None:
    if levels:
        table.refuse(name, np.isin(rows, levels), problem)


def _levels(table: Table, name: str) -> tuple[Ints, Sequence[str], Sequence[str]]:
    """Each row's level, and each level's code and label."""
    column = table.columns[name]
    if not table.is_numeric(name):
        rows, levels = categorise(name, column)
        return rows, levels, levels
    values, rows = distinct(table.numbers(name))
    values = values[: _MOST_CAUSES + 1]
    codes = [f"{value + 0:.15g}" for value in values]
    return rows, codes, [column.labels.get(v, c) for v, c in zip(values, codes, strict=True)]


def _find(wanted: str | float, codes: Sequence[str], labels: Sequence[str]) -> int | None:
    """A label as it is written comes first, so that `Yes` finds 2 where 2 is labelled Yes."""
    for key, names in (
        (folded(str(wanted)), [folded(code) for code in codes]),
        (folded(str(wanted)), [folded(label) for label in labels]),
        (_canonical(wanted), [_canonical(code) for code in codes]),
    ):
        if key in names:
            return names.index(key)
    return None


def _canonical(code: str | float) -> str:
    text = folded(str(code))
    try:
        return f"{float(text) + 0:.15g}"
    except ValueError:
        return _SYNONYMS.get(text, text)
