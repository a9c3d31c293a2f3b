"""Groups and centres: their tables and forest plots."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.inference.policy import Findings
from riskwise.measures.catalogue import MEASURES
from riskwise.reports.document import Block, Table
from riskwise.reports.evaluation.captions import composed, where
from riskwise.reports.evaluation.estimates import Entry, by_model, name_of
from riskwise.reports.level_tables import trend_table
from riskwise.reports.measure_tables import (
    Column,
    cell,
    cut_name,
    estimands_of,
    in_column,
    label,
    row_of,
    unit_of,
)
from riskwise.reports.numbers import p_value, people
from riskwise.reports.plots.canvas import GUIDE, point_style, title, wrapped
from riskwise.reports.plots.series import Series, of_rows
from riskwise.rows import Row, find, select
from riskwise.validation.estimands import Estimand
from riskwise.validation.groupings import Split
from riskwise.validation.performance import Performance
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

Panel = tuple[Estimand, list[Column]]


@dataclass(frozen=True)
class Line:
    """A group, everyone, or a summary of centres."""

    name: str
    rows: Sequence[Row]
    people: float | None = None
    cases: float | None = None
    withheld: bool = False
    variant: str | None = None


def blocks(part: Performance, across: Findings) -> Iterator[Block]:
    subjects = estimands_of(part, MEASURES if part.plan.measures else COMPARED)
    for split in part.splits:
        lines = lines_of(part, split, across)
        yield _sizes(part, split, lines)
        lines, which = _shown(part, split, lines)
        yield from _forests(part, split, lines, subjects, which)
        yield from _measures(part, split, lines, subjects, which)
        yield from trend_table(part, split, across, (*COMPARED, *part.plan.measures), where(part))
        if (differences := _differences(part, split, across)).rows:
            yield differences


def suffix_of(part: Performance, split: Split) -> str:
    """Ends a figure's name, where there are several columns to tell apart."""
    return f"-{part.plan.grouped_by.index(split.column) + 1}" if part.splits[1:] else ""


def _of(part: Performance, split: Split) -> str:
    """Follows the word "groups", where there are several columns to tell apart."""
    return f" of `{split.column}`" if part.splits[1:] else ""


def lines_of(whole: Performance, split: Split, across: Findings) -> list[Line]:
    lines = [
        Line(
            "Everyone" if part.group is None else split.levels[part.group],
            part.rows,
            part.counts.people,
            part.counts.cases,
            part.withheld,
        )
        for part in (*whole.groups_of(split), whole)
    ]
    for name, variant in (("Pooled", POOLED), ("A new centre", NEW_CENTRE)):
        if rows := select(across.rows, variant=variant):
            lines.append(Line(name, [replace(row, variant=None) for row in rows], variant=variant))
    return lines


def _shown(part: Performance, split: Split, lines: Sequence[Line]) -> tuple[list[Line], str]:
    """The lines that have figures of their own, and a sentence on any others that are left out."""
    count = len(split.rows)
    groups = [line for line in lines[:count] if not line.withheld]
    if not part.plan.centre or len(groups) <= _MOST_CENTRES:
        return [*groups, *lines[count:]], ""
    largest = sorted(groups, key=lambda line: -(line.people or 0))[:_MOST_CENTRES]
    which = f" The {_MOST_CENTRES} largest of the {count} centres are shown."
    return [*largest, *lines[count:]], which


def _sizes(part: Performance, split: Split, lines: Sequence[Line]) -> Table:
    """Where few people are withheld in all, the others' cases would give theirs by subtraction."""
    withheld = sum(line.people or 0 for line in lines if line.withheld)
    kept = [
        True,
        True,
        not 0 < withheld < part.cohort.spec.fewest_rows,
        part.plan.wants("observed_risk"),
    ]
    header = [split.column, "People", "Cases", label("observed_risk")]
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
    caption = f"The groups{_of(part, split)}{where(part)}"
    return Table(caption, header, rows, (small + about_pooling(lines)).strip())


def about_pooling(lines: Sequence[Line]) -> str:
    if lines[-1].variant is None:
        return ""
    return (
        "Pooled: the random-effects mean over centres. A new centre: the 95% prediction interval "
        "for the true figure in another centre like these."
    )


