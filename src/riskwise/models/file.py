"""The model file: readable, versioned JSON, written from and checked against a model's fields."""

import dataclasses
import hashlib
import json
import math
import os
import types
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from riskwise.errors import DataError
from riskwise.inference.arrays import Bools, Floats, Ints
from riskwise.models.base import Model
from riskwise.models.kinds import declared
from riskwise.models.upgrades import UPGRADES
from riskwise.runtime.files import replacing
from riskwise.specs import FilePath
from riskwise.version import __version__

FORMAT, VERSION = "riskwise model", max(UPGRADES) + 1

_ARRAYS = {Floats: np.float64, Ints: np.intp, Bools: np.bool_}
_INFINITE = ("inf", "-inf")  # JSON has no number for these


def save(model: Model, path: FilePath) -> None:
    content = encode(model)
    header = {"format": FORMAT, "version": VERSION, "written_by": f"riskwise {__version__}"}
    text = _layout({**header, "checksum": _checksum(content), "model": content})
    with replacing(path) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8")


def load(path: FilePath) -> Model:
    name = repr(os.fspath(path))
    try:
        saved = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise DataError(f"Cannot read the model {name}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise DataError(f"{name} is damaged, or is not a model file: it is not JSON.") from error
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise DataError(f"{name} is not a riskwise model file. Make one with `fit --save`.")
    if isinstance(saved.get("version"), int) and saved["version"] > VERSION:
        raise DataError(
            f"{name} is in a newer format (version {saved['version']}) than this riskwise reads "
            f"(version {VERSION}). Upgrade riskwise."
        )
    try:
        version, content = saved.get("version"), saved.get("model")
        if version not in range(1, VERSION + 1):
            raise ValueError("it has no valid version")
        for older in range(int(saved["version"]), VERSION):
            content = UPGRADES[older](content)
        model = decode(Model, content, "model")
        if saved.get("checksum") != _checksum(saved["model"]):
            raise ValueError("its content has changed since it was saved")
    except (ValueError, OverflowError, RecursionError) as error:
        raise DataError(f"The model file {name} is damaged: {error}.") from error
    return model


def encode(value: Any) -> Any:
    """A model, or any part of one, as JSON's own types."""
    if dataclasses.is_dataclass(value):
        kind = {"kind": value.kind} if isinstance(value, Model) else {}
        return kind | {f.name: encode(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if isinstance(value, np.ndarray | np.generic):
        if value.size == 0 and value.ndim > 1:
            return {"shape": list(value.shape)}  # which empty lists would not tell
        return value.tolist() if np.isfinite(value).all() else encode(value.tolist())
    if isinstance(value, Mapping):
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [encode(item) for item in value]
    return str(value) if isinstance(value, float) and math.isinf(value) else value


def decode(hint: Any, value: Any, place: str) -> Any:
    """The inverse of `encode`, for the type `hint`. A ValueError names the `place` at fault."""
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if hint in _ARRAYS:
        return _array(_ARRAYS[hint], value, place)
    if origin in (types.UnionType, typing.Union):
        for choice in parts:
            try:
                return decode(choice, value, place)
            except ValueError:
                continue
    elif origin is typing.Literal and value in parts:
        return value
    elif origin is tuple and isinstance(value, list):
        hints = parts[:1] * len(value) if parts[-1] is ... else parts
        if len(hints) == len(value):
            return tuple(decode(hints[i], item, f"{place}[{i}]") for i, item in enumerate(value))
    elif origin in (dict, Mapping) and isinstance(value, dict):
        return {key: decode(parts[1], item, f"{place}.{key}") for key, item in value.items()}
    elif dataclasses.is_dataclass(hint) and isinstance(value, dict):
        return _instance(hint, dict(value), place)
    elif hint is float and (type(value) in (int, float) or value in _INFINITE):
        return float(value)
    elif hint is int and type(value) is float and value.is_integer():
        return int(value)
    elif type(value) is hint:
        return value
    raise ValueError(f"{place} holds the wrong kind of value")


def _instance(cls: Any, values: dict[str, Any], place: str) -> Any:
    if issubclass(cls, Model):
        kind = str(values.pop("kind", None))
        if kind not in declared(kind):
            raise ValueError(f"{place} is of the unknown kind {kind!r}")
        cls = declared(kind)[kind]
    hints, fields = typing.get_type_hints(cls), dataclasses.fields(cls)
    for field in fields:
        required = field.default is field.default_factory is dataclasses.MISSING
        if required and field.name not in values:
            raise ValueError(f"{place}.{field.name} is missing")
    for name in sorted(values.keys() - {field.name for field in fields}):
        raise ValueError(f"{place}.{name} is not expected")
    return cls(**{name: decode(hints[name], values[name], f"{place}.{name}") for name in values})


def _array(dtype: Any, value: Any, place: str) -> Any:
    try:
        if isinstance(value, dict):
            return np.empty(0, dtype).reshape(value["shape"])
        array = np.array(value, dtype)
        if array.ndim and not np.isnan(array).any():
            return array
    except (ValueError, TypeError, KeyError, OverflowError):
        pass
    raise ValueError(f"{place} is not an array of numbers")


def _checksum(content: Any) -> str:
    """Of the values alone, so that a tool may lay the file out afresh, or write 1.0 as 1."""
    canonical = json.dumps(json.loads(json.dumps(content), parse_int=float), sort_keys=True)
    return hashlib.sha256(canonical.encode()).hexdigest()


def _layout(value: Any, margin: str = "\n") -> str:
    """Indented JSON, with each list of plain values on one line."""
    inner = margin + "  "
    if isinstance(value, dict) and value:
        lines = (f"{_layout(key)}: {_layout(item, inner)}" for key, item in value.items())
        return "{" + inner + f",{inner}".join(lines) + margin + "}"
    if isinstance(value, list) and value and isinstance(value[0], dict | list):
        return "[" + inner + f",{inner}".join(_layout(item, inner) for item in value) + margin + "]"
    return json.dumps(value, ensure_ascii=False, allow_nan=False)
