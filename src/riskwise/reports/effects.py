"""What each predictor does, as a table, a figure and some sentences."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial

from riskwise.models.effects.effect import MOST_LINES, Contrast, Held
from riskwise.models.effects.explanation import NONLINEARITY, RATIO, TERM, Explained, Explanation
from riskwise.models.fittable import Fit
from riskwise.models.fitting import as_ratio
from riskwise.reports.document import Block, Figure, Paragraph, Table
from riskwise.reports.numbers import ABSENT, decimal, p_is, p_value, ratio_with_interval
from riskwise.reports.plots import effects as plots
from riskwise.reports.plots.canvas import drawn
from riskwise.rows import Row, select
from riskwise.words import first_few, listing

_MOST_PANELS, _MOST_LISTED, _MOST_IN_FOREST = 16, 30, 40


def sections(fit: Fit, model: str = "") -> tuple[list[Block], list[Block]]:
    """For the results, those of the event of interest at the longest horizon; and the rest."""
    results, rest = list[Block](), list[Block]()
    for one in (one for one in fit.effects if one.predictors):
        is_main = not results and one.cause in (None, fit.model.causes[0])
        keys = (
            ()
            if is_main
            else (one.cause and f"event-{one.cause}", one.horizon and f"at-{one.horizon:g}")
        )
        name = "-".join(filter(None, ("effects", model, *keys)))
        table = _table(one, _listed(one), model)
        first, *others = _figures(one, name, _whose(one, model))
        if is_main:
            results += Paragraph(" ".join(_findings(one))), table, first
        rest += others if is_main else [table, first, *others]
    return results, rest


def in_brief(fit: Fit) -> Iterator[Table]:
    """What single coefficients do not show: terms of several columns, and the named contrasts."""
    for one in fit.effects:
        if shown := [own for own in _listed(one) if own.named or own.effect.places.size > 1]:
            yield _table(one, shown, brief=True)


def methods(fit: Fit) -> Iterator[str]:
    if not any(one.predictors for one in fit.effects):
        return
    yield (
        "Each predictor's effect was summarised across its rounded quartiles or against its "
        "reference level, unless values were named, and drawn over its central 95% of values or "
        "fewer (Harrell 2015)."
    )
    if not select(fit.rows, measure=TERM):
        return
    yield (
        "Wald tests took together all the coefficients of a predictor and its interactions, of its "
        "nonlinear part, and of each interaction; they were not corrected for multiplicity."
    )
    if fit.pooled:
        yield "Over imputations, those tests were pooled by the D1 rule (Reiter 2007)."
    elif fit.profiles:
        yield "An effect or test of a single coefficient used its profile instead."
    elif not fit.model_based and fit.model.df < math.inf:
        yield "As events or clusters were few, their p-values came from Hotelling's T²."


def _size(one: Explained) -> float:
    return max((abs(contrast.row.estimate) for contrast in one.contrasts), default=0)


def _listed(explanation: Explanation) -> Sequence[Explained]:
    """Of many predictors, those that the user named and then those of the largest effects."""
    if explanation.count <= _MOST_LISTED:
        return explanation.predictors
    ranked = sorted(explanation.predictors, key=lambda one: (not one.named, -_size(one)))
    return ranked[:_MOST_LISTED]


def _measure(explanation: Explanation) -> str:
    return (explanation.ratio or "difference in hazard").replace("_", " ").capitalize()


def _whose(explanation: Explanation, model: str) -> str:
    cause, horizon = explanation.cause, explanation.horizon
    whose = (f" in `{model}`" if model else "") + (f" for event {cause}" if cause else "")
    return whose + (f" at {horizon:g}" if horizon else "")


def _where(held: Held) -> str:
    return "; ".join(f"{variable.label}: {variable.spelt(value)}" for variable, value in held)


def _compared(one: Explained, contrast: Contrast) -> str:
    spelt = one.effect.variable.spelt
    where = f" ({_where(contrast.held)})" if contrast.held else ""
    return f"{spelt(contrast.end)} vs {spelt(contrast.start)}{where}"


def _shown(explanation: Explanation, contrast: Contrast) -> str:
    row = next(as_ratio(contrast.row, RATIO), None) if explanation.ratio else contrast.row
    return ratio_with_interval(row)


def _table(
    explanation: Explanation, listed: Sequence[Explained], model: str = "", *, brief: bool = False
) -> Table:
    tests = [row for one in listed for row in one.tests]
    curved, lines = bool(select(tests, measure=NONLINEARITY)), list[list[str]]()
    header = ["Predictor", "Comparison", _measure(explanation)]
    header[-1] += " (95% CI)" * listed[0].effect.fit.has_intervals
    header += ["χ²", "df", "p"] * bool(tests) + ["Nonlinear p"] * curved

    def tested(rows: Sequence[Row]) -> list[str]:
        whole = next((row for row in rows if row.measure != NONLINEARITY), None)
        cells = [decimal(whole.estimate, 1), f"{whole.df:g}", p_value(whole.p)] if whole else []
        further = [p_value(row.p) for row in select(rows, measure=NONLINEARITY)]
        return [*(cells or [ABSENT] * 3), *(further or [""])]

    for one in listed:
        own = [[_compared(one, c), _shown(explanation, c)] for c in one.contrasts]
        first, *others = own or [[ABSENT] * 2]
        lines.append([one.effect.variable.title, *first, *tested(one.tests)])
        lines += (["", *line, *[""] * 4] for line in others)
    if tests and explanation.interactions:
        labels = listed[0].effect.variable.labels
        terms = listed[0].effect.encoding.parsed
        factors = dict(zip(terms.terms, terms.products, strict=True))
        for row in explanation.interactions[:_MOST_LISTED]:
            names = (", ".join(map(labels.name, f.columns)) for f in factors[str(row.term)])
            lines.append([" × ".join(names), "Interaction", "", *tested([row])])
    note = [] if brief else ["A number is compared across its quartiles, unless values were named."]
    note += ["Each χ² is of the whole predictor, with its interactions."] * bool(tests)
    if not brief and len(listed) < explanation.count:
        note.append(f"These are the {len(listed)} largest effects of {explanation.count:,}.")
    caption = f"Effects of the predictors{_whose(explanation, model)}"
    return Table(caption, header, [line[: len(header)] for line in lines], " ".join(note), 2)


def _findings(explanation: Explanation) -> Iterator[str]:
    predictors = explanation.predictors
    if pairs := [(one, contrast) for one in predictors for contrast in one.contrasts]:
        chi = {id(one): r.estimate - (r.df or 0) for one in predictors for r in one.tests[:1]}
        one, contrast = max(pairs, key=lambda p: (chi.get(id(p[0]), 0), abs(p[1].row.estimate)))
        how = "strongest predictor, by its chi-square less its df," if chi else "largest effect"
        yield (
            f"The {how} was {'' if chi else 'that of '}{one.effect.variable.label}: "
            f"{_measure(explanation).lower()} {_shown(explanation, contrast)} for "
            f"{_compared(one, contrast)}."
        )
    curved = [(one, r) for one in predictors for r in select(one.tests, measure=NONLINEARITY)]
    if clear := [
        f"{o.effect.variable.label} ({p_is(r.p)})" for o, r in curved if (r.p or 0) < 0.05
    ]:
        named = listing(clear) if len(clear) < 6 else first_few(clear, 5)
        yield f"There was evidence of nonlinearity for {named}."
    elif curved:
        yield "No test of nonlinearity had p < 0.05."


def _figures(explanation: Explanation, name: str, whose: str) -> Iterator[Figure]:
    """A panel for each predictor; or if those are too many a forest plot, and the curved ones."""
    panels = list(_panels(explanation.predictors))
    if len(panels) > _MOST_PANELS:
        yield _forest(explanation, name, whose)
        ranked = sorted(explanation.predictors, key=_size, reverse=True)
        curved = (
            one for one in ranked if one.effect.places.size > 1 and not one.effect.spread.choices
        )
        panels, name = list(_panels(curved))[:_MOST_PANELS], f"{name}-curves"
    if panels:
        yield _curves(explanation, panels, name, whose)


def _panels(predictors: Iterable[Explained]) -> Iterator[plots.Panel]:
    """An interaction has a panel for each partner, whose lines keep their styles throughout."""
    styles, taken = dict[str, int](), 1
    for effect in (one.effect for one in predictors):
        if not effect.partners:
            yield plots.Panel(effect, None, 0)
        for partner in effect.partners:
            if (name := partner.variable.name) not in styles:
                styles[name] = taken
                taken += len(effect.holds.get(name) or partner.choices[:MOST_LINES]) or 3
            yield plots.Panel(effect, partner, styles[name])


def _curves(
    explanation: Explanation, panels: Sequence[plots.Panel], name: str, whose: str
) -> Figure:
    curves = [cache(partial(panel.effect.curves, panel.partner)) for panel in panels]
    ratios, columns = (
        bool(explanation.ratio),
        4 if len(panels) > 12 else 2 if len(panels) == 4 else 3,
    )

    @cache
    def limits() -> tuple[float, float]:
        rows = [row for own in curves for curve in own() for row in curve.rows]
        return plots.limits_of(rows, ratios=ratios)

    axis = plots.Axis(_measure(explanation), ratios, limits)
    letters = 84 // min(columns, max(len(panels), 2))
    painters = (
        partial(plots.effect, *own, axis, letters) for own in zip(panels, curves, strict=True)
    )
    caption = f"The effect of each predictor{whose}, against its median or its reference level"
    caption += ", with pointwise 95% intervals." if panels[0].effect.fit.has_intervals else "."
    if partners := [panel.partner for panel in panels if panel.partner]:
        caption += " Where predictors interact, each line holds the other at one value."
        if any(len(partner.choices) > MOST_LINES for partner in partners):
            caption += f" Only the {MOST_LINES} commonest levels have lines."
    if held := dict(pair for p in panels if p.effect.partners[1:] for pair in p.effect.usual):
        caption += f" Otherwise they are held at {_where(tuple(held.items()))}."
    height = 2.5 if len(panels) <= 4 else 1.95
    return drawn(name, caption, *painters, columns=columns, height=height, same_rows=True)


def _forest(explanation: Explanation, name: str, whose: str) -> Figure:
    pairs = [(one, contrast) for one in explanation.predictors for contrast in one.contrasts]
    shown = sorted(pairs, key=lambda pair: -abs(pair[1].row.estimate))[:_MOST_IN_FOREST]
    names = [f"{one.effect.variable.label}: {_compared(one, contrast)}" for one, contrast in shown]
    rows, ratios = [contrast.row for _, contrast in shown], bool(explanation.ratio)
    axis = plots.Axis(_measure(explanation), ratios, partial(plots.limits_of, rows, ratios=ratios))
    some = len(shown) < len(pairs) or len(explanation.predictors) < explanation.count
    caption = f"The {f'{len(shown)} largest ' * some}effects{whose}"
    caption += ", with 95% intervals." if any(row.se for row in rows) else "."
    height = 0.8 + len(shown) * 0.16 * (1 + any(len(text) > 55 for text in names))
    return drawn(name, caption, partial(plots.forest, names, rows, axis), width=6.5, height=height)
