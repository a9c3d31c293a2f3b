import itertools
import json
import math
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import riskwise
from benchmarks.evidence.families import draw_genotypes, draw_histories, pedigrees, penetrance
from riskwise import DataError
from riskwise.data.table import Table
from riskwise.families.pedigree import read_pedigrees
from riskwise.families.pedigree_likelihood import Likelihood
from riskwise.rows import find, select
from riskwise.solvers.bounded import profiled_covariance
from riskwise.solvers.newton import Point

TRUTH, F = (0.06, 0.8), 0.02
DATA = pedigrees(np.random.default_rng(0), 200, F, TRUTH, typed=0.5)
TRIO = {
    "family": ["A"] * 3,
    "id": ["dad", "mum", "kid"],
    "father": [None, None, "dad"],
    "mother": [None, None, "mum"],
    "sex": ["M", "F", "F"],
    "affected": [0, 1, 0],
    "age": [60, 45, 30],
    "gene": ["WT/WT", "WT/MUT", None],
}


def fit(data=DATA, **options):
    usual = {"event": "affected", "time": "age", "genotype": "gene", "proband": "proband"}
    return riskwise.fit(data, model="segregation", **{**usual, **options})


@cache
def plain():
    """Hazards of 0.002 and 0.02 a year, and an allele frequency of 0.1."""
    parameters = np.array([math.log(1 / 9), math.log(0.1), 0, 0, 0])
    return replace(fit().model, parameters=parameters)


def predicted(model, family, measure):
    table = riskwise.predict(model, family, age="age", horizon=10).table()
    return table.filter(pl.col("measure") == measure)


@pytest.mark.parametrize("typed", [1, 0.3, 0])
def test_the_truth_is_recovered(typed):
    rows = fit(pedigrees(np.random.default_rng(1), 800, F, TRUTH, typed)).rows
    for carrier, group in enumerate(("non-carrier", "carrier")):
        row = find(rows, "penetrance", group=group, at=70)
        assert abs(row.estimate - penetrance(TRUTH, carrier, 70)) < 3 * row.se < 0.1
    frequency = find(rows, "allele_frequency")
    assert abs(frequency.estimate - F) < 3 * frequency.se < 0.01


def test_ignoring_ascertainment_overstates_the_risk():
    rows = fit(proband=None, ascertainment="none").rows
    assert find(rows, "penetrance", group="non-carrier", at=70).lower > 0.1


def test_probands_chosen_as_carriers():
    data = pl.DataFrame(pedigrees(np.random.default_rng(2), 600, F, TRUTH, typed=1))
    data = data.filter((pl.col("gene") * pl.col("proband")).sum().over("family") > 0)
    with pytest.raises(DataError, match="Every genotyped proband has the variant"):
        fit(data)
    rows = fit(data, ascertainment="genotype", allele_frequency=F).rows
    row = find(rows, "penetrance", group="carrier", at=70)
    assert abs(row.estimate - 0.8) < 3 * row.se
    assert not select(rows, measure="allele_frequency")


def test_a_disease_of_carriers_alone():
    data = pedigrees(np.random.default_rng(3), 200, 0.05, (1e-12, 0.8), typed=1)
    with pytest.raises(DataError, match="--no-phenocopies"):
        fit(data, ascertainment="phenotype")
    row = find(fit(data, no_phenocopies=True).rows, "penetrance", group="carrier", at=70)
    assert abs(row.estimate - 0.8) < 3 * row.se


def test_no_gene_is_invented():
    data = pedigrees(np.random.default_rng(5), 80, F, (0.1, 0.1), typed=0)
    with pytest.raises(DataError, match="no clear evidence of a gene"):
        fit(data)


