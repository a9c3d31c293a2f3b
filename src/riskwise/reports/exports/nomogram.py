"""A nomogram: a ruler of points for each predictor, and the way from their total to risk."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from riskwise.inference.arrays import Floats
from riskwise.inference.links import logit
from riskwise.models.charts.blocks import Block
from riskwise.models.charts.domains import Domain, multiples, round_grid, round_step
from riskwise.models.charts.sheets import Scale, Sheet
from riskwise.models.effects.variables import numeral
from riskwise.models.equation import inside
from riskwise.models.handover import Handover
from riskwise.reports.exports import charts as words
from riskwise.reports.numbers import level
from riskwise.reports.plots.canvas import COLOURS, rendered
from riskwise.reports.plots.rulers import (
    LEFT,
    LINE,
    MARGIN,
    WIDTH,
    Mark,
    Page,
    meet,
    round_marks,
    width_of,
    wrap_name,
)

_FLAT, _JUMP = 1e-5, 1e-3  # of the ruler's length
_HEIGHT, _APART = 2.4, 0.125  # in inches, of a chart of two totals; and between risks
_RISKS = (0.5, 0.1, 0.9, 0.01, 0.3, 0.7, 0.05, 0.2, 0.8, 0.4, 0.6, 0.02, 0.001, 0.005, 0.95, 0.99)
_FURTHER = (0.15, 0.03, 0.002, 0.25, 0.075)


def write(handover: Handover, options: Mapping[str, Any], path: Path) -> Iterator[str]:
    charts, page = words.charts_for(handover, options), Page()
    page.paragraph(words.title_of(handover, "Nomogram"), 12, bold=True)
    page.paragraph(" ".join([*words.about(handover), *charts.notes]))
    page.paragraph(" ".join(dict.fromkeys(text for one in charts.sheets for text in _how(one))))
    for sheet in charts.sheets:
        page.y += 0.1
        if heading := words.heading(sheet, charts.sheets):
            page.paragraph(heading, 10, bold=True)
        _draw(page, sheet)
    page.finish()
    path.write_bytes(rendered(page.figure, path.suffix.lower()[1:]))
    yield from words.cautions(handover, charts)


def _how(sheet: Sheet) -> Iterator[str]:
    yield "Read each predictor's points on the ruler above it, add them up, and find their risk."
    yield "Where a predictor has several lines, use only the one that applies."
    if any(one.kind != "named" for block in sheet.blocks for one in block.given):
        yield "For a number that lies between two lines, take points in between."
    if text := words.two_totals(sheet):
        yield text
    if len(sheet.apart) > 1:
        yield "The points are the mean of the imputations', so a risk is close to the pooled one."


def _draw(page: Page, sheet: Sheet) -> None:
    widths, names = (
        np.ptp(sheet.ends, axis=1),
        ["", ""] if len(sheet.competing) == 1 else [" A", " B"],
    )
    units = np.where(widths.max(axis=0) > 0, widths.max(axis=0), 1) / 100  # of one point
    blocks = [block.refined(2 * units) for block in sheet.blocks]
    for total, unit in enumerate(units.tolist()):
        _even(page, f"Points{names[total]}", 100)
        for block, origin, width in zip(
            blocks, sheet.ends[:, 0, total], widths[:, total], strict=True
        ):
            for given in (
                itertools.product(*map(_given_values, block.given)) if width > _FLAT * unit else ()
            ):
                _predictor(page, block, given, total, origin, 100 * unit)
        page.y += 0.15
    origins, sums = sheet.ends[:, 0].sum(axis=0), np.maximum(widths.sum(axis=0) / units, 100)
    tops = [math.ceil(round(x / round_step(x, 14), 6)) * round_step(x, 14) for x in sums]
    if units.size == 1:
        _even(page, "Total points", tops[0])
    sizes = (801,) if units.size == 1 else (61, 41)
    places = np.array(np.meshgrid(*(np.linspace(0, 1, size) for size in sizes), indexing="ij"))
    totals = (places.T * tops * units + origins).T
    for scale in sheet.scales:
        odds = logit(inside(sheet.risks(scale, totals)))
        if units.size == 1:
            _risks(page, words.risk_title(scale, sheet), places[0], odds)
        else:
            _contours(page, sheet, scale, tops, odds)


def _even(page: Page, name: str, top: float) -> None:
    step = round_step(top, 14)
    fine = multiples(0, top, step / (4 if f"{step:g}"[0] == "2" else 5)) / top
    marks = [Mark(x / top, numeral(x)) for x in multiples(0, top, step).tolist()]
    page.ruler(name, marks, fine=fine.tolist())


def _given_values(domain: Domain) -> Floats:
    """A number's ends, and round values that are not close to them."""
    grid = domain.grid
    if domain.kind == "named" or grid.size <= 5:
        return grid
    values = round_grid(grid[0], grid[-1], 4)
    values = values if domain.kind == "any" else np.intersect1d(values, grid)
    near = np.minimum(values - grid[0], grid[-1] - values) / (grid[-1] - grid[0])
    return values[(near == 0) | (near > 0.1)]


