"""Scores: numbers that rank people but are no probabilities, with their cuts and their levels."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np

from riskwise.data import limits
from riskwise.data.bands import band_names, few_levels, plain_number, round_edges
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats, dense_ranks, sum_by
from riskwise.specs import Spec, listed, needs
from riskwise.validation.groupings import finite_number

NAMED = re.compile(r"([^=]*[^=<>!])=(.+)", re.DOTALL)  # NAME=COLUMN, but `news>=5` is a column
_MOST_LEVELS, _BANDS, _MOST_CUTS = 25, 10, 50


@dataclass(frozen=True)
class Score:
    """Higher is worse. Those at a cut or above it are treated."""

    column: str
    cuts: tuple[float, ...] = ()
    starts: tuple[float, ...] = ()  # of each level, or of each band after the lowest
    banded: bool = False

    def with_levels(self, values: Floats, people: Floats) -> Self:
        if (levels := few_levels(values, people, _MOST_LEVELS)) is not None:
            return replace(self, starts=tuple(levels.tolist()))
        return replace(self, starts=round_edges(values, people, _BANDS), banded=True)

    @property
    def edges(self) -> tuple[float, ...]:
        return self.starts if self.banded else self.starts[1:]

    @property
    def level_names(self) -> list[str]:
        return band_names(self.edges) if self.banded else list(map(plain_number, self.starts))


def keyed(given: Any) -> Iterator[tuple[Any, Any]]:
    """Each value of a flag with what it is for, or None: from `KEY = VALUE`, or from a dict."""
    if isinstance(given, Mapping):
        yield from ((key, value) for key in given for value in listed(given[key]))
        return
    for one in listed(given):
        key, equals, value = one.rpartition("=") if isinstance(one, str) else ("", "", one)
        yield key.strip() if equals else None, value


def _columns(name: str, given: Any) -> tuple[tuple[str, str], ...]:
    """Each score's name and column."""
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        found = ((one, isinstance(one, str) and NAMED.fullmatch(one)) for one in listed(given))
        pairs = [(m[1].strip(), m[2].strip()) if m else (one, one) for one, m in found]
    if not all(isinstance(column, str) for _, column in pairs):
        raise DataError("--score takes the name of a column.")
    return tuple((str(label), column) for label, column in pairs)


def _cuts(name: str, given: Any) -> tuple[tuple[str | None, float], ...]:
    cuts = []
    for score, value in keyed(given):
        try:
            cuts.append((score, finite_number(str(value).strip())))
        except ValueError:
            raise DataError(
                f"--cut {value!r} is not a number. Write it as 5, or for one score as 'NAME = 5'."
            ) from None
    limits.check_limit("Values of --cut", len(cuts), _MOST_CUTS)
    return tuple(cuts)


@dataclass(frozen=True, kw_only=True)
class ScoreSpec(Spec):
    score: Annotated[tuple[tuple[str, str], ...], _columns] = ()
    cut: Annotated[tuple[tuple[str | None, float], ...], _cuts] = ()  # None: of every score

    rules = (needs("cut", "score", why="A risk is acted on at a --threshold."),)

    def scores(self) -> dict[str, Score]:
        names = [name for name, _ in self.score]
        for place, name in enumerate(names):
            refuse_taken(name, names[:place])
        for stray in (of for of, _ in self.cut if of not in (None, *names)):
            raise DataError(f"--cut is for {stray!r}, which is no --score.")
        return {
            name: Score(column, tuple(sorted({v for of, v in self.cut if of in (None, name)})))
            for name, column in self.score
        }


def refuse_taken(name: str, taken: Collection[str]) -> None:
    if name in taken:
        raise DataError(f"--score: the name {name!r} is taken. Give another, as NAME={name}.")


def normal_scores(values: Floats, weight: Floats) -> Floats:
    """The normal quantile of each person's mid-rank, which no change of scale alters."""
    from scipy.special import ndtri

    levels, place = dense_ranks(values)
    share = sum_by(place, weight, levels.size) / weight.sum()
    quantile: Floats = ndtri((np.cumsum(share) - share / 2).clip(1e-9, 1 - 1e-9))
    return quantile[place]
