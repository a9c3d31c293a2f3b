"""Penalised fits beside glmnet, in CPU seconds on one thread, and how well each predicts.

    python benchmarks/speed/penalised.py [JOB ...] [--rscript PATH] [--scale 0.1]

A tuned job times the whole of `riskwise.fit` on a data frame, against `cv.glmnet` on a matrix, and
gives each one's gain in log-likelihood for a thousand new people. A path job times 100
strengths from the raw columns, and gives the worst optimality condition as a share of the strength.
"""

import argparse
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import polars as pl

import riskwise
from riskwise.inference.arrays import Floats
from riskwise.solvers.cox import partial_likelihood
from riskwise.solvers.losses import BinaryLoss, CoxLoss, Loss
from riskwise.solvers.path import EVERYONE, PathSolver, Penalised
from riskwise.solvers.tuning import strengths

NEW_PEOPLE = 10_000


@dataclass(frozen=True)
class Job:
    model: str
    people: int
    columns: int
    mix: float = 1.0
    factors: int = 0  # that the columns share, for half of their variance
    dense: bool = False  # every column has an effect, and not only ten
    tuned: bool = True


JOBS = {
    f"{name}{model}-{shape}": Job(model, *size, tuned=not name)
    for name in ("", "path-")
    for model in ("logistic", "cox")
    for shape, size in {"wide": (20_000, 1_000), "tall": (200_000, 50)}.items()
} | {
    "path-factors": Job("logistic", 20_000, 1_000, factors=5, tuned=False),
    "factors": Job("logistic", 5_000, 300, factors=5),
    "dense": Job("cox", 5_000, 300, dense=True),
    "ridge": Job("logistic", 5_000, 300, mix=0, factors=5, dense=True),
    "elastic-net": Job("cox", 5_000, 300, mix=0.5, factors=5),
    "panel-lasso": Job("logistic", 1_000, 10_000, factors=5),
    "panel-elastic-net": Job("cox", 500, 5_000, mix=0.5, factors=5),
    "panel-ridge": Job("logistic", 500, 5_000, mix=0, factors=5, dense=True),
    "fine-gray": Job("fine-gray", 1_000, 30),
    "small": Job("cox", 418, 20, factors=2),
}


def simulate(job: Job, people: int, seed: int) -> tuple[Floats, Floats, Floats]:
    """Columns, times and event codes. The true linear predictor has a variance of 1."""
    truth, rng = np.random.default_rng(0), np.random.default_rng(seed)
    beta = truth.normal(size=job.columns) * (job.dense | (np.arange(job.columns) < 10))
    loadings = truth.normal(size=(job.columns, job.factors)) / np.sqrt(max(job.factors, 1))
    beta /= np.sqrt(beta @ beta + np.square(beta @ loadings).sum())
    x = rng.normal(size=(job.columns, people)).T
    x += (loadings @ rng.normal(size=(job.factors, people))).T
    eta = x @ beta
    if job.model == "logistic":
        return x, np.ones(people), 1.0 * (rng.logistic(size=people) < eta - 1.2)
    times = rng.exponential(size=(3, people)) * [[0.6], [1], [1.5]]
    times[1] *= np.exp(-eta)
    times = times if job.model == "fine-gray" else times[:2]
    return x, times.min(axis=0), 1.0 * times.argmin(axis=0)


def loss_of(job: Job, times: Floats, event: Floats) -> Loss:
    ones, everyone = np.ones(event.size), np.ones((1, event.size), np.bool_)
    if job.model == "logistic":
        return BinaryLoss(event, "logit", ones, everyone)
    # Without censoring weights, Fine and Gray's risk sets still rank two fits fairly.
    times = np.where(event == 2, times.max(), times)
    return CoxLoss(partial_likelihood(np.zeros((ones.size, 0)), times, event == 1, ones), everyone)


