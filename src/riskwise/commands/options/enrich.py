"""The trial that a model would enrich."""

from typing import Annotated, Required

from riskwise.commands.options.cohort import CohortOptions
from riskwise.commands.options.judging import HorizonOptions, RiskOptions
from riskwise.commands.options.output import OutputOptions
from riskwise.specs import Many, Probability


class EnrichOptions(RiskOptions, CohortOptions, HorizonOptions, OutputOptions, total=False):
    reduction: Required[Annotated[Probability, "The relative risk reduction to detect."]]
    power: Annotated[Probability, "The trial's power (default 0.9)."]
    alpha: Annotated[Probability, "The two-sided significance level (default 0.05)."]
    screen_out: Annotated[
        Many[Probability], "The fraction excluded as lowest in risk (default 0, 0.1, ... 0.9)."
    ]
    screening_cost: Annotated[float, "The cost of screening one person."]
    patient_cost: Annotated[float, "The cost of one person in the trial."]
