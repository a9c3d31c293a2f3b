"""Direct binomial regression of the risk at one horizon, or at each of several.

It solves Σ x (Y/G(T-) - risk(x)) = 0, where Y marks the event by the horizon and G is the chance
of being uncensored, given the covariates where it depends on them. An effect that is held constant
sums its equation over the horizons.

Sources: Scheike, Zhang and Gerds (2008), Biometrika 95:205-220; Fine (2001), Biostatistics 2:85-97.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Annotated, Literal, Self

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.formulas.formula import parse_formula
from riskwise.errors import DataError, Undefined
from riskwise.inference.arrays import Bools, Floats, Ints, weighted_products
from riskwise.inference.links import LINKS
from riskwise.models.base import Direct
from riskwise.models.censoring_terms import TESTED, declared_covariates, detected
from riskwise.models.driver import Regression, Solved
from riskwise.models.equation import Equation, Part
from riskwise.models.fittable import Fit, Label, Takes
from riskwise.models.predictor import Predictor
from riskwise.models.problem import Problem
from riskwise.models.regressors import CauseData, Regressors, with_intercept
from riskwise.models.shrinkage.spec import PENALTIES
from riskwise.models.spec import CensoringFlags, ModelSpec
from riskwise.outcomes.censoring import GroupedCensoring
from riskwise.outcomes.dropout import Dropout
from riskwise.outcomes.outcome import Censored, censored_by, outcome_at
from riskwise.solvers.losses import BinaryLoss, risk_integral
from riskwise.solvers.newton import NoMaximum, Objective, Point
from riskwise.specs import each

Link = Literal["logit", "cloglog"]


@dataclass(frozen=True, kw_only=True)
class BinomialFlags(CensoringFlags):
    link: Link = "logit"
    constant: Annotated[tuple[str, ...], each()] = ()


class _Binomial(Problem):
    intercept = True
    is_like_likelihood = False

    def __init__(self, cohort: Cohort, spec: ModelSpec, cause: CauseData) -> None:
        super().__init__(cohort, spec, cause)
        self.link = spec.own(BinomialFlags).link
        self.outcomes, self.dropouts = _outcomes(cohort, spec, self.columns)
        self.labels, self.places = _parameters(self.labels, spec)

    def pose(self, x: Floats, offset: Floats | None) -> "_Equations":
        places = self.places[:, : x.shape[1] + 1]  # other columns are posed only at one horizon
        return _Equations(self.link, with_intercept(x), offset, self.weight, self.outcomes, places)

    def loss(self, training: Bools) -> BinaryLoss:
        (response,) = self.pose(self.columns.x[:, :0], None).responses
        return BinaryLoss(response, self.link, self.weight, training)


@dataclass(frozen=True, eq=False, kw_only=True)
class BinomialModel(Direct, Regression):
    kind = "binomial"
    title = "Direct binomial regression"
    citation = "Scheike et al. 2008"
    takes = Takes(horizon="needed", offsets=True, penalties=PENALTIES)
    flags = BinomialFlags
    problem = _Binomial
    is_likelihood = False
    only_at = "it was fitted for --horizon {} only. Fit it again with that horizon"

    link: Link
    horizons: tuple[float, ...]
    predictors: tuple[Predictor, ...]  # one for each horizon
    covariances: tuple[Floats, ...] = ()  # of each one's intercept, then its coefficients

    @property
    def ratio(self) -> str:
        return "odds_ratio" if self.link == "logit" else "subdistribution_hazard_ratio"

    def equation(self) -> Equation:
        covariances = self.covariances or repeat(None)
        parts = tuple(map(Part, self.predictors, covariances, self.horizons))
        return Equation(self.link, (parts,), self.ratio)

    @classmethod
    def build(cls, solved: Solved[_Binomial]) -> Self:
        (one,), spec = solved.solutions, solved.spec
        predictors, link = (
            tuple(map(one.predictor, one.problem.places)),
            spec.own(BinomialFlags).link,
        )
        return cls.fitted_to(
            solved.cohort, link=link, horizons=spec.horizons, predictors=predictors
        )

    @classmethod
    def report(cls, solved: Solved[_Binomial]) -> Fit:
        problem, spec, covariance = solved.solutions[0].problem, solved.spec, solved.covariance()
        covariances = (
            ()
            if covariance is None
            else tuple(covariance[np.ix_(own, own)] for own in problem.places)
        )
        weights = _weights_used(spec, problem.dropouts, problem.outcomes)
        return solved.fit(
            replace(cls.build(solved), covariances=covariances),
            covariance,
            notes=tuple(dropout.note(horizon) for horizon, dropout in problem.dropouts.items()),
            methods=() if spec.censoring else tuple(weights),
        )

    @classmethod
    def why_not_shrunk(cls, spec: ModelSpec) -> str | None:
        return "a binomial model takes that at one --horizon only" if spec.horizons[1:] else None

    @classmethod
    def methods(cls, spec: ModelSpec) -> Iterator[str]:
        link, censoring = spec.own(BinomialFlags).link, spec.censoring
        if censoring is None:
            yield f"The link was {link}. {TESTED}"
            return
        weights = f"a Cox model on `{censoring.text}`" if censoring.terms else "Kaplan-Meier"
        yield f"The link was {link}, with censoring weights from {weights}."


def _weights_used(
    spec: ModelSpec, dropouts: dict[float, Dropout], outcomes: Sequence[Censored]
) -> Iterator[str]:
    for horizon, outcome in zip(spec.horizons, outcomes, strict=True):
        source = "the Kaplan-Meier curve"
        if dropout := dropouts.get(horizon):
            source = f"a lightly penalised Cox model, in up to three periods, on {dropout.words}"
        if isinstance(outcome.censoring, GroupedCensoring):
            groups = f"groups formed by {source}" if dropout else "landmarks"
            source = f"Kaplan-Meier curves within {groups}"
        yield f"At {horizon:g}, censoring weights came from {source}."


@dataclass(eq=False)
class _Equations(Objective):
    """The estimating equations, as the gradient of a concave objective."""

    link: Link
    x: Floats
    offset: Floats | None
    weight: Floats
    outcomes: Sequence[Censored]  # at each horizon
    places: Ints  # horizons × columns of x: which parameter multiplies the column

    def __post_init__(self) -> None:
        self.responses = [one.case * one.censoring.inverse for one in self.outcomes]  # Y/G(T-)

    def start(self) -> Floats:
        start = np.zeros(self.places.max() + 1)
        start[self.places[:, 0]] = np.log(np.average(self.responses, 1, self.weight))
        return start

    def __call__(self, parameters: Floats) -> Point:
        size = parameters.size
        value, score, information = 0.0, np.zeros(size), np.zeros((size, size))
        for response, own in zip(self.responses, self.places, strict=True):
            eta = self._eta(parameters[own])
            risk = LINKS[self.link].risk(eta)
            slope = LINKS[self.link].slope(risk)
            value += float(self.weight @ (response * eta - risk_integral(self.link, eta)))
            score[own] += (self.weight * (response - risk)) @ self.x
            information[np.ix_(own, own)] += weighted_products(self.x, self.weight * slope)
        return Point(value, score, information)

    def scores(self, at: Floats, point: Point) -> Floats:
        """Each row's influence on the equations, directly and through G."""
        influence = np.zeros((self.weight.size, at.size), order="F")
        for response, own, outcome in zip(self.responses, self.places, self.outcomes, strict=True):
            seen = self.weight * response
            residual = seen - self.weight * LINKS[self.link].risk(self._eta(at[own]))
            for place, x in zip(own, self.x.T, strict=True):
                influence[:, place] += residual * x + outcome.censoring.share(seen * x)
        return influence

    def _eta(self, coefficients: Floats) -> Floats:
        return self.x @ coefficients + (0 if self.offset is None else self.offset)


