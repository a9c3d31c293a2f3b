"""One test of whether any number of columns add to a model, even more than there are people.

The statistic is the sum of the columns' squared efficient scores, each over its information
(Goeman et al. 2006). Its null distribution comes from flipping the signs of the scores' independent
terms (Hemerik et al. 2020), so it holds under any design and for any estimating equations.
"""

from collections.abc import Collection, Iterator

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.inference.arrays import Floats, blocks, sum_by
from riskwise.models import driver
from riskwise.models.fitting import as_fitted
from riskwise.models.problem import Problem, Solution
from riskwise.models.regressors import each_cause
from riskwise.models.spec import ModelSpec
from riskwise.rows import Row

_FLIPS = 2000
_COLUMNS, _ROWS = 256, 4096  # at a time


def global_score_test(
    cohort: Cohort, smaller: ModelSpec, larger: ModelSpec, untested: Collection[str]
) -> Row | None:
    """In standard deviations above its mean under the null. Each cause's hazard counts equally.

    None if the larger model has no column that the smaller lacks.
    """
    kind = smaller.kind
    assert issubclass(kind, driver.Regression)
    cohort, smaller = as_fitted(cohort, smaller), smaller.shrunk()
    total, flipped = 0.0, np.zeros(_FLIPS)
    for old, new in zip(each_cause(cohort, smaller), each_cause(cohort, larger), strict=True):
        if old.competing in untested:
            continue
        null = Solution.of(kind.problem(cohort, smaller, old))
        room, own, drawn = _room(null), 0.0, np.zeros(_FLIPS)
        for scores in _efficient_scores(null, new.columns.x):
            own += float(np.sum(scores.sum(axis=0) ** 2))
            drawn += _flipped(
                cohort.design.contributions(scores * room[:, None]), larger.shrinkage.seed
            )
        if drawn.any():
            total, flipped = total + own / drawn.mean(), flipped + drawn / drawn.mean()
    return _against(total, flipped) if flipped.any() else None


def _efficient_scores(null: Solution[Problem], x: Floats) -> Iterator[Floats]:
    """Rows × some columns: their scores, less what the null model's own parameters account for."""
    problem = null.problem
    own, place = problem.columns.x, int(problem.intercept) + problem.columns.centre.size
    for some in blocks(x.shape[1], _COLUMNS):
        size = x[:, some].shape[1]
        objective = problem.pose(
            np.asfortranarray(np.hstack([own, x[:, some]])), problem.columns.offset
        )
        at = np.insert(null.at, place, np.zeros(size))
        added = np.insert(np.zeros(null.at.size, np.bool_), place, np.ones(size, np.bool_))
        point = objective(at)
        # The scores need no information, which may be singular.
        scores = objective.scores(at, point._replace(information=np.eye(at.size)))
        shared = point.information[~added][:, added]
        slopes, whole = null.inverse @ shared, np.diag(point.information)[added]
        left = whole - (shared * slopes).sum(axis=0)
        new = left > 1e-7 * np.maximum(whole, np.diag(point.information).max() * 1e-3)
        yield (scores[:, added] - scores[:, ~added] @ slopes)[:, new] / np.sqrt(left[new])


def _room(null: Solution[Problem]) -> Floats:
    """Fitting shrinks each residual by its leverage. Over thousands of columns that adds up."""
    problem, columns = null.problem, null.problem.columns
    eta = columns.x @ null.coefficients + (0 if columns.offset is None else columns.offset)
    eta += null.at[0] * problem.intercept
    root = np.sqrt(problem.loss(np.ones((1, eta.size), np.bool_)).curvature(eta, 0).rows)
    stratum, unit = columns.encoding.strata(problem.cohort.table), problem.cohort.design.units
    level = sum_by(stratum, root**2, 0)[stratum] + 1e-300
    x = columns.x - sum_by(stratum, columns.x * root[:, None] ** 2, 0)[stratum] / level[:, None]
    leverage = root**2 / level + np.sum(np.linalg.qr(x * root[:, None])[0] ** 2, axis=1)
    return 1 / np.sqrt(1 - np.minimum(sum_by(unit, leverage, 0)[unit], 0.75))


def _flipped(terms: Floats, seed: int) -> Floats:
    """The statistic under each set of signs, which are the same whenever it is called."""
    rng, sums = np.random.default_rng(seed), np.zeros((_FLIPS, terms.shape[1]))
    for rows in blocks(len(terms), _ROWS):
        part = terms[rows].astype(np.float32)
        sums += (2 * rng.integers(2, size=(_FLIPS, len(part)), dtype=np.int8) - 1).astype(
            np.float32
        ) @ part
    return np.sum(sums**2, axis=1)


def _against(statistic: float, flipped: Floats) -> Row:
    """By the gamma distribution that has the flips' first three moments."""
    from scipy.special import gammaincc

    mean, sd = flipped.mean(), flipped.std()
    z, skew = (statistic - mean) / sd, max(np.mean(((flipped - mean) / sd) ** 3), 0.05)
    shape = 4 / skew**2
    p = gammaincc(shape, max(shape + z * np.sqrt(shape), 0))
    return Row(measure="global_score", estimate=float(z), p=float(p))
