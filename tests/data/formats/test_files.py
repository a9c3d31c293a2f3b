import csv
import datetime
import gzip
import io
import random
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pyreadstat
import pytest
import xlsxwriter

from riskwise.data import limits
from riskwise.data.formats import sources
from riskwise.data.formats.header import Wanted
from riskwise.data.specs import FileSpec
from riskwise.data.table import read_batches, read_table
from riskwise.errors import DataError

CLEAN = "id,risk,größe\na,0.25,1500\nb,0.5,-2\nc,0.125,3\n"
GERMAN = "id;risk;größe\na;0,25;1.500,0\nb;0,5;-2\nc;0,125;3\n"
SAME = {
    "clean": CLEAN.encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "gzip": gzip.compress(CLEAN.encode()),
    "no last line end": CLEAN.strip().encode(),
    "decimal commas": GERMAN.encode(),
    "sep line": f"sep=;\n{GERMAN}".encode(),
    "title": f"Risk, by size\n\n{CLEAN}".encode(),
    "empty lines": CLEAN.replace("\nb", "\n\n  \n# checked\nb").encode(),
    "bare separators": f"{CLEAN},,\n,,\n".encode(),
    "closing separator": CLEAN.replace("\n", ",\n").encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "capitals": CLEAN.replace("risk", "RISK").encode(),
    "decomposed accent": CLEAN.replace("ö", "o\u0308").encode(),
    "quoted line break": CLEAN.replace("b,", '"b,\n""x""",').encode(),
    "quote in a comment": CLEAN.replace("\nb", '\n# seen, "twice\nb').encode(),
    "comments as wide as the table": f"#ID,Risk,Größe\n#TEXT,NUMBER,NUMBER\n{CLEAN}".encode(),
    "header as a comment": "# risk,größe\n0.25,1500\n0.5,-2\n0.125,3\n".encode(),
    "single spaces": CLEAN.replace(",", " ").replace("b", '"b, c"').encode(),
    "aligned by spaces": CLEAN.replace(",", "   ").replace("\n", "\n ").encode(),
    "row names": CLEAN.removeprefix("id,").replace(",", "\t").encode(),
    "quoted row names": '"risk","größe"\n"1",0.25,1500\n"2",0.5,-2\n"3",0.125,3\n'.encode(),
    "row names and spaces": '"risk" "größe"\n"1" 0.25 1500\n"2" 0.5 -2\n"3" 0.125 3\n'.encode(),
    "inch mark": CLEAN.replace("b,", '5" b,').encode(),
    "minus sign": CLEAN.replace("-", "−").encode(),
    "percent": "id,risk,größe\na,25%,1 500\nb,50 %,-2\nc,12.5%,3\n".encode(),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data [1].csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 64)


@pytest.mark.parametrize("form", SAME)
def test_every_form_reads_as_the_clean_file(saved, form):
    table = read_table(saved(SAME[form]), ["risk", "größe"])
    assert table.risks("risk").tolist() == [0.25, 0.5, 0.125]
    assert table.numbers("größe").tolist() == [1500, -2, 3]
    assert table.row_numbers.tolist() == [1, 2, 3]


def test_short_utf8_is_not_taken_for_windows_1252(saved):
    path = saved("term,estimate\nrisk,0.012\na,−0.25\nb,1.125\n")
    assert read_table(path, ["estimate"]).numbers("estimate")[1] == -0.25


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert len(read_table("-", ["risk"])) == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("x,y\n", "no rows"),
        ("x,x\n1,2\n", "2 columns are named 'x'"),
        ("xx,y\n1,2\n", "Did you mean 'xx'"),
        ("n,x,y\na,1,2\nSmith, 3,1,2\n", "row 2 has 4 cells"),
        ("n,x,y\na,1,2\n1,2\nb,1,2\n", "row 2 has 2 cells"),
        ('n,x\na,1\n"b,2\nc,3\n', "row 2 has a quotation mark"),
        ("n,x\n1,0,25\n2,0,5\n", "row 1 has 3 cells"),
        ("n\tx\na\t1\t2\na\t3\t4\n", "row 1 has 3 cells"),
        ("n,x\na,1\nTotal,1\n", "row 2 is labelled 'Total'"),
        ("x,y\n1,1\n2,1\n<18,1\n", "row 3: '<18' is not a number"),
        ("x,y\n1,1\ninf,1\n", "row 2: inf is not a finite"),
        ("x,y\n5%,1\n0.3,1\n", "row 2: '0.3' has no % sign"),
        ('x,y\n"1,234",1\n', "row 1: '1,234' .* --decimal"),
        ("x;y\n1.234;0,5\n", "row 1: '1.234' .* --decimal"),
        ("x;y\n0,5;1\n0,7;1\n0.5;1\n", "row 3: '0.5' is not a number"),
        (b"\x1f\x8b\x08 cut short", "Cannot read"),
    ],
)
def test_a_doubtful_file_is_refused(saved, content, message):
    with pytest.raises(DataError, match=message):
        read_table(saved(content), ["x"]).numbers("x")


