"""Numbers as people type them: 1234.5, 1.234,5, 1 234,5, 12.5%."""

import polars as pl

from riskwise.errors import DataError

# Either a decimal or a whole number of thousands.
_EITHER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


def read_numerals(
    text: pl.Series, decimal: str | None, marks: str, first_row: int
) -> tuple[pl.Series, bool, str | None]:
    """The value of each cell that is a number, whether they were typed as percentages, and the
    decimal mark, if any cell has a point or a comma."""
    marked = text.str.ends_with("%")
    bare = text.str.strip_suffix("%").str.strip_chars_end().str.replace("−", "-", literal=True)
    mark = decimal or _decimal_mark(bare, marks, first_row)
    numbers = _read(bare, mark)
    percent = bool((marked & numbers.is_not_null()).any())
    unmarked = ~marked & (numbers != 0)
    if percent and unmarked.any():
        raise _refusal(text, unmarked, first_row, "has no % sign, though other rows have one.")
    return numbers, percent, mark if bare.str.contains("[.,]").any() else None


def _decimal_mark(text: pl.Series, marks: str, first_row: int) -> str:
    """The mark that the column's own cells prove, or failing that the rest of the file implies."""
    has_comma = text.str.contains(",", literal=True).any()
    if not has_comma and "." in marks:
        return "."
    point, comma = _read(text, ".").is_not_null(), _read(text, ",").is_not_null()
    only_point, only_comma = (point & ~comma).sum(), (comma & ~point).sum()
    if only_point or only_comma:  # cells of the rarer kind are then refused as strays
        return "." if only_point > only_comma else ","
    either = text.str.contains(_EITHER)
    used = set(text.filter(either).str.slice(-4, 1))
    if len(used) <= 1 and used <= set(marks):
        return used.pop() if used else "."
    raise _refusal(
        text, either, first_row, "may be a decimal or thousands. Pass --decimal . or --decimal ,"
    )


def _read(text: pl.Series, mark: str) -> pl.Series:
    grouping = "[, '’\u00a0\u202f]" if mark == "." else "[. '’\u00a0\u202f]"
    cell = pl.first()
    grouped = cell.str.contains(rf"^[+-]?[1-9]\d{{0,2}}({grouping}\d{{3}})+([{mark}]\d*)?$")
    digits = pl.when(grouped).then(cell.str.replace_all(grouping, "")).otherwise(cell)
    if mark == ",":
        has_point = digits.str.contains(".", literal=True)
        digits = pl.when(~has_point).then(digits.str.replace(",", ".", literal=True))
    return text.to_frame("cell").select(digits.cast(pl.Float64, strict=False)).to_series()


def _refusal(text: pl.Series, bad: pl.Series, first_row: int, problem: str) -> DataError:
    row = bad.arg_true()[0]
    return DataError(f"Column {text.name!r}, data row {first_row + row}: {text[row]!r} {problem}")
