"""Each `--penalty`, from one cause's problem to its solution."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from riskwise.data import limits
from riskwise.data.cohort import Cohort
from riskwise.errors import DataError, Undefined
from riskwise.inference.arrays import Bools, Ints, dense_ranks
from riskwise.inference.folds import balanced_folds
from riskwise.inference.overfitting import (
    greatest_binary_r_squared,
    greatest_survival_r_squared,
    heuristic_shrinkage,
    size_for_fit,
)
from riskwise.models.problem import P, Problem, Solution
from riskwise.models.shrinkage.spec import Shrinkage
from riskwise.solvers.firth import Firth
from riskwise.solvers.path import PathSolver, Penalised
from riskwise.solvers.quadratic import information
from riskwise.solvers.tuning import FOLDS, by_marginal_likelihood, cross_validated, training_rows

_FEWEST_TO_TUNE = 3  # independent cases, so that every fold leaves two to learn from
_SAMPLED_COLUMNS = 50  # whose design effects are averaged


def penalised(problem: P) -> Solution[P]:
    """The solution under the problem's own spec, without selection."""
    penalty = problem.spec.shrinkage.penalty
    if penalty == "none":
        return Solution.of(problem)
    if penalty == "firth":
        return _firth(problem)
    if not problem.is_penalised.any():
        return replace(Solution.of(problem), shrinkage=Shrinkage(cause=problem.cause.label))
    if penalty == "auto":
        return _automatic(problem)
    if penalty == "uniform":
        whole = Solution.of(problem)
        return shrunk_uniformly(whole, uniform_factor(whole))
    return _along_path(problem, Shrinkage(cause=problem.cause.label, penalty=penalty))


def uniform_factor(whole: Solution[Any]) -> float:
    """From the likelihood ratio of the penalised columns, given the others."""
    chosen = whole.problem.is_penalised
    return heuristic_shrinkage(_chi_square(whole, chosen), int(chosen.sum()))


def shrunk_uniformly(whole: Solution[P], factor: float) -> Solution[P]:
    """The unpenalised columns and the baseline are refitted around the shrunken coefficients."""
    problem, free = whole.problem, ~whole.problem.is_penalised
    coefficients = np.where(free, 0, factor * whole.coefficients)
    if free.any():
        offset = problem.columns.holding(coefficients).offset
        with problem.naming_failure(free):
            at = problem.pose(problem.columns.x[:, free], offset).maximum()[0]
        coefficients[free] = at[int(problem.intercept) :][: free.sum()]
    done = Shrinkage(cause=problem.cause.label, penalty="uniform", factor=factor)
    return Solution.holding(problem, coefficients, done)


def people_needed(whole: Solution[Any]) -> float:
    """By Riley's two criteria on overfitting, at the R² that this fit suggests."""
    problem, columns = whole.problem, whole.coefficients.size
    weight, people = problem.people, problem.cohort.design.people
    events = float(problem.weight @ problem.cause.event / weight.sum())
    binary = problem.cohort.events.time is None
    greatest = (greatest_binary_r_squared if binary else greatest_survival_r_squared)(events)
    return size_for_fit(_chi_square(whole, np.ones(columns, np.bool_)), columns, people, greatest)


def _automatic(problem: P) -> Solution[P]:
    """Maximum likelihood where it overfits little. Otherwise ridge, with a steady strength."""
    done, design = Shrinkage(cause=problem.cause.label, needed=math.inf), problem.cohort.design
    if problem.is_penalised.size <= min(float(design.sampled @ problem.cause.event), limits.TERMS):
        with suppress(Undefined):
            whole = Solution.of(problem)
            done = replace(done, needed=(needed := people_needed(whole)))
            if needed <= design.people:
                return replace(whole, shrinkage=done)
    return _along_path(problem, replace(done, penalty="ridge"))