@pytest.mark.parametrize(
    ("content", "options", "value"),
    [
        ("x;y\n1.234;1\n", {"decimal": ","}, 1234),
        ("x;y\n1.234;1\n", {"decimal": "."}, 1.234),
        ("x;y\n1.234;0.5\n", {}, 1.234),
        ("x;y\n1,234;1\n", {}, 1.234),
        ('x,y\n"1,234",1\n', {"decimal": "."}, 1234),
    ],
)
def test_the_decimal_mark_is_settled_by_the_flag_or_the_file(saved, content, options, value):
    assert read_table(saved(content), ["x"], FileSpec.of(options)).numbers("x")[0] == value


def test_a_row_of_empty_cells_keeps_its_number(saved):
    table = read_table(saved("x,y\n1,1\n,\nNA,1\n.,1\n5,1\n"), ["x"])
    assert table.gaps("x").tolist() == [False, True, True, True, False]


@pytest.mark.usefixtures("small_blocks")
def test_what_comes_late_in_a_file_is_seen(saved):
    rows = "x,grade,site\n" + "1,1,Bonn\n" * 100 + 'n/a?,4a,"Köln,\nNord"\n'
    table = read_table(saved(rows.encode("cp1252")), ["x", "grade", "site"])
    assert table.categories("site").levels == ("Bonn", "Köln,\nNord")
    assert table.categories("grade").levels == ("1", "4a")
    for read in (table.numbers, table.categories):
        with pytest.raises(DataError, match="row 101: 'n/a"):
            read("x")


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_batches_are_the_table_in_order(tmp_path, kind):
    frame = pl.DataFrame({"note": ['a,\n"b"'] * 105, "x": np.arange(105.0)})
    getattr(frame, f"write_{kind}")(path := tmp_path / f"data [1].{kind}")
    batches = list(read_batches(path, ["x"], keep_all=True, rows=25))
    assert [len(batch) for batch in batches] == [25, 25, 25, 30]
    assert all((batch.numbers("x") + 1 == batch.row_numbers).all() for batch in batches)
    assert batches[-1].frame["note"][-1] == 'a,\n"b"'


def test_identifiers_are_taken_letter_for_letter(saved):
    path = saved("id,y\n1.1,0\n1.10,0\n12345678901234567,0\n12345678901234568,0\n1.1,0\n")
    assert read_table(path, ["id"], identifiers=["id"]).groups("id").tolist() == [0, 1, 2, 3, 0]


def test_unpacked_size_is_limited(saved, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1000)
    with pytest.raises(DataError, match="limit"):
        read_table(saved(gzip.compress(b"x\n" + b"1\n" * 1000), "x.csv.gz"), ["x"])


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index + 2, 1, row)
    return path


def test_a_workbook_keeps_digits_dates_and_late_words(tmp_path):
    rows = [["Title"], [], ["x", "day", "late"], ["NA", datetime.date(1970, 1, 11), 1]]
    rows += [[1.2345678912345e-7, None, 1]] * 1200 + [[1, None, "<18"]]
    path = workbook(tmp_path / "book.xlsx", notes=[["Read me"]], data=rows)
    table = read_table(path, ["x", "day", "late"])
    assert table.numbers("x")[1] == 1.2345678912345e-7
    assert table.columns["day"].values[0] == 10
    with pytest.raises(DataError, match="row 1202: '<18'"):
        table.numbers("late")


