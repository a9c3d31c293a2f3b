"""`fit`: a model from data, with its coefficients."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from riskwise.commands.imputed import fit_imputations
from riskwise.commands.result import ModelResult
from riskwise.data.characteristics import of_predictors
from riskwise.data.cohort import Cohort
from riskwise.inference.policy import DegreesOfFreedom, Known, Statistic, as_row
from riskwise.models.base import Fit, Spec
from riskwise.models.file import save
from riskwise.models.fitting import as_fitted, fit_model, specify
from riskwise.models.risks import Risks
from riskwise.options.model import FitOptions
from riskwise.reports import fit as report
from riskwise.reports.document import Document
from riskwise.reports.manuscript import development
from riskwise.rows import Row
from riskwise.specs import Source

_LARGEST_LOG = 300  # a ratio per unit beyond exp of this says only that the unit is unsuitable


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Fitted(ModelResult):
    """A fitted model, with its coefficients and their tests."""

    setting: report.Setting
    made: development.Development

    def summary(self) -> Document:
        return report.document(self.setting, self.rows, self.notes)

    def document(self) -> Document:
        setting = replace(self.setting, saved=Path(self.setting.saved).name)  # no private folders
        results = report.document(setting, self.rows, self.notes)
        return development.document(results, self.made, self.model, self.rows)


def run(data: Source, options: FitOptions) -> Fitted:
    spec = specify(options)
    if "imputation" in options:
        cohort, fit = fit_imputations(data, spec)
    else:
        cohort = spec.kind.read(data, spec)
        fit = fit_model(cohort, spec)
    analysed = as_fitted(cohort, spec)
    if "save" in options:
        save(fit.model, options["save"])
    return Fitted(
        rows=rows_of(fit, spec, analysed),
        notes=(*cohort.notes, *fit.notes, *fit.model.cautions()),
        like_input=cohort.table.like_input,
        model=fit.model,
        setting=_setting(spec, fit, cohort.flow.noun),
        made=development.Development(
            spec, cohort.flow, of_predictors(analysed, fit.model.encodings), methods=fit.methods
        ),
    )


def rows_of(fit: Fit, spec: Spec, analysed: Cohort) -> tuple[Row, ...]:
    # Model-based errors hold up with few events, and so keep the limits that every package gives.
    df = math.inf if spec.has_model_based_errors else fit.model.df
    others = (_as_predicted(row, fit.model.df) for row in fit.rows)
    rows = (*_counts(analysed), *_with_ratios((*_coefficients(fit, df), *others), fit.ratio))
    if fit.log_likelihood is not None:
        rows += (Row(measure="log_likelihood", estimate=float(fit.log_likelihood)),)
    return rows


def _as_predicted(row: Row, df: float) -> Row:
    """A risk gets the limits that `predict` would give it."""
    if row.measure != "risk" or row.se is None:
        return row
    risk = Risks(*np.array([[row.estimate], [row.se], [row.lower], [row.upper]])).widened(df)
    _, _, (lower,), (upper,) = risk.figures
    return replace(row, lower=float(lower), upper=float(upper))


def _counts(cohort: Cohort) -> Iterator[Row]:
    """People and events in the sample, whatever their weights."""
    causes, design = cohort.events.causes, cohort.design
    yield Row(measure="n", estimate=float(cohort.flow.analysed))
    events = np.bincount(cohort.events.status, design.count, len(causes) + 1)[1:]
    for code, count in zip(causes, events, strict=True):
        yield Row(measure="events", cause=code if causes[1:] else None, estimate=float(count))


def _coefficients(fit: Fit, df: float) -> Iterator[Row]:
    for label, value, se in fit.each_coefficient():
        yield as_row(
            Statistic("coefficient", label.keys, value, se=Known(se), tested=True),
            DegreesOfFreedom(events=df),
        )


def _with_ratios(rows: Iterable[Row], ratio: str | None) -> Iterator[Row]:
    """Each row, and after a coefficient the ratio that is its exponential."""
    for row in rows:
        yield row
        if ratio and row.measure == "coefficient" and row.term != "intercept":
            assert row.se is not None and row.lower is not None and row.upper is not None  # noqa: PT018
            if max(-row.lower, row.upper) < _LARGEST_LOG:
                value, lower, upper = map(math.exp, (row.estimate, row.lower, row.upper))
                yield replace(
                    row, measure=ratio, estimate=value, se=value * row.se, lower=lower, upper=upper
                )


def _setting(spec: Spec, fit: Fit, noun: str) -> report.Setting:
    return report.Setting(
        title=spec.kind.title,
        noun=noun,
        formulas={code: spec.formula_of(code).text for code in fit.model.causes}
        if "formula" in spec.options
        else {},
        ratio=fit.ratio,
        by_age=fit.model.clock == "age",
        late_entry=fit.model.scope.late_entry and "entry" in spec.options,
        time_unit=spec.options.get("time_unit"),
        ended_at=spec.ended_at,
        by_design=not spec.has_likelihood,
        saved=str(spec.options.get("save", "")),
    )
