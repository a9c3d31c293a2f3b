"""The equation of an exact model, or of a version-1 file, made as coarse as a default fit's."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from riskwise.data.formulas.encoding import Encoding
from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.inference.arrays import Floats, sum_by
from riskwise.inference.splines import spline_basis
from riskwise.models.base import Model
from riskwise.models.equation import Equation, Part, places_of
from riskwise.models.exporting import equation_of, summary_of
from riskwise.models.fittable import Fittable
from riskwise.models.hazards.baseline import Baseline
from riskwise.models.hazards.blocks import Blocks
from riskwise.models.hazards.followed import KEPT, WITHHELD, joined_intervals, rounded_intervals
from riskwise.models.regressors import rounded_out, with_rounded_knots
from riskwise.models.symbolic.terms import factors_of

COARSENED = (
    "The model's file may disclose patients, so any baseline was pooled and any knots were rounded "
    "here. Risks may differ a little from those of `predict`."
)
_SURELY_TEN = 10 * FEWEST_PEOPLE  # a total of relative hazards that few people can hardly reach


def discloses(model: Model) -> bool:
    """Only a fit from version 2 on records how it read its columns."""
    unread = any(encoding.columns and not encoding.readings for encoding in model.encodings)
    return model.exact or model.origin.exact or (unread and isinstance(model.origin, Fittable))


def shareable(model: Model) -> Equation:
    """Its equation, coarsened if need be."""
    equation = equation_of(model)
    if not discloses(model):
        return equation
    counted = summary_of(model) is not None  # and so known to be ten people or more
    if (refits := equation.refits) and refits.by_columns:
        change = _moved(equation.fits[0][0], counted)[1]
        refits = refits._replace(covariances=change @ refits.covariances @ change.T)
    fits = tuple(_fit(parts, counted) for parts in equation.fits)
    return replace(equation, fits=fits, refits=refits)


def _fit(parts: Sequence[Part], counted: bool) -> tuple[Part, ...]:
    moved = [_moved(part, counted) for part in parts]
    if (joint := parts[0].joint) is None:
        return tuple(part for part, _ in moved)
    change, thin = np.eye(len(joint)), np.zeros(len(joint), np.bool_)
    for (part, own_change), (own, cells) in zip(moved, places_of(parts), strict=True):
        first = own.start - (not isinstance(part.baselines[0], Baseline))
        size = own.stop - first
        change[first : own.stop, first : own.stop] = own_change[-size:, -size:] if size else 0
        for baseline, place in zip(part.baselines, cells, strict=False):
            assert isinstance(baseline, Baseline)
            thin[place.start + baseline.thin] = True
    # The covariance of a cell of few events with anything else gives those people's covariates.
    joint = change @ joint @ change.T
    joint = np.where((thin[:, None] | thin) & ~np.eye(thin.size, dtype=np.bool_), 0, joint)
    return tuple(part._replace(joint=joint) for part, _ in moved)


def _moved(part: Part, counted: bool) -> tuple[Part, Floats]:
    """With round knots, ranges and centres; and the matrix that moves its intercept and slopes."""
    predictor, old = part.predictor, part.predictor.encoding
    new = with_rounded_knots(old)
    if not old.readings:
        new = replace(new, ranges={k: rounded_out(*ends) for k, ends in old.ranges.items()})
    centre = np.array([_round_centre(value) for value in predictor.centre.tolist()])
    basis = _projection(old, new)
    shift = basis @ centre - predictor.centre  # old x - old centre = basis (x - centre) + shift
    change = np.eye(centre.size + 1)
    change[0, 1:], change[1:, 1:] = shift, basis.T
    values = change @ np.append(predictor.intercept, predictor.coefficients)
    predictor = replace(
        predictor, encoding=new, centre=centre, intercept=float(values[0]), coefficients=values[1:]
    )
    covariance = part.covariance
    if covariance is not None and (size := len(covariance)):
        covariance = change[-size:, -size:] @ covariance @ change[-size:, -size:].T
    small = bool(old.columns) and (bool(old.stratum_levels) or not counted)
    baselines = tuple(
        _pooled(one, basis, shift, small) if isinstance(one, Baseline) else one
        for one in part.baselines
    )
    return part._replace(predictor=predictor, covariance=covariance, baselines=baselines), change


def _round_centre(value: float) -> float:
    return round(value, 1 - math.floor(math.log10(max(abs(value), 1)))) + 0.0


def _projection(old: Encoding, new: Encoding) -> Floats:
    """The old columns as sums of the new, by least squares on each spline's curved pieces."""
    pieces = {}
    for name, knots in old.knots.items():
        x = np.linspace(knots[0], knots[-1] + (knots[-1] - knots[0]) / 4, 200)
        before, after = (spline_basis(x, np.array(k))[:, 1:] for k in (knots, new.knots[name]))
        pieces[name] = np.eye(len(knots) - 1)
        if knots != new.knots[name]:
            pieces[name][1:, 1:] = np.linalg.lstsq(after, before)[0].T
    columns, terms = factors_of(old), np.array(old.term_of)
    basis = np.eye(len(columns))
    for i, own in enumerate(columns):
        for j in np.flatnonzero(terms == terms[i]) if any(f.name in pieces for f, _ in own) else ():
            basis[i, j] = math.prod(
                pieces[factor.name][a, b] if factor.name in pieces else a == b
                for (factor, a), (_, b) in zip(own, columns[j], strict=True)
            )
    return basis


def _pooled(baseline: Baseline, basis: Floats, shift: Floats, may_be_small: bool) -> Baseline:
    """Each jump is one over a risk set's total, so two that are neighbours give a person's own."""
    followed = baseline.followed
    followed = joined_intervals(rounded_intervals(followed, KEPT)) if followed.size else followed
    if not baseline.times.size:
        return replace(baseline, followed=WITHHELD if may_be_small else followed)
    jumps, variances = baseline.jumps, baseline.variances
    events = np.maximum(np.rint(jumps**2 / variances), 1) if variances.size else np.ones(jumps.size)
    blocks = Blocks.of(baseline.times, events, np.full(events.size, np.inf))
    if may_be_small and blocks.is_thin and (events / jumps).max() < _SURELY_TEN:
        followed = WITHHELD
    pooled = blocks.jumps(jumps, events)
    if not variances.size:
        return replace(baseline, followed=followed, jumps=pooled)
    cell, size = baseline.cell_of(baseline.times), baseline.cuts.size
    # One mean for all cells, or a rare category's would show when its people left.
    mean = np.linalg.solve(basis, jumps @ baseline.means[cell] / jumps.sum() - shift)
    return replace(
        baseline,
        followed=followed,
        jumps=pooled,
        variances=blocks.roughly(variances, pooled**2 / events),
        means=np.tile([float(f"{value:.2g}") for value in mean], (size, 1)),
        thin=np.flatnonzero(sum_by(cell, events, size) < FEWEST_PEOPLE),
    )
