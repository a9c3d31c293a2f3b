"""One cause's regression as a kind poses it, and its solution in the user's units."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import ClassVar, Generic, Self, TypeVar

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.inference.arrays import Bools, Floats, Ints
from riskwise.models.fittable import labels_of
from riskwise.models.predictor import Predictor
from riskwise.models.regressors import CauseData, Regressors, naming_columns
from riskwise.models.shrinkage.pruning import pruned
from riskwise.models.shrinkage.spec import Shrinkage
from riskwise.models.spec import ModelSpec
from riskwise.solvers.firth import Firth
from riskwise.solvers.losses import Loss
from riskwise.solvers.newton import Objective, Point


class Problem:
    """One cause's regression on standardised columns.

    A subclass sets its `objective`; or, to take penalties, implements `pose` and `loss`.
    """

    intercept: ClassVar[bool] = False  # whether the first parameter is one
    constant = 0.0  # that makes the objective the log-likelihood of the data in their own units

    def __init__(self, cohort: Cohort, spec: ModelSpec, cause: CauseData) -> None:
        self.cohort, self.spec, self.cause, self.columns = cohort, spec, cause, cause.columns
        self.labels = labels_of(cause.columns.encoding, cause.label, intercept=self.intercept)
        self.weight = cohort.design.weight  # of each row, in the objective

    def pose(self, x: Floats, offset: Floats | None) -> Objective:
        """The objective with other columns. It adds any intercept first, and any shape last."""
        raise NotImplementedError

    def loss(self, training: Bools) -> Loss:
        """The same objective in the linear predictor, for each sample of the rows."""
        raise NotImplementedError

    def natural(self, solved: Floats) -> tuple[Floats, Floats | None]:
        """The model's parameters from the objective's, and their Jacobian unless it is I."""
        return solved, None

    @cached_property
    def objective(self) -> Objective:
        return self.pose(self.columns.x, self.columns.offset)

    @cached_property
    def bare(self) -> Objective:
        """The objective without any column."""
        return self.pose(self.columns.x[:, :0], self.columns.offset)

    @property
    def is_like_likelihood(self) -> bool:
        """Whether the variance of the score is about the information."""
        return self.cohort.design.has_likelihood

    @cached_property
    def units(self) -> Floats:
        """The centre and the scale of the column that each parameter multiplies."""
        columns = self.columns
        known = dict(zip(columns.encoding.names, np.c_[columns.centre, columns.scale], strict=True))
        return np.reshape([known.get(label.name, (0.0, 1.0)) for label in self.labels], (-1, 2)).T

    @cached_property
    def is_penalised(self) -> Bools:
        """For each column."""
        free = self.spec.shrinkage.free_terms(self.columns.formula)
        return np.array([term not in free for term in self.columns.encoding.term_of], np.bool_)

    @cached_property
    def people(self) -> Floats:
        """Each row's weight, shared among its person's spans of time."""
        person, time = self.cohort.person, self.cohort.events.time
        if person is None or time is None:
            return self.weight
        order = np.lexsort((time, person))
        new = np.append(True, (np.diff(person[order]) != 0) | (np.diff(time[order]) != 0))
        return self.weight / np.bincount(person[order], new)[person]

    @cached_property
    def spread(self) -> Floats:
        """Each column's standard deviation over people, or infinity if it is constant."""
        x, share = self.columns.x, self.people / self.people.sum()
        variance = np.einsum("ij,ij,i->j", x, x, share) - (share @ x) ** 2
        return np.sqrt(np.where(variance > 1e-12, variance, np.inf))

    def naming_failure(self, columns: Bools | None = None) -> AbstractContextManager[None]:
        """For a fit of all the columns, or of those marked."""
        names, first = [label.name for label in self.labels], int(self.intercept)
        if columns is not None:
            own = slice(first, first + columns.size)
            names[own] = compress(names[own], columns)
        return naming_columns(names, self.cause.competing, self.spec.remedy_for_separation)


P = TypeVar("P", bound=Problem)


@dataclass(frozen=True, eq=False)
class Solution(Generic[P]):
    """A problem's maximum. What it gives out is for centred columns in the user's units."""

    problem: P
    at: Floats  # the objective's own parameters
    point: Point
    inverse: Floats  # of the information there
    shrinkage: Shrinkage | None = None
    firth: Firth | None = field(default=None, kw_only=True)
    # Where the coefficients were given: no columns, with the linear predictor as their offset, and
    # their objective. `point` and `inverse` are then of that objective.
    held: tuple[Regressors, Objective] | None = field(default=None, kw_only=True)

    @classmethod
    def of(cls, problem: P) -> Self:
        with problem.naming_failure():
            at, point = problem.objective.maximum()
            return cls(problem, at, point, problem.objective.invert(point.information))

    @classmethod
    def holding(cls, problem: P, coefficients: Floats, shrinkage: Shrinkage) -> Self:
        """With these coefficients of the standardised columns, and the baseline refitted."""
        columns = problem.columns.holding(coefficients)
        objective = problem.pose(columns.x, columns.offset)
        with problem.naming_failure(np.zeros(coefficients.size, np.bool_)):
            own, point = objective.maximum()
        at = np.insert(own, int(problem.intercept), coefficients + 0.0)
        inverse = objective.invert(point.information)
        return cls(problem, at, point, inverse, shrinkage, held=(columns, objective))

    @property
    def coefficients(self) -> Floats:
        """Those of the standardised columns."""
        return self.at[int(self.problem.intercept) :][: self.problem.columns.centre.size]

    @cached_property
    def parameters(self) -> Floats:
        problem = self.problem
        intercepts = np.array([label.name == "intercept" for label in problem.labels], np.bool_)
        shift = intercepts * problem.columns.offset_centre
        return problem.natural(self.at)[0] / problem.units[1] - shift

    def predictor(self, places: Ints | slice = slice(None)) -> Predictor:
        """From the parameters at `places`, which begin with any intercept and the coefficients."""
        columns, own, first = (
            self.problem.columns,
            self.parameters[places],
            int(self.problem.intercept),
        )
        whole = Predictor(
            encoding=columns.encoding,
            centre=columns.centre,
            coefficients=own[first : first + columns.centre.size],
            intercept=float(own[0]) if first else 0.0 - columns.offset_centre,
        )
        return pruned(whole) if self.held and self.problem.spec.shrinkage.lasso_share else whole

    @property
    def per_score(self) -> Floats:
        """The matrix that turns a row's score into its influence on `parameters`."""
        return self._in_units(self.inverse)

    def influence(self) -> Floats:
        return self.problem.objective.scores(self.at, self.point) @ self.per_score

    def model_covariance(self) -> Floats:
        return self._in_units(self.per_score.T)

    def _in_units(self, matrix: Floats) -> Floats:
        jacobian = self.problem.natural(self.at)[1]
        return (matrix if jacobian is None else matrix @ jacobian.T) / self.problem.units[1]
