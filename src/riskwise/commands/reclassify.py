"""`reclassify`: two ordered scores, or a published table of their counts."""

from dataclasses import dataclass, replace

from riskwise.commands.evaluate import Evaluation
from riskwise.commands.options.judging import ReclassifyOptions
from riskwise.data.cohort import CohortSpec
from riskwise.data.ordered import ordered_categories
from riskwise.data.people import read_people
from riskwise.errors import DataError
from riskwise.reports.omissions import study_notes
from riskwise.specs import Source, listed
from riskwise.validation.plan import MOST_CATEGORIES, Plan
from riskwise.validation.predictions import Predictions
from riskwise.validation.replicates import Replicates
from riskwise.validation.scores import Score
from riskwise.validation.study import Study


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Reclassification(Evaluation):
    """Who moves between the categories of two scores, and whether that helps."""


def run(data: Source, options: ReclassifyOptions) -> Reclassification:
    spec, columns = CohortSpec.of(options), (options["old"], options["new"])
    plan = Plan.of(options).by_landmark(spec.landmarks)
    cohort = read_people(data, spec, (*columns, *plan.columns))
    categories, (old, new) = ordered_categories(
        cohort.table, columns, listed(options.get("category"))
    )
    for horizon in plan.horizons:
        _check(len(categories), plan.at(horizon), columns)
    cuts = tuple(range(2, len(categories) + 1))
    ranked = {"old": Score(columns[0], cuts), "new": Score(columns[1], cuts)}
    plan = replace(plan, scores=ranked, has_risks=False, categories=categories)
    plan.check(models=2)
    scores = {
        horizon: {"old": (old + 1).astype(float), "new": (new + 1).astype(float)}
        for horizon in plan.horizons
    }
    several = "a category of risk is for one horizon, and several were given"
    study = Study.of(
        plan,
        Replicates(typical=Predictions(cohort, scores)),
        no_verdict=several if plan.horizons[1:] else None,
        risk_columns=columns,
    )
    return Reclassification(
        study=study,
        rows=tuple(study.rows()),
        notes=(*cohort.notes, *study_notes(study)),
        like_input=cohort.table.like_input,
    )


def _check(categories: int, plan: Plan, columns: tuple[str, str]) -> None:
    if not 2 <= categories <= MOST_CATEGORIES:
        raise DataError(
            f"Columns {columns[0]!r} and {columns[1]!r} hold {categories} categories, and a table "
            f"takes 2 to {MOST_CATEGORIES}. For risks, use `evaluate`."
        )
    if plan.thresholds and len(plan.thresholds) != categories - 1:
        raise DataError(
            f"The columns hold {categories} categories, so give {categories - 1} of --threshold, "
            f"not {len(plan.thresholds)}. If a category is empty, list them all with --category."
        )
