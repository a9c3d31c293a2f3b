"""A lasso's model needs only the columns that it kept."""

import numpy as np
import polars as pl
import pytest

import riskwise
from riskwise.data.formulas.encoding import learn_encoding
from riskwise.data.formulas.formula import parse_formula
from riskwise.data.table import Table
from riskwise.models.predictor import Predictor
from riskwise.models.shrinkage.pruning import pruned
from riskwise.rows import select
from tests.models.shrinkage.test_shrinkage import noise

TIMED = {"time": "time", "event": "event"}
PEOPLE = noise(300, 12, effect=1.5).with_columns(time=np.random.default_rng(1).uniform(1, 9, 300))
LASSO = {"formula": 'columns("x*")', "penalty": "lasso", "strength": 0.07}


@pytest.mark.parametrize("model", ["logistic", "cox", "weibull", "fine-gray"])
def test_only_the_kept_columns_are_asked_for(model, tmp_path):
    outcome, at = ({"event": "event"}, {}) if model == "logistic" else (TIMED, {"horizon": 5})
    path = tmp_path / "m.json"
    fit = riskwise.fit(PEOPLE, model=model, save=path, **outcome, **LASSO)

    beta = {row.term: row.estimate for row in select(fit.rows, measure="coefficient")}
    kept = [name for name in PEOPLE.columns if beta.get(name)]
    assert 0 < len(kept) < 6
    assert len(beta.keys() - {"intercept"}) == 12
    risk = riskwise.predict(path, PEOPLE.select(kept), **at).risk
    eta = np.log(-np.log1p(-risk)) if at else np.log(risk / (1 - risk))
    assert np.ptp(eta - PEOPLE.select(kept).to_numpy() @ [beta[name] for name in kept]) < 1e-6
    again = riskwise.evaluate(PEOPLE, risk=path, **outcome, **at)
    assert {claim.claim for claim in again.claims} == {"withheld"}  # it knows its own data


def test_a_cause_may_keep_no_term_and_a_contrast_may_name_a_lost_one(tmp_path):
    other = (pl.col("event") == 0) & (pl.int_range(300) % 5 == 0)
    people = PEOPLE.with_columns(event=pl.col("event") + 2 * other)
    asked = {"cause": 2, "contrast": "x5 = 0 to 1", "report": tmp_path / "r.html"}

    fit = riskwise.fit(people, model="cox", **TIMED, **LASSO | {"strength": 0.15}, **asked)

    assert fit.model.columns == ("x0",)
    assert [(row.term, row.cause) for row in select(fit.rows, measure="contrast")] == [("x0", "1")]
    assert any("after selection, 'x5'" in note for note in fit.notes)


def test_a_developed_lasso_gives_intervals_and_imputes_from_its_own_columns():
    quick = {"repeats": 1, "folds": 3, "resamples": 20, "measure": "auc", "workers": 1}
    result = riskwise.develop(PEOPLE, model="logistic", event="event", **LASSO, **quick)

    assert result.model.columns == ("x0",)
    found = riskwise.predict(result, {"x0": [1.0, None]}, missing="impute").table()
    assert (found["lower"] < found["estimate"]).all()


@pytest.mark.parametrize("seed", range(30))
def test_pruning_changes_no_linear_predictor(seed):
    rng = np.random.default_rng(seed)
    words = {name: rng.choice(list("pqr"), 80) for name in "fghs"}
    table = Table.of(words | {name: rng.integers(1, 9, 80) + 0.0 for name in "abcdo"})
    formula = parse_formula(
        'rcs(a, 3) + f * b + b:g + factor(h, "q"):f + I(c * d) + factor(c) + I(g == "p") '
        "+ d:strata(s) + strata(s) + offset(log(o))"
    )
    encoding = learn_encoding(formula, table, np.ones(80))
    kept = np.isin(encoding.term_of, rng.choice(formula.terms, seed % 4))
    centre, beta = rng.normal(size=(2, kept.size))
    whole = Predictor(encoding=encoding, centre=centre, coefficients=beta * kept, intercept=1.0)

    less = pruned(whole)

    used = (term for term, own in zip(encoding.term_of, kept, strict=True) if own)
    terms = dict(zip(formula.terms, formula.products, strict=True))
    needed = {name for term in used for factor in terms[term] for name in factor.columns}
    assert set(less.encoding.columns) == needed | {"s", "o"}
    assert less.terms(table)[1] == pytest.approx(whole.terms(table)[1])
