"""CPU seconds for `export`, and for its query to score a million rows in DuckDB on one thread."""

import tempfile
import time
from pathlib import Path

import duckdb
import polars as pl

import riskwise

PBC = pl.read_csv(
    Path(__file__).parents[2] / "examples" / "pbc.csv", null_values="NA"
).with_columns(died=pl.col("status") == 2)
FORMULA = "rcs(age, 3) + log(bili) + albumin + factor(edema) + sex"
TIMED = {"model": "cox", "time": "time", "formula": FORMULA}
FITS = {
    "logistic": {"model": "logistic", "event": "died", "formula": FORMULA},
    "Cox": TIMED | {"event": "died"},
    "Cox, competing causes": TIMED | {"event": "status", "cause": 2, "cause_formula": "1 = age"},
}


def main() -> None:
    database = duckdb.connect(config={"threads": 1})
    database.register("drawn", PBC.sample(1_000_000, with_replacement=True, seed=0).to_arrow())
    database.execute("CREATE TABLE people AS FROM drawn")
    print("| model | export | a million rows |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "risk.sql")
        for name, options in FITS.items():
            model, horizon = riskwise.fit(PBC, **options), 1826 if "time" in options else None
            begun = time.process_time()
            riskwise.export(model, output=path, dialect="duckdb", horizon=horizon)
            written = time.process_time()
            database.execute(f"SELECT avg(risk) FROM ({path.read_text()})").fetchall()
            print(f"| {name} | {written - begun:.2f} | {time.process_time() - written:.2f} |")


if __name__ == "__main__":
    main()
