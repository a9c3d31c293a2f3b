"""The analysis plan: when, in whom and by which measures some models are to be judged."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, Self

from riskwise.data import limits
from riskwise.data.formulas.formula import Formula, parse_formula
from riskwise.errors import DataError
from riskwise.measures.catalogue import MEASURES
from riskwise.specs import (
    Spec,
    each,
    excludes,
    flag,
    from_flag,
    listed,
    needs,
    positive,
    probability,
)

NRI = ("nri_event", "nri_nonevent", "nri"), ("cfnri_event", "cfnri_nonevent", "cfnri")
CELLS = ("cell_n", "cell_events", "cell_observed_risk", "cell_rate", "cell_cases", "cell_noncases")
CELL_RISKS = ("cell_mean_risk", "cell_mean_risk_versus", "cook_ridker", "cook_ridker_versus")
RISK_GROUPS = ("bin_n", "bin_mean_risk", "bin_observed_risk")
MOST_CATEGORIES = 120  # the cells of their table grow as the square

# What each figure that is not in the catalogue needs, worded for a refusal.
_TIME, _BINARY, _RISKS = "--time", "a binary outcome", "risks: use `evaluate`"
_CUT, _PAIR, _NRI = "--threshold", "a second --risk", "--nri"
_NEEDS = {
    **dict.fromkeys(("n", "observed_risk"), ()),
    **dict.fromkeys(RISK_GROUPS, (_RISKS,)),
    "hosmer_lemeshow": (_RISKS, _BINARY),
    "greenwood_nam_dagostino": (_RISKS, _TIME),
    **dict.fromkeys(("reclassified", *CELLS), (_CUT, _PAIR)),
    "cell_rate": (_TIME, _CUT, _PAIR),
    **dict.fromkeys(CELL_RISKS, (_RISKS, _CUT, _PAIR)),
    **dict.fromkeys(NRI[0], (_CUT, _PAIR, _NRI)),
    **dict.fromkeys(NRI[1], (_RISKS, _PAIR, _NRI)),
}


def needs_of(name: str) -> tuple[str, ...]:
    """A name that is no measure is an error."""
    if name in _NEEDS:
        return _NEEDS[name]
    if name not in MEASURES:
        near = difflib.get_close_matches(name, known := [*_NEEDS, *MEASURES]) or known
        raise DataError(f"--measure {name!r} is not known. Try: {', '.join(near)}.")
    entry = MEASURES[name]
    needed = {_TIME: entry.needs_time, _RISKS: entry.needs_risks, _CUT: entry.topic == "decisions"}
    return tuple(need for need in needed if needed[need])


class Cut(NamedTuple):
    """Those whose risk or category is `at` or above are treated."""

    at: float
    threshold: float | None  # the risk that this stands for, which prices net benefit

    @property
    def keys(self) -> dict[str, Any]:
        """Those of its rows."""
        return {"threshold": self.threshold} if self.threshold else {"bin": int(self.at)}


def _horizons(name: str, values: Any) -> tuple[float, ...]:
    horizons = each(positive)(name, values)
    if len(set(horizons)) < len(horizons):
        raise DataError("A --horizon is given twice.")
    return horizons


def _censoring(name: str, text: str) -> Formula:
    formula = parse_formula(text)
    if formula.strata or formula.offsets:
        raise DataError(f"--censoring {formula.text!r}: strata() and offset() cannot be used here.")
    return formula


def _levels(name: str, values: Any) -> tuple[float, ...]:
    levels = sorted(set(each(probability)(name, values)))
    limits.check_limit(f"Values of {flag(name)}", len(levels), limits.THRESHOLDS)
    return tuple(levels)


@dataclass(frozen=True, kw_only=True)
class Plan(Spec):
    horizons: Annotated[tuple[float | None, ...], _horizons] = from_flag("horizon", (None,))
    censoring: Annotated[Formula | None, _censoring] = (
        None  # None: by the risks, if the data say so
    )
    clock: Literal["model", "entry"] | None = None  # of --entry, for a saved model
    by: str | None = None
    centre: str | None = None
    thresholds: Annotated[tuple[float, ...], _levels] = from_flag("threshold", ())
    at_fpr: Annotated[tuple[float, ...], _levels] = (0.2,)
    at_sensitivity: Annotated[tuple[float, ...], _levels] = (0.9,)
    nri: bool = False
    measures: Annotated[tuple[str, ...], each()] = from_flag("measure", ())  # none for all
    # Where the models are ordered scores, numbered from 1: their categories, lowest first.
    categories: tuple[str, ...] = ()
    # For each model that is judged against another than the first, that other.
    baselines: Mapping[str, str] = field(default_factory=dict)

    rules = (
        needs("horizon", "time", why="Without it the outcome is binary."),
        needs("censoring", "time", why="Without it the outcome is binary."),
        needs("time", "horizon", why="That is the time by which the risks are meant to apply."),
        excludes("by", "centre", why="Both make groups, so give one of them."),
    )

    def check(self, models: int) -> None:
        """Refuse whatever was asked for that so many models cannot give."""
        if self.nri and models < 2:
            raise DataError("--nri compares two models. Give a second --risk.")
        lacking = {*self._lacking, *[_PAIR] * (models < 2), *[_CUT] * (not self.cuts)}
        for name in self.measures:
            for need in (need for need in needs_of(name) if need in lacking):
                priced = need == _RISKS and name in MEASURES and _CUT in needs_of(name)
                if not (priced and self.thresholds):
                    raise DataError(f"--measure {name} needs {_CUT if priced else need}.")
        if self.nri and not self.wants(*NRI[0], *NRI[1]):
            raise DataError("--nri is given, but --measure names none of its measures.")
        for rate, levels in self.rates.items():
            served = [name for name, entry in MEASURES.items() if entry.at == rate]
            if levels != Plan().rates[rate] and not self.wants(*served):
                raise DataError(f"--at-{rate} needs --measure to name {' or '.join(served)}.")
        if models > 1 and self.wants(*CELLS):
            advice = "Give fewer of --threshold, or name what you need with --measure."
            what = "Categories in a reclassification table"
            limits.check_limit(what, len(self.cuts) + 1, MOST_CATEGORIES, advice)

    def wants(self, *measures: str) -> bool:
        """Whether any of these was chosen, and suits the outcome and the kind of model."""
        return any(self._suits(name) and name in (self.measures or [name]) for name in measures)

    def only(self, *measures: str) -> Self:
        return replace(self, measures=measures)

    @property
    def idle_thresholds(self) -> bool:
        return bool(self.thresholds and self.measures) and not any(
            _CUT in needs_of(name) for name in self.measures
        )

    @property
    def rates(self) -> dict[str, tuple[float, ...]]:
        return {"fpr": self.at_fpr, "sensitivity": self.at_sensitivity}

    @property
    def cuts(self) -> list[Cut]:
        if not self.categories:
            return [Cut(threshold, threshold) for threshold in self.thresholds]
        places = range(2, len(self.categories) + 1)
        return list(map(Cut, places, self.thresholds or [None] * len(places)))

    @property
    def grouped_by(self) -> str | None:
        return self.by or self.centre

    @property
    def columns(self) -> tuple[str, ...]:
        """Those needed besides the outcome, the design and the risks."""
        return (*(self.censoring.columns if self.censoring else ()), *listed(self.grouped_by))

    def rivals(self, models: Iterable[str]) -> dict[str, str]:
        """For each model after the first, the one against which it is judged."""
        first, *later = models
        return {model: self.baselines.get(model, first) for model in later}

    def pairs(self, models: Iterable[str]) -> list[tuple[str, str]]:
        """The differences that are estimated: each model less the first, and less its rival."""
        first, *later = models = list(models)
        return list(dict.fromkeys([*((m, first) for m in later), *self.rivals(models).items()]))

    @cached_property
    def _lacking(self) -> set[str]:
        outcome = _TIME if self.horizons == (None,) else _BINARY
        return {outcome, *[_RISKS] * bool(self.categories), *[_NRI] * (not self.nri)}

    def _suits(self, name: str) -> bool:
        """A score's cuts have a net benefit once they are given thresholds."""
        needs = set(needs_of(name))
        priced = name in MEASURES and _CUT in needs and self.thresholds
        return not (needs - {_RISKS} if priced else needs) & self._lacking
