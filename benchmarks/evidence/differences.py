"""`compare`'s differences between models, in studies of 400 people.

The truth is how the two models, as fitted to the whole study, differ in new people. Each study is
refitted as little as the largest are by default: one repeat, and ten reruns.
"""

from functools import partial
from unittest import mock

import numpy as np

import riskwise
from benchmarks.evidence.validation import (
    THRESHOLD,
    columns,
    new_people,
    study,
    terms,
    true_risk,
    truths,
)
from riskwise.rows import find
from riskwise.validation import resampling_spec

MEASURES = ["auc", "scaled_brier", "net_benefit"]
EFFECT = 0.6  # of x0 and of x1; the other columns are noise


@mock.patch.object(resampling_spec, "_SMALL", 1)
def compared(model, old, new, seed):
    people, follow_up, when = study(np.random.default_rng(seed), 400, EFFECT, model)
    options = {"model": model, "event": "status", **follow_up}
    asked = {"measure": MEASURES, "threshold": THRESHOLD, "seed": seed, "workers": 1}
    result = riskwise.compare(people, old=old, new=new, **options, **when, **asked)
    true = {}
    for name, fit in result.contest.fits.items():
        risk = riskwise.predict(fit.model, columns(new_people()), **when).table()["estimate"]
        true[name] = truths(risk.to_numpy(), true_risk(new_people(), EFFECT))
    for measure in MEASURES:
        at = {"threshold": THRESHOLD} if measure == "net_benefit" else {}
        row = find(result.rows, measure, model="new", versus="old", **at, **when)
        gain = true["new"][measure] - true["old"][measure]
        yield measure, gain, row.estimate, row.lower, row.upper
    wrongly = any(
        claim.claim == "better"
        and true[claim.model]["net_benefit"] <= true[claim.versus]["net_benefit"]
        for claim in result.claims
    )
    yield "false `better`", 0.0, *[float(wrongly)] * 3


SCENARIOS = {
    "a real marker": partial(compared, "logistic", "x0 + x2", terms(3)),
    "a noise marker": partial(compared, "logistic", terms(2), terms(3)),
    "four noise markers": partial(compared, "logistic", terms(2), terms(6)),
}
