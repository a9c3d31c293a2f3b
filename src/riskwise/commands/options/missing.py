"""What to do about gaps in predictors."""

from typing import Annotated, Literal, TypedDict

from riskwise.specs import Many


class GapOptions(TypedDict, total=False):
    missing: Annotated[
        Literal["drop", "impute"],
        "Leave out those who lack a predictor (the default, except in develop), or impute it.",
    ]


class MissingOptions(GapOptions, total=False):
    imputations: Annotated[
        int, "How many imputations (default: the percentage of incomplete people, from 5 to 50)."
    ]
    auxiliary: Annotated[
        Many[str], "A column that helps to impute, but is no predictor. May repeat."
    ]


class SavedModelGapOptions(GapOptions, total=False):
    imputations: Annotated[int, "How many imputers to learn for a model that has none (default 5)."]
    seed: Annotated[int, "The seed of --missing impute (default 0). Nothing else is random."]
