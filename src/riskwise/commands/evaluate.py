"""`evaluate`: judging risks that are given."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from riskwise.commands.judging import Evidence, Sample, assess, taken_as_given
from riskwise.commands.options.judging import EvaluateOptions
from riskwise.commands.request import AT_THRESHOLDS, Request
from riskwise.commands.result import Result
from riskwise.commands.risk_columns import count_models, read_predictors
from riskwise.data.characteristics import of_predictors
from riskwise.data.cohort import CohortSpec
from riskwise.data.imputations import read_imputations
from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.data.people import read_people
from riskwise.models.base import Model
from riskwise.reports import summary, verdict
from riskwise.reports.document import Document, Paragraph
from riskwise.reports.measure_tables import as_printed
from riskwise.specs import Source
from riskwise.validation.claims import Claim, claims_of
from riskwise.validation.imputed import Imputed
from riskwise.validation.study import Study


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Evaluation(Result):
    """Whether each model is valid, which to use, and how sure that is."""

    study: Study

    @property
    def verdict(self) -> str:
        """The answer in plain words; empty where none can be given."""
        return " ".join(statement.text for statement in self._statements())

    @property
    def claims(self) -> tuple[Claim, ...]:
        """The verdict as data. Its text asserts nothing else."""
        return claims_of(self.study)

    def summary(self) -> Document:
        return summary.of_study(self.study, self.notes)

    def document(self) -> Document:
        from riskwise.reports.evaluation.report import document

        return document(self.study, self.notes, self.call)

    def _statements(self) -> list[Paragraph]:
        return verdict.of_study(self.study)

    def _beside_estimates(self) -> dict[str, Any]:
        claims = {"claims": [claim.as_dict() for claim in self.claims]}
        return {"verdict": self.verdict, **claims} if self.verdict else claims

    def _shared_frame(self) -> pl.DataFrame:
        """If few people's figures are withheld, exact totals less the other groups' are theirs."""
        hidden = [p.counts.people for p in self.study.assessments if p.withheld]
        if not 0 < sum(hidden) / len(self.study.horizons) < FEWEST_PEOPLE:
            return self._frame()
        return replace(self, rows=tuple(map(as_printed, self.rows)))._frame()


def run(data: Source, options: EvaluateOptions) -> Evaluation:
    request = Request.of(options, count_models(options))
    predictors = read_predictors(data, options, request.horizons)
    columns = (*predictors.columns, *request.columns)
    spec = CohortSpec.of(options)
    read = partial(read_people, spec=spec, columns=columns)
    imputed = "imputation" in options
    cohorts = read_imputations(data, spec, columns, read) if imputed else [read(data)]
    cohort, samples = cohorts[0], [predictors.sample(cohort) for cohort in cohorts]
    evidence = _pooled(samples) if imputed else taken_as_given(samples[0])
    study, notes = assess(samples[0], evidence, request)
    if imputed:
        study = replace(study, setting=replace(study.setting, imputations=len(samples)))
    models = [source for source in predictors.sources.values() if isinstance(source, Model)]
    encodings = [encoding for model in models for encoding in model.encodings]
    described = of_predictors(cohort, encodings, request.horizons[-1])
    study = replace(
        study, characteristics=described, apparent=frozenset(predictors.own_data(cohort))
    )
    if names := predictors.for_one_horizon:
        reason = (
            f"a risk is for one horizon, and {names[0]!r} is held against several. Pair columns "
            "with horizons, as --risk NAME=COL5,COL10"
        )
        study = replace(study, no_verdict=reason)
        notes.append(f"There is no verdict: {reason}.")
    if request.plan.thresholds and not request.plan.wants(*AT_THRESHOLDS):
        notes.append("--threshold plays no part, as no measure in --measure depends on one.")
    return Evaluation(
        study=study,
        rows=tuple(study.rows()),
        notes=(*cohort.notes, *predictors.notes(cohort), *notes),
        like_input=cohort.table.like_input,
    )


def _pooled(imputations: list[Sample]) -> Evidence:
    return lambda view: Imputed(lambda: map(view, imputations))
