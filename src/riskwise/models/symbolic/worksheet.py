"""A model's whole way from a person's answers to their risk."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress
from typing import NamedTuple

import numpy as np

from riskwise.data.formulas.encoding import Encoding
from riskwise.data.formulas.expression import Expression, columns_in, parse_expression, spelt
from riskwise.inference.arrays import Floats
from riskwise.inference.intervals import NO_EVENTS
from riskwise.models.equation import (
    AgeBands,
    Equation,
    Part,
    PowerBaseline,
    horizon_places,
    places_of,
)
from riskwise.models.handover import Handover, followed_by_all
from riskwise.models.hazards.baseline import Baseline
from riskwise.models.predictor import WIDEST
from riskwise.models.risks import Span
from riskwise.models.symbolic.incidence import Smooth, Stepped, over_smooth, over_steps
from riskwise.models.symbolic.limits import Risk
from riskwise.models.symbolic.questions import Answers, Check, Question, questions_of
from riskwise.models.symbolic.steps import Steps, every_age, steps_of
from riskwise.models.symbolic.terms import Terms, factors_of, translated
from riskwise.models.symbolic.tree import (
    GAP,
    LARGEST,
    Estimated,
    Expr,
    between,
    call,
    case,
    clipped,
    every,
    held,
    of,
    total,
)

TOLERANCE = 1e-6  # in a risk, for merging the steps of competing hazards
TIME = Expr("time")  # since the start, in a risk that is drawn over time


class _When(NamedTuple):
    start: Expr | None  # on the age scale
    horizon: float | None
    per: float  # how many of their units make one of the age that is asked for
    times: Sequence[float] = ()  # the values of TIME, if that stands for the horizon

    @property
    def length(self) -> Expr:
        return TIME if self.times else of(self.horizon or 0)

    @property
    def ends(self) -> tuple[Expr, Expr]:
        start = self.start or of(0)
        return start, held(start + self.length)


@dataclass(frozen=True)
class _Errors:
    """Gives numbers their sampling errors, where those are known and wanted."""

    covariance: Floats | None

    def __call__(self, value: float, first: int, *loads: float, noise: float = 0) -> Expr:
        if self.covariance is None:
            return of(value)
        estimated = Estimated(float(value), self.covariance, first, loads or (1.0,), noise)
        return Expr("estimate", value=estimated)


def asked_by(handover: Handover, *, with_limits: bool = False) -> dict[str, Question]:
    """The inputs that the answer depends on, and before them any age at the start."""
    equation, age = handover.equation, handover.age
    every_column = with_limits and bool(equation.refits and equation.refits.by_columns)
    used = {k for fit in equation.fits for part in fit for k in _columns(part, every_column)}
    inputs = questions_of(handover.model, handover.labels, used if equation.fits else None)
    if age is None or age in inputs:
        return inputs
    label = handover.labels.names.get(age, "Age at the start")
    start = Question(name=age, label=label, unit=handover.unit or "", possible=(0, np.inf))
    return {age: start, **inputs}


def _columns(part: Part, every_column: bool) -> Iterator[str]:
    """All but those of terms that were shrunk to nothing."""
    encoding = part.predictor.encoding
    kept = (part.predictor.coefficients != 0) | (every_column or part.covariance is not None)
    for factors in compress(factors_of(encoding), kept):
        yield from (name for factor, _ in factors for name in factor.columns)
    yield from encoding.parsed.strata
    yield from (name for offset in encoding.parsed.offsets for name in columns_in(offset))


class Worksheet:
    """For a form, with limits; or, given the table's `columns` for any inputs, for a query."""

    def __init__(self, handover: Handover, columns: Mapping[str, str] | None = None) -> None:
        self.handover, self.with_limits = handover, columns is None
        self.answers = answers = Answers(asked_by(handover, with_limits=self.with_limits), columns)
        inputs, self._terms = handover.equation.inputs, dict[str, Terms]()
        for text in inputs.eligible:
            rule = parse_expression(text)
            holds = call("!=", translated(rule, answers.names), 0)
            message = f"The model is only for people with {self.in_words(rule)}."
            if all(answers.inputs[name].kind != "number" for name in columns_in(rule)):
                message = "The model is not for people with this answer."
            answers.checks.append(Check("needed", holds, message, columns_in(rule)))
        for name, text in inputs.definitions:
            answers.define(name, text)

    def risk(self, horizon: float | None, times: Sequence[float] = ()) -> Risk:
        """Within `horizon`, or within TIME, which is one of `times`, in the model's unit."""
        handover, answers = self.handover, self.answers
        per = handover.per
        if handover.model.inputs.age:  # which has its own unit
            per = 1 / handover.equation.per
        start = None if handover.age is None else answers.number(handover.age) * per
        risk = self._risk(handover.equation, _When(start, horizon, per, times))
        risk = risk.widened(handover.model.df)
        valid = every(check.holds for check in answers.checks if check.role == "needed")
        return Risk.among([(valid, risk._replace(value=clipped(held(risk.value), 0, 1)))])

    @property
    def checks(self) -> Iterator[Check]:
        yield from self.answers.checks
        for terms in self._terms.values():
            for value, computed in terms.computed.items():
                message = f"The model needs {self.in_words(value)}, which has no value here."
                yield Check("reason", call("known", computed), message, columns_in(value))

    def terms(self, encoding: Encoding) -> Terms:
        key = repr((encoding.formula, encoding.levels, encoding.knots, encoding.omitted))
        if key not in self._terms:
            self._terms[key] = Terms(encoding, self.answers.names)
        return self._terms[key]

    def in_words(self, value: Expression) -> str:
        def named(part: Expression) -> Expression:
            if isinstance(part, tuple):
                return part._replace(arguments=tuple(map(named, part.arguments)))
            one = self.answers.inputs.get(part) if isinstance(part, str) else None
            return one.label.partition(",")[0] if one else part

        signs = {"`": "", '"': "", "<=": "≤", ">=": "≥", "==": "=", "!=": "≠"}
        text = spelt(named(value))
        for sign, word in signs.items():
            text = text.replace(sign, word)
        return text

    def _errors(self, covariance: Floats | None) -> _Errors:
        return _Errors(covariance if self.with_limits else None)

    def _risk(self, equation: Equation, when: _When) -> Risk:
        if equation.recalibrations:
            *earlier, last = equation.recalibrations
            place = _place(when.horizon, last.horizons)
            start = when.start and when.start * last.per
            horizon = when.horizon and float(last.old_horizons[place])
            before = _When(start, horizon, when.per * last.per)
            old = self._risk(replace(equation, recalibrations=tuple(earlier)), before)
            return old.recalibrated(last, place)
        if equation.groups:
            cases = [
                (every(self.answers.has(*pair) for pair in levels.items()), self._risk(own, when))
                for levels, own in equation.groups
            ]
            return Risk.among(cases)
        if equation.bands:
            return self._over_bands(equation.bands, when)
        each = [self._of_fit(equation, parts, when) for parts in equation.fits]
        risk = Risk.pooled(equation.link, each, equation.complete_df)
        if not (equation.refits and self.with_limits):
            return risk
        part = equation.fits[0][0]
        predictor, terms = part.predictor, self.terms(part.predictor.encoding)
        x = [self._linear(part, _Errors(None), 0) + predictor.intercept]
        if equation.refits.by_columns:
            x = [terms[j] - centre for j, centre in enumerate(predictor.centre.tolist())]
        return risk.refitted(equation.refits, x, when.length)

    def _of_fit(self, equation: Equation, parts: Sequence[Part], when: _When) -> Risk:
        if parts[0].baselines:
            smooth = isinstance(parts[0].baselines[0], PowerBaseline)
            return self._over_smooth(parts, when) if smooth else self._over_jumps(parts, when)
        part = parts[_place(when.horizon, [part.horizon or 0 for part in parts])]
        errors = self._errors(part.covariance)
        eta = held(self._linear(part, errors, 1) + errors(part.predictor.intercept, 0))
        se = None if errors.covariance is None else call("se", eta)
        return Risk.from_link(equation.link, eta, se)

    def _linear(self, part: Part, errors: _Errors, first: int) -> Expr:
        """η without its intercept. A coefficient that is certainly 0 has no term."""
        predictor, terms = part.predictor, self.terms(part.predictor.encoding)
        used = predictor.coefficients != 0
        if errors.covariance is not None:
            used |= errors.covariance.diagonal()[first : first + used.size] > 0
        products = (
            errors(predictor.coefficients[j], first + j) * (terms[j] - float(predictor.centre[j]))
            for j in np.flatnonzero(used).tolist()
        )
        return total([*products, terms.offset])

    def _over_smooth(self, parts: Sequence[Part], when: _When) -> Risk:
        errors, hazards, shapes = self._errors(parts[0].joint), [], []
        for part, (own, _) in zip(parts, places_of(parts), strict=True):
            (baseline,) = part.baselines
            assert isinstance(baseline, PowerBaseline)
            intercept = errors(part.predictor.intercept, own.start - 1)
            relative = _relative(self._linear(part, errors, own.start) + intercept, len(parts) > 1)
            hazards.append(Smooth(relative, errors(baseline.shape, own.stop), baseline.unit))
            shapes.append(baseline.shape)
        value = over_smooth(hazards, min(shapes), *when.ends)
        return Risk(value) if errors.covariance is None else Risk.with_se(value, value)

    def _over_bands(self, bands: AgeBands, when: _When) -> Risk:
        """The disease is one hazard for each set of coefficients, and is 0 at other ages."""
        errors, years, hazards = self._errors(bands.covariance), np.diff(bands.ages), []
        x = [translated(parse_expression(term), self.answers.names) for term in bands.terms]
        rises = [of(rise) for rise in years * bands.baseline]
        if errors.covariance is not None and bands.moves is not None:
            rises = [r * errors(1, 0, *own) for r, own in zip(rises, bands.moves, strict=True)]
        sets, which = np.unique(bands.coefficients, axis=0, return_inverse=True)
        for place, own in enumerate(sets):
            eta = total(errors(own[j], j) * x[j] for j in np.flatnonzero(own).tolist())
            its = [rise if k == place else of(0) for rise, k in zip(rises, which, strict=True)]
            hazards.append(Stepped(_relative(eta, True), its, True))
        hazards.append(Stepped(of(1), [of(rise) for rise in years * bands.mortality], False))
        value = over_steps(bands.ages, hazards, *when.ends)
        risk = Risk(value) if errors.covariance is None else Risk.with_se(value, value)
        return self._within(bands.ages[None, [0, -1]], when, risk, of(1))

    def _over_jumps(self, parts: Sequence[Part], when: _When) -> Risk:
        places, errors = places_of(parts), self._errors(_beyond_noise(parts))
        relative = [
            _relative(self._linear(p, errors, own.start) + p.predictor.intercept, len(parts) > 1)
            for p, (own, _) in zip(parts, places, strict=True)
        ]
        cases, (start, end), horizon = [], when.ends, when.horizon or 0
        for levels, strata, baselines, followed in followed_by_all(parts):
            test = every(self.answers.has(*pair) for pair in levels.items())
            marks = np.array([0, *(when.times or [horizon])])
            if when.start is not None and followed.size:
                marks = every_age(baselines)
            by_cell, from_origin = errors.covariance is not None, when.start is None
            steps = steps_of(baselines, marks, TOLERANCE, from_origin=from_origin, by_cell=by_cell)
            hazards = []
            for k, (baseline, (own, cells)) in enumerate(zip(baselines, places, strict=True)):
                cell = cells[strata[k]].start if cells else None
                rises = _rises(steps, k, baseline, errors, own.start, cell)
                hazards.append(Stepped(relative[k], rises, k == 0))
            risk = Risk(over_steps(steps.edges, hazards, start, end))
            if by_cell:
                one_more = NO_EVENTS * relative[0] * _one_event(baselines[0], marks, end)
                risk = Risk.with_se(risk.value, 1 - call("decay", one_more))
            cases.append((test, self._within(followed, when, risk, test)))
        seen = call("!=", total(test for test, _ in cases), 0)
        self.answers.checks.append(Check("reason", seen, "The study had nobody in these groups."))
        return Risk.among(cases)

    def _within(self, followed: Floats, when: _When, risk: Risk, applies: Expr) -> Risk:
        """The risk, where its whole span lies in one of the k × 2 intervals."""
        start, horizon = when.start or of(0), when.horizon or 0
        starts = [(a, b - horizon) for a, b in followed.tolist() if b - horizon + 1e-10 >= a]
        holds = call("!=", total(between(start, a, b + 1e-10) for a, b in starts), 0)
        message = "The study followed too few people like this for so long."
        if starts and when.start is not None:
            spans = " or ".join(f"{a / when.per:.6g} to {b / when.per:.6g}" for a, b in starts)
            message = f"The model gives this risk only for starting ages from {spans}."
        if not holds.equals(1):
            self.answers.checks.append(Check("reason", case([(applies, holds)], 1), message))
        return Risk.among([(holds, risk)])


