"""Every command and kind at a usual size and at ten times that. It fails if any grows too fast."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

EXAMPLES = Path(__file__).parents[2] / "examples"
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "POLARS_MAX_THREADS", "LOKY_MAX_CPU_COUNT"), "1")
# Ten times the people may take this many times as much, which allows for sorting and for caches.
MOST_TIME, MOST_MEMORY = 20, 13
SHORTEST, SMALLEST = 0.05, 30  # seconds and megabytes, below which a ratio is noise
DATA, MODEL = "people.csv", "model.json"

FORMULA = "rcs(x1) + x2 * x3 + x4 + x5 + grade"
BINARY = {"event": "case"}
TIMED = {"event": "status", "time": "years"}
JUDGED = {**TIMED, "horizon": 5, "threshold": 0.1}
BOTH = {"risk": ["old", "new"]}
RIVALS = {"old": "x1 + x2", "new": "x1 + x2 + x3"}
PANEL = 'columns("m*")'


class Job(NamedTuple):
    people: int
    command: str
    options: dict[str, Any]
    arguments: tuple[str, ...] = (DATA,)
    fit: dict[str, Any] | None = None  # of a model that is first saved from the same people


def fitting(people: int, model: str, **more: Any) -> Job:
    outcome = BINARY if model == "logistic" else TIMED
    return Job(people, "fit", {"model": model, "formula": FORMULA, **outcome, **more})


def using(people: int, command: str, model: str, options: dict[str, Any], **more: Any) -> Job:
    arguments = (MODEL,) if command == "export" else (MODEL, DATA)
    return Job(people, command, options, arguments, fitting(people, model, **more).options)


AT_FIVE = {"horizon": 5}
KFRE = ["age_years = 60 + 6 * x1", "region = elsewhere", "egfr_ml_min_1_73m2 = 30 + 4 * x3"]
KFRE += ["urine_acr_mg_g = exp(4 + x2)"]
REGISTRY = {
    name: str(EXAMPLES / "registry" / f"{name}.csv")
    for name in ("coefficients", "incidence", "mortality")
}
KIN = {"event": "affected", "time": "age", "family": "family", "genotype": "gene"}
JOBS = {
    "evaluate": Job(20_000, "evaluate", {**BOTH, **JUDGED}),
    "evaluate, rare events": Job(20_000, "evaluate", {**BOTH, "event": "rare", "threshold": 0.01}),
    "evaluate, 30 groups": Job(5_000, "evaluate", {**BOTH, **JUDGED, "by": "factor(group)"}),
    "evaluate, a centre for 100 people": Job(
        2_000, "evaluate", {**BOTH, **JUDGED, "centre": "site"}
    ),
    "evaluate, survey": Job(
        20_000, "evaluate", {**BOTH, **JUDGED, "weight": "w", "cluster": "site"}
    ),
    "evaluate, score": Job(20_000, "evaluate", {"score": "x1", "cut": 1, **JUDGED}),
    "evaluate, report": Job(20_000, "evaluate", {**BOTH, **JUDGED, "report": "a.docx"}),
    "reclassify": Job(20_000, "reclassify", {"old": "low", "new": "high", **TIMED, **AT_FIVE}),
    "enrich": Job(20_000, "enrich", {**BOTH, **TIMED, **AT_FIVE, "reduction": 0.3}),
    "fit logistic": fitting(20_000, "logistic"),
    "fit logistic, 100 terms": fitting(5_000, "logistic", formula=PANEL),
    "fit logistic, Firth": fitting(5_000, "logistic", penalty="firth"),
    "fit cox": fitting(20_000, "cox"),
    "fit cox, a stratum for 100 people": fitting(2_000, "cox", formula="x1 + x2 + strata(site)"),
    "fit cox, lasso of 100": fitting(1_000, "cox", formula=PANEL, penalty="lasso"),
    "fit cox, backward": fitting(5_000, "cox", select="backward"),
    "fit cox, imputing": fitting(2_000, "cox", formula="x1 + gappy + grade", missing="impute"),
    "fit weibull": fitting(20_000, "weibull"),
    "fit fine-gray": fitting(20_000, "fine-gray"),
    "fit binomial": fitting(20_000, "binomial", **AT_FIVE),
    "fit additive": fitting(5_000, "additive"),
    "fit aalen": fitting(5_000, "aalen"),
    "fit nonparametric, 30 groups": fitting(5_000, "nonparametric", formula="factor(group)"),
    "fit kin-cohort": Job(
        1_500,
        "fit",
        {"model": "kin-cohort", **KIN, "relation": "relation", "allele_frequency": 0.01},
        ("relatives.csv",),
    ),
    "fit segregation": Job(
        960,
        "fit",
        {
            "model": "segregation",
            "event": "phenotype",
            "time": "7",
            "proband": "8",
            "genotype": "9",
        },
        ("families.ped",),
    ),
    "predict logistic": using(20_000, "predict", "logistic", {"output": "a.csv"}),
    **{
        f"predict {kind}": using(5_000, "predict", kind, {**AT_FIVE, "output": "a.csv"})
        for kind in ("cox", "weibull", "fine-gray", "additive", "aalen")
    },
    "predict, imputing": using(
        2_000, "predict", "logistic", {"missing": "impute"}, formula="x1 + gappy", missing="impute"
    ),
    "predict, published": Job(
        20_000, "predict", {**AT_FIVE, "column": KFRE, "output": "a.csv"}, ("published:kfre", DATA)
    ),
    "recalibrate": using(5_000, "recalibrate", "cox", {**TIMED, **AT_FIVE, "slope": True}),
    "registry": Job(5_000, "registry", {**REGISTRY, "reference": DATA}, ()),
    "compare logistic": Job(1_000, "compare", {"model": "logistic", **RIVALS, **BINARY}),
    **{
        f"compare {kind}": Job(500, "compare", {"model": kind, **RIVALS, **JUDGED})
        for kind in ("cox", "fine-gray", "additive")
    },
    "develop logistic": Job(1_000, "develop", {"model": "logistic", "formula": FORMULA, **BINARY}),
    "develop cox, imputing": Job(
        500, "develop", {"model": "cox", "formula": "x1 + gappy", **JUDGED}
    ),
    **{
        f"export {ending}": using(5_000, "export", "cox", {**AT_FIVE, "output": f"a{ending}"})
        for ending in (".html", ".sql")
    },
}


def write(job: Job, people: int) -> None:
    """Distinct times, two causes, and censoring that depends on the risk."""
    import numpy as np
    import polars as pl

    if job.arguments[:1] in (("relatives.csv",), ("families.ped",)):
        lines = (EXAMPLES / "families" / job.arguments[0]).read_text().splitlines()
        header = [lines.pop(0)] if job.arguments[0].endswith(".csv") else []
        copies = (f"{k}000{line}" for k in range(1, people // job.people + 1) for line in lines)
        Path(job.arguments[0]).write_text("\n".join([*header, *copies]))
        return
    rng = np.random.default_rng(people)
    x = rng.standard_normal((5, people))
    hazard = 0.03 * np.exp(np.array([0.6, 0.4, 0.3, 0.1, 0]) @ x)
    rates = np.array([0.06 * np.exp(0.4 * x[0]), hazard, 0.02 * np.exp(0.3 * x[1])])
    times = rng.exponential(size=(3, people)) / rates
    new, old = -np.expm1(-4.7 * hazard), -np.expm1(-0.16 * np.exp(0.6 * x[0]))
    columns = {
        **{f"x{k}": values for k, values in enumerate(x, start=1)},
        "years": times.min(axis=0).clip(max=12),
        "status": times.argmin(axis=0) * (times.min(axis=0) < 12),
        "case": 1 * (rng.random(people) < new),
        "rare": 1 * (rng.random(people) < new / 50),
        "old": old,
        "new": new,
        "low": np.digitize(old, [0.1, 0.2]),
        "high": np.digitize(new, [0.1, 0.2]),
        "gappy": np.where(rng.random(people) < 0.2, np.nan, x[1]),
        "grade": rng.choice(["a", "b", "c"], people),
        "sex": rng.choice(["female", "male"], people),
        "group": rng.integers(0, 30, people),
        "site": np.arange(people) // 100,
        "w": rng.uniform(1, 5, people),
        "exposed": 1 * (x[0] > 0),
        "score": x[1],
    }
    if job.options.get("formula") == PANEL:
        columns |= {f"m{k}": 0.3 * x[k % 5] + rng.standard_normal(people) for k in range(100)}
    pl.DataFrame(columns, nan_to_null=True).write_csv(DATA, float_precision=8)


def from_python(job: Job, people: int) -> None:
    """Print the CPU seconds and the added megabytes of a call, after one that loads the code."""
    import riskwise

    def prepared(size: int) -> None:
        write(job, size)
        if job.fit:
            riskwise.fit(DATA, **job.fit, save=MODEL)

    def memory(name: str) -> float:
        status = Path("/proc/self/status").read_text()
        return int(status.partition(f"{name}:")[2].split()[0]) / 1024

    function = getattr(riskwise, job.command)
    prepared(job.people)
    function(*job.arguments, **job.options)
    figures = []
    for size in (job.people, people):
        prepared(size)
        Path("/proc/self/clear_refs").write_text("5")  # Linux then starts the peak afresh
        before, started = memory("VmRSS"), time.process_time()
        function(*job.arguments, **job.options)
        figures.append((time.process_time() - started, memory("VmHWM") - before))
    print(json.dumps(figures))


def from_a_shell(job: Job, folder: str) -> float:
    """CPU seconds of the whole command, on the larger data."""
    words = [sys.executable, "-m", "riskwise", job.command, *job.arguments]
    for name, given in job.options.items():
        for value in given if isinstance(given, list) else [given]:
            words += [f"--{name.replace('_', '-')}", *[str(value)] * (value is not True)]
    child = subprocess.Popen(words, stdout=subprocess.DEVNULL, cwd=folder)
    _, status, used = os.wait4(child.pid, 0)
    assert status == 0, words
    return used.ru_utime + used.ru_stime


def measured(name: str, *, shell: bool) -> bool:
    """Print one line of the table, and say whether the job's growth is sound."""
    with tempfile.TemporaryDirectory() as folder:
        words = [sys.executable, __file__, "--inside", name]
        done = subprocess.run(words, cwd=folder, stdout=subprocess.PIPE, check=False)
        if done.returncode:
            print(f"| {name} | failed |", flush=True)
            return False
        (seconds, memory), (later, more) = json.loads(done.stdout)
        whole = f"{from_a_shell(JOBS[name], folder):.1f}" if shell else ""
    flags = ["time"] * (later > MOST_TIME * max(seconds, SHORTEST))
    flags += ["memory"] * (more > MOST_MEMORY * max(memory, SMALLEST))
    cells = (name, f"{JOBS[name].people:,}", f"{seconds:.2f}", f"{later:.2f}", whole, f"{more:.0f}")
    print(f"| {' | '.join(cells)} | {' and '.join(flags)} |", flush=True)
    return not flags


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the jobs whose names hold any of these")
    parser.add_argument("--no-shell", action="store_true", help="time only the Python calls")
    parser.add_argument("--inside", help=argparse.SUPPRESS)
    asked = parser.parse_args()
    os.environ.update(ONE_THREAD)
    if asked.inside:
        from_python(JOBS[asked.inside], 10 * JOBS[asked.inside].people)
        return
    print("| job | people | CPU s | at ten times | its command | its MB | grows too fast |")
    names = [name for name in JOBS if any(word in name for word in asked.words or [""])]
    sound = [measured(name, shell=not asked.no_shell) for name in names]
    sys.exit(not all(sound))


if __name__ == "__main__":
    main()
