"""The look that all figures share: journal widths, safe colours, legible in grey.

Importing this does not import Matplotlib; drawing does.
"""

from __future__ import annotations

import io
import logging
import math
import string
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from riskwise.inference.arrays import Floats
from riskwise.reports import document
from riskwise.reports.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SINGLE_COLUMN, DOUBLE_COLUMN = 3.5, 7.2  # inches

# Okabe and Ito's palette. Each colour has its own dashes and marker, so grey print loses nothing.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
DASHES = ("-", (0, (5, 2)), (0, (1, 1.2)), (0, (6, 1.5, 1, 1.5)), (0, (9, 3)), (0, (3, 1, 1, 1)))
MARKERS = ("o", "s", "^", "D", "v", "P")
GREY = "#666666"
GUIDE: dict[str, Any] = {"color": "#999999", "linewidth": 0.7, "zorder": 1}

Painter = Callable[["Axes"], None]

_LETTERS_PER_INCH, _LINE_HEIGHT, _HANDLE = 14.5, 0.165, 0.6  # of a legend; inches


@contextmanager
def _without_matplotlibs_log() -> Iterator[None]:
    """On import it remarks on a font cache that it cannot keep, which changes no figure."""
    log, silence = logging.getLogger("matplotlib"), logging.NullHandler()
    log.addHandler(silence)
    try:
        yield
    finally:
        log.removeHandler(silence)


def canvas(
    rows: int = 1, columns: int = 1, *, width: float | None = None, height: float | None = None
) -> tuple[Figure, list[Axes]]:
    """A figure and its panels, row by row. It never touches pyplot's global state."""
    with _without_matplotlibs_log():
        from riskwise.reports.plots.shown import ShownFigure

    width = width or (SINGLE_COLUMN if columns == 1 else DOUBLE_COLUMN)
    figure = ShownFigure(figsize=(width, height or 3.1 * rows), layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False).flat)
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize=8)
        for label in (panel.xaxis.label, panel.yaxis.label):
            label.set_fontsize(9)
    return figure, panels


def compose(
    painters: Sequence[Painter],
    *,
    columns: int = 2,
    height: float = 2.9,
    width: float | None = None,
    letter: int | None = None,
    same_rows: bool = False,
) -> Figure:
    """Panels of this height, lettered from `letter`, over one legend that can hide no data.

    With `same_rows` only the first column labels its vertical axis.
    """
    columns = min(columns, len(painters))
    rows = math.ceil(len(painters) / columns)
    figure, panels = canvas(rows, columns, width=width, height=rows * height)
    for index, (paint, panel) in enumerate(zip(painters, panels, strict=False)):
        paint(panel)
        if same_rows and index % columns:
            panel.tick_params(labelleft=False)
        if letter is not None:
            title(panel, f"{string.ascii_uppercase[letter + index]}. {panel.get_title('left')}")
    for unused in panels[len(painters) :]:
        unused.remove()
    _legend_below(figure)
    return figure


def drawn(name: str, caption: str, *painters: Painter, **layout: Any) -> document.Figure:
    """A report's figure of these panels. `layout` is for `compose`."""
    return document.Figure(name, caption, partial(compose, painters, **layout), painters=painters)


def paint_on(panels: Sequence[Axes], painters: Sequence[Painter]) -> None:
    """On a user's own axes, where a legend can only go in the emptiest corner."""
    for paint, panel in zip(painters, panels, strict=True):
        paint(panel)
        if panel.get_legend_handles_labels()[1]:
            panel.legend(frameon=False, fontsize=8)


def _legend_below(figure: Figure) -> None:
    entries = {
        label: handle
        for panel in figure.axes
        for handle, label in zip(*panel.get_legend_handles_labels(), strict=True)
    }
    if not entries:
        return
    width, height = figure.get_size_inches()
    longest = max(len(line) for label in entries for line in label.split("\n"))
    columns = min(max(int(width / (_HANDLE + longest / _LETTERS_PER_INCH)), 1), len(entries))
    lines = math.ceil(sum(label.count("\n") + 1 for label in entries) / columns)
    figure.set_figheight(height + lines * _LINE_HEIGHT)
    figure.legend(
        entries.values(),
        entries,
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        fontsize=8,
        handlelength=2.8,
        columnspacing=1.4,
        labelspacing=0.35,
    )


def literal(text: str) -> str:
    """A user's text, kept from being read as mathematics or as a hidden legend entry."""
    return ("\u200b" if text.startswith("_") else "") + printable(text).replace("$", r"\$")


def wrapped(name: str, width: int = 38) -> str:
    """The same, on as many lines as it needs."""
    return literal("\n".join(textwrap.wrap(printable(name), width)))


def title(panel: Axes, text: str) -> None:
    panel.set_title(text, loc="left", fontsize=9, fontweight="bold", y=1)


def line_style(index: int) -> dict[str, Any]:
    dashes = DASHES[(index + index // 6) % 6]  # so that a seventh line differs from the first
    return {"color": COLOURS[index % 6], "linestyle": dashes, "linewidth": 1.5}


def point_style(index: int) -> dict[str, Any]:
    marker = MARKERS[(index + index // 6) % 6]
    return {"color": COLOURS[index % 6], "marker": marker, "markersize": 4, "linestyle": "none"}


def draw_band(panel: Axes, x: Floats, lower: Floats, upper: Floats, index: int, **how: Any) -> None:
    panel.fill_between(x, lower, upper, **band_style(index), **how)


def band_style(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % 6], "alpha": 0.15, "linewidth": 0}


def in_percent(panel: Axes, axes: str = "xy") -> None:
    for axis in (getattr(panel, f"{name}axis") for name in axes):
        axis.set_major_formatter(lambda x, _: f"{round(100 * x, 9) + 0:g}%")
        axis.get_major_locator().set_params(nbins=6, steps=[1, 2, 5, 10])


def rendered(figure: Figure, kind: str) -> bytes:
    """As "svg", "pdf" or "png": with editable text, and the same bytes on every run."""
    import matplotlib

    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "riskwise", "pdf.fonttype": 42}
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
    content = io.BytesIO()
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # a name in another script
        if engine := figure.get_layout_engine():  # once, or each save would draw it all twice
            engine.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(content, format=kind, dpi=300, metadata=undated)
    return content.getvalue()
