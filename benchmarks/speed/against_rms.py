"""Time `develop --bootstrap` against `rms::validate`: 200 refits of 5,000 people and 15 columns.

Ours also cross-validates once and gives intervals. Times are CPU seconds on one thread, once each
package is loaded. With --pbc, the study of the tutorial is timed too, and with --panel a default
`compare` of 5,000 people and 3,000 markers, in wall time on every core.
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

PBC = Path(__file__).parents[2] / "examples" / "pbc.csv"
TIMED = {"model": "cox", "event": "status", "time": "time", "horizon": 5}
JOBS = {
    "lrm(y ~ %s": {"model": "logistic", "event": "y"},
    "cph(survival::Surv(time, status) ~ %s": TIMED,
}
RMS = """
suppressMessages(library(rms)); d <- read.csv("data.csv")
cat(sum(system.time(validate(%s, d, x = TRUE, y = TRUE), B = 200))[1:2]))
"""


def cohort(x, eta, rng):
    own, leaves = rng.exponential(10 / np.exp(eta)), rng.uniform(0, 20, eta.size)
    outcomes = {"time": np.minimum(own, leaves), "status": 1 * (own <= leaves)}
    outcomes["y"] = 1 * (rng.logistic(size=eta.size) < eta - 1)
    return pl.DataFrame({f"x{number}": values for number, values in enumerate(x)} | outcomes)


def seconds(function, *data, clock=time.process_time, **options):
    started = clock()
    function(*data, **options)
    return clock() - started


def against_rms(rscript, folder, rng):
    x = rng.standard_normal((15, 5000))
    data = cohort(x, np.linspace(-0.4, 0.4, 15) @ x, rng)
    data.write_csv(folder / "data.csv")
    formula = " + ".join(data.columns[:15])
    asked = {"formula": formula, "bootstrap": True, "repeats": 1, "workers": 1}
    asked["measure"] = ["auc", "calibration_slope", "brier"]
    for call, options in JOBS.items():
        riskwise.develop(data[:1000], resamples=20, **asked, **options)
        ours = seconds(riskwise.develop, data, resamples=200, **asked, **options)
        line = f"{options['model']}: {ours:.2f} s"
        if rscript:
            code = RMS % (call % formula)
            run = subprocess.run([rscript, "-e", code], cwd=folder, capture_output=True, check=True)
            line += f"; rms {float(run.stdout):.2f} s, {float(run.stdout) / ours:.1f} times as long"
        print(line)


def pbc(folder):
    terms = "trt + age + sex + ascites + hepato + spiders + edema + log(bili) + chol + albumin"
    terms += " + log(copper) + alk.phos + ast + platelet + protime + stage"
    options = TIMED | {"cause": 2, "horizon": 1826, "threshold": 0.3, "report": folder / "r.html"}
    print(f"PBC: {seconds(riskwise.develop, PBC, formula=terms, workers=1, **options):.1f} s")


def panel(rng):
    """Ten factors run through the markers, of which twenty matter beside five clinical terms."""
    x = rng.standard_normal((3005, 5000))
    x[5:] += 0.2 * rng.standard_normal((3000, 10)) @ rng.standard_normal((10, 5000))
    data = cohort(x, 0.3 * x[:5].sum(axis=0) + 0.1 * x[5:25].sum(axis=0), rng)
    data = data.rename({f"x{number}": f"prot_{number}" for number in range(5, 3005)})
    old = " + ".join(data.columns[:5])
    models = {"old": old, "new": f'{old} + columns("prot_*")', "penalty": "elastic-net"}
    print(
        f"panel: {seconds(riskwise.compare, data, clock=time.monotonic, **models, **TIMED):.0f} s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", help="the path of Rscript, with rms installed")
    parser.add_argument("--pbc", action="store_true")
    parser.add_argument("--panel", action="store_true")
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        against_rms(arguments.rscript, Path(folder), rng)
        if arguments.pbc:
            pbc(Path(folder))
    if arguments.panel:
        panel(np.random.default_rng(1))


if __name__ == "__main__":
    main()
