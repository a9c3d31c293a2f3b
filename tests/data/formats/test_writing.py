import datetime

import openpyxl
import polars as pl
import pytest

import riskwise
from riskwise.data.formats.writing import write_table
from riskwise.data.table import read_table
from riskwise.errors import DataError

TEXTS = ["=1+1", "@sum", "-1+cmd", "-1.5", "007", "{=A1}"]
FRAME = pl.DataFrame({"=name": TEXTS, "x": [-0.1, 1 / 3, None, 1.0, 2.0, 3.0]})


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet", "xlsx"])
def test_pieces_make_one_file(tmp_path, suffix):
    path = tmp_path / f"out.{suffix}"
    write_table(iter([FRAME[:2], FRAME[2:]]), path)
    numbers = read_table(path, ["x"]).numbers("x")
    assert numbers == pytest.approx(FRAME["x"].to_numpy(), nan_ok=True, rel=1e-15)
    assert list(tmp_path.iterdir()) == [path]


def test_text_in_csv_is_never_a_formula(tmp_path):
    write_table([FRAME], tmp_path / "out.csv")
    cells = [line.split(",")[0] for line in (tmp_path / "out.csv").read_text().splitlines()]
    assert cells == ["'=name", "'=1+1", "'@sum", "'-1+cmd", "-1.5", "007", "{=A1}"]


def test_text_in_a_workbook_is_never_a_formula(tmp_path):
    write_table([FRAME], tmp_path / "out.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert [cell.value for cell in cells] == ["=name", *TEXTS]
    assert "f" not in {cell.data_type for cell in cells}


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_a_failure_leaves_the_old_file_whole(tmp_path, suffix):
    def frames():
        yield FRAME
        raise DataError("a bad row")

    path = tmp_path / f"out.{suffix}"
    path.write_text("before")
    with pytest.raises(DataError, match="a bad row"):
        write_table(frames(), path)
    assert path.read_text() == "before"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("cells", "written"),
    [
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["1", "1.0"], ["1", "1.0"]),
        (["007", "12"], ["007", "12"]),
        (["1E5", "2"], ["1E5", "2"]),
        ([10**17 + 1, 10**17 + 2], ["100000000000000001", "100000000000000002"]),
        (["-1.5", "NA"], [-1.5, "NA"]),
        ([3, None], [3, None]),
        (["<r><t>a</t></r>", "<r>&"], ["<r><t>a</t></r>", "<r>&"]),
        ([datetime.date(1899, 1, 2), datetime.date(1950, 1, 2)], ["1899-01-02", "1950-01-02"]),
    ],
)
def test_a_workbook_holds_numbers_only_where_nothing_is_lost(tmp_path, cells, written):
    frame = pl.DataFrame({"id": cells, "x": 0.5})
    write_table([frame[:1], frame[1:]], tmp_path / "out.xlsx")
    column = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert [cell.value for cell in column[1:]] == written


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet", "xlsx"])
def test_columns_pass_through_predict_as_they_were(tmp_path, suffix):
    model = riskwise.fit(
        {"x": [1, 2, 3, 4] * 10, "y": [0, 1, 0, 1, 1] * 8}, model="logistic", formula="x", event="y"
    )
    people = {"id": ["1.1", "1.10"], "card": ["1" * 18, "1" * 17 + "2"], "zip": ["007", "7"]}
    pl.DataFrame(people | {"x": [1, 2]}).write_csv(tmp_path / "in.csv")
    riskwise.predict(model, tmp_path / "in.csv", output=tmp_path / f"out.{suffix}")
    kept = read_table(tmp_path / f"out.{suffix}", ["x"], keep_all=True).frame
    assert kept.select(*people).to_dict(as_series=False) == people
