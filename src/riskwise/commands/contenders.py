"""What `--old` and `--new` name: formulas, a saved model, or estimators."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from riskwise.commands.options.cohort import CohortOptions
from riskwise.commands.options.compare import CompareOptions
from riskwise.commands.options.model import MethodOptions
from riskwise.commands.request import censoring_of
from riskwise.data.cohort import Cohort
from riskwise.data.formulas.formula import Formula, parse_formula
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats
from riskwise.inference.links import expit
from riskwise.measures.subjects import finite_logit
from riskwise.models.base import Model
from riskwise.models.kinds import fittable_kind
from riskwise.models.prediction import as_model
from riskwise.models.spec import ModelSpec
from riskwise.specs import flag, listed
from riskwise.validation.recipes import (
    Established,
    EstimatorLearner,
    FormulaLearner,
    Horizons,
    Learner,
)

OLD, RECALIBRATED, NEW = "old", "recalibrated", "new"
_OWN_FLAGS = CompareOptions.__annotations__.keys() - {
    *MethodOptions.__annotations__,
    *CohortOptions.__annotations__,
}


@dataclass(frozen=True, eq=False)
class Contenders:
    """After a saved model, formulas may use `old`: its log odds, or its log cumulative hazard
    at the longest horizon.
    """

    learners: Mapping[str, Learner]
    formulas: Mapping[str, Formula]
    horizons: Horizons
    saved: Model | None = None

    @property
    def specs(self) -> dict[str, ModelSpec]:
        return {k: v.spec for k, v in self.learners.items() if isinstance(v, FormulaLearner)}

    @property
    def baseline(self) -> str:
        """The model against which the new one is judged."""
        return RECALIBRATED if RECALIBRATED in self.learners else OLD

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

    def past_edges(self) -> "Contenders":
        """A fit to part of a cohort may lack the first entrant, yet needs their risk."""
        learners = {
            name: replace(one, past_edges=True) if isinstance(one, FormulaLearner) else one
            for name, one in self.learners.items()
        }
        return replace(self, learners=learners)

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


def read_contenders(options: Mapping[str, Any], horizons: Horizons) -> Contenders:
    old, new = options["old"], options["new"]
    if _is_saved(new):
        raise DataError("--new must be fitted here. To compare saved models, use `evaluate`.")
    saved = as_model(old) if _is_saved(old) else None
    learners: dict[str, Learner] = {}
    formulas: dict[str, Formula] = {}
    if saved:
        learners[OLD] = Established(_risk_columns(horizons))
    else:
        learners[OLD], formulas[OLD] = _learner("old", old, options)
    learner, formulas[NEW] = _learner("new", new, options)
    if saved:
        # Or the new model would get the credit that any model does for being fitted here.
        kind = {"model": "cox" if "time" in options else "logistic"}  # beside an estimator
        score = OLD if saved.columns else "1"
        learners[RECALIBRATED], formulas[RECALIBRATED] = _learner("new", score, {**kind, **options})
    contenders = Contenders({**learners, NEW: learner}, formulas, horizons, saved)

    for name in ("model", "fit_to_horizon", *MethodOptions.__annotations__):
        if name in options and not contenders.specs:
            raise DataError(f"{flag(name)} is for formulas, and neither model is one.")
    if options.get("bootstrap") and any(
        isinstance(x, EstimatorLearner) for x in contenders.learners.values()
    ):
        raise DataError(
            "--bootstrap understates the optimism of flexible estimators. Leave it out."
        )
    return contenders


def _is_saved(given: Any) -> bool:
    if isinstance(given, str):
        return given.lower().endswith(".json")
    return isinstance(given, os.PathLike | Model) or isinstance(
        getattr(given, "model", None), Model
    )


def _risk_columns(horizons: Horizons) -> tuple[str, ...]:
    return tuple(f"`old risk {place}`" for place in range(len(horizons)))  # no formula can name it


def _learner(side: str, given: Any, options: Mapping[str, Any]) -> tuple[Learner, Formula]:
    if isinstance(given, str):
        spec = _spec(given, options)
        return FormulaLearner(spec), spec.formula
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
    return EstimatorLearner(estimator, formula, censoring_of(options)), formula


def _spec(formula: str, options: Mapping[str, Any]) -> ModelSpec:
    if "model" not in options:
        raise DataError("A formula needs --model, such as logistic or cox.")
    name, to_horizon = options["model"], options.get("fit_to_horizon")
    takes, horizons = fittable_kind(name).takes, listed(options.get("horizon"))
    if takes.formula == "refused":
        raise DataError(f"--model {name} takes no formula, so it cannot be compared here.")
    if to_horizon and not horizons:
        raise DataError("--fit-to-horizon needs --time and --horizon.")
    if to_horizon and takes.at_horizons:
        raise DataError(
            f"--model {name} is always fitted at the horizon. Leave out --fit-to-horizon."
        )
    if not takes.at_horizons:
        horizons = (max(horizons),) if to_horizon else ()
    return ModelSpec.of(
        options, besides=_OWN_FLAGS, formula=formula, horizons=horizons, as_people=True
    )
