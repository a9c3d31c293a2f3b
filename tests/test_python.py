"""What a user of Python gets beyond the flags."""

import contextvars
import doctest
import inspect
import pydoc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

import riskwise
from riskwise import DataError
from riskwise.cli.main import COMMANDS, main
from riskwise.commands.keywords import as_keywords
from tests.cohorts import cohort

EXAMPLES = Path(__file__).parent.parent / "examples"
PEOPLE = pd.DataFrame(cohort(400)).assign(case=lambda d: 1 * (d.status == 1), half=[0, 1] * 200)
TIMED = {"event": "status", "time": "time"}


@pytest.fixture(scope="module")
def both():
    options = {"threshold": [0.2, 0.4], "by": "half"}
    return riskwise.evaluate(PEOPLE, risk=["old", "new"], event="case", **options)


@pytest.fixture(scope="module")
def fitted():
    return riskwise.fit(PEOPLE, model="cox", formula="new + half", **TIMED)


def test_get_gives_the_main_row_unless_asked(both):
    auc = {name: roc_auc_score(PEOPLE.case, PEOPLE[name]) for name in ("old", "new")}
    odd = PEOPLE[PEOPLE.half == 1]

    assert both.get("auc", model="new").estimate == pytest.approx(auc["new"])
    assert both.get("auc", versus="old").estimate == pytest.approx(auc["new"] - auc["old"])
    assert both.get("auc", model="new", group=1).estimate == pytest.approx(
        roc_auc_score(odd.case, odd.new)
    )
    assert both.get("high_risk", model="old", threshold="40%").estimate == pytest.approx(
        np.mean(PEOPLE.old >= 0.4)
    )


@pytest.mark.parametrize(
    ("measure", "keys", "message"),
    [
        ("ppv", {}, r"4 rows match.* model \('old', 'new'\); threshold \(0.2, 0.4\)"),
        ("aucc", {}, "Try: auc"),
        ("auc", {"model": "newer"}, "No auc has model='newer'. Try: 'old', 'new'"),
        ("auc", {"modle": "new"}, "'modle' is no key"),
    ],
)
def test_get_says_what_would_help(both, measure, keys, message):
    with pytest.raises(DataError, match=message):
        both.get(measure, **keys)


def test_a_wide_table_has_a_column_for_each_model(both, fitted):
    wide = both.table(wide=True)
    line = wide[(wide.measure == "auc") & wide.group.isna()].squeeze()

    assert line["new"] == pytest.approx(roc_auc_score(PEOPLE.case, PEOPLE.new))
    assert line["new - old"] == pytest.approx(line["new"] - line["old"])
    assert line["old_lower"] < line["old"] < line["old_upper"]
    terms = fitted.table(wide=True)
    assert list(terms.hazard_ratio) == pytest.approx(list(np.exp(terms.coefficient)))


def figures(result):
    return [figure for row in result.rows for figure in (row.estimate, row.se)]


@pytest.mark.parametrize("form", [np.asarray, list, pd.Series])
def test_arrays_give_what_columns_do(form, tmp_path):
    data = PEOPLE.assign(w=1 + PEOPLE.half)
    names = {"risk": "new", "score": "old", "weight": "w", **TIMED}
    arrays = {option: form(data[name].to_numpy()) for option, name in names.items()}
    same = {"horizon": 5, "measure": ["auc", "oe_ratio"]}
    expected = figures(riskwise.evaluate(data, **names, **same))
    data.assign(risk=0.5).to_csv(tmp_path / "a.csv")

    assert figures(riskwise.evaluate(**arrays, **same)) == expected
    some = names | {"risk": arrays["risk"], "time": arrays["time"]}
    for table in (data, tmp_path / "a.csv"):
        assert figures(riskwise.evaluate(table, **some, **same)) == pytest.approx(expected)


def test_series_give_a_pandas_table():
    result = riskwise.evaluate(risk=PEOPLE.new.to_numpy(), event=PEOPLE.case, measure="auc")
    assert isinstance(result.table(), pd.DataFrame)


def test_several_arrays_keep_their_names():
    def models(risk):
        return riskwise.evaluate(risk=risk, event=PEOPLE.case, measure="auc").study.parts[0].models

    assert models([PEOPLE.old, PEOPLE.new]) == ("old", "new")
    assert models({"a": PEOPLE.old.to_numpy(), "b": list(PEOPLE.new)}) == ("a", "b")
    assert models([PEOPLE.old.to_numpy(), PEOPLE.new.to_numpy()]) == ("risk 1", "risk 2")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"risk": PEOPLE.new[1:], "event": PEOPLE.case}, "differ in length"),
        ({"data": PEOPLE, "risk": PEOPLE.new[1:], "event": "case"}, "400 rows, but .* 399"),
        ({"data": PEOPLE[1:], "risk": PEOPLE.new, "event": "case"}, "399 rows, but .* 400"),
        ({"risk": PEOPLE.new.sort_values(), "event": PEOPLE.case}, "different orders"),
        ({"data": PEOPLE, "risk": PEOPLE.new.sort_values(), "event": "case"}, "different orders"),
        ({"risk": PEOPLE[["old", "new"]].to_numpy(), "event": PEOPLE.case}, "predict_proba"),
        ({"risk": "new", "event": "case"}, "Give a table"),
    ],
)
def test_arrays_that_do_not_line_up_are_refused(options, message):
    with pytest.raises(DataError, match=message):
        riskwise.evaluate(**options)


