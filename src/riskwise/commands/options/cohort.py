"""How to read a table, its outcome and the way it was sampled."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Required, TypedDict

from riskwise.specs import Column, Many, Probability, Source


class FileOptions(TypedDict, total=False):
    sheet: Annotated[str, "The sheet of a workbook."]
    decimal: Annotated[Literal[".", ","], "The decimal mark, where the file leaves it in doubt."]
    na: Annotated[
        Many[str | float],
        "A text or code that is a gap, such as 999; or 'COLUMN = MARK' for one column. May repeat.",
    ]
    codebook: Annotated[
        Source,
        "Labels for reports: a table of column, label, unit and values (0 = No; 1 = Yes).",
    ]


class ColumnOptions(TypedDict, total=False):
    column: Annotated[
        Many[str] | Mapping[str, Any],
        "Where an input of a saved or published model comes from, as 'age_years = age'. The right "
        "side is a column, an expression, or one value for everyone. May repeat.",
    ]


class OutcomeOptions(TypedDict, total=False):
    event: Required[Annotated[Column, "The outcome column. Without --time it is binary."]]
    time: Annotated[Column, "The column with the end of follow-up."]
    entry: Annotated[Column, "The column with the start of follow-up."]
    cause: Annotated[str | float, "The code of the event of interest (default 1)."]
    censored: Annotated[
        Many[str | float], "The code for no event (default 0). May repeat; other codes compete."
    ]
    time_unit: Annotated[
        Literal["years", "months", "days"],
        "The unit of --horizon, and of --entry and --time unless they are dates.",
    ]
    date_order: Annotated[Literal["dmy", "mdy"], "Whether 03/04/2020 has the day or month first."]
    landmark: Annotated[
        Many[float],
        "Start the horizon at this time, for those still at risk, with their latest values in "
        "start-stop rows. May repeat.",
    ]


class DesignOptions(TypedDict, total=False):
    count: Annotated[Column, "The column with the number of people that a row stands for."]
    weight: Annotated[Column, "The column of sampling weights."]
    strata: Annotated[Column, "The column of a survey's sampling strata."]
    cluster: Annotated[Column, "The column of clusters: primary sampling units, or families."]
    prevalence: Annotated[Probability, "A case-control sample from a population with this risk."]
    subcohort: Annotated[str, "A case-cohort sample: the column that marks the subcohort."]
    cohort_size: Annotated[int, "The number of people in the cohort that was sampled."]
    matched_set: Annotated[str, "A nested case-control sample: the column of matched sets."]
    at_risk: Annotated[str, "The column with the size of the cohort's risk set at each case."]
    id: Annotated[Column, "The column that names the person, where one may have several rows."]
    own_time: Annotated[str, "In matched sets: the column with each person's end of follow-up."]
    own_event: Annotated[str, "In matched sets: the column with each person's status at that end."]


class ImputationOptions(TypedDict, total=False):
    imputation: Annotated[
        str, "The column that numbers stacked imputations, such as .imp or _mi_m: pool over them."
    ]


class CohortOptions(OutcomeOptions, DesignOptions, FileOptions, total=False):
    """All that `read_cohort` needs."""
