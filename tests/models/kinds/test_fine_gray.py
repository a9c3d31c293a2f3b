import numpy as np
import polars as pl
import pytest

import riskwise
from tests.fitting import data, figures, two_causes

OUTCOME = {"time": "time", "event": "status"}


def test_without_ties_it_is_cmprsk():
    # crr(time + (1:205)/1000, status, cbind(age, male, thickness, ulcer), gtol = 1e-12)
    people = data("melanoma").with_columns(time=pl.col("time") + np.arange(1, 206) / 1000)
    formula = "age + male + thickness + ulcer"
    fit = riskwise.fit(people, model="fine-gray", formula=formula, censoring="1", **OUTCOME)
    assert figures(fit) == pytest.approx([0.005927736056, 0.4050316893, 0.08999459176, 1.12862982])
    se = np.array([0.009290218289, 0.275576703368, 0.038364502306, 0.303440498999])
    assert figures(fit, field="se") == pytest.approx(se * np.sqrt(205 / 204), rel=1e-3)


@pytest.mark.parametrize(
    ("ties", "expected"),
    [  # coxph(Surv(fgstart, fgstop, fgstatus) ~ ..., finegray(...), weights = fgwt, ties = ties)
        ("efron", [-0.01809240034, -0.20080297657, -0.01389871832, 0.92218657527]),
        ("breslow", [-0.01809395162, -0.20074121846, -0.01389338782, 0.92210581557]),
    ],
)
def test_with_ties_it_is_survival(ties, expected):
    formula = "age + male + hgb + mspike"
    fit = riskwise.fit(
        data("mgus2"), model="fine-gray", formula=formula, ties=ties, censoring="1", **OUTCOME
    )
    assert figures(fit) == pytest.approx(expected)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_with_one_cause_it_is_cox(ties):
    people = two_causes(200).with_columns(status=pl.col("status") % 2, w=1.0)
    options = {"formula": "x + z", "ties": ties, "weight": "w", **OUTCOME}
    ours, cox = (riskwise.fit(people, model=kind, **options) for kind in ("fine-gray", "cox"))
    assert figures(ours, field="lower") == pytest.approx(figures(cox, field="lower"))
    ours, cox = (riskwise.predict(fit, people, horizon=5).table()["upper"] for fit in (ours, cox))
    assert ours.to_numpy() == pytest.approx(cox.to_numpy())
