"""What an evaluation did, in words for a manuscript. Only what was run is mentioned."""

from collections.abc import Iterator, Sequence

from riskwise.data.flow import Flow
from riskwise.measures.catalogue import MEASURES, Topic
from riskwise.reports.document import Block, Figure, walk
from riskwise.reports.numbers import level, people
from riskwise.validation.assessment import Assessment
from riskwise.validation.study import Setting, Study
from riskwise.validation.subgroups import BETWEEN_GROUPS, POOLED
from riskwise.version import __version__
from riskwise.words import listing

POOLED_BY_RUBIN = (
    "pooled by Rubin's rules (Rubin 1987), with small-sample degrees of freedom (Barnard and Rubin "
    "1999), and any chi-squared statistics by the D2 rule (Li et al. 1991)."
)


def of_study(
    study: Study, results: Sequence[Block], making: Sequence[str], *, fitted: bool
) -> list[str]:
    """Paragraphs on the data, measures and intervals. With `fitted`, the risks were made here."""
    parts = [study.best(horizon) for horizon in study.horizons]
    ran = {row.measure for part in parts for row in part.rows}
    drawn = {b.name.rstrip("-.0123456789") for b in walk(results) if isinstance(b, Figure)}
    timed, part = study.setting.time is not None, parts[0]
    paragraphs = (
        [*_data(study, part, fitted=fitted), *making, *_censoring(study, parts)],
        [
            *_calibration(study.setting, ran, drawn),
            *_discrimination(study, part, ran, drawn),
        ],
        [
            *_decisions(part, ran, drawn, timed=timed),
            *_reclassification(ran, timed=timed),
        ],
        [*_groups(study), *_intervals(study, part, ran, fitted=fitted)],
    )
    return [" ".join(sentences) for sentences in paragraphs]


def left_out(flow: Flow) -> Iterator[str]:
    if flow.left_out:
        yield f"Of {flow.read:,} {flow.noun}, we left out {flow.lost:,}: {flow.reasons}."


def _among(ran: set[str], **phrases: str) -> list[str]:
    return [phrase for measure, phrase in phrases.items() if measure in ran]


def _of_topic(ran: set[str], topic: Topic, **phrases: str) -> list[str]:
    """The same, and then any other measure of the topic by its label. "" leaves one unsaid."""
    others = {k: m.label for k, m in MEASURES.items() if m.topic == topic and k not in phrases}
    return list(filter(None, _among(ran, **phrases, **others)))


def _data(study: Study, part: Assessment, *, fitted: bool) -> Iterator[str]:
    setting = study.setting
    kind = "ordered scores" if setting.categories else "predicted risks of"
    sample = f" from {setting.sampling}" if setting.sampling else ""
    yield (
        f"We evaluated the {kind} {listing(f'`{model}`' for model in part.models)} in "
        f"{people(part.counts.people)} {study.flow.noun}{sample}, with riskwise {__version__}."
    )
    yield from left_out(study.flow)
    if setting.imputations:
        yield (
            f"Each of {setting.imputations} imputed data sets was analysed, and the results were "
            f"{POOLED_BY_RUBIN} Summary ratios were pooled as logarithms, and summary proportions "
            "such as the AUC as log odds."
        )
    case = f"A case had `{setting.event}` = {setting.causes[0]}"
    if setting.time is None:
        yield f"{case}."
    else:
        horizons = listing(f"{horizon:g}" for horizon in study.horizons)
        unit = setting.time_unit or f"in the units of `{setting.time}`"
        since = f", counted from `{setting.entry}`" if setting.entry else ""
        yield f"{case} at or before the horizon of {horizons} ({unit}{since})."
        if competing := setting.causes[1:]:
            yield f"People with a competing event ({listing(competing)}) were non-cases."
    if not fitted and not setting.categories:
        yield "The risks were taken as given: no model was fitted or recalibrated in this analysis."
    if own := [f"`{model}`" for model in part.models if model in study.apparent]:
        yield f"The figures for {listing(own)} are apparent, being from the data of the fit."


