"""What an evaluation did, in words for a manuscript. Only what was run is mentioned."""

from collections.abc import Iterator, Sequence

from riskwise.data.bands import plain_number
from riskwise.data.flow import Flow
from riskwise.measures.catalogue import MEASURES, Topic
from riskwise.reports.document import Block, Figure, walk
from riskwise.reports.manuscript.intervals import interval_methods
from riskwise.reports.manuscript.paper import Heading
from riskwise.reports.manuscript.participants import landmarking
from riskwise.reports.numbers import level, people
from riskwise.rows import Row
from riskwise.validation.performance import Performance
from riskwise.validation.study import Study
from riskwise.validation.subgroups import BETWEEN_GROUPS, POOLED, TREND
from riskwise.version import __version__
from riskwise.words import listing

POOLED_BY_RUBIN = (
    "pooled by Rubin's rules (Rubin 1987), with small-sample degrees of freedom (Barnard and Rubin "
    "1999), and any chi-squared statistics by the D2 rule (Li et al. 1991)."
)


def of_study(study: Study, results: Sequence[Block], fitting: Sequence[str]) -> list[str]:
    """Sentences on the data, measures and intervals. `fitting` says how any risks were made."""
    rows, part = list(study.rows()), study.parts[0]
    ran = {row.measure for row in rows}
    ran |= {name for b in walk(results) if isinstance(b, Figure) for name in b.measures}
    return [
        *_data(part, fitted=bool(fitting)),
        *fitting,
        *(Heading("Censoring"), *_censoring(study)),
        *(Heading("Performance"), *_calibration(part, ran), *_discrimination(part, ran)),
        Heading("Decisions"),
        *(*_decisions(study, ran), *_reclassification(ran, timed=bool(part.horizon))),
        *(Heading("Groups"), *_groups(study, rows)),
        Heading("Inference"),
        *(*_inference(study, ran, fitted=bool(fitting)), *interval_methods(rows)),
    ]


def left_out(flow: Flow) -> Iterator[str]:
    if flow.left_out:
        yield f"Of {flow.read:,} {flow.noun}, we left out {flow.lost:,}: {flow.reasons}."


def _among(ran: set[str], **phrases: str) -> list[str]:
    return [phrase for measure, phrase in phrases.items() if measure in ran]


def _of_topic(ran: set[str], topic: Topic, **phrases: str) -> list[str]:
    """The same, and then any other measure of the topic by its label. "" leaves one unsaid."""
    others = {k: m.label for k, m in MEASURES.items() if m.topic == topic and k not in phrases}
    return list(filter(None, _among(ran, **phrases, **others)))


def _data(part: Performance, *, fitted: bool) -> Iterator[str]:
    plan, cohort, named = part.plan, part.cohort, part.cohort.spec.outcome
    kinds = {"predicted risks of": part.risk_models, "scores": list(plan.scores)}
    if plan.categories or len(plan.scores) == 1:
        kinds["ordered scores" if plan.categories else "score"] = kinds.pop("scores")
    judged = (f"the {k} {listing(f'`{m}`' for m in names)}" for k, names in kinds.items() if names)
    sample = f" from {cohort.spec.sampling.title}" if cohort.spec.sampling.title else ""
    yield (
        f"We evaluated {', and '.join(judged)} in "
        f"{people(part.counts.people)} {cohort.flow.noun}{sample}, with riskwise {__version__}."
    )
    yield from landmarking(cohort.spec.landmarks)
    yield from left_out(cohort.flow)
    yield from part.replicates.methods
    if part.replicates.imputations:
        yield (
            f"Each of {part.replicates.imputations} imputed data sets was analysed, and the "
            f"results were {POOLED_BY_RUBIN} Summary ratios were pooled as logarithms, and "
            "summary proportions such as the AUC as log odds."
        )
    case = f"A case had `{named.event}` = {cohort.events.causes[0]}"
    case += f" ({name})" if " = " not in (name := cohort.event_name()) else ""
    if named.time is None:
        yield f"{case}."
    else:
        horizons = listing(f"{horizon:g}" for horizon in plan.horizons)
        unit = named.time_unit or f"in the units of `{named.time}`"
        since = f", counted from `{named.entry}`" if named.entry else ""
        since = ", counted from the landmark" if cohort.spec.landmarks else since
        yield f"{case} at or before the horizon of {horizons} ({unit}{since})."
        if competing := cohort.events.causes[1:]:
            yield (
                f"People with a competing event ({listing(map(cohort.event_name, competing))}) "
                "were non-cases."
            )
    if plan.scores and not plan.categories:
        yield "A score was taken only to rank people, and so has no calibration."
    if not fitted and plan.has_risks:
        yield "The risks were taken as given: no model was fitted or recalibrated in this analysis."
    if own := [f"`{model}`" for model in part.models if model in part.replicates.apparent]:
        yield f"The figures for {listing(own)} are apparent, being from the data of the fit."


