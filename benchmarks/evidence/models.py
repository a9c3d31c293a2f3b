"""Known populations for the cohort models: do the intervals of `fit` and `predict` cover?

A scenario draws one data set, and returns (label, truth, estimate, lower, upper) for each figure.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import riskwise
from riskwise.inference.arrays import Floats
from riskwise.inference.links import expit, logit
from riskwise.rows import select

Check = tuple[str, float, float, float, float]
Columns = dict[str, Any]

HORIZON = 4.0
AGE = 4.0  # at which a prediction starts, under late entry
PEOPLE = {"x": np.array([-0.5, 0.7]), "z": np.array([0.0, 1.0])}
WHO = ("low-risk person", "high-risk person")
RATIOS = {"x": 0.5, "z": 0.4}  # log hazard or odds ratios
EXCESS = {"x": 0.03, "z": 0.04}  # differences in hazard


@dataclass(frozen=True)
class Setting:
    """By default, about four people in ten are seen to have the event of interest."""

    size: int = 600
    competing: float = 0.05  # the competing hazard when z is 0
    dropout: float = 0.04  # the hazard of censoring, which also comes at time 10
    tick: float = 0.0  # times are rounded up to a multiple of this
    late_entry: bool = False  # between times 1 and 7
    sampled: bool = False  # a third of those without the event, with weights


SETTINGS = {
    "one cause": Setting(competing=0.0),
    "competing causes": Setting(),
    "heavy ties": Setting(tick=0.25),
    "60% censored": Setting(dropout=0.22),
    "50 events": Setting(size=120),
    "late entry": Setting(late_entry=True),
    "a weighted sample": Setting(size=1000, sampled=True),
}


def logistic(setting: Setting, seed: int) -> list[Check]:
    rng = np.random.default_rng(seed)
    people = _covariates(rng, setting.size)
    status = 1 * (rng.random(setting.size) < expit(_linear(RATIOS, people) - 0.55))
    cohort, options = _sample(rng, people | {"status": status}, setting)
    fit = riskwise.fit(cohort, model="logistic", formula="x + z", event="status", **options)
    truth = expit(_linear(RATIOS, PEOPLE) - 0.55)
    return [*_coefficients(fit, RATIOS), *_risks(fit, truth)]


def hazards(kind: str, setting: Setting, seed: int) -> list[Check]:
    """A model of cause-specific hazards, which are constant over time."""
    additive = kind in ("additive", "aalen")
    fit = _fit_hazards(kind, setting, seed)
    own, other = _rates(PEOPLE, setting, additive)
    ask: dict[str, Any] = {"horizon": HORIZON} | ({"age": "age"} if setting.late_entry else {})
    checks = _risks(fit, _incidence(own, other, HORIZON), **ask)
    if setting.competing:
        checks += _risks(fit, -np.expm1(-own * HORIZON), "pure risk", pure=True, **ask)
    if kind != "aalen":
        return [*_coefficients(fit, EXCESS if additive else RATIOS), *checks]
    rows = [r for r in select(fit.rows, measure="coefficient") if r.cause in (None, "1")]
    times = sorted({row.horizon for row in rows})
    time, origin = times[len(times) // 2], fit.model.hazards[0].followed[0, 0]
    return [
        (f"cumulative effect of {r.term}", EXCESS[r.term] * (time - origin), *_figures(r))
        for r in select(rows, horizon=time)
        if r.term in EXCESS
    ] + checks


def band(kind: str, setting: Setting, seed: int) -> list[Check]:
    """A simultaneous band, at the time at which it is closest to missing, or misses worst."""
    model, start = _fit_hazards(kind, setting, seed).model, AGE if setting.late_entry else None
    person = {name: values[1:] for name, values in PEOPLE.items()}
    start_at = {"age": "age"} if start else {}
    asked = person | {"age": [start or 0]}
    table = riskwise.predict(model, asked, horizon=HORIZON, band=True, **start_at).table()
    band = table.filter(measure="risk_band")["at", "estimate", "lower", "upper"].to_numpy()
    if setting.tick:  # rounded times say nothing of the risk between ticks
        band = band[(band[:, 0] / setting.tick).round(6) % 1 == 0]
    at, risk, lower, upper = band.T
    at -= start or 0
    truth = _incidence(*_rates(person, setting, additive=True), at)
    worst = np.argmin(np.minimum(np.where(lower > 0, truth - lower, 1), upper - truth))
    return [("simultaneous band", truth[worst], risk[worst], lower[worst], upper[worst])]


def nonparametric(setting: Setting, seed: int) -> list[Check]:
    """Within the groups of z, with x held at 0."""
    fit = _fit_hazards("nonparametric", setting, seed)
    own, other = _rates(PEOPLE | {"x": np.zeros(2)}, setting, additive=False)
    ask: dict[str, Any] = {"horizon": HORIZON} | ({"age": "age"} if setting.late_entry else {})
    return [
        *_risks(fit, _incidence(own, other, HORIZON), **ask),
        *_risks(fit, -np.expm1(-own * HORIZON), "pure risk", pure=True, **ask),
    ]


def direct(options: dict[str, Any], setting: Setting, seed: int) -> list[Check]:
    """A model of the incidence itself, which is 0.55 (1 - exp(-t/5)) where x and z are 0."""
    rng = np.random.default_rng(seed)
    people, by_odds = _covariates(rng, setting.size), options.get("link") == "logit"

    def shifted(risk: Any, eta: Floats) -> Floats:
        return expit(logit(risk) + eta) if by_odds else 1 - (1 - risk) ** np.exp(eta)

    at_zero = shifted(rng.uniform(1e-12, 1, setting.size), -_linear(RATIOS, people))
    case = at_zero < 0.55
    time = -5 * np.log1p(-np.where(case, at_zero / 0.55, rng.random(setting.size)))
    if "censoring" in options:
        setting = Setting(dropout=0.1 * np.exp(0.7 * people["x"] + 0.5 * people["z"]))
    cohort, design = _observe(rng, people, time, np.where(case, 1, 2), setting)
    fit = riskwise.fit(cohort, formula="x + z", **options, **design)
    truth = shifted(-0.55 * np.expm1(-HORIZON / 5), _linear(RATIOS, PEOPLE))
    return [*_coefficients(fit, RATIOS), *_risks(fit, truth, horizon=HORIZON)]


def _covariates(rng: np.random.Generator, size: int) -> Columns:
    return {"x": rng.uniform(-1.5, 1.5, size), "z": rng.integers(0, 2, size)}


def _linear(effects: dict[str, float], people: Columns) -> Floats:
    return effects["x"] * people["x"] + effects["z"] * people["z"]


def _rates(people: Columns, setting: Setting, additive: bool) -> tuple[Floats, Floats]:
    """The hazards of the event of interest and of the competing one."""
    own = 0.07 + _linear(EXCESS, people) if additive else 0.07 * np.exp(_linear(RATIOS, people))
    return own, setting.competing * (1 + 0.4 * people["z"])


def _incidence(own: Floats, other: Floats, time: Any) -> Floats:
    return -np.expm1(-(own + other) * time) * own / (own + other)


def _fit_hazards(kind: str, setting: Setting, seed: int) -> Any:
    rng = np.random.default_rng(seed)
    people, grouped = _covariates(rng, setting.size), kind == "nonparametric"
    people["x"] *= not grouped
    own, other = _rates(people, setting, kind in ("additive", "aalen"))
    status = np.where(rng.random(setting.size) < own / (own + other), 1, 2)
    cohort, options = _observe(rng, people, rng.exponential(1 / (own + other)), status, setting)
    return riskwise.fit(cohort, model=kind, formula="z" if grouped else "x + z", **options)


def _observe(
    rng: np.random.Generator, people: Columns, time: Floats, status: Any, setting: Setting
) -> tuple[Columns, dict[str, Any]]:
    """What a study sees, and the options that tell `fit` how it saw it."""
    lost = np.minimum(rng.exponential(1 / setting.dropout, time.size), 10)
    if setting.tick:
        time, lost = (np.ceil(part / setting.tick) * setting.tick for part in (time, lost))
    cohort = people | {"time": np.minimum(time, lost), "status": status * (time <= lost)}
    options = {"time": "time", "event": "status"}
    if setting.late_entry:
        entry = rng.uniform(0, 7, time.size).clip(1)
        cohort |= {"entry": entry, "time": entry + cohort["time"]}
        options["entry"] = "entry"
    cohort, design = _sample(rng, cohort, setting)
    return cohort, options | design


def _sample(
    rng: np.random.Generator, cohort: Columns, setting: Setting
) -> tuple[Columns, dict[str, Any]]:
    if not setting.sampled:
        return cohort, {}
    weight = np.where(cohort["status"] == 1, 1.0, 3.0)
    kept = rng.random(weight.size) < 1 / weight
    return {name: v[kept] for name, v in (cohort | {"w": weight}).items()}, {"weight": "w"}


def _figures(row: Any) -> tuple[float, float, float]:
    return row.estimate, row.lower, row.upper


def _coefficients(fit: Any, truth: dict[str, float]) -> list[Check]:
    return [
        (f"effect of {row.term}", truth[row.term], *_figures(row))
        for row in select(fit.rows, measure="coefficient")
        if row.term in truth and row.cause in (None, "1") and row.horizon in (None, HORIZON)
    ]


def _risks(fit: Any, truth: Floats, name: str = "risk", **ask: Any) -> list[Check]:
    table = riskwise.predict(fit, PEOPLE | {"age": np.full(2, AGE)}, **ask).table()
    figures = zip(WHO, truth, table["estimate"], table["lower"], table["upper"], strict=True)
    return [(f"{name} of a {who}", *map(float, rest)) for who, *rest in figures]  # type: ignore[misc]


_FROM_BASELINE = [name for name in SETTINGS if name not in ("one cause", "late entry")]
_BINOMIAL = {"model": "binomial", "horizon": HORIZON, "link": "logit"}

SCENARIOS: dict[str, Callable[[int], list[Check]]] = {
    "logistic": partial(logistic, Setting()),
    **{
        f"logistic, {n}": partial(logistic, SETTINGS[n]) for n in ("50 events", "a weighted sample")
    },
    **{
        f"{kind}, {name}": partial(hazards, kind, setting)
        for kind in ("weibull", "cox", "additive", "aalen")
        for name, setting in SETTINGS.items()
        if (kind, name) != ("weibull", "heavy ties")  # its times are taken to be exact
    },
    **{
        f"{kind} band, {name}": partial(band, kind, setting)
        for kind in ("additive", "aalen")
        for name, setting in SETTINGS.items()
    },
    **{f"nonparametric, {name}": partial(nonparametric, s) for name, s in SETTINGS.items()},
    **{
        f"fine-gray, {n}": partial(direct, {"model": "fine-gray"}, SETTINGS[n])
        for n in _FROM_BASELINE
    },
    **{f"binomial, {n}": partial(direct, _BINOMIAL, SETTINGS[n]) for n in _FROM_BASELINE},
    "binomial, three horizons, complementary log-log link and one constant effect": partial(
        direct, _BINOMIAL | {"horizon": [2, 4, 6], "link": "cloglog", "constant": "z"}, Setting()
    ),
    "binomial, censoring that depends on the covariates": partial(
        direct, _BINOMIAL | {"censoring": "x + z"}, Setting()
    ),
}