def _censoring(study: Study, parts: Sequence[Assessment]) -> Iterator[str]:
    setting = study.setting
    if setting.time is None:
        return
    weights = "the inverse probability of remaining uncensored"
    adjusted = [f"{part.horizon:g}" for part in parts if part.adjusted]
    if setting.censoring and adjusted:
        yield (
            f"Observed risks, and all measures that need case status, were weighted by {weights}, "
            f"from a Cox model (Cox 1972) of censoring up to the horizon on `{setting.censoring}`."
        )
        return
    estimator = (
        "Aalen-Johansen method (Aalen and Johansen 1978)"
        if setting.causes[1:]
        else "Kaplan-Meier method (Kaplan and Meier 1958)"
    )
    yield (
        f"Observed risks were estimated by the {estimator}. Other measures that need case status "
        f"were weighted by {weights}, from the Kaplan-Meier curve of censoring."
    )
    if adjusted:
        yield (
            f"Before horizon {listing(adjusted)}, censoring depended on predicted risk (robust "
            "score test, p < 0.01). The results there, observed risks included, therefore take "
            "their weights from a Cox model (Cox 1972) of censoring on the risks, with "
            "effects that could change over up to three periods."
        )


def _calibration(setting: Setting, ran: set[str], drawn: set[str]) -> Iterator[str]:
    if used := _of_topic(
        ran,
        "calibration",
        **dict.fromkeys(("mean_risk", "ici", "e50", "e90"), ""),
        oe_ratio="the ratio of observed to mean predicted risk",
        calibration_intercept="the calibration intercept (with the slope fixed at 1)",
        calibration_slope="the slope of a logistic regression on the log odds of risk (Cox 1958)",
    ):
        yield f"Calibration was measured by {listing(used)}."
    distances = _among(ran, ici="mean (ICI)", e50="median", e90="90th centile")
    if distances or "calibration" in drawn:
        yield (
            "The calibration curve was a logistic regression on a restricted cubic spline in the "
            "log odds of risk, with up to 3, 4 or 5 knots as the rarer outcome numbered under 200, "
            "under 1,000 or more."
        )
    if distances:
        yield f"We give the {listing(distances)} distance to it (Austin and Steyerberg 2019)."
    for test in _among(
        ran,
        hosmer_lemeshow="Hosmer-Lemeshow test (Hosmer and Lemeshow 1980)",
        greenwood_nam_dagostino="Greenwood-Nam-D'Agostino test (Demler et al. 2015)",
    ):
        yield f"Tenths of risk were checked by the {test}, with one degree of freedom a group."
        if setting.time or setting.sampling:
            yield "Groups with under 5 cases or non-cases were first merged."
        if setting.sampling:
            yield "The test used the design's covariance of the groups."


def _discrimination(
    study: Study, part: Assessment, ran: set[str], drawn: set[str]
) -> Iterator[str]:
    timed, plan = study.setting.time is not None, part.plan
    at_fpr, at_sensitivity = (listing(map(level, x)) for x in (plan.at_fpr, plan.at_sensitivity))
    auc = (
        "cumulative/dynamic AUC (Blanche et al. 2013)"
        if timed
        else "area under the ROC curve (AUC)"
    )
    if used := _of_topic(
        ran,
        "discrimination",
        auc=f"the {auc}",
        harrell_c="Harrell's C up to the horizon (Harrell et al. 1982)",
        uno_c="Uno's C up to the horizon (Uno et al. 2011)",
        partial_auc=f"the partial AUC up to a false-positive rate of {at_fpr}",
        sensitivity_at_fpr=f"sensitivity at a false-positive rate of {at_fpr}",
        fpr_at_sensitivity=f"the false-positive rate at a sensitivity of {at_sensitivity}",
        mrd="the mean risk difference",
        aard="the above-average risk difference",
    ):
        yield f"Discrimination was measured by {listing(used)}."
    if study.setting.causes[1:] and ran & {"harrell_c", "uno_c"}:
        yield "Concordance allowed for competing events (Wolbers et al. 2014)."
    if used := _of_topic(
        ran,
        "overall",
        brier="the Brier score" + " (Gerds and Schumacher 2006)" * timed,
        scaled_brier="the scaled Brier score",
        pev="the proportion of explained variation",
        nagelkerke_r2="Nagelkerke's R² (Nagelkerke 1991)",
    ):
        yield f"Overall accuracy was measured by {listing(used)}."
    if "predictiveness" in drawn:
        yield "The spread of risks was drawn as a predictiveness curve (Pepe et al. 2008)."


