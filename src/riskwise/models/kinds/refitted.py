"""A shrunken or selected model, whose risks get their intervals from refits of its recipe."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.data.table import Table
from riskwise.inference.arrays import Floats, Ints, quadratic
from riskwise.inference.links import LinkName
from riskwise.models.base import Model
from riskwise.models.derived import Derived
from riskwise.models.equation import Equation, RefitVariance, linked
from riskwise.models.exporting import equation_of
from riskwise.models.risks import Risks, Span

_MOST_COLUMNS = 100


@dataclass(frozen=True, eq=False, kw_only=True)
class RefittedModel(Derived):
    """How far a refit moved link(risk) was regressed on the model's columns, over many people.

    A risk's variance is that of those regressions' fitted values over the refits, about zero, plus
    their mean squared residual. So it takes in moved knots and dropped terms too. Where the columns
    are many, the linear predictor alone stands for them.
    """

    kind = "refitted"

    fit: Model
    times: tuple[float, ...]  # the lengths of time for which risks were refitted; none if binary
    by_columns: bool
    covariances: Floats  # for each time: of the intercept, then the columns
    residuals: Floats  # for each time

    @classmethod
    def of(cls, fit: Model, people: Table, times: tuple[float, ...], gaps: Floats) -> Self:
        """`gaps` is times × refits × people: link(refitted risk) - link(risk)."""
        width = equation_of(fit).fits[0][0].predictor.coefficients.size
        by_columns = width <= min(_MOST_COLUMNS, len(people) / FEWEST_PEOPLE * 2)
        x = _regressors(fit, people, by_columns)
        size = np.sqrt(np.mean(x * x, axis=0)) + 1e-300
        slopes = gaps @ np.linalg.pinv(x / size, rtol=1e-8).T / size
        return cls(
            clock=fit.clock,
            causes=fit.causes,
            df=float(gaps.shape[1]),
            exact=fit.exact,
            scope=fit.scope,
            fit=replace(fit, scope=replace(fit.scope, digests=(), summary=None, imputer=None)),
            times=times,
            by_columns=by_columns,
            covariances=slopes.swapaxes(1, 2) @ slopes / gaps.shape[1],
            residuals=np.mean((gaps - slopes @ x.T) ** 2, axis=(1, 2)),
        )

    @property
    def source(self) -> Model:
        return self.fit

    @property
    def predicts(self) -> frozenset[str]:
        return self.fit.predicts

    def equation(self) -> Equation | None:
        variance = RefitVariance(self.times, self.by_columns, self.covariances, self.residuals)
        return replace(equation_of(self.fit), refits=variance)

    def followed_in(self, table: Table) -> Iterator[tuple[Ints, Floats]]:
        return self.fit.followed_in(table)

    def risks(self, table: Table, span: Span, *, se: bool = True) -> Risks:
        found = self.fit.risks(table, span, se=False)
        if not se or span.path is not None:  # nobody in the refits followed a path
            return found
        x = _regressors(self.fit, table, self.by_columns)
        variances = np.array([quadratic(x, one) for one in self.covariances]).T + self.residuals
        link: LinkName = "cloglog" if self.times else "logit"
        error = np.sqrt(np.maximum(self._at(span, variances), 0))
        limits = Risks.from_link(link, linked(link, found.value), error)
        assert limits.lower is not None and limits.upper is not None  # noqa: PT018
        lower, upper = np.minimum(limits.lower, found.value), np.maximum(limits.upper, found.value)
        return Risks(found.value, limits.se, lower, upper)

    def _at(self, span: Span, variances: Floats) -> Floats:
        """Between the times, linear in log time. Before the first, events are fewer in step."""
        if not self.times:
            return variances[:, 0]
        start, end = span.bounds()
        length = np.maximum(end - start.clip(0), 1e-6 * self.times[0])
        shares = [
            np.interp(np.log(length), np.log(self.times), one) for one in np.eye(len(self.times))
        ]
        return (variances * np.transpose(shares)).sum(axis=1) * np.maximum(
            self.times[0] / length, 1
        )


def _regressors(fit: Model, table: Table, by_columns: bool) -> Floats:
    x, eta = equation_of(fit).fits[0][0].predictor.terms(table)
    return np.column_stack([np.ones(eta.size), x if by_columns else eta])
