import json
import math
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize

import riskwise
from benchmarks.evidence.families import kin
from riskwise import DataError
from riskwise.rows import find, select

TRUTH, F = (0.07, 0.55), 0.01
DATA = kin(np.random.default_rng(0), 100, 300, F, TRUTH)
COLUMNS = {"event": "affected", "time": "age", "family": "family", "genotype": "gene"}


def fit(data=DATA, **options):
    usual = {"relation": "relation", "allele_frequency": F, "resamples": 50, "knot": [50, 70]}
    return riskwise.fit(data, model="kin-cohort", **{**COLUMNS, **usual, **options})


def risks(fitted, group, variant=None):
    rows = select(fitted.rows, measure="penetrance", group=group, variant=variant)
    return np.array([row.estimate for row in rows])


def first_degree(ages, affected, carriers):
    """One parent for each proband."""
    described = {"age": ages, "affected": affected, "gene": carriers}
    return described | {"family": np.arange(len(ages)), "relation": np.ones(len(ages))}


def test_the_marginal_likelihood_is_maximised():
    parent = np.isin(DATA["relation"], ["father", "mother"])
    data = {name: values[parent] for name, values in DATA.items()}
    data["gene"] = np.where(data["gene"] > 0, "WT/MUT", "WT/WT")
    prior = np.where(data["gene"] == "WT/MUT", (1 + F) / 2, F)
    years = np.diff(np.minimum([0, 70, 200], data["age"][:, None]))

    def minus_log_likelihood(logs):
        chances = [
            h[(data["age"] >= 70) * 1] ** data["affected"] * np.exp(-years @ h)
            for h in np.exp(logs).reshape(2, 2)
        ]
        return -np.log((1 - prior) * chances[0] + prior * chances[1]).sum()

    best = np.exp(minimize(minus_log_likelihood, np.full(4, -5.0), tol=1e-9).x)
    fitted = fit(data, knot=70)
    found = [risks(fitted, group)[0] for group in ("non-carrier", "carrier")]
    assert found == pytest.approx(1 - np.exp(-70 * best[[0, 2]]), rel=1e-4)


def test_moments_by_hand_and_the_proper_risk_made_of_them():
    # Kaplan-Meier at 50 and 70: carriers' relatives 0.3 and 0.3, the others' 0.1 and 0.2.
    ages = [45] * 3 + [80] * 7 + [50, 60] + [80] * 8
    data = first_degree(ages, [age < 80 for age in ages], ["yes"] * 10 + ["no"] * 10)
    fitted = fit(data, method="moments")
    assert risks(fitted, "carrier", "unconstrained") == pytest.approx([0.5, 0.4, 0.4])
    assert risks(fitted, "carrier") == pytest.approx([0.5, 0.5, 0.5])
    assert risks(fitted, "non-carrier")[0] == pytest.approx((1.01 * 0.1 - 0.02 * 0.3) / 0.99)


@pytest.mark.parametrize("seed", range(6))
def test_the_default_is_a_proper_risk_even_with_few_events(seed):
    fitted = fit(kin(np.random.default_rng(seed), 12, 150, F, (0.05, 0.1)), knot=None)
    for group in ("carrier", "non-carrier"):
        assert (np.diff([0, *risks(fitted, group), 1]) >= 0).all()
    rows = select(fitted.rows, measure="penetrance")
    assert all(0 <= row.lower <= row.estimate < row.upper <= 1 for row in rows)


def test_no_events_among_carriers_relatives_leave_room_above_zero():
    # Half of 40 relatives carry, so no event among them allows a risk of about 3.7 in 20.
    data = first_degree(
        [80] * 40 + [60] * 5 + [80] * 95, [0] * 40 + [1] * 5 + [0] * 95, [1] * 40 + [0] * 100
    )
    row = find(fit(data, knot=70).rows, "penetrance", group="carrier", at=70)
    assert row.estimate == 0
    assert row.upper == pytest.approx(1 - math.exp(-3.7 / 20), rel=0.15)


