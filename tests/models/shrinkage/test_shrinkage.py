"""Penalties and selection, through `fit`."""

import numpy as np
import polars as pl
import pytest

import riskwise
from riskwise import DataError
from riskwise.models.fitting import estimate, read_for
from riskwise.models.shrinkage.slope import SlopeIn, kept_terms
from riskwise.models.spec import ModelSpec
from riskwise.rows import select
from riskwise.solvers.cox import partial_likelihood
from tests.fitting import DATA, figures, two_causes
from tests.test_combinations import OUTCOMES, population, run

BIRTHS, GBSG = (pl.read_csv(DATA / f"dev_{name}.csv") for name in ("birthwt", "gbsg"))
LOW = {
    "model": "logistic",
    "event": "low",
    "formula": "age + lwt + factor(race) + smoke + ht + ftv",
}
COX = {"model": "cox", "event": "status", "time": "time"}
SHRINKING = [
    {"penalty": "lasso"},
    {"penalty": "ridge", "strength": 0.1},
    {"penalty": "uniform"},
    {"select": "backward"},
]


def noise(size, columns, seed=0, effect=0.0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(columns, size))
    event = 1 * (rng.logistic(size=size) < effect * x[0] - 0.5)
    return pl.DataFrame({f"x{j}": column for j, column in enumerate(x)} | {"event": event})


def fit_panel(frame, **options):
    return riskwise.fit(frame, model="logistic", event="event", formula='columns("x*")', **options)


def test_weights_and_an_offset_match_glmnet():
    # glmnet(x, diabetes, "binomial", weights = w, offset = log(bmi / 32), alpha = .3, lambda = .05)
    expected = [-5.78503514, 0.125332995, 0.0266992565, 0.00456772619, 0.018061211, 0.71877852]
    fitted = riskwise.fit(
        pl.read_csv(DATA / "dev_pima.csv").with_columns(w=1 + pl.col("npreg") % 3),
        model="logistic",
        formula="npreg + glu + bp + skin + ped + offset(log(bmi / 32))",
        event="diabetes",
        weight="w",
        penalty="elastic-net",
        mix=0.3,
        strength=0.05,
    )
    assert figures(fitted) == pytest.approx(expected, rel=1e-4)


def test_efrons_rule_matches_glmnet():
    # glmnet(x, Surv(ceiling(time / 30), status), "cox", lambda = .02, cox.ties = "efron")
    expected = [0, 0.00563939055, 0.0484305705, -0.00183015564, 0, -0.243473637]
    months, formula = (pl.col("time") / 30).ceil(), "age + size + nodes + pgr + er + hormon"
    fitted = riskwise.fit(
        GBSG.with_columns(months), formula=formula, penalty="lasso", strength=0.02, **COX
    )
    assert figures(fitted) == pytest.approx(expected, rel=1e-4)


def test_firth_matches_logistf_where_one_person_separates():
    options = LOW | {"formula": "age + lwt + smoke + ht + I(ptl > 2)"}
    fitted = riskwise.fit(BIRTHS, penalty="firth", **options)
    expected = {  # logistf(low ~ age + lwt + smoke + ht + I(ptl > 2), birthwt)
        "estimate": [-0.0323009836, -0.016496518, 0.695796878, 1.70538881, -1.08121662],
        "lower": [-0.0983429541, -0.0301106855, 0.0548961261, 0.456753143, -6.08954217],
        "upper": [0.0304985274, -0.0044636097, 1.34333902, 3.07989669, 1.91177156],
        "p": [0.317901388, 0.00616026994, 0.0333693794, 0.00744786421, 0.487255291],
    }
    for field, values in expected.items():
        assert figures(fitted, field=field)[1:] == pytest.approx(values, rel=1e-5)
    risks = riskwise.predict(fitted, BIRTHS).table()
    assert risks["estimate"].mean() == pytest.approx(59 / 189)
    assert (risks["lower"] < risks["estimate"]).all()
    with pytest.raises(DataError, match="--penalty firth"):
        riskwise.fit(BIRTHS, **options)


