"""What `compare` finds besides the study of out-of-sample risks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from riskwise.inference.arrays import Floats
from riskwise.rows import Row

APPARENT, BOOTSTRAP, NOISE, NOISE_APPARENT = "apparent", "bootstrap", "noise", "noise-apparent"


@dataclass(frozen=True, kw_only=True)
class Procedure:
    """What was run, for the methods."""

    descriptions: Mapping[str, str]  # by model
    fitting: tuple[str, ...]  # sentences on the people and the method of the fits
    folds: int
    repeats: int
    resamples: int  # reruns under random weights
    bootstraps: int  # resamples of people; 0 without the bootstrap
    seed: int
    by_centre: bool
    external: bool
    nested: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class Contest:
    procedure: Procedure
    test: Row | None
    fits: Mapping[str, tuple[Row, ...]]  # as `fit` gives them, for each model with a formula
    ratio: str | None  # the measure that is a coefficient's exponential
    rows: tuple[Row, ...]  # apparent, bootstrap and noise variants; adjusted AUCs; instability
    # `Instability.by_risk`, by horizon and model.
    instability: Mapping[tuple[float | None, str], Floats]
    adjusted_roc: Callable[[float | None], list[Row]]  # by horizon; `model` is the marker
