"""The models that are validated together: formulas, estimators and a saved model."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from riskwise.data.cohort import Cohort
from riskwise.data.formulas.formula import Formula, parse_formula
from riskwise.errors import DataError
from riskwise.imputation.spec import MissingSpec
from riskwise.inference.arrays import Floats
from riskwise.models.base import Model
from riskwise.models.foreign import models_survival
from riskwise.models.kinds.revised import OLD, score_of
from riskwise.models.prediction import as_model, model_name
from riskwise.models.shrinkage.spec import PANEL, factors_of
from riskwise.models.spec import ModelSpec
from riskwise.specs import listed
from riskwise.validation.estimates import TREAT_ALL
from riskwise.validation.learners import Learner
from riskwise.validation.plan import Plan
from riskwise.validation.recipes import Established, Horizons, Recipe, Regression

RECALIBRATED, NEW, MODEL = "recalibrated", "new", "model"
Fitting = Regression | Learner
Specify = Callable[[str], ModelSpec]  # how a formula is to be fitted
_NAMED = re.compile(r"\s*(\w[\w .+-]*?)\s*=(?!=)(.*)", re.DOTALL)


@dataclass(frozen=True, eq=False, kw_only=True)
class Contenders:
    """After a saved model, formulas may use `old`: its log odds, or its log cumulative hazard
    at the longest horizon.
    """

    fitted: Mapping[str, Fitting]  # any baseline first
    baseline: str | None  # the one of those against which the others are tested
    horizons: Horizons
    missing: MissingSpec
    saved: Model | None = None

    @property
    def recipes(self) -> dict[str, Recipe]:
        established = {OLD: Established(_risk_columns(self.horizons))} if self.saved else {}
        return {**established, **self.fitted}

    @property
    def challengers(self) -> list[str]:
        return [name for name in self.fitted if name != self.baseline]

    @property
    def formulas(self) -> dict[str, Formula]:
        return {name: one.formula for name, one in self.fitted.items()}

    @property
    def specs(self) -> dict[str, ModelSpec]:
        return {k: v.spec for k, v in self.fitted.items() if isinstance(v, Regression)}

    @property
    def learners(self) -> dict[str, Learner]:
        return {k: v for k, v in self.fitted.items() if isinstance(v, Learner)}

    def replaces_saved(self, name: str) -> bool:
        """Whether a model stands beside a saved one, and is not built on its score."""
        return self.saved is not None and OLD not in self.formulas[name].columns

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return self.columns_of(self.fitted)

    def columns_of(self, models: Iterable[str]) -> tuple[str, ...]:
        """Those that the saved model reads, and these."""
        specs, formulas = self.specs, self.formulas
        names = [name for k in models for name in specs.get(k, formulas[k]).columns]
        if self.saved:
            names = [*self.saved.columns, *(name for name in names if name != OLD)]
        return tuple(dict.fromkeys(names))

    @cached_property
    def markers(self) -> tuple[str, ...]:
        """The columns that only the challengers use."""
        known = set(self.columns_of(listed(self.baseline)))
        return tuple(name for name in self.columns_of(self.challengers) if name not in known)

    @property
    def described(self) -> tuple[str, ...]:
        """The columns for a table of characteristics, which a panel would swamp."""
        few = [name for name, formula in self.formulas.items() if len(formula.columns) <= PANEL]
        return self.columns if len(self.columns) <= 2 * PANEL else self.columns_of(few)

    def suiting(self, cohort: Cohort) -> Self:
        """Dropout that another model's terms explain biases a regression too, so it knows them."""
        fitted = dict(self.fitted)
        fitted |= {k: one.suiting(cohort, self.horizons) for k, one in self.learners.items()}
        usable = {
            name: formula
            for name, formula in self.formulas.items()
            if len(formula.columns) <= PANEL
            and (self.missing.imputes or not cohort.table.lacks(set(formula.columns) - {OLD}).any())
        }
        for name, spec in self.specs.items():
            rivals = tuple(formula for other, formula in usable.items() if other != name)
            fitted[name] = Regression(replace(spec, rivals=rivals), self.missing)
        return replace(self, fitted=fitted)

    def with_saved_risks(self, cohort: Cohort, risks: Sequence[Floats]) -> Cohort:
        """The cohort with the saved model's risks at each horizon, and its score, as columns."""
        table, names = cohort.table, _risk_columns(self.horizons)
        for name, risk in zip(names, risks, strict=True):
            table = table.with_numbers(name, risk)
        score = score_of(risks[self.horizons.index(self.longest)], timed=self.longest is not None)
        return replace(cohort, table=table.with_numbers(OLD, score))

    @property
    def longest(self) -> float | None:
        return max(self.horizons, key=lambda horizon: horizon or 0)


