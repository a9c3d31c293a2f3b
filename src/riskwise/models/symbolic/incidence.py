"""The risk of the first of some causes, from their hazards. See `hazards.absolute`."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from riskwise.inference.arrays import Floats
from riskwise.models.symbolic.tree import CHECKED, Expr, call, case, every, held, of, total

_NODES = 24  # in the integral over smooth competing hazards
_CERTAIN = 25.0  # a cumulative hazard


class Stepped(NamedTuple):
    """A hazard that is constant within each step."""

    relative: Expr
    rises: Sequence[Expr]  # of the cumulative baseline
    wanted: bool  # it is the cause of interest's, and does not compete


class Smooth(NamedTuple):
    """The cumulative hazard is relative × (t / unit)^shape."""

    relative: Expr
    shape: Expr
    unit: float

    def baseline(self, time: Expr) -> Expr:
        return call("power", time / self.unit, self.shape, value=CHECKED)


def over_steps(edges: Floats, hazards: Sequence[Stepped], start: Expr, end: Expr) -> Expr:
    """The hazards are 0 beyond the edges."""
    steps = list(pairwise(edges.tolist()))
    levels = [list(accumulate(hazard.rises, initial=of(0))) for hazard in hazards]

    def level_at(time: Expr, k: int) -> Expr:
        rises = zip(steps, levels[k], hazards[k].rises, strict=False)
        lines = (
            (call("<", time, high), level + rise / (high - low) * (time - low))
            for (low, high), level, rise in rises
        )
        return held(case([(call("<=", time, edges[0]), 0), *lines], levels[k][-1]))

    begun = [level_at(start, k) for k in range(len(hazards))]
    if len(hazards) == 1:
        return 1 - call("decay", hazards[0].relative * (level_at(end, 0) - begun[0]))

    gains = []
    for j, (low, high) in enumerate(steps):
        own = total(h.relative * h.rises[j] for h in hazards if h.wanted)
        others = total(h.relative * h.rises[j] for h in hazards if not h.wanted)
        if own.equals(0):
            continue
        passed = total(h.relative * (levels[k][j] - begun[k]) for k, h in enumerate(hazards))
        reached = case([(call("<", start, low), call("decay", passed))], 1)
        spent = (call("min", end, high) - call("max", start, low)) / (high - low)
        gain = reached * (1 - call("decay", spent * (own + others)))
        gain = gain if others.equals(0) else gain * (own / (own + others))
        gains.append(case([(every([call("<", start, high), call(">", end, low)]), gain)], 0))
    return total(gains)


def _beyond(level: Expr, earlier: Expr) -> Expr:
    """Never below 0, as rounding could leave it."""
    return level if earlier.equals(0) else call("max", level - earlier, 0)


def over_smooth(hazards: Sequence[Smooth], least_shape: float, start: Expr, end: Expr) -> Expr:
    """The risk of any cause, times the first one's share by Gauss-Legendre quadrature.

    The nodes are in a power of time in which every hazard is smooth at 0, and end where anyone
    is all but certain to have had some event.
    """
    begun = [held(hazard.baseline(start)) for hazard in hazards]

    def survival(levels: Sequence[Expr]) -> Expr:
        rises = zip(hazards, levels, begun, strict=True)
        return call("decay", total(h.relative * _beyond(level, was) for h, level, was in rises))

    failing = 1 - survival([hazard.baseline(end) for hazard in hazards])
    if len(hazards) == 1:
        return failing
    for hazard, was in zip(hazards, begun, strict=True):
        level = call("min", held(hazard.baseline(end)), held(was + _CERTAIN / hazard.relative))
        end = held(hazard.unit * call("power", held(level), 1 / hazard.shape, value=CHECKED))
    power = least_shape / 3
    first, last = (held(call("power", time, power, value=CHECKED)) for time in (start, end))
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    own, all_causes = [], []
    for node, weight in zip(((nodes + 1) / 2).tolist(), weights.tolist(), strict=True):
        at = first + node * (last - first)
        time = held(call("power", at, 1 / power, value=CHECKED))
        levels = [held(hazard.baseline(time)) for hazard in hazards]
        density = held(weight / at * survival(levels))
        rates = [h.shape * h.relative * level for h, level in zip(hazards, levels, strict=True)]
        own.append(density * rates[0])
        all_causes.append(density * total(rates))
    return failing * call("/", total(own), total(all_causes), value=CHECKED)
