"""Queries, run in real databases and held against `predict`."""

import math

import numpy as np
import polars as pl
import pytest
import sqlglot
from sqlglot import exp

import riskwise
from riskwise import DataError
from riskwise.cli.main import main
from tests.exports.models import EVERY, FITS, NEW, PEOPLE, Case, case, cohort
from tests.models.kinds.test_kinds import MODELS

RUN = ("sqlite", "duckdb", "postgres")
PARSED = ("tsql", "bigquery", "snowflake", "spark")


@pytest.fixture
def written(tmp_path):
    def write(model, dialect, **options):
        riskwise.export(model, output=tmp_path / "risk.sql", dialect=dialect, **options)
        return (tmp_path / "risk.sql").read_text(encoding="utf-8")

    return write


@pytest.fixture(params=RUN)
def risks(request, written):
    def run(model, people, types=None, **options):
        query = written(model, request.param, **options)
        names, found = request.getfixturevalue(request.param)(query, people, **types or {})
        assert names == [*people.columns, options.get("name", "risk")]
        return found

    run.dialect = request.param
    return run


def expected(one, people=None):
    return pytest.approx(one.predicted(people)["estimate"].to_list(), abs=1e-6)


# Between them these use every operation, so the rest are run in one database.
VARIED = (
    *("logistic", "binomial", "cox", "recalibrated-competing", "imputed-logistic"),
    *("age-weibull", "age-competing", "score2", "euroscore-2"),
)


@pytest.mark.parametrize(
    ("name", "risks"),
    [(name, to) for name in EVERY if name != "gail" for to in RUN[: None if name in VARIED else 1]],
    indirect=["risks"],
)
def test_the_query_gives_the_risks_of_predict(name, risks):
    one = case(name)
    assert risks(one.model, one.people, **one.options) == expected(one)


def test_whatever_has_no_risk_gets_null_and_spoils_no_other_row(risks):
    one, good = case("logistic"), NEW.head(1).select("x", "z", "size", "site", "smoker")
    bad = [
        *({name: None} for name in good.columns),
        *({"size": value} for value in (0.0, -1.0, math.nan, math.inf, 1e300)),
        *({"x": value} for value in (math.nan, -math.inf, 1e31)),
        *({"site": value} for value in ("West", "", "NA", "North'")),
        {"smoker": "perhaps"},
        {"smoker": "2"},
    ]
    far = [{"x": 1e29}, {"x": -1e29}, {"x": 1e-250}, {"size": 1e-20}]
    people = pl.DataFrame([good.row(0, named=True) | row for row in (*bad, *far, {})], good.schema)

    found = risks(one.model, people)
    assert found[: len(bad)] == [None] * len(bad)
    assert found[-3:] == expected(one, people.tail(3))
    assert all(0 <= risk <= 1 for risk in found[len(bad) :])


@pytest.mark.parametrize("name", ["cox", "weibull-competing"])
def test_extreme_hazards_neither_overflow_nor_underflow(name, risks):
    one = case(name)
    people = NEW.head(5).with_columns(
        x=pl.Series([-60.0, -20, 12, 60, 1e6 if name != "weibull-competing" else -1e6])
    )
    found = risks(one.model, people, **one.options)
    assert found[:4] == pytest.approx(one.predicted(people[:4])["estimate"].to_list(), abs=1e-4)
    assert found[4] == (1 if name == "cox" else None)  # `predict` refuses where causes compete


def test_columns_are_read_as_predict_reads_them(risks):
    one, people = case("logistic"), NEW.head(4)
    as_text = people.with_columns(
        pl.col("x", "size").cast(str),
        site=pl.Series(["NORTH", " South ", "east", "North"]),
        smoker=pl.Series(["yes", "N", "TRUE", "no"]),
    )
    assert risks(one.model, as_text) == expected(one, as_text)
    for smoker in pl.Boolean, pl.Int64:
        typed = people.with_columns(smoker=(pl.col("smoker") == "Yes").cast(smoker))
        assert risks(one.model, typed) == expected(one, people)
    words = as_text.with_columns(x=pl.Series(["", "NA", "1,5", "2 mm"]))
    assert risks(one.model, words) == [None] * 4


def test_codes_percentages_and_genotypes(risks):
    rng = np.random.default_rng(0)
    people = PEOPLE.with_columns(
        gene=rng.choice(["AA", "Aa", "aa"], 400),
        grade=rng.integers(1, 4, 400),
        fat=pl.Series([f"{value}%" for value in rng.integers(10, 50, 400)]),
    )
    formula = "gene + factor(grade) + fat + I(z / 2)"
    one = Case(riskwise.fit(people, model="logistic", event="case", formula=formula), people, {})
    blind = {"sqlite": "TEXT COLLATE NOCASE", "duckdb": "TEXT COLLATE NOCASE", "postgres": "TEXT"}
    assert risks(one.model, people, {"gene": blind[risks.dialect]}) == expected(one)

    points = pl.col("fat").str.strip_chars("%").cast(float)
    plain = people.with_columns(pl.col("grade").cast(float), fat=points / 100)
    assert risks(one.model, plain) == expected(one)
    assert set(risks(one.model, people.with_columns(fat=points))) == {None}


