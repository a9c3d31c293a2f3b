"""Equations with groups, recalibrations, units and unknown answers, against arithmetic."""

from math import exp, log

import numpy as np
import pytest

import riskwise
from riskwise.data.table import Table
from riskwise.models.exporting import equation_of
from riskwise.models.risks import Span

FILE = """
model = "cox"
horizon = [5, 10]
time_unit = "years"
eligible = "age >= 40"

[inputs]
sex = { levels = ["f", "m"] }
area = { levels = ["north", "south"] }
age = { unit = "years" }
weight_kg = { unit = "kg", possible = [20, 400], converted_from = "weight_g / 1000" }
smoker = { kind = "yes/no", unknown = 0.25 }

[define]
older = "max(age - 60, 0)"

[coefficient]
"log(weight_kg / 70)" = 0.5

[[group]]
when = { sex = "f" }
baseline_survival = [0.95, 0.9]
coefficient = { older = 0.1, "smoker * area[south]" = 0.4 }

[[group]]
when = { sex = "m" }
baseline_survival = [0.9, 0.8]
mean_predictor = 0.3
coefficient = { older = 0.2, smoker = 0.8 }

[[group]]
when = { area = "north" }
recalibration = { shift = 0, slope = 1 }

[[group]]
when = { area = "south" }
recalibration = { shift = [0.1, 0.2], slope = [0.9, 0.8] }

[[example]]
person = { sex = "m", area = "north", age = 60, weight_g = 70000 }
horizon = 10
risk = 0.183
"""
PEOPLE = {
    "sex": ["F", "m", "m"],
    "area": ["south", "north", "south"],
    "age": [65, 50, 39],
    "weight_kg": [140, 70, 70],
    "smoker": ["yes", None, "no"],
}
WOMAN = -log(0.9) * exp(0.5 * log(2) + 0.1 * 5 + 0.4)  # her cumulative hazard by 10 years
EXPECTED = [1 - exp(-exp(0.2) * WOMAN**0.8), 1 - 0.8 ** exp(0.8 * 0.25 - 0.3), np.nan]


def risks(model, people, field="estimate", **options):
    return [getattr(row, field) for row in riskwise.predict(model, people, **options).rows]


def written(folder, text):
    (folder / "own.toml").write_text(text, encoding="utf-8-sig")  # as Notepad saves it
    return folder / "own.toml"


def test_a_file_is_a_model_as_it_stands_and_once_saved(tmp_path):
    file, saved = written(tmp_path, FILE), tmp_path / "own.json"
    result = riskwise.equation(file, save=saved)

    for model in (file, str(file), saved, result):
        assert risks(model, PEOPLE, horizon=10) == pytest.approx(EXPECTED, nan_ok=True)
    portable = equation_of(result.model).risks(Table.of(PEOPLE), Span(end=np.full(3, 10.0)))
    assert portable == pytest.approx(EXPECTED, nan_ok=True)
    assert "sex=m, area=south" in repr(result)
    with pytest.raises(riskwise.DataError, match="--horizon 5, 10 only"):
        risks(file, PEOPLE, horizon=7)
    with pytest.raises(riskwise.DataError, match="leave out --intercept"):
        riskwise.equation(file, intercept=1)


def test_flags_and_tables_write_the_same_model():
    model = riskwise.equation(
        model="cox",
        by=["sex", "area"],
        define="older = max(age - 60, 0)",
        coefficients={
            "sex": [None, "f", "f", "m", "m"],
            "term": ["log(weight_kg / 70)", "older", "smoker * area[south]", "older", "smoker"],
            "estimate": [0.5, 0.1, 0.4, 0.2, 0.8],
        },
        horizon=10,
        baselines={"sex": ["f", "m"], "baseline_survival": [0.9, 0.8], "mean_predictor": [0, 0.3]},
        recalibration={"area": ["north", "south"], "shift": [0, 0.2], "slope": [1, 0.8]},
        eligible="age >= 40",
        unknown="smoker = 0.25",
        unit={"age": "years"},
        citation="Nobody 2020",
    )
    assert risks(model, PEOPLE, horizon=10) == pytest.approx(EXPECTED, nan_ok=True)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("smoker = 0.8", "smoker = 0.6", r"Example 1: The equation gives 0.17.*not 0.183"),
        ("risk = 0.183", "risk = 18.3", "Write 12.5% as 0.125"),
        ("age = 60, ", "age = 30, ", "not eligible"),
        ("age = 60, ", "", "has no 'age'"),
        ("mean_predictor", "mean_predicter", "Group 2.*Did you mean 'mean_predictor'"),
        ("older = 0.2", "oldr = 0.2", r"'oldr', which \[inputs\] and \[define\] lack"),
        ("older = 0.2", "older = nan", "not a number"),
        ("older = 0.2", 'older = "0.2"', "wrong kind of value"),
        ("older = 0.2", 'older = 0.2, "log(weight_kg / 70)" = 1', "given twice"),
        ("older = 0.2", 'older = 0.2, "log(weight_kg/70)" = 1', "given twice"),
        ("area[south]", "area[east]", "no level 'east'"),
        ("area[south]", "area", "both as a number and as a category"),
        ('["f", "m"]', '["f", "m", "x"]', "For sex=x, area=north"),
        ('when = { sex = "m" }', 'when = { sex = "male" }', "no level 'male'"),
        ("recalibration = { shift = 0, slope = 1 }", "", "Only some groups"),
        ("slope = 1 }", "slope = -1 }", "positive slope"),
        ("max(age - 60, 0)", "older + age", "before that is defined"),
        ("age >= 40", "older > 0", "written in the inputs"),
        ("[inputs]", "[inputs]\nbmi = {}", "'bmi' is in no term"),
        ("unknown = 0.25", "optional = true", "needs a value for `unknown`"),
        ("[20, 400]", "[400, 20]", "low end"),
        ("weight_g / 1000", "weight_g / age", "one column"),
        ("[define]", "[define", "not TOML"),
        ('model = "cox"', "", "needs the key 'model'"),
    ],
)
def test_a_doubtful_file_is_refused(tmp_path, right, wrong, message):
    assert right in FILE
    with pytest.raises(riskwise.DataError, match=message):
        riskwise.load(written(tmp_path, FILE.replace(right, wrong)))


