"""The columns of a formula's matrix that earlier terms, the baseline or the strata already hold."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from riskwise.data.formulas.formula import Factor
from riskwise.inference.arrays import Floats, Ints

Plan = Sequence[Sequence[tuple[Factor, int]]]  # each term's factors, and the levels each skips


def redundant(plan: Plan, sizes: Mapping[Factor, int], strata: Sequence[str]) -> Iterator[bool]:
    """For each column, whether it is a sum of others in any data. `sizes` count a factor's columns.

    These are the columns that R leaves out or reports as NA. A term spans every interaction of its
    categories with its numbers. If an earlier term spans what remains without one category, that
    category loses its first level, as sex does in `age:region + age:sex`. Any other overlap costs
    the last levels, as in `er:arm`, whose four cells add up to the baseline.
    """
    spanned: dict[frozenset[Factor], list[set[str]]] = {frozenset(): [set(strata)]}
    for term in plan:
        categories = {f.name for f, _ in term if f.kind == "category"}
        numbers = frozenset(f for f, _ in term if f.kind != "category")
        earlier = spanned.setdefault(numbers, [])
        contrasted = {n for n in categories if any(categories - {n} <= one for one in earlier)}
        for cell in itertools.product(*(range(skip, sizes[f]) for f, skip in term)):
            at = {f: level for (f, _), level in zip(term, cell, strict=True) if f not in numbers}
            varying = contrasted | {f.name for f, level in at.items() if level < sizes[f] - 1}
            is_reference = any(f.name in contrasted and level == 0 for f, level in at.items())
            yield is_reference or any(varying <= one for one in earlier)
        earlier.append(categories)


def absorbed(values: Floats, stratum: Ints) -> bool:
    """Whether these vary between strata but never within one, so that the baselines hold them."""
    one = np.zeros(stratum.max() + 1)
    for rows in (slice(200), slice(None)):  # the first few settle most columns
        one[stratum[rows]] = values[rows]
        if (values[rows] != one[stratum[rows]]).any():
            return False
    return bool(values.min() < values.max())
