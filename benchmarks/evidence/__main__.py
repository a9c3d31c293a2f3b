"""Measure bias and 95% coverage against known truth.

A scenario is a function from a seed to (label, truth, estimate, lower, upper) for each figure.
"""

import argparse
import csv
import importlib
import re
import sys
import zlib
from collections import defaultdict
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from riskwise import DataError

MODULES = tuple(sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py")))
SLOW = {
    r"^gaps: (noise|at use)": 5,
    r"^families": 3,
    r"^models: \w+ band": 2,
}  # the runs are divided by these
HEADER = ("scenario", "figure", "runs", "truth", "bias", "bias_in_sd", "coverage", "above", "below")


def scenarios() -> dict:
    modules = {name: importlib.import_module(f"benchmarks.evidence.{name}") for name in MODULES}
    return {
        f"{name}: {k}": v
        for name, one in modules.items()
        for k, v in getattr(one, "SCENARIOS", {}).items()
    }


def batch(name: str, seeds: range) -> list:
    scenario, found = scenarios()[name], []
    for seed in seeds:
        try:
            found += scenario(zlib.crc32(name.encode()) + seed)  # so that scenarios share no luck
        except DataError:  # a refusal is no wrong number; it shows as fewer runs
            continue
    return found


def measured(name: str, runs: int, workers: int) -> list[tuple]:
    batches = (delayed(batch)(name, range(first, runs, workers)) for first in range(workers))
    figures = defaultdict(list)
    for found in Parallel(workers)(batches):
        for label, *numbers in found:
            figures[label].append(numbers)
    lines = []
    for label, numbers in figures.items():
        true, estimate, lower, upper = np.array(numbers, dtype=float).T
        error, above, below = (
            estimate - true,
            np.mean(lower > true + 1e-9),
            np.mean(upper < true - 1e-9),
        )
        sizes = (true.mean(), error.mean(), error.mean() / (error.std() or np.inf))
        shares = (1 - above - below, above, below)
        lines.append(
            (
                name,
                label,
                true.size,
                *(f"{x:.3g}" for x in sizes),
                *(f"{100 * x:.1f}" for x in shares),
            )
        )
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="run the scenarios whose names hold one of these")
    parser.add_argument("--runs", type=int, default=1500, help="fewer for the slowest scenarios")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--csv", type=Path, help="also append every figure to this file")
    arguments = parser.parse_args()
    print("| scenario | runs | figures | least | median | greatest | below 93% |")
    for name in scenarios():
        if arguments.only and not any(part in name for part in arguments.only):
            continue
        divisor = next((by for pattern, by in SLOW.items() if re.search(pattern, name)), 1)
        lines = measured(name, arguments.runs // divisor, arguments.workers)
        if arguments.csv:
            with arguments.csv.open("a", newline="") as file:
                csv.writer(file).writerows(lines if file.tell() else [HEADER, *lines])
        coverage = np.array([float(line[6]) for line in lines])
        spread = " | ".join(f"{x:.1f}" for x in np.quantile(coverage, [0, 0.5, 1]))
        low = "; ".join(f"{line[1]} {line[6]}" for line in lines if float(line[6]) < 93)
        print(f"| {name} | {max(line[2] for line in lines)} | {len(lines)} | {spread} | {low} |")
        sys.stdout.flush()


if __name__ == "__main__":
    main()