def _firth(problem: P) -> Solution[P]:
    """An intercept is then refitted, since the penalty pulls risks toward one half."""
    if not problem.cohort.design.has_likelihood:
        raise DataError(
            "Firth's penalty and its limits need a true likelihood, which weights, clusters and "
            "subsamples do not give. Use --penalty ridge."
        )
    objective, done = problem.objective, Shrinkage(cause=problem.cause.label, penalty="firth")
    with problem.naming_failure():
        firth = Firth(objective)
        inverse = objective.invert(firth.peak.information)
    at = firth.at
    if problem.intercept:
        at = Solution.holding(problem, at[1:], done).at
    return Solution(problem, at, objective(at), inverse, done, firth=firth)


def _along_path(problem: P, done: Shrinkage) -> Solution[P]:
    spec, columns, people = problem.spec.shrinkage, problem.columns, problem.people
    fold = _folds(problem) if spec.is_cross_validated else None
    training = np.ones((1, people.size), np.bool_) if fold is None else training_rows(fold)
    posed = Penalised(
        x=columns.x,
        spread=problem.spread,
        free=~problem.is_penalised,
        intercept=float(problem.bare.start()[0]) if problem.intercept else None,
        offset=columns.offset,
        people=people,
        mix=spec.lasso_share,
    )
    with problem.naming_failure(posed.free):
        solver = PathSolver(posed, problem.loss(training), training)
    if spec.strength is not None:
        strength, at = spec.strength, solver.fit(spec.strength)
    elif fold is None:
        strength, at = by_marginal_likelihood(solver, dispersion(problem))
    else:
        strength, at = cross_validated(solver, fold, dispersion(problem))
    coefficients = solver.coefficients(at)
    del solver  # and its copy of the columns
    return Solution.holding(problem, coefficients, replace(done, strength=strength))


def _folds(problem: Problem) -> Ints:
    """Those with the event are dealt out evenly."""
    unit, spec = _units(problem.cohort), problem.spec.shrinkage
    case = np.bincount(unit, problem.cause.event) > 0
    others = np.bincount(unit, ~problem.cause.event) > 0
    binary = problem.cohort.events.time is None
    if min(case.sum(), others.sum() if binary else np.inf) < _FEWEST_TO_TUNE:
        what = f"event {problem.cause.competing}" if problem.cause.competing else "each outcome"
        raise Undefined(
            f"Cross-validation needs at least {_FEWEST_TO_TUNE} people or clusters with {what}. "
            "Give --strength, or use --penalty auto."
        )
    rng = np.random.default_rng(spec.seed)
    return balanced_folds(case[unit].astype(np.intp), unit, min(FOLDS, case.size), rng)


def _units(cohort: Cohort) -> Ints:
    """What a fold keeps whole: a cluster, a person's rows, and the copies of one row of data."""
    unit = cohort.design.units
    for same in (cohort.table.row_numbers, cohort.person):
        if same is not None:
            least = np.full(same.max() + 1, unit.max())
            np.minimum.at(least, same, unit)
            unit = least[same]
    return dense_ranks(unit.astype(np.float64))[1]


def _chi_square(whole: Solution[Any], tested: Bools) -> float:
    """The likelihood ratio for some columns, over the design effect."""
    problem, columns = whole.problem, whole.problem.columns
    without = problem.pose(columns.x[:, ~tested], columns.offset).maximum()[1]
    return max(2 * float(whole.point.value - without.value), 0) / dispersion(problem)


def dispersion(problem: Problem) -> float:
    """The scores' variance over the information: 1 for a true likelihood (Rao and Scott 1984)."""
    if problem.is_like_likelihood or not problem.is_penalised.size:
        return 1.0
    design, columns = problem.cohort.design, problem.columns
    x = columns.x[:, :: -(-columns.x.shape[1] // _SAMPLED_COLUMNS)]
    eta = np.zeros(len(x)) if columns.offset is None else columns.offset
    if problem.intercept:
        eta = eta + problem.bare.maximum()[0][0]
    loss = problem.loss(np.ones((1, len(x)), np.bool_))
    curvature = loss.curvature(eta, 0)
    x = x - curvature.rows @ x / curvature.rows.sum()
    variance = design.covariance(x * loss.residuals(eta, 0)[:, None]).trace()
    informed = information(x, curvature).trace()
    return float(variance / informed) if min(variance, informed) > 0 else 1.0
