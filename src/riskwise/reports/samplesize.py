"""A planned study's size, in words."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from riskwise.planning.studies import DevelopmentStudy, ValidationStudy
from riskwise.reports.document import Document, Paragraph, Section, Table
from riskwise.reports.numbers import level, people, percent
from riskwise.rows import Row

Planned = DevelopmentStudy | ValidationStudy

_METHODS = {
    "develop": "The size is the largest that any of the criteria of Riley et al. (2019, Statistics "
    "in Medicine 38:1276-1296) asks for. Count every parameter that will be considered, and not "
    "only those that the final model keeps.",
    "validate": "The size is the largest that any of the criteria of Riley et al. (2021, "
    "Statistics in Medicine 40:4230-4251) asks for, supposing that the model is calibrated. Where "
    "there is censoring, each variance is multiplied by the large-sample cost of weighting for it, "
    "under constant hazards of the event and of censoring.",
}


class Wording(NamedTuple):
    purpose: str
    aims: dict[str, str]  # by criterion
    assumptions: str
    notes: tuple[str, ...] = ()


def summary(words: Wording, rows: Sequence[Row]) -> Document:
    """`rows` are pairs of people and events: the largest, and then each criterion's."""
    (_, size, events), *lines = (
        (words.aims.get(size.term or "", ""), people(size.estimate), people(events.estimate))
        for size, events in zip(rows[::2], rows[1::2], strict=True)
    )
    need = f"you need at least {size} people, with about {events} events."
    table = Table("What each aim asks for", ("Aim", "People", "Events"), lines)
    verdict = Paragraph(f"To {words.purpose} the model {need}", "verdict")
    notes = (Paragraph(note, "warning") for note in words.notes)
    return Document("Sample size", [verdict, table, Paragraph(words.assumptions), *notes])


def document(words: Wording, rows: Sequence[Row]) -> Document:
    methods = Section("Methods", [Paragraph(_METHODS[words.purpose])])
    return Document("Sample size", [*summary(words, rows).blocks, methods])


def wording(study: Planned) -> Wording:
    return _development(study) if isinstance(study, DevelopmentStudy) else _validation(study)


def _development(study: DevelopmentStudy) -> Wording:
    r_squared, greatest = study.cox_snell()
    aims = {
        "shrinkage": f"Coefficients need shrinking by at most {level(1 - study.shrinkage)}",
        "optimism": "Nagelkerke's R² is overstated by at most 0.05",
        "overall_risk": f"The overall risk is known to ±{study.margin:g}",
    }
    assumptions = (
        f"This supposes {study.parameters:.0f} candidate parameters, an overall risk of "
        f"{percent(study.risk)} and a Cox-Snell R² of {r_squared:.3g}, which is "
        f"{percent(r_squared / greatest)} of the greatest possible."
    )
    return Wording("develop", aims, assumptions)


def _validation(study: ValidationStudy) -> Wording:
    wide = "{} has a 95% interval {:g} wide".format
    aims = {
        "oe_ratio": wide("O/E", study.oe_width),
        "calibration_slope": wide("The calibration slope", study.slope_width),
        "auc": wide("The AUC", study.auc_width),
        "relative_utility": wide("Standardized net benefit", study.benefit_width),
    }
    risk, mean = study.risk, study.people.prevalence
    shape = "logits of risk that are normal among cases and among non-cases"
    if study.logit_sd:
        moments = f"mean {study.logit_mean:g} and SD {study.logit_sd:g}"
        shape = f"logits of risk that are normal with {moments}"
    elif study.beta:
        shape = "risks that are beta({:g}, {:g})".format(*study.beta)
    assumptions = f"This supposes a risk of {percent(risk)}, an AUC of {study.auc:g} and {shape}."
    if study.decision:
        threshold, sensitivity, specificity = study.decision
        assumptions += (
            f" At a threshold of {level(threshold)}, sensitivity is {percent(sensitivity)} and "
            f"specificity {percent(specificity)}."
        )
    if study.censoring:
        assumptions += f" Censoring alone would end {percent(-math.expm1(-study.censoring))} of"
        assumptions += " follow-up before the horizon."
    note = (
        f"The distribution of risk has a mean of {percent(mean)}, far from the overall risk of "
        f"{percent(risk)}. The size for the slope rests on the distribution."
    )
    far = abs(math.log(mean / risk)) > math.log(1.25)
    return Wording("validate", aims, assumptions, (note,) if far else ())
