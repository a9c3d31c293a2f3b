"""The other versions of a comparison's figures: apparent, bootstrap-corrected, and for noise."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from riskwise.commands.contenders import NEW
from riskwise.commands.judging import Sample
from riskwise.commands.refits import Refits
from riskwise.commands.weighting import Weighting
from riskwise.errors import DataError
from riskwise.inference.policy import Key, Known, Statistic, as_row, settle
from riskwise.measures.catalogue import MEASURES
from riskwise.rows import Row
from riskwise.validation import reclassification
from riskwise.validation.assessment import Assessment
from riskwise.validation.comparison import APPARENT, BOOTSTRAP, NOISE, NOISE_APPARENT
from riskwise.validation.findings import Panel, Question
from riskwise.validation.plan import Plan
from riskwise.validation.questions import everything
from riskwise.validation.refitted import collect


def variants(
    main: Assessment, apparent: Sample, refits: Refits, fitted_to: Weighting, judged_on: Weighting
) -> list[Row]:
    """At the horizon of `main`. The two weightings differ only with a validation cohort."""
    question = partial(everything, main.plan)
    # Without intervals: nothing that anyone wants to know would be inside them.
    found = [
        replace(f, se=None, bounds=None, tested=False)
        for f in question(replace(fitted_to.panel(apparent), brief=True))
        if isinstance(f, Statistic)
    ]
    rows = [replace(as_row(finding), variant=APPARENT) for finding in found]
    if refits.of("bootstrap"):
        rows += _corrected(found, main.rows, question, fitted_to, refits)
    if main.plan.nri:
        rows += _of_noise(main.plan, NOISE, map(judged_on.panel, refits.held_out("noise")))
        rows += _of_noise(main.plan, NOISE_APPARENT, map(fitted_to.panel, refits.whole("noise")))
    return [replace(row, horizon=main.horizon) for row in rows]


def _corrected(
    apparent: list[Statistic],
    held_out: list[Row],
    question: Question,
    weighting: Weighting,
    refits: Refits,
) -> Iterator[Row]:
    """Less the mean optimism: how much better a refit does on its resample than on the cohort.

    A figure needs both values from most resamples (Efron and Gong 1983). It estimates what
    cross-validation does, so it takes the same standard error.
    """
    gaps: dict[Key, list[float]] = defaultdict(list)
    for (resample, rows), everyone in zip(
        refits.resamples(), refits.whole("bootstrap"), strict=True
    ):
        with suppress(DataError):  # a resample may not bear the model of censoring
            own = collect(question, [weighting.panel(resample, rows)])
            original = collect(question, [weighting.panel(everyone)])
            for key in own.keys() & original.keys():
                gaps[key].append(own[key][0] - original[key][0])
    fewest = len(refits.of("bootstrap")) / 2
    errors = {row.key: row.se for row in held_out}
    for found in apparent:
        se = errors.get(as_row(found).key)
        if se is not None and len(gaps[found.key]) > fewest and found.measure in MEASURES:
            optimism = float(np.mean(gaps[found.key]))
            corrected = replace(found, value=found.value - optimism, se=Known(se))
            (row,) = settle([corrected], weighting.outcome.freedom).rows
            yield replace(row, variant=BOOTSTRAP)


def _of_noise(plan: Plan, variant: str, panels: Iterable[Panel]) -> Iterator[Row]:
    """The mean NRI of shuffled markers, and the range of 95% of them."""
    plan = replace(plan, only=frozenset(reclassification.NRI))
    found = collect(partial(reclassification.findings, plan), panels)
    for (measure, *keys), values in found.items():
        if measure in reclassification.NRI and ("model", NEW) in keys:
            lower, upper = map(float, np.quantile(values, [0.025, 0.975], method="weibull"))
            row = Row(measure=measure, estimate=float(np.mean(values)), **dict(keys))
            yield replace(row, lower=lower, upper=upper, variant=variant)
