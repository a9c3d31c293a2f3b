"""The public functions. Each loads its analysis only when called, so that help is instant."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack

from riskwise.commands.calling import command
from riskwise.commands.keywords import in_keywords
from riskwise.commands.options.compare import CompareOptions, DevelopOptions
from riskwise.commands.options.enrich import EnrichOptions
from riskwise.commands.options.export import ExportOptions
from riskwise.commands.options.judging import EvaluateOptions, ReclassifyOptions
from riskwise.commands.options.model import FitOptions, PredictOptions
from riskwise.commands.options.output import OutputOptions
from riskwise.commands.options.registry import RegistryOptions
from riskwise.commands.options.samplesize import SampleSizeOptions
from riskwise.commands.options.updating import EquationOptions, RecalibrateOptions
from riskwise.specs import FilePath, Source

if TYPE_CHECKING:
    from riskwise.commands.compare import Comparison
    from riskwise.commands.develop import Developed
    from riskwise.commands.enrich import Enrichment
    from riskwise.commands.equation import Equation
    from riskwise.commands.evaluate import Evaluation
    from riskwise.commands.export import Export
    from riskwise.commands.fit import Fitted
    from riskwise.commands.predict import Prediction
    from riskwise.commands.published import Catalogue, Published
    from riskwise.commands.recalibrate import Recalibration
    from riskwise.commands.reclassify import Reclassification
    from riskwise.commands.registry import Registry
    from riskwise.commands.samplesize import SampleSize
    from riskwise.models.base import Model


@command
def evaluate(
    data: Annotated[Source, "A table with outcomes and predicted risks."] = None,
    **options: Unpack[EvaluateOptions],
) -> "Evaluation":
    """Judge predicted risks: is each model valid, and which should be used?

    Examples
    --------
    >>> result = riskwise.evaluate(risk=risks, event=outcomes, threshold=0.2)
    >>> result.get("auc").estimate
    >>> result = riskwise.evaluate(
    ...     "examples/gbsg.csv", score="nodes", event="event", time="years", horizon=5
    ... )
    """
    from riskwise.commands.evaluate import run

    return run(data, options)


@command
def reclassify(
    data: Annotated[Source, "A table with outcomes and two ordered scores, or their counts."],
    **options: Unpack[ReclassifyOptions],
) -> "Reclassification":
    """Compare two ordered scores, such as BI-RADS or a published table's categories.

    Examples
    --------
    >>> riskwise.reclassify("examples/sof_hip.csv", old="old", new="new", event="event", count="n")
    """
    from riskwise.commands.reclassify import run

    return run(data, options)


@command
def demo(**options: Unpack[OutputOptions]) -> "Evaluation":
    """Judge two breast cancer models on a real cohort, and write riskwise-demo.html.

    Examples
    --------
    >>> riskwise.demo(report="demo.html")
    """
    from riskwise.commands.demo import run

    return run(options)


@command
def fit(
    data: Annotated[Source, "A table with outcomes and predictors."],
    **options: Unpack[FitOptions],
) -> "Fitted":
    """Fit a model of absolute risk to a cohort, or to a sample of one.

    Examples
    --------
    >>> fitted = riskwise.fit(
    ...     "examples/gbsg.csv", model="cox", formula="age + nodes", event="event", time="years"
    ... )
    >>> fitted.predict({"age": 55, "nodes": 3}, horizon=5).risk
    """
    from riskwise.commands.fit import run

    return run(data, options)


@command
def develop(
    data: Annotated[Source, "A table with outcomes and predictors."],
    **options: Unpack[DevelopOptions],
) -> "Developed":
    """Fit a model, validate every step of its making, and save it.

    By default gaps are imputed, and the penalty is auto. From Python, `model` may be an estimator
    of scikit-learn or scikit-survival.

    Examples
    --------
    >>> developed = riskwise.develop(
    ...     "examples/gbsg.csv", model="cox", formula="age + nodes", event="event", time="years",
    ...     horizon=5, save="model.json",
    ... )
    >>> developed.get("auc")
    """
    from riskwise.commands.develop import run

    return run(data, options)


@in_keywords
def load(path: FilePath) -> "Model":
    """Read a saved model, an equation file or `published:NAME`, for `predict` or `evaluate`.

    Examples
    --------
    >>> model = riskwise.load("published:framingham-cvd")
    """
    from riskwise.models import base, prediction

    model = prediction.as_model(path)
    base.warn_if_exact(model)
    return model


@command
def predict(
    model: Annotated[Any, "A saved model or published:NAME; from Python, also the result of fit."],
    data: Annotated[Source, "A table with the model's predictors."],
    **options: Unpack[PredictOptions],
) -> "Prediction":
    """Give each person's risk, with an interval.

    Examples
    --------
    >>> prediction = riskwise.predict(fitted, "examples/gbsg.csv", horizon=5)
    >>> prediction.risk, prediction.lower, prediction.upper
    """
    from riskwise.commands.predict import run

    return run(model, data, options)


@command
def compare(
    data: Annotated[Source, "A table with outcomes and predictors."],
    **options: Unpack[CompareOptions],
) -> "Comparison":
    """Fit an old model and new ones, test each once, and judge them out of sample.

    From Python, `new` may be a dict by name. Any model may be a pair: an estimator of scikit-learn
    or scikit-survival, and its inputs.

    Examples
    --------
    >>> riskwise.compare(
    ...     "examples/gbsg.csv", model="cox", old="nodes", new="nodes + pgr", event="event",
    ...     time="years", horizon=5, threshold=0.4,
    ... )
    """
    from riskwise.commands.compare import run

    return run(data, options)


@command
def enrich(
    data: Annotated[Source, "A table with outcomes and predicted risks."] = None,
    **options: Unpack[EnrichOptions],
) -> "Enrichment":
    """What enrolling only those at high risk does for a trial's size, screening and cost.

    Examples
    --------
    >>> riskwise.enrich(risk=risks, event=outcomes, reduction=0.25)
    """
    from riskwise.commands.enrich import run

    return run(data, options)


@command
def registry(**options: Unpack[RegistryOptions]) -> "Registry":
    """Build an absolute-risk model from relative risks and a population's rates.

    Examples
    --------
    >>> riskwise.registry(
    ...     coefficients="examples/registry/coefficients.csv",
    ...     incidence="examples/registry/incidence.csv",
    ...     mortality="examples/registry/mortality.csv",
    ...     reference="examples/registry/reference.csv",
    ... )
    """
    from riskwise.commands.registry import run

    return run(options)


@command
def recalibrate(
    model: Annotated[
        Any,
        "A saved model or published:NAME; from Python, also the result of fit. With --risk or "
        "--score, give the table alone.",
    ] = None,
    data: Annotated[Source, "A table of the new population, with outcomes and predictors."] = None,
    **options: Unpack[RecalibrateOptions],
) -> "Recalibration":
    """Update a model, a column of risks or a score for a new population, as a saved model.

    Examples
    --------
    >>> updated = riskwise.recalibrate(
    ...     fitted, "examples/rotterdam.csv", event="event", time="years", horizon=5
    ... )
    """
    from riskwise.commands.recalibrate import run

    return run(model, data, options)


@command
def equation(
    file: Annotated[FilePath | None, "An equation file (TOML) or published:NAME."] = None,
    **options: Unpack[EquationOptions],
) -> "Equation":
    """Write a published equation as a model, for `predict`, `evaluate` or `recalibrate`.

    From Python, an option that is written as 'NAME = VALUE' may be a dict.

    Examples
    --------
    >>> riskwise.equation(model="logistic", intercept=-7, coefficient={"age": 0.08, "smoker": 0.6})
    """
    from riskwise.commands.equation import run

    return run(file, options)


@command
def published(
    name: Annotated[str | None, "The equation to show. Without one, all are listed."] = None,
    **options: Unpack[OutputOptions],
) -> "Catalogue | Published":
    """List the equations that come with riskwise, or show one's inputs, eligibility and source.

    Examples
    --------
    >>> riskwise.published("score2")
    """
    from riskwise.commands.published import run

    return run(name)


@command
def export(
    model: Annotated[Any, "A saved model or published:NAME; from Python, also a model or result."],
    **options: Unpack[ExportOptions],
) -> "Export":
    """Hand a model over, in the form that the ending of --output names.

    Examples
    --------
    >>> riskwise.export(fitted, output="risk.sql", horizon=5, dialect="sqlite")
    """
    from riskwise.commands.export import run

    return run(model, options)


@command
def samplesize(
    study: Annotated[Literal["develop", "validate"], "Whether to develop a model or validate one."],
    **options: Unpack[SampleSizeOptions],
) -> "SampleSize":
    """How many people a study needs, to develop a risk model or to validate one.

    Examples
    --------
    >>> riskwise.samplesize("develop", prevalence=0.174, parameters=24, r_squared=0.288)
    """
    from riskwise.commands.samplesize import run

    return run(study, options)
