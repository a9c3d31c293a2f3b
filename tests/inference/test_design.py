import numpy as np
import pytest

from riskwise.data.cohort import CohortSpec, read_cohort
from riskwise.inference.estimate import mean
from riskwise.inference.two_phase import risk_set_sample

ROW = np.arange(1, 25)
DATA = {
    "s": (ROW - 1) // 8,
    "c": np.where(ROW <= 8, ROW % 2, ROW % 3),
    "w": 1 + ROW % 5,
    "x": ROW**2 % 11,
    "y": (ROW % 3 == 0) | (ROW % 7 == 0),
    "sub": np.ones(24),
}
DATA["part"] = np.where((DATA["s"] == 0) & (DATA["c"] == 0), np.nan, DATA["x"])
SURVEY = {"weight": "w", "strata": "s", "cluster": "c"}
# R survey: svymean(~x, svydesign(~c, strata = ~s, weights = ~w, nest = TRUE)), and with fewer of
# these; subset() for "part"; strata = ~y for the prevalence.
DESIGNS = [
    ({"weight": "w"}, "x", 4.527027027027, 0.676894402157),
    ({"weight": "w", "strata": "s"}, "x", 4.527027027027, 0.687980504528),
    ({"weight": "w", "cluster": "c"}, "x", 4.527027027027, 0.219715501067),
    (SURVEY, "x", 4.527027027027, 0.469721862842),
    (SURVEY, "part", 4.266666666667, 0.610836301847),
    ({"prevalence": 0.1}, "x", 3.481428571429, 0.696248863824),
]
CASE_COHORT = {"subcohort": "sub", "cohort_size": 100}


def mean_of(column, options, data=DATA):
    cohort = read_cohort(data, CohortSpec.of({"event": "y", **options}), [column])
    return mean(cohort.table.numbers(column), cohort.design.weight), cohort.design


def resampled_se(design, influence):
    rng = np.random.default_rng(0)
    factors = np.array([design.random_weights(rng) for _ in range(4000)]) / design.weight
    assert factors.min() > 0
    return (factors @ influence).std()


@pytest.mark.parametrize(("options", "column", "value", "se"), DESIGNS)
def test_variances_match_r_survey(options, column, value, se):
    estimate, design = mean_of(column, options)
    assert (estimate.value, design.se(estimate.influence)) == pytest.approx((value, se), rel=1e-10)


def test_case_cohort_matches_r_twophase():
    # svymean(~x, twophase(list(~id, ~id), strata = list(NULL, ~y), subset = ~sub)), whose first
    # phase has a further factor of N / (N - 1).
    estimate, design = mean_of("x", CASE_COHORT)
    assert estimate.value == pytest.approx(3.481428571429)
    assert design.se(estimate.influence) == pytest.approx(0.692885921007, rel=0.005)


@pytest.mark.parametrize(
    ("options", "column"),
    [
        *(design[:2] for design in DESIGNS),
        (CASE_COHORT, "x"),
        (CASE_COHORT, "y"),
        ({"count": "w"}, "x"),
    ],
)
def test_random_weights_have_the_designs_variance(options, column):
    estimate, design = mean_of(column, options)
    expected = design.se(estimate.influence)
    assert resampled_se(design, estimate.influence) == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize(
    "options", [{}, {"strata": "s"}, {"cluster": "c"}, {"prevalence": 0.1}, CASE_COHORT]
)
def test_a_count_is_so_many_rows(options):
    repeated = {name: np.repeat(values, DATA["w"]) for name, values in DATA.items()}
    one, counted = mean_of("x", options | {"count": "w"})
    other, written_out = mean_of("x", options, repeated)
    assert one.value == pytest.approx(other.value)
    assert counted.se(one.influence) == pytest.approx(written_out.se(other.influence))


def nested_sample(rng, people=600):
    """Controls are drawn two to a case, from a cohort in which x has mean 0."""
    x = rng.normal(size=people)
    onset, end = rng.exponential(10 * np.exp(-x / 2)), rng.uniform(0.5, 2, people)
    time, case = np.minimum(onset, end), onset < end
    sampled, eligible = case.copy(), []
    for moment in time[case]:
        others = np.flatnonzero(time > moment)
        sampled[rng.choice(others, min(2, others.size), replace=False)] = True
        eligible.append(others.size * 1.0)
    design = risk_set_sample(
        case=case[sampled],
        entry=None,
        time=time[sampled],
        set_time=time[case],
        drawn=np.minimum(eligible, 2),
        eligible=np.array(eligible),
    )
    return design, [mean(values[sampled], design.weight) for values in (x, case)]


def test_nested_variance_is_that_of_repeated_studies():
    rng = np.random.default_rng(0)
    studies = [nested_sample(rng) for _ in range(400)]
    values = np.array([[e.value for e in estimates] for _, estimates in studies])
    errors = np.array(
        [[design.se(e.influence) for e in estimates] for design, estimates in studies]
    )
    assert abs(values[:, 0].mean()) < 3 * values[:, 0].std() / np.sqrt(400)
    assert np.sqrt((errors**2).mean(axis=0)) == pytest.approx(values.std(axis=0), rel=0.1)
    design, estimates = studies[0]
    for estimate, se in zip(estimates, errors[0], strict=True):
        assert resampled_se(design, estimate.influence) == pytest.approx(se, rel=0.05)
