"""CPU seconds of `evaluate` on one thread, in the kinds of data that cost it most."""

import argparse
import os
import time
from typing import Any

os.environ |= {f"{name}_NUM_THREADS": "1" for name in ("OPENBLAS", "OMP")}
os.environ |= {"POLARS_MAX_THREADS": "1"}

import numpy as np
import polars as pl

import riskwise
from benchmarks.speed.population import HORIZON, population

MILLION = 1_000_000
CURVE = {"event": "single", "threshold": np.arange(1, 100) / 100, "measure": "net_benefit"}
# By name: the people, how they differ from the usual ones, and what is asked besides the usual.
JOBS: dict[str, tuple[int, dict[str, Any], dict[str, Any]]] = {
    "curve": (MILLION, {}, CURVE),
    "curve-dependent": (MILLION, {"dependence": 0.5}, CURVE),
    "curve-distinct": (MILLION, {"whole_days": False}, CURVE),
    "all": (MILLION, {}, {}),
    "all-dependent": (MILLION, {"dependence": 0.5}, {}),
    "all-distinct": (MILLION, {"whole_days": False}, {}),
    "all-dependent-distinct": (MILLION, {"dependence": 0.5, "whole_days": False}, {}),
    "centres": (5000, {}, {"centre": "of_200"}),
    "groups": (200_000, {}, {"by": "of_50"}),
    "thresholds": (6000, {}, {"risk": "new", "threshold": np.arange(1, 1001) / 2000}),
}


def seconds(people: int, how: dict[str, Any], asked: dict[str, Any]) -> float:
    groups = {f"of_{size}": np.arange(people) % size for size in (50, 200)}
    data = pl.DataFrame(population(people, **how) | groups)
    usual = {"risk": ["old", "new"], "event": "status", "time": "days", "threshold": 0.1}
    started = time.process_time()
    _ = riskwise.evaluate(data, horizon=HORIZON, **(usual | asked)).verdict
    return time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"default: all of {', '.join(JOBS)}")
    chosen = parser.parse_args().jobs or JOBS
    seconds(100_000, {"dependence": 0.5}, {"threshold": np.arange(1, 10) / 20})  # loads libraries
    print("| job | people | CPU seconds |")
    for name in chosen:
        print(f"| {name} | {JOBS[name][0]:,} | {seconds(*JOBS[name]):.2f} |", flush=True)


if __name__ == "__main__":
    main()
