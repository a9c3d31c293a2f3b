"""What `compare` estimates by refitting, against what is known of new people."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.neighbors import KNeighborsClassifier

import riskwise
from riskwise import DataError
from riskwise.rows import select
from riskwise.validation.alignment import comparable
from riskwise.validation.claims import OWN_DATA
from tests.cohorts import DATA, cohort, row

QUICK = {"repeats": 2, "resamples": 20}
BINARY = {"model": "logistic", "event": "case"}
TIMED = {"event": "status", "time": "time", "horizon": 5}
PAIR = {"model": "new", "versus": "old"}
COIN_TOSS = {"auc": 0.5, "partial_auc": 0.02, "harrell_c": 0.5, "uno_c": 0.5}


def estimates(result, measure, **keys):
    found = select(result.rows, measure=measure, variant=None, versus=None, **keys)
    return [one.estimate for one in found]


@pytest.mark.parametrize(
    "options",
    [
        BINARY,
        BINARY | {"by": "site"},
        BINARY | {"centre": "site", "repeats": None, "folds": None},
        BINARY | {"old": (DummyClassifier(), "x")},
        *(TIMED | {"model": kind} for kind in ("cox", "weibull", "fine-gray", "binomial")),
    ],
)
def test_a_constant_model_is_a_coin_toss_with_no_slope(options):
    data = cohort(601 if "by" in options else 203)
    data["site"] = np.digitize(data["marker"], [-0.5, 0.5])
    measures = [*list(COIN_TOSS)[: 4 if "time" in options else 2], "calibration_slope", "ici"]

    result = riskwise.compare(
        data, **{"old": "1", "new": "x", "folds": 3, **QUICK} | options, measure=measures
    )

    for measure in measures[:-2]:
        found = estimates(result, measure, model="old")
        assert found == pytest.approx([COIN_TOSS[measure]] * max(len(found), 1), abs=1e-9)
    assert estimates(result, "calibration_slope", model="old") == []
    assert estimates(result, "ici", model="old") == []


def test_people_alike_in_the_predictors_stay_tied_across_folds():
    data = cohort(400)
    data["high"] = high = data["x"] > 0

    result = riskwise.compare(data, old="high", new="x", measure="auc", **BINARY, **QUICK)

    case = data["case"] == 1
    assert row(result, "auc", model="old").estimate == pytest.approx(
        (high[case].mean() + (~high)[~case].mean()) / 2
    )


def test_levelling_keeps_the_average_level_and_aligning_the_order_within_a_fold():
    fold = np.array([0, 0, 1, 1])
    reference = np.array([[0.1, 0.3, 0.1, 0.3], [0.6, 0.2, 0.6, 0.2]])

    level, aligned = comparable(np.array([0.1, 0.3, 0.6, 0.2]), fold, reference, fold, np.ones(4))

    # Means of 0.2 and 0.4 become 0.3, so odds are multiplied by 12/7 and by 9/14.
    assert level / (1 - level) == pytest.approx([4 / 21, 36 / 49, 27 / 28, 9 / 56])
    # The geometric means of the folds' lower odds, 1/9 and 1/4, and of the higher, 3/7 and 3/2.
    assert (aligned / (1 - aligned)) ** 2 == pytest.approx([1 / 36, 9 / 14, 9 / 14, 1 / 36])


def test_a_learner_that_remembers_its_people_is_only_levelled():
    fold, case = np.arange(200) % 5, np.arange(200) % 3 == 0
    risk = np.random.default_rng(0).uniform(0.2, 0.5, 200)
    reference = np.where(fold == np.arange(5)[:, None], risk, case)

    level, aligned = comparable(risk, fold, reference, fold, np.ones(200))

    assert (aligned == level).all()


def test_risks_of_zero_and_one_stay_so():
    nearest = (KNeighborsClassifier(1), "x + marker")

    result = riskwise.compare(
        cohort(100), old="x", new=nearest, measure="brier", folds=2, **BINARY, **QUICK
    )

    mistakes = 200 * row(result, "brier", model="new").estimate
    assert mistakes == pytest.approx(round(mistakes))


def test_a_centre_is_judged_against_the_baseline_of_the_others():
    case = np.concatenate([np.arange(100) < cases for cases in (10, 20, 60)])
    data = {"case": case, "x": cohort(300)["x"], "site": np.arange(300) // 100}

    result = riskwise.compare(
        data, old="1", new="x", centre="site", measure="oe_ratio", resamples=20, **BINARY
    )

    found = [row(result, "oe_ratio", model="old", group=site).estimate for site in "012"]
    assert found == pytest.approx([10 / 40, 20 / 35, 60 / 15])


def test_a_constant_risk_is_known_and_its_ratio_as_uncertain_as_the_observed_risk():
    data = cohort(600)
    rho, measures = data["case"].mean(), ["mean_risk", "oe_ratio"]

    result = riskwise.compare(data, old="1", new="x", measure=measures, folds=2, **QUICK, **BINARY)

    se = np.sqrt(rho * (1 - rho) / 599)
    assert row(result, "mean_risk", model="old").se == pytest.approx(0, abs=1e-12)
    assert row(result, "oe_ratio", model="old").se == pytest.approx(se / rho, rel=0.02)


def test_the_bootstrap_agrees_with_rms():
    new = "age + lwt + smoke + ht + ui + race"
    options = {"model": "logistic", "event": "low", "folds": 3, "repeats": 1, "bootstrap": True}

    result = riskwise.compare(
        DATA / "fit_birthwt.csv", old="1", new=new, measure=["auc", "calibration_slope"], **options
    )

    # rms 8.1.1 `validate` with B = 2000. The tolerances are 2.5 Monte Carlo errors of 200.
    auc, slope = (
        row(result, measure, model="new", variant="bootstrap")
        for measure in ("auc", "calibration_slope")
    )
    assert auc.estimate == pytest.approx(0.6947, abs=0.0065)
    assert slope.estimate == pytest.approx(0.7945, abs=0.035)
    assert slope.se == row(result, "calibration_slope", model="new").se


@pytest.mark.parametrize(("pairs", "refused"), [(3, False), (2, True)])
def test_resamples_that_cannot_be_fitted_are_replaced_unless_they_are_most(pairs, refused):
    data = cohort(120)
    kinds = [np.flatnonzero(data["case"] == kind) for kind in (0, 1)]
    for term in range(4):
        rows = [kind[term * pairs : (term + 1) * pairs] for kind in kinds]
        data[f"r{term}"] = np.isin(np.arange(120), rows)
    options = {"old": "x", "new": "x + r0 + r1 + r2 + r3", "measure": "auc", "bootstrap": True}

    def run():
        return riskwise.compare(data, folds=20, repeats=1, resamples=20, **options, **BINARY)

    if refused:  # 1 - (1 - e⁻²)⁸ = 69% lose a term's cases or its non-cases; with three, 34%
        with pytest.raises(DataError, match=r"--bootstrap: .* resamples"):
            run()
    else:
        assert any("others were drawn in their place" in note for note in run().notes)


@pytest.mark.parametrize("new", ["old + z", "x + z", (DummyClassifier(), "old + z")])
def test_a_noise_marker_gets_no_credit_for_recalibrating_a_saved_score(new):
    elsewhere, data = cohort(2000, 1), cohort(1200)
    elsewhere["case"][:1500] = 0
    data["z"] = np.random.default_rng(5).standard_normal(1200)
    score = riskwise.fit(elsewhere, formula="x", **BINARY)
    kind = BINARY if isinstance(new, str) else {"event": "case"}

    result = riskwise.compare(data, old=score, new=new, threshold=0.2, folds=2, **kind, **QUICK)

    gain = {
        versus: row(result, "net_benefit", model="new", versus=versus, threshold=0.2).estimate
        for versus in ("old", "recalibrated")
    }
    assert gain["recalibrated"] < 0.005 < 0.03 < gain["old"]
    assert not [c for c in result.claims if (c.claim, c.model) == ("better", "new")]


def test_the_noise_nri_is_against_the_recalibrated_score():
    score = riskwise.fit(cohort(300, 1), formula="x", **BINARY)

    result = riskwise.compare(
        cohort(200), old=score, new="old + marker", nri=True, folds=2, **BINARY, **QUICK
    )

    noise = row(result, "cfnri", model="new", versus="recalibrated", variant="noise")
    assert noise.lower < 0 < noise.upper
    assert "NRI against `recalibrated`" in str(result)


@pytest.mark.parametrize("censoring", [None, "x + marker"])
def test_every_variant_has_the_main_rows_model_of_censoring(censoring):
    data = cohort(1200, dropout=0.15, dependence=1.2)
    options = {"model": "cox", "old": "x", "new": "x + marker", "folds": 2, "bootstrap": True}

    result = riskwise.compare(
        data, censoring=censoring, measure="oe_ratio", **options, **TIMED, **QUICK
    )

    main, apparent, corrected, plain = (
        row(result, "oe_ratio", model="new", horizon=5, variant=variant).estimate
        for variant in (None, "apparent", "bootstrap", "kaplan-meier")
    )
    assert apparent == pytest.approx(main, abs=0.03)
    # The bootstrap also takes out some of the weights' own bias, which moves it toward the true 1.
    assert main - 0.03 < corrected < 1
    assert plain < main - 0.08


def test_an_estimator_learns_under_weights_that_allow_for_dropout():
    data = cohort(2500, dropout=0.1, dependence=1.0)
    models = {"old": (DummyClassifier(), "x + marker"), "new": (DummyClassifier(), "x")}

    def learnt(censoring):
        options = {"censoring": censoring, "measure": "n", "folds": 2, **TIMED, **QUICK}
        return riskwise.compare(data, **models, **options).people()["old"][0]

    truth = data["case"].mean()
    assert [learnt(None), learnt("x + marker")] == pytest.approx([truth, truth], abs=0.015)
    assert learnt("1") < truth - 0.025


def test_the_figure_of_instability_is_of_groups_of_ten_or_more():
    result = riskwise.compare(cohort(45), old="1", new="x", measure="n", **BINARY, **QUICK)

    risk = np.sort(result.people()["new"].to_numpy())
    drawn = result.contest.validation.instability[None, "new"].by_risk(
        np.ones(len(result.people()))
    )[:, 0]
    assert 1 < drawn.size <= 4
    assert risk[:10].mean() <= drawn[0] + 1e-12
    assert risk[-10:].mean() >= drawn[-1] - 1e-12


def test_people_keep_their_pandas_index():
    frame = pd.DataFrame(cohort(80), index=np.arange(80)[::-1] * 3)
    frame.loc[6, "x"] = np.nan

    people = riskwise.compare(frame, old="1", new="x", measure="n", **BINARY, **QUICK).people()

    assert people.index.tolist() == frame.dropna().index.tolist()


def withheld(result):
    return {c.model for c in result.claims if (c.claim, c.reason) == ("withheld", OWN_DATA)}


@pytest.mark.parametrize("by", [None, "site"])
def test_validation_on_the_same_people_in_another_order_is_apparent(by):
    data = cohort(300) | {"site": np.r_[np.nan, np.arange(299) % 2]}
    same = {name: values[::-1] for name, values in data.items()}
    options = {"old": "x", "new": "x + marker", "threshold": 0.2, "resamples": 20, **BINARY}

    result = riskwise.compare(data, validation=same, by=by, **options)

    assert withheld(result) == {"old", "new"}
    assert {claim.claim for claim in result.claims} == {"withheld"}
    assert "took no part" not in str(result)
    assert not withheld(riskwise.compare(data, validation=cohort(300, 1), **options))


@pytest.mark.parametrize(("new", "also"), [("old + marker", {"new"}), ("x + marker", set())])
def test_a_saved_model_on_its_own_data_is_apparent_and_so_is_what_is_built_on_it(new, also):
    score = riskwise.fit(cohort(300), formula="x", **BINARY)

    result = riskwise.compare(cohort(300), old=score, new=new, folds=2, **BINARY, **QUICK)

    assert withheld(result) == {"old", "recalibrated"} | also
    assert "figures are out of sample" not in str(result)


def test_a_saved_model_is_converted_to_the_cohorts_unit_of_time():
    follow_up = {"model": "cox", "event": "status", "time": "time"}
    score = riskwise.fit(cohort(400, 1), formula="x", time_unit="years", **follow_up)
    years = cohort(300)
    months = years | {"time": 12 * years["time"]}
    options = {"old": score, "new": "old + marker", "measure": "mean_risk", "folds": 2, **QUICK}

    result = riskwise.compare(months, time_unit="months", horizon=60, **follow_up, **options)

    expected = riskwise.predict(score, years, horizon=5).table()["estimate"].mean()
    assert row(result, "mean_risk", model="old", horizon=60).estimate == pytest.approx(expected)


@pytest.mark.parametrize("new", ["x + marker", (DummyClassifier(), "marker")])
def test_validation_people_outside_the_fits_ranges_are_counted_or_refused(new):
    data, other = cohort(200), cohort(200, 1)
    other["marker"] = np.r_[9, 9, 9, other["marker"][3:].clip(-1, 1)]
    options = {"old": "x", "new": new, "measure": "auc", "resamples": 20, **BINARY}

    notes = riskwise.compare(data, validation=other, **options).notes

    assert any("'marker' is outside" in note and "3 of 200" in note for note in notes)
    with pytest.raises(DataError, match="--validation: Column 'marker' lies far outside"):
        riskwise.compare(data, validation=other | {"marker": other["marker"] + 40}, **options)


def test_a_validation_on_the_age_scale_takes_someone_a_little_younger_than_the_fit():
    def by_age(seed, youngest):
        data = cohort(400, seed)
        age = np.r_[youngest, np.random.default_rng(seed).uniform(40.1, 44, 399)]
        return data | {"age": age, "time": age + data["time"]}

    data, other = by_age(0, 40.003), by_age(1, 40)
    options = {"model": "cox", "entry": "age", "event": "status", "time": "time"}

    result = riskwise.compare(
        data, validation=other, old="1", new="x", horizon=5, resamples=20, **options
    )

    model = riskwise.fit(data, formula="x", **options)
    alone = riskwise.evaluate(other, risk={"new": model}, entry="age", **TIMED)
    keys = {"model": "new", "horizon": 5}
    assert row(result, "mean_risk", **keys) == row(alone, "mean_risk", **keys)


def test_a_clock_without_a_saved_model_is_refused():
    with pytest.raises(DataError, match="--clock"):
        riskwise.compare(cohort(100), old="1", new="x", model="cox", clock="entry", **TIMED)


@pytest.mark.parametrize(
    "design",
    [
        {"weight": "w"},
        {"strata": "stratum", "cluster": "cluster", "weight": "w"},
        {"prevalence": 0.05},
        {"subcohort": "chosen", "cohort_size": 1200, "model": "cox", **TIMED},
    ],
)
def test_under_any_design_the_bootstrap_takes_from_noise_what_it_seemed_to_gain(design):
    rng, rows = np.random.default_rng(1), np.arange(400)
    data = cohort(400) | {f"z{i}": rng.standard_normal(400) for i in range(10)}
    data |= {"w": 1 + rows % 3, "stratum": rows // 100, "cluster": rows // 5, "chosen": rows >= 0}
    noise = " + ".join(f"z{i}" for i in range(10))
    options = {"measure": "auc", "folds": 2, "bootstrap": True, **BINARY, **QUICK, **design}

    result = riskwise.compare(data, old="1", new=noise, **options)

    # Ten terms of noise have an apparent AUC near 0.6 here, and one of 0.5 in new people.
    keys = {"model": "new", "horizon": design.get("horizon")}
    apparent, corrected = (row(result, "auc", variant=v, **keys) for v in ("apparent", "bootstrap"))
    assert 0.04 < apparent.estimate - corrected.estimate < 0.11


@pytest.mark.parametrize(("censoring", "adjusted"), [(None, True), ("1", False)])
def test_censoring_reaches_the_fits_and_their_notes_the_result(censoring, adjusted):
    data = cohort(400, dropout=0.15, dependence=1.2)
    options = {"model": "binomial", "censoring": censoring, **TIMED}

    result = riskwise.compare(data, old="1", new="x", measure="n", folds=2, **options, **QUICK)

    (alone,) = select(
        riskwise.fit(data, formula="x", **options).rows, measure="coefficient", term="x"
    )
    assert alone in result.contest.fits["new"].rows
    assert any(note.startswith("In `new`: Censoring") for note in result.notes) == adjusted
