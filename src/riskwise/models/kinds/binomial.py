"""Direct binomial regression of the risk at one horizon, or at each of several.

It solves Σ x (Y/G(T-) - risk(x)) = 0, where Y marks the event by the horizon and G is the chance
of being uncensored, given the covariates where it depends on them. An effect that is held constant
sums its equation over the horizons.

Sources: Scheike, Zhang and Gerds (2008), Biometrika 95:205-220; Fine (2001), Biostatistics 2:85-97.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.formulas.encoding import Encoding
from riskwise.data.formulas.formula import parse_formula
from riskwise.data.table import Table
from riskwise.errors import DataError, Undefined
from riskwise.inference.arrays import Floats, Ints, standard_errors, weighted_products
from riskwise.inference.links import LINKS
from riskwise.models.base import (
    CASE_COHORT,
    INTERCEPT,
    SAMPLED,
    Fit,
    Fittable,
    Label,
    Spec,
    labels_of,
)
from riskwise.models.censoring_terms import TESTED, declared_covariates, detected
from riskwise.models.predictor import Predictor, Regressors, naming_columns, regressors
from riskwise.models.risks import Risks, Span
from riskwise.outcomes.censoring import GroupedCensoring
from riskwise.outcomes.dropout import Dropout
from riskwise.outcomes.outcome import Censored, censored_by, outcome_at
from riskwise.solvers.newton import NoMaximum, Point, maximise
from riskwise.specs import listed

Link = Literal["logit", "cloglog"]


@dataclass(frozen=True, eq=False, kw_only=True)
class BinomialModel(Fittable):
    title = "Direct binomial regression"
    citation = "Scheike et al. 2008"
    needs = frozenset({"formula", "time", "horizon"})
    supports = SAMPLED | CASE_COHORT | {"link", "censoring", "constant", "offset()"}

    link: Link
    horizons: tuple[float, ...]
    predictors: tuple[Predictor, ...]  # one for each horizon
    covariances: tuple[Floats, ...]  # of each one's intercept, then its coefficients

    @property
    def encodings(self) -> tuple[Encoding, ...]:
        return (self.predictors[0].encoding,)

    def curve_times(self, start: float, end: float) -> Floats:
        return np.array([horizon for horizon in self.horizons if horizon <= end])

    def risks(self, table: Table, span: Span, *, se: bool = True) -> Risks:
        end = span.bounds()[1]
        if not (fitted := np.isin(end, self.horizons)).all():
            raise Undefined(
                f"This binomial model gives no risk at {end[fitted.argmin()]:g}: it was fitted for "
                f"--horizon {', '.join(f'{h:.15g}' for h in self.horizons)} only. Fit it again "
                "with that horizon."
            )
        eta, error = np.zeros((2, end.size))
        for index, horizon in enumerate(self.horizons):
            if (rows := end == horizon).any():
                x, eta[rows] = self.predictors[index].terms(table.take(rows))
                if se:
                    gradient = np.column_stack([np.ones(len(x)), x])
                    error[rows] = standard_errors(gradient, self.covariances[index])
        risk = LINKS[self.link].risk(eta)
        if not se:
            return Risks(risk)
        if self.link == "logit":
            return Risks.from_logit(eta, error)
        return Risks.with_se(risk, LINKS[self.link].slope(risk) * error)

    @classmethod
    def fit(cls, cohort: Cohort, spec: Spec, *, quick: bool = False) -> Fit:
        link, weight = spec.options.get("link", "logit"), cohort.design.weight
        columns = regressors(spec.formula, cohort)
        x, (outcomes, dropouts) = columns.with_intercept(), _outcomes(cohort, spec, columns)
        labels, places = _parameters(columns.encoding, spec)
        responses = [outcome.case * outcome.censoring.inverse for outcome in outcomes]
        equations = _Equations(link, x, columns.offset, weight, responses, places)
        start = np.zeros(len(labels))
        start[places[:, 0]] = np.log([np.average(y, weights=weight) for y in responses])
        with naming_columns([label.name for label in labels]):
            found, point = maximise(equations, start)
        predictors = tuple(columns.predictor(found[own[1:]], found[own[0]]) for own in places)

        def model(covariances: tuple[Floats, ...]) -> BinomialModel:
            return cls(
                clock="study",
                causes=cohort.events.causes,
                link=link,
                horizons=spec.horizons,
                predictors=predictors,
                covariances=covariances,
            )

        if quick:
            return Fit(model=model(()))

        scale, uncentre = np.ones(found.size), np.eye(found.size)
        scale[places[:, 1:]] = columns.scale
        uncentre[places[:, :1], places[:, 1:]] = -columns.centre
        centred = found / scale
        centred[places[:, 0]] = [predictor.intercept for predictor in predictors]
        solved = np.linalg.inv(point.information) / scale
        covariance = cohort.design.covariance(equations.influence(found, outcomes) @ solved)
        return Fit(
            model=model(tuple(covariance[np.ix_(own, own)] for own in places)),
            labels=labels,
            coefficients=uncentre @ centred,
            covariance=uncentre @ covariance @ uncentre.T,
            ratio="odds_ratio" if link == "logit" else "subdistribution_hazard_ratio",
            notes=tuple(dropout.note(horizon) for horizon, dropout in dropouts.items()),
            methods=()
            if "censoring" in spec.options
            else tuple(_weights_used(spec, dropouts, outcomes)),
        )

    @classmethod
    def methods(cls, spec: Spec) -> Iterator[str]:
        link, censoring = spec.options.get("link", "logit"), spec.censoring
        if "censoring" not in spec.options:
            yield f"The link was {link}. {TESTED}"
            return
        weights = f"a Cox model on `{censoring.text}`" if censoring.terms else "Kaplan-Meier"
        yield f"The link was {link}, with censoring weights from {weights}."


def _weights_used(
    spec: Spec, dropouts: dict[float, Dropout], outcomes: Sequence[Censored]
) -> Iterator[str]:
    for horizon, outcome in zip(spec.horizons, outcomes, strict=True):
        source = "the Kaplan-Meier curve"
        if dropout := dropouts.get(horizon):
            source = f"a lightly penalised Cox model, in up to three periods, on {dropout.words}"
        if isinstance(outcome.censoring, GroupedCensoring):
            source = f"Kaplan-Meier curves within groups formed by {source}"
        yield f"At {horizon:g}, censoring weights came from {source}."


@dataclass(frozen=True, eq=False)
class _Equations:
    """The estimating equations, as the gradient of a concave objective."""

    link: Link
    x: Floats
    offset: Floats | None
    weight: Floats
    responses: Sequence[Floats]  # Y/G(T-) at each horizon
    places: Ints  # horizons × columns of x: which parameter multiplies the column

    def __call__(self, parameters: Floats) -> Point:
        size = parameters.size
        value, score, information = 0.0, np.zeros(size), np.zeros((size, size))
        for response, own in zip(self.responses, self.places, strict=True):
            eta = self._eta(parameters[own])
            risk = LINKS[self.link].risk(eta)
            slope = LINKS[self.link].slope(risk)
            value += float(self.weight @ (response * eta - _integral(self.link, eta)))
            score[own] += (self.weight * (response - risk)) @ self.x
            information[np.ix_(own, own)] += weighted_products(self.x, self.weight * slope)
        return Point(value, score, information)

    def influence(self, parameters: Floats, outcomes: Sequence[Censored]) -> Floats:
        """Each row's influence on the equations, directly and through G."""
        influence = np.zeros((self.weight.size, parameters.size), order="F")
        for response, own, outcome in zip(self.responses, self.places, outcomes, strict=True):
            seen = self.weight * response
            residual = seen - self.weight * LINKS[self.link].risk(self._eta(parameters[own]))
            for place, x in zip(own, self.x.T, strict=True):
                influence[:, place] += residual * x + outcome.censoring.share(seen * x)
        return influence

    def _eta(self, coefficients: Floats) -> Floats:
        return self.x @ coefficients + (0 if self.offset is None else self.offset)


