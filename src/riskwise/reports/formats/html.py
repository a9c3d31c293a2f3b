"""A document as one web page that needs nothing else, or as a piece of a notebook."""

import base64
import itertools
from functools import cache

import jinja2
from markupsafe import Markup

from riskwise.reports.document import CROWD_COLUMNS, CROWD_ROWS, FATES, Crowd, Document, Figure
from riskwise.reports.plots.canvas import SINGLE_COLUMN, rendered
from riskwise.reports.text import plain, printable, spans


def page(document: Document) -> str:
    return _render("page.html", document)


def fragment(document: Document) -> str:
    """For Jupyter. Its styles reach nothing else in the notebook."""
    return _render("fragment.html", document)


def _render(template: str, document: Document) -> str:
    return _environment().get_template(template).render(document=document)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("riskwise.reports.formats"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"FATES": FATES, "COLUMNS": CROWD_COLUMNS, "ROWS": CROWD_ROWS}
    environment.filters |= {
        "layers": _layers,
        "kind": lambda block: type(block).__mro__[-2].__name__,  # its class in document.py
        "images": _images,
        "plain": plain,
        "printable": printable,
        "prose": _prose,
        "number": _number,
    }
    return environment


def _prose(text: str) -> Markup:
    pieces = (Markup("<code>%s</code>") % piece if code else piece for piece, code in spans(text))
    return Markup().join(pieces)


def _number(cell: str) -> Markup:
    """An estimate and its interval, between which alone a line may break."""
    estimate, bracket, interval = printable(cell).partition(" (")
    if not bracket:
        return Markup.escape(estimate)
    return Markup("%s <small>(%s</small>") % (estimate, interval)


def _layers(crowd: Crowd) -> list[tuple[str, str]]:
    """Colours and outlines to paint over each other. People stand in columns, from the left."""
    ends = (divmod(end, CROWD_ROWS) for end in itertools.accumulate(crowd.squares))
    outlines = (f"M0 0H{full + 1}V{rest}H{full}V{CROWD_ROWS}H0z" for full, rest in ends)
    return list(zip(FATES.values(), outlines, strict=True))[::-1]


def _images(figure: Figure) -> list[tuple[str, bool]]:
    """Each panel's address, and whether it needs the page's whole width."""
    drawn = [draw() for draw in figure.panels or [figure.draw]]
    return [
        (
            "data:image/svg+xml;base64," + base64.b64encode(rendered(each, "svg")).decode(),
            each.get_figwidth() > SINGLE_COLUMN,
        )
        for each in drawn
    ]
