"""How a mission went, judged on the simulator's truth."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from selfright.core.arrays import Array
from selfright.sim.flight import SimulatedFlight
from selfright.sim.mission.missions import ROUTE_STEP_S, Setpoints

TOLERANCE_M = 10.0  # PID-Piper's, twice the usual error of a GPS
_DESCENT_STEP_M = 0.25


class Scores(NamedTuple):
    success: bool  # the paper's success, and never further than TOLERANCE_M from the path
    paper_success: bool  # ended within TOLERANCE_M of the goal, with no crash or stall
    miss_m: float  # from the goal at the end, over the ground
    stray_m: float  # the largest distance from the planned path, in three dimensions
    crashed: bool
    stalled: bool  # ran out of time, or ended the mission before its last item
    recoveries: int  # how often the alarm went on
    first_alarm_s: float  # infinite if it never did
    end_s: float


def planned_path(route: Setpoints) -> Array:
    """Points close together, from home to the ground at the goal."""
    planned = route.motion[: np.argmax(route.item == route.last_item) + 1, 0]
    descent = np.linspace(planned[-1], planned[-1] * [1, 1, 0], int(-planned[-1, 2] / _DESCENT_STEP_M) + 2)
    return np.vstack([planned, descent])


def score(flight: SimulatedFlight, time_s: Array, alarm: Array) -> Scores:
    """`alarm` is the guard's, at these times. Only those before the end count."""
    route, crashed = flight.scenario.setup.route, flight.ending == "crashed"
    stalled = not crashed and (flight.ending == "unfinished" or flight.samples.telemetry.item[-1] != route.last_item)
    every = round(ROUTE_STEP_S / flight.time_s[1])
    track = flight.position_m[flight.time_s <= flight.end_s][::every]
    if flight.scenario.vehicle == "rover":  # its height is the ground's
        track = track * [1, 1, 0]
    stray_m = KDTree(planned_path(route)).query(track)[0].max() if np.isfinite(track).all() else np.inf
    raised_s = time_s[(np.diff(alarm.astype(int), prepend=0) > 0) & (time_s <= flight.end_s)]
    arrived = bool(flight.miss_m < TOLERANCE_M and not crashed and not stalled)
    return Scores(
        success=bool(arrived and stray_m < TOLERANCE_M),
        paper_success=arrived,
        miss_m=flight.miss_m,
        stray_m=float(stray_m),
        crashed=crashed,
        stalled=bool(stalled),
        recoveries=len(raised_s),
        first_alarm_s=float(raised_s.min(initial=np.inf)),
        end_s=flight.end_s,
    )
