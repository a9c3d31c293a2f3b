"""The figures of an evaluation, with their captions. Nothing is drawn until it is asked for."""

from collections.abc import Iterator
from functools import partial

from riskwise.reports.document import Figure
from riskwise.reports.evaluation.captions import bands_and_lines, composed
from riskwise.reports.plots import curves, risks
from riskwise.reports.plots.canvas import Painter
from riskwise.reports.plots.series import MOST_BANDS, along_thresholds
from riskwise.validation import risk_groups
from riskwise.validation.performance import Performance

_CALIBRATION = ("calibration_slope", "ici", "e50", "e90", *risk_groups.NAMES)


def overview(part: Performance) -> Iterator[Figure]:
    if part.plan.categories:
        yield from _of_scores(part)
        return
    band = ", with its 95% band," if len(part.risk_models) <= MOST_BANDS else ""
    scores, has_risks = list(part.plan.scores), part.plan.has_risks
    panels: list[tuple[bool, str, Painter]] = [
        (
            True,
            "the nearer the top left corner, the better cases are told from non-cases",
            partial(curves.roc, part, bands=False),
        ),
        (
            has_risks,
            f"the curve{band} follows the diagonal where risks are right",
            partial(curves.calibration, part),
        ),
        (
            part.decides,
            "at your threshold, the highest line is the best policy",
            partial(curves.decision, part, bands=False),
        ),
        (
            not scores,
            "a good model puts cases to the right and non-cases to the left",
            partial(risks.distribution, part, bands=False),
        ),
        *(
            (True, f"risk should rise with `{name}`", partial(curves.levels, part, name))
            for name in scores
        ),
    ]
    shown = [(reading, painter) for wanted, reading, painter in panels if wanted][:4]
    readings = (f"{x}: {reading}." for x, (reading, _) in zip("ABCD", shown, strict=False))
    caption = f"Performance at a glance. {' '.join(readings)}"
    yield composed(part, "overview", caption, [painter for _, painter in shown], lettered=True)


def levels(part: Performance) -> Iterator[Figure]:
    if part.plan.scores and part.plan.wants("bin_observed_risk"):
        painters = [partial(curves.levels, part, name) for name in part.plan.scores]
        caption = "Observed risk at each level of a score. Bars are 95% intervals."
        yield composed(part, "score-levels", caption, painters)


def _of_scores(part: Performance) -> Iterator[Figure]:
    caption = (
        "Sensitivity and false-positive rate at each cut between categories. Bars are 95% "
        "intervals. The nearer the top left corner, the better."
    )
    yield composed(part, "roc", caption, [partial(curves.roc_points, part)])
    if part.plan.wants("net_benefit"):
        caption = (
            "Net benefit at each threshold. Bars are 95% intervals, set a little apart. Categories "
            "say nothing of other thresholds, so the scores have no curve."
        )
        painter = partial(curves.decision, part)
        yield composed(part, "decision-curve", caption, [painter])


def calibration(part: Performance) -> Iterator[Figure]:
    if not (part.plan.has_risks and part.plan.wants(*_CALIBRATION)):
        return
    points = " Points are the risk groups, with 95% intervals." * part.plan.wants(
        "bin_observed_risk"
    )
    yield composed(
        part,
        "calibration",
        "Observed against predicted risk. The smooth curve runs from the 1st to the 99th centile "
        f"of risk, with a pointwise 95% band.{points} Above the diagonal, risks are too low.",
        [partial(curves.calibration_of, part, model) for model in part.risk_models],
        shows=["calibrated_log_odds"],
    )


def discrimination(part: Performance) -> Iterator[Figure]:
    wants = part.plan.wants
    if part.plan.categories:
        yield from _of_scores(part) if part.plan.measures and wants("auc", "sensitivity") else ()
        return
    if wants("auc", "partial_auc", "sensitivity_at_fpr", "fpr_at_sensitivity"):
        caption = f"ROC curve. The diagonal is a coin toss.{bands_and_lines(part)}"
        yield composed(part, "roc", caption, [partial(curves.roc, part)])
    if wants("mrd", "aard"):
        caption = (
            "Predicted risks of cases and of non-cases. The last bin holds all higher risks."
            + bands_and_lines(part, len(part.risk_models), thresholds=True)
        )
        yield composed(part, "risk-distribution", caption, [partial(risks.distribution, part)])
    if wants("pev"):
        caption = (
            "Predictiveness curve. The further it strays from the observed risk, the more a "
            "calibrated model tells people apart."
            + bands_and_lines(part, len(part.risk_models), thresholds=True)
        )
        yield composed(part, "predictiveness", caption, [partial(risks.predictiveness, part)])


def decisions(part: Performance) -> Iterator[Figure]:
    wants = part.plan.wants
    if part.plan.categories or not part.decides:
        return
    rules = len(part.along_the_curve.cuts(part.models)[-1])
    reading = bands_and_lines(part, rules, thresholds=True)
    if wants("net_benefit"):
        caption = f"Decision curve. At each threshold the highest line is the best policy.{reading}"
        yield composed(
            part, "decision-curve", caption, [partial(curves.decision, part)], shows=["net_benefit"]
        )
    if wants("net_benefit") and (gains := along_thresholds(part, "net_benefit", differences=True)):
        caption = (
            "Paired difference in net benefit. Where it is above zero, the model does better than "
            f"{_rivals(part)}.{bands_and_lines(part, len(gains), thresholds=True)}"
        )
        painter = partial(curves.benefit_difference, part)
        yield composed(part, "net-benefit-difference", caption, [painter])
    if wants("relative_utility"):
        caption = f"Relative utility. A perfect model would be at 100% throughout.{reading}"
        yield composed(
            part,
            "relative-utility",
            caption,
            [partial(curves.relative_utility, part)],
            shows=["relative_utility"],
        )
    if part.plan.has_risks and not part.plan.measures:
        yield composed(
            part,
            "integrated",
            "Pepe's integrated plot. Find a threshold on the upper panel, and read down for the "
            "shares of cases and of non-cases "
            f"treated.{bands_and_lines(part, len(part.risk_models))}",
            [partial(risks.predictiveness, part), partial(risks.rates_by_centile, part)],
            columns=1,
            height=2.3,
        )


def _rivals(part: Performance) -> str:
    others = [f"for `{model}`, than `{rival}`" for model, rival in part.plan.baselines.items()]
    return f"`{part.models[0]}`" + (f" ({'; '.join(others)})" if others else "")


def reclassification(part: Performance, model: str) -> Iterator[Figure]:
    if part.plan.categories or part.plan.measures:
        return
    yield composed(
        part,
        "reclassification" + (f"-{part.models.index(model) + 1}" if len(part.models) > 2 else ""),
        "Risks under one model against the other. A disc's area is its share of cases or of "
        f"non-cases. `{model}` improves on `{part.rivals[model]}` where cases lie above the "
        "diagonal and non-cases below it. The last bins hold all higher risks.",
        [partial(risks.scatter, part, model, measure) for measure in risks.SIDES],
    )
