"""A published equation, written back so that it can be held against the paper."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from riskwise.data.inputs import ANY, Input
from riskwise.models.base import Model
from riskwise.models.published.listing import Listing, listings
from riskwise.reports.document import Block, Document, Paragraph, Table, closing

TITLES = {"logistic": "logistic", "cox": "Cox", "fine-gray": "Fine-Gray"}
_SCALES = {"logit": "log odds", "cloglog": "log(-log(1 - risk))", "hazard": "-log(1 - risk)"}


def document(kind: str, model: Model, notes: Sequence[str], saved: str) -> Document:
    title = f"A published {TITLES[kind]} equation" if kind in TITLES else "A published equation"
    blocks = [*description(model), *numbers(model, title), *closing(notes, saved)]
    return Document(model.about.title or title, blocks)


def description(model: Model) -> Iterator[Block]:
    """What it predicts, for whom, from what, and where it comes from."""
    about, inputs = model.about, model.inputs
    said = {
        "Outcome": about.outcome,
        "For": about.population,
        "A risk is given where": ", and ".join(inputs.eligible),
        "Source": about.citation,
        "Checked": about.checked,
    }
    yield from (Paragraph(f"{k}: {text.removesuffix('.')}.") for k, text in said.items() if text)
    if inputs.each:
        lines = [(name, _meaning(one)) for name, one in inputs.each.items()]
        note = 'Where your column has another name or coding, map it: --column "INPUT = COLUMN".'
        yield Table("Inputs", ("Input", "Holds"), lines, note, label_columns=2)


def _meaning(one: Input) -> str:
    said = [f"{one.label}: {one.values}" if one.label else one.values]
    said += (f"or give {other}" for other in one.conversions)
    if one.range != ANY:
        said.append("flagged outside {:g} to {:g}".format(*one.range))
    if one.unknown is not None:
        said.append("may be absent" if one.optional else "may be unknown")
    return "; ".join(said)


def numbers(model: Model, title: str) -> Iterator[Block]:
    every = listings(model)
    yield Paragraph(f"{title}: {_form(model, every)}")
    if model.inputs.definitions:
        yield Table("Definitions", ("Name", "Is"), model.inputs.definitions, label_columns=2)
    alike = defaultdict(list)
    for one in every:
        columns = [one.terms, _spelt(one.coefficients.tolist()), _spelt(one.means)]
        alike[tuple(zip(*filter(None, columns), strict=True))].append(one)
    for lines, groups in alike.items():
        caption = f"Coefficients for {_shared(groups, every)}" if len(alike) > 1 else "Coefficients"
        yield Table(caption, ("Term", "Coefficient", "Mean")[: len(lines[0])], lines, _note(model))
    yield from _constants(model, every)


def _form(model: Model, every: Sequence[Listing]) -> str:
    first, alone = every[0], len(every) == 1
    total = f"the sum of coefficient × {'(term - mean)' if any(o.means for o in every) else 'term'}"
    if model.clock == "age":
        return (
            f"the disease's hazard is the baseline for each age × exp(η), where η is {total}, and "
            "other deaths compete. A term marked @50 holds from that age."
        )
    if any(encoding.parsed.offsets for encoding in model.encodings):
        total += " and the offset"
    if any(one.mean_predictor for one in every):
        total += f", less {first.mean_predictor:.12g}" if alone else ", less the mean predictor"
    risk = "risk = 1 - S0 ^ exp(η)"
    if first.intercept is not None:
        within = "".join(
            f" within {h:g} {model.scope.time_unit or ''}".rstrip() for h in model.fixed_horizons
        )
        risk = f"risk{within} = 1 / (1 + exp(-η))"
        total = f"{f'{first.intercept:.12g}' if alone else 'the intercept'} plus {total}"
    form = f"{risk}, where η is {total}."
    if update := first.recalibration:
        form += f" That risk's {_SCALES[update.link]} is then recalibrated, as shift + slope × it."
    return form


def _constants(model: Model, every: Sequence[Listing]) -> Iterator[Table]:
    """One line for each group and horizon, with only the columns that the equation has."""
    unit = f" ({model.scope.time_unit})" if model.scope.time_unit else ""
    lines = []
    for one in every:
        for place, horizon in enumerate(model.fixed_horizons or [0.0]):
            line = {"Group": one.group} if one.group else {}
            if one.survival:
                line |= {f"Horizon{unit}": f"{horizon:.12g}", "S0": f"{one.survival[horizon]:.10g}"}
            if one.group and one.intercept is not None:
                line["Intercept"] = f"{one.intercept:.12g}"
            if one.group and any(other.mean_predictor for other in every):
                line["Mean predictor"] = f"{one.mean_predictor + 0:.12g}"
            if update := one.recalibration:
                pair = _spelt([update.shifts[place], update.slopes[place]])
                line |= zip(("Shift", "Slope"), pair, strict=True)
            lines.append(line)
    if lines[0].keys() - {"Group"}:
        caption = "Baseline survival" if every[0].survival else "Baselines"
        yield Table(caption, list(lines[0]), [list(line.values()) for line in lines])


def _note(model: Model) -> str:
    if model.inputs.each:
        return ""
    (encoding,) = model.encodings
    references = (f"{name} = {levels[0]}" for name, levels in encoding.levels.items())
    return "; first level: ".join([f"Formula: {encoding.formula}", *references])


def _shared(some: Sequence[Listing], every: Sequence[Listing]) -> str:
    """The levels that tell some groups from the rest."""
    own, others = (
        {k: dict.fromkeys(one.when[k] for one in of) for k in of[0].when} for of in (some, every)
    )
    if math.prod(map(len, own.values())) > len(some):
        return "; ".join(one.group for one in some)
    return ", ".join(f"{k}={' or '.join(own[k])}" for k in own if own[k].keys() != others[k].keys())


def _spelt(values: Sequence[float]) -> tuple[str, ...]:
    return tuple(f"{value:.12g}" for value in values)
