"""The answer in plain words and in people. The NRI never enters it."""

from collections.abc import Iterator, Sequence

from riskwise.measures.assessment import Assessment
from riskwise.measures.decisions import odds
from riskwise.measures.questions import TREAT_ALL
from riskwise.measures.study import Study
from riskwise.reports.document import Paragraph
from riskwise.reports.measure_tables import cell
from riskwise.reports.numbers import decimal, level, percent, with_interval
from riskwise.rows import Row, find, select

_CLOSE = (0.9, 1.1)  # an O/E ratio or slope surely within these is as good as calibrated
# Three checks of calibration share the 5%, and so do the many points of a decision curve.
_SURE_OF_ONE_IN_THREE, _SURE_ON_A_CURVE = 2.39, 2.8  # standard errors
_SHORTEST_RUN = 4  # of thresholds on the grid; a shorter lead is noise


def of_study(study: Study) -> list[Paragraph]:
    if study.no_verdict:
        return []
    statements = []
    for horizon in study.horizons:
        opening, *rest = of_assessment(study.best(horizon), study)
        if len(study.horizons) > 1:
            opening = Paragraph(f"Horizon {horizon:g}. {opening.text}", opening.role)
        statements += [opening, *rest]
    return statements


def of_assessment(part: Assessment, study: Study) -> Iterator[Paragraph]:
    """Who is treated, whether that beats the simple policies, and whether the risks are valid."""
    if part.plan.cuts_only:
        yield Paragraph(_about_scores(part.rows), "verdict")
    elif not part.plan.thresholds:
        yield Paragraph(_across_thresholds(part, study.unproven), "verdict")
    else:
        for threshold in part.plan.thresholds:
            for sentences in _in_people(part, threshold, study.unproven):
                yield Paragraph(sentences, "verdict")
        for threshold in part.plan.thresholds:
            yield from _against_simple_policies(part, threshold)
    if not study.setting.categories:
        yield from _calibration(part)
    if part.adjusted:
        yield Paragraph(
            f"{study.setting.why_adjusted}, so these figures are adjusted for that.",
            "warning",
        )


def _people(share: float, kind: str, *, change: bool = False) -> str:
    count = abs(1000 * share)
    if change and count < 0.05:
        return f"as many {kind}s"
    number = decimal(count, 1 if 0 < count < 0.95 else 0)
    direction = (" more" if share > 0 else " fewer") if change else ""
    return f"{number}{direction} {kind}{'' if number == '1' else 's'}"


def _names(models: Sequence[str]) -> str:
    *others, last = (f"`{model}`" for model in models)
    return f"{', '.join(others)} and {last}" if others else last


def _in_people(part: Assessment, threshold: float, unproven: str | None) -> Iterator[str]:
    first, *later = part.models
    for model in later or [first]:
        keys = {"model": model, "versus": first if later else None, "threshold": threshold}
        cases, noncases, benefit = (
            find(part.rows, name, **keys)
            for name in ("true_positives", "false_positives", "net_benefit")
        )
        if not (cases and noncases and benefit):
            who = _names([first, model] if later else [first])
            yield (
                f"At {level(threshold)}, the net benefit of {who} cannot be judged: nobody above "
                "the threshold was followed to the horizon."
            )
            continue
        found, wasted = (
            _people(row.estimate, kind, change=bool(later))
            for row, kind in ((cases, "case"), (noncases, "non-case"))
        )
        opening = f"At {level(threshold)}, per 1,000 people, `{model}` treats {found} and {wasted}"
        if later:
            joint = "as" if wasted.startswith("as many") else "than"
            yield (
                f"{opening} {joint} `{first}`. Net benefit changes by {cell(benefit)} cases per "
                f"1,000: {_which_is_better(benefit, unproven)}."
            )
        else:
            risk = find(part.rows, "observed_risk")
            missed = _people(max(risk.estimate - cases.estimate, 0), "case") if risk else "some"
            yield f"{opening}, and misses {missed}. Net benefit is {cell(benefit)} cases per 1,000."


def _side(row: Row | None, null: float = 0.0) -> int:
    """+1 or -1 if the interval lies wholly above or below `null`."""
    if row is None or row.lower is None or row.upper is None:
        return 0
    return (row.lower > null) - (row.upper < null)


def _which_is_better(difference: Row, unproven: str | None) -> str:
    if not _side(difference):
        return "no clear difference"
    leader = difference.model if _side(difference) > 0 else difference.versus
    if leader == unproven:
        return "not enough, as the test does not show that the added terms matter"
    return f"`{leader}` is better"


def _against_simple_policies(part: Assessment, threshold: float) -> Iterator[Paragraph]:
    by_standing: dict[str, list[str]] = {}
    for model in part.models:
        over_all, over_none = (
            find(part.rows, name, model=model, threshold=threshold)
            for name in ("interventions_avoided", "net_benefit")
        )
        if over_all and over_none:
            # The policy against which the model stands worst; of two alike, the better one.
            clear, _, rival = min(
                (_side(over_all), over_all.estimate * odds(threshold), "everyone"),
                (_side(over_none), over_none.estimate, "no one"),
            )
            standing = {-1: "worse than", 0: "not clearly better than"}.get(clear)
            words = f"{standing} treating {rival}" if standing else ""
            by_standing.setdefault(words, []).append(model)
    for words, models in by_standing.items():
        subject = f"At {level(threshold)}, {_names(models)} {'is' if len(models) == 1 else 'are'}"
        if words:
            yield Paragraph(f"{subject} {words}.", "warning")
        else:
            yield Paragraph(f"{subject} better than treating everyone or no one.")


