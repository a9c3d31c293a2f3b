"""Nomograms and points charts, read as a clinician would: from the written file alone."""

import csv
import itertools
import re
from collections import defaultdict
from xml.etree import ElementTree

import docx
import numpy as np
import polars as pl
import pytest
from pytest import approx  # noqa: PT013
from scipy.interpolate import PchipInterpolator

import riskwise
from riskwise import DataError
from riskwise.reports.exports import nomogram
from tests.exports.models import PEOPLE, case

CHARTED = [
    *("logistic", "binomial", "cox", "competing", "weighted", "fine-gray", "weibull-competing"),
    *("age-cox", "age-competing", "lasso", "imputed-logistic", "imputed-competing"),
    *("recalibrated-logistic", "recalibrated-competing"),
]
PUBLISHED = {
    "score2": {
        "age_years": (40, 69),
        "systolic_bp_mmhg": (100, 180),
        "total_cholesterol_mmol_l": (3, 8),
        "hdl_cholesterol_mmol_l": (1, 2),
        "sex": ["female", "male"],
        "region": ["low", "very_high"],
        "current_smoker": ["No", "Yes"],
    },
    "kfre": {
        "age_years": (20, 90),
        "egfr_ml_min_1_73m2": (5, 59),
        "urine_acr_mg_g": (1, 3000),
        "sex": ["female", "male"],
        "region": ["north_america", "elsewhere"],
    },
}
LOGISTIC = {"model": "logistic", "event": "case"}


def setting(name, size=300):
    """A model, its flags, and people all over the chart, many of them on round values."""
    model, _, options = case(name)
    rng, columns = np.random.default_rng(1), {}
    ranges = PUBLISHED.get(name) or {"x": (-2, 2), "size": (5, 60)}
    if name not in PUBLISHED:
        ranges |= {"z": [0, 1], "site": ["North", "south", "East"], "smoker": ["No", "Yes"]}
        ranges |= {"age": [55, 60]}
    for column, values in ranges.items():
        if isinstance(values, list):
            columns[column] = rng.choice(values, size)
        else:
            anywhere = (values[0] + np.ptp(values) * rng.beta(0.5, 0.5, size)).round(3)
            columns[column] = np.where(rng.random(size) < 0.3, anywhere.round(), anywhere)
    own = riskwise.load(model) if name in PUBLISHED else model
    stated = [
        "{} = {} to {}".format(column, *values)
        for column, values in ranges.items()
        if isinstance(values, tuple) and column in own.columns and name != "lasso"
    ]
    names = {one.label: column for column, one in own.inputs.each.items()}
    return (
        model,
        options | {"range": stated},
        pl.DataFrame(columns),
        names | {"Age at the start": "age"},
    )


def predicted(model, people, options):
    return riskwise.predict(
        model, people, **{k: v for k, v in options.items() if k != "range"}
    ).risk


def is_in(value, text):
    found = re.fullmatch(r"(?:from )?(>?)(-?[\d.]+) to (<?)(-?[\d.]+)", text)
    if isinstance(value, str):
        return value in text.split(" or ")
    if not found:
        return value == float(text)
    low, high = float(found[2]), float(found[4])
    return (value > low if found[1] else value >= low) and (
        value < high if found[3] else value <= high
    )


class Person:
    def __init__(self, values, names):
        self.values, self.names = values, names

    def column(self, title):
        label = title if title in self.names else title.rpartition(", ")[0] or title
        return self.names.get(label, label)

    def __getitem__(self, title):
        return self.values[self.column(title)]

    def meets(self, conditions):
        pairs = (part.split(": ") for part in conditions.split("; ") if ": " in part)
        return all(is_in(self[title], text) for title, text in pairs)


def in_brackets(title):
    return title.partition(" (")[2].removesuffix(")")


def written(model, path, **options):
    riskwise.export(model, output=path, **options)
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def scored(chart, person, within=""):
    """The risk, and the least and most that the chart says that the model's can be."""
    own = [row for row in chart if row["part"] != "note" and person.meets(row["chart"])]
    lines = [
        row
        for row in own
        if row["part"] == "points"
        and person.meets(row["given"])
        and is_in(person[row["item"]], row["value"])
    ]
    totals = {
        key: sum(int(row[key]) for row in lines) for key in ("points", "points_b") if lines[0][key]
    }
    (row,) = (
        row
        for row in own
        if row["part"] == "risk"
        and within in row["item"]
        and all(is_in(total, row[key]) for key, total in totals.items())
        and person.meets(in_brackets(row["item"]))
    )
    return [float(row[key]) for key in ("risk", "least", "most")]


