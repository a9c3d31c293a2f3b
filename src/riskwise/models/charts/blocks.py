"""Terms gathered into blocks, each of which is read along one input, given any others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from riskwise.errors import DataError
from riskwise.inference.arrays import Floats
from riskwise.models.charts.domains import Domain
from riskwise.models.charts.scores import Term
from riskwise.words import some

_REFINEMENTS = 7


class Piece(NamedTuple):
    """A term, added or taken away, with some of its inputs fixed."""

    term: Term
    sign: int = 1
    fixed: tuple[Domain, ...] = ()  # each at its middle

    @property
    def inputs(self) -> frozenset[str]:
        return self.term.inputs - {one.name for one in self.fixed}


@dataclass(frozen=True, eq=False)
class Block:
    axis: Domain
    given: tuple[Domain, ...]
    pieces: list[Piece] = field(default_factory=list)

    @property
    def inputs(self) -> frozenset[str]:
        return frozenset(one.name for one in (self.axis, *self.given))

    def at(self, values: Any, given: Sequence[Any]) -> Floats:
        """Fits × totals × the shape to which the values of the axis and the others broadcast."""
        arrays = np.broadcast_arrays(values, *given)
        at = {one.variable: x for one, x in zip((self.axis, *self.given), arrays, strict=True)}
        each = []
        for term, sign, fixed in self.pieces:
            own = at | {one.variable: np.full(arrays[0].shape, one.middle) for one in fixed}
            try:
                each.append(sign * term.at(own))
            except DataError as error:
                raise DataError(
                    "The model's formula is undefined for some values of "
                    f"{some(sorted(term.inputs))}. Give the chart a narrower --range."
                ) from error
        return np.sum(each, axis=0)

    def everywhere(self, values: Floats) -> Floats:
        """Totals × others' values × these: the fits' mean, at each value of the others' grids."""
        others = [x.reshape(-1, 1) for x in np.meshgrid(*(one.grid for one in self.given))]
        return self.at(values[None], others).mean(axis=0)

    def refined(self, most: Floats) -> "Block":
        """With a grid across whose intervals each total changes by at most so much, if it can."""
        axis = self.axis
        for _ in range(_REFINEMENTS if axis.kind == "any" else 0):
            between = axis.pieces[1::2]
            values = self.everywhere(between.ravel()).reshape(most.size, -1, *between.shape)
            coarse = (np.ptp(values, axis=3) > most[:, None, None]).any(axis=(0, 1))
            if not coarse.any():
                break
            axis = axis.finer(coarse)
        return replace(self, axis=axis)


def blocks_of(terms: Sequence[Term], domains: Mapping[str, Domain]) -> list[Block]:
    """In the order of `domains`.

    Where two numbers interact, one is given only roughly, so its own effect has its own block.
    """
    order, blocks, waiting = list(domains), list[Block](), list(map(Piece, terms))

    def numbers(names: frozenset[str]) -> frozenset[str]:
        return frozenset(name for name in names if domains[name].kind != "named")

    def suits(block: Block, names: frozenset[str]) -> bool:
        is_exact = len(numbers(block.inputs)) < 2
        return names <= block.inputs and (is_exact or block.axis.name in names)

    def as_axis(name: str) -> tuple[bool, int, int]:
        partners = {other for term in terms if name in term.inputs for other in term.inputs}
        return domains[name].kind != "named", -len(partners), domains[name].grid.size

    while waiting:
        piece = max(waiting, key=lambda one: (len(numbers(one.inputs)), len(one.inputs)))
        waiting.remove(piece)
        names = piece.inputs
        if len(numbers(names)) > 2:
            raise DataError(
                f"A chart cannot show a term in three numbers at once: {some(sorted(names))}. "
                "Export a calculator, or fix one of them with --range."
            )
        fitting = [block for block in blocks if suits(block, names)]
        if not fitting:
            axis, *given = sorted(sorted(names, key=order.index), key=as_axis, reverse=True)
            fitting = [Block(domains[axis], tuple(domains[name] for name in given))]
            blocks += fitting
        block = max(fitting, key=lambda one: one.axis.name in names)
        block.pieces.append(piece)
        if len(numbers(names)) == 2:
            rest = piece._replace(fixed=(*piece.fixed, block.axis))
            block.pieces.append(rest._replace(sign=-piece.sign))
            waiting.append(rest)
    return sorted(blocks, key=lambda block: order.index(block.axis.name))