def _censoring(study: Study) -> Iterator[str]:
    cohort, censoring = study.cohort, study.plan.censoring
    if cohort.events.time is None:
        return
    weights = "the inverse probability of remaining uncensored"
    adjusted = [f"{part.horizon:g}" for part in study.parts if part.adjusted]
    if censoring and adjusted:
        yield (
            f"Observed risks, and all measures that need case status, were weighted by {weights}, "
            f"from a Cox model (Cox 1972) of censoring up to the horizon on `{censoring.text}`."
        )
        return
    estimator = (
        "Aalen-Johansen method (Aalen and Johansen 1978)"
        if cohort.events.causes[1:]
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
        if study.plan.scores and not study.plan.categories:
            yield "A score entered that model as the normal quantile of its rank."


def _calibration(part: Performance, ran: set[str]) -> Iterator[str]:
    sampled = part.cohort.spec.sampling.title
    if used := _of_topic(
        ran,
        "calibration",
        **dict.fromkeys(("mean_risk", "ici", "e50", "e90"), ""),
        oe_ratio="the ratio of observed to mean predicted risk",
        calibration_intercept="the calibration intercept (with the slope fixed at 1)",
        calibration_slope="the slope of a logistic regression on the log odds of risk (Cox 1958)",
        hazard_slope="that of a proportional hazards model on log(-log(1 - risk))",
    ):
        yield f"Calibration was measured by {listing(used)}."
    distances = _among(ran, ici="mean (ICI)", e50="median", e90="90th centile")
    if distances or "calibrated_log_odds" in ran:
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
        if part.horizon or sampled:
            yield "Groups with under 5 cases or non-cases were first merged."
        if sampled:
            yield "The test used the design's covariance of the groups."


def _discrimination(part: Performance, ran: set[str]) -> Iterator[str]:
    timed, plan = part.horizon is not None, part.plan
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
        expected_auc="the AUC expected if the risks were right (van Klaveren et al. 2016)",
        harrell_c="Harrell's C up to the horizon (Harrell et al. 1982)",
        uno_c="Uno's C up to the horizon (Uno et al. 2011)",
        partial_auc=f"the partial AUC up to a false-positive rate of {at_fpr}",
        sensitivity_at_fpr=f"sensitivity at a false-positive rate of {at_fpr}",
        fpr_at_sensitivity=f"the false-positive rate at a sensitivity of {at_sensitivity}",
        mrd="the mean risk difference",
        aard="the above-average risk difference",
    ):
        yield f"Discrimination was measured by {listing(used)}."
    if part.cohort.events.causes[1:] and ran & {"harrell_c", "uno_c"}:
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
    if "pev" in ran:
        yield "The spread of risks was drawn as a predictiveness curve (Pepe et al. 2008)."


def _decisions(study: Study, ran: set[str]) -> Iterator[str]:
    part, plan = study.parts[0], study.plan
    decides = [name for name in ran if name in MEASURES and MEASURES[name].topic == "decisions"]
    if plan.categories and not plan.thresholds:
        yield from (
            ["Each cut between categories was judged as a rule for treating."] if decides else []
        )
        return
    for one in study.parts if plan.timed_thresholds else [part]:
        if given := " or ".join(map(level, one.plan.thresholds)):
            when = f" by horizon {one.horizon:g}" if plan.timed_thresholds else ""
            yield f"High risk meant a risk of at least {given}{when}."
    for name, score in () if plan.categories else plan.scores.items():
        if score.cuts:
            cuts = " or ".join(map(plain_number, score.cuts))
            yield f"A score of at least {cuts} on `{name}` was judged as a rule for treating."
    if "net_benefit" in ran:
        chosen = any(one.plan.thresholds for one in study.parts)
        unset = "" if chosen else " over a range of thresholds, as none was specified"
        yield (
            "Net benefit (Vickers and Elkin 2006) was compared with that of treating everyone or "
            f"no one{unset}."
        )
    if part.horizon and (decides or "net_benefit" in ran):
        yield (
            "Measures at a threshold came from the observed risk among those at or above it "
            "(Vickers et al. 2008)."
        )
    if "relative_utility" in ran:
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


def _groups(study: Study, rows: Sequence[Row]) -> Iterator[str]:
    variants = {row.variant for row in rows}
    if study.plan.grouped_by:
        columns = listing(f"`{name}`" for name in study.plan.grouped_by)
        yield f"Measures were estimated afresh within each group of {columns}."
    if BETWEEN_GROUPS in variants:
        yield "Each later group was compared with the first by unadjusted Wald tests."
    if TREND in variants:
        yield (
            "A trend was the least-squares slope of the groups' figures on their mean values, "
            "weighted by their sizes, with an unadjusted Wald test."
        )
    if POOLED in variants:
        yield (
            "Centres were pooled by random effects (restricted maximum likelihood), with "
            "proportions and the AUC as log odds and the observed/expected ratio as a logarithm "
            "(Snell et al. 2018). These followed binomial and Poisson models (Stijnen et al. "
            "2010), so that centres with no events counted, and variances came from each "
            "centre's size. Confidence intervals are those of Hartung and Knapp (2001) and "
            "prediction intervals those of Higgins et al. (2009), both widened for the doubt "
            "that small centres leave."
        )


def _inference(study: Study, ran: set[str], *, fitted: bool) -> Iterator[str]:
    spec = study.cohort.spec
    yield "All intervals are 95%, and bands are pointwise."
    if study.parts[0].rivals:
        yield "Differences between models are paired."
    if not study.no_verdict:
        yield (
            "Each kind of conclusion was held to a 5% chance of any error, over all models, "
            "thresholds, horizons and groups, by a step-down test of the largest statistic (Romano "
            "and Wolf 2005)."
        )
    if fitted:
        return  # how the fitting enters the standard errors is the caller's to say
    allowed = ["the estimation of the censoring weights"] * bool(spec.outcome.time)
    allowed += ["the sampling design"] * bool(spec.sampling.title)
    allowing = f", allowing for {listing(allowed)}" if allowed else ""
    yield f"Standard errors came from influence functions{allowing}."
    if "auc" in ran and not allowed:
        yield "For the AUC this is the variance of DeLong et al. (1988)."
