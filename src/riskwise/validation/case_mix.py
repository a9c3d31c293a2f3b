"""A saved model's development data beside the people in whom it is judged.

Source: Vergouwe et al. (2010), American Journal of Epidemiology 172:971-980.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from riskwise.data.characteristics import Share, Spread, standardised_difference
from riskwise.data.column import folded
from riskwise.errors import Undefined
from riskwise.inference.arrays import Floats, dense_ranks, mean_and_sd
from riskwise.inference.links import LINKS
from riskwise.measures.case_mix import model_based_auc
from riskwise.measures.subjects import finite_cloglog, finite_logit
from riskwise.models.base import Model
from riskwise.models.derived import link_of
from riskwise.models.development import described, linear_predictor
from riskwise.models.reading import reader_of
from riskwise.models.scope import Summary
from riskwise.rows import Row
from riskwise.validation.performance import Performance

DEVELOPMENT, VALIDATION = "development", "validation"  # the rows' variants
MEAN, SD, SHARE = "case_mix_mean", "case_mix_sd", "case_mix_share"
DIFFERENCE, SIZE = "standardised_difference", "case_mix_n"
LINEAR_PREDICTOR = "(linear predictor)"  # the term
AUCS = ("expected_auc", "auc")
_STRAIGHT = 0.03  # scatter about a line, over the spread, that still counts as none


def case_mix(name: str, model: Model, parts: Sequence[Performance]) -> list[Row]:
    """Both sides' summaries by `term`, their differences, and the AUCs that they imply."""
    cohort, before = parts[0].cohort, model.scope.summary
    here = None if reader_of(model).needs_relatives else described(model, cohort)
    if here is None:
        return []
    sides = {DEVELOPMENT: before, VALIDATION: here}
    rows = [Row(measure=SIZE, variant=k, estimate=float(s.people)) for k, s in sides.items() if s]
    if before:
        rows += _predictors(before, here)

    known, eta = before and before.linear_predictor, None
    if not cohort.table.lacks(model.columns).any():  # a risk averaged over gaps has less spread
        eta = linear_predictor(model, cohort.table) if known else None
        spread = _linked(model, parts[-1].sample.risks[name]) if eta is None else eta
        mean, sd = mean_and_sd(spread, cohort.design.weight)
        now = Spread(float(mean), float(sd), ())
        rows += _beside(LINEAR_PREDICTOR, Spread(known.mean, known.sd, ()) if known else None, now)
    for part in parts:
        if before and eta is not None:
            with suppress(Undefined):
                value = _in_development(model, before, eta, part.sample.risks[name])
                row = Row(measure="expected_auc", variant=DEVELOPMENT, estimate=value)
                rows.append(replace(row, horizon=part.horizon))
        judged = part if part.plan.wants("auc") else replace(part, plan=part.plan.only(*AUCS))
        found = (judged.get(measure, model=name) for measure in AUCS)
        rows += (replace(row, horizon=part.horizon) for row in found if row)
    return [replace(row, model=name) for row in rows]


def _predictors(before: Summary, here: Summary) -> Iterator[Row]:
    for name in before.means:
        if name in here.means:
            then, now = (Spread(side.means[name], side.sds[name], ()) for side in (before, here))
            yield from _beside(name, then, now)
    for name, shares in before.shares.items():
        sides = shares, here.shares.get(name, {})
        levels = {folded(level): level for side in sides for level in side}
        known = [{folded(level): Share(0, x) for level, x in side.items()} for side in sides]
        for key, level in levels.items():
            yield from _beside(f"{name}={level}", *(side.get(key) for side in known))


def _beside(term: str, then: Spread | Share | None, now: Spread | Share | None) -> Iterator[Row]:
    for variant, side in ((DEVELOPMENT, then), (VALIDATION, now)):
        if isinstance(side, Spread):
            yield Row(measure=MEAN, term=term, variant=variant, estimate=side.mean)
            yield Row(measure=SD, term=term, variant=variant, estimate=side.sd)
        elif side:
            yield Row(measure=SHARE, term=term, variant=variant, estimate=side.share)
    if then and now and (size := standardised_difference(then, now)) is not None:
        yield Row(measure=DIFFERENCE, term=term, estimate=size)


def _linked(model: Model, risk: Floats) -> Floats:
    """Log odds or log cumulative hazards: the linear predictor of most models, plus a constant."""
    return (finite_logit if link_of(model) == "logit" else finite_cloglog)(risk)


def _in_development(model: Model, before: Summary, eta: Floats, risk: Floats) -> float:
    """The model-based AUC of the development data, at the horizon of these risks.

    A model keeps only the distribution of its linear predictor. That gives the risks if, on the
    link's scale, they lie on a line in it, which strata and competing hazards may prevent.
    """
    kept, inside = before.linear_predictor, (risk > 1e-9) & (risk < 1 - 1e-9)
    if not (kept and kept.values[1:] and inside.any() and np.ptp(eta[inside])):
        raise Undefined("the linear predictor hardly varies")
    x, y = eta[inside], _linked(model, risk[inside])
    slope = (x - x.mean()) @ y / (x.size * x.var())
    if not (y - slope * x).std() <= _STRAIGHT * y.std():
        raise Undefined("the risks depend on more than the linear predictor")
    link = LINKS["logit" if link_of(model) == "logit" else "cloglog"]
    risks = link.risk(y.mean() + slope * (np.array(kept.values) - x.mean()))
    people = np.array(kept.shares) * before.people
    return model_based_auc(*dense_ranks(risks), people, people).value
