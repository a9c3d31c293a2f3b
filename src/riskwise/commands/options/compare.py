"""Which two models to compare, and how to keep the comparison honest."""

from typing import Annotated, Any, Required, TypedDict

from riskwise.commands.options.cohort import CohortOptions
from riskwise.commands.options.judging import JudgingOptions
from riskwise.commands.options.model import MethodOptions
from riskwise.commands.options.output import OutputOptions
from riskwise.specs import FilePath, Source


class _Models(TypedDict, total=False):
    old: Required[Annotated[Any, "The old model's formula, a saved model or published:NAME."]]
    new: Required[
        Annotated[Any, "The new model's formula. After a saved model, write 'old + marker'."]
    ]
    model: Annotated[str, "The kind of model, as for `fit`."]
    fit_to_horizon: Annotated[bool, "End follow-up at the horizon for the fits."]


class RefitOptions(TypedDict, total=False):
    folds: Annotated[int, "Folds of cross-validation (default 5)."]
    repeats: Annotated[int, "Repeats of cross-validation, which are averaged (default 10)."]
    resamples: Annotated[
        int, "Reruns for intervals (default 50), and resamples of --bootstrap (200)."
    ]
    bootstrap: Annotated[bool, "Also give figures corrected by the optimism bootstrap."]
    validation: Annotated[Source, "Judge the models on this other cohort, not by cross-validation."]
    workers: Annotated[int, "Processes for the refits (default: every core, if the job is long)."]
    scheduler: Annotated[str, "Run the refits on the Dask cluster at this address."]
    output: Annotated[FilePath, "Write each person's risks, and their instability, here."]


class CompareOptions(
    _Models, CohortOptions, JudgingOptions, MethodOptions, RefitOptions, OutputOptions, total=False
):
    seed: Annotated[int, "The seed of folds, reruns and resamples (default 0)."]
