"""A model's charts: one sheet for each set of coefficients, with a scale for each kind of risk."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from riskwise.data.categories import place_of
from riskwise.errors import DataError, Undefined
from riskwise.inference.arrays import Floats
from riskwise.models.charts.blocks import Block, blocks_of
from riskwise.models.charts.domains import Domain, Domains, multiples, round_step
from riskwise.models.charts.scores import Score, Term, risks_from, score_of
from riskwise.models.effects.variables import numeral
from riskwise.models.equation import Equation, Subequation
from riskwise.models.handover import Handover, followed_by_all
from riskwise.models.risks import Span
from riskwise.words import first_few

MOST_SCALES, _MOST_TABLES, _MOST_INPUTS, _MOST_LINES = 32, 12, 40, 24
WITHIN = ""  # the name of the condition that is the horizon
Conditions = Mapping[str, str]  # by an input's label, its value
_NARROW = 'Choose some with --range, as in "sex = female", or export a calculator.'


class Scale(NamedTuple):
    """The way from a sheet's totals to one risk."""

    conditions: Conditions
    score: Score
    span: Span

    def risks(self, totals: Floats) -> Floats:
        """From fits × totals × any shape. It is monotone in each total."""
        return risks_from(self.score.reduced, self.span, totals)


@dataclass(frozen=True, eq=False)
class Sheet:
    blocks: Sequence[Block]
    scales: Sequence[Scale]
    domains: Mapping[str, Domain]

    @property
    def competing(self) -> tuple[bool, ...]:
        return self.scales[0].score.competing

    @cached_property
    def ends(self) -> Floats:
        """Blocks × 2 × totals: the least and the most that each adds, at its grid's values."""
        each = (block.everywhere(block.axis.grid) for block in self.blocks)
        return np.array([[x.min(axis=(1, 2)), x.max(axis=(1, 2))] for x in each])

    @cached_property
    def apart(self) -> Floats:
        """Fits × totals: how far each imputation's lies from their mean, for a middling person."""
        each = (one.at([one.axis.middle], [g.middle for g in one.given]) for one in self.blocks)
        totals = np.sum(list(each), axis=0)[..., 0]
        return totals - totals.mean(axis=0)

    def risks(self, scale: Scale, totals: Floats) -> Floats:
        """From totals × any shape."""
        return scale.risks(totals + self.apart.reshape(*self.apart.shape, *[1] * (totals.ndim - 1)))


class Charts(NamedTuple):
    sheets: Sequence[Sheet]
    notes: Sequence[str]


def charts_of(handovers: Sequence[Handover], ranges: Sequence[str]) -> Charts:
    """The handovers differ only in their horizons."""
    domains, alike, lacking = Domains(handovers[0], ranges), dict[object, list[Scale]](), []
    for scale in (scale for one in handovers for scale in _scales(one, domains)):
        if scale.score.competing == () and scale.score.reduced.bands:  # at ages outside its tables
            lacking.append(scale.conditions)
            continue
        if not scale.score.terms:
            raise DataError(
                "This model gives everyone in a group the same risk, so it has no points."
            )
        try:
            scale.risks(np.zeros((1, len(scale.score.competing), 1)) + _centres(scale))
        except Undefined:
            lacking.append(scale.conditions)
            continue
        alike.setdefault(scale.score.key, []).append(scale)
        _check_size([one for scales in alike.values() for one in scales])
    if not alike:
        raise DataError("The model followed nobody like this for so long. Shorten --horizon.")
    sheets, notes = [_sheet(scales, domains) for scales in alike.values()], []
    if lacking and (handovers[0].age is None or handovers[0].age in domains.given):
        named = first_few((f"({described(one)})" for one in lacking), 6)
        notes.append(
            f"The model followed too few people for long enough to give a risk for {named}."
        )
    return Charts(sheets, notes)


def described(conditions: Conditions) -> str:
    return "; ".join(f"{name}: {value}" if name else value for name, value in conditions.items())


def _centres(scale: Scale) -> Floats:
    """Totals at which no hazard overflows, as a column."""
    parts = scale.score.reduced.fits[0] if scale.score.reduced.fits else ()
    own = [-part.predictor.intercept for part in parts if part.predictor.coefficients.size]
    return np.array(own or [0.0])[:, None]


