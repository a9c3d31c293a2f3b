"""How the data were read: a table for a report, and a paragraph for a summary."""

from collections.abc import Iterator, Sequence

from riskwise.data.meanings import Meaning
from riskwise.reports.document import Paragraph, Table
from riskwise.words import first_few

_KINDS = {
    "outcome": "Outcome",
    "number": "Number",
    "percent": "Percentage",
    "yes/no": "Yes or No",
    "date": "Date",
    "category": "Category",
    "groups": "Groups",
    "identifier": "Identifier",
}
_CODINGS = {"percent": "45% is 0.45", "yes/no": "Yes is 1, No is 0"}
_MOST_LEVELS, _MOST_NAMES = 12, 8


def table(meanings: Sequence[Meaning], where: str = "") -> Table:
    return Table(
        f"How the columns were read{where}",
        ["Column", "Read as", "Coding", "Gaps"],
        [[one.name, _KINDS[one.kind], _coding(one), _gaps(one)] for one in meanings],
        note="Gaps are counted in all the rows that were read.",
        label_columns=3,
    )


def paragraph(meanings: Sequence[Meaning]) -> Paragraph:
    return Paragraph(" ".join(_sentences(meanings)))


def _sentences(meanings: Sequence[Meaning]) -> Iterator[str]:
    for one in meanings:
        if one.kind == "outcome":
            yield f"Outcome {one.name}: {_coding(one)}."
    titles = {
        "number": "Numbers",
        "percent": "Percentages, as fractions",
        "yes/no": "Yes (1) or No (0)",
        "date": "Dates",
        "category": "Categories",
        "groups": "Groups",
    }
    for kind, title in titles.items():
        names = [
            one.name + (f" (reference {one.levels[0]})" if kind == "category" else "")
            for one in meanings
            if one.kind == kind
        ]
        if names:
            yield f"{title}: {first_few(names, _MOST_NAMES)}."
    if gaps := {one.name: f"{one.name} {_gaps(one)}" for one in meanings if one.gaps}:
        yield f"Gaps: {first_few(gaps.values(), _MOST_NAMES)}."


def _coding(one: Meaning) -> str:
    if one.kind == "outcome":
        return "; ".join(
            f"{code}{f' = {label}' if label else ''} is {_article(status)}{status} ({rows:,.0f})"
            for code, label, status, rows in one.codes
        )
    if one.kind == "category":
        return first_few([f"{one.levels[0]} (reference)", *one.levels[1:]], _MOST_LEVELS)
    return first_few(one.levels, _MOST_LEVELS) or _CODINGS.get(one.kind, "")


def _article(status: str) -> str:
    return {"event": "the ", "competing event": "a "}.get(status, "")


def _gaps(one: Meaning) -> str:
    marks = ", ".join(f"{rows:,} marked {mark}" for mark, rows in one.marks.items())
    return f"{one.gaps:,}" + (f" ({marks})" if marks else "")
