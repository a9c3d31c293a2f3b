"""The calculator in a real browser, held against `predict`."""

import os
import shutil

import numpy as np
import polars as pl
import pytest

import riskwise
from riskwise import DataError
from tests.exports.models import EVERY, NEW, PEOPLE, Case, case
from tests.models.kinds.test_kinds import MODELS

# All answers at once, as the browser's own typing would take too long for so many.
_ANSWER = """people => people.map((person) => {
    for (const box of document.querySelectorAll("[name]:is(input, select)"))
        box.value = person[box.name] ?? "";
    document.querySelector("form").dispatchEvent(new Event("input"));
    return document.getElementById("risk").dataset.figures.split(" ").filter(Boolean).map(Number);
})"""

_FRUGAL = ["--disable-gpu", "--disable-features=RenderDocument,BackForwardCache,WebUIOmniboxPopup"]


@pytest.fixture(scope="module")
def tab():
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no Chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, chromium_sandbox=os.geteuid() != 0, args=_FRUGAL
        )
        page = browser.new_page(offline=True, viewport={"width": 375, "height": 700})
        page.heard = []
        page.on("request", lambda request: page.heard.append(request.url))
        page.on("pageerror", lambda error: page.heard.append(error.message))
        page.on("console", lambda message: page.heard.append(message.text))
        yield page


@pytest.fixture
def opened(tab, tmp_path):
    def open_(model, **options):
        riskwise.export(model, output=tmp_path / "risk.html", **options)
        tab.goto((tmp_path / "risk.html").as_uri())
        return tab

    tab.heard.clear()
    yield open_
    assert set(tab.heard) <= {(tmp_path / "risk.html").as_uri()}  # no error, and nothing loaded


def figures(page, people):
    rows = people.select(pl.all().cast(str).replace({"No": "0", "Yes": "1"})).to_dicts()
    return np.array(page.evaluate(_ANSWER, rows))


def wanted(table, tolerance=1e-4):
    names = [
        k for k in ("estimate", "lower", "upper") if k in table and table[k].is_not_null().all()
    ]
    return pytest.approx(table.select(names).to_numpy(), abs=tolerance)


@pytest.mark.parametrize("name", EVERY)
def test_the_risk_and_its_limits_are_those_of_predict(name, opened):
    one = case(name)
    page, people = opened(one.model, **one.options), one.people.head(4)
    assert figures(page, people) == wanted(one.predicted(people))
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_a_span_without_events_has_room_above_zero(opened):
    late = PEOPLE.with_columns(pl.col("time") + 1)
    model = riskwise.fit(late, model="cox", event="status", time="time", formula="x")
    one = Case(model, NEW.head(3), {"horizon": 1})
    found = figures(opened(model, horizon=1), one.people)
    assert found == wanted(one.predicted())
    assert (found[:, 0] == 0).all()
    assert (found[:, 2] > 0.001).all()


def test_the_limits_in_small_strata_with_many_ties(opened):
    people = PEOPLE.with_columns((pl.col("time") * 3).ceil() / 3, ward=np.arange(400) % 10)
    model = riskwise.fit(
        people, model="cox", event="status", time="time", formula="x + strata(ward)"
    )
    one = Case(model, people.head(10), {"horizon": 7})
    assert figures(opened(model, **one.options), one.people) == wanted(one.predicted(), 5e-6)


def test_a_registry_model_has_the_limits_of_its_coefficients(opened):
    bands = {"from_age": [40, 50, 60], "to_age": [50, 60, 80]}
    model = riskwise.registry(
        coefficients={"term": ["x", "z"], "estimate": [0.4, -0.3]},
        covariance={"term": ["x", "z"], "x": [0.01, 0.002], "z": [0.002, 0.04]},
        incidence=bands | {"rate": [0.002, 0.004, 0.01]},
        mortality=bands | {"rate": [0.003, 0.006, 0.02]},
        reference=PEOPLE.select("x", "z"),
    )
    one = Case(model, NEW.head(4).with_columns(age="entry"), {"horizon": 10, "age": "age"})
    assert figures(opened(model, **one.options), one.people) == wanted(one.predicted())


