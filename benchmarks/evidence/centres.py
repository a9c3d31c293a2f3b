"""`evaluate --centre`: the pooled figures, and the interval for a new centre.

Centres differ in their mean risk, and in the intercept and slope that would calibrate the model.
Each centre's true figures come from quadrature, without riskwise.
"""

from functools import cache, partial

import numpy as np
from scipy.special import expit, logit, ndtri
from scipy.stats import qmc

import riskwise
from benchmarks.evidence.truth import HORIZON, World

THRESHOLD, SPREAD = 0.2, 1.0  # the SD of the log odds of risk within a centre
PROPORTIONS = (
    *("observed_risk", "mean_risk", "auc", "brier", "high_risk", "true_positives"),
    *("false_positives", "ppv", "sensitivity", "false_positive_rate", "partial_auc"),
    *("sensitivity_at_fpr", "fpr_at_sensitivity"),
)
_NORMAL = ndtri((np.arange(2000) + 0.5) / 2000)


def risks(effects, x):
    """The model's and the true ones. `effects` are those on case mix, intercept and slope."""
    log_odds = -1.9 + effects[0] + SPREAD * x
    return expit(log_odds), expit(log_odds + effects[1] + effects[2] * (log_odds + 1.9))


def true_figures(effects):
    """Of one centre for each column of `effects`."""
    r, p = risks(effects[..., None], _NORMAL)
    mean, high = partial(np.mean, axis=-1), r >= THRESHOLD
    rho, cases, noncases = mean(p), mean(high * p), mean(high * (1 - p))
    brier, benefit = mean(p * (1 - r) ** 2 + (1 - p) * r**2), cases - noncases / 4
    below = (np.cumsum(1 - p, axis=-1) - (1 - p) / 2) / (1 - p).sum(axis=-1, keepdims=True)
    intercept = np.zeros(rho.size)
    for _ in range(6):
        fitted = expit(logit(r) + intercept[:, None])
        intercept += mean(p - fitted) / mean(fitted * (1 - fitted))
    fit = mean(p * np.log(r) + (1 - p) * np.log(1 - r))
    null = rho * np.log(rho) + (1 - rho) * np.log(1 - rho)
    above, weight = r > rho[:, None], p / rho[:, None] - (1 - p) / (1 - rho[:, None])
    return {
        "observed_risk": rho,
        "mean_risk": mean(r),
        "oe_ratio": rho / mean(r),
        "calibration_intercept": intercept,
        "calibration_slope": 1 + effects[2],
        "auc": mean(p * below) / rho,
        "partial_auc": mean(p * np.maximum(below - 0.8, 0)) / rho,
        "sensitivity_at_fpr": mean(p * (below > 0.8)) / rho,
        "fpr_at_sensitivity": mean((1 - p) * (np.cumsum(p, -1) > 0.1 * p.sum(-1)[:, None]))
        / (1 - rho),
        "mrd": mean(r * weight),
        "aard": mean(above * weight),
        "brier": brier,
        "scaled_brier": 1 - brier / (rho * (1 - rho)),
        "pev": r.var(axis=-1) / (rho * (1 - rho)),
        "nagelkerke_r2": (1 - np.exp(2 * (null - fit))) / (1 - np.exp(2 * null)),
        "high_risk": mean(high),
        "true_positives": cases,
        "false_positives": noncases,
        "ppv": cases / mean(high),
        "sensitivity": cases / rho,
        "false_positive_rate": noncases / (1 - rho),
        "net_benefit": benefit,
        "relative_utility": benefit / rho,
        "interventions_avoided": (benefit - (rho - THRESHOLD) / (1 - THRESHOLD)) * 4,
    }


@cache
def population(spreads):
    """Each figure in many centres, and its mean on the scale on which it is pooled."""
    effects = np.array(spreads)[:, None] * ndtri(qmc.Sobol(3, seed=0).random_base2(10)).T
    each, typical = true_figures(effects), {}
    for name, values in each.items():
        top = 0.2 if name == "partial_auc" else 1
        if name in PROPORTIONS:
            typical[name] = top * expit(logit(values / top).mean())
        else:
            typical[name] = (
                np.exp(np.log(values).mean()) if name in ("oe_ratio", "pev") else values.mean()
            )
    return each, typical


def draw(centres, events, spreads, dropout, rng):
    """Sizes are log-normal with an SD of 1, so that the largest of 20 is 40 times the least."""
    sizes = rng.lognormal(size=centres)
    sizes = np.ceil(sizes / sizes.mean() * events / 0.165).astype(int)
    centre = np.repeat(np.arange(centres), sizes)
    effects = np.array(spreads)[:, None] * rng.standard_normal((3, centres))
    risk, true = risks(effects[:, centre], rng.standard_normal(centre.size))
    return {"centre": centre, "risk": risk, **World(dropout=dropout).follow(true, rng)}


def pooling(centres, events, spreads, dropout, seed):
    rng = np.random.default_rng(seed)
    people, (each, typical) = draw(centres, events, spreads, dropout, rng), population(spreads)
    outcome = (
        {"event": "status", "time": "time", "horizon": HORIZON} if dropout else {"event": "case"}
    )
    result = riskwise.evaluate(
        people, risk="risk", centre="centre", threshold=THRESHOLD, measure=list(each), **outcome
    )
    new = rng.integers(each["auc"].size)
    found = []
    for row in result.rows:
        limits = row.estimate, row.lower, row.upper
        if row.variant == "pooled":
            found.append((row.measure, typical[row.measure], *limits))
        elif row.variant == "new-centre":
            found.append((f"{row.measure}, new centre", each[row.measure][new], *limits))
        elif row.measure == "heterogeneity" and not any(spreads):
            # Covered if the test, rightly, does not reject.
            found.append((f"{row.term}, heterogeneity", 0.05, 0.05, 0, row.p))
    return found


ALIKE, UNLIKE = (0.0, 0.0, 0.0), (0.3, 0.3, 0.15)
SCENARIOS = {
    f"{centres} of {events} events, {kind}, {outcome}": partial(
        pooling, centres, events, spreads, dropout
    )
    for centres, events in ((5, 5), (5, 100), (30, 2), (30, 5), (30, 100), (200, 3))
    for kind, spreads in (("alike", ALIKE), ("unlike", UNLIKE))
    for outcome, dropout in (("binary", 0.0), ("censored", 0.08))
}
