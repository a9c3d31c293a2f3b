"""What a report says, and what its figures show."""

import itertools
import re

import numpy as np
import polars as pl
import pytest

import riskwise
from riskwise.reports.document import Paragraph, Slider, Table, figures_of, walk
from riskwise.reports.measure_tables import cell
from riskwise.rows import Row
from tests.cohorts import DATA, cohort

TIMED = {"event": "status", "time": "time", "horizon": 5}
# 20 people: 8 low under both with 1 case, 4 who move up with 3, 2 who move down with none, and
# 6 high under both with 4.
SMALL = pl.DataFrame(
    {
        "old": [0.1, 0.1, 0.1, 0.1, 0.5, 0.5, 0.5],
        "new": [0.1, 0.1, 0.6, 0.6, 0.1, 0.6, 0.6],
        "case": [0, 1, 0, 1, 0, 0, 1],
        "n": [7, 1, 1, 3, 2, 2, 4],
    }
)
BOTH = {"risk": ["old", "new"], "event": "case"}


def blocks(result, kind):
    return [b for b in walk(result.document().blocks) if isinstance(b, kind)]


def table(result, words):
    return next(found for found in blocks(result, Table) if words in found.caption)


def prose(result):
    return " ".join(paragraph.text for paragraph in blocks(result, Paragraph))


def names(result):
    return [figure.name for figure in figures_of(result.document())]


@pytest.fixture(scope="module")
def small():
    return riskwise.evaluate(SMALL, **BOTH, count="n", threshold=0.2)


def test_people_per_thousand(small):
    (slider,) = blocks(small, Slider)
    stop = slider.stops[slider.start]

    assert (stop.label, stop.chosen) == ("20%", True)
    # `new` misses 1 of 20, finds 7, treats 3 needlessly and spares 9: 350 - 150 / 4 = 312.5.
    assert stop.crowds[1].squares == [50, 350, 150, 450]
    assert stop.crowds[1].benefit.startswith("312.5 (")
    assert all(sum(crowd.squares) == 1000 for each in slider.stops for crowd in each.crowds)


def test_without_a_threshold_none_is_said_to_be_chosen():
    (slider,) = blocks(riskwise.evaluate(SMALL, **BOTH, count="n"), Slider)

    assert not any(stop.chosen for stop in slider.stops)
    assert "No threshold was given" in slider.note


def test_pepes_and_cooks_tables(small):
    assert table(small, "Pepe").rows[:4] == [
        ["Cases"],
        ["<20%", "1", "3", "4"],
        ["≥20%", "0", "4", "4"],
        ["All", "1", "7", "8"],
    ]
    heading, people, events, observed, old, new = table(small, "Cook's").rows[:6]
    assert (heading, people[1:], events[1:]) == (["old: <20%"], ["8", "4", "12"], ["1", "3", "4"])
    assert [cell.split()[0] for cell in observed[1:]] == ["12.5", "75.0", "33.3"]
    assert (old[1:], new[1:]) == (["10.0"] * 3, ["10.0", "60.0", "26.7"])


def test_curves_show_the_arithmetic(small):
    def line(name, label):
        (found,) = (x for x in small.plot(name).axes[0].lines if x.get_label() == label)
        return dict(found.get_xydata())

    assert line("decision-curve", "new")[0.2] == pytest.approx(312.5)
    assert line("decision-curve", "Treat everyone")[0.2] == pytest.approx(400 - 600 / 4)
    assert line("net-benefit-difference", "new − old")[0.2] == pytest.approx(312.5 - (200 - 50))
    assert line("roc", "new")[0.25] == pytest.approx(7 / 8)
    assert line("predictiveness", "new")[50] > 0.1  # half of people are at 0.1


def test_the_first_figure_has_the_four_panels(small):
    assert [panel.get_title("left") for panel in small.plot().axes] == [
        "A. ROC curve",
        "B. Calibration",
        "C. Decision curve",
        "D. Risks by outcome",
    ]


def test_flow_accounts_for_everyone():
    data = pl.DataFrame(
        {
            "time": [1.0, 2, 3, 4, 6, 7, 8, 9],
            "status": [1, 2, 0, 1, 1, 0, 2, 0],
            "risk": [0.5, 0.2, 0.3, 0.6, 0.4, 0.1, 0.2, None],
        }
    )
    rows = table(riskwise.evaluate(data, risk="risk", **TIMED), "Flow").rows

    assert [row[1] for row in rows if len(row) > 1] == ["8", "1", "7", "2", "1", "1", "3"]


def test_methods_tell_only_what_was_run(small):
    timed = riskwise.evaluate(pl.DataFrame(cohort(400)), risk=["old", "new"], **TIMED, nri=True)
    only_binary = ("DeLong", "Hosmer", "Cook and Ridker")
    only_timed = ("Aalen-Johansen", "Greenwood", "Uno", "Wolbers", "Pencina")

    for result, said, unsaid in (
        (small, only_binary[:2], only_timed),
        (timed, only_timed, only_binary),
    ):
        assert all(word in prose(result) for word in said)
        assert not any(word in prose(result) for word in unsaid)
    assert not any("NRI" in str(found.rows) for found in blocks(small, Table))
    assert table(timed, "Net reclassification").rows