@pytest.mark.parametrize("name", ["fine-gray", "weighted", "weibull-competing", "binomial"])
def test_the_risk_over_time(name, opened):
    one, person = case(name), NEW.head(1)
    page = opened(one.model, **one.options)
    figures(page, person)
    rows = page.eval_on_selector_all(
        "#times tr", "rows => rows.map((r) => [...r.cells].map((c) => c.textContent))"
    )
    times = [3, 5] if name == "binomial" else [k / 2 for k in range(1, 11)]
    table = one.predicted(person, horizon=times).select("horizon", "estimate", "lower", "upper")
    assert rows == [[f"{t:g}", f"{r:.1%}", f"{a:.1%} to {b:.1%}"] for t, r, a, b in table.rows()]
    assert page.locator("#curve .band").count() == page.locator("#curve .line").count() == 1


def test_a_clinician_uses_it_by_keyboard(opened):
    codebook = {
        "column": ["size", "z"],
        "label": ["Tumour size", "Treated"],
        "unit": ["mm", ""],
        "values": ["", "0 = Never; 1 = Ever"],
    }
    model = riskwise.fit(PEOPLE, model="logistic", event="case", formula="log(size) + z")
    words = {"title": "Relapse score", "population": "Adults", "outcome": "Relapse"}
    page = opened(model, codebook=codebook, **words)
    result, size = page.locator(".result"), page.get_by_label("Tumour size (mm)")
    assert all(text in page.inner_text("header") for text in words.values())
    assert "2 more answers" in result.inner_text()

    for key in ("Tab", *"20,5", "Tab", "e"):
        assert "%" not in result.inner_text()
        page.keyboard.press(key)
    risk = riskwise.predict(model, {"size": [20.5], "z": [1]}).rows[0].estimate
    assert page.inner_text("#risk") == f"{risk:.1%}"
    assert page.locator("#people use").count() == 100
    assert page.locator("#people .event").count() == round(100 * risk)
    assert "extrapolated" not in result.inner_text()

    notes = {
        "1,250": "1.250 or 1250",
        "1.2.3": "a number",
        "12 mm": "a number",
        "0": "log(Tumour size)",
    }
    for text, note in notes.items():
        size.fill(text)
        assert "%" not in result.inner_text()
        assert note in page.inner_text("#q0-note")
    size.fill("900")
    assert "extrapolated" in result.inner_text()
    assert "made on values from" in page.inner_text("#q0-note")

    page.emulate_media(media="print")
    shown = [page.is_visible(part) for part in ("#risk", "#people", "#q0", "#caution", "#print")]
    page.emulate_media(media="screen")
    assert shown == [True, True, True, True, False]
    page.get_by_role("button", name="Clear").click()
    page.locator("#details").wait_for(state="hidden")


def test_a_published_equation_takes_other_units_and_refuses_the_ineligible(opened):
    one = case("score2")
    page, person = opened(one.model), one.people.head(1)
    assert "There is no interval" in page.inner_text("footer")
    page.get_by_label("Unit of Total cholesterol").select_option(index=1)
    in_mg = person.with_columns(pl.col("total_cholesterol_mmol_l") * 38.67)
    assert figures(page, in_mg) == wanted(one.predicted(person))
    assert not figures(page, person).size  # no cholesterol is 5 mg/dL
    assert not figures(page, in_mg.with_columns(age_years=70)).size
    assert "only for people with 40 ≤ Age < 70" in page.inner_text("form")


def test_users_words_stay_text(opened):
    name, level = '</script><img src="x">', "<b>&amp;\"'</select>"
    people = PEOPLE.with_columns(pl.col("site").replace("East", level)).rename({"x": name})
    model = riskwise.fit(people, model="logistic", event="case", formula=f"`{name}` + site")
    page = opened(model, title=name, population="{{ 1 + 1 }}<!--")
    assert page.title() == page.inner_text("h1") == page.inner_text("label[for=q0]") == name
    assert level in page.locator("option").all_inner_texts()
    assert "{{ 1 + 1 }}<!--" in page.inner_text("header")
    assert figures(page, people.head(8)) == wanted(riskwise.predict(model, people.head(8)).table())
    policy = page.get_attribute("meta[http-equiv]", "content")
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy


@pytest.mark.parametrize("flag", ["table", "dialect", "name", "column"])
def test_the_flags_of_a_query_are_refused(flag, tmp_path):
    with pytest.raises(DataError, match=f"--{flag} does not apply to a calculator"):
        riskwise.export(
            MODELS / "saved" / "logistic.json", output=tmp_path / "a.html", **{flag: "sqlite"}
        )
