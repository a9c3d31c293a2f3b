"""`enrich`: what a model does for a trial's size, screening and cost."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from riskwise.commands.judging import View, main_view
from riskwise.commands.options.enrich import EnrichOptions
from riskwise.commands.request import Request
from riskwise.commands.result import Result
from riskwise.commands.risk_columns import count_models, read_predictors
from riskwise.data import limits
from riskwise.data.cohort import CohortSpec
from riskwise.data.people import read_people
from riskwise.errors import DataError
from riskwise.inference.policy import settle
from riskwise.planning.enrichment import Trial, findings
from riskwise.reports import enrichment
from riskwise.reports.document import Document
from riskwise.reports.numbers import level
from riskwise.rows import Row
from riskwise.specs import Source, flag, listed, probability
from riskwise.validation.study import KAPLAN_MEIER


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Enrichment(Result):
    """The event rate, trial size, number screened and cost at each level of screening."""

    trial: Trial

    def summary(self) -> Document:
        return enrichment.document(self.trial, self.rows, self.notes, figures=False)

    def document(self) -> Document:
        return enrichment.document(self.trial, self.rows, self.notes, figures=True)


def run(data: Source, options: EnrichOptions) -> Enrichment:
    trial, request = _trial(options), Request.of(options, count_models(options))
    predictors = read_predictors(data, options, request.horizons)
    cohort = read_people(data, CohortSpec.of(options), (*predictors.columns, *request.columns))
    sample = predictors.sample(cohort)
    rows: list[Row] = []
    notes = [*cohort.notes, *predictors.notes(cohort)]
    notes += (
        f"`{model}` was fitted to these people, so its figures are apparent, and flatter it."
        for model in predictors.own_data(cohort)
    )
    for horizon in request.horizons:
        view, note = main_view(sample, request, horizon)
        notes += listed(note)
        views: dict[str | None, View] = {None: view}
        if view.adjusted:
            views[KAPLAN_MEIER] = replace(view, adjusted=False)
        for variant, seen in views.items():
            panel = seen(sample)
            found, omissions = settle(findings(trial, panel), panel.outcome.freedom)
            rows += (replace(row, horizon=horizon, variant=variant) for row in found)
            notes += (
                f"Left out for {gap.keys['model']!r} at {level(gap.keys['screen_out'])} screened "
                f"out, because {gap.reason}."
                for gap in omissions
            )
    return Enrichment(
        trial=trial,
        rows=tuple(rows),
        notes=tuple(dict.fromkeys(notes)),
        like_input=cohort.table.like_input,
    )


def _trial(options: Mapping[str, Any]) -> Trial:
    levels = {
        probability("screen_out", q, allow_zero=True) for q in listed(options.get("screen_out"))
    }
    limits.check_limit("Values of --screen-out", len(levels), limits.THRESHOLDS)
    costs = {name: options[name] for name in ("screening_cost", "patient_cost") if name in options}
    if len(costs) == 1:
        raise DataError("A total cost needs both --screening-cost and --patient-cost.")
    for name, cost in costs.items():
        if not 0 <= cost < math.inf:
            raise DataError(f"{flag(name)} must be zero or more, not {cost:g}.")
    power, alpha = (probability(k, options.get(k, v)) for k, v in (("power", 0.9), ("alpha", 0.05)))
    if power < 0.5 or alpha >= 0.5:
        raise DataError(f"--power {power:g} and --alpha {alpha:g} make no trial. Are they swapped?")
    return Trial(
        reduction=probability("reduction", options["reduction"]),
        power=power,
        alpha=alpha,
        screen_out=tuple(sorted(levels)) or tuple(tenth / 10 for tenth in range(10)),
        costs=(costs["screening_cost"], costs["patient_cost"]) if costs else None,
    )