def test_families_are_resampled_whole():
    doubled = {name: np.tile(values, 2) for name, values in DATA.items()}
    once, twice = (select(fit(data).rows, measure="penetrance") for data in (DATA, doubled))
    assert [row.se for row in twice] == pytest.approx([row.se for row in once], rel=1e-4)
    assert fit(seed=1).rows == fit(seed=1).rows != fit(seed=2).rows


@pytest.mark.parametrize(
    ("words", "options"),
    [
        (["gen1 WT/WT", "gen1 MUT/WT", "MUT/MUT"], {}),
        (["AA", "Aa", "aa"], {"variant": "a"}),
        (["0/0", "0|1", "1/1"], {"variant": "1"}),
    ],
)
def test_genotypes_in_words_mean_what_copies_do(words, options):
    copies = np.where(DATA["family"] == 0, 2, DATA["gene"])
    in_words = fit(DATA | {"gene": np.array(words)[copies]}, **options)
    assert in_words.rows == fit(DATA | {"gene": copies}).rows


def test_prediction_for_a_person_and_for_a_probands_relative(tmp_path):
    fitted = fit(save=tmp_path / "m.json")
    free = np.array([1 - risks(fitted, group)[:2] for group in ("non-carrier", "carrier")])
    people = {"gene": ["no", "yes"], "now": [50, 50]}
    own = riskwise.predict(tmp_path / "m.json", people, age="now", horizon=20).table()
    assert own["estimate"].to_list() == pytest.approx(1 - free[:, 1] / free[:, 0])
    mothers = {"gene": ["WT/MUT"], "now": [50], "relation": ["mother"]}
    mixed = np.array([1 - F, 1 + F]) @ free
    found = riskwise.predict(fitted, mothers, age="now", horizon=20).table()
    assert found["estimate"][0] == pytest.approx(1 - mixed[1] / mixed[0])


def test_evaluate_knows_whose_genotype_it_has():
    fitted = fit()
    cohort = DATA | {"birth": np.zeros(1600), "gene": DATA["gene"] > 0}
    options = {"event": "affected", "time": "age", "entry": "birth", "horizon": 50}

    def judged(data, measure):
        rows = riskwise.evaluate(data, risk={"kin": fitted}, measure=measure, **options).rows
        return find(rows, measure, model="kin", horizon=50).estimate

    # A quarter of the probands carry. So do F of the others' mothers, and about half of theirs.
    for relation, share in (("self", 0.25), ("mother", 0.75 * F + 0.25 * (1 + F - F**2) / (2 - F))):
        expected = (1 - share) * risks(fitted, "non-carrier")[0] + share * risks(fitted, "carrier")[
            0
        ]
        assert judged(cohort | {"relation": [relation] * 1600}, "mean_risk") == pytest.approx(
            expected
        )


def test_a_saved_file_still_predicts():
    saved = Path(__file__).parents[1] / "models" / "saved" / "kin-cohort.json"
    found = riskwise.predict(saved, {"gene": [1], "now": [0]}, age="now", horizon=70).table()
    model = json.loads(saved.read_text())["model"]
    hazard = np.diff(np.minimum(model["ages"], 70)) @ model["hazards"][1]
    assert found["estimate"][0] == pytest.approx(1 - math.exp(-hazard))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"relation": "spouse"}, {}, "row 1: 'spouse' is not a relation"),
        ({"relation": "proband"}, {}, "Leave the probands out"),
        ({"relation": "aunt"}, {"method": "moments"}, "not a first-degree"),
        ({"gene": "A/G"}, {}, "'A/G' is not a genotype"),
        ({"gene": 0}, {}, "both carriers and non-carriers"),
        ({"age": 20_000}, {}, "not an age in years"),
        ({"family": np.arange(1600) // 100}, {}, "Only 4 families have a carrier proband"),
        ({"affected": np.arange(1600) % 3}, {}, "competing event"),
        ({}, {"knot": 120}, "--knot 120 must lie"),
        ({}, {"allele_frequency": None}, "needs --allele-frequency"),
        ({}, {"formula": "age"}, "does not take --formula"),
    ],
)
def test_refusals(change, options, message):
    data = DATA | {name: np.resize(value, 1600) for name, value in change.items()}
    with pytest.raises(DataError, match=message):
        fit(data, **options)