def _integral(link: Link, eta: Floats) -> Floats:
    """The integral of the risk over η, up to a constant."""
    if link == "logit":
        return np.logaddexp(0, eta)
    from scipy.special import exp1

    eta = np.maximum(eta, -40)
    return eta + exp1(np.exp(np.minimum(eta, 6)))


def _parameters(encoding: Encoding, spec: Spec) -> tuple[tuple[Label, ...], Ints]:
    """The parameters, and which of them multiplies each column at each horizon."""
    constant = {
        t for text in listed(spec.options.get("constant")) for t in parse_formula(text).terms
    }
    for term in sorted(constant - set(encoding.term_of)):
        terms = ", ".join(dict.fromkeys(encoding.term_of))
        raise DataError(f"--constant {term!r} is not a term of the formula, which has: {terms}.")
    several = len(spec.horizons) > 1
    if constant and not several:
        raise DataError("--constant holds an effect the same across horizons, so give several.")
    labels: dict[Label, int] = {}

    def place(label: Label, horizon: float) -> int:
        varies = several and label.term not in constant
        return labels.setdefault(label._replace(horizon=horizon if varies else None), len(labels))

    columns = (INTERCEPT, *labels_of(encoding))
    places = np.array([[place(label, horizon) for label in columns] for horizon in spec.horizons])
    return tuple(labels), places


def _outcomes(
    cohort: Cohort, spec: Spec, columns: Regressors
) -> tuple[list[Censored], dict[float, Dropout]]:
    """The outcome at each horizon, and by horizon any dependent censoring that was detected."""
    events, design = cohort.events, cohort.design
    formula, covariates = spec.censoring, declared_covariates(cohort, spec)
    outcomes, dropouts = [], {}
    for horizon in spec.horizons:
        outcome = outcome_at(horizon, events, design)
        assert isinstance(outcome, Censored)
        if not outcome.reaches_horizon:
            raise Undefined(f"--horizon {horizon:g} is beyond everyone's follow-up.")
        if not outcome.case.any():
            raise Undefined(f"Nobody has event {events.causes[0]} by --horizon {horizon:g}.")
        timeline = outcome.timeline
        if "censoring" not in spec.options and (dropout := detected(timeline, cohort, columns)):
            dropouts[horizon] = dropout
            outcome = Censored(timeline, design, dropout.censoring(timeline, design))
        try:
            outcome = outcome if covariates is None else censored_by(outcome, covariates)
        except NoMaximum as error:
            raise Undefined(
                f"--censoring {formula.text!r} has no finite solution: some people are always or "
                "never censored. Use fewer terms, or merge rare categories."
            ) from error
        assert isinstance(outcome, Censored)
        outcomes.append(outcome)
    return outcomes, dropouts
