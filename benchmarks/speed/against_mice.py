"""Time `fit --missing impute` against mice, and compare what the two impute for PBC.

Both use predictive mean matching for numbers and logistic regression for categories, given the
outcome. Times are CPU seconds on one thread.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

os.environ |= {f"{name}_NUM_THREADS": "1" for name in ("OPENBLAS", "OMP", "MKL")}
os.environ |= {"POLARS_MAX_THREADS": "1"}

import numpy as np
import polars as pl

import riskwise
from riskwise.imputation.spec import MissingSpec
from riskwise.models.imputing import imputed_cohorts, read_with_gaps
from riskwise.models.spec import ModelSpec
from riskwise.rows import select

PBC = Path(__file__).parents[2] / "examples" / "pbc.csv"
TIMES = 100
LOGGED = ("bili", "chol", "copper", "alk.phos", "ast", "trig")
PLAIN = ("age", "sex", "ascites", "hepato", "spiders", "edema", "albumin", "platelet", "protime")
FORMULA = " + ".join([*PLAIN, *(f"log({name})" for name in LOGGED), "factor(stage)"])
OPTIONS = {"model": "cox", "formula": FORMULA, "time": "time", "event": "dead"}
SPEED = """
d <- read.csv("data.csv")
cpu <- system.time({
  fits <- with(mice::mice(d, m = 5, printFlag = FALSE, seed = 1), glm(y ~ %s, binomial))
  pooled <- mice::pool(fits)
})
cat(sum(cpu[1:2]))
"""
AGREEMENT = """
d <- read.csv("data.csv", stringsAsFactors = TRUE)
logged <- c(%s)
d[logged] <- log(d[logged])
for (name in c("ascites", "hepato", "spiders", "stage")) d[[name]] <- factor(d[[name]])
d$hazard <- mice::nelsonaalen(d, time, dead)
uses <- mice::make.predictorMatrix(d)
uses[, "time"] <- 0
imp <- mice::mice(d, m = %d, predictorMatrix = uses, printFlag = FALSE, seed = 1)
write.csv(mice::complete(imp, "long"), "long.csv", row.names = FALSE)
fits <- with(imp, survival::coxph(survival::Surv(time, dead) ~ %s))
write.csv(summary(mice::pool(fits)), "pooled.csv")
"""


def in_r(rscript, folder, data, code):
    data.write_csv(folder / "data.csv", null_value="NA")
    run = subprocess.run([rscript, "-e", code], cwd=folder, capture_output=True, check=True)
    return run.stdout.decode()


def speed(rscript, folder, size=20_000, columns=15):
    rng = np.random.default_rng(0)
    x = 0.6 * rng.standard_normal(size) + 0.8 * rng.standard_normal((columns, size))
    y = 1 * (rng.logistic(size=size) < -1.5 + 0.3 * x[:5].sum(axis=0))
    x[rng.random(x.shape) < 0.1] = np.nan
    data = pl.DataFrame({f"x{k}": one for k, one in enumerate(x)} | {"y": y}, nan_to_null=True)
    formula = " + ".join(data.columns[:-1])
    options = {"model": "logistic", "formula": formula, "event": "y", "missing": "impute"}
    riskwise.fit(data[:500], imputations=2, **options)
    start = time.process_time()
    riskwise.fit(data, imputations=5, **options)
    ours, theirs = time.process_time() - start, float(in_r(rscript, folder, data, SPEED % formula))
    print(f"5 imputations of {size:,} x {columns} and the fit: {ours:.2f} s; mice {theirs:.1f} s")


def agreement(rscript, folder):
    data = pl.read_csv(PBC, null_values="NA", infer_schema_length=None)
    data = data.select(*PLAIN, *LOGGED, "stage", "time", dead=1 * (pl.col("status") == 2))
    terms = " + ".join([*PLAIN, *LOGGED, "stage"])
    in_r(rscript, folder, data, AGREEMENT % (", ".join(map(repr, LOGGED)), TIMES, terms))
    spec, missing = ModelSpec.of(OPTIONS), MissingSpec(missing="impute", imputations=TIMES)
    cohort, start = read_with_gaps(data, spec, missing), time.process_time()
    tables = [one.table for one in imputed_cohorts(cohort, [spec], missing)]
    print(f"One imputation of PBC: {1000 * (time.process_time() - start) / TIMES:.1f} ms")

    long = pl.read_csv(folder / "long.csv", infer_schema_length=None)
    print("| column | gaps | mean | mice | SD | mice | r of people's means |")
    for name in (name for name in data.columns if data[name].null_count()):
        gap, ours = data[name].is_null().to_numpy(), np.array([t.numbers(name) for t in tables])
        ours = (np.log(ours) if name in LOGGED else ours)[:, gap]
        theirs = long[name].to_numpy().reshape(TIMES, -1)[:, gap]
        r = np.corrcoef(ours.mean(axis=0), theirs.mean(axis=0))[0, 1]
        figures = (ours.mean(), theirs.mean(), ours.std(), theirs.std(), r)
        print(f"| {name} | {gap.sum()} |", " | ".join(f"{x:.3g}" for x in figures), "|")

    found = riskwise.fit(data, missing="impute", imputations=TIMES, **OPTIONS)
    value, se = np.array([(r.estimate, r.se) for r in select(found.rows, measure="coefficient")]).T
    peer, peer_se = pl.read_csv(folder / "pooled.csv").select("estimate", "std.error").to_numpy().T
    print(f"Coefficients differ by at most {np.abs((value - peer) / peer_se).max():.2f} of an SE.")
    print(f"SEs are {(se / peer_se).min():.2f} to {(se / peer_se).max():.2f} times mice's.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", default="Rscript", help="an R that has mice and survival")
    rscript = parser.parse_args().rscript
    with tempfile.TemporaryDirectory() as folder:
        speed(rscript, Path(folder))
        agreement(rscript, Path(folder))


if __name__ == "__main__":
    main()
