"""The likelihood of pedigrees without loops, by peeling (Elston and Stewart 1971).

People and matings form a tree. Each mating is summed out onto its anchor, the one member nearer the
root. All matings at one depth are done at once, whatever their family.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from riskwise.families.mendel import TRANSMISSION
from riskwise.inference.arrays import Bools, Floats, Ints

_TO_CHILD = TRANSMISSION.reshape(9, 3)
# From the nine genotypes of a couple to the father's, the mother's and a child's.
_LINKS = np.stack([np.repeat(np.eye(3), 3, axis=0), np.tile(np.eye(3), (3, 1)), _TO_CHILD])


class Loop(Exception):
    """`person` can be reached by two paths."""

    def __init__(self, person: int) -> None:
        self.person = person


class Level(NamedTuple):
    """The matings at one depth. Their children lie together, from each mating's `first`."""

    father: Ints
    mother: Ints
    anchor: Ints
    link: Floats  # from the couple's genotypes to the anchor's
    children: Ints
    mating: Ints  # of each child
    first: Ints


@dataclass(frozen=True, eq=False)
class Tree:
    founder: Bools
    roots: Ints  # one person in each connected part
    levels: tuple[Level, ...]  # from the roots outward


def arrange(father: Ints, mother: Ints) -> Tree:
    """The order of peeling, from each person's parents (-1 for both of a founder's)."""
    children = defaultdict[tuple[int, int], list[int]](list)
    for child, couple in enumerate(zip(father.tolist(), mother.tolist(), strict=True)):
        if couple[0] >= 0:
            children[couple].append(child)
    matings: list[list[tuple[int, int]]] = [[] for _ in father]
    for couple, brood in children.items():
        for person in (*couple, *brood):
            matings[person].append(couple)

    roots, reached = [], set[int]()
    by_depth = defaultdict[int, dict[tuple[int, int], int]](dict)
    for root in range(father.size):
        if root in reached:
            continue
        roots.append(root)
        reached.add(root)
        queue = [(root, (-1, -1), 0)]
        for anchor, came_by, depth in queue:
            for couple in matings[anchor]:
                if couple == came_by:
                    continue
                by_depth[depth][couple] = anchor
                others = [*couple, *children[couple]]
                others.remove(anchor)
                for person in others:
                    if person in reached:
                        raise Loop(person)
                    reached.add(person)
                    queue.append((person, couple, depth + 1))
    levels = tuple(_level(anchors, children) for anchors in by_depth.values())
    return Tree(father < 0, np.array(roots), levels)


def _level(
    anchors: dict[tuple[int, int], int], children: dict[tuple[int, int], list[int]]
) -> Level:
    father, mother = np.array(list(anchors)).T
    anchor = np.array(list(anchors.values()))
    sizes = np.array([len(children[couple]) for couple in anchors])
    return Level(
        father,
        mother,
        anchor,
        _LINKS[np.select([anchor == father, anchor == mother], [0, 1], 2)],
        np.array([child for couple in anchors for child in children[couple]]),
        np.repeat(np.arange(sizes.size), sizes),
        np.cumsum(sizes) - sizes,
    )


def peel(tree: Tree, evidence: Floats, population: Floats) -> tuple[Floats, Floats]:
    """Terms whose sum over a family is its log likelihood, and each person's genotype chances.

    `evidence` is P(what is known of each person | genotype), and `population` the founders'
    genotype frequencies. An impossible family has a term of -inf.
    """
    belief, scale = _normalised(np.where(tree.founder[:, None], evidence * population, evidence))
    terms = _log(scale)
    inward = []
    for level in reversed(tree.levels):
        father = _unless(level.father == level.anchor, belief[level.father])
        mother = _unless(level.mother == level.anchor, belief[level.mother])
        child = _unless(level.children == level.anchor[level.mating], belief[level.children])
        # Summed as logarithms, as a long line of children would underflow.
        by_child = child @ _TO_CHILD.T
        brood = np.add.reduceat(_log(by_child), level.first)
        peak = np.maximum(brood.max(axis=1), -1e300)
        couple = (father[:, :, None] * mother[:, None]).reshape(-1, 9)
        couple *= np.exp(brood - peak[:, None])
        message, scale = _normalised(np.einsum("mc,mcg->mg", couple, level.link))
        np.add.at(terms, level.anchor, _log(scale) + peak)
        np.multiply.at(belief, level.anchor, message)
        inward.append((couple, message, child, by_child))
    belief[tree.roots], scale = _normalised(belief[tree.roots])
    terms[tree.roots] += _log(scale)

    for level, (couple, message, child, by_child) in zip(tree.levels, inward[::-1], strict=True):
        anchor = belief[level.anchor]
        couple, _ = _normalised(
            couple * np.einsum("mcg,mg->mc", level.link, _over(anchor, message))
        )
        belief[level.father] = couple @ _LINKS[0]
        belief[level.mother] = couple @ _LINKS[1]
        belief[level.children] = child * (_over(couple[level.mating], by_child) @ _TO_CHILD)
        belief[level.anchor] = anchor
    return terms, belief


def _unless(is_anchor: Bools, belief: Floats) -> Floats:
    return np.where(is_anchor[:, None], 1.0, belief)


def _normalised(values: Floats) -> tuple[Floats, Floats]:
    total = values @ np.ones(values.shape[1])
    return _over(values, total[:, None]), total


def _over(top: Floats, bottom: Floats) -> Floats:
    """A quotient in which 0/0 is 0."""
    return top / np.where(bottom > 0, bottom, 1)


def _log(values: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(values)
