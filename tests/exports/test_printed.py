"""A reader with only the printed page gets the model's risks."""

import math
import re
from collections import defaultdict

import docx
import numpy as np
import polars as pl
import pytest
from scipy.integrate import quad

import riskwise
from riskwise.models.prediction import as_model
from riskwise.reports.document import Paragraph, Table
from riskwise.reports.manuscript.equation import printed
from tests.exports.models import EVERY, FITS, PEOPLE, case
from tests.models.kinds.test_kinds import MODELS

FUNCTIONS = {"ln": math.log, "exp": math.exp, "ifelse": lambda test, a, b: a if test else b}
SIGNS = {
    "−": "-",
    "×": "*",
    "^": "**",
    "≤": "<=",
    "≥": ">=",
    "≠": "!=",
    " = ": " == ",
    "[": "(",
    "]": ")",
}


def number(text):
    return float(text.replace("−", "-"))


class Reader:
    """Follows the printed words, and knows nothing of riskwise."""

    def __init__(self, blocks):
        self.words = " ".join(block.text for block in blocks if isinstance(block, Paragraph))
        self.tables = {block.caption: block for block in blocks if isinstance(block, Table)}

    def meet(self, person):
        self.values = {k: {"No": 0, "Yes": 1}.get(v, v) for k, v in person.items()}
        self.defined = {}
        for symbol, meaning, example in self.tables["The equation's symbols"].rows:
            if not example:
                self.defined[symbol] = meaning
            elif self.values.get(symbol) is None:
                unknown = re.search(r"(\S+) if not known", meaning)[1]
                self.values[symbol] = unknown if unknown.isalpha() else number(unknown)

    def has(self, condition):
        name, _, level = condition.partition(" = ")
        value = self.values[name]
        return value == (level if isinstance(value, str) else number(level))

    def value(self, text):
        for symbol in sorted(self.defined, key=len, reverse=True):
            pattern = rf"(?<!\w){re.escape(symbol)}(?![\w'])"
            text = re.sub(pattern, lambda found: f"({self.value(self.defined[found[0]])})", text)
        text = re.sub(r"\[(\w+ = \w+)\]", lambda found: str(self.has(found[1])), text)
        for sign, python in SIGNS.items():
            text = text.replace(sign, python)
        return eval(text, FUNCTIONS | self.values)

    def rows(self, caption, **wanted):
        """Those under headings that hold for this person, by what else their headings say."""
        found, rest = defaultdict(list), ()
        for row in self.tables[caption].rows:
            if len(row) == 1:
                parts = re.split("[;,] ", row[0])
                rest = tuple(p for p in parts if " = " not in p and not p.startswith("Imputation"))
                holds = all(self.has(part) for part in parts if " = " in part)
                others = [p for p in parts if p.startswith("Imputation") and p != self.imputation]
                rest = rest if holds and not others else None
            elif rest is not None:
                found[rest].append(row)
        return found

    def etas(self):
        return {
            key: sum(number(b) * (self.value(term) - number(centre)) for term, centre, b in rows)
            for key, rows in self.rows("The equation's coefficients").items()
        }

    def risk(self, person, time, start=0):
        self.meet(person)
        each = []
        for name in set(re.findall(r"Imputation \d+", str(self.tables))) or [""]:
            self.imputation = name
            each.append(self.of_one_fit(time, start))
        risk = each[0]
        if scale := re.search(r"averaged on the scale (.*?\))\.", self.words):
            risk = self.back(scale[1], np.mean([self.onto(scale[1], one) for one in each]))
        if scale := re.search(r"recalibrated: (.*) becomes shift \+ slope", self.words):
            for at, shift, slope in (r for own in self.rows("Recalibration").values() for r in own):
                if at == "Any" or number(at) == time:
                    moved = number(shift) + number(slope) * self.onto(scale[1], risk)
                    risk = self.back(scale[1], moved)
        return risk

    def onto(self, scale, risk):
        return self.value(scale.replace("risk", repr(float(risk))))

    def back(self, scale, value):
        from scipy.optimize import brentq

        return brentq(lambda risk: self.onto(scale, risk) - value, 1e-12, 1 - 1e-12)

    def of_one_fit(self, time, start):
        etas = self.etas()
        if "Baseline rates per year" in self.tables:
            return self.in_turn(self.bands(etas, start, start + time))
        relative = np.exp(list(etas.values()))
        if "Weibull baseline" in self.tables:
            scale, shape = np.array(
                [[*map(number, r[1:])] for r in self.rows("Weibull baseline")[()]]
            ).T

            def density(t):
                hazards = relative * (t / scale) ** shape
                passed = hazards - relative * (start / scale) ** shape
                return math.exp(-passed.sum()) * hazards[0] * shape[0] / t

            return quad(density, start, start + time)[0]
        if "Steps of the baseline hazard" in self.tables:
            rows = np.array(
                [[*map(number, r)] for r in self.rows("Steps of the baseline hazard")[()]]
            )
            steps = rows[(start < rows[:, 0]) & (rows[:, 0] <= start + time), 1:] * relative
            return self.in_turn(zip(steps[:, 0], steps.sum(axis=1), strict=True))
        formula = re.search(r"The risk is (.*?η\)\))", self.words)[1]
        if table := self.tables.get("Cumulative baseline hazard"):
            place = next(k for k, text in enumerate(table.header) if f" {time} " in text)
            (row,) = (
                r for r in table.rows if r[0] == "Everyone" or all(map(self.has, r[0].split(", ")))
            )
            formula = formula.replace("H", row[place])
        (eta,) = (value for key, value in etas.items() if not key or f" {time} " in key[0])
        return self.value(formula.replace("η", f"({eta})"))

    def bands(self, etas, start, end):
        for ages, rate, mortality in self.rows("Baseline rates per year")[()]:
            low, high = map(number, ages.split(" to "))
            eta = next(v for (key,), v in etas.items() if low < number(key.split()[-1]))
            if (years := min(end, high) - max(start, low)) > 0:
                own = years * number(rate) * math.exp(eta)
                yield own, own + years * number(mortality)

    def in_turn(self, steps):
        risk, survival = 0, 1
        for a, b in steps:
            risk += survival * (a / b) * (1 - math.exp(-b))
            survival *= math.exp(-b)
        return risk