def _check_size(scales: Sequence[Scale]) -> None:
    totals = scales[-1].score.competing
    if len(totals) > 2:
        raise DataError(
            f"This model's risk depends on {len(totals)} linear predictors, and a chart can show "
            "two. Export a calculator"
            + (
                "; or merge the competing events, or give all but one the formula 1."
                if any(totals)
                else "."
            )
        )
    if len(scales) > MOST_SCALES or sum(len(s.score.competing) > 1 for s in scales) > _MOST_TABLES:
        names = first_few((name or "the horizon" for name in scales[0].conditions), 6)
        raise DataError(f"A chart cannot show so many risks, which differ by: {names}. {_NARROW}")


def _scales(handover: Handover, domains: Domains) -> Iterator[Scale]:
    whole = handover.equation
    for when, own in whole.groups or [Subequation({}, whole)]:
        if whole.groups:
            own = replace(own, recalibrations=(*own.recalibrations, *whole.recalibrations))
        strata: list[tuple[dict[str, str], tuple[int, ...]]] = [({}, ())]
        if own.fits and own.fits[0][0].baselines:
            strata = [(one.levels, one.places) for one in followed_by_all(own.fits[0], False)]
        for (levels, places), (start, span) in itertools.product(
            strata, _spans(handover, own, domains)
        ):
            conditions = {WITHIN: f"within {handover.within}"} if handover.within else {}
            for name, level in {**when, **levels}.items():
                variable = domains.variables[name]
                if (place := place_of(level, variable.levels)) not in domains[name].grid:
                    break
                conditions[variable.label] = variable.spelt(place)
            else:
                yield Scale(conditions | start, score_of(own, whole.inputs, span, places), span)


def _spans(
    handover: Handover, equation: Equation, domains: Domains
) -> Iterator[tuple[dict[str, str], Span]]:
    """On the age scale, from each of some round ages."""
    horizon, age, model = handover.horizon, handover.age, handover.model
    if horizon is None or age is None:
        yield {}, Span(end=None if horizon is None else np.array([horizon]))
        return
    variable, inward = domains.variables[age], equation.per
    per = 1 / inward if model.inputs.age else handover.per
    if age in domains.given:
        ages = domains[age].grid
        if domains[age].kind == "any":
            ages = multiples(ages[0], ages[-1], round_step(ages[-1] - ages[0], 8))
    else:
        last = equation.bands.ages[-1] if equation.bands else model.origin.scope.follow_up
        if last is None:
            raise DataError(f'Name the starting ages, as in --range "{age} = 50 to 70 by 10".')
        last = last / inward / per
        ages = multiples(0, last, round_step(last, 20))
        ages = ages[domains.eligible(Domain(variable, "steps", ages))]
    for value in ages.tolist():
        start = np.round([value * per], 10)
        span = Span(start=start, end=np.round(start + horizon, 10))
        if age in domains.given or not model.extrapolates(span).any():
            yield {variable.title: numeral(value)}, span


def _sheet(scales: Sequence[Scale], every: Domains) -> Sheet:
    terms = scales[0].score.terms
    used = {name for term in terms for name in term.inputs}
    if len(used) > _MOST_INPUTS:
        raise DataError(
            f"A chart can show {_MOST_INPUTS} predictors, and this model has {len(used):,}. Export "
            "a calculator or a query."
        )
    domains = {name: every[name] for name in every.variables if name in used}
    for name, domain in domains.items():
        own = [term for term in terms if name in term.inputs]
        domain = domain.defined(partial(_is_defined, own, domains, name))
        constants = (x * domain.variable.scale for term in own for x in term.constants)
        domains[name] = domain.holding(round(x, 12) for x in constants)
    blocks = blocks_of(terms, domains)
    for block in blocks:
        if math.prod(g.grid.size if g.kind == "named" else 4 for g in block.given) > _MOST_LINES:
            raise DataError(
                f"The interactions of {block.axis.name!r} need too many lines. {_NARROW}"
            )
    return Sheet(blocks, scales, domains)


def _is_defined(terms: Sequence[Term], domains: Mapping[str, Domain], name: str, at: float) -> bool:
    try:
        for term in terms:
            values = {domains[k].variable: [domains[k].middle] for k in term.inputs}
            term.at(values | {domains[name].variable: [at]})
    except DataError:
        return False
    return True
