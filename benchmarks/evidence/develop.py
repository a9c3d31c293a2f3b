"""`develop`'s figures in studies of 400 people, and `compare`'s test of a panel of noise.

The truth is how the model, as fitted to the whole study, does in new people. There is one repeat,
and reruns are few, as in a study so large that their default numbers have fallen.
"""

from functools import partial

import numpy as np
from scipy.special import expit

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
from riskwise.data.cohort import read_cohort
from riskwise.models.spec import ModelSpec
from riskwise.rows import find
from riskwise.validation.global_score import global_score_test

MEASURES = ["auc", "calibration_slope", "scaled_brier", "net_benefit"]


def developed(model, effect, count, penalty, seed):
    people, follow_up, when = study(np.random.default_rng(seed), 400, effect, model)
    options = {"model": model, "event": "status", "penalty": penalty, **follow_up, **when}
    asked = {"measure": MEASURES, "threshold": THRESHOLD, "repeats": 1, "resamples": 20}
    result = riskwise.develop(
        people, formula=terms(count), seed=seed, workers=1, **options, **asked
    )
    table = riskwise.predict(result, columns(new_people()), **when).table()
    risk, lower, upper = (table[name].to_numpy() for name in ("estimate", "lower", "upper"))
    true = true_risk(new_people(), effect)
    for measure, truth in truths(risk, true).items():
        at = {"threshold": THRESHOLD} if measure == "net_benefit" else {}
        if row := find(result.rows, measure, model="model", **at, **when):
            yield measure, truth, row.estimate, row.lower, row.upper
    for one in np.random.default_rng(seed).integers(true.size, size=20):
        yield "a new person's risk", true[one], risk[one], lower[one], upper[one]


def noise_panel(model, width, clustered, seed):
    """Five real terms. The markers share factors with those and with each other, but add nothing.

    The test's verdict stands as an interval, so that its coverage is one less its error rate.
    """
    rng = np.random.default_rng(seed)
    people, follow_up, _ = study(rng, 300, 0.7, model)
    shared = np.array([people["x0"], *rng.standard_normal((2, 300))])
    markers = rng.standard_normal((width, 300)) + 0.1 * rng.standard_normal((width, 3)) @ shared
    options = {"model": model, "event": "status", "penalty": "ridge", **follow_up}
    if clustered:
        people |= {"site": np.arange(300) // 5, "w": rng.uniform(1, 4, 300)}
        markers += rng.standard_normal((width, 60))[:, people["site"]]
        logits = 0.7 * people["x0"] - 1.2 + rng.standard_normal(60)[people["site"]]
        people["status"] = 1 * (rng.random(300) < expit(logits))
        options |= {"cluster": "site", "weight": "w"}
    panel = {f"m{number}": values for number, values in enumerate(markers)}
    old, new = (
        ModelSpec.of(options | {"formula": " + ".join([terms(5), *more])}) for more in ((), panel)
    )
    test = global_score_test(read_cohort(people | panel, new.cohort, new.columns), old, new, ())
    yield "adds nothing", 0, test.estimate, float(test.p < 0.05), np.inf


SCENARIOS = {
    "ten terms, logistic": partial(developed, "logistic", 0.6, 10, "none"),
    "ten terms, auto": partial(developed, "logistic", 0.6, 10, "auto"),
    "ten terms, lasso": partial(developed, "logistic", 0.6, 10, "lasso"),
    "five weak terms, logistic": partial(developed, "logistic", 0.3, 5, "none"),
    "ten terms, competing risks": partial(developed, "cox", 0.6, 10, "none"),
    "500 of noise, logistic": partial(noise_panel, "logistic", 500, False),
    "500 of noise, cox": partial(noise_panel, "cox", 500, False),
    "200 of noise, clusters and weights": partial(noise_panel, "logistic", 200, True),
    "5 of noise, fine-gray": partial(noise_panel, "fine-gray", 5, False),
}
