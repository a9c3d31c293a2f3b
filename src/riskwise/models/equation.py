"""The portable equation: a model as plain data, from which its risks follow whatever its kind."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from riskwise.data.formulas.evaluation import evaluate
from riskwise.data.formulas.expression import parse_expression
from riskwise.data.inputs import About, Inputs
from riskwise.data.table import Table
from riskwise.errors import Undefined
from riskwise.inference.arrays import Floats, Ints, standard_errors
from riskwise.inference.links import LINKS, LinkName
from riskwise.models.hazards.absolute import accumulate, consecutive, in_pieces, sharing_strata
from riskwise.models.hazards.baseline import Baseline, joint_knots
from riskwise.models.hazards.piecewise import ages_within, overlaps
from riskwise.models.predictor import Predictor
from riskwise.models.risks import Risks, Span

ONLY_AT = "its equation is for --horizon {} only"
NEAREST = 1e-15  # to a risk of 0 or 1, which has no place on a link's scale
_STEPS = 2048  # in the integral over smooth competing hazards
_SPENT = 17  # a cumulative hazard that leaves only 4e-8 of the risk to come


class PowerBaseline(NamedTuple):
    """The cumulative hazard (t / unit)^shape."""

    shape: float
    unit: float

    def cumulative_at(self, times: Floats) -> Floats:
        return (np.maximum(times, 0) / self.unit) ** self.shape

    def spent_at(self, start: Floats, eta: Floats) -> Floats:
        """When the hazard since `start` leaves so few people that an integral may end."""
        with np.errstate(divide="ignore"):
            begun = self.shape * np.log(start.clip(0) / self.unit)
        spent = np.logaddexp(begun, np.log(_SPENT) - eta) / self.shape
        return self.unit * np.exp(spent.clip(-600, 600))


class Part(NamedTuple):
    """One linear predictor, η.

    With baselines, one for each stratum, it is a cause's, whose hazard is baseline × exp(η).
    Without, link(risk) = η: of a binary outcome, or within `horizon`.
    """

    predictor: Predictor
    covariance: Floats | None  # of any intercept, then the coefficients
    horizon: float | None = None
    baselines: tuple[Baseline | PowerBaseline, ...] = ()
    joint: Floats | None = None  # the covariance of all the causes' parameters: see `places_of`


def places_of(parts: Sequence[Part]) -> list[tuple[slice, list[slice]]]:
    """Where each cause's coefficients, and any cells of each of its baselines, are in `joint`.

    A power baseline has its intercept just before the coefficients, and its shape just after.
    """
    smooth, joint = isinstance(parts[0].baselines[0], PowerBaseline), parts[0].joint
    sizes = [part.predictor.coefficients.size + 2 * smooth for part in parts]
    has_cells = joint is not None and len(joint) > sum(sizes)
    sizes += [b.cuts.size for part in parts for b in part.baselines if isinstance(b, Baseline)]
    slices = iter(consecutive(sizes))
    own = [
        slice(int(s.start) + smooth, int(s.stop) - smooth)
        for _, s in zip(parts, slices, strict=False)
    ]
    cells = [[next(slices) for _ in part.baselines if has_cells] for part in parts]
    return list(zip(own, cells, strict=True))


class Recalibration(NamedTuple):
    """link(new risk) = shift + slope × link(old risk), with one of each for each horizon."""

    link: LinkName
    shifts: Floats
    slopes: Floats
    horizons: tuple[float, ...]  # none for a binary outcome
    old_horizons: Floats  # the same, in the old risk's unit of time
    per: float  # how many of those units make one of its own
    covariances: tuple[Floats, ...] = ()  # of each shift and slope


class AgeBands(NamedTuple):
    """Within each band of age the disease's hazard is baseline × exp(Σ coefficient × term)."""

    ages: Floats  # the edges
    baseline: Floats
    mortality: Floats  # the competing hazard
    terms: tuple[str, ...]  # expressions
    coefficients: Floats  # bands × terms
    covariance: Floats | None = None  # of the coefficients, and then of other sources of error
    moves: Floats | None = None  # bands × those: how the log baseline moves with each

    def risks(self, table: Table, span: Span) -> Floats:
        start, end = ages_within(table, span, self.ages[0], self.ages[-1], "the model's tables")
        x = np.column_stack([evaluate(parse_expression(term), table) for term in self.terms])
        years = overlaps(self.ages, start, end)
        disease = years * self.baseline * np.exp(x @ self.coefficients.T)
        return accumulate([disease] if span.pure else [disease, years * self.mortality])[0]


class RefitVariance(NamedTuple):
    """The variance of link(risk) over refits: a quadratic form in 1 and the first part's columns,
    or in 1 and its η, plus a residual. Each is for one of the `times`, if there are any.
    """

    times: tuple[float, ...]
    by_columns: bool
    covariances: Floats
    residuals: Floats


class Subequation(NamedTuple):
    when: dict[str, str]  # for those who have all these levels
    equation: "Equation"


