"""One equation from the fits to several imputations, with the variance of Rubin's rules."""

from collections.abc import Sequence
from dataclasses import replace
from functools import singledispatch

import numpy as np

from riskwise.inference.arrays import Floats, block_diagonal
from riskwise.inference.rubin import between_covariance
from riskwise.models.base import Model
from riskwise.models.driver import BinaryRegression
from riskwise.models.hazards.absolute import consecutive
from riskwise.models.hazards.pooled import pooled_hazards
from riskwise.models.hazards.proportional import ProportionalModel
from riskwise.models.kinds.binomial import BinomialModel
from riskwise.models.kinds.weibull import WeibullModel
from riskwise.models.predictor import Predictor


@singledispatch
def one_equation(first: Model, *others: Model, few: bool = False) -> Model | None:
    """None for a kind that has no such form, and so must keep every fit.

    If `few` people have gaps, no part of the model may hold what only their imputation made.
    """
    return None


@one_equation.register
def _(first: ProportionalModel, *others: ProportionalModel, few: bool = False) -> Model:
    return pooled_hazards([first, *others], few=few)


@one_equation.register
def _(first: BinaryRegression, *others: BinaryRegression, few: bool = False) -> Model:
    fits = [first, *others]
    covariances = [fit.covariance for fit in fits if fit.covariance is not None]
    (predictor,), _, covariance = _pooled([[fit.predictor] for fit in fits], covariances)
    return replace(first, predictor=predictor, covariance=covariance)


@one_equation.register
def _(first: BinomialModel, *others: BinomialModel, few: bool = False) -> Model:
    fits = [first, *others]
    pooled = [
        _pooled([[fit.predictors[k]] for fit in fits], [fit.covariances[k] for fit in fits])
        for k in range(len(first.horizons))
    ]
    predictors, _, covariances = zip(*pooled, strict=True)
    return replace(first, predictors=tuple(one for (one,) in predictors), covariances=covariances)


@one_equation.register
def _(first: WeibullModel, *others: WeibullModel, few: bool = False) -> Model:
    """The unit of each cause's time comes from the outcome alone, and so is common."""
    fits = [first, *others]
    predictors, shapes, covariance = _pooled(
        [[hazard.predictor for hazard in fit.hazards] for fit in fits],
        [fit.covariance for fit in fits if fit.covariance is not None],
        [[[hazard.shape] for hazard in fit.hazards] for fit in fits],
    )
    hazards = (
        replace(hazard, predictor=predictor, shape=float(shape[0]))
        for hazard, predictor, shape in zip(first.hazards, predictors, shapes, strict=True)
    )
    return replace(first, hazards=tuple(hazards), covariance=covariance)


def _pooled(
    fits: Sequence[Sequence[Predictor]],
    covariances: Sequence[Floats],
    more: Sequence[Sequence[Sequence[float]]] | None = None,
) -> tuple[list[Predictor], list[Floats], Floats]:
    """Each covariance is of every predictor's intercept, coefficients and `more` in turn.

    Intercepts are first moved to the first fit's centre. One that is fixed has no place there.
    """
    first, values, within = fits[0], [], []
    for place, (fit, covariance) in enumerate(zip(fits, covariances, strict=True)):
        own, moves = [], []
        for cause, (one, common) in enumerate(zip(fit, first, strict=True)):
            own.append([one.intercept, *one.coefficients, *(more[place][cause] if more else ())])
            moves.append(np.eye(len(own[-1])))
            moves[-1][0, 1 : 1 + one.centre.size] = common.centre - one.centre
        move = block_diagonal(moves)
        values.append(move @ np.concatenate(own))
        kept = move[len(move) - len(covariance) :, len(move) - len(covariance) :]
        within.append(kept @ covariance @ kept.T)
    total = np.mean(within, axis=0) + between_covariance(np.array(values)[:, -len(within[0]) :])
    means = [np.mean(values, axis=0)[part] for part in consecutive([*map(len, own)])]
    predictors = [
        replace(one, intercept=float(mean[0]), coefficients=mean[1 : 1 + one.centre.size])
        for one, mean in zip(first, means, strict=True)
    ]
    rest = [mean[1 + one.centre.size :] for one, mean in zip(first, means, strict=True)]
    return predictors, rest, total
