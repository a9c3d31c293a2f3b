"""The linear predictor that every regression's model holds."""

from dataclasses import dataclass

import numpy as np

from riskwise.data.formulas.encoding import Encoding
from riskwise.data.table import Table
from riskwise.errors import Undefined
from riskwise.inference.arrays import Floats

WIDEST = 100.0  # a log hazard ratio beyond which any risk is 0 or 1, and squares still fit a float


@dataclass(frozen=True, eq=False, kw_only=True)
class Predictor:
    """η = intercept + (x - centre) @ coefficients + any offset in the formula."""

    encoding: Encoding
    centre: Floats
    coefficients: Floats
    intercept: float

    def terms(self, table: Table, *, competing: bool = False) -> tuple[Floats, Floats]:
        """x - centre, and η. Capping η changes no risk, unless it is `competing` with another."""
        x, offset = self.encoding.matrix(table), self.encoding.offset(table)
        x -= self.centre
        eta = x @ self.coefficients + (self.intercept + (0 if offset is None else offset))
        if competing and eta.max() > WIDEST:
            raise Undefined(
                f"Data row {table.row_numbers[eta.argmax()]} is so far outside the fit's range "
                f"that its hazard ratio is exp({eta.max():.3g}). Look for a missing-value code "
                f"or a wrong unit in {', '.join(map(repr, self.encoding.columns))}."
            )
        return x, np.clip(eta, -WIDEST, WIDEST)
