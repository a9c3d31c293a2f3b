"""A formula's columns as a solver sees them, and its failures in the user's terms."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.formulas.encoding import Encoding, learn_encoding
from riskwise.data.formulas.formula import Formula
from riskwise.data.formulas.standardise import Standardised, standardise
from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.errors import DataError, Undefined
from riskwise.inference.arrays import Bools, Floats, Ints
from riskwise.models.spec import ModelSpec
from riskwise.outcomes.events import CAUSE
from riskwise.solvers.newton import NoMaximum

SHAPE = "the shape"  # of a parametric hazard, among the names of its parameters
_GLANCE = 1000  # rows


@dataclass(frozen=True, eq=False, kw_only=True)
class Regressors:
    """A formula's columns in a cohort, centred and scaled so that a solver sees no units."""

    formula: Formula
    encoding: Encoding
    x: Floats
    centre: Floats
    scale: Floats
    offset: Floats | None  # centred too
    offset_centre: float
    rare: Bools  # the columns in which all but a few people are alike

    def steady_where_rare(self, means: Floats) -> Floats:
        """Times × columns of `means`, less any sign of when a rare category's people left."""
        return np.where(self.rare, means.mean(axis=0), means)

    def with_intercept(self) -> Floats:
        return with_intercept(self.x)

    def holding(self, coefficients: Floats) -> "Regressors":
        """No columns, and the linear predictor at these coefficients as the offset."""
        eta = self.x @ coefficients + (0 if self.offset is None else self.offset)
        return replace(self, x=self.x[:, :0], scale=self.scale[:0], rare=self.rare[:0], offset=eta)


def with_intercept(columns: Floats) -> Floats:
    x = np.ones((columns.shape[0], columns.shape[1] + 1), order="F")
    x[:, 1:] = columns
    return x


def regressors(
    formula: Formula, cohort: Cohort, *, exact: bool = False, penalised: bool = False
) -> Regressors:
    """With `exact`, a spline's default knots are not rounded.

    Columns that are to be `penalised` may be constant or collinear, and any number.
    """
    table, weight = cohort.table, cohort.design.weight
    encoding = learn_encoding(formula, table, weight)
    if "intercept" in encoding.names:
        raise DataError("A predictor cannot be called 'intercept'. Rename that column.")
    if not exact:
        encoding = with_rounded_knots(encoding)
    matrix = encoding.matrix(table)
    rare = np.array([_is_rare(column, cohort) for column in matrix.T], np.bool_)
    scaled = (_each_alone if penalised else standardise)(matrix, weight, encoding.names)
    levels = (_people_in(table.categories(name).codes, cohort) for name in encoding.levels)
    if rare.any() or any(counts.min() < FEWEST_PEOPLE for counts in levels):
        scaled = _coarse(scaled)
    offset = encoding.offset(table)
    offset_centre = 0.0 if offset is None else float(np.average(offset, weights=weight))
    ranges = {name: rounded_out(*ends) for name, ends in encoding.ranges.items()}
    return Regressors(
        formula=formula,
        encoding=replace(encoding, ranges=ranges),
        x=scaled.matrix,
        centre=scaled.centre,
        scale=scaled.scale,
        offset=None if offset is None else offset - offset_centre,
        offset_centre=offset_centre,
        rare=rare,
    )


class CauseData(NamedTuple):
    """What is needed to fit one cause's hazard."""

    columns: Regressors
    event: Bools
    label: str | None  # its code, if there are several causes
    competing: str | None  # its code, unless it is the cause of interest


def each_cause(cohort: Cohort, spec: ModelSpec) -> list[CauseData]:
    """The causes that have events, that of interest first; or it alone, as the kind takes."""
    codes, causes = cohort.events.causes[: None if spec.kind.takes.each_cause else 1], []
    columns: dict[Formula, Regressors] = {}
    for status, code in enumerate(codes, start=CAUSE):
        formula, event = spec.formula_of(code), cohort.events.status == status
        if event.any():
            if formula not in columns:
                columns[formula] = regressors(
                    formula, cohort, exact=spec.exact, penalised=spec.shrinkage.takes_any_columns
                )
            label, competing = code if codes[1:] else None, code if status > CAUSE else None
            causes.append(CauseData(columns[formula], event, label, competing))
    return causes


