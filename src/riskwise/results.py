"""What the commands return, for annotations and `isinstance`.

Every `Result` has `.rows`, `.notes`, `.table()`, `.plot()`, `.report(path)`,
`.save_figures(folder)` and `.write_json(stream)`. An `Evaluation` adds `.verdict` and `.claims`, a
`Comparison` `.people()`, and a `ModelResult` `.model` and `.save(path)`. The rest is internal.
"""

from riskwise.analyses.compare import Comparison
from riskwise.analyses.enrich import Enrichment
from riskwise.analyses.equation import Equation
from riskwise.analyses.evaluate import Evaluation
from riskwise.analyses.fit import Fitted
from riskwise.analyses.predict import Prediction
from riskwise.analyses.recalibrate import Recalibration
from riskwise.analyses.reclassify import Reclassification
from riskwise.analyses.registry import Registry
from riskwise.analyses.result import ModelResult, Result
from riskwise.analyses.samplesize import SampleSize
from riskwise.measures.claims import Claim
from riskwise.models.base import Model
from riskwise.rows import Row

__all__ = [
    "Claim",
    "Comparison",
    "Enrichment",
    "Equation",
    "Evaluation",
    "Fitted",
    "Model",
    "ModelResult",
    "Prediction",
    "Recalibration",
    "Reclassification",
    "Registry",
    "Result",
    "Row",
    "SampleSize",
]