def _predictor(
    page: Page, block: Block, given: Sequence[float], total: int, origin: float, length: float
) -> None:
    """A ruler for each stretch along which the points rise or fall, and one for the level ones."""
    axis, pairs = block.axis, zip(block.given, given, strict=True)
    where = [f"{one.variable.label}: {one.variable.spelt(x)}" for one, x in pairs]

    def name(stretch: str = "") -> str:
        which = "; ".join(filter(None, [stretch, *where]))
        return f"{axis.variable.title} ({which})" if which else axis.variable.title

    def places(values: Floats) -> Floats:
        return (block.at(values, given).mean(axis=0)[total] - origin) / length

    pieces = axis.pieces[:, [0, -1]]
    at, level_marks = places(pieces), []
    stretches = list(_stretches(axis, at))
    for first, last in stretches:
        ends = at[first, 0], at[last, 1]
        if np.ptp(at[first : last + 1]) < _FLAT:
            level_marks.append(Mark(ends[0], axis.span(first, last)))
            continue
        is_open = (first % 2, last % 2) if axis.kind == "any" else (0, 0)
        low, high = (float(f"{x:.12g}") for x in _values_at(axis, first, last))
        named = {low: Mark(ends[0], ">" * is_open[0] + numeral(low))}
        named[high] = Mark(ends[1], "<" * is_open[1] + numeral(high))

        def marks_at(values: Floats, named: Mapping[float, Mark] = named) -> list[Mark]:
            found = zip(values.tolist(), places(values).tolist(), strict=True)
            return [named.get(x) or Mark(place, numeral(x)) for x, place in found]

        def allowed(values: Floats) -> Floats:
            return values if axis.kind == "any" else np.intersect1d(values, axis.grid)

        stretch = axis.span(first, last) if stretches[1:] else ""
        page.ruler(name(stretch), round_marks(low, high, marks_at, allowed))
    if level_marks:
        page.ruler(name(), sorted(level_marks))


