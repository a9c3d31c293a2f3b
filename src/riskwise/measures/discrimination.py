"""The ROC curve and its summaries. Censored data: cumulative cases, dynamic non-cases, IPCW."""

from functools import partial

import numpy as np

from riskwise.inference.arrays import Bins, Floats, Ints, dense_ranks, sum_by
from riskwise.inference.estimate import Estimate
from riskwise.inference.intervals import PROPORTION, SIGNED_PROPORTION, Scale, score
from riskwise.measures.calibration import require_cases_and_noncases
from riskwise.measures.catalogue import measure, per_pair
from riskwise.measures.subjects import Scored
from riskwise.outcomes.outcome import Censored
from riskwise.outcomes.timeline import ratio
from riskwise.runtime.lazy import lazy

NONCASE, CASE = 0, 1


class Roc:
    """The share of non-cases and of cases at each of the `levels` of risk, from the highest down.

    Tied risks make a sloping segment, so the area counts ties as a half.
    """

    def __init__(self, scored: Scored) -> None:
        require_cases_and_noncases(scored)
        self.outcome, self.risk, level = scored.outcome, scored.risk, scored.levels
        size = int(level.max()) + 1
        self.cell = size * self.outcome.case
        self.cell += size - 1
        self.cell -= level
        self.mass = Bins(self.cell).totals(self.outcome.known_weight, 2 * size).reshape(2, -1)
        self.totals = self.mass.sum(axis=1, keepdims=True)
        self.mass /= self.totals

    @lazy
    def reached(self) -> Floats:
        """The false- and true-positive rates when each risk and those above it are positive."""
        return np.cumsum(self.mass, axis=1)

    @lazy
    def people(self) -> list[float]:
        weight, case = self.outcome.known_weight, self.outcome.case
        return [self.outcome.design.effective_size(weight * side) for side in (~case, case)]

    def estimate(self, value: float, slopes: Floats) -> Estimate:
        """From the value's derivatives in `mass`, up to a constant on each side."""
        return self.outcome.allow_for_censoring(Estimate(float(value), self._influence(slopes)))

    def _influence(self, slopes: Floats) -> Floats:
        slopes -= np.einsum("ij,ij->i", slopes, self.mass)[:, None]
        slopes /= self.totals
        influence = slopes.ravel().take(self.cell)
        influence *= self.outcome.known_weight
        return influence

    def cut(self, side: int, rate: float) -> tuple[int, float]:
        """The place where one side reaches `rate`, and the fraction of that place that it takes.

        Where the curve runs straight up or along at this rate, the cut is at the better end.
        """
        nudge = 1e-12 if side == NONCASE else -1e-12
        place = min(int(np.searchsorted(self.reached[side], rate + nudge)), self.mass.shape[1] - 1)
        left_over = (self.reached[side, place] - rate) / self.mass[side, place]
        return place, float(np.clip(1 - left_over, 0, 1))

    def positive(self, side: int, rate: float) -> Floats:
        place, fraction = self.cut(side, rate)
        positive = np.zeros(self.mass.shape[1])
        positive[:place], positive[place] = 1, fraction
        return positive

    def other_rate(self, side: int, rate: float) -> float:
        place, fraction = self.cut(side, rate)
        return float(self.reached[1 - side, place] - (1 - fraction) * self.mass[1 - side, place])

    def point(self, side: int, rate: float) -> Estimate:
        """The other side's rate where this side's is `rate`; the cut itself is estimated."""
        edge = min(rate, 1 - rate)
        reach = edge * min(0.8, (edge * min(self.people)) ** -0.25)
        rise = self.other_rate(side, rate + reach) - self.other_rate(side, rate - reach)
        factors = np.ones((2, 1))
        # Widened where few people lie beyond the cut, as this slope is then itself uncertain.
        factors[side] = -rise / (2 * reach) * min(1 + 0.5 / (edge * self.people[side]), 2)
        influence = self._influence(factors * self.positive(side, rate))
        if side == NONCASE:
            rows, beyond = self._within_cut(rate)
            influence[rows] += factors[side] / self.totals[side] * beyond
        found = Estimate(self.other_rate(side, rate), influence)
        return self.outcome.allow_for_censoring(found).counting(self.people[1 - side])

    def _within_cut(self, rate: float) -> tuple[Ints, Floats]:
        """A level of non-cases may hold several risks. The rows of that at the cut, and how much
        more of each one's weight is positive than the level's own fraction.
        """
        place, fraction = self.cut(NONCASE, rate)
        rows = np.flatnonzero(self.cell == place)
        if rows.size < 2:
            return rows, np.zeros(rows.size)
        weight, rank = self.outcome.known_weight[rows], dense_ranks(-self.risk[rows])[1]
        mass = sum_by(rank, weight, 0)
        positive = ratio(fraction * mass.sum() - mass.cumsum() + mass, mass).clip(0, 1)
        return rows, weight * (positive[rank] - fraction)


