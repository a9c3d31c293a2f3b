"""One file for each kind of model, which defines that one subclass of `Model`.

The file's name, with hyphens for underscores, is the kind's name in `--model` and in saved models.
So a released file here is never renamed. Only the kind in use is imported.
"""

import importlib
import inspect
import pkgutil

from riskwise.errors import DataError
from riskwise.models.base import Fittable, Model

KINDS = tuple(module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__))


def class_of(kind: str) -> type[Model]:
    if kind not in KINDS:
        raise DataError(f"There is no model {kind!r}. Choose from: {', '.join(fittable())}.")
    return _defined_in(f"{__name__}.{kind.replace('-', '_')}")


def kind_of(model: type[Model]) -> str:
    return model.__module__.rpartition(".")[2].replace("_", "-")


def fittable() -> dict[str, type[Fittable]]:
    """The kinds that `fit` makes."""
    classes = {kind: class_of(kind) for kind in KINDS}
    return {kind: model for kind, model in classes.items() if issubclass(model, Fittable)}


def _defined_in(module: str) -> type[Model]:
    classes = filter(inspect.isclass, vars(importlib.import_module(module)).values())
    (model,) = (each for each in classes if each.__module__ == module and issubclass(each, Model))
    return model


def fittable_kind(name: str) -> type[Fittable]:
    kind = class_of(name)
    if not issubclass(kind, Fittable):
        raise DataError(f"`fit` does not make {name!r} models. Choose: {', '.join(fittable())}.")
    return kind


def own_flags() -> dict[str, object]:
    """Every kind's own flags, with their types."""
    return {}