@dataclass(frozen=True, eq=False)
class Equation:
    """It has `fits`, `bands` or `groups`. The last are in terms of the `inputs`."""

    link: LinkName
    # The parts of one fit, or of each imputation's, whose risks are averaged on the link's scale.
    # They are by horizon, or by cause with that of interest first.
    fits: tuple[tuple[Part, ...], ...]
    ratio: str | None = None  # the measure that exp(coefficient) is, where that is known
    recalibrations: tuple[Recalibration, ...] = ()  # in the order in which they apply
    bands: AgeBands | None = None
    groups: tuple[Subequation, ...] = ()
    inputs: Inputs = field(default_factory=Inputs)
    about: About = field(default_factory=About)
    refits: RefitVariance | None = None  # which give the limits, if the parts have no covariance
    complete_df: float = math.inf  # for pooling several fits' variances

    @property
    def per(self) -> float:
        """How many units of time before any recalibration make one of its own."""
        return math.prod(one.per for one in self.recalibrations)

    def risks(self, table: Table, span: Span) -> Floats:
        """Each row's risk over its own span; NaN for those who are not eligible."""
        if not self.recalibrations:
            return self._uncalibrated(table, span)
        *earlier, last = self.recalibrations
        place = horizon_places(span, last.horizons, len(table))
        if span.end is not None:
            start = None if span.start is None else np.round(span.start * last.per, 10)
            end = np.round((0 if start is None else start) + last.old_horizons[place], 10)
            span = replace(span, start=start, end=end)
        old = replace(self, recalibrations=tuple(earlier)).risks(table, span)
        return LINKS[last.link].risk(
            last.shifts[place] + last.slopes[place] * linked(last.link, old)
        )

    def _uncalibrated(self, table: Table, span: Span) -> Floats:
        if self.bands:
            return self.bands.risks(table, span)
        if self.fits:
            return averaged(self.link, np.array([self._of(fit, table, span) for fit in self.fits]))
        risk = np.full(len(table), np.nan)
        eligible = np.flatnonzero(table.without(self.inputs.ineligible(table).values()))
        table = self.inputs.completed(table.take(eligible))
        for when, equation in self.groups:
            if (rows := np.flatnonzero(self.inputs.rows_of(when, table))).size:
                risk[eligible[rows]] = equation.risks(table.take(rows), span.take(eligible[rows]))
        return risk

    def _of(self, parts: Sequence[Part], table: Table, span: Span) -> Floats:
        if parts[0].baselines:
            return _from_hazards(parts[:1] if span.pure else parts, table, span)
        return direct_risks(self.link, parts, table, span, se=False).value


def direct_risks(
    link: LinkName, parts: Sequence[Part], table: Table, span: Span, *, se: bool, why: str = ONLY_AT
) -> Risks:
    """From parts without baselines, with Wald limits on the link's scale, given covariances."""
    place = horizon_places(span, [part.horizon or 0 for part in parts], len(table), why)
    eta, error = np.zeros((2, place.size))
    for index, (predictor, covariance, *_) in enumerate(parts):
        if (rows := place == index).any():
            x, eta[rows] = predictor.terms(table if rows.all() else table.take(rows))
            if se and covariance is not None:
                error[rows] = standard_errors(np.column_stack([np.ones(len(x)), x]), covariance)
    return Risks.from_link(link, eta, error if se and parts[0].covariance is not None else None)


def _from_hazards(parts: Sequence[Part], table: Table, span: Span) -> Floats:
    """The first cause's cumulative incidence."""
    relative = [np.exp(p.predictor.terms(table, competing=len(parts) > 1)[1]) for p in parts]
    strata = [part.predictor.encoding.strata(table) for part in parts]
    (start, end), risk = span.bounds(), np.empty(len(table))
    for alike in sharing_strata(strata):
        own = [part.baselines[s[alike[0]]] for part, s in zip(parts, strata, strict=True)]
        stepped = [baseline for baseline in own if isinstance(baseline, Baseline)]
        power = min((one.shape for one in own if isinstance(one, PowerBaseline)), default=0) / 2
        for baseline in stepped:
            baseline.check_span(table.row_numbers[alike], span.take(alike))
        jumps = joint_knots(stepped) if stepped[1:] else np.zeros(0)  # one cause needs one step
        knots = np.union1d([-np.inf, np.inf], jumps)
        for rows in in_pieces(alike, _STEPS if power else knots.size):
            edges = knots.clip(start[rows, None], end[rows, None])
            if power and own[1:]:  # steps are even in this power of time
                ends = edges[:, [0, -1]].T
                for one, r in zip(own, relative, strict=True):
                    assert isinstance(one, PowerBaseline)
                    ends[1] = np.minimum(ends[1], one.spent_at(ends[0], np.log(r[rows])))
                ends = ends.clip(0) ** power
                edges = np.linspace(ends[0], ends[1], _STEPS + 1, axis=1) ** (1 / power)
            rises = (np.diff(baseline.cumulative_at(edges)) for baseline in own)
            risk[rows] = accumulate(
                [r[rows, None] * h for r, h in zip(relative, rises, strict=True)]
            )[0]
    return risk


def averaged(link: LinkName, risks: Floats) -> Floats:
    """The mean of imputations × people on the link's scale; of the risks, if any is 0 or 1."""
    with np.errstate(divide="ignore", invalid="ignore"):
        eta = LINKS[link].of(risks)
        return np.where(np.isfinite(eta).all(axis=0), LINKS[link].risk(eta.mean(0)), risks.mean(0))


def inside(risk: Floats) -> Floats:
    return risk.clip(NEAREST, 1 - NEAREST)


def linked(link: LinkName, risk: Floats) -> Floats:
    return LINKS[link].of(inside(risk))


def horizon_places(span: Span, horizons: Sequence[float], size: int, why: str = ONLY_AT) -> Ints:
    """Which horizon each row's span lasts for; 0 for a binary outcome. `why` has {} for all."""
    if span.end is None:
        return np.zeros(size, dtype=np.intp)
    length = span.end if span.start is None else span.end - span.start
    same = np.abs(length[:, None] - horizons) <= 1e-9
    if not (known := same.any(axis=1)).all():
        listed = ", ".join(f"{horizon:.15g}" for horizon in horizons)
        raise Undefined(
            f"This model gives no risk within {length[known.argmin()]:g}: {why.format(listed)}."
        )
    return same.argmax(axis=1)
