from pathlib import Path

import numpy as np
import polars as pl
import pytest

import riskwise
from riskwise.models.fitting import infer, read_for
from riskwise.models.spec import ModelSpec
from riskwise.rows import select
from tests.fitting import two_causes

ROOT = Path(__file__).parents[2]
GBSG = pl.read_csv(ROOT / "examples/gbsg.csv")
LOGISTIC = {"model": "logistic", "formula": "x", "coefficient": "x = 1", "intercept": 0}
COX = {
    "model": "cox",
    "formula": "x",
    "coefficient": "x = 1",
    "horizon": 5,
    "baseline_survival": 0.9,
}
MAN = {"age": [55], "tc": [213], "hdl": [50], "sbp": [120]}


def risks(model, people, *columns, **ask):
    table = riskwise.predict(model, people, **ask).table()
    return table.select(columns or "estimate").to_numpy().squeeze()


def test_the_framingham_general_cvd_score():
    # D'Agostino et al. 2008. The man's 13.53% is from the manual of R's CVrisk.
    terms = {"log(age)": 3.06117, "log(tc)": 1.1237, "log(hdl)": -0.93263, "log(sbp)": 1.93303}
    men = riskwise.equation(
        model="cox",
        formula=" + ".join(terms),
        coefficient=terms,
        horizon=10,
        baseline_survival=0.88936,
        mean_predictor=23.9802,
    )
    assert risks(men, MAN | {"sbp": [140]}, horizon=10) == pytest.approx(0.1353, abs=5e-5)


def test_the_pooled_cohort_equation_for_white_men():
    # Goff et al. 2014 print 5.3% for this man, having rounded along the way.
    model = riskwise.equation(
        model="cox",
        formula="log(age) * (log(tc) + log(hdl)) + log(sbp)",
        coefficient=[
            *("log(age) = 12.344", "log(tc) = 11.853", "log(tc):log(age) = -2.664"),
            *("log(hdl) = \N{MINUS SIGN}7.990", "log(age) : log(hdl)=1.769", "log(sbp) = 1.764"),
        ],
        horizon=10,
        baseline_survival="91.44%",
        mean_predictor=61.18,
    )
    assert risks(model, MAN, horizon=10) == pytest.approx(0.053, abs=0.001)


def test_a_saved_equation_still_predicts():
    saved, woman = ROOT / "tests/models/saved/equation.json", ROOT / "examples/framingham_woman.csv"
    total = np.log([61, 180, 47, 124]) @ [2.32888, 1.20904, -0.70833, 2.76157] + 0.52873
    assert risks(saved, woman, horizon=10) == pytest.approx(1 - 0.95012 ** np.exp(total - 26.1931))
    with pytest.raises(riskwise.DataError, match="--horizon 10 only"):
        risks(saved, woman, horizon=5)
    older = riskwise.predict(saved, pl.read_csv(woman).with_columns(age=80), horizon=10)
    assert "'age' is outside" in older.notes[0]


def test_a_retyped_logistic_model_gives_the_same_risks_and_intervals(tmp_path):
    formula = "size * grade3 + rcs(nodes, [1, 3, 10]) + log(pgr + 1) + I(age >= 50)"
    spec = ModelSpec.of({"model": "logistic", "formula": formula, "event": "event"})
    fit = infer(read_for(GBSG, spec), spec)
    names = [label.name for label in fit.labels]
    riskwise.equation(
        model="logistic",
        formula=formula,
        coefficients=pl.DataFrame({"term": names, "estimate": fit.coefficients}).reverse(),
        covariance={"term": names} | dict(zip(names, fit.covariance, strict=True)),
        reference_level="size = 0-20",
        save=tmp_path / "typed.json",
    )
    columns = ("estimate", "se", "lower", "upper")
    typed = risks(tmp_path / "typed.json", GBSG, *columns)
    assert typed == pytest.approx(risks(fit.model, GBSG, *columns))
    with pytest.raises(riskwise.DataError, match="'huge' is not a category"):
        risks(tmp_path / "typed.json", GBSG.with_columns(size=pl.lit("huge")))


