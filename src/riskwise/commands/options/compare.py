"""Which models to develop or compare, and how to keep their validation honest."""

from typing import Annotated, Any, Required, TypedDict

from riskwise.commands.options.cohort import CohortOptions, ImputationOptions
from riskwise.commands.options.judging import JudgingOptions
from riskwise.commands.options.missing import MissingOptions
from riskwise.commands.options.model import ContrastOptions, MethodOptions, ShrinkageOptions
from riskwise.commands.options.output import OutputOptions
from riskwise.specs import FilePath, Many, Source


class _Models(TypedDict, total=False):
    old: Required[Annotated[Any, "The old model's formula, or a saved model."]]
    new: Required[
        Annotated[
            Many[Any],
            "A new model's formula, or NAME=FORMULA. After a saved model, write 'old + marker'.",
        ]
    ]
    model: Annotated[str, "The kind of model, as for `fit`."]


class _OneModel(TypedDict, total=False):
    model: Required[Annotated[Any, "The kind of model, as for `fit`."]]
    formula: Annotated[str, "The predictors, such as 'rcs(age, 4) + sex * log(bmd)'."]
    old: Annotated[Any, "A saved model to revise. Its score is `old` in the formula."]
    save: Annotated[FilePath, "Write the model to this JSON file."]
    constant: Annotated[Many[str], "A term whose effect is the same at all binomial horizons."]
    exact: Annotated[
        bool, "Keep every step of the baseline, as R does. Such a model discloses patients."
    ]


class RefitOptions(TypedDict, total=False):
    fit_to_horizon: Annotated[bool, "End follow-up at the horizon for the fits."]
    folds: Annotated[int, "Folds of cross-validation (default 5 in compare, 10 in develop)."]
    repeats: Annotated[
        int, "Repeats of cross-validation (default 10 in compare, 5 in develop; fewer if large)."
    ]
    resamples: Annotated[
        int,
        "Refits for intervals and instability (default 50 in compare, 100 in develop; fewer if "
        "large; 200 with --bootstrap).",
    ]
    bootstrap: Annotated[bool, "Also give figures corrected by the optimism bootstrap."]
    validation: Annotated[Source, "Judge the models on this other cohort, not by cross-validation."]
    workers: Annotated[int, "Processes for the refits (default: every core, if the job is long)."]
    scheduler: Annotated[str, "Run the refits on the Dask cluster at this address."]
    output: Annotated[FilePath, "Write each person's risks, and their instability, here."]
    seed: Annotated[int, "The seed of folds, imputations and resamples (default 0)."]


class RecipeOptions(
    MissingOptions,
    ShrinkageOptions,
    CohortOptions,
    ImputationOptions,
    JudgingOptions,
    MethodOptions,
    RefitOptions,
    OutputOptions,
    total=False,
):
    pass


class CompareOptions(_Models, RecipeOptions, total=False):
    pass


class DevelopOptions(_OneModel, ContrastOptions, RecipeOptions, total=False):
    pass