def _decisions(part: Assessment, ran: set[str], drawn: set[str], *, timed: bool) -> Iterator[str]:
    plan, decides = part.plan, ran & {"high_risk", "ppv", "sensitivity", "false_positive_rate"}
    if plan.cuts_only:
        yield from (
            ["Each cut between categories was judged as a rule for treating."] if decides else []
        )
        return
    if plan.thresholds:
        yield f"High risk meant a risk of at least {' or '.join(map(level, plan.thresholds))}."
    if "net_benefit" in ran or "decision-curve" in drawn:
        unset = "" if plan.thresholds else " over a range of thresholds, as none was specified"
        yield (
            "Net benefit (Vickers and Elkin 2006) was compared with that of treating everyone or "
            f"no one{unset}."
        )
    if timed and (decides or "net_benefit" in ran or "decision-curve" in drawn):
        yield (
            "Measures at a threshold came from the observed risk among those at or above it "
            "(Vickers et al. 2008)."
        )
    if "relative_utility" in ran or "relative-utility" in drawn:
        yield "Relative utility (Baker et al. 2009) is net benefit over the observed risk."


def _reclassification(ran: set[str], *, timed: bool) -> Iterator[str]:
    if "cell_n" in ran:
        yield "People were cross-classified by category under each pair of models."
    if ran & {"cook_ridker", "cook_ridker_versus"}:
        yield "Calibration was tested over cells of at least 20 people (Cook and Ridker 2009)."
    if kinds := [
        kind
        for kind, stem in (("categorical", "nri"), ("category-free", "cfnri"))
        if any(measure.startswith(stem) for measure in ran)
    ]:
        how = ", from the observed risks of those who moved up and down" if timed else ""
        yield (
            f"The {listing(kinds)} net reclassification index is given by its components{how} "
            "(Pencina et al. 2011). It was not tested, and no conclusion rests on it (Kerr 2022)."
        )


def _groups(study: Study) -> Iterator[str]:
    variants = {row.variant for row in study.across_groups}
    if study.groups:
        yield f"Measures were estimated afresh within each group of `{study.setting.grouped_by}`."
    if BETWEEN_GROUPS in variants:
        yield "Each later group was compared with the first by unadjusted Wald tests."
    if POOLED in variants:
        yield (
            "Centres were pooled by random effects (restricted maximum likelihood), with a model's "
            "proportions and AUC as log odds and its observed/expected ratio as a logarithm (Snell "
            "et al. 2018). Confidence intervals are those of Hartung and Knapp (2001), never "
            "narrower than without their factor, and prediction intervals those of Higgins et al. "
            "(2009)."
        )


def _intervals(study: Study, part: Assessment, ran: set[str], *, fitted: bool) -> Iterator[str]:
    setting = study.setting
    yield "All intervals are 95%, and bands are pointwise."
    if len(part.models) > 1:
        yield "Differences between models are paired."
    if not study.no_verdict:
        yield (
            "Each kind of conclusion was held to a 5% chance of any error, over all models, "
            "thresholds, horizons and groups, by a step-down test of the largest statistic (Romano "
            "and Wolf 2005)."
        )
    if fitted:
        return  # how the fitting enters the intervals is the caller's to say
    allowed = ["the estimation of the censoring weights"] * (setting.time is not None)
    allowed += ["the sampling design"] * (setting.sampling is not None)
    allowing = f", allowing for {listing(allowed)}" if allowed else ""
    yield f"Standard errors came from influence functions{allowing}."
    if "auc" in ran and not allowed:
        yield "For the AUC this is the variance of DeLong et al. (1988)."
    yield (
        "Intervals were of Wilson's score type for proportions and concordance (Wilson 1927), on "
        "the log scale for positive ratios and rates, and otherwise symmetric within the measure's "
        "range; differences of proportions had a small-sample correction (Agresti and Min 2005)."
    )
    if ran & {"ici", "e50", "e90"}:
        paired = ", and differences combine those limits (Zou and Donner 2008)"
        yield (
            "Noise inflates distances to the calibration curve, so their lower limits came from "
            f"inverting a simulation of the curve{paired if len(part.models) > 1 else ''}."
        )