def _measures(
    part: Performance, split: Split, lines: Sequence[Line], subjects: Sequence[Estimand], which: str
) -> Iterator[Table]:
    entries: list[Entry | str] = []
    for subject in subjects:
        entries += [
            name_of(subject, part.plan),
            *((line.name, subject, line.rows) for line in lines),
        ]
    if entries:
        caption = f"Within groups{_of(part, split)}"
        yield from by_model(part, caption, split.column, entries, about_pooling(lines) + which)


def _differences(part: Performance, split: Split, across: Findings) -> Table:
    found = select(across.rows, variant=BETWEEN_GROUPS)
    shown = list(dict.fromkeys([*COMPARED, *MEASURES] if part.plan.measures else COMPARED))
    found = [row for row in found if row.measure in shown and not row.versus]
    rows: list[list[str]] = []
    for group, name in split.levels.items():
        if of_group := select(found, group=group):
            rows.append([f"{name} − {split.levels[str(of_group[0].versus_group)]}"])
            of_group.sort(key=lambda row: (row.threshold or row.bin or 0, shown.index(row.measure)))
            rows += (
                [
                    name_of(Estimand.of(r), part.plan),
                    r.model or "",
                    cell(r),
                    p_value(r.p),
                ]
                for r in of_group
            )
    return Table(
        f"Differences between groups{_of(part, split)}{where(part)}",
        ["", "Model", "Difference", "p"],
        rows,
        "With 95% intervals. The p-values are not adjusted for the number of comparisons. The AUC "
        "and net benefit differ where the groups' risks do, even under a perfect model.",
        label_columns=2,
    )


def _forests(
    part: Performance, split: Split, lines: Sequence[Line], subjects: Sequence[Estimand], which: str
) -> Iterator[Block]:
    models = part.models
    each: list[Column] = [(model, None) for model in models]
    gains: list[Column] = list(part.rivals.items())
    benefits = [subject for subject in subjects if subject.measure == "net_benefit"]

    def panels_of(chosen: Iterable[Estimand], *kinds: list[Column]) -> list[Panel]:
        found = ((s, [c for c in kind if in_column(part, s, c)]) for s in chosen for kind in kinds)
        return [(subject, columns) for subject, columns in found if columns]

    plots = {
        ("forest", "Performance"): panels_of((s for s in subjects if not s.decides), each),
        ("forest-net-benefit", "Net benefit"): panels_of(benefits[:_MOST_THRESHOLDS], each, gains),
    }
    reading = "Bars are 95% intervals, cut off at the edge where very wide." + which
    if lines[-1].variant:
        reading += (
            " Diamonds are pooled by random effects; thick bars are 95% prediction intervals."
        )
    label_lines = max(wrapped(line.name, 16).count("\n") + 1 for line in lines)
    height = 0.9 + len(lines) * max(0.1 + 0.085 * len(models), 0.14 * label_lines + 0.05)
    for (name, subject), panels in plots.items():
        if panels:
            painters = [partial(_forest, part, lines, *panel) for panel in panels]
            caption = f"{subject} within groups. Groups are by `{split.column}`."
            yield composed(
                part,
                name + suffix_of(part, split),
                f"{caption} {reading}",
                painters,
                columns=4,
                height=height,
                same_rows=True,
            )


def _forest(
    part: Performance,
    lines: Sequence[Line],
    subject: Estimand,
    columns: Sequence[Column],
    panel: Axes,
) -> None:
    measure, threshold, at = subject.measure, subject.threshold, subject.rate
    versus, step = columns[0][1], 0.7 / len(columns)
    drawn = []
    for place, column in enumerate(columns):
        heights = np.arange(len(lines)) + (place - (len(columns) - 1) / 2) * step
        drawn.append(
            of_rows(heights.tolist(), (row_of(part, subject, line.rows, column) for line in lines))
        )
        style = point_style(part.models.index(column[0]))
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
        title(panel, wrapped(cut_name(subject, part.plan) + f", less {rival}" * bool(versus), 18))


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
