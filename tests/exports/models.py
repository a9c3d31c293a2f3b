"""A model of every kind and form that can be exported, each fitted once."""

from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

import riskwise
from tests.fitting import DATA, two_causes

PUBLISHED = sorted(path.stem for path in (DATA / "published").glob("*.csv"))


def cohort(size=400, seed=0):
    rng = np.random.default_rng(seed + 100)
    entry = rng.uniform(50, 65, size).round(2)
    return two_causes(size, seed).with_columns(
        case=pl.col("status") == 1,
        died=(pl.col("status") > 0).cast(int),
        size=rng.lognormal(3, 0.5, size),
        site=rng.choice(["North", "south", "East"], size),
        smoker=rng.choice(["No", "Yes"], size),
        entry=entry,
        exit=pl.col("time") + entry + rng.uniform(0.001, 0.009, size),
        time=pl.col("time") + rng.uniform(0.001, 0.009, size) * (rng.random(size) < 0.7),
        early=entry - 50,
        later=pl.col("time") + (entry - 50),
        weight=rng.uniform(1, 3, size),
    )


PEOPLE = cohort()
NEW = cohort(40, 5).with_columns(age=pl.col("entry") + 1)
STACKED = pl.concat(
    PEOPLE.with_columns(pl.col("x") + 0.3 * np.random.default_rng(k).normal(size=400), imp=k)
    for k in (1, 2, 3)
)
RICH = (
    "rcs(x, 4) * z + log(size) + site + smoker + I(size^2 / 1000) + min(size, 30) "
    '+ ifelse(site == "East", sqrt(size), 0) + I(-1 < x <= 1) + offset(z / 4)'
)
TIMED = {"event": "status", "time": "time", "time_unit": "years", "formula": "rcs(x, 3) + site"}
ONE = TIMED | {"event": "died"}
AGED = {"time": "exit", "entry": "entry", "formula": "x + z"}
FITS = {
    "logistic": {"model": "logistic", "event": "case", "formula": RICH},
    "binomial": TIMED | {"model": "binomial", "horizon": [3, 5], "link": "cloglog"},
    "cox": ONE | {"model": "cox", "formula": "rcs(x, 3) + smoker + strata(site, z)"},
    "competing": TIMED | {"model": "cox", "formula": "x + strata(z)", "cause_formula": "2 = site"},
    "weighted": TIMED | {"model": "cox", "weight": "weight"},
    "fine-gray": TIMED | {"model": "fine-gray"},
    "weibull": ONE | {"model": "weibull"},
    "weibull-competing": TIMED | {"model": "weibull"},
    "age-cox": ONE | AGED | {"model": "cox"},
    "age-competing": TIMED | AGED | {"model": "cox"},
    "age-weibull": TIMED | AGED | {"model": "weibull", "entry": "early", "time": "later"},
    "lasso": ONE | {"model": "cox", "formula": "x + size", "penalty": "lasso", "strength": 0.08},
}
DERIVED = {
    "developed-logistic": FITS["logistic"]
    | {"formula": "x + site + size", "select": "backward", "penalty": "none"},
    "developed-competing": FITS["weighted"] | {"weight": None, "penalty": "uniform"},
    "filled": ONE | {"model": "cox", "missing": "impute", "imputations": 3},
    "imputed-logistic": FITS["logistic"] | {"formula": "x + site"},
    "imputed-competing": TIMED | {"model": "cox", "formula": "x + z"},
    "recalibrated-logistic": FITS["logistic"],
    "recalibrated-competing": FITS["competing"],
}


class Case(NamedTuple):
    model: object
    people: pl.DataFrame
    options: dict  # for `export` and `predict` alike

    def predicted(self, people=None, **options):
        people = self.people if people is None else people
        return riskwise.predict(self.model, people, **self.options | options).table()


@cache
def case(name):
    if name in PUBLISHED:
        return _published(name)
    options = (FITS | DERIVED)[name]
    asked = {} if options["model"] == "logistic" else {"horizon": 5}
    if name.startswith("imputed"):
        return Case(riskwise.fit(STACKED, imputation="imp", **options).model, NEW, asked)
    if name.startswith("developed"):
        few = {"resamples": 20, "folds": 2, "repeats": 1, "workers": 1}
        horizons = {"horizon": [2, 6]} if asked else {}
        return Case(riskwise.develop(PEOPLE, **options, **few, **horizons).model, NEW, asked)
    gapped = PEOPLE.with_columns(x=pl.when(pl.col("size") < 35).then("x"))
    model = riskwise.fit(gapped if name == "filled" else PEOPLE, **options).model
    if name.startswith("recalibrated"):
        outcome, others = {"event": options["event"]}, cohort(400, 1)
        if asked:  # in another unit of time
            asked, outcome = {"horizon": 60}, outcome | {"time": "time", "time_unit": "months"}
            others = others.with_columns(pl.col("time") * 12)
        model = riskwise.recalibrate(model, others, slope=True, **asked, **outcome).model
    return Case(model, NEW, asked | ({"age": "age"} if "entry" in options else {}))


def _published(name):
    people = pl.read_csv(DATA / "published" / f"{name}.csv").drop("source")
    asked = {"kfre": {"horizon": 5}, "gail": {"horizon": 5, "age": "age_years"}}
    options = asked.get(name, {} if name == "euroscore-2" else {"horizon": 10})
    return Case(f"published:{name}", people, options)


EVERY = [*FITS, *DERIVED, *PUBLISHED]