def _place(horizon: float | None, horizons: Sequence[float]) -> int:
    return int(horizon_places(Span(end=np.array([horizon]) if horizon else None), horizons, 1)[0])


def _relative(eta: Expr, competing: bool) -> Expr:
    """exp(η). See `Predictor.terms`."""
    eta = held(eta)
    ends = [(call("<", eta, -WIDEST), -WIDEST), (call(">", eta, WIDEST), WIDEST)]
    return held(call("exp", case([ends[0], (ends[1][0], GAP)] if competing else ends, eta)))


def _beyond_noise(parts: Sequence[Part]) -> Floats | None:
    """The joint covariance, less the part that the steps' own variances count."""
    if (joint := parts[0].joint) is None:
        return None
    counted = np.zeros(len(joint))
    for part, (_, cells) in zip(parts, places_of(parts), strict=True):
        for baseline, place in zip(part.baselines, cells, strict=False):
            assert isinstance(baseline, Baseline)
            counted[place] = baseline.cell_variances
    return joint - np.diag(counted)


def _rises(
    steps: Steps, cause: int, baseline: Baseline, errors: _Errors, first: int, cells: int | None
) -> list[Expr]:
    """Each moves with the coefficients from `first` on, and with the noise of its cell."""
    if errors.covariance is None:
        return [of(rise) for rise in steps.rises[cause]]

    @cache
    def drift(cell: int) -> Expr:
        return errors(1, first, *-baseline.means[cell]) if baseline.means.size else of(1)

    def uncertain(rise: float, noise: float, cell: int) -> Expr:
        share = 0.0 if cells is None else noise / baseline.cell_variances[cell]
        return errors(rise, 0 if cells is None else cells + cell, share, noise=noise) * drift(cell)

    own = zip(*(x[cause].tolist() for x in steps[1:]), strict=True)
    return [uncertain(*step) if step[0] else of(0) for step in own]


def _one_event(baseline: Baseline, marks: Floats, end: Expr) -> Expr:
    """`Baseline.one_event`, where a span without events may end."""
    quiet = marks[1:][np.diff(baseline.cumulative_at(marks)) == 0]
    sizes = np.minimum(baseline.one_event(marks[-1:] if not quiet.size else quiet), LARGEST)
    tests = (call("<=", end, mark + 1e-9) for mark in quiet)
    return case(zip(tests, sizes.tolist(), strict=False), float(sizes[-1]))
