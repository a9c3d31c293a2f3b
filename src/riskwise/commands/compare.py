"""`compare`: fit two models, test once, and judge them on people whom they have not seen."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from riskwise.commands.evaluate import Evaluation
from riskwise.commands.options.cohort import CohortOptions
from riskwise.commands.options.compare import CompareOptions
from riskwise.commands.options.model import MethodOptions
from riskwise.data.cohort import CohortSpec
from riskwise.data.formats.writing import write_table
from riskwise.errors import DataError
from riskwise.models.kinds import fittable_kind
from riskwise.models.spec import ModelSpec
from riskwise.reports import comparison
from riskwise.reports.document import Document, Paragraph
from riskwise.reports.omissions import study_notes
from riskwise.specs import Source, flag, listed
from riskwise.validation.compared_cohorts import read_cohorts
from riskwise.validation.comparison import Contest
from riskwise.validation.contenders import read_contenders
from riskwise.validation.plan import Plan
from riskwise.validation.resampling_spec import ResamplingSpec

_OWN_FLAGS = CompareOptions.__annotations__.keys() - {
    *MethodOptions.__annotations__,
    *CohortOptions.__annotations__,
}


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Comparison(Evaluation):
    """Whether the new model is worth it, without the optimism of judging it on its own data."""

    contest: Contest

    def people(self) -> Any:
        """Each person's risk under each model fitted to everyone, and how refits move it."""
        people = self.contest.validation.people()
        return self.like_input(people, people["row"].to_numpy() - 1) if self.like_input else people

    def summary(self) -> Document:
        return comparison.summary(self.contest, self.notes)

    def document(self) -> Document:
        return comparison.document(self.contest, self.notes)

    def _statements(self) -> list[Paragraph]:
        return comparison.statements(self.contest)


def run(data: Source, options: CompareOptions) -> Comparison:
    spec, plan, resampling = CohortSpec.of(options), Plan.of(options), ResamplingSpec.of(options)
    plan = plan.by_landmark(spec.landmarks)
    plan.check(models=2)
    contenders = read_contenders(
        options["old"], options["new"], plan, partial(_model, options, plan)
    )
    for name in sorted(
        options.keys() & {"model", "fit_to_horizon", *MethodOptions.__annotations__}
    ):
        if not contenders.specs:
            raise DataError(f"{flag(name)} is for formulas, and neither model is one.")
    if resampling.bootstrap and len(contenders.specs) < len(contenders.formulas):
        raise DataError(
            "--bootstrap understates the optimism of flexible estimators. Leave it out."
        )
    cohorts = read_cohorts(data, resampling.validation, spec, plan, contenders)
    contest = Contest.of(contenders, cohorts, resampling, plan)
    study = contest.validation.study
    result = Comparison(
        study=study,
        contest=contest,
        rows=(*listed(contest.test), *study.rows(), *contest.rows),
        notes=(*contest.notes, *study_notes(study)),
        like_input=cohorts.development.table.like_input,
    )
    if "output" in options:
        write_table([contest.validation.people()], options["output"])
    return result


def _model(options: CompareOptions, plan: Plan, formula: str) -> ModelSpec:
    """Beside an estimator, a saved model's score is refitted by the usual kind."""
    horizons, to_horizon = tuple(filter(None, plan.horizons)), options.get("fit_to_horizon")
    if "model" not in options and formula in (options["old"], options["new"]):
        raise DataError("A formula needs --model, such as logistic or cox.")
    name = options.get("model", "cox" if horizons else "logistic")
    takes = fittable_kind(name).takes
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
        options, besides=_OWN_FLAGS, model=name, formula=formula, horizons=horizons, as_people=True
    )
