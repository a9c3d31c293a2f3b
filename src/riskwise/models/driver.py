"""The one way in which a regression is fitted.

A kind poses a `Problem` for each cause, and builds its model from the solutions. The driver
standardises the columns, solves, names a failure's cause, chooses the variance and restores units.
"""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.inference.arrays import Floats, Ints, block_diagonal
from riskwise.inference.links import LinkName
from riskwise.models.base import Direct
from riskwise.models.equation import Equation, Part
from riskwise.models.fittable import Fit, Fittable, Label, labels_of
from riskwise.models.predictor import Predictor
from riskwise.models.regressors import CauseData, each_cause, naming_columns
from riskwise.models.spec import ModelSpec
from riskwise.solvers.newton import Objective, Point


class Problem:
    """One cause's regression on standardised columns. A subclass sets its `objective`."""

    intercept: ClassVar[bool] = False  # whether the first parameter is one
    objective: Objective
    constant = 0.0  # that makes the objective the log-likelihood of the data in their own units

    def __init__(self, cohort: Cohort, spec: ModelSpec, cause: CauseData) -> None:
        self.cause, self.columns = cause, cause.columns
        self.labels = labels_of(cause.columns.encoding, cause.label, intercept=self.intercept)

    def natural(self, solved: Floats) -> tuple[Floats, Floats | None]:
        """The model's parameters from the objective's, and their Jacobian unless it is I."""
        return solved, None

    @cached_property
    def units(self) -> Floats:
        """The centre and the scale of the column that each parameter multiplies."""
        columns = self.columns
        known = dict(zip(columns.encoding.names, np.c_[columns.centre, columns.scale], strict=True))
        return np.reshape([known.get(label.name, (0.0, 1.0)) for label in self.labels], (-1, 2)).T


P = TypeVar("P", bound=Problem)


@dataclass(frozen=True, eq=False)
class Solution(Generic[P]):
    """A problem's maximum. What it gives out is for centred columns in the user's units."""

    problem: P
    at: Floats  # the objective's own parameters
    point: Point
    inverse: Floats  # of the information there

    @classmethod
    def of(cls, problem: P) -> Self:
        with naming_columns([label.name for label in problem.labels], problem.cause.competing):
            at, point = problem.objective.maximum()
            return cls(problem, at, point, problem.objective.invert(point.information))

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
        return Predictor(
            encoding=columns.encoding,
            centre=columns.centre,
            coefficients=own[first : first + columns.centre.size],
            intercept=float(own[0]) if first else 0.0 - columns.offset_centre,
        )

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


@dataclass(frozen=True, eq=False)
class Solved(Generic[P]):
    """Every cause's solution, that of interest first."""

    cohort: Cohort
    spec: ModelSpec
    solutions: Sequence[Solution[P]]
    model_based: bool  # the objective is a likelihood, and the design lets its theory hold

    def covariance(self, also: Iterable[Floats] = ()) -> Floats:
        """Of each cause's parameters. A sandwich goes on to whatever has the influence `also`."""
        if self.model_based:
            return block_diagonal([one.model_covariance() for one in self.solutions])
        parts = [*(one.influence() for one in self.solutions), *also]
        return self.cohort.design.covariance(np.column_stack(parts) if parts[1:] else parts[0])

    def fit(self, model: "Regression", covariance: Floats, **more: Any) -> Fit:
        """The coefficients of uncentred columns, with their part of `covariance`."""
        labels = [label for one in self.solutions for label in one.problem.labels]
        centres = np.concatenate([one.problem.units[0] for one in self.solutions])
        values = np.concatenate([one.parameters for one in self.solutions])
        covariance = covariance[: values.size, : values.size].copy()
        for place, label in enumerate(labels):
            if label.name == "intercept":
                shift = centres * [_goes_with(label, other) for other in labels]
                values[place] -= shift @ values
                covariance[place] -= shift @ covariance
                covariance[:, place] -= covariance @ shift
        kept = np.flatnonzero([bool(label.term) for label in labels])  # a shape has no term
        likelihood = sum(one.point.value + one.problem.constant for one in self.solutions)
        return Fit(
            model=model,
            labels=tuple(labels[place] for place in kept),
            coefficients=values[kept],
            covariance=covariance[np.ix_(kept, kept)],
            model_based=self.model_based,
            ratio=model.ratio,
            log_likelihood=float(likelihood) if self.model_based else None,
            **more,
        )


def _goes_with(intercept: Label, other: Label) -> bool:
    return other.cause == intercept.cause and other.horizon in (None, intercept.horizon)


@dataclass(frozen=True, eq=False, kw_only=True)
class Regression(Fittable):
    """A kind whose coefficients maximise a concave objective."""

    problem: ClassVar[type[Problem]]
    is_likelihood: ClassVar[bool] = True  # or else the objective only gives estimating equations

    @property
    @abstractmethod
    def ratio(self) -> str:
        """The measure that exp(coefficient) is."""

    @classmethod
    @abstractmethod
    def build(cls, solved: Solved[Any]) -> Self:
        """The model, without its uncertainty."""

    @classmethod
    @abstractmethod
    def report(cls, solved: Solved[Any]) -> Fit:
        """`solved.fit` of the model with its uncertainty."""

    @classmethod
    def estimate(cls, cohort: Cohort, spec: ModelSpec) -> Self:
        return cls.build(cls._solve(cohort, spec))

    @classmethod
    def infer(cls, cohort: Cohort, spec: ModelSpec) -> Fit:
        fit = cls.report(cls._solve(cohort, spec))
        by = "maximum likelihood" if fit.model_based else "solving weighted estimating equations"
        ran = f"Coefficients were estimated by {by}, with no selection of terms and no shrinkage."
        return replace(fit, methods=(*fit.methods, ran))

    @classmethod
    def _solve(cls, cohort: Cohort, spec: ModelSpec) -> Solved[Any]:
        solutions = [Solution.of(cls.problem(cohort, spec, c)) for c in each_cause(cohort, spec)]
        return Solved(cohort, spec, solutions, cls.is_likelihood and cohort.design.has_likelihood)


@dataclass(frozen=True, eq=False, kw_only=True)
class BinaryRegression(Direct, Regression):
    """link(risk) = η, for a binary outcome. A subclass names itself and poses its problem."""

    link: ClassVar[LinkName] = "logit"

    predictor: Predictor
    covariance: Floats | None = None  # of any intercept, then the coefficients

    @property
    def ratio(self) -> str:
        return "odds_ratio" if self.link == "logit" else "hazard_ratio"

    def equation(self) -> Equation:
        return Equation(self.link, ((Part(self.predictor, self.covariance),),), self.ratio)

    @classmethod
    def build(cls, solved: Solved[Any]) -> Self:
        causes, predictor = solved.cohort.events.causes, solved.solutions[0].predictor()
        return cls(clock="none", causes=causes, predictor=predictor)

    @classmethod
    def report(cls, solved: Solved[Any]) -> Fit:
        covariance = cls.covariance_of(solved)
        model = replace(cls.build(solved), covariance=covariance)
        return solved.fit(model, covariance, notes=tuple(filter(None, [model.no_risks])))

    @classmethod
    def covariance_of(cls, solved: Solved[Any]) -> Floats:
        return solved.covariance()
