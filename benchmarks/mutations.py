"""Disable each rule for intervals in turn, in a scratch copy, and see that its test then fails.

python -m benchmarks.mutations [WORD ...]    # the rules whose names hold a word; by default, all
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]


class Mutation(NamedTuple):
    rule: str
    file: str  # under src/riskwise
    text: str
    replacement: str
    test: str  # under tests


DF = "intervals/test_degrees_of_freedom.py::test_"
MEASURE = "intervals/test_measures.py::test_"
MODEL = "intervals/test_models.py::test_"
CASE = "reference/test_cases.py::test_case"

# fmt: off
MUTATIONS = [Mutation(*fields) for fields in (
    ("Student: few events", "measures/judges.py",
     "few_or_infinite(outcome.fewer_of_cases_and_noncases - 1)", "math.inf", DF + "few_events"),
    ("Student: few non-cases", "outcomes/outcome.py",
     "min(cases, float(known.sum()) - cases)", "cases", DF + "few_events"),
    ("Student: normal from 100 df", "inference/intervals.py",
     "if df < 100 else", "if df < 1000 else", DF + "few_events"),
    ("Student: differences spared", "measures/judges.py",
     "df if found.tested else own_df", "own_df",
     DF + "a_difference_is_spared_the_allowance_for_few_events"),
    ("Student: few clusters", "measures/judges.py",
     "few_or_infinite(outcome.design.df)", "math.inf", DF + "few_clusters_less_their_strata"),
    ("Student: less the strata", "inference/design.py",
     "- np.unique(self.stratum).size", "- 1", DF + "few_clusters_less_their_strata"),
    ("Student: p-values", "measures/judges.py",
     "student_factor(df)), df)", "student_factor(df)))", DF + "few_clusters_less_their_strata"),
    ("Student: clusters of a group", "inference/design.py",
     "return self.whole.df", "return np.inf", DF + "a_group_has_the_clusters_of_the_whole_sample"),
    ("Student: uneven censoring weights", "measures/judges.py",
     ", outcome.weights_df)", ", math.inf)", DF + "uneven_weights_for_censoring"),
    ("Satterthwaite: heavy tails", "measures/accuracy.py",
     "heavy_tailed=True", "heavy_tailed=False", DF + "heavy_tails"),
    ("Satterthwaite: at least 10", "inference/intervals.py",
     "or 1)), 10)", "or 1)), 1)", DF + "heavy_tails"),
    ("Satterthwaite: few clusters", "measures/questions.py",
     "design.sampled), design.df)", "design.sampled), math.inf)",
     DF + "heavy_tails_in_few_clusters"),
    ("Hotelling", "models/nesting.py",
     "if design_df == math.inf:", "if True:", DF + "a_wald_test_in_few_clusters_is_hotellings"),
    ("Rubin: between imputations", "inference/rubin.py",
     "(1 + 1 / m) * values.var", "values.var", DF + "imputations_have_barnard_and_rubins_limits"),
    ("Rubin: Barnard's df", "inference/rubin.py",
     " + 1 / observed)", ")", DF + "imputations_have_barnard_and_rubins_limits"),
    ("Rubin: few events", "measures/imputed.py",
     "df if group[0].tested else own_df", "df", DF + "imputations_have_barnard_and_rubins_limits"),
    ("Rubin: differences spared", "measures/imputed.py",
     "df if group[0].tested else own_df", "own_df",
     DF + "imputations_have_barnard_and_rubins_limits"),
    ("Rubin: ratios as logarithms", "measures/imputed.py",
     "if scale == POSITIVE:", "if False:", DF + "imputed_ratios_are_pooled_as_logarithms"),
    ("Rubin: AUCs as log odds", "measures/imputed.py",
     "if scale == PROPORTION:", "if False:", DF + "imputed_aucs_are_pooled_as_log_odds"),
    ("Rubin: lopsided limits", "inference/rubin.py",
     "/ Z**2 + self.between", "/ Z**2", DF + "imputed_lopsided_limits_stay_lopsided"),
    ("Rubin: df of a fit", "analyses/imputed.py",
     "max(size - len(own), 1)", "max(size, 1)",
     "analyses/test_imputed.py::test_coefficients_match_mice"),
    ("Rubin: predicted risks", "models/kinds/imputed.py",
     "linked.reach(link.of(limit) - eta)", "abs(link.of(limit) - eta).mean(0)",
     "analyses/test_imputed.py::test_risks_match_mice"),
    ("Bessel: people", "inference/design.py",
     "self.people / max(self.people - 1, 1)", "1.0", MEASURE + "a_mean_has_bessels_factor"),
    ("Bessel: clusters", "inference/design.py",
     "(drawn / (drawn - 1))[self.stratum]", "1", DF + "few_clusters_less_their_strata"),
    ("Bessel: a subcohort", "inference/two_phase.py",
     "* drawn / np.maximum(drawn - 1, 1)", "", CASE + "[design-case-cohort-nwtco]"),
    ("DeLong's factor", "measures/discrimination.py",
     "if design.is_simple and not", "if False and not", MEASURE + "the_auc_has_delongs_variance"),
    ("Wilson", "inference/intervals.py",
     "Scale(0, 1, score)", "Scale(0, 1)", CASE + "[limits-proportions-pima]"),
    ("Wilson: excess variance", "inference/intervals.py",
     "max(se**2 - spread * step, 0)", "0",
     MEASURE + "variance_beyond_the_binomial_widens_wilsons_limits"),
    ("Wilson: less variance", "inference/intervals.py",
     " or se**2 < spread * step", "",
     MEASURE + "variance_below_the_binomial_narrows_wilsons_limits"),
    ("Wilson: 1 but for rounding", "inference/intervals.py",
     "spread > 1e-12", "spread > 0", MEASURE + "perfect_ranking_is_not_certain"),
    ("Wilson: Kish's size", "outcomes/outcome.py",
     "counting(self.effective_size)", "counting(self.design.people)",
     MEASURE + "a_share_of_none_has_wilsons_limit_at_kishs_size"),
    ("Wilson: partial AUC", "inference/intervals.py",
     "self.high if self.method is score else 1.0", "1.0",
     MEASURE + "a_partial_auc_has_wilsons_limits_as_a_share_of_its_greatest_value"),
    ("Wilson: perfect AUC", "measures/discrimination.py",
     "area.counting(min(roc.people))", "area", MEASURE + "perfect_ranking_is_not_certain"),
    ("Wilson: perfect partial AUC", "measures/discrimination.py",
     "area.counting(min(roc.people) / fpr)", "area", MEASURE + "perfect_ranking_is_not_certain"),
    ("Wilson: perfect ROC point", "measures/discrimination.py",
     "found.counting(self.people[1 - side])", "found", MEASURE + "perfect_ranking_is_not_certain"),
    ("Wilson: perfect concordance", "measures/concordance.py",
     "index.counting(outcome.case.sum())", "index", MEASURE + "perfect_ranking_is_not_certain"),
    ("Wilson: a case's weight", "outcomes/outcome.py",
     "size / self._case_weight", "size",
     MEASURE + "an_oversampled_case_moves_a_low_risk_by_its_own_weight"),
    ("Agresti-Min: limits", "inference/intervals.py",
     "math.hypot(se, step)", "se", MEASURE + "a_difference_of_counts_gains_one_persons_variance"),
    ("Agresti-Min: p-values", "measures/judges.py",
     "found.step / student_factor(df)", "0",
     MEASURE + "a_difference_of_counts_gains_one_persons_variance"),
    ("Agresti-Min: net benefit", "measures/decisions.py",
     "min(odds(threshold), math.sqrt(odds(threshold)))", "odds(threshold)",
     MEASURE + "one_person_moves_net_benefit_by_a_case_or_the_root_of_the_odds"),
    ("Agresti-Min: not for O/E", "measures/calibration.py",
     "replace(ratio, step=0.0)", "ratio",
     MEASURE + "observed_over_expected_has_log_limits_and_its_difference_no_step"),
    ("Ratios as logarithms", "inference/intervals.py",
     "Scale(0, math.inf, log_wald)", "Scale(0, math.inf)",
     MEASURE + "observed_over_expected_has_log_limits_and_its_difference_no_step"),
    ("Poisson limit: O/E", "inference/intervals.py",
     "max(NO_EVENTS * step, Z * se)", "Z * se", MEASURE + "no_events_get_the_poisson_limit"),
    ("Poisson limit: a rate", "measures/reclassification.py",
     ".counting(outcome.design.effective_size(weight))", "",
     MEASURE + "a_rate_with_no_events_gets_the_poisson_limit"),
    ("Within the range", "inference/intervals.py",
     "self.clip(max(upper, value))", "upper", MEASURE + "limits_stay_within_the_measures_range"),
    ("ROC point: widening", "measures/discrimination.py",
     "1 + 0.5 / (edge", "1 + 0 / (edge",
     MEASURE + "a_point_of_the_roc_curve_is_widened_where_few_lie_beyond_the_cut"),
    ("ROC point: at most doubled", "measures/discrimination.py",
     "self.people[side]), 2)", "self.people[side]), 9)",
     MEASURE + "a_point_of_the_roc_curve_is_widened_where_few_lie_beyond_the_cut"),
    ("ICI: lower limit", "measures/questions.py",
     "limit(found.value, se)", "found.scale.interval(found.value, se)[0]",
     MEASURE + "the_ici_is_not_clear_of_zero_while_noise_could_explain_it"),
    ("ICI: most of 5% near zero", "measures/smooth_calibration.py",
     "[0.96, 0.975]", "[0.975, 0.975]",
     MEASURE + "the_ici_is_not_clear_of_zero_while_noise_could_explain_it"),
    ("ICI: 2.5% far from zero", "measures/smooth_calibration.py",
     "[0.96, 0.975]", "[0.96, 0.96]", MEASURE + "far_from_zero_the_ici_has_the_usual_lower_limit"),
    ("MOVER", "measures/questions.py",
     "if found.bounds:", "if False:",
     MEASURE + "a_difference_of_lopsided_measures_is_recovered_from_their_limits"),
    ("MOVER: bias", "measures/questions.py",
     "fall * (fall / down.value) ** 2", "0",
     MEASURE + "a_difference_of_lopsided_measures_is_recovered_from_their_limits"),
    ("Coefficients: model-based", "analyses/fit.py",
     "math.inf if spec.has_model_based_errors else ", "",
     MODEL + "model_based_coefficients_keep_normal_limits_after_few_events"),
    ("Coefficients: sandwich", "analyses/fit.py",
     "if spec.has_model_based_errors else", "if True else",
     MODEL + "sandwich_coefficients_have_students_limits"),
    ("Coefficients: few clusters", "models/fitting.py",
     "min(events - 1, design.df)", "events - 1",
     MODEL + "sandwich_coefficients_have_students_limits"),
    ("Coefficients: few non-cases", "models/fitting.py",
     "min(events, design.people - events)", "events",
     MODEL + "sandwich_coefficients_have_students_limits"),
    ("Weibull's shape", "models/kinds/weibull.py",
     'POSITIVE.row("shape"', 'type(POSITIVE)().row("shape"',
     MODEL + "a_weibull_shape_is_symmetric_in_its_logarithm"),
    ("Risks: log odds", "models/risks.py",
     "expit(logit + Z * se)", "value + Z * se * value * (1 - value)",
     MODEL + "a_logistic_risk_is_symmetric_in_its_log_odds"),
    ("Risks: log hazard", "models/risks.py",
     "-np.expm1(-hazard * factor)", "value + Z * se",
     MODEL + "a_timed_risk_is_symmetric_in_the_log_of_its_hazard"),
    ("Risks: a binomial model's link", "models/kinds/binomial.py",
     "Risks.from_logit(eta, error)", "Risks.with_se(risk, risk * (1 - risk) * error)",
     MODEL + "a_binomial_risk_is_symmetric_on_its_link"),
    ("Risks: Student", "models/prediction.py",
     ".widened(model.df)", "",
     MODEL + "few_events_stretch_a_risks_limits_in_the_log_of_its_hazard"),
    ("Risks: Student in fit", "analyses/fit.py",
     ".widened(df)", "", MODEL + "the_risks_that_fit_lists_have_students_limits_too"),
    ("Risks: Student in a band", "analyses/spans.py",
     "band.widened(model.df)", "band", MODEL + "a_band_holds_along_the_whole_curve"),
    ("Risks: a band's multiplier", "models/hazards/linear.py",
     "with_limits(risks, multiplier)", "with_limits(risks, Z)",
     MODEL + "a_band_holds_along_the_whole_curve"),
    ("Risks: root of an additive hazard", "models/hazards/linear.py",
     "hazard + reach * reach /", "hazard + 0 /",
     MODEL + "an_additive_risk_is_symmetric_in_the_root_of_its_hazard"),
    ("Risks: recalibration's own error", "models/kinds/recalibrated.py",
     "np.maximum(own, 0) + ", "",
     MODEL + "a_recalibrated_risk_has_the_updates_error_and_the_originals"),
    ("Risks: recalibration's inherited error", "models/kinds/recalibrated.py",
     " + (self.slope * inherited) ** 2", "",
     MODEL + "a_recalibrated_risk_has_the_updates_error_and_the_originals"),
    ("Room above zero: Cox", "models/hazards/proportional.py",
     "NO_EVENTS * people.relative", "0 * people.relative",
     MODEL + "a_risk_before_the_first_event_has_room_above_zero"),
    ("Room above zero: additive", "models/hazards/linear.py",
     "NO_EVENTS * one_event", "0", MODEL + "a_risk_before_the_first_event_has_room_above_zero"),
    ("Room above zero: Aalen-Johansen", "models/kinds/nonparametric.py",
     "risks.upper, room)", "risks.upper, 0)",
     MODEL + "a_risk_before_the_first_event_has_room_above_zero"),
    ("Room below one", "models/kinds/nonparametric.py",
     "self._least_if_all_fail(first, last)", "1",
     MODEL + "a_risk_of_one_has_the_exact_binomial_limit"),
    ("Kin-cohort: variance of the counts", "models/kinds/kin_cohort.py",
     "np.maximum(variance, down * hazard)", "variance",
     MODEL + "kin_cohort_limits_let_the_variance_grow_with_the_hazard"),
    ("Kin-cohort: step below", "models/kinds/kin_cohort.py",
     "Z**2 / 3 * down", "Z**2 / 2 * down",
     MODEL + "kin_cohort_limits_let_the_variance_grow_with_the_hazard"),
    ("Kin-cohort: step above", "models/kinds/kin_cohort.py",
     "Z**2 / 2 * up", "0 * up", MODEL + "kin_cohort_limits_let_the_variance_grow_with_the_hazard"),
    ("Segregation: profile", "inference/bounded.py",
     " * np.outer(stretch, stretch)", "",
     "models/kinds/test_segregation.py::test_profile_limits_widen_a_skewed_likelihood"),
    ("Garwood", "measures/population.py",
     "observed + 1, 0.975", "observed + 0.5, 0.975", MODEL + "observed_cases_have_garwoods_limits"),
    ("Attributable risk", "analyses/registry_baseline.py",
     "np.exp([Z * se, -Z * se])", "(1 + np.array([Z, -Z]) * se)",
     MODEL + "an_attributable_risk_is_symmetric_in_the_log_of_what_is_left"),
    ("Variance: robust for model-based, logistic", "models/kinds/logistic.py",
     " if spec.has_likelihood:\n", " if False:\n", CASE + "[fit-logistic-birthwt]"),
    ("Variance: robust for model-based, cox", "models/kinds/cox.py",
     " if spec.has_likelihood:\n", " if False:\n", CASE + "[fit-cox-efron-mgus2]"),
    ("Variance: robust for model-based, weibull", "models/kinds/weibull.py",
     " if spec.has_likelihood:\n", " if False:\n", CASE + "[fit-weibull-gbsg]"),
    ("Variance: robust for model-based, additive", "models/kinds/additive.py",
     " if spec.has_likelihood:\n", " if False:\n", CASE + "[fit-additive-trace]"),
    ("Variance: model-based for robust, cox", "models/kinds/cox.py",
     " if spec.has_likelihood:\n", " if True:\n", CASE + "[design-weights-rotterdam]"),
    ("Variance: robust risks, cox efron", "models/base.py",
     'return not self.options.keys() & {"weight"',
     'return False and not self.options.keys() & {"weight"', CASE + "[predict-cox-efron-mgus2]"),
    ("Variance: robust risks, cox causes-efron", "models/base.py",
     'return not self.options.keys() & {"weight"',
     'return False and not self.options.keys() & {"weight"',
     CASE + "[predict-cox-causes-efron-mgus2]"),
)]
# fmt: on


def run_tests(source: Path, *tests: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-B", "-m", "pytest", "-qx", "--tb=line", "-p", "no:cacheprovider"]
    return subprocess.run(
        [*command, *(f"tests/{test}" for test in tests)],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": str(source)},
        capture_output=True,
        text=True,
    )


def outcome(mutation: Mutation, source: Path) -> str:
    path = source / "riskwise" / mutation.file
    original = path.read_text(encoding="utf-8") if path.exists() else ""
    if (found := original.count(mutation.text)) != 1:
        return f"STALE: its text occurs {found} times"
    path.write_text(original.replace(mutation.text, mutation.replacement), encoding="utf-8")
    done = run_tests(source, mutation.test)
    path.write_text(original, encoding="utf-8")
    if done.returncode == 0:
        return "SURVIVED"
    # A crash would fail any test, and so shows nothing about this one.
    return "caught" if re.search(r": (assert |AssertionError)", done.stdout) else "BROKEN"


def main(words: list[str]) -> int:
    chosen = [m for m in MUTATIONS if not words or any(word in m.rule for word in words)]
    with tempfile.TemporaryDirectory() as folder:
        source = Path(shutil.copytree(ROOT / "src", Path(folder, "src")))
        if run_tests(source, *dict.fromkeys(mutation.test for mutation in chosen)).returncode:
            sys.exit("The tests must pass before any rule is disabled.")
        caught = 0
        for mutation in chosen:
            print(f"{mutation.rule:<55}{(result := outcome(mutation, source))}", flush=True)
            caught += result == "caught"
    print(f"{caught} of {len(chosen)} caught")
    return caught < len(chosen)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
