"""From the user's choice of sample to a registry model's baseline."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskwise.data.cohort import STACKED, Cohort, CohortSpec, read_cohort
from riskwise.data.follow_up import ages_in_years
from riskwise.data.table import Table, read_table
from riskwise.errors import DataError, Undefined
from riskwise.inference.arrays import Floats, Ints, quadratic
from riskwise.inference.intervals import Z
from riskwise.inference.links import expit
from riskwise.models.population import baseline as baselines
from riskwise.models.population.baseline import Baseline, midpoints
from riskwise.models.population.relative_risks import RelativeRisks
from riskwise.models.published.rates import Bands, read_attributable_risks
from riskwise.outcomes.events import CAUSE
from riskwise.rows import Row
from riskwise.solvers.conditional import fit_conditional
from riskwise.solvers.logistic import fit_logistic
from riskwise.specs import listed

_FEWEST_CASES = 10  # in an age group


@dataclass(frozen=True, eq=False)
class Calibrated:
    """A baseline, with the sample's rows as a picture of the population at the first age asked."""

    baseline: Baseline
    people: Table | None = None
    weight: Floats | None = None
    rows: tuple[Row, ...] = ()
    notes: tuple[str, ...] = ()


def calibrate(
    source: str, options: Mapping[str, Any], relative: RelativeRisks, incidence: Bands, ages: Floats
) -> Calibrated:
    """`ages` are the edges of bands, within the incidence's, in which nothing else changes."""
    if source == "attributable_risk":
        shares = read_attributable_risks(options[source])
        ages = cut(ages, shares.ages, *shares.ages[[0, -1]])
        middle, terms = midpoints(ages), len(relative.terms)
        return Calibrated(
            baselines.from_attributable_risk(ages, incidence.at(middle), shares.at(middle), terms)
        )
    if source == "reference":
        return _by_reference(options, relative, incidence, ages)
    return _by_cases(source, options, relative, incidence, ages)


def cut(ages: Floats, more: Floats, first: float, last: float) -> Floats:
    """The edges of both sets of bands, kept within `ages` and within `first` to `last`."""
    edges = np.union1d(ages, more)
    edges = edges[(edges >= max(first, ages[0])) & (edges <= min(last, ages[-1]))]
    if edges.size < 2:
        raise DataError(
            f"It covers ages {first:g} to {last:g}, but the other tables cover "
            f"{ages[0]:g} to {ages[-1]:g}."
        )
    return edges


def _by_reference(
    options: Mapping[str, Any], relative: RelativeRisks, incidence: Bands, ages: Floats
) -> Calibrated:
    sample = _read_sample("reference", options, relative.columns)
    predictors = relative.predictors(sample.table)
    start = options.get("from_age", ages[0])
    # The sample thins from the incidence's first age, even if the other tables start later.
    thinned = cut(incidence.ages, np.union1d(relative.changes, ages), 0, ages[-1])
    whole = baselines.from_reference(
        thinned, incidence.at(midpoints(thinned)), predictors, relative.coefficients, sample.design
    )
    years = np.diff(np.minimum(whole.ages, start))
    hazard = sum(
        dose * np.exp(predictors(age) @ relative.coefficients)
        for age, dose in zip(midpoints(whole.ages), years * whole.hazard, strict=True)
        if dose
    )
    first = np.searchsorted(whole.ages, ages[0])
    baseline = Baseline(*(part[first:] for part in whole))
    weight = sample.design.weight * np.exp(-hazard)
    return Calibrated(baseline, sample.table, weight, notes=_notes("--reference", sample))


