"""The simulated national cohort on which everything is timed."""

import numpy as np

COVARIATES = [f"x{number}" for number in range(1, 11)]
FORMULA = " + ".join(COVARIATES)
HORIZON = 3652  # ten years, in days
EFFECTS = np.array([0.5, -0.3, 0.25, 0.2, -0.15, 0.1, 0.1, -0.05, 0.05, 0.4])


def population(
    n: int, *, whole_days: bool = True, dependence: float = 0.0
) -> dict[str, np.ndarray]:
    """About 10% are cases and 30% censored by the horizon. Follow-up ends at 15 years.

    The log hazard of censoring is `dependence` times that of the event, plus a constant.
    """
    rng = np.random.default_rng(0)
    x = rng.standard_normal((10, n))
    hazard, competing = 0.0105 * np.exp(EFFECTS @ x), np.full(n, 0.015)
    leaving = 0.042 * (hazard / 0.0105) ** dependence
    years = rng.exponential(size=(3, n)) / np.array([leaving, hazard, competing])
    end = years.min(axis=0)
    status = years.argmin(axis=0) * (end < 15)
    days = np.minimum(end, 15) * 365.25
    days = np.ceil(days) if whole_days else days

    def risk(rate: np.ndarray) -> np.ndarray:
        return (rate / (rate + competing) * -np.expm1(-10 * (rate + competing))).round(12)

    return {
        "days": days,
        "status": status,
        "single": (status == 1).astype(int),  # for peers that know only one cause
        "case": ((status == 1) & (days <= HORIZON)).astype(int),
        "old": risk(0.0113 * np.exp(EFFECTS[:9] @ x[:9])),
        "new": risk(hazard),
        **dict(zip(COVARIATES, x, strict=True)),
    }
