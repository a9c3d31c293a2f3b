"""Proportional hazards for the subdistribution: risk = 1 - exp(-H₀(t) exp(xβ)).

This is Cox's likelihood with those who had a competing event at T kept in the risk set, with
weight G(t-)/G(T-), where G is the Kaplan-Meier curve of censoring. Where censoring depends on
covariates, G is the curve among people with a similar score for it. Variances come from the exact
influence of each row, which includes its part in estimating G.

Source: Fine and Gray (1999), JASA 94:496-509.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.inference.arrays import Floats, Ints
from riskwise.models.base import CASE_COHORT, SAMPLED, Fit, Fittable, Spec, labels_of
from riskwise.models.censoring_terms import TESTED, declared_covariates, detected
from riskwise.models.hazards.baseline import MOST_CELLS
from riskwise.models.hazards.cox_cause import CauseFit
from riskwise.models.hazards.proportional import ProportionalModel
from riskwise.models.hazards.subdistribution import Subdistribution
from riskwise.models.predictor import Regressors, naming_columns, regressors
from riskwise.outcomes.dropout import Dropout
from riskwise.outcomes.events import CAUSE, CENSORED
from riskwise.outcomes.timeline import COMPETING, Timeline

_BLOCK = 2048  # rows at a time, so that their influence stays in the cache


@dataclass(frozen=True, eq=False, kw_only=True)
class FineGrayModel(ProportionalModel, Fittable):
    title = "Fine-Gray subdistribution hazards"
    citation = "Fine and Gray 1999"
    needs = frozenset({"formula", "time"})
    supports = SAMPLED | CASE_COHORT | {"horizon", "ties", "censoring", "exact", "offset()"}

    @classmethod
    def fit(cls, cohort: Cohort, spec: Spec, *, quick: bool = False) -> Fit:
        time, status, design = cohort.events.time, cohort.events.status, cohort.design
        assert time is not None
        columns = regressors(spec.formula, cohort, exact=spec.exact)
        timeline = Timeline.until(float(time[status == CAUSE].max()), time, status)
        evened = not set(spec.censoring.columns) <= set(spec.formula.columns)
        dropout = _dropout(timeline, cohort, spec, columns, evened=evened)
        group = dropout.groups(timeline, design) if dropout else None
        weighted = Subdistribution(timeline, design, group, evened=evened)
        with naming_columns(columns.encoding.names):
            found = weighted.fit(columns.x, time, columns.offset, spec.options.get("ties", "efron"))
        hazard = CauseFit(cohort, columns, None, found, found).hazard(
            0 if quick else MOST_CELLS, exact=spec.exact
        )

        def model(covariance: Floats) -> FineGrayModel:
            causes = cohort.events.causes
            return cls(clock="study", causes=causes, hazards=(hazard,), covariance=covariance)

        if quick:
            return Fit(model=model(np.zeros((0, 0))))

        size, cell = columns.scale.size, hazard.baselines[0].cell_of(found.sets.times)
        covariance = design.covariance_by_blocks(weighted.influence(found, cell), _BLOCK)
        solved = np.eye(len(covariance))
        solved[:size, :size] = found.covariance / columns.scale
        covariance = solved.T @ covariance @ solved
        whole = model(covariance).without_thin_cells()
        notes = [dropout.note()] if dropout and "censoring" not in spec.options else []
        return Fit(
            model=whole,
            labels=labels_of(columns.encoding),
            coefficients=hazard.predictor.coefficients,
            covariance=covariance[:size, :size],
            ratio="subdistribution_hazard_ratio",
            notes=(*notes, *whole.withheld),
            methods=(_weights_used(dropout, group, evened=evened),),
        )

    @classmethod
    def methods(cls, spec: Spec) -> Iterator[str]:
        if "censoring" not in spec.options:
            yield TESTED


def _dropout(
    timeline: Timeline, cohort: Cohort, spec: Spec, columns: Regressors, *, evened: bool
) -> Dropout | None:
    """What censoring depends on, where that can change the fit."""
    declared, table = declared_covariates(cohort, spec), timeline.tabulate(cohort.design.weight)
    if not (table[:-1, CENSORED].any() and (evened or table[:, COMPETING].any())):
        return None
    if "censoring" not in spec.options:
        return detected(timeline, cohort, columns)
    return None if declared is None else Dropout(declared, f"`{spec.censoring.text}`")


def _weights_used(dropout: Dropout | None, group: Ints | None, *, evened: bool) -> str:
    if dropout is None or group is None:
        return "Censoring weights came from one Kaplan-Meier curve."
    everyone = " They applied to everyone at risk, stabilised by the overall curve." * evened
    return (
        f"Censoring weights came from Kaplan-Meier curves within {group.max() + 1} groups, formed "
        f"by a Cox model of censoring on {dropout.words}.{everyone}"
    )
