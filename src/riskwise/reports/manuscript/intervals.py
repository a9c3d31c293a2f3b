"""How the intervals were found, from the record on each row."""

from collections.abc import Iterator, Sequence

from riskwise.rows import Row
from riskwise.words import listing

_METHODS = {
    "wilson": "of Wilson's score type for proportions (Wilson 1927)",
    "log-wald": "on the log scale for positive ratios and rates",
    "wald": "otherwise symmetric within the measure's range",
}
_OWN = {
    "simulated": "Noise inflates distances to the calibration curve, so their lower limits came "
    "from inverting a simulation of the curve.",
    "satterthwaite": "Explained variation has heavy tails, and Satterthwaite's degrees of freedom.",
    "poisson": "A ratio or rate that rested on ten events or fewer had exact Poisson limits.",
    "mover": "Differences in measures with lopsided limits combine those (Zou and Donner 2008).",
}


def interval_methods(rows: Sequence[Row]) -> Iterator[str]:
    used = {row.interval for row in rows}
    if kinds := [words for method, words in _METHODS.items() if method in used]:
        yield f"Intervals were {listing(kinds).removeprefix('otherwise ')}."
    if any(row.versus and row.threshold and row.interval == "wald" for row in rows):
        yield "Differences of proportions had a small-sample correction (Agresti and Min 2005)."
    yield from (sentence for method, sentence in _OWN.items() if method in used)
    if found := sorted({round(row.interval_df) for row in rows if row.interval_df}):
        df = " to ".join(f"{value:,}" for value in dict.fromkeys((found[0], found[-1])))
        yield (
            "Where events, clusters or imputations were few, or censoring weights uneven, limits "
            f"used Student's t, on {df} degrees of freedom."
        )
