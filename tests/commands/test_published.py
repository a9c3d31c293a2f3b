"""The equations that come with riskwise, against test people from other programs."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import riskwise
from riskwise.cli.main import main
from riskwise.data.table import Table
from riskwise.models.exporting import equation_of
from riskwise.models.prediction import span_after
from riskwise.models.risks import Span

FOLDER = Path(__file__).parents[1] / "reference/data/published"
NAMES = sorted(path.stem for path in FOLDER.glob("*.csv"))
HEART = Path(__file__).parents[2] / "examples/heart.csv"
OUTCOME = {"time": "years", "event": "event", "horizon": 10}
MAPPED = {
    "age_years": "age",
    "total_cholesterol_mmol_l": "chol",
    "hdl_cholesterol_mmol_l": "hdl",
    "systolic_bp_mmhg": "sbp",
    "current_smoker": 'smoking == "current"',
}


def people_of(name):
    return pl.read_csv(FOLDER / f"{name}.csv")


def risks(model, people, **options):
    return np.array([row.estimate for row in riskwise.predict(model, people, **options).rows])


def sets_of(name):
    """The test people of each horizon, with the options that ask for it."""
    people = people_of(name)
    if "horizon_years" not in people.columns:
        return [(people, {})]
    age = {"age": "age_years"} if name == "gail" else {}
    return [(own, {"horizon": h, **age}) for (h,), own in people.group_by("horizon_years")]


def test_there_are_test_people_for_all_eight():
    assert len(NAMES) == 8
    assert list(riskwise.published().table()["name"]) == NAMES


@pytest.mark.parametrize("name", NAMES)
def test_an_equation_reproduces_its_test_people(name, tmp_path):
    riskwise.published(name).save(tmp_path / "saved.json")
    portable = equation_of(riskwise.load(f"published:{name}"))
    for people, options in sets_of(name):
        start = people["age_years"].to_numpy().astype(float) if "age" in options else None
        span = span_after(start, options["horizon"], len(people)) if options else Span()
        for found in (
            risks(f"published:{name}", people, **options),
            risks(tmp_path / "saved.json", people, **options),
            portable.risks(Table.of(people.to_dict()), span),
        ):
            assert (
                np.abs(found - people["expected_risk"].to_numpy()) <= people["tolerance"].to_numpy()
            ).all()


@pytest.mark.parametrize(
    ("name", "own", "other", "factor"),
    [
        ("pooled-cohort", "total_cholesterol_mg_dl", "total_cholesterol_mmol_l", 1 / 38.67),
        ("framingham-cvd", "hdl_cholesterol_mg_dl", "hdl_cholesterol_mmol_l", 1 / 38.67),
        ("score2", "total_cholesterol_mmol_l", "total_cholesterol_mg_dl", 38.67),
        ("score2-op", "hdl_cholesterol_mmol_l", "hdl_cholesterol_mg_dl", 38.67),
        ("kfre", "urine_acr_mg_g", "urine_acr_mg_mmol", 1 / 8.84),
    ],
)
def test_either_unit_is_taken_and_the_wrong_one_refused(name, own, other, factor):
    (people, options), model = sets_of(name)[0], f"published:{name}"
    converted = people.with_columns(pl.col(own) * factor)
    expected = risks(model, people, **options)

    assert risks(model, converted.rename({own: other}), **options) == pytest.approx(expected)
    # A mapping wins over a column that has the input's own name.
    assert risks(model, converted, column={other: own}, **options) == pytest.approx(expected)
    if name != "kfre":
        with pytest.raises(riskwise.DataError, match=f'row 1.*--column "{other} = COLUMN"'):
            risks(model, converted, **options)
        with pytest.raises(riskwise.DataError, match=f'row 1.*--column "{own} = COLUMN"'):
            risks(model, people.rename({own: other}), **options)


def test_albumin_in_the_other_unit_shows_in_a_cohorts_median():
    people = people_of("kfre")[[0] * 60].with_columns(urine_acr_mg_g=np.geomspace(0.3, 30, 60))
    with pytest.raises(riskwise.DataError, match=r"median of 3 mg/g.*urine_acr_mg_mmol"):
        risks("published:kfre", people, horizon=2)


def test_those_who_are_not_eligible_get_no_risk():
    ages, diabetes = [39.9, 40, 69.9, 70, 50, 50, None], [0, 0, 0, 0, 1, None, 0]
    people = people_of("score2")[[0] * 7].with_columns(
        age_years=pl.Series(ages), diabetes=pl.Series(diabetes)
    )
    result = riskwise.predict("published:score2", people, horizon=10)
    portable = equation_of(riskwise.load("published:score2"))

    without = [True, False, False, True, True, False, True]
    assert np.isnan([row.estimate for row in result.rows]).tolist() == without
    assert "not eligible for SCORE2 (40 <= age_years < 70) (2 of 7 rows)" in " ".join(result.notes)
    found = portable.risks(Table.of(people[:6].to_dict()), span_after(None, 10, 6))
    assert np.isnan(found).tolist() == without[:6]


def test_nobody_need_be_eligible(tmp_path):
    people = people_of("score2-op")
    assert np.isnan(risks("published:score2", people, horizon=10, report=tmp_path / "r.html")).all()


def test_gail_takes_the_age_at_the_start_for_its_input_and_is_for_women():
    people = people_of("gail").filter(horizon_years=5).rename({"age_years": "age"})
    people = people.with_columns(sex=pl.Series(["male"] + ["female"] * (len(people) - 1)))
    found = risks("published:gail", people, age="age", horizon=5)

    assert np.isnan(found[0])
    assert found[1:] == pytest.approx(people["expected_risk"][1:].to_list(), abs=1e-8)


def test_an_answer_may_be_unknown_for_everyone_but_a_code_for_it_is_refused():
    woman, options = people_of("gail")[3], {"age": "age_years", "horizon": 5}
    found = risks(
        "published:gail",
        woman.drop("menarche_age_years"),
        column="menarche_age_years = NA",
        **options,
    )

    assert found == pytest.approx(woman["expected_risk"].to_list(), abs=1e-8)
    with pytest.raises(riskwise.DataError, match=r"99 is outside the possible.*--na"):
        risks("published:gail", woman.with_columns(first_birth_age_years=99), **options)


def test_a_missing_inputs_error_lists_them_all():
    with pytest.raises(riskwise.DataError) as error:
        risks("published:score2", HEART, horizon=10)

    for words in (
        "region (low, moderate",
        "age_years (years)",
        "or hdl_cholesterol_mg_dl",
        "--column",
    ):
        assert words in str(error.value)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ({"region": "lwo"}, "no column 'lwo'"),
        ({"region": '"lwo"'}, "'lwo' is none of 'low'"),
        ({"age": "age"}, "'age' is no input"),
        ({"sex": "diabetes"}, "0 is none of 'female', 'male'"),
        ({"current_smoker": 'smoking == "yes"'}, "holds only .*Check its coding"),
        ({"current_smoker": "diabetes + 1"}, "neither Yes"),
        ({"age_years": "age * 12"}, "outside the possible 0 to 130 years"),
        ({"age_years": "age +"}, "Cannot read the expression"),
        ({"sex": 'ifelse(age > 1, "male", 0)'}, "text in one case"),
    ],
)
def test_a_doubtful_mapping_is_refused(column, message):
    with pytest.raises(riskwise.DataError, match=message):
        risks("published:score2", HEART, horizon=10, column=MAPPED | {"region": "low"} | column)


def test_a_mapping_may_be_an_odd_name_a_level_or_text_from_an_expression():
    people = people_of("score2").filter(region="low")
    mine = people.drop("region").rename({"age_years": "Age (years)"})
    mine = mine.with_columns(sex=pl.col("sex").replace_strict({"male": 1, "female": 2}))
    column = ["age_years = Age (years)", "region=low", 'sex = ifelse(sex == 1, "male", "female")']

    found = risks("published:score2", mine, horizon=10, column=column)
    assert found == pytest.approx(risks("published:score2", people, horizon=10))


def test_a_fitted_model_takes_a_mapping_and_the_output_keeps_the_input(tmp_path):
    people, options = pl.read_csv(HEART), {"time": "years", "event": "event"}
    model = riskwise.fit(people, model="cox", formula="age + smoking", **options)
    mine = people.rename({"smoking": "habit"}).with_columns(age=pl.col("age") * 12)
    column = {"smoking": "habit", "age": "age / 12"}
    riskwise.predict(model, mine, horizon=5, column=column, output=tmp_path / "risks.csv")
    written = pl.read_csv(tmp_path / "risks.csv")

    assert written["risk"].to_numpy() == pytest.approx(risks(model, people, horizon=5))
    assert written.select(mine.columns).equals(mine)
    with pytest.raises(riskwise.DataError, match='--column "smoking = COLUMN"'):
        riskwise.predict(model, mine, horizon=5)
    with pytest.raises(riskwise.DataError, match="also a column of the outcome"):
        riskwise.evaluate(mine, risk=model, column=column, time="age", event="event", horizon=5)
    with pytest.raises(riskwise.DataError, match="there is none here"):
        riskwise.evaluate(written, risk="risk", horizon=5, column=column, **options)


def test_several_models_are_judged_in_those_who_are_eligible_for_all():
    people, column = pl.read_csv(HEART), MAPPED | {"region": "moderate"}
    result = riskwise.evaluate(
        people, risk=["published:score2", "us=published:pooled-cohort"], column=column, **OUTCOME
    )
    kept = people.filter(pl.col("age").is_between(40, 70, "left"), diabetes=0)
    kept = kept.with_columns(
        score2=risks("published:score2", kept, horizon=10, column=column),
        us=risks("published:pooled-cohort", kept, horizon=10, column=MAPPED),
    )
    expected = riskwise.evaluate(kept, risk=["score2", "us"], **OUTCOME)

    judged = [r for r in result.rows if not r.measure.startswith("case_mix")]
    assert [r.model for r in judged] == [r.model for r in expected.rows]
    assert [r.estimate for r in judged] == pytest.approx([r.estimate for r in expected.rows])
    assert f"Left out {len(people) - len(kept):,} of {len(people):,} people" in " ".join(
        result.notes
    )
    assert "eligible for all" in " ".join(result.notes)


def test_a_recalibrated_equation_keeps_its_inputs_and_eligibility(tmp_path):
    saved, column = tmp_path / "local.json", MAPPED | {"region": "low"}
    riskwise.recalibrate("published:score2", HEART, column=column, save=saved, **OUTCOME)
    old, new = (
        risks(model, HEART, horizon=10, column=column) for model in ("published:score2", saved)
    )
    result = riskwise.evaluate(HEART, risk=saved, column=column, measure="oe_ratio", **OUTCOME)

    np.testing.assert_array_equal(np.isnan(new), np.isnan(old))
    assert next(r for r in result.rows if r.measure == "oe_ratio").estimate == pytest.approx(
        1, abs=1e-6
    )


def test_compare_and_enrich_take_a_published_equation():
    people = pl.read_csv(HEART).with_columns(n=1)
    options = {"column": MAPPED, "count": "n", **OUTCOME}
    eligible = len(people.filter(pl.col("age").is_between(40, 80, "left")))
    model = "published:pooled-cohort"
    compared = riskwise.compare(
        people, old=model, new="old + log(crp)", model="cox", repeats=1, resamples=20, **options
    )
    enriched = riskwise.enrich(people, risk=model, reduction=0.3, **options)

    assert next(row for row in compared.rows if row.measure == "n").estimate == eligible
    assert {row.model for row in enriched.rows} - {None} == {"pooled-cohort"}


def test_a_sample_by_outcome_must_hold_only_those_who_are_eligible():
    people = pl.read_csv(HEART).with_columns(drawn=1)
    design = {"subcohort": "drawn", "cohort_size": 50_000}
    with pytest.raises(riskwise.DataError, match="Keep only those who are eligible"):
        riskwise.evaluate(
            people, risk="published:pooled-cohort", column=MAPPED, **design, **OUTCOME
        )


@pytest.mark.parametrize("name", NAMES)
def test_published_says_how_an_equation_was_checked(name, capsys):
    assert main(["published", name, "--json"]) == 0
    (facts,) = json.loads(capsys.readouterr().out)["equations"]

    assert "not checked against the journal's own table" in facts["checked"]
    assert set(people_of(name).columns) - set(facts["inputs"]) <= {
        *("horizon_years", "expected_risk", "tolerance", "source")
    }


def test_an_unknown_name_is_refused_with_the_choices():
    with pytest.raises(riskwise.DataError, match="Choose: euroscore-2, "):
        riskwise.load("published:../qrisk3")


def test_a_model_knows_its_own_data_beside_an_equation_that_leaves_some_out():
    own = riskwise.fit(HEART, model="cox", formula="age + sbp", time="years", event="event")
    column, risk = MAPPED | {"region": "low"}, {"own": own, "score2": "published:score2"}
    result = riskwise.evaluate(HEART, risk=risk, column=column, **OUTCOME)

    assert [claim.model for claim in result.claims if claim.claim == "withheld"] == ["own"]


def test_registry_puts_gails_relative_risks_on_other_rates():
    band = {"from_age": [20], "to_age": [90]}
    tables = {
        "incidence": band | {"rate": [0.002]},
        "mortality": band | {"rate": [0]},
        "attributable_risk": band | {"attributable_risk": [0.5]},
    }
    local = riskwise.registry(coefficients="published:gail", **tables)
    # White and 62, with one biopsy and nothing else known.
    found = risks(local, people_of("gail")[3], age="age_years", horizon=5)

    assert found == pytest.approx([1 - np.exp(-5 * 0.001 * np.exp(0.2412216856))])
    with pytest.raises(riskwise.DataError, match="`recalibrate`"):
        riskwise.registry(coefficients="published:score2", **tables)


def test_gail_refuses_to_go_past_its_rates():
    with pytest.raises(riskwise.DataError, match=r"cover 20 to 90 \(1 of 12 rows\)"):
        risks("published:gail", people_of("gail"), age="age_years", horizon=10)


def test_equation_prints_the_numbers_of_one_that_is_shipped():
    assert "for sex=male, race=white or other" in repr(riskwise.equation("published:pooled-cohort"))
    rows = riskwise.equation("published:kfre").rows
    found = {(r.group, r.horizon): r.estimate for r in rows if r.measure == "baseline_survival"}
    assert found["region=elsewhere", 5] == 0.9365


def test_gail_holds_in_every_group_and_band_of_age():
    people = pl.read_csv(FOLDER / "more/gail.csv")
    found = risks("published:gail", people, age="age_years", until="until")

    assert people["race"].n_unique() == 11
    assert found == pytest.approx(people["expected_risk"].to_numpy(), abs=1e-9)
