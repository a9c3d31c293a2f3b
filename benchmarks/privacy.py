"""How far a default model's risks lie from an exact one's, in standard errors.

Run `python benchmarks/privacy.py`. Each line is the largest shift over 12 people and 30 times from
the tenth event until 20 are left at risk, then the 95th percentile of those shifts, the largest
relative change in a standard error, and the largest shift in pure risk at a fit's horizon.
"""

from pathlib import Path

import numpy as np
import polars as pl

import riskwise

DATA = Path(__file__).parents[1] / "tests" / "reference" / "data"
KINDS = ("cox", "fine-gray", "additive", "aalen", "nonparametric")


def simulated(size, seed):
    """A hazard ratio of 2 for each standard deviation, and an event in about half."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=size), rng.integers(0, 2, size)
    event, leaving = rng.exponential(8 * np.exp(0.5 * z - 0.7 * x)), rng.uniform(2, 14, size)
    outcome = {"time": np.minimum(event, leaving), "status": 1 * (event < leaving)}
    return pl.DataFrame({"x": x, "z": z, **outcome})


def studies():
    for size in (240, 500, 2000, 10_000):
        yield f"simulated {size}", simulated(size, size), "x + z", {}
    for name, event, formula, design in [
        ("gbsg", "status", "age + size + log(nodes) + hormon", {}),
        ("gbsg", "status", "rcs(age, 4) + rcs(log(pgr + 1), 3)", {}),
        ("mgus2", "status", "age + male + mspike", {}),
        ("trace", "death", "age + sex + diabetes + chf + vf", {}),
        ("rotterdam_sample", "death", "age + nodes + grade3", {"weight": "weight"}),
        ("nwtco_case_cohort", "relapse", "unfavourable + age", CASE_COHORT),
    ]:
        people = pl.read_csv(DATA / f"fit_{name}.csv").with_columns(status=event)
        yield name + " splines" * ("rcs" in formula), people, formula, design


CASE_COHORT = {"subcohort": "subcohort", "cohort_size": 4028}


def shifts(people, asked, **options):
    """In risks, over the exact standard errors; and in those errors, relatively."""
    fits = (riskwise.fit(people, exact=exact, **options) for exact in (False, True))
    default, exact = (riskwise.predict(fit, people[:12], **asked).table() for fit in fits)
    change = (default["estimate"] - exact["estimate"]) / exact["se"]
    return change.abs().to_numpy(), (default["se"] / exact["se"] - 1).abs().to_numpy()


def main():
    print(f"{'':34}{'events':>7}{'largest':>9}{'95%':>7}{'SE':>7}{'horizon':>9}")
    for kind in KINDS:
        for name, people, formula, design in studies():
            events = people.filter(status=1)["time"].sort()
            last = min(people["time"].sort()[-20], events[-1])
            times = np.unique(np.quantile(events.filter(events <= last)[9:], np.linspace(0, 1, 30)))
            options = {"model": kind, "time": "time", "event": "status", **design}
            options["formula"] = "1" if kind == "nonparametric" else formula
            risk, se = shifts(people, {"horizon": times.tolist()}, **options)
            asked = {"horizon": float(times[times.size // 2]), "pure": kind != "fine-gray"}
            at_end, _ = shifts(people, asked, horizon=asked["horizon"], **options)
            print(
                f"{kind:14}{name:20}{events.len():7}{risk.max():9.3f}{np.quantile(risk, 0.95):7.3f}"
                f"{se.max():7.1%}{at_end.max():9.0e}"
            )


if __name__ == "__main__":
    main()
