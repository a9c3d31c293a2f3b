"""Every command with every outcome, design and option: each works, or is refused with a reason."""

import io
import json
import re
from functools import cache
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

import riskwise
from riskwise import DataError
from riskwise.rows import select
from tests.cohorts import DATA, cohort, row

OUTCOMES = {
    "binary": {"event": "case"},
    "censored": {"event": "dead", "time": "time"},
    "competing": {"event": "status", "time": "time"},
    "late": {"event": "status", "time": "exit", "entry": "age"},
    "dates": {"event": "status", "time": "last", "entry": "first", "time_unit": "years"},
}
QUICK = {"repeats": 1, "resamples": 20, "folds": 2, "workers": 1, "measure": "auc"}

# A dot works. A letter is refused with these words.
REFUSALS = {
    "p": "--prevalence",
    "i": "imputation",
    "s": "must stand for its cohort",
    "d": "give --time as a number",
}
DESIGNS = ("plain", "count", "weight", "survey", "prevalence", "case-cohort", "nested", "imputed")
TABLE = {
    #               binary      censored    competing   late        dates
    "evaluate":    ("......s.", "....p...", "....p...", "....p...", "....p.d."),
    "fit":         ("........", "....p...", "....p...", "....p...", "....p.d."),
    "reclassify":  ("......si", "....p..i", "....p..i", "....p..i", "....p.di"),
    "enrich":      ("......si", "....p..i", "....p..i", "....p..i", "....p.di"),
    "recalibrate": ("......s.", "....p...", "....p...", "....p...", "....p.d."),
    "compare":     ("......s.", "....p...", "....p...", "....p...", "....p.d."),
}  # fmt: skip
TIMED_KINDS = ("weibull", "cox", "fine-gray", "additive", "aalen", "binomial", "nonparametric")


@cache
def population(size=240, seed=0):
    rng, people = np.random.default_rng([seed, 1]), cohort(size, seed, step=0.05)
    time = people["time"].round(2)
    age = rng.integers(1, 6, size)
    first = np.datetime64("2000-01-01") + rng.integers(0, 999, size)
    return pl.DataFrame(people).with_columns(
        id=np.arange(size),
        time=time,
        dead=pl.col("status") == 1,
        age=age,
        exit=age + time,
        first=first,
        last=first + np.ceil(time * 365.25).astype(int),
        before=(pl.col("old") > 0.25).cast(int),
        after=(pl.col("new") > 0.25).cast(int),
        sex=pl.Series(rng.choice(["f", "m"], size)),
        site=rng.integers(0, 3, size),
        psu=rng.integers(0, 8, size),
        n=rng.integers(1, 3, size),
        chance=rng.random(size),
    )


def sampled(design, outcome, people):
    """A sample of `people`, and the options that describe it."""
    options = OUTCOMES[outcome]
    case, drawn = pl.col(options["event"]) == 1, pl.col("chance") < 0.6
    weighted = people.filter(drawn | (pl.col("x") > 0)).with_columns(
        w=pl.when(pl.col("x") > 0).then(1.0).otherwise(1 / 0.6)
    )

    def filled(k):
        return pl.when(pl.col("chance") < 0.2).then(pl.col("marker") * k).otherwise("marker")

    data, more = {
        "plain": lambda: (people, {}),
        "count": lambda: (people, {"count": "n"}),
        "weight": lambda: (weighted, {"weight": "w"}),
        "survey": lambda: (weighted, {"weight": "w", "strata": "site", "cluster": "psu"}),
        "prevalence": lambda: (people.filter(case | drawn), {"prevalence": people["case"].mean()}),
        "case-cohort": lambda: (
            people.with_columns(sub=drawn).filter(case | drawn),
            {"subcohort": "sub", "cohort_size": len(people)},
        ),
        "nested": lambda: matched_sets(people, options),
        "imputed": lambda: (
            pl.concat(people.with_columns(marker=filled(k), imp=k) for k in (1, 2)),
            {"imputation": "imp"},
        ),
    }[design]()
    return data, options | more


