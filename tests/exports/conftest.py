"""Databases, each as a function from a query and its tables to the query's result."""

import io
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def columns(frame, number, types):
    def kind(dtype):
        if dtype.is_numeric():
            return number if dtype.is_float() else "BIGINT"
        return "BOOLEAN" if dtype == pl.Boolean else "TEXT"

    return ", ".join(f"{quoted(k)} {types.get(k, kind(d))}" for k, d in frame.schema.items())


def in_sqlite(query, people, **types):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE people ({columns(people, 'REAL', types)})")
        marks = ", ".join("?" * people.width)
        database.executemany(f"INSERT INTO people VALUES ({marks})", people.rows())
        found = database.execute(query)
        return [name for name, *_ in found.description], [row[-1] for row in found]


@pytest.fixture(scope="session")
def sqlite():
    return in_sqlite


@pytest.fixture(scope="session")
def duckdb():
    import duckdb

    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as database:

        def run(query, people, **types):
            database.register("given", people.to_arrow())
            database.execute(f"CREATE OR REPLACE TABLE people ({columns(people, 'DOUBLE', types)})")
            found = database.execute("INSERT INTO people FROM given").execute(query)
            return [name for name, *_ in found.description], [row[-1] for row in found.fetchall()]

        yield run


@pytest.fixture(scope="session")
def postgres():
    """A server of the tests' own, which listens only on a socket in its own folder."""
    programs = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
    if programs[0] is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def call(program, *arguments, text=None):
            command = [Path(programs[0]).resolve().with_name(program), *arguments]
            settings = {"user": user, "cwd": folder, "env": {"PGCLIENTENCODING": "UTF8"}}
            done = subprocess.run(
                command, input=text, capture_output=True, encoding="utf-8", **settings
            )
            assert done.returncode == 0, done.stderr
            return done.stdout

        def run(query, people, **types):
            script = (
                f"CREATE TEMP TABLE people ({columns(people, 'FLOAT8', types)});\n"
                f"COPY people FROM STDIN CSV HEADER;\n{people.write_csv()}\\.\n{query};"
            )
            login = ("-h", folder, "-U", "tests", "postgres")
            text = call("psql", "-qX", "--csv", "-v", "ON_ERROR_STOP=1", *login, text=script)
            names, *rows = pl.read_csv(
                io.StringIO(text), has_header=False, infer_schema=False
            ).rows()
            return list(names), [row[-1] and float(row[-1]) for row in rows]

        call(
            "initdb", "-D", "data", "-U", "tests", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"
        )
        options = f"-k {folder} -h '' -F"
        call("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start")
        try:
            yield run
        finally:
            call("pg_ctl", "-D", "data", "-m", "immediate", "-w", "stop")
