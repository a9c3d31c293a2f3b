import itertools

import pytest

from riskwise.data.table import read_table

WESTERN = ["é", "Müller", "µg/l", "±", "€5", "“x”", "°C"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_one_accent_anywhere_is_read_as_written(tmp_path, encoding):
    words = WESTERN if encoding == "cp1252" else [*WESTERN, "−x", "≥65", "Łódź", "北京"]
    for word, (rows, place) in itertools.product(words, [(3, 0), (3, 2), (400, 0), (400, 399)]):
        lines = (f"{row},{word if row == place else 'a'}\n" for row in range(rows))
        (tmp_path / "a.csv").write_text("".join(["x,g\n", *lines]), encoding=encoding)
        assert read_table(tmp_path / "a.csv", ["x", "g"]).spelt("g", place) == word