ODD = 'x"; DROP TABLE people; --\\'
LEVELS = ["it's", "back\\", "*/ -- /*", 'say "no"', "Ünï 字"]


@pytest.fixture(scope="module")
def odd():
    people = PEOPLE.with_columns(site=np.resize(LEVELS, 400)).rename({"x": ODD})
    fitted = riskwise.fit(people, model="logistic", event="case", formula=f"`{ODD}` + site")
    return Case(fitted, people.head(10), {})


def test_names_and_levels_stay_text(odd, risks):
    assert risks(odd.model, odd.people, title="a\nDROP TABLE people;\r*/\\") == expected(odd)


@pytest.mark.parametrize("dialect", PARSED)
def test_other_dialects_keep_names_and_levels_as_text(odd, dialect, written):
    query = written(odd.model, dialect, table='clinic.a b]`"', title="a\nDROP TABLE people;\\")
    (parsed,) = sqlglot.parse(query, dialect)
    texts = {one.name for one in parsed.find_all(exp.Literal, exp.National)}
    assert {level.lower() for level in LEVELS} <= texts
    assert ODD in {one.name for one in parsed.find_all(exp.Column)}
    assert [(t.db.lower(), t.name) for t in parsed.find_all(exp.Table)] == [("clinic", 'a b]`"')]
    assert "\\\n" not in query


@pytest.mark.parametrize("dialect", PARSED)
@pytest.mark.parametrize("name", ["logistic", "kfre"])
def test_other_dialects_avoid_their_traps_and_mean_the_same(name, dialect, written, duckdb):
    one = case(name)
    query = written(one.model, dialect, **one.options)
    parsed = sqlglot.parse_one(query, dialect)

    assert isinstance(parsed, exp.Select)
    assert not parsed.find(exp.Least, exp.Greatest)
    assert ("LOG(" in query, "LN(" in query) == (dialect == "tsql", dialect != "tsql")
    numbers = (n for n in parsed.find_all(exp.Literal) if n.is_number)
    assert all("e" in n.name for n in numbers if not n.find_ancestor(exp.DataType))
    for test in parsed.find_all(exp.Predicate):  # SQL Server has no value for a truth
        assert isinstance(test.parent, exp.If | exp.Connector | exp.Not | exp.Paren)
        assert not isinstance(test.parent.parent, exp.Mul | exp.Add | exp.Alias)

    for cast in (one for one in parsed.find_all(exp.Cast) if type(one) is exp.Cast):
        assert cast.to.is_type(*exp.DataType.TEXT_TYPES) or not isinstance(cast.this, exp.Column)

    for node in [*parsed.find_all(exp.Collate)]:
        node.replace(node.this)
    for node in parsed.find_all(exp.Lateral):
        node.set("cross_apply", None)
    for node in [*parsed.find_all(exp.ToDouble)]:
        node.replace(exp.TryCast(this=node.this, to=exp.DataType.build("double")))
    for node in parsed.find_all(exp.DataType):
        node.set("this", exp.DataType.Type.DOUBLE if node.is_type("float") else node.this)
    ordered = f"FROM ({parsed.sql('duckdb')}) ORDER BY place"
    assert duckdb(ordered, one.people.with_row_index("place"))[1] == expected(one)


def test_ineligible_and_impossible_people_get_null(risks):
    one = case("score2")
    people = one.people.head(3).with_columns(age_years=pl.Series([39, 70, 50]))
    assert [risk is None for risk in risks(one.model, people)] == [True, True, False]
    assert risks(one.model, people.with_columns(total_cholesterol_mmol_l=200))[2] is None


def test_a_start_outside_the_follow_up_gets_null(risks):
    one = case("age-cox")
    people = NEW.head(3).with_columns(age=pl.Series([30, 55, 150]))
    found = risks(one.model, people, **one.options)
    assert (found[0], found[2]) == (None, None)
    assert found[1:2] == expected(one, people[1:2])


def test_inputs_may_come_from_other_columns_and_units(risks):
    one = case("score2")
    people = one.people.drop("sex", "age_years", "region", "total_cholesterol_mmol_l").with_columns(
        months=one.people["age_years"] * 12,
        gender=one.people["sex"].str.slice(0, 1),
        chol=one.people["total_cholesterol_mmol_l"] * 38.67,
    )
    column = {
        "age_years": "months / 12",
        "sex": 'ifelse(gender == "f", "female", "male")',
        "region": "high",
        "total_cholesterol_mg_dl": "chol",
    }
    wanted = riskwise.predict(one.model, people, horizon=10, column=column).table()["estimate"]
    assert risks(one.model, people, column=column) == pytest.approx(wanted.to_list())


