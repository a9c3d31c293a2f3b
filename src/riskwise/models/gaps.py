"""A model's risks for people who lack some of its predictors."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from riskwise.data.categories import categorise, places_among
from riskwise.data.column import Column
from riskwise.data.formulas.encoding import Encoding, levels_in
from riskwise.data.gaps import as_number
from riskwise.data.table import Table
from riskwise.errors import DataError
from riskwise.imputation.columns import undefined
from riskwise.imputation.imputer import Imputer, Margin
from riskwise.inference.arrays import Bools, Floats, Ints, blocks
from riskwise.inference.intervals import Z
from riskwise.inference.links import LINKS, LinkName
from riskwise.models.base import Model
from riskwise.models.derived import Derived
from riskwise.models.equation import inside, linked
from riskwise.models.kinds.recalibrated import RecalibratedModel
from riskwise.models.risks import Risks, Span

DRAWS = 64
_CELLS = 4_000_000  # drawn at a time
_HALVINGS = 24


def allowing_gaps(model: Model, imputer: Imputer | None = None, draws: int = DRAWS) -> Model:
    """The model, for tables with gaps. It is never saved. By default the imputer is its own."""
    imputer = imputer or model.scope.imputer
    if not model.columns:
        return model
    imputer = _needed(imputer)
    if isinstance(model, RecalibratedModel):  # it was fitted to the averaged risks
        return replace(model, original=allowing_gaps(model.original, imputer, draws))
    return _Averaged(
        clock=model.clock,
        causes=model.causes,
        df=model.df,
        exact=model.exact,
        scope=model.scope,
        inner=model,
        imputer=imputer,
        draws=draws,
    )


def mean_over_draws(
    figure: Callable[[Table], Floats],
    model: Model,
    imputer: Imputer | None,
    table: Table,
    draws: int,
) -> Floats:
    """For each row, the mean of a figure that needs every predictor."""
    rows = np.tile(np.arange(len(table)), draws)
    drawn = _drawn(_needed(imputer), as_the_model_reads(model, table), rows, draws)
    kept = _usable(model, drawn, np.arange(rows.size), len(table)).ravel()
    return np.bincount(rows[kept], figure(drawn.take(kept))) / np.bincount(rows[kept])


def _needed(imputer: Imputer | None) -> Imputer:
    if imputer is None:
        raise DataError(
            "--missing impute needs a model that holds an imputer, and this one has none. Fit it "
            "with --missing impute."
        )
    return imputer


@dataclass(frozen=True, eq=False, kw_only=True)
class _Averaged(Derived):
    """A person's risk is its mean over draws of what they lack, and so is calibrated given what is
    known of them. The interval is for the risk that they would have with nothing lacking.
    """

    inner: Model
    imputer: Imputer
    draws: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "kind", self.inner.kind)

    @property
    def source(self) -> Model:
        return self.inner

    @property
    def predicts(self) -> frozenset[str]:
        return self.inner.predicts

    def followed_in(self, table: Table) -> Iterator[tuple[Ints, Floats]]:
        return self.inner.followed_in(table)

    def band(self, table: Table, span: Span) -> Risks | None:
        return None if table.lacks(self.columns).any() else self.inner.band(table, span)

    def risks(self, table: Table, span: Span, *, se: bool = True) -> Risks:
        if not (lacks := table.lacks(self.columns)).any():
            return self.inner.risks(table, span, se=se)
        person = np.arange(len(table)) if span.path is None else span.path
        lacking = np.bincount(person, lacks) > 0
        parts = []
        if (rows := np.flatnonzero(~lacking[person])).size:
            own = _take(span, rows, person[rows])
            parts.append(self.inner.risks(table.take(rows), own, se=se).figures)
        people, table = np.flatnonzero(lacking), as_the_model_reads(self.inner, table)
        step = max(_CELLS // (self.draws * (len(self.imputer.correlations) + 8)), 1)
        for some in (people[block] for block in blocks(people.size, step)):
            rows = np.arange(*person.searchsorted([some[0], some[-1] + 1]))
            rows = rows[lacking[person[rows]]]
            own = _take(span, rows, person[rows])
            parts.append(self._over_draws(table.take(rows), own, se).figures)
        figures = np.empty((len(parts[0]), lacking.size))
        figures[:, np.argsort(lacking, kind="stable")] = np.hstack(parts)
        return Risks(*figures)

    def _over_draws(self, table: Table, span: Span, se: bool) -> Risks:
        person = np.arange(len(table)) if span.path is None else span.path
        people, rows = person[-1] + 1, np.tile(np.arange(len(table)), self.draws)
        copy = (person + people * np.arange(self.draws)[:, None]).ravel()
        drawn = _drawn(self.imputer, table, rows, self.draws)
        valid = _usable(self.inner, drawn, copy, people)
        kept = np.flatnonzero(valid.ravel()[copy])
        found = self.inner.risks(drawn.take(kept), _take(span, rows[kept], copy[kept]), se=se)
        figures = np.full((len(found.figures), *valid.shape), 0.5)
        figures[:, valid] = found.figures
        link: LinkName = "logit" if self.clock == "none" else "cloglog"
        return _mixture(Risks(*figures), valid / valid.sum(axis=0), link)


def as_the_model_reads(model: Model, table: Table) -> Table:
    """The table with numbers on the fit's scale, and categories under the fit's names."""
    columns = {}
    for name, levels in levels_in(model.encodings).items():
        if levels and name in model.columns:
            column, known = table.columns[name], tuple(dict.fromkeys(levels))
            places = places_among(column, known)
            unseen = categorise(name, replace(column, values=column.values[places == -2]))
            places[places == -2] = len(known) + unseen.codes
            words = (*known, *unseen.levels)
            columns[name] = _text(column, np.where(places < 0, np.nan, places), words)
    for encoding in model.ranged:
        ranges = {name: ends for name, ends in encoding.ranges.items() if name in model.columns}
        table = replace(encoding, ranges=ranges).on_the_fits_scale(table)
    return replace(table, columns={**table.columns, **columns})


def _text(like: Column, places: Floats, words: Sequence[str]) -> Column:
    """Codes stay numbers too, as a formula may use them in both ways."""
    codes = [as_number(word) for word in words]
    numerals = None if None in codes or len(words) > 20 else np.array(codes, np.float64)
    text = pl.Series(words, dtype=pl.String)
    return Column(places, "text", words=text, numerals=numerals, gaps_at_source=like.gaps_at_source)


def _drawn(imputer: Imputer, table: Table, rows: Ints, times: int) -> Table:
    """The table's `rows`, which repeat it so many times, with each copy's gaps filled."""

    def known(margin: Margin) -> Floats:
        if not margin.levels:
            return table.numbers(margin.name)
        places = places_among(table.columns[margin.name], margin.levels)
        return np.where(places == -1, np.nan, places.clip(0))

    drawn, copies = imputer.draws([*map(known, imputer.margins)], times), table.take(rows)
    columns = dict(copies.columns)
    for margin, values in zip(imputer.margins, (part.T.ravel() for part in drawn), strict=True):
        column, gaps = columns[margin.name], copies.gaps(margin.name)
        if gaps.any() and margin.levels:
            words = list(dict.fromkeys((*column.words, *margin.levels)))
            places = np.array([*map(words.index, margin.levels)])[values.astype(np.intp)]
            columns[margin.name] = _text(column, np.where(gaps, places, column.values), words)
        elif gaps.any():
            columns[margin.name] = Column(values)
    return replace(copies, columns=columns)


def _usable(model: Model, table: Table, copy: Ints, people: int) -> Bools:
    """Draws × people: not those that leave a term undefined. If none of a person's will do, all
    are kept, so that the model says what is wrong.
    """
    bad = undefined([encoding.parsed for encoding in model.encodings], table)
    for encoding in (one for one in model.encodings if one.parsed.strata[1:]):
        bad |= ~_in_a_stratum(encoding, table)
    usable = (np.bincount(copy, bad) == 0).reshape(-1, people)
    return usable | ~usable.any(axis=0)


def _in_a_stratum(encoding: Encoding, table: Table) -> Bools:
    """Whether the fit saw each row's combination of levels."""
    names = encoding.parsed.strata
    levels = [encoding.levels_of(name) for name in names]
    places = [places_among(table.columns[n], own) for n, own in zip(names, levels, strict=True)]
    seen = {tuple(map(tuple.index, levels, stratum)) for stratum in encoding.stratum_levels}
    found, rows = np.unique(np.column_stack(places), axis=0, return_inverse=True)
    return np.array([tuple(one) in seen for one in found.tolist()])[rows]


