"""`develop`: fit one model, validate its whole recipe, and save it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from riskwise.commands.options.compare import DevelopOptions
from riskwise.commands.refitting import Refitted, contest_of, missing_of, model_spec
from riskwise.commands.result import ModelResult
from riskwise.data.formats.writing import write_table
from riskwise.errors import DataError
from riskwise.models.file import save
from riskwise.models.foreign import NOT_SAVED
from riskwise.models.reading import reader_of
from riskwise.models.spec import ModelSpec
from riskwise.planning.sufficiency import sizes_needed
from riskwise.reports import develop as report
from riskwise.reports.document import Document, Paragraph
from riskwise.reports.omissions import study_notes
from riskwise.specs import Source
from riskwise.validation.claims import Claim
from riskwise.validation.contenders import MODEL, to_develop
from riskwise.validation.development import Development
from riskwise.validation.plan import Plan
from riskwise.validation.resampling_spec import OneModelSpec


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Developed(Refitted, ModelResult):
    """A model, and how it can be expected to do in new people."""

    development: Development
    saved: str = ""

    @property
    def claims(self) -> tuple[Claim, ...]:
        return (*self.study.claims, *self.development.claims)

    def summary(self) -> Document:
        return report.summary(self.development, self.notes, self.saved)

    def document(self) -> Document:
        return report.document(self.development, self.notes)

    def _statements(self) -> list[Paragraph]:
        return report.statements(self.development)


def run(data: Source, options: DevelopOptions) -> Developed:
    plan, resampling = Plan.of(options), OneModelSpec.of(options)
    if plan.nri and "old" not in options:
        raise DataError("--nri compares two models. Give --old, or use `compare`.")
    plan.check(models=1 + ("old" in options))
    recipe, flags = _recipe(options)
    contenders = to_develop(
        options.get("old"),
        recipe,
        plan,
        missing_of(options, "impute"),
        partial(_model, flags, plan),
    )
    if contenders.saved and reader_of(contenders.saved).needs_relatives:
        raise DataError(
            "--old: a family model cannot be revised. Write its risks with `predict --output`, "
            "and put that column in the formula."
        )
    if contenders.learners and "save" in options:
        raise DataError(f"--save: {NOT_SAVED}")
    contest = contest_of(data, flags, plan, resampling, contenders)
    development, study = (
        Development(contest, sizes_needed(contest, MODEL)),
        contest.validation.study,
    )
    result = Developed(
        study=study,
        contest=contest,
        development=development,
        model=development.model,
        rows=(*study.rows(), *contest.rows, *development.rows),
        notes=(*contest.notes, *study_notes(study), *development.model.cautions()),
        like_input=development.cohort.table.like_input,
        saved=str(options.get("save", "")),
    )
    if "output" in options:
        write_table([contest.validation.people()], options["output"])
    if "save" in options:
        save(result.model, options["save"])
    return result


def _recipe(options: DevelopOptions) -> tuple[Any, Mapping[str, Any]]:
    """A formula, or an estimator and its inputs; and the other flags."""
    model, formula = options["model"], options.get("formula")
    others = {name: value for name, value in options.items() if name != "model"}
    if isinstance(model, tuple) and formula is None:
        return model, others
    if formula is None:
        raise DataError("--formula is required.")
    return (formula, options) if isinstance(model, str) else ((model, formula), others)


def _model(options: Mapping[str, Any], plan: Plan, formula: str) -> ModelSpec:
    """The penalty is by default auto, for a model that can have one."""
    asked = {name: value for name, value in options.items() if name != "unpenalised"}
    if "penalty" not in options and not model_spec(asked, plan, formula).why_not_shrunk:
        options = {**options, "penalty": "auto"}
    return model_spec(options, plan, formula)
