"""An equation file: a published model as TOML, with worked examples that are checked on loading."""

import math
import os
import tomllib
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal, get_type_hints

from riskwise.data.categories import place_of
from riskwise.data.formats.header import nearest
from riskwise.data.formulas.expression import spelt
from riskwise.data.inputs import About, Input, Inputs
from riskwise.data.specs import PLAIN_FILE, TimeUnit
from riskwise.data.table import read_table
from riskwise.errors import DataError, naming
from riskwise.inference.links import LinkName
from riskwise.models.base import Model
from riskwise.models.file import decode
from riskwise.models.kinds.published import PublishedModel
from riskwise.models.prediction import predict_risks, span_after
from riskwise.models.published import by_age
from riskwise.models.published.assembly import When, assembled, groups_of
from riskwise.models.published.equation import EquationSpec, PublishedUpdate, build
from riskwise.models.reading import file_for
from riskwise.models.risks import Span
from riskwise.specs import FilePath, listed
from riskwise.words import some

_Numbers = float | tuple[float, ...]
_Level = str | float
_ByAge = float | tuple[float, ...] | dict[str, float]

# The keys of each part of the file, with their types. A `dict` is a part with keys of its own.
_OF_A_REGRESSION: dict[str, Any] = {
    "formula": str,
    "coefficient": dict[str, float],
    "mean": dict[str, float],
    "intercept": float,
    "mean_predictor": float,
    "baseline_survival": _Numbers,
    "baseline_se": _Numbers,
    "covariance": dict[str, tuple[_Level, ...]],
    "recalibration": dict,
}
_OF_A_REGISTRY: dict[str, Any] = {
    "coefficient": dict[str, _ByAge],
    "ages": tuple[float, ...],
    **dict.fromkeys(("incidence", "mortality", "attributable_risk"), _ByAge),
}
_OF_THE_WHOLE: dict[str, Any] = {
    **get_type_hints(About),
    "model": Literal["logistic", "cox", "fine-gray", "registry"],
    "eligible": str | tuple[str, ...],
    "inputs": dict,
    "define": dict[str, str],
    "group": list,
    "example": list,
}
_OF_TIME: dict[str, Any] = {"horizon": _Numbers, "time_unit": TimeUnit}
_OF_A_RECALIBRATION: dict[str, Any] = {"shift": _Numbers, "slope": _Numbers, "scale": LinkName}
_OF_AN_EXAMPLE: dict[str, Any] = {
    "person": dict[str, _Level],
    "horizon": float,
    "risk": float,
    "tolerance": float,
    "source": str,
}
_LOOSEST = 0.0005  # of an example that states no tolerance: half of 0.1%