def test_a_long_sum_is_within_sqlites_depth(written, sqlite):
    terms = {f"a{j}:b{k}": 0.001 for j in range(33) for k in range(33)}
    model = riskwise.equation(
        model="logistic", formula=" + ".join(terms), coefficient=terms, intercept=0
    )
    found = sqlite(
        written(model, "sqlite"), pl.DataFrame({f"{c}{k}": [1] for c in "ab" for k in range(33)})
    )[1]
    assert found == pytest.approx([1 / (1 + math.exp(-1.089))])


def test_nested_choices_stay_within_the_databases_limits(written, sqlite):
    formula = "x"
    for k in range(15):
        formula = f"ifelse(x > {14 - k}, {formula}, {-k})"
    model = riskwise.equation(
        model="logistic", formula=formula, coefficient={formula: 1}, intercept=0
    )
    found = sqlite(written(model, "sqlite"), pl.DataFrame({"x": [12.5]}))[1]
    assert found == pytest.approx([1 / (1 + math.e)])
    for choice in sqlglot.parse_one(written(model, "tsql"), "tsql").find_all(exp.Case):
        depth = 1
        while choice := choice.find_ancestor(exp.Case):
            depth += 1
        assert depth <= 10


def test_a_term_that_was_shrunk_away_needs_no_column(written, sqlite):
    one = case("lasso")
    assert sqlite(written(one.model, "sqlite", horizon=5), NEW.select("x"))[1] == expected(one)


def test_a_recalibrated_column_must_hold_risks(written, sqlite):
    people = PEOPLE.with_columns(old=1 / (1 + (-pl.col("x")).exp()))
    model = riskwise.recalibrate(people, risk="old", event="case", slope=True)
    one = Case(model, pl.DataFrame({"old": [0.0, 0.2, 1, 20]}), {})
    *found, percentage = sqlite(written(model, "sqlite"), one.people)[1]
    assert (found, percentage) == (expected(one, one.people[:3]), None)


def test_gails_age_stays_in_years_whatever_the_horizons_unit(written, sqlite):
    one = case("gail")
    query = written(one.model, "sqlite", horizon=60, time_unit="months")
    assert sqlite(query, one.people)[1] == expected(one)


def test_many_events_make_a_short_query(written, duckdb):
    one = Case(
        riskwise.fit(cohort(8000), **FITS["weibull-competing"] | {"model": "cox"}),
        NEW,
        {"horizon": 5},
    )
    query = written(one.model, "duckdb", horizon=5)
    assert len(query) < 100_000
    assert duckdb(query, NEW)[1] == expected(one)


def test_the_horizon_may_be_in_another_unit(written, sqlite):
    one = case("age-cox")
    query = written(one.model, "sqlite", horizon=60, time_unit="months")
    assert sqlite(query, NEW.with_columns(pl.col("age") * 12))[1] == expected(one)


def test_a_column_called_risk(risks):
    people = PEOPLE.rename({"x": "Risk"})
    one = Case(riskwise.fit(people, model="logistic", event="case", formula="Risk"), people, {})
    with pytest.raises(DataError, match="--name"):
        risks(one.model, people)
    assert risks(one.model, people, name="new risk") == expected(one)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("cox", {}, "Pass --horizon"),
        ("binomial", {}, "--horizon: 3 or 5"),
        ("binomial", {"horizon": 4}, "no risk within 4"),
        ("cox", {"horizon": 500}, "beyond the model's follow-up"),
        ("gail", {"horizon": 500}, "beyond the model's follow-up"),
        ("cox", {"horizon": -1}, "positive"),
        ("logistic", {"horizon": 5}, "binary outcome"),
        ("logistic", {"age": "age"}, "age scale"),
        ("logistic", {"table": "a..b"}, "must be a name"),
        ("logistic", {"dialect": "oracle"}, "not one of"),
        ("logistic", {"column": "w = x"}, "no input"),
        ("logistic", {"column": "site = 1 + z"}, "one of its levels"),
        ("logistic", {"output": "risk.txt"}, "must end in"),
    ],
)
def test_refusals_leave_an_old_file_as_it_was(name, options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (old := tmp_path / "risk.sql").write_text("old")
    with pytest.raises(DataError, match=message):
        riskwise.export(case(name).model, **{"output": "risk.sql"} | options)
    assert ([*tmp_path.iterdir()], old.read_text()) == ([old], "old")


@pytest.mark.parametrize("kind", ["aalen", "nonparametric", "segregation", "conditional-logistic"])
def test_a_kind_without_an_equation_is_refused_with_the_reason(kind, tmp_path):
    with pytest.raises(DataError, match=r"linear predictor|[Mm]atched sets"):
        riskwise.export(MODELS / "saved-2" / f"{kind}.json", output=tmp_path / "a.sql", horizon=1)


def test_the_models_file_is_never_overwritten(tmp_path, capsys):
    case("logistic").model.save(path := tmp_path / "model.sql")
    before = path.read_bytes()
    assert main(["export", str(path), "--output", str(path)]) == 2
    assert "overwrite an input" in capsys.readouterr().err
    assert path.read_bytes() == before
