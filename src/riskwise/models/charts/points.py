"""Whole-number points for bands of each input, and how far the risks from them can be out.

Within each band the least and the most that the model adds are found, so a total of points puts
each linear predictor in a known interval. Risk is monotone in each, and so lies between its values
at that box's corners.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from riskwise.inference.arrays import Floats, Ints
from riskwise.models.charts.blocks import Block
from riskwise.models.charts.domains import Domain, round_grid
from riskwise.models.charts.sheets import Scale, Sheet

_MOST_COLUMNS = 8  # of a table by two totals
_POINT, _POINTS = 0.2, (20, 50)  # by default: the most that one is worth, if it can be; how many
_GIVEN_BANDS = 8
_COARSEST, _JUMP = 0.6, 1e-3  # in points: across one interval of a grid; and from one value on


class Band(NamedTuple):
    value: str
    points: tuple[int, ...]  # for each total


class Line(NamedTuple):
    """A block's bands, at one value or band of each input that it is given."""

    block: Block
    given: tuple[str, ...]
    bands: Sequence[Band]


class RiskTable(NamedTuple):
    """Each array has an axis for each total. All risks are as printed."""

    scale: Scale
    totals: Sequence[Sequence[tuple[int, int]]]  # the first and last total of each row, and column
    risks: Floats
    least: Floats
    most: Floats

    @property
    def error(self) -> float:
        return float(np.maximum(self.most - self.risks, self.risks - self.least).max())


class _Cells(NamedTuple):
    """For each piece of an axis, fits × totals × pieces: the least and most that a block adds."""

    least: Floats
    most: Floats
    middle: Floats  # of the fits' mean, totals × pieces
    edges: Floats  # the same at each piece's two ends


@dataclass(frozen=True, eq=False)
class PointsChart:
    sheet: Sheet
    lines: Sequence[Line]
    tables: Sequence[RiskTable]


