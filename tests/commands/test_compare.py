import threading
import time

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import riskwise
from riskwise import DataError
from riskwise.inference.folds import balanced_folds
from riskwise.rows import select
from tests.cohorts import DATA, cohort, row
from tests.peers import unpenalised_logistic

QUICK = {"repeats": 2, "resamples": 20}
BINARY = {"model": "logistic", "event": "case", "old": "x", "new": "x + marker"}
TIMED = {"event": "status", "time": "time", "horizon": 5, "old": "x", "new": "x + marker"}
PAIR = {"model": "new", "versus": "old"}


def with_noise(n, markers):
    noise = np.random.default_rng(5).standard_normal((markers, n))
    return cohort(n) | {f"z{i}": z for i, z in enumerate(noise)}, "".join(
        f" + z{i}" for i in range(markers)
    )


def test_a_real_marker_gets_one_test_and_no_other_p_value():
    result = riskwise.compare(cohort(1500), threshold=0.25, **BINARY, **QUICK)

    assert row(result, "likelihood_ratio", **PAIR).p < 1e-6
    assert row(result, "auc", **PAIR).lower > 0
    assert [r.measure for r in result.rows if r.p is not None and not r.df] == []
    assert "This is the only test" in result.verdict


def test_noise_looks_good_only_on_its_own_data():
    data, noise = with_noise(300, 8)

    result = riskwise.compare(
        data, **BINARY | {"new": "x" + noise}, nri=True, bootstrap=True, **QUICK
    )

    apparent, corrected = (row(result, "auc", variant=v, **PAIR) for v in ("apparent", "bootstrap"))
    assert row(result, "auc", **PAIR).estimate < apparent.estimate - 0.02
    assert corrected.estimate < apparent.estimate - 0.01
    assert row(
        result, "calibration_slope", model="new", variant="apparent"
    ).estimate == pytest.approx(1)
    assert row(result, "cfnri", variant="noise-apparent", **PAIR).estimate > 0.15
    assert abs(row(result, "cfnri", variant="noise", **PAIR).estimate) < 0.1


def test_every_step_is_redone_in_each_fold():
    data = cohort(120)
    options = {"model": "logistic", "event": "case"}
    centre = np.arange(120) % 3

    result = riskwise.compare(
        data | {"c": centre}, old="1", new="rcs(x, 3)", centre="c", resamples=20, **options
    )

    by_hand = np.empty(120)
    for out in (centre == number for number in range(3)):
        train, test = ({k: v[rows] for k, v in data.items()} for rows in (~out, out))
        model = riskwise.fit(train, formula="rcs(x, 3)", **options)
        by_hand[out] = riskwise.predict(model, test).table()["estimate"]
    assert row(result, "brier", model="new").estimate == pytest.approx(
        np.mean((by_hand - data["case"]) ** 2)
    )


def test_a_validation_cohort_is_judged_as_evaluate_would(tmp_path):
    development, other = cohort(400), cohort(300, 1)

    result = riskwise.compare(
        development, validation=other, resamples=20, report=tmp_path / "r.html", **BINARY
    )

    model = riskwise.fit(development, model="logistic", formula="x + marker", event="case")
    expected = row(riskwise.evaluate(other, risk={"new": model}, event="case"), "auc", model="new")
    assert row(result, "auc", model="new") == expected
    assert "Development" in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("kind", "test", "df"),
    [
        ("cox", "likelihood_ratio", 2),
        ("weibull", "likelihood_ratio", 2),
        ("fine-gray", "robust_wald", 1),
        ("binomial", "robust_wald", 1),
        ("additive", "robust_wald", 2),
        ("aalen", "robust_wald", None),
    ],
)
def test_every_kind_of_model(kind, test, df):
    result = riskwise.compare(cohort(400), model=kind, measure="auc", folds=2, **TIMED, **QUICK)

    assert row(result, test, **PAIR).p < 0.01
    assert df in (None, row(result, test, **PAIR).df)
    assert row(result, "auc", horizon=5, **PAIR).estimate > 0.02