def to_compare(
    old: Any, new: Mapping[str, Any], plan: Plan, missing: MissingSpec, specify: Specify
) -> Contenders:
    if any(map(_is_saved, new.values())):
        raise DataError("--new must be fitted here. To compare saved models, use `evaluate`.")
    saved, baseline = (as_model(old), RECALIBRATED) if _is_saved(old) else (None, OLD)
    if saved:  # or a new model would get the credit that any model does for being fitted here
        old = OLD if saved.columns or saved.inputs.each else "1"
    given = {baseline: old, **new}
    fitted = {name: _recipe(name, one, plan, missing, specify) for name, one in given.items()}
    return Contenders(
        fitted=_sparing(fitted, fitted[baseline].formula, always=saved is not None),
        baseline=baseline,
        horizons=plan.horizons,
        missing=missing,
        saved=saved,
    )


def to_develop(
    old: Any, model: Any, plan: Plan, missing: MissingSpec, specify: Specify
) -> Contenders:
    if old is not None and not _is_saved(old):
        raise DataError("--old must be a saved model here. To compare formulas, use `compare`.")
    recipe = _recipe(MODEL, model, plan, missing, specify)
    if old is not None and OLD not in recipe.formula.columns:
        raise DataError("--old is the model to revise, so the formula needs it: 'old + marker'.")
    return Contenders(
        fitted=_sparing({MODEL: recipe}, parse_formula("1" if old is None else OLD), always=True),
        baseline=None,
        horizons=plan.horizons,
        missing=missing,
        saved=None if old is None else as_model(old),
    )


def named(new: Any) -> dict[str, Any]:
    """The challengers by name, from one, several, NAME=FORMULA or a dict."""
    if isinstance(new, Mapping):
        pairs = [(str(name), one) for name, one in new.items()]
    else:
        given = [new] if len(new) == 2 and hasattr(new[0], "fit") else new
        pairs = []
        for number, one in enumerate(given, start=1):
            found = _NAMED.fullmatch(one) if isinstance(one, str) else None
            usual = f"{NEW}{number}" if given[1:] else NEW
            pairs.append((found[1], found[2].strip()) if found else (usual, one))
    taken = {OLD, RECALIBRATED, TREAT_ALL, ""}
    for name, _ in pairs:
        if name in taken:
            raise DataError(f"--new: the name {name!r} is taken. Give each model its own.")
        taken.add(name)
    if not pairs:
        raise DataError("--new is required.")
    return dict(pairs)


def _sparing(fitted: Mapping[str, Fitting], old: Formula, *, always: bool) -> dict[str, Fitting]:
    """With the old terms free of any penalty or selection, unless no others could bear it."""
    regressions = {name: one for name, one in fitted.items() if isinstance(one, Regression)}
    specs = [one.spec for one in regressions.values()]
    formulas = [f for spec in specs for f in (spec.formula, *spec.cause_formulas.values())]
    terms = set(map(factors_of, old.products))
    adds = any(set(map(factors_of, spec.formula.products)) - terms for spec in specs)
    spared = dict(fitted)
    for name, one in regressions.items():
        shrinkage = one.spec.shrinkage
        shrinkage.refuse_unknown_terms(formulas)
        if terms and (adds or always) and not shrinkage.is_plain and shrinkage.penalty != "firth":
            shrinkage = replace(shrinkage, unpenalised=(*shrinkage.unpenalised, old.text))
            spared[name] = replace(one, spec=one.spec.shrunk(shrinkage))
    return spared


def _is_saved(given: Any) -> bool:
    if isinstance(given, str):
        return model_name(given) is not None
    return isinstance(given, os.PathLike | Model) or isinstance(
        getattr(given, "model", None), Model
    )


def _risk_columns(horizons: Horizons) -> tuple[str, ...]:
    return tuple(f"`old risk {place}`" for place in range(len(horizons)))  # no formula can name it


def _recipe(side: str, given: Any, plan: Plan, missing: MissingSpec, specify: Specify) -> Fitting:
    if isinstance(given, str):
        return Regression(specify(given), missing)
    if not (isinstance(given, tuple) and len(given) == 2 and hasattr(given[0], "fit")):
        raise DataError(
            f"`{side}` must be a formula, or an estimator and its inputs, as in "
            "(RandomForestClassifier(), 'age + sex')."
        )
    estimator, inputs = given
    if not (hasattr(estimator, "predict_proba") or models_survival(estimator)):
        raise DataError(
            f"`{side}`: {type(estimator).__name__} gives no risks, as it has neither "
            "`predict_proba` nor `predict_survival_function`. A classifier gets the first from "
            "CalibratedClassifierCV."
        )
    formula = parse_formula(
        inputs if isinstance(inputs, str) else " + ".join(f"`{c}`" for c in inputs)
    )
    if formula.strata or formula.offsets:
        raise DataError(f"`{side}`: an estimator cannot use strata() or offset().")
    return Learner(estimator, formula, plan.censoring, missing)
