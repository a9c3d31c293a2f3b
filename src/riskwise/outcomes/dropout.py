"""Whether censoring depends on a model's predictors, and the model of censoring if it does.

Score tests ask about all the predictors, and about a spline in the risk that they predict, which
keeps its power when they are many. Both are repeated for early follow-up alone, since a study's
closing censors many people alike and so hides the few who dropped out.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from riskwise.inference.arrays import (
    Floats,
    Ints,
    dense_ranks,
    independent_columns,
    quantiles,
    sum_by,
    weighted_products,
)
from riskwise.inference.design import Design
from riskwise.inference.intervals import chi_square_p
from riskwise.inference.splines import knot_levels, spline_basis
from riskwise.outcomes.censoring import (
    GroupedCensoring,
    KaplanMeierCensoring,
    censored_within,
    censoring_residuals,
    dependence_p,
)
from riskwise.outcomes.cox_censoring import CoxCensoring
from riskwise.outcomes.events import CAUSE, CENSORED
from riskwise.outcomes.outcome import Censored, Outcome
from riskwise.outcomes.timeline import Timeline, by_slot, later, ratio

LEVEL = 0.05  # of all the tests together. A needless adjustment costs less than a missed one
_FEWEST_CENSORED = 10
_PER_TERM = 10  # censored people for each coefficient of censoring, in each period
_MOST_PERIODS = 3
_MOST_GROUPS = 50
_PER_GROUP = 25  # the fewest people, on average, for a Kaplan-Meier curve of their own


@dataclass(frozen=True, eq=False)
class Dropout:
    """The covariates on which censoring depends."""

    covariates: Floats
    words: str  # the same, for a report

    def note(self, horizon: float | None = None) -> str:
        before = "" if horizon is None else f" before {horizon:g}"
        return (
            f"Censoring{before} depends on the predictors, so the fit's weights allow for that. "
            "--censoring 1 gives the unadjusted fit."
        )

    def censoring(self, timeline: Timeline, design: Design) -> CoxCensoring | GroupedCensoring:
        """The Cox model, unless it gives someone over √n times any Kaplan-Meier weight.

        It then thought a survivor certain to leave, who could outweigh the whole sample. With a
        curve for each group instead, nobody stands for more than their own group.
        """
        cox, plain = self._cox(timeline, design), KaplanMeierCensoring(timeline, design.weight)
        if cox.inverse.max() <= np.sqrt(design.sampled.sum()) * plain.inverse.max():
            return cox
        return GroupedCensoring(timeline, design.weight, self.groups(timeline, design, cox))

    def _cox(self, timeline: Timeline, design: Design) -> CoxCensoring:
        """The covariates' effects may differ between periods, where enough are censored.

        The penalty is worth one person, and keeps the fit finite if some never drop out.
        """
        x = independent_columns(self.covariates, design.weight)
        starts = _period_starts(timeline, design, _PER_TERM * max(x.shape[1], 3))
        person = float(design.weight.sum() / design.sampled.sum())
        return CoxCensoring(timeline, design, x, starts=starts, ridge=person)

    def groups(self, timeline: Timeline, design: Design, cox: CoxCensoring | None = None) -> Ints:
        """Each row's group, among people who are about equally likely to be censored.

        Censoring counts for as much as the share of the cases that come after it. The groups
        narrow as the sample grows, so that the bias within them stays well below the noise.
        """
        weight, people = design.weight, float(design.sampled.sum())
        to_come = 1 - _cases_so_far(timeline, design)
        score = np.log((cox or self._cox(timeline, design)).weighted_hazard(to_come) + 1e-300)
        distinct, rank = dense_ranks(score.round(9))
        most = int(np.clip(min(np.cbrt(people), people / _PER_GROUP), 2, _MOST_GROUPS))
        if distinct.size <= most:
            return rank
        # Even in a blend of people and score, or the groups in the tails would be far too wide.
        share = sum_by(rank, weight, 0) / weight.sum()
        tail = min(_PER_GROUP / people, 0.1)
        low, high = quantiles(score, weight, [tail, 1 - tail])
        along = np.interp(distinct, [low, high], [0, 1])
        progress = (np.cumsum(share) - share / 2 + along) / 2
        return dense_ranks(np.floor(progress * most + 1e-9).clip(max=most - 1))[1][rank]


def detect_dropout(timeline: Timeline, design: Design, predictors: Floats) -> Dropout | None:
    """What censoring before the horizon depends on, if it clearly depends on `predictors`."""
    censored = timeline.tabulate(design.sampled)[:-1, CENSORED]
    if censored.sum() < _FEWEST_CENSORED or not predictors.shape[1]:
        return None
    x, weight = predictors - predictors[0], design.weight
    risk = _risk_score(timeline, weight, x)
    curve = _spline(risk, weight, 3)
    halfway = int(np.searchsorted(_cases_so_far(timeline, design), 0.5 - 1e-9)) + 1
    windows = [timeline]
    if _FEWEST_CENSORED <= censored[:halfway].sum() < censored.sum():
        windows.append(censored_within(timeline, 0, halfway))
    level = LEVEL / (2 * len(windows))
    tests = (_dependence(window, design, (curve, x), level) for window in windows)
    on_risk, on_predictors = np.any([list(found) for found in tests], axis=0)
    if not (on_risk or on_predictors):
        return None
    curve = _spline(risk, weight, int(np.clip(np.log(censored.sum()) - 1, 2, 5)))
    if on_predictors or censored.sum() >= _PER_TERM * x.shape[1]:
        return Dropout(np.hstack([x, curve]), "the predictors and a score of the risk")
    return Dropout(curve, "a score of the risk")


def allowing_for_dropout(outcome: Outcome, predictors: Floats) -> Outcome:
    """The outcome with weights that allow for `predictors`, if censoring depends on them."""
    if not isinstance(outcome, Censored):
        return outcome
    timeline, design = outcome.timeline, outcome.design
    found = detect_dropout(timeline, design, predictors)
    return Censored(timeline, design, found.censoring(timeline, design)) if found else outcome


def _dependence(
    timeline: Timeline, design: Design, sets: tuple[Floats, ...], level: float
) -> Iterator[bool]:
    """For each set of columns, whether both the model-based and the robust score test reject.

    The first is cheap, but blind to clusters and weights. The second errs with rare categories.
    """
    residual, variance = censoring_residuals(timeline, design.weight)
    weight = design.weight * (design.sampled.sum() / design.weight.sum())
    for columns in sets:
        _, statistic, df = _first_step(columns, weight * residual, weight * variance)
        yield (
            statistic > df + 2 * np.sqrt(2 * df)  # or p is too large to be worth working out
            and chi_square_p(statistic, df) < level
            and dependence_p(timeline, design, columns.T) < level
        )


def _first_step(x: Floats, residual: Floats, variance: Floats) -> tuple[Floats, float, int]:
    """Newton's first step in a Poisson regression on x; the score statistic; and its df."""
    total, score = variance @ x, residual @ x
    information = weighted_products(x, variance)
    size = np.sqrt(np.diag(information))
    size[size == 0] = np.inf
    information -= np.outer(total, total) / max(variance.sum(), 1e-300)
    curvature, axes = np.linalg.eigh(information / np.outer(size, size))
    kept = curvature > 1e-9
    axes = axes[:, kept] / size[:, None]
    step = axes @ (score @ axes / curvature[kept])
    return step, float(step @ score), int(kept.sum())


