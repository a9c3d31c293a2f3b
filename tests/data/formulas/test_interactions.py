"""Interactions with and without their main effects, against R."""

import numpy as np
import pytest

import riskwise
from riskwise.data.formulas.encoding import learn_encoding
from riskwise.data.formulas.formula import parse_formula
from riskwise.data.table import Table

ROW = np.arange(1, 121)
PEOPLE = {
    "t": ROW * 37 % 121,
    "e": ROW % 5 > 0,
    "age": ROW * 13 % 17,
    "region": np.array(["a", "b", "c"])[ROW % 3],
    "north": ROW % 3 == 0,
    "sex": np.array(["F", "M"])[ROW % 7 % 2],
    "male": ROW % 7 % 2,
    "er": np.array(["neg", "pos"])[ROW % 11 % 2],
    "arm": np.array(["A", "B"])[ROW % 13 % 2],
}
SLOPES = {"age": -0.059938136, "age:sex[M]": 0.079248313}


def fitted(formula):
    rows = riskwise.fit(PEOPLE, model="cox", time="t", event="e", formula=formula).rows
    (likelihood,) = (row.estimate for row in rows if row.measure == "log_likelihood")
    return {row.term: row.estimate for row in rows if row.measure == "coefficient"}, likelihood


# coef(coxph(Surv(t, e) ~ formula)), less those that are NA
@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("age * strata(sex)", SLOPES),
        ("age * sex + strata(sex)", SLOPES),
        ("age * male + strata(male)", {"age": -0.059938136, "age:male": 0.079248313}),
        ("male + age * strata(male)", {"age": -0.059938136, "age:male[1]": 0.079248313}),
        ("age:strata(sex)", {"age:sex[F]": -0.059938136, "age:sex[M]": 0.019310177}),
        ("er * strata(sex)", {"er[pos]": 0.0222197929, "er[pos]:sex[M]": 0.0084144364}),
        (
            "age:region + age:sex",
            {
                "age:region[a]": -0.030657575,
                "age:region[b]": -0.026058750,
                "age:region[c]": -0.026758196,
                "age:sex[M]": 0.021424306,
            },
        ),
        (
            "er:arm + sex:arm",
            {
                "er[neg]:arm[A]": -0.36905428,
                "er[pos]:arm[A]": -0.13490512,
                "er[neg]:arm[B]": 0.15906840,
                "sex[M]:arm[A]": 0.12165048,
                "sex[M]:arm[B]": -0.20131548,
            },
        ),
    ],
)
def test_coefficients_are_those_of_r(formula, expected):
    assert fitted(formula)[0] == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(
    ("formula", "size", "likelihood"),
    [
        ("er:strata(sex)", 2, -302.39942399),
        ("er:arm", 3, -365.03220658),
        ("age + er:region", 6, -364.70395352),
        ("er:arm + region:sex", 8, -364.87803679),
        ("age * strata(sex, er)", 4, -234.16803685),
    ],
)
def test_the_model_is_that_of_r(formula, size, likelihood):
    coefficients, found = fitted(formula)
    assert (len(coefficients), found) == (size, pytest.approx(likelihood, abs=1e-7))


def test_what_never_varies_within_a_stratum_is_dropped_with_a_note():
    formula = parse_formula("age + north + strata(region)")
    encoding = learn_encoding(formula, Table.of(PEOPLE), np.ones(120))
    assert encoding.names == ("age",)
    assert encoding.notes == ("'north' is left out, as the strata already hold its effect.",)


def risk(formula, coefficient, person, **options):
    coefficient = {"intercept": 0} | coefficient
    made = riskwise.equation(model="logistic", formula=formula, coefficient=coefficient, **options)
    found = riskwise.predict(made.model, {k: [v] for k, v in person.items()}).rows[0].estimate
    return np.log(found / (1 - found))


@pytest.mark.parametrize("name", ["I((x / 2)^2 + x * 3 * x)", "(I((((x)/2)^2) + (x*(3*x))))"])
def test_a_name_matches_whatever_its_spare_brackets(name):
    assert risk("I((x/2)^2 + (x * 3) * x)", {name: 0.1}, {"x": 2}) == pytest.approx(1.3)


def test_an_equation_takes_its_reference_from_the_formula():
    given = {"factor(band)[(20,50]]": 0.5, "x:band[(20,50]]": 0.25, "x": 0}
    assert risk('factor(band, "<=20") * x', given, {"band": "(20,50]", "x": 2}) == pytest.approx(1)


def test_an_equation_may_give_every_cell_of_an_interaction():
    cells = {"a[u]:b[u]": 0.1, "a[u]:b[v]": 0.2, "a[v]:b[u]": 0.3, "a[v]:b[v]": 0.4}
    assert risk("a:b", cells, {"a": "v", "b": "v"}) == pytest.approx(0.4)
