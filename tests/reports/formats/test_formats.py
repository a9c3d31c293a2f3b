"""What holds in every format: text stays text, and the report says how to repeat it."""

import base64
import hashlib
import re
import zipfile
from html.parser import HTMLParser
from xml.etree import ElementTree

import docx
import openpyxl
import polars as pl
import pytest
from PIL import Image

import riskwise
from riskwise.errors import DataError
from riskwise.reports.document import Document, Paragraph, Table
from riskwise.reports.formats import excel
from riskwise.reports.formats.export import write_report
from riskwise.reports.text import spans
from tests.cohorts import DATA, cohort

NAMES = ["=1+1<script>", "$a_{$ \\b\x07", "_x`y `z` w"]
SHOWN = [name.replace("\x07", "\\x07") for name in NAMES]
PIMA = {"risk": ["clinical", "glucose"], "event": "diabetes", "measure": "brier"}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)


def word_texts(path):
    file = docx.Document(path)
    cells = [cell.text for table in file.tables for row in table.rows for cell in row.cells]
    return [*(paragraph.text for paragraph in file.paragraphs), *cells]


def excel_cells(path):
    sheets = openpyxl.load_workbook(path)
    return [cell for sheet in sheets for row in sheet.iter_rows() for cell in row]


def texts_of(path):
    if path.suffix == ".xlsx":
        return [cell.value for cell in excel_cells(path) if isinstance(cell.value, str)]
    return word_texts(path) if path.suffix == ".docx" else Page(path).texts


@pytest.fixture(scope="module")
def oddly_named():
    data = cohort(300)
    columns = dict(zip(NAMES, (data["old"], data["new"], data["new"] / 2), strict=True))
    frame = pl.DataFrame({**columns, "case": data["case"]})
    return riskwise.evaluate(frame, risk=NAMES, event="case", measure="auc")


@pytest.mark.parametrize("suffix", [".html", ".docx", ".xlsx"])
def test_odd_names_stay_text(oddly_named, tmp_path, suffix):
    path = tmp_path / f"report{suffix}"
    oddly_named.report(path)

    texts = texts_of(path)
    assert set(SHOWN) <= set(texts)
    assert any("came from Python" in text for text in texts)
    if suffix == ".html":
        assert [tag for tag, _ in Page(path).tags].count("script") == 1  # the slider's
    if suffix == ".xlsx":
        assert not any(cell.data_type == "f" for cell in excel_cells(path))


def test_odd_names_stay_text_in_figures_and_notebooks(oddly_named, tmp_path):
    oddly_named.report(tmp_path / "report.html")
    (image,) = [attrs["src"] for tag, attrs in Page(tmp_path / "report.html").tags if tag == "img"]
    drawing = ElementTree.fromstring(base64.b64decode(image.partition(",")[2]))

    assert set(SHOWN) <= {text.lstrip("\u200b") for text in drawing.itertext()}
    assert "=1+1&lt;script&gt;" in oddly_named._repr_html_()
    assert "<script" not in oddly_named._repr_html_()
    assert "\x07" not in repr(oddly_named)


@pytest.mark.parametrize("name", [*SHOWN, "a`b", "`a`", "a b", "f(x)"])
def test_a_name_in_backticks_is_one_piece_of_code(name):
    assert list(spans(f"So `{name}` beats `old`.")) == [
        ("So ", False),
        (name, True),
        (" beats ", False),
        ("old", True),
        (".", False),
    ]


def test_text_that_looks_like_the_workbooks_own_markup_is_escaped(tmp_path):
    content = excel.workbook(Document("", [Paragraph("<r>&<b></r>")]), pl.DataFrame())
    (tmp_path / "a.xlsx").write_bytes(content)

    assert "\u200b<r>&<b></r>" in texts_of(tmp_path / "a.xlsx")


