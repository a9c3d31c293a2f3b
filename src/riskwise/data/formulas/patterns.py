"""`columns("prot_*")`, which is written out against a table's header before a formula is parsed."""

import re
from collections.abc import Callable, Sequence

from riskwise.data.formulas.expression import TOKEN, spelt
from riskwise.errors import DataError

Matching = Callable[[str], Sequence[str]]  # from a pattern to its columns


def patterns_in(formula: str) -> list[str]:
    return [pattern for _, _, pattern in _calls(list(TOKEN.finditer(formula)))]


def written_out(formula: str, matching: Matching) -> str:
    """With a bracketed sum of columns for each pattern. A function of one is taken of each."""
    tokens = list(TOKEN.finditer(formula))
    pieces, done = list[str](), 0
    for first, last, pattern in _calls(tokens):
        outer = _outermost_call(tokens, first, last)
        start, end = tokens[outer[0]].start(), tokens[outer[1]].end()
        if start < done:
            raise DataError(f"{formula[start:end]} can hold columns() only once.")
        before, after = formula[start : tokens[first].start()], formula[tokens[last].end() : end]
        terms = (before + spelt(name) + after for name in matching(pattern))
        pieces += formula[done:start], f"({' + '.join(terms)})"
        done = end
    return "".join(pieces) + formula[done:]


def _calls(tokens: Sequence[re.Match[str]]) -> list[tuple[int, int, str]]:
    """The first and last token of each columns("..."), and its pattern."""
    found = []
    for place in (place for place, token in enumerate(tokens) if token[0] == "columns"):
        match [token[0] for token in tokens[place + 1 : place + 4]]:
            case ["(", quoted, ")"] if len(quoted) > 1 and quoted[0] in "\"'":
                found.append((place, place + 3, quoted[1:-1]))
    return found


def _outermost_call(tokens: Sequence[re.Match[str]], first: int, last: int) -> tuple[int, int]:
    opened: list[int] = []
    outer = first, last
    for place, token in enumerate(tokens):
        if token[0] == "(":
            opened.append(place)
        elif token[0] == ")" and opened:
            name = opened.pop() - 1
            if 0 <= name < first and place > last and tokens[name][0].isidentifier():
                outer = name, place
    return outer
