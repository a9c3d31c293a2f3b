"""One model of censoring for all the versions of a comparison's figures."""

from dataclasses import dataclass, replace
from functools import cached_property

from riskwise.commands.judging import Sample, View
from riskwise.data.cohort import Cohort
from riskwise.inference.arrays import Ints
from riskwise.outcomes.outcome import Outcome
from riskwise.validation.findings import Panel


@dataclass(frozen=True, eq=False)
class Weighting:
    """Where censoring depends on risk, it is on the risks in `basis`, whichever are being judged.

    A shuffled marker's risks would miss the dependence, and apparent ones know who was a case.
    """

    view: View
    basis: Sample

    @cached_property
    def outcome(self) -> Outcome:
        return self.view(self.basis).outcome

    def refitted(self, cohort: Cohort, rows: Ints | None = None) -> Outcome:
        """The outcome of the same people under other weights, or of these `rows` of them."""
        basis = self.basis if rows is None else self.basis.take(rows)
        return self.view(replace(basis, cohort=cohort)).outcome

    def panel(self, sample: Sample, rows: Ints | None = None) -> Panel:
        """The sample holds the people of `basis`, or else these `rows` of them."""
        outcome = self.outcome if rows is None else self.refitted(sample.cohort, rows)
        horizon = self.view.horizon
        return Panel(outcome, sample.risks[horizon], aligned=sample.aligned.get(horizon))
