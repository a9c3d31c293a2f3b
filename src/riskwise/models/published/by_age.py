"""Relative risks with a population's rates, as an equation file gives them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from riskwise.errors import DataError, naming
from riskwise.models.kinds.registry import RegistryModel
from riskwise.models.published.coefficients import read_coefficients
from riskwise.models.published.terms import number

_RATES = {"incidence": "rate", "mortality": "rate", "attributable_risk": "attributable_risk"}


def build(numbers: Mapping[str, Any]) -> RegistryModel:
    """As `registry` would, from the same numbers in tables."""
    from riskwise.models.population import calibration
    from riskwise.models.population.relative_risks import from_table
    from riskwise.models.population.specs import RegistrySpec

    for key in (key for key in ("ages", *_RATES) if key not in numbers):
        raise DataError(f"It needs the key {key!r}.")
    if len(ages := numbers["ages"]) < 2:
        raise DataError("'ages' are the edges of the bands, so it needs two or more.")
    tables = {key: _table(key, numbers[key], ages, column) for key, column in _RATES.items()}
    terms: dict[str, list[Any]] = {key: [] for key in ("term", "estimate", "from_age", "to_age")}
    for term, given in numbers["coefficient"].items():
        own = _table(term, given, ages, "estimate")
        for key, values in (own | {"term": [term] * len(own["estimate"])}).items():
            terms[key] += values
    relative = from_table(read_coefficients(terms, None)[0])
    spec = RegistrySpec.of({**tables, "coefficients": terms})
    return calibration.build(spec, replace(relative, compared={}))[0]  # the inputs know the levels


def _table(name: str, given: Any, ages: Sequence[float], column: str) -> dict[str, list[Any]]:
    """From one number, one for each band, or each number under the age from which it holds."""
    with naming(repr(name)):
        if isinstance(given, Mapping):
            starts, values = [number("age", age) for age in given], list(given.values())
        elif isinstance(given, tuple):
            starts, values = list(ages[:-1]), list(given)
        else:
            starts, values = [ages[0]], [given]
        if not 0 < len(values) == len(starts):
            raise DataError(f"It has {len(values)} numbers for {len(ages) - 1} bands of age.")
    return {"from_age": starts, "to_age": [*starts[1:], ages[-1]], column: values}
