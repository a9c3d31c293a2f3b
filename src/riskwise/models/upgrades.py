"""From each version of the model file to the next. A step takes and gives a model's JSON.

The JSON has not been checked yet, so a step passes on whatever it does not understand.
"""

from collections.abc import Callable, Iterator
from typing import Any

_IN_YEARS = ("registry", "kin-cohort", "segregation")
_WITH_EVERY_STEP = ("cox", "fine-gray", "additive", "aalen", "nonparametric", "kin-cohort")


def _to_version_2(model: Any) -> Any:
    """Add the scope, as far as the file shows it, and mark the kinds that disclose people."""
    if not isinstance(model, dict):
        return model
    model = dict(model)
    if "original" in model:
        model["original"] = _to_version_2(model["original"])
    if isinstance(model.get("fits"), list):
        model["fits"] = [_to_version_2(fit) for fit in model["fits"]]
    kinds = list(_values(model, "kind"))  # its own, and those of the models inside it
    times = [list(_values(model, key)) for key in ("followed", "ages", "oldest")]
    scope = {
        "time_unit": "years" if any(each in _IN_YEARS for each in kinds) else None,
        "late_entry": model.get("clock") == "age",
        "follow_up": max(_numbers(times), default=None),
    }
    return model | {"exact": any(each in _WITH_EVERY_STEP for each in kinds), "scope": scope}


def _values(content: Any, key: str) -> Iterator[Any]:
    """All that stands under `key`, at any depth. An encoding's keys are the user's columns."""
    if isinstance(content, dict):
        for name, value in content.items():
            if name != "encoding":
                yield from [value] if name == key else _values(value, key)
    elif isinstance(content, list) and content and isinstance(content[0], dict):
        for item in content:
            yield from _values(item, key)


def _numbers(content: Any) -> Iterator[float]:
    if isinstance(content, list):
        for item in content:
            yield from _numbers(item)
    elif isinstance(content, int | float):
        yield content


UPGRADES: dict[int, Callable[[Any], Any]] = {1: _to_version_2}  # by the version that each takes