@pytest.mark.parametrize("suffix", [".html", ".docx", ".xlsx"])
def test_a_report_ends_with_command_version_seed_and_checksum(tmp_path, monkeypatch, suffix):
    monkeypatch.chdir(tmp_path)
    source, path = DATA / "eval_pima.csv", tmp_path / f"report{suffix}"
    riskwise.evaluate(source, **PIMA, seed=7, report=path)

    text = "\n".join(texts_of(path))
    assert f"riskwise {riskwise.__version__}, seed 7" in text
    assert "riskwise evaluate eval_pima.csv --risk clinical --risk glucose" in text
    assert f"{hashlib.sha256(source.read_bytes()).hexdigest()}  eval_pima.csv" in text
    assert str(DATA) not in text
    assert str(tmp_path) not in text


def test_a_model_file_is_summed_and_its_folder_kept_private(tmp_path):
    model, people = tmp_path / "model.json", DATA / "fit_birthwt.csv"
    reports = tmp_path / "fit.html", tmp_path / "evaluate.html"
    riskwise.fit(
        people, model="logistic", formula="lwt", event="low", save=model, report=reports[0]
    )
    riskwise.evaluate(people, risk=f"mine={model}", event="low", measure="brier", report=reports[1])

    assert hashlib.sha256(model.read_bytes()).hexdigest() in reports[1].read_text("utf-8")
    assert not any(str(tmp_path) in report.read_text("utf-8") for report in reports)


def test_excel_holds_the_estimates_as_numbers(tmp_path):
    result = riskwise.evaluate(DATA / "eval_pima.csv", **PIMA, report=tmp_path / "a.xlsx")

    header, *rows = openpyxl.load_workbook(tmp_path / "a.xlsx")["Estimates"].values
    column = [row[header.index("estimate")] for row in rows]
    assert column == pytest.approx(result.table()["estimate"].to_list(), rel=1e-14)


def test_no_persons_prediction_enters_a_workbook(tmp_path):
    frame = pl.DataFrame({"measure": ["risk", "n"], "row": [1, None], "estimate": [0.123456, 9.0]})
    write_report(lambda: Document("Risks", []), lambda: frame, None, tmp_path / "a.xlsx")

    assert list(openpyxl.load_workbook(tmp_path / "a.xlsx")["Estimates"].values) == [
        ("measure", "estimate"),
        ("n", 9),
    ]


def test_word_continues_a_table_too_wide_for_the_page(tmp_path):
    header = ["", *(f"{k},000,000" for k in range(100, 112))]
    table = Table("Wide", header, [["Heading"], ["Row", *header[1:]]])
    write_report(lambda: Document("", [table]), pl.DataFrame, None, tmp_path / "a.docx")

    (whole,) = docx.Document(tmp_path / "a.docx").tables
    lines = [[cell.text for cell in row.cells] for row in whole.rows]
    assert [text for line in lines[2::3] for text in line[1:]] == header[1:]
    assert [line[1:] for line in lines[::3]] == [line[1:] for line in lines[2::3]]
    assert [line[0] for line in lines[2::3]] == ["Row"] * 3
    with zipfile.ZipFile(tmp_path / "a.docx") as file:
        assert not any("media" in name for name in file.namelist())


def test_figures_are_written_at_a_journals_width(oddly_named, tmp_path):
    oddly_named.save_figures(tmp_path / "figures")

    assert {path.name for path in (tmp_path / "figures").iterdir()} == {
        "roc.svg",
        "roc.pdf",
        "roc.png",
    }
    with Image.open(tmp_path / "figures" / "roc.png") as image:
        assert image.width == 3.5 * 300
        assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)
    assert re.search(rb"/MediaBox \[ 0 0 252 ", (tmp_path / "figures" / "roc.pdf").read_bytes())


def test_a_report_neither_overwrites_its_input_nor_guesses_a_format(tmp_path):
    source = tmp_path / "cohort.xlsx"
    pl.read_csv(DATA / "eval_pima.csv").write_excel(source)
    result, before = riskwise.evaluate(source, **PIMA), source.read_bytes()

    with pytest.raises(DataError, match="overwrite an input"):
        result.report(source)
    with pytest.raises(DataError, match="must end in"):
        result.report(tmp_path / "report.pdf")
    assert source.read_bytes() == before
    assert list(tmp_path.iterdir()) == [source]
