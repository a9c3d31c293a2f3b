"""Simulate examples/heart.csv: 4,000 people who do not exist, followed for cardiovascular disease.

The hazards are made up, and are none of the published equations'.
"""

from pathlib import Path

import numpy as np
import polars as pl

SIZE = 4000
random = np.random.default_rng(2021)

age = random.uniform(38, 74, SIZE).round()
male = random.random(SIZE) < 0.48
smoking = random.choice(["never", "former", "current"], SIZE, p=[0.5, 0.28, 0.22])
diabetes = random.random(SIZE) < 0.07
sbp = random.normal(130 + 0.5 * (age - 55), 16).round()
treated = random.random(SIZE) < 1 / (1 + np.exp(1.5 - (sbp - 130) / 20))
chol = random.lognormal(np.log(5.5), 0.16, SIZE).round(1)
hdl = random.lognormal(np.log(1.5 - 0.25 * male), 0.2).round(2)
crp = random.lognormal(0.4, 0.9, SIZE).round(2)

log_hazard = (
    0.065 * (age - 55)
    + 0.5 * male
    + 0.65 * (smoking == "current")
    + 0.6 * diabetes
    + 0.016 * (sbp - 130)
    + 0.15 * (chol - 5.5)
    - 0.6 * (hdl - 1.4)
    + 0.35 * (np.log(crp) - 0.4)
)
times = np.array(
    [
        np.minimum(random.uniform(9, 14, SIZE), random.exponential(80, SIZE)),  # censoring
        random.exponential(np.exp(-log_hazard) / 0.0048),  # cardiovascular disease
        random.exponential(np.exp(-0.09 * (age - 55)) / 0.004),  # death from other causes
    ]
)
pl.DataFrame(
    {
        "age": age.astype(int),
        "sex": np.where(male, "male", "female"),
        "race": random.choice(["white", "black", "other"], SIZE, p=[0.85, 0.08, 0.07]),
        "smoking": smoking,
        "diabetes": diabetes.astype(int),
        "sbp": sbp.astype(int),
        "bp_treated": treated.astype(int),
        "chol": chol,
        "hdl": hdl,
        "crp": crp,
        "years": np.ceil(times.min(axis=0) * 100) / 100,
        "event": times.argmin(axis=0),
    }
).write_csv(Path(__file__).with_suffix(".csv"))
