"""The jobs whose growth is timed, and their data."""

from pathlib import Path
from typing import Any, NamedTuple

EXAMPLES = Path(__file__).parents[2] / "examples"
DATA, MODEL = "people.csv", "model.json"
FILES = (DATA, "sampled.csv", "visits.csv", "relatives.csv", "families.ped")

FORMULA = "rcs(x1) + x2 * x3 + x4 + x5 + grade"
BINARY = {"event": "case"}
TIMED = {"event": "status", "time": "years"}
JUDGED = {**TIMED, "horizon": 5, "threshold": 0.1}
BOTH = {"risk": ["old", "new"]}
RIVALS = {"old": "x1 + x2", "new": "x1 + x2 + x3"}
PANEL = 'columns("m*")'


class Job(NamedTuple):
    people: int
    command: str
    options: dict[str, Any]
    arguments: tuple[str, ...] = (DATA,)
    fit: dict[str, Any] | None = None  # of a model that is first saved from the same people
    # Options with ten times as much of something, in the same people. Without them, people grow.
    more: dict[str, Any] | None = None

    def tenfold(self) -> "Job":
        if self.more is None:
            return self._replace(people=10 * self.people)
        return self._replace(options=self.options | self.more)


def fitting(people: int, model: str, **more: Any) -> Job:
    outcome = BINARY if model == "logistic" else TIMED
    return Job(people, "fit", {"model": model, "formula": FORMULA, **outcome, **more})


def using(people: int, command: str, model: str, options: dict[str, Any], **more: Any) -> Job:
    arguments = (MODEL,) if command == "export" else (MODEL, DATA)
    return Job(people, command, options, arguments, fitting(people, model, **more).options)


def growing(job: Job, name: str, few: Any, many: Any) -> Job:
    return job._replace(options=job.options | {name: few}, more={name: many})


def steps(count: int, top: float) -> list[float]:
    return [round(top * k / count, 6) for k in range(1, count + 1)]


def markers(count: int) -> str:
    return " + ".join(f"m{k}" for k in range(count))