def stated_bound(chart):
    return (
        float(re.search(r"at most ([\d.]+) percentage", " ".join(r["item"] for r in chart))[1])
        / 100
    )


@pytest.mark.parametrize("name", [*CHARTED, *PUBLISHED])
def test_the_models_risk_is_within_the_charts_bounds(name, tmp_path):
    model, options, people, names = setting(name, 120)
    chart = written(model, tmp_path / "points.csv", **options)
    found = np.array([scored(chart, Person(one, names)) for one in people.iter_rows(named=True)])
    (risk, least, most), truth = found.T, predicted(model, people, options)
    assert ((least <= truth) & (truth <= most)).all()
    assert np.abs(risk - truth).max() <= stated_bound(chart) < 0.35
    assert np.abs(risk - truth).mean() < 0.02


def test_the_bound_is_nearly_reached_and_shrinks_with_more_points(tmp_path):
    model = riskwise.fit(PEOPLE, formula="x + site", **LOGISTIC)
    grid = itertools.product(np.linspace(-2, 2, 401), ["North", "south", "East"])
    people = pl.DataFrame(list(grid), ["x", "site"], orient="row")
    coarse, fine = (
        written(model, tmp_path / "p.csv", range="x = -2 to 2", points=points) for points in (5, 50)
    )
    risks = [scored(coarse, Person(one, {}))[0] for one in people.iter_rows(named=True)]
    worst = np.abs(risks - model.predict(people).risk).max()
    assert 0.6 * stated_bound(coarse) < worst <= stated_bound(coarse)
    assert stated_bound(fine) < stated_bound(coarse) / 2


def test_a_step_and_a_spike_have_bands_of_their_own(tmp_path):
    people = PEOPLE.with_columns(pl.col("x").round(1))
    model = riskwise.fit(people, formula="I(x > 0.55) + I(x == -0.3)", **LOGISTIC)
    chart = written(model, tmp_path / "p.csv", range="x = -20 to 30")
    bands = [row["value"] for row in chart if row["part"] == "points"]
    assert bands == ["from -20 to <-0.3", "-0.3", "from >-0.3 to 0.55", "from >0.55 to 30"]


def test_whole_numbers_have_whole_bands_and_a_logarithm_stays_defined(tmp_path):
    people = PEOPLE.with_columns(nodes=pl.col("size").round() - 3, dose=pl.col("size") ** 2 / 99)
    model = riskwise.fit(people, formula="nodes + log(dose) + z", **LOGISTIC)
    bands = defaultdict(list)
    for row in written(model, tmp_path / "p.csv"):
        bands[row["item"]].append(row["value"])
    assert bands["z"] == ["0", "1"]
    assert not re.search("[<.]", "".join(bands["nodes"]))
    assert 0 < float(re.search(r"[\d.]+", bands["dose"][0])[0]) < people["dose"].min()


def test_horizons_share_the_points_and_word_has_the_same_chart(tmp_path):
    model, _, people, _ = setting("fine-gray", 20)
    chart = written(model, tmp_path / "p.csv", horizon=[5, 2])
    for horizon in (2, 5):
        each = [scored(chart, Person(one, {}), f"{horizon} years") for one in people.to_dicts()]
        truth, (_, least, most) = predicted(model, people, {"horizon": horizon}), np.array(each).T
        assert ((least <= truth) & (truth <= most)).all()
    riskwise.export(model, output=tmp_path / "p.docx", horizon=[5, 2])
    points, *risks = docx.Document(tmp_path / "p.docx").tables
    cells = [row.cells[1].text for row in points.rows]
    assert list(filter(str.isdigit, cells)) == [r["points"] for r in chart if r["part"] == "points"]
    shown = [float(row.cells[1].text[:-1]) / 100 for table in risks for row in table.rows[1:]]
    assert shown == approx([float(row["risk"]) for row in chart if row["part"] == "risk"])


def test_an_age_banded_equation_has_a_total_for_each_side_of_fifty(tmp_path):
    model, people, _ = case("gail")
    person = people.head(1).with_columns(age_years=45, race=pl.lit("white"))
    known = riskwise.load(model).inputs.each
    values = [
        f"{k} = {v}" for k, v in person.row(0, named=True).items() if k in known and v is not None
    ]
    chart = written(model, tmp_path / "p.csv", horizon=10, range=values)
    (row,) = (row for row in chart if row["part"] == "risk")
    truth = riskwise.predict(model, person, horizon=10, age="age_years").risk[0]
    assert row["points_b"]
    assert float(row["least"]) <= truth <= float(row["most"]) < truth + 0.002