def test_firths_cox_maximises_the_penalised_likelihood_with_ties_strata_and_entry():
    d = two_causes(60).with_columns(
        event=(pl.col("status") == 1) & (pl.col("z") == 0),
        time=pl.col("time").ceil(),
        site=np.arange(60) % 2,
        entry=(pl.col("time") / 3).floor(),
    )
    options = COX | {"event": "event", "entry": "entry", "formula": "x + z + strata(site)"}
    beta = figures(riskwise.fit(d, penalty="firth", **options))
    x, time, event, entry, site = (
        d[name].to_numpy() for name in (["x", "z"], "time", "event", "entry", "site")
    )
    likelihood = partial_likelihood(x, time, event, np.ones(60), entry=entry, stratum=site)

    def penalised(at):
        value, _, information = likelihood(at)
        return value + np.linalg.slogdet(information)[1] / 2

    slopes = [(penalised(beta + h) - penalised(beta - h)) / 2e-5 for h in 1e-5 * np.eye(2)]
    assert slopes == pytest.approx([0, 0], abs=1e-6)


def test_selection_matches_stepaic_and_keeps_the_parts_of_an_interaction():
    formula = "age * meno + size + factor(grade) + nodes * hormon + er + pgr"
    fitted = riskwise.fit(GBSG, formula=formula, select="backward", **COX)
    expected = [-0.05423307597, -2.94143245143, 0.00814859286, 0.61101022489, 0.68699702124]
    expected += [0.03847289953, -0.61693521102, -0.00209651814, 0.06665965379, 0.03750339439]
    assert figures(fitted) == pytest.approx(expected, rel=1e-6)
    assert "er" not in fitted.model.columns
    kept = riskwise.fit(GBSG, formula=formula, select="backward", unpenalised="er", **COX)
    assert "er" in kept.model.columns


def test_a_selected_model_is_saved_with_its_splines_references_strata_and_offset(tmp_path):
    rest = (
        'rcs(age, 4) + factor(grade, "2") + rcs(nodes, [1, 3, 9]) + strata(meno) + offset(hormon)'
    )
    d = GBSG.with_columns(idle=np.random.default_rng(0).normal(size=len(GBSG)))
    riskwise.fit(d, formula=f"idle + {rest}", select="backward", save=tmp_path / "m.json", **COX)
    plain = riskwise.fit(GBSG, formula=rest, **COX)
    found, expected = (
        riskwise.predict(model, GBSG, horizon=1000).table()["estimate"].to_numpy()
        for model in (tmp_path / "m.json", plain)
    )
    assert found == pytest.approx(expected)


def test_uniform_shrinkage_is_the_heuristic_factor_with_the_mean_risk_kept():
    plain, shrunk = (riskwise.fit(BIRTHS, penalty=name, **LOW) for name in ("none", "uniform"))
    null = 59 * np.log(59 / 189) + 130 * np.log(130 / 189)
    factor = 1 - 7 / (2 * (figures(plain, "log_likelihood")[0] - null))
    assert figures(shrunk, "shrinkage_factor") == pytest.approx([factor])
    assert figures(shrunk)[1:] == pytest.approx(factor * figures(plain)[1:])
    assert riskwise.predict(shrunk, BIRTHS).table()["estimate"].mean() == pytest.approx(59 / 189)


@pytest.mark.parametrize("kind", ["cox", "weibull", "fine-gray", "binomial"])
def test_a_vanishing_penalty_gives_the_plain_risks_and_the_slope_undoes_shrinkage(kind):
    d, options = two_causes(400), COX | {"model": kind, "formula": "x + z", "horizon": 5}
    plain, faint = (
        riskwise.predict(riskwise.fit(d, **options, **more), d, horizon=5).table()
        for more in ({}, {"penalty": "lasso", "strength": 1e-9})
    )
    assert faint["estimate"].to_numpy() == pytest.approx(plain["estimate"].to_numpy(), rel=1e-5)
    assert "lower" not in faint.columns or faint["lower"].is_null().all()
    spec = ModelSpec.of(options | {"penalty": "uniform"})
    model = estimate(cohort := read_for(d, spec), spec)
    assert SlopeIn(cohort, spec)(model) == pytest.approx(1 / model.shrinkage[0].factor, rel=1e-5)
    assert kept_terms(model)[0] == ("x", "z")


