"""Does the verdict stay right when those at high risk drop out sooner?

Both models are calibrated, and `new` has the greater net benefit. 1,500 people, competing risks.
"""

import argparse
from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed

import riskwise
from benchmarks.evidence import truth
from benchmarks.evidence.judging import DEPENDENT, TIMED
from riskwise.rows import find

THRESHOLD = 0.2
COLUMNS = (
    "adjusted, %",
    "called miscalibrated, %",
    "`old` called better, %",
    "bias in O/E",
    "by Kaplan-Meier",
    "bias in net benefit per 1,000",
    "by Kaplan-Meier",
)


FORMATS = (".0f", ".1f", ".1f", "+.3f", "+.3f", "+.1f", "+.1f")


def trial(world: truth.World, seed: int) -> list[float]:
    people = world.draw(1500, np.random.default_rng(seed))
    result = riskwise.evaluate(people, risk=["old", "new"], threshold=THRESHOLD, **TIMED)
    main = result.study.at(truth.HORIZON)
    parts = main, main.unadjusted or main
    benefit = truth.at_threshold(world, "new", THRESHOLD)["net_benefit"]
    at = {"model": "new", "threshold": THRESHOLD}
    return [
        100 * main.adjusted,
        100 * ("`new` is miscalibrated" in result.verdict),
        100 * ("`old` is better." in result.verdict),
        *(find(part.rows, "oe_ratio", model="new").estimate - 1 for part in parts),
        *(1000 * (find(part.rows, "net_benefit", **at).estimate - benefit) for part in parts),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    print("| hazard ratio of dropout |", " | ".join(COLUMNS), "|")
    for ratio in (1, 1.2, 1.5, 2):  # for each unit of the log odds of risk
        world = replace(DEPENDENT, dependence=float(np.log(ratio)))
        trials = (delayed(trial)(world, seed) for seed in range(arguments.runs))
        means = np.mean(Parallel(arguments.workers)(trials), axis=0)
        figures = (f"{x:{form}}" for x, form in zip(means, FORMATS, strict=True))
        print(f"| {ratio} |", " | ".join(figures), "|", flush=True)


if __name__ == "__main__":
    main()
