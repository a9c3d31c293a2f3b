"""The analysis plan: when, in whom and by which measures some models are to be judged."""

import difflib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, Self

from riskwise.data import limits
from riskwise.data.formulas.formula import Formula, parse_formula
from riskwise.data.landmarks import LANDMARK
from riskwise.errors import DataError
from riskwise.measures.catalogue import MEASURES
from riskwise.specs import (
    Spec,
    each,
    excludes,
    flag,
    from_flag,
    needs,
    positive,
    probability,
)
from riskwise.validation.groupings import Grouping, groupings
from riskwise.validation.scores import Score, keyed

NRI = ("nri_event", "nri_nonevent", "nri"), ("cfnri_event", "cfnri_nonevent", "cfnri")
CELLS = ("cell_n", "cell_events", "cell_observed_risk", "cell_rate", "cell_cases", "cell_noncases")
CELL_RISKS = ("cell_mean_risk", "cell_mean_risk_versus", "cook_ridker", "cook_ridker_versus")
RISK_GROUPS = ("bin_n", "bin_mean_risk", "bin_observed_risk")
MOST_CATEGORIES = 120  # the cells of their table grow as the square

# What each figure that is not in the catalogue needs, worded for a refusal.
_TIME, _BINARY, _NRI = "--time", "a binary outcome", "--nri"
_RISKS, _VALUES = "risks: use `evaluate` with --risk", "risks or a score: use `evaluate`"
_THRESHOLD, _PAIR = "--threshold", "a second --risk"
_CUT = "--threshold, or for a score --cut"
_NEEDS = {
    **dict.fromkeys(("n", "observed_risk"), ()),
    **dict.fromkeys(RISK_GROUPS, (_VALUES,)),
    "bin_mean_risk": (_RISKS,),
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
    decides = entry.topic == "decisions"
    needed = {
        _TIME: entry.needs_time,
        _THRESHOLD if decides else _RISKS: entry.needs_risks,
        _VALUES: bool(entry.at),
        _CUT: decides,
    }
    return tuple(need for need in needed if needed[need])


class Cut(NamedTuple):
    """Those whose risk, score or category under `model` is `start` or above are treated."""

    model: str
    start: float
    threshold: float | None  # the risk at which one would treat, which prices net benefit
    at: float | None = None  # in the rows of a score
    bin: int | None = None  # in those of a category that has no threshold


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


def _thresholds(name: str, given: Any) -> tuple[float, ...]:
    return _levels(name, [value for _, value in keyed(given)])


def _timed_thresholds(name: str, given: Any) -> tuple[tuple[float | None, float], ...]:
    pairs = []
    for horizon, value in keyed(given):
        try:
            time = None if horizon is None else float(horizon)
        except (TypeError, ValueError):
            advice = "Write it as '5 = 10%'."
            raise DataError(f"--threshold: {horizon!r} is not a horizon. {advice}") from None
        pairs.append((time, probability(name, value)))
    return tuple(pairs) if any(horizon is not None for horizon, _ in pairs) else ()


@dataclass(frozen=True, kw_only=True)
class Plan(Spec):
    horizons: Annotated[tuple[float | None, ...], _horizons] = from_flag("horizon", (None,))
    censoring: Annotated[Formula | None, _censoring] = (
        None  # None: by the risks, if the data say so
    )
    clock: Literal["model", "entry"] | None = None  # of --entry, for a saved model
    by: Annotated[tuple[Grouping, ...], groupings] = ()
    centre: str | None = None
    thresholds: Annotated[tuple[float, ...], _thresholds] = from_flag("threshold", ())
    # Where some belong to one horizon: each with its own, or with None if it is for all. See `at`.
    timed_thresholds: Annotated[tuple[tuple[float | None, float], ...], _timed_thresholds] = (
        from_flag("threshold", ())
    )
    at_fpr: Annotated[tuple[float, ...], _levels] = (0.2,)
    at_sensitivity: Annotated[tuple[float, ...], _levels] = (0.9,)
    nri: bool = False
    measures: Annotated[tuple[str, ...], each()] = from_flag("measure", ())  # none for all
    # The models that only rank people. The rest, if there are any, give risks.
    scores: Mapping[str, Score] = field(default_factory=dict)
    has_risks: bool = True
    # Where all are scores on one scale, numbered from 1: its categories, lowest first.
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
        """Refuse whatever was asked for that so many models with categories cannot give."""
        for horizon in (h for h, _ in self.timed_thresholds if h not in (None, *self.horizons)):
            raise DataError(f"--threshold is for horizon {horizon:g}, which is no --horizon.")
        if self.nri and models < 2:
            raise DataError("--nri compares two models. Give a second --risk.")
        is_cut = any(one.cuts for one in self.scores.values()) or (models and self.thresholds)
        lacking = {*self._lacking, *[_PAIR] * (models < 2), *[_CUT] * (not is_cut)}
        for name in self.measures:
            for need in (need for need in needs_of(name) if need in lacking):
                raise DataError(f"--measure {name} needs {need}.")
        if self.nri and not self.wants(*NRI[0], *NRI[1]):
            raise DataError("--nri is given, but --measure names none of its measures.")
        for rate, levels in self.rates.items():
            served = [name for name, entry in MEASURES.items() if entry.at == rate]
            if levels != Plan().rates[rate] and not self.wants(*served):
                raise DataError(f"--at-{rate} needs --measure to name {' or '.join(served)}.")
        if models > 1 and self.wants(*CELLS):
            advice = "Give fewer of --threshold, or name what you need with --measure."
            what = "Categories in a reclassification table"
            limits.check_limit(what, len(self.edges) + 1, MOST_CATEGORIES, advice)

    def wants(self, *measures: str) -> bool:
        """Whether any of these was chosen, and suits the outcome and the kind of model."""
        return any(map(self._wants, measures))

    def only(self, *measures: str) -> Self:
        return replace(self, measures=measures)

    def for_small_centres(self) -> Self:
        """Without the measures that few events bias, or tables whose cells would be one person."""
        sound = (name for name, entry in MEASURES.items() if not entry.needs_many_events)
        return self.only("n", "observed_risk", *sound, "reclassified", *NRI[0], *NRI[1])

    def at(self, horizon: float | None) -> Self:
        """With the thresholds that hold at one horizon."""
        own = {value for of, value in self.timed_thresholds if of in (None, horizon)}
        return replace(self, thresholds=tuple(sorted(own))) if self.timed_thresholds else self

    def by_landmark(self, landmarks: Sequence[float]) -> Self:
        """Several landmarks make groups, unless centres do."""
        return self.also_by(LANDMARK) if landmarks[1:] and not self.centre else self

    def also_by(self, column: str) -> Self:
        """With one more column whose values are groups as they stand."""
        if self.centre:
            raise DataError(f"--centre cannot be used here, as {column!r} already makes groups.")
        others = (one for one in self.by if one.column != column)
        return replace(self, by=(Grouping(column, "categories"), *others))

    def gives(self, measure: str, model: str | None) -> bool:
        """Whether a model is of the kind that has this measure."""
        return model not in self.scores or _RISKS not in needs_of(measure)

    def risk_models(self, models: Iterable[str]) -> list[str]:
        return [model for model in models if model not in self.scores]

    def categorised(self, models: Iterable[str]) -> list[str]:
        """Those that put people in the same categories, which `edges` divide."""
        return list(models) if self.categories else self.risk_models(models)

    @property
    def idle_thresholds(self) -> bool:
        return bool(self.thresholds and self.measures) and not any(
            _CUT in needs_of(name) for name in self.measures
        )

    @property
    def rates(self) -> dict[str, tuple[float, ...]]:
        return {"fpr": self.at_fpr, "sensitivity": self.at_sensitivity}

    @property
    def edges(self) -> Sequence[float]:
        return range(2, len(self.categories) + 1) if self.categories else self.thresholds

    def cuts(self, models: Collection[str]) -> list[list[Cut]]:
        """The rules for treating, in sets that share a threshold, or have none, and are compared.

        A score's cuts stay where they are, and are priced at each threshold in turn.
        """
        if self.categories:
            prices = self.thresholds or [None] * len(self.edges)
            return [
                [Cut(model, start, price, bin=None if price else int(start)) for model in models]
                for start, price in zip(self.edges, prices, strict=True)
            ]

        def of(model: str, price: float | None) -> list[Cut]:
            if model in self.scores:
                return [Cut(model, cut, price, at=cut) for cut in self.scores[model].cuts]
            return [Cut(model, price, price)] if price else []

        sets = ([cut for m in models for cut in of(m, t)] for t in (None, *self.thresholds))
        return list(filter(None, sets))

    @property
    def groupings(self) -> tuple[Grouping, ...]:
        return (Grouping(self.centre, "categories"),) if self.centre else self.by

    @property
    def grouped_by(self) -> tuple[str, ...]:
        return tuple(one.column for one in self.groupings)

    @property
    def columns(self) -> tuple[str, ...]:
        """Those needed besides the outcome, the design and the risks."""
        scores = (score.column for score in self.scores.values())
        return (*scores, *(self.censoring.columns if self.censoring else ()), *self.grouped_by)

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
        lacked = {
            _TIME if self.horizons == (None,) else _BINARY: True,
            _RISKS: not self.has_risks,
            _VALUES: bool(self.categories),
            _THRESHOLD: not self.thresholds,
            _NRI: not self.nri,
        }
        return {need for need in lacked if lacked[need]}

    @cached_property
    def _answers(self) -> dict[str, bool]:
        return {}

    def _wants(self, name: str) -> bool:
        if name not in self._answers:
            self._answers[name] = self._suits(name) and name in (self.measures or [name])
        return self._answers[name]

    def _suits(self, name: str) -> bool:
        """Risks have a net benefit along their curve, even where no threshold was given."""
        lacking = self._lacking if self.categories else self._lacking - {_THRESHOLD}
        return lacking.isdisjoint(needs_of(name))
