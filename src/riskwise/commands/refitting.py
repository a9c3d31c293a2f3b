"""What `develop` and `compare` share: from flags to validated recipes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from riskwise.commands.evaluate import Evaluation
from riskwise.commands.options.cohort import CohortOptions
from riskwise.commands.options.compare import CompareOptions, DevelopOptions
from riskwise.commands.options.model import MethodOptions, ShrinkageOptions
from riskwise.data.cohort import CohortSpec
from riskwise.errors import DataError
from riskwise.imputation.spec import MissingSpec
from riskwise.models.kinds import fittable_kind
from riskwise.models.spec import ModelSpec
from riskwise.specs import Source, flag
from riskwise.validation.compared_cohorts import read_cohorts
from riskwise.validation.comparison import Contest
from riskwise.validation.contenders import Contenders
from riskwise.validation.plan import Plan
from riskwise.validation.resampling_spec import ResamplingSpec

_OF_A_FIT = {*MethodOptions.__annotations__, "constant", "exact"}
_FOR_FORMULAS = {*_OF_A_FIT, *ShrinkageOptions.__annotations__, "model", "fit_to_horizon"}
_FOR_FORMULAS |= {"contrast", "hold"}
_OWN_FLAGS = {*CompareOptions.__annotations__, *DevelopOptions.__annotations__} - {
    *_OF_A_FIT,
    *CohortOptions.__annotations__,
}


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Refitted(Evaluation):
    """An evaluation of models that were fitted here, without the optimism that would bring."""

    contest: Contest

    def people(self) -> Any:
        """Each person's risk from the fit to everyone, with the limits that refits give it."""
        people = self.contest.validation.people()
        return self.like_input(people, people["row"].to_numpy() - 1) if self.like_input else people


def missing_of(options: Mapping[str, Any], default: str) -> MissingSpec:
    """Stacked imputations have their gaps put back, and so are always imputed."""
    for name in ("missing", "validation") if "imputation" in options else ():
        if name in options:
            raise DataError(f"--imputation cannot be used with {flag(name)}.")
    return MissingSpec.of({"missing": "impute" if "imputation" in options else default, **options})


def contest_of(
    data: Source,
    options: Mapping[str, Any],
    plan: Plan,
    resampling: ResamplingSpec,
    contenders: Contenders,
) -> Contest:
    for name in () if contenders.specs else sorted(options.keys() & _FOR_FORMULAS):
        raise DataError(f"{flag(name)} is for formulas, and no model here is one.")
    if resampling.bootstrap and contenders.learners:
        raise DataError(
            "--bootstrap understates the optimism of flexible estimators. Leave it out."
        )
    spec, keep_gaps = CohortSpec.of(options), options.get("missing") != "drop"
    plan = plan.by_landmark(spec.landmarks)
    cohorts = read_cohorts(data, resampling.validation, spec, plan, contenders, keep_gaps=keep_gaps)
    return Contest.of(cohorts, resampling, plan)


def model_spec(options: Mapping[str, Any], plan: Plan, formula: str) -> ModelSpec:
    """Without `--model` it is the usual kind for the outcome."""
    horizons, to_horizon = tuple(filter(None, plan.horizons)), options.get("fit_to_horizon")
    name = options.get("model", "cox" if horizons else "logistic")
    takes = fittable_kind(name).takes
    if takes.formula == "refused":
        raise DataError(f"--model {name} takes no formula, so it cannot be refitted here.")
    if to_horizon and not horizons:
        raise DataError("--fit-to-horizon needs --time and --horizon.")
    if to_horizon and takes.at_horizons:
        raise DataError(
            f"--model {name} is always fitted at the horizon. Leave out --fit-to-horizon."
        )
    if not takes.at_horizons:
        horizons = (max(horizons),) if to_horizon else ()
    # The fits see one row for each person.
    given = {key: value for key, value in options.items() if key not in ("count", "imputation")}
    return ModelSpec.of(
        given, besides=_OWN_FLAGS, model=name, formula=formula, horizons=horizons, as_people=True
    )
