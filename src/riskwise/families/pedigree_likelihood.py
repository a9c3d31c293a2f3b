"""The likelihood of pedigrees under one gene with Weibull penetrance.

The parameters are logit(allele frequency), then for non-carriers and for carriers a and log(k),
where the cumulative hazard is H(t) = exp(a) (t/50)^k.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskwise.families.mendel import COPIES, hardy_weinberg
from riskwise.families.pedigree import Pedigrees
from riskwise.families.peeling import peel
from riskwise.inference.arrays import Floats, Ints
from riskwise.inference.links import expit

REFERENCE_AGE = 50.0


def cumulative_hazards(parameters: Floats, age: Floats) -> Floats:
    """People × (non-carrier, carrier)."""
    level, log_shape = parameters[1:].reshape(2, 2).T
    return np.exp(level) * (age[:, None] / REFERENCE_AGE) ** np.exp(log_shape)


@dataclass(frozen=True, eq=False)
class Likelihood:
    people: Pedigrees
    recessive: bool

    @cached_property
    def groups(self) -> Floats:
        """Genotypes × (non-carrier, carrier)."""
        return np.eye(2)[[0, int(not self.recessive), 1]]

    @cached_property
    def _log_age(self) -> Floats:
        return np.log(np.where(self.people.age > 0, self.people.age / REFERENCE_AGE, 1))[:, None]

    def corrected(
        self, parameters: Floats, probands: Ints, *, by_genotype: bool
    ) -> tuple[float, Floats]:
        """log P(families | the probands' phenotypes, and perhaps genotypes), and its gradient."""
        people, frequency = self.people, float(expit(parameters[0]))
        population = hardy_weinberg(frequency)
        evidence, scale, slopes = self._phenotypes(parameters)
        terms, posterior = peel(people.tree, evidence * people.genotypes, population)

        alone = evidence[probands] * population * (people.genotypes[probands] if by_genotype else 1)
        chance = alone.sum(axis=1)
        alone /= chance[:, None]
        value = terms.sum() + scale.sum() - (np.log(chance) + scale[probands]).sum()

        # The gradient is the complete data's, averaged over the unseen genotypes (Fisher).
        founders = posterior[people.tree.founder].sum(axis=0) - alone.sum(axis=0)
        posterior[probands] -= alone
        penetrance = np.einsum("ig,pig->gp", posterior @ self.groups, slopes).ravel()
        return float(value), np.append(founders @ (COPIES - 2 * frequency), penetrance)

    def log_odds(self, parameters: Floats) -> Floats:
        """Of each person's being a carrier: given everything, and without their own phenotype."""
        evidence, _, _ = self._phenotypes(parameters)
        population = hardy_weinberg(float(expit(parameters[0])))
        _, posterior = peel(self.people.tree, evidence * self.people.genotypes, population)
        with np.errstate(divide="ignore"):
            return np.diff(np.log([posterior, posterior / evidence] @ self.groups))[..., 0]

    def _phenotypes(self, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        """P(phenotype | genotype) over exp(scale), that scale, and its log's slopes in a, log k."""
        level, log_shape = parameters[1:].reshape(2, 2).T
        affected, growth = self.people.affected[:, None], np.exp(log_shape) * self._log_age
        hazard = np.exp(level + growth) * (self.people.age[:, None] > 0)
        log_onset = level + growth + log_shape - self._log_age - np.log(REFERENCE_AGE)
        logs = affected * log_onset - hazard
        scale = np.maximum(*logs.T)
        evidence = np.exp(np.maximum(logs - scale[:, None], -100)) @ self.groups.T
        residual = affected - hazard
        return evidence, scale, np.stack([residual, residual * growth + affected])
