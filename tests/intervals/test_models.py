"""The limits of coefficients and of predicted risks."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq
from scipy.special import expit, logit

import riskwise
from tests.cohorts import row
from tests.intervals.arithmetic import (
    NONE_SEEN,
    SIDES,
    Z,
    around,
    close,
    hazard_of,
    limits,
    risk_of,
    se_of_sum,
    student,
)

TIMED = {"event": "y", "time": "time"}


def two_by_two(a, b, c, d):
    """Exposed cases and non-cases, then unexposed ones."""
    return {"x": np.repeat([1, 1, 0, 0], [a, b, c, d]), "y": np.repeat([1, 0, 1, 0], [a, b, c, d])}


def logistic(data, **options):
    return riskwise.fit(data, model="logistic", formula="x", event="y", **options)


def followed(events, people=400):
    """One event at each of the times 1, 2, ..., and everyone else followed beyond them."""
    time = np.minimum(np.arange(1, people + 1), events + 1)
    return {"time": time, "y": (time <= events) * 1, "x": (np.arange(people) % 3 == 0) * 1}


def predicted(model, x=1, **ask):
    (found,) = riskwise.predict(model, {"x": [x]}, **ask).rows
    return found


def test_model_based_coefficients_keep_normal_limits_after_few_events():
    woolf = np.sqrt(1 / 12 + 1 / 30 + 1 / 8 + 1 / 60)

    fit = logistic(two_by_two(12, 30, 8, 60))

    assert limits(row(fit, "coefficient", term="x")) == around(np.log(3), Z * woolf)
    assert np.log(limits(row(fit, "odds_ratio", term="x"))) == around(np.log(3), Z * woolf)


@pytest.mark.parametrize(
    ("cells", "clusters", "df"),
    [((12, 30, 8, 60), 110, 19), ((30, 12, 60, 8), 110, 19), ((12, 30, 8, 60), 7, 6)],
    ids=["cases", "noncases", "clusters"],
)
def test_sandwich_coefficients_have_students_limits(cells, clusters, df):
    data = two_by_two(*cells) | {"clinic": np.arange(110) % clusters}
    x, y = data["x"], data["y"]
    risk = np.bincount(x, y) / np.bincount(x)
    influence = (2 * x - 1) * (y - risk[x]) / (np.bincount(x) * risk * (1 - risk))[x]
    value, se = np.diff(logit(risk))[0], se_of_sum(np.bincount(data["clinic"], influence))

    found = row(logistic(data, cluster="clinic"), "coefficient", term="x")

    assert limits(found) == around(value, student(df) * se)
    assert found.p == close(2 * stats.t.sf(abs(value) / se, df))


def test_a_logistic_risk_is_symmetric_in_its_log_odds():
    found = predicted(logistic(two_by_two(60, 90, 50, 200)))

    assert logit(limits(found)) == around(np.log(60 / 90), Z * np.sqrt(1 / 60 + 1 / 90))


def test_few_events_stretch_a_risks_limits_in_the_log_of_its_hazard():
    normal = expit(np.log(12 / 30) + SIDES * Z * np.sqrt(1 / 12 + 1 / 30))
    hazard = hazard_of(12 / 42)

    found = predicted(logistic(two_by_two(12, 30, 8, 60)))

    stretched = hazard * (hazard_of(normal) / hazard) ** (student(19) / Z)
    assert limits(found) == close(risk_of(stretched))


@pytest.mark.parametrize(("events", "quantile"), [(150, Z), (30, student(29))], ids=["many", "few"])
@pytest.mark.parametrize("kind", ["cox", "weibull", "fine-gray", "nonparametric"])
def test_a_timed_risk_is_symmetric_in_the_log_of_its_hazard(kind, events, quantile):
    fit = riskwise.fit(followed(events), model=kind, formula="x", **TIMED)

    found = predicted(fit, horizon=25)

    hazard = hazard_of(found.estimate)
    se = found.se / (1 - found.estimate) / hazard
    assert np.log(hazard_of(limits(found))) == around(np.log(hazard), quantile * se)


def test_the_risks_that_fit_lists_have_students_limits_too():
    fit = riskwise.fit(followed(30), model="nonparametric", formula="1", horizon=30.5, **TIMED)

    found = [one for one in fit.rows if one.measure == "risk"][-1]

    hazard = hazard_of(found.estimate)
    se = found.se / (1 - found.estimate) / hazard
    assert np.log(hazard_of(limits(found))) == around(np.log(hazard), student(29) * se)


@pytest.mark.parametrize(
    ("link", "of", "slope"),
    [
        ("logit", logit, lambda p: p * (1 - p)),
        ("cloglog", lambda p: np.log(hazard_of(p)), lambda p: (1 - p) * hazard_of(p)),
    ],
    ids=["logit", "cloglog"],
)
def test_a_binomial_risk_is_symmetric_on_its_link(link, of, slope):
    fit = riskwise.fit(
        followed(150), model="binomial", formula="x", horizon=120, link=link, **TIMED
    )

    found = predicted(fit, horizon=120)

    risk, se = 40 / 134, np.sqrt(40 * 94 / 134**3 * 400 / 399)
    assert of(limits(found)) == around(of(risk), Z * se / slope(risk))


def test_a_weibull_shape_is_symmetric_in_its_logarithm():
    found = row(riskwise.fit(followed(150), model="weibull", formula="x", **TIMED), "shape")

    assert np.log(limits(found)) == around(np.log(found.estimate), Z * found.se / found.estimate)


@pytest.mark.parametrize("kind", ["nonparametric", "cox", "additive"])
def test_a_risk_before_the_first_event_has_room_above_zero(kind):
    data = followed(150)
    fit = riskwise.fit(data, model=kind, formula="x", exact=True, **TIMED)
    # What one event would add to an exposed person's hazard.
    one_event = 1 / 134 if kind == "nonparametric" else 1 / 400
    if kind == "cox":
        ratio = row(fit, "hazard_ratio", term="x").estimate
        one_event = ratio / (134 * ratio + 266)

    found = predicted(fit, horizon=0.5)

    assert found.estimate < 1e-4
    assert limits(found) == close([0, risk_of(NONE_SEEN * one_event)])


def test_a_risk_of_one_has_the_exact_binomial_limit():
    data = {"time": np.arange(1, 121), "y": np.ones(120), "x": np.ones(120)}
    fit = riskwise.fit(data, model="nonparametric", formula="1", **TIMED)

    assert limits(predicted(fit, horizon=120)) == close([stats.beta.ppf(0.025, 120, 1), 1])


@pytest.mark.parametrize("kind", ["additive", "aalen"])
def test_an_additive_risk_is_symmetric_in_the_root_of_its_hazard(kind):
    found = predicted(riskwise.fit(followed(150), model=kind, formula="x", **TIMED), horizon=100)

    root = np.sqrt(hazard_of(found.estimate))
    se = found.se / (1 - found.estimate) / (2 * root)
    assert np.sqrt(hazard_of(limits(found))) == around(root, Z * se)


@pytest.mark.parametrize(("events", "quantile"), [(150, Z), (60, student(59))], ids=["many", "few"])
def test_a_band_holds_along_the_whole_curve(events, quantile):
    fit = riskwise.fit(followed(events), model="additive", formula="x", **TIMED)
    rows = riskwise.predict(fit, {"x": [1]}, horizon=events, band=True).rows
    point, end = predicted(fit, horizon=events), [r for r in rows if r.measure == "risk_band"][-1]
    hazard = hazard_of(point.estimate)
    # Undone of Student's stretch, the band is symmetric in the root of the hazard.
    roots = np.sqrt(hazard * (hazard_of(limits(end)) / hazard) ** (Z / quantile))
    assert roots.mean() == close(np.sqrt(hazard))
    multiplier = np.ptp(roots) * np.sqrt(hazard) * (1 - point.estimate) / point.se

    # Errors add up as a random walk does, and the band starts at the tenth event.
    steps = np.random.default_rng(0).standard_normal((10_000, events))
    walks = np.cumsum(steps, axis=1) / np.sqrt(np.arange(1, events + 1))
    expected = np.quantile(abs(walks[:, 9:]).max(axis=1), 0.95)
    assert multiplier == pytest.approx(expected, abs=0.2)


def test_a_recalibrated_risk_has_the_updates_error_and_the_originals():
    original = logistic(two_by_two(60, 90, 50, 200))
    updated = riskwise.recalibrate(original, two_by_two(150, 100, 80, 220), event="y", slope=True)
    # With two kinds of people, the update gives each kind its observed risk.
    slope = np.log(150 / 100 * 220 / 80) / np.log(60 / 90 * 200 / 50)
    variance = (1 / 150 + 1 / 100) * 550 / 549 + slope**2 * (1 / 60 + 1 / 90)

    assert logit(limits(predicted(updated))) == around(np.log(1.5), Z * np.sqrt(variance))


@pytest.mark.parametrize("copies", [1, 4], ids=["floor", "resampled"])
def test_kin_cohort_limits_let_the_variance_grow_with_the_hazard(copies):
    # Parents of 100 carriers and 200 others. Copies within a family add no information.
    ill = np.r_[np.arange(100) < 8, np.arange(200) < 0]
    age, gene = np.where(ill, 40, 80), np.repeat([1, 0], [100, 200])
    parents = {
        "y": ill * 1,
        "time": age,
        "gene": np.where(gene, "WT/MUT", "WT/WT"),
        "family": np.arange(300),
    }
    data = {name: np.tile(values, copies) for name, values in parents.items()}
    columns = {"genotype": "gene", "family": "family", "relation": "relation", **TIMED}
    # Each group's rate mixes the two hazards. Solved for the carriers', its variance is Poisson's.
    carriers, years = np.array([0.01, 0.505]), copies * np.bincount(gene, np.minimum(age, 50))
    contrast = np.linalg.inv(np.column_stack([1 - carriers, carriers]))[1]
    step = 50 * (contrast**2 * carriers / years).sum()

    fit = riskwise.fit(
        data | {"relation": np.ones(300 * copies)},
        model="kin-cohort",
        allele_frequency=0.01,
        knot=50,
        resamples=100,
        **columns,
    )

    found = row(fit, "penetrance", group="carrier", at=50)
    hazard, variance = hazard_of(found.estimate), (found.se / (1 - found.estimate)) ** 2
    assert (variance < step * hazard) == (copies == 1)

    def gap(change):
        growth = step * (1 if change > 0 else 2 / 3)
        return change**2 - Z**2 * (max(variance, step * hazard) + growth * change)

    ends = [max(hazard + brentq(gap, 0, end, xtol=1e-14), 0) for end in (-9, 9)]
    assert ends[0] > 0 or copies > 1
    assert limits(found) == close(risk_of(ends))


def registry(**options):
    def rate(value):
        return {"from_age": [40], "to_age": [70], "rate": [value]}

    return riskwise.registry(incidence=rate(0.01), mortality=rate(0.02), **options)


@pytest.mark.parametrize("cases", [0, 3])
def test_observed_cases_have_garwoods_limits(cases):
    cohort = {"x": np.zeros(20), "entry": np.full(20, 50), "time": np.full(20, 60)}
    result = registry(
        coefficients={"term": ["x"], "estimate": [0.7]},
        attributable_risk={"from_age": [40], "to_age": [70], "attributable_risk": [0.0]},
        validation=cohort | {"y": (np.arange(20) < cases) * 1},
        entry="entry",
        **TIMED,
    )

    # poisson.test(0)$conf.int and poisson.test(3)$conf.int. Two cases were expected.
    exact = np.array([0.618672122896, 8.767273069742] if cases else [0, 3.688879454114])
    assert limits(row(result, "oe_ratio")) == close(exact / 2)


def test_an_attributable_risk_is_symmetric_in_the_log_of_what_is_left():
    study = two_by_two(120, 100, 80, 300)
    result = registry(coefficients=logistic(study), case_control=study, case="y")

    (found,) = (one for one in result.rows if one.measure == "attributable_risk")

    left = 0.4 / 0.75
    assert np.log1p(-np.array(limits(found))) == around(np.log(left), -Z * found.se / left)