def _risk_score(timeline: Timeline, weight: Floats, x: Floats) -> Floats:
    """A linear predictor of the event's own hazard.

    Censoring cannot bias that hazard. A score fitted with censoring weights would instead learn
    who was censored, and the test would then find what it had put there.
    """
    table = timeline.tabulate(weight)
    hazard = np.cumsum(ratio(table[:, CAUSE], later(table) + by_slot(table)))
    expected = weight * hazard[timeline.slot]
    return x @ _first_step(x, weight * (timeline.kind == CAUSE) - expected, expected)[0]


def _spline(score: Floats, weight: Floats, knots: int) -> Floats:
    return spline_basis(score, np.unique(quantiles(score, weight, knot_levels(knots))))


def _cases_so_far(timeline: Timeline, design: Design) -> Floats:
    """The share of the cases that have come by the end of each slot."""
    cases = np.cumsum(timeline.tabulate(design.weight)[:, CAUSE])
    return cases / max(cases[-1], 1e-300)


def _period_starts(timeline: Timeline, design: Design, fewest: float) -> list[int]:
    """The first slots of periods with equal shares of the cases, and `fewest` censored in each."""
    censored = np.append(0, np.cumsum(timeline.tabulate(design.sampled)[:-1, CENSORED]))
    shares = np.arange(1, _MOST_PERIODS) / _MOST_PERIODS - 1e-9
    starts = [0]
    for slot in np.searchsorted(_cases_so_far(timeline, design), shares).clip(0, censored.size - 1):
        if censored[starts[-1]] + fewest <= censored[slot] <= censored[-1] - fewest:
            starts.append(int(slot))
    return starts
