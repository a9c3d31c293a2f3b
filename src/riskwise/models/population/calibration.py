"""A registry model: relative risks, with a baseline that gives the population's incidence."""

from dataclasses import dataclass, replace

import numpy as np

from riskwise.data.cohort import Cohort, CohortSpec, read_cohort
from riskwise.data.follow_up import ages_in_years
from riskwise.data.sample import CompleteRows, read_sample
from riskwise.data.specs import OutcomeSpec
from riskwise.data.table import Table
from riskwise.errors import DataError, Undefined, naming
from riskwise.inference.arrays import Floats, Ints, quadratic
from riskwise.inference.intervals import Z
from riskwise.inference.links import expit
from riskwise.inference.policy import Known, Statistic, as_row
from riskwise.models.kinds.registry import RegistryModel
from riskwise.models.population import baseline as baselines
from riskwise.models.population.baseline import BandedHazard, midpoints
from riskwise.models.population.relative_risks import RelativeRisks
from riskwise.models.population.specs import RegistrySpec
from riskwise.models.published.rates import Bands, read_attributable_risks, read_rates
from riskwise.models.scope import Scope
from riskwise.outcomes.events import CAUSE
from riskwise.rows import Row
from riskwise.solvers.conditional import set_scores
from riskwise.solvers.logistic import fit_logistic
from riskwise.specs import flag, listed

_FEWEST_CASES = 10  # in an age group


@dataclass(frozen=True, eq=False)
class Calibrated:
    """A baseline, with the sample's rows as a picture of the population at the first age asked."""

    baseline: BandedHazard
    people: Table | None = None
    weight: Floats | None = None
    rows: tuple[Row, ...] = ()
    notes: tuple[str, ...] = ()


def build(spec: RegistrySpec, relative: RelativeRisks) -> tuple[RegistryModel, Calibrated]:
    with naming("--incidence"):
        incidence = read_rates(spec.incidence)
    with naming("--coefficients"):
        ages = _cut(incidence.ages, relative.changes, *relative.limits[[0, -1]])
    with naming("--mortality"):
        mortality = read_rates(spec.mortality)
        ages = _cut(ages, mortality.ages, *mortality.ages[[0, -1]])
    calibrate = {"attributable_risk": _by_shares, "reference": _by_reference}
    with naming(flag(spec.baseline)):  # in each band of `ages`, no rate or relative risk changes
        found = calibrate.get(spec.baseline, _by_cases)(spec, relative, incidence, ages)
    ages = found.baseline.ages
    model = RegistryModel(
        clock="age",
        scope=Scope(time_unit="years", late_entry=True, follow_up=float(ages[-1])),
        relative=relative,
        ages=ages,
        baseline=found.baseline.hazard,
        mortality=mortality.at(midpoints(ages)),
        slopes=found.baseline.slopes,
        noise=found.baseline.noise,
    )
    return model, found


def _by_shares(
    spec: RegistrySpec, relative: RelativeRisks, incidence: Bands, ages: Floats
) -> Calibrated:
    shares = read_attributable_risks(spec.attributable_risk)
    ages = _cut(ages, shares.ages, *shares.ages[[0, -1]])
    rates, share = incidence.at(midpoints(ages)), shares.at(midpoints(ages))
    return Calibrated(baselines.from_attributable_risk(ages, rates, share, len(relative.terms)))


def _cut(ages: Floats, more: Floats, first: float, last: float) -> Floats:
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
    spec: RegistrySpec, relative: RelativeRisks, incidence: Bands, ages: Floats
) -> Calibrated:
    sample = read_sample(spec.reference, spec.sampling, relative.columns)
    predictors = relative.predictors(sample.table)
    start = ages[0] if spec.from_age is None else spec.from_age
    # The sample thins from the incidence's first age, even if the other tables start later.
    thinned = _cut(incidence.ages, np.union1d(relative.changes, ages), 0, ages[-1])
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
    baseline = BandedHazard(*(part[first:] for part in whole))
    weight = sample.design.weight * np.exp(-hazard)
    return Calibrated(baseline, sample.table, weight, notes=_notes("--reference", sample))


def _by_cases(
    spec: RegistrySpec, relative: RelativeRisks, incidence: Bands, ages: Floats
) -> Calibrated:
    given = np.array(spec.age_cut, dtype=float)
    for age in given[~((given > ages[0]) & (given < ages[-1]))]:
        raise DataError(f"--age-cut {age:g} is not within ages {ages[0]:g} to {ages[-1]:g}.")
    groups = _cut(ages[[0, -1]], np.union1d(relative.limits, given), 0, ages[-1])
    column = relative.age if spec.age is None else spec.age
    if column is None and groups.size > 2:
        raise DataError(f"The cases are split at age {groups[1]:g}, so name their ages with --age.")
    columns, study = (*relative.columns, *listed(column)), None
    if spec.case is None:
        sample = read_sample(spec.cases, spec.sampling, columns)
        cases = np.arange(len(sample.table))
    else:
        reading = CohortSpec(outcome=OutcomeSpec(event=spec.case), sampling=spec.sampling)
        study = read_cohort(spec.case_control, reading, columns)
        sample = CompleteRows(study.table, study.design, study.notes)
        cases = np.flatnonzero(study.events.status == CAUSE)
    age = np.full(len(sample.table), ages[0])
    if column is not None:
        # Someone a little beyond the tables' ages stands for the nearest group.
        age = ages_in_years(sample.table, column, whole_years=False).clip(ages[0], ages[-1] - 1e-6)
    group = np.searchsorted(groups, age, side="right") - 1
    design = sample.design.take(cases)
    counts = np.bincount(group[cases], design.sampled, groups.size - 1)
    for each in np.flatnonzero(counts < _FEWEST_CASES):
        raise DataError(
            f"Only {counts[each]:g} cases are aged {groups[each]:g} to {groups[each + 1]:g}, and "
            f"an attributable risk needs {_FEWEST_CASES}. Use wider age groups."
        )

    x, people = relative.predictors(sample.table)(age), sample.table.take(cases)
    shared = None
    if study is not None and relative.covariance is not None:
        shared = _scores(study, x, x @ relative.coefficients, group)[cases], relative.covariance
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
        study=shared,
    )
    described = group[cases] == np.searchsorted(groups[1:-1], spec.from_age or 0, "right")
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
            return set_scores(x / scale, case, sets, weight)[sets] * scale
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
    shares: BandedHazard, edges: Floats, covariance: Floats | None
) -> tuple[Row, ...]:
    """Limits are symmetric in log(1 - attributable risk)."""
    rows = []
    for first, last, band in zip(
        edges, edges[1:], np.searchsorted(shares.ages, edges), strict=False
    ):
        left, keys = (
            float(shares.hazard[band]),
            {"group": f"{first:g} to {last:g}", "at": float(first)},
        )
        found = Statistic("attributable_risk", keys, 1 - left, method="log-complement")
        if covariance is not None:
            noise = shares.noise[band]
            se = float(np.sqrt(quadratic(shares.slopes[[band]], covariance)[0] + noise @ noise))
            lower, upper = (1 - left * np.exp([Z * se, -Z * se])).tolist()
            found = replace(found, se=Known(left * se), bounds=Known((lower, upper)))
        rows.append(as_row(found))
    return tuple(rows)


def _notes(name: str, sample: CompleteRows) -> tuple[str, ...]:
    return tuple(f"{name}: {note}" for note in sample.notes)
