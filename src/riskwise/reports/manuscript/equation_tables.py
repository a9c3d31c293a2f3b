"""An equation's rule in words, and the tables of numbers that the rule names."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from riskwise.data.formulas.expression import parse_expression, spelt
from riskwise.models.base import Model
from riskwise.models.equation import AgeBands, Equation, Part, PowerBaseline, horizon_places
from riskwise.models.handover import followed_by_all
from riskwise.models.risks import Span
from riskwise.models.symbolic.steps import round_ages, steps_of
from riskwise.models.symbolic.terms import Terms, translated
from riskwise.models.symbolic.tree import in_order
from riskwise.reports.document import Table
from riskwise.reports.manuscript.notation import SYMBOLS, figure, written
from riskwise.words import listing

_TOLERANCE = 1e-4  # in a risk, for merging the steps of competing hazards
_SCALES = {"logit": "ln(risk / (1 − risk))", "cloglog": "ln(−ln(1 − risk))"}
_COEFFICIENTS = ("The equation's coefficients", "Term", "Centre", "Coefficient")


class Times(NamedTuple):
    """The horizons as they are shown, and in the unit of the equation in hand."""

    shown: Sequence[float]
    own: Sequence[float]
    per: float = 1.0  # how many of its units make one that is shown


class Sheet:
    """The sentences and the tables' rows, gathered over groups, imputations and causes."""

    def __init__(self, model: Model) -> None:
        self.model, self.by_age = model, model.clock == "age"
        self.unit = model.scope.time_unit or "time units"
        self.sentences: dict[str, None] = {}
        self.defined: dict[str, str] = {}
        self.used = {spelt(name) for name in model.inputs.each}
        self._rows: dict[tuple[str, ...], list[list[str]]] = defaultdict(list)
        self.say(
            "A linear predictor, η, is the sum over its terms of coefficient × (term − centre). A "
            "condition in square brackets counts 1 if it holds, and otherwise 0."
        )

    def say(self, sentence: str) -> None:
        self.sentences[sentence] = None

    def tables(self) -> Iterator[Table]:
        for (caption, *header), rows in self._rows.items():
            yield Table(caption, header, rows)

    def _put(self, head: Sequence[str], where: Sequence[str], rows: list[list[str]]) -> None:
        self._rows[tuple(head)] += [["; ".join(where)]] * bool(where) + rows

    def add(self, equation: Equation, times: Times, where: tuple[str, ...]) -> None:
        if equation.recalibrations:
            self._recalibrated(equation, times, where)
        elif equation.groups:
            for levels, own in equation.groups:
                self.add(own, times, (*where, *_named(levels)))
            if rules := [f"`{rule}`" for rule in equation.inputs.eligible]:
                self.say(f"It is only for people with {listing(rules)}.")
        elif equation.bands:
            self._bands(equation.bands, where)
        else:
            several = len(equation.fits) > 1
            for number, parts in enumerate(equation.fits, start=1):
                self._fit(equation, parts, times, (*where, *[f"Imputation {number}"] * several))
            if several:
                self.say(
                    "This is done for each imputation, and the risks are averaged on the scale "
                    f"{_SCALES[equation.link]}."
                )

    def _recalibrated(self, equation: Equation, times: Times, where: tuple[str, ...]) -> None:
        *earlier, last = equation.recalibrations
        span = Span(end=np.array(times.own) if times.own else None)
        places = horizon_places(span, last.horizons, 1)
        old = last.old_horizons[places].tolist() if times.own else []
        before = Times(times.shown, old, times.per * last.per)
        self.add(replace(equation, recalibrations=tuple(earlier)), before, where)
        self.say(
            f"That risk is then recalibrated: {_SCALES[last.link]} becomes shift + slope × its "
            "value, by each row of the recalibration that applies, in turn."
        )
        rows = [
            [f"{time:g}" if time else "Any", figure(last.shifts[k]), figure(last.slopes[k])]
            for time, k in zip(times.shown or [0], places, strict=True)
        ]
        head = ("Recalibration", f"Within, {self.unit}" if times.own else "Time", "Shift", "Slope")
        self._put(head, where or ["Everyone"] * bool(equation.groups), rows)

    def _fit(
        self, equation: Equation, parts: Sequence[Part], times: Times, where: tuple[str, ...]
    ) -> None:
        if not parts[0].baselines:
            risk = "1 / (1 + exp(−η))" if equation.link == "logit" else "1 − exp(−exp(η))"
            self.say(f"The risk is {risk}.")
            span = Span(end=np.array(times.own) if times.own else None)
            places = horizon_places(span, [part.horizon or 0 for part in parts], 1)
            for time, place in zip(times.shown or [0], places, strict=True):
                within = [f"Within {time:g} {self.unit}"] * bool(time)
                self._predictor(parts[place], (*where, *within))
            return
        causes = [str(k + 1) for k in range(len(parts))] if parts[1:] else [""]
        for cause, part in zip(causes, parts, strict=True):
            self._predictor(part, (*where, *[f"η{cause}"] * bool(cause)))
        if parts[1:]:
            others = listing(f"η{cause}" for cause in causes[1:])
            self.say(f"η1 is for the outcome, and {others} for the events that compete with it.")
        if isinstance(parts[0].baselines[0], PowerBaseline):
            self._smooth(parts, causes, times, where)
        elif parts[1:] or self.by_age:
            self._steps(parts, causes, times, where)
        else:
            self._one_cause(parts, times, where)

    def _predictor(self, part: Part, where: Sequence[str]) -> None:
        predictor, terms = part.predictor, Terms(part.predictor.encoding, SYMBOLS)
        lines = [
            (terms[j], predictor.centre[j], predictor.coefficients[j])
            for j in np.flatnonzero(predictor.coefficients).tolist()
        ]
        lines += [(terms.offset, 0, 1)] * bool(predictor.encoding.parsed.offsets)
        self.used |= {*map(spelt, predictor.encoding.parsed.strata)}
        for node in in_order(term for term, _, _ in lines):
            if node.op == "is":
                self.used.add(node.value.partition(" = ")[0])
            elif node.op == "held" and node.value and node.args[0].op != "gap":
                self.defined[node.value] = written(node.args[0])
            elif node.op == "held":
                self.used.add(node.value)
        rows = [[written(term), figure(centre), figure(value)] for term, centre, value in lines]
        constant = [["1", "0", figure(predictor.intercept)]] * bool(predictor.intercept or not rows)
        self._put(_COEFFICIENTS, where, constant + rows)

    def _one_cause(self, parts: Sequence[Part], times: Times, where: Sequence[str]) -> None:
        self.say("The risk is 1 − exp(−H × exp(η)), where H is the cumulative baseline hazard.")
        rows = []
        for levels, _, (baseline,), followed in followed_by_all(parts):
            reach = followed[0, 1] + 1e-10 if followed.size and not followed[0, 0] else 0
            hazards = zip(times.own, baseline.cumulative_at(np.array(times.own)), strict=True)
            cells = (figure(hazard, 6) if time <= reach else "–" for time, hazard in hazards)
            rows.append(["".join(_named(levels)) or "Everyone", *cells])
        within = (f"H at {time:g} {self.unit}" for time in times.shown)
        self._put(("Cumulative baseline hazard", "For", *within), where, rows)

    def _steps(
        self, parts: Sequence[Part], causes: list[str], times: Times, where: Sequence[str]
    ) -> None:
        which = "whose time is at most that wanted"
        if self.by_age:
            which = "whose age is above that at the start and at most that at the end"
        if parts[1:]:
            others = " + ".join(f"h{cause} × exp(η{cause})" for cause in causes[1:])
            self.say(
                f"Start with a risk of 0 and S = 1, and take the baseline's rows {which}, in turn. "
                f"With a = h1 × exp(η1) and b = a + {others}, add S × (a / b) × (1 − exp(−b)) to "
                "the risk, and then multiply S by exp(−b)."
            )
        else:
            self.say(f"The risk is 1 − exp(−H × exp(η)), where H sums h in the rows {which}.")
        head = (
            "Steps of the baseline hazard",
            f"By {'age' if self.by_age else 'time'}, {self.unit}",
        )
        for levels, _, baselines, followed in followed_by_all(parts, self.by_age):
            if not followed.size or (followed[0, 0] and not self.by_age):
                continue
            marks = np.array([0, *(t for t in times.own if t <= followed[0, 1] + 1e-10)])
            if self.by_age:
                marks = np.unique(np.concatenate([round_ages(baselines, t) for t in times.own]))
            if marks.size < 2:
                continue
            steps = steps_of(baselines, marks, _TOLERANCE, from_origin=not self.by_age)
            by = marks[np.searchsorted(marks, steps.edges[1:])] / times.per
            # Steps in which the outcome alone moves, or only its rivals, can be taken as one.
            kinds = np.select(
                [steps.rises[0] == 0, ~steps.rises[1:].any(axis=0)], [-1, -2], np.arange(by.size)
            )
            firsts = np.flatnonzero(np.diff([by, kinds], prepend=-3, axis=1).any(axis=0))
            merged = np.add.reduceat(steps.rises, firsts, axis=1).T
            rows = [
                [f"{time:g}", *(figure(rise, 6) for rise in own)]
                for time, own in zip(by[firsts], merged, strict=True)
                if own.any()
            ]
            self._put((*head, *(f"h{cause}" for cause in causes)), (*where, *_named(levels)), rows)

    def _smooth(
        self, parts: Sequence[Part], causes: list[str], times: Times, where: Sequence[str]
    ) -> None:
        start = "the age at the start" if self.by_age else "0"
        self.say(f"At time t, in {self.unit}, a cumulative hazard H is exp(η) × (t / scale)^shape.")
        self.say(
            f"With each H counted from t = {start}, the risk is "
            + (
                "the integral of exp(−ΣH) dH1 up to the time wanted."
                if parts[1:]
                else "1 − exp(−H)."
            )
        )
        rows = [
            [f"H{cause}", figure(one.unit / times.per), figure(one.shape)]
            for cause, part in zip(causes, parts, strict=True)
            for one in part.baselines
            if isinstance(one, PowerBaseline)
        ]
        self._put(("Weibull baseline", "Hazard", "Scale", "Shape"), where, rows)

    def _bands(self, bands: AgeBands, where: Sequence[str]) -> None:
        self.say(
            "Start with a risk of 0 and S = 1, and take each band of age in which the person will "
            "spend t years, in turn. With a = t × rate × exp(η) and b = a + t × mortality, add "
            "S × (a / b) × (1 − exp(−b)) to the risk, and then multiply S by exp(−b)."
        )
        terms = [written(translated(parse_expression(term), SYMBOLS)) for term in bands.terms]
        self.used |= {*map(spelt, self.model.columns)}
        spans = [*itertools.pairwise(bands.ages.tolist())]
        by_band = zip(bands.coefficients.tolist(), spans, strict=True)
        for own, alike in itertools.groupby(by_band, key=lambda pair: pair[0]):
            ages = [age for _, span in alike for age in span]
            rows = [[term, "0", figure(b)] for term, b in zip(terms, own, strict=True) if b]
            self._put(_COEFFICIENTS, (*where, f"Ages {ages[0]:g} to {ages[-1]:g}"), rows)
        rates = zip(spans, bands.baseline, bands.mortality, strict=True)
        rows = [[f"{a:g} to {b:g}", figure(rate), figure(other)] for (a, b), rate, other in rates]
        self._put(("Baseline rates per year", "Ages", "Rate", "Mortality"), where, rows)


def _named(levels: dict[str, str]) -> list[str]:
    return [", ".join(f"{spelt(name)} = {level}" for name, level in levels.items())] * bool(levels)