@pytest.mark.parametrize("options", SHRINKING)
def test_nothing_naive_is_reported(options, tmp_path):
    fitted = riskwise.fit(BIRTHS, report=tmp_path / "r.html", **LOW, **options)
    assert {(row.se, row.lower, row.p) for row in fitted.rows} == {(None, None, None)}
    assert not select(fitted.rows, measure="log_likelihood")
    assert "Wald" not in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("outcome", OUTCOMES)
@pytest.mark.parametrize("design", ["weight", "survey", "case-cohort"])
def test_each_design_takes_each_penalty(outcome, design):
    for options in [*SHRINKING, {"penalty": "auto"}]:
        fitted = run("fit", outcome, design, formula="x + marker + chance", **options)
        assert 0.1 < select(fitted.rows, measure="coefficient", term="x")[0].estimate < 1.5


@pytest.mark.parametrize("options", [*SHRINKING, {"penalty": "auto"}])
def test_the_scale_of_the_weights_changes_nothing(options):
    found = [
        figures(
            riskwise.fit(
                BIRTHS.with_columns(w=k * (1 + pl.col("ui"))), weight="w", **LOW, **options
            )
        )
        for k in (1, 500)
    ]
    assert found[1] == pytest.approx(found[0], rel=1e-5)


@pytest.mark.parametrize("options", [{"penalty": "lasso", "strength": 0.02}, {"penalty": "auto"}])
def test_n_counts_people_and_not_rows(options):
    options = options | COX | {"formula": "age + size + er + meno + hormon"}
    d = GBSG.with_row_index("id").with_columns(entry=pl.lit(0))
    long = pl.col("time") > 700
    first = d.filter(long).with_columns(time=700, status=0)
    split = pl.concat([first, d.with_columns(entry=700 * long)], how="vertical_relaxed")
    expected = figures(riskwise.fit(d, **options))
    assert figures(riskwise.fit(split, id="id", entry="entry", **options)) == pytest.approx(
        expected
    )
    counted, repeated = d.with_columns(n=2), pl.concat([d, d])
    found = figures(riskwise.fit(counted, count="n", **options))
    assert found == pytest.approx(figures(riskwise.fit(repeated, **options)))


def test_folds_keep_clusters_whole():
    """Copies of a person in other folds would make noise look like signal."""
    copies = pl.concat([noise(60, 30).with_row_index("who")] * 5)
    apart, whole = (
        figures(fit_panel(copies, penalty="lasso", **more), "strength")[0]
        for more in ({}, {"cluster": "who"})
    )
    assert whole > 10 * apart


def test_the_seed_decides_the_folds():
    found = [figures(riskwise.fit(BIRTHS, penalty="ridge", seed=k, **LOW)) for k in (1, 1, 2)]
    assert found[0].tolist() == found[1].tolist() != found[2].tolist()


def test_the_search_goes_on_past_the_end_of_its_grid():
    """Only the difference of two near copies predicts, so next to no penalty is best."""
    d = noise(1500, 3, effect=2).with_columns(x0=pl.col("x1") + pl.col("x0") / 100)
    assert figures(fit_panel(d, penalty="ridge"))[1] == pytest.approx(200, rel=0.2)


def test_auto_penalises_only_a_sample_that_is_too_small():
    large, small = noise(3000, 8, effect=1), noise(150, 8, effect=1)
    assert figures(fit_panel(large, penalty="auto"), field="se") == pytest.approx(
        figures(fit_panel(large), field="se")
    )
    shrunk = fit_panel(small, penalty="auto")
    assert figures(shrunk)[1] < figures(fit_panel(small))[1]
    assert "chose ridge" in str(shrunk)


