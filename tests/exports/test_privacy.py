"""Nobody can be read back from an export, even from that of a model whose file discloses them."""

import json
import re
from functools import cache

import numpy as np
import polars as pl
import pytest

import riskwise
from riskwise import DataError
from riskwise.reports.manuscript.equation import printed
from tests.exports.models import AGED, NEW, TIMED, Case, cohort
from tests.models.kinds.test_kinds import MODELS

_NOISE = np.random.default_rng(1).uniform(0.001, 0.009, 300)
PEOPLE = cohort(300).with_columns(pl.col("time", "exit", "size") + _NOISE, x=pl.col("x") + 100)
RECENT = NEW.with_columns(pl.col("x") + 100, age=pl.col("entry").floor() + 1)
FITS = {
    "one cause": TIMED | {"model": "cox", "event": "died", "formula": "rcs(x, 5) * z + size"},
    "competing": TIMED | {"model": "cox", "formula": "rcs(x, 4) + size"},
    "fine-gray": TIMED | {"model": "fine-gray", "formula": "rcs(x, 4) + size"},
    "by age": TIMED | AGED | {"model": "cox", "formula": "rcs(x, 4) + size"},
}


@cache
def fitted(name, exact):
    return riskwise.fit(PEOPLE, exact=exact, **FITS[name]).model


def texts(model, folder, horizon):
    for ending in "sql", "html":
        riskwise.export(model, output=folder / f"risk.{ending}", horizon=horizon)
        yield (folder / f"risk.{ending}").read_text(encoding="utf-8")
    yield str(printed(model, [horizon] if horizon else []))


def shown(secrets, text):
    """Those that the text holds, to the seven digits of the printed equation."""
    numbers = {*map(float, re.findall(r"\d+\.\d+(?:e-?\d+)?", text))}
    numbers = [number for number in numbers if number != float(f"{number:.6g}")]
    secrets, numbers = np.array(secrets), np.sort(numbers)
    below, above = (np.searchsorted(numbers, secrets * (1 + k * 5e-7)) for k in (-1, 1))
    return secrets[below < above].tolist()


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("name", FITS)
def test_no_event_time_extreme_or_knot_is_written(name, exact, tmp_path):
    model = fitted(name, exact)
    times = PEOPLE.filter(pl.col("died") == 1)[FITS[name]["time"]].to_numpy()
    extremes = [
        end(PEOPLE[k]) for k in ("x", "size", "entry", "exit", "time") for end in (min, max)
    ]
    extremes = [value for value in extremes if value != round(value, 2)]
    secrets = [*times, *extremes, *PEOPLE["x"], *(times - 5 if name == "by age" else [])]
    if exact:
        secrets += [*model.encodings[0].knots["rcs(x)"], *model.hazards[0].baselines[0].jumps]
    model.save(tmp_path / "model.json")
    assert len(shown(secrets, (tmp_path / "model.json").read_text())) > 100  # the search works

    allowed = set(times) if name == "by age" else set()  # as any survival curve shows them
    for text in texts(model, tmp_path, 5):
        assert set(shown(secrets, text)) <= allowed


@pytest.mark.parametrize("kind", ["cox", "fine-gray", "logistic", "imputed"])
def test_a_version_1_file_is_coarsened(kind, tmp_path):
    saved, secrets = (MODELS / "saved" / f"{kind}.json").read_text(), []

    def gather(part):
        for key in ("times", "jumps", "centre"):
            secrets.extend(x for x in np.abs(part.get(key, [])) if x != float(f"{x:.5g}"))
        return part

    json.loads(saved, object_hook=gather)
    model = riskwise.load(MODELS / "saved" / f"{kind}.json")
    horizon = None if model.clock == "none" else (*model.fixed_horizons, 3)[0]
    assert secrets
    for text in texts(model, tmp_path, horizon):
        assert shown(secrets, text) == []


@pytest.mark.parametrize("name", FITS)
def test_coarsening_moves_risks_by_a_small_part_of_their_error(name, tmp_path, sqlite):
    options = {"horizon": 5} | ({"age": "age"} if name == "by age" else {})
    one = Case(fitted(name, True), RECENT, options)
    result = riskwise.export(one.model, output=tmp_path / "a.sql", dialect="sqlite", **options)
    found, exact = sqlite((tmp_path / "a.sql").read_text(), RECENT)[1], one.predicted()
    moved = np.abs(found - exact["estimate"].to_numpy()) / exact["se"].to_numpy()
    assert 0 < moved.max() < 0.3
    assert "pooled" in result.notes[-1]


def test_neighbouring_jumps_give_nobodys_own_hazard(tmp_path, sqlite):
    """1 / jump is the total of exp(η) at risk, and so falls by that of whoever has left."""
    people = PEOPLE.head(60).with_columns(died=1).sort("time")
    model = riskwise.fit(people, exact=True, **FITS["one cause"] | {"formula": "x"}).model
    horizons, someone = people["time"][20:26] + 1e-9, people.head(1)

    def exported(horizon):
        riskwise.export(model, output=tmp_path / "a.sql", dialect="sqlite", horizon=horizon)
        return sqlite((tmp_path / "a.sql").read_text(), someone)[1][0]

    def recovered(risks):
        falls = -np.diff(1 / np.diff(-np.log1p(-np.array(risks))))
        slope = model.hazards[0].predictor.coefficients[0]
        return np.isclose(falls, np.exp(slope * (people["x"][21:25] - someone["x"][0])), rtol=0.01)

    predicted = riskwise.predict(model, someone, horizon=list(horizons)).table()["estimate"]
    assert recovered(predicted).all()
    assert not recovered([*map(exported, horizons)]).any()


@pytest.mark.parametrize("exact", [False, True])
def test_a_stratum_of_a_few_people_has_no_risk(exact, tmp_path, sqlite):
    people = PEOPLE.with_columns(ward=np.where(np.arange(300) < 6, "small", "large"))
    options = FITS["one cause"] | {"formula": "x + strata(ward)", "exact": exact}
    path = tmp_path / "a.sql"
    riskwise.export(riskwise.fit(people, **options), output=path, dialect="sqlite", horizon=1)
    assert [risk is None for risk in sqlite(path.read_text(), people[5:7])[1]] == [True, False]

    few = riskwise.fit(people.head(8), **options | {"formula": "x"})
    with pytest.raises(DataError, match="disclose"):
        riskwise.export(few, output=path, horizon=1)