def test_risks_come_as_an_array_in_the_inputs_order(fitted):
    people = PEOPLE[:5].assign(new=[0.9, 0.1, np.nan, 0.5, 0.3], half=0)
    prediction = fitted.predict(people, horizon=[2, 5])

    assert prediction.risk.shape == (5, 2)
    assert list(np.argsort(prediction.risk[:, 1])) == [1, 4, 3, 0, 2]
    assert np.isnan(prediction.risk[2]).all()
    assert list(prediction.table(wide=True).risk_5_upper) == pytest.approx(
        prediction.upper[:, 1], nan_ok=True
    )
    for person in ({"new": 0.5, "half": 0}, people.iloc[3]):
        assert fitted.model.predict(person, horizon=5).risk == pytest.approx(
            [prediction.risk[3, 1]]
        )
    everyone = fitted.predict(PEOPLE, horizon=[2, 5])
    judged = riskwise.evaluate(PEOPLE, risk=everyone, **TIMED, horizon=[2, 5], measure="mean_risk")
    assert judged.get("mean_risk", horizon=5).estimate == pytest.approx(everyone.risk[:, 1].mean())


def test_a_number_stands_for_age_and_until(tmp_path):
    aged = PEOPLE.assign(start=40 + 9 * PEOPLE.old, end=lambda d: d.start + d.time)
    model = riskwise.fit(aged, model="cox", formula="new", event="case", entry="start", time="end")
    people = PEOPLE[["new"]][:3]
    expected = model.predict(people.assign(a=45, b=49.5), age="a", until="b").risk

    assert list(model.predict(people, age=45, until=49.5, output=tmp_path / "a.csv").risk) == list(
        expected
    )
    assert list(pd.read_csv(tmp_path / "a.csv"))[:2] == ["new", "risk"]


def test_a_figure_shows_itself_or_goes_on_given_axes(both):
    assert both.plot("roc")._repr_png_()[0].startswith(b"\x89PNG")
    own = Figure()
    first, *others = own.subplots(1, 3)

    assert both.plot("roc", ax=first) is own
    both.plot("calibration", ax=others)
    assert [panel.get_xlabel() for panel in own.axes] == [
        "False-positive rate",
        *["Predicted risk"] * 2,
    ]
    with pytest.raises(DataError, match=r"has 2 panels, and `ax` has 1.* roc"):
        both.plot("calibration", ax=first)


def test_an_error_names_the_keyword_in_python_and_the_flag_in_a_shell(capsys):
    def refused():
        with pytest.raises(DataError, match=r"^`time_unit` needs `time`"):
            riskwise.evaluate(PEOPLE, risk="new", event="case", time_unit="days")
        main(["evaluate", "a.csv", "--risk", "new", "--event", "case", "--time-unit", "days"])

    contextvars.Context().run(refused)  # without conftest.py's setting
    assert "--time-unit needs --time" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("Pass --percent or --horizon 5.", "Pass `percent=True` or `horizon=5`."),
        ("Use --clock entry, or --by with it", "Use `clock='entry'`, or `by` with it"),
        ("--threshold 20% and --sheet 'a b'", "`threshold='20%'` and `sheet='a b'`"),
        ("A model's column '--time' isn't --time", "A model's column '--time' isn't `time`"),
    ],
)
def test_flags_become_keywords(flags, keywords):
    assert as_keywords(flags) == keywords


@pytest.mark.parametrize("function", COMMANDS, ids=lambda function: function.__name__)
def test_help_explains_each_keyword_and_gives_an_example(function):
    text = pydoc.plain(pydoc.render_doc(function))

    assert all(f"    {name} : " in text for name in inspect.signature(function).parameters)
    assert "Annotated" not in text
    assert ">>> " in text


def test_the_examples_in_the_help_run(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    names = {"riskwise": riskwise, "risks": PEOPLE.new, "outcomes": PEOPLE.case}
    for function in (riskwise.fit, riskwise.load, *(f for f in COMMANDS if f is not riskwise.demo)):
        for example in doctest.DocTestParser().get_examples(inspect.getdoc(function)):
            exec(example.source, names)
    assert names["prediction"].risk.shape == (686,)


def test_jupyter_completes_a_keyword():
    from IPython.core.completer import IPCompleter, provisionalcompleter

    completer, line = IPCompleter(namespace={"riskwise": riskwise}), "riskwise.evaluate(d, time_u"
    with provisionalcompleter():
        assert "time_unit=" in [one.text for one in completer.completions(line, len(line))]