def _each_alone(matrix: Floats, weight: Floats, names: Sequence[str]) -> Standardised:
    """As `standardise`, without comparing columns. A constant one becomes zero."""
    share = weight / weight.sum()
    centre = share @ matrix
    matrix -= centre
    scale = np.sqrt(np.einsum("ij,ij,i->j", matrix, matrix, share))
    for place in np.flatnonzero(~np.isfinite(scale)).tolist():
        raise DataError(f"{names[place]!r} holds values too large to work with. Rescale it.")
    varies = scale > np.maximum(1e-10 * np.abs(centre), 1e-140)
    scale[~varies] = 1
    matrix *= varies / scale
    return Standardised(matrix, centre, scale)


def _is_rare(column: Floats, cohort: Cohort) -> bool:
    """Whether under ten people differ from the rest. The first rows settle it for most columns."""
    if cohort.person is not None:
        return np.unique(cohort.person[column != np.median(column)]).size < FEWEST_PEOPLE
    usual = np.sort(column[: 2 * FEWEST_PEOPLE + 1])[min(FEWEST_PEOPLE, column.size // 2)]
    people, parts = cohort.design.sampled, (slice(_GLANCE), slice(None))
    return all(people[rows][column[rows] != usual].sum() < FEWEST_PEOPLE for rows in parts)


def _people_in(codes: Ints, cohort: Cohort) -> Floats | Ints:
    """How many different people each level has."""
    if cohort.person is None:
        return np.bincount(codes, cohort.design.sampled)
    levels = codes.max() + 1
    return np.bincount(np.unique(cohort.person * levels + codes) % levels)


def _coarse(scaled: Standardised) -> Standardised:
    """The same columns, about round numbers near each mean and standard deviation.

    A model keeps these. Exact ones, or their differences, would count the people in a rare
    category and give their mean of anything that interacts with it.
    """
    scale = 2 ** np.rint(np.log2(scaled.scale))
    centre = np.rint(2 * scaled.centre / scale) * scale / 2
    x = scaled.matrix
    x *= scaled.scale / scale
    x += (scaled.centre - centre) / scale
    return Standardised(x, centre, scale)


def with_rounded_knots(encoding: Encoding) -> Encoding:
    """A quantile is one person's value, so keep two digits of its distance from the next knot."""
    knots = dict(encoding.knots)
    for factor in encoding.parsed.factors:
        if factor.kind == "spline" and isinstance(factor.knots, int):
            places = knots[factor.name]
            gaps = np.diff(places, prepend=-np.inf, append=np.inf)
            digits = 1 - np.floor(np.log10(np.minimum(gaps[:-1], gaps[1:])))
            knots[factor.name] = tuple(map(round, places, map(int, digits)))
    return replace(encoding, knots=knots) if knots else encoding


def rounded_out(low: float, high: float) -> tuple[float, float]:
    """Each end of a range is one person's value, so keep only two digits of its width."""
    if not high > low:
        return low, high
    digits = 1 - math.floor(math.log10(high - low))
    unit, down, up = 10.0**-digits, round(low, digits), round(high, digits)
    return round(down - unit * (down > low), digits), round(up + unit * (up < high), digits)


@contextmanager
def naming_columns(
    names: Sequence[str], competing: str | None = None, remedy: str = ""
) -> Iterator[None]:
    """Turn a solver's failure into an error that names the parameters at fault."""
    try:
        yield
    except NoMaximum as failure:
        size = np.nan_to_num(np.abs(failure.direction), nan=1.0)
        order = [i for i in np.argsort(-size) if size[i] >= 0.3 * size.max()]
        blamed = [names[i] for i in order if names[i] != "intercept"] or ["intercept"]
        where, fix = "", "Leave it out, or merge categories"
        if blamed == [SHAPE]:
            raise Undefined(
                f"The times of {f'event {competing}' if competing else 'the event'} fit no Weibull "
                "shape, so the fit does not converge. Use --model cox."
            ) from failure
        if competing is not None:
            where = f" for the competing event {competing}"
            fix = f"Give that event a simpler formula, such as --cause-formula '{competing} = 1'"
        raise Undefined(
            f"The fit{where} does not converge: there is no finite estimate for "
            f"{', '.join(map(repr, blamed))}. Either it separates those with the event from those "
            "without, as a category with no events does, or it never varies among the people who "
            f"are compared. {fix}.{remedy}"
        ) from failure
