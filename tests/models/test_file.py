import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import riskwise
from tests.fitting import data, two_causes

SAVED = Path(__file__).parent / "saved"
SAVED_2 = SAVED.with_name("saved-2")
COX = {"model": "cox", "formula": "x + z", "time": "time", "event": "status"}


@pytest.mark.parametrize(
    ("name", "people", "horizon", "expected"),
    [  # from R, as in the reference cases predict-logistic-birthwt and so on
        ("logistic", "birthwt_new", None, 0.6270264421),
        ("weibull", "gbsg_new", 1825, 0.2985300103),
        ("cox", "gbsg_new", 1825, 0.2005392061),
    ],
)
def test_files_of_format_1_still_predict(name, people, horizon, expected):
    risks = riskwise.predict(SAVED / f"{name}.json", data(people), horizon=horizon).table()
    assert risks["estimate"][3] == pytest.approx(expected)


@pytest.mark.parametrize(
    "kind", ["cox", "fine-gray", "additive", "aalen", "binomial", "nonparametric", "recalibrated"]
)
def test_files_of_format_2_still_predict(kind):
    """Each was made from GBSG in days. Kaplan-Meier's risk at five years is 50.8% (R's survfit)."""
    five_years = {"horizon": 1825 / 365.25, "time_unit": "years"}
    risks = riskwise.predict(SAVED_2 / f"{kind}.json", data("gbsg"), **five_years).table()
    assert risks["estimate"].mean() == pytest.approx(0.508, abs=0.02)


def test_a_weibull_file_of_format_2_still_matches_survreg():
    risks = riskwise.predict(SAVED_2 / "weibull.json", {"hormon": [0]}, horizon=1825).table()
    assert risks["estimate"][0] == pytest.approx(0.58537858)


def test_a_saved_conditional_model_still_loads():
    model = riskwise.load(SAVED / "conditional-logistic.json")
    assert model.predictor.coefficients[-1] == pytest.approx(0.795607901)  # R's clogit


@pytest.mark.parametrize(
    "options",
    [
        {"formula": "rcs(x, 3) + strata(z)", "weight": "w"},
        {"formula": "1"},
        {"formula": "x + strata(site)"},
        {"model": "weibull", "formula": "x * factor(z)"},
    ],
)
def test_a_loaded_model_predicts_exactly_as_the_fitted_one(options, tmp_path):
    cohort = two_causes(200).with_columns(w=1 + pl.col("z"), site=pl.col("status") == 2)
    fit = riskwise.fit(cohort, **COX | options)
    fit.save(tmp_path / "m.json")
    before, after = (
        riskwise.predict(model, cohort, horizon=[2, 5]).table()
        for model in (fit, riskwise.load(tmp_path / "m.json"))
    )
    assert before.equals(after)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 3', "newer format"),
        ('"riskwise model"', '"other"', "not a riskwise model"),
        ('"kind": "cox"', '"kind": "os.system"', "unknown kind"),
        ('"jumps": [', '"jumps": [0.1, ', "changed since it was saved"),
        ('"jumps": [', '"jumps": [null, ', r"jumps is not an array"),
        ('"intercept"', '"intersept"', "intercept is missing"),
        ('"clock": "study"', '"clock": 3', "clock holds the wrong kind"),
        ("]", "", "not JSON"),
    ],
)
def test_a_damaged_file_is_refused(old, new, message, tmp_path):
    (tmp_path / "m.json").write_text((SAVED / "cox.json").read_text().replace(old, new, 1))
    with pytest.raises(riskwise.DataError, match=message):
        riskwise.load(tmp_path / "m.json")


def test_a_file_may_be_laid_out_afresh(tmp_path):
    saved = json.loads((SAVED / "logistic.json").read_text())
    (tmp_path / "m.json").write_text(json.dumps(saved, sort_keys=True))
    assert riskwise.load(tmp_path / "m.json").covariance.tolist() == saved["model"]["covariance"]


def test_the_last_person_at_risk_cannot_be_read_from_the_file():
    last = pl.DataFrame({"x": [3.987654], "z": [1], "time": [99.0], "status": [1]})
    hazard = riskwise.fit(pl.concat([two_causes(100), last]), **COX).model.hazards[0]
    means = hazard.baselines[0].means + hazard.predictor.centre
    assert np.abs(means[:, 0] - 3.987654).min() > 0.3
    assert hazard.predictor.encoding.ranges["x"][1] == 4


def test_size_grows_only_with_the_event_times(tmp_path):
    sizes = []
    for people in (3000, 30_000):
        cohort = two_causes(people).with_columns(w=1 + pl.col("z"))
        riskwise.fit(cohort, **COX, weight="w", horizon=8, save=tmp_path / "m.json")
        sizes.append((tmp_path / "m.json").stat().st_size)
    assert sizes[1] < 1.1 * sizes[0]


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.json")), ids=lambda path: path.stem)
def test_a_file_of_format_1_loses_nothing_in_the_upgrade(path, tmp_path):
    def holds(new, old):
        if isinstance(old, dict):
            return all(holds(new[key], value) for key, value in old.items())
        if isinstance(old, list):
            return len(new) == len(old) and all(map(holds, new, old))
        return new == old

    riskwise.load(path).save(tmp_path / "m.json")
    old, new = (json.loads(each.read_text()) for each in (path, tmp_path / "m.json"))
    assert (old["version"], new["version"]) == (1, 2)
    assert holds(new["model"], old["model"])


@pytest.mark.parametrize(
    ("kind", "exact", "unit", "follow_up"),
    [
        ("cox", True, None, 2659),
        ("fine-gray", True, None, 424),
        ("weibull", False, None, 2659),
        ("registry", False, "years", 70),
        ("segregation", False, "years", 90),
    ],
)
def test_the_upgrade_finds_what_an_old_file_shows(kind, exact, unit, follow_up, caplog):
    model = riskwise.load(SAVED / f"{kind}.json")
    assert (model.scope.time_unit, model.scope.follow_up) == (unit, follow_up)
    assert ("discloses patients" in caplog.text) == exact


def test_an_old_file_of_pooled_fits_discloses_as_they_do():
    assert riskwise.load(SAVED / "imputed.json").exact
