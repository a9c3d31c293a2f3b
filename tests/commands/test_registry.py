import json
import math
from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import riskwise
from benchmarks.evidence import registry as world
from riskwise import DataError
from riskwise.rows import find, select


def bands(ages, values, name="rate"):
    return {"from_age": ages[:-1], "to_age": ages[1:], name: values}


RATES = {"incidence": bands([40, 50, 70], [0.01, 0.03]), "mortality": bands([40, 70], [0.02])}
DOUBLING = {"term": ["x"], "estimate": [math.log(2)]}
KNOWN = {"attributable_risk": bands([40, 70], [0.5], "attributable_risk")}


def build(**options):
    baseline = {} if options.keys() & {"reference", "cases", "case_control"} else KNOWN
    return riskwise.registry(**{"coefficients": DOUBLING, **RATES, **baseline, **options})


def risk(model, start=45, end=60, pure=False, **person):
    people = {name: [value] for name, value in {"from": start, "to": end, **person}.items()}
    return (
        riskwise.predict(model, people, age="from", until="to", pure=pure)
        .table()
        .row(0, named=True)
    )


def by_hand(first, second):
    """The risk from 45 to 60, given the disease's hazard before and after 50."""

    def piece(hazard, years):
        return hazard / (hazard + 0.02) * (1 - math.exp(-(hazard + 0.02) * years))

    return piece(first, 5) + math.exp(-(first + 0.02) * 5) * piece(second, 10)


def test_a_known_attributable_risk():
    model = build()
    assert risk(model, x=1)["estimate"] == pytest.approx(by_hand(0.01, 0.03))
    assert risk(model, x=0, pure=True)["estimate"] == pytest.approx(1 - math.exp(-0.025 - 0.15))
    assert risk(model, x=1)["lower"] is None
    assert "no intervals" in model.notes[0]


def test_a_relative_risk_that_changes_with_age():
    table = {
        "term": ["x", "x"],
        "estimate": np.log([2, 6]),
        "from_age": [50, 40],
        "to_age": [70, 50],
    }
    assert risk(build(coefficients=table), x=1)["estimate"] == pytest.approx(by_hand(0.03, 0.03))


def test_the_variance_follows_the_covariance():
    # Pure risk from 45 to 60 has H = 0.175 exp(a + b), so var log H = 0.04 + 0.09 - 2 × 0.03.
    table = {"term": ["a", "b"], "estimate": [0.0, 0.0]}
    covariance = {"term": ["b", "a"], "a": [-0.03, 0.04], "b": [0.09, -0.03]}
    found = risk(build(coefficients=table, covariance=covariance), a=1, b=1, pure=True)
    assert found["upper"] == pytest.approx(1 - math.exp(-0.175 * math.exp(1.959964 * 0.07**0.5)))


def test_bruzzis_attributable_risk_in_each_age_group():
    # 1 - AR is the mean of 1/r: (30 + 10/2)/40 among the young, and (10 + 30/2)/40 among the old.
    cases = {"x": [0, 1, 0, 1], "age": [45, 45, 60, 60], "n": [30, 10, 10, 30]}
    model = build(cases=cases, count="n", age="age", age_cut=50)
    shares = [row.estimate for row in select(model.rows, measure="attributable_risk")]
    assert shares == pytest.approx([0.125, 0.375])
    assert risk(model, x=0)["estimate"] == pytest.approx(by_hand(0.01 * 0.875, 0.03 * 0.625))


def test_bruzzis_variance_in_a_two_by_two_table():
    # With a of n cases and c of m controls exposed, 1 - AR = (b/n)/(d/m), whose logarithm has
    # variance a/(bn) + c/(dm) (Walter 1975).
    a, b, c, d = 600, 400, 500, 1500
    study = {"x": [1, 0, 1, 0], "case": [1, 1, 0, 0], "n": [a, b, c, d]}
    fitted = riskwise.fit(study, model="logistic", formula="x", event="case", count="n")
    model = build(coefficients=fitted, case_control=study, case="case", count="n")
    (row,) = select(model.rows, measure="attributable_risk")
    assert row.estimate == pytest.approx(1 - 0.4 / 0.75)
    assert row.se / (1 - row.estimate) == pytest.approx(
        math.sqrt(a / b / 1000 + c / d / 2000), 2e-3
    )


