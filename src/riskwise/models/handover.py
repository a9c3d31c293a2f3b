"""A model as every export takes it: an equation that discloses nobody, and what it answers."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np

from riskwise.data.codebook import Labels, read_codebook
from riskwise.data.specs import TimeUnit
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats
from riskwise.models.base import Model
from riskwise.models.coarsening import COARSENED, discloses, shareable
from riskwise.models.equation import Equation, Part, horizon_places
from riskwise.models.exporting import summary_of
from riskwise.models.hazards.baseline import Baseline
from riskwise.models.hazards.followed import FORGIVEN, WITHHELD, joined_intervals, rounded_intervals
from riskwise.models.risks import Span
from riskwise.specs import Source, Spec, positive

DEFAULT_TITLE = "Risk calculator"


@dataclass(frozen=True, kw_only=True)
class HandoverSpec(Spec):
    horizon: Annotated[float | None, positive] = None
    time_unit: TimeUnit | None = None
    age: str | None = None
    codebook: Source | None = None
    title: str | None = None
    population: str | None = None
    outcome: str | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Handover:
    model: Model  # for its scope and its columns. Its numbers may disclose people: use `equation`
    equation: Equation
    horizon: float | None  # in the model's unit
    unit: TimeUnit | None  # in which times are shown and asked for
    per: float  # how many of the model's units make one of those
    age: str | None  # on the age scale, the input that is the age at the start
    labels: Labels
    title: str
    population: str
    outcome: str

    @classmethod
    def of(cls, model: Model, spec: HandoverSpec) -> Self:
        equation, scope, about = shareable(model), model.scope, model.about
        if spec.time_unit and not scope.time_unit:
            raise DataError(
                "This model does not know its unit of time, so --time-unit cannot convert to it. "
                "Leave that out, or fit again with --time-unit."
            )
        labels = model.labels
        if spec.codebook is not None:
            labels |= read_codebook(spec.codebook, [*model.columns, *model.inputs.each])
        outcome = spec.outcome or about.outcome or scope.outcome or model.origin.scope.outcome
        return cls(
            model=model,
            equation=equation,
            horizon=_horizon(model, spec),
            unit=spec.time_unit or scope.time_unit,
            per=scope.per(spec.time_unit),
            age=_age(model, spec.age),
            labels=labels,
            title=spec.title or about.title or DEFAULT_TITLE,
            population=spec.population or _population(model),
            outcome=outcome or "The event",
        )

    def __post_init__(self) -> None:
        """Refuse a horizon for which nobody has a risk."""
        equation, horizon = self.equation, self.horizon
        for recalibration in reversed(equation.recalibrations if horizon else ()):
            span = Span(end=np.array([horizon]))
            horizon = recalibration.old_horizons[horizon_places(span, recalibration.horizons, 1)[0]]
        if horizon is None:
            return
        bands = [one.bands for one in (equation, *(own for _, own in equation.groups))]
        followed = [own.ages[None, [0, -1]] for own in bands if own]
        if self.has_jumps:
            followed = [one.followed for one in followed_by_all(equation.fits[0])]
        if not followed:
            return
        first, last = np.vstack(followed).T
        if not (lengths := (last - first)[(first == 0) | bool(self.age)]).size:
            raise DataError(
                "This model gives no risk from the start of its clock: its fit followed nobody "
                "then, or so few people that their hazard would disclose them."
            )
        if horizon > lengths.max() + 1e-10:
            longest = f"{lengths.max():g} {self.model.origin.scope.time_unit or ''}".rstrip()
            raise DataError(
                f"The risk within {self.within} reaches beyond the model's follow-up, which ran "
                f"for {longest}. Shorten --horizon."
            )

    def length(self, time: float) -> str:
        """A length of time in the model's unit, in words."""
        number, unit = f"{time / self.per:.6g}", self.unit or "time units"
        return f"{number} {unit.removesuffix('s') if number == '1' else unit}"

    @property
    def within(self) -> str:
        return "" if self.horizon is None else self.length(self.horizon)

    @property
    def has_jumps(self) -> bool:
        fits = self.equation.fits
        return bool(fits) and any(isinstance(one, Baseline) for one in fits[0][0].baselines)

    @property
    def notes(self) -> Iterator[str]:
        if discloses(self.model):
            yield COARSENED


