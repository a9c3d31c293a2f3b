"""Writing out `columns("prot_*")` in a command's formulas, so that nothing below sees a pattern."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from riskwise.data.cohort import STACKED, CohortSpec
from riskwise.data.formats.header import Wanted
from riskwise.data.formats.joined import path_of
from riskwise.data.formats.sources import open_source
from riskwise.data.formulas.expression import spelt
from riskwise.data.formulas.patterns import patterns_in, written_out
from riskwise.errors import DataError
from riskwise.specs import Source, listed
from riskwise.words import some

_BOOKKEEPING = (*STACKED, ".id", "_mi_id", "_mi_miss")  # of stacked imputations


def with_columns_named(
    data: Source, options: Mapping[str, Any], formulas: list[str]
) -> dict[str, Any]:
    """The options, of which `formulas` have patterns. An outcome or design column never matches."""
    given = (options[name] for name in formulas)
    items = (item for one in given for item in (one if isinstance(one, tuple | list) else [one]))
    texts = [text for text in items if isinstance(text, str)]
    if not any(map(patterns_in, texts)):
        return dict(options)
    path = path_of(data)
    if path and (str(path) == "-" or (path.exists() and not (path.is_file() or path.is_dir()))):
        raise DataError("columns() reads the table twice, so it needs a file and not a stream.")
    spec = CohortSpec.of(options)
    design = [name for name in (spec.imputation, options.get("centre")) if name]
    reserved = Wanted((*spec.columns, *spec.sampling.identifiers), tuple(design))
    header = open_source(data, reserved, spec.file).header
    taken = set(reserved.locate(header).values())
    names = [name.strip() for place, name in enumerate(header) if place not in taken]
    names = [name for name in names if name and name not in _BOOKKEEPING]

    def matching(pattern: str) -> list[str]:
        found = [name for name in names if fnmatchcase(name, pattern)]
        if not found:
            raise DataError(
                f"columns({pattern!r}) matches no column but those of the outcome and the design. "
                f"The others are {some(names)}."
            )
        for name in (name for name in found if "`" in name):
            raise DataError(f"A formula cannot name the column {name!r}. Rename it.")
        return found

    def named(name: str, value: Any) -> Any:
        if name == "unpenalised":  # which takes one term at a time
            return tuple(term for text in listed(value) for term in terms(text))
        if isinstance(value, tuple | list):
            return tuple(named(name, item) for item in value)
        return written_out(value, matching) if isinstance(value, str) else value

    def terms(text: str) -> list[str]:
        is_pattern = re.fullmatch(r"\s*columns\s*\([^()]*\)\s*", text) and patterns_in(text)
        return list(map(spelt, matching(is_pattern[0]))) if is_pattern else [text]

    return {**options, **{name: named(name, options[name]) for name in formulas}}
