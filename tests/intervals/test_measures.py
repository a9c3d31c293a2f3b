"""The shape of each measure's interval. Events are many here, so that no limit is Student's."""

import numpy as np
import pytest
from scipy import stats

import riskwise
from tests.cohorts import row
from tests.intervals.arithmetic import (
    NONE_SEEN,
    SIDES,
    Z,
    around,
    close,
    delong,
    limits,
    se_of_sum,
    two_models,
    wilson,
)

PAIR = {"model": "new", "versus": "old"}


def own(data, measure, keys=None, **options):
    result = riskwise.evaluate(data, risk="old", event="y", measure=measure, **options)
    at = {"threshold": options["threshold"]} if "threshold" in options else {}
    return row(result, measure, model="old", **at, **keys or {})


def both(data, measure, **options):
    return riskwise.evaluate(data, risk=["old", "new"], event="y", measure=measure, **options)


def table(*cells, names=("y", "old")):
    """From cells that each end with their number of people."""
    *columns, people = zip(*cells, strict=True)
    return {name: np.repeat(column, people) for name, column in zip(names, columns, strict=True)}


@pytest.mark.parametrize("counted", [False, True], ids=["rows", "counts"])
def test_a_mean_has_bessels_factor(counted):
    data = two_models(15, 15) | {"n": np.arange(30) % 3 + 1 if counted else np.ones(30, int)}

    found = own(data, "mean_risk", count="n" if counted else None)

    assert found.se == close(stats.sem(np.repeat(data["old"], data["n"])))


def test_the_auc_has_delongs_variance():
    data = two_models(11, 40)

    assert own(data, "auc").se == close(delong(data["old"], data["y"])[1])


def test_the_auc_has_wilsons_limits_at_its_effective_size():
    data = two_models(120, 200)
    area, se = delong(data["old"], data["y"])

    assert limits(own(data, "auc")) == close(wilson(area, area * (1 - area) / se**2))


def test_a_partial_auc_has_wilsons_limits_as_a_share_of_its_greatest_value():
    found = own(two_models(120, 200), "partial_auc", {"at": 0.2})

    share, se = found.estimate / 0.2, found.se / 0.2
    assert limits(found) == close(0.2 * wilson(share, share * (1 - share) / se**2))


@pytest.mark.parametrize(("cases", "noncases"), [(128, 256), (120, 200)])  # 120 sum inexactly
@pytest.mark.parametrize(
    ("measure", "at", "greatest"),
    [
        ("auc", None, 1),
        ("partial_auc", 0.25, 0.25),
        ("sensitivity_at_fpr", 0.25, 1),
        ("harrell_c", None, 1),
    ],
)
def test_perfect_ranking_is_not_certain(measure, at, greatest, cases, noncases):
    y, order = np.repeat([1, 0], [cases, noncases]), np.arange(1, cases + noncases + 1)
    timed = {"time": "time", "horizon": 200} if measure == "harrell_c" else {}
    data = {"y": y, "old": 1 - order / 400, "time": np.where(y, order, 300)}

    found = own(data, measure, {"at": at, "horizon": timed.get("horizon")}, at_fpr=at, **timed)

    assert limits(found) == close([greatest * cases / (cases + Z**2), greatest])


def test_a_share_of_none_has_wilsons_limit_at_kishs_size():
    weight = np.arange(400) % 4 + 1.0
    people = weight.sum() ** 2 / (weight**2).sum()

    found = own(two_models(200, 200) | {"w": weight}, "high_risk", threshold=0.9, weight="w")

    assert limits(found) == close([0, Z**2 / (people + Z**2)])


