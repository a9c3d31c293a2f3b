"""`demo`: the main job, on a real cohort that ships with the package."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from riskwise.commands import evaluate
from riskwise.commands.options.output import OutputOptions
from riskwise.reports.document import Document, Paragraph
from riskwise.runtime.files import check_output
from riskwise.runtime.provenance import Call, spelt, stamp

COHORT = Path(__file__).parent / "demo_data" / "gbsg.csv"
CODEBOOK = COHORT.with_name("codebook.csv")
REPORT = "riskwise-demo.html"
_INTRODUCTION = (
    "The data are from 686 women in the German Breast Cancer Study Group's trial. `basic` predicts "
    "recurrence or death within 5 years from tumour size, grade and nodes; `pgr` adds progesterone "
    "receptor. Both were fitted in Rotterdam (McLernon et al. 2023)."
)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Demonstration(evaluate.Evaluation):
    """An evaluation that also says how to repeat it."""

    def summary(self) -> Document:
        assert self.call is not None
        summary = super().summary()
        ending = [
            Paragraph(_INTRODUCTION, "note"),
            Paragraph(f"The report is in {self.call.options['report']}. This does the same:"),
            Paragraph(str(self.call), "code"),
        ]
        return replace(summary, blocks=[*summary.blocks, *ending])


def run(output: OutputOptions) -> Demonstration:
    options: Any = {
        "risk": ("basic", "pgr"),
        "event": "event",
        "time": "years",
        "time_unit": "years",
        "horizon": 5,
        "threshold": ("23%", "50%"),
        "codebook": CODEBOOK,
        "report": REPORT,
        **output,
    }
    result = evaluate.run(COHORT, options)
    shown = {name: spelt(v) if isinstance(v, PathLike) else v for name, v in options.items()}
    call = Call(
        "evaluate", (str(COHORT),), shown, {path: stamp(path) for path in (COHORT, CODEBOOK)}
    )
    demonstration = Demonstration(
        study=result.study, rows=result.rows, notes=result.notes, call=call
    )
    if "report" not in output:
        check_output("The report", REPORT, ())
        demonstration.report(REPORT)
    return demonstration