def _across_thresholds(part: Assessment, unproven: str | None) -> str:
    curve, grid, (first, *later) = part.net_benefit_curve, part.threshold_grid, part.models
    benefit = {(row.model, row.threshold): row.estimate for row in select(curve, versus=None)}

    def useful(model: str, rows: list[Row]) -> list[Row]:
        rivals = (max(benefit.get((TREAT_ALL, row.threshold), 0), 0) for row in rows)
        return [
            r
            for r, best in zip(rows, rivals, strict=True)
            if benefit[model, r.threshold] > best + 1e-12
        ]

    sentences = ["No threshold was given."]
    for model in later:
        differences, said = select(curve, model=model, versus=first), len(sentences)
        for sign, leader, other in ((1, model, first), (-1, first, model)):
            leads = useful(leader, [row for row in differences if sign * row.estimate > 0])
            clear = _runs([row for row in leads if _side(row) == sign and leader != unproven], grid)
            clear = [run for run in clear if any(map(_stands_out, run))]
            if runs := _runs(leads, grid):
                differences = _outside(runs, differences)  # or the two ranges could overlap
                how = f"clearly so at {_ranges(clear)}" if clear else "but nowhere clearly"
                where = f"in net benefit at thresholds of {_ranges(runs)}"
                sentences.append(f"`{leader}` leads `{other}` {where}, {how}.")
        if len(sentences) == said:
            sentences.append(f"Neither `{first}` nor `{model}` leads over any range of thresholds.")
    for model in part.models:
        runs = _runs(useful(model, select(curve, model=model, versus=None)), grid)
        standing = f"beats treating everyone or no one at {_ranges(runs)}"
        sentences.append(
            f"`{model}` {standing if runs else 'is no better than treating everyone or no one'}."
        )
    return " ".join(sentences)


def _stands_out(row: Row) -> bool:
    assert row.lower is not None
    assert row.upper is not None
    return abs(row.estimate) > _SURE_ON_A_CURVE * (row.upper - row.lower) / 3.92


def _runs(rows: list[Row], grid: tuple[float, ...]) -> list[list[Row]]:
    """Stretches of neighbouring thresholds. One point's lapse does not end a stretch."""
    runs: list[list[Row]] = []
    last = -3
    for row in rows:
        place = grid.index(row.threshold)
        if place - last > 2:
            runs.append([])
        runs[-1].append(row)
        last = place
    return [run for run in runs if len(run) >= _SHORTEST_RUN]


def _outside(runs: list[list[Row]], rows: list[Row]) -> list[Row]:
    spans = [range(rows.index(run[0]), rows.index(run[-1]) + 1) for run in runs]
    return [row for place, row in enumerate(rows) if not any(place in span for span in spans)]


def _ranges(runs: list[list[Row]]) -> str:
    ends = ((level(run[0].threshold or 0), level(run[-1].threshold or 0)) for run in runs)
    return " and ".join(f"{low} to {high}" for low, high in ends)


def _about_scores(rows: list[Row]) -> str:
    moved = find(rows, "reclassified", model="new", versus="old")
    difference = find(rows, "auc", model="new", versus="old")
    assert moved is not None
    text = f"{percent(moved.estimate)} of people change category."
    if difference:
        size = with_interval(difference, lambda value: decimal(value, signed=True))
        text += f" The AUC changes by {size}: {_which_is_better(difference, None)} in ranking."
    return text + " Net benefit needs the risk at which each category starts (--threshold)."


def _calibration(part: Assessment) -> Iterator[Paragraph]:
    passing = []
    for model in part.models:
        ratio, slope, error = (
            find(part.rows, name, model=model) for name in ("oe_ratio", "calibration_slope", "ici")
        )
        faults = [
            *_fault(ratio, "too low on average", "too high on average", "observed/expected"),
            *_fault(slope, "too alike", "too extreme", "slope"),
        ]
        if not faults and error and error.lower:
            size = with_interval(error, percent)
            sure = error.lower > error.estimate / 3
            if error.upper is None or error.upper > 0.1 * _smaller_risk(part):
                faults = [(f"off the calibration curve by {size} on average", sure)]
        if faults:
            verb = "is" if any(sure for _, sure in faults) else "may be"
            found = " and ".join(words for words, _ in faults)
            yield Paragraph(f"`{model}` {verb} miscalibrated: its risks are {found}.", "warning")
        elif slope is None:
            yield Paragraph(f"The calibration of `{model}` could not be fully checked.", "warning")
        else:
            passing.append(model)
    if passing:
        verb = "shows" if len(passing) == 1 else "show"
        yield Paragraph(f"{_names(passing)} {verb} no clear miscalibration.")


def _smaller_risk(part: Assessment) -> float:
    risk = find(part.rows, "observed_risk")
    return min(risk.estimate, 1 - risk.estimate) if risk else 0.0


def _fault(row: Row | None, above: str, below: str, name: str) -> Iterator[tuple[str, bool]]:
    """What is wrong where a figure should be 1, and whether that is beyond reasonable doubt."""
    if row is None or row.lower is None or row.upper is None or not _side(row, 1):
        return
    if _CLOSE[0] < row.lower and row.upper < _CLOSE[1]:
        return
    nearer_limit = row.lower if row.estimate > 1 else row.upper
    sure = abs(row.estimate - 1) > _SURE_OF_ONE_IN_THREE * abs(row.estimate - nearer_limit) / 1.96
    size = with_interval(row, lambda value: decimal(value, 2))
    yield f"{above if row.estimate > 1 else below} ({name} {size.replace(' (', ', ')}", sure
