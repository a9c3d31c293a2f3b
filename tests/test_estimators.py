import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from riskwise import DataError
from riskwise.estimators import RiskClassifier, SurvivalRisk, auc_scorer, net_benefit_scorer
from tests.fitting import data, two_causes
from tests.peers import unpenalised_logistic


def test_the_classifier_agrees_with_scikit_learn_in_a_pipeline():
    births = data("birthwt")
    x, y = births["age", "lwt", "smoke"].to_numpy(), np.where(births["low"], "low", "adequate")
    ours, theirs = (
        make_pipeline(StandardScaler(), last).fit(x, y)
        for last in (RiskClassifier(), unpenalised_logistic())
    )
    assert ours.predict_proba(x) == pytest.approx(theirs.predict_proba(x), abs=1e-6)
    assert (ours.predict(x) == theirs.predict(x)).all()


def test_a_formula_sees_a_frame_s_names_and_categories():
    births, new = data("birthwt").to_pandas(), data("birthwt_new").to_pandas()
    births.index += 1000
    fit = RiskClassifier("race + lwt * smoke + ht").fit(births[new.columns], births["low"])
    assert fit.predict_proba(new)[3, 1] == pytest.approx(0.6270264421)  # R's glm
    with pytest.raises(DataError, match="'lwt', data row 1"):
        fit.predict(new.assign(lwt=[np.nan, 1, 2, 3]))


def test_a_search_finds_the_true_predictor_of_a_censored_outcome():
    cohort = two_causes(900).to_pandas()
    search = GridSearchCV(SurvivalRisk(horizon=5), {"formula": ["z", "x + z"]}, cv=3)
    search.fit(cohort[["x", "z"]], cohort[["status", "time"]])
    assert search.best_params_ == {"formula": "x + z"}
    assert search.best_score_ > 0


def test_ridge_agrees_with_scikit_learn():
    births = data("birthwt")
    x, y = StandardScaler().fit_transform(births["age", "lwt", "smoke"].to_numpy()), births["low"]
    ours = RiskClassifier(penalty="ridge", strength=0.1).fit(x, y)
    theirs = LogisticRegression(C=1 / (0.1 * len(y)), tol=1e-10).fit(x, y)
    assert ours.predict_proba(x) == pytest.approx(theirs.predict_proba(x), abs=1e-5)


def test_no_row_is_left_out_of_a_fit():
    cohort = two_causes(300).to_pandas()
    cohort.loc[:29, "x"] = np.nan
    x, y = cohort[["x", "z"]], cohort[["status", "time"]]
    with pytest.raises(DataError, match="30 of 300 rows cannot be used"):
        SurvivalRisk(5).fit(x, y)
    with pytest.raises(DataError, match="1 of 300 rows cannot be used"):
        SurvivalRisk(5).fit(x[["z"]], y.assign(time=[np.nan, *y["time"][1:]]))

    imputing = SurvivalRisk(5, missing="impute").fit(x, y)
    assert imputing.fitted_.get("n").estimate == 300
    assert np.isfinite(imputing.predict(x)).all()


def test_the_scorers_do_their_arithmetic():
    births = data("birthwt")
    x, y = births["age", "lwt"].to_numpy(), np.where(births["low"], "low", "adequate")
    fit = LogisticRegression().fit(x, y)
    treated, case = fit.predict_proba(x)[:, 1] >= 0.25, y == "low"
    benefit = np.mean(treated & case) - np.mean(treated & ~case) / 3
    assert net_benefit_scorer("25%")(fit, x, y) == pytest.approx(benefit)

    time = np.random.default_rng(0).exponential(np.exp(x[:, 1] / 100))
    timed = np.column_stack([np.ones(len(x)), time])
    cox = SurvivalRisk(2).fit(x, timed)
    assert auc_scorer(2)(cox, x, timed) == pytest.approx(roc_auc_score(time <= 2, cox.predict(x)))
    assert cross_val_score(cox, x, timed, scoring=net_benefit_scorer(0.3, 2), cv=2).size == 2
    with pytest.raises(DataError, match="horizon is 2, and the scorer's 3"):
        net_benefit_scorer(0.3, 3)(cox, x, timed)
