"""Tables of figures along an order: the levels of a score, and the trend over groups."""

from collections.abc import Container, Iterator

from riskwise.inference.policy import Findings
from riskwise.reports.document import Table
from riskwise.reports.measure_tables import cut_name, label, unit_of
from riskwise.reports.numbers import p_value, people, percent, significant, with_interval
from riskwise.rows import Row, select
from riskwise.validation.estimands import Estimand
from riskwise.validation.groupings import Split
from riskwise.validation.performance import Performance
from riskwise.validation.subgroups import TREND


def level_tables(part: Performance, where: str = "") -> Iterator[Table]:
    """The observed risk at each level of each score."""
    for model, score in part.plan.scores.items():
        sizes, risks = (
            {row.bin: row for row in part.select(measure, model=model)}
            for measure in ("bin_n", "bin_observed_risk")
        )
        lines = [
            [
                name,
                with_interval(sizes.get(place), people),
                with_interval(risks.get(place), percent),
            ]
            for place, name in enumerate(score.level_names, start=1)
            if place in sizes or place in risks
        ]
        if lines:
            weighted = part.sample.outcome.design.weighted
            yield Table(
                f"Observed risk by {'band' if score.banded else 'level'} of `{model}`{where}",
                [model, "People", "Observed risk (95% interval)"],
                lines,
                "People are weighted to stand for the population." * weighted,
            )


def trend_table(
    part: Performance, split: Split, across: Findings, measures: Container[str], where: str = ""
) -> Iterator[Table]:
    def line(row: Row) -> list[str]:
        estimand, unit = Estimand.of(row), unit_of(row.measure)[0]
        names = cut_name(estimand, part.plan), label(row.measure, estimand.rate)
        change = with_interval(row, lambda value: significant(unit * value, 2))
        return [": ".join(filter(None, names)), row.model or "", change, p_value(row.p)]

    found = select(across.rows, variant=TREND, term=split.column, versus=None)
    if lines := [line(row) for row in found if row.measure in measures]:
        yield Table(
            f"Trend with `{split.column}`{where}",
            ["", "Model", f"Change per {split.per}", "p"],
            lines,
            "The slope of a line through the groups' figures, with its 95% interval. The p-values "
            "are not adjusted for their number.",
            label_columns=2,
        )
