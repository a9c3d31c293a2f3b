"""A population whose risks are known, and the true value of every measure in it.

Nothing here calls riskwise. Each person of a very large sample counts as a case with weight p,
their true risk, and as a non-case with weight 1 - p.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.optimize import root
from scipy.special import expit, logit, ndtri
from scipy.stats import qmc

HORIZON = 5.0


@dataclass(frozen=True)
class World:
    """`new` is the true risk, from x and a marker, unless miscalibrated. `old` knows x alone."""

    intercept: float = -1.65  # about 20% are cases
    competing: float = 0.0  # the chance that a non-case has a competing event by the horizon
    dropout: float = 0.0  # the hazard of censoring
    dependence: float = 0.0  # its log hazard ratio per unit of log odds of risk
    whole_years: bool = False
    miscalibrated: bool = False

    def risks(self, x: np.ndarray, marker: np.ndarray) -> dict[str, np.ndarray]:
        nodes, weights = np.polynomial.hermite_e.hermegauss(15)
        old = expit(self.intercept + 0.8 * x[:, None] + 0.7 * nodes) @ weights / weights.sum()
        true = expit(self.intercept + 0.8 * x + 0.7 * marker)
        new = expit(0.8 + 1.4 * logit(true)) if self.miscalibrated else true
        return {"true": true, "old": old, "new": new}

    def follow(self, true: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
        case = rng.random(true.size) < true
        competes = ~case & (rng.random(true.size) < self.competing)
        end = HORIZON * (rng.random(true.size) + ~(case | competes))
        hazard = self.dropout * np.exp(self.dependence * (logit(true) - self.intercept))
        leaves = rng.exponential(size=true.size) / np.maximum(hazard, 1e-12)
        if self.whole_years:
            end, leaves = np.ceil(end), np.ceil(leaves)
        kind = case + 2 * competes
        seen = {"time": np.minimum(end, leaves), "status": kind * (end <= leaves)}
        return {"case": case.astype(int), "end": end, "kind": kind, **seen}

    def draw(self, n: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        x, marker = rng.standard_normal((2, n))
        risks = self.risks(x, marker)
        return {"x": x, "marker": marker, **risks, **self.follow(risks["true"], rng)}


@cache
def everyone(world: World) -> dict[str, np.ndarray]:
    return world.risks(*ndtri(qmc.Sobol(2, seed=0).random_base2(19)).T)


def roc(risk: np.ndarray, true: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    p = true[np.argsort(-risk)]
    return np.r_[0, np.cumsum(1 - p) / (1 - p).sum()], np.r_[0, np.cumsum(p) / p.sum()]


def auc(risk: np.ndarray, true: np.ndarray) -> float:
    fpr, tpr = roc(risk, true)
    return np.trapezoid(tpr, fpr)


def net_benefit(risk: np.ndarray, true: np.ndarray, threshold: float) -> float:
    return np.mean((risk >= threshold) * (true - threshold)) / (1 - threshold)


def calibrated(world: World, model: str, risk: np.ndarray) -> np.ndarray:
    """The true risk of those given this one."""
    return expit((logit(risk) - 0.8) / 1.4) if world.miscalibrated and model == "new" else risk


@cache
def of_model(world: World, model: str) -> dict[str, float]:
    p, r = everyone(world)["true"], everyone(world)[model]
    rho, odds, distance = p.mean(), logit(r), np.abs(calibrated(world, model, r) - r)
    fpr, tpr = roc(r, p)
    brier = np.mean(p * (1 - r) ** 2 + (1 - p) * r**2)
    fit = np.mean(p * np.log(r) + (1 - p) * np.log(1 - r))
    null = rho * np.log(rho) + (1 - rho) * np.log(1 - rho)
    return {
        "mean_risk": r.mean(),
        "oe_ratio": rho / r.mean(),
        "calibration_intercept": root(lambda a: np.mean(p - expit(a + odds)), 0).x[0],
        "calibration_slope": 1 / 1.4 if world.miscalibrated and model == "new" else 1.0,
        "ici": distance.mean(),
        "e50": np.quantile(distance, 0.5),
        "e90": np.quantile(distance, 0.9),
        "auc": auc(r, p),
        "expected_auc": auc(r, r),
        "partial_auc": np.trapezoid(tpr[fpr <= 0.2], fpr[fpr <= 0.2]),
        "sensitivity_at_fpr": np.interp(0.2, fpr, tpr),
        "fpr_at_sensitivity": np.interp(0.9, tpr, fpr),
        "mrd": np.average(r, weights=p) - np.average(r, weights=1 - p),
        "aard": np.average(r > rho, weights=p) - np.average(r > rho, weights=1 - p),
        "brier": brier,
        "scaled_brier": 1 - brier / (rho * (1 - rho)),
        "pev": r.var() / (rho * (1 - rho)),
        "nagelkerke_r2": (1 - np.exp(2 * (null - fit))) / (1 - np.exp(2 * null)),
        **_concordance(world, model),
    }


def _concordance(world: World, model: str) -> dict[str, float]:
    """Over random pairs: as they are seen for Harrell's, and without censoring for Uno's."""
    rng, (p, r) = np.random.default_rng(0), (everyone(world)[k] for k in ("true", model))
    totals = np.zeros((2, 2))
    for _ in range(12):
        people = world.follow(p, rng)
        for row, (time, status) in enumerate((("time", "status"), ("end", "kind"))):
            t, s = people[time], people[status]
            i = np.tile(np.flatnonzero(s == 1), 3)
            j = rng.integers(p.size, size=i.size)
            pair = (t[j] > t[i]) | ((t[j] == t[i]) & (s[j] != 1)) | (s[j] == 2)
            totals[row] += (pair & (r[i] > r[j])).sum(), pair.sum()
    return dict(zip(("harrell_c", "uno_c"), totals[:, 0] / totals[:, 1], strict=True))


@cache
def at_threshold(world: World, model: str, t: float) -> dict[str, float]:
    p = everyone(world)["true"]
    r = np.ones(p.size) if model == "treat all" else everyone(world)[model]
    rho, high, benefit = p.mean(), r >= t, net_benefit(r, p, t)
    cases, noncases = np.mean(high * p), np.mean(high * (1 - p))
    return {
        "high_risk": high.mean(),
        "true_positives": cases,
        "false_positives": noncases,
        "ppv": cases / max(high.mean(), 1e-300),
        "sensitivity": cases / rho,
        "false_positive_rate": noncases / (1 - rho),
        "net_benefit": benefit,
        "relative_utility": benefit / rho,
        "interventions_avoided": (benefit - (rho - t) / (1 - t)) * (1 - t) / t,
    }


@cache
def of_pair(world: World, t: float) -> dict[str, float]:
    p, old, new = (everyone(world)[name] for name in ("true", "old", "new"))
    found = {"reclassified": np.mean((old >= t) != (new >= t))}
    for name, move in (("nri", 1.0 * (new >= t) - (old >= t)), ("cfnri", np.sign(new - old))):
        event, nonevent = np.average(move, weights=p), -np.average(move, weights=1 - p)
        found |= {f"{name}_event": event, f"{name}_nonevent": nonevent, name: event + nonevent}
    return found


@cache
def of_cell(world: World, t: float, before: int, after: int) -> float:
    p, old, new = (everyone(world)[name] for name in ("true", "old", "new"))
    return p[((old >= t) == before - 1) & ((new >= t) == after - 1)].mean()


@cache
def of_roc(world: World, model: str, fpr: float) -> float:
    return np.interp(fpr, *roc(everyone(world)[model], everyone(world)["true"]))
