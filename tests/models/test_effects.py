"""Contrasts, curves and tests of whole terms."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx  # noqa: PT013
from scipy.stats import chi2
from scipy.stats import f as fisher

import riskwise
from riskwise import DataError
from riskwise.inference.intervals import chi_square_p
from riskwise.reports.document import Figure, Table, figures_of, walk
from riskwise.rows import select
from tests.exports.models import PEOPLE, STACKED
from tests.fitting import data, figures

EXAMPLES = Path(__file__).parents[2] / "examples"
FORMULA = "rcs(age, [40, 50, 58, 68]) * hormon + rcs(nodes, [1, 3, 12]) * size + grade"
OUTCOMES = {"logistic": {"event": "status"}, "cox": {"event": "status", "time": "time"}}
LOGISTIC = {"model": "logistic", "event": "case"}
TIMED = {"event": "status", "time": "time"}
# From rms 8, with m <- lrm(status ~ FORMULA) or cph(Surv(time, status) ~ FORMULA), under datadist.
RMS = {
    "logistic": {
        # anova(m): age, hormon, nodes, size, grade; nonlinear age, nodes; the two interactions
        "term_test": [22.453176791, 12.237082233, 34.425571151, 3.132653510, 10.242693310],
        "nonlinearity_test": [21.511866134, 4.948573894],
        "interaction_test": [5.185983728, 1.117714562],
        # summary(m, grade = "I"): each effect, and its standard error
        "effects": [0.960234606, -0.061961677, 1.050430359, 0.186647580, 0.944502547, 0.925576228],
        "errors": [0.281135725, 0.260610350, 0.232799270, 0.110185266, 0.297952578, 0.329170144],
        # contrast(m, list(age = 70, hormon = 1), list(age = 50, hormon = 1)), and hormon at age 45
        "age": [-0.2401750131, -1.1125463235, 0.6321962972, 0.5894706895],
        "hormon": [-0.1267219546, -0.7426507742, 0.4892068649, 0.6867676993],
        # Predict(m, age = c(40, 65), hormon = 0, ref.zero = TRUE): yhat, lower, upper
        "curve": [
            [0.3356557913, 0.7705008256],
            [-0.08263196, 0.31646408],
            [0.75394354, 1.22453757],
        ],
    },
    "cox": {
        "term_test": [24.547438037, 13.683787881, 56.375216704, 3.076321057, 11.581285508],
        "nonlinearity_test": [23.824695581, 17.601790794],
        "interaction_test": [2.882307915, 1.035913843],
        "effects": [0.597249566, -0.206905518, 1.040677798, 0.139035599, 0.738015168, 0.900270913],
        "errors": [0.192181323, 0.190405160, 0.168950100, 0.081584437, 0.247483672, 0.264692511],
        "age": [-0.04289755749, -0.70682912282, 0.62103400785, 0.89922846667],
        "hormon": [-0.3137433694, -0.7823925352, 0.1549057965, 0.1894783813],
        "curve": [[0.2714418110, 0.3870194874], [0.01757247, 0.08547115], [0.52531115, 0.68856782]],
    },
}


def gbsg(model, **options):
    return riskwise.fit(data("gbsg"), model=model, formula=FORMULA, **OUTCOMES[model], **options)


def limits(row):
    return [row.estimate, row.lower, row.upper, row.p]


@pytest.mark.parametrize("model", RMS)
def test_tests_and_usual_contrasts_are_those_of_rms(model):
    fit, expected = gbsg(model), RMS[model]
    dfs = {"term_test": [6, 4, 4, 3, 2], "nonlinearity_test": [4, 2], "interaction_test": [3, 2]}
    for measure, df in dfs.items():
        assert figures(fit, measure) == approx(expected[measure], rel=1e-5)
        assert figures(fit, measure, "df").tolist() == df
    rows = [row for row in select(fit.rows, measure="contrast") if row.held != "hormon=1"]
    assert [(row.term, row.versus_at, row.at, row.held) for row in rows[:4]] == [
        ("age", 46, 61, "hormon=0"),
        ("hormon", 0, 1, "age=53"),
        ("nodes", 1, 7, "size=25"),
        ("size", 20, 35, "nodes=3"),
    ]
    assert [row.estimate for row in rows] == approx(expected["effects"], abs=1e-6)
    assert [row.se for row in rows] == approx(expected["errors"], abs=1e-6)
    ratio = fit.get("contrast_ratio", term="grade", group="III")
    assert (ratio.versus_group, ratio.estimate) == ("I", approx(np.exp(expected["effects"][-1])))


@pytest.mark.parametrize("model", RMS)
def test_named_contrasts_are_those_of_rms(model):
    fit = gbsg(model, contrast="age = 50 to 70", hold=["hormon = 1", "age = 45"])
    for term in ("age", "hormon"):
        assert limits(fit.get("contrast", term=term)) == approx(RMS[model][term], abs=2e-6)


@pytest.mark.parametrize("model", RMS)
def test_the_drawn_curve_and_band_are_those_of_rms(model):
    panel = gbsg(model).plot("effects").axes[0]
    ages, curve = panel.lines[0].get_data()
    x, y = panel.collections[0].get_paths()[0].vertices.T
    band = [[side(y[x == age]) for age in ages] for side in (min, max)]
    drawn = [np.interp([40, 65], ages, np.log(line)) for line in (curve, *band)]
    assert np.array(drawn) == approx(np.array(RMS[model]["curve"]), abs=5e-4)


def test_chi_square_tails_are_those_of_scipy():
    for df in (1, 2, 3, 4, 17, 98, 99, 100, 2.5):
        statistics = [0, 1e-9, 0.5, df, 3 * df, 900]
        found = [chi_square_p(statistic, df) for statistic in statistics]
        assert found == approx(chi2.sf(statistics, df), rel=1e-11, abs=0)


def test_imputations_are_pooled_as_by_mitml():
    # mitml's D1, with df.com, of glm(event ~ pgr + I((pgr / 100)^2) + size) in each imputation
    fit = riskwise.fit(
        EXAMPLES / "gbsg_imputed.csv",
        model="logistic",
        event="event",
        formula="pgr + I((pgr / 100)^2) + size",
        imputation=".imp",
    )
    mitml = {"pgr": (0.8002598727, 14.3468996969), "size": (2.2304421099, 19.9393083244)}
    for term, (statistic, df) in mitml.items():
        row = fit.get("term_test", term=term)
        assert (row.estimate / 2, row.p) == approx((statistic, fisher.sf(statistic, 2, df)), 1e-5)
    assert fit.get("nonlinearity_test").p == approx(figures(fit, field="p")[2])


@pytest.mark.parametrize(
    "options",
    [
        LOGISTIC,
        LOGISTIC | {"penalty": "firth"},
        LOGISTIC | {"penalty": "ridge", "strength": 0.1},
        LOGISTIC | {"cluster": "centre"},
        LOGISTIC | {"imputation": "imp"},
        LOGISTIC | {"matched_set": "centre"},
        TIMED | {"model": "cox", "weight": "weight", "cause_formula": "2 = site + x"},
        TIMED | {"model": "cox", "imputation": "imp"},
        TIMED | {"model": "weibull"},
        TIMED | {"model": "fine-gray"},
        TIMED | {"model": "additive"},
        TIMED | {"model": "binomial", "horizon": [3, 5]},
    ],
    ids=lambda options: "-".join(map(str, options.values())),
)
def test_a_contrast_of_one_unit_is_its_coefficient(options):
    people = STACKED if "imputation" in options else PEOPLE
    people = people.with_columns(centre=pl.int_range(pl.len()) % 40)
    fit = riskwise.fit(people, formula="x + site", contrast="x = 0 to 1", **options)
    coefficients = [
        row for row in select(fit.rows, measure="coefficient") if row.term != "intercept"
    ]
    assert len(coefficients) == len(select(fit.rows, measure="contrast")) >= 3
    for row in coefficients:
        term, _, level = row.term.removesuffix("]").partition("[")
        keys = {"term": term, "cause": row.cause, "horizon": row.horizon}
        (own,) = select(fit.rows, measure="contrast", group=level or None, **keys)
        assert limits(own) == approx(limits(row))
        assert (own.interval, own.interval_df) == (row.interval, approx(row.interval_df))
        if term == "x":
            tests = select(fit.rows, measure="term_test", **keys)
            assert [test.p for test in tests] == approx([row.p] * (row.p is not None))
    assert bool(select(fit.rows, measure="contrast_ratio")) == (options["model"] != "additive")
    assert len(fit.plot("effects").axes) == 2


def test_a_contrast_is_a_difference_of_predicted_log_odds():
    formula = 'rcs(x, 3) * site + I(size / (x + 9)) + offset(x / 4) + I(site == "East"):z'
    held = ["size = 20", "z = 1", "site = south"]
    fit = riskwise.fit(PEOPLE, formula=formula, contrast="x = 1 to -1", hold=held, **LOGISTIC)
    risk = fit.predict({"x": [1, -1], "size": [20, 20], "z": [1, 1], "site": ["south"] * 2}).risk
    assert fit.get("contrast", term="x").estimate == approx(np.diff(np.log(risk / (1 - risk)))[0])


def test_what_the_strata_hold_has_no_contrast():
    fit = riskwise.fit(PEOPLE, model="cox", formula="x * strata(site)", **TIMED)
    rows = select(fit.rows, measure="contrast", cause="1")
    assert [row.held for row in rows] == ["site=East", "site=North", "site=south"]


def test_counts_give_the_effects_of_repeated_rows():
    counted = PEOPLE.with_columns(n=1 + 3 * (pl.col("x") > 0))
    repeated = counted[np.repeat(np.arange(400), counted["n"])]
    one, other = (
        riskwise.fit(people, formula="rcs(x, 3)", **LOGISTIC, **more).get("contrast")
        for people, more in ((counted, {"count": "n"}), (repeated, {}))
    )
    assert (one.versus_at, one.at, *limits(one)) == approx(
        (other.versus_at, other.at, *limits(other))
    )


@pytest.mark.parametrize("weighted", [False, True])
def test_no_axis_reaches_an_extreme_person(weighted):
    people = PEOPLE.with_columns(weight=pl.when(pl.col("size").rank() == 400).then(90).otherwise(1))
    design = {"weight": "weight"} if weighted else {}
    fit = riskwise.fit(people, formula="log(size)", **LOGISTIC, **design)
    drawn, ordered = fit.plot("effects").axes[0].lines[0].get_xdata(), people["size"].sort()
    assert ordered[9] < drawn.min() < ordered[40]
    assert ordered[-40] < drawn.max() < ordered[-10]


def test_a_step_beyond_the_quartiles_is_still_contrasted():
    fit = riskwise.fit(PEOPLE, formula="I(x > 1.2)", **LOGISTIC)
    assert fit.get("contrast").estimate == approx(figures(fit)[1])


def test_percentages_and_labels_are_the_users_own():
    people = PEOPLE.with_columns(share=pl.col("size").round(1).cast(pl.String) + "%")
    book = {"column": ["z"], "label": ["Cost in $ and $"], "values": ["0 = Low; 1 = High"]}
    asked = ["share = 10% to 30%", "z = High to Low"]
    fit = riskwise.fit(people, formula="share + z", contrast=asked, codebook=book, **LOGISTIC)
    assert figures(fit, "contrast") == approx(figures(fit)[1:] * [0.2, -1])
    share, z = fit.plot("effects").axes
    assert (share.get_xlabel(), z.get_xlabel()) == ("share, %", r"Cost in \$ and \$")
    assert [tick.get_text() for tick in z.get_xticklabels()] == ["Low", "High"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"contrast": "x = 1"}, "write it as"),
        ({"contrast": "sise = 1 to 2"}, "Did you mean 'size'"),
        ({"contrast": "site = North to West"}, "takes 'East'"),
        ({"contrast": "size = 0 to 2"}, "undefined"),
        ({"contrast": "x = 1 to 1.0"}, "twice"),
        ({"hold": "x = 1"}, "interacts with no predictor"),
        ({"hold": "size = -1"}, "undefined"),
        ({"contrast": "x = 0 to 1", "model": "aalen", "time": "time"}, "no constant effects"),
    ],
)
def test_what_cannot_be_contrasted_is_refused(options, message):
    with pytest.raises(DataError, match=message):
        riskwise.fit(PEOPLE, formula="x + site + z * log(size)", **LOGISTIC | options)


def test_a_contrast_beyond_the_data_is_noted():
    fit = riskwise.fit(PEOPLE, formula="x", contrast="x = 0 to 9", **LOGISTIC)
    assert any("extrapolated" in note for note in fit.notes)


@pytest.mark.parametrize("command", [riskwise.fit, riskwise.develop])
def test_the_paper_has_one_table_and_one_figure_of_effects(command):
    few = {"horizon": 5, "folds": 2, "repeats": 1, "resamples": 20, "penalty": "none"}
    options = {"model": "cox", "formula": "rcs(x, 3) + site", "contrast": "x = -1 to 1"}
    result = command(PEOPLE, **TIMED, **options, **few if command is riskwise.develop else {})
    parts = {section.title: list(walk([section])) for section in result.document().blocks}
    model = next(b for b in parts["Results"] if getattr(b, "title", "") == "The model").blocks
    (table,) = (block for block in model if isinstance(block, Table))
    assert [line[:2] for line in table.rows[:2]] == [["x", "1 vs -1"], ["site", "North vs East"]]
    assert [block.name for block in model if isinstance(block, Figure)] == ["effects"]
    later = [block for block in parts["Supplement"] if isinstance(block, Table)]
    assert "Effects of the predictors for event 2" in [block.caption for block in later]
    (raw, *_) = (block for block in later if block.caption.startswith("Coefficients"))
    basis = next(line for line in raw.rows if line[0] == "rcs(x)'")
    assert basis[3] == "–"
    assert "Nonlinear p" in repr(result)


@pytest.mark.parametrize("options", [{}, {"penalty": "ridge", "strength": 0.1}])
def test_many_predictors_make_a_forest_plot(options):
    noise = np.random.default_rng(7).normal(size=(60, 400))
    people = PEOPLE.with_columns(**{f"m{k}": values for k, values in enumerate(noise)})
    fit = riskwise.fit(people, formula='rcs(x, 3) + columns("m*")', **LOGISTIC, **options)
    assert [figure.name for figure in figures_of(fit.document())] == ["effects", "effects-curves"]
    (panel,) = fit.plot("effects").axes
    names = [tick.get_text() for tick in panel.get_yticklabels()]
    assert (len(names), names[0][:2]) == (40, "x:")