def test_a_workbooks_percentages_are_not_divided_twice(tmp_path):
    rows = [["formatted", "typed", "marked"], [0.125, 12.5, "0.5%"], [None, 0.5, "0.2%"]]
    table = read_table(workbook(tmp_path / "book.xlsx", data=rows), rows[0])
    with pytest.raises(DataError, match="Leave out --percent"):
        table.risks("formatted", percent=True)
    assert table.risks("formatted")[0] == 0.125
    assert table.take(np.array([1, 0])).risks("typed", percent=True).tolist() == [0.005, 0.125]
    assert table.risks("marked", percent=True).tolist() == [0.005, 0.002]
    assert read_table({"x": [0.5]}, ["x"]).risks("x", percent=True) == 0.005


def test_text_in_a_workbook_has_no_known_locale(tmp_path, caplog):
    path = workbook(tmp_path / "book.xlsx", data=[["Body Mass", "empty"], ["2.867"], ["950"]])
    with pytest.raises(DataError, match="--decimal"):
        read_table(path, ["body_mass"])
    assert (
        read_table(path, ["body_mass"], FileSpec.of({"decimal": ","})).numbers("body_mass")[0]
        == 2867
    )
    assert not caplog.records


def test_two_suitable_sheets_need_a_choice(tmp_path):
    path = workbook(tmp_path / "book.xlsx", men=[["x"], [1]], women=[["x"], [2]])
    with pytest.raises(DataError, match="--sheet"):
        read_table(path, ["x"])
    assert read_table(path, ["x"], FileSpec.of({"sheet": "Women"})).numbers("x").tolist() == [2]


@pytest.mark.parametrize("kind", ["dta", "sav"])
def test_labels_and_dates_of_stata_and_spss(tmp_path, kind):
    frame = pl.DataFrame({"race": [2.0, 1.0], "day": [datetime.date(1970, 1, 11)] * 2})
    labels = {"race": {1: "white", 2: "black"}}
    path = tmp_path / f"data.{kind}"
    getattr(pyreadstat, f"write_{kind}")(frame, path, variable_value_labels=labels)
    table = read_table(path, ["race", "day"])
    assert table.categories("race").levels == ("white", "black")
    assert table.columns["day"].values.tolist() == [10, 10]


def test_a_stata_float_still_reaches_its_threshold(tmp_path):
    import pandas as pd

    pd.DataFrame({"risk": np.float32([0.7])}).to_stata(tmp_path / "data.dta")
    assert read_table(tmp_path / "data.dta", ["risk"]).risks("risk")[0] == 0.7


def test_sas7bdat(saved):
    packed = (Path(__file__).parent / "data" / "iris.sas7bdat.gz").read_bytes()
    table = read_table(saved(gzip.decompress(packed), "iris.sas7bdat"), ["sepal_length"])
    assert table.numbers("sepal_length").sum() == pytest.approx(876.5)  # R: sum(iris[, 1])


@pytest.mark.parametrize("suffix", ["xlsx", "dta", "sav", "sas7bdat", "xpt", "parquet", "gz"])
def test_a_damaged_file_is_refused(saved, suffix):
    with pytest.raises(DataError, match="Cannot read"):
        read_table(saved("x,y\n1,2\n", f"data.{suffix}"), ["x"])


@pytest.mark.parametrize("kind", ["xpt", "sav", "dta", "parquet", "gz", "sas7bdat", "xlsx"])
def test_a_file_cut_short_is_refused(tmp_path, kind):
    frame, path = pl.DataFrame({"x": np.arange(300) ** 0.5, "s": "abc"}), tmp_path / f"data.{kind}"
    iris = (Path(__file__).parent / "data" / "iris.sas7bdat.gz").read_bytes()
    {
        "xpt": lambda: pyreadstat.write_xport(frame, path),
        "sav": lambda: pyreadstat.write_sav(frame, path),
        "dta": lambda: pyreadstat.write_dta(frame, path, variable_value_labels={"x": {1: "one"}}),
        "parquet": lambda: frame.write_parquet(path),
        "gz": lambda: path.write_bytes(gzip.compress(frame.write_csv().encode())),
        "sas7bdat": lambda: path.write_bytes(gzip.decompress(iris)),
        "xlsx": lambda: frame.write_excel(path),
    }[kind]()
    whole = path.read_bytes()
    assert len(read_table(path, [])) in (150, 300)
    for lost in (11, 80, 160, 880, 1001):  # 880 bytes of a transport file are whole rows
        path.write_bytes(whole[:-lost])
        with pytest.raises(DataError, match="Cannot read"):
            read_table(path, [])