def _take(span: Span, rows: Ints, person: Ints) -> Span:
    path = None if span.path is None else np.cumsum(np.diff(person, prepend=person[0]) != 0)
    return replace(span.take(rows), path=path)


def _mixture(each: Risks, share: Floats, link: LinkName) -> Risks:
    """From draws × people. The limits are quantiles of the draws, each blurred by its own error."""
    from_link, value = LINKS[link].risk, (share * each.value).sum(axis=0)
    if each.se is None or each.lower is None or each.upper is None:
        return Risks(value)
    eta, lower, upper = (linked(link, x) for x in (each.value, each.lower, each.upper))
    spread = (eta - (share * eta).sum(axis=0)) ** 2 + ((upper - lower) / (2 * Z)) ** 2
    se = np.sqrt((share * spread).sum(axis=0)) * LINKS[link].slope(inside(value))
    low, high = from_link(_limit(eta, lower, share)), from_link(-_limit(-eta, -upper, share))
    return Risks(value, se, np.minimum(low, value), np.maximum(high, value))


def _limit(centres: Floats, lowers: Floats, share: Floats) -> Floats:
    """The 2.5% point of a mixture of normal distributions that have these 2.5% points."""
    from scipy.special import ndtr

    error = np.maximum(centres - lowers, 1e-9) / Z
    low, high = lowers.min(axis=0), lowers.max(axis=0)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        beyond = (share * ndtr((middle - centres) / error)).sum(axis=0) > 0.025
        low, high = np.where(beyond, low, middle), np.where(beyond, middle, high)
    return (low + high) / 2
