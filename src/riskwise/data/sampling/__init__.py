"""The ways in which people are sampled. Each file here adds one subclass of `Sampling`."""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
