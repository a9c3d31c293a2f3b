"""`--missing impute`, with gaps that depend on the outcome.

Two skewed or normal numbers, a yes/no and a category are related through one factor. About half of
the people lack something, and cases far more often, so that complete cases give biased risks.
"""

from functools import cache, partial

import numpy as np
from scipy.special import expit

import riskwise
from riskwise.rows import select

HORIZON, FORMULA = 5.0, "age + log(marker) + smoker + stage"
EFFECTS = {"age": 0.4, "log(marker)": 0.5, "smoker": 0.5, "stage[II]": 0.3, "stage[III]": 0.6}
INTERCEPT, RATE, COMPETING = -1.4, 0.05, 0.04
PEOPLE = {
    "age": np.array([-0.5, 0.0, 1.0]),
    "marker": np.array([0.4, 1.0, 3.0]),
    "smoker": np.array([0, 1, 1]),
    "stage": np.array(["I", "II", "III"]),
}
TIMED = {"time": "time", "event": "status"}
OUTCOMES = {"binary": {"event": "status"}, "censored": TIMED, "competing": TIMED}


def score(people):
    stages = (people["stage"] == "II", people["stage"] == "III")
    columns = (people["age"], np.log(people["marker"]), people["smoker"], *stages)
    return np.array([*EFFECTS.values()]) @ np.array(columns, dtype=float)


def true_risk(people, outcome):
    if outcome == "binary":
        return expit(INTERCEPT + score(people))
    rate = RATE * np.exp(score(people))
    total = rate + COMPETING * np.exp(0.4 * people["age"]) * (outcome == "competing")
    return rate / total * -np.expm1(-HORIZON * total)


def draw(size, outcome, rng):
    age, marker, smoker, stage = 0.6 * rng.standard_normal(size) + 0.8 * rng.normal(size=(4, size))
    people = {
        "age": age,
        "marker": np.exp(marker),
        "smoker": 1.0 * (smoker > 0.4),
        "stage": np.array(["I", "II", "III"])[np.digitize(stage, [-0.3, 0.6])],
    }
    if outcome == "binary":
        return people | {"status": 1 * (rng.random(size) < true_risk(people, outcome))}
    competing = COMPETING * np.exp(0.4 * age) * (outcome == "competing") + 1e-12
    times = rng.exponential(size=(3, size))
    times /= [np.full(size, 0.06), RATE * np.exp(score(people)), competing]
    times[0] = np.minimum(times[0], 8)
    return people | {"time": times.min(axis=0), "status": times.argmin(axis=0)}


def with_gaps(people, rng, *, by_outcome=1.2):
    chance = expit(-1.7 + by_outcome * (people["status"] == 1) + 0.4 * people["age"])
    marker, smoker, stage = rng.random((3, chance.size)) < chance
    return people | {
        "marker": np.where(marker, np.nan, people["marker"]),
        "smoker": np.where(smoker, np.nan, people["smoker"]),
        "stage": np.where(stage, "", people["stage"]),
    }


def fitted(data, outcome, model, seed, **more):
    options = OUTCOMES[outcome] | {"model": model, "formula": FORMULA, "seed": seed}
    return riskwise.fit(data, missing="impute", **options, **more)


def predicted(model, people, outcome, **more):
    horizon = None if outcome == "binary" else HORIZON
    table = riskwise.predict(model, people, horizon=horizon, **more).table()
    return table.select("estimate", "lower", "upper").to_numpy()


def plain(outcome, rng):
    return draw(600, outcome, rng), {}


def late_entry(outcome, rng):
    """Half enter late, if they are still at risk then."""
    people = draw(750, outcome, rng) | {"entry": rng.uniform(-4, 4, 750).clip(0)}
    return _some(people, people["time"] > people["entry"]), {"entry": "entry"}


def case_cohort(outcome, rng):
    people = draw(900, outcome, rng) | {"drawn": 1 * (rng.permutation(900) < 300)}
    options = {"subcohort": "drawn", "cohort_size": 900}
    return _some(people, people["drawn"] | (people["status"] == 1)), options


