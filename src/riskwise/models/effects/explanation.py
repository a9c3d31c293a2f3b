"""A fit's predictors, each with its contrasts and tests."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.formats.header import nearest
from riskwise.data.formulas.encoding import Encoding
from riskwise.data.formulas.expression import columns_in
from riskwise.data.formulas.formula import Factor
from riskwise.errors import DataError
from riskwise.inference.arrays import Ints
from riskwise.models.effects.effect import Contrast, Effect
from riskwise.models.effects.estimates import CONTRAST, wald_test
from riskwise.models.effects.spread import Spread, Spreads
from riskwise.models.effects.variables import Product, Variable, numeral
from riskwise.models.fittable import Fit
from riskwise.models.fitting import as_ratio
from riskwise.models.shrinkage.spec import PANEL
from riskwise.models.spec import ModelSpec
from riskwise.models.symbolic.questions import question_of
from riskwise.models.symbolic.terms import factors_of
from riskwise.rows import Row, select

T = TypeVar("T")
RATIO = "contrast_ratio"
TERM, NONLINEARITY, INTERACTION = "term_test", "nonlinearity_test", "interaction_test"
MEASURES = (CONTRAST, RATIO, TERM, NONLINEARITY, INTERACTION)


class Explained(NamedTuple):
    effect: Effect
    contrasts: Sequence[Contrast]
    tests: Sequence[Row]  # of the whole term, and of any nonlinear part
    named: bool  # the user chose its contrasts


@dataclass(frozen=True, eq=False, kw_only=True)
class Explanation:
    """Of one linear predictor: a cause's, or a horizon's."""

    cause: str | None
    horizon: float | None
    ratio: str | None  # None where effects are differences in hazard
    predictors: Sequence[Explained]
    interactions: Sequence[Row]
    count: int  # of the predictors in the formula, of which a shrunken panel has only some here

    def rows(self) -> Iterator[Row]:
        for one in self.predictors:
            for contrast in one.contrasts:
                yield contrast.row
                yield from as_ratio(contrast.row, RATIO) if self.ratio else ()
            yield from one.tests
        yield from self.interactions


class _Linear(NamedTuple):
    cause: str | None
    horizon: float | None
    encoding: Encoding
    places: Ints  # of its columns' coefficients in the fit


def explained(fit: Fit, cohort: Cohort, spec: ModelSpec) -> Fit:
    """The fit with its `effects` and their rows, if its effects are constant over time."""
    wanted = {name: spec.contrasts.by_column(name) for name in ("contrast", "hold")}
    is_regression = bool(fit.ratio) or spec.kind.kind == "additive"
    for name, column in ((name, column) for name, own in wanted.items() for column in own):
        if not is_regression:
            raise DataError(f"--model {spec.kind.kind} has no constant effects for --{name}.")
        if column not in spec.columns:
            advice = nearest(column, list(spec.columns))
            raise DataError(f"--{name}: {column!r} is not in the formula. {advice}".rstrip())
    if not is_regression:
        return fit
    explainer = _Explainer(fit, cohort, wanted["contrast"], wanted["hold"])
    effects = tuple(map(explainer.of, _linear_predictors(fit)))
    rows = (row for one in effects for row in one.rows())
    notes = tuple(explainer.notes(effects))
    return replace(fit, effects=effects, rows=(*fit.rows, *rows), notes=(*fit.notes, *notes))


def _linear_predictors(fit: Fit) -> Iterator[_Linear]:
    """By cause, and by horizon with the longest first."""
    slopes = [(place, label) for place, label in enumerate(fit.labels) if label.name != "intercept"]
    causes = dict.fromkeys(label.cause for _, label in slopes)
    if done := getattr(fit.model, "shrinkage", ()):  # a lasso may leave a cause no term
        each = zip(done, fit.model.encodings, strict=True)
        causes = dict.fromkeys(one.cause for one, encoding in each if encoding.names)
    horizons = sorted({label.horizon for label in fit.labels if label.horizon}, reverse=True)
    encodings = (encoding for encoding in fit.model.encodings if encoding.names)
    for cause, encoding in zip(causes, encodings, strict=True):
        for horizon in horizons or (None,):
            own = {
                label.name: place
                for place, label in slopes
                if label.cause == cause and label.horizon in (None, horizon)
            }
            yield _Linear(cause, horizon, encoding, np.array([own[k] for k in encoding.names]))


class _Explainer:
    def __init__(
        self,
        fit: Fit,
        cohort: Cohort,
        contrasts: Mapping[str, Sequence[str]],
        holds: Mapping[str, Sequence[str]],
    ) -> None:
        self.fit, self.matched, self.asked = fit, cohort.matched is not None, (contrasts, holds)
        spreads, labels, self.columns = Spreads(cohort), fit.model.labels, set(fit.model.columns)

        @cache
        def spread(name: str) -> Spread:
            return spreads.of(Variable(question_of(fit.model, name), labels))

        self.spread = spread
        self.pairs, self.holds = self._read(contrasts, _pair), self._read(holds, _value)

    def _read(
        self, asked: Mapping[str, Sequence[str]], read: Callable[[Variable, str], T]
    ) -> dict[str, list[T]]:
        return {
            name: list(dict.fromkeys(read(self.spread(name).variable, text) for text in texts))
            for name, texts in asked.items()
            if name in self.columns
        }

    def of(self, linear: _Linear) -> Explanation:
        products, holding = factors_of(linear.encoding), defaultdict[str, list[int]](list)
        for column, product in enumerate(products):
            for name in _columns(product):
                holding[name].append(column)
        names = [
            name for name, own in holding.items() if self._has_effect(name, linear, products, own)
        ]
        effects = (
            self._effect(name, linear, products, holding[name])
            for name in self._largest(names, linear, holding)
        )
        return Explanation(
            cause=linear.cause,
            horizon=linear.horizon,
            ratio=self.fit.ratio,
            predictors=tuple(map(self._explained, effects)),
            interactions=tuple(self._interactions(linear, products)),
            count=len(names),
        )

    def _has_effect(
        self, name: str, linear: _Linear, products: Sequence[Product], own: Sequence[int]
    ) -> bool:
        """Strata and matched sets may hide the effect of what enters only through interactions."""
        strata = linear.encoding.parsed.strata
        has_main = any(len(products[column]) == 1 for column in own)
        return name not in strata and (has_main or not (strata or self.matched))

    def _largest(
        self, names: list[str], linear: _Linear, holding: Mapping[str, list[int]]
    ) -> list[str]:
        """Of a shrunken panel, those with the largest coefficients for a standard deviation."""
        if self.fit.has_intervals or len(names) <= PANEL:
            return names
        rows = select(self.fit.rows, measure="standardised_coefficient", cause=linear.cause)
        sizes, terms = {row.term: abs(row.estimate) for row in rows}, linear.encoding.names
        size = Counter({k: max(sizes.get(terms[j], 0) for j in holding[k]) for k in names})
        kept = {name for name, own in size.most_common(PANEL) if own} | self.pairs.keys()
        return [name for name in names if name in kept]

    def _effect(
        self, name: str, linear: _Linear, products: Sequence[Product], own: Sequence[int]
    ) -> Effect:
        products = [products[column] for column in own]
        offsets = [value for value in linear.encoding.parsed.offsets if name in columns_in(value)]
        used = [
            *(k for p in products for k in _columns(p)),
            *(k for o in offsets for k in columns_in(o)),
        ]
        return Effect(
            fit=self.fit,
            encoding=linear.encoding,
            keys={"term": name, "cause": linear.cause, "horizon": linear.horizon},
            spread=self.spread(name),
            places=linear.places[own],
            products=products,
            offsets=offsets,
            partners=[self.spread(other) for other in dict.fromkeys(used) if other != name],
            holds=self.holds,
        )

    def _explained(self, effect: Effect) -> Explained:
        name = effect.variable.name
        try:
            named = list(effect.contrasts(self.pairs[name])) if name in self.pairs else []
        except DataError as error:
            raise DataError(
                f"--contrast: the formula is undefined at those values of {name!r}."
            ) from error
        curved = effect.places[_nonlinear(name, effect)]
        tests = (
            *wald_test(self.fit, effect.places, TERM, effect.keys),
            *wald_test(self.fit, curved, NONLINEARITY, effect.keys),
        )
        return Explained(effect, named or effect.usual_contrasts(), tests, bool(named))

    def _interactions(self, linear: _Linear, products: Sequence[Product]) -> Iterator[Row]:
        """Each with the interactions of higher order that hold it."""
        if not self.fit.has_intervals:
            return
        factors = [frozenset(factor for factor, _ in product) for product in products]
        for term, own in dict(zip(linear.encoding.term_of, factors, strict=True)).items():
            if len(own) > 1:
                keys = {"term": term, "cause": linear.cause, "horizon": linear.horizon}
                places = linear.places[[own <= other for other in factors]]
                yield from wald_test(self.fit, places, INTERACTION, keys)

    def notes(self, effects: Iterable[Explanation]) -> Iterator[str]:
        """On what was asked for. What the formula itself rules out is refused."""
        found = [one.effect for explanation in effects for one in explanation.predictors]
        partners = {other.variable.name for effect in found for other in effect.partners}
        done = getattr(self.fit.model, "shrinkage", ())
        selected = any(one.dropped or one.penalty in ("lasso", "elastic-net") for one in done)
        unused = {
            "--contrast": ({e.variable.name for e in found}, "has no estimated effect of its own"),
            "--hold": (partners, "interacts with no predictor"),
        }
        for asked, (flag, (usable, why)) in zip(self.asked, unused.items(), strict=True):
            for name in (name for name in asked if name not in usable):
                if not selected:
                    raise DataError(f"{flag}: {name!r} {why}.")
                yield f"{flag}: after selection, {name!r} {why}."
        for name in {**self.pairs, **self.holds}:
            variable = self.spread(name).variable
            values = np.append(self.pairs.get(name, ()), self.holds.get(name, ()))
            low, high = (-math.inf, math.inf) if variable.levels else variable.range
            if values.min() < low or values.max() > high:
                ends = f"{numeral(low)} to {numeral(high)}"
                yield f"Some effects are extrapolated: in the fit, {name!r} ran from {ends}."


def _columns(product: Product) -> Iterable[str]:
    return dict.fromkeys(name for factor, _ in product for name in factor.columns)


def _nonlinear(name: str, effect: Effect) -> list[bool]:
    """The columns with a spline's further pieces, or with any function beside the linear one."""

    def is_own(factor: Factor) -> bool:
        return factor.columns == (name,) and not effect.encoding._is_category(factor)

    own = [factor for product in effect.products for factor, _ in product if is_own(factor)]
    lines = [f for f in own if f.value == name] or [f for f in own if f.kind == "spline"]
    return [
        bool(lines) and any(is_own(f) and (piece or f.value != lines[0].value) for f, piece in p)
        for p in effect.products
    ]


def _pair(variable: Variable, text: str) -> tuple[float, float]:
    """A level may itself hold the word "to"."""
    words = text.split(" to ")
    for cut in range(1, len(words)):
        start, end = (variable.read(" to ".join(part)) for part in (words[:cut], words[cut:]))
        if start is not None and end is not None:
            if start == end:
                raise DataError(f"--contrast: {text!r} names one value of {variable.name!r} twice.")
            return start, end
    raise variable.unread("--contrast", text)


def _value(variable: Variable, text: str) -> float:
    if (value := variable.read(text)) is None:
        raise variable.unread("--hold", text)
    return value
