"""Stata, SPSS and SAS files, with their value labels and declared missing codes."""

import mmap
from pathlib import Path

import polars as pl
import polars.selectors as cs

from riskwise.data.formats.header import Wanted
from riskwise.data.formats.opened import Opened, whole_as_integers
from riskwise.errors import DataError

READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


def open_statistical(path: Path, wanted: Wanted) -> Opened:
    import pyreadstat

    read = getattr(pyreadstat, READERS[path.suffix.lower()])
    try:
        about = read(path, metadataonly=True, output_format="polars")[1]
        if _is_cut_short(path, sum(about.variable_storage_width.values())):
            raise DataError(f"Cannot read {str(path)!r}: it is cut short. Copy or save it again.")
        header = about.column_names
        names, held = wanted.select(header)
        used = [header[place] for place in held.values()]
        frame, about = read(path, usecols=used, output_format="polars")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError) as error:
        raise DataError(f"Cannot read {str(path)!r}: {error}.") from error
    # Stata's default type is single precision, which the reader widens: 0.7 to 0.69999999.
    singles = [name for name in used if about.readstat_variable_types[name] == "float"]
    frame = frame.with_columns((cs.by_name(singles) & cs.float()).cast(pl.Float32))
    labels, text_labels = {}, {}
    for name, codes in about.variable_value_labels.items():
        if about.readstat_variable_types.get(name) == "string":
            text_labels[name] = {str(code).strip(): text for code, text in codes.items()}
        else:  # a code that is text is then a kind of gap, such as Stata's .a
            labels[name] = {float(c): text for c, text in codes.items() if not isinstance(c, str)}
    variable_labels = {name: text for name, text in about.column_names_to_labels.items() if text}
    return Opened(
        [frame.select(map(whole_as_integers, frame))],
        names,
        header,
        labels,
        text_labels,
        variable_labels,
    )


def _is_cut_short(path: Path, row_bytes: int) -> bool:
    """The reader misses the loss of Stata's labels, and of the rows of a transport file."""
    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if path.suffix.lower() != ".xpt":
            return data[:11] == b"<stata_dta>" and b"</stata_dta>" not in data[-80:]
        # Rows follow this 80-byte record, which may count them. Blanks fill the last record.
        start = data.find(b"HEADER RECORD*******OBS") + 80
        rows, spare = divmod(len(data) - start, max(row_bytes, 1))
        count = data[start - 32 : start - 17].strip()
        is_short = count.isdigit() and rows < int(count)
        return bool(is_short or len(data) % 80 or data[len(data) - spare :].strip(b" \0"))