AT_FIVE = {"horizon": 5}
WRITTEN = {**AT_FIVE, "output": "a.csv"}
BY_AGE = {"time": "exit_age", "entry": "entry_age"}
CASE_COHORT = {"subcohort": "drawn", "cohort_size": 10**7}
VISITS = {"id": "person", "entry": "start", "time": "stop", "event": "ending"}
HAZARDS = ("cox", "weibull", "fine-gray", "additive", "aalen")
LATE_ENTRY = ("cox", "weibull", "additive", "aalen")
TYPED = {"model": "logistic", "intercept": -1, "save": MODEL}
PLANNED = {"prevalence": 0.2, "auc": 0.72}
KFRE = ["age_years = 60 + 6 * x1", "region = elsewhere", "egfr_ml_min_1_73m2 = 30 + 4 * x3"]
KFRE += ["urine_acr_mg_g = exp(4 + x2)"]
REGISTRY = {
    name: str(EXAMPLES / "registry" / f"{name}.csv")
    for name in ("coefficients", "incidence", "mortality")
}
KIN = {"event": "affected", "time": "age", "family": "family", "genotype": "gene"}
KIN_COHORT = {"model": "kin-cohort", **KIN, "relation": "relation", "allele_frequency": 0.01}
PEDIGREE = {"event": "phenotype", "time": "7", "proband": "8", "genotype": "9"}
SEGREGATION = {"model": "segregation", **PEDIGREE}
JUDGING = Job(10_000, "evaluate", {**BOTH, **JUDGED})
JOBS = {
    "evaluate": Job(20_000, "evaluate", {**BOTH, **JUDGED}),
    "evaluate, rare events": Job(20_000, "evaluate", {**BOTH, "event": "rare", "threshold": 0.01}),
    "evaluate, 30 groups": Job(5_000, "evaluate", {**BOTH, **JUDGED, "by": "factor(group)"}),
    "evaluate, a centre for 100 people": Job(
        2_000, "evaluate", {**BOTH, **JUDGED, "centre": "site"}
    ),
    "evaluate, survey": Job(
        20_000, "evaluate", {**BOTH, **JUDGED, "weight": "w", "cluster": "site"}
    ),
    "evaluate, score": Job(20_000, "evaluate", {"score": "x1", "cut": 1, **JUDGED}),
    "evaluate, report": Job(20_000, "evaluate", {**BOTH, **JUDGED, "report": "a.docx"}),
    "evaluate, case-cohort": Job(
        20_000, "evaluate", {**BOTH, **JUDGED, **CASE_COHORT}, ("sampled.csv",)
    ),
    "evaluate, landmarks": Job(
        5_000, "evaluate", {**BOTH, **JUDGED, **VISITS, "landmark": [0, 1, 2]}, ("visits.csv",)
    ),
    "evaluate, a saved Cox model": Job(
        10_000, "evaluate", {"risk": MODEL, **JUDGED}, fit=fitting(0, "cox").options
    ),
    "evaluate, 2 to 20 horizons": growing(JUDGING, "horizon", steps(2, 8), steps(20, 8)),
    "evaluate, 2 to 20 thresholds": growing(JUDGING, "threshold", steps(2, 0.5), steps(20, 0.5)),
    "evaluate, 2 to 20 models": growing(
        JUDGING, "risk", ["r0", "r1"], [f"r{k}" for k in range(20)]
    ),
    "reclassify": Job(20_000, "reclassify", {"old": "low", "new": "high", **TIMED, **AT_FIVE}),
    "enrich": Job(20_000, "enrich", {**BOTH, **TIMED, **AT_FIVE, "reduction": 0.3}),
    "fit logistic": fitting(20_000, "logistic"),
    "fit logistic, 100 terms": fitting(5_000, "logistic", formula=PANEL),
    "fit logistic, Firth": fitting(5_000, "logistic", penalty="firth"),
    "fit cox": fitting(20_000, "cox"),
    "fit cox, a stratum for 100 people": fitting(2_000, "cox", formula="x1 + x2 + strata(site)"),
    "fit cox, lasso of 100": fitting(1_000, "cox", formula=PANEL, penalty="lasso"),
    "fit cox, backward": fitting(5_000, "cox", select="backward"),
    "fit cox, imputing": fitting(2_000, "cox", formula="x1 + gappy + grade", missing="impute"),
    "fit weibull": fitting(20_000, "weibull"),
    "fit fine-gray": fitting(20_000, "fine-gray"),
    "fit binomial": fitting(20_000, "binomial", **AT_FIVE),
    "fit additive": fitting(5_000, "additive"),
    "fit aalen": fitting(5_000, "aalen"),
    "fit nonparametric, 30 groups": fitting(5_000, "nonparametric", formula="factor(group)"),
    "fit cox, 10 to 100 terms": growing(fitting(10_000, "cox"), "formula", markers(10), PANEL),
    "fit cox, rare events": fitting(20_000, "cox", event="rare", formula="x1 + x2"),
    **{f"fit {kind}, by age": fitting(20_000, kind, **BY_AGE) for kind in LATE_ENTRY},
    "fit cox, survey": fitting(20_000, "cox", weight="w", cluster="site"),
    "fit cox, case-cohort": fitting(20_000, "cox", **CASE_COHORT)._replace(
        arguments=("sampled.csv",)
    ),
    "fit cox, start-stop rows": fitting(10_000, "cox", **VISITS)._replace(
        arguments=("visits.csv",)
    ),
    "fit logistic, matched": fitting(20_000, "logistic", event="first", matched_set="four"),
    "fit kin-cohort": Job(1_500, "fit", KIN_COHORT, ("relatives.csv",)),
    "fit segregation": Job(960, "fit", SEGREGATION, ("families.ped",)),
    "predict logistic": using(20_000, "predict", "logistic", {"output": "a.csv"}),
    **{f"predict {kind}": using(5_000, "predict", kind, WRITTEN) for kind in HAZARDS},
    "predict binomial": using(5_000, "predict", "binomial", WRITTEN, **AT_FIVE),
    "predict nonparametric": using(
        5_000, "predict", "nonparametric", WRITTEN, formula="factor(group)"
    ),
    **{
        f"predict {kind}, by age": using(
            5_000, "predict", kind, {**WRITTEN, "age": "start_age"}, **BY_AGE
        )
        for kind in LATE_ENTRY
    },
    "predict cox, 3 to 30 horizons": growing(
        using(10_000, "predict", "cox", WRITTEN), "horizon", steps(3, 9), steps(30, 9)
    ),
    "predict kin-cohort": Job(
        1_500, "predict", {**WRITTEN, "age": "start"}, (MODEL, "relatives.csv"), KIN_COHORT
    ),
    "predict segregation": Job(
        960, "predict", {**WRITTEN, "age": "7"}, (MODEL, "families.ped"), SEGREGATION
    ),
    "predict, imputing": using(
        2_000, "predict", "logistic", {"missing": "impute"}, formula="x1 + gappy", missing="impute"
    ),
    "predict, published": Job(
        20_000, "predict", {**AT_FIVE, "column": KFRE, "output": "a.csv"}, ("published:kfre", DATA)
    ),
    "recalibrate": using(5_000, "recalibrate", "cox", {**TIMED, **AT_FIVE, "slope": True}),
    "registry": Job(5_000, "registry", {**REGISTRY, "reference": DATA}, ()),
    "compare logistic": Job(1_000, "compare", {"model": "logistic", **RIVALS, **BINARY}),
    **{
        f"compare {kind}": Job(500, "compare", {"model": kind, **RIVALS, **JUDGED})
        for kind in (*HAZARDS, "binomial")
    },
    **{
        f"compare {kind}, by age": Job(
            500, "compare", {"model": kind, **RIVALS, **JUDGED, **BY_AGE}
        )
        for kind in LATE_ENTRY
    },
    "compare, 10 to 100 markers": growing(
        Job(1_000, "compare", {"model": "logistic", **RIVALS, **BINARY, "penalty": "ridge"}),
        "new",
        f"x1 + x2 + {markers(10)}",
        f"x1 + x2 + {PANEL}",
    ),
    "develop logistic": Job(1_000, "develop", {"model": "logistic", "formula": FORMULA, **BINARY}),
    "develop fine-gray": Job(500, "develop", {"model": "fine-gray", "formula": FORMULA, **JUDGED}),
    "develop cox, imputing": Job(
        500, "develop", {"model": "cox", "formula": "x1 + gappy", **JUDGED}
    ),
    **{
        f"export {ending}": using(5_000, "export", "cox", {**AT_FIVE, "output": f"a{ending}"})
        for ending in (".html", ".sql", ".svg", ".docx")
    },
    "equation, 10 to 100 terms": Job(
        100,
        "equation",
        {**TYPED, "formula": markers(10), "coefficient": [f"m{k} = 0.1" for k in range(10)]},
        (),
        more={"formula": markers(100), "coefficient": [f"m{k} = 0.1" for k in range(100)]},
    ),
    "samplesize develop, 20 to 200 terms": growing(
        Job(100, "samplesize", PLANNED, ("develop",)), "parameters", 20, 200
    ),
    "samplesize validate": Job(100, "samplesize", PLANNED, ("validate",), more={}),
    "published": Job(100, "published", {}, (), more={}),
    "demo": Job(100, "demo", {"report": "a.html"}, (), more={}),
}


