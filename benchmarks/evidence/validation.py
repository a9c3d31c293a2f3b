"""`compare`'s cross-validation of weak models, and its bootstrap.

The truth is how each model, as fitted to the whole study, does in new people. Reruns and repeats
are the fewest that are allowed or useful, so the intervals are a little wider than by default.
"""

from functools import cache, partial

import numpy as np
from scipy.special import expit, logit, ndtri
from scipy.stats import qmc, rankdata

import riskwise
from benchmarks.evidence.truth import net_benefit
from riskwise.rows import find

HORIZON, THRESHOLD, COLUMNS = 5, 0.2, 10
QUICK = {"repeats": 2, "resamples": 20, "workers": 1}


def columns(x):
    return {f"x{number}": values for number, values in enumerate(x)} | {"yes": 1 * (x[0] > 0)}


def terms(count):
    return " + ".join(f"x{number}" for number in range(count))


@cache
def new_people():
    return ndtri(qmc.Sobol(COLUMNS, seed=0).random_base2(12)).T


def true_risk(x, effect):
    return expit(-1.2 + effect * (x[0] + x[1]))


def study(rng, size, effect, model):
    """For a model of time, a fifth of the non-cases have a competing event, and some drop out."""
    x = rng.standard_normal((COLUMNS, size))
    case = rng.random(size) < true_risk(x, effect)
    if model == "logistic":
        return columns(x) | {"status": 1 * case}, {}, {}
    kind = np.where(case, 1, 2 * (rng.random(size) < 0.2))
    end, leaves = HORIZON * (rng.random(size) + (kind == 0)), rng.exponential(12, size)
    seen = {"time": np.minimum(end, leaves), "status": kind * (end <= leaves)}
    return columns(x) | seen, {"time": "time"}, {"horizon": HORIZON}


def truths(risk, p):
    below = rankdata(risk) - 0.5  # of everyone, where each counts as a case and as a non-case
    found = {
        "auc": (below @ p - p.sum() ** 2 / 2) / (p.sum() * (1 - p).sum()),
        "net_benefit": net_benefit(risk, p, THRESHOLD),
        "scaled_brier": 1 - np.mean(p - 2 * p * risk + risk**2) / (p.mean() * (1 - p.mean())),
    }
    if np.ptp(risk) > 0:
        x, beta = np.column_stack([np.ones(p.size), logit(risk)]), np.zeros(2)
        for _ in range(8):
            fitted = expit(x @ beta)
            beta += np.linalg.solve((x.T * fitted * (1 - fitted)) @ x, x.T @ (p - fitted))
        found["calibration_slope"] = beta[1]
    return found


def judged(model, size, effect, formulas, seed, **more):
    people, follow_up, when = study(np.random.default_rng(seed), size, effect, model)
    options = {"model": model, "event": "status", **follow_up}
    measures = ["auc", "net_benefit", "scaled_brier", "calibration_slope"]
    asked = {"measure": measures, "threshold": THRESHOLD, "seed": seed, **QUICK, **more}
    rows = riskwise.compare(people, **formulas, **options, **when, **asked).rows
    for name, formula in formulas.items():
        fit = riskwise.fit(people, formula=formula, **options)
        risk = riskwise.predict(fit, columns(new_people()), **when).table()["estimate"].to_numpy()
        for measure, truth in truths(risk, true_risk(new_people(), effect)).items():
            at = {"threshold": THRESHOLD} if measure == "net_benefit" else {}
            for variant in (None, "bootstrap"):
                if row := find(rows, measure, model=name, variant=variant, **at, **when):
                    label = f"{measure} of {name}, {variant or 'cross-validated'}"
                    yield label, truth, row.estimate, row.lower, row.upper


def of_noise(model, by_centre, seed):
    """A binary predictor and three continuous ones, all noise. Centres differ in baseline."""
    rng = np.random.default_rng(seed)
    people, follow_up, when = study(rng, 300, 0.0, model)
    options = {"model": model, "event": "status", "seed": seed, **follow_up, **when, **QUICK}
    if by_centre:
        people["site"] = np.arange(300) % 5
        people["status"] = 1 * (rng.random(300) < expit(rng.normal(-1.2, 0.5, 5))[people["site"]])
        options |= {"centre": "site", "repeats": None}
    known = {"auc": 0.5, "partial_auc": 0.02, "cfnri": 0.0}
    known |= {"harrell_c": 0.5, "uno_c": 0.5} if when else {}
    formulas = {"old": "yes", "new": "x1 + x2 + x3"}
    for row in riskwise.compare(people, nri=True, measure=list(known), **formulas, **options).rows:
        overall = row.variant is None and row.group is None and row.measure in known
        if overall and (row.versus is None or row.measure == "cfnri"):
            label = f"{row.measure} of {row.model}"
            yield label, known[row.measure], row.estimate, row.lower, row.upper


SCENARIOS = {
    "noise, competing risks": partial(of_noise, "cox", False),
    "noise, by centre": partial(of_noise, "logistic", True),
    **{
        f"{name}, {model}": partial(judged, model, 300, effect, formulas)
        for model in ("logistic", "cox")
        for name, effect, formulas in (
            ("constant and noise", 0.0, {"old": "1", "new": terms(5)}),
            ("weak models", 0.3, {"old": "yes", "new": terms(5)}),
        )
    },
    "bootstrap, logistic": partial(
        judged, "logistic", 200, 0.7, {"old": terms(4), "new": terms(10)}, bootstrap=True
    ),
}
