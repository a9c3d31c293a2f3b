"""Answers from other packages and published tables. `data/SOURCES-*.md` credit the data."""

import json
from pathlib import Path

import pytest

from riskwise.cli.main import main
from riskwise.rows import KEYS

HERE = Path(__file__).parent
# A value passes when |got - want| <= absolute + relative * |want|.
TOLERANCE = {
    "estimate": [1e-9, 1e-6],
    "lower": [1e-9, 1e-6],
    "upper": [1e-9, 1e-6],
    "se": [1e-9, 0.02],
    "p": [1e-9, 0.02],
}


def key(row):
    return tuple(row.get(name.rstrip("_")) for name in KEYS)


@pytest.mark.parametrize("path", sorted((HERE / "cases").glob("*.json")), ids=lambda p: p.stem)
def test_case(path, tmp_path, capsys, monkeypatch):
    case = json.loads(path.read_text(encoding="utf-8"))
    monkeypatch.chdir(HERE)

    for step in case["run"]:
        status = main([*(word.replace("{tmp}", str(tmp_path)) for word in step), "--json"])
        printed = capsys.readouterr()
        if status:
            break

    if "refuse" in case and not (status == 0 and "expect" in case):
        assert status == 2
        assert [word for word in case["refuse"] if word.lower() not in printed.err.lower()] == []
        return
    assert status == 0, printed.err
    estimates = json.loads(printed.out)["estimates"]
    rows = {key(row): row for row in estimates}
    assert len(rows) == len(estimates)
    for want in case["expect"]:
        got = rows[key({**want, **rounded_threshold(want)})]
        tolerance = TOLERANCE | case.get("tolerance", {}) | want.get("tolerance", {})
        for field, (absolute, relative) in tolerance.items():
            if field in want:
                allowed = absolute + relative * abs(want[field])
                assert got[field] == pytest.approx(want[field], abs=allowed, rel=0), (field, want)


def rounded_threshold(row):
    return {"threshold": round(row["threshold"], 12)} if "threshold" in row else {}
