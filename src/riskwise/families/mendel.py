"""Mendel's laws for one gene with two alleles. A genotype is its number of variant copies."""

import numpy as np

from riskwise.inference.arrays import Floats

COPIES = np.arange(3.0)


def offspring(father: Floats | float, mother: Floats | float) -> Floats:
    """A child's genotypes, along a last axis, from each parent's chance of passing the variant."""
    both, neither = father * mother, (1 - father) * (1 - mother)
    return np.stack([neither, father * (1 - mother) + mother * (1 - father), both], axis=-1)


# P(child's genotype), indexed by the father's, the mother's and the child's.
TRANSMISSION = offspring(COPIES[:, None] / 2, COPIES / 2)


def hardy_weinberg(frequency: float) -> Floats:
    return offspring(frequency, frequency)


def relative_genotypes(proband: Floats, shared: Floats, frequency: float) -> Floats:
    """Each relative's genotype probabilities, from the genotypes that the proband may have.

    `shared` holds the chances that the two have 0, 1 and 2 alleles identical by descent.
    """
    population = hardy_weinberg(frequency)
    known = proband * population
    known /= known.sum(axis=1, keepdims=True)
    one_allele = known @ offspring(COPIES / 2, frequency)
    return shared[:, :1] * population + shared[:, 1:2] * one_allele + shared[:, 2:] * known
