"""The Word report as a journal gets it."""

import docx
import numpy as np
import polars as pl
import pytest

import riskwise
from riskwise.reports.document import Table, walk
from riskwise.reports.formats.fitting import fitted
from tests.cohorts import cohort

TIMED = {"event": "status", "time": "time", "time_unit": "years"}
PEOPLE = pl.DataFrame(cohort(900)).with_columns(
    age=pl.Series(np.random.default_rng(1).normal(60, 8, 900)),
    marker=pl.Series(np.random.default_rng(2).lognormal(size=900)),
    site=pl.int_range(900) % 12,
    sex=pl.int_range(900) % 2,
)
BOOK = pl.DataFrame(
    {
        "column": ["age", "marker", "sex", "status"],
        "label": ["Age", "Troponin", "Sex", None],
        "unit": ["years", "ng/l", None, None],
        "values": [None, None, "0 = Male; 1 = Female", "1 = Stroke; 2 = Death"],
    }
)


@pytest.fixture(scope="module")
def model():
    return riskwise.fit(PEOPLE[:450], model="cox", formula="age + marker + sex", **TIMED)


def tables(result):
    return {b.caption: b for b in walk(result.document().blocks) if isinstance(b, Table)}


def test_many_horizons_and_groups_still_make_a_short_paper(model, tmp_path):
    options = {"horizon": [1, 2, 3, 4, 5, 6, 7], "by": "site", "threshold": 0.2}
    measures = ["auc", "net_benefit"]
    riskwise.evaluate(PEOPLE[450:], risk=model, **TIMED, **options, measure=measures).report(
        tmp_path / "a.docx"
    )

    file = docx.Document(tmp_path / "a.docx")
    headings = [p for p in file.paragraphs if p.style.name == "Heading 1"]
    assert [p.text for p in headings] == [
        "Summary",
        "Methods",
        "Results",
        "References",
        "Supplement",
    ]
    before = headings[-1]._p.xpath("preceding-sibling::*")
    assert 4 <= sum(part.tag.endswith("tbl") for part in before) <= 6
    assert 2 <= sum(len(part.xpath(".//w:drawing")) for part in before) <= 5
    assert [p.text for p in file.paragraphs].count("Glossary") == 1
    assert any(p.text.startswith("Table S1.") for p in file.paragraphs)


def test_a_section_past_the_limit_moves_to_the_supplement():
    data = PEOPLE.with_columns(pl.col("sex").shuffle(k).alias(f"g{k}") for k in range(5))
    by = [f"g{k}" for k in range(5)]
    *_, results, _, supplement = (
        riskwise.evaluate(data, risk="new", **TIMED, horizon=5, by=by).document().blocks
    )

    titles = [[section.title for section in part.blocks] for part in (results, supplement)]
    assert "Groups by g0" in titles[0]
    assert "Groups by g4" in titles[1]


def test_horizons_and_groups_are_columns(model):
    later = PEOPLE[450:]
    result = riskwise.evaluate(later, risk=model, **TIMED, horizon=[1, 5], by="sex", codebook=BOOK)
    found = tables(result)

    overall = found["Performance at 1 and 5 years"]
    assert overall.header == ["", "1 year", "5 years"]
    aucs = [r.estimate for r in result.rows if r.measure == "auc" and not r.group]
    (line,) = (row for row in overall.rows if row[0] == "AUC")
    assert [cell[:5] for cell in line[1:]] == [f"{auc:.3f}" for auc in aucs]
    groups = found["Performance by Sex at 1 and 5 years"]
    assert groups.header == ["", "Male", "Female"]
    cases = later.filter(pl.col("time") <= 5, status=1)["sex"].value_counts().sort("sex")["count"]
    assert [row[1:] for row in groups.rows if row[0] == "Cases"][1] == list(map(str, cases))


def test_table_one_has_a_fitting_summary_and_the_gaps_of_each_variable():
    data = PEOPLE.with_columns(pl.when(pl.int_range(900) >= 7).then("marker").alias("marker"))
    result = riskwise.fit(data, model="cox", formula="age + marker + sex", **TIMED, codebook=BOOK)
    lines = {row[0]: row[1:] for row in tables(result)["Characteristics of participants"].rows}

    kept = data[7:]
    assert (
        lines["Age, years, mean (SD)"][0] == f"{kept['age'].mean():.1f} ({kept['age'].std():.2f})"
    )
    marker = lines["Troponin, ng/l, median (quartiles)"]
    assert (float(marker[0].split()[0]), marker[-1]) == (
        pytest.approx(kept["marker"].median(), rel=0.005),
        "7",
    )
    assert lines["Sex: Female"][0].startswith(f"{kept['sex'].sum()} (")
    assert len(lines) == 6  # with people, follow-up and time


def test_table_one_counts_grades_unless_one_is_rare():
    def lines(grade):
        result = riskwise.fit(PEOPLE.with_columns(g=grade), model="cox", formula="g", **TIMED)
        return {
            row[0].strip(): row[1] for row in tables(result)["Characteristics of participants"].rows
        }

    assert lines(pl.col("site") % 3)["2"] == "300 (33.3%)"
    assert "9" not in lines(pl.when(pl.int_range(900) == 0).then(9).otherwise(pl.col("site") % 3))


def test_who_moves_is_among_the_results_of_reclassify():
    scores = PEOPLE.with_columns((pl.col("old", "new") > 0.25).cast(int))
    paper = riskwise.reclassify(scores, old="old", new="new", **TIMED, horizon=5).document()
    (results,) = (section for section in paper.blocks if section.title == "Results")

    assert any("Pepe's table" in b.caption for b in walk(results.blocks) if isinstance(b, Table))


def test_reports_keep_the_consoles_phrases_out(model, tmp_path):
    for result in (
        riskwise.fit(PEOPLE, model="cox", formula="age", **TIMED, save=tmp_path / "m.json"),
        riskwise.recalibrate(model, PEOPLE[450:], **TIMED, horizon=5, save=tmp_path / "n.json"),
    ):
        result.report(tmp_path / "a.docx")
        text = "\n".join(p.text for p in docx.Document(tmp_path / "a.docx").paragraphs)
        assert "\nResults. " in text
        assert "is saved as" in repr(result)
        assert "is saved as" not in text
        assert all(f"\n{part}\n" in text for part in ("Methods", "References", "TRIPOD+AI"))


def test_no_column_is_narrower_than_the_longest_word_of_its_header():
    wide = Table(
        "",
        ["", "Model", *"abcdefgh"],
        [["A long label " * 4, "m", *["0.123 (0.100 to 0.150)"] * 8]],
        "",
        2,
    )
    layout = fitted(wide)

    assert sum(layout.widths) == pytest.approx(1)
    assert 170 * layout.widths[1] > 3.8 + 10.2  # mm: margins, and the word in bold DejaVu Sans
    assert [name for piece in layout.pieces for name in piece.header[2:] if name] == list(
        "abcdefgh"
    )
