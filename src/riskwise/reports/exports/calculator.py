"""The model as one web page, which loads nothing and sends nothing.

The model travels as data. The script that reads it is the same in every page.
"""

import base64
import hashlib
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np
from markupsafe import Markup

from riskwise.data.gaps import as_number
from riskwise.models.handover import Handover
from riskwise.models.symbolic.limits import Risk
from riskwise.models.symbolic.questions import Question
from riskwise.models.symbolic.tree import Expr, in_order
from riskwise.models.symbolic.worksheet import Worksheet
from riskwise.models.typical import has_two_values
from riskwise.reports.text import plain, printable
from riskwise.version import __version__

_MOST_TIMES = 12  # at which the risk over time is drawn


class _Choice(NamedTuple):
    value: str  # as the data spell it
    label: str
    number: float  # as the model takes it


def write(handover: Handover, options: Mapping[str, Any], path: Path) -> Iterator[str]:
    sheet = Worksheet(handover)
    over_time = list(_over_time(sheet))
    checks, asked = list(dict.fromkeys(sheet.checks)), sheet.answers.asked
    figures = [[risk.value, *risk.spread[1:]] for _, risk in over_time]
    nodes = _Nodes([*(node for own in figures for node in own), *(c.holds for c in checks)], asked)
    place = {one.name: index for index, one in enumerate(asked)}
    data = {
        "nodes": nodes.listed,
        "covariances": nodes.covariances,
        "checks": [
            {
                "role": check.role,
                "holds": nodes.places[check.holds],
                "message": printable(check.message),
                "questions": [place[name] for name in check.columns if name in place],
            }
            for check in checks
        ],
        "times": [
            {
                "time": time,
                "shown": round((time or 0) / handover.per, 9),
                "main": time == handover.horizon,
                "figures": [nodes.places[node] for node in own],
            }
            for (time, _), own in zip(over_time, figures, strict=True)
        ],
        "fromStart": not handover.model.fixed_horizons,
    }
    script, style = (_read(f"calculator.{ending}") for ending in ("js", "css"))
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"printable": printable, "plain": plain}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    page = environment.from_string(_read("calculator.html")).render(
        handover=handover,
        about=handover.model.about,
        questions=[(one, _choices(one, handover)) for one in asked],
        has_limits=bool(over_time[0][1].spread),
        data=data,
        script=Markup(script),
        style=Markup(style),
        policy=f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; "
        "base-uri 'none'; form-action 'none'",
        version=__version__,
    )
    path.write_text(page, encoding="utf-8", newline="")
    if handover.horizon is not None and handover.unit is None:
        yield "The model does not know its unit of time. Fit it with --time-unit, to show one."
    yield from handover.notes


def _over_time(sheet: Worksheet) -> Iterator[tuple[float | None, Risk]]:
    """At the model's own horizons, or at round times up to the one that was asked for."""
    handover = sheet.handover
    if handover.horizon is None or handover.model.fixed_horizons:
        horizons: Sequence[float | None] = [*sorted(handover.model.fixed_horizons)] or [None]
        yield from ((horizon, sheet.risk(horizon)) for horizon in horizons)
        return
    shown = handover.horizon / handover.per
    decade = 10.0 ** math.floor(math.log10(shown / _MOST_TIMES))
    step = next(decade * k for k in (1, 2, 5, 10) if shown <= _MOST_TIMES * decade * k)
    earlier = (handover.per * step * np.arange(1, math.ceil(shown / step - 0.25))).round(10)
    times = [*earlier.tolist(), handover.horizon]
    risk = sheet.risk(handover.horizon, times)
    yield from ((time, risk) for time in times)


def _choices(one: Question, handover: Handover) -> list[_Choice]:
    """None for a number that is typed."""
    labels = handover.labels
    if one.levels:
        own = [(level, labels.level(one.name, level)) for level in one.levels]
        if one.name in handover.model.inputs.each:  # their levels are words joined for a program
            own = [(level, label.replace("_", " ").capitalize()) for level, label in own]
        own += [("(other)", "Any other")] * one.open
        return [_Choice(*pair, place) for place, pair in enumerate(own)]
    if one.kind == "yes/no":
        return [_Choice("0", "No", 0), _Choice("1", "Yes", 1)]
    coded = [(c, label, as_number(c)) for c, label in labels.levels.get(one.name, {}).items()]
    choices = [_Choice(code, label, number) for code, label, number in coded if number is not None]
    low, high = one.range
    if not (math.isfinite(high - low) and low % 1 == high % 1 == 0):
        return []
    numbers = {choice.number for choice in choices}
    if high - low < len(choices) and numbers.issuperset(range(int(low), int(high) + 1)):
        return [choice for choice in choices if low <= choice.number <= high]
    return [_Choice(f"{x:g}", f"{x:g}", x) for x in one.range] * has_two_values(handover.model, one)


class _Nodes:
    """The tree as a list in which each node names earlier ones, and nothing stands twice."""

    def __init__(self, roots: Iterable[Expr], asked: Sequence[Question]) -> None:
        self.listed: list[list[Any]] = []
        self.covariances: list[list[list[float]]] = []
        self.places: dict[Expr, int] = {}
        self._asked = {one.name: place for place, one in enumerate(asked)}
        self._blocks: dict[int, int] = {}
        known: dict[Any, int] = {}
        for node in in_order(roots):
            if node.op == "held":
                self.places[node] = self.places[node.args[0]]
                continue
            entry = self._entry(node)
            key = node if node.op == "estimate" else tuple(entry)  # each has noise of its own
            self.places[node] = known.setdefault(key, len(self.listed))
            if self.places[node] == len(self.listed):
                self.listed.append(entry)

    def _entry(self, node: Expr) -> list[Any]:
        match node.op:
            case "number":
                return ["number", float(np.clip(node.value, -1e300, 1e300))]
            case "input" | "blank" | "unit":
                return [node.op, self._asked[node.value.name]]
            case "estimate":
                value, covariance, first, loads, noise = node.value
                if self._blocks.setdefault(id(covariance), len(self._blocks)) == len(
                    self.covariances
                ):
                    rows = (row[: k + 1] for k, row in enumerate(covariance.tolist()))
                    self.covariances.append([*map(_short, rows)])
                block = self._blocks[id(covariance)]
                return ["estimate", value, *_short([noise]), block, int(first), _short(loads)]
        return ["==" if node.op == "is" else node.op, *(self.places[part] for part in node.args)]


def _short(values: Iterable[float]) -> list[float]:
    return [float(f"{value:.12g}") for value in values]


def _read(name: str) -> str:
    return (resources.files(__package__) / "templates" / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
