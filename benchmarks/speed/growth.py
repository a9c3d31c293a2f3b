"""Every command and kind at a usual size and at ten times that. It fails if any grows too fast."""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.speed.jobs import DATA, FILES, JOBS, MODEL, Job, write

ROOT = Path(__file__).parents[2]
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "POLARS_MAX_THREADS", "LOKY_MAX_CPU_COUNT"), "1")
# Ten times the people may take this many times as much, which allows for sorting and for caches.
MOST_TIME, MOST_MEMORY = 20, 13
SHORTEST, SMALLEST = 0.05, 30  # seconds and megabytes, below which a ratio is noise


def prepare(job: Job) -> None:
    import riskwise

    write(job)
    if job.fit:
        riskwise.fit(next((w for w in job.arguments if w in FILES), DATA), **job.fit, save=MODEL)


def from_python(job: Job) -> tuple[float, float]:
    """The CPU seconds and the added megabytes of a call."""
    import riskwise

    def memory(name: str) -> float:
        status = Path("/proc/self/status").read_text()
        return int(status.partition(f"{name}:")[2].split()[0]) / 1024

    Path("/proc/self/clear_refs").write_text("5")  # Linux then starts the peak afresh
    before, started = memory("VmRSS"), time.process_time()
    getattr(riskwise, job.command)(*job.arguments, **job.options)
    return time.process_time() - started, memory("VmHWM") - before


def from_a_shell(job: Job) -> float:
    """CPU seconds of the whole command."""
    words = [sys.executable, "-m", "riskwise", job.command, *job.arguments]
    for name, given in job.options.items():
        for value in given if isinstance(given, list) else [given]:
            words.append(f"--{name.replace('_', '-')}" + f"={value}" * (value is not True))
    child = subprocess.Popen(words, stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(child.pid, 0)
    assert status == 0, words
    return used.ru_utime + used.ru_stime


def at_both_sizes(job: Job, *, shell: bool) -> list[tuple[float, float, float]]:
    prepare(job)
    from_python(job)  # which loads the code
    figures = []
    for sized in (job, job.tenfold()):
        prepare(sized)
        figures.append((*from_python(sized), from_a_shell(sized) if shell else 0))
    return figures


def measured(name: str, *, shell: bool, again: bool = True) -> bool:
    """Print one line of the table, and say whether the job's growth is sound."""
    words = [sys.executable, "-m", "benchmarks.speed.growth", "--inside", name]
    words += ["--no-shell"] * (not shell)
    done = subprocess.run(words, cwd=ROOT, stdout=subprocess.PIPE, check=False)
    if done.returncode:
        print(f"| {name} | failed |", flush=True)
        return False
    (seconds, memory, whole), (later, more, later_whole) = json.loads(done.stdout)
    slow = later > MOST_TIME * max(seconds, SHORTEST) or later_whole > MOST_TIME * whole
    flags = ["time"] * slow + ["memory"] * (more > MOST_MEMORY * max(memory, SMALLEST))
    if slow and again:  # the first run after an install may have compiled a loop
        return measured(name, shell=shell, again=False)
    job = JOBS[name]
    people = (
        f"{job.people:,}"
        if {*job.arguments, job.options.get("reference")} & {*FILES} or job.fit
        else ""
    )
    cells = (name, people, f"{seconds:.2f}; {later:.2f}", f"{whole:.1f}; {later_whole:.1f}")
    print(f"| {' | '.join(cells)} | {more:.0f} | {' and '.join(flags)} |", flush=True)
    return not flags


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the jobs whose names hold any of these")
    parser.add_argument("--no-shell", action="store_true", help="time only the Python calls")
    parser.add_argument("--inside", help=argparse.SUPPRESS)
    asked = parser.parse_args()
    os.environ.update(ONE_THREAD)
    if asked.inside:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            print(json.dumps(at_both_sizes(JOBS[asked.inside], shell=not asked.no_shell)))
        return
    print("| job | people | from Python | as a command | added MB | grows too fast |")
    names = [name for name in JOBS if any(word in name for word in asked.words or [""])]
    sound = [measured(name, shell=not asked.no_shell) for name in names]
    sys.exit(not all(sound))


if __name__ == "__main__":
    main()