def test_a_reference_sample_thins_in_continuous_time():
    relative, weight = np.array([1.0, 2, 16]), np.array([5.0, 3, 2])

    def change(age, state):
        left = weight * np.exp(-state[0] * relative)
        baseline = (0.01 if age < 50 else 0.03) * left.sum() / (left @ relative)
        started = float(age >= 45.3)
        return (
            baseline,
            started * 2 * baseline * state[2],
            -started * (2 * baseline + 0.02) * state[2],
        )

    expected = solve_ivp(change, (40, 61.7), [0, 0, 1], rtol=1e-10, atol=1e-12).y[1, -1]
    model = build(reference={"x": [0, 1, 4], "w": weight}, weight="w")
    assert risk(model, 45.3, 61.7, x=1)["estimate"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("source", ["reference", "cases"])
def test_the_variance_is_the_delta_method_through_the_baseline(source):
    x, step = np.random.default_rng(1).normal(size=12), 1e-5

    def found(beta=0.2, weight=1.0):
        table = {"term": ["x"], "estimate": [beta], "se": [0.3]}
        sample = {source: {"x": x, "w": np.ones(12) * weight}}
        return risk(build(coefficients=table, weight="w", **sample), x=1.5)

    centre = found()
    slope = (found(beta=0.2 + step)["estimate"] - centre["estimate"]) / step
    nudged = [found(weight=1 + step * row)["estimate"] for row in np.eye(12)]
    influence = (np.array(nudged) - centre["estimate"]) / step
    variance = (0.3 * slope) ** 2 + influence @ influence * 12 / 11
    assert centre["se"] == pytest.approx(math.sqrt(variance), rel=1e-4)


def test_the_populations_risk():
    # Without deaths, the mean risk is the population's own whatever the relative risks.
    sample = {"x": [0, 1, 3], "n": [70, 22, 8]}
    options = {"mortality": bands([40, 70], [0.0]), "from_age": 50, "threshold": "90%"}
    model = build(reference=sample, count="n", **options)
    assert find(model.rows, "mean_risk").estimate == pytest.approx(1 - math.exp(-0.6))
    assert (
        find(model.rows, "risk_quantile", at=0.5).estimate == risk(model, 50, 70, x=0)["estimate"]
    )
    left = 0.08 * (1 - risk(model, 40, 50, x=3)["estimate"]) / math.exp(-0.1)
    assert find(model.rows, "high_risk", threshold=0.9).estimate == pytest.approx(left)
    assert model.plot("distribution").axes


def test_expected_against_observed_cases():
    # Hazards are 0.005 then 0.015 for x = 0, and twice that for x = 1.
    cohort = {"x": [0, 0, 1, 1], "a": [45, 50, 40, 55], "b": [55, 52, 44, 69], "s": [1, 2, 0, 1]}
    columns = {"validation": cohort, "entry": "a", "time": "b", "event": "s", "groups": 2}
    result = build(**columns)
    expected = [row.estimate for row in select(result.rows, measure="expected_cases")]
    assert expected == pytest.approx([0.59, 0.1 + 0.03, 0.04 + 0.42])
    ratio = find(result.rows, "oe_ratio")  # poisson.test(2)$conf.int in R
    assert [ratio.lower, ratio.upper] == pytest.approx(np.array([0.2422093, 7.2246877]) / 0.59)
    assert result.plot("validation").axes
    ended = build(horizon=10, **columns).rows
    assert find(ended, "observed_cases").estimate == 1
    assert find(ended, "expected_cases").estimate == pytest.approx(0.47)


@pytest.mark.parametrize("kind", ["logistic", "conditional", "cox"])
def test_a_fitted_model_gives_what_its_table_does(kind, tmp_path):
    rng = np.random.default_rng(2)
    data = {"x": rng.normal(size=300), "g": rng.choice(["a", "b"], 300), "y": [0, 0, 1] * 100}
    data |= {"site": rng.choice(["p", "q"], 300), "t": rng.random(300), "set": np.arange(300) // 3}
    how = {"conditional": {"model": "logistic", "matched_set": "set"}, "logistic": {"model": kind}}
    how["cox"] = {"model": kind, "time": "t"}
    path = tmp_path / "fitted.json"
    fitted = riskwise.fit(data, formula="site + exp(x) + g", event="y", save=path, **how[kind])
    rows = [find(fitted.rows, "coefficient", term=term) for term in ("exp(x)", "g[b]")]
    table = {"term": ["u", "v"], "estimate": [r.estimate for r in rows], "se": [r.se for r in rows]}

    from_fit = risk(build(coefficients=path, adjusted_for="site"), x=0.5, g="a")
    from_table = risk(build(coefficients=table), u=math.exp(0.5), v=0)
    assert from_fit == pytest.approx(from_table)


def test_age_in_a_fitted_model_is_the_attained_age():
    study = world.case_control(np.random.default_rng(3))
    fitted = riskwise.fit(study, model="logistic", formula="age * exposed", event="case")
    own, by_age = (
        find(fitted.rows, "coefficient", term=t).estimate for t in ("exposed", "age:exposed")
    )
    hazard = 0.015 * np.exp(own + by_age * np.arange(50.5, 60)).sum()
    found = risk(build(coefficients=fitted), 50, 60, pure=True, exposed=1)
    assert found["estimate"] == pytest.approx(1 - math.exp(-hazard))


def test_the_model_file_holds_no_rows(tmp_path):
    x = np.random.default_rng(4).normal(size=5000)
    model = build(reference={"x": x}, save=tmp_path / "m.json")
    assert len(json.dumps(json.loads((tmp_path / "m.json").read_text())).split(",")) < 1500
    assert risk(tmp_path / "m.json", x=1) == risk(model, x=1)


def test_a_saved_file_still_predicts():
    saved = Path(__file__).parents[1] / "models" / "saved" / "registry.json"
    assert risk(saved, x=1)["estimate"] == pytest.approx(by_hand(0.01, 0.03))


def test_the_true_model_is_calibrated_in_evaluate():
    rng = np.random.default_rng(5)
    table = {"term": ["exposed", "score"], "estimate": world.BETA}
    model = riskwise.registry(
        coefficients=table, reference=world.cohort(rng, 5000), **world.rates()
    )
    cohort = world.cohort(rng, 20_000) | {"entry": np.full(20_000, 40)}
    outcome = {"event": "status", "time": "exit", "entry": "entry", "horizon": 30}
    judged = riskwise.evaluate(cohort, risk=model, measure="oe_ratio", **outcome)
    (ratio,) = select(judged.rows, measure="oe_ratio", bin=None)
    assert abs(ratio.estimate - 1) < 3 * ratio.se


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"incidence": {"from_age": [40, 50], "to_age": [49, 70], "rate": [0.1, 0.1]}},
            r"--incidence: .* 40 to 49 \(data row 1\) and 50 to 70 \(data row 2\) leave a gap",
        ),
        (
            {"mortality": {"from_age": [40, 50], "to_age": [55, 70], "rate": [0.1, 0.1]}},
            "--mortality: .* overlap",
        ),
        ({"incidence": bands([40, 50, 70], [0.2, 120])}, "--incidence: .*row 2: 120 .*100,000"),
        ({"incidence": bands([40, 50, 70], [0.2, None])}, "row 2: .* is a gap"),
        ({"mortality": bands([70, 90], [0.1])}, "--mortality: It covers ages 70 to 90"),
        ({"attributable_risk": bands([40, 70], [42], "attributable_risk")}, "42 is not below 1"),
        ({"coefficients": {"term": ["x", "x"], "estimate": [1, 2]}}, "term 'x': .* overlap"),
        ({"coefficients": {"term": ["age"], "estimate": [0.1]}}, "already carries"),
        ({"coefficients": {"term": ["(Intercept)"], "estimate": [1]}}, "no risk factor"),
        ({"covariance": {"term": ["x"], "x": [-1]}}, "--covariance: .*negative variance"),
        ({"reference": {"x": [0, 1]}, **KNOWN}, "exactly one of"),
        ({"reference": {"z": [0, 1]}}, "--reference: There is no column 'x'"),
        ({"reference": {"x": [0, 2000]}}, "row 2: 'x' puts the log relative risk beyond"),
        ({"reference": {"x": [0, 1]}, "to_age": 80}, "within the tables' ages, 40 to 70"),
        ({"cases": {"x": [0, 1]}}, "Only 2 cases are aged 40 to 70"),
        ({"cases": {"x": [0, 1]}, "age_cut": 50}, "name their ages with --age"),
        ({"case_control": {"x": [0, 1]}}, "needs --case"),
        ({"reference": {"x": [0, 1], ".imp": [1, 2]}}, "stacked imputations"),
        (
            {
                "validation": {"x": [0], "on": ["2020-03-31"]},
                "event": "x",
                "entry": "on",
                "time": "on",
            },
            "'on' holds dates. Give ages",
        ),
        ({"threshold": 0.2}, "--threshold goes only with"),
        ({"validation": {"x": [0]}, "event": "x"}, "needs --entry and --time"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(DataError, match=message):
        build(**options)


@pytest.mark.parametrize(("start", "end"), [(39, 50), (60, 70.5)])
def test_an_age_beyond_the_tables(start, end):
    with pytest.raises(DataError, match=f"row 1: ages {start} to {end} .* cover 40 to 70"):
        risk(build(), start, end, x=0)