def _parameters(columns: Sequence[Label], spec: ModelSpec) -> tuple[tuple[Label, ...], Ints]:
    """The parameters, and which of them multiplies each column at each horizon."""
    constant = {t for text in spec.own(BinomialFlags).constant for t in parse_formula(text).terms}
    known = dict.fromkeys(label.term for label in columns[1:])
    for term in sorted(constant - known.keys()):
        terms = ", ".join(known)
        raise DataError(f"--constant {term!r} is not a term of the formula, which has: {terms}.")
    several = len(spec.horizons) > 1
    if constant and not several:
        raise DataError("--constant holds an effect the same across horizons, so give several.")
    labels: dict[Label, int] = {}

    def place(label: Label, horizon: float) -> int:
        varies = several and label.term not in constant
        return labels.setdefault(label._replace(horizon=horizon if varies else None), len(labels))

    places = np.array([[place(label, horizon) for label in columns] for horizon in spec.horizons])
    return tuple(labels), places


def _outcomes(
    cohort: Cohort, spec: ModelSpec, columns: Regressors
) -> tuple[list[Censored], dict[float, Dropout]]:
    """The outcome at each horizon, and by horizon any dependent censoring that was detected."""
    events, design = cohort.events, cohort.design
    covariates = declared_covariates(cohort, spec)
    outcomes, dropouts = [], {}
    for horizon in spec.horizons:
        outcome = outcome_at(horizon, events, design)
        assert isinstance(outcome, Censored)
        if not outcome.reaches_horizon:
            raise Undefined(f"--horizon {horizon:g} is beyond everyone's follow-up.")
        if not outcome.case.any():
            raise Undefined(f"Nobody has event {events.causes[0]} by --horizon {horizon:g}.")
        timeline = outcome.timeline
        if not spec.censoring and (dropout := detected(timeline, cohort, spec, columns)):
            dropouts[horizon] = replace(dropout, covariates=np.zeros(0))  # for its words
            outcome = Censored(timeline, design, dropout.censoring(timeline, design))
        try:
            outcome = outcome if covariates is None else censored_by(outcome, covariates)
        except NoMaximum as error:
            raise Undefined(
                f"--censoring {spec.own(BinomialFlags).censoring!r} has no finite solution: some "
                "people are always or never censored. Use fewer terms, or merge rare categories."
            ) from error
        assert isinstance(outcome, Censored)
        outcomes.append(outcome)
    return outcomes, dropouts
