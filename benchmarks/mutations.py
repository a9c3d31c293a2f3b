"""Disable each rule for intervals in turn, in a scratch copy, and see that its test then fails.

python -m benchmarks.mutations [WORD ...]    # the rules whose names hold a word; by default, all
python -m benchmarks.mutations --check       # only that each rule's text is found exactly once
"""

import argparse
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
    ("Student: few events", "inference/policy.py",
     "min(self.clusters, self.events)", "self.clusters", DF + "few_events"),
    ("Student: few non-cases", "outcomes/outcome.py",
     "for side in (self.case, ~self.case))\n\n", "for side in [self.case])\n\n",
     DF + "few_events"),
    ("Student: normal from 100 df", "inference/policy.py",
     "_MANY = 100", "_MANY = 1000", DF + "few_events"),
    ("Student: differences spared", "inference/policy.py",
     'if basis == "difference" else', "if False else",
     DF + "a_difference_is_spared_the_allowance_for_few_events"),
    ("Student: few clusters", "outcomes/outcome.py",
     "clusters=self.design.df", "clusters=np.inf", DF + "few_clusters_less_their_strata"),
    ("Student: less the strata", "inference/design.py",
     "- np.unique(self.stratum).size", "- 1", DF + "few_clusters_less_their_strata"),
    ("Student: p-values", "inference/policy.py",
     "found.step / wider), df)", "found.step / wider))", DF + "few_clusters_less_their_strata"),
    ("Student: clusters of a group", "inference/design.py",
     "return self.whole.df", "return np.inf", DF + "a_group_has_the_clusters_of_the_whole_sample"),
    ("Student: uneven censoring weights", "inference/policy.py",
     ", self.weights)", ", math.inf)", DF + "uneven_weights_for_censoring"),
    ("Satterthwaite: heavy tails", "measures/accuracy.py",
     "heavy_tailed=True", "heavy_tailed=False", DF + "heavy_tails"),
    ("Satterthwaite: at least 10", "inference/intervals.py",
     "or 1)), 10)", "or 1)), 1)", DF + "heavy_tails"),
    ("Satterthwaite: few clusters", "validation/estimates.py",
     "design.sampled), df)", "design.sampled), math.inf)", DF + "heavy_tails_in_few_clusters"),
    ("Hotelling", "inference/wald.py",
     "if design_df == math.inf:", "if True:", DF + "a_wald_test_in_few_clusters_is_hotellings"),
    ("Rubin: between imputations", "inference/rubin.py",
     "(1 + 1 / m) * values.var", "values.var", DF + "imputations_have_barnard_and_rubins_limits"),
    ("Rubin: Barnard's df", "inference/rubin.py",
     " + 1 / observed)", ")", DF + "imputations_have_barnard_and_rubins_limits"),
    ("Rubin: few events", "inference/pooling.py",
     "complete.of(basis,", 'complete.of("difference",',
     DF + "imputations_have_barnard_and_rubins_limits"),
    ("Rubin: differences spared", "inference/pooling.py",
     "complete.of(basis,", 'complete.of("sandwich",',
     DF + "imputations_have_barnard_and_rubins_limits"),
    ("Rubin: ratios as logarithms", "inference/pooling.py",
     "if first.linked and inside", "if first.linked and inside and first.scale.high == 1",
     DF + "imputed_ratios_are_pooled_as_logarithms"),
    ("Rubin: AUCs as log odds", "inference/pooling.py",
     "if first.linked and inside", "if first.linked and inside and first.scale.high != 1",
     DF + "imputed_aucs_are_pooled_as_log_odds"),
    ("Rubin: lopsided limits", "inference/rubin.py",
     "/ Z**2 + self.between", "/ Z**2", DF + "imputed_lopsided_limits_stay_lopsided"),
    ("Rubin: df of a fit", "models/multiple.py",
     "max(size - len(own), 1)", "max(size, 1)",
     "commands/test_imputed.py::test_coefficients_match_mice"),
    ("Rubin: predicted risks", "models/kinds/imputed.py",
     "linked.reach(link.of(limit) - eta)", "abs(link.of(limit) - eta).mean(0)",
     "commands/test_imputed.py::test_risks_match_mice"),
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
     ".counting(self.people[1 - side])", "", MEASURE + "perfect_ranking_is_not_certain"),
    ("Wilson: perfect concordance", "measures/concordance.py",
     "index.counting(outcome.case.sum())", "index", MEASURE + "perfect_ranking_is_not_certain"),
    ("Wilson: a case's weight", "outcomes/outcome.py",
     "size / self._case_weight", "size",
     MEASURE + "an_oversampled_case_moves_a_low_risk_by_its_own_weight"),
    ("Agresti-Min: limits", "inference/intervals.py",
     "math.hypot(se, step)", "se", MEASURE + "a_difference_of_counts_gains_one_persons_variance"),
    ("Agresti-Min: p-values", "inference/policy.py",
     "found.step / wider", "0", MEASURE + "a_difference_of_counts_gains_one_persons_variance"),
    ("Agresti-Min: net benefit", "measures/decisions.py",
     "min(odds(threshold), math.sqrt(odds(threshold)))", "odds(threshold)",
     MEASURE + "one_person_moves_net_benefit_by_a_case_or_the_root_of_the_odds"),
    ("Agresti-Min: not for O/E", "measures/calibration.py",
     "replace(ratio, step=0.0)", "ratio",
     MEASURE + "observed_over_expected_has_log_limits_and_its_difference_no_step"),
    ("Ratios as logarithms", "inference/intervals.py",
     "log_wald, counts_events=True)", "counts_events=True)",
     MEASURE + "observed_over_expected_has_log_limits_and_its_difference_no_step"),
    ("Poisson limit: O/E", "inference/intervals.py",
     "max(NO_EVENTS * step, Z * se)", "Z * se", MEASURE + "no_events_get_the_poisson_limit"),
    ("Poisson limit: a rate", "validation/reclassification.py",
     ".counting(outcome.design.effective_size(weight))", "",
     MEASURE + "a_rate_with_no_events_gets_the_poisson_limit"),
    ("Within the range", "inference/intervals.py",
     "self.clip(max(unit * upper, value))", "unit * upper",
     MEASURE + "limits_stay_within_the_measures_range"),
    ("ROC point: widening", "measures/discrimination.py",
     "1 + 0.5 / (edge", "1 + 0 / (edge",
     MEASURE + "a_point_of_the_roc_curve_is_widened_where_few_lie_beyond_the_cut"),
    ("ROC point: at most doubled", "measures/discrimination.py",
     "self.people[side]), 2)", "self.people[side]), 9)",
     MEASURE + "a_point_of_the_roc_curve_is_widened_where_few_lie_beyond_the_cut"),
    ("ICI: lower limit", "validation/estimates.py",
     "limit(found.value, se)", "found.scale.interval(found.value, se)[0]",
     MEASURE + "the_ici_is_not_clear_of_zero_while_noise_could_explain_it"),
    ("ICI: most of 5% near zero", "measures/smooth_calibration.py",
     "[0.96, 0.975]", "[0.975, 0.975]",
     MEASURE + "the_ici_is_not_clear_of_zero_while_noise_could_explain_it"),
    ("ICI: 2.5% far from zero", "measures/smooth_calibration.py",
     "[0.96, 0.975]", "[0.96, 0.96]", MEASURE + "far_from_zero_the_ici_has_the_usual_lower_limit"),
    ("MOVER", "validation/estimates.py",
     "if found.bounds:", "if False:",
     MEASURE + "a_difference_of_lopsided_measures_is_recovered_from_their_limits"),
    ("MOVER: bias", "validation/estimates.py",
     "fall * (fall / down.value) ** 2", "0",
     MEASURE + "a_difference_of_lopsided_measures_is_recovered_from_their_limits"),
    ("Coefficients: model-based", "inference/policy.py",
     'if basis == "likelihood":', "if False:",
     MODEL + "model_based_coefficients_keep_normal_limits_after_few_events"),
    ("Coefficients: sandwich", "models/fittable.py",
     "if self.model_based else", "if True else",
     MODEL + "sandwich_coefficients_have_students_limits"),
    ("Coefficients: few clusters", "models/fitting.py",
     "if design.has_likelihood else", "if True else",
     MODEL + "sandwich_coefficients_have_students_limits"),
    ("Coefficients: few non-cases", "models/fitting.py",
     "min(events, design.people - events)", "events",
     MODEL + "sandwich_coefficients_have_students_limits"),
    ("Weibull's shape", "models/kinds/weibull.py",
     " POSITIVE,\n", " type(POSITIVE)(),\n",
     MODEL + "a_weibull_shape_is_symmetric_in_its_logarithm"),
    ("Risks: log odds", "models/risks.py",
     "link.risk(eta + Z * se)", "value + Z * se * slope",
     MODEL + "a_logistic_risk_is_symmetric_in_its_log_odds"),
    ("Risks: log hazard", "models/risks.py",
     "-np.expm1(-hazard * factor)", "value + Z * se",
     MODEL + "a_timed_risk_is_symmetric_in_the_log_of_its_hazard"),
    ("Risks: a binomial model's link", "models/risks.py",
     "link.risk(eta - Z * se)", "value - Z * se * slope",
     MODEL + "a_binomial_risk_is_symmetric_on_its_link"),
    ("Risks: Student", "models/prediction.py",
     ".widened(model.df)", "",
     MODEL + "few_events_stretch_a_risks_limits_in_the_log_of_its_hazard"),
    ("Risks: Student in fit", "models/risks.py",
     "self.widened(df)", "self", MODEL + "the_risks_that_fit_lists_have_students_limits_too"),
    ("Risks: Student in a band", "models/spans.py",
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
    ("Room above zero: Aalen-Johansen", "models/hazards/product_limit.py",
     "np.where(is_zero, room, upper)", "upper",
     MODEL + "a_risk_before_the_first_event_has_room_above_zero"),
    ("Room below one", "models/hazards/product_limit.py",
     "self._least_if_all_fail(first[is_one], last[is_one])", "1",
     MODEL + "a_risk_of_one_has_the_exact_binomial_limit"),
    ("Kin-cohort: variance of the counts", "families/kin_cohort.py",
     "np.maximum(variance, down * hazard)", "variance",
     MODEL + "kin_cohort_limits_let_the_variance_grow_with_the_hazard"),
    ("Kin-cohort: step below", "families/kin_cohort.py",
     "Z**2 / 3 * down", "Z**2 / 2 * down",
     MODEL + "kin_cohort_limits_let_the_variance_grow_with_the_hazard"),
    ("Kin-cohort: step above", "families/kin_cohort.py",
     "Z**2 / 2 * up", "0 * up", MODEL + "kin_cohort_limits_let_the_variance_grow_with_the_hazard"),
    ("Segregation: profile", "solvers/bounded.py",
     " * np.outer(stretch, stretch)", "",
     "families/test_segregation.py::test_profile_limits_widen_a_skewed_likelihood"),
    ("Garwood", "models/population/distribution.py",
     "observed + 1, 0.975", "observed + 0.5, 0.975", MODEL + "observed_cases_have_garwoods_limits"),
    ("Attributable risk", "models/population/calibration.py",
     "np.exp([Z * se, -Z * se])", "(1 + np.array([Z, -Z]) * se)",
     MODEL + "an_attributable_risk_is_symmetric_in_the_log_of_what_is_left"),
    ("Variance: robust for model-based, logistic", "models/driver.py",
     "cls.is_likelihood and cohort.design.has_likelihood", "False",
     CASE + "[fit-logistic-birthwt]"),
    ("Variance: robust for model-based, cox", "models/driver.py",
     "cls.is_likelihood and cohort.design.has_likelihood", "False", CASE + "[fit-cox-efron-mgus2]"),
    ("Variance: robust for model-based, weibull", "models/driver.py",
     "cls.is_likelihood and cohort.design.has_likelihood", "False", CASE + "[fit-weibull-gbsg]"),
    ("Variance: robust for model-based, additive", "models/kinds/additive.py",
     "if cohort.design.has_likelihood:", "if False:", CASE + "[fit-additive-trace]"),
    ("Variance: model-based for robust, cox", "models/driver.py",
     "cls.is_likelihood and cohort.design.has_likelihood", "True",
     CASE + "[design-weights-rotterdam]"),
    ("Variance: robust risks, cox efron", "models/driver.py",
     "cls.is_likelihood and cohort.design.has_likelihood", "False",
     CASE + "[predict-cox-efron-mgus2]"),
    ("Variance: robust risks, cox causes-efron", "models/driver.py",
     "cls.is_likelihood and cohort.design.has_likelihood", "False",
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


def occurrences(mutation: Mutation) -> int:
    path = ROOT / "src" / "riskwise" / mutation.file
    return path.read_text(encoding="utf-8").count(mutation.text) if path.exists() else 0


def outcome(mutation: Mutation, source: Path) -> str:
    path = source / "riskwise" / mutation.file
    original = path.read_text(encoding="utf-8")
    path.write_text(original.replace(mutation.text, mutation.replacement), encoding="utf-8")
    done = run_tests(source, mutation.test)
    path.write_text(original, encoding="utf-8")
    if done.returncode == 0:
        return "SURVIVED"
    # A crash would fail any test, and so shows nothing about this one.
    return "caught" if re.search(r": (assert |AssertionError)", done.stdout) else "BROKEN"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("words", nargs="*", help="take the rules whose names hold one of these")
    parser.add_argument("--check", action="store_true", help="find each text, and run no test")
    arguments = parser.parse_args()
    chosen = [m for m in MUTATIONS if any(word in m.rule for word in arguments.words or [""])]
    if not chosen:
        parser.error("no rule's name holds any of these words")
    stale = [(m, found) for m in chosen if (found := occurrences(m)) != 1]
    for mutation, found in stale:
        print(f"{mutation.rule:<55}STALE: its text occurs {found} times in {mutation.file}")
    if stale or arguments.check:
        print(f"{len(chosen) - len(stale)} of {len(chosen)} found exactly once")
        return bool(stale)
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
    sys.exit(main())