def test_a_transport_file_with_no_count_of_rows_must_end_on_one(tmp_path):
    path, frame = tmp_path / "data.xpt", pl.DataFrame({"x": np.arange(300) / 7, "s": "abc"})
    pyreadstat.write_xport(frame, path, file_format_version=5)
    assert len(read_table(path, ["x"])) == 300
    path.write_bytes(path.read_bytes()[:-160])
    with pytest.raises(DataError, match="cut short"):
        read_table(path, ["x"])


def test_labels_of_variables_and_of_text_codes_are_passed_on(tmp_path):
    pyreadstat.write_sav(
        pl.DataFrame({"site": ["1", "2"], "age": [50.0, 60.0]}),
        path := tmp_path / "data.sav",
        column_labels={"age": "Age at entry"},
        variable_value_labels={"site": {"1": "Colon", "2": "Rectum"}},
    )
    opened = sources.open_source(path, Wanted(("site", "age")))
    assert opened.text_labels == {"site": {"1": "Colon", "2": "Rectum"}}
    assert opened.variable_labels == {"age": "Age at entry"}


@pytest.mark.parametrize("error", ["#SPILL!", "#CALC!", "#NAME?", "#DIV/0!", "#N/A", "#BUSY!"])
def test_an_error_cell_is_a_gap_and_the_word_none_is_not(tmp_path, error):
    book = openpyxl.Workbook()
    for row in [["x", "drug", "unused"], [1, "None", 1], [error, "Aspirin", error], [3, "None", 1]]:
        book.active.append(row)
    book.active["A3"].data_type = book.active["C3"].data_type = "e"
    book.save(tmp_path / "book.xlsx")
    table = read_table(tmp_path / "book.xlsx", ["x", "drug"])
    assert table.gaps("x").tolist() == [False, True, False]
    assert not table.gaps("drug").any()


@pytest.mark.parametrize("cell", ["XFD1048576", "CQ1048576", "XFD6000"])
def test_a_stray_cell_is_named_and_a_stray_format_is_harmless(tmp_path, cell):
    for name, value in [("format", None), ("cell", "x")]:
        with xlsxwriter.Workbook(tmp_path / f"{name}.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_column(0, 0, ["x", 1, 2])
            sheet.write(cell, value, book.add_format({"bold": True}))
    assert len(read_table(tmp_path / "format.xlsx", ["x"])) == 2
    with pytest.raises(DataError, match=f"column {cell.rstrip('0123456789')} and row"):
        read_table(tmp_path / "cell.xlsx", ["x"])


def test_half_converted_dates_are_refused_where_in_use(tmp_path):
    rows = [["swapped", "sound", "x"], ["13/04/2020", "13/04/2020", 1]]
    rows += [[datetime.date(2020, 3, 4), datetime.date(2020, 3, 24), 1]]
    path = workbook(tmp_path / "book.xlsx", data=rows)
    assert len(read_table(path, ["sound", "x"], keep_all=True)) == 2
    with pytest.raises(DataError, match=r"'swapped' .* swapped day and month"):
        read_table(path, ["swapped"])


def test_whole_numbers_of_a_workbook_stay_whole(tmp_path):
    path = workbook(tmp_path / "book.xlsx", data=[["id", "code", "x"], [7, 1, 0.5], [8, "2b", 1]])
    kept = read_table(path, ["x"], keep_all=True).frame
    assert kept.write_csv() == "id,code,x\n7,1,0.5\n8,2b,1.0\n"


@pytest.mark.parametrize("seed", range(40))
def test_cells_come_back_as_written_wherever_the_blocks_end(saved, monkeypatch, seed):
    draw = random.Random(seed)
    parts = ["a", "1", "é", ",", ";", "\t", "x y", *['"', "\n", "\n# "] * (seed % 2)]
    rows = [[str(n), *("".join(draw.choices(parts, k=2)) for _ in "xy")] for n in range(60)]
    style = {"delimiter": draw.choice(",;\t|"), "lineterminator": draw.choice(["\n", "\r\n"])}
    csv.writer(text := io.StringIO(), **style).writerows([["id", "x", "y"], *rows])
    monkeypatch.setattr(sources, "BLOCK_BYTES", draw.choice([2**20, 300]))
    content = text.getvalue().encode("utf-8-sig")
    opened = sources.open_source(saved(content), Wanted(("id", "x", "y")))
    assert list(map(list, pl.concat(opened.frames).rows())) == rows
