"""What is expected of a study that has yet to be run."""

from typing import Annotated

from riskwise.commands.options.output import OutputOptions
from riskwise.specs import Many, Probability


class SampleSizeOptions(OutputOptions, total=False):
    prevalence: Annotated[Probability, "The share with the outcome (by --horizon, if given)."]
    rate: Annotated[float, "Events per unit of person-time, in place of --prevalence."]
    horizon: Annotated[float, "The time at which risk is predicted, for a time-to-event outcome."]
    auc: Annotated[float, "The AUC (C statistic) that you expect."]

    parameters: Annotated[int, "develop: the number of candidate predictor parameters."]
    r_squared: Annotated[float, "develop: the Cox-Snell R² that you expect."]
    nagelkerke: Annotated[float, "develop: the Nagelkerke R² that you expect."]
    follow_up: Annotated[float, "develop: the mean follow-up, in the units of --horizon."]
    shrinkage: Annotated[float, "develop: the least shrinkage factor to accept (default 0.9)."]
    margin: Annotated[Probability, "develop: the margin of error in overall risk (default 0.05)."]

    censoring_rate: Annotated[float, "validate: the rate of censoring before --horizon; may be 0."]
    logit_mean: Annotated[float, "validate: the mean of logit(risk), if that is normal."]
    logit_sd: Annotated[float, "validate: the standard deviation of logit(risk)."]
    beta: Annotated[Many[float], "validate: the two shapes of a beta distribution of risk."]
    threshold: Annotated[Probability, "validate: also plan for net benefit at this threshold."]
    sensitivity: Annotated[Probability, "validate: the sensitivity expected at --threshold."]
    specificity: Annotated[Probability, "validate: the specificity expected at --threshold."]
    oe_width: Annotated[float, "validate: the width of the 95% interval of O/E (default 0.2)."]
    slope_width: Annotated[float, "validate: that of the calibration slope (default 0.2)."]
    auc_width: Annotated[float, "validate: that of the AUC (default 0.1)."]
    benefit_width: Annotated[float, "validate: that of standardized net benefit (default 0.2)."]
