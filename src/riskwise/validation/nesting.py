"""The one test of whether a larger model's added terms matter."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.formulas.encoding import learn_encoding
from riskwise.inference.arrays import Floats
from riskwise.inference.wald import wald_p
from riskwise.models.fittable import Fit
from riskwise.models.spec import ModelSpec
from riskwise.rows import Row


@dataclass(frozen=True, eq=False)
class Nesting:
    """The smaller model's columns as combinations of the larger's, on a common scale."""

    names: tuple[str, ...]  # of the larger model's columns
    spread: Floats  # their standard deviations
    combination: Floats  # larger × smaller

    @property
    def added(self) -> int:
        return self.combination.shape[0] - self.combination.shape[1]


def nesting(smaller: ModelSpec, larger: ModelSpec, cohort: Cohort) -> Nesting | None:
    """Judged by what the columns span, so that `age` is nested in `rcs(age, 4)`."""
    formulas = smaller.formula, larger.formula
    if len({(frozenset(f.strata), frozenset(f.offsets)) for f in formulas}) > 1:
        return None
    encodings = [learn_encoding(f, cohort.table, cohort.design.weight) for f in formulas]
    inner, outer = (encoding.matrix(cohort.table) for encoding in encodings)
    spread = outer.std(axis=0)
    inner, outer = ((x - x.mean(axis=0)) / x.std(axis=0) for x in (inner, outer))
    combination = np.linalg.lstsq(outer, inner)[0]
    if np.abs(outer @ combination - inner).max(initial=0) > 1e-6:
        return None
    return Nesting(encodings[1].names, spread, combination)


def added_terms_test(
    smaller: Fit, larger: Fit, nested: Nesting, untested: Collection[str], design_df: float
) -> Row | None:
    """The likelihood ratio, or a robust Wald test where there is no true likelihood.

    With a hazard for each cause it tests the terms in all of them, as all shape the risk, except
    in the `untested` causes.
    """
    if smaller.log_likelihood is not None and larger.log_likelihood is not None:
        name, df = "likelihood_ratio", larger.coefficients.size - smaller.coefficients.size
        statistic = max(2 * (larger.log_likelihood - smaller.log_likelihood), 0.0)
    else:
        contrasts = _contrasts(larger, nested, untested)
        if not contrasts.size:
            return None
        robust = larger.covariance if larger.robust is None else larger.robust
        gap, covariance = contrasts @ larger.coefficients, contrasts @ robust @ contrasts.T
        name, df = "robust_wald", int(np.linalg.matrix_rank(covariance, hermitian=True))
        statistic = float(gap @ np.linalg.pinv(covariance, hermitian=True) @ gap)
    return Row(measure=name, estimate=statistic, df=df, p=wald_p(statistic, df, design_df))


def _contrasts(larger: Fit, nested: Nesting, untested: Collection[str]) -> Floats:
    """Combinations of the larger model's coefficients that are zero if the smaller one holds."""
    blocks: dict[tuple[str | None, float | None], list[tuple[int, int]]] = defaultdict(list)
    for place, label in enumerate(larger.labels):
        if label.name in nested.names and label.cause not in untested:
            blocks[label.cause, label.horizon].append((place, nested.names.index(label.name)))
    contrasts = [np.zeros((0, larger.coefficients.size))]
    for block in blocks.values():
        places, columns = np.array(block).T
        axes, sizes, _ = np.linalg.svd(nested.combination[columns])
        beyond = axes[:, (sizes > 1e-8).sum() :].T
        contrasts.append(np.zeros((len(beyond), larger.coefficients.size)))
        contrasts[-1][:, places] = beyond * nested.spread[columns]
    return np.vstack(contrasts)
