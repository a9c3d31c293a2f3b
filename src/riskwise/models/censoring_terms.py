"""What censoring depends on, for the kinds of model that are fitted with censoring weights."""

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.formulas.encoding import learn_encoding
from riskwise.inference.arrays import Floats
from riskwise.models.regressors import Regressors
from riskwise.models.spec import ModelSpec
from riskwise.outcomes.dropout import LEVEL, Dropout, detect_dropout
from riskwise.outcomes.timeline import Timeline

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
    return detect_dropout(
        timeline, cohort.design, np.column_stack(given) if given[1:] else columns.x
    )