def test_every_citation_has_its_reference():
    data = pl.DataFrame(cohort(600)).with_columns(site=pl.int_range(600) % 4)
    result = riskwise.evaluate(data, risk=["old", "new"], **TIMED, threshold=0.2, centre="site")
    paragraphs = blocks(result, Paragraph)
    text = " ".join(p.text for p in paragraphs if p.role == "body")
    cited = re.findall(r"((?:van )?[A-Z]\w+)(?: and \w+| et al\.)? \(?((?:19|20)\d\d)\)", text)

    assert len(cited) > 15
    for author, year in cited:
        assert any(p.text.startswith(author) and year in p.text for p in paragraphs), author
    assert {"Pooled", "A new centre"} <= {row[0] for row in table(result, "Within groups").rows}
    assert "23b" in [row[0] for row in table(result, "TRIPOD").rows]
    assert_nothing_collides(result.plot("forest"))


def test_measure_limits_the_report():
    result = riskwise.evaluate(SMALL, **BOTH, count="n", measure="auc")

    assert names(result) == ["roc"]
    assert [row[0] for row in table(result, "Performance").rows] == ["AUC"]
    assert not re.search("Calibration was|Brier|Net benefit", prose(result))


def test_scores_get_no_curve_that_needs_risks():
    result = riskwise.reclassify(SMALL, old="old", new="new", event="case", count="n")
    (slider,) = blocks(result, Slider)

    assert names(result) == ["roc", "people"]
    assert [stop.label for stop in slider.stops] == ["category 0.5", "category 0.6"]
    assert not any(crowd.benefit for stop in slider.stops for crowd in stop.crowds)
    points = next(x for x in result.plot().axes[0].lines if x.get_label() == "old").get_xydata()
    assert points[1] == pytest.approx([4 / 12, 4 / 8])


def test_adjusted_figures_stand_beside_kaplan_meiers():
    data = pl.DataFrame(cohort(1500, dependence=1.2, dropout=0.15))
    result = riskwise.evaluate(data, risk="new", **TIMED)
    risks = {r.variant: r.estimate for r in result.rows if r.measure == "observed_risk"}

    _, _, adjusted, plain = table(result, "adjustment for censoring").rows[0]
    assert adjusted.startswith(f"{100 * risks[None]:.1f} ")
    assert plain.startswith(f"{100 * risks['kaplan-meier']:.1f} ")


def test_each_horizon_has_its_own_figures():
    data = pl.DataFrame(cohort(300)).with_columns(early=pl.col("new") / 2)
    result = riskwise.evaluate(data, risk="m=early,new", **TIMED | {"horizon": [2, 5]})

    assert {"overview-2", "overview-5", "roc-2", "roc-5"} <= set(names(result))
    assert len(set(names(result))) == len(names(result))
    assert [panel.get_title("left") for panel in result.plot("roc").axes] == [
        "Horizon 2",
        "Horizon 5",
    ]


def test_a_narrow_interval_gets_more_decimals():
    row = Row(measure="brier", estimate=0.00491, lower=0.00423, upper=0.00569)

    assert cell(row) == "0.0049 (0.0042 to 0.0057)"


def assert_nothing_collides(figure):
    figure.draw_without_rendering()
    boxes = [part.get_tightbbox() for part in (*figure.axes, *figure.legends)]
    assert not any(a.padded(-1).overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(figure.bbox.padded(1).count_contains(box.corners()) == 4 for box in boxes)


def test_figures_hold_six_long_names_a_rare_outcome_and_a_constant_risk():
    rng = np.random.default_rng(0)
    risk = 0.004 * np.exp(0.6 * rng.standard_normal(8000))
    models = {f"A model with a very long name, in its version {k}": risk * k for k in range(1, 6)}
    data = pl.DataFrame({**models, "flat": np.full(8000, 0.005), "case": rng.random(8000) < risk})
    result = riskwise.evaluate(data, risk=[*models, "flat"], event="case", threshold=0.01)

    for figure in figures_of(result.document()):
        if figure.name in ("people", "overview", "calibration", "integrated", "reclassification-6"):
            assert_nothing_collides(figure.draw())
    assert result.plot("calibration").axes[0].get_xlim()[1] < 0.15


def test_a_fit_has_participants_methods_and_the_checklist():
    data = pl.read_csv(DATA / "fit_mgus2.csv")
    result = riskwise.fit(data, model="cox", formula="age + male", event="status", time="time")
    cases = data.filter(status=1)

    assert ["Cases", str(len(cases))] == table(result, "Flow").rows[3][:2]
    (mean,) = (row for row in table(result, "Characteristics").rows if row[0] == "age, mean (SD)")
    assert mean[2] == f"{cases['age'].mean():.1f} ({cases['age'].std():.1f})"
    assert all(words in prose(result) for words in ("Efron", "for each cause", "Grambsch PM"))
    assert "22" in [row[0] for row in table(result, "TRIPOD").rows]

    validated = riskwise.evaluate(data, risk=result, event="status", time="time", horizon=120)
    assert "male: 1" in [row[0] for row in table(validated, "Characteristics").rows]