def matched_sets(people, options):
    rng, aged = np.random.default_rng(0), options.get("entry") == "age"
    clock = "exit" if aged else "time"
    time, entry = people[clock].to_numpy(), people["age"].to_numpy() * aged
    sets = []
    for case in np.flatnonzero(people[options["event"]].to_numpy() == 1):
        at_risk = np.flatnonzero((entry < time[case]) & (time[case] <= time))
        members = (case, *rng.permutation(at_risk[at_risk != case])[:2])
        sets += [(one, case, time[case], at_risk.size, one == case) for one in members]
    rows, *columns = map(np.array, zip(*sets, strict=True))
    names = ("set", "set_time", "at_risk", "is_case")
    data = people[rows].with_columns(**dict(zip(names, columns, strict=True)))
    matched = {"event": "is_case", "matched_set": "set"}
    if "time" in options:
        matched |= {"time": "last" if "time_unit" in options else "set_time", "at_risk": "at_risk"}
        matched |= {"id": "id", "own_time": clock, "own_event": options["event"]}
    return data, matched


def horizon(options):
    return {"horizon": 5} if "time" in options else {}


def kind(options):
    return "cox" if "time" in options else "logistic"


@cache
def saved(outcome):
    options = OUTCOMES[outcome]
    return riskwise.fit(population(seed=1), model=kind(options), formula="x", **options)


def run(command, outcome, design, people=None, **extra):
    data, options = sampled(design, outcome, population() if people is None else people)
    if command == "fit":
        options = {k: v for k, v in options.items() if not k.startswith("own_")}
        return riskwise.fit(data, **{"model": kind(options), "formula": "x"} | options | extra)
    own = {
        "evaluate": {"risk": ["old", "new"]},
        "reclassify": {"old": "before", "new": "after"},
        "enrich": {"risk": ["old", "new"], "reduction": 0.3, "screen_out": 0.5},
        "recalibrate": {},
        "compare": {"model": kind(options), "old": "x", "new": "x + marker", **QUICK},
    }[command]
    model = [saved(outcome)] if command == "recalibrate" else []
    return getattr(riskwise, command)(*model, data, **own | options | horizon(options) | extra)


def cells():
    for command, line in TABLE.items():
        for down, (outcome, marks) in enumerate(zip(OUTCOMES, line, strict=True)):
            for across, (design, mark) in enumerate(zip(DESIGNS, marks, strict=True)):
                # Refits are slow, so `compare` works through each outcome and design but once.
                if command != "compare" or mark != "." or across % len(OUTCOMES) == down:
                    yield command, outcome, design, mark


@pytest.mark.parametrize(("command", "outcome", "design", "mark"), list(cells()))
def test_each_cell_works_or_is_refused(command, outcome, design, mark):
    brief = {"threshold": 0.25} if command == "evaluate" else {}
    if mark != ".":
        # A command without --imputation does not have the keyword.
        with pytest.raises(TypeError if mark == "i" else DataError, match=REFUSALS[mark]):
            run(command, outcome, design)
        return
    result, text = run(command, outcome, design, **brief), io.StringIO()
    result.write_json(text)
    assert len(json.loads(text.getvalue())["estimates"]) == len(result.table()) > 0
    assert result.summary().blocks
    assert all(r.lower <= r.estimate <= r.upper for r in result.rows if r.lower is not None)


@pytest.mark.parametrize(
    ("outcome", "design"),
    [
        ("binary", "prevalence"),
        ("binary", "case-cohort"),
        ("competing", "survey"),
        ("competing", "case-cohort"),
        ("late", "nested"),
    ],
)
def test_a_sample_recovers_its_cohort(outcome, design):
    people, some = population(3000), ["observed_risk", "auc", "brier", "oe_ratio", "net_benefit"]
    for command, extra in (("evaluate", {"measure": some, "threshold": 0.25}), ("enrich", {})):
        whole, part = (run(command, outcome, d, people, **extra).rows for d in ("plain", design))
        for truth, found in zip(whole, part, strict=True):
            assert abs(found.estimate - truth.estimate) <= 2.5 * found.se + 1e-9, found


