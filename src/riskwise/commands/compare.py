"""`compare`: fit the models, test each once, and judge them on people whom they have not seen."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from riskwise.commands.options.compare import CompareOptions
from riskwise.commands.patterns import with_columns_named
from riskwise.commands.refitting import Refitted, contest_of, missing_of, model_spec
from riskwise.data.formats.writing import write_table
from riskwise.errors import DataError
from riskwise.reports import comparison
from riskwise.reports.document import Document, Paragraph
from riskwise.reports.omissions import study_notes
from riskwise.rows import Row
from riskwise.specs import Source
from riskwise.validation.comparison import Contest
from riskwise.validation.contenders import RECALIBRATED, named, to_compare
from riskwise.validation.plan import Plan
from riskwise.validation.resampling_spec import ResamplingSpec


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Comparison(Refitted):
    """Whether a new model is worth it, without the optimism of judging it on its own data."""

    def summary(self) -> Document:
        return comparison.summary(self.contest, self.notes)

    def document(self) -> Document:
        return comparison.document(self.contest, self.notes)

    def _statements(self) -> list[Paragraph]:
        return comparison.statements(self.contest)


def run(data: Source, options: CompareOptions) -> Comparison:
    plan, resampling = Plan.of(options), ResamplingSpec.of(options)
    new = {
        name: with_columns_named(data, {**options, "new": one}, ["new"])["new"]
        for name, one in named(options["new"]).items()
    }
    plan.check(models=1 + len(new))
    missing, specify = missing_of(options, "drop"), partial(model_spec, options, plan)
    contenders = to_compare(options["old"], new, plan, missing, specify)
    # Beside estimators, a saved model's score is refitted by the usual kind.
    if "model" not in options and contenders.specs.keys() - {RECALIBRATED}:
        raise DataError("A formula needs --model, such as logistic or cox.")
    contest = contest_of(data, options, plan, resampling, contenders)
    study = contest.validation.study
    result = Comparison(
        study=study,
        contest=contest,
        rows=(*contest.tests.rows, *study.rows(), *contest.rows, *_shrunken(contest)),
        notes=(*contest.notes, *study_notes(study)),
        like_input=contest.validation.apparent.cohort.table.like_input,
    )
    if "output" in options:
        write_table([contest.validation.people()], options["output"])
    return result


def _shrunken(contest: Contest) -> Iterator[Row]:
    """Coefficients that a report may be too short to list, and the strength that gave them."""
    for name, fit in contest.fits.items():
        for row in () if fit.has_intervals else fit.rows:
            if row.measure in ("coefficient", "strength", "shrinkage_factor"):
                yield replace(row, model=name)
