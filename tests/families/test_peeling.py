import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from riskwise.families.mendel import relative_genotypes
from riskwise.families.peeling import Loop, arrange, peel


def random_pedigree(rng, size):
    """Grown by adding a mate and child, two parents, a sibling or a stranger; then shuffled."""
    parents = [(-1, -1)]
    while len(parents) < size - 1:
        person, new = int(rng.integers(len(parents))), len(parents)
        move = rng.choice(["mate", "kin", "stranger"], p=[0.4, 0.55, 0.05])
        if move == "mate":
            parents += [(-1, -1), tuple(rng.permutation([person, new]))]
        elif move == "stranger":
            parents.append((-1, -1))
        elif parents[person][0] < 0:
            parents[person] = (new, new + 1)
            parents += [(-1, -1), (-1, -1)]
        else:
            parents.append(parents[person])
    order = rng.permutation(len(parents))
    return np.append(np.argsort(order), -1)[np.array(parents)[order]].T


def enumerated(father, mother, evidence, population):
    """The likelihood and each person's share of it by genotype, from every assignment."""
    genotypes = np.array(list(itertools.product(range(3), repeat=father.size)))
    chance = np.ones(len(genotypes))
    for person, own in enumerate(genotypes.T):
        a, b = genotypes[:, father[person]] / 2, genotypes[:, mother[person]] / 2
        inherited = np.choose(own, [(1 - a) * (1 - b), a * (1 - b) + b * (1 - a), a * b])
        chance *= evidence[person, own] * (population[own] if father[person] < 0 else inherited)
    return chance.sum(), np.array([np.bincount(own, chance) for own in genotypes.T])


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.integers(2, 9), st.floats(0.001, 0.9), st.floats(0, 0.6))
def test_peeling_equals_enumeration(seed, size, frequency, typed):
    rng = np.random.default_rng(seed)
    father, mother = random_pedigree(rng, size)
    evidence = rng.random((father.size, 3))
    known = rng.random(father.size) < typed
    evidence[known] *= np.eye(3)[rng.integers(3, size=known.sum())]
    population = np.array([(1 - frequency) ** 2, 2 * frequency * (1 - frequency), frequency**2])

    terms, posterior = peel(arrange(father, mother), evidence, population)

    likelihood, joint = enumerated(father, mother, evidence, population)
    assert np.exp(terms.sum()) == pytest.approx(likelihood, rel=1e-10, abs=0)
    if likelihood:
        assert posterior == pytest.approx(joint / likelihood, abs=1e-10)


def test_a_long_line_does_not_underflow():
    # Each generation is a child of the one before and of a stranger, and all have evidence 1e-5.
    father, mother = np.full((2, 401), -1)
    father[2::2], mother[2::2] = np.arange(0, 400, 2), np.arange(1, 400, 2)
    terms, _ = peel(arrange(father, mother), np.full((401, 3), 1e-5), np.array([0.81, 0.18, 0.01]))
    assert terms.sum() == pytest.approx(401 * np.log(1e-5))


@pytest.mark.parametrize(
    ("father", "mother"),
    [([-1, -1, 0, 0, 2], [-1, -1, 1, 1, 3]), ([0, -1], [1, -1]), ([1, 0, -1, -1], [2, 3, -1, -1])],
    ids=["siblings marry", "own father", "own grandfather"],
)
def test_loops_are_found(father, mother):
    with pytest.raises(Loop):
        arrange(np.array(father), np.array(mother))


def test_a_heterozygotes_relatives():
    f, shared = 0.1, np.array([[0, 1, 0], [0.25, 0.5, 0.25]])
    parent, sibling = relative_genotypes(np.array([[0.0, 1, 0]] * 2), shared, f)
    assert parent == pytest.approx([(1 - f) / 2, 1 / 2, f / 2])
    assert sibling == pytest.approx(
        np.array([(1 - f) * (2 - f), 2 + 2 * f * (1 - f), f + f * f]) / 4
    )
