"""Groups and centres: their tables and forest plots."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.measures.catalogue import MEASURES
from riskwise.reports.document import Block, Table
from riskwise.reports.evaluation.estimates import Column, Entry, Subject, by_model, subjects_of
from riskwise.reports.evaluation.scene import Scene
from riskwise.reports.measure_tables import cell, label, unit_of
from riskwise.reports.numbers import level, p_value, people
from riskwise.reports.plots.canvas import GUIDE, point_style, title, wrapped
from riskwise.reports.plots.series import Series, of_rows
from riskwise.rows import Row, find, select
from riskwise.validation.subgroups import BETWEEN_GROUPS, COMPARED, NEW_CENTRE, POOLED

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RATIO_TICKS = {  # by the largest log ratio on the axis
    0.12: (0.95, 1, 1.05),
    0.25: (0.9, 1, 1.1),
    0.5: (0.8, 1, 1.25),
    1.0: (0.5, 0.7, 1, 1.4, 2),
    2.3: (0.25, 0.5, 1, 2, 4),
    np.inf: (0.01, 0.1, 1, 10, 100),
}
_MOST_THRESHOLDS = 3  # with a forest plot each
_MOST_CENTRES = 20  # with a line each in a forest plot, or under each measure


@dataclass(frozen=True)
class Line:
    """A group, everyone, or a summary of centres."""

    name: str
    rows: Sequence[Row]
    people: float | None = None
    cases: float | None = None
    withheld: bool = False
    variant: str | None = None


def blocks(scene: Scene) -> Iterator[Block]:
    if not scene.study.groups:
        return
    lines, subjects = _lines(scene), subjects_of(scene, MEASURES if scene.limited else COMPARED)
    yield _sizes(scene, lines)
    lines, which = _shown(scene, lines)
    yield from _forests(scene, lines, subjects, which)
    yield from _measures(scene, lines, subjects, which)
    if (differences := _differences(scene)).rows:
        yield differences


def _lines(scene: Scene) -> list[Line]:
    study, horizon = scene.study, scene.part.horizon
    parts = [(group, study.best(horizon, group)) for group in study.groups]
    lines = [
        Line(name, part.rows, part.counts.people, part.counts.cases, part.withheld)
        for name, part in (*parts, ("Everyone", scene.part))
    ]
    for name, variant in (("Pooled", POOLED), ("A new centre", NEW_CENTRE)):
        if rows := select(study.across_groups, horizon=horizon, variant=variant):
            bare = [replace(row, horizon=None, variant=None) for row in rows]
            lines.append(Line(name, bare, variant=variant))
    return lines


def _shown(scene: Scene, lines: Sequence[Line]) -> tuple[list[Line], str]:
    """The lines that have figures of their own, and a sentence on any others that are left out."""
    count = len(scene.study.groups)
    groups = [line for line in lines[:count] if not line.withheld]
    if scene.study.setting.grouping != "centre" or len(groups) <= _MOST_CENTRES:
        return [*groups, *lines[count:]], ""
    largest = sorted(groups, key=lambda line: -(line.people or 0))[:_MOST_CENTRES]
    which = f" The {_MOST_CENTRES} largest of the {count} centres are shown."
    return [*largest, *lines[count:]], which


def _sizes(scene: Scene, lines: Sequence[Line]) -> Table:
    """Where few people are withheld in all, the others' cases would give theirs by subtraction."""
    withheld = sum(line.people or 0 for line in lines if line.withheld)
    kept = [True, True, not 0 < withheld < FEWEST_PEOPLE, scene.part.plan.wants("observed_risk")]
    header = [str(scene.study.setting.grouped_by), "People", "Cases", label("observed_risk")]
    rows = [
        [
            line.name,
            "" if line.people is None else people(line.people),
            "" if line.cases is None or line.withheld else people(line.cases),
            "" if line.withheld else cell(find(line.rows, "observed_risk")),
        ]
        for line in lines
    ]
    header, *rows = (list(compress(row, kept)) for row in (header, *rows))
    small = f"Only its size is given for a group of under {FEWEST_PEOPLE} people. " * bool(withheld)
    return Table(f"The groups{scene.where}", header, rows, (small + _about_pooling(lines)).strip())


def _about_pooling(lines: Sequence[Line]) -> str:
    if lines[-1].variant is None:
        return ""
    return (
        "Pooled: the random-effects mean over centres. A new centre: the 95% prediction interval "
        "for the true figure in another centre like these."
    )


def _measures(
    scene: Scene, lines: Sequence[Line], subjects: Sequence[Subject], which: str
) -> Iterator[Table]:
    entries: list[Entry | str] = []
    for subject in subjects:
        entries += [subject.name(scene), *((line.name, subject, line.rows) for line in lines)]
    if entries:
        corner = str(scene.study.setting.grouped_by)
        yield from by_model(scene, "Within groups", corner, entries, _about_pooling(lines) + which)


def _differences(scene: Scene) -> Table:
    study = scene.study
    found = select(study.across_groups, horizon=scene.part.horizon, variant=BETWEEN_GROUPS)
    shown = list(dict.fromkeys([*COMPARED, *MEASURES] if scene.limited else COMPARED))
    found = [row for row in found if row.measure in shown and not row.versus]
    rows: list[list[str]] = []
    for group in study.groups:
        if of_group := select(found, group=group):
            rows.append([f"{group} − {of_group[0].versus_group}"])
            of_group.sort(key=lambda row: (row.threshold or 0, shown.index(row.measure)))
            rows += (
                [
                    Subject(r.measure, r.threshold, r.at).name(scene),
                    r.model or "",
                    cell(r),
                    p_value(r.p),
                ]
                for r in of_group
            )
    return Table(
        f"Differences between groups{scene.where}",
        ["", "Model", "Difference", "p"],
        rows,
        "With 95% intervals. The p-values are not adjusted for the number of comparisons. The AUC "
        "and net benefit differ where the groups' risks do, even under a perfect model.",
        label_columns=2,
    )


