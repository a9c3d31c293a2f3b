"""`enrich`: what a model does for a trial's size, screening and cost."""

from dataclasses import dataclass, replace
from functools import partial

from riskwise.commands.options.enrich import EnrichOptions
from riskwise.commands.result import Result
from riskwise.data.cohort import CohortSpec
from riskwise.planning.enrichment import Trial, enriched
from riskwise.reports import enrichment, meanings
from riskwise.reports.document import Block, Document
from riskwise.reports.manuscript.participants import columns_read
from riskwise.reports.numbers import level
from riskwise.rows import Row
from riskwise.specs import Source
from riskwise.validation.performance import KAPLAN_MEIER
from riskwise.validation.plan import Plan
from riskwise.validation.replicates import Replicates
from riskwise.validation.risk_sources import RiskSources, RiskSpec
from riskwise.validation.study import Study


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Enrichment(Result):
    """The event rate, trial size, number screened and cost at each level of screening."""

    trial: Trial
    columns: Block  # how they were read

    def summary(self) -> Document:
        return enrichment.document(self.trial, self.rows, self.notes, figures=False)

    def document(self) -> Document:
        whole = enrichment.document(self.trial, self.rows, self.notes, figures=True)
        return replace(whole, blocks=[*whole.blocks, self.columns])


def run(data: Source, options: EnrichOptions) -> Enrichment:
    trial, spec, plan = Trial.of(options), CohortSpec.of(options), Plan.of(options)
    sources = RiskSources.of(RiskSpec.of(options), data, spec, plan)
    (predictions,) = sources.read(data, spec)
    study, rows = Study.of(plan, Replicates(typical=predictions)), list[Row]()
    notes = [*sources.notes(study.cohort), *study.notes]
    notes += (
        f"`{model}` was fitted to these people, so its figures are apparent, and flatter it."
        for model in sorted(sources.own_data(study.cohort))
    )
    for main in study.parts:
        for variant, part in ((None, main), (KAPLAN_MEIER, main.unadjusted)):
            found, omissions = part.ask(partial(enriched, trial)) if part else ([], [])
            rows += (replace(row, horizon=main.horizon, variant=variant) for row in found)
            notes += (
                f"Left out for {gap.keys['model']!r} at {level(gap.keys['screen_out'])} screened "
                f"out, because {gap.reason}."
                for gap in omissions
            )
    return Enrichment(
        trial=trial,
        columns=meanings.table(columns_read(study.cohort, sources.encodings, sources.risk_columns)),
        rows=tuple(rows),
        notes=tuple(dict.fromkeys(notes)),
        like_input=study.cohort.table.like_input,
    )
