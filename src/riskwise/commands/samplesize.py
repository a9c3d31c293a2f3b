"""How many people a development or validation study needs."""

import math
from dataclasses import dataclass

import numpy as np

from riskwise.commands.result import Result
from riskwise.errors import DataError
from riskwise.options.samplesize import DevelopmentOptions, SampleSizeOptions, ValidationOptions
from riskwise.planning import sample_size as sizes
from riskwise.planning.sample_size import Population
from riskwise.reports import samplesize as report
from riskwise.reports.document import Document, Paragraph, Section
from riskwise.reports.numbers import level, percent
from riskwise.rows import Row
from riskwise.specs import flag, listed, positive, probability

_OPTIONS = {"develop": DevelopmentOptions, "validate": ValidationOptions}


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class SampleSize(Result):
    """The size that each criterion asks for. The study needs the largest."""

    study: str
    criteria: tuple[report.Criterion, ...]
    assumptions: str

    def summary(self) -> Document:
        notes = (Paragraph(note, "warning") for note in self.notes)
        blocks = report.findings(self.study, self.criteria, self.assumptions)
        return Document("Sample size", [*blocks, *notes])

    def document(self) -> Document:
        methods = Section("Methods", [report.methods(self.study)])
        return Document("Sample size", [*self.summary().blocks, methods])


def run(study: str, options: SampleSizeOptions) -> SampleSize:
    if study not in _OPTIONS:
        raise DataError(f"The study must be 'develop' or 'validate', not {study!r}.")
    for name in options:
        if name not in _OPTIONS[study].__annotations__:
            raise DataError(f"{flag(name)} does not apply to `samplesize {study}`.")
    if not 0.5 < options.get("auc", 0.75) < 1:
        raise DataError(f"--auc must lie between 0.5 and 1, not {options['auc']:g}.")
    return _develop(options) if study == "develop" else _validate(options)


def _develop(options: SampleSizeOptions) -> SampleSize:
    _needs(options, "samplesize develop", "parameters")
    _together(options, "horizon", "follow_up")
    parameters = int(positive("parameters", options["parameters"]))
    shrinkage = probability("shrinkage", options.get("shrinkage", 0.9))
    margin = probability("margin", options.get("margin", 0.05))
    events = risk = _overall_risk(options)
    if "horizon" in options:
        follow_up = positive("follow_up", options["follow_up"])
        rate = -math.log1p(-risk) / options["horizon"]
        events = rate * follow_up
        if events > 1:
            raise DataError(
                f"A rate of {rate:g} over --follow-up {follow_up:g} is more than one event a "
                "person. Give the rate, --horizon and --follow-up in one unit of time."
            )
        greatest = sizes.greatest_survival_r_squared(events)
        overall = sizes.size_for_rate(rate, options["horizon"], follow_up, margin)
    else:
        greatest = sizes.greatest_binary_r_squared(risk)
        overall = sizes.size_for_proportion(risk, margin)
    r_squared = _r_squared(options, events, greatest, shrinkage)
    aims = {
        "shrinkage": (
            f"Coefficients need shrinking by at most {level(1 - shrinkage)}",
            sizes.size_for_shrinkage(parameters, r_squared, shrinkage),
        ),
        "optimism": (
            "Nagelkerke's R² is overstated by at most 0.05",
            sizes.size_for_optimism(parameters, r_squared, greatest),
        ),
        "overall_risk": (f"The overall risk is known to ±{margin:g}", overall),
    }
    assumptions = (
        f"This supposes {parameters} candidate parameters, an overall risk of {percent(risk)} and "
        f"a Cox-Snell R² of {r_squared:.3g}, which is {percent(r_squared / greatest)} of the "
        "greatest possible."
    )
    return _result("develop", aims, events, assumptions)


def _r_squared(
    options: SampleSizeOptions, events: float, greatest: float, shrinkage: float
) -> float:
    given = _one_of(options, "r_squared", "nagelkerke", "auc")
    if given == "r_squared":
        value = positive(given, options["r_squared"])
    elif given == "nagelkerke":
        value = probability(given, options["nagelkerke"]) * greatest
    else:
        from_auc = sizes.survival_r_squared if "horizon" in options else sizes.binary_r_squared
        value = from_auc(events, options["auc"])
    limit = min(greatest, shrinkage, 1 - 0.05 * greatest)
    if value >= limit:
        raise DataError(
            f"{flag(given)} means a Cox-Snell R² of {value:.3g}, but with this outcome and "
            f"shrinkage it must be below {limit:.3g}. Give Nagelkerke's R² as --nagelkerke."
        )
    return value