@pytest.mark.parametrize("outcome", ["competing", "late", "dates"])
@pytest.mark.parametrize("model", TIMED_KINDS)
def test_a_saved_model_is_judged_as_its_predictions_are(model, outcome):
    people, options = population(), OUTCOMES[outcome] | {"horizon": 5}
    fitting = {"model": model, "formula": "sex", **(options if model == "binomial" else {})}
    if outcome == "late" and model in ("fine-gray", "binomial"):
        with pytest.raises(DataError, match="does not take --entry"):
            run("fit", outcome, "plain", **fitting)
        return
    fitted = run("fit", outcome, "plain", **fitting)
    risks = riskwise.predict(fitted, people, horizon=5, age="age" if outcome == "late" else None)
    people = people.with_columns(column=risks.table()["estimate"])
    judged = riskwise.evaluate(people, risk=[fitted, "column"], measure="brier", **options)
    assert judged.rows[0].estimate == pytest.approx(judged.rows[1].estimate)


JUDGING = {"threshold": 0.2, "by": "sex", "centre": "site", "nri": True, "censoring": "x"}
CODES = {"cause": 2, "censored": 2, "horizon": 3}
OPTIONS = {
    "evaluate": JUDGING | CODES | {"at_fpr": 0.1, "at_sensitivity": 0.8, "measure": "auc"},
    "reclassify": JUDGING | CODES | {"category": [1, 0], "measure": "auc"},
    "enrich": CODES | {"censoring": "x", "power": 0.8, "alpha": 0.01, "screen_out": 0.2},
    "recalibrate": {"slope": True, "censoring": "x", "horizon": 3},
    "fit": CODES | {"ties": "breslow", "cause_formula": "2 = sex", "cluster": "psu"},
    "compare": {"ties": "breslow", "cause_formula": "2 = sex", "fit_to_horizon": True, "seed": 1}
    | {"bootstrap": True, "censoring": "x", "by": "sex", "repeats": 2},
}


@cache
def usual(command):
    return run(command, "competing", "plain").rows


@pytest.mark.parametrize(
    ("command", "option"), [(command, name) for command in OPTIONS for name in OPTIONS[command]]
)
def test_each_option_changes_the_result(command, option):
    changed = run(command, "competing", "plain", **{option: OPTIONS[command][option]})
    assert changed.rows != usual(command)


def test_the_case_cohort_estimators_differ():
    estimators = ("lin-ying", "prentice", "self-prentice")
    assert len({run("fit", "censored", "case-cohort", case_cohort=e).rows for e in estimators}) == 3


@pytest.mark.parametrize(
    ("command", "options", "words"),
    [
        ("evaluate", {"measure": "auc", "at_fpr": 0.1}, "--at-fpr needs"),
        ("evaluate", {"measure": "auc", "at_sensitivity": 0.8}, "--at-sensitivity needs"),
        ("evaluate", {"measure": "auc", "nri": True}, "--nri"),
        ("evaluate", {"date_order": "dmy"}, "--date-order"),
        ("compare", {"model": "binomial", "fit_to_horizon": True}, "always fitted at the horizon"),
        ("compare", {"link": "cloglog"}, "--link"),
        ("compare", {"case_cohort": "prentice"}, "--subcohort"),
        ("compare", {"centre": "site"}, "--folds"),
    ],
)
def test_an_option_that_would_change_nothing_is_refused(command, options, words):
    with pytest.raises(DataError, match=words):
        run(command, "competing", "plain", **options)


def test_a_threshold_that_no_measure_uses_is_noted():
    assert (
        "--threshold" in run("evaluate", "binary", "plain", measure="auc", threshold=0.2).notes[0]
    )