@pytest.mark.parametrize("name", EVERY)
def test_risks_follow_from_the_printed_text_alone(name):
    one = case(name)
    time, age, people = one.options.get("horizon"), one.options.get("age"), one.people.head(8)
    people = people.with_columns(pl.col(age).ceil()) if age else people  # the table has whole years
    reader = Reader(printed(as_model(one.model), [2, time] if time else []))
    found = [reader.risk(person, time, person.get(age, 0)) for person in people.to_dicts()]
    assert found == pytest.approx(one.predicted(people)["estimate"].to_list(), abs=1e-4)

    symbols = reader.tables["The equation's symbols"].rows
    person = {k: v if v[0].isalpha() else number(v) for k, _, v in symbols if v}
    start = re.search(r"from the age of (\d+)", reader.words)
    quoted = re.search(rf"([\d.]+)%{f' within {time} ' if time else ''}", reader.words)[1]
    worked = reader.risk(person, time, int(start[1]) if start else 0)
    assert 100 * worked == pytest.approx(float(quoted), abs=0.015)


def test_risks_follow_from_the_word_report_alone(tmp_path):
    name = "competing"
    riskwise.fit(PEOPLE, report=tmp_path / "paper.docx", **FITS[name])
    blocks = []
    for part in docx.Document(tmp_path / "paper.docx").iter_inner_content():
        if isinstance(part, docx.table.Table):
            header, *rows = ([c.text for c in row.cells] for row in part.rows)
            rows = [row[:1] if len(set(row)) == 1 else row for row in rows]
            blocks.append(Table(blocks[-1].text.partition(". ")[2].rstrip("."), header, rows))
        else:
            blocks.append(Paragraph(part.text))

    one, reader = case(name), Reader(blocks)
    found = [reader.risk(person, one.options.get("horizon")) for person in one.people.to_dicts()]
    assert found == pytest.approx(one.predicted()["estimate"].to_list(), abs=1e-4)


@pytest.mark.parametrize("path", sorted(MODELS.glob("saved*/*.json")), ids=lambda path: path.stem)
def test_every_saved_model_is_printed_or_has_no_equation(path):
    model = as_model(path)
    assert bool(printed(model, [1])) == (model.equation() is not None and not model.no_risks)


def test_without_horizons_it_chooses_round_ones():
    header = Reader(printed(case("fine-gray").model)).tables["Cumulative baseline hazard"].header
    assert header[1:] == ["H at 5 years", "H at 10 years"]


def test_a_horizon_beyond_the_follow_up_has_no_baseline():
    reader = Reader(printed(case("fine-gray").model, [5, 500]))
    assert reader.tables["Cumulative baseline hazard"].rows[0][2] == "–"
    assert "within 500" not in reader.words


def test_the_example_is_a_possible_person():
    people = PEOPLE.with_columns(
        dose=(2.5 * PEOPLE["x"]).exp(), rare=(PEOPLE["size"] > 45).cast(int)
    )
    model = riskwise.fit(people, **FITS["logistic"] | {"formula": "log(dose) + rare"}).model
    (_, _, dose), (_, _, rare) = Reader(printed(model)).tables["The equation's symbols"].rows
    assert (number(dose), rare) == (float(f"{people['dose'].mean():.1g}"), "0")


def test_a_whole_panel_is_not_printed():
    terms = {f"p{k}": 0.01 for k in range(501)}
    made = riskwise.equation(
        model="logistic", formula=" + ".join(terms), coefficient=terms, intercept=0
    )
    (only,) = printed(made.model)
    assert "501 terms are too many" in only.text


def test_terms_that_were_shrunk_away_are_left_out():
    reader = Reader(printed(case("lasso").model, [5]))
    assert [row[0] for row in reader.tables["The equation's coefficients"].rows] == ["x"]
    assert "size" not in reader.words


def test_a_model_without_predictors_or_without_an_equation():
    model = riskwise.fit(PEOPLE, **FITS["logistic"] | {"formula": "1"}).model
    assert f"the risk is {100 * PEOPLE['case'].mean():.4g}%" in Reader(printed(model)).words
    assert printed(as_model(MODELS / "saved-2" / "aalen.json"), [1]) == []
