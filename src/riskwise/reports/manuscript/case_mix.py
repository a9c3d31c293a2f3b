"""The table of case mix: a saved model's development data beside these people."""

import math
from collections.abc import Iterator, Sequence

from riskwise.data.codebook import Labels
from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.reports.document import Table
from riskwise.reports.numbers import ABSENT, decimal, people, percent, with_interval
from riskwise.rows import Row, select
from riskwise.validation import case_mix
from riskwise.validation.case_mix import DEVELOPMENT, LINEAR_PREDICTOR, VALIDATION

_LABELS = {"expected_auc": "AUC expected from case mix", "auc": "AUC observed"}
_DIFFERENCES = (
    "The standardised difference is validation less development, in pooled standard deviations "
    "(Austin 2009); beyond about 0.1 either way, the populations differ noticeably. The "
    f"development figures are rounded, and no level of under {FEWEST_PEOPLE} people is given."
)
_READING = (
    "The expected AUC is what the model would reach if its risks were right (Vergouwe et al. 2010; "
    "van Klaveren et al. 2016). It falls as the linear predictor's SD does, through no fault of "
    "the model. An observed AUC well below it says that the model's effects do not hold here."
)
_FROM_RISKS = (
    "The linear predictor is taken from the risks: their log odds, or their log cumulative hazard "
    "at the last horizon."
)


def table(model: str | None, rows: Sequence[Row], noun: str, labels: Labels) -> Table:
    """With one column, for a model that keeps no summary of its development data."""
    sides = [side for side in (DEVELOPMENT, VALIDATION) if select(rows, variant=side)]
    compared = DEVELOPMENT in sides
    header = ["", *(side.capitalize() for side in sides), *["Standardised difference"] * compared]
    lines = [[*line, ""][: len(header)] for line in _lines(rows, sides, noun, labels)]
    notes = [_DIFFERENCES if compared else "The model keeps no summary of its development data."]
    if {row.variant for row in select(rows, term=LINEAR_PREDICTOR)} == {VALIDATION}:
        notes.append(_FROM_RISKS)
    return Table(
        f"Case mix for {model or 'the saved model'}", header, lines, " ".join([*notes, _READING])
    )


def _lines(
    rows: Sequence[Row], sides: Sequence[str], noun: str, labels: Labels
) -> Iterator[list[str]]:
    found = {(row.measure, row.term, row.variant, row.horizon): row for row in rows}

    def cell(term: str, side: str) -> str:
        mean, sd, share = (
            found.get((measure, term, side, None))
            for measure in (case_mix.MEAN, case_mix.SD, case_mix.SHARE)
        )
        if mean and sd:
            digits = max(1 - math.floor(math.log10(sd.estimate)), 0) if sd.estimate > 1e-9 else 2
            return f"{decimal(mean.estimate, digits)} ({decimal(sd.estimate, digits)})"
        return percent(share.estimate, 0) if share else ABSENT

    yield [noun.capitalize(), *(people(r.estimate) for r in select(rows, measure=case_mix.SIZE))]
    for term in dict.fromkeys(row.term for row in rows if row.term):
        size = found.get((case_mix.DIFFERENCE, term, None, None))
        is_number = (case_mix.MEAN, term, VALIDATION, None) in found
        name = labels.titled(term) if is_number else labels.category(*term.partition("=")[::2])
        name = "Linear predictor" if term == LINEAR_PREDICTOR else name
        yield [
            name + ", mean (SD)" * is_number,
            *(cell(term, side) for side in sides),
            decimal(size.estimate, 2, signed=True) if size else "",
        ]
    for horizon, measure in dict.fromkeys(
        (row.horizon, row.measure) for row in rows if row.measure in _LABELS
    ):
        at = "" if horizon is None else f" at {horizon:g}"
        variants = (None if side == VALIDATION else side for side in sides)
        cells = (with_interval(found.get((measure, None, one, horizon))) for one in variants)
        yield [_LABELS[measure] + at, *cells]
