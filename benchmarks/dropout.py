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
from riskwise.rows import select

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
    is_adjusted = any(row.variant == "kaplan-meier" for row in result.rows)
    variants = None, "kaplan-meier" if is_adjusted else None
    claims = {(claim.claim, claim.model) for claim in result.claims}
    benefit = truth.at_threshold(world, "new", THRESHOLD)["net_benefit"]

    def estimates(measure: str, **keys: float) -> list[float]:
        own = select(result.rows, measure=measure, model="new", versus=None, **keys)
        return [next(row.estimate for row in own if row.variant == each) for each in variants]

    return [
        100 * is_adjusted,
        100 * (("miscalibrated", "new") in claims),
        100 * (("better", "old") in claims),
        *(ratio - 1 for ratio in estimates("oe_ratio")),
        *(1000 * (gain - benefit) for gain in estimates("net_benefit", threshold=THRESHOLD)),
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
