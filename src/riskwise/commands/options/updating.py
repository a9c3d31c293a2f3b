"""Moving a model to a new population, and typing in a published one."""

from typing import Annotated, Literal

from riskwise.commands.options.cohort import CohortOptions, ImputationOptions
from riskwise.commands.options.judging import ClockOptions, HorizonOptions
from riskwise.commands.options.missing import SavedModelGapOptions
from riskwise.commands.options.model import TimeUnit
from riskwise.commands.options.output import OutputOptions
from riskwise.specs import Column, FilePath, Many, Probability, Source


class RecalibrateOptions(
    CohortOptions,
    ImputationOptions,
    SavedModelGapOptions,
    HorizonOptions,
    ClockOptions,
    OutputOptions,
    total=False,
):
    risk: Annotated[
        Column, "In place of a model: a column of risks, or NAME=COL5,COL10 for several horizons."
    ]
    percent: Annotated[bool, "That column holds percentages."]
    score: Annotated[Column, "Or a column of points or of a linear predictor, to turn into risks."]
    slope: Annotated[bool, "Also stretch or shrink the risks, and not only shift them."]
    save: Annotated[FilePath, "Write the recalibrated model to this JSON file."]


class EquationOptions(OutputOptions, total=False):
    model: Annotated[
        Literal["logistic", "cox", "fine-gray"], "The kind of model that was published."
    ]
    formula: Annotated[
        str,
        "The predictors, such as 'log(age) + rcs(bmi, [20, 25, 35])'. Without it, each "
        "coefficient's name is an expression, such as '(age - 60) / 5 * smoker'.",
    ]
    coefficient: Annotated[Many[str], "A log odds or log hazard ratio, as 'log(age) = 2.33'."]
    coefficients: Annotated[Source, "Or a table of them: term, estimate and optionally mean."]
    reference_level: Annotated[
        Many[str], "The category that has no coefficient, as 'race = white'."
    ]
    intercept: Annotated[float, "A logistic model's intercept, unless it is among the terms."]
    horizon: Annotated[
        Many[float], "A time for which the baseline survival, or a logistic risk, was published."
    ]
    time_unit: Annotated[TimeUnit, "The unit of --horizon, which the model then remembers."]
    baseline_survival: Annotated[
        Many[Probability], "One for each --horizon. For Fine-Gray, 1 less the baseline incidence."
    ]
    mean: Annotated[Many[str], "The value at which a term was centred, as 'log(age) = 3.87'."]
    mean_predictor: Annotated[float, "Or the mean linear predictor that is to be subtracted."]
    covariance: Annotated[Source, "For intervals: a table with column term, and one for each term."]
    baseline_se: Annotated[
        Many[float], "With --covariance: the standard error of each --baseline-survival."
    ]
    range: Annotated[Many[str], "The values that a column had in the study, as 'age = 30 to 74'."]
    levels: Annotated[Many[str], "Every level of a category, as 'race = white, black'."]
    by: Annotated[Many[str], "A column, such as sex, by which the tables have different rows."]
    baselines: Annotated[
        Source, "A table by group: intercept, or baseline_survival, horizon and mean_predictor."
    ]
    recalibration: Annotated[Source, "A published recalibration, by group: shift and slope."]
    define: Annotated[Many[str], "A name for an expression, as 'age = (age_years - 60) / 5'."]
    eligible: Annotated[Many[str], "What a person must meet to get a risk, as '40 <= age < 70'."]
    unit: Annotated[Many[str], "An input's unit, as 'cholesterol = mmol/L'."]
    unknown: Annotated[Many[str], "The value that stands for an unknown answer, as 'biopsies = 0'."]
    title: Annotated[str, "The equation's name."]
    citation: Annotated[str, "Where it was published."]
    save: Annotated[FilePath, "Write the model to this JSON file."]