def test_under_sampling_weights_the_test_is_the_robust_wald():
    terms = {"old": "age + grade3 + large", "new": "age + grade3 + large + nodes"}
    design = {"event": "death", "time": "time", "weight": "weight", "ties": "breslow"}

    result = riskwise.compare(
        DATA / "fit_rotterdam_sample.csv",
        model="cox",
        horizon=1825,
        measure="auc",
        **terms,
        **design,
        **QUICK,
    )

    fitted = riskwise.fit(
        DATA / "fit_rotterdam_sample.csv", model="cox", formula=terms["new"], **design
    )
    nodes = row(fitted, "coefficient", term="nodes")
    assert row(result, "robust_wald", **PAIR).estimate == pytest.approx(
        (nodes.estimate / nodes.se) ** 2
    )


def test_nesting_is_judged_by_what_the_terms_span():
    def tests(old, new):
        result = riskwise.compare(
            cohort(200), **BINARY | {"old": old, "new": new}, measure="n", **QUICK
        )
        return [(r.model, r.df) for r in select(result.rows, measure="likelihood_ratio")]

    assert tests("x", "rcs(x, 4)") == [("new", 2)]
    assert tests("x + marker", "x") == [("old", 1)]
    assert tests("x", "marker") == []


def test_counts_are_shared_out_among_folds():
    data = cohort(60) | {"n": np.arange(60) % 4 + 1}
    repeated = {name: np.repeat(values, data["n"]) for name, values in data.items()}

    counted = riskwise.compare(data, count="n", measure="auc", **BINARY, **QUICK)

    assert counted.rows == riskwise.compare(repeated, measure="auc", **BINARY, **QUICK).rows


def test_folds_keep_clusters_whole_and_deal_cases_evenly():
    unit, case = np.arange(200) // 2, np.arange(200) < 20

    fold = balanced_folds(case * 1, unit, 5, np.random.default_rng(0))

    assert (fold[::2] == fold[1::2]).all()
    assert np.bincount(fold[case]).tolist() == [4] * 5


def test_a_saved_score_is_recalibrated_so_that_a_marker_gets_no_credit_for_that(tmp_path):
    elsewhere = cohort(2000, 1)
    elsewhere["case"][:1400] = 0  # a population at much lower risk
    riskwise.fit(
        elsewhere, model="logistic", formula="x", event="case", save=tmp_path / "score.json"
    )
    data, _ = with_noise(1500, 1)

    result = riskwise.compare(
        data,
        **BINARY | {"old": tmp_path / "score.json", "new": "old + z0"},
        threshold=0.25,
        **QUICK,
    )

    direct = riskwise.compare(data, **BINARY | {"new": "x + z0"}, measure="n", **QUICK)
    test = row(result, "likelihood_ratio", model="new", versus="recalibrated")
    assert test.estimate == pytest.approx(row(direct, "likelihood_ratio", **PAIR).estimate)
    assert "`recalibrated` is better" in result.verdict
    assert "`new` is better" not in result.verdict


def test_an_estimator_stands_in_for_a_formula():
    unpenalised = (unpenalised_logistic(), ["x", "marker"])
    options = {"measure": "auc", "folds": 2, **QUICK}

    ours, theirs = (
        riskwise.compare(cohort(200), **BINARY | {"new": new}, **options)
        for new in ("x + marker", unpenalised)
    )

    assert row(theirs, "auc", **PAIR).estimate == pytest.approx(
        row(ours, "auc", **PAIR).estimate, abs=1e-4
    )
    assert row(theirs, "auc", **PAIR).se == pytest.approx(row(ours, "auc", **PAIR).se, abs=1e-4)


def test_estimators_on_a_censored_outcome_cannot_win_by_memory():
    models = {
        "old": (make_pipeline(StandardScaler(), LogisticRegression()), "x"),
        "new": (ExtraTreesClassifier(3), "x + z0"),
    }

    result = riskwise.compare(
        with_noise(300, 1)[0], **TIMED | models, measure="auc", folds=2, **QUICK
    )

    assert row(result, "auc", model="new", horizon=5, variant="apparent").estimate > 0.99
    assert row(result, "auc", horizon=5, **PAIR).estimate < 0


