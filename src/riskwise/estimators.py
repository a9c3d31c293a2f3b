"""riskwise's models as scikit-learn estimators. Importing this module needs scikit-learn."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import narwhals as nw
import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import Pipeline
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

import riskwise
from riskwise.data.formulas.encoding import levels_in
from riskwise.data.table import read_table
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats
from riskwise.models.kinds import fittable_kind
from riskwise.models.prediction import predict_risks, span_after
from riskwise.models.reading import reader_of
from riskwise.models.risks import Span
from riskwise.rows import select
from riskwise.specs import Many, Probability


class _Estimator(BaseEstimator):  # type: ignore[misc]
    formula: str | None
    penalty: str
    strength: float | None
    mix: float | None
    unpenalised: Any
    missing: Literal["refuse", "impute"]

    def _table(self, X: Any, *, reset: bool, **added: Any) -> Any:
        """A data frame keeps its names and categories. An array's columns are x0, x1, ..."""
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        if isinstance(frame, nw.DataFrame) and all(isinstance(c, str) for c in frame.columns):
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            matrix = validate_data(
                self,
                X,
                reset=reset,
                dtype=np.float64,
                ensure_all_finite="allow-nan" if self.missing == "impute" else True,
            )
            names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(matrix.shape[1])])
            frame = nw.from_native(pl.DataFrame(dict(zip(names, matrix.T, strict=True))))
        backend = frame.implementation
        columns = (nw.new_series(_own(k), np.asarray(v), backend=backend) for k, v in added.items())
        return frame.with_columns(*columns).to_native()

    def _fit(self, X: Any, outcome: dict[str, Any], weight: Any, **options: Any) -> Self:
        added = outcome if weight is None else {**outcome, "weight": weight}
        table = self._table(X, reset=True, **added)
        names = nw.from_native(table).columns[: self.n_features_in_]
        formula = self.formula or " + ".join(f"`{name}`" for name in names)
        options |= {role: _own(role) for role in added}
        options |= {
            name: getattr(self, name) for name in ("penalty", "strength", "mix", "unpenalised")
        }
        if self.missing not in ("refuse", "impute"):
            raise DataError(f"`missing` is 'refuse' or 'impute', not {self.missing!r}.")
        options |= {"missing": "impute"} if self.missing == "impute" else {}
        fitted = riskwise.fit(table, formula=formula, **options)
        if (flow := fitted.made.flow).lost:
            advice = "" if self.missing == "impute" else " Or for predictors, set missing='impute'."
            raise DataError(
                f"{flow.lost:,} of {flow.read:,} rows cannot be used: {flow.reasons}. Leave them "
                f"out yourself.{advice}"
            )
        self.fitted_ = fitted
        return self

    def _risks(self, X: Any, horizon: float | None) -> Floats:
        check_is_fitted(self)
        model, people = self.fitted_.model, self._table(X, reset=False)
        if self.missing == "impute":
            return model.predict(people, horizon=horizon, missing="impute").risk
        table = read_table(people, model.columns, levels=levels_in(model.encodings))
        for name, gaps in reader_of(model).gaps(table).items():
            table.refuse(name, gaps, "is a gap (NaN). Impute it, or leave the row out")
        span = Span() if horizon is None else span_after(None, horizon, len(table))
        return predict_risks(model, table, span, se=False).value

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "impute"
        return tags


class RiskClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Logistic regression on a formula, or by default on every column.

    The penalty's options are those of `riskwise.fit`, and `fitted_` is its result. A gap is refused
    or imputed: no row is ever left out. `sample_weight` holds sampling weights.
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        penalty: str = "none",
        strength: float | None = None,
        mix: float | None = None,
        unpenalised: Many[str] | None = None,
        missing: Literal["refuse", "impute"] = "refuse",
    ) -> None:
        self.formula = formula
        self.penalty, self.strength, self.mix = penalty, strength, mix
        self.unpenalised, self.missing = unpenalised, missing

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        y = column_or_1d(y, warn=True)
        if type_of_target(y, input_name="y", raise_unknown=True) != "binary":
            raise DataError("Only binary classification is supported.")
        self.classes_, event = np.unique(y, return_inverse=True)
        return self._fit(X, {"event": event}, sample_weight, model="logistic")

    def predict_proba(self, X: Any) -> Floats:
        risk = self._risks(X, None)
        return np.column_stack([1 - risk, risk])

    def predict(self, X: Any) -> Any:
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class SurvivalRisk(_Estimator):
    """The absolute risk of event 1 by `horizon`, from any of `fit`'s models of a time to an event.

    `y` has the status and then the time, as two columns or as scikit-survival's two fields.
    Status 0 is censored, and other codes compete. The rest is as for `RiskClassifier`.
    """

    def __init__(
        self,
        horizon: float,
        model: str = "cox",
        formula: str | None = None,
        *,
        penalty: str = "none",
        strength: float | None = None,
        mix: float | None = None,
        unpenalised: Many[str] | None = None,
        missing: Literal["refuse", "impute"] = "refuse",
    ) -> None:
        self.horizon, self.model, self.formula = horizon, model, formula
        self.penalty, self.strength, self.mix = penalty, strength, mix
        self.unpenalised, self.missing = unpenalised, missing

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        horizon = self.horizon if fittable_kind(self.model).takes.at_horizons else None
        return self._fit(X, _outcome(y), sample_weight, model=self.model, horizon=horizon)

    def predict(self, X: Any) -> Floats:
        return self._risks(X, self.horizon)

    def score(self, X: Any, y: Any) -> float:
        """The scaled Brier score: 0 for giving everyone the overall risk, and 1 at best."""
        return _Scorer("scaled_brier", self.horizon)(self, X, y)


def net_benefit_scorer(threshold: Probability, horizon: float | None = None) -> "_Scorer":
    """For `scoring=`: the net benefit, in cases per person, of treating from this risk.

    With a `horizon`, `y` is as for `SurvivalRisk`, and `predict` must give the risk by then.
    """
    return _Scorer("net_benefit", horizon, threshold)


def auc_scorer(horizon: float) -> "_Scorer":
    """For `scoring=`: the time-dependent AUC, of any estimator whose `predict` rises with risk."""
    return _Scorer("auc", horizon)


@dataclass(frozen=True)
class _Scorer:
    measure: str
    horizon: float | None
    threshold: Probability | None = None

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        if self.horizon is None:
            if len(estimator.classes_) != 2:
                raise DataError("Only binary classification is supported.")
            outcome = {"event": np.asarray(y) == estimator.classes_[1]}
            given = estimator.predict_proba(X)[:, 1]
        else:
            last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
            if (own := getattr(last, "horizon", self.horizon)) != self.horizon:
                raise DataError(
                    f"The estimator's horizon is {own}, and the scorer's {self.horizon}."
                )
            outcome, given = _outcome(y), estimator.predict(X)
        for name, values in {"prediction": given, **outcome}.items():
            if np.isnan(values).any():
                raise DataError(f"The {name} has gaps, and a scorer leaves no row out.")
        options: Any = {"score" if self.measure == "auc" else "risk": {"model": given}, **outcome}
        options |= {"horizon": self.horizon, "threshold": self.threshold, "weight": sample_weight}
        found = riskwise.evaluate(**options, measure=self.measure).rows
        own = select(found, measure=self.measure, model="model", variant=None)
        return own[0].estimate if own else np.nan


def _outcome(y: Any) -> dict[str, Any]:
    y = np.asarray(y)
    parts = [y[name] for name in y.dtype.names] if y.dtype.names else list(y.T)
    if np.ndim(parts) != 2 or len(parts) != 2:
        raise DataError("y must hold the status and then the time, as two columns or fields.")
    return {"event": parts[0].astype(np.float64), "time": parts[1].astype(np.float64)}


def _own(role: str) -> str:
    """A column name that the user's predictors will not have."""
    return f"<{role}>"