@measure(
    "discrimination",
    PROPORTION,
    "AUC",
    "The chance that a case has a higher risk than a non-case. 0.5 is a coin toss.",
    best="higher",
    denominator=per_pair,
    needs_risks=False,
    between_people=True,
)
def auc(scored: Scored) -> Estimate:
    """With a plain binary sample, the variance is exactly that of DeLong et al. (1988)."""
    roc, design = scored.shared(Roc), scored.outcome.design
    placements: Floats = roc.mass[::-1] * -0.5
    placements += roc.reached[::-1]  # of the other side, the share above each risk
    value = placements[NONCASE] @ roc.mass[NONCASE]
    placements[CASE] *= -1
    if design.is_simple and not isinstance(scored.outcome, Censored):
        placements *= np.sqrt(roc.totals / np.maximum(roc.totals - 1, 1) * (1 - 1 / design.people))
    area = roc.estimate(value, placements)
    return area if 1e-12 < value < 1 - 1e-12 else area.counting(min(roc.people))


@measure(
    "discrimination",
    partial(Scale, 0, method=score),
    "Partial AUC up to false-positive rate",
    "That part of the area under the ROC curve. A coin toss gets half the rate squared.",
    at="fpr",
    best="higher",
    needs_risks=False,
    between_people=True,
)
def partial_auc(scored: Scored, fpr: float) -> Estimate:
    roc = scored.shared(Roc)
    positive = roc.positive(NONCASE, fpr)
    ends = np.array([[fpr], [roc.other_rate(NONCASE, fpr)]])
    # Of each side, how much lies between this risk and the cut.
    between = np.maximum(ends - roc.reached, 0) + roc.mass * positive**2 / 2
    value = between[NONCASE] @ roc.mass[CASE]
    area = roc.estimate(value, np.stack([-between[CASE], between[NONCASE]]))
    return area if 1e-12 < value < fpr - 1e-12 else area.counting(min(roc.people) / fpr)


@measure(
    "discrimination",
    PROPORTION,
    "Sensitivity at false-positive rate",
    "The share of cases found if this share of non-cases may be flagged.",
    at="fpr",
    unit="%",
    best="higher",
    needs_risks=False,
    between_people=True,
)
def sensitivity_at_fpr(scored: Scored, fpr: float) -> Estimate:
    return scored.shared(Roc).point(NONCASE, fpr)


@measure(
    "discrimination",
    PROPORTION,
    "False-positive rate at sensitivity",
    "The share of non-cases flagged in order to find this share of cases.",
    at="sensitivity",
    unit="%",
    best="lower",
    needs_risks=False,
    between_people=True,
)
def fpr_at_sensitivity(scored: Scored, sensitivity: float) -> Estimate:
    return scored.shared(Roc).point(CASE, sensitivity)


@measure(
    "discrimination",
    SIGNED_PROPORTION,
    "Mean risk difference",
    "The mean risk of cases less that of non-cases. Its difference between models is the IDI.",
    best="higher",
    denominator=per_pair,
)
def mrd(scored: Scored) -> Estimate:
    require_cases_and_noncases(scored)
    return scored.outcome.case_contrast(scored.risk)


@measure(
    "discrimination",
    SIGNED_PROPORTION,
    "Above-average risk difference",
    "The share of cases whose risk is above the observed risk, less that share of non-cases.",
    best="higher",
    between_people=True,
)
def aard(scored: Scored) -> Estimate:
    """The cut ρ is estimated too, which matters unless the model is calibrated there."""
    require_cases_and_noncases(scored)
    risk, outcome = scored.risk, scored.outcome
    rho, weight = outcome.risk.value, outcome.known_weight
    difference = outcome.case_contrast(risk > round(rho, 12))
    reach = min(rho, 1 - rho) * outcome.fewer_of_cases_and_noncases**-0.2
    nearby = weight * (np.abs(risk - rho) < reach)
    excess = (nearby @ outcome.case - rho * nearby.sum()) / weight.sum()
    slope = -excess / (rho * (1 - rho) * 2 * reach)
    return difference + Estimate(0.0, slope * outcome.risk.influence)
