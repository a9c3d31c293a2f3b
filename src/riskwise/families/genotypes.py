"""Genotypes as people write them."""

import re
from dataclasses import dataclass

import numpy as np

from riskwise.data.column import folded
from riskwise.data.table import Table
from riskwise.errors import DataError
from riskwise.inference.arrays import Bools, Floats

_UNKNOWN, _CARRIER, _NONCARRIER = (1, 1, 1), (0, 1, 1), (1, 0, 0)
_WORDS = {
    **dict.fromkeys(("carrier", "yes", "true", "positive"), _CARRIER),
    **dict.fromkeys(("non-carrier", "noncarrier", "no", "false", "negative"), _NONCARRIER),
    **dict.fromkeys(("unknown", "untested", "./."), _UNKNOWN),
}
_ADVICE = "Write 0, 1 or 2 copies, yes or no, or two alleles as WT/MUT or as A/G with --variant G"


@dataclass(frozen=True)
class Gene:
    """How a table gives one gene. It is learnt at the fit, and kept for prediction."""

    columns: tuple[str, ...]  # none, one of genotypes, or two of alleles
    alleles: tuple[str, str]  # the normal and the variant
    marks_carriers: bool  # a 1 means one copy or two

    def possible(self, table: Table) -> Floats:
        """For each row, 1 at each number of variant copies that it may have, and otherwise 0."""
        if not self.columns:
            return np.ones((len(table), 3))
        if len(self.columns) == 2:
            first, second = (self._copies(table, name) for name in self.columns)
            half = np.isnan(first) != np.isnan(second)
            table.refuse(self.columns[0], half, "is half of a genotype. Give both alleles or none")
            copies = (first + second)[:, None]
            return (np.isnan(copies) | (copies == np.arange(3))).astype(np.float64)
        (name,) = self.columns
        codes, levels = table.categories(name)
        meanings = [*map(self._meaning, levels), _UNKNOWN]
        unread = np.array([meaning is None for meaning in meanings])
        table.refuse(name, unread[codes], f"is not a genotype. {_ADVICE}")
        return np.array(meanings, np.float64)[codes]

    def _meaning(self, text: str) -> tuple[int, ...] | None:
        if folded(text) in _WORDS:
            return _WORDS[folded(text)]
        if text == "1" and self.marks_carriers:
            return _CARRIER
        pair = _pair(text)
        if text in ("0", "1", "2"):
            copies = int(text)
        elif len(pair) == 2 and set(pair) <= set(self.alleles):
            copies = pair.count(self.alleles[1])
        else:
            return None
        return tuple(int(copies == each) for each in range(3))

    def _copies(self, table: Table, name: str) -> Floats:
        codes, levels = table.categories(name)
        known = {"0": np.nan, self.alleles[0]: 0.0, self.alleles[1]: 1.0}
        copies = np.array([*(known.get(_allele(level), -1) for level in levels), np.nan])[codes]
        problem = f"is neither {' nor '.join(self.alleles)}. Name the risk allele with --variant"
        table.refuse(name, copies < 0, problem)
        return copies


def learn_gene(
    table: Table, columns: tuple[str, ...], variant: str | None, *, dominant: bool = True
) -> Gene:
    if len(columns) > 2:
        raise DataError("--genotype takes one column of genotypes, or two columns of alleles.")
    levels = [level for name in columns for level in table.categories(name).levels]
    alleles = ("WT", "MUT")
    if variant is not None:
        variant = _allele(str(variant))
        if len(columns) == 2:
            seen = {_allele(level) for level in levels} - {"0"}
        else:
            seen = {each for text in levels if folded(text) not in _WORDS for each in _pair(text)}
        if variant not in seen or len(seen) != 2:
            raise DataError(
                f"--variant {variant} must be one of two alleles in --genotype, which has: "
                f"{', '.join(sorted(seen)) or 'none'}."
            )
        alleles = (seen - {variant}).pop(), variant
    return Gene(columns, alleles, marks_carriers=dominant and "2" not in levels)


def is_typed(possible: Floats) -> Bools:
    return possible.min(axis=1) == 0


def _pair(text: str) -> list[str]:
    """The alleles of `gen1 WT/MUT`, `0|1` or `AG`."""
    last = text.split()[-1]
    parts = list(last) if len(last) == 2 else re.split(r"[/|]", last)
    return [_allele(part) for part in parts] if len(parts) == 2 else []


def _allele(text: str) -> str:
    """Case tells only single letters apart, as in Aa."""
    return text.upper() if len(text) > 1 else text
