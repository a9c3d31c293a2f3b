"""How a regression is to be shrunk or its terms selected, and the record of how it was."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

from riskwise.data.formulas.formula import Formula, Term, parse_formula
from riskwise.errors import DataError
from riskwise.specs import Spec, at_least, each, positive
from riskwise.words import some

Applied = Literal["none", "ridge", "lasso", "elastic-net", "firth", "uniform"]
PATHS = ("ridge", "lasso", "elastic-net")
PENALTIES = (*PATHS, "uniform", "auto")  # those that serve every kind that can be shrunk
PANEL = 50  # columns, above which a report shows only the largest effects


def _share(name: str, value: float) -> float:
    if not 0 <= value <= 1:
        raise DataError(f"--mix is the lasso's share of the penalty, from 0 to 1, not {value:g}.")
    return float(value)


@dataclass(frozen=True, kw_only=True)
class ShrinkageSpec(Spec):
    penalty: Applied | Literal["auto"] = "none"
    strength: Annotated[float | None, positive] = None  # None to tune it
    mix: Annotated[float | None, _share] = None
    unpenalised: Annotated[tuple[str, ...], each()] = ()
    select: Literal["backward"] | None = None
    seed: Annotated[int, at_least(0)] = 0

    def __post_init__(self) -> None:
        if self.strength is not None and self.penalty not in PATHS:
            raise DataError("--strength needs --penalty ridge, lasso or elastic-net.")
        if self.mix is not None and self.penalty != "elastic-net":
            raise DataError("--mix needs --penalty elastic-net.")
        if self.unpenalised and self.penalty == "firth":
            raise DataError("Firth's penalty is on the whole model, so it takes no --unpenalised.")
        if self.unpenalised and self.is_plain:
            raise DataError("--unpenalised needs --penalty or --select.")
        if self.select and self.penalty not in ("none", "uniform", "auto"):
            raise DataError(
                f"--select cannot be used with --penalty {self.penalty}, which would not allow for "
                "the terms that were dropped. Use --penalty uniform, or select with a lasso."
            )

    @property
    def is_plain(self) -> bool:
        return self.penalty == "none" and not self.select

    @property
    def lasso_share(self) -> float:
        shares = {"lasso": 1.0, "elastic-net": 0.5 if self.mix is None else self.mix}
        return shares.get(self.penalty, 0.0)

    @property
    def is_cross_validated(self) -> bool:
        return self.penalty in PATHS and self.strength is None

    @property
    def takes_any_columns(self) -> bool:
        """Whether they may be constant, collinear, or more than there are people."""
        return self.penalty in (*PATHS, "auto") and not self.select

    def free_terms(self, formula: Formula) -> set[str]:
        """Those of the formula that `unpenalised` names, in whatever order of their factors."""
        terms = zip(formula.terms, formula.products, strict=True)
        return {name for name, term in terms if self._free and factors_of(term) in self._free}

    def refuse_unknown_terms(self, formulas: Iterable[Formula]) -> None:
        """Each of `unpenalised` must be in at least one of the formulas."""
        known = {
            factors_of(t): n for f in formulas for t, n in zip(f.products, f.terms, strict=True)
        }
        for factors, name in self._free.items():
            if factors not in known:
                raise DataError(
                    f"--unpenalised {name!r} is not a term of the formula, which has "
                    f"{some(known.values())}. Write it as it is written there."
                )

    @cached_property
    def _free(self) -> dict[frozenset[str], str]:
        parsed = map(parse_formula, self.unpenalised)
        return {factors_of(t): n for f in parsed for t, n in zip(f.products, f.terms, strict=True)}


def factors_of(term: Term) -> frozenset[str]:
    return frozenset(factor.name for factor in term)


@dataclass(frozen=True, kw_only=True)
class Shrinkage:
    """What was done to one cause's coefficients."""

    cause: str | None = None  # only where there are several
    penalty: Applied = "none"  # never "auto", but what that chose
    strength: float | None = None
    factor: float | None = None  # of uniform shrinkage
    dropped: tuple[str, ...] | None = None  # the terms that selection removed, if it ran
    # Under "auto", the people whom Riley's criteria ask for; infinite if no number would do.
    needed: float | None = None

    @property
    def allows_intervals(self) -> bool:
        return self.penalty in ("none", "firth") and self.dropped is None