def test_a_recessive_gene():
    rng = np.random.default_rng(6)
    copies = draw_genotypes(rng, 200, 0.4)
    affected, age = draw_histories(rng, copies // 2, TRUTH)
    data = DATA | {"gene": copies.ravel(), "affected": affected.ravel(), "age": age.ravel()}
    rows = fit(data, inheritance="recessive", proband=None, ascertainment="none").rows
    row = find(rows, "penetrance", group="carrier", at=70)
    assert abs(row.estimate - 0.8) < 3 * row.se


def test_proportional_hazards_share_one_shape():
    first, second = select(fit(proportional=True).rows, measure="shape")
    assert first.estimate == second.estimate


@pytest.mark.parametrize("recessive", [False, True])
def test_the_corrected_likelihood_of_a_trio_by_enumeration(recessive):
    model, population = plain(), [0.81, 0.18, 0.01]
    hazards = [0.002, 0.002 if recessive else 0.02, 0.02]
    onset = [hazard * math.exp(-45 * hazard) for hazard in hazards]
    total = 0
    for dad, mum, kid in itertools.product(range(3), repeat=3):
        a, b = dad / 2, mum / 2
        inherited = [(1 - a) * (1 - b), a + b - 2 * a * b, a * b][kid]
        free = math.exp(-60 * hazards[dad] - 30 * hazards[kid])
        total += population[dad] * population[mum] * inherited * free * onset[mum]
    people = read_pedigrees(Table.of(TRIO | {"gene": [None] * 3}), model.layout)

    def corrected(parameters):
        return Likelihood(people, recessive).corrected(parameters, np.array([1]), by_genotype=False)

    value, gradient = corrected(model.parameters)
    assert value == pytest.approx(math.log(total / np.dot(population, onset)))
    slopes = [(corrected(model.parameters + step)[0] - value) / 1e-7 for step in 1e-7 * np.eye(5)]
    assert gradient == pytest.approx(slopes, abs=1e-5)


def test_a_carriers_child():
    # Even odds at birth become exp(-0.6) to exp(-0.06) after thirty years free of the disease.
    carrier = 1 / (1 + math.exp(0.54))
    chances = predicted(plain(), TRIO, "carrier_probability")
    assert chances["estimate"].to_list() == pytest.approx([0, 1, carrier])
    assert chances["lower"][2] < carrier < chances["upper"][2]
    expected = 1 - carrier * math.exp(-0.2) - (1 - carrier) * math.exp(-0.02)
    assert predicted(plain(), TRIO, "risk")["estimate"][2] == pytest.approx(expected)


def test_a_persons_own_outcome_does_not_enter_their_risk():
    fell_ill = predicted(plain(), TRIO | {"affected": [0, 1, 1]}, "risk")["estimate"][2]
    assert fell_ill == pytest.approx(predicted(plain(), TRIO, "risk")["estimate"][2])


def test_the_model_is_calibrated_in_evaluate():
    rng = np.random.default_rng(4)
    copies = draw_genotypes(rng, 200, 0.1)
    affected, age = draw_histories(rng, copies, TRUTH)
    data = DATA | {"gene": copies.ravel(), "affected": affected.ravel(), "age": age.ravel()}
    data["birth"] = np.zeros(copies.size)
    options = {"event": "affected", "time": "age", "entry": "birth", "horizon": 50}
    judged = riskwise.evaluate(data, risk=fit(), measure="oe_ratio", **options)
    (ratio,) = select(judged.rows, measure="oe_ratio", variant=None, bin=None)
    assert abs(ratio.estimate - 1) < 3 * ratio.se


def test_relatives_with_gaps_still_inform_the_risks_that_are_judged():
    unknown = np.arange(DATA["age"].size) % 7 == 0
    data = DATA | {"age": np.where(unknown, np.nan, DATA["age"]), "birth": 0 * DATA["age"]}
    data["affected"] = np.where(unknown, np.nan, DATA["affected"])
    options = {"event": "affected", "time": "age", "entry": "birth", "horizon": 50}
    risks = riskwise.predict(fit(), data, age="birth", horizon=50).table().filter(measure="risk")
    judged = riskwise.evaluate(data, risk=fit(), measure="mean_risk", **options)
    assert judged.rows[0].estimate == pytest.approx(risks["estimate"].to_numpy()[~unknown].mean())
    updated = riskwise.recalibrate(fit(), data, **options)
    judged = riskwise.evaluate(data, risk=updated, measure="oe_ratio", **options)
    assert judged.rows[0].estimate == pytest.approx(1, abs=0.05)


def test_profile_limits_widen_a_skewed_likelihood():
    """A Poisson count of 4: at the lower Wald limit of its log mean, the fall is under 1.92."""

    def poisson(at):
        return Point(4 * at[0] - np.exp(at[0]), 4 - np.exp(at), np.exp(at)[:, None])

    at, reach = np.log([4.0]), 1.959964 / 2
    fall = 4 * (reach - 1 + math.exp(-reach))
    found = profiled_covariance(poisson, at, poisson(at), np.array([-9.0]), np.array([9.0]))
    assert found[0, 0] == pytest.approx(reach**2 / (2 * fall))


def test_ages_have_no_entry_and_no_dates():
    assert "--entry" not in repr(fit())
    with pytest.raises(DataError, match="does not take --time-unit"):
        fit(time_unit="days")


def test_the_other_sex_says_nothing_and_has_no_risk():
    blanked = DATA | {"affected": np.where(DATA["sex"] == 1, np.nan, DATA["affected"])}
    fitted = fit(only_sex="female")
    assert fitted.rows == fit(blanked).rows
    assert predicted(fitted, TRIO, "risk")["estimate"][0] == 0


def test_a_headerless_ped_file(tmp_path):
    copies = np.nan_to_num(DATA["gene"], nan=3).astype(int)
    frame = pl.DataFrame(DATA).select(
        *("family", "id", "father", "mother", "sex", pl.col("affected") + 1, "age", "proband"),
        alleles=np.array(["1 1", "1\t2", "2 2", "0 0"])[copies],
    )
    path = tmp_path / "families.ped"
    frame.write_csv(path, separator=" ", include_header=False, quote_style="never")
    columns = {"event": "phenotype", "time": "7", "proband": "8", "genotype": ["9", "10"]}
    fitted = fit(path, variant="2", **columns)
    assert fitted.rows == fit().rows
    assert len(riskwise.predict(fitted, path, age="7", horizon=5).table()) == 2 * len(frame)


def test_plinks_names_and_ids_that_are_equal_as_numbers():
    ids = np.array(["0", "1.1", "1.10", "3", "4", "5", "6", "7", "8"])
    data = {k: v for k, v in DATA.items() if k not in ("family", "id", "father", "mother", "sex")}
    data |= {"FID": DATA["family"], "IID": ids[DATA["id"]]}
    data |= {"PAT": ids[DATA["father"]], "MAT": ids[DATA["mother"]]}
    assert fit(data).rows == fit().rows


def test_a_saved_file_still_predicts():
    saved = Path(__file__).parents[1] / "models" / "saved" / "segregation.json"
    scale, shape = np.exp(json.loads(saved.read_text())["model"]["parameters"][3:])
    hazard = scale * ((55 / 50) ** shape - (45 / 50) ** shape)
    assert predicted(saved, TRIO, "risk")["estimate"][1] == pytest.approx(1 - math.exp(-hazard))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"father": [None, None, "pop"]}, r"Family A, person kid \(data row 3\): the father, pop,"),
        ({"father": [None] * 3}, "Family A, person kid .* one parent is missing"),
        ({"father": ["dad", None, "dad"], "mother": ["mum", None, "mum"]}, "A, person dad .* loop"),
        ({"gene": ["WT/WT", "WT/MUT", "MUT/MUT"]}, "Family A, person kid .* impossible"),
        ({"id": ["dad", "mum", "mum"]}, "person mum .* more than one row"),
        ({"sex": ["F", "F", "F"]}, "person kid .* the father is recorded as of the other sex"),
        ({"age": [60, None, 30]}, "person mum .* no age at onset"),
        ({"affected": [0, 1, 2]}, "row 3: 2 is not one of affected"),
    ],
)
def test_bad_pedigrees(change, message):
    with pytest.raises(DataError, match=message):
        predicted(plain(), TRIO | change, "risk")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"proband": None}, "Give either --proband"),
        ({"proband": np.ones(1600)}, {}, "Family 0, person 1 .* several probands"),
        ({"proband": np.zeros(1600)}, {}, "Family 0, person 1 .* no proband"),
        ({"affected": DATA["proband"]}, {}, "nobody affected, probands apart"),
        ({}, {"inheritance": "additive"}, "is not one of: dominant, recessive"),
    ],
)
def test_refusals(change, options, message):
    with pytest.raises(DataError, match=message):
        fit(DATA | change, **options)
