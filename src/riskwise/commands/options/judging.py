"""What to measure about given risks."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Required, TypedDict

from riskwise.commands.options.cohort import CohortOptions, ColumnOptions, ImputationOptions
from riskwise.commands.options.missing import SavedModelGapOptions
from riskwise.commands.options.output import OutputOptions
from riskwise.specs import Column, Many, Probability


class HorizonOptions(TypedDict, total=False):
    horizon: Annotated[Many[float], "The time at which risk is judged, in the units of --time."]
    censoring: Annotated[
        str,
        "A formula of covariates on which censoring depends, or 1 for none "
        "(default: the risks, if it depends on them).",
    ]


class ClockOptions(ColumnOptions, total=False):
    clock: Annotated[
        Literal["model", "entry"],
        "For a saved model and a numeric --entry: entry is a time on the model's own clock "
        "(model), or that clock starts at entry (entry).",
    ]


class DecisionOptions(HorizonOptions, total=False):
    threshold: Annotated[
        Many[Probability] | Mapping[float, Many[Probability]],
        "The risk at which one would treat: 0.2 or 20%, or for one horizon '5 = 20%'. Several "
        "make categories.",
    ]
    by: Annotated[
        Many[Column] | Mapping[str, Any],
        "Also judge within each group of this column. A number or a date is cut into bands, with "
        "a test of trend: 'age = 50, 65' gives the edges, and 'factor(site)' keeps every code.",
    ]
    centre: Annotated[
        Column, "Judge within each centre in this column, and pool by random effects."
    ]
    nri: Annotated[bool, "Also give the net reclassification indices."]
    measure: Annotated[Many[str], "Compute only these measures."]


class JudgingOptions(DecisionOptions, ClockOptions, total=False):
    at_fpr: Annotated[
        Many[Probability],
        "Give sensitivity at, and partial AUC up to, this false-positive rate (default 0.2).",
    ]
    at_sensitivity: Annotated[
        Many[Probability], "Give the false-positive rate at this sensitivity (default 0.9)."
    ]


_RISK = (
    "A column of predicted risks, a saved model or published:NAME. NAME=COL5,COL10 gives a model "
    "one column for each horizon. Each later model is compared with the first."
)


class PercentOptions(TypedDict, total=False):
    percent: Annotated[bool, "The risk columns hold percentages."]


class RiskOptions(ClockOptions, PercentOptions, total=False):
    risk: Required[Annotated[Many[Column] | Any, _RISK]]


class ModelOptions(TypedDict, total=False):
    risk: Annotated[Many[Column] | Any, _RISK]
    score: Annotated[
        Many[Column] | Mapping[str, Column],
        "A column that ranks people but is no probability, such as points; higher is worse.",
    ]
    cut: Annotated[
        Many[float | str] | Mapping[str, Any],
        "The score at or above which one would treat: 5, or for one score 'news = 5'.",
    ]


class EvaluateOptions(
    ModelOptions,
    PercentOptions,
    CohortOptions,
    ImputationOptions,
    SavedModelGapOptions,
    JudgingOptions,
    OutputOptions,
    total=False,
):
    pass


class ReclassifyOptions(CohortOptions, DecisionOptions, OutputOptions, total=False):
    old: Required[Annotated[str, "The column with the old score's categories."]]
    new: Required[Annotated[str, "The column with the new score's categories."]]
    category: Annotated[
        Many[str | float],
        "Every category, lowest first. Needed if they are words, or one is empty.",
    ]
