"""One recipe, validated: what can be claimed of its making, and the model to keep."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.imputation.cohorts import completed_tables, stacked
from riskwise.inference.arrays import Floats
from riskwise.models.base import Model
from riskwise.models.development import digest_for
from riskwise.models.fittable import Fit
from riskwise.models.gaps import as_the_model_reads
from riskwise.models.imputing import imputer_for
from riskwise.models.kinds.refitted import RefittedModel
from riskwise.models.kinds.revised import RevisedModel
from riskwise.rows import Row, find, select
from riskwise.validation.claims import Claim
from riskwise.validation.comparison import Contest
from riskwise.validation.contenders import MODEL
from riskwise.validation.instability import gaps_on
from riskwise.validation.saved_model import SavedModel

LEAST_SHRINKAGE = 0.9  # that Riley's criteria accept
NO_SIZE = "without a penalty, these terms cannot be fitted or do no better than chance"
_IMPUTATIONS = 5  # where only a mean over them is wanted


class Sizes(NamedTuple):
    """The people needed for each purpose; infinite if no number would do."""

    overfitting: float
    overall_risk: float


@dataclass(frozen=True, slots=True, kw_only=True)
class DevelopmentClaim(Claim):
    """One that rests on a single figure, which is its `estimate`."""

    claim: Literal[  # type: ignore[assignment]
        "large_enough", "too_small", "overfitted", "not_overfitted", "instability", "evpi"
    ]
    estimate: float | None = None


@dataclass(frozen=True, eq=False)
class Development:
    contest: Contest
    needed: Sizes | None  # by Riley's criteria, if those apply to the model

    @property
    def cohort(self) -> Cohort:
        return self.contest.validation.apparent.cohort

    @property
    def fit(self) -> Fit | None:
        """An estimator has none."""
        return self.contest.fits.get(MODEL)

    @cached_property
    def model(self) -> Model:
        """With intervals from the refits if it has none of its own, and reading raw columns."""
        contest = self.contest
        model = self.fit.model if self.fit else contest.final[MODEL].model
        if not self.fit:
            model = replace(model, scope=model.scope.knowing(digest_for(model, self.cohort)))
        if probes := MODEL in contest.tracers and contest.tracers[MODEL].probes:
            refitted = np.array([trace.probed for trace in contest.traces(MODEL)])
            link = contest.validation.refits.resampler.link
            gaps = gaps_on(link, refitted, probes(contest.final[MODEL].model)).swapaxes(0, 1)
            model = RefittedModel.of(
                model, probes.people.table, tuple(filter(None, probes.times)), gaps
            )
        return (
            self._revising(contest.contenders.saved, model) if contest.contenders.saved else model
        )

    @cached_property
    def rows(self) -> list[Row]:
        """Those besides the contest's and the study's."""
        own = [row for row in (self.fit.rows if self.fit else ()) if row.measure != "n"]
        if self.needed and max(self.needed) < math.inf:
            sizes = (None, max(self.needed)), *self.needed._asdict().items()
            own += (Row(measure="people_needed", term=term, estimate=n) for term, n in sizes)
        own.append(Row(measure="failed_refits", estimate=self.contest.validation.refits.failures()))
        return [replace(row, model=MODEL) for row in (*own, *self._values_of_information())]

    @cached_property
    def claims(self) -> tuple[DevelopmentClaim, ...]:
        if self.contest.validation.study.no_verdict:
            return ()
        moved = select(self.contest.rows, measure="instability", model=MODEL)
        return (
            *self._of_size(),
            *self._of_overfitting(),
            *(_claim("instability", row, *self._switching(row)) for row in moved),
            *(_claim("evpi", row) for row in select(self.rows, measure="evpi")),
        )

    def _of_size(self) -> Iterator[DevelopmentClaim]:
        if row := find(self.rows, "people_needed", model=MODEL):
            enough = row.estimate <= self.cohort.design.people
            yield _claim("large_enough" if enough else "too_small", row)
        elif self.needed is not None:
            yield DevelopmentClaim(claim="too_small", model=MODEL, reason=NO_SIZE)

    def _of_overfitting(self) -> Iterator[DevelopmentClaim]:
        """By the model's own slope; or, if it has none, by that of its held-out risks.

        Refits take chance in the cohort for truth, so they can clear only a model that predicts.
        """
        study = self.contest.validation.study
        longest = study.at(self.contest.contenders.longest)
        held_out = longest.get(
            "hazard_slope" if longest.horizon else "calibration_slope", model=MODEL
        )
        own = find(self.contest.rows, "shrinkage", model=MODEL)
        if own and own.estimate < LEAST_SHRINKAGE:
            yield _claim("overfitted", own)
        elif (
            own
            and held_out
            and (held_out.lower or 0) > 0
            and (held_out.upper or 0) > LEAST_SHRINKAGE
        ):
            yield _claim("not_overfitted", own, held_out)
        elif (
            not own
            and held_out
            and (held_out.upper or 1) < 1
            and MODEL not in longest.replicates.apparent
        ):
            yield _claim("overfitted", replace(held_out, horizon=longest.horizon))

    def _switching(self, moved: Row) -> list[Row]:
        keys = {"model": MODEL, "horizon": moved.horizon, "group": moved.group}
        return select(self.contest.rows, measure="threshold_instability", **keys)

    def _values_of_information(self) -> Iterator[Row]:
        validation = self.contest.validation
        for part in validation.study.parts:
            refits = (
                validation.refits.whole(validation.refits.reruns) if part.plan.thresholds else ()
            )
            refitted = [one.risks[part.horizon][MODEL] for one in refits]
            risk = validation.apparent.risks[part.horizon][MODEL]
            for threshold in part.plan.thresholds:
                value = evpi(risk, refitted, self.cohort.design.weight, threshold)
                yield Row(measure="evpi", horizon=part.horizon, threshold=threshold, estimate=value)

    def _revising(self, old: Model, fit: Model) -> Model:
        """It has seen whomever the old model has, and imputes the columns of both."""
        contenders, cohort = self.contest.contenders, self.cohort
        saved = SavedModel(
            model=old, spec=cohort.spec, clock=self.contest.validation.study.plan.clock
        )
        bare = replace(fit.scope, digests=(), summary=None, imputer=None)
        model = RevisedModel(
            clock=fit.clock,
            causes=fit.causes,
            df=fit.df,
            exact=fit.exact or old.exact,
            scope=replace(bare, labels=old.labels | fit.labels),
            old=old,
            horizon=contenders.longest,
            from_start=cohort.events.entry is not None and saved.counts_from_origin(cohort),
            fit=replace(fit, scope=bare),
        )
        missing, imputer = contenders.missing, None
        if missing.imputes:
            seen = replace(cohort, table=as_the_model_reads(model, cohort.table))
            formulas, rng = (
                [one.parsed for one in model.encodings],
                np.random.default_rng(missing.seed),
            )
            tables = completed_tables(
                seen, formulas, missing.auxiliary, _IMPUTATIONS, rng, outcome=cohort.events
            )
            imputer = imputer_for(model, seen.table, stacked(seen, tables))
        scope = replace(model.scope, imputer=imputer)
        return replace(model, scope=scope.knowing(digest_for(model, cohort), *old.scope.digests))


def evpi(risk: Floats, refitted: Iterable[Floats], weight: Floats, threshold: float) -> float:
    """The expected value of perfect information, in net benefit (Sadatsafavi et al. 2022).

    Each refit is a draw of the correct model. It is the mean net benefit of acting on that, less
    the best mean of acting on `risk`, of treating everyone and of treating no one.
    """
    share, policies = weight / weight.sum(), []
    for correct in refitted:
        gain = share * (correct - threshold) / (1 - threshold)
        policies.append((gain.clip(0).sum(), gain[risk >= threshold].sum(), gain.sum(), 0.0))
    knowing, *others = np.mean(policies, axis=0).tolist()
    return max(float(knowing - max(others)), 0.0)


def _claim(kind: Any, row: Row, *more: Row) -> DevelopmentClaim:
    keys: Any = {"horizon": row.horizon, "threshold": row.threshold, "group": row.group}
    return DevelopmentClaim(
        claim=kind, model=MODEL, estimate=row.estimate, evidence=(row, *more), **keys
    )
