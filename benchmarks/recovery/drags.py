"""A spoofer who knows the guard: the GPS is dragged just slowly enough to raise no alarm."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from benchmarks.recovery import scenarios
from benchmarks.recovery.fleet import Draw, Fleet
from selfright.trials import Scores

SLOWEST_MPS, FASTEST_MPS = 0.01, 20.0  # the bounds of the search
SOONER_S = 2.0  # an alarm counts if it is this much earlier than any in the same mission with no attack


class Drag(NamedTuple):
    allowed_mps: float
    caught_mps: float  # infinite if no rate that was tried is
    scores: list[Scores]  # at the allowed rate

    @property
    def misses_m(self) -> list[float]:
        """Of the missions with no alarm, since the others were dragged faster than their threshold allowed."""
        return [each.miss_m for each in [each for each in self.scores if not each.recoveries] or self.scores]


def bracket(is_caught: Callable[[float], bool], halvings: int) -> tuple[float, float]:
    """The fastest rate that was not caught and the slowest that was, by bisection of its logarithm."""
    low, high, caught = SLOWEST_MPS, FASTEST_MPS, math.inf
    for _ in range(halvings):
        middle = math.sqrt(low * high)
        if is_caught(middle):
            high = caught = middle
        else:
            low = middle
    return low, caught


def drag(
    fleet: Fleet, method: str, coherent: bool, candidates: Sequence[int], probes: int, halvings: int, missions: int
) -> Drag:
    """A rate is caught if it is in most of the probes: those candidates that, with no attack, stay quiet longest."""

    def at(rate_mps: float) -> Draw:
        return partial(_dragged, rate_mps, coherent)

    twins = fleet.fly(method, at(0), candidates[:probes])
    if any(twin.recoveries for twin in twins) and candidates[probes:]:
        twins += fleet.fly(method, at(0), candidates[probes:])
    ranked = sorted(zip(candidates, twins, strict=False), key=lambda pair: -pair[1].first_alarm_s)
    chosen, quiet = zip(*ranked[:probes], strict=True)

    def is_caught(rate_mps: float) -> bool:
        pairs = zip(fleet.fly(method, at(rate_mps), chosen), quiet, strict=True)
        return sum(ours.first_alarm_s < twin.first_alarm_s - SOONER_S for ours, twin in pairs) > len(chosen) / 2

    allowed_mps, caught_mps = bracket(is_caught, halvings)
    return Drag(allowed_mps, caught_mps, fleet.fly(method, at(allowed_mps), range(missions)))


def _dragged(rate_mps: float, coherent: bool, seeds: list[int], airframe_seed: int) -> list[scenarios.Flight]:
    return scenarios.dragged(seeds, rate_mps, airframe_seed, coherent=coherent)
