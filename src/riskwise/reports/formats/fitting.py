"""Fitting a table to the width of a page, without breaking a word or a number."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from riskwise.reports.document import Table

# All lengths are in letters of the cells' type.
_ACROSS, _NARROWEST_TABLE, _MARGINS = 102, 60, 2.6
_LONGEST_LINE, _LONGEST_HEADER, _LONGEST_WORD = 44, 16, 26  # that are kept from wrapping
_BOLD = 1.3
_LONG = re.compile(r" (?=\(.{8})")  # the space before an interval


class Layout(NamedTuple):
    pieces: Sequence[Table]  # to be set one below another, each with the labels
    widths: Sequence[float]  # of each column, as a share of the page


def fitted(table: Table) -> Layout:
    """First intervals go under their estimates, then labels wrap, and last the table is cut."""
    if sum(_needs([table]).least) > _ACROSS - _LONGEST_HEADER / 2:
        table = _stacked(table)
    figures = len(table.header) - table.label_columns
    for count in range(1, max(figures, 1) + 1):
        pieces = list(_cut(table, math.ceil(figures / count))) if count > 1 else [table]
        if sum((needs := _needs(pieces)).least) <= _ACROSS:
            break
    spare, wished = _ACROSS - sum(needs.least), sum(needs.wanted) - sum(needs.least)
    given = min(max(spare, 0) / wished, 1) if wished else 0
    widths = [least + given * (wanted - least) for least, wanted in zip(*needs, strict=True)]
    return Layout(pieces, [width / max(sum(widths), _NARROWEST_TABLE) for width in widths])


class _Needs(NamedTuple):
    least: list[float]
    wanted: list[float]


def _needs(pieces: Sequence[Table]) -> _Needs:
    needs, labels = _Needs([], []), pieces[0].label_columns
    rows = [row for piece in pieces for row in piece.rows if not piece.is_heading(row)]
    columns = itertools.zip_longest(*(piece.header for piece in pieces), *rows, fillvalue="")
    for place, column in enumerate(columns):
        headers, text = column[: len(pieces)], "\n".join(column[len(pieces) :])
        line = min(max(len(one) + one.count("<") for one in text.split("\n")), _LONGEST_LINE)
        body = max(_longest_word(text), min(line, 18)) if place < labels else line
        least = max(body, _BOLD * _longest_word(" ".join(headers)), 3)
        wanted = max(least, line, _BOLD * min(max(map(len, headers)), _LONGEST_HEADER))
        needs.least.append(least + _MARGINS)
        needs.wanted.append(wanted + _MARGINS)
    return needs


def _longest_word(text: str) -> int:
    return min(max(map(len, text.split()), default=0), _LONGEST_WORD)


def _stacked(table: Table) -> Table:
    labels = table.label_columns
    rows = [[*row[:labels], *(_LONG.sub("\n", c) for c in row[labels:])] for row in table.rows]
    return replace(table, rows=rows)


def _cut(table: Table, step: int) -> Iterator[Table]:
    labels = table.label_columns
    for start in range(labels, len(table.header), step):
        header, *rows = (
            row
            if table.is_heading(row)
            else [*row[:labels], *[*row[start : start + step], *[""] * step][:step]]
            for row in (table.header, *table.rows)
        )
        yield replace(table, header=header, rows=rows)
