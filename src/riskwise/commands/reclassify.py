"""`reclassify`: two ordered scores, or a published table of their counts."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from riskwise.commands.evaluate import Evaluation
from riskwise.commands.judging import Sample, assess, taken_as_given
from riskwise.commands.options.judging import ReclassifyOptions
from riskwise.commands.request import Request
from riskwise.data.categories import alphabetical
from riskwise.data.cohort import CohortSpec
from riskwise.data.column import folded
from riskwise.data.people import read_people
from riskwise.data.table import Table
from riskwise.errors import DataError
from riskwise.inference.arrays import Ints
from riskwise.measures.catalogue import MEASURES
from riskwise.runtime.provenance import spelt
from riskwise.specs import Source, listed
from riskwise.validation import reclassification
from riskwise.validation.plan import Plan

_OF_ANY_SCORE = {
    *("n", "observed_risk", "auc", "harrell_c", "uno_c", "reclassified"),
    *("high_risk", "ppv", "sensitivity", "false_positive_rate"),
    *reclassification.COUNTS,
    *reclassification.CATEGORICAL_NRI,
}
_AT_KNOWN_THRESHOLDS = {name for name, entry in MEASURES.items() if entry.topic == "decisions"}


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Reclassification(Evaluation):
    """Who moves between the categories of two scores, and whether that helps."""


def run(data: Source, options: ReclassifyOptions) -> Reclassification:
    # Checked as if a threshold were given, because each cut between categories serves as one.
    request = Request.of({"threshold": 0.5, **options}, models=2)
    columns = options["old"], options["new"]
    cohort = read_people(data, CohortSpec.of(options), (*columns, *request.columns))
    categories, codes = _categories(cohort.table, columns, options)
    plan = _plan(request.plan, len(categories), "threshold" in options)

    # Each category stands as the least risk in it, which is all that these measures look at.
    least = np.array([plan.thresholds[0] / 2, *plan.thresholds])
    risks = {"old": least[codes[0]], "new": least[codes[1]]}
    sample = Sample(cohort, dict.fromkeys(request.horizons, risks))
    study, notes = assess(sample, taken_as_given(sample), replace(request, plan=plan))
    no_verdict = study.no_verdict if "measure" in options else None
    if len(request.horizons) > 1:
        no_verdict = "a category of risk is for one horizon, and several were given"
    study = replace(
        study, setting=replace(study.setting, categories=categories), no_verdict=no_verdict
    )
    return Reclassification(
        study=study,
        rows=tuple(map(plan.published, study.rows())),
        notes=(*cohort.notes, *notes),
        like_input=cohort.table.like_input,
    )


def _plan(asked: Plan, categories: int, thresholds_given: bool) -> Plan:
    possible = _OF_ANY_SCORE | (_AT_KNOWN_THRESHOLDS if thresholds_given else set())
    for name in sorted((asked.only or set()) - possible):
        need = "--threshold" if name in _AT_KNOWN_THRESHOLDS else "risks: use `evaluate`"
        raise DataError(f"--measure {name} needs {need}.")
    if thresholds_given and len(asked.thresholds) != categories - 1:
        raise DataError(
            f"The columns hold {categories} categories, so give {categories - 1} of --threshold, "
            f"not {len(asked.thresholds)}. If a category is empty, list them all with --category."
        )
    cuts = tuple(round(cut / categories, 12) for cut in range(1, categories))
    return replace(
        asked,
        thresholds=asked.thresholds if thresholds_given else cuts,
        only=asked.only or frozenset(possible),
        cuts_only=not thresholds_given,
    )


def _categories(
    table: Table, columns: tuple[str, str], options: ReclassifyOptions
) -> tuple[tuple[str, ...], list[Ints]]:
    """Both columns' categories together, lowest first, and each row's place among them."""
    found = [table.categories(name) for name in columns]
    given: Any = options.get("category")
    order = tuple(map(spelt, listed(given)))
    if len(set(map(folded, order))) < len(order):
        raise DataError("A --category is given twice.")
    if not order and all(table.columns[name].kind != "text" for name in columns):
        _, first, codes = np.unique(
            np.concatenate([table.numbers(name) for name in columns]), True, True
        )
        sides, rows = np.divmod(first, len(table))
        order = tuple(found[s].levels[found[s].codes[r]] for s, r in zip(sides, rows, strict=True))
        return _checked(order, columns), np.split(codes, 2)
    order = order or _order_of_words(table, columns, [part.levels for part in found])
    place = {folded(word): index for index, word in enumerate(order)}
    recoded = []
    for name, (codes, levels) in zip(columns, found, strict=True):
        recoded.append(np.array([place.get(folded(word), -1) for word in levels])[codes])
        table.refuse(name, recoded[-1] < 0, "is not among the values of --category")
    return _checked(order, columns), recoded


def _order_of_words(
    table: Table, columns: tuple[str, str], levels: list[tuple[str, ...]]
) -> tuple[str, ...]:
    words = list({folded(word): word for side in levels for word in side}.values())
    if all(re.fullmatch(r"\d+[a-zA-Z]?", word) for word in words):  # as in BI-RADS: 3, 4a, 4b, 5
        return tuple(sorted(words, key=alphabetical))
    for name, side in zip(columns, levels, strict=True):
        column = table.columns[name]
        if column.ordered and not column.unranked and len(side) == len(words):
            return side
    raise DataError(
        f"Columns {columns[0]!r} and {columns[1]!r} hold words in no known order "
        f"({', '.join(words[:8])}). Give each, lowest first, with --category."
    )


def _checked(order: tuple[str, ...], columns: tuple[str, str]) -> tuple[str, ...]:
    if not 2 <= len(order) <= reclassification.MOST_CATEGORIES:
        raise DataError(
            f"Columns {columns[0]!r} and {columns[1]!r} hold {len(order)} categories, and a table "
            f"takes 2 to {reclassification.MOST_CATEGORIES}. For risks, use `evaluate`."
        )
    return order