def tuned(job: Job, x: Floats, times: Floats, event: Floats) -> tuple[float, Floats]:
    """The seconds taken, and the intercept (or 0) with the coefficients."""
    names = [f"x{place}" for place in range(job.columns)]
    frame = pl.DataFrame({"t": times, "event": event, **dict(zip(names, x.T, strict=True))})
    options = {} if job.model == "logistic" else {"time": "t"}
    options |= {"formula": 'columns("x*")', "penalty": "elastic-net", "mix": job.mix}
    started = time.process_time()
    fitted = riskwise.fit(frame, model=job.model, event="event", **options)
    seconds = time.process_time() - started
    found = {row.term: row.estimate for row in fitted.rows if row.measure == "coefficient"}
    return seconds, np.array([found.get(name, 0) for name in ("intercept", *names)])


def path(job: Job, x: Floats, times: Floats, event: Floats) -> tuple[float, float]:
    """The seconds taken, and the worst optimality condition, worked out afresh."""
    started = time.process_time()
    x = x - x.mean(axis=0)
    spread, loss = np.sqrt(np.einsum("ij,ij->j", x, x) / len(x)), loss_of(job, times, event)
    problem = Penalised(
        x=x,
        spread=spread,
        free=np.zeros(job.columns, np.bool_),
        intercept=0.0 if job.model == "logistic" else None,
        offset=None,
        people=np.ones(len(x)),
        mix=1.0,
    )
    solver = PathSolver(problem, loss, np.ones((1, len(x)), np.bool_))
    grid = strengths(solver)
    fits = np.vstack([at[:, 0] for at, _ in solver.path(grid, EVERYONE, 9e-4)])
    seconds, beta = time.process_time() - started, solver.coefficients(fits)
    eta = beta @ x.T + fits[:, : solver.first].sum(axis=1)[:, None]
    score = np.array([loss.residuals(one, 0) for one in eta]) @ x / spread / len(x) / grid[:, None]
    return seconds, np.where(beta == 0, np.abs(score) - 1, np.abs(score - np.sign(beta))).max()


def glmnet(job: Job, data: tuple[Floats, Floats, Floats], rscript: str) -> tuple[float, Floats]:
    with tempfile.TemporaryDirectory() as folder:
        np.vstack([data[1], data[2], data[0].T]).tofile(file := Path(folder, "data"))
        given = file, job.model, len(data[1]), job.columns, job.mix, int(job.tuned)
        command = [rscript, Path(__file__).with_suffix(".R"), *map(str, given)]
        seconds, *beta = map(float, subprocess.check_output(command).split())
    return seconds, np.array(beta)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=", ".join(JOBS))
    parser.add_argument("--rscript", help="leave it out to time riskwise alone")
    parser.add_argument("--scale", type=float, default=1.0, help="a share of the people")
    asked = parser.parse_args()
    tuned(JOBS["small"], *simulate(JOBS["small"], 200, 1))  # imports are timed on neither side
    for name in asked.jobs:
        job = replace(JOBS[name], people=int(JOBS[name].people * asked.scale))
        data = simulate(job, job.people, 1)
        found = {"riskwise": (tuned if job.tuned else path)(job, *data)}
        found |= {"glmnet": glmnet(job, data, asked.rscript)} if asked.rscript else {}
        line = f"{name:20}{job.people:>8,} x {job.columns:<7,}"
        line += "".join(f"{who} {seconds:6.2f} s  " for who, (seconds, _) in found.items())
        if job.tuned:
            x, *outcome = simulate(job, NEW_PEOPLE, 2)
            loss = loss_of(job, *outcome)
            null = loss.value(np.full(NEW_PEOPLE, np.log(1 / np.mean(outcome[1] != 1) - 1)))
            gains = (loss.value(b[0] + x @ b[1:]) - null for _, b in found.values())
            line += "new people: " + ", ".join(f"{gain * 1000 / NEW_PEOPLE:.1f}" for gain in gains)
        else:
            line += f"optimal to {found['riskwise'][1]:.3%}"
        print(line, flush=True)


if __name__ == "__main__":
    main()