class Drawing:
    """An SVG's labels and lines, in their order."""

    def __init__(self, path):
        self.rulers, heading = [], ""
        groups = ElementTree.parse(path).iterfind(".//{*}g[@id]")
        named = ((re.fullmatch(r"([a-z-]+)-(\d+)", group.get("id")), group) for group in groups)
        for _, role, group in sorted((int(m[2]), m[1], group) for m, group in named if m):
            texts = group.findall("{*}text")
            text = " ".join(one.text for one in texts)
            if role == "heading":
                heading = text
            elif role == "name":
                self.rulers.append((heading, text, marks := defaultdict(list)))
            elif role in ("mark", "total-a", "total-b", "risk"):
                marks[role].append((text, float(texts[0].get("x", "nan"))))
            elif role in ("frame", "contour"):
                numbers = re.findall(r"[\d.]+", group.find("{*}path").get("d"))
                marks[role].append(np.array(numbers, float).reshape(-1, 2))

    def moved_to_marks(self, person, columns):
        """Each of these numbers goes to the nearest that is marked wherever it has to be read."""
        marked, total = defaultdict(lambda: defaultdict(set)), None
        for heading, name, marks in self.rulers:
            total = name if name.startswith("Points") else total
            column = person.column(name.partition(" (")[0])
            if column in columns and person.meets(heading) and person.meets(in_brackets(name)):
                ends = (end for text, _ in marks["mark"] for end in text.split(" to "))
                marked[column][total] |= {float(end) for end in ends if end[0] not in "<>"}
        for column, each in marked.items():
            value = person.values[column]
            person.values[column] = min(
                set.intersection(*each.values()), key=lambda x: abs(x - value)
            )
        return person

    def risk(self, person):
        own = [(name, marks) for heading, name, marks in self.rulers if person.meets(heading)]
        totals, used = [], set()
        for name, marks in own:
            title = name.partition(" (")[0]
            if title.startswith("Points"):
                points, used = ticks(marks["mark"]), set()
                totals.append(0)
            elif title == "Total points":
                x = np.interp(totals[0], *ticks(marks["mark"]))
            elif not person.meets(in_brackets(name)):
                continue
            elif marks["frame"]:
                return on_plane(marks, totals)
            elif title.startswith("Risk"):
                risks, places = ticks(marks["mark"])
                return curve(places, odds(risks / 100), x)
            elif title not in used and (place := along(marks["mark"], person[title])):
                totals[-1] += np.interp(place, points[1], points[0])
                used.add(title)
        raise AssertionError("no scale of risk applies")


def odds(risk):
    return np.log(risk / (1 - risk))


def ticks(marks):
    return np.array(sorted((float(text.strip("<>%")), x) for text, x in marks)).T


def curve(x, y, at):
    """A smooth line through the marks, as an eye follows; NaN beyond them."""
    return PchipInterpolator(np.sort(x), y[np.argsort(x)], extrapolate=False)(at)


def along(marks, value):
    closed = (mark for mark in marks if not re.fullmatch(r"[<>][-\d.]+", mark[0]))
    return next((x for text, x in closed if is_in(value, text)), None)


def on_plane(marks, totals):
    (left, top), (right, bottom) = marks["frame"][0].min(axis=0), marks["frame"][0].max(axis=0)
    a, b = (
        total / ticks(marks[key])[0][-1]
        for total, key in zip(totals, ("total-a", "total-b"), strict=True)
    )
    x, y, crossings = left + a * (right - left), bottom - b * (bottom - top), []
    for (text, *_), line in zip(marks["risk"], marks["contour"], strict=True):
        if line[:, 1].min() <= y <= line[:, 1].max():
            own = line[np.argsort(line[:, 1])]
            crossings.append((np.interp(y, own[:, 1], own[:, 0]), odds(float(text[:-1]) / 100)))
    return curve(*np.array(crossings).T, x) if crossings[1:] else np.nan


