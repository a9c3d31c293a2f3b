"""How formulas use the raw columns that are imputed."""

from collections.abc import Iterator, Sequence

import numpy as np

from riskwise.data.formulas.evaluation import evaluate
from riskwise.data.formulas.expression import Expression, Node, parts_in
from riskwise.data.formulas.formula import Formula
from riskwise.data.table import Table
from riskwise.inference.arrays import Bools


def categories_in(formulas: Sequence[Formula], table: Table, names: Sequence[str]) -> set[str]:
    """Those of `names` that hold words or labelled codes, or that a formula takes as categories."""
    declared = {f.name for one in formulas for f in one.factors if f.kind == "category"}
    declared.update(name for one in formulas for name in (*one.strata, *one.texts))
    computed = {
        name for f in formulas for x in f.factors if x.kind != "plain" for name in x.columns
    }

    def is_labelled(name: str) -> bool:
        column = table.columns[name]
        if column.kind == "text":
            return not table.is_numeric(name)
        if not column.labels or name in computed:
            return False
        return bool((np.isin(column.values, list(column.labels)) | table.gaps(name)).all())

    return {name for name in names if name in declared or is_labelled(name)}


def logged_in(formulas: Sequence[Formula]) -> set[Expression]:
    """All of which a formula takes the logarithm."""
    parts = (part for value in _arithmetic(formulas) for part in parts_in(value))
    return {p.arguments[0] for p in parts if isinstance(p, Node) and p.head.startswith("log")}


def undefined(formulas: Sequence[Formula], table: Table) -> Bools:
    """The rows for which some term has no value, as log(a - b) has none if b is the larger."""
    bad = np.zeros(len(table), np.bool_)
    for value in _arithmetic(formulas):
        bad |= ~np.isfinite(evaluate(value, table, used=False))
    return bad


def _arithmetic(formulas: Sequence[Formula]) -> Iterator[Node]:
    values = (v for one in formulas for v in (*(f.value for f in one.factors), *one.offsets))
    return (value for value in dict.fromkeys(values) if isinstance(value, Node))