def read_equation(path: FilePath) -> tuple[PublishedModel, int]:
    """The model, and how many worked examples it was seen to reproduce."""
    name = repr(os.fspath(path))
    try:
        content = tomllib.loads(Path(path).expanduser().read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise DataError(f"Cannot read the equation {name}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise DataError(f"The equation {name} is not TOML in UTF-8: {error}.") from error
    with naming(f"The equation {name}"):
        model = _model(content)
        for number, example in enumerate(content.get("example", ()), start=1):
            with naming(f"Example {number}"):
                _check_example(model, _part(example, _OF_AN_EXAMPLE, "person", "risk"))
    return model, len(content.get("example", ()))


def _part(content: Any, hints: Mapping[str, Any], *needed: str) -> dict[str, Any]:
    """A table of the file, once its keys and their types are seen to be right."""
    if not isinstance(content, dict):
        raise DataError("It must be a table of keys and values.")
    for key in (key for key in content if key not in hints):
        raise DataError(f"The key {key!r} has no place here. {nearest(key, hints)}")
    for key in (key for key in needed if key not in content):
        raise DataError(f"It needs the key {key!r}.")
    try:
        return {key: decode(hints[key], value, repr(key)) for key, value in content.items()}
    except ValueError as error:
        raise DataError(f"{error}.") from error


def _model(content: dict[str, Any]) -> PublishedModel:
    by_rates = content.get("model") == "registry"
    numeric, timing = (_OF_A_REGISTRY, {"age": str}) if by_rates else (_OF_A_REGRESSION, _OF_TIME)
    whole = _part(content, _OF_THE_WHOLE | timing | numeric, "model")
    each = {name: _input(name, said) for name, said in whole.get("inputs", {}).items()}
    levels = {name: one.levels for name, one in each.items() if one.levels}
    parts = [{key: whole[key] for key in whole.keys() & {*numeric, *_OF_TIME, "model"}}]
    chosen: list[dict[str, list[str]]] = [{}]
    by: dict[str, list[str]] = {}
    for number, group in enumerate(whole.get("group", ()), start=1):
        with naming(f"Group {number}"):
            parts.append(
                _part(group, {"when": dict[str, _Level | tuple[_Level, ...]], **numeric}, "when")
            )
            chosen.append(_chosen(parts[-1].pop("when"), levels, by))

    def model(when: When) -> Model:
        own = _merged(
            [
                part
                for part, it in zip(parts, chosen, strict=True)
                if all(when[k] in it[k] for k in it)
            ]
        )
        if by_rates:
            return by_age.build(own)
        if "recalibration" in own:
            with naming("recalibration"):
                said = _part(own["recalibration"], _OF_A_RECALIBRATION, "shift", "slope")
            own["update"] = PublishedUpdate(
                listed(said["shift"]), listed(said["slope"]), said.get("scale")
            )
        return build(EquationSpec.of({**own, "levels": levels}))

    declared = Inputs(
        each=each,
        definitions=tuple(whole.get("define", {}).items()),
        eligible=listed(whole.get("eligible")),
        age=whole.get("age"),
    )
    about = About(**{key: " ".join(whole[key].split()) for key in whole.keys() & vars(About())})
    found = assembled(groups_of(by, model), declared, about)
    if each and (undeclared := found.inputs.each.keys() - each.keys()):
        raise DataError(f"It uses {some(sorted(undeclared))}, which [inputs] and [define] lack.")
    return found


def _input(name: str, content: Any) -> Input:
    with naming(f"Input {name!r}"):
        hints = get_type_hints(Input) | {
            "levels": tuple[_Level, ...],
            "converted_from": str | tuple[str, ...],
        }
        said = _part(content, hints)
        said["levels"] = tuple(map(_level, said.get("levels", ())))
        said["converted_from"] = listed(said.get("converted_from"))
        return Input(**said)


def _level(given: _Level) -> str:
    return given if isinstance(given, str) else spelt(given)


def _chosen(
    when: Mapping[str, Any], levels: Mapping[str, tuple[str, ...]], by: dict[str, list[str]]
) -> dict[str, list[str]]:
    """A group's levels of each column. They are added to `by`, with any that were declared."""
    chosen: dict[str, list[str]] = {}
    for name, given in when.items():
        known, chosen[name] = by.setdefault(name, list(levels.get(name, ()))), []
        for level in map(_level, listed(given)):
            if place_of(level, known) < 0:
                if name in levels:
                    raise DataError(f"{name!r} has no level {level!r}. It has {some(known)}.")
                known.append(level)
            chosen[name].append(known[place_of(level, known)])
        if not chosen[name]:
            raise DataError(f"It names no level of {name!r}.")
    return chosen


def _merged(parts: list[dict[str, Any]]) -> dict[str, Any]:
    """All that applies to one group. No number may be given twice, as neither would be sure."""
    merged: dict[str, Any] = {}
    for part in parts:
        for key, value in part.items():
            by_term = key in ("coefficient", "mean")
            if key in merged and (not by_term or merged[key].keys() & value.keys()):
                twice = min(merged[key].keys() & value.keys()) if by_term else key
                raise DataError(f"{twice!r} is given twice.")
            merged[key] = merged.get(key, {}) | value if by_term else value
    if not merged.get("coefficient"):
        raise DataError("There is no coefficient.")
    return merged


def _check_example(model: PublishedModel, example: Mapping[str, Any]) -> None:
    """An answer that may be unknown is left out for a gap."""
    inputs, expected = model.inputs, example["risk"]
    for name in (name for name in example["person"] if name not in inputs.names):
        raise DataError(f"{name!r} is no input. {nearest(name, inputs.names)}")
    person = {name: [value] for name, value in example["person"].items()}
    for name, one in inputs.each.items():
        if not person.keys() & {name, *one.conversions}:
            if one.unknown is None:
                raise DataError(f"The person has no {name!r}.")
            person[name] = [None]
    table = read_table(person, model.columns, file_for([model], PLAIN_FILE))
    for reason in table.ineligible:
        raise DataError(f"The person is not eligible for {reason}.")
    only = model.fixed_horizons[0] if len(model.fixed_horizons) == 1 else None
    if (horizon := example.get("horizon", only)) is None and model.clock != "none":
        raise DataError("It needs the key 'horizon'.")
    start = None if inputs.age is None else table.numbers(inputs.age)
    span = Span() if horizon is None else span_after(start, horizon, 1)
    (risk,) = predict_risks(model, table, span, se=False).value
    if not 0 <= expected <= 1:
        raise DataError(f"Its risk, {expected:g}, is not between 0 and 1. Write 12.5% as 0.125.")
    last_digit = 10.0 ** int(Decimal(repr(expected)).as_tuple().exponent)
    tolerance = example.get("tolerance", min(last_digit / 2, _LOOSEST))
    if not math.isclose(risk, expected, rel_tol=0, abs_tol=max(tolerance, 0) + 1e-15):
        raise DataError(
            f"The equation gives {risk:.10g}, and not {expected:.10g} to within {tolerance:g}. "
            "Check its coefficients, centring and units."
        )
