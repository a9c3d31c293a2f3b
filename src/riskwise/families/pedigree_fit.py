"""Maximising the likelihood of pedigrees."""

import contextlib
import math
from collections.abc import Callable
from functools import partial

import numpy as np

from riskwise.errors import DataError, Undefined
from riskwise.families.genotypes import is_typed
from riskwise.families.pedigree_likelihood import Likelihood, cumulative_hazards
from riskwise.inference.arrays import Floats, Ints
from riskwise.solvers.bounded import maximise_within, profiled_covariance
from riskwise.solvers.newton import Point

_FREQUENCY, _OTHERS_LEVEL, _OTHERS_SHAPE, _LEVEL, _SHAPE = range(5)
_LOW, _HIGH = np.array([-13.0, -16, -2, -16, -2]), np.array([5.0, 25, 3.5, 25, 3.5])
_NEVER = -60.0  # a log cumulative hazard that stands for none
_NUDGE = 1e-6
_EVIDENCE = 7.81 / 2  # a gain in log likelihood at the 5% level, for three more parameters

_Corrected = Callable[[Floats], tuple[float, Floats]]  # a log likelihood and its gradient

_FAULTS = (
    "the allele frequency. Give it with --allele-frequency",
    "non-carriers' risk. If only carriers get the disease, pass --no-phenocopies",
    "how non-carriers' risk grows with age. Try --proportional or --no-phenocopies",
    "carriers' risk. Try --allele-frequency or --proportional, or genotype more people",
    "how carriers' risk grows with age. Try --proportional",
)


def fit_pedigrees(
    likelihood: Likelihood,
    probands: Ints,
    *,
    by_genotype: bool,
    frequency: float | None,
    proportional: bool,
    phenocopies: bool,
) -> tuple[Floats, Floats, float]:
    """The parameters, their covariance, and the log likelihood."""
    fixed, axes, free = np.zeros(5), np.eye(5), np.ones(5, dtype=bool)
    if frequency is not None:
        fixed[_FREQUENCY], free[_FREQUENCY] = math.log(frequency / (1 - frequency)), False
    if proportional or not phenocopies:
        axes[_OTHERS_SHAPE, _SHAPE], free[_OTHERS_SHAPE] = 1, False
    if not phenocopies:
        fixed[_OTHERS_LEVEL], free[_OTHERS_LEVEL] = _NEVER, False
    axes = axes[:, free]

    corrected = partial(likelihood.corrected, probands=probands, by_genotype=by_genotype)
    objective, starts = _restricted(corrected, fixed, axes), _starts(likelihood, probands)
    maxima = []
    for start in starts:
        with contextlib.suppress(Undefined):
            maxima.append(maximise_within(objective, start[free], _LOW[free], _HIGH[free]))
    if not is_typed(likelihood.people.genotypes).any():
        # With no genotypes, carriers are by definition those at the higher risk; and any data can
        # be split into two such groups, so the split must beat having no gene at all.
        needed = _without_gene(corrected, starts[0]) + _EVIDENCE
        maxima = [
            (at, point)
            for at, point in maxima
            if point.value > needed and _raises_risk(likelihood, fixed + axes @ at)
        ]
    if not maxima:
        raise DataError(
            "These pedigrees give no clear evidence of a gene that raises risk, so it has no "
            "penetrance to estimate. Add families or genotypes."
        )
    at, point = max(maxima, key=lambda each: each[1].value)

    curvature, directions = np.linalg.eigh(point.information)
    on_edge = (at <= _LOW[free]) | (at >= _HIGH[free])
    if on_edge.any() or curvature[0] < 1e-3:
        worst = on_edge.argmax() if on_edge.any() else np.abs(directions[:, 0]).argmax()
        raise DataError(f"These pedigrees do not settle {_FAULTS[np.flatnonzero(free)[worst]]}.")
    covariance = profiled_covariance(objective, at, point, _LOW[free], _HIGH[free])
    return fixed + axes @ at, axes @ covariance @ axes.T, point.value


def _restricted(corrected: _Corrected, fixed: Floats, axes: Floats) -> Callable[[Floats], Point]:
    """The likelihood at `fixed` + `axes` @ x, with its curvature by differences of the gradient."""

    def objective(at: Floats) -> Point:
        value, score = corrected(fixed + axes @ at)
        nudged = [corrected(fixed + axes @ each)[1] for each in at + _NUDGE * np.eye(at.size)]
        change = (score - np.array(nudged)) @ axes
        return Point(value, score @ axes, (change + change.T) / (2 * _NUDGE))

    return objective


def _without_gene(corrected: _Corrected, start: Floats) -> float:
    """The greatest log likelihood when everyone has one hazard."""
    shared = np.vstack([np.zeros(2), np.eye(2), np.eye(2)])
    objective = _restricted(corrected, np.zeros(5), shared)
    return maximise_within(objective, start[1:3], _LOW[1:3], _HIGH[1:3])[1].value


def _starts(likelihood: Likelihood, probands: Ints) -> list[Floats]:
    """A rare strong gene; and, unless genotypes pin it down, a commoner and weaker one too."""
    people = likelihood.people
    age, affected = np.delete(people.age, probands), np.delete(people.affected, probands)
    log_shape = math.log(3)
    exposure = cumulative_hazards(np.array([0, 0, log_shape, 0, 0]), age)[:, 0].sum()
    level = math.log(affected.sum() / exposure)
    genes = [(-3.0, 1.5), (-1.5, 0.7)]
    if (people.genotypes[:, 0] == 0).sum() >= 20:
        genes.pop()
    return [
        np.array([odds + 2 * likelihood.recessive, level - 0.7, log_shape, level + rise, log_shape])
        for odds, rise in genes
    ]


def _raises_risk(likelihood: Likelihood, parameters: Floats) -> bool:
    people = likelihood.people
    typical = np.median(people.age[people.affected], keepdims=True)
    others, carriers = cumulative_hazards(parameters, typical)[0]
    return bool(carriers > others)
