"""What to fit, parsed once from flags: the one place that refuses what a kind does not take."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self, TypeVar

from riskwise.data.cohort import CohortSpec
from riskwise.data.formulas.formula import Formula, parse_formula
from riskwise.data.sampling.base import SAMPLINGS, Correction
from riskwise.data.specs import FileSpec, TimeUnit
from riskwise.errors import DataError
from riskwise.models.effects.spec import ContrastSpec
from riskwise.models.fittable import Fittable, Need
from riskwise.models.kinds import fittable, fittable_kind
from riskwise.models.shrinkage.spec import ShrinkageSpec
from riskwise.specs import Spec, flag, listed, positive

F = TypeVar("F", bound=Spec)
PLAIN, USUAL = ShrinkageSpec(), ContrastSpec()


@dataclass(frozen=True, kw_only=True)
class ExactFlags(Spec):
    """For a kind whose baseline has steps."""

    exact: bool = False


@dataclass(frozen=True, kw_only=True)
class TiesFlags(ExactFlags):
    """For a kind that has a partial likelihood."""

    ties: Literal["efron", "breslow"] = "efron"


def _censoring(name: str, text: str) -> str:
    formula = parse_formula(text)
    if formula.strata or formula.offsets:
        raise DataError(f"{flag(name)} takes neither strata() nor offset().")
    return text


@dataclass(frozen=True, kw_only=True)
class CensoringFlags(Spec):
    """For a kind with censoring weights. By default, tests decide what censoring depends on."""

    censoring: Annotated[str | None, _censoring] = None


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelSpec:
    kind: type[Fittable]
    flags: Spec  # the kind's own: see `own`
    cohort: CohortSpec
    correction: Correction  # for sampling, which the fit must make
    formula: Formula  # "1" for a kind that takes none
    cause_formulas: Mapping[str, Formula]  # by event code, where they differ from `formula`
    horizons: tuple[float, ...]
    shrinkage: ShrinkageSpec = PLAIN
    contrasts: ContrastSpec = USUAL
    rivals: tuple[Formula, ...] = ()  # other formulas, on whose terms censoring may depend too

    @classmethod
    def of(
        cls,
        options: Mapping[str, Any],
        *,
        besides: Collection[str] = (),
        model: str | None = None,
        formula: str | None = None,
        horizons: Sequence[float] | None = None,
        as_people: bool = False,
    ) -> Self:
        """`besides` are the command's own flags, which are passed over unless the kind has them.

        `model`, `formula` and `horizons` take the place of those flags. With `as_people`, matched
        sets will have been made into a weighted sample.
        """
        kind = fittable_kind(model or options["model"])
        unmatched = as_people and "matched_set" in options
        if unmatched:
            besides = {*besides, "id", *_sampling_flags(["matching"])}
        elif kind.takes.without_baseline and "matched_set" in options and "at_risk" not in options:
            kind = fittable_kind(kind.takes.without_baseline)
        own = kind.flags.hints()
        given = {
            k: v for k, v in options.items() if k != "horizon" and (k in own or k not in besides)
        }
        given |= {} if formula is None else {"formula": formula}
        horizons = listed(options.get("horizon") if horizons is None else horizons)
        if "landmark" in options and not horizons:  # a landmark model is for the next horizon only
            horizons = sorted(listed(options.get("horizon")))[-1:]
        if horizons:
            given["horizon"] = horizons
        parsed = parse_formula(given.get("formula", "1"))
        cause_formulas = _cause_formulas(listed(given.get("cause_formula")))

        shrinkage = ShrinkageSpec.of(options)
        if formula is None:  # with several formulas, the caller checks against them all
            shrinkage.refuse_unknown_terms([parsed, *cause_formulas.values()])

        asked = set(given) - ShrinkageSpec.hints().keys() - ContrastSpec.hints().keys()
        if "seed" in given and shrinkage.is_plain:
            if kind.takes.penalties:
                raise DataError("--seed has no effect on this fit, which draws nothing at random.")
            asked.add("seed")
        if "time_unit" in given and not kind.takes.ages:
            asked.discard("entry")  # it may hold dates, which are no late entry: `fitting` sees
        if "landmark" in given:
            asked -= {"entry", "id"}  # each record starts at 0, and has its own outcome
        for part in (parsed, *cause_formulas.values()):
            asked |= {"strata()" for _ in part.strata} | {"offset()" for _ in part.offsets}
        refuse_untaken(kind, asked)
        if missing := sorted(
            k for k, need in _flags_of(kind).items() if need == "needed" and k not in asked
        ):
            raise DataError(f"--model {kind.kind} needs {' and '.join(map(flag, missing))}.")
        horizons = tuple(sorted({positive("horizon", horizon) for horizon in horizons}))
        if len(horizons) > 1 and not kind.takes.at_horizons:
            raise DataError(f"--horizon ends follow-up for a {kind.kind} model, so give only one.")
        flags, cohort = kind.flags.of(given), CohortSpec.of(options)
        return cls(
            kind=kind,
            flags=flags,
            cohort=cohort,
            correction="weights" if unmatched else cohort.sampling.correction,
            formula=parsed,
            cause_formulas=cause_formulas,
            horizons=horizons,
            contrasts=ContrastSpec.of(options),
        ).shrunk(shrinkage)

    def shrunk(self, shrinkage: ShrinkageSpec = PLAIN) -> Self:
        """The same model under another penalty or selection, or by default under none."""
        asked = "--select" if shrinkage.select else f"--penalty {shrinkage.penalty}"
        if not shrinkage.is_plain and self.why_not_shrunk:
            raise DataError(f"{asked} cannot be used here: {self.why_not_shrunk}.")
        if shrinkage.penalty not in ("none", *self.kind.takes.penalties):
            able = [k for k, one in fittable().items() if shrinkage.penalty in one.takes.penalties]
            raise DataError(
                f"--model {self.kind.kind} does not take {asked}. These do: {', '.join(able)}."
            )
        if shrinkage.is_cross_validated and self.cohort.sampling.count:
            raise DataError(
                "Cross-validation needs a row for each person, so it cannot tune a penalty with "
                "--count. Give --strength, or use --penalty auto."
            )
        return replace(self, shrinkage=shrinkage)

    @property
    def why_not_shrunk(self) -> str | None:
        """Why the model takes no penalty and no selection, if so."""
        if self.correction == "matching":
            return "the likelihood of matched sets is fitted only as it stands"
        if not self.kind.takes.penalties:
            able = ", ".join(name for name, one in fittable().items() if one.takes.penalties)
            return f"--model {self.kind.kind} is neither shrunk nor selected. These are: {able}"
        return self.kind.why_not_shrunk(self)

    @property
    def remedy_for_separation(self) -> str:
        if self.why_not_shrunk or self.shrinkage.takes_any_columns:
            return ""
        if self.shrinkage.penalty != "firth" and "firth" in self.kind.takes.penalties:
            return " Under separation, --penalty firth or --penalty ridge gives finite estimates."
        return " Under separation, --penalty ridge gives finite estimates."

    def own(self, flags: type[F]) -> F:
        """The kind's flags, as the class that it declared."""
        assert isinstance(self.flags, flags)
        return self.flags

    @property
    def exact(self) -> bool:
        """Whether to keep every step of the baseline."""
        return isinstance(self.flags, ExactFlags) and self.flags.exact

    @property
    def censoring(self) -> Formula | None:
        """What the user says that censoring depends on."""
        text = self.flags.censoring if isinstance(self.flags, CensoringFlags) else None
        return None if text is None else parse_formula(text)

    @property
    def columns(self) -> tuple[str, ...]:
        formulas = (self.formula, *self.cause_formulas.values())
        return tuple(dict.fromkeys(name for formula in formulas for name in formula.columns))

    @property
    def columns_read(self) -> tuple[str, ...]:
        """`columns`, and those that only the model of censoring needs."""
        return tuple(dict.fromkeys((*self.columns, *(self.censoring or self.formula).columns)))

    @property
    def time_unit(self) -> TimeUnit | None:
        return "years" if self.kind.takes.ages else self.cohort.outcome.time_unit

    @property
    def ended_at(self) -> float | None:
        """A horizon ends follow-up, unless the kind is fitted at it."""
        return self.horizons[0] if self.horizons and not self.kind.takes.at_horizons else None

    @property
    def has_formula(self) -> bool:
        """Whether the model is a regression, or else has groups."""
        return self.kind.takes.formula == "needed" or bool(self.formula.columns)

    def formula_of(self, cause: str) -> Formula:
        return self.cause_formulas.get(cause, self.formula)


