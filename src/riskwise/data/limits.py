"""Limits far above real use. Past one we refuse at once, before memory runs out."""

from riskwise.errors import DataError

ROWS = 200_000_000  # held at once; reading in batches has no limit
UNPACKED_BYTES = 4 * 2**30  # of a compressed file or a workbook
LINE_BYTES = 16 * 2**20
EMPTY_CELLS = 20_000_000  # in the rectangle around a sheet's cells, which its reader holds whole
CATEGORIES = 500  # of one column
TERMS = 2_000  # coefficients that are solved for together
MATRIX_CELLS = 1_000_000_000
FORMULA_LENGTH = 5_000_000
FORMULA_DEPTH = 40
KNOTS = 20
THRESHOLDS = 1_000
OLDEST = 130  # years

FEWEST_PEOPLE = 10  # behind any mean in a report or a model file, so that it describes nobody


def most_terms(columns: int) -> int:
    """Of a formula on so many columns: a wide table may have splines, but not every product."""
    return max(TERMS, 5 * columns)


def check_limit(what: str, size: int, limit: int, advice: str = "") -> None:
    if size > limit:
        raise DataError(f"{what}: {size:,} is over the limit of {limit:,}. {advice}".rstrip())
