"""How many people a model's terms needed, by all three criteria of Riley et al. (2019)."""

import math
from contextlib import suppress

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.errors import DataError
from riskwise.imputation.cohorts import stacked
from riskwise.models import driver
from riskwise.models.fitting import as_fitted
from riskwise.models.imputing import imputed_cohorts
from riskwise.models.problem import Solution
from riskwise.models.regressors import each_cause
from riskwise.models.shrinkage.penalties import people_needed
from riskwise.outcomes.events import CAUSE
from riskwise.planning.sample_size import size_for_proportion, size_for_rate
from riskwise.validation.comparison import Contest
from riskwise.validation.development import Sizes
from riskwise.validation.recipes import Horizons, Regression

_MARGIN = 0.05  # to within which the overall risk is to be known


def sizes_needed(contest: Contest, name: str) -> Sizes | None:
    """None for a model to which the criteria do not apply."""
    recipe, cohort = contest.contenders.fitted[name], contest.validation.apparent.cohort
    if not isinstance(recipe, Regression) or recipe.spec.why_not_shrunk:
        return None
    done = getattr(contest.fits[name].model, "shrinkage", ())
    known = done[0].needed if done else None  # as --penalty auto has worked it out
    overall = float(math.ceil(_for_overall_risk(cohort, contest.contenders.horizons)))
    return Sizes(_against_overfitting(cohort, recipe) if known is None else known, overall)


def _against_overfitting(cohort: Cohort, recipe: Regression) -> float:
    """For the event of interest, at the R² that a plain fit of all the candidates suggests."""
    spec, kind = recipe.spec, recipe.spec.kind
    assert issubclass(kind, driver.Regression)
    each = imputed_cohorts(cohort, [spec], recipe.missing, times=recipe.imputations)
    cohort = as_fitted(stacked(cohort, [one.table for one in each]), spec)
    cause = each_cause(cohort, spec)[0]
    if not cause.columns.centre.size:
        return 0.0
    if cause.columns.centre.size <= cohort.design.sampled @ cause.event:
        with suppress(DataError):
            return people_needed(Solution.of(kind.problem(cohort, spec, cause)))
    return math.inf


def _for_overall_risk(cohort: Cohort, horizons: Horizons) -> float:
    events, weight = cohort.events.since_entry(), cohort.design.weight
    share = float(np.average(events.status == CAUSE, weights=weight))
    if events.time is None:
        return size_for_proportion(share, _MARGIN)
    follow_up = float(np.average(events.time, weights=weight))
    return max(size_for_rate(share / follow_up, h, follow_up, _MARGIN) for h in horizons if h)