def test_a_cause_that_auto_leaves_alone_keeps_its_intervals():
    d, options = pl.read_csv(DATA / "dev_mgus2.csv"), COX | {"formula": "rcs(age, 5) + hgb + creat"}
    plain, auto = (riskwise.fit(d, penalty=name, **options).rows for name in ("none", "auto"))
    found, expected = (select(rows, measure="coefficient", cause="2") for rows in (auto, plain))
    assert [row.lower for row in found] == pytest.approx([row.lower for row in expected])
    assert {row.se for row in select(auto, measure="coefficient", cause="1")} == {None}


def test_auto_asks_for_as_many_people_as_samplesize():
    plain, done = riskwise.fit(BIRTHS, **LOW), riskwise.fit(BIRTHS, penalty="auto", **LOW).model
    ratio = 2 * (
        figures(plain, "log_likelihood")[0] - 59 * np.log(59 / 189) - 130 * np.log(130 / 189)
    )
    r_squared = (1 - 7 / ratio) * (1 - np.exp(-ratio / 189))
    assert done.shrinkage[0].needed == np.ceil(7 / (-0.1 * np.log(1 - r_squared / 0.9)))


def test_the_default_is_calibrated_where_maximum_likelihood_is_not():
    from benchmarks.evidence.shrinkage import WORLDS, slopes

    plain, auto = (
        np.median(list(slopes(WORLDS["half the predictors matter"], penalty, 25)))
        for penalty in ("none", "auto")
    )
    assert plain < 0.8
    assert 0.9 < auto < 1.15


@pytest.mark.parametrize("penalty", ["lasso", "ridge", "auto"])
def test_a_panel_is_told_in_one_short_table(penalty, tmp_path):
    d = noise(120, 400, effect=3).with_columns(x7=pl.lit(2.5))
    fitted = fit_panel(d, penalty=penalty, report=tmp_path / "r.html")
    assert np.abs(figures(fitted)[1:]).argmax() == 0
    assert figures(fitted)[8] == 0
    assert len(str(fitted).splitlines()) < 60
    assert (tmp_path / "r.html").read_text(encoding="utf-8").count("<tr") < 250


@pytest.mark.parametrize("kind", ["fine-gray", "binomial"])
def test_censoring_that_depends_on_one_column_of_a_panel_is_found(kind):
    rng, d = np.random.default_rng(0), noise(300, 350)
    times = rng.exponential([np.exp(-d["x5"].to_numpy()), np.ones(300), np.ones(300)])
    d = d.with_columns(time=times.min(axis=0), status=times.argmin(axis=0))
    options = COX | {"model": kind, "formula": 'columns("x*")', "horizon": 0.5}
    assert "depends on the predictors" in " ".join(
        riskwise.fit(d, penalty="lasso", **options).notes
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"strength": 0.1}, "--strength needs"),
        ({"penalty": "lasso", "mix": 0.5}, "--mix needs"),
        ({"penalty": "elastic-net", "mix": 2}, "from 0 to 1"),
        ({"penalty": "ridge", "strength": 0}, "positive"),
        ({"unpenalised": "x"}, "needs --penalty or --select"),
        ({"penalty": "ridge", "unpenalised": "age"}, "'age' is not a term"),
        ({"penalty": "firth", "unpenalised": "x"}, "whole model"),
        ({"penalty": "firth", "weight": "chance"}, "true likelihood"),
        ({"penalty": "firth", "model": "weibull"}, "These do: cox, logistic"),
        ({"penalty": "lasso", "select": "backward"}, "cannot be used with"),
        ({"penalty": "lasso", "count": "n"}, "a row for each person"),
        ({"penalty": "auto", "model": "additive"}, "neither shrunk nor selected"),
        ({"select": "backward", "model": "binomial", "horizon": [2, 4]}, "one --horizon"),
        ({"seed": 1}, "no effect"),
    ],
)
def test_what_is_not_supported_is_refused(options, words):
    with pytest.raises(DataError, match=words):
        riskwise.fit(population(), **COX | {"formula": "x + marker"} | options)


def test_matched_sets_and_too_few_events_are_refused():
    with pytest.raises(DataError, match="matched sets"):
        run("fit", "censored", "nested", penalty="ridge")
    with pytest.raises(DataError, match="at least 3"):
        fit_panel(noise(50, 3).with_columns(event=np.arange(50) < 2), penalty="lasso")
