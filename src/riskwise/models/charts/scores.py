"""An equation taken apart into terms, which add up to totals, and the risk of those totals."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from riskwise.data.column import Column
from riskwise.data.formulas.encoding import Encoding
from riskwise.data.formulas.evaluation import evaluate
from riskwise.data.formulas.expression import Expression, columns_in, parse_expression, parts_in
from riskwise.data.inputs import ANY, Inputs
from riskwise.data.table import Table
from riskwise.inference.arrays import Floats
from riskwise.models.effects.variables import Product, Variable, columns_at, table_at
from riskwise.models.equation import AgeBands, Equation, Part, horizon_places
from riskwise.models.predictor import Predictor
from riskwise.models.risks import Span
from riskwise.models.symbolic.terms import factors_of


@dataclass(frozen=True, eq=False)
class Term:
    """Some columns that depend on the same inputs, each with its weight in each fit's totals."""

    expressions: tuple[Expression, ...]
    columns: Callable[[Table], Floats]
    weights: Floats  # fits × totals × columns
    declared: Inputs

    @property
    def inputs(self) -> frozenset[str]:
        return frozenset(self._used - dict(self.declared.definitions).keys())

    @property
    def constants(self) -> Iterator[float]:
        """The numbers in it, at which it may jump."""
        defined = (
            parse_expression(text) for k, text in self.declared.definitions if k in self._used
        )
        for part in (part for value in (*self.expressions, *defined) for part in parts_in(value)):
            yield from (part, -part) if isinstance(part, float) else ()

    def at(self, values: Mapping[Variable, Any]) -> Floats:
        """Fits × totals × the shape to which the values broadcast."""
        table, used = table_at(values), self._used
        if self.declared.each:
            each = {name: one for name, one in self.declared.each.items() if name in used}
            definitions = tuple(pair for pair in self.declared.definitions if pair[0] in used)
            table = Inputs(each=each, definitions=definitions).completed(table)
        shape = np.broadcast_shapes(*map(np.shape, values.values()))
        return (self.weights @ self.columns(table).T).reshape(*self.weights.shape[:2], *shape)

    @property
    def _used(self) -> set[str]:
        used = {name for value in self.expressions for name in columns_in(value)}
        for name, text in reversed(self.declared.definitions):
            used.update(columns_in(parse_expression(text)) if name in used else ())
        return used


class Score(NamedTuple):
    """`reduced` is the same equation, with a column for each fit's totals in place of its terms."""

    key: tuple[Any, ...]  # equal for equal terms
    terms: Sequence[Term]
    competing: tuple[bool, ...]  # of each total
    reduced: Equation


def inner_span(equation: Equation, span: Span) -> Span:
    """What its recalibrations ask of the equation inside them."""
    for one in reversed(equation.recalibrations if span.end is not None else ()):
        start = None if span.start is None else np.round(span.start * one.per, 10)
        length = one.old_horizons[horizon_places(span, one.horizons, 1)]
        span = Span(start=start, end=length + (0 if start is None else start))
    return span


def score_of(equation: Equation, inputs: Inputs, span: Span, strata: Sequence[int]) -> Score:
    """For one span, and one stratum of each cause."""
    inner = inner_span(equation, span)
    if equation.bands:
        return _of_bands(equation, equation.bands, inputs, inner)
    fits = equation.fits
    if not fits[0][0].baselines:
        place = horizon_places(inner, [part.horizon or 0 for part in fits[0]], 1)[0]
        fits = tuple((fit[place],) for fit in fits)
    scored = [k for k, part in enumerate(fits[0]) if _varies(part)]
    terms, key = list[Term](), []
    for total, cause in enumerate(scored):
        encoding = fits[0][cause].predictor.encoding
        each = np.array([fit[cause].predictor.coefficients for fit in fits])
        each = each if fits[0][1:] else each.mean(axis=0, keepdims=True)  # as exact, for one cause
        weights = each[:, None] * (np.arange(len(scored)) == total)[:, None]
        terms += _terms(encoding, weights, total, inputs)
        key.append((encoding.names, repr(encoding.knots), encoding.parsed.offsets, each.tobytes()))
    reduced = tuple(
        tuple(
            Part(
                _of_total(part.predictor, _name(m, scored.index(k)) if k in scored else None),
                None,
                part.horizon,
                (part.baselines[strata[k]],) if part.baselines else (),
            )
            for k, part in enumerate(fit)
        )
        for m, fit in enumerate(fits)
    )
    competing = tuple(cause > 0 for cause in scored)
    return Score(tuple(key), terms, competing, replace(equation, fits=reduced, inputs=Inputs()))


def risks_from(reduced: Equation, span: Span, totals: Floats) -> Floats:
    """From fits × totals × any shape. One fit's totals serve for all."""
    shape, size = totals.shape[2:], totals[0, 0].size
    columns = {
        _name(m, k): Column(totals[m % len(totals), k].ravel())
        for m in range(len(reduced.fits) or 1)
        for k in range(totals.shape[1])
    }
    table = Table(columns, np.arange(size) + 1)
    return reduced.risks(table, span.take(np.zeros(size, np.intp))).reshape(shape)


def _name(fit: int, total: int) -> str:
    return f"total_{fit}_{total}"


def _varies(part: Part) -> bool:
    return bool(part.predictor.coefficients.any() or part.predictor.encoding.parsed.offsets)


def _of_total(predictor: Predictor, name: str | None) -> Predictor:
    """A total is Σ coefficient × column, uncentred, with any offset."""
    return Predictor(
        encoding=Encoding(name or "1", {}, {}, {name: ANY} if name else {}),
        centre=np.zeros(int(bool(name))),
        coefficients=np.ones(int(bool(name))),
        intercept=float(predictor.intercept - predictor.centre @ predictor.coefficients),
    )


def _terms(encoding: Encoding, weights: Floats, total: int, inputs: Inputs) -> Iterator[Term]:
    alike: dict[tuple[Expression, ...], dict[int, Product]] = {}
    for column, product in enumerate(factors_of(encoding)):
        if weights[..., column].any():
            alike.setdefault(tuple(factor.value for factor, _ in product), {})[column] = product
    for values, own in alike.items():
        columns = partial(columns_at, encoding, list(own.values()))
        yield Term(values, columns, weights[..., list(own)], inputs)
    whole = np.zeros((*weights.shape[:2], 1))
    whole[:, total] = 1
    yield from (_expression(value, whole, inputs) for value in encoding.parsed.offsets)


def _expression(value: Expression, weights: Floats, inputs: Inputs) -> Term:
    return Term((value,), lambda table: evaluate(value, table)[:, None], weights, inputs)


def _of_bands(equation: Equation, bands: AgeBands, inputs: Inputs, span: Span) -> Score:
    """A total for each set of coefficients that applies at some age in the span."""
    (start,), (end,) = span.bounds()
    met = (bands.ages[1:] > start) & (bands.ages[:-1] < end)
    sets = np.array(list(dict.fromkeys(map(tuple, bands.coefficients[met])))).reshape(
        -1, len(bands.terms)
    )
    terms = [
        _expression(parse_expression(text), sets[None, :, [j]], inputs)
        for j, text in enumerate(bands.terms)
        if sets[:, j].any()
    ]
    which = (bands.coefficients[:, None] == sets).all(axis=2).astype(np.float64)
    reduced = bands._replace(terms=tuple(_name(0, k) for k in range(len(sets))), coefficients=which)
    key = bands.terms, sets.tobytes()
    return Score(
        key, terms, (False,) * len(sets), replace(equation, bands=reduced, inputs=Inputs())
    )
