"""How the whole command grows from one million rows to ten, and what a second core gains."""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.speed.population import FORMULA, HORIZON, population

OUTCOME = ["--event", "status", "--time", "days"]
EVALUATE = [*OUTCOME, "--risk", "old", "--risk", "new", "--horizon", HORIZON, "--threshold", 0.1]


def write(path: Path, rows: int, whole_days: bool) -> None:
    import polars as pl

    pl.DataFrame(population(rows, whole_days=whole_days)).write_csv(path, float_precision=8)


def made(path: Path, rows: int, whole_days: bool = True) -> Path:
    """In another process, whose memory the commands then do not inherit."""
    writer = multiprocessing.Process(target=write, args=(path, rows, whole_days))
    writer.start()
    writer.join()
    return path


def timed(label: str, *arguments: object, threads: int | None = None) -> None:
    limits = (
        dict.fromkeys(("OMP_NUM_THREADS", "POLARS_MAX_THREADS"), str(threads)) if threads else {}
    )
    command = [sys.executable, "-m", "riskwise", *map(str, arguments)]
    started = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | limits)
    _, status, used = os.wait4(child.pid, 0)
    assert status == 0, command
    seconds, cpu = time.perf_counter() - started, used.ru_utime + used.ru_stime
    print(f"| {label} | {seconds:.1f} | {cpu:.1f} | {used.ru_maxrss / 2**20:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=int, nargs="+", default=[1, 10])
    sizes = parser.parse_args().millions
    print("| job | seconds | CPU seconds | peak GB |")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        report, model = folder / "report.html", folder / "model.json"
        fit = [*OUTCOME, "--model", "cox", "--formula", FORMULA]
        timed("fit, 2,000", "fit", made(folder / "few.csv", 2000), *fit, "--save", model)
        for millions in sizes:
            for whole_days, times in ((False, "distinct times"), (True, "whole days")):
                data = made(folder / "people.csv", millions * 10**6, whole_days)
                timed(
                    f"evaluate, {millions}M, {times}",
                    "evaluate",
                    data,
                    *EVALUATE,
                    "--report",
                    report,
                )
                print(f"| its report: {report.stat().st_size / 1000:.0f} kB |")
            timed("the same, one core", "evaluate", data, *EVALUATE, "--report", report, threads=1)
            timed(f"fit, {millions}M", "fit", data, *fit)
            timed("the same, one core", "fit", data, *fit, threads=1)
            output = ["--horizon", HORIZON, "--output", folder / "risks.parquet"]
            timed(f"predict, {millions}M", "predict", model, data, *output)


if __name__ == "__main__":
    main()
