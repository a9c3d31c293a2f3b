"""R's answers are from mice 3.19.0, with `imp` the imputations that are in gbsg_imputed.csv."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import riskwise
from riskwise.inference.rubin import combine_tests
from riskwise.reports.document import Paragraph, walk
from riskwise.rows import find, select
from tests.fitting import figures, two_causes

ROOT = Path(__file__).parents[2]
LONG = pl.read_csv(ROOT / "examples/gbsg_imputed.csv", null_values="NA").with_columns(
    risk=1 / (2 + pl.col("pgr") / 100), old=pl.col("nodes") / 25 + 0.2
)
IMP = pl.col(".imp")
LOGISTIC = {"model": "logistic", "formula": "size + log(pgr + 1)", "event": "event"}
COX = LOGISTIC | {"model": "cox", "time": "years"}
WOMAN = {"size": ["21-50"], "pgr": [10]}


def limits(model, people, **ask):
    table = riskwise.predict(model, people, **ask).table()
    return table.select("estimate", "lower", "upper").to_numpy()


def stack(*parts):
    return pl.concat(part.with_columns(m=place) for place, part in enumerate(parts, start=1))


@pytest.mark.parametrize(
    ("options", "expected"),
    [  # summary(pool(with(imp, glm(...))), conf.int = TRUE), and the same of coxph
        (
            LOGISTIC,
            {
                "estimate": [-0.13232770535, 0.64577527078, 1.25983562702, -0.28094027235],
                "se": [0.63056380313, 0.47681873437, 0.81144162313, 0.12358865967],
                "p": [0.836158598252, 0.180401017353, 0.138769021171, 0.031687549428],
                "lower": [-1.45797403818, -0.30682200246, -0.45094294857, -0.53522428265],
            },
        ),
        (
            COX,
            {
                "estimate": [0.61815225474, 1.03397797997, -0.22335239805],
                "se": [0.39523752428, 0.58426157846, 0.10144662375],
                "p": [0.127725352069, 0.102883503538, 0.048149227307],
                "lower": [-0.18715108889, -0.24310081895, -0.44456570864],
            },
        ),
    ],
)
def test_coefficients_match_mice(options, expected):
    fit = riskwise.fit(LONG, **options, imputation=".imp")
    for field, values in expected.items():
        assert figures(fit, field=field) == pytest.approx(values, rel=1e-6)
    assert figures(fit, fit.outline.ratio, "lower") == pytest.approx(np.exp(expected["lower"][-3:]))
    assert figures(fit, "n") == 138


def test_risks_match_mice():
    # pool.scalar of predict(glm, se.fit = TRUE), and of survfit's log cumulative hazard
    kinds = LOGISTIC, COX | {"exact": True}
    logistic, cox = (riskwise.fit(LONG, **kind, imputation=".imp") for kind in kinds)
    assert limits(logistic, WOMAN)[0] == pytest.approx([0.460031016, 0.330654283, 0.595028294])
    for model in (cox, ROOT / "tests/models/saved/imputed.json"):
        risk, *ends = limits(model, WOMAN, horizon=3)[0]
        assert risk == pytest.approx(0.43163284756)
        # A saved baseline keeps its covariates' means by cell, so each fit's SE is approximate.
        assert ends == pytest.approx([0.29862354496, 0.59339780104], rel=1e-3)


def test_d2_matches_mice():
    # D2(fit, fit without size), and the four Wald statistics that it pools
    wald = np.array([3.7121349103, 6.7486191831, 6.2923813897, 1.5664598063])
    assert combine_tests(wald, np.full(4, 2)) == pytest.approx((2 * 0.99983723357, 2, 0.388834035))


def test_auc_matches_mice_on_the_logit_scale():
    # pool.scalar of logit(AUC) with DeLong's variance, which divides by n - 1 within each outcome
    result = riskwise.evaluate(LONG, risk="risk", event="event", imputation=".imp", measure="auc")
    auc = find(result.rows, "auc", model="risk")
    assert auc.estimate == pytest.approx(0.649849904821)
    assert auc.se == pytest.approx(0.056495910904, rel=0.005)


def test_differences_curves_and_tests_pool_each_imputations_own():
    ask = {"risk": ["old", "risk"], "event": "event", "time": "years", "horizon": 3}
    ask |= {"threshold": 0.4, "measure": ["n", "net_benefit", "greenwood_nam_dagostino"]}
    pooled = riskwise.evaluate(LONG, **ask, imputation=".imp").study.at(3)
    each = [riskwise.evaluate(LONG.filter(m == IMP), **ask).study.at(3) for m in (1, 2, 3, 4)]
    assert find(pooled.rows, "n").estimate == 138
    for kind, measure, keys in [
        ("rows", "net_benefit", {"versus": "old", "threshold": 0.4}),
        ("roc_curve", "sensitivity_at_fpr", {"at": 0.5}),
    ]:
        row, *rows = (
            find(getattr(p, kind), measure, model="risk", **keys) for p in (pooled, *each)
        )
        values, errors = np.array([(one.estimate, one.se) for one in rows]).T
        assert row.estimate == pytest.approx(values.mean())
        assert row.se**2 == pytest.approx(np.mean(errors**2) + 1.25 * values.var(ddof=1))


def test_identical_imputations_give_the_complete_data_answer():
    people = two_causes(1500).with_columns(
        a=0.3 / (1 + (-pl.col("x")).exp()), b=0.6 / (1 + (pl.col("z") - pl.col("x")).exp())
    )
    ask = {"risk": ["a", "b"], "event": "status", "time": "time", "horizon": 3, "threshold": 0.2}
    ask |= {"by": "z", "nri": True}
    plain = riskwise.evaluate(people, **ask).rows
    pooled = riskwise.evaluate(stack(people, people), **ask, imputation="m").rows
    assert [row.key for row in pooled] == [row.key for row in plain]
    for one, other in zip(plain, pooled, strict=True):
        assert (other.estimate, other.se) == pytest.approx((one.estimate, one.se))
        if one.se:  # the quantile is now Student's
            reach = 0.01 * (one.upper - one.lower) + 1e-12
            assert (other.lower, other.upper) == pytest.approx((one.lower, one.upper), abs=reach)
            assert other.p == pytest.approx(one.p, abs=0.002)


@pytest.mark.parametrize(
    "options",
    [
        {"model": "cox", "weight": "w"},
        {"model": "weibull"},
        {"model": "fine-gray"},
        {"model": "additive"},
        {"model": "aalen"},
        {"model": "binomial", "horizon": 3, "censoring": "w"},
        {"model": "nonparametric", "formula": "z"},
    ],
)
def test_every_kind_pools_saves_and_predicts(options, tmp_path):
    people = two_causes(500).with_columns(w=1 + pl.int_range(500) % 2)
    options = {"formula": "rcs(x, 3) + z", "time": "time", "event": "status"} | options
    plain = riskwise.fit(people, **options)
    pooled = riskwise.fit(
        stack(people, people), **options, imputation="m", save=tmp_path / "m.json"
    )
    assert figures(pooled) == pytest.approx(figures(plain))
    assert [row.key for row in pooled.rows] == [
        row.key for row in plain.rows if row.measure != "log_likelihood"
    ]
    before, after = (limits(m, people[:5], horizon=3) for m in (plain, tmp_path / "m.json"))
    assert after[:, 0] == pytest.approx(before[:, 0])
    assert after == pytest.approx(before, abs=0.004)


def test_few_events_or_clusters_leave_intervals_no_narrower_than_complete_data():
    people = LONG.filter(IMP == 1).with_columns(site=pl.col(".id") % 6)
    for design in ({}, {"cluster": "site"}):
        ask = {"risk": ["old", "risk"], "event": "event", "measure": ["auc", "oe_ratio"]} | design
        plain = riskwise.evaluate(people, **ask).rows
        pooled = riskwise.evaluate(stack(people, people), **ask, imputation="m").rows
        for one, other in zip(plain, pooled, strict=True):
            assert other.lower < one.lower < one.upper < other.upper


def test_every_imputation_has_the_same_knots():
    unrounded = COX | {"formula": "rcs(pgr, 3)", "exact": True}
    fit = riskwise.fit(LONG, **unrounded, imputation=".imp")
    own = [np.quantile(LONG.filter(m == IMP)["pgr"], [0.1, 0.5, 0.9]) for m in (1, 2, 3, 4)]
    for model in fit.model.fits:
        assert model.encodings[0].knots["rcs(pgr)"] == pytest.approx(np.mean(own, axis=0))


def test_every_layout_gives_the_same_answer():
    flong = LONG.rename({".imp": "_mi_m", ".id": "_mi_id"})
    incomplete = flong.filter(pl.any_horizontal(pl.all().is_null()))["_mi_id"].to_list()
    mlong = flong.filter((pl.col("_mi_m") == 0) | pl.col("_mi_id").is_in(incomplete))
    expected = figures(riskwise.fit(LONG, **COX, imputation=".imp"), field="lower")
    shuffled = LONG.filter(IMP > 0).sample(fraction=1, shuffle=True, seed=1)
    for data, name in ((shuffled, ".imp"), (flong, "_mi_m"), (mlong, "_mi_m")):
        fit = riskwise.fit(data, **COX, imputation=name)
        assert figures(fit, field="lower") == pytest.approx(expected)
    with pytest.raises(riskwise.DataError, match="mi convert flong"):
        riskwise.fit(mlong.drop("_mi_id"), **COX, imputation="_mi_m")
    with pytest.raises(riskwise.DataError, match="Each must hold everyone"):
        riskwise.fit(flong.head(-1), **COX, imputation="_mi_m")


def changed(column, where, value=None):
    return LONG.with_columns(pl.when(where).then(pl.lit(value)).otherwise(column).alias(column))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (LONG.filter(IMP <= 1), "at least two imputations"),
        (LONG.head(-1), "number 4 of size 137"),
        (changed("pgr", (IMP == 2) & (pl.col(".id") == 5)), "In 2: Left out 1 of 138"),
        (changed("pgr", pl.col(".id") == IMP), "not hold the same people"),
        (changed("size", (IMP == 3) & (pl.col("age") < 40), "huge"), "'size=huge'"),
        (changed(".imp", pl.col(".id") == 1), "belongs to no imputation"),
    ],
)
def test_imputations_that_cannot_be_pooled_are_refused(data, message):
    with pytest.raises(riskwise.DataError, match=message):
        riskwise.fit(data, **COX, imputation=".imp")


def test_gaps_that_every_imputation_shares_are_left_out():
    fit = riskwise.fit(changed("pgr", pl.col(".id") <= 8), **COX, imputation=".imp")
    assert figures(fit, "n") == 130


@pytest.mark.parametrize("name", [".imp", "_mi_m", "_Imputation_", "Imputation_"])
def test_stacked_data_need_the_flag(name, tmp_path):
    LONG.rename({".imp": name}).write_csv(path := tmp_path / "long.csv")
    for command, options in [
        (riskwise.fit, LOGISTIC),
        (riskwise.evaluate, {"risk": "risk", "event": "event"}),
        (riskwise.compare, {"model": "logistic", "old": "1", "new": "age", "event": "event"}),
    ]:
        with pytest.raises(riskwise.DataError, match=f"--imputation {name}"):
            command(path, **options)


def test_one_imputation_or_a_like_name_needs_no_flag():
    assert figures(riskwise.fit(LONG.filter(IMP == 2), **LOGISTIC), "n") == 138
    infarcts = LONG.filter(IMP > 0).rename({".imp": "MI_M"})
    assert figures(riskwise.fit(infarcts, **LOGISTIC), "n") == 4 * 138


def test_the_methods_say_how_imputations_were_pooled():
    fit = riskwise.fit(LONG, **COX, imputation=".imp")
    judged = riskwise.evaluate(
        LONG, risk=fit, event="event", time="years", horizon=3, imputation=".imp", measure="auc"
    )
    assert select(judged.rows, measure="auc")
    for result in (fit, judged):
        text = " ".join(b.text for b in walk(result.document().blocks) if isinstance(b, Paragraph))
        assert "4 imputed data sets" in text
        assert "Biometrika 1999" in text


def test_relative_risks_from_imputed_data_reach_a_registry_model():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(200)
    case = np.tile(rng.logistic(size=200) < x, 3)
    stacked = {"m": np.repeat([1, 2, 3], 200), "case": case, "x": np.tile(x, 3) + rng.random(600)}
    fitted = riskwise.fit(stacked, imputation="m", model="logistic", formula="x", event="case")
    rates = {"from_age": [0], "to_age": [90], "rate": [0.001]}

    built = riskwise.registry(
        coefficients=fitted, incidence=rates, mortality=rates, reference={"x": x}
    )

    pooled, used = (
        next(r for r in one.rows if (r.measure, r.term) == ("coefficient", "x"))
        for one in (fitted, built)
    )
    assert (used.estimate, used.se) == pytest.approx((pooled.estimate, pooled.se))
