"""Relative risks, population rates, and the sample that links them."""

from typing import Annotated, Required

from riskwise.commands.options.output import OutputOptions
from riskwise.specs import FilePath, Many, Probability, Source


class RegistryOptions(OutputOptions, total=False):
    coefficients: Required[
        Annotated[
            Source,
            "A saved logistic, Cox or Weibull model, published:gail, or a table of log relative "
            "risks: term, estimate, and optionally se, from_age and to_age.",
        ]
    ]
    incidence: Required[
        Annotated[Source, "A table of the disease's rates: from_age, to_age, rate per person-year."]
    ]
    mortality: Required[Annotated[Source, "The same for death from other causes."]]
    covariance: Annotated[Source, "The table's covariance: term, then a column for each row."]
    adjusted_for: Annotated[
        Many[str], "A column of the saved model that is no risk factor, such as a matching one."
    ]
    age: Annotated[str, "The column of age, in the saved model and among the cases."]
    by: Annotated[Many[str], "A column, such as race, by which the tables have different rows."]
    levels: Annotated[
        Many[str], "With --by: every level of a column that a term compares, as 'sex = f, m'."
    ]

    attributable_risk: Annotated[Source, "Baseline: from_age, to_age and attributable_risk."]
    reference: Annotated[Source, "Baseline: a sample of the population's risk factors."]
    case_control: Annotated[Source, "Baseline: the study that gave the relative risks (Bruzzi)."]
    cases: Annotated[Source, "Baseline: cases from outside that study (Bruzzi)."]
    case: Annotated[str, "The column of --case-control that is 1 for a case and 0 for a control."]
    matched_set: Annotated[str, "The column of --case-control with its matched sets or families."]
    age_cut: Annotated[Many[float], "Estimate the attributable risk afresh from this age."]
    weight: Annotated[str, "The column of sampling weights in --reference or --cases."]
    count: Annotated[str, "The column with the number of people in a row of the baseline's sample."]

    from_age: Annotated[float, "The population's risk is described from this age."]
    to_age: Annotated[float, "The population's risk is described up to this age."]
    threshold: Annotated[Many[Probability], "Give the share of people and of cases at this risk."]

    validation: Annotated[Source, "A cohort in which to compare expected with observed cases."]
    entry: Annotated[str, "The column of --validation with the age at entry."]
    time: Annotated[str, "The column of --validation with the age at exit."]
    event: Annotated[str, "The outcome column of --validation."]
    cause: Annotated[str | float, "The code of the disease in --event (default 1)."]
    censored: Annotated[str | float, "The code for no event (default 0). Other codes compete."]
    horizon: Annotated[float, "Follow --validation for this many years, and group by that risk."]
    groups: Annotated[int, "The number of risk groups in --validation (default 5)."]

    save: Annotated[FilePath, "Write the model to this JSON file."]