class Stratum(NamedTuple):
    """People who are in the same stratum under every cause."""

    levels: dict[str, str]
    places: tuple[int, ...]  # of their baseline, for each cause
    baselines: list[Baseline]
    followed: Floats  # k × 2: the intervals in which they have a risk


def followed_by_all(parts: Sequence[Part], rounded: bool = False) -> Iterator[Stratum]:
    """`rounded` moves the ends of follow-up inward to round ages, for a printed table."""
    found: list[tuple[dict[str, str], tuple[int, ...]]] = [({}, ())]
    for encoding in (part.predictor.encoding for part in parts):
        own = [
            dict(zip(encoding.parsed.strata, levels, strict=True))
            for levels in encoding.stratum_levels or [()]
        ]
        found = [
            (levels | more, (*places, place))
            for (levels, places), (place, more) in itertools.product(found, enumerate(own))
            if all(levels.get(name, level) == level for name, level in more.items())
        ]
    for levels, places in found:
        each = (part.baselines[place] for part, place in zip(parts, places, strict=True))
        baselines = [one for one in each if isinstance(one, Baseline)]
        followed = np.array([[-np.inf, np.inf]])
        for baseline in baselines:
            followed = _shared(followed, _allowed(baseline.followed, rounded))
        yield Stratum(levels, places, baselines, followed)


def _allowed(followed: Floats, rounded: bool) -> Floats:
    """As `refuse_unfollowed` has it."""
    if followed.size and followed[0, 0] > 0:
        return joined_intervals(rounded_intervals(followed, FORGIVEN))
    if followed.size and rounded:
        unit = 10.0 ** np.floor(np.log10(followed[-1, 1] / FORGIVEN))
        first, last = (followed / unit).round(9).T
        return (np.column_stack([np.ceil(first), np.floor(last)]) * unit).round(10)
    return followed


def _shared(one: Floats, other: Floats) -> Floats:
    pairs = ((max(a[0], b[0]), min(a[1], b[1])) for a, b in itertools.product(one, other))
    return np.vstack([WITHHELD, *(pair for pair in pairs if pair[0] < pair[1])])


def _horizon(model: Model, spec: HandoverSpec) -> float | None:
    fixed = model.fixed_horizons
    if model.clock == "none":
        if spec.horizon is not None:
            raise DataError("This model is of a binary outcome, so it has no risk for a --horizon.")
        return None
    if spec.horizon is None:
        if len(fixed) == 1:
            return fixed[0]
        choices = f": {' or '.join(f'{horizon:.15g}' for horizon in fixed)}" if fixed else ""
        raise DataError(
            f"This model gives the risk over a length of time. Pass --horizon{choices}."
        )
    span = model.in_own_time(Span(end=np.array([spec.horizon])), spec.time_unit)
    return fixed[horizon_places(span, fixed, 1)[0]] if fixed else float(span.bounds()[1][0])


def _age(model: Model, given: str | None) -> str | None:
    if model.clock != "age":
        if given is not None:
            raise DataError("--age is for a model on the age scale, and this one is not.")
        return None
    if own := model.inputs.age:
        if given not in (None, own):
            raise DataError(f'This model calls the age {own!r}. Pass --column "{own} = {given}".')
        return own
    if given is None and "age" in model.columns:
        raise DataError("This model runs on the age scale. Name the age at the start with --age.")
    return given or "age"


def _population(model: Model) -> str:
    summary = summary_of(model)
    counted = f"the {summary.people:,}" if summary else "those"
    own = model.about.population or f"People like {counted} on whom the model was developed"
    if (equation := model.equation()) and equation.recalibrations:
        return f"{own.removesuffix('.')}, in the setting for which it was recalibrated"
    return own
