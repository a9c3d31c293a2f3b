"""Each table is read as text, whole and in small blocks, and as a workbook."""

import polars as pl
import pytest
import xlsxwriter

from riskwise.data.formats import sources
from riskwise.data.formats.header import Wanted
from riskwise.errors import DataError

IDS = [f"P{number},{number},1" for number in range(30)]
ARMS = [f"{arm},1,1" for arm in ["PR", "CR"] * 15]


@pytest.fixture(params=["text", "blocks", "workbook"])
def read(request, tmp_path, monkeypatch):
    def count_and_notes(lines, columns=("x", "y")):
        lines, path = ["who,x,y", *lines], tmp_path / "data.csv"
        path.write_text("\n".join(lines))
        if request.param == "blocks":
            monkeypatch.setattr(sources, "BLOCK_BYTES", 230)
        if request.param == "workbook":
            with xlsxwriter.Workbook(path := tmp_path / "data.xlsx") as book:
                sheet = book.add_worksheet()
                for number, line in enumerate(lines):
                    cells = [int(cell) if cell.isdigit() else cell for cell in line.split(",")]
                    sheet.write_row(number + 1, 2, cells)
        opened = sources.open_source(path, Wanted(columns))
        return pl.concat(opened.frames).height, " ".join(opened.notes)

    return count_and_notes


@pytest.mark.parametrize(
    ("lines", "named"),
    [
        ([*IDS[:9], "#P99,1,1", *IDS[9:]], "1 ('#P99')"),
        ([*IDS[:29], "# second batch, from March", IDS[29]], "second batch"),
        ([*IDS[:29], "Subtotal,435,29", IDS[29]], "Subtotal"),
        ([*IDS, "Mean,14,1", "SD,9,0", "n,30,30"], "3 ('Mean', 'SD', 'n')"),
        ([*IDS, ",,", "Total (n=30):,435,30", "Source: registry,,"], "2 ('Total"),
        ([*ARMS, "Source: the registry,,"], "Source"),
        ([*ARMS, ",,", "Draft,,"], "Draft"),
        ([*ARMS, ",Confidential,"], "Confidential"),
    ],
)
def test_rows_that_are_no_people_are_left_out_with_a_note(read, lines, named):
    count, notes = read(lines)
    assert count == 30
    assert named in notes


@pytest.mark.parametrize(
    "lines",
    [
        [f"#{number},1,1" for number in range(60)],
        [*IDS, "#N/A,1,1", "#REF!,1,1", "P30,1,1"],
        [*IDS, "P30,,"],
        [*IDS, ",,", "P30,1,1"],
        [*ARMS, "SD,1,1"],
        ["Total,1,1", "Total,1,1", *ARMS, "Total,1,1"],
        ["Ann,1,1", "Bo,1,1", "Max,1,1"],
        ["P1,1,1", "P2,1,1", "new,1,1"],
    ],
)
def test_people_who_look_like_other_rows_are_kept(read, lines):
    assert read(lines) == (len(lines), "")


@pytest.mark.parametrize(
    ("lines", "columns", "message"),
    [
        ([*ARMS, "Total,30,30", "Source: registry,,"], ("x",), "row 31 is labelled 'Total'"),
        ([*ARMS, "Mean,1,1", "SD,0,0"], ("x",), "row 31 is labelled 'Mean'"),
        ([*ARMS, ",Average,1"], ("x",), "row 31 is labelled 'Average'"),
        ([*IDS, "Mean,14,1"], ("who", "x"), "row 31 is labelled 'Mean'"),
        ([*IDS, "Moyenne,14,1"], ("x",), "row 31 is labelled 'Moyenne'"),
        ([*(f"#{n},1,1" for n in range(600)), *IDS], ("x",), "Only some rows start with #"),
    ],
)
def test_a_row_that_may_be_either_is_refused(read, lines, columns, message):
    with pytest.raises(DataError, match=message):
        read(lines, columns)