@pytest.mark.parametrize("kind", ["cox", "fine-gray"])
def test_a_retyped_survival_model_is_validated_as_the_fitted_one(kind, tmp_path):
    people, timed = two_causes(500), {"time": "time", "event": "status"}
    if kind == "cox":
        people = people.with_columns(pl.col("status") % 2)
    fit = riskwise.fit(people, model=kind, formula="x + factor(z)", **timed)
    terms = {row.term: row.estimate for row in select(fit.rows, measure="coefficient")}
    centre = {"x": [0.3], "z": [1]}
    ask = {
        "horizon": [4, 2],
        "reference_level": {"z": 0},
        "coefficient": terms,
        "formula": "x + factor(z)",
    }
    ask |= {"model": kind, "baseline_survival": [1 - risks(fit, centre, horizon=h) for h in (4, 2)]}
    by_means = riskwise.equation(**ask, mean={"x": 0.3, "z[1]": 1})
    by_sum = riskwise.equation(**ask, mean_predictor=0.3 * terms["x"] + terms["z[1]"])
    for typed in (by_means, by_sum):
        expected = risks(fit, people, horizon=[2, 4])
        assert risks(typed, people, horizon=[2, 4]) == pytest.approx(expected)
    both = {"fitted": fit, "typed": by_sum}
    judged = riskwise.evaluate(people, risk=both, **timed, horizon=4, measure="brier")
    assert judged.rows[-1].estimate == pytest.approx(0, abs=1e-9)
    assert judged.study.characteristics.everyone.spreads.keys() == {"x"}


def test_a_survival_equations_intervals():
    covariance = {"term": ["x"], "x": [0.04]}
    model = riskwise.equation(**COX, mean="x = 1", covariance=covariance, baseline_se=0.01)
    assert risks(model, {"x": [1]}, "se", horizon=5) == pytest.approx(0.01)
    se = np.hypot(0.01 / (0.9 * np.log(0.9)), 2 * 0.2)  # of the log cumulative hazard at x = 3
    upper = 1 - 0.9 ** np.exp(2 + 1.959964 * se)
    assert risks(model, {"x": [3]}, "upper", horizon=5) == pytest.approx(upper)
    assert np.isnan(risks(riskwise.equation(**COX), {"x": [3]}, "se", "upper", horizon=5)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (LOGISTIC | {"formula": "x + z"}, "no coefficient for 'z'"),
        (LOGISTIC | {"coefficient": ["x = 1", "y = 2"]}, "'y', which is no term"),
        (LOGISTIC | {"coefficient": ["x = 1", "x=2"]}, "given twice"),
        (LOGISTIC | {"coefficient": "x = 1,5"}, "not a number"),
        (LOGISTIC | {"coefficient": "1.5"}, "NAME = VALUE"),
        (LOGISTIC | {"coefficient": "x[b] = 1"}, "--reference-level 'x = LEVEL'"),
        (LOGISTIC | {"reference_level": "x = a"}, "no coefficient names a category"),
        (LOGISTIC | {"formula": "rcs(x, 3)"}, "published knots"),
        (LOGISTIC | {"formula": "x + strata(z)"}, "each stratum"),
        (LOGISTIC | {"intercept": None}, "needs one intercept"),
        (LOGISTIC | {"coefficient": ["x = 1", "(Intercept) = 2"]}, "needs one intercept"),
        (LOGISTIC | {"horizon": [5, 10]}, "one --horizon"),
        (LOGISTIC | {"baseline_survival": 0.9}, "does not take --baseline-survival"),
        (LOGISTIC | {"range": "z = 1 to 2"}, "numeric column"),
        (COX | {"intercept": 1}, "not an intercept"),
        (COX | {"horizon": [5, 10]}, "for each distinct --horizon"),
        (COX | {"horizon": [5, 10], "baseline_survival": [0.05, 0.1]}, "rises with time"),
        (COX | {"mean": "x = 1", "mean_predictor": 1}, "Give one of them"),
        (COX | {"covariance": {"term": ["x"], "x": [1]}}, "--baseline-se"),
    ],
)
def test_a_doubtful_equation_is_refused(options, message):
    with pytest.raises(riskwise.DataError, match=message):
        riskwise.equation(**options)