def write(job: Job) -> None:
    """Distinct times, two causes, and censoring that depends on the risk."""
    import numpy as np
    import polars as pl

    people, name = job.people, next((w for w in job.arguments if w in FILES), DATA)
    rng = np.random.default_rng(people)
    if name in ("relatives.csv", "families.ped"):
        lines = (EXAMPLES / "families" / name).read_text().splitlines()
        header = [lines.pop(0)] if name.endswith(".csv") else []
        copies = (
            f"{k}000{line}" for k in range(1, round(people / len(lines)) + 1) for line in lines
        )
        Path(name).write_text("\n".join([*header, *copies]))
        if header:
            table = pl.read_csv(name).with_columns(start=40)
            table.with_columns(pl.col("age") + rng.random(len(table))).write_csv(name)
        return
    x = rng.standard_normal((5, people))
    hazard = 0.03 * np.exp(np.array([0.6, 0.4, 0.3, 0.1, 0]) @ x)
    rates = np.array([0.06 * np.exp(0.4 * x[0]), hazard, 0.02 * np.exp(0.3 * x[1])])
    times = rng.exponential(size=(3, people)) / rates
    new, old = -np.expm1(-4.7 * hazard), -np.expm1(-0.16 * np.exp(0.6 * x[0]))
    columns = {
        **{f"x{k}": values for k, values in enumerate(x, start=1)},
        "years": times.min(axis=0).clip(max=12),
        "status": times.argmin(axis=0) * (times.min(axis=0) < 12),
        "case": 1 * (rng.random(people) < new),
        "rare": 1 * (rng.random(people) < new / 50),
        "old": old,
        "new": new,
        "low": np.digitize(old, [0.1, 0.2]),
        "high": np.digitize(new, [0.1, 0.2]),
        "gappy": np.where(rng.random(people) < 0.2, np.nan, x[1]),
        "grade": rng.choice(["a", "b", "c"], people),
        "sex": rng.choice(["female", "male"], people),
        "group": rng.integers(0, 30, people),
        "site": np.arange(people) // 100,
        "w": rng.uniform(1, 5, people),
        "exposed": 1 * (x[0] > 0),
        "score": x[1],
        "entry_age": rng.uniform(40, 70, people),
        "start_age": rng.uniform(45, 65, people),
        "drawn": 1 * (rng.random(people) < 0.3),
        "four": np.arange(people) // 4,
        "first": 1 * (np.arange(people) % 4 == 0),
    }
    asked = str((job.options, job.more))
    if PANEL in asked:
        columns |= {f"m{k}": 0.3 * x[k % 5] + rng.standard_normal(people) for k in range(100)}
    if "r19" in asked:
        columns |= {f"r{k}": new ** np.exp(0.1 * rng.standard_normal(people)) for k in range(20)}
    table = pl.DataFrame(columns, nan_to_null=True)
    table = table.with_columns(exit_age=pl.col("entry_age") + pl.col("years"))
    if name == "sampled.csv":
        table = table.filter((pl.col("drawn") == 1) | (pl.col("status") == 1))
    if name == "visits.csv":  # a row for each year begun
        years, start = pl.col("years"), pl.col("start")
        table = table.with_row_index("person").with_columns(start=pl.int_ranges(years.ceil()))
        table = table.explode("start").with_columns(
            stop=pl.min_horizontal(start + 1, years), ending=pl.col("status") * (years <= start + 1)
        )
    table.write_csv(name, float_precision=8)
