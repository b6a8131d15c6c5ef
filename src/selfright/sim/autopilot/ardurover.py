"""The rover's autopilot, after ArduRover: it chases a point that moves along the route, and holds on a failsafe."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.rotation import GRAVITY_MPS2, to_euler, wrap
from selfright.sim.autopilot import navigator
from selfright.sim.autopilot.arducopter import Pid, pid
from selfright.sim.autopilot.estimator import Estimate
from selfright.sim.autopilot.levers import Levers
from selfright.sim.autopilot.navigator import FLYING, Navigator
from selfright.sim.clock import TICK_S
from selfright.sim.mission.missions import Setpoints
from selfright.sim.parameters import Parameters

# Guesses, which give the corners of ArduRover's own simulator: cut by 1-2 m.
CHASE_S = 1.2  # its speed is the distance to the point over this
SLACK_M = 3.0  # the point waits for a rover that is this much further behind
ARRIVED_M = 0.7
CORNERING_SHARE = 0.3  # of that speed, with the point abeam or behind
STOPPED_MPS = 0.1  # the default of ATC_STOP_SPEED
STOPPING_S = 8.0  # after this long with no throttle it has stopped, whatever its estimate says


class Driver(NamedTuple):
    loops: Pid  # the rate of turn, then the speed
    speed_mps: Array  # the target, which follows the demand smoothly
    outputs: Array  # steering and throttle


def idle() -> Driver:
    return Driver(Pid(*np.zeros((4, 2))), 0.0, np.zeros(2))


def _to_point(plan: Navigator, estimate: Estimate) -> tuple[Array, Array]:
    """The distance and the bearing."""
    north, east, _ = plan.setpoint.position_m - estimate.position_m
    return jnp.hypot(north, east), jnp.arctan2(east, north)


def navigate(p: Parameters, route: Setpoints, last: Navigator, estimate: Estimate, levers: Levers) -> Navigator:
    """One tick. The copter's phases stand for the rover's: it lands by stopping."""
    plan = navigator.supervise(p, last, estimate, levers)
    distance_m, bearing = _to_point(last, estimate)
    passed = (distance_m < p["WP_RADIUS"]) & (jnp.cos(bearing - to_euler(estimate.attitude)[2]) < 0)
    arrived = (last.item == route.last_item) & ((distance_m < ARRIVED_M) | passed)
    stopped = (jnp.linalg.norm(estimate.velocity_mps[:2]) < STOPPED_MPS) | (last.phase_s > STOPPING_S)
    plan = navigator.next_phase(plan, arrived, stopped)
    behind_m = distance_m - CHASE_S * route.top_speed_mps
    plan = navigator.follow(route, plan, jnp.clip(2 - 2 * behind_m / SLACK_M, 0, 1))
    return plan._replace(setpoint=plan.setpoint._replace(heading_rad=bearing))


def steer(
    p: Parameters,
    route: Setpoints,
    last: Driver,
    plan: Navigator,
    estimate: Estimate,
    turn_radps: Array,
    levers: Levers,
) -> Driver:
    """One tick of the speed and steering controllers."""
    heading = to_euler(estimate.attitude)[2]
    distance_m, bearing = _to_point(plan, estimate)
    chasing_mps = jnp.minimum(distance_m / CHASE_S, 1.1 * route.top_speed_mps) * (distance_m > ARRIVED_M / 2)
    chasing_mps *= jnp.maximum(jnp.cos(bearing - heading), CORNERING_SHARE)
    driving = plan.phase == FLYING
    wanted_mps = jnp.where(levers.guided, levers.targets[0], chasing_mps) * driving
    error_rad = wrap(jnp.where(levers.guided, levers.targets[2], bearing) - heading)
    step_mps = p["ATC_ACCEL_MAX"] * TICK_S
    target_mps = last.speed_mps + jnp.clip(wanted_mps - last.speed_mps, -step_mps, step_mps)

    speed_mps = estimate.velocity_mps @ estimate.attitude[:, 0]
    scale_mps = jnp.maximum(jnp.abs(speed_mps), 1)  # MOT_SPD_SCA_BASE: faster, it steers less for the same turn
    most = jnp.minimum(jnp.radians(p["ATC_STR_RAT_MAX"]), p["ATC_TURN_MAX_G"] * GRAVITY_MPS2 / scale_mps)
    targets = jnp.array([jnp.clip(p["ATC_STR_ANG_P"] * error_rad, -most, most), target_mps])
    limited = (jnp.abs(last.outputs) >= 1) | jnp.array([jnp.abs(speed_mps) < 1, last.outputs[1] <= 0])
    measured = jnp.array([turn_radps, speed_mps])
    loops, (steering, throttle) = pid(p, ("ATC_STR_RAT", "ATC_SPEED"), last.loops, targets, measured, limited, TICK_S)
    throttle += target_mps * p["CRUISE_THROTTLE"] / 100 / jnp.maximum(p["CRUISE_SPEED"], 0.1)
    outputs = jnp.array([jnp.clip(steering / scale_mps, -1, 1), jnp.clip(throttle, 0, 1) * (target_mps > 0)])
    return Driver(loops, target_mps, outputs * driving)
