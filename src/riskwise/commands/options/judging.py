"""What to measure about given risks."""

from typing import Annotated, Any, Literal, Required, TypedDict

from riskwise.commands.options.cohort import CohortOptions, ColumnOptions, ImputationOptions
from riskwise.commands.options.output import OutputOptions
from riskwise.specs import Many, Probability


class HorizonOptions(TypedDict, total=False):
    horizon: Annotated[Many[float], "The time at which risk is judged, in the units of --time."]
    censoring: Annotated[
        str, "A formula of covariates on which censoring depends (default: Kaplan-Meier)."
    ]


class ClockOptions(ColumnOptions, total=False):
    clock: Annotated[
        Literal["model", "entry"],
        "For a saved model and a numeric --entry: entry is a time on the model's own clock "
        "(model), or that clock starts at entry (entry).",
    ]


class DecisionOptions(HorizonOptions, total=False):
    threshold: Annotated[
        Many[Probability], "The risk at which one would treat: 0.2 or 20%. Several make categories."
    ]
    by: Annotated[str, "Also judge within each group of this column."]
    centre: Annotated[str, "Judge within each centre in this column, and pool by random effects."]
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


class RiskOptions(ClockOptions, total=False):
    risk: Required[
        Annotated[
            Many[Any],
            "A column of predicted risks, or a saved model. NAME=COL5,COL10 gives a model one "
            "column for each horizon. Each later model is compared with the first.",
        ]
    ]
    percent: Annotated[bool, "The risk columns hold percentages."]


class EvaluateOptions(
    RiskOptions, CohortOptions, ImputationOptions, JudgingOptions, OutputOptions, total=False
):
    seed: Annotated[int, "Recorded in the report. No figure of `evaluate` is random."]


class ReclassifyOptions(CohortOptions, DecisionOptions, OutputOptions, total=False):
    old: Required[Annotated[str, "The column with the old score's categories."]]
    new: Required[Annotated[str, "The column with the new score's categories."]]
    category: Annotated[
        Many[str | float],
        "Every category, lowest first. Needed if they are words, or one is empty.",
    ]
