"""How a default model grows with its fit, and how often one without a unit of time is refused.

For the second, each trial draws a hazard's shape, a competing risk, and each study's size and
length (2 to 20 years). The validation cohort is then in the same unit, with a true or a
miscalibrated model, or in another.
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

import riskwise
from benchmarks.speed.population import HORIZON, population

TRIALS = 200
CASES = {  # the fit's and the validation's units in a year, and the true hazard over the model's
    "same unit, true model": (1, 1, 1),
    "same unit, hazard 3 times the model's": (1, 1, 3),
    "same unit, hazard a third of the model's": (1, 1, 1 / 3),
    "years, judged in months": (1, 12, 1),
    "months, judged in years": (12, 1, 1),
    "years, judged in days": (1, 365.25, 1),
    "days, judged in years": (365.25, 1, 1),
    "days, judged in months": (365.25, 12, 1),
}


def cohort(
    rng: np.random.Generator,
    shape: float,
    competing: float,
    length: float,
    ratio: float,
    per: float,
) -> dict[str, np.ndarray]:
    size = int(rng.integers(500, 2000))
    x = rng.normal(size=size)
    own = 5 * (rng.exponential(size=size) / (0.3 * ratio * np.exp(0.6 * x))) ** (1 / shape)
    ends = [rng.uniform(length / 2, length, size), own, rng.exponential(1 / competing, size)]
    return {"x": x, "time": np.min(ends, axis=0) * per, "status": np.argmin(ends, axis=0)}


def growth(sizes: list[int]) -> None:
    """With two causes: the file's kB, and the CPU seconds for 20,000 people's risks from it."""
    new = population(20_000)
    print("| model | times |", " | ".join(f"{size:,}" for size in sizes), "|")
    for kind in ("cox", "fine-gray", "additive", "aalen", "nonparametric"):
        formula = "1" if kind == "nonparametric" else "x1 + x2 + x3"
        for whole_days in (False, True):
            cells = [kind, "whole days" if whole_days else "distinct"]
            for size in sizes:
                with tempfile.TemporaryDirectory() as folder:
                    path, people = Path(folder) / "m.json", population(size, whole_days=whole_days)
                    outcome = {"time": "days", "event": "status"}
                    riskwise.fit(people, model=kind, formula=formula, **outcome, save=path)
                    riskwise.predict(path, new, horizon=HORIZON)  # which loads the code
                    started = time.process_time()
                    riskwise.predict(path, new, horizon=HORIZON)
                    seconds = time.process_time() - started
                    cells.append(f"{path.stat().st_size / 1000:.0f}; {seconds:.2f}")
            print("|", " | ".join(cells), "|", flush=True)


def refusals() -> None:
    rng, outcome = np.random.default_rng(0), {"time": "time", "event": "status"}
    for name, (own, per, ratio) in CASES.items():
        refused = Counter[bool]()
        for trial in range(TRIALS):
            world = rng.uniform(0.7, 1.5), rng.choice([1e-9, 0.05])
            lengths = np.exp(rng.uniform(np.log(2), np.log(20), 2))
            kind = ("cox", "weibull")[trial % 2]
            data = cohort(rng, *world, lengths[0], 1, own)
            model = riskwise.fit(data, model=kind, formula="x", **outcome)
            data, horizon = cohort(rng, *world, lengths[1], ratio, per), lengths.min() / 2 * per
            try:
                riskwise.evaluate(data, risk=model, horizon=horizon, measure="oe_ratio", **outcome)
                refused[False] += 1
            except riskwise.DataError as error:
                refused["unit of time" in str(error)] += 1
        print(f"{name:42}{refused[True] / TRIALS:7.1%} refused")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, nargs="+", default=[20_000, 200_000, 2_000_000])
    growth(parser.parse_args().people)
    refusals()