@pytest.mark.parametrize("name", [*CHARTED, *PUBLISHED])
def test_a_nomogram_reads_as_predict(name, tmp_path):
    model, options, people, names = setting(name, 60)
    if name == "score2":  # which has lines at some ages
        people = people.with_columns((pl.col("age_years") / 10).floor() * 10)
    riskwise.export(model, output=tmp_path / "n.svg", **options)
    drawing = Drawing(tmp_path / "n.svg")
    numbers = [
        k
        for k, kind in people.schema.items()
        if kind.is_float() and (k, name) != ("age_years", "score2")
    ]
    people = [drawing.moved_to_marks(Person(one, names), numbers) for one in people.to_dicts()]
    truth = predicted(model, pl.DataFrame([one.values for one in people]), options)
    read = 1 / (1 + np.exp(-np.array(list(map(drawing.risk, people)))))
    on_scale = ~np.isnan(read)
    assert on_scale.mean() > 0.5
    assert read[on_scale] == approx(truth[on_scale], abs=0.003)


def test_names_stay_text_and_no_labels_overlap(tmp_path, monkeypatch):
    levels = [
        "=1+1",
        "$a_b$ <b>",
        "A level with a name that is far too long for one line",
        "W" * 14,
    ]
    people = PEOPLE.with_columns(kind=np.resize(levels, 400))
    book = {"column": ["x"], "label": ["@SUM of a marker, costing $1 or $2, in the first week"]}
    model = riskwise.fit(
        people, formula="rcs(x, 5) * z + kind + log(size)", codebook=book, **LOGISTIC
    )
    cells = [cell for row in written(model, tmp_path / "p.csv") for cell in row.values()]
    assert "'=1+1" in cells
    assert not any(cell.startswith(("=", "@")) for cell in cells)

    figures, render = [], nomogram.rendered
    monkeypatch.setattr(nomogram, "rendered", lambda f, kind: figures.append(f) or render(f, kind))
    riskwise.export(model, output=tmp_path / "n.svg")
    riskwise.export(case("weighted").model, output=tmp_path / "n.pdf", horizon=5)
    assert "$a_b$ <b>" in "".join(ElementTree.parse(tmp_path / "n.svg").getroot().itertext())
    for figure in figures:
        boxes = [text.get_window_extent() for text in figure.axes[0].texts]
        assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
        assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_an_exact_model_is_charted_as_a_default_one_would_be(tmp_path):
    options = {"model": "cox", "event": "died", "time": "time", "formula": "x + z"}
    exact, usual = (
        written(riskwise.fit(PEOPLE, exact=exact, **options), tmp_path / "p.csv", horizon=5)
        for exact in (True, False)
    )
    assert [row for row in exact if row["part"] == "points"] == [
        row for row in usual if row["part"] == "points"
    ]
    assert stated_bound(exact) == approx(stated_bound(usual), abs=0.011)


@pytest.mark.parametrize(
    ("fitted", "options", "message"),
    [
        ({"formula": "x * size * entry"}, {}, "three numbers at once"),
        ({"formula": "1"}, {}, "no points"),
        ({"formula": "log(size)"}, {"range": "size = 0 to 9"}, "undefined for some values"),
        ({"formula": "x"}, {"range": "x = 2 to 1"}, "from low to high"),
        ({"formula": "x"}, {"range": "y = 1 to 2"}, "no input"),
        ({"formula": "site"}, {"range": "site = West"}, "takes 'East'"),
        ({"formula": "x"}, {"points": 0}, "must be from 3"),
        ({"model": "cox", "event": "three"}, {"horizon": 5}, "3 linear predictors"),
        (
            {"model": "cox", "formula": "x + strata(ward)"},
            {"horizon": [1, 2, 3, 4]},
            "so many risks",
        ),
    ],
)
def test_what_cannot_be_charted_is_refused(fitted, options, message, tmp_path):
    people = PEOPLE.with_columns(three=pl.col("status") + (pl.col("status") == 2) * pl.col("z"))
    timed = {"time": "time", "formula": "x"} if "model" in fitted else {}
    model = riskwise.fit(people.with_columns(ward=np.arange(400) % 10), **LOGISTIC | timed | fitted)
    with pytest.raises(DataError, match=message):
        riskwise.export(model, output=tmp_path / "p.csv", **options)
    assert not list(tmp_path.iterdir())


def test_only_a_chart_takes_several_horizons(tmp_path):
    with pytest.raises(DataError, match="for one --horizon"):
        riskwise.export(case("cox").model, output=tmp_path / "q.sql", horizon=[2, 5])
