"""The whole equation, from which a reader can work out anyone's risk, and a worked example."""

import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress

import numpy as np

from riskwise.data.codebook import Labels
from riskwise.data.formulas.expression import parse_expression, spelt
from riskwise.data.table import Table as People
from riskwise.errors import DataError
from riskwise.models.base import Model
from riskwise.models.coarsening import COARSENED, discloses, shareable
from riskwise.models.equation import Equation
from riskwise.models.hazards.baseline import Baseline
from riskwise.models.hazards.cells import round_times
from riskwise.models.prediction import span_after
from riskwise.models.risks import Span
from riskwise.models.symbolic.questions import Question, questions_of
from riskwise.models.symbolic.terms import translated
from riskwise.models.typical import Person, typical_people
from riskwise.reports.document import Block, Paragraph, Section, Table
from riskwise.reports.manuscript.equation_tables import Sheet, Times
from riskwise.reports.manuscript.notation import SYMBOLS, figure, written
from riskwise.words import first_few, listing

_MOST_TERMS, _MOST_IN_A_PAPER = 500, 100
_MOST_NAMED = 12  # values in the worked example's sentence


def printed(model: Model, horizons: Sequence[float] = (), most: int = _MOST_TERMS) -> list[Block]:
    """The rule in words, the tables that it names, and an example; nothing if there is no equation.

    The horizons are in the model's unit. By default they are its own, or round times.
    """
    if model.no_risks or (whole := model.equation()) is None:
        return []
    sizes = (np.count_nonzero(part.predictor.coefficients) for fit in whole.fits for part in fit)
    if (terms := max(sizes, default=0)) > most:
        return [Paragraph(f"Its {terms:,} terms are too many to print. The model file holds them.")]
    equation, times = shareable(model), _horizons(model, horizons)
    if model.clock != "none" and not times:
        return []
    sheet, inputs = Sheet(model), questions_of(model, model.labels)
    for name, text in equation.inputs.definitions:
        sheet.defined[spelt(name)] = written(translated(parse_expression(text), SYMBOLS))
    sheet.add(equation, Times(times, times), ())
    notes = [Paragraph(COARSENED, "note")] * discloses(model)
    used = {name: one for name, one in inputs.items() if spelt(name) in sheet.used}
    person, example = _example(model, equation, inputs, times, used)
    return [
        Paragraph(" ".join(sheet.sentences)),
        *_definitions(used, model.labels, person, sheet.defined),
        *sheet.tables(),
        *example,
        *notes,
    ]


def equation_section(model: Model, horizons: Iterable[float | None]) -> Section:
    items = {"22": "The model file, and the terms of its use"}
    blocks = printed(model, list(filter(None, horizons)), _MOST_IN_A_PAPER)
    return Section("The equation", blocks, items)


def _horizons(model: Model, given: Sequence[float]) -> list[float]:
    if model.clock == "none":
        return []
    if fixed := model.fixed_horizons:
        return sorted(h for h in fixed if np.isclose(h, given).any()) or sorted(fixed)
    if given or not (longest := model.scope.follow_up or 10.0 * (model.clock == "age")):
        return sorted(set(given))
    year, longest = model.scope.per("years"), 0.9 * longest
    usual = [year * years for years in (1, 5, 10) if year * years <= longest]
    decade = 10.0 ** math.floor(math.log10(longest))
    if usual and (model.scope.time_unit or longest < 150):
        return usual[-2:]
    return [max(decade * k for k in (1, 2, 5) if decade * k <= longest)]


def _definitions(
    inputs: dict[str, Question], labels: Labels, person: Person, defined: dict[str, str]
) -> Iterator[Table]:
    rows = [
        [spelt(name), _meaning(one, labels), _shown(person.get(name, ""))]
        for name, one in inputs.items()
    ]
    rows += ([name, text, ""] for name, text in defined.items())
    if rows:
        yield Table("The equation's symbols", ("Symbol", "Is", "Example"), rows, label_columns=2)


def _meaning(one: Question, labels: Labels) -> str:
    values = {"yes/no": "1 for yes and 0 for no", "category": ", ".join(one.levels)}.get(one.kind)
    if (codes := labels.levels.get(one.name)) and one.kind != "yes/no":
        named = {code: labels.level(one.name, code) for code in one.levels or codes}
        values = ", ".join(k if k == text else f"{k} ({text})" for k, text in named.items())
    values = "as a fraction" if one.percent else values or one.unit
    unknown = "" if one.unknown is None else f"{_shown(one.unknown)} if not known"
    label = one.label if one.label != one.name else ""
    return "; ".join(filter(None, (label, values, unknown))) or "A number"


def _shown(value: float | str) -> str:
    return value if isinstance(value, str) else figure(value)


def _example(
    model: Model,
    equation: Equation,
    inputs: dict[str, Question],
    times: Sequence[float],
    used: Collection[str],
) -> tuple[Person, list[Paragraph]]:
    """The first typical person who has a risk at any of the times."""
    for person, start in itertools.product(typical_people(model, inputs), _starts(equation, model)):
        if model.inputs.age:
            start = float(person[model.inputs.age]) / equation.per
        cells = {k: f"{100 * float(v)}%" if inputs[k].percent else v for k, v in person.items()}
        people, risks = People.of({k: [v] for k, v in cells.items()} or {"nothing": [0]}), []
        for time in times or [0]:
            starts = None if start is None else np.array([start])
            with suppress(DataError):
                (risk,) = equation.risks(people, span_after(starts, time, 1) if time else Span())
                within = f" within {time:g} {model.scope.time_unit or 'time units'}" * bool(time)
                risks += [f"{figure(100 * risk, 4)}%{within}"] * (not np.isnan(risk))
        if risks:
            said = (f"`{name}` {_shown(value)}" for name, value in person.items() if name in used)
            values = first_few(said, _MOST_NAMED) or "no predictors"
            begun = "" if start is None else f", from the age of {start:g}"
            text = f"For a made-up person with {values}{begun}, {_linear(equation, people)}"
            return person, [Paragraph(f"{text}the risk is {listing(risks)}.")]
    return {}, []


def _starts(equation: Equation, model: Model) -> list[float | None]:
    """Round ages at which to try a start, from a quarter of the way through the follow-up."""
    if model.clock != "age" or model.inputs.age:
        return [None]
    per = equation.per
    first, last = (
        equation.bands.ages[[0, -1]] / per if equation.bands else (0, model.scope.follow_up or 100)
    )
    if equation.fits and isinstance(baseline := equation.fits[0][0].baselines[0], Baseline):
        first, last = (
            baseline.followed.ravel()[[0, -1]] / per if baseline.followed.size else (0, last)
        )
    ages = round_times(first, last, 20)
    ages = ages[ages % 10.0 ** math.floor(math.log10((last - first) / 15)) == 0]
    return sorted(ages.tolist(), key=lambda age: abs(age - (3 * first + last) / 4))


def _linear(equation: Equation, people: People) -> str:
    """The value of each η, unless there are several sets of them."""
    if len(equation.fits) != 1 or (equation.fits[0][1:] and not equation.fits[0][0].baselines):
        return ""
    etas = [figure(part.predictor.terms(people)[1][0], 5) for part in equation.fits[0]]
    names = [f"η{k + 1}" for k in range(len(etas))] if etas[1:] else ["η"]
    return f"{listing(map(' = '.join, zip(names, etas, strict=True)))}, and "
