"""Which model to fit, and what to predict from it."""

from typing import Annotated, Literal, Required, TypedDict

from riskwise.commands.options.cohort import (
    CohortOptions,
    ColumnOptions,
    FileOptions,
    ImputationOptions,
)
from riskwise.commands.options.families import FamilyOptions
from riskwise.commands.options.missing import GapOptions, MissingOptions
from riskwise.commands.options.output import OutputOptions
from riskwise.specs import Column, FilePath, Many

TimeUnit = Literal["years", "months", "days"]


class MethodOptions(TypedDict, total=False):
    cause_formula: Annotated[
        Many[str], "A competing cause's own formula, after its code: '2 = age + sex'."
    ]
    ties: Annotated[Literal["efron", "breslow"], "How tied events are handled (default efron)."]
    link: Annotated[Literal["logit", "cloglog"], "The link of a binomial model (default logit)."]
    case_cohort: Annotated[
        Literal["lin-ying", "prentice", "self-prentice"],
        "The estimator of a Cox model on a case-cohort sample (default lin-ying).",
    ]


class ShrinkageOptions(TypedDict, total=False):
    penalty: Annotated[
        Literal["none", "ridge", "lasso", "elastic-net", "firth", "uniform", "auto"],
        "How to shrink the coefficients. auto does so only if the sample is small for the terms.",
    ]
    strength: Annotated[float, "The penalty's strength (default: tuned by cross-validation)."]
    mix: Annotated[float, "The lasso's share of an elastic net (default 0.5)."]
    unpenalised: Annotated[Many[str], "A term that is free of the penalty and of selection."]
    select: Annotated[Literal["backward"], "Drop whole terms by AIC."]


class ContrastOptions(TypedDict, total=False):
    contrast: Annotated[
        Many[str], "Give a predictor's effect between these values: 'age = 50 to 70'. May repeat."
    ]
    hold: Annotated[
        Many[str], "For the effects that it interacts with, hold a predictor here: 'age = 60'."
    ]


class ModelOptions(MethodOptions, total=False):
    model: Required[
        Annotated[
            str,
            "The kind of model, such as logistic, weibull, cox, fine-gray, additive, aalen, "
            "binomial, nonparametric, kin-cohort or segregation.",
        ]
    ]


class FitOptions(
    ModelOptions,
    ShrinkageOptions,
    ContrastOptions,
    CohortOptions,
    ImputationOptions,
    MissingOptions,
    FamilyOptions,
    OutputOptions,
    total=False,
):
    formula: Annotated[str, "The predictors, such as 'rcs(age, 4) + sex * log(bmd)'."]
    horizon: Annotated[
        Many[float], "End follow-up here for the fit. A binomial model is fitted at each horizon."
    ]
    constant: Annotated[Many[str], "A term whose effect is the same at all binomial horizons."]
    censoring: Annotated[
        str,
        "For binomial and fine-gray: a formula on which censoring depends, or 1 for none "
        "(default: the predictors, if it depends on them).",
    ]
    exact: Annotated[
        bool, "Keep every step of the baseline, as R does. Such a model discloses patients."
    ]
    save: Annotated[FilePath, "Write the model to this JSON file."]


class PredictOptions(ColumnOptions, FileOptions, GapOptions, OutputOptions, total=False):
    horizon: Annotated[Many[float], "The length of time over which to give the risk."]
    time_unit: Annotated[
        TimeUnit, "The unit of --horizon, --age and --until (default: the model's own)."
    ]
    age: Annotated[
        Column | float,
        "The age, or time, at which each person is event-free: a column, or one number.",
    ]
    until: Annotated[
        Column | float,
        "The age, or time, at which each person's risk ends: a column, or one number.",
    ]
    id: Annotated[
        str, "The column that joins rows, each from --age to --until, into a covariate path."
    ]
    pure: Annotated[bool, "Give the risk with competing causes removed."]
    band: Annotated[bool, "Also list the drawn person's simultaneous band (additive and aalen)."]
    row: Annotated[int, "Draw the risk over time of the person in this data row."]
    output: Annotated[FilePath, "Write the input's columns, with risks and intervals, here."]
    name: Annotated[str, "The name of the risk column that --output adds (default risk)."]
