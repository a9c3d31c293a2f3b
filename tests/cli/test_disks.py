"""Full or read-only disks, and plain locales. Each test has a process, to see how that ends."""

import os
import subprocess
import sys

import pytest

import riskwise
from tests.cohorts import DATA

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and folders")

PIMA = ["evaluate", DATA / "eval_pima.csv", "--risk", "glucose", "--event", "diabetes"]
QUICK = [*PIMA, "--measure", "auc"]
MGUS = DATA / "fit_mgus2.csv"
FIT = ["fit", MGUS, "--model", "logistic", "--formula", "age", "--event", "death"]
MAIN = "from riskwise.cli.main import main; raise SystemExit(main())"
LOOP = """
import numpy as np
from riskwise.runtime.compiled import compiled

@compiled
def total(values):
    so_far = 0.0
    for value in values:
        so_far += value
    return so_far

print(total(np.ones(50_000)), total(np.ones(50_000)))
"""


def python(*arguments, room=None, env=None, stdout=subprocess.PIPE, stderr=subprocess.PIPE):
    """With `room`, no file can grow beyond so many bytes."""

    def limit():
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    mine = ("PYTHONUNBUFFERED", "MPLCONFIGDIR", "NUMBA_CACHE_DIR", "XDG_")
    usual = {name: value for name, value in os.environ.items() if not name.startswith(mine)}
    return subprocess.run(
        [sys.executable, "-B", *arguments],  # under a limit, Python would keep truncated bytecode
        stdout=stdout,
        stderr=stderr,
        text=True,
        env=usual | (env or {}),
        preexec_fn=None if room is None else limit,
    )


@pytest.mark.parametrize(
    ("flag", "name"),
    [
        ("--output", "risks.csv"),
        ("--output", "risks.parquet"),
        ("--output", "risks.xlsx"),
        ("--save", "model.json"),
        ("--report", "report.html"),
        ("--report", "report.docx"),
        ("--report", "report.xlsx"),
    ],
)
def test_a_full_disk_gets_one_line_and_leaves_the_old_file(flag, name, tmp_path):
    model, folder = tmp_path / "model.json", tmp_path / "out"
    riskwise.fit(MGUS, model="logistic", formula="age", event="death", save=model)
    folder.mkdir()
    (path := folder / name).write_text("before")
    command = {"--output": ["predict", model, MGUS], "--save": FIT, "--report": QUICK}[flag]
    elsewhere = {"TMPDIR": str(folder), "MPLCONFIGDIR": str(tmp_path)}

    done = python("-c", MAIN, *command, flag, path, room=200, env=elsewhere)

    assert done.stderr.startswith(f"riskwise: Cannot write {str(path)!r}: "), done.stderr
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    assert {file: file.read_text() for file in folder.iterdir()} == {path: "before"}


@pytest.mark.parametrize("arguments", [QUICK, [*QUICK, "--json"], ["--help"]])
def test_no_room_for_standard_output(arguments, tmp_path):
    with (tmp_path / "log").open("w") as log:
        done = python("-c", MAIN, *arguments, room=10, stdout=log)

    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert "File too large" in done.stderr


def test_no_room_for_the_error_either(tmp_path):
    with (tmp_path / "log").open("w") as log:
        assert python("-c", MAIN, "--help", room=10, stdout=log, stderr=log).returncode == 2


@pytest.mark.parametrize("disk", ["read-only", "full"])
def test_compiled_loops_need_no_cache(disk, tmp_path):
    (script := tmp_path / "loop.py").write_text(LOOP)
    if disk == "read-only":  # a file in a folder's place stops even root
        (tmp_path / "__pycache__").touch()

    done = python(script, room=10 if disk == "full" else None, env={"HOME": str(script)})

    assert (done.stdout, done.stderr) == ("50000.0 50000.0\n", "")


def test_figures_need_no_home(tmp_path):
    (home := tmp_path / "home").touch()

    done = python("-c", MAIN, *FIT, "--report", tmp_path / "fit.html", env={"HOME": str(home)})

    assert (done.returncode, done.stderr) == (0, "")
    assert "<svg" in (tmp_path / "fit.html").read_text(encoding="utf-8")


def test_a_name_that_the_locale_cannot_spell_is_escaped():
    named = [word if word != "glucose" else "Köln=glucose" for word in QUICK]

    done = python("-c", MAIN, *named, env={"PYTHONIOENCODING": "ascii"})

    assert (done.returncode, done.stderr) == (0, "")
    assert r"K\xf6ln" in done.stdout