def test_variance_beyond_the_binomial_widens_wilsons_limits():
    # 200 pairs of twins, of which 20 are at high risk.
    data = table((1, 0.8, 30), (0, 0.8, 10), (1, 0.2, 120), (0, 0.2, 240))

    found = own(data | {"pair": np.arange(400) // 2}, "high_risk", threshold=0.5, cluster="pair")

    assert limits(found) == close(wilson(0.1, 400, excess=0.09 / 199 - 0.09 / 400))


def test_variance_below_the_binomial_narrows_wilsons_limits():
    # In 150 pairs one twin is at high risk, and in 50 neither.
    data = {"y": np.arange(400) // 200, "pair": np.arange(400) % 200}
    data["old"] = np.repeat([0.8, 0.2], [150, 250])
    variance = np.var(np.repeat([0.5, 0], [150, 50]), ddof=1) / 200

    found = own(data, "high_risk", threshold=0.5, cluster="pair")

    assert limits(found) == close(wilson(0.375, 0.375 * 0.625 / variance))


def test_an_oversampled_case_moves_a_low_risk_by_its_own_weight():
    # Cases weigh 1 and non-cases 20. The 40 people at high risk are all non-cases.
    data = table((1, 0.1, 1, 200), (0, 0.1, 20, 160), (0, 0.6, 20, 40), names=("y", "old", "w"))
    typical = (data["w"] ** 2).sum() / data["w"].sum()

    found = own(data, "ppv", threshold=0.5, weight="w")

    assert limits(found) == close(wilson(0, 40 * typical))


@pytest.mark.parametrize("moved", [0, 6])
def test_a_difference_of_counts_gains_one_persons_variance(moved):
    cells = (1, 0.8, 0.8, 100), (1, 0.2, 0.8, moved), (1, 0.2, 0.2, 50 - moved), (0, 0.2, 0.2, 250)
    data = table(*cells, names=("y", "old", "new"))
    gained = (data["new"] > data["old"]) / 400
    reach = np.hypot(se_of_sum(gained), 1 / 400)

    found = row(both(data, "high_risk", threshold=0.5), "high_risk", threshold=0.5, **PAIR)

    assert limits(found) == around(moved / 400, Z * reach)
    assert found.p == close(2 * stats.norm.sf(moved / 400 / reach))


@pytest.mark.parametrize(("threshold", "step"), [(0.2, 1), (0.8, 2)], ids=["low", "high"])
def test_one_person_moves_net_benefit_by_a_case_or_the_root_of_the_odds(threshold, step):
    data = table((1, 0.9, 100), (0, 0.9, 10), (1, 0.1, 50), (0, 0.1, 240))
    gain = (data["old"] > 0.5) * np.where(data["y"], 1, -threshold / (1 - threshold)) / 400

    found = own(data, "net_benefit", threshold=threshold)

    assert limits(found) == around(gain.sum(), Z * np.hypot(se_of_sum(gain), step / 400))


def test_limits_stay_within_the_measures_range():
    data = table((1, 1.0, 149), (1, 0.0, 1), (0, 0.0, 150))

    found = own(data, "mrd")

    assert found.estimate + Z * found.se > 1
    assert limits(found) == close([149 / 150 - Z * found.se, 1])


def test_observed_over_expected_has_log_limits_and_its_difference_no_step():
    data = two_models(120, 200)
    y, ratios, influences = data["y"], {}, {}
    for model in ("old", "new"):
        ratios[model] = y.sum() / data[model].sum()
        influences[model] = ratios[model] * (y / y.sum() - data[model] / data[model].sum())

    result = both(data, "oe_ratio")

    reach = Z * se_of_sum(influences["old"]) / ratios["old"]
    assert limits(row(result, "oe_ratio", model="old")) == close(
        ratios["old"] * np.exp(SIDES * reach)
    )
    assert limits(row(result, "oe_ratio", **PAIR)) == around(
        ratios["new"] - ratios["old"], Z * se_of_sum(influences["new"] - influences["old"])
    )


def test_no_events_get_the_poisson_limit():
    data = table((1, 0.5, "a", 150), (0, 0.5, "a", 150), (0, 0.1, "b", 80), names=("y", "old", "g"))

    found = own(data, "oe_ratio", {"group": "b"}, by="g")

    assert limits(found) == close([0, NONE_SEEN / 8])


def test_a_rate_with_no_events_gets_the_poisson_limit():
    # The 50 people at low risk under both models are followed for the whole horizon.
    cells = (1, 0.6, 0.6, 2, 150), (0, 0.6, 0.6, 5, 150), (0, 0.1, 0.1, 5, 50)
    data = table(*cells, names=("y", "old", "new", "time"))

    result = both(data, "cell_rate", time="time", horizon=5, threshold=0.3)

    found = row(result, "cell_rate", horizon=5, from_=1, to=1, **PAIR)
    assert limits(found) == close([0, NONE_SEEN / 50])


@pytest.mark.parametrize(("fpr", "widening"), [(0.05, 1 + 0.5 / 6), (0.002, 2)], ids=["few", "cap"])
def test_a_point_of_the_roc_curve_is_widened_where_few_lie_beyond_the_cut(fpr, widening):
    # Each risk has one case and one non-case, so the curve is the diagonal and its slope is 1.
    data = {"y": np.repeat([1, 0], 120), "old": np.tile(np.linspace(0.9, 0.1, 120), 2)}
    flagged = np.clip(120 * fpr - np.arange(120), 0, 1)
    influence = np.outer([1, -widening], flagged - fpr).ravel() / 120

    found = own(data, "sensitivity_at_fpr", {"at": fpr}, at_fpr=fpr)

    assert [found.estimate, found.se] == close([fpr, se_of_sum(influence)])


def off_by(errors):
    """The ICI of two risks that are both too low by so many of its standard errors."""
    people = 100_000
    extra = round(errors * np.sqrt(0.21 / 2 / people) * people)
    cases = np.array([30_000, 70_000]) + extra
    data = {"y": [1, 1, 0, 0], "old": [0.3, 0.7] * 2, "n": np.r_[cases, people - cases]}
    return own(data, "ici", count="n")


def test_the_ici_is_not_clear_of_zero_while_noise_could_explain_it():
    # Under perfect calibration this ICI is (|u| + |v|) / √2 standard errors, which is distributed
    # as the larger of |u| and |v|. Its 96th percentile is 2.32, and its 97.5th is 2.50.
    within, beyond = off_by(2.1), off_by(2.45)

    assert within.lower == 0 < within.estimate - Z * within.se
    assert beyond.lower > 0
    assert within.upper == close(within.estimate + Z * within.se)


def test_far_from_zero_the_ici_has_the_usual_lower_limit():
    found = off_by(10)

    # The limit is a quantile of 400 draws, whose own standard error is 0.13.
    assert (found.estimate - found.lower) / found.se == pytest.approx(Z, abs=0.2)


@pytest.mark.parametrize("measure", ["ici", "pev"])
def test_a_difference_of_lopsided_measures_is_recovered_from_their_limits(measure):
    """MOVER (Zou and Donner 2008), with the part of a fall that is bias added whole."""
    result = both(two_models(150, 200), measure)
    old, new, gap = (
        row(result, measure, **keys) for keys in ({"model": "old"}, {"model": "new"}, PAIR)
    )
    correlation = (old.se**2 + new.se**2 - gap.se**2) / (2 * old.se * new.se)

    def reach(rising, falling):
        rise, fall = rising.upper - rising.estimate, falling.estimate - falling.lower
        bias = fall**3 / falling.estimate**2
        chance = fall - bias
        return bias + np.sqrt(rise**2 + chance**2 - 2 * correlation * rise * chance)

    assert limits(gap) == close([gap.estimate - reach(old, new), gap.estimate + reach(new, old)])
    assert (gap.p is None) == (measure == "ici")
