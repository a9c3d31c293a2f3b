"""Standard errors rest on influence, so check it: by nudging weights, or by the bootstrap."""

from dataclasses import replace
from functools import partial
from itertools import chain
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from riskwise.inference.policy import Statistic
from riskwise.measures.catalogue import MEASURES
from riskwise.planning import enrichment
from riskwise.validation.estimates import estimates, overall, tables
from riskwise.validation.plan import Plan
from riskwise.validation.predictions import Sample
from tests.cohorts import KINDS, cohort, outcome_of

# These hang on a quantile or an estimated cut, which moves in jumps.
ROUGH = {"e50", "e90", "aard", "sensitivity_at_fpr", "fpr_at_sensitivity"}
# These take the number of people in the cell as given.
CONDITIONAL = {"cell_cases", "cell_noncases"}
PLAN = Plan(thresholds=(0.15, 0.35), nri=True)


def everything(kind, sample):
    plan = replace(PLAN, horizons=(None if kind == "binary" else 5,))
    with (  # these two would keep a standard error and drop the influence
        patch("riskwise.validation.risk_groups.finished", list),
        patch("riskwise.validation.estimates.Everyone", lambda outcome: outcome),
    ):
        return list(chain(*(step(plan, sample) for step in (overall, estimates, tables))))


def findings(question, kind, data, weight):
    sample = Sample(outcome_of(kind, data, weight), {"old": data["old"], "new": data["new"]})
    return {f.key: f for f in question(sample) if isinstance(f, Statistic) and f.se}


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=4, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6), step=st.sampled_from([None, 1.0]))
def test_influence_is_the_derivative_in_log_weight(kind, seed, step):
    rng = np.random.default_rng(seed)
    data = cohort(150, seed, step=step)
    if step:
        data["old"], data["new"] = data["old"].round(2) + 0.001, data["new"].round(2) + 0.001
    weight, direction = rng.uniform(0.5, 3, 150), rng.standard_normal(150)
    at = partial(findings, partial(everything, kind), kind, data)

    here, up, down = (at(weight * np.exp(nudge * direction)) for nudge in (0, 1e-6, -1e-6))

    smooth = {key: f for key, f in here.items() if f.measure not in ROUGH | CONDITIONAL}
    timed = {name for name, m in MEASURES.items() if m.needs_time and kind == "binary"}
    assert {f.measure for f in smooth.values()} >= MEASURES.keys() - ROUGH - timed
    for key, found in smooth.items():
        if found.measure in ("sensitivity", "false_positive_rate") and is_capped(found, here):
            continue
        (influence,) = found.se.args
        slope = (up[key].value - down[key].value) / 2e-6
        assert influence @ direction == pytest.approx(slope, rel=1e-4, abs=1e-7), key


def is_capped(found, others):
    keys = (("threshold", found.keys["threshold"]),)
    return any(others[found.measure, ("model", m), *keys].value == 1 for m in ("old", "new"))


@pytest.mark.parametrize("kind", ["binary", "competing"])
def test_rough_measures_agree_with_the_bootstrap(kind):
    n, rng = 4000, np.random.default_rng(1)
    data = cohort(n, 1)
    # Far from calibrated, so that the distances are away from zero and the cut of `aard` matters.
    data["old"], data["new"] = data["old"] ** 1.7, data["new"] ** 0.5
    trial = enrichment.Trial(reduction=0.3, screen_out=(0.6,), screening_cost=1, patient_cost=9)

    def question(sample):
        yield from estimates(Plan(measures=tuple(ROUGH)), sample)
        yield from enrichment.enriched(trial, sample)

    analytic = findings(question, kind, data, np.ones(n))
    draws = [findings(question, kind, data, rng.exponential(size=n)) for _ in range(250)]

    assert {found.measure for found in analytic.values()} >= ROUGH | {"total_cost"}
    for key, found in analytic.items():
        spread = np.std([draw[key].value for draw in draws])
        # 250 draws know a spread to 4.5%, and a quantile's bootstrap is itself rough.
        assert found.se() == pytest.approx(spread, rel=0.25), key
