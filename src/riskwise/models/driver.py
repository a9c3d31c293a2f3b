"""The one way in which a regression is fitted.

A kind poses a `Problem` for each cause, and builds its model from the solutions. The driver
standardises the columns, solves under any penalty or selection, names a failure's cause, chooses
the variance and restores units.
"""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, Self

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.inference.arrays import Floats, block_diagonal
from riskwise.inference.links import LinkName
from riskwise.inference.policy import Statistic
from riskwise.models.base import Direct
from riskwise.models.equation import Equation, Part
from riskwise.models.fittable import Fit, Fittable, Label
from riskwise.models.predictor import Predictor
from riskwise.models.problem import P, Problem, Solution
from riskwise.models.regressors import each_cause
from riskwise.models.shrinkage import methods
from riskwise.models.shrinkage.penalties import penalised
from riskwise.models.shrinkage.selection import selected
from riskwise.models.shrinkage.spec import PANEL, Shrinkage
from riskwise.models.spec import ModelSpec


@dataclass(frozen=True, eq=False)
class Solved(Generic[P]):
    """Every cause's solution, that of interest first."""

    cohort: Cohort
    spec: ModelSpec
    solutions: Sequence[Solution[P]]
    model_based: bool  # the objective is a likelihood, and the design lets its theory hold

    @property
    def shrinkage(self) -> tuple[Shrinkage, ...]:
        return tuple(one.shrinkage for one in self.solutions if one.shrinkage)

    @property
    def has_intervals(self) -> bool:
        return all(one.allows_intervals for one in self.shrinkage)

    def covariance(self, also: Iterable[Floats] = ()) -> Floats | None:
        """Of each cause's parameters. A sandwich goes on to whatever has the influence `also`."""
        if not self.has_intervals:
            return None
        if self.model_based:
            return block_diagonal([one.model_covariance() for one in self.solutions])
        parts = [*(one.influence() for one in self.solutions), *also]
        return self.cohort.design.covariance(np.column_stack(parts) if parts[1:] else parts[0])

    def panel_effects(self) -> Iterator[Statistic]:
        """Where shrunken columns are too many to list, the effect of one SD of each."""
        for one in () if self.has_intervals else self.solutions:
            columns, cause = one.problem.columns, one.problem.cause.label
            if columns.centre.size > PANEL:
                effects = np.where(one.coefficients == 0, 0, one.problem.spread) * one.coefficients
                for place in np.flatnonzero(effects):
                    keys = {"term": columns.encoding.names[place], "cause": cause}
                    yield Statistic("standardised_coefficient", keys, float(effects[place]))

    def fit(self, model: "Regression", covariance: Floats | None, **more: Any) -> Fit:
        """The coefficients of uncentred columns, with their part of `covariance`."""
        labels = [label for one in self.solutions for label in one.problem.labels]
        centres = np.concatenate([one.problem.units[0] for one in self.solutions])
        values = np.concatenate([one.parameters for one in self.solutions])
        kept = np.flatnonzero([bool(label.term) for label in labels])  # a shape has no term
        if covariance is not None:
            covariance = covariance[: values.size, : values.size].copy()
        for place, label in enumerate(labels):
            if label.name == "intercept":
                shift = centres * [_goes_with(label, other) for other in labels]
                values[place] -= shift @ values
                if covariance is not None:
                    covariance[place] -= shift @ covariance
                    covariance[:, place] -= covariance @ shift
        likelihood = sum(one.point.value + one.problem.constant for one in self.solutions)
        greatest = self.has_intervals and not any(one.firth for one in self.solutions)
        return Fit(
            model=model,
            labels=tuple(labels[place] for place in kept),
            coefficients=values[kept],
            covariance=np.zeros((0, 0)) if covariance is None else covariance[np.ix_(kept, kept)],
            has_intervals=covariance is not None,
            unshrunk=self._unshrunk_errors(model) if covariance is None else {},
            profiles={label: found for one in self.solutions for label, found in _profiles(one)},
            model_based=self.model_based,
            ratio=model.ratio,
            log_likelihood=float(likelihood) if self.model_based and greatest else None,
            **more,
        )

    def _unshrunk_errors(self, model: "Regression") -> dict[Label, float]:
        """Fractions of people are stacked imputations, whose errors would take those as known."""
        plain = [one for one in self.solutions if one.shrinkage and one.shrinkage.allows_intervals]
        if not plain or (self.cohort.design.sampled % 1).any():
            return {}
        alone = replace(self, solutions=plain)
        fit = alone.fit(model, alone.covariance())
        return dict(zip(fit.labels, np.sqrt(fit.covariance.diagonal()).tolist(), strict=True))


def _profiles(solution: Solution[Any]) -> Iterator[tuple[Label, tuple[float, float, float]]]:
    problem, firth = solution.problem, solution.firth
    for place in range(int(problem.intercept), solution.at.size) if firth else ():
        assert firth is not None
        with problem.naming_failure():
            lower, upper = (float(end / problem.units[1, place]) for end in firth.limits(place))
            yield problem.labels[place], (lower, upper, firth.chi_square(place))


def _goes_with(intercept: Label, other: Label) -> bool:
    return other.cause == intercept.cause and other.horizon in (None, intercept.horizon)


@dataclass(frozen=True, eq=False, kw_only=True)
class Regression(Fittable):
    """A kind whose coefficients maximise a concave objective."""

    problem: ClassVar[type[Problem]]
    is_likelihood: ClassVar[bool] = True  # or else the objective only gives estimating equations

    shrinkage: tuple[Shrinkage, ...] = ()  # for each cause, unless the fit was a plain one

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
        solved = cls._solve(cohort, spec)
        return replace(cls.build(solved), shrinkage=solved.shrinkage)

    @classmethod
    def infer(cls, cohort: Cohort, spec: ModelSpec) -> Fit:
        solved = cls._solve(cohort, spec)
        fit, done = cls.report(solved), solved.shrinkage
        assert isinstance(fit.model, Regression)
        by_design = not solved.solutions[0].problem.is_like_likelihood
        ran = methods.sentences(
            spec.shrinkage, done, likelihood=fit.model_based, by_design=by_design
        )
        return replace(
            fit,
            model=replace(fit.model, shrinkage=done),
            statistics=(*fit.statistics, *methods.statistics(done), *solved.panel_effects()),
            notes=(*fit.notes, *methods.notes(done)),
            methods=(*fit.methods, *ran),
        )

    @classmethod
    def _solve(cls, cohort: Cohort, spec: ModelSpec) -> Solved[Any]:
        solve = selected if spec.shrinkage.select else penalised
        solutions = [solve(cls.problem(cohort, spec, cause)) for cause in each_cause(cohort, spec)]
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
    def covariance_of(cls, solved: Solved[Any]) -> Floats | None:
        return solved.covariance()
