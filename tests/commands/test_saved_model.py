"""A saved model is used in its own unit, on its own clock, and on people like those in its fit."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import riskwise
from riskwise import DataError
from tests.cohorts import row

SAVED = Path(__file__).parents[1] / "models" / "saved"
OUTCOME = {"time": "time", "event": "dead"}
PER_YEAR = {"years": 1, "months": 12, "days": 365.25}


def people(size=1500, seed=0, *, rate=0.1, shape=1.0, study=10.0):
    """H(t) = rate t^shape exp((chol - 220) / 80), in years."""
    rng = np.random.default_rng(seed)
    chol = rng.normal(220, 40, size).clip(110, 330)
    time = (rng.exponential(size=size) / rate / np.exp((chol - 220) / 80)) ** (1 / shape)
    end = rng.uniform(0.6 * study, study, size)
    sex = rng.choice(["f", "m"], size)
    return pl.DataFrame(
        {"chol": chol, "sex": sex, "time": np.minimum(time, end), "dead": time < end}
    )


def counted_in(unit, cohort, *columns):
    return cohort.with_columns(pl.col("time", *columns) * PER_YEAR[unit])


@cache
def fitted(model="cox", unit="years", *, declared=True):
    options = {"horizon": 2 * PER_YEAR[unit]} if model == "binomial" else {}
    return riskwise.fit(
        counted_in(unit, people()),
        model=model,
        formula="chol",
        time_unit=unit if declared else None,
        **OUTCOME | options,
    )


def judge(model, cohort, horizon=2, **options):
    return riskwise.evaluate(
        cohort, risk={"m": model}, horizon=horizon, measure="oe_ratio", **OUTCOME | options
    )


def oe(model, cohort, horizon=2, **options):
    return row(judge(model, cohort, horizon, **options), "oe_ratio", model="m", horizon=horizon)


def risks(model, cohort, **options):
    return riskwise.predict(model, cohort, **options).table()["estimate"].to_numpy()


COMMANDS = {
    "evaluate": lambda model, data, **o: riskwise.evaluate(data, risk=model, measure="brier", **o),
    "enrich": lambda model, data, **o: riskwise.enrich(data, risk=model, reduction=0.3, **o),
    "recalibrate": riskwise.recalibrate,
    "compare": lambda model, data, **o: riskwise.compare(
        data, old=model, new="old + sex", model="cox", measure="oe_ratio",
        folds=2, repeats=1, resamples=20, workers=1,
        fit_to_horizon=True, **o,  # where a pooled baseline is exact, whatever times are round
    ),
}  # fmt: skip


@pytest.mark.parametrize("unit", ["months", "days"])
@pytest.mark.parametrize("kind", ["cox", "weibull", "fine-gray", "additive", "binomial"])
def test_the_unit_of_the_data_changes_no_figure(kind, unit):
    model, new, horizon = fitted(kind), people(seed=1), 2 * PER_YEAR[unit]
    converted = oe(model, counted_in(unit, new), horizon, time_unit=unit)
    assert converted.estimate == pytest.approx(oe(model, new).estimate)
    assert converted.estimate == pytest.approx(1, abs=0.15)
    assert risks(model, new, horizon=horizon, time_unit=unit) == pytest.approx(
        risks(model, new, horizon=2)
    )


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_converts(command):
    new, run = people(400, 1), COMMANDS[command]
    years = run(fitted(), new, horizon=2, **OUTCOME)
    months = run(fitted(), counted_in("months", new), horizon=24, time_unit="months", **OUTCOME)
    assert [r.estimate for r in months.rows] == pytest.approx([r.estimate for r in years.rows])
    assert "converted from months to years" in " ".join(months.notes)


def test_a_model_fitted_to_dates_remembers_their_unit():
    cohort = people().with_columns(first=np.datetime64("2001-01-01"))
    cohort = cohort.with_columns(
        last=pl.col("first") + pl.duration(days=(pl.col("time") * 365.25).ceil().cast(int))
    )
    dated = {"entry": "first", "time": "last", "event": "dead", "time_unit": "days"}
    model = riskwise.fit(cohort, model="cox", formula="chol", **dated)
    assert oe(model, people(seed=1), time_unit="years").estimate == pytest.approx(1, abs=0.15)


def by_age(cohort, seed=0, youngest=40.003):
    age = np.random.default_rng([seed, 2]).uniform(youngest, 70, len(cohort))
    return cohort.with_columns(age=np.append(youngest, age[1:])).with_columns(
        time=pl.col("time") + pl.col("age")
    )


@cache
def on_the_age_scale(kind="cox", formula="chol"):
    options = OUTCOME | {"entry": "age", "time_unit": "years"}
    return riskwise.fit(by_age(people()), model=kind, formula=formula, **options)


def test_ages_are_converted_too():
    model, new = on_the_age_scale(), by_age(people(300, 1), 1, youngest=41)
    months = counted_in("months", new, "age")
    assert oe(model, months, 24, entry="age", time_unit="months").estimate == pytest.approx(
        oe(model, new, entry="age").estimate
    )
    assert risks(model, months, age="age", until="time", time_unit="months") == pytest.approx(
        risks(model, new, age="age", until="time")
    )


def test_a_persons_curve_is_drawn_in_the_unit_asked_for():
    one = riskwise.predict(fitted(), {"chol": [200]}, horizon=24, time_unit="months")
    assert one.predictions.curves[0].times[-1] == pytest.approx(24)
    assert "Horizon (months)" in repr(one)


def published(**options):
    terms = {"formula": "chol", "coefficient": "chol = 0.0125", "mean": "chol = 220"}
    return riskwise.equation(model="cox", horizon=5, baseline_survival=0.6, **terms | options)


@pytest.mark.parametrize(("horizon", "unit"), [(60, "months"), (1825, "days"), (1826, "days")])
def test_an_equation_knows_its_horizon_in_any_unit(horizon, unit):
    model = published(time_unit="years")
    assert risks(model, {"chol": [220]}, horizon=horizon, time_unit=unit) == pytest.approx([0.4])
    with pytest.raises(DataError, match=f"only. These times are in years, converted from {unit}"):
        risks(model, {"chol": [220]}, horizon=horizon * 0.99, time_unit=unit)


def test_a_recalibrated_model_is_in_the_unit_of_its_new_data(tmp_path):
    new, path = people(seed=1, rate=0.2), tmp_path / "m.json"
    months = {"horizon": 24, "time_unit": "months", "save": path}
    riskwise.recalibrate(fitted("weibull"), counted_in("months", new), **months | OUTCOME)
    expected = risks(
        riskwise.recalibrate(fitted("weibull"), new, horizon=2, **OUTCOME), new, horizon=2
    )
    assert risks(path, new, horizon=24) == pytest.approx(expected)
    assert risks(path, new, horizon=2, time_unit="years") == pytest.approx(expected)
    assert not riskwise.predict(path, new.head(), horizon=24).notes  # it does not extrapolate


def test_predict_refuses_a_unit_that_it_cannot_convert():
    with pytest.raises(DataError, match="records no unit of time"):
        risks(fitted(declared=False), people(5), horizon=24, time_unit="months")


def test_a_stated_unit_does_not_smuggle_late_entry_into_a_kind_without_it():
    with pytest.raises(DataError, match="does not take --entry"):
        on_the_age_scale("fine-gray")


@pytest.mark.parametrize("kind", ["cox", "weibull"])
@pytest.mark.parametrize(
    ("own", "unit", "years"),
    [
        ("days", "years", 5),
        ("months", "years", 5),
        ("days", "months", 2),
        ("years", "months", 0.5),
        ("years", "months", 5),
        ("years", "days", 5),
    ],
)
def test_follow_up_on_another_scale_is_refused(kind, own, unit, years):
    model, new = fitted(kind, own, declared=False), counted_in(unit, people(seed=1))
    for stated in (None, unit):
        with pytest.raises(DataError, match="different unit of time"):
            judge(model, new, years * PER_YEAR[unit], time_unit=stated)


def test_an_old_file_and_an_equation_are_refused_on_another_scale():
    gbsg = Path(__file__).parents[1] / "reference" / "data" / "fit_gbsg.csv"
    in_years = pl.read_csv(gbsg).with_columns(pl.col("time") / 365.25, dead="status")
    with pytest.raises(DataError, match="different unit of time"):
        judge(SAVED / "cox.json", in_years, 5)
    with pytest.raises(DataError, match="different unit of time"):
        judge(published(), counted_in("months", people(seed=1)), 5)


@pytest.mark.parametrize("kind", ["cox", "weibull"])
@pytest.mark.parametrize(
    ("rate", "study", "horizon"),
    [(0.005, 10, 5), (0.8, 10, 1), (0.1, 0.6, 0.3), (0.25, 0.6, 0.3), (0.04, 50, 5)],
)
def test_neither_miscalibration_nor_a_studys_length_is_taken_for_a_unit(kind, rate, study, horizon):
    found = oe(fitted(kind, declared=False), people(seed=1, rate=rate, study=study), horizon)
    relative = np.exp((people(seed=1)["chol"].to_numpy() - 220) / 80)
    true, said = (-np.expm1(-r * horizon * relative).mean() for r in (rate, 0.1))
    assert found.estimate == pytest.approx(true / said, rel=0.4)


def falling(size, seed):
    return people(size, seed, rate=0.25, shape=0.5, study=20)


def joined_late(cohort, seed=0, share=1.0):
    """Seen only if alive when they would have joined, up to five years after diagnosis."""
    rng = np.random.default_rng([seed, 3])
    entry = rng.uniform(0, 5, len(cohort)) * (rng.random(len(cohort)) < share)
    return cohort.with_columns(entry=entry).filter(pl.col("time") > pl.col("entry"))


@cache
def from_diagnosis(kind="cox"):
    return riskwise.fit(falling(8000, 0), model=kind, formula="chol", **OUTCOME)


@pytest.mark.parametrize("kind", ["cox", "weibull"])
def test_the_true_model_is_calibrated_on_the_right_clock(kind):
    model, late = from_diagnosis(kind), joined_late(falling(12_000, 1))
    assert oe(model, late, entry="entry", clock="model").estimate == pytest.approx(1, abs=0.07)
    assert oe(model, late, entry="entry", clock="entry").estimate < 0.6
    staggered = falling(8000, 1).with_columns(entry=pl.int_range(8000) % 5)
    staggered = staggered.with_columns(time=pl.col("time") + pl.col("entry"))
    assert oe(model, staggered, entry="entry", clock="entry").estimate == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize("command", COMMANDS)
def test_an_entry_with_two_readings_is_refused(command):
    late = joined_late(falling(500, 1))
    with pytest.raises(DataError, match=r"--clock model.*--clock entry"):
        COMMANDS[command](from_diagnosis(), late, horizon=2, entry="entry", **OUTCOME)
    told = COMMANDS[command](
        from_diagnosis(), late, horizon=2, entry="entry", clock="model", **OUTCOME
    )
    assert "taken as a time on the clock" in " ".join(told.notes)


def test_ages_beyond_the_models_follow_up_start_its_clock():
    new = falling(500, 1)
    assert oe(from_diagnosis(), by_age(new), entry="age").estimate == pytest.approx(
        oe(from_diagnosis(), new).estimate
    )


def test_the_clock_of_a_model_with_fixed_horizons_starts_at_entry():
    late = joined_late(people(500, 1)).with_columns(pl.col("entry") / 10)
    since = late.with_columns(time=pl.col("time") - pl.col("entry"))
    model = fitted("binomial")
    assert oe(model, late, entry="entry").estimate == pytest.approx(oe(model, since).estimate)
    with pytest.raises(DataError, match="only from 0"):
        judge(model, late, entry="entry", clock="model")


def test_a_few_late_entrants_leave_a_fit_on_the_studys_clock():
    few = joined_late(falling(8000, 0), share=0.1)
    model = riskwise.fit(few, model="cox", formula="chol", entry="entry", **OUTCOME)
    assert risks(model, {"chol": [220]}, horizon=4) == pytest.approx([1 - np.exp(-0.5)], abs=0.02)
    late = joined_late(falling(12_000, 1))  # whose entries are then known to be on that clock
    assert oe(model, late, entry="entry").estimate == pytest.approx(1, abs=0.07)


def test_a_model_recalibrated_on_its_own_clock_stays_on_it():
    late = joined_late(falling(3000, 1))
    updated = riskwise.recalibrate(
        from_diagnosis(), late, horizon=2, entry="entry", clock="model", **OUTCOME
    )
    assert oe(updated, late, entry="entry").estimate == pytest.approx(1, abs=1e-6)


def test_a_clock_that_would_play_no_part_is_refused():
    with pytest.raises(DataError, match="--entry that holds numbers"):
        judge(fitted(), people(200), clock="model")
    with pytest.raises(DataError, match="--clock entry is for a saved model"):
        judge(on_the_age_scale(), by_age(people(200)), entry="age", clock="entry")
    with pytest.raises(DataError, match="--clock model is for a saved model"):
        judge("p", by_age(people(200)).with_columns(p=0.2), entry="age", clock="model")


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("factor", [1 / 38.67, 10])
def test_a_column_in_another_unit_is_refused(command, factor):
    new = people(300, 1).with_columns(pl.col("chol") * factor)
    with pytest.raises(DataError, match="'chol' lies far outside the model's range, 110 to 330"):
        COMMANDS[command](fitted(), new, horizon=2, **OUTCOME)


@pytest.mark.parametrize("command", COMMANDS)
def test_those_outside_a_range_are_counted(command):
    new = people(300, 1)
    new[[0, 1, 2], "chol"] = [20, 335, 340]
    notes = " ".join(COMMANDS[command](fitted(), new, horizon=2, **OUTCOME).notes)
    assert "'chol' is outside the range" in notes
    assert "(3 of 300 people)" in notes


@pytest.mark.parametrize(
    ("kind", "formula"),
    [
        ("cox", "chol"),
        ("cox", "chol + strata(sex)"),
        ("additive", "chol"),
        ("nonparametric", "sex"),
    ],
)
def test_someone_just_younger_than_the_fits_youngest_is_no_obstacle(kind, formula):
    model, new = on_the_age_scale(kind, formula), people(600, 1)
    youngest = pl.int_range(600) < 3
    older, younger = (
        new.with_columns(age=pl.when(youngest).then(age).otherwise(55.0)).with_columns(
            time=pl.col("time") + pl.col("age")
        )
        for age in (40.5, 39.9)
    )
    assert oe(model, younger, entry="age").estimate == pytest.approx(
        oe(model, older, entry="age").estimate, rel=0.005
    )
    assert "(3 of 600 people)" in " ".join(judge(model, younger, entry="age").notes)


def test_a_cohort_of_other_ages_is_refused():
    young = by_age(people(300, 1)).with_columns(pl.col("age", "time") - 15)
    with pytest.raises(DataError, match=r"--entry 'age'.*outside the follow-up"):
        judge(on_the_age_scale(), young, entry="age")


def test_an_exact_model_says_so_when_saved_and_when_loaded(tmp_path, caplog):
    path, new = tmp_path / "m.json", people(300, 1)
    fit = riskwise.fit(people(), model="cox", formula="chol", exact=True, save=path, **OUTCOME)
    results = [fit, riskwise.predict(path, new, horizon=2)]
    results += [run(path, new, horizon=2, **OUTCOME) for run in COMMANDS.values()]
    assert all("discloses patients" in " ".join(result.notes) for result in results)
    assert not caplog.text
    riskwise.load(path).save(path)
    assert caplog.text.count("discloses patients") == 2
    riskwise.recalibrate(path, new, horizon=2, save=tmp_path / "r.json", **OUTCOME)
    assert json.loads((tmp_path / "r.json").read_text())["model"]["exact"]
    assert "discloses" not in " ".join(riskwise.predict(fitted(), new, horizon=2).notes)


def test_predictions_keep_a_pandas_index():
    frame = pd.DataFrame({"chol": [300.0, None, 150.0]}, index=[2, 0, 1])
    frame["risk"] = riskwise.predict(fitted(), frame, horizon=2).table()["estimate"]
    assert frame["risk"][2] > frame["risk"][1]
    assert np.isnan(frame["risk"][0])
    assert list(riskwise.predict(fitted(), frame, horizon=[1, 2]).table().index) == [*range(6)]


def test_a_registry_model_is_in_years():
    model, new = SAVED / "registry.json", people(300).with_columns(x=1, age=45.0)
    new = new.with_columns(time=pl.col("time") + 45)
    months = counted_in("months", new, "age")
    assert oe(model, months, 24, entry="age", time_unit="months").estimate == pytest.approx(
        oe(model, new, entry="age").estimate
    )
    with pytest.raises(DataError, match="The model is in years"):
        judge(model, months, 24, entry="age")


def test_a_model_gets_no_verdict_on_its_own_data():
    def claims(cohort):
        found = riskwise.evaluate(cohort, risk=fitted(), horizon=2, threshold=0.2, **OUTCOME)
        return {claim.claim for claim in found.claims}

    assert claims(people().reverse()) == {"withheld"}
    assert "useful" in claims(people(seed=1))


def test_predict_reads_a_column_as_the_fit_did_and_says_what_it_took_for_gaps():
    new = {"chol": ["200", "?", "210", "220"]}
    assert "'?'" in " ".join(riskwise.predict(fitted(), new, horizon=2).notes)
