"""Leaving out of a model the terms that it does not need, so that nobody has to measure them."""

from collections.abc import Container
from dataclasses import replace

from riskwise.data.formulas.encoding import Encoding
from riskwise.data.formulas.expression import Quoted, numbers_in, spelt
from riskwise.data.formulas.formula import Factor, Formula
from riskwise.models.predictor import Predictor


def pruned(predictor: Predictor) -> Predictor:
    """The same η, without the columns of data on which only zero coefficients act.

    A zero term stays if others need all its columns, as the coding of interactions rests on it.
    """
    whole, formula = predictor.encoding, predictor.encoding.parsed
    zero = set(formula.terms) - {whole.term_of[k] for k in predictor.coefficients.nonzero()[0]}
    needed = set(without(formula, zero).columns)
    dropped = {
        name
        for name, term in zip(formula.terms, formula.products, strict=True)
        if not all(needed.issuperset(factor.columns) for factor in term)
    }
    if not dropped:
        return predictor
    encoding = _only(whole, without(formula, dropped))
    place = {name: number for number, name in enumerate(whole.names)}
    kept = [place[name] for name in encoding.names]
    centre, coefficients = predictor.centre[kept], predictor.coefficients[kept]
    return replace(predictor, encoding=encoding, centre=centre, coefficients=coefficients)


def _only(whole: Encoding, formula: Formula) -> Encoding:
    factors = {factor.name for factor in formula.factors}
    numbers = {name for value in formula.offsets for name in numbers_in(value)}
    numbers.update(
        name for f in formula.factors if f.name not in whole.levels for name in f.numbers
    )
    return replace(
        whole,
        formula=formula.text,
        levels={name: one for name, one in whole.levels.items() if name in factors},
        knots={name: one for name, one in whole.knots.items() if name in factors},
        ranges={name: one for name, one in whole.ranges.items() if name in numbers},
        readings={name: whole.readings[name] for name in formula.columns},
        compared={name: whole.compared[name] for name in formula.texts},
    )


def without(formula: Formula, dropped: Container[str]) -> Formula:
    """The other terms, in a text that a saved model reads back as the same."""
    references = dict(formula.references)

    def written(factor: Factor) -> str:
        value = spelt(factor.value)
        if factor.kind == "spline":
            knots = factor.knots if isinstance(factor.knots, int) else list(factor.knots)
            return f"rcs({value}, {knots})"
        if factor.name in references and factor.kind in ("plain", "category"):
            return f"factor({value}, {spelt(Quoted(references[factor.name]))})"
        return f"factor({value})" if factor.kind == "category" else value

    terms = zip(formula.terms, formula.products, strict=True)
    kept = tuple(term for name, term in terms if name not in dropped)
    parts = [":".join(map(written, term)) for term in kept]
    parts += [f"strata({spelt(name)})" for name in formula.strata]
    parts += [f"offset({spelt(value)})" for value in formula.offsets]
    return replace(formula, text=" + ".join(parts) or "1", products=kept)
