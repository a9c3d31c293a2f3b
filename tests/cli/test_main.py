import json
import re
import shlex
import subprocess
import sys

import pytest

from riskwise.cli.main import COMMANDS, main
from riskwise.commands.calling import FLAGS
from riskwise.specs import flag
from tests.cohorts import DATA

PIMA = ["evaluate", str(DATA / "eval_pima.csv"), "--risk", "glucose", "--event", "diabetes"]


def modules_loaded_by(*arguments, folder=None):
    script = (
        "import sys; from riskwise.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments],
        capture_output=True,
        text=True,
        check=True,
        cwd=folder,
    )
    return set(done.stdout.splitlines()[-1].split())


@pytest.mark.parametrize("arguments", [["--help"], ["compare", "--help"]])
def test_help_loads_no_numerical_library(arguments):
    assert not modules_loaded_by(*arguments) & {"numpy", "polars", "scipy", "matplotlib"}


def test_the_demo_writes_a_report_and_waits_for_no_compiler(tmp_path):
    assert "numba" not in modules_loaded_by("demo", folder=tmp_path)
    assert "per 1,000 people" in (tmp_path / "riskwise-demo.html").read_text(encoding="utf-8")


def test_the_demo_prints_the_command_that_does_the_same(tmp_path, capsys):
    report = str(tmp_path / "the report.xlsx")
    assert main(["demo", "--report", report]) == 0
    demo = capsys.readouterr().out

    assert main(shlex.split(demo.splitlines()[-1])[1:]) == 0
    assert demo.startswith(capsys.readouterr().out)


def test_json_is_one_object(capsys):
    assert main([*PIMA, "--threshold", "20%", "--json"]) == 0

    printed = json.loads(capsys.readouterr().out)
    assert printed["estimates"][0] == {"measure": "n", "estimate": 332}
    assert printed["verdict"].startswith("At 20%")


@pytest.mark.parametrize(
    "arguments",
    [
        [*PIMA, "--horizon", "soon"],
        [*PIMA, "--unheard-of"],
        PIMA[:4],
        ["evaluate", "absent.csv", *PIMA[2:]],
        ["judge"],
    ],
)
def test_bad_input_gets_one_line_and_exit_2(arguments, capsys):
    assert main(arguments) == 2

    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)


def test_a_report_never_overwrites_an_input(tmp_path, capsys):
    data = tmp_path / "cohort.xlsx"
    data.write_bytes(before := (DATA / "in_titled.xlsx").read_bytes())

    assert (
        main(
            ["evaluate", str(data), "--risk", "pred5y", "--event", "outcome", "--report", str(data)]
        )
        == 2
    )

    assert "overwrite" in capsys.readouterr().err
    assert data.read_bytes() == before


def test_ctrl_c_ends_quietly(monkeypatch, capsys):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("riskwise.commands.evaluate.run", interrupt)

    assert main(PIMA) == 130
    assert "Traceback" not in capsys.readouterr().err


@pytest.mark.parametrize("function", COMMANDS, ids=lambda function: function.__name__)
def test_help_lists_every_argument(function, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "400")
    assert main([function.__name__, "--help"]) == 0
    listed = set(re.findall(r"^[│|][ *]+(\S+)", capsys.readouterr().out, re.MULTILINE))
    for name, parameter in FLAGS[function.__name__].parameters.items():
        assert (flag(name) if parameter.kind is parameter.KEYWORD_ONLY else name.upper()) in listed
