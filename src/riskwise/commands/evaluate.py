"""`evaluate`: judging risks that are given."""

from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from riskwise.commands.lookup import widened
from riskwise.commands.options.judging import EvaluateOptions
from riskwise.commands.result import Result
from riskwise.data.cohort import CohortSpec
from riskwise.errors import DataError
from riskwise.reports import summary, verdict
from riskwise.reports.document import Document, Paragraph
from riskwise.reports.measure_tables import as_printed
from riskwise.reports.omissions import study_notes
from riskwise.specs import Source
from riskwise.validation.claims import Claim
from riskwise.validation.estimates import TREAT_ALL
from riskwise.validation.plan import Plan
from riskwise.validation.risk_sources import RiskSources, RiskSpec
from riskwise.validation.scores import ScoreSpec, refuse_taken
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
        return self.study.claims

    def summary(self) -> Document:
        return summary.of_study(self.study, self.notes)

    def document(self) -> Document:
        from riskwise.reports.evaluation.report import document

        return document(self.study, self.notes)

    def _statements(self) -> list[Paragraph]:
        return verdict.of_study(self.study)

    def _beside_estimates(self) -> dict[str, Any]:
        claims = {"claims": [claim.as_dict() for claim in self.claims]}
        return {"verdict": self.verdict, **claims} if self.verdict else claims

    def _wide(self) -> pl.DataFrame:
        shown = self.study.plan.measures or (*summary.HEADLINE, *summary.AT_THRESHOLDS)
        own = pl.col("model").is_in(self.study.parts[0].models)
        main = self._frame().filter(
            own, pl.col("measure").is_in(shown), pl.col("variant").is_null()
        )
        name = pl.concat_str("model", "versus", separator=" - ", ignore_nulls=True)
        return widened(main, ["model", "versus"], name)

    def _shared_frame(self) -> pl.DataFrame:
        """If few people's figures are withheld, exact totals less the other groups' are theirs."""
        whole = self.study.parts[0]
        hidden = ([p.counts.people for p in whole.groups_of(s) if p.withheld] for s in whole.splits)
        if not any(0 < sum(people) < whole.cohort.spec.fewest_rows for people in hidden):
            return self._frame()
        return replace(self, rows=tuple(map(as_printed, self.rows)))._frame()


def run(data: Source, options: EvaluateOptions) -> Evaluation:
    risks = RiskSpec.of({"risk": (), **options})
    scores = ScoreSpec.of(options).scores()
    if not ("risk" in options or scores):
        raise DataError("--risk is required, or --score for a number that is no probability.")
    spec = CohortSpec.of(options)
    plan = Plan.of(options, scores=scores, has_risks=bool(risks.named)).by_landmark(spec.landmarks)
    sources = RiskSources.of(risks, data, spec, plan)
    for name in scores:
        refuse_taken(name, (*sources.sources, TREAT_ALL))
    replicates = sources.replicates(data, spec)
    first = replicates.typical
    study = Study.of(
        plan,
        replicates,
        no_verdict=sources.no_verdict,
        predictors=tuple(name for encoding in sources.encodings for name in encoding.columns),
        encodings=sources.encodings,
        risk_columns=(*sources.risk_columns, *(score.column for score in scores.values())),
        saved={} if plan.measures else {name: one.model for name, one in sources.saved.items()},
    )
    no_verdict = [f"There is no verdict: {sources.no_verdict}."] if sources.no_verdict else []
    return Evaluation(
        study=study,
        rows=tuple(study.rows()),
        notes=(*sources.notes(first.cohort), *study_notes(study), *no_verdict),
        like_input=first.cohort.table.like_input,
    )
