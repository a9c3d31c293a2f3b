"""A registry model in words and tables."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from riskwise.data.meanings import Meaning
from riskwise.inference.arrays import Floats
from riskwise.reports import meanings as reading
from riskwise.reports.document import Block, Document, Paragraph, Section, Table, closing
from riskwise.reports.numbers import decimal, level, people, percent, significant, with_interval
from riskwise.reports.plots import registry as plots
from riskwise.reports.plots.canvas import drawn
from riskwise.rows import Row, find, select

LEVELS = np.arange(1, 200) / 200  # at which the population's risk is drawn

_BRUZZI = "one minus the attributable risk, which was estimated from {} (Bruzzi et al. 1985)"
_BASELINES = {
    "attributable_risk": "times one minus the given attributable risk",
    "reference": "over the mean relative risk of those in the reference sample who are still free "
    "of the disease",
    "case_control": "times " + _BRUZZI.format("the cases of the case-control study"),
    "cases": "times " + _BRUZZI.format("cases independent of the relative risks"),
}
_METHODS = (
    "Absolute risk is the integral of the disease's hazard over the chance of being alive and free "
    "of it (Gail et al. 1989), with hazards constant within bands of age and with mortality that "
    "does not depend on the risk factors. Where the relative risks have a covariance, intervals "
    "follow Benichou and Gail (1995): they allow for the coefficients, for their effect on an "
    "estimated baseline and for the sample behind it. The population's rates count as known."
)


class RegistryOverview(NamedTuple):
    baseline: str  # the option that gave it
    ages: tuple[float, float]  # that the model covers
    described: tuple[float, float]  # over which the population's risk is described
    curve: Floats | None  # that risk at each of LEVELS
    horizon: float | None  # of the validation
    meanings: Mapping[str, Sequence[Meaning]]  # of the columns of each table of people


def document(
    overview: RegistryOverview, rows: Sequence[Row], notes: Sequence[str], *, whole: bool
) -> Document:
    first, last = overview.ages
    blocks: list[Block] = [
        Paragraph(f"The model gives absolute risk between ages {first:g} and {last:g}.", "verdict"),
        Paragraph(f"Its baseline hazard is the incidence {_BASELINES[overview.baseline]}."),
        *_inputs(rows),
        *_distribution(overview, rows),
        *_validation(overview, rows),
        *closing(notes),
    ]
    if whole:
        blocks += (
            reading.table(found, f" in the {name}") for name, found in overview.meanings.items()
        )
        blocks.append(Section("Methods", [Paragraph(_METHODS)]))
    return Document("Absolute risk from population rates", blocks)


def _inputs(rows: Sequence[Row]) -> list[Block]:
    def ratio(value: float) -> str:
        return significant(math.exp(min(value, 700)))

    terms = [(str(r.term), with_interval(r, ratio)) for r in select(rows, measure="coefficient")]
    blocks: list[Block] = [Table("Relative risks", ("Term", "For each unit"), terms)]
    if shares := select(rows, measure="attributable_risk"):
        lines = [(str(row.group), with_interval(row, percent)) for row in shares]
        note = "Against everyone having every term at 0."
        blocks.append(Table("Attributable risk", ("Ages", "Share of cases"), lines, note))
    return blocks


def _distribution(overview: RegistryOverview, rows: Sequence[Row]) -> list[Block]:
    mean = find(rows, "mean_risk")
    if mean is None or overview.curve is None:
        return []
    risk = partial(percent, digits=1 if mean.estimate > 0.02 else 2 if mean.estimate > 0.002 else 4)
    span = "from age {:g} to {:g}".format(*overview.described)
    centiles = select(rows, measure="risk_quantile")
    header = ("Centile", *(f"{100 * (row.at or 0):g}" for row in centiles), "Mean")
    line = ("Risk", *(risk(row.estimate) for row in (*centiles, mean)))
    blocks: list[Block] = [Table(f"The population's risk {span}", header, [line])]
    shares = (select(rows, measure=name) for name in ("high_risk", "sensitivity"))
    for high, found in zip(*shares, strict=True):
        text = (
            f"{percent(high.estimate)} of people have a risk of {level(high.threshold or 0)} or "
            f"more, and {percent(found.estimate)} of cases arise among them."
        )
        blocks.append(Paragraph(text))
    caption = f"Risk {span} at each centile of the population. The dotted line is the mean."
    draw = partial(plots.distribution, LEVELS, overview.curve, mean.estimate, f"Risk {span}")
    return [*blocks, drawn("distribution", caption, draw)]


def _validation(overview: RegistryOverview, rows: Sequence[Row]) -> list[Block]:
    lines = []
    for size in select(rows, measure="n"):
        observed, expected, ratio = (
            find(rows, name, bin=size.bin)
            for name in ("observed_cases", "expected_cases", "oe_ratio")
        )
        assert observed is not None
        lines.append(
            (
                str(size.bin or "All"),
                people(size.estimate),
                people(observed.estimate),
                with_interval(expected, partial(decimal, digits=1)),
                with_interval(ratio, partial(decimal, digits=2)),
            )
        )
    if not lines:
        return []
    by = "relative risk" if overview.horizon is None else f"{overview.horizon:g}-year risk"
    header = ("Risk group", "People", "Observed", "Expected", "O/E (95% interval)")
    note = f"Groups rise by {by} at entry. Above 1, the model gives too few cases."
    draw = partial(plots.validation, select(rows, measure="oe_ratio"), by)
    return [
        Table("Cases in the validation cohort", header, lines, note),
        drawn("validation", "Observed over expected cases, with 95% intervals.", draw),
    ]
