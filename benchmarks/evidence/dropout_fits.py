"""Binomial and Fine-Gray fits when dropout depends on the predictors, and when it does not.

The risk by time t is 1 - (1 - 0.45 (1 - exp(-0.3 t)))^exp(η), as in Fine and Gray (1999), so that
their model holds, and so does a binomial one with the complementary log-log link.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

import riskwise
from riskwise.rows import select

HORIZON = 4.0
EFFECTS = {"x": 0.6, "z": 0.4}
PEOPLE = {"x": np.array([-0.8, 0.8]), "z": np.array([0.0, 1.0])}
WHO = ("low-risk person", "high-risk person")


@dataclass(frozen=True)
class Setting:
    dropout: Callable  # its hazard, from x and z
    size: int = 1500
    closes: tuple[float, float] = (8.0, 8.0)  # follow-up ends evenly between these times
    dropout_ends: float = np.inf
    noise: int = 0  # terms in the formula that have no effect
    design: str = ""


def moderate(x, z):
    return 0.1 * np.exp(0.7 * x + 0.3 * z)


def independent(x, z):
    return np.full(x.size, 0.12)


SETTINGS = {
    "independent": Setting(independent),
    "independent, 20 noise terms": Setting(independent, noise=20),
    "barely detectable": Setting(lambda x, z: 0.12 * np.exp(0.12 * x)),
    "moderate": Setting(moderate),
    "moderate, 300 people": Setting(moderate, size=300),
    "moderate, 20 noise terms": Setting(moderate, noise=20),
    "strong": Setting(lambda x, z: 0.08 * np.exp(1.2 * x + 0.5 * z)),
    "the low-risk leave": Setting(lambda x, z: 0.12 * np.exp(-0.9 * x)),
    "both extremes leave": Setting(lambda x, z: 0.06 + 0.08 * (x + 0.67 * z - 0.33) ** 2),
    "only one group leaves": Setting(lambda x, z: 0.3 * z),
    "early, closing after the horizon": Setting(moderate, closes=(4.2, 9), dropout_ends=1.5),
    "early, closing across the horizon": Setting(moderate, closes=(2, 7), dropout_ends=1.5),
    "clusters": Setting(moderate, design="clusters"),
    "case-cohort": Setting(moderate, size=3000, design="case-cohort"),
}


def linear(people):
    return sum(effect * people[name] for name, effect in EFFECTS.items())


def true_risk(people, time=HORIZON):
    return 1 - (1 + 0.45 * np.expm1(-0.3 * time)) ** np.exp(linear(people))


def draw(setting: Setting, rng: np.random.Generator) -> dict:
    size = setting.size
    people = {"x": rng.normal(size=size).clip(-2.5, 2.5), "z": rng.integers(0, 2, size) * 1.0}
    chance = rng.random(size)
    case = chance < true_risk(people, np.inf)
    reached = np.where(case, (1 - (1 - chance) ** np.exp(-linear(people))) / 0.45, 0)
    time = np.where(case, -np.log1p(-reached) / 0.3, rng.exponential(3, size))
    leaves = rng.exponential(size=size) / (setting.dropout(**people) + 1e-12)
    leaves[leaves > setting.dropout_ends] = np.inf
    end = np.minimum(leaves, rng.uniform(*setting.closes, size))
    people |= {f"noise{k}": rng.normal(size=size) for k in range(setting.noise)}
    return people | {"time": np.minimum(time, end), "status": np.where(time <= end, 2 - case, 0)}


def sampled(people: dict, design: str, rng: np.random.Generator) -> tuple[dict, dict]:
    size = people["time"].size
    if design == "clusters":  # of one to three copies of a person
        rows = np.repeat(np.arange(size), rng.integers(1, 4, size))
        return {k: v[rows] for k, v in people.items()} | {"family": rows}, {"cluster": "family"}
    if design == "case-cohort":
        chosen = rng.permutation(size) < size // 4
        kept = chosen | (people["status"] == 1)
        sample = {k: v[kept] for k, v in (people | {"chosen": 1 * chosen}).items()}
        return sample, {"subcohort": "chosen", "cohort_size": size}
    return people, {}


def fitted(kind: str, setting: Setting, seed: int, **options) -> list[tuple]:
    rng = np.random.default_rng(seed)
    people, design = sampled(draw(setting, rng), setting.design, rng)
    noise = {f"noise{k}": np.zeros(2) for k in range(setting.noise)}
    if kind == "binomial":
        options |= {"link": "cloglog", "horizon": HORIZON}
    formula = " + ".join([*EFFECTS, *noise])
    fit = riskwise.fit(
        people, model=kind, formula=formula, time="time", event="status", **design, **options
    )
    coefficients = [r for r in select(fit.rows, measure="coefficient") if r.term in EFFECTS]
    risks = riskwise.predict(fit, PEOPLE | noise, horizon=HORIZON).table()
    return [
        *(
            (f"coefficient {r.term}", EFFECTS[r.term], r.estimate, r.lower, r.upper)
            for r in coefficients
        ),
        *zip(
            WHO, true_risk(PEOPLE), risks["estimate"], risks["lower"], risks["upper"], strict=True
        ),
    ]


SCENARIOS = {
    f"{kind}, {name}": partial(fitted, kind, setting)
    for kind in ("binomial", "fine-gray")
    for name, setting in SETTINGS.items()
}
