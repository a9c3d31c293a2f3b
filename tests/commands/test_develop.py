"""`develop`: one recipe, fitted, validated and saved."""

import json
import math

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit

import riskwise
from riskwise import DataError
from riskwise.cli.main import main
from riskwise.rows import select
from riskwise.validation.development import evpi
from tests.cohorts import DATA, cohort, row

QUICK = {"folds": 3, "repeats": 1, "resamples": 20}
BINARY = {"model": "logistic", "event": "case"}
TIMED = {"event": "status", "time": "time", "horizon": 5}
NOISE = " + ".join(f"z{i}" for i in range(8))


def noisy(n, seed=0, **more):
    noise = np.random.default_rng(seed + 5).standard_normal((8, n))
    return cohort(n, seed, **more) | {f"z{i}": z for i, z in enumerate(noise)}


def with_gaps(data, *names, share=0.3):
    rng = np.random.default_rng(2)
    return data | {k: np.where(rng.random(data[k].size) < share, np.nan, data[k]) for k in names}


def claims(result):
    return {claim.claim for claim in result.claims}


def predicted(model, data, **options):
    table = riskwise.predict(model, data, **options).table()
    return [table[name].to_numpy() for name in ("estimate", "lower", "upper")]


def test_a_large_sample_gets_the_plain_fit_and_is_told_so():
    data = cohort(1500)

    result = riskwise.develop(data, formula="x + marker", **BINARY, **QUICK)

    plain = riskwise.fit(data, formula="x + marker", **BINARY)
    assert np.array(predicted(result, data)) == pytest.approx(np.array(predicted(plain, data)))
    assert {"large_enough", "not_overfitted"} <= claims(result)
    rho = data["case"].mean()  # the overall risk is what limits so few terms
    needed = math.ceil((1.959964 / 0.05) ** 2 * rho * (1 - rho))
    assert row(result, "people_needed", model="model").estimate == needed


def test_a_small_sample_overfits_unless_it_is_left_to_the_default():
    options = {"formula": f"x + marker + {NOISE}", **BINARY, **QUICK}

    plain = riskwise.develop(noisy(160), penalty="none", **options)
    shrunk = riskwise.develop(noisy(160), **options)

    assert {"too_small", "overfitted"} <= claims(plain)
    assert "The model is overfitted" in plain.verdict
    assert {"too_small", "overfitted"} & claims(shrunk) == {"too_small"}
    spread = row(shrunk, "strength", model="model", variant="refits")
    assert 0 < spread.lower < spread.estimate < spread.upper


def test_the_verdict_on_overfitting_rests_on_the_models_own_slope():
    options = {"model": "cox", "formula": f"x + marker + {NOISE}", "penalty": "none"}

    result = riskwise.develop(noisy(130), **options, **TIMED, **QUICK)

    (claim,) = (claim for claim in result.claims if claim.claim == "overfitted")
    assert claim.estimate == row(result, "shrinkage", model="model").estimate


def test_an_overfitted_monotone_curve_shows_in_the_slope():
    rng = np.random.default_rng(3)
    x = rng.uniform(-2, 2, 300)
    data = {"x": x, "case": 1 * (rng.random(300) < expit(x))}
    options = {"penalty": "none", "measure": "calibration_slope", **BINARY, "resamples": 20}

    line, curve = (
        row(riskwise.develop(data, formula=f, **options), "calibration_slope", model="model")
        for f in ("x", "rcs(x, 7)")
    )

    # Copas's 1 - (p - 2)/χ² is about 0.95 for six terms. One term can be out only in its scale.
    assert line.estimate == pytest.approx(1, abs=1e-6)
    assert 0.85 < curve.estimate < 0.98


