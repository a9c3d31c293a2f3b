"""What follows from treating everyone whose risk is at least a threshold.

All stem from the size of the high-risk group and the risk observed within it (Vickers et al. 2008).
"""

import math
from dataclasses import replace

from riskwise.inference.estimate import Estimate
from riskwise.inference.intervals import AT_MOST_ONE, PROPORTION, Scale
from riskwise.measures.catalogue import measure, per_case, per_noncase, per_person
from riskwise.measures.subjects import Group


def odds(threshold: float) -> float:
    """The harm of treating a non-case, in units of the benefit of treating a case."""
    return threshold / (1 - threshold)


@measure(
    "decisions",
    PROPORTION,
    "At high risk",
    "The share of people who would be treated.",
    unit="%",
    denominator=per_person,
    needs_risks=False,
)
def high_risk(treated: Group, threshold: float) -> Estimate:
    return treated.share


@measure(
    "decisions",
    PROPORTION,
    "Cases treated",
    "As a share of all people.",
    unit="per 1,000",
    best="higher",
    denominator=per_person,
    needs_risks=False,
)
def true_positives(treated: Group, threshold: float) -> Estimate:
    return treated.cases


@measure(
    "decisions",
    PROPORTION,
    "Non-cases treated",
    "As a share of all people.",
    unit="per 1,000",
    best="lower",
    denominator=per_person,
    needs_risks=False,
)
def false_positives(treated: Group, threshold: float) -> Estimate:
    return treated.noncases


@measure(
    "decisions",
    PROPORTION,
    "Positive predictive value",
    "The observed risk of the treated.",
    unit="%",
    best="higher",
    denominator=lambda treated: treated.cases.value + treated.noncases.value,
    needs_risks=False,
)
def ppv(treated: Group, threshold: float) -> Estimate:
    return treated.risk


@measure(
    "decisions",
    PROPORTION,
    "Negative predictive value",
    "The share of the untreated who are non-cases.",
    unit="%",
    best="higher",
    denominator=lambda treated: treated.rest.cases.value + treated.rest.noncases.value,
    needs_risks=False,
)
def npv(treated: Group, threshold: float) -> Estimate:
    return 1 - treated.rest.risk


@measure(
    "decisions",
    PROPORTION,
    "Sensitivity",
    "The share of cases who would be treated.",
    unit="%",
    best="higher",
    denominator=per_case,
    needs_risks=False,
)
def sensitivity(treated: Group, threshold: float) -> Estimate:
    return _capped(treated.cases / treated.outcome.risk)


@measure(
    "decisions",
    PROPORTION,
    "Specificity",
    "The share of non-cases who would be spared.",
    unit="%",
    best="higher",
    denominator=per_noncase,
    needs_risks=False,
)
def specificity(treated: Group, threshold: float) -> Estimate:
    return 1 - false_positive_rate(treated, threshold)


@measure(
    "decisions",
    PROPORTION,
    "False-positive rate",
    "The share of non-cases who would be treated.",
    unit="%",
    best="lower",
    denominator=per_noncase,
    needs_risks=False,
)
def false_positive_rate(treated: Group, threshold: float) -> Estimate:
    return _capped(treated.noncases / (1 - treated.outcome.risk))


@measure(
    "decisions",
    lambda threshold: Scale(-odds(threshold), 1),
    "Net benefit",
    "Cases treated per person, less non-cases treated at the price that the threshold implies.",
    unit="per 1,000",
    best="higher",
    denominator=per_person,
)
def net_benefit(treated: Group, threshold: float) -> Estimate:
    """Vickers and Elkin (2006), Medical Decision Making 26:565-574."""
    benefit = treated.cases - treated.noncases * odds(threshold)
    # One more person at a high threshold is seldom a non-case: on average they move it by √odds.
    cost = min(odds(threshold), math.sqrt(odds(threshold)))
    return replace(benefit, step=max(treated.cases.step, cost * treated.noncases.step))


@measure(
    "decisions",
    AT_MOST_ONE,
    "Relative utility",
    "Net benefit as a share of what a perfect model would give.",
    best="higher",
)
def relative_utility(treated: Group, threshold: float) -> Estimate:
    return net_benefit(treated, threshold) / treated.outcome.risk


@measure(
    "decisions",
    lambda threshold: Scale(-1 / odds(threshold), 1),
    "Interventions avoided",
    "Needless treatments spared per person against treating all, net of the cases missed.",
    unit="per 1,000",
    best="higher",
    denominator=per_person,
)
def interventions_avoided(treated: Group, threshold: float) -> Estimate:
    treating_all = (treated.outcome.risk - threshold) / (1 - threshold)
    return (net_benefit(treated, threshold) - treating_all) / odds(threshold)


def _capped(rate: Estimate) -> Estimate:
    """A group's own Kaplan-Meier can hold more cases than the cohort's."""
    return rate.mapped(min(rate.value, 1.0), 1)
