import numpy as np
import polars as pl
import pytest

from riskwise.data.characteristics import Share, Spread, describe, standardised_difference
from riskwise.data.cohort import CohortSpec, read_cohort

PEOPLE = pl.DataFrame(
    {
        "age": np.arange(1.0, 13),
        "smokes": [0, 0, 1] * 4,
        "case": [1] * 2 + [0] * 10,
        "w": [3, 1] * 6,
    }
)


def described(data, columns=("age", "smokes"), **options):
    return describe(
        read_cohort(data, CohortSpec.of({"event": "case", **options}), columns), columns
    )


def test_numbers_and_categories():
    everyone = described(PEOPLE).everyone

    # The variance of 1 to n is n(n + 1)/12; three people lie in each quarter.
    age = everyone.spreads["age"]
    assert (age.mean, age.sd, *age.quartiles) == pytest.approx((6.5, 13**0.5, 3.5, 6.5, 9.5))
    assert everyone.shares["smokes"]["1"] == Share(4, pytest.approx(1 / 3))


def test_a_few_peoples_numbers_are_not_summarised():
    groups = described(PEOPLE).by_outcome

    assert groups["Cases"].spreads == {}
    assert groups["Non-cases"].spreads["age"].mean == pytest.approx(7.5)


def test_a_count_is_that_many_rows_and_a_weight_is_not():
    repeated = described(PEOPLE[np.repeat(np.arange(12), PEOPLE["w"])]).everyone
    counted, weighted = (described(PEOPLE, **{flag: "w"}).everyone for flag in ("count", "weight"))

    assert counted.spreads["age"].sd == pytest.approx(repeated.spreads["age"].sd)
    assert counted.spreads["age"].quartiles == repeated.spreads["age"].quartiles
    assert weighted.spreads["age"].mean == pytest.approx(repeated.spreads["age"].mean)
    assert (counted.people, weighted.people) == (24, 12)


def test_someone_with_several_rows_has_their_first_values_and_last_outcome():
    early = PEOPLE.with_columns(id=pl.col("age"), start=0, stop=1, case=0)
    late = PEOPLE.with_columns(id=pl.col("age"), start=1, stop=3, age=pl.col("age") + 50)
    data = pl.concat([late, early], how="vertical_relaxed")
    found = described(data, id="id", entry="start", time="stop")

    assert (found.everyone.people, found.by_outcome["Cases"].people) == (12, 2)
    assert found.everyone.spreads["age"].mean == pytest.approx(6.5)
    assert found.everyone.time.mean == pytest.approx(3)


def test_standardised_differences():
    # (12 - 10) / sqrt((1 + 49) / 2), and 0.3 / sqrt((0.16 + 0.25) / 2).
    assert standardised_difference(Spread(10, 1, ()), Spread(12, 7, ())) == pytest.approx(0.4)
    assert standardised_difference(Share(2, 0.2), Share(5, 0.5)) == pytest.approx(0.3 / 0.205**0.5)
    assert standardised_difference(Share(0, 0), Share(0, 0)) is None
