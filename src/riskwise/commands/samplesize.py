"""`samplesize`: how many people a development or validation study needs."""

import math
from dataclasses import dataclass

from riskwise.commands.options.output import OutputOptions
from riskwise.commands.options.samplesize import SampleSizeOptions
from riskwise.commands.result import Result
from riskwise.errors import DataError
from riskwise.planning.studies import DevelopmentStudy, ValidationStudy
from riskwise.reports import samplesize as report
from riskwise.reports.document import Document
from riskwise.rows import Row
from riskwise.specs import flag

_STUDIES: dict[str, type[report.Planned]] = {
    "develop": DevelopmentStudy,
    "validate": ValidationStudy,
}


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class SampleSize(Result):
    """The size that each criterion asks for. The study needs the largest."""

    wording: report.Wording

    def summary(self) -> Document:
        return report.summary(self.wording, self.rows)

    def document(self) -> Document:
        return report.document(self.wording, self.rows)


def run(study: str, options: SampleSizeOptions) -> SampleSize:
    if study not in _STUDIES:
        raise DataError(f"The study must be 'develop' or 'validate', not {study!r}.")
    for name in options:
        if name not in {**_STUDIES[study].hints(), **OutputOptions.__annotations__}:
            raise DataError(f"{flag(name)} does not apply to `samplesize {study}`.")
    planned = _STUDIES[study].of(options, f"samplesize {study}")
    sizes = {name: math.ceil(size) for name, size in planned.sizes().items()}
    rows = tuple(
        Row(measure=measure, term=term, estimate=size * each)
        for term, size in [(None, max(sizes.values())), *sizes.items()]
        for measure, each in (("sample_size", 1.0), ("events", planned.events))
    )
    wording = report.wording(planned)
    return SampleSize(rows=rows, notes=wording.notes, wording=wording)
