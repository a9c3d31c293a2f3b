"""What `enrich` says."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

from riskwise.planning.enrichment import Trial
from riskwise.reports.document import Block, Document, Paragraph, Table, closing
from riskwise.reports.numbers import decimal, level, people, percent, with_interval
from riskwise.reports.plots.canvas import drawn
from riskwise.reports.plots.enrichment import paint
from riskwise.rows import Row, select

LABELS = {
    "event_rate": "Event rate without treatment",
    "trial_size": "Trial size",
    "screened": "People screened",
    "total_cost": "Total cost",
}


def document(trial: Trial, rows: Sequence[Row], notes: Sequence[str], *, figures: bool) -> Document:
    blocks: list[Block] = []
    horizons = dict.fromkeys(row.horizon for row in rows)
    for horizon in horizons:
        here = select(rows, horizon=horizon, variant=None)
        blocks += _findings(trial, here)
        blocks.append(Paragraph(_setting(trial, horizon)))
        if figures:
            name = "enrichment" + (f"-{horizon:g}" if len(horizons) > 1 else "")
            caption = "The trial at each level of screening, with 95% intervals."
            own = {measure: select(here, measure=measure, versus=None) for measure in LABELS}
            painters = [partial(paint, each, LABELS[key]) for key, each in own.items() if each]
            blocks.append(drawn(name, caption, *painters, columns=2 if painters[3:] else 3))
        blocks += _tables(here, differences=figures)
    return Document("Trial enrichment", [*blocks, *closing(notes)])


def _whole(value: float) -> str:
    return people(math.ceil(value - 1e-9))


def _findings(trial: Trial, rows: list[Row]) -> Iterator[Paragraph]:
    costed = trial.patient_cost is not None
    for model in dict.fromkeys(row.model for row in rows):
        own = select(rows, model=model, versus=None)
        if not (ranked := select(own, measure="total_cost" if costed else "trial_size")):
            continue
        best = min(ranked, key=lambda row: row.estimate).screen_out or 0.0
        size, screened = (
            select(own, measure=m, screen_out=best)[0] for m in ("trial_size", "screened")
        )
        text = (
            f"With `{model}`, the {'cheapest' if costed else 'smallest'} of these trials "
            f"screens out {level(best)}: it enrols {with_interval(size, _whole)} people, of "
            f"{_whole(screened.estimate)} screened."
        )
        for unscreened in select(own, measure="trial_size", screen_out=0.0) if best else ():
            text += f" Enrolling everyone takes {_whole(unscreened.estimate)}."
        yield Paragraph(text, "verdict")


def _setting(trial: Trial, horizon: float | None) -> str:
    followed = "" if horizon is None else f", with everyone followed to horizon {horizon:g}"
    return (
        f"Two equal arms, {level(trial.power)} power to detect a {level(trial.reduction)} relative "
        f"reduction in risk at two-sided α = {trial.alpha:g}{followed} (Kerr et al. 2017)."
    )


def _tables(rows: list[Row], *, differences: bool) -> Iterator[Table]:
    for model, versus in dict.fromkeys((row.model, row.versus) for row in rows):
        if versus and not differences:
            continue
        own = {(r.screen_out, r.measure): r for r in select(rows, model=model, versus=versus)}
        measures = dict.fromkeys(measure for _, measure in own)
        whole = partial(decimal, digits=0, signed=True) if versus else _whole
        lines = [
            [
                level(screen_out or 0),
                *(
                    with_interval(own.get((screen_out, m)), percent if m == "event_rate" else whole)
                    for m in measures
                ),
            ]
            for screen_out in dict.fromkeys(screen_out for screen_out, _ in own)
        ]
        caption = f"{model} − {versus}" if versus else str(model)
        yield Table(caption, ["Screened out", *(LABELS[measure] for measure in measures)], lines)