def _by_cases(
    source: str, options: Mapping[str, Any], relative: RelativeRisks, incidence: Bands, ages: Floats
) -> Calibrated:
    given = np.array(listed(options.get("age_cut")), dtype=float)
    for age in given[~((given > ages[0]) & (given < ages[-1]))]:
        raise DataError(f"--age-cut {age:g} is not within ages {ages[0]:g} to {ages[-1]:g}.")
    groups = cut(ages[[0, -1]], np.union1d(relative.limits, given), 0, ages[-1])
    column = options.get("age", relative.age)
    if column is None and groups.size > 2:
        raise DataError(f"The cases are split at age {groups[1]:g}, so name their ages with --age.")
    sample = _read_sample(source, options, (*relative.columns, *listed(column)))
    age = np.full(len(sample.table), ages[0])
    if column is not None:
        # Someone a little beyond the tables' ages stands for the nearest group.
        age = ages_in_years(sample.table, column, whole_years=False).clip(ages[0], ages[-1] - 1e-6)
    group = np.searchsorted(groups, age, side="right") - 1
    cases = np.flatnonzero(sample.events.status == CAUSE)
    design = sample.design.take(cases)
    counts = np.bincount(group[cases], design.sampled, groups.size - 1)
    for each in np.flatnonzero(counts < _FEWEST_CASES):
        raise DataError(
            f"Only {counts[each]:g} cases are aged {groups[each]:g} to {groups[each + 1]:g}, and "
            f"an attributable risk needs {_FEWEST_CASES}. Use wider age groups."
        )

    x, people = relative.predictors(sample.table)(age), sample.table.take(cases)
    study = None
    if source == "case_control" and relative.covariance is not None:
        study = _scores(sample, x, x @ relative.coefficients, group)[cases], relative.covariance
    ages = np.union1d(ages, groups)
    band_group = np.searchsorted(groups, midpoints(ages)) - 1
    shares = baselines.from_cases(
        ages,
        relative.predictors(people),
        relative.coefficients,
        at_diagnosis=x[cases],
        case_group=group[cases],
        band_group=band_group,
        design=design,
        study=study,
    )
    described = group[cases] == np.searchsorted(groups[1:-1], options.get("from_age", 0), "right")
    return Calibrated(
        shares._replace(hazard=shares.hazard * incidence.at(midpoints(ages))),
        people,
        described * design.weight * np.exp(-x[cases] @ relative.coefficients),
        _attributable_rows(shares, groups if relative.age is None else ages, relative.covariance),
        _notes("The cases' file", sample),
    )


def _scores(study: Cohort, x: Floats, eta: Floats, age_group: Ints) -> Floats:
    """For each case, the coefficients' score that goes with that case's risk factors.

    That is the whole set's in a matched study, and otherwise the case's own, with an intercept
    fitted in each age group.
    """
    case, weight = study.events.status == CAUSE, study.design.weight
    if case.all():
        raise DataError("It has no controls. Give the whole study, or pass other cases as --cases.")
    try:
        if study.matched is not None:
            scale, sets = x.std(axis=0) + 1e-12, study.matched.set
            return fit_conditional(x / scale, case, sets, weight).scores[sets] * scale
        groups, offset = np.eye(age_group.max() + 1)[age_group], eta - eta.mean()
        intercepts = fit_logistic(groups, case, weight, offset=offset).coefficients
    except Undefined as error:
        raise DataError(
            "The relative risks cannot be estimated from this study. If they come from "
            "elsewhere, pass its cases as --cases."
        ) from error
    chance = expit(offset + intercepts[age_group])
    pull = groups.T * (weight * chance * (1 - chance))
    return (x - groups @ (pull @ x / pull.sum(axis=1, keepdims=True))) * (1 - chance)[:, None]


def _attributable_rows(
    shares: Baseline, edges: Floats, covariance: Floats | None
) -> tuple[Row, ...]:
    """Limits are symmetric in log(1 - attributable risk)."""
    rows = []
    for first, last, band in zip(
        edges, edges[1:], np.searchsorted(shares.ages, edges), strict=False
    ):
        left, spread = float(shares.hazard[band]), {}
        if covariance is not None:
            noise = shares.noise[band]
            se = float(np.sqrt(quadratic(shares.slopes[[band]], covariance)[0] + noise @ noise))
            lower, upper = (1 - left * np.exp([Z * se, -Z * se])).tolist()
            spread = {"se": left * se, "lower": lower, "upper": upper}
        keys: Any = {"group": f"{first:g} to {last:g}", "at": float(first), **spread}
        rows.append(Row(measure="attributable_risk", estimate=1 - left, **keys))
    return tuple(rows)


def _read_sample(source: str, options: Mapping[str, Any], columns: tuple[str, ...]) -> Cohort:
    sampling: Any = {k: options[k] for k in ("weight", "count", "matched_set") if k in options}
    if source == "case_control":
        return read_cohort(
            options[source], CohortSpec.of(sampling | {"event": options["case"]}), columns
        )
    # Marked as all alike, these rows get a cohort's checks of gaps and weights.
    spec = CohortSpec.of(sampling | {"event": "(in the sample)"})
    table = read_table(options[source], (*spec.sampling.columns, *columns), if_present=STACKED)
    marked = table.with_numbers("(in the sample)", np.ones(len(table)))
    return read_cohort(marked, spec, columns)


def _notes(name: str, sample: Cohort) -> tuple[str, ...]:
    return tuple(f"{name}: {note}" for note in sample.notes)
