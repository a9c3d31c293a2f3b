"""The options that `evaluate`, `reclassify` and `compare` share, checked."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

from riskwise.data import limits
from riskwise.data.cohort import Cohort
from riskwise.data.formulas.formula import Formula, parse_formula
from riskwise.errors import DataError
from riskwise.measures.catalogue import MEASURES
from riskwise.specs import flag, listed, positive, probability
from riskwise.validation import reclassification
from riskwise.validation.plan import Plan
from riskwise.validation.questions import NAMES
from riskwise.validation.study import Setting
from riskwise.validation.subgroups import FEWEST_CENTRES

AT_THRESHOLDS = {
    *(name for name, entry in MEASURES.items() if entry.topic == "decisions"),
    *(set(reclassification.NAMES) - set(reclassification.CATEGORY_FREE_NRI)),
}
_SAMPLING = {
    "subcohort": "a case-cohort sample",
    "matched_set": "a nested case-control sample",
    "prevalence": "a case-control sample with known prevalence",
    "strata": "a survey sample",
    "cluster": "a clustered sample",
    "weight": "a weighted sample",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Request:
    options: Mapping[str, Any]
    plan: Plan
    horizons: tuple[float | None, ...]  # in the order given; (None,) for a binary outcome
    censoring: Formula | None
    grouping: Literal["by", "centre"] | None

    @classmethod
    def of(cls, options: Mapping[str, Any], models: int) -> Self:
        if "by" in options and "centre" in options:
            raise DataError("--by and --centre both make groups. Give one of them.")
        return cls(
            options=options,
            plan=_plan(options, models),
            horizons=horizons_of(options),
            censoring=censoring_of(options),
            grouping="by" if "by" in options else "centre" if "centre" in options else None,
        )

    @property
    def grouped_by(self) -> str | None:
        return self.options[self.grouping] if self.grouping else None

    @property
    def columns(self) -> tuple[str, ...]:
        """Those needed besides the outcome, the design and the risks."""
        return (*(self.censoring.columns if self.censoring else ()), *listed(self.grouped_by))

    def check_groups(self, groups: Sequence[str]) -> None:
        fewest = {None: 0, "by": 1, "centre": FEWEST_CENTRES}[self.grouping]
        if len(groups) < fewest:
            raise DataError(
                f"--centre {self.grouped_by!r} has {len(groups)} centres, and pooling needs at "
                f"least {fewest}. Use --by."
            )

    def setting(self, cohort: Cohort) -> Setting:
        options = self.options
        return Setting(
            event=options.get("own_event", options["event"]),
            causes=cohort.events.causes,
            time=options.get("own_time", options.get("time")),
            entry=options.get("entry"),
            time_unit=options.get("time_unit"),
            sampling=next((text for name, text in _SAMPLING.items() if name in options), None),
            censoring=options.get("censoring"),
            grouping=self.grouping,
            grouped_by=self.grouped_by,
        )


def horizons_of(options: Mapping[str, Any]) -> tuple[float | None, ...]:
    horizons = tuple(positive("horizon", value) for value in listed(options.get("horizon")))
    if "time" not in options:
        for name in ("horizon", "censoring"):
            if name in options:
                raise DataError(f"{flag(name)} needs --time. Without it the outcome is binary.")
        return (None,)
    if not horizons:
        raise DataError("--time needs --horizon: the time by which the risks are meant to apply.")
    if len(set(horizons)) < len(horizons):
        raise DataError("A --horizon is given twice.")
    return horizons


def censoring_of(options: Mapping[str, Any]) -> Formula | None:
    if "censoring" not in options:
        return None
    formula = parse_formula(options["censoring"])
    if formula.strata or formula.offsets:
        raise DataError(f"--censoring {formula.text!r}: strata() and offset() cannot be used here.")
    return formula


def _plan(options: Mapping[str, Any], models: int) -> Plan:
    def levels(name: str, default: tuple[float, ...] = ()) -> tuple[float, ...]:
        given = {probability(name, value) for value in listed(options.get(name))}
        limits.check_limit(f"Values of {flag(name)}", len(given), limits.THRESHOLDS)
        return tuple(sorted(given)) or default

    only = frozenset(listed(options.get("measure"))) or None
    plan = Plan(
        thresholds=levels("threshold"),
        at_fpr=levels("at_fpr", Plan.at_fpr),
        at_sensitivity=levels("at_sensitivity", Plan.at_sensitivity),
        nri=bool(options.get("nri")),
        only=only,
    )
    if plan.nri and models < 2:
        raise DataError("--nri compares two models. Give a second --risk.")
    if plan.nri and not plan.wants(*reclassification.NRI):
        raise DataError("--nri is given, but --measure names none of its measures.")
    for rate in ("fpr", "sensitivity"):
        served = [name for name, entry in MEASURES.items() if entry.at == rate]
        if f"at_{rate}" in options and not plan.wants(*served):
            raise DataError(f"--at-{rate} needs --measure to name {' or '.join(served)}.")
    if models > 1 and plan.wants(*reclassification.COUNTS):
        limits.check_limit(
            "Categories in a reclassification table",
            len(plan.thresholds) + 1,
            reclassification.MOST_CATEGORIES,
            "Give fewer of --threshold, or name what you need with --measure.",
        )
    _refuse_impossible(sorted(only or ()), plan, "time" in options, models)
    return plan


def _refuse_impossible(names: Iterable[str], plan: Plan, timed: bool, models: int) -> None:
    for name in names:
        if name not in NAMES:
            near = difflib.get_close_matches(name, NAMES) or NAMES
            raise DataError(f"--measure {name!r} is not known. Try: {', '.join(near)}.")
        entry, of_pairs = MEASURES.get(name), name in reclassification.NAMES
        needs_time = name in ("cell_rate", "greenwood_nam_dagostino") or (
            entry and entry.needs_time
        )
        lacking = {
            "--time": needs_time and not timed,
            "a binary outcome": name == "hosmer_lemeshow" and timed,
            "--threshold": name in AT_THRESHOLDS and not plan.thresholds,
            "a second --risk": of_pairs and models < 2,
            "--nri": name in reclassification.NRI and not plan.nri,
        }
        for need in (need for need, lacks in lacking.items() if lacks):
            raise DataError(f"--measure {name} needs {need}.")
