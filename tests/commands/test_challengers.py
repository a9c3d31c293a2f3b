"""`compare` with a recipe's flags, panels of markers, several challengers and other learners."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import chi2
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import riskwise
from riskwise import DataError
from riskwise.data.cohort import read_cohort
from riskwise.models.spec import ModelSpec
from riskwise.rows import select
from riskwise.validation.global_score import global_score_test
from tests.cohorts import cohort, row
from tests.peers import unpenalised_logistic

QUICK = {"folds": 2, "repeats": 1, "resamples": 20}
BINARY = {"model": "logistic", "event": "case"}
TIMED = {"event": "status", "time": "time"}
PAIR = {"model": "new", "versus": "old"}


def with_panel(n, width, seed=0):
    noise = np.random.default_rng([seed, 1]).standard_normal((width, n))
    return cohort(n, seed) | {f"p_{i}": z for i, z in enumerate(noise)}


def gapped(data, name):
    return data | {name: np.where(np.arange(data[name].size) % 4 == 0, np.nan, data[name])}


def score_test(data, old, new, options):
    specs = [ModelSpec.of(options | {"formula": f, "penalty": "ridge"}) for f in (old, new)]
    return global_score_test(read_cohort(data, specs[1].cohort, specs[1].columns), *specs, ())


@pytest.mark.parametrize("options", [BINARY, {"model": "weibull", **TIMED}])
def test_for_one_column_the_global_test_is_the_usual_one(options):
    data = with_panel(3000, 1, seed=1)
    data["p_0"] += 0.1 * data["marker"] + data["x"]
    data["status"] = 1 * (data["status"] == 1)

    found = score_test(data, "x", "x + p_0", options)

    wald = row(riskwise.fit(data, formula="x + p_0", **options), "coefficient", term="p_0")
    assert np.sqrt(chi2.isf(found.p, 1)) == pytest.approx(abs(wald.estimate / wald.se), abs=0.2)


@pytest.mark.parametrize("options", [BINARY, {"model": "cox", **TIMED}])
def test_noise_panels_wider_than_the_cohort_are_not_found_to_add(options):
    old = " + ".join(["x", *(f"p_{i}" for i in range(7))])
    new = " + ".join(["x", *(f"p_{i}" for i in range(400))])

    z = [score_test(with_panel(150, 400, seed), old, new, options).estimate for seed in range(12)]

    # Without the allowance for leverage, their mean would be near 0.8.
    assert -1 < np.mean(z) < 0.5


def test_a_panel_spares_the_old_terms_and_is_one_table_and_one_figure():
    data = with_panel(200, 260)
    data |= {f"p_{i}": data[f"p_{i}"] + 0.7 * data["case"] for i in range(10)}
    options = {"old": "x", "penalty": "lasso", "strength": 0.06, "measure": "auc"}

    result = riskwise.compare(data, new='x + columns("p_*")', **options, **BINARY, **QUICK)

    assert row(result, "global_score", **PAIR).p < 0.01
    assert not select(result.rows, measure="likelihood_ratio")
    assert not select(result.rows, measure="adjusted_auc")
    plain = riskwise.fit(data, formula="x", **BINARY)
    risk = riskwise.predict(plain, data).table()["estimate"].to_numpy()
    assert result.people()["old"].to_numpy() == pytest.approx(risk)
    assert row(result, "kept", model="new", term="x").estimate == 1
    assert len(str(result).splitlines()) < 90
    assert result.plot("panel-new").axes[1].get_xlabel() == "Refits that keep it"


def test_several_challengers_share_the_error():
    data, options = with_panel(300, 2), {"old": "x", "measure": "auc", **BINARY, **QUICK}
    new = {"real": "x + marker", "a": "x + p_0", "b": "x + I(p_1 >= 0)"}

    result = riskwise.compare(data, new=[f"{k} = {v}" for k, v in new.items()], **options)

    assert result.rows == riskwise.compare(data, new=new, **options).rows
    plain, holm = (
        sorted(one.p for one in select(result.rows, measure="likelihood_ratio", variant=variant))
        for variant in (None, "holm")
    )
    second = min(2 * plain[1], 1)
    assert holm == pytest.approx([3 * plain[0], second, max(second, plain[2])])
    assert result.study.unproven == {"a", "b"}
    assert row(result, "auc", model="real", versus="old").estimate > 0


def test_imputed_gaps_give_a_pooled_test_and_keep_everyone():
    data = gapped(cohort(400), "marker")
    options = {"old": "x", "new": "x + marker", "measure": ["n", "auc"], **BINARY, **QUICK}

    imputed, dropped = (riskwise.compare(data, missing=m, **options) for m in ("impute", None))

    assert (row(imputed, "n").estimate, row(dropped, "n").estimate) == (400, 300)
    # Those who lack the marker say next to nothing of its effect.
    tests = [row(result, "likelihood_ratio", **PAIR).estimate for result in (imputed, dropped)]
    assert 0.5 < tests[0] / tests[1] < 1.5


def test_imputations_that_used_the_outcome_do_not_flatter_a_marker():
    data, rng = with_panel(300, 1), np.random.default_rng(0)
    lacks = np.arange(300) % 2 == 0
    telling = [np.where(lacks, data["case"] + rng.random(300), data["p_0"]) for _ in range(3)]
    stacked = {k: np.tile(v, 3) for k, v in data.items()} | {"p_0": np.concatenate(telling)}
    options = {"old": "1", "new": "p_0", "measure": "auc", **BINARY, **QUICK}

    result = riskwise.compare(stacked | {"m": np.repeat([1, 2, 3], 300)}, imputation="m", **options)

    assert row(result, "auc", model="new").lower < 0.5


@pytest.mark.parametrize(
    ("estimator", "missing", "people"),
    [
        (DecisionTreeClassifier(max_depth=2), None, 200),
        (DecisionTreeClassifier(max_depth=2), "drop", 150),
        (make_pipeline(SimpleImputer(), LogisticRegression()), None, 200),
        (LogisticRegression(), None, 150),
        (LogisticRegression(), "impute", 200),
    ],
)
def test_an_estimator_that_handles_gaps_is_given_them(estimator, missing, people):
    data, new = gapped(cohort(200), "marker"), (estimator, "x + marker")

    result = riskwise.compare(
        data, old="x", new=new, missing=missing, measure="n", **BINARY, **QUICK
    )

    assert row(result, "n").estimate == people


def test_develop_takes_a_pipeline_that_picks_its_columns_by_name(tmp_path):
    data = cohort(200) | {"site": np.array(["a", "b", "c", "d"] * 50)}
    encode = make_column_transformer(
        (OneHotEncoder(drop="first"), ["site"]), remainder="passthrough"
    )
    options = {"formula": "x + site", "event": "case", "measure": "auc", **QUICK}

    result = riskwise.develop(data, model=make_pipeline(encode, unpenalised_logistic()), **options)

    ours = riskwise.develop(data, model="logistic", penalty="none", **options)
    theirs, own = (riskwise.predict(r, data).table()["estimate"].to_numpy() for r in (result, ours))
    assert theirs == pytest.approx(own, abs=1e-3)
    with pytest.raises(DataError, match="joblib"):
        result.save(tmp_path / "m.json")


class Exponential:
    """One constant hazard, behind scikit-survival's interface."""

    def fit(self, x, y):
        self.rate = y["event"].sum() / y["time"].sum()

    def predict_survival_function(self, x):
        times = np.linspace(0.01, 10, 1000).round(2)
        return [SimpleNamespace(x=times, y=np.exp(-self.rate * times), a=1, b=0)] * len(x)


def test_a_survival_model_gives_absolute_risk_beside_competing_events():
    data = cohort(200)

    result = riskwise.develop(
        data, model=Exponential(), formula="x", horizon=5, measure="n", **TIMED, **QUICK
    )

    own, other = ((data["status"] == code).sum() / data["time"].sum() for code in (1, 2))
    expected = own / (own + other) * -np.expm1(-5 * (own + other))
    assert result.people()["model"].to_numpy() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"new": ["a = x + marker", "a = marker"]}, "'a' is taken"),
        ({"new": "old = x + marker"}, "'old' is taken"),
        ({"new": (LinearSVC(), "x")}, "CalibratedClassifierCV"),
        ({"new": (Exponential(), "x")}, "needs --time"),
        ({"penalty": "ridge", "unpenalised": "y"}, "not a term"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(DataError, match=words):
        riskwise.compare(cohort(100), **{"old": "x", "new": "x + marker", **BINARY} | options)
