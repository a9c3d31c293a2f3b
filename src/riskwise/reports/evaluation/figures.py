"""The figures of an evaluation, with their captions. Nothing is drawn until it is asked for."""

from collections.abc import Iterator
from functools import partial

from riskwise.reports.document import Figure
from riskwise.reports.evaluation.captions import bands_and_lines, composed
from riskwise.reports.plots import curves, risks
from riskwise.reports.plots.series import MOST_BANDS
from riskwise.validation import risk_groups
from riskwise.validation.performance import Performance

_CALIBRATION = ("calibration_slope", "ici", "e50", "e90", *risk_groups.NAMES)


def overview(part: Performance) -> Iterator[Figure]:
    if part.plan.categories:
        yield from _of_scores(part)
        return
    band = ", with its 95% band," if len(part.models) <= MOST_BANDS else ""
    yield composed(
        part,
        "overview",
        "Performance at a glance. A: the nearer the top left corner, the better cases are told "
        f"from non-cases. B: the curve{band} follows the diagonal where risks are right. C: at "
        "your threshold, the highest line is the best policy. D: a good model puts cases to the "
        "right and non-cases to the left.",
        [
            partial(curves.roc, part, bands=False),
            partial(curves.calibration, part),
            partial(curves.decision, part, bands=False),
            partial(risks.distribution, part, bands=False),
        ],
        lettered=True,
    )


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
    if not part.plan.wants(*_CALIBRATION):
        return
    points = " Points are the risk groups, with 95% intervals." * part.plan.wants(
        "bin_observed_risk"
    )
    yield composed(
        part,
        "calibration",
        "Observed against predicted risk. The smooth curve runs from the 1st to the 99th centile "
        f"of risk, with a pointwise 95% band.{points} Above the diagonal, risks are too low.",
        [partial(curves.calibration_of, part, model) for model in part.models],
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
            + bands_and_lines(part, thresholds=True)
        )
        yield composed(part, "risk-distribution", caption, [partial(risks.distribution, part)])
    if wants("pev"):
        caption = (
            "Predictiveness curve. The further it strays from the observed risk, the more a "
            f"calibrated model tells people apart.{bands_and_lines(part, thresholds=True)}"
        )
        yield composed(part, "predictiveness", caption, [partial(risks.predictiveness, part)])


def decisions(part: Performance) -> Iterator[Figure]:
    wants = part.plan.wants
    if part.plan.categories:
        return
    reading = bands_and_lines(part, thresholds=True)
    if wants("net_benefit"):
        caption = f"Decision curve. At each threshold the highest line is the best policy.{reading}"
        yield composed(
            part, "decision-curve", caption, [partial(curves.decision, part)], shows=["net_benefit"]
        )
    if wants("net_benefit") and len(part.models) > 1:
        caption = (
            "Paired difference in net benefit. Where it is above zero, the model does better than "
            f"{_rivals(part)}.{bands_and_lines(part, len(part.models) - 1, thresholds=True)}"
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
    if not part.plan.measures:
        yield composed(
            part,
            "integrated",
            "Pepe's integrated plot. Find a threshold on the upper panel, and read down for the "
            f"shares of cases and of non-cases treated.{bands_and_lines(part)}",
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