def test_a_file_may_have_a_formula_and_a_covariance(tmp_path):
    text = """
    model = "logistic"
    formula = "grade + x"
    intercept = -1
    inputs = { grade = { levels = [1, 2] }, x = {} }
    coefficient = { "grade[2]" = 0.5, x = 0.25 }
    [covariance]
    term = ["intercept", "grade[2]", "x"]
    intercept = [0.04, 0, 0]
    "grade[2]" = [0, 0.01, 0]
    x = [0, 0, 0.01]
    """
    upper = risks(written(tmp_path, text), {"grade": [2], "x": [2]}, "upper")
    assert upper == pytest.approx([1 / (1 + exp(-1.959964 * 0.3))])  # η is 0, with variance 0.09


def test_a_logistic_equation_with_a_horizon_is_judged_on_follow_up():
    model = riskwise.equation(
        model="logistic", intercept=-1, coefficient="x = 1", horizon=10, time_unit="years"
    )
    x = np.random.default_rng(3).normal(size=300)
    cohort = {
        "x": x,
        "risk": 1 / (1 + np.exp(1 - x)),
        "months": np.arange(1, 301),
        "event": [0, 1] * 150,
    }
    options = {"time": "months", "event": "event", "horizon": 120, "time_unit": "months"}
    found, expected = (
        riskwise.evaluate(cohort, risk={"m": one}, **options) for one in (model, "risk")
    )

    shared = {row.measure for row in expected.rows}  # a model also has rows of case mix
    assert [r.estimate for r in found.rows if r.measure in shared] == pytest.approx(
        [r.estimate for r in expected.rows]
    )


def test_a_comparison_with_text_refuses_another_coding():
    options = {"model": "logistic", "intercept": 0, "formula": 'I(sex == "male")'}
    options["coefficient"] = {'I(sex == "male")': log(3)}
    without_levels, with_levels = (
        riskwise.equation(**options, levels=k) for k in (None, "sex = female, male")
    )

    assert risks(without_levels, {"sex": ["Male", "female"]}) == pytest.approx([0.75, 0.5])
    for model, sex in (
        (without_levels, ["M", "F"]),
        (without_levels, [1]),
        (with_levels, ["male", "M"]),
    ):
        with pytest.raises(riskwise.DataError, match="'sex'"):
            risks(model, {"sex": sex})


def rates(column, *values, **groups):
    return {"from_age": [20] * len(values), "to_age": [90] * len(values), column: values, **groups}


def by_hand(hazard, mortality):
    return hazard / (hazard + mortality) * (1 - exp(-10 * (hazard + mortality)))


def test_registry_takes_expressions():
    model = riskwise.registry(
        coefficients={"term": ["min(n, 2) * race[a]", "ex-smoker"], "estimate": [log(2), log(3)]},
        incidence=rates("rate", 0.002),
        mortality=rates("rate", 0.01),
        attributable_risk=rates("attributable_risk", 0.5),
    )
    people = {"n": [5, 5], "race": ["a", "b"], "ex-smoker": [0, 1], "age": [40, 50]}

    expected = [by_hand(0.004, 0.01), by_hand(0.003, 0.01)]
    assert risks(model, people, age="age", horizon=10) == pytest.approx(expected)
    with pytest.raises(riskwise.DataError, match="Check its coding"):
        risks(model, people | {"race": [1, 2]}, age="age", horizon=10)


def test_registry_takes_groups(tmp_path):
    tables = {
        "coefficients": {
            "race": ["a", "b"],
            "term": ["n", "n^2"],
            "estimate": [log(2), log(3)],
            "se": [0.1, 0.2],
        },
        "incidence": rates("rate", 0.002, 0.004, race=["a", "b"]),
        "mortality": rates("rate", 0.01),
        "attributable_risk": rates("attributable_risk", 0.5),
    }
    result = riskwise.registry(by="race", save=tmp_path / "m.json", **tables)
    people = {"n": [1, 1], "race": ["b", "a"], "age": [40, 50]}
    options = {"age": "age", "horizon": 10}

    assert risks(tmp_path / "m.json", people, **options) == pytest.approx(
        [by_hand(0.006, 0.01), by_hand(0.002, 0.01)]
    )
    assert risks(result, people, "se", pure=True, **options) == pytest.approx(
        [0.2 * 0.06 * exp(-0.06), 0.1 * 0.02 * exp(-0.02)]
    )
    assert "race=b" in repr(result)
    with pytest.raises(riskwise.DataError, match="For race=b: --mortality has no row"):
        riskwise.registry(by="race", **tables | {"mortality": rates("rate", 0.01, race=["a"])})
