"""The works that a methods paragraph may cite, and the section that lists those it did."""

import re
from collections.abc import Sequence

from riskwise.reports.document import Block, Paragraph, Section, Table, walk

SOURCES = {
    "Aalen 1989": "Aalen OO. A linear regression model for the analysis of life times. Stat Med "
    "1989;8:907-925.",
    "Aalen and Johansen 1978": "Aalen OO, Johansen S. An empirical transition matrix for "
    "non-homogeneous Markov chains based on censored observations. Scand J Stat 1978;5:141-150.",
    "Agresti and Min 2005": "Agresti A, Min Y. Simple improved confidence intervals for comparing "
    "matched proportions. Stat Med 2005;24:729-740.",
    "Austin 2009": "Austin PC. Balance diagnostics for comparing the distribution of baseline "
    "covariates between treatment groups in propensity-score matched samples. Stat Med "
    "2009;28:3083-3107.",
    "Austin and Steyerberg 2019": "Austin PC, Steyerberg EW. The Integrated Calibration Index "
    "(ICI) and related metrics for quantifying the calibration of logistic regression models. Stat "
    "Med 2019;38:4051-4065.",
    "Baker et al. 2009": "Baker SG, Cook NR, Vickers A, Kramer BS. Using relative utility curves "
    "to evaluate risk prediction. J R Stat Soc A 2009;172:729-748.",
    "Barnard and Rubin 1999": "Barnard J, Rubin DB. Small-sample degrees of freedom with multiple "
    "imputation. Biometrika 1999;86:948-955.",
    "Bates et al. 2024": "Bates S, Hastie T, Tibshirani R. Cross-validation: what does it estimate "
    "and how well does it do it? J Am Stat Assoc 2024;119:1434-1445.",
    "Blanche et al. 2013": "Blanche P, Dartigues JF, Jacqmin-Gadda H. Estimating and comparing "
    "time-dependent areas under receiver operating characteristic curves for censored event times "
    "with competing risks. Stat Med 2013;32:5381-5397.",
    "Cook and Ridker 2009": "Cook NR, Ridker PM. Advances in measuring the effect of individual "
    "predictors of cardiovascular risk: the role of reclassification measures. Ann Intern Med "
    "2009;150:795-802.",
    "Copas 1983": "Copas JB. Regression, prediction and shrinkage. J R Stat Soc B 1983;45:311-354.",
    "Cox 1958": "Cox DR. Two further applications of a model for binary regression. Biometrika "
    "1958;45:562-565.",
    "Cox 1972": "Cox DR. Regression models and life-tables. J R Stat Soc B 1972;34:187-220.",
    "DeLong et al. 1988": "DeLong ER, DeLong DM, Clarke-Pearson DL. Comparing the areas under two "
    "or more correlated receiver operating characteristic curves: a nonparametric approach. "
    "Biometrics 1988;44:837-845.",
    "Demler et al. 2015": "Demler OV, Paynter NP, Cook NR. Tests of calibration and "
    "goodness-of-fit in the survival setting. Stat Med 2015;34:1659-1680.",
    "Elston and Stewart 1971": "Elston RC, Stewart J. A general model for the genetic analysis of "
    "pedigree data. Hum Hered 1971;21:523-542.",
    "Fine and Gray 1999": "Fine JP, Gray RJ. A proportional hazards model for the subdistribution "
    "of a competing risk. J Am Stat Assoc 1999;94:496-509.",
    "Firth 1993": "Firth D. Bias reduction of maximum likelihood estimates. Biometrika "
    "1993;80:27-38.",
    "Gerds and Schumacher 2006": "Gerds TA, Schumacher M. Consistent estimation of the expected "
    "Brier score in general survival models with right-censored event times. Biom J "
    "2006;48:1029-1040.",
    "Goeman et al. 2006": "Goeman JJ, van de Geer SA, van Houwelingen HC. Testing against a high "
    "dimensional alternative. J R Stat Soc B 2006;68:477-493.",
    "Grambsch and Therneau 1994": "Grambsch PM, Therneau TM. Proportional hazards tests and "
    "diagnostics based on weighted residuals. Biometrika 1994;81:515-526.",
    "Gray 1988": "Gray RJ. A class of K-sample tests for comparing the cumulative incidence of a "
    "competing risk. Ann Stat 1988;16:1141-1154.",
    "Harrell 2015": "Harrell FE. Regression Modeling Strategies. 2nd ed. Cham: Springer; 2015.",
    "Harrell et al. 1982": "Harrell FE, Califf RM, Pryor DB, Lee KL, Rosati RA. Evaluating the "
    "yield of medical tests. JAMA 1982;247:2543-2546.",
    "Hartung and Knapp 2001": "Hartung J, Knapp G. On tests of the overall treatment effect in "
    "meta-analysis with normally distributed responses. Stat Med 2001;20:1771-1782.",
    "Hemerik et al. 2020": "Hemerik J, Goeman JJ, Finos L. Robust testing in generalized linear "
    "models by sign flipping score contributions. J R Stat Soc B 2020;82:841-864.",
    "Higgins et al. 2009": "Higgins JPT, Thompson SG, Spiegelhalter DJ. A re-evaluation of "
    "random-effects meta-analysis. J R Stat Soc A 2009;172:137-159.",
    "Holm 1979": "Holm S. A simple sequentially rejective multiple test procedure. Scand J Stat "
    "1979;6:65-70.",
    "Hosmer and Lemeshow 1980": "Hosmer DW, Lemeshow S. Goodness of fit tests for the multiple "
    "logistic regression model. Commun Stat Theory Methods 1980;9:1043-1069.",
    "Janes and Pepe 2009": "Janes H, Pepe MS. Adjusting for covariate effects on classification "
    "accuracy using the covariate-adjusted receiver operating characteristic curve. Biometrika "
    "2009;96:371-382.",
    "Kaplan and Meier 1958": "Kaplan EL, Meier P. Nonparametric estimation from incomplete "
    "observations. J Am Stat Assoc 1958;53:457-481.",
    "Kerr 2022": "Kerr KF. Net reclassification index statistics do not help assess new risk "
    "models. Radiology 2023;306:e222343 (online 2022).",
    "le Cessie and van Houwelingen 1992": "le Cessie S, van Houwelingen JC. Ridge estimators in "
    "logistic regression. Appl Stat 1992;41:191-201.",
    "Li et al. 1991": "Li KH, Meng XL, Raghunathan TE, Rubin DB. Significance levels from repeated "
    "p-values with multiply-imputed data. Stat Sin 1991;1:65-92.",
    "Lin and Ying 1994": "Lin DY, Ying Z. Semiparametric analysis of the additive risk model. "
    "Biometrika 1994;81:61-71.",
    "Lumley and Scott 2015": "Lumley T, Scott A. AIC and BIC for modeling with complex survey "
    "data. J Surv Stat Methodol 2015;3:1-18.",
    "MacKay 1992": "MacKay DJC. Bayesian interpolation. Neural Comput 1992;4:415-447.",
    "Nagelkerke 1991": "Nagelkerke NJD. A note on a general definition of the coefficient of "
    "determination. Biometrika 1991;78:691-692.",
    "Pencina et al. 2011": "Pencina MJ, D'Agostino RB, Steyerberg EW. Extensions of net "
    "reclassification improvement calculations to measure usefulness of new biomarkers. Stat Med "
    "2011;30:11-21.",
    "Pepe et al. 2008": "Pepe MS, Feng Z, Huang Y, et al. Integrating the predictiveness of a "
    "marker with its performance as a classifier. Am J Epidemiol 2008;167:362-368.",
    "Pepe, Kerr, Longton and Wang 2013": "Pepe MS, Kerr KF, Longton G, Wang Z. Testing for "
    "improvement in prediction model performance. Stat Med 2013;32:1467-1482.",
    "Prentice and Pyke 1979": "Prentice RL, Pyke R. Logistic disease incidence models and "
    "case-control studies. Biometrika 1979;66:403-411.",
    "Puhr et al. 2017": "Puhr R, Heinze G, Nold M, Lusa L, Geroldinger A. Firth's logistic "
    "regression with rare events: accurate effect estimates and predictions? Stat Med "
    "2017;36:2302-2317.",
    "Reiter 2007": "Reiter JP. Small-sample degrees of freedom for multi-component significance "
    "tests with multiple imputation for missing data. Biometrika 2007;94:502-508.",
    "Riley and Collins 2023": "Riley RD, Collins GS. Stability of clinical prediction models "
    "developed using statistical or machine learning methods. Biom J 2023;65:e2200302.",
    "Riley et al. 2019": "Riley RD, Snell KIE, Ensor J, et al. Minimum sample size for developing"
    " a multivariable prediction model: part II, binary and time-to-event outcomes. Stat Med "
    "2019;38:1276-1296.",
    "Romano and Wolf 2005": "Romano JP, Wolf M. Exact and approximate stepdown methods for "
    "multiple hypothesis testing. J Am Stat Assoc 2005;100:94-108.",
    "Rubin 1987": "Rubin DB. Multiple Imputation for Nonresponse in Surveys. New York: Wiley; "
    "1987.",
    "Sadatsafavi et al. 2022": "Sadatsafavi M, Lee TY, Gustafson P. Uncertainty and the value of "
    "information in risk prediction modeling. Med Decis Making 2022;42:661-671.",
    "Scheike et al. 2008": "Scheike TH, Zhang MJ, Gerds TA. Predicting cumulative incidence "
    "probability by direct binomial regression. Biometrika 2008;95:205-220.",
    "Snell et al. 2018": "Snell KIE, Ensor J, Debray TPA, Moons KGM, Riley RD. Meta-analysis of "
    "prediction model performance across multiple studies: which scale helps ensure between-study "
    "normality for the C-statistic and calibration measures? Stat Methods Med Res "
    "2018;27:3505-3522.",
    "Stijnen et al. 2010": "Stijnen T, Hamza TH, Özdemir P. Random effects meta-analysis of event "
    "outcome in the framework of the generalized linear mixed model with applications in sparse "
    "data. Stat Med 2010;29:3046-3067.",
    "Tibshirani 1996": "Tibshirani R. Regression shrinkage and selection via the lasso. J R Stat "
    "Soc B 1996;58:267-288.",
    "Uno et al. 2011": "Uno H, Cai T, Pencina MJ, D'Agostino RB, Wei LJ. On the C-statistics for "
    "evaluating overall adequacy of risk prediction procedures with censored survival data. Stat "
    "Med 2011;30:1105-1117.",
    "van Buuren 2007": "van Buuren S. Multiple imputation of discrete and continuous data by fully "
    "conditional specification. Stat Methods Med Res 2007;16:219-242.",
    "van Houwelingen and le Cessie 1990": "van Houwelingen JC, le Cessie S. Predictive value of "
    "statistical models. Stat Med 1990;9:1303-1325.",
    "van Houwelingen 2007": "van Houwelingen HC. Dynamic prediction by landmarking in event "
    "history analysis. Scand J Stat 2007;34:70-85.",
    "van Klaveren et al. 2016": "van Klaveren D, Gönen M, Steyerberg EW, Vergouwe Y. A new "
    "concordance measure for risk prediction models in external validation settings. Stat Med "
    "2016;35:4136-4152.",
    "Vergouwe et al. 2010": "Vergouwe Y, Moons KGM, Steyerberg EW. External validity of risk "
    "models: use of benchmark values to disentangle a case-mix effect from incorrect "
    "coefficients. Am J Epidemiol 2010;172:971-980.",
    "Vickers and Elkin 2006": "Vickers AJ, Elkin EB. Decision curve analysis: a novel method for "
    "evaluating prediction models. Med Decis Making 2006;26:565-574.",
    "Vickers et al. 2008": "Vickers AJ, Cronin AM, Elkin EB, Gonen M. Extensions to decision curve "
    "analysis, a novel method for evaluating diagnostic tests, prediction models and molecular "
    "markers. BMC Med Inform Decis Mak 2008;8:53.",
    "Wacholder et al. 1998": "Wacholder S, Hartge P, Struewing JP, et al. The kin-cohort study for "
    "estimating penetrance. Am J Epidemiol 1998;148:623-630.",
    "White and Royston 2009": "White IR, Royston P. Imputing missing covariate values for the Cox "
    "model. Stat Med 2009;28:1982-1998.",
    "Wilson 1927": "Wilson EB. Probable inference, the law of succession, and statistical "
    "inference. J Am Stat Assoc 1927;22:209-212.",
    "Wolbers et al. 2014": "Wolbers M, Blanche P, Koller MT, Witteman JCM, Gerds TA. Concordance "
    "for prognostic models with competing risks. Biostatistics 2014;15:526-539.",
    "Wood et al. 2008": "Wood AM, White IR, Royston P. How should variable selection be performed "
    "with multiply imputed data? Stat Med 2008;27:3227-3246.",
    "Zou and Donner 2008": "Zou GY, Donner A. Construction of confidence limits about effect "
    "measures: a general approach. Stat Med 2008;27:1693-1702.",
    "Zou and Hastie 2005": "Zou H, Hastie T. Regularization and variable selection via the "
    "elastic net. J R Stat Soc B 2005;67:301-320.",
}


def references(blocks: Sequence[Block]) -> Section:
    """The sources that are cited, as "Cox 1958" or "Cox (1958)"."""
    texts = (
        block.text if isinstance(block, Paragraph) else block.note
        for block in walk(blocks)
        if isinstance(block, Paragraph | Table)
    )
    cited = re.sub(r"\((?=\d{4})", "", " ".join(texts))
    sources = [Paragraph(full, "note") for short, full in SOURCES.items() if short in cited]
    return Section("References", sources)
