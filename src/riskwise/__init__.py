"""Build, validate and compare clinical risk models, with an interval on every number."""

from riskwise.commands.api import (
    compare,
    demo,
    develop,
    enrich,
    equation,
    evaluate,
    export,
    fit,
    load,
    predict,
    published,
    recalibrate,
    reclassify,
    registry,
    samplesize,
)
from riskwise.errors import DataError
from riskwise.version import __version__

__all__ = [
    "DataError",
    "__version__",
    "compare",
    "demo",
    "develop",
    "enrich",
    "equation",
    "evaluate",
    "export",
    "fit",
    "load",
    "predict",
    "published",
    "recalibrate",
    "reclassify",
    "registry",
    "samplesize",
]
