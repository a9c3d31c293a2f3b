"""Each challenger's one test against the old model, with the error held over them all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Self

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.errors import DataError
from riskwise.inference.policy import DegreesOfFreedom
from riskwise.inference.rubin import combine_tests
from riskwise.inference.two_phase import RiskSetSample
from riskwise.models.fittable import Fit
from riskwise.models.imputing import imputed_cohorts
from riskwise.models.multiple import fit_each
from riskwise.models.shrinkage.spec import PANEL, factors_of
from riskwise.models.spec import ModelSpec
from riskwise.rows import Row
from riskwise.validation.contenders import Contenders
from riskwise.validation.global_score import global_score_test
from riskwise.validation.nesting import added_terms_test, nesting

HOLM = "holm"  # the variant whose p-value allows for the other tests
NOT_NESTED, NO_COEFFICIENTS = "are not nested", "have no coefficients to test"
NO_NULL = "cannot be tested, as the smaller has no fit without a penalty"
_ALPHA = 0.05


@dataclass(frozen=True, eq=False)
class MarkerTests:
    found: Mapping[str, Row | str]  # by challenger: its test, or why there is none
    imputations: int = 1

    @classmethod
    def of(
        cls,
        contenders: Contenders,
        fits: Mapping[str, Fit],
        cohort: Cohort,
        imputed: Sequence[Cohort] = (),
    ) -> Self:
        """On the whole cohort; or on its imputations, which the user may have made."""
        if contenders.baseline not in fits:
            return cls(
                dict.fromkeys(contenders.challengers * bool(contenders.baseline), NOT_NESTED)
            )
        specs = list(contenders.specs.values())
        cohorts = imputed or imputed_cohorts(cohort, specs, contenders.missing)
        found = {name: _test(contenders, name, fits, cohorts) for name in contenders.challengers}
        return cls(found, len(cohorts))

    @property
    def tests(self) -> list[Row]:
        return [one for one in self.found.values() if isinstance(one, Row)]

    @property
    def adjusted(self) -> list[Row]:
        """With Holm's (1979) p-values."""
        p = np.array([test.p for test in self.tests], np.float64)
        order = np.argsort(p)
        p[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(p.size, 0, -1)), 1)
        return [replace(test, p=one) for test, one in zip(self.tests, p.tolist(), strict=True)]

    @property
    def rows(self) -> list[Row]:
        several = self.adjusted if self.tests[1:] else []
        return [*self.tests, *(replace(test, variant=HOLM) for test in several)]

    @property
    def unproven(self) -> frozenset[str]:
        return frozenset(str(test.model) for test in self.adjusted if not passes(test))


def passes(test: Row) -> bool:
    return (test.p or 0) < _ALPHA


def thinly_sampled_causes(cohort: Cohort) -> tuple[str, ...]:
    """Matched sets hold competing events only by chance: too few and too heavy for a Wald test."""
    return cohort.events.causes[1:] if isinstance(cohort.design, RiskSetSample) else ()


def _test(
    contenders: Contenders, name: str, fits: Mapping[str, Fit], cohorts: Sequence[Cohort]
) -> Row | str:
    specs, pair = contenders.specs, (str(contenders.baseline), name)
    for smaller, larger in (pair, pair[::-1]) if name in specs else ():
        if (added := _added(specs[smaller], specs[larger], cohorts[0])) is None:
            continue
        if not added and contenders.replaces_saved(name):
            break  # the saved model's one predictor, refitted
        if not added:
            new = "--new" if contenders.challengers == ["new"] else f"`{name}`"
            raise DataError(f"--old and {new} are the same model: neither adds a term.")
        two = specs[smaller], specs[larger]
        untested = (*two[1].cause_formulas, *thinly_sampled_causes(cohorts[0]))
        if two[1].shrinkage.is_plain:
            each = [(fits[smaller], fits[larger])]
            if cohorts[1:]:
                each = list(zip(*(fit_each(cohorts, spec) for spec in two), strict=True))
            rows = [_of_fits(two, *one, untested) for one in zip(each, cohorts, strict=True)]
        else:
            try:
                rows = [global_score_test(cohort, *two, untested) for cohort in cohorts]
            except DataError:
                return NO_NULL
        if not (tests := list(filter(None, rows))):
            return NO_COEFFICIENTS
        return replace(_pooled(tests), model=larger, versus=smaller)
    return NOT_NESTED


def _added(smaller: ModelSpec, larger: ModelSpec, cohort: Cohort) -> int | None:
    """How much the larger adds, if it holds the smaller. A panel is judged by its terms' names."""
    inner, outer = smaller.formula, larger.formula
    if larger.shrinkage.is_plain:
        nested = nesting(smaller, larger, cohort)
        return nested.added if nested else None
    if (set(inner.strata), set(inner.offsets)) != (set(outer.strata), set(outer.offsets)):
        return None
    old, new = (set(map(factors_of, formula.products)) for formula in (inner, outer))
    if old <= new:
        return len(new - old)
    if len(old) > PANEL:
        return None
    shared = tuple(
        t for t in outer.products if {c for f in t for c in f.columns} <= {*inner.columns}
    )
    nested = nesting(smaller, replace(larger, formula=replace(outer, products=shared)), cohort)
    return nested.added + len(outer.products) - len(shared) if nested else None


def _of_fits(
    specs: tuple[ModelSpec, ModelSpec],
    fits: tuple[Fit, Fit],
    cohort: Cohort,
    untested: Sequence[str],
) -> Row | None:
    design, nested = cohort.design, nesting(*specs, cohort)
    df = DegreesOfFreedom(clusters=design.df).of(
        "likelihood" if design.has_likelihood else "sandwich"
    )
    return added_terms_test(*fits, nested, untested, df) if nested else None


def _pooled(tests: Sequence[Row]) -> Row:
    """By the D2 rule, from chi-squared statistics that have the tests' own p-values."""
    if not tests[1:]:
        return tests[0]
    from scipy.special import chdtri

    dfs = np.array([test.df or 1 for test in tests])
    same_p = chdtri(dfs, np.maximum([test.p or 0 for test in tests], 1e-300))
    statistic, df, p = combine_tests(same_p, dfs)
    if tests[0].df is None:
        return replace(tests[0], estimate=fmean(test.estimate for test in tests), p=p)
    return replace(tests[0], estimate=statistic, df=df, p=p)
