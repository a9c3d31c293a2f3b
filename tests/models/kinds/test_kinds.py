from pathlib import Path

import pytest

import riskwise
from riskwise.models.kinds import declared

KINDS = declared()
MODELS = Path(__file__).parents[1]
FILES = sorted({*MODELS.glob("saved*/*.json"), *(MODELS / "saved-2" / f"{k}.json" for k in KINDS)})


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_kind_has_a_saved_file_that_still_opens(path):
    kind = path.stem
    assert type(riskwise.load(path)) is KINDS[kind]
