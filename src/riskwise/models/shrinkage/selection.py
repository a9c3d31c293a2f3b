"""Backward selection of whole terms by AIC.

Without a true likelihood, each coefficient is charged its design effect in place of 1 (Lumley and
Scott 2015, Journal of Survey Statistics and Methodology 3:1-18).
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from riskwise.data.formulas.formula import Formula
from riskwise.inference.arrays import Bools, Floats
from riskwise.models.problem import P, Solution
from riskwise.models.regressors import regressors
from riskwise.models.shrinkage.penalties import people_needed, shrunk_uniformly, uniform_factor
from riskwise.models.shrinkage.pruning import without
from riskwise.models.shrinkage.spec import Shrinkage, factors_of
from riskwise.solvers.newton import maximise


def selected(problem: P) -> Solution[P]:
    """The kept terms, refitted. Any shrinkage is by the factor for all the candidates."""
    spec, cohort, whole = problem.spec, problem.cohort, Solution.of(problem)
    formula = problem.cause.columns.formula
    dropped = _dropped(whole, formula)
    solution = whole
    if dropped:
        columns = regressors(without(formula, dropped), cohort, exact=spec.exact)
        # Censoring may still depend on what was dropped.
        spec = replace(spec, formula=columns.formula, rivals=(*spec.rivals, formula))
        solution = Solution.of(type(problem)(cohort, spec, problem.cause._replace(columns=columns)))
    penalty, done = spec.shrinkage.penalty, Shrinkage(cause=problem.cause.label)
    needed = people_needed(whole) if penalty == "auto" and formula.terms else None
    if problem.is_penalised.any() and (
        penalty == "uniform" or (needed or 0) > cohort.design.people
    ):
        solution = shrunk_uniformly(solution, uniform_factor(whole))
    done = replace(solution.shrinkage or done, dropped=tuple(dropped), needed=needed)
    return replace(solution, shrinkage=done)


class _Candidate(NamedTuple):
    kept: Bools  # of the whole model's parameters
    at: Floats
    information: Floats
    aic: float


def _dropped(whole: Solution[Any], formula: Formula) -> list[str]:
    """In the order of their leaving. A term stays for as long as any interaction holds it."""
    problem, first = whole.problem, int(whole.problem.intercept)
    x, offset, noise = problem.columns.x, problem.columns.offset, None
    if not problem.is_like_likelihood:
        noise = problem.cohort.design.covariance(problem.objective.scores(whole.at, whole.point))

    def charge(kept: Bools, information: Floats) -> float:
        if noise is None:
            return float(kept.sum())
        return float(np.linalg.solve(information, noise[np.ix_(kept, kept)]).trace())

    def judged(kept: Bools, at: Floats, value: float, information: Floats) -> _Candidate:
        return _Candidate(kept, at, information, 2 * (charge(kept, information) - value))

    term_of = np.array([label.term for label in problem.labels])
    factors = dict(zip(formula.terms, map(factors_of, formula.products), strict=True))
    free, dropped = problem.spec.shrinkage.free_terms(formula), list[str]()
    now = judged(np.ones(term_of.size, np.bool_), whole.at, *whole.point[::2])
    while True:
        best, leaving, inverse, guesses = now, None, np.linalg.inv(now.information), []
        for term, own in factors.items():
            if term not in free and not any(own < other for other in factors.values()):
                out, kept = term_of[now.kept] == term, now.kept & (term_of != term)
                pull = np.linalg.solve(inverse[np.ix_(out, out)], now.at[out])
                left = charge(kept, now.information[np.ix_(~out, ~out)])
                saved = 2 * (charge(now.kept, now.information) - left)
                start = (now.at - inverse[:, out] @ pull)[~out]
                guesses.append((float(pull @ now.at[out]), saved, term, kept, start))
        for wald, saved, term, kept, start in sorted(guesses, key=lambda g: g[0] - g[1]):
            # A likelihood ratio is hardly ever under a third of Wald's statistic.
            if wald / 3 - saved <= best.aic - now.aic:
                objective = problem.pose(x[:, kept[first:][: x.shape[1]]], offset)
                with problem.naming_failure(kept[first:][: x.shape[1]]):
                    at, point = maximise(objective, start, 1e-6)
                if (found := judged(kept, at, *point[::2])).aic < best.aic:
                    best, leaving = found, term
        if leaving is None:
            return dropped
        now = best
        dropped.append(leaving)
        del factors[leaving]
