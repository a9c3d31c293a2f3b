"""What censoring depends on, for the kinds of model that are fitted with censoring weights."""

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.formulas.encoding import learn_encoding
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats
from riskwise.models.base import Spec
from riskwise.models.predictor import Regressors
from riskwise.outcomes.dropout import LEVEL, Dropout, detect_dropout
from riskwise.outcomes.timeline import Timeline

TESTED = (
    "Whether censoring depended on the predictors was decided by score tests, at the "
    f"{LEVEL:.0%} level in all."
)


def declared_covariates(cohort: Cohort, spec: Spec) -> Floats | None:
    """The columns of the user's formula for censoring, if it has any."""
    formula, table = spec.censoring, cohort.table
    if formula.strata or formula.offsets:
        raise DataError("--censoring takes neither strata() nor offset().")
    if not formula.terms:
        return None
    return learn_encoding(formula, table, cohort.design.weight).matrix(table)


def detected(timeline: Timeline, cohort: Cohort, columns: Regressors) -> Dropout | None:
    """Censoring's dependence on the model's terms, of which an offset is one."""
    x = columns.x if columns.offset is None else np.column_stack([columns.x, columns.offset])
    return detect_dropout(timeline, cohort.design, x)
