"""95% intervals that stay within a measure's range, and p-values."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from riskwise.inference.arrays import Floats

Z = 1.959963984540054
NO_EVENTS = -math.log(0.025)  # the upper limit of a Poisson mean when none were seen

Bounds = tuple[float, float]


def wald(value: float, se: float, step: float) -> Bounds:
    """Symmetric. For a difference of counts, `step` adds Agresti and Min's half people."""
    reach = Z * math.hypot(se, step)
    return value - reach, value + reach


def log_wald(value: float, se: float, step: float) -> Bounds:
    """Symmetric in the logarithm. Zero events get the Poisson limit."""
    if value <= 0:
        return 0.0, max(NO_EVENTS * step, Z * se)
    factor = math.exp(min(Z * se / value, 50))
    return value / factor, value * factor


def poisson(value: float, count: float) -> Bounds:
    """The exact limits of a Poisson count, which need not be whole, in proportion to `value`.

    Garwood (1936), Biometrika 28:437-442.
    """
    from scipy.special import gammaincinv

    lower, upper = gammaincinv([count, count + 1], [0.025, 0.975]) * value / count
    return float(lower), float(upper)


def score(value: float, se: float, step: float) -> Bounds:
    """Wilson's interval for a proportion, widened by any variance beyond the binomial's.

    It holds each θ with (value - θ)² <= Z² (θ(1 - θ) / people + excess).
    """
    spread = value * (1 - value)
    # A sum of shares may miss 1 by rounding.
    if spread > 1e-12 and (step == 0 or se**2 < spread * step):
        step = se**2 / spread
    excess = max(se**2 - spread * step, 0)
    pull = Z**2 * step
    centre = (value + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * spread + pull**2 / 4 + Z**2 * excess * (1 + pull)) / (1 + pull)
    return centre - reach, centre + reach


@dataclass(frozen=True, slots=True)
class Scale:
    """The range of a measure, and the kind of interval that suits it."""

    low: float = -math.inf
    high: float = math.inf
    method: Callable[[float, float, float], Bounds] = wald
    counts_events: bool = False  # it is in proportion to their number

    def clip(self, value: float) -> float:
        return float(self.low if value < self.low else self.high if value > self.high else value)

    def interval(self, value: float, se: float, step: float = 0.0) -> Bounds:
        value = self.clip(value)
        unit = self.high if self.method is score else 1.0  # a partial AUC is a part of less than 1
        lower, upper = self.method(value / unit, se / unit, step / unit)
        return self.clip(min(unit * lower, value)), self.clip(max(unit * upper, value))

    @property
    def method_name(self) -> str:
        return "wilson" if self.method is score else "wald" if self.method is wald else "log-wald"

    @property
    def of_difference(self) -> "Scale":
        return Scale(self.low - self.high, self.high - self.low)


REAL = Scale()
POSITIVE = Scale(0, math.inf, log_wald)
RATE = Scale(0, math.inf, log_wald, counts_events=True)
PROPORTION = Scale(0, 1, score)
SIGNED_PROPORTION = Scale(-1, 1)
AT_MOST_ONE = Scale(high=1)


def normal_p(value: float, se: float, df: float = math.inf) -> float | None:
    """Two-sided, against zero; by Student's t if `df` is finite."""
    if not se > 0:
        return None
    if df == math.inf:
        return math.erfc(abs(value) / se / math.sqrt(2))
    from scipy.special import stdtr

    return float(2 * stdtr(df, -abs(value) / se))


@lru_cache(maxsize=256)
def student_factor(df: float) -> float:
    """How much wider Student's 95% interval is than the normal one."""
    if df == math.inf:
        return 1.0
    from scipy.special import stdtrit

    return float(stdtrit(max(df, 1), 0.975) / Z)


def satterthwaite(terms: Floats, people: Floats) -> float:
    """Degrees of freedom, at least 10, for a variance that sums squared terms: (Σt²)² / Σt⁴.

    Where a few terms dominate, most samples lack the population's largest, and seem too precise.
    """
    squares = (terms / (abs(terms).max() or 1)) ** 2
    return max(float((people @ squares) ** 2 / (people @ squares**2 or 1)), 10)


def chi_square_p(statistic: float, df: float) -> float:
    """For a few whole degrees of freedom it is a short sum, and SciPy's import is spared."""
    half = max(statistic, 0.0) / 2
    if df in range(1, 100) and 0 < half < math.inf:
        powers = (k / 2 for k in range(int(df) % 2, int(df), 2))
        terms = (math.exp(a * math.log(half) - half - math.lgamma(a + 1)) for a in powers)
        return min(math.fsum(terms) + df % 2 * math.erfc(math.sqrt(half)), 1.0)
    from scipy.special import chdtrc

    return float(chdtrc(df, 2 * half))
