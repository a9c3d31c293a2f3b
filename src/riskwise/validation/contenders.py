"""What `--old` and `--new` name: formulas, a saved model, or estimators."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.formulas.formula import Formula, parse_formula
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats
from riskwise.inference.links import expit
from riskwise.measures.subjects import finite_logit
from riskwise.models.base import Model
from riskwise.models.prediction import as_model, model_name
from riskwise.models.spec import ModelSpec
from riskwise.validation.learners import Classifier
from riskwise.validation.plan import Plan
from riskwise.validation.recipes import Established, Horizons, Recipe, Regression

OLD, RECALIBRATED, NEW = "old", "recalibrated", "new"


@dataclass(frozen=True, eq=False)
class Contenders:
    """After a saved model, formulas may use `old`: its log odds, or its log cumulative hazard
    at the longest horizon.
    """

    recipes: Mapping[str, Recipe]
    formulas: Mapping[str, Formula]
    horizons: Horizons
    saved: Model | None = None

    @property
    def specs(self) -> dict[str, ModelSpec]:
        return {k: v.spec for k, v in self.recipes.items() if isinstance(v, Regression)}

    @property
    def baseline(self) -> str:
        """The model against which the new one is judged."""
        return RECALIBRATED if RECALIBRATED in self.recipes else OLD

    @property
    def replaces_saved(self) -> bool:
        """Whether the new model stands beside a saved one, and is not built on its score."""
        return self.saved is not None and OLD not in self.formulas[NEW].columns

    @property
    def columns(self) -> tuple[str, ...]:
        names = [name for formula in self.formulas.values() for name in formula.columns]
        names += [name for spec in self.specs.values() for name in spec.columns]
        if self.saved:
            names = [*self.saved.columns, *(name for name in names if name != OLD)]
        return tuple(dict.fromkeys(names))

    @property
    def markers(self) -> tuple[str, ...]:
        """The columns that only the new model uses."""
        known = (*self.saved.columns, OLD) if self.saved else self.formulas[OLD].columns
        return tuple(name for name in self.formulas[NEW].columns if name not in known)

    def with_saved_risks(self, cohort: Cohort, risks: Sequence[Floats]) -> Cohort:
        """The cohort with the saved model's risks at each horizon, and its score, as columns."""
        table, names = cohort.table, _risk_columns(self.horizons)
        for name, risk in zip(names, risks, strict=True):
            table = table.with_numbers(name, risk)
        longest = max(self.horizons, key=lambda horizon: horizon or 0)
        score = finite_logit(table.numbers(names[self.horizons.index(longest)]))
        if longest is not None:
            score = np.log(-np.log(expit(-score)))
        return replace(cohort, table=table.with_numbers(OLD, score))


def read_contenders(
    old: Any, new: Any, plan: Plan, specify: Callable[[str], ModelSpec]
) -> Contenders:
    """`specify` says how a formula is to be fitted."""
    if _is_saved(new):
        raise DataError("--new must be fitted here. To compare saved models, use `evaluate`.")
    saved = as_model(old) if _is_saved(old) else None
    given = {OLD: old, NEW: new}
    if saved:
        # Or the new model would get the credit that any model does for being fitted here.
        given = {RECALIBRATED: OLD if saved.columns or saved.inputs.each else "1", NEW: new}
    recipes = {name: _recipe(name, one, plan, specify) for name, one in given.items()}
    formulas = {name: one.formula for name, one in recipes.items()}
    for name, one in recipes.items():
        if isinstance(one, Regression):  # dropout that the other's terms explain biases this too
            others = tuple(formula for other, formula in formulas.items() if other != name)
            recipes[name] = Regression(replace(one.spec, rivals=others))
    established = {OLD: Established(_risk_columns(plan.horizons))} if saved else {}
    return Contenders({**established, **recipes}, formulas, plan.horizons, saved)


def _is_saved(given: Any) -> bool:
    if isinstance(given, str):
        return model_name(given) is not None
    return isinstance(given, os.PathLike | Model) or isinstance(
        getattr(given, "model", None), Model
    )


def _risk_columns(horizons: Horizons) -> tuple[str, ...]:
    return tuple(f"`old risk {place}`" for place in range(len(horizons)))  # no formula can name it


def _recipe(
    side: str, given: Any, plan: Plan, specify: Callable[[str], ModelSpec]
) -> Regression | Classifier:
    if isinstance(given, str):
        return Regression(specify(given))
    if not (isinstance(given, tuple) and len(given) == 2 and hasattr(given[0], "predict_proba")):
        raise DataError(
            f"`{side}` must be a formula, or a classifier with `predict_proba` and its inputs, as "
            f"in {side}=(RandomForestClassifier(), 'age + sex')."
        )
    estimator, inputs = given
    formula = parse_formula(
        inputs if isinstance(inputs, str) else " + ".join(f"`{c}`" for c in inputs)
    )
    if formula.strata or formula.offsets:
        raise DataError(f"`{side}`: an estimator cannot use strata() or offset().")
    return Classifier(estimator, formula, plan.censoring)
