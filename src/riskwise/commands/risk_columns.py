"""What `--risk` names: columns of risks, or saved models."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from riskwise.commands.judging import Sample
from riskwise.commands.saved_model import SavedModel, check_clock
from riskwise.data.cohort import Cohort
from riskwise.errors import DataError, naming
from riskwise.inference.arrays import Floats
from riskwise.models.base import Model
from riskwise.models.prediction import as_model
from riskwise.specs import Source, listed
from riskwise.validation.questions import TREAT_ALL

_NAMED = re.compile(r"([^=]*[^=<>!])=(.+)", re.DOTALL)  # so that `risk>=5` is a column


@dataclass(frozen=True, eq=False)
class Predictors:
    """Each model by name: itself, or its columns (one, or one for each horizon)."""

    sources: Mapping[str, Model | tuple[str, ...]]
    horizons: tuple[float | None, ...]
    percent: bool
    saved: Mapping[str, SavedModel]  # those of `sources` that are models

    @property
    def columns(self) -> tuple[str, ...]:
        """Those in which a gap leaves a person out."""
        given = self.sources.items()
        parts = (self.saved[n].columns if isinstance(s, Model) else s for n, s in given)
        return tuple(dict.fromkeys(name for part in parts for name in part))

    @property
    def for_one_horizon(self) -> list[str]:
        """Models whose single column is being held against several horizons."""
        given = self.sources.items()
        return [n for n, s in given if not isinstance(s, Model) and len(s) < len(self.horizons)]

    def notes(self, cohort: Cohort) -> tuple[str, ...]:
        """What there is to say of the saved models in this cohort."""
        return tuple(n for one in self.saved.values() for n in one.notes(cohort, self.horizons))

    def own_data(self, cohort: Cohort) -> tuple[str, ...]:
        """The models that were fitted or recalibrated on these people."""
        return tuple(name for name, one in self.saved.items() if one.is_own_data(cohort))

    def sample(self, cohort: Cohort) -> Sample:
        def risks(name: str, index: int) -> Floats:
            source = self.sources[name]
            if isinstance(source, Model):
                with naming(f"--risk {name!r}") if len(self.sources) > 1 else nullcontext():
                    return self.saved[name].risks(cohort, self.horizons[index]).round(12)
            return cohort.table.risks(source[index % len(source)], percent=self.percent)

        return Sample(
            cohort,
            {
                horizon: {name: risks(name, index) for name in self.sources}
                for index, horizon in enumerate(self.horizons)
            },
        )


def count_models(options: Mapping[str, Any]) -> int:
    return len(_given(options))


def read_predictors(data: Source, options: Any, horizons: tuple[float | None, ...]) -> Predictors:
    sources: dict[str, Model | tuple[str, ...]] = {}
    for place, (label, given) in enumerate(_given(options), start=1):
        name, source = _source(given, len(horizons), f"model {place}")
        name = label or name
        if name in sources or name == TREAT_ALL:
            raise DataError(f"--risk: the name {name!r} is taken. Give another, as NAME={name}.")
        sources[name] = source
    if not sources:
        raise DataError("--risk names no column or model.")
    if options.get("percent") and all(isinstance(source, Model) for source in sources.values()):
        raise DataError("--percent is for risk columns, and --risk names only saved models.")
    models = {name: source for name, source in sources.items() if isinstance(source, Model)}
    check_clock(options, models.values())
    saved = {name: SavedModel.of(model, data, options, name) for name, model in models.items()}
    return Predictors(sources, horizons, bool(options.get("percent")), saved)


def _given(options: Mapping[str, Any]) -> Sequence[tuple[str | None, Any]]:
    risk = options["risk"]
    return list(risk.items()) if isinstance(risk, Mapping) else [(None, r) for r in listed(risk)]


def _source(given: Any, horizons: int, unnamed: str) -> tuple[str, Model | tuple[str, ...]]:
    if isinstance(given, os.PathLike):
        return Path(given).stem, as_model(given)
    if not isinstance(given, str):
        return unnamed, as_model(given)
    name, rest = named.groups() if (named := _NAMED.fullmatch(given)) else (None, given)
    if rest.lower().endswith(".json"):
        return name or Path(rest).stem, as_model(rest)
    columns = tuple(rest.split(",")) if name and horizons > 1 else (rest,)
    if len(columns) not in (1, horizons):
        raise DataError(
            f"--risk {given!r} names {len(columns)} columns for {horizons} horizons. Give one "
            "for each --horizon, in the same order."
        )
    return name or rest, columns
