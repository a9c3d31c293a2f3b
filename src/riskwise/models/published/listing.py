"""A published model's numbers as they were given, group by group."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from riskwise.inference.arrays import Floats
from riskwise.models.base import Model
from riskwise.models.equation import Recalibration
from riskwise.models.kinds.equation import EquationModel
from riskwise.models.kinds.published import Group, PublishedModel
from riskwise.models.kinds.registry import RegistryModel
from riskwise.models.published.coefficients import coefficient_rows, labelled
from riskwise.rows import Row


@dataclass(frozen=True, eq=False, kw_only=True)
class Listing:
    group: str  # empty for everyone
    when: dict[str, str]
    terms: tuple[str, ...]
    coefficients: Floats
    covariance: Floats | None  # of any intercept, then the coefficients
    means: tuple[float, ...] = ()
    intercept: float | None = None
    mean_predictor: float = 0.0
    survival: dict[float, float] = field(default_factory=dict)  # by horizon
    recalibration: Recalibration | None = None


def listings(model: Model) -> list[Listing]:
    groups = model.groups if isinstance(model, PublishedModel) else [Group(when={}, model=model)]
    return list(map(_listing, groups))


def _listing(group: Group) -> Listing:
    model, equation = group.model.origin, group.model.equation()
    if isinstance(model, RegistryModel):
        relative = model.relative
        return Listing(
            group=group.name,
            when=group.when,
            terms=tuple(labelled(relative.terms, relative.from_age)),
            coefficients=relative.coefficients,
            covariance=relative.covariance,
        )
    assert isinstance(model, EquationModel)
    assert equation is not None
    predictor, is_logistic = model.predictor, model.link == "logit"
    covariance, first = next(iter(model.covariances), None), int(not is_logistic)
    survival = [] if is_logistic else np.exp(-np.exp(model.baselines)).round(12).tolist()
    return Listing(
        group=group.name,
        when=group.when,
        terms=predictor.encoding.names,
        coefficients=predictor.coefficients,
        covariance=None if covariance is None else covariance[first:, first:],
        means=tuple(predictor.centre.tolist()) if predictor.centre.any() else (),
        intercept=float(model.baselines[0]) if is_logistic else None,
        mean_predictor=-predictor.intercept,
        survival=dict(zip(model.horizons, survival, strict=False)),
        recalibration=next(iter(equation.recalibrations), None),
    )


def rows_of(model: Model) -> Iterator[Row]:
    for one in listings(model):
        names, values = one.terms, one.coefficients
        if one.intercept is not None:
            names, values = ("intercept", *names), np.append(one.intercept, values)
        rows = coefficient_rows(names, values, one.covariance)
        rows += (
            Row(measure="baseline_survival", horizon=h, estimate=s) for h, s in one.survival.items()
        )
        if update := one.recalibration:
            for name, values in (("shift", update.shifts), ("slope", update.slopes)):
                pairs = zip(update.horizons or [None], values.tolist(), strict=True)
                rows += (
                    Row(measure=f"recalibration_{name}", horizon=h, estimate=v) for h, v in pairs
                )
        yield from (replace(row, group=one.group or None) for row in rows)


def notes_on(model: Model, examples: int) -> Iterator[str]:
    """`examples` is how many worked ones it reproduces."""
    every = listings(model)
    if any(one.covariance is None for one in every):
        yield "Risks have no intervals, as the equation came with no --covariance."
    elif every[0].survival:
        yield "Intervals take the baseline at the means as uncorrelated with the coefficients."
    if examples:
        yield f"It reproduces every worked example in its file ({examples})."
    elif any(one.survival and not (one.mean_predictor or one.means) for one in every):
        yield (
            "The baseline is taken to be that of someone whose terms are all 0. If the paper "
            "subtracts means, give --mean or --mean-predictor."
        )
    if any("rcs(" in term for one in every for term in one.terms):
        yield "Spline terms are scaled as in R's rms and Stata's mkspline."
    for encoding in model.encodings:
        for name in (name for name, levels in encoding.compared.items() if not levels):
            yield (
                f"Any value of {name!r} that the formula does not name counts as none of those "
                "that it does. Give all its --levels, so that a misspelt one is refused."
            )
    if not examples:
        yield "Check a worked example from the paper with `predict` before you rely on it."
