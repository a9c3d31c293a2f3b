"""A column of risks, or a score, that was recalibrated to a population."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from riskwise.data.formulas.encoding import Encoding, learn_encoding
from riskwise.data.formulas.expression import spelt
from riskwise.data.formulas.formula import parse_formula
from riskwise.data.table import Table
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats
from riskwise.inference.links import LinkName
from riskwise.models.base import Direct
from riskwise.models.equation import Equation, Part
from riskwise.models.kinds.recalibrated import Update
from riskwise.models.predictor import Predictor
from riskwise.models.regressors import rounded_out
from riskwise.models.risks import Risks, Span

_ON_THE_SCALE = {"logit": "log({0} / (1 - {0}))", "cloglog": "log(-log(1 - {0}))"}


@dataclass(frozen=True, eq=False, kw_only=True)
class ColumnModel(Direct):
    """link(risk) = shift + slope × the score, or × link(the column's risk).

    Its formula has one term, or one for each horizon. The intervals take the column as given.
    """

    kind = "column"
    only_at = "it was recalibrated for --horizon {} only"

    link: LinkName
    encoding: Encoding
    horizons: tuple[float, ...]  # none for a binary outcome
    updates: tuple[Update, ...]
    certain: float | None  # the column's value for a risk of 100%; None for a score

    def equation(self) -> Equation:
        terms, parts = len(self.encoding.names), []
        for index, update in enumerate(self.updates):
            own = np.eye(terms + 1)[[0, 1 + index % terms]]
            predictor = Predictor(
                encoding=self.encoding,
                centre=np.zeros(terms),
                coefficients=update.slope * own[1, 1:],
                intercept=update.shift,
            )
            horizon = self.horizons[index] if self.horizons else None
            parts.append(Part(predictor, own.T @ update.covariance @ own, horizon))
        return Equation(self.link, (tuple(parts),))

    def risks(self, table: Table, span: Span, *, se: bool = True) -> Risks:
        for name in self.columns if self.certain else ():
            values = self.encoding.on_the_fits_scale(table).numbers(name)
            problem = f"is not a risk between 0 and {self.certain:g}, as the model was given"
            table.refuse(name, (values < 0) | (values.round(12) > (self.certain or 1)), problem)
        return super().risks(table, span, se=se)


def encoding_of(
    columns: Sequence[str], link: LinkName, certain: float | None, table: Table, weight: Floats
) -> Encoding:
    """Risks of 0 and 1 are moved just inside, as the link's scale has no place for them."""
    if len(set(columns)) not in (1, len(columns)):
        raise DataError("--risk names a column twice. Give one, or another for each --horizon.")

    def term(name: str) -> str:
        if certain is None:
            return spelt(name)
        risk = spelt(name) if certain == 1 else f"{spelt(name)} / {certain:g}"
        return _ON_THE_SCALE[link].format(f"min(max({risk}, 1e-15), 1 - 1e-15)")

    formula = parse_formula(" + ".join(map(term, dict.fromkeys(columns))))
    found = learn_encoding(formula, table, weight)
    return replace(found, ranges={name: rounded_out(*ends) for name, ends in found.ranges.items()})
