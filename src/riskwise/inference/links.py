"""The scales on which a model is linear."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from riskwise.inference.arrays import Floats

LinkName = Literal["logit", "cloglog", "hazard"]


class Link(NamedTuple):
    of: Callable[[Floats], Floats]  # from a risk to η
    risk: Callable[[Floats], Floats]  # and back
    slope: Callable[[Floats], Floats]  # d risk / dη, as a function of the risk


def expit(x: Floats) -> Floats:
    return 1 / (1 + np.exp(-np.maximum(x, -700)))


def logit(p: Floats) -> Floats:
    return np.log(p / (1 - p))


def _hazard(risk: Floats) -> Floats:
    return -np.log1p(-risk)


LINKS: dict[LinkName, Link] = {
    "logit": Link(logit, expit, lambda risk: risk * (1 - risk)),
    "cloglog": Link(
        lambda risk: np.log(_hazard(risk)),
        lambda eta: -np.expm1(-np.exp(np.minimum(eta, 6))),
        lambda risk: (1 - risk) * _hazard(np.minimum(risk, 1 - 1e-16)),
    ),
    "hazard": Link(_hazard, lambda eta: -np.expm1(-eta), lambda risk: 1 - risk),
}