def _values_at(axis: Domain, first: int, last: int) -> Floats:
    return axis.grid[[first // 2, (last + 1) // 2] if axis.kind == "any" else [first, last]]


def _stretches(axis: Domain, at: Floats) -> Iterator[tuple[int, int]]:
    """The first and last piece of each, from the places of the pieces' ends. A jump ends one."""
    covered, found = np.zeros(len(at), np.bool_), list[list[int]]()
    previous = None
    for first, last, rise in _intervals(axis, at):
        way = np.sign(rise) * (abs(rise) > 1e-12)
        if found and found[-1][1] == first and way == previous:
            found[-1][1] = last
        else:
            found.append([first, last])
        covered[first : last + 1], previous = True, way
    yield from ((first, last) for first, last in found)
    yield from ((k, k) for k in np.flatnonzero(~covered).tolist())


def _intervals(axis: Domain, at: Floats) -> Iterator[tuple[int, int, float]]:
    """From each grid value to the next: the pieces that no jump cuts off, and their rise."""
    if axis.kind == "any":
        jumps = (np.abs(at[1:, 0] - at[:-1, 1]) > _JUMP).tolist()
        for k in range(1, len(at), 2):
            yield k - 1 + jumps[k - 1], k + 1 - jumps[k], at[k, 1] - at[k, 0]
    elif axis.kind == "steps":
        rises = np.diff(at[:, 0])
        beside = np.pad(np.abs(rises), 1)
        smooth = np.abs(rises) < 5 * np.maximum(beside[:-2], beside[2:]) + _JUMP
        yield from ((k, k + 1, rises[k]) for k in np.flatnonzero(smooth).tolist())


def _levels(odds: Floats) -> list[float]:
    """Round risks within these, the most useful first."""
    low, high = (1 / (1 + math.exp(-x)) for x in (odds.min(), odds.max()))
    usual = [risk for risk in (*_RISKS, *_FURTHER) if low < risk < high]
    if len(usual) >= 7 or not high - low > 1e-9:
        return usual
    finer = (multiples(low, high, round_step(high - low, most)).tolist() for most in (4, 12))
    return list(dict.fromkeys(itertools.chain(usual, *finer)))


def _risks(page: Page, name: str, places: Floats, odds: Floats) -> None:
    order, marks, below = np.argsort(odds, kind="stable"), list[Mark](), list[Mark]()
    for risk in _levels(odds):
        mark = Mark(
            float(np.interp(math.log(risk / (1 - risk)), odds[order], places[order])), level(risk)
        )
        if all(abs(mark.place - other.place) * WIDTH > _APART for other in (*marks, *below)):
            free = (own for own in (marks, below) if not any(meet(mark, other) for other in own))
            next(free, []).append(mark)
    marks += below
    page.ruler(
        name, marks or [Mark(0.5, f"always {100 / (1 + math.exp(-odds[0])):.2g}%")], whole=True
    )


def _contours(page: Page, sheet: Sheet, scale: Scale, tops: Sequence[float], odds: Floats) -> None:
    """Lines of equal risk, each labelled where it leaves the frame."""
    top = page.y + 3 * LINE
    bottom, right = top + _HEIGHT, LEFT + WIDTH
    page.text(MARGIN, top, wrap_name(words.risk_title(scale, sheet), 1.5), "name", 8, va="top")
    grid = {"color": "#DDDDDD", "linewidth": 0.4}
    for value in multiples(0, tops[0], round_step(tops[0], 14)).tolist():
        x = LEFT + WIDTH * value / tops[0]
        page.line([x, x], [top, bottom], **grid)
        page.text(x, bottom + 0.04, numeral(value), "total-a", ha="center", va="top")
    for value in multiples(0, tops[1], round_step(tops[1], 14)).tolist():
        y = bottom - _HEIGHT * value / tops[1]
        page.line([LEFT, right], [y, y], **grid)
        page.text(LEFT - 0.05, y, numeral(value), "total-b", ha="right", va="center")
    page.line(
        [LEFT, right, right, LEFT, LEFT],
        [top, top, bottom, bottom, top],
        gid=page.identifier("frame"),
    )
    page.text(LEFT + WIDTH / 2, bottom + 0.2, "Total A", "axis", 8, ha="center", va="top")
    page.text(
        LEFT - 0.42, top + _HEIGHT / 2, "Total B", "axis", 8, rotation=90, ha="center", va="center"
    )
    across, up = np.linspace(LEFT, right, len(odds)), np.linspace(bottom, top, odds.shape[1])
    taken: list[tuple[float, float, float]] = []
    for risk in _levels(odds):
        found = page.axes.contour(across, up, odds.T, [math.log(risk / (1 - risk))])
        line = max(found.allsegs[0], key=len, default=np.zeros((0, 2)))
        found.remove()
        if len(line) < 2:
            continue
        text, outer = (
            level(risk),
            [p for p in line[[0, -1]] if p[1] < top + 1e-6 or p[0] > right - 1e-6],
        )
        x, y = outer[0] if outer else line[len(line) // 2]
        half = width_of(text) / 2 + 0.03
        x, y = (x, y - 0.08) if y < top + 1e-6 else (x + half + 0.02, y) if outer else (x, y)
        heights = [y, y - 1.1 * LINE] if y < top else [y]
        free = [
            h
            for h in heights
            if all(abs(x - a) > half + w or abs(h - b) > LINE for a, b, w in taken)
        ]
        if free and all(
            np.hypot(x - a, max(y - b - 2 * LINE, b - y, 0)) > _APART for a, b, _ in taken
        ):
            taken.append((x, free[0], half))
            page.line(*line.T, color=COLOURS[0], linewidth=0.9, gid=page.identifier("contour"))
            if free[0] < y:
                page.line([x, x], [top, top - LINE], color=COLOURS[0], linewidth=0.4)
            box = None if outer else {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
            page.text(
                x, free[0], text, "risk", ha="center", va="center", color=COLOURS[0], bbox=box
            )
    page.y = bottom + 0.5
