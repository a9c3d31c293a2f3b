"""Putting the pieces in which a file is read into one frame, or into batches."""

from collections.abc import Iterable, Iterator

import polars as pl

from riskwise.data import limits
from riskwise.data.gaps import as_number


def joined(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """A column that is text in any piece is text in all, and spells a code as it does there: 01."""
    for name in frames[0].columns:
        text = [frame[name] for frame in frames if frame[name].dtype == pl.String]
        if not 0 < len(text) < len(frames):
            continue
        words = pl.concat(text).drop_nulls().unique(maintain_order=True).head(limits.CATEGORIES)
        spellings = {str(as_number(word)): word for word in words if word.startswith("0")}
        spelt = pl.col(name).cast(pl.String).replace(spellings).str.strip_suffix(".0")
        frames = [f if f[name].dtype == pl.String else f.with_columns(spelt) for f in frames]
    return pl.concat(frames)


def rebatched(frames: Iterable[pl.DataFrame], rows: int) -> Iterator[pl.DataFrame]:
    """The remainder joins the last batch, as a few rows alone may not show a column's form."""
    held = pl.DataFrame()
    for frame in frames:
        held = pl.concat([held, frame]) if held.width else frame
        while held.height >= 2 * rows:
            yield held[:rows]
            held = held[rows:]
    yield held
