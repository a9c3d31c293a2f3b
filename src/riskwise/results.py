"""What the commands return, for annotations and `isinstance`.

Every `Result` has `.rows`, `.notes`, `.table()`, `.plot()`, `.report(path)`,
`.save_figures(folder)` and `.write_json(stream)`. An `Evaluation` adds `.verdict` and `.claims`, a
`Comparison` `.people()`, and a `ModelResult` `.model` and `.save(path)`. A `Developed`
has all of those. The rest is internal.
"""

from riskwise.commands.compare import Comparison
from riskwise.commands.develop import Developed
from riskwise.commands.enrich import Enrichment
from riskwise.commands.equation import Equation
from riskwise.commands.evaluate import Evaluation
from riskwise.commands.export import Export
from riskwise.commands.fit import Fitted
from riskwise.commands.predict import Prediction
from riskwise.commands.published import Catalogue, Published
from riskwise.commands.recalibrate import Recalibration
from riskwise.commands.reclassify import Reclassification
from riskwise.commands.registry import Registry
from riskwise.commands.result import ModelResult, Result
from riskwise.commands.samplesize import SampleSize
from riskwise.models.base import Model
from riskwise.rows import Row
from riskwise.validation.claims import Claim

__all__ = [
    "Catalogue",
    "Claim",
    "Comparison",
    "Developed",
    "Enrichment",
    "Equation",
    "Evaluation",
    "Export",
    "Fitted",
    "Model",
    "ModelResult",
    "Prediction",
    "Published",
    "Recalibration",
    "Reclassification",
    "Registry",
    "Result",
    "Row",
    "SampleSize",
]
