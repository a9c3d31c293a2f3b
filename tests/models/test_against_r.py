"""What the reference cases leave out. Each comment gives the call in R's survival or survey."""

import polars as pl
import pytest
from pytest import approx  # noqa: PT013

import riskwise
from tests.fitting import data, figures

GBSG = {"model": "cox", "time": "time", "event": "status"}
FLCHAIN = {"model": "cox", "formula": "male + log_flc", "entry": "entry", "time": "exit"}


def test_proportional_hazards_check():
    # cox.zph(coxph(Surv(time, status) ~ factor(grade) + size + nodes + strata(meno)))
    fit = riskwise.fit(data("gbsg"), formula="grade + size + nodes + strata(meno)", **GBSG)
    assert figures(fit, "proportional_hazards") == approx(
        [11.425809, 0.02478388, 0.721426, 12.672754]
    )
    assert figures(fit, "proportional_hazards", "df").tolist() == [2, 1, 1, 4]
    # cox.zph(coxph(Surv(entry, exit, death) ~ male + log_flc))
    fit = riskwise.fit(data("flchain"), event="death", **FLCHAIN)
    assert figures(fit, "proportional_hazards") == approx([3.5095807, 25.547417, 27.215398])


def test_splines_and_offsets():
    # survfit(coxph(Surv(time, status) ~ rms::rcs(age, c(35, 45, 55, 70)) + log(nodes) +
    #   offset(size / 100)), new), at 1500
    formula = "rcs(age, [35, 45, 55, 70]) + log(nodes) + offset(size / 100)"
    fit = riskwise.fit(data("gbsg"), formula=formula, exact=True, **GBSG)
    assert figures(fit) == approx([-0.12052183, 0.44070889, -1.0976664, 0.49020107])
    risks = riskwise.predict(fit, data("gbsg_new"), horizon=1500).table()
    assert risks["estimate"].to_list() == approx([0.18852498, 0.54997971, 0.67600698, 0.32215504])
    assert risks["se"].to_list() == approx([0.0256158, 0.0346226, 0.0385203, 0.0389662], rel=2e-3)


def test_competing_risks_from_one_age_to_another():
    # survfit(coxph(Surv(entry, exit, factor(status)) ~ male + log_flc, id = id, ties = "breslow"),
    #   new, start.time = 70.00001), at 85
    fit = riskwise.fit(data("flchain"), event="status", ties="breslow", exact=True, **FLCHAIN)
    people = data("flchain_new").with_columns(age=70, until=85)
    risks = riskwise.predict(fit, people, age="age", until="until").table()
    assert risks["estimate"].to_list() == approx([0.099320825, 0.15628387, 0.22560563, 0.14018816])


def test_a_covariate_that_changes_over_time():
    whole = data("gbsg").with_row_index("id").with_columns(cut=200 + 10 * pl.col("age"))
    late = pl.col("time") > pl.col("cut")
    before = whole.with_columns(
        start=0, time=pl.min_horizontal("time", "cut"), status=pl.col("status") * ~late, z=0
    )
    after = whole.filter(late).with_columns(start="cut", z="nodes")
    rows = pl.concat([before, after], how="vertical_relaxed")
    # coxph(Surv(start, time, status) ~ size + z)
    fit = riskwise.fit(rows, formula="size + z", entry="start", id="id", exact=True, **GBSG)
    assert figures(fit) == approx([0.012881929, 0.049247367])
    assert figures(fit, field="se") == approx([0.0035724045, 0.014588411])
    # survfit(fit, path, id = id), at its end
    path = {"id": [7, 7], "start": [700, 0], "stop": [1800, 700], "size": [30, 30], "z": [12, 0]}
    risk = riskwise.predict(fit, path, id="id", age="start", until="stop").table()
    assert risk.select("group", "row").rows() == [("7", 1)]
    assert risk["estimate"][0] == approx(0.58481981)
    assert risk["se"][0] == approx(0.037369109, rel=2e-3)


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("prentice", [1.5674952, 0.9370698, 0.055237694]),
        ("self-prentice", [1.5748508, 0.94427266, 0.055123445]),
    ],
)
def test_case_cohort_estimators(method, expected):
    # cch(Surv(time, relapse) ~ unfavourable + stage4 + age, cohort.size = 4028, method = ...).
    # Its variance has a model-based part, where ours is wholly a sandwich.
    fit = riskwise.fit(
        data("nwtco_case_cohort"),
        formula="unfavourable + stage4 + age",
        **GBSG | {"event": "relapse"},
        subcohort="subcohort",
        cohort_size=4028,
        case_cohort=method,
    )
    assert figures(fit) == approx(expected)
    assert figures(fit, field="se") == approx([0.15613617, 0.18371648, 0.022913534], rel=0.05)


def test_matched_sets_with_several_cases():
    # clogit(low ~ lwt + smoke + ht + strata(family)), which is exact
    births = data("birthwt").with_columns(family=pl.int_range(pl.len()) % 20)
    options = {"formula": "lwt + smoke + ht", "event": "low", "matched_set": "family"}
    fit = riskwise.fit(births, model="logistic", **options)
    assert figures(fit) == approx([-0.017325634, 0.70263929, 1.8158668])
    assert figures(fit, field="se") == approx([0.0064767475, 0.33474933, 0.68861204])
    assert figures(fit, "log_likelihood") == approx([-82.349277])
    with pytest.raises(riskwise.DataError, match="riskwise registry"):
        riskwise.predict(fit, births, horizon=5)


def test_a_survey():
    # svydesign(~psu, strata = ~h, weights = ~w), with svycoxph, svyglm and svysurvreg
    row = pl.int_range(1, pl.len() + 1)
    survey = data("gbsg").with_columns(w=1 + row % 3, psu=row % 40, h=row % 4)
    options = {"formula": "size + nodes", "weight": "w", "cluster": "psu", "strata": "h"}
    cox = riskwise.fit(survey, **GBSG, **options)
    assert figures(cox) == approx([0.0069062616, 0.048683062])
    assert figures(cox, field="se") == approx([0.0040959611, 0.012757762])
    assert figures(cox, "log_likelihood").size == 0
    logistic = riskwise.fit(survey, model="logistic", event="status", **options)
    assert figures(logistic) == approx([-0.97301481, 0.008021073, 0.089829829], rel=1e-5)
    assert figures(logistic, field="se") == approx([0.225621, 0.00584355, 0.0297532], rel=1e-3)
    weibull = riskwise.fit(survey, **GBSG | {"model": "weibull"}, **options)
    assert figures(weibull) == approx([-10.625739, 0.0071379898, 0.053701062])
    assert figures(weibull, "shape", "se") == approx([0.051200227])


def test_a_known_prevalence_moves_only_the_intercept():
    # glm(low ~ lwt + smoke, binomial), on 59 cases and 130 controls; log((5/95) / (59/130)) = -2.15
    options = {"formula": "lwt + smoke", "event": "low", "prevalence": 0.05}
    fit = riskwise.fit(data("birthwt"), model="logistic", **options)
    assert figures(fit) == approx([0.62199682 - 2.15444197, -0.013324328, 0.67667325])
    intercept_se = (0.79591646**2 - 1 / 59 - 1 / 130) ** 0.5
    assert figures(fit, field="se") == approx([intercept_se, 0.00608957, 0.3246986], rel=1e-4)
