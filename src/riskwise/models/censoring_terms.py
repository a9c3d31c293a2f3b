"""What censoring depends on, for the kinds of model that are fitted with censoring weights."""

from statistics import NormalDist

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.formulas.encoding import learn_encoding
from riskwise.inference.arrays import Floats
from riskwise.inference.design import Design
from riskwise.models.regressors import Regressors
from riskwise.models.spec import ModelSpec
from riskwise.outcomes.censoring import censoring_residuals
from riskwise.outcomes.dropout import LEVEL, Dropout, detect_dropout
from riskwise.outcomes.timeline import Timeline

_MOST_TESTED, _MOST_SUSPECTS = 200, 20  # columns of a panel
TESTED = (
    "Whether censoring depended on the predictors was decided by score tests, at the "
    f"{LEVEL:.0%} level in all."
)


def declared_covariates(cohort: Cohort, spec: ModelSpec) -> Floats | None:
    """The columns of the user's formula for censoring, if it has any."""
    if not (spec.censoring and spec.censoring.terms):
        return None
    return learn_encoding(spec.censoring, cohort.table, cohort.design.weight).matrix(cohort.table)


def detected(
    timeline: Timeline, cohort: Cohort, spec: ModelSpec, columns: Regressors
) -> Dropout | None:
    """Censoring's dependence on the model's terms, of which an offset is one, or on its rivals'."""
    parts, seen = [columns.x, columns.offset], set(columns.encoding.names)
    for formula in spec.rivals:
        encoding = learn_encoding(formula, cohort.table, cohort.design.weight)
        parts.append(encoding.matrix(cohort.table)[:, [n not in seen for n in encoding.names]])
        parts.append(
            encoding.offset(cohort.table) if formula.offsets != spec.formula.offsets else None
        )
        seen.update(encoding.names)
    given = [part for part in parts if part is not None]
    if spec.shrinkage.takes_any_columns and sum(part[0].size for part in given) > _MOST_TESTED:
        given = [
            _suspects(timeline, cohort.design, np.column_stack(given) if given[1:] else columns.x)
        ]
    return detect_dropout(
        timeline, cohort.design, np.column_stack(given) if given[1:] else given[0]
    )


def _suspects(timeline: Timeline, design: Design, x: Floats) -> Floats:
    """A panel's columns that each foretell censoring, by score tests with Bonferroni's limit."""
    residual, variance = censoring_residuals(timeline, design.weight)
    weight = design.weight * (design.sampled.sum() / design.weight.sum())
    residual, variance = residual * weight, variance * weight
    squares = np.einsum("ij,ij,i->j", x, x, variance)
    information = squares - (variance @ x) ** 2 / max(variance.sum(), 1e-300)
    z = np.abs(residual @ x) / np.sqrt(np.where(information > 1e-9 * squares, information, np.inf))
    strongest = np.argsort(-z)[:_MOST_SUSPECTS]
    return x[:, strongest[z[strongest] > NormalDist().inv_cdf(1 - LEVEL / (2 * z.size))]]
