"""The additive and aalen kinds."""

import numpy as np
import polars as pl
import pytest

import riskwise
from riskwise.errors import DataError
from riskwise.rows import select
from tests.fitting import data, figures, two_causes

OPTIONS = {"formula": "x + z", "time": "time", "event": "status"}
BY_AGE = {"formula": "chf + diabetes", "entry": "age", "time": "exit", "event": "death"}
each_kind = pytest.mark.parametrize("kind", ["additive", "aalen"])


def trace_by_age():
    """Ties are broken in the order of the rows."""
    people = data("trace").with_columns(exit=(pl.col("age") + pl.col("time")).round(8))
    ends = pl.col("exit") + 1e-5 * pl.col("exit").cum_count().over("exit")
    return people.with_columns(exit=ends).filter(pl.col("age") >= 50)


def test_lin_ying_with_late_entry_by_hand():
    people = {"a": [0, 0, 1, 2], "time": [2, 4, 3, 4], "status": [1, 0, 1, 1], "z": [1, 0, 1, 0]}
    fit = riskwise.fit(people, model="additive", entry="a", **OPTIONS | {"formula": "z"})
    # In the four units of time z is (1, 0), (1, 0, 1), (0, 1, 0) and (0, 0), so that
    # A = 1/2 + 2/3 + 2/3 + 0. The events lie 1/3, 2/3 and 0 above the mean.
    assert figures(fit) == pytest.approx([6 / 11])
    assert figures(fit, field="se") == pytest.approx([np.sqrt(5 / 9) * 6 / 11])


def test_aalen_with_late_entry_is_timereg():
    # aalen(Surv(pmax(age, 60), exit, death) ~ chf + diabetes, start.time = 60)$cum and $var.cum
    people = trace_by_age().filter(pl.col("exit") > 60).with_columns(pl.col("age").clip(60))
    fit = riskwise.fit(people, model="aalen", **BY_AGE)
    at_80 = select(fit.rows, measure="coefficient", horizon=80)
    assert [row.estimate for row in at_80] == pytest.approx([1.288433824, 1.951587906, 2.01759958])
    assert [row.se for row in at_80] == pytest.approx([0.1017258209, 0.2005163, 0.479815376])


@each_kind
def test_cutting_follow_up_into_rows_changes_nothing(kind):
    whole = two_causes(200).with_columns(id=np.arange(200), start=0.0)
    first = whole.with_columns(time=pl.col("time") / 2, status=0 * pl.col("status"))
    cut = pl.concat([first, whole.with_columns(start=pl.col("time") / 2)])
    fits = [
        riskwise.fit(rows, model=kind, entry="start", id="id", **OPTIONS) for rows in (whole, cut)
    ]
    one, other = (riskwise.predict(f, whole[:5], horizon=5).table()["estimate", "se"] for f in fits)
    assert other.to_numpy() == pytest.approx(one.to_numpy(), rel=2e-3)


@each_kind
def test_cutting_a_path_into_rows_changes_nothing(kind):
    """This person's fitted hazard is often negative, so the running maximum must carry over."""
    fit = riskwise.fit(two_causes(300), model=kind, **OPTIONS)
    path = pl.DataFrame({"a": [0.5, 1.25, 3], "b": [1.25, 3, 6]}).with_columns(x=-1.5, z=1, id=1)
    cut = riskwise.predict(fit, path, age="a", until="b", id="id").table()["estimate", "se"]
    whole = riskwise.predict(fit, path[:1], age="a", horizon=5.5).table()["estimate", "se"]
    assert cut.to_numpy() == pytest.approx(whole.to_numpy(), rel=1e-4)


@each_kind
def test_risk_along_a_path_is_the_truth(kind):
    rng, size = np.random.default_rng(0), 20_000
    z = rng.integers(0, 2, size)
    time = rng.exponential(1 / (0.1 + 0.2 * z)).round(2)
    people = {"z": z, "time": np.minimum(time, 5), "status": 1 * (time <= 5)}
    fit = riskwise.fit(people, model=kind, **OPTIONS | {"formula": "z"})
    path = {"id": [1, 1], "a": [0, 1], "b": [1, 4], "z": [0, 1]}
    risk = riskwise.predict(fit, path, age="a", until="b", id="id").table()
    assert risk["estimate"][0] == pytest.approx(1 - np.exp(-0.1 - 0.9), abs=3 * risk["se"][0])


@each_kind
@pytest.mark.parametrize("x", [-6.0, 0.0, 6.0])
def test_a_band_holds_the_pointwise_intervals_of_a_risk_that_never_falls(kind, x):
    fit, person = riskwise.fit(two_causes(300), model=kind, **OPTIONS), {"x": [x], "z": [1]}
    band = riskwise.predict(fit, person, horizon=6, band=True).table().filter(measure="risk_band")
    risk, lower, upper = band["estimate", "lower", "upper"].to_numpy().T
    assert (np.diff(risk) > -1e-12).all()
    assert ((lower >= 0) & (lower <= risk) & (risk <= upper) & (upper <= 1)).all()
    last = riskwise.predict(fit, person, horizon=6)
    assert last.predictions.curves[0].upper == pytest.approx(upper)
    assert last.table()["estimate"][0] == pytest.approx(risk[-1])
    assert lower[-1] <= last.table()["lower"][0] < last.table()["upper"][0] < upper[-1]


def test_aalen_stops_where_a_category_has_left():
    people = two_causes(300).with_columns(z=1 * ((pl.col("time") <= 3) & (pl.col("z") == 1)))
    fit = riskwise.fit(people, model="aalen", **OPTIONS)
    last = people.filter(z=1)["time"].max()
    assert any(f"from about 0 to {last:.2g}." in note for note in fit.notes)
    assert riskwise.predict(fit, people[:1], horizon=last).table()["estimate"][0] > 0
    with pytest.raises(DataError, match=f"from 0 to {last:g}"):
        riskwise.predict(fit, people[:1], horizon=last + 0.01)


def test_aalen_keeps_only_sums_over_several_events():
    options = {"formula": "age + sex + diabetes", "time": "time", "event": "death"}
    hazard = riskwise.fit(data("trace"), model="aalen", **options).model.hazards[0]
    step, cell = (
        np.ceil(c.progress[1:] - 1e-9).astype(int) - 1 for c in (hazard.steps, hazard.noise)
    )
    assert len(hazard.totals) == step.max() + 2
    assert np.bincount(step, hazard.events).min() >= 10
    assert np.bincount(cell, hazard.events).min() >= 10
    assert not np.diff(cell)[np.diff(step) == 0].any()  # cells are made of whole steps
