"""What `--risk` names: columns of risks, or saved models."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Self

from riskwise.data.cohort import Cohort, CohortSpec
from riskwise.data.formulas.encoding import Encoding, levels_in
from riskwise.data.imputations import read_imputations
from riskwise.data.people import read_people
from riskwise.errors import DataError, naming
from riskwise.inference.arrays import Floats
from riskwise.models.base import Model
from riskwise.models.prediction import as_model, model_name
from riskwise.models.reading import reading_for
from riskwise.specs import Source, Spec, listed
from riskwise.validation.estimates import TREAT_ALL
from riskwise.validation.plan import Plan
from riskwise.validation.predictions import Predictions
from riskwise.validation.saved_model import SavedModel, check_clock

_NAMED = re.compile(r"([^=]*[^=<>!])=(.+)", re.DOTALL)  # so that `risk>=5` is a column


@dataclass(frozen=True, kw_only=True)
class RiskSpec(Spec):
    risk: Any  # columns, files or models; or a dict of them by name
    percent: bool = False

    @property
    def named(self) -> list[tuple[str | None, Any]]:
        if isinstance(self.risk, Mapping):
            return list(self.risk.items())
        return [(None, given) for given in listed(self.risk)]


@dataclass(frozen=True, eq=False)
class RiskSources:
    """Each model by name: itself, or its columns (one, or one for each horizon)."""

    sources: Mapping[str, SavedModel | tuple[str, ...]]
    plan: Plan
    percent: bool

    @classmethod
    def of(cls, given: RiskSpec, data: Source, spec: CohortSpec, plan: Plan) -> Self:
        plan.check(len(given.named))
        named: dict[str, Model | tuple[str, ...]] = {}
        for place, (label, one) in enumerate(given.named, start=1):
            name, source = _source(one, len(plan.horizons), f"model {place}")
            if (name := label or name) in named or name == TREAT_ALL:
                raise DataError(
                    f"--risk: the name {name!r} is taken. Give another, as NAME={name}."
                )
            named[name] = source
        spec = reading_for([one for one in named.values() if isinstance(one, Model)], spec)
        sources = {
            name: one if isinstance(one, tuple) else SavedModel.of(one, data, spec, plan, name)
            for name, one in named.items()
        }
        found = cls(sources, plan, given.percent)
        if not (sources or plan.scores):
            raise DataError("--risk names no column or model.")
        if given.percent and not found.risk_columns:
            raise DataError("--percent is for risk columns, and --risk names only saved models.")
        check_clock(plan, [saved.model for saved in found.saved.values()])
        return found

    @property
    def saved(self) -> dict[str, SavedModel]:
        return {name: one for name, one in self.sources.items() if isinstance(one, SavedModel)}

    @property
    def risk_columns(self) -> tuple[str, ...]:
        return tuple(
            name for one in self.sources.values() if isinstance(one, tuple) for name in one
        )

    @property
    def encodings(self) -> tuple[Encoding, ...]:
        return tuple(part for one in self.saved.values() for part in one.model.encodings)

    def read(self, data: Source, spec: CohortSpec) -> list[Predictions]:
        """The predictions in each stacked imputation, or in the one cohort."""
        spec = reading_for([saved.model for saved in self.saved.values()], spec)
        parts = (s.columns if isinstance(s, SavedModel) else s for s in self.sources.values())
        columns = (*chain.from_iterable(parts), *self.plan.columns)
        read = partial(read_people, spec=spec, columns=columns, levels=levels_in(self.encodings))
        cohorts = read_imputations(data, spec, columns, read) if spec.imputation else [read(data)]
        return list(map(self._predictions, cohorts))

    def notes(self, cohort: Cohort) -> Iterator[str]:
        yield from cohort.notes
        if cohort.table.ineligible and len(self.sources) > 1:
            yield "Every model is judged in the same people: those who are eligible for all."
        for saved in self.saved.values():
            yield from saved.notes(cohort, self.plan.horizons)

    def own_data(self, cohort: Cohort) -> frozenset[str]:
        """The models that were fitted or recalibrated on these people."""
        return frozenset(name for name, one in self.saved.items() if one.is_own_data(cohort))

    @property
    def no_verdict(self) -> str | None:
        for name, source in self.sources.items():
            if isinstance(source, tuple) and len(source) < len(self.plan.horizons):
                return (
                    f"a risk is for one horizon, and {name!r} is held against several. Pair "
                    "columns with horizons, as --risk NAME=COL5,COL10"
                )
        return None

    def _predictions(self, cohort: Cohort) -> Predictions:
        def risks(name: str, index: int) -> Floats:
            source = self.sources[name]
            if isinstance(source, tuple):
                return cohort.table.risks(source[index % len(source)], percent=self.percent)
            with naming(f"--risk {name!r}") if len(self.sources) > 1 else nullcontext():
                return source.risks(cohort, self.plan.horizons[index]).round(12)

        horizons = enumerate(self.plan.horizons)
        return Predictions(cohort, {h: {m: risks(m, i) for m in self.sources} for i, h in horizons})


def _source(given: Any, horizons: int, unnamed: str) -> tuple[str, Model | tuple[str, ...]]:
    if isinstance(given, os.PathLike):
        return Path(given).stem, as_model(given)
    if not isinstance(given, str):
        return unnamed, as_model(given)
    name, rest = named.groups() if (named := _NAMED.fullmatch(given)) else (None, given)
    if own := model_name(rest):
        return name or own, as_model(rest)
    columns = tuple(rest.split(",")) if name and horizons > 1 else (rest,)
    if len(columns) not in (1, horizons):
        raise DataError(
            f"--risk {given!r} names {len(columns)} columns for {horizons} horizons. Give one "
            "for each --horizon, in the same order."
        )
    return name or rest, columns
