"""A design or a kind that declares a flag of its own needs no edit to the lists of flags."""

from dataclasses import dataclass
from typing import Annotated

import pytest

import riskwise
from riskwise.cli.main import main
from riskwise.data.sampling import base
from riskwise.specs import each, probability
from tests.cohorts import DATA

PIMA = str(DATA / "eval_pima.csv")
JUDGED = {"risk": "glucose", "event": "diabetes"}
EVALUATE = ["evaluate", PIMA, "--risk", "glucose", "--event", "diabetes"]


@pytest.fixture(autouse=True)
def echoing_design():
    @dataclass(frozen=True, kw_only=True)
    class Echo(base.Sampling):
        drawn_share: Annotated[float | None, probability] = None
        wave: Annotated[tuple[int, ...], each()] = ()

        def notes(self, design):
            yield f"Share {self.drawn_share} in waves {self.wave}."

    yield
    base.SAMPLINGS.remove(Echo)


def test_a_design_gets_its_own_flags_with_their_types(capsys):
    note = "Share 0.2 in waves (1, 3)."
    assert note in riskwise.evaluate(PIMA, **JUDGED, drawn_share="20%", wave=[1, 3]).notes
    assert main([*EVALUATE, "--drawn-share=20%", "--wave", "1", "--wave", "3", "--json"]) == 0
    assert note in capsys.readouterr().out
    with pytest.raises(riskwise.DataError, match="--wave takes a whole number"):
        riskwise.evaluate(PIMA, **JUDGED, wave=1.5)


def test_other_unknown_flags_are_refused(capsys):
    assert main([*EVALUATE, "--drawn-shar", "0.2"]) == 2
    assert "--drawn-shar" in capsys.readouterr().err
    with pytest.raises(TypeError, match="drawn_shar"):
        riskwise.evaluate(PIMA, **JUDGED, drawn_shar=0.2)
    with pytest.raises(TypeError, match="drawn_share"):  # it reads no cohort
        riskwise.samplesize("develop", drawn_share=0.2)
