"""Handing a model over."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Required, TypedDict

from riskwise.commands.options.model import TimeUnit
from riskwise.specs import FilePath, Many, Source

Dialect = Literal[
    "postgres", "sqlite", "duckdb", "tsql", "sqlserver", "bigquery", "snowflake", "spark"
]


class ExportOptions(TypedDict, total=False):
    output: Required[
        Annotated[
            FilePath,
            "The file to write: .html for a calculator; .sql for a query; .svg, .pdf or .png for a "
            "nomogram; .docx or .csv for a points chart.",
        ]
    ]
    horizon: Annotated[
        Many[float],
        "The risk is within this time. Needed unless the model has just one. A chart takes "
        "several.",
    ]
    time_unit: Annotated[TimeUnit, "The unit of --horizon and of any age, if not the model's own."]
    age: Annotated[str, "On the age scale: the name of the age at the start (default age)."]
    title: Annotated[str, "What to call the model."]
    population: Annotated[str, "Whom the model is for, in words."]
    outcome: Annotated[str, "What it predicts, in words."]
    codebook: Annotated[
        Source, "Labels: a table of column, label, unit and values (0 = No; 1 = Yes)."
    ]
    range: Annotated[
        Many[str],
        "For a chart: the values to cover, as 'age = 40 to 80', 'age = 40 to 80 by 1' or "
        "'sex = female'. May repeat.",
    ]
    points: Annotated[
        int, "For a points chart: those of the strongest predictor (default 20 to 50)."
    ]
    table: Annotated[str, "For SQL: the table to read, such as clinic.people (default people)."]
    dialect: Annotated[Dialect, "For SQL: the database (default postgres)."]
    name: Annotated[str, "For SQL: the name of the column that is added (default risk)."]
    column: Annotated[
        Many[str] | Mapping[str, Any],
        "For SQL: where an input comes from, as 'age_years = age'. The right side is a column, an "
        "expression, or one value for everyone. May repeat.",
    ]
