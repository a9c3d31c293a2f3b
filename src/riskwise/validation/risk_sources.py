"""What `--risk` names: columns of risks, or saved models."""

import os
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Self

from riskwise.data.cohort import Cohort, CohortSpec
from riskwise.data.formulas.encoding import Encoding, levels_in
from riskwise.data.imputations import read_imputations
from riskwise.data.people import read_people
from riskwise.errors import DataError, naming
from riskwise.imputation.spec import DROP, MissingSpec
from riskwise.inference.arrays import Floats
from riskwise.models.base import Model
from riskwise.models.prediction import as_model, model_name
from riskwise.models.reading import reading_for
from riskwise.specs import Source, Spec, listed
from riskwise.validation import saved_gaps
from riskwise.validation.estimates import TREAT_ALL
from riskwise.validation.plan import Plan
from riskwise.validation.predictions import Predictions, in_order_of_exit
from riskwise.validation.replicates import Replicates, over_imputations
from riskwise.validation.saved_model import SavedModel, check_clock
from riskwise.validation.scores import NAMED


@dataclass(frozen=True, kw_only=True)
class RiskSpec(Spec):
    risk: Any  # columns, files or models; or a dict of them by name
    percent: bool = False
    missing: MissingSpec = DROP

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
    missing: MissingSpec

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
        found = cls(sources, plan, given.percent, given.missing)
        if not (sources or plan.scores):
            raise DataError("--risk names no column or model.")
        if given.percent and not found.risk_columns:
            raise DataError("--percent is for risk columns, and --risk names only saved models.")
        check_clock(plan, found.models)
        return found

    @property
    def saved(self) -> dict[str, SavedModel]:
        return {name: one for name, one in self.sources.items() if isinstance(one, SavedModel)}

    @property
    def models(self) -> list[Model]:
        return [saved.model for saved in self.saved.values()]

    @property
    def risk_columns(self) -> tuple[str, ...]:
        return tuple(
            name for one in self.sources.values() if isinstance(one, tuple) for name in one
        )

    @property
    def encodings(self) -> tuple[Encoding, ...]:
        return tuple(part for one in self.saved.values() for part in one.model.encodings)

    def read(self, data: Source, spec: CohortSpec) -> list[Predictions]:
        """The predictions in each stacked imputation or under each imputer, or just the one."""
        needed = (*self.risk_columns, *self.plan.columns)
        spec = saved_gaps.keeping_gaps(
            self.models, reading_for(self.models, spec), self.missing, needed
        )
        parts = (s.columns if isinstance(s, SavedModel) else s for s in self.sources.values())
        columns = (*chain.from_iterable(parts), *self.plan.columns)
        read = partial(read_people, spec=spec, columns=columns, levels=levels_in(self.encodings))
        if spec.imputation:
            cohorts = read_imputations(data, spec, columns, read)
            return [self._predictions(cohort, self._risks(cohort)) for cohort in cohorts]
        cohort = in_order_of_exit(read(data), self.plan.horizons)
        each = self._risks(cohort)
        return [
            self._predictions(cohort, each, k)
            for k in range(max(map(len, each.values()), default=1))
        ]

    def replicates(self, data: Source, spec: CohortSpec) -> Replicates:
        each = [one.with_scores(self.plan) for one in self.read(data, spec)]
        methods = tuple(saved_gaps.methods(self.models, each[0].cohort))
        return over_imputations(each, apparent=self.own_data(each[0].cohort), methods=methods)

    def notes(self, cohort: Cohort) -> Iterator[str]:
        yield from cohort.notes
        yield from saved_gaps.notes(self.models, cohort, self.missing)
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

    def _risks(self, cohort: Cohort) -> dict[str, list[list[Floats]]]:
        """By model, imputer and horizon."""
        found, horizons = {}, self.plan.horizons
        for name, source in self.sources.items():
            if isinstance(source, tuple):
                columns = (source[index % len(source)] for index in range(len(horizons)))
                found[name] = [[cohort.table.risks(one, percent=self.percent) for one in columns]]
                continue
            with naming(f"--risk {name!r}") if len(self.sources) > 1 else nullcontext():
                models = saved_gaps.for_cohort(source.model, cohort, self.missing)
                each = (replace(source, model=model) for model in models)
                found[name] = [[one.risks(cohort, h).round(12) for h in horizons] for one in each]
        return found

    def _predictions(
        self, cohort: Cohort, risks: Mapping[str, list[list[Floats]]], imputer: int = 0
    ) -> Predictions:
        own = {name: each[imputer % len(each)] for name, each in risks.items()}
        horizons = enumerate(self.plan.horizons)
        return Predictions(cohort, {h: {m: own[m][i] for m in own} for i, h in horizons})


def _source(given: Any, horizons: int, unnamed: str) -> tuple[str, Model | tuple[str, ...]]:
    if isinstance(given, os.PathLike):
        return Path(given).stem, as_model(given)
    if isinstance(given, tuple):  # of columns, one for each horizon
        return unnamed, given
    if not isinstance(given, str):
        return unnamed, as_model(given)
    name, rest = named.groups() if (named := NAMED.fullmatch(given)) else (None, given)
    if own := model_name(rest):
        return name or own, as_model(rest)
    columns = tuple(rest.split(",")) if name and horizons > 1 else (rest,)
    if len(columns) not in (1, horizons):
        raise DataError(
            f"--risk {given!r} names {len(columns)} columns for {horizons} horizons. Give one "
            "for each --horizon, in the same order."
        )
    return name or rest, columns
