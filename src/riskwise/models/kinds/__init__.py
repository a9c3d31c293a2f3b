"""The kinds of model. A file here, or among the family models, adds one by declaring its `kind`.

That is its name in `--model` and in saved models, so a released one never changes.
"""

import importlib
import pkgutil
from typing import Any

from riskwise.errors import DataError
from riskwise.models.base import DECLARED, Model
from riskwise.models.fittable import Fittable

_SEARCHED = (__name__, "riskwise.families")


def declared(sought: str = "") -> dict[str, type[Model]]:
    """The kinds by name: all of them, or at least the one `sought`, which spares the imports."""
    if sought not in DECLARED:
        homes = map(importlib.import_module, _SEARCHED)
        files = [f for h in homes for f in pkgutil.iter_modules(h.__path__, f"{h.__name__}.")]
        for file in sorted(files, key=lambda f: not f.name.endswith(sought.replace("-", "_"))):
            if sought not in DECLARED:
                importlib.import_module(file.name)
    return DECLARED


def fittable() -> dict[str, type[Fittable]]:
    """The kinds that `fit` makes."""
    return {name: kind for name, kind in sorted(declared().items()) if issubclass(kind, Fittable)}


def fittable_kind(name: str) -> type[Fittable]:
    if (kind := declared(name).get(name)) is None:
        raise DataError(f"There is no model {name!r}. Choose from: {', '.join(fittable())}.")
    if not issubclass(kind, Fittable):
        raise DataError(f"`fit` does not make {name!r} models. Choose: {', '.join(fittable())}.")
    return kind


def own_flags() -> dict[str, Any]:
    """Every kind's own flags, with their types."""
    return {name: hint for kind in fittable().values() for name, hint in kind.flags.hints().items()}
