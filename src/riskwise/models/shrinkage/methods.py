"""What is reported of a shrunken or selected fit: its figures, notes and methods."""

import math
from collections.abc import Iterator, Sequence

from riskwise.inference.policy import Statistic
from riskwise.models.shrinkage.spec import Shrinkage, ShrinkageSpec
from riskwise.solvers.tuning import FOLDS, STRENGTHS
from riskwise.words import listing, some

NO_INTERVALS = (
    "The usual intervals and p-values do not hold after shrinkage or selection, so none is given, "
    "and the model predicts without them."
)


def statistics(done: Sequence[Shrinkage]) -> Iterator[Statistic]:
    for one in done:
        for measure, value in ("strength", one.strength), ("shrinkage_factor", one.factor):
            if value is not None:
                yield Statistic(measure, {"cause": one.cause}, value)


def notes(done: Sequence[Shrinkage]) -> Iterator[str]:
    for one in done:
        whose = f" for event {one.cause}" if one.cause else ""
        if one.needed is not None:
            size = f"{one.needed:,.0f} people" if one.needed < math.inf else "many more people"
            chosen = {"none": "no penalty", "uniform": "uniform shrinkage"}.get(one.penalty)
            yield (
                f"--penalty auto chose {chosen or one.penalty}{whose}: by Riley's criteria, these "
                f"terms need {size} to be fitted without one."
            )
        if one.dropped is not None:
            yield f"Backward selection{whose} dropped {some(one.dropped, 30)}."
        if one.factor == 0:
            yield f"The terms{whose} predict no better than chance, so they were shrunk to zero."
    if not all(one.allows_intervals for one in done):
        yield NO_INTERVALS


def sentences(
    spec: ShrinkageSpec, done: Sequence[Shrinkage], *, likelihood: bool, by_design: bool
) -> Iterator[str]:
    """`by_design` says that the criteria were divided by design effects."""
    by = "maximum likelihood" if likelihood else "solving weighted estimating equations"
    if spec.select:
        aic = "the design-based AIC (Lumley and Scott 2015)" if by_design else "AIC"
        yield (
            f"Whole terms were removed one at a time for as long as that lowered {aic}, and none "
            "before an interaction that held it."
        )
    if spec.penalty == "auto":
        yield (
            "A penalty was to be used if the sample was too small for an expected shrinkage of at "
            "most 10% and an optimism in Nagelkerke's R² of at most 0.05 (Riley et al. 2019), at "
            "the R² of the unpenalised fit adjusted for its optimism."
        )
    each = {one.cause: _estimated(spec, one, by) for one in done or [Shrinkage()]}
    alike = len(set(each.values())) == 1
    for cause, how in each.items():
        yield f"{'Coefficients' if alike else f'For event {cause}, coefficients'} were {how}"
        if alike:
            break
    if spec.unpenalised:
        named = listing(f"`{term}`" for term in spec.unpenalised[:20])
        more = f" and {len(spec.unpenalised) - 20:,} more" * (len(spec.unpenalised) > 20)
        yield f"No penalty or selection applied to {named}{more}."


def _estimated(spec: ShrinkageSpec, one: Shrinkage, by: str) -> str:
    if one.penalty == "none":
        return f"estimated by {by}, with {'' if spec.select else 'no selection of terms and '}" + (
            "no shrinkage."
        )
    if one.penalty == "firth":
        return "estimated by Firth's penalised likelihood (Firth 1993)."
    if one.penalty == "uniform":
        return (
            f"estimated by {by}, and multiplied by {one.factor:.3g}, the heuristic shrinkage "
            "factor of all the candidate terms (van Houwelingen and le Cessie 1990). The "
            "baseline risk was then refitted."
        )
    name = {
        "ridge": "a ridge penalty (le Cessie and van Houwelingen 1992)",
        "lasso": "a lasso penalty (Tibshirani 1996)",
        "elastic-net": "an elastic-net penalty (Zou and Hastie 2005), with a lasso share of "
        f"{spec.lasso_share:g},",
    }[one.penalty]
    text = f"estimated with {name} on standardised columns, at a strength of {one.strength:g}."
    if spec.is_cross_validated:
        return (
            f"{text} That gave the best likelihood of held-out predictions in {FOLDS}-fold "
            f"cross-validation (seed {spec.seed}), on a grid of {STRENGTHS} strengths that was "
            "extended if the best lay at its end. Folds kept each person and cluster whole."
        )
    if spec.strength is None:
        return f"{text} That came from the marginal likelihood (MacKay 1992), under a weak prior."
    return text