@pytest.mark.parametrize(
    "options",
    [
        {"model": "cox", "penalty": "ridge", "strength": 0.05},
        {"model": "cox", "formula": "x + z0 + strata(site)", "entry": "age", "time": "exit"},
        {"model": "weibull", "select": "backward", "cluster": "cluster"},
        {"model": "fine-gray", "penalty": "uniform", "weight": "w"},
        {"model": "binomial", "penalty": "lasso", "strength": 0.01},
        {"model": "additive"},
        {"model": "cox", "subcohort": "chosen", "cohort_size": 900, "bootstrap": True},
        {"model": "cox", "centre": "site", "folds": None, "repeats": None},
        {**BINARY, "time": None, "horizon": None, "prevalence": 0.05, "penalty": "uniform"},
    ],
)
def test_the_saved_model_gives_the_risks_that_were_judged(options, tmp_path):
    rows, whole = np.arange(300), noisy(300)
    whole |= {"w": 1 + rows % 3, "site": rows % 3, "cluster": rows // 3, "chosen": rows >= 0}
    whole |= {"age": 50 + rows % 4, "exit": 50 + rows % 4 + whole["time"]}
    data = with_gaps(whole, "z0", share=0.1)
    options = {"formula": "x + marker + z0", "measure": "auc", **TIMED, **QUICK} | options

    result = riskwise.develop(data, save=tmp_path / "m.json", **options)

    span = {"horizon": options["horizon"], "age": options.get("entry")}
    risk, lower, upper = predicted(tmp_path / "m.json", whole, **span)
    complete = ~np.isnan(data["z0"])
    assert risk[complete] == pytest.approx(result.people()["model"].to_numpy()[complete])
    assert ((lower <= risk) & (risk < upper)).all()
    auc = row(result, "auc", model="model", horizon=options["horizon"])
    assert 0.55 < auc.lower < auc.estimate < auc.upper


def test_refits_give_a_barely_penalised_model_the_intervals_of_a_plain_one(tmp_path):
    data, options = cohort(700), {"model": "cox", "formula": "x + marker", "measure": "n"}

    riskwise.develop(
        data,
        penalty="ridge",
        strength=1e-6,
        save=tmp_path / "m.json",
        **options | TIMED | QUICK | {"resamples": 100},
    )

    plain = riskwise.fit(data, model="cox", formula="x + marker", event="status", time="time")
    for horizon in (1, 5, 8):
        widths = [
            np.diff(predicted(model, cohort(50, 1), horizon=horizon)[1:], axis=0)
            for model in (tmp_path / "m.json", plain)
        ]
        assert np.median(widths[0] / widths[1]) == pytest.approx(1, abs=0.15)


def test_a_real_term_is_always_kept_and_noise_seldom():
    options = {"formula": f"x + {NOISE}", "select": "backward", "unpenalised": "z0"}

    result = riskwise.develop(noisy(500), measure="n", **options, **BINARY, **QUICK)

    kept = {one.term: one.estimate for one in select(result.rows, measure="kept")}
    assert (kept.pop("x"), kept.pop("z0"), len(kept)) == (1, 1, 7)
    assert np.mean(list(kept.values())) < 0.5
    assert "dropped" in str(result)


def test_noise_with_many_gaps_is_a_coin_toss():
    data = with_gaps(noisy(600), *(f"z{i}" for i in range(8)), share=0.4)
    options = {"formula": NOISE, "penalty": "none", "imputations": 2, "measure": ["auc", "n"]}

    result = riskwise.develop(data, **options, **BINARY, **QUICK)

    assert row(result, "n").estimate == 600
    auc = row(result, "auc", model="model")
    assert auc.lower < 0.5 < auc.upper < 0.62


def test_instability_is_greatest_in_the_group_of_whom_least_is_known():
    data = cohort(400) | {"rare": 1 * (np.arange(400) < 40)}

    result = riskwise.develop(data, formula="x + rare", by="rare", threshold=0.2, **BINARY, **QUICK)

    moved = {c.group: c.estimate for c in result.claims if c.claim == "instability"}
    assert moved["1"] > 1.5 * moved["0"]
    assert moved[None] == pytest.approx(0.1 * moved["1"] + 0.9 * moved["0"])
    assert row(result, "evpi", model="model", threshold=0.2).estimate > 0


def test_the_value_of_information_by_hand():
    risk, refitted = np.array([0.3, 0.1]), [np.array([0.4, 0.3]), np.array([0.1, 0.0])]

    # Gains from treating are 1/4 and 1/8 in one draw, and -1/8 and -1/4 in the other. Knowing the
    # draw gives 3/32 a person, the model 1/32, and treating everyone 0.
    assert evpi(risk, refitted, np.ones(2), 0.2) == pytest.approx(2 / 32)


@pytest.mark.parametrize("outcome", [BINARY, {"model": "cox", **TIMED}])
def test_a_revised_model_predicts_from_raw_columns(outcome, tmp_path):
    at, data, new = {"horizon": outcome.get("horizon")}, cohort(300), cohort(20, 2)
    fitting = outcome | {"horizon": None}
    old = riskwise.fit(cohort(500, 1), formula="rcs(x, 3)", **fitting)
    options = {"formula": "old + marker", "penalty": "ridge", "strength": 0.1}

    result = riskwise.develop(
        data, old=old, save=tmp_path / "m.json", **options, **outcome, **QUICK
    )
    if at["horizon"]:
        result.report(tmp_path / "r.html")
        page = (tmp_path / "r.html").read_text(encoding="utf-8")
        assert "is ln(−ln(1 − p)), where p is" in page
        assert "For a made-up person with <code>old</code>" in page

    def scored(people):
        risk = predicted(old, people, **at)[0]
        return people | {"old": np.log(-np.log1p(-risk)) if at["horizon"] else logit(risk)}

    by_hand = riskwise.fit(scored(data), unpenalised="old", **options, **fitting)
    raw = {name: new[name] for name in ("x", "marker")}
    risk, lower, _ = predicted(tmp_path / "m.json", raw, **at)
    assert risk == pytest.approx(riskwise.predict(by_hand, scored(new), **at).table()["estimate"])
    assert (lower < risk).all()
    assert np.isfinite(predicted(result, with_gaps(raw, "x"), missing="impute", **at)).all()
    again = riskwise.evaluate(
        data, risk=tmp_path / "m.json", **{k: v for k, v in outcome.items() if k != "model"}
    )
    assert claims(again) == {"withheld"}
    with pytest.raises(DataError, match="it is two: the old model's"):
        riskwise.export(result, output=tmp_path / "m.html", **at)


@pytest.mark.parametrize("kind", ["refitted", "revised"])
def test_files_of_format_2_still_predict(kind):
    """Each was made from GBSG in days. Kaplan-Meier's risk at five years is 50.8% (R's survfit)."""
    path = DATA.parents[1] / "models" / "saved-2" / f"{kind}.json"

    risk, lower, upper = predicted(path, DATA / "fit_gbsg.csv", horizon=1825)

    assert risk.mean() == pytest.approx(0.508, abs=0.02)
    assert ((lower <= risk) & (risk <= upper)).all()


def test_the_command_line_reports_and_the_workers_change_nothing(tmp_path, capsys):
    pl.DataFrame(with_gaps(noisy(150), "x")).fill_nan(None).write_csv(tmp_path / "d.csv")
    words = f"develop {tmp_path}/d.csv --model logistic --event case --formula x+marker+z0+z1"
    words += " --threshold 20% --folds 3 --repeats 1 --resamples 20 --json --workers"

    assert main([*words.split(), "1", "--report", str(tmp_path / "r.html")]) == 0
    alone = json.loads(capsys.readouterr().out)
    assert main([*words.split(), "2"]) == 0

    assert json.loads(capsys.readouterr().out) == alone
    assert {"too_small", "instability", "evpi"} <= {claim["claim"] for claim in alone["claims"]}
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    for said in ("3-fold cross-validation", "chained equations", "Sadatsafavi M", "TRIPOD+AI"):
        assert said in page


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"formula": None}, "--formula"),
        ({"old": "x"}, "saved model"),
        ({"nri": True}, "--nri"),
        ({"unpenalised": "z0"}, "not a term"),
        ({"model": "additive", "penalty": "ridge", **TIMED}, "additive"),
        ({"model": "kin-cohort"}, "kin-cohort"),
        ({"missing": "drop", "imputations": 5}, "--missing impute"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(DataError, match=words):
        riskwise.develop(noisy(100), **{"formula": "x", **BINARY} | options)