def points_chart(sheet: Sheet, most: int | None = None) -> PointsChart:
    """The strongest predictor has about `most` points."""
    widths = np.ptp(sheet.ends, axis=1).max(axis=0)
    unit = np.maximum(widths, widths[0]) / (most or np.clip(widths[0] // _POINT + 1, *_POINTS))
    unit[unit == 0] = 1
    lines, highest, gaps = list[Line](), np.zeros(unit.size, np.intp), []
    for block in (block.refined(_COARSEST * unit) for block in sheet.blocks):
        given = list(itertools.product(*map(_given_bands, block.given)))
        cells = [_cells(block, [samples for _, samples in own]) for own in given]
        origin = np.min([one.middle.min(axis=1) for one in cells], axis=0)
        points = [_points(block.axis, one, origin, unit) for one in cells]
        points = list(points - np.min(points, axis=(0, 2))[:, None])
        for own, each in zip(given, points, strict=True):
            lines.append(
                Line(block, tuple(text for text, _ in own), list(_bands(block.axis, each)))
            )
        highest += np.max(points, axis=(0, 2))
        left = [np.array(c[:2]) - p * unit[:, None] for c, p in zip(cells, points, strict=True)]
        gaps.append([np.min(left, axis=(0, 4))[0], np.max(left, axis=(0, 4))[1]])
    slack = np.sum(gaps, axis=0)  # 2 × fits × totals: how far a total's value is from points × unit
    tables = [_table(scale, highest, unit, slack) for scale in sheet.scales]
    return PointsChart(sheet, lines, tables)


def _given_bands(domain: Domain) -> list[tuple[str, Floats]]:
    """Each band's name and pieces."""
    pieces, grid = domain.pieces, domain.grid
    which = np.arange(len(pieces))
    if domain.kind == "any" or (domain.kind == "steps" and grid.size > _GIVEN_BANDS):
        which = np.searchsorted(
            round_grid(grid[0], grid[-1], _GIVEN_BANDS)[1:-1], pieces[:, 2], "right"
        )
    return [(domain.span(a, b), pieces[a : b + 1]) for a, b in _runs(which[None])]


def _runs(values: Ints | Floats) -> Iterator[tuple[int, int]]:
    """The first and last of each run of equal columns."""
    changes = np.flatnonzero(np.diff(values, axis=1).any(axis=0)) + 1
    return ((a, b - 1) for a, b in itertools.pairwise([0, *changes.tolist(), values.shape[1]]))


def _cells(block: Block, given: Sequence[Floats]) -> _Cells:
    """Of the others, at most one is a band of numbers."""
    pieces = block.axis.pieces
    band = next((own for own in given if np.ptp(own)), pieces[:1] * 0)
    (x, x_at), (z, z_at) = (np.unique(own, return_inverse=True) for own in (pieces, band))
    others = [z[:, None] if own is band else own.flat[0] for own in given]
    values = block.at(x[None], others)[:, :, z_at.reshape(band.shape)][
        ..., x_at.reshape(pieces.shape)
    ]
    least, most = _extremes(values, values, -1)
    least, most = _extremes(least, most, -2)
    mean = values.mean(axis=0)
    middle = (mean.min(axis=(1, 2, 4)) + mean.max(axis=(1, 2, 4))) / 2
    return _Cells(least.min(axis=2), most.max(axis=2), middle, mean[:, 0, 0][..., [0, -1]])


def _extremes(least: Floats, most: Floats, axis: int) -> tuple[Floats, Floats]:
    """Over even samples. Between two, a curve or corner adds under a second difference."""
    below, above = (np.abs(np.diff(x, 2, axis=axis)).max(axis=axis) for x in (least, most))
    return least.min(axis=axis) - below, most.max(axis=axis) + above


def _points(axis: Domain, cells: _Cells, origin: Floats, unit: Floats) -> Ints:
    """Totals × pieces. A grid value goes with the numbers just above it, unless they jump."""
    points = np.rint((cells.middle - origin[:, None]) / unit[:, None]).astype(np.intp)
    if axis.kind == "any":
        jumps = np.abs(cells.edges[:, 1:, 0] - cells.edges[:, :-1, 1]) > _JUMP * unit[:, None]
        joined = np.pad(~jumps.any(axis=0), 1)  # each piece to the one before it
        values = np.arange(0, points.shape[1], 2)
        points[:, values] = points[:, values + np.where(joined[values + 1], 1, -1 * joined[values])]
    return points


def _bands(axis: Domain, points: Ints) -> Iterator[Band]:
    runs = _runs(np.arange(points.shape[1])[None] if axis.kind == "named" else points)
    return (Band(axis.span(a, b), tuple(points[:, a].tolist())) for a, b in runs)


def _table(scale: Scale, highest: Ints, unit: Floats, slack: Floats) -> RiskTable:
    def risks(points: Sequence[Floats | Ints], shift: Floats) -> Floats:
        """At every combination of the totals' points."""
        grids = np.array(np.meshgrid(*points, indexing="ij"), np.float64)
        wide = (..., *[None] * unit.size)
        return scale.risks(grids * unit[wide] + shift[wide])

    usual, every = slack.mean(axis=0), [np.arange(top + 1) for top in highest]
    if unit.size == 1:
        totals = [list(_runs(rounded(risks(every, usual))[None]))]
    else:
        few = [np.linspace(0, top, 5) for top in highest]
        rows, columns = risks([every[0], few[1]], usual), risks([few[0], every[1]], usual).T
        totals = [list(_runs(rounded(rows).T)), _even_in_risk(columns, _MOST_COLUMNS)]
    ends = [np.array(own).T for own in totals]
    corners = [
        risks(
            [own[k] for own, k in zip(ends, sides, strict=True)],
            slack[sides, :, range(unit.size)].T,
        )
        for sides in itertools.product((0, 1), repeat=unit.size)
    ]
    risk = rounded(risks([own.mean(axis=0) for own in ends], usual))
    least, most = rounded(np.min(corners, axis=0), -1), rounded(np.max(corners, axis=0), 1)
    return RiskTable(scale, totals, risk, np.minimum(least, risk), np.maximum(most, risk))


def _even_in_risk(risks: Floats, most: int) -> list[tuple[int, int]]:
    """Runs of rows, across each of which the risk changes about as much."""
    changes = np.abs(np.diff(np.arcsin(np.sqrt(risks.clip(0, 1))), axis=0)).max(axis=1)
    so_far = np.append(0, np.cumsum(changes))
    return list(_runs(np.floor(so_far / (so_far[-1] or 1) * most * (1 - 1e-9))[None]))


def rounded(risks: Floats, side: int = 0) -> Floats:
    """To two digits, or to 0.01%: down or up; or else to the nearest that is not 0% or 100%."""
    scale = np.select([risks < 0.01, risks < 0.1], [1e4, 1e3], 1e2)
    whole = (np.rint, np.ceil, np.floor)[side](risks * scale) / scale
    return whole.clip(0, 1) if side else whole.clip(1e-4, 0.99)
