"""What `fit` needs to know of families."""

from typing import Annotated, Literal, TypedDict

from riskwise.specs import Many, Probability


class FamilyOptions(TypedDict, total=False):
    family: Annotated[str, "Family models: the column that names the family."]
    genotype: Annotated[
        Many[str],
        "Family models: the genotype column, or two of alleles. In kin-cohort, the proband's.",
    ]
    variant: Annotated[str, "Family models: the allele that confers risk (default MUT)."]
    allele_frequency: Annotated[Probability, "Family models: the variant's known frequency."]
    whole_years: Annotated[bool, "Family models: ages are completed years, so add half a year."]
    relation: Annotated[str, "kin-cohort: the column that says how each is related to the proband."]
    method: Annotated[
        Literal["marginal", "moments"], "kin-cohort: the estimator (default marginal)."
    ]
    knot: Annotated[Many[float], "kin-cohort: an age at which the hazards may change."]
    resamples: Annotated[int, "kin-cohort: how often to resample the families (default 400)."]
    seed: Annotated[int, "The seed of whatever is drawn at random, such as folds (default 0)."]
    father: Annotated[str, "segregation: the column with the father's --id."]
    mother: Annotated[str, "segregation: the column with the mother's --id."]
    sex: Annotated[str, "segregation: the column of sex, 1 or M for male and 2 or F for female."]
    proband: Annotated[str, "segregation: the column that marks each family's proband with 1."]
    ascertainment: Annotated[
        Literal["phenotype", "genotype", "none"],
        "segregation: probands were chosen by their phenotype (default), by their genotype too, "
        "or not at all.",
    ]
    inheritance: Annotated[
        Literal["dominant", "recessive"], "segregation: who is a carrier (default dominant)."
    ]
    only_sex: Annotated[Literal["female", "male"], "segregation: only this sex is at risk."]
    proportional: Annotated[bool, "segregation: the carriers' hazard ratio is constant with age."]
    no_phenocopies: Annotated[bool, "segregation: only carriers get the disease."]