def _validate(options: SampleSizeOptions) -> SampleSize:
    _needs(options, "samplesize validate", "auc")
    _together(options, "horizon", "censoring_rate")
    risk, auc = _overall_risk(options), options["auc"]
    censoring = options.get("censoring_rate", 0.0) * options.get("horizon", 0.0)
    if not 0 <= censoring < math.log(1000):
        raise DataError(
            f"--censoring-rate {options['censoring_rate']:g} must be 0 or more, and leave some "
            "people followed to --horizon. Give both in one unit of time."
        )
    people, shape = _population(options, risk)

    def aim(label: str, width: float, size: float) -> tuple[str, float]:
        return f"{label} has a 95% interval {width:g} wide", size

    oe = positive("oe_width", options.get("oe_width", 0.2))
    slope = positive("slope_width", options.get("slope_width", 0.2))
    area = probability("auc_width", options.get("auc_width", 0.1))
    log_oe = 2 * math.asinh(oe / 2)  # the interval is symmetric in log O/E, about an O/E of 1
    aims = {
        "oe_ratio": aim(
            "O/E", oe, sizes.log_oe_precision(people, risk).size(log_oe, people, censoring)
        ),
        "calibration_slope": aim(
            "The calibration slope",
            slope,
            sizes.slope_precision(people).size(slope, people, censoring),
        ),
        "auc": aim(
            "The AUC", area, sizes.auc_precision(people, risk, auc).size(area, people, censoring)
        ),
    }
    assumptions = f"This supposes a risk of {percent(risk)}, an AUC of {auc:g} and {shape}."
    if options.keys() & {"threshold", "sensitivity", "specificity", "benefit_width"}:
        threshold, sensitivity, specificity = _decision(options, people)
        width = positive("benefit_width", options.get("benefit_width", 0.2))
        benefit = sizes.benefit_precision(people, risk, threshold, sensitivity, specificity)
        size = benefit.size(width, people, censoring)
        aims["relative_utility"] = aim("Standardized net benefit", width, size)
        assumptions += (
            f" At a threshold of {level(threshold)}, sensitivity is {percent(sensitivity)} and "
            f"specificity {percent(specificity)}."
        )
    if censoring:
        assumptions += f" Censoring alone would end {percent(-math.expm1(-censoring))} of"
        assumptions += " follow-up before the horizon."
    hazard = np.logaddexp(0, people.logit) + 1e-300
    seen = people.share @ (hazard / (hazard + censoring) * -np.expm1(-hazard - censoring))
    notes: tuple[str, ...] = ()
    if abs(math.log(people.prevalence / risk)) > math.log(1.25):
        notes = (
            f"The distribution of risk has a mean of {percent(people.prevalence)}, far from the "
            f"overall risk of {percent(risk)}. The size for the slope rests on the distribution.",
        )
    return _result("validate", aims, float(seen * risk / people.prevalence), assumptions, *notes)


def _population(options: SampleSizeOptions, risk: float) -> tuple[Population, str]:
    _together(options, "logit_mean", "logit_sd")
    if not options.keys() & {"beta", "logit_sd"}:
        shape = "logits of risk that are normal among cases and among non-cases"
        return Population.binormal(risk, options["auc"]), shape
    if _one_of(options, "beta", "logit_sd") == "logit_sd":
        mean, sd = options["logit_mean"], positive("logit_sd", options["logit_sd"])
        if not abs(mean) < 20:
            raise DataError(f"--logit-mean {mean:g} is not the logit of a plausible risk.")
        shape = f"logits of risk that are normal with mean {mean:g} and SD {sd:g}"
        return Population.normal(mean, sd), shape
    shapes = [positive("beta", value) for value in listed(options["beta"])]
    if len(shapes) != 2:
        raise DataError("--beta takes two shapes: --beta 1.33 --beta 1.75.")
    return Population.beta(*shapes), f"risks that are beta({shapes[0]:g}, {shapes[1]:g})"


def _decision(options: SampleSizeOptions, people: Population) -> tuple[float, float, float]:
    """The threshold, with the sensitivity and specificity there."""
    _needs(options, "Net benefit", "threshold")
    _together(options, "sensitivity", "specificity")
    threshold = probability("threshold", options["threshold"])
    if "sensitivity" not in options:
        return threshold, *people.accuracy(threshold)
    sensitivity = probability("sensitivity", options["sensitivity"])
    return threshold, sensitivity, probability("specificity", options["specificity"])


def _overall_risk(options: SampleSizeOptions) -> float:
    horizon = positive("horizon", options.get("horizon", 1))
    if _one_of(options, "prevalence", "rate") == "prevalence":
        return probability("prevalence", options["prevalence"])
    _needs(options, "--rate", "horizon")
    risk = -math.expm1(-positive("rate", options["rate"]) * horizon)
    if risk > 0.999:
        raise DataError(
            f"--rate {options['rate']:g} gives everyone the event by --horizon {horizon:g}. "
            "Give events per one person and unit of time."
        )
    return risk


def _needs(options: SampleSizeOptions, who: str, name: str) -> None:
    if name not in options:
        raise DataError(f"{who} needs {flag(name)}.")


def _together(options: SampleSizeOptions, first: str, second: str) -> None:
    if (first in options) != (second in options):
        raise DataError(f"Give both {flag(first)} and {flag(second)}, or neither.")


def _one_of(options: SampleSizeOptions, *names: str) -> str:
    given = [name for name in names if name in options]
    if len(given) != 1:
        raise DataError(f"Give exactly one of {', '.join(map(flag, names))}.")
    return given[0]


def _result(
    study: str, aims: dict[str, tuple[str, float]], events: float, assumptions: str, *notes: str
) -> SampleSize:
    """`events` is the number seen for each person in the study."""
    criteria = tuple(
        report.Criterion(name, aim, math.ceil(size), math.ceil(size) * events)
        for name, (aim, size) in aims.items()
    )
    largest = max(criteria, key=lambda criterion: criterion.size)
    rows = tuple(
        Row(measure=measure, term=term, estimate=float(value))
        for term, each in [(None, largest), *((each.name, each) for each in criteria)]
        for measure, value in (("sample_size", each.size), ("events", each.events))
    )
    return SampleSize(
        rows=rows, notes=notes, study=study, criteria=criteria, assumptions=assumptions
    )