def survey(outcome, rng):
    """The chance of being sampled goes with the marker, and does so more in cases."""
    people = draw(1300, outcome, rng)
    chance = 0.25 + 0.5 * expit(np.log(people["marker"]) * (1 + people["status"]))
    return _some(people | {"weight": 1 / chance}, rng.random(1300) < chance), {"weight": "weight"}


def _some(people, kept):
    return {name: values[kept > 0] for name, values in people.items()}


def pooled(outcome, model, sample, seed):
    rng = np.random.default_rng(seed)
    people, design = sample(outcome, rng)
    found = fitted(with_gaps(people, rng), outcome, model, seed, imputations=8, **design)
    rows = (r for r in select(found.rows, measure="coefficient") if r.cause in (None, "1"))
    risks = zip(true_risk(PEOPLE, outcome), predicted(found, PEOPLE, outcome), strict=True)
    return [
        *(
            (r.term, EFFECTS[r.term], r.estimate, r.lower, r.upper)
            for r in rows
            if r.term in EFFECTS
        ),
        *((f"risk {k}", true, *figures) for k, (true, figures) in enumerate(risks, start=1)),
    ]


def at_use(outcome, model, seed, size=600):
    """The interval of someone who lacks a value is for the risk that all their values give."""
    rng = np.random.default_rng(seed)
    found = fitted(with_gaps(draw(size, outcome, rng), rng), outcome, model, seed, imputations=5)
    people, figures = draw(50, outcome, rng), []
    for lacking in (["marker"], ["smoker"], ["stage"], ["age", "marker", "smoker", "stage"]):
        given = people | {name: np.full(50, np.nan) for name in lacking}
        risks = predicted(found, given, outcome, missing="impute")
        label = f"without {lacking[0] if len(lacking) == 1 else 'anything'}"
        figures += zip([label] * 50, true_risk(people, outcome), *risks.T, strict=True)
    return figures


@cache
def published():
    """The true binary model, which has no imputer."""
    coefficients = [f"{term} = {value}" for term, value in EFFECTS.items()]
    return riskwise.equation(
        model="logistic",
        formula=FORMULA,
        coefficient=coefficients,
        intercept=INTERCEPT,
        reference_level="stage = I",
    )


def judged(seed, size=800):
    """With gaps that say nothing of the outcome, a true model stays calibrated."""
    rng = np.random.default_rng(seed)
    data = with_gaps(draw(size, "binary", rng), rng, by_outcome=0)
    options = {"event": "status", "missing": "impute", "slope": True, "seed": seed}
    rows = riskwise.recalibrate(published(), data, **options).rows
    truth = {"recalibration_shift": 0, "recalibration_slope": 1, "oe_ratio": 1}
    return [
        (r.measure, truth[r.measure], r.estimate, r.lower, r.upper)
        for r in rows
        if r.measure in truth and r.model != "after"
    ]


def noise(seed, size=200, columns=4):
    """Imputed given the outcome and then held out, such people would give an AUC well over 0.5."""
    rng = np.random.default_rng(seed)
    x = np.where(rng.random((columns, size)) < 0.4, np.nan, rng.normal(size=(columns, size)))
    data = {f"x{k}": one for k, one in enumerate(x)} | {"status": rng.integers(2, size=size)}
    options = {"model": "logistic", "formula": 'columns("x*")', "event": "status", "seed": seed}
    quick = {"imputations": 2, "folds": 3, "repeats": 1, "resamples": 20, "workers": 1}
    found = riskwise.develop(data, penalty="none", **options, **quick)
    (row,) = select(found.rows, measure="auc", variant=None)
    return [("auc", 0.5, row.estimate, row.lower, row.upper)]


SCENARIOS = {
    "pooled, binary": partial(pooled, "binary", "logistic", plain),
    "pooled, censored": partial(pooled, "censored", "cox", plain),
    "pooled, competing": partial(pooled, "competing", "cox", plain),
    "design, late entry": partial(pooled, "censored", "cox", late_entry),
    "design, case-cohort": partial(pooled, "censored", "cox", case_cohort),
    "design, survey": partial(pooled, "binary", "logistic", survey),
    "at use, binary": partial(at_use, "binary", "logistic"),
    "at use, competing": partial(at_use, "competing", "cox"),
    "recalibrated with an imputer learnt there": judged,
    "noise with 40% gaps": noise,
}