def test_the_order_of_horizons_does_not_matter_after_a_saved_model():
    models = {"old": saved("competing"), "new": "old + marker"}
    one, other = (
        run("compare", "competing", "plain", horizon=h, **models) for h in ([2, 5], [5, 2])
    )
    assert set(one.rows) == set(other.rows)


@pytest.mark.parametrize("model", ["cox", "additive"])
def test_the_youngest_entrant_can_be_held_out_on_the_age_scale(model):
    """With constant hazards, age and time since entry make the same model."""
    age = 50 + 5 * pl.col("chance")
    people = population().with_columns(age=age, exit=age + pl.col("time"))
    by_age, by_time = (
        row(run("compare", o, "plain", people, model=model), "auc", model="new", horizon=5)
        for o in ("late", "competing")
    )
    assert by_age.estimate == pytest.approx(by_time.estimate, abs=0.03)


def test_a_centre_with_ages_of_its_own_cannot_be_held_out():
    people = population().with_columns(pl.col("age", "exit") + 90 * (pl.col("site") == 0))
    with pytest.raises(DataError, match=r"but not the parts.*outside the follow-up"):
        run("compare", "late", "plain", people, centre="site", folds=None, repeats=None)


def test_few_clusters_give_students_intervals_and_the_same_test_in_fit_and_compare():
    fitted = run("fit", "binary", "plain", formula="x + marker", cluster="psu")
    test = run("compare", "binary", "plain", cluster="psu").rows[0]
    marker = row(fitted, "coefficient", term="marker")
    assert marker.upper - marker.estimate == pytest.approx(2.364624 * marker.se)  # t on 8 - 1 df
    assert test.p == pytest.approx(marker.p)


def test_matched_sets_are_tested_on_the_event_of_interest_alone():
    assert [run("compare", "competing", d).rows[0].df for d in ("weight", "nested")] == [2, 1]


def test_a_sheet_needs_a_workbook():
    with pytest.raises(DataError, match="--sheet is for a workbook"):
        riskwise.evaluate(DATA / "eval_pima.csv", risk="glucose", event="diabetes", sheet="Women")


def test_nobody_is_tested_in_order_to_enrol_everyone():
    costs = {"screen_out": 0, "screening_cost": 300, "patient_cost": 1000}
    rows = run("enrich", "binary", "plain", **costs).rows
    size, cost = (select(rows, measure=m)[0].estimate for m in ("trial_size", "total_cost"))
    assert cost == pytest.approx(1000 * size)


def test_a_nested_sample_is_described_by_each_persons_own_outcome():
    assert "(status = 1) by horizon 5 (time)" in " ".join(
        repr(run("evaluate", "competing", "nested", measure="auc")).split()
    )


def test_the_verdict_names_the_policy_that_is_not_clearly_beaten():
    """It finds all 22 cases and spares 20 people: surely above treating all, not surely above 0."""
    data = {"risk": [0.3, 0.3, 0.1], "case": [1, 0, 0], "n": [22, 58, 20]}
    result = riskwise.evaluate(data, risk="risk", event="case", count="n", threshold=0.2)
    assert row(result, "interventions_avoided", model="risk", threshold=0.2).lower > 0
    assert "not clearly better than treating no one" in result.verdict


def test_two_models_never_lead_at_the_same_threshold():
    for seed in (19, 26):  # in which the lead changes hands at neighbouring thresholds
        verdict = run("evaluate", "binary", "plain", population(seed=seed)).verdict
        leads = " ".join(re.findall(r"at thresholds of (.*?),", verdict))
        ends = sorted(
            tuple(map(float, two)) for two in re.findall(r"([\d.]+)% to ([\d.]+)%", leads)
        )
        assert all(one[1] < other[0] for one, other in pairwise(ends)), verdict


def test_the_summarys_table_of_moves_has_a_grand_total():
    (table,) = (
        block
        for block in run("reclassify", "binary", "plain").summary().blocks
        if getattr(block, "caption", "") == "Cases / people"
    )
    assert table.rows[-1][-1] == f"{population()['case'].sum()} / 240"