def refuse_untaken(kind: type[Fittable], asked: set[str]) -> None:
    for name in sorted(asked - _flags_of(kind).keys()):
        able = [key for key, other in fittable().items() if name in _flags_of(other)]
        what = f"{name} in a formula" if name.endswith(")") else flag(name)
        advice = f" These models do: {', '.join(able)}." if able else ""
        raise DataError(f"--model {kind.kind} does not take {what}.{advice}")


def _flags_of(kind: type[Fittable]) -> dict[str, Need]:
    """The flags that ask for what a kind takes, and its own."""
    takes, sampled = kind.takes, _sampling_flags(kind.takes.corrections)
    optional = {
        **dict.fromkeys(("model", "event", "cause", "censored", *FileSpec.hints(), *sampled), True),
        **dict.fromkeys(("time_unit", "date_order", "imputation"), not takes.ages),
        **dict.fromkeys(("own_time", "own_event"), False),  # these serve only to judge risks
        "at_risk": "at_risk" in sampled and takes.time == "needed",
        "count": "weights" in takes.corrections,
        "entry": takes.late_entry,
        "id": takes.start_stop,
        "landmark": takes.time == "needed" and not takes.ages,
        "cause_formula": takes.each_cause,
        "strata()": takes.strata,
        "offset()": takes.offsets,
        **dict.fromkeys(kind.flags.hints(), True),
    }
    needs: dict[str, Need] = {name: "optional" for name, taken in optional.items() if taken}
    needs |= {"formula": takes.formula, "time": takes.time, "horizon": takes.horizon}
    needs |= dict.fromkeys(kind.flags.required(), "needed")
    if takes.corrections == ("matching",):
        needs["matched_set"] = "needed"
    return {name: need for name, need in needs.items() if need != "refused"}


def _sampling_flags(corrections: Collection[Correction]) -> list[str]:
    return [name for way in SAMPLINGS if way.correction in corrections for name in way.own_flags()]


def _cause_formulas(texts: tuple[str, ...]) -> dict[str, Formula]:
    formulas: dict[str, Formula] = {}
    for text in texts:
        code, equals, formula = (part.strip() for part in text.partition("="))
        if not equals or code in formulas:
            raise DataError(
                f"--cause-formula {text!r}: give each competing code once, as in '2 = age + sex'."
            )
        formulas[code] = parse_formula(formula)
    return formulas
