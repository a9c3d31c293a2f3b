"""`fit`: a model from data, with its coefficients."""

from dataclasses import dataclass, replace

import polars as pl

from riskwise.commands.lookup import widened
from riskwise.commands.options.missing import MissingOptions
from riskwise.commands.options.model import FitOptions
from riskwise.commands.options.output import OutputOptions
from riskwise.commands.result import ModelResult
from riskwise.data.characteristics import of_predictors
from riskwise.data.meanings import Coded, meanings_of
from riskwise.imputation.spec import MissingSpec
from riskwise.models.effects.explanation import explained
from riskwise.models.file import save
from riskwise.models.fitting import as_fitted
from riskwise.models.imputing import infer_with_gaps, read_with_gaps
from riskwise.models.multiple import fit_imputations
from riskwise.models.reading import reader_of
from riskwise.models.spec import ModelSpec
from riskwise.reports import effects
from riskwise.reports import fit as report
from riskwise.reports.document import Document
from riskwise.reports.manuscript import development
from riskwise.specs import Source


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Fitted(ModelResult):
    """A fitted model, with its coefficients and their tests."""

    outline: report.FitOutline
    made: development.Development

    def summary(self) -> Document:
        made, terms = self.made, effects.in_brief(self.made.fit)
        return report.document(self.outline, self.rows, self.notes, made.meanings, terms)

    def document(self) -> Document:
        fitted = report.document(replace(self.outline, saved=""), self.rows, ())
        return development.document(fitted, self.made, self.notes)

    def _wide(self) -> pl.DataFrame:
        """A line for each coefficient, if the kind has such."""
        own = self._frame().filter(pl.col("measure").is_in(["coefficient", self.outline.ratio]))
        return widened(own, ["measure"], pl.col("measure")) if len(own) else super()._wide()


def run(data: Source, options: FitOptions) -> Fitted:
    missing, own = MissingSpec.of(options), {"save", *MissingOptions.__annotations__}
    own |= {*OutputOptions.__annotations__, *["seed"] * missing.imputes}
    spec = ModelSpec.of(options, besides=own)
    if spec.cohort.imputation and not missing.imputes:
        cohort, fit = fit_imputations(data, spec)
    else:
        cohort = read_with_gaps(data, spec, missing)
        fit = infer_with_gaps(cohort, spec, missing)
    fit = explained(fit, cohort, spec)
    model, outcome, sampling = fit.model, spec.cohort.outcome, spec.cohort.sampling
    meanings = meanings_of(
        cohort.table,
        model.encodings,
        # A pedigree keeps those whose outcome is unknown, so their codes would be misreported.
        outcome=None
        if reader_of(model).needs_relatives
        else Coded(outcome.event, cohort.events.status, cohort.design.count),
        times=(outcome.entry, outcome.time),
        numbers=sampling.columns,
        identifiers=sampling.identifiers,
    )
    if "save" in options:
        save(model, options["save"])
    outline = report.FitOutline(
        title=spec.kind.title,
        noun=cohort.flow.noun,
        formulas={code: spec.formula_of(code).text for code in model.causes if spec.has_formula},
        ratio=fit.ratio,
        by_age=model.clock == "age",
        late_entry=model.scope.late_entry and outcome.entry is not None,
        time_unit=outcome.time_unit,
        ended_at=spec.ended_at,
        by_design=not cohort.design.has_likelihood,
        saved=str(options.get("save", "")),
    )
    characteristics = of_predictors(as_fitted(cohort, spec), model.encodings)
    return Fitted(
        rows=fit.rows,
        notes=(*cohort.notes, *fit.notes, *model.cautions()),
        like_input=cohort.table.like_input,
        model=model,
        outline=outline,
        made=development.Development(spec, fit, cohort.flow, characteristics, meanings),
    )