@pytest.mark.parametrize("scale", [np.positive, np.exp])
def test_the_adjusted_roc_curve_removes_what_the_old_predictors_explain(scale):
    rng = np.random.default_rng(0)
    case = np.arange(4000) % 2
    x = rng.standard_normal(4000) + case
    marker = 2 * x + 0.5 * case + rng.standard_normal(4000)
    data = {"case": case, "x": x, "marker": scale(marker / 2)}

    found = row(riskwise.compare(data, **BINARY, **QUICK), "adjusted_auc", term="marker")

    assert found.lower < 0.6382 < found.upper  # Φ(0.5 / √2); unadjusted it would be 0.785


def test_the_report_gives_the_models_and_how_they_were_fitted(tmp_path):
    development = cohort(700)
    riskwise.compare(
        development,
        validation=cohort(300, 1),
        model="cox",
        fit_to_horizon=True,
        resamples=20,
        report=tmp_path / "r.html",
        **TIMED,
    )
    outcome = {k: TIMED[k] for k in ("event", "time", "horizon")}
    alone = riskwise.fit(development, model="cox", formula=TIMED["new"], **outcome)

    page = (tmp_path / "r.html").read_text()
    assert "another cohort, of 700 people. For the fits, follow-up was ended after 5." in page
    assert f">{row(alone, 'coefficient', term='marker', cause='1').estimate:.3g}<" in page


def test_instability_is_the_spread_of_a_refitted_risk(tmp_path):
    data = cohort(900)
    rho = data["case"].mean()

    result = riskwise.compare(
        data,
        **BINARY | {"old": "1"},
        threshold=rho + 1e-6,
        measure="n",
        repeats=1,
        folds=2,
        resamples=300,
        output=tmp_path / "people.csv",
    )

    # A proportion's mean absolute error is its SE × √(2/π), and half of refits fall either side.
    expected = np.sqrt(rho * (1 - rho) / 900 * 2 / np.pi)
    assert row(result, "instability", model="old").estimate == pytest.approx(expected, rel=0.12)
    assert select(result.rows, measure="threshold_instability")[0].estimate == pytest.approx(
        0.5, abs=0.08
    )
    assert len((tmp_path / "people.csv").read_text().splitlines()) == 901


def test_the_seed_alone_decides_the_result():
    def rows(**options):
        return riskwise.compare(cohort(200), measure="auc", **BINARY, **QUICK, **options).rows

    assert rows(seed=1, workers=1) == rows(seed=1, workers=2) != rows(seed=2)


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_a_dask_cluster_gives_the_same_result_though_a_worker_is_killed():
    from distributed import LocalCluster

    data, options = cohort(300), {"measure": "auc", "repeats": 2, "resamples": 150, **BINARY}
    killed = []

    def kill_a_worker_at_work(cluster):
        deadline = time.monotonic() + 60
        while not killed and time.monotonic() < deadline:
            states = [task.state for task in list(cluster.scheduler.tasks.values())]
            if states.count("memory") > 3 and "processing" in states:
                killed.append(cluster.workers[0].pid)
                cluster.workers[0].process.process._process.kill()
            time.sleep(0.002)

    with LocalCluster(
        2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50
    ) as cluster:
        killer = threading.Thread(target=kill_a_worker_at_work, args=(cluster,))
        killer.start()
        result = riskwise.compare(data, scheduler=cluster.scheduler_address, **options)
        killer.join()

    assert killed
    assert result.rows == riskwise.compare(data, workers=1, **options).rows


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"new": "x"}, "same model"),
        ({"folds": 1}, "--folds"),
        ({"folds": 500}, "--folds 500"),
        ({"validation": cohort(50), "folds": 3}, "cannot be used with"),
        ({"validation": {"case": [0, 1], "x": [1, 2]}}, "--validation: .*marker"),
        ({"model": None}, "--model"),
        ({"model": "kin-cohort"}, "kin-cohort"),
        ({"new": LogisticRegression()}, "its inputs"),
        ({"new": (LogisticRegression(), "x"), "bootstrap": True}, "--bootstrap"),
        ({"new": "x + rare"}, "rare"),
    ],
)
def test_refusals(options, words):
    data = cohort(100)
    data["rare"] = np.isin(np.arange(100), [np.argmax(data["case"]), np.argmin(data["case"])]) * 1

    with pytest.raises(DataError, match=words):
        riskwise.compare(data, **BINARY | options)
