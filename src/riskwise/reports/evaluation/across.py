"""Tables with a column for each horizon, or for each group."""

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.reports.document import Table
from riskwise.reports.evaluation.captions import where
from riskwise.reports.evaluation.estimates import Entry, by_model, name_of
from riskwise.reports.evaluation.subgroups import about_pooling, lines_of
from riskwise.reports.measure_tables import Column, cell, cut_name, estimands_of, label, row_of
from riskwise.reports.numbers import ABSENT, people
from riskwise.reports.times import heading
from riskwise.rows import Row, find
from riskwise.validation.estimands import Estimand
from riskwise.validation.groupings import Split
from riskwise.validation.performance import Performance
from riskwise.validation.study import Study

_MOST_GROUPS, _MOST_THRESHOLDS = 8, 2  # in the table of groups


def by_horizon(study: Study, caption: str, measures: Collection[str]) -> Iterator[Table]:
    """At one horizon, two models stand side by side instead."""
    first, plan = study.parts[0], study.plan
    subjects = dict.fromkeys(each for p in study.parts for each in estimands_of(p, measures))
    entries: list[Entry | str] = []
    for cut, run in groupby(subjects, lambda subject: cut_name(subject, plan)):
        entries += [cut] if cut else []
        entries += ((label(each.measure, each.rate), each, first.rows) for each in run)
    if not entries:
        return
    if not study.parts[1:] and len(first.rivals) < 2:
        yield from by_model(first, caption, "", entries)
        return
    sources, lines = [part.rows for part in study.parts], list[list[str]]()
    for entry in entries:
        lines += [[entry]] if isinstance(entry, str) else _lines(first, *entry[:2], sources)
    names = [heading(study.cohort, p.horizon) if p.horizon else "Estimate" for p in study.parts]
    yield _table(first, caption + where(*study.parts), names, lines)


def by_group(study: Study, split: Split, measures: Collection[str]) -> Table:
    """The largest groups; or for centres, their summaries."""
    first, centres = study.parts[0], bool(study.plan.centre)
    groups, labels = first.groups_of(split), study.cohort.table.labels
    told = [group for group in groups if not group.withheld and not centres]
    largest = sorted(told, key=lambda group: -group.counts.people)[:_MOST_GROUPS]
    places = [place for place, group in enumerate(groups) if group in largest]
    # Where few people are withheld in all, the others' cases would give theirs by subtraction.
    counted = (
        not centres and not 0 < sum(g.counts.people for g in groups if g.withheld) < FEWEST_PEOPLE
    )
    pad, names, pooling = [""] * (len(first.models) > 1), list[str](), ""
    sizes = [people(groups[place].counts.people) for place in places]
    lines = [[study.cohort.flow.noun.capitalize(), *pad, *sizes]] if sizes else []
    for part in study.parts:
        every = lines_of(part, split, study.across_groups[part])
        shown = [every[place] for place in places] or every[len(groups) :]
        if len(shown) > len(names):
            names, pooling = (
                [labels.level(split.column, x.name) for x in shown],
                about_pooling(every),
            )
        sources = [line.rows for line in shown]
        lines += [[heading(study.cohort, part.horizon)]] if study.parts[1:] else []
        if counted:
            lines.append(["Cases", *pad, *(people(line.cases or 0) for line in shown)])
        if part.plan.wants("observed_risk"):
            risks = (cell(find(rows, "observed_risk")) for rows in sources)
            lines.append([label("observed_risk"), *pad, *risks])
        for each in estimands_of(part, measures):
            if each.threshold in (None, *part.plan.thresholds[:_MOST_THRESHOLDS]):
                lines += _lines(part, name_of(each, part.plan), each, sources, differences=False)
    width = 1 + len(pad) + len(names)
    lines = [line if len(line) == 1 else [*line, *[ABSENT] * width][:width] for line in lines]
    caption = f"Performance {'pooled over' if centres else 'by'} {labels.titled(split.column)}"
    rest = " The supplement has the smaller groups." * (len(told) > len(largest))
    return _table(first, caption + where(*study.parts), names, lines, pooling + rest)


def _lines(
    part: Performance,
    name: str,
    subject: Estimand,
    sources: Sequence[Sequence[Row]],
    *,
    differences: bool = True,
) -> Iterator[list[str]]:
    """One for each model and each difference that has a figure."""
    columns: list[Column] = [(model, None) for model in part.models]
    for model, versus in (*columns, *(part.rivals.items() if differences else ())):
        if any(found := [row_of(part, subject, rows, (model, versus)) for rows in sources]):
            who = [f"{model} − {versus}" if versus else model] * (len(part.models) > 1)
            yield [name, *who, *map(cell, found)]
            name = ""


def _table(
    part: Performance,
    caption: str,
    names: Sequence[str],
    lines: Sequence[Sequence[str]],
    note: str = "",
) -> Table:
    labels = ["", "Model"] if part.models[1:] else [""]
    gaps = " A dash marks what these data do not define." * any(ABSENT in line for line in lines)
    note = f"Estimates with 95% intervals.{gaps} {note.strip()}".strip()
    return Table(caption, [*labels, *names], lines, note, len(labels))
