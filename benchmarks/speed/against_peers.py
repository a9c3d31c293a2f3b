"""Time each job against its fastest correct peer, on one thread, and check that they agree."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

ONE_THREAD = ("OPENBLAS", "OMP", "MKL", "NUMBA", "RAYON")
os.environ |= {f"{name}_NUM_THREADS": "1" for name in ONE_THREAD}
os.environ |= {"POLARS_MAX_THREADS": "1"}

import numpy as np  # noqa: E402
import polars as pl  # noqa: E402

import riskwise  # noqa: E402
from benchmarks.speed.population import FORMULA, HORIZON, population  # noqa: E402
from riskwise.rows import select  # noqa: E402

HERE = Path(__file__).parent
TIMED = {"risk": ["old", "new"], "time": "days", "horizon": HORIZON}


def estimates(result, **keys) -> list[float]:
    """The peers never adjust for censoring that depends on risk."""
    rows = select(result.rows, versus=None, **keys)
    rows = select(rows, variant="kaplan-meier") or rows
    return [row.estimate for row in rows if row.model != "treat all"]


def binary_auc(people):
    result = riskwise.evaluate(people, risk=["old", "new"], event="case", measure="auc")
    return [*estimates(result), result.rows[-1].se]


def auc_and_brier(people):
    result = riskwise.evaluate(people, event="status", measure=["auc", "brier"], **TIMED)
    return [*estimates(result), select(result.rows, measure="brier", versus="old")[0].se]


def uno_c(people):
    return estimates(riskwise.evaluate(people, event="single", measure="uno_c", **TIMED))


def decision_curve(people):
    thresholds = [percent / 100 for percent in range(1, 100)]
    result = riskwise.evaluate(
        people, event="single", threshold=thresholds, measure="net_benefit", **TIMED
    )
    return estimates(result, threshold=0.2)


def coefficients(people, **options):
    rows = select(
        riskwise.fit(people, formula=FORMULA, time="days", **options).rows, measure="coefficient"
    )
    return [*(row.estimate for row in rows), *(row.se for row in rows)]


def cox(people):
    return coefficients(people, model="cox", event="single")


def fine_gray(people):
    return coefficients(people, model="fine-gray", event="status", ties="breslow")


def absolute_risk(people):
    model = riskwise.fit(
        people.head(10_000), model="cox", formula=FORMULA, event="status", time="days"
    )
    risks = riskwise.predict(model, people.head(1000), horizon=HORIZON).table()
    return [risks["estimate"].mean(), risks["se"].mean()]


class Job(NamedTuple):
    ours: Callable
    peer: str
    target: int
    tolerance: float  # relative; above rounding only where conventions differ
    dependence: float = 0.0  # of censoring on risk


JOBS = [
    Job(binary_auc, "R pROC", 10, 1e-6),
    Job(auc_and_brier, "R riskRegression Score", 25, 1e-3),  # its variance of the Brier score
    Job(uno_c, "Python survival", 5, 1e-6),
    Job(decision_curve, "Python dcurves", 20, 1e-6),
    Job(decision_curve, "Python dcurves", 20, 1e-6, dependence=0.5),
    Job(cox, "R survival coxph.fit", 2, 1e-6),
    Job(fine_gray, "Python comprisk", 5, 1e-2),  # it leaves censoring out of the variance
    Job(absolute_risk, "R riskRegression CSC", 100, 3e-2),  # its variance is the robust one
]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help="default: all")
    parser.add_argument("--rscript", default="Rscript", help="with riskRegression and pROC")
    parser.add_argument("--python", default="python", help="with survival, dcurves and comprisk")
    arguments = parser.parse_args()
    agreed = True
    print("| job | peer | peer, s | riskwise, s | ratio | target | largest relative difference |")
    with tempfile.TemporaryDirectory() as folder:
        for job in JOBS:
            name = job.ours.__name__
            if arguments.jobs and name not in arguments.jobs:
                continue
            people = pl.DataFrame(population(1_000_000, dependence=job.dependence))
            people.write_csv(data := Path(folder) / "people.csv")
            in_r = job.peer.startswith("R ")
            peer = (
                (arguments.rscript, HERE / "peers.R")
                if in_r
                else (arguments.python, HERE / "python_peers.py")
            )
            printed = subprocess.run(
                [*peer, name, data], check=True, stdout=subprocess.PIPE, text=True
            )
            theirs, *expected = map(float, printed.stdout.splitlines()[-1].split())
            answers, seconds = job.ours(people), []
            for _ in range(3):
                started = time.process_time()
                job.ours(people)
                seconds.append(time.process_time() - started)
            ours, gap = np.median(seconds), np.abs(np.divide(answers, expected) - 1).max()
            agreed &= gap <= job.tolerance
            figures = f"{theirs:.2f} | {ours:.3f} | {theirs / ours:.1f} | {job.target} | {gap:.0e}"
            print(
                f"| {name}{', dependent' * bool(job.dependence)} | {job.peer} | {figures} |",
                flush=True,
            )
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