def _forests(
    scene: Scene, lines: Sequence[Line], subjects: Sequence[Subject], which: str
) -> Iterator[Block]:
    models = scene.part.models
    each: list[Column] = [(model, None) for model in models]
    gains: list[Column] = list(scene.part.rivals.items())
    benefits = [subject for subject in subjects if subject.measure == "net_benefit"][
        :_MOST_THRESHOLDS
    ]
    plots = {
        ("forest", "Performance"): [(s, each) for s in subjects if s.threshold is None],
        ("forest-net-benefit", "Net benefit"): [
            (s, c) for s in benefits for c in (each, gains) if c
        ],
    }
    reading = "Bars are 95% intervals, cut off at the edge where very wide." + which
    if lines[-1].variant:
        reading += (
            " Diamonds are pooled by random effects; thick bars are 95% prediction intervals."
        )
    column = scene.study.setting.grouped_by
    label_lines = max(wrapped(line.name, 16).count("\n") + 1 for line in lines)
    height = 0.9 + len(lines) * max(0.1 + 0.085 * len(models), 0.14 * label_lines + 0.05)
    for (name, subject), panels in plots.items():
        if panels:
            painters = [partial(_forest, models, lines, *panel) for panel in panels]
            caption = f"{subject} within groups. Groups are the values of `{column}`."
            yield scene.figure(
                name, f"{caption} {reading}", painters, columns=4, height=height, same_rows=True
            )


def _forest(
    models: Sequence[str],
    lines: Sequence[Line],
    subject: Subject,
    columns: Sequence[Column],
    panel: Axes,
) -> None:
    measure, threshold, at = subject
    versus, step = columns[0][1], 0.7 / len(columns)
    drawn = []
    for place, column in enumerate(columns):
        heights = np.arange(len(lines)) + (place - (len(columns) - 1) / 2) * step
        drawn.append(of_rows(heights.tolist(), (subject.row(line.rows, column) for line in lines)))
        style = point_style(models.index(column[0]))
        panel.plot([], [], label=wrapped(column[0]), **style)
        for line, (y, estimate, lower, upper) in zip(lines, np.transpose(drawn[-1]), strict=True):
            if line.variant == POOLED:
                corners = y + min(step, 0.4) / 2 * np.array([0, 1, 0, -1])
                panel.fill([lower, estimate, upper, estimate], corners, color=style["color"], lw=0)
            elif line.variant == NEW_CENTRE:
                panel.plot(
                    [lower, upper], [y, y], color=style["color"], lw=3, solid_capstyle="butt"
                )
            else:
                panel.plot([lower, upper], [y, y], color=style["color"], linewidth=1)
            edge = "white" if line.variant else style["color"]
            panel.plot(estimate, y, markeredgecolor=edge, markeredgewidth=0.6, **style)
    best = MEASURES[measure].best
    ideal = None if isinstance(best, str) else best
    null = 0.0 if versus or measure == "net_benefit" else ideal
    if null is not None:
        panel.axvline(null, **GUIDE)
    panel.axhline(sum(line.variant is None for line in lines) - 1.5, color="#DDDDDD", linewidth=0.7)
    panel.set_yticks(range(len(lines)), [wrapped(line.name, 16) for line in lines])
    panel.tick_params("y", length=0)
    panel.spines["left"].set_visible(False)
    panel.set(ylim=(len(lines) - 0.5, -0.5), xlabel=wrapped(label(measure, at), 22))
    _scale(panel, measure, drawn, null)
    if threshold:
        rival = versus if all(column[1] == versus for column in columns) else "its rival"
        title(panel, wrapped(f"At {level(threshold)}" + (f", less {rival}" if versus else ""), 18))


def _scale(panel: Axes, measure: str, drawn: Sequence[Series], null: float | None) -> None:
    """Room for every estimate and most intervals. One tiny group must not flatten the rest."""
    _, *values = map(np.concatenate, zip(*drawn, strict=True))
    ratio = measure == "oe_ratio"
    estimate, lower, upper = (np.log(np.where(v > 0, v, np.nan)) if ratio else v for v in values)
    widths, marks = (upper - lower)[upper >= lower], estimate[~np.isnan(estimate)]
    if not widths.size:
        return
    marks = marks if null is None else np.r_[marks, 0 if ratio else null]
    reach = 1.5 * np.median(widths)
    low = max(min(np.nanmin(lower), marks.min()), marks.min() - reach)
    high = min(max(np.nanmax(upper), marks.max()), marks.max() + reach)
    limits = np.array([low, high]) + (0.05 * (high - low) or 0.01) * np.array([-1, 1])
    panel.locator_params("x", nbins=4, steps=[1, 2, 5, 10])
    if ratio:
        panel.set_xscale("log")
        ticks = next(t for reach, t in _RATIO_TICKS.items() if np.abs(limits).max() < reach)
        panel.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        panel.minorticks_off()
    else:
        unit, _ = unit_of(measure)
        panel.xaxis.set_major_formatter(lambda x, _: f"{round(unit * x, 9) + 0:g}")
    panel.set_xlim(*(np.exp(limits) if ratio else limits))
