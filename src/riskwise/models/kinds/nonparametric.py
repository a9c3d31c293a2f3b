"""The Aalen-Johansen estimate of risk, for everyone or within groups."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.formulas.encoding import Encoding, learn_encoding
from riskwise.data.formulas.formula import Formula, parse_formula
from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.data.table import Table
from riskwise.errors import DataError
from riskwise.inference.arrays import Bools, Floats, Ints, rows_by_group, sum_by
from riskwise.inference.design import Design
from riskwise.inference.policy import Statistic
from riskwise.models.fittable import Fit, Fittable, Takes
from riskwise.models.hazards.blocks import Blocks
from riskwise.models.hazards.cells import Cells, cut_times
from riskwise.models.hazards.followed import (
    WITHHELD,
    followed_intervals,
    refuse_unfollowed,
    too_few,
    withheld_notes,
    without_lone_ends,
)
from riskwise.models.hazards.gray import at_event, gray_tests
from riskwise.models.hazards.heads import Headcount, enters_late, headcount
from riskwise.models.hazards.product_limit import GroupCurve, hazard_of
from riskwise.models.risks import Risks, Span
from riskwise.models.spec import ExactFlags, ModelSpec
from riskwise.outcomes.events import CAUSE
from riskwise.outcomes.timeline import ratio
from riskwise.solvers.risk_sets import RiskSets, risk_sets

MOST_GROUPS = 50
_CELLS = 32  # under a design; independent people need only one
_ALL_KEPT = 8000  # event times, up to which none are merged
_SHOWN = 12  # about so many times at most in the table of risks

_NO_CURVE = GroupCurve(
    followed=WITHHELD,
    times=np.zeros(0),
    own=np.zeros(0),
    competing=np.zeros(0),
    one_person=np.zeros(0),
    noise=(),
    covariance=np.zeros((0, 0)),
)


@dataclass(frozen=True, eq=False, kw_only=True)
class NonparametricModel(Fittable):
    kind = "nonparametric"
    title = "Aalen-Johansen estimate"
    citation = "Aalen and Johansen 1978"
    takes = Takes(formula="optional", late_entry=True, strata=True)
    flags = ExactFlags
    predicts = frozenset({"age", "pure"})

    encoding: Encoding  # whose strata are the groups
    curves: tuple[GroupCurve, ...]

    @property
    def encodings(self) -> tuple[Encoding, ...]:
        return (self.encoding,)

    def followed_in(self, table: Table) -> Iterator[tuple[Ints, Floats]]:
        groups = rows_by_group(self.encoding.strata(table), len(self.curves))
        return zip(groups, (curve.followed for curve in self.curves), strict=True)

    def risks(self, table: Table, span: Span, *, se: bool = True) -> Risks:
        se = se and any(curve.noise for curve in self.curves)
        figures = np.empty((4 if se else 1, len(table)))
        groups = rows_by_group(self.encoding.strata(table), len(self.curves))
        for curve, name, rows in zip(self.curves, self.encoding.stratum_names, groups, strict=True):
            if rows.size:
                refuse_unfollowed(
                    curve.followed,
                    table.row_numbers[rows],
                    span.take(rows),
                    "the follow-up in the fit",
                    where=name and f" in the group {name}",
                )
                figures[:, rows] = curve.risks(span.take(rows), se=se).figures
        return Risks(*figures)

    @classmethod
    def estimate(cls, cohort: Cohort, spec: ModelSpec) -> Self:
        return cls._of(cohort, spec, 0, exact=True)

    @classmethod
    def infer(cls, cohort: Cohort, spec: ModelSpec) -> Fit:
        independent = cohort.design.has_likelihood
        model = cls._of(cohort, spec, 1 if independent else _CELLS, exact=spec.exact)
        names, start = model.encoding.stratum_names, model._common_start()
        group = model.encoding.strata(cohort.table)
        tests = gray_tests(cohort, group, independent) if names[1:] else ()
        notes = [f"Risks are for those free of any event at {start:g}."] if start else []
        notes += withheld_notes(names, (curve.followed for curve in model.curves))
        statistics = (*model._shown(start), *tests)
        if not spec.exact and sum(curve.times.size for curve in model.curves) > _ALL_KEPT:
            late = enters_late(cohort)
            model = replace(model, curves=tuple(c.merged(late_entry=late) for c in model.curves))
        return Fit(model=model, statistics=statistics, notes=tuple(notes))

    @classmethod
    def _of(cls, cohort: Cohort, spec: ModelSpec, cells: int, *, exact: bool) -> Self:
        encoding = learn_encoding(_as_strata(spec.formula), cohort.table, cohort.design.weight)
        names = encoding.stratum_names
        if len(names) > MOST_GROUPS:
            raise DataError(
                f"{' and '.join(map(repr, encoding.columns))} would make {len(names):,} groups, "
                f"and a nonparametric model takes {MOST_GROUPS}. Group the values, or fit a "
                "regression."
            )
        group = encoding.strata(cohort.table)
        curves = tuple(
            _NO_CURVE
            if not exact and encoding.columns and too_few(cohort, rows)
            else _curve(cohort.take(rows) if names[1:] else cohort, cells, exact=exact)
            for rows in rows_by_group(group, len(names))
        )
        return cls.fitted_to(cohort, encoding=encoding, curves=curves)

    def _longest_stretches(self) -> Iterator[tuple[GroupCurve, str, float, float]]:
        """Each group that has a curve, with the ends of its longest unbroken follow-up."""
        for curve, name in zip(self.curves, self.encoding.stratum_names, strict=True):
            if curve.followed.size:
                first, last = curve.followed[np.diff(curve.followed).argmax()]
                yield curve, name, first, last

    def _common_start(self) -> float:
        """The time from which every group is followed without a break, in its longest stretch."""
        return max((first for _, _, first, _ in self._longest_stretches()), default=0.0)

    def _shown(self, start: float) -> Iterator[Statistic]:
        """Each group's risk at evenly spaced round times."""
        stretches = list(self._longest_stretches())
        span = max([start + 1e-9, *(end for *_, end in stretches)]) - start
        steps = 10.0 ** np.floor(np.log10(span / _SHOWN)) * np.array([1, 2, 5, 10])
        step = steps[np.searchsorted(steps, span / _SHOWN)]
        times = (step * (start // step + np.arange(1, _SHOWN + 2))).round(10)
        for curve, name, _, end in stretches:
            if (at := times[times <= end]).size:
                begun = np.full(at.size, start) if start or self.clock == "age" else None
                found = curve.risks(Span(start=begun, end=at), se=True)
                yield from found.statistics("risk", at, group=name or None)


def _as_strata(formula: Formula) -> Formula:
    """Every combination of the formula's columns is a group."""
    for factor in formula.factors:
        if factor.kind not in ("plain", "category"):
            raise DataError(
                f"A nonparametric model takes grouping columns, not {factor.name}. Make a column "
                "of groups, or write --formula 1."
            )
    return parse_formula(" + ".join(f"strata(`{name}`)" for name in formula.columns) or "1")


def _curve(cohort: Cohort, most_cells: int, *, exact: bool) -> GroupCurve:
    """With no cells it serves for risks alone, and with one the people are independent."""
    events, design = cohort.events, cohort.design
    assert events.time is not None
    failed, case = events.status > 0, events.status == CAUSE
    # The last time is a set even without an event, so that there always is one.
    sets = risk_sets(events.time, failed | (events.time == events.time.max()), entry=events.entry)
    own = _Share(sets, design, case, np.zeros_like(case))
    competing = _Share(sets, design, failed & ~case, case)
    noise, covariance, shares = tuple[Cells, ...](), np.zeros((0, 0)), (own, competing)
    times, followed = sets.times.copy(), followed_intervals(events.time, events.entry)
    if not exact:
        followed = without_lone_ends(followed, cohort)
        times[-1] = followed[-1, 1]  # which is the same time if it is an event's
    if most_cells:
        heads = headcount(cohort)
        counted = [sets.totals(heads.cases * failed)[1]] * 2
        if not exact and (design.weight != design.sampled).any():
            counted = [share.hide_weights(heads) for share in shares]
        cuts = (np.sort(cut_times(times, people, FEWEST_PEOPLE, most_cells)) for people in counted)
        cells = [np.searchsorted(own_cuts, times) for own_cuts in cuts]
        noise = tuple(map(Cells.sharing, cells, (share.variance for share in shares)))
        covariance = np.diag([share.variance.sum() for share in shares])
    if most_cells > 1:
        covariance = design.covariance(np.hstack(list(map(_Share.influence, shares, cells))))
        covariance += np.diag(np.concatenate(list(map(_Share.unlinked_variances, shares, cells))))
    return GroupCurve(
        followed=followed,
        times=times,
        own=own.kept,
        competing=competing.kept,
        one_person=own.one_person,
        noise=noise,
        covariance=covariance,
    )


class _Share:
    """The share of those at risk who have `event`, once those with an `earlier` one have gone."""

    def __init__(self, sets: RiskSets, design: Design, event: Bools, earlier: Bools) -> None:
        self.sets, self.weight, self.event, self.earlier = sets, design.weight, event, earlier

        def split(values: Floats) -> tuple[Floats, Floats]:
            """The totals of those who have the event, and of those who outlast it."""
            failing = sets.totals(values * event)[1]
            return failing, sets.totals(values)[0] - sets.totals(values * earlier)[1] - failing

        self.events, self.survivors = split(design.sampled)
        someone = self.survivors > 0.5  # people can be counted without rounding
        failing, lasting = split(design.weight)
        at_risk = failing + lasting * someone
        self.value, self.per_survivor = (
            ratio(failing, at_risk),
            ratio(np.ones(1), lasting * someone),
        )
        failing, lasting = split(design.weight**2 / design.sampled)
        self.one_person = ratio(failing + lasting, at_risk**2)
        spread = failing * (1 - self.value) ** 2 + lasting * self.value**2
        self.variance = spread * self.per_survivor**2  # of -log(1 - value)
        self.kept = self.value
        self.linked = np.ones(sets.size, np.bool_)  # the times whose noise enters the covariance

    def hide_weights(self, heads: Headcount) -> Floats:
        """Pool all that a curve keeps, and return the events that count towards a cell.

        One event's share of those at risk would give that person's sampling weight.
        """
        people, someone = self.events + self.survivors, self.survivors > 0.5
        cases = self.sets.totals(heads.cases * self.event)[1]
        different = self.sets.totals(heads.at_risk)[0]
        different -= self.sets.totals(heads.at_risk * self.earlier)[1]
        blocks = Blocks.of(self.sets.times, cases, different * someone)
        counted = hazard_of(ratio(self.events, people))
        hazard = np.where(someone, blocks.jumps(hazard_of(self.value), counted), counted)
        greenwood = ratio(self.events, people * self.survivors)
        self.kept, self.linked = -np.expm1(-hazard), blocks.large & (not blocks.is_thin)
        self.variance = blocks.roughly(self.variance, greenwood * ratio(hazard, counted) ** 2)
        self.one_person = blocks.roughly(self.one_person, ratio(np.ones(1), people))
        return blocks.events

    def unlinked_variances(self, cell: Ints) -> Floats:
        """Each cell's variance that `influence` leaves out, as it would describe a few people."""
        return sum_by(cell, self.variance * ~self.linked, 0)

    def influence(self, cell: Ints) -> Floats:
        """Each row's influence on the sum of -log(1 - value) in each cell."""
        member = (cell[:, None] == np.arange(cell[-1] + 1)) * (self.per_survivor * self.linked)[
            :, None
        ]
        expected, bins = member * self.value[:, None], self.sets.bin
        influence = at_event(bins, member, self.event) + at_event(bins, expected, self.earlier)
        return (influence - self.sets.spread(expected, np.zeros(1))) * self.weight[:, None]
