"""The other versions of a comparison's figures: apparent, bootstrap-corrected, and for noise."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from riskwise.analyses.contenders import NEW
from riskwise.analyses.judging import Sample, View
from riskwise.analyses.refits import Refits
from riskwise.analyses.request import Request
from riskwise.errors import DataError
from riskwise.measures import reclassification
from riskwise.measures.catalogue import MEASURES
from riskwise.measures.comparison import APPARENT, BOOTSTRAP, NOISE, NOISE_APPARENT
from riskwise.measures.findings import Finding, Key, Known, Question
from riskwise.measures.judges import as_row
from riskwise.measures.questions import everything
from riskwise.measures.refitted import collect
from riskwise.measures.study import Study
from riskwise.rows import Row


def variants(study: Study, apparent: Sample, refits: Refits, request: Request) -> Iterator[Row]:
    question = partial(everything, request.plan)
    for horizon in request.horizons:
        view = View(request, horizon)
        panel = replace(view(apparent), brief=True)
        # Without intervals: nothing that anyone wants to know would be inside them.
        found = [
            replace(f, se=None, bounds=None, tested=False)
            for f in question(panel)
            if isinstance(f, Finding)
        ]
        rows = [replace(as_row(finding), variant=APPARENT) for finding in found]
        if request.options.get("bootstrap"):
            held_out = study.find(horizon)
            assert held_out is not None
            rows += _corrected(found, held_out.rows, question, view, refits)
        if request.plan.nri:
            rows += _of_noise(view, refits)
        yield from (replace(row, horizon=horizon) for row in rows)


def _corrected(
    apparent: list[Finding], held_out: list[Row], question: Question, view: View, refits: Refits
) -> Iterator[Row]:
    """Less the mean optimism: how much better a refit does on its resample than on the cohort.

    A figure needs both values from most resamples (Efron and Gong 1983). It estimates what
    cross-validation does, so it takes the same standard error.
    """
    gaps: dict[Key, list[float]] = defaultdict(list)
    samples = (refits.whole("bootstrap", as_fitted=as_fitted) for as_fitted in (True, False))
    for pair in zip(*samples, strict=True):
        with suppress(DataError):  # a resample may not bear the model of censoring
            own, original = (collect(question, [view(sample)]) for sample in pair)
            for key in own.keys() & original.keys():
                gaps[key].append(own[key][0] - original[key][0])
    fewest = len(refits.of("bootstrap")) / 2
    errors = {row.key: row.se for row in held_out}
    for found in apparent:
        se = errors.get(as_row(found).key)
        if se is not None and len(gaps[found.key]) > fewest and found.measure in MEASURES:
            optimism = float(np.mean(gaps[found.key]))
            corrected = replace(found, value=found.value - optimism, se=Known(se))
            yield replace(as_row(corrected), variant=BOOTSTRAP)


def _of_noise(view: View, refits: Refits) -> Iterator[Row]:
    """The mean NRI of shuffled markers, and the range of 95% of them."""
    plan = replace(view.request.plan, only=frozenset(reclassification.NRI))
    for variant, samples in ((NOISE, refits.held_out), (NOISE_APPARENT, refits.whole)):
        found = collect(partial(reclassification.findings, plan), map(view, samples("noise")))
        for (measure, *keys), values in found.items():
            if measure in reclassification.NRI and ("model", NEW) in keys:
                lower, upper = map(float, np.quantile(values, [0.025, 0.975], method="weibull"))
                row = Row(measure=measure, estimate=float(np.mean(values)), **dict(keys))
                yield replace(row, lower=lower, upper=upper, variant=variant)
