"""The autopilot's decisions: arming, following the route, landing, and the failsafe."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.rotation import Array
from selfright.sim.clock import TICK_S
from selfright.sim.estimator import COMPASS, POSITION, VELOCITY, Estimate
from selfright.sim.levers import Levers
from selfright.sim.missions import ROUTE_STEP_S, Route
from selfright.sim.parameters import Parameters

WAITING, SPOOLING, FLYING, LANDING, LANDED, DISARMED = range(6)  # the phases, in order
ARM_AT_S = 5.0
SPOOL_S = 2.0  # ArduCopter's wait between arming and take-off
# These four are ArduCopter's.
FAILSAFE_AFTER_S = 1.0  # of a bad estimate
DEAD_RECKONING_S = 7.0  # without GPS, after which the position counts as lost
LANDED_AFTER_S = 1.0  # of low throttle and no descent
DISARM_AFTER_S = 0.5
LEASH_M = 5.0  # a guess: the route waits for a vehicle that is this far behind


class Setpoint(NamedTuple):
    position_m: Array
    velocity_mps: Array
    acceleration_mps2: Array
    heading_rad: Array


class Navigator(NamedTuple):
    setpoint: Setpoint
    phase: Array
    phase_s: Array  # time in this phase
    route_s: Array  # how far along the route
    pace: Array  # route seconds for each real one
    item: Array
    doubt_s: Array  # how long the estimate has been bad
    still_s: Array  # how long it has seemed to be on the ground
    failsafe: Array  # landing where it is, level, with no position control
    aborted: Array  # told to land where it is


def wait(heading_rad: float) -> Navigator:
    setpoint = Setpoint(np.zeros(3), np.zeros(3), np.zeros(3), heading_rad)
    return Navigator(setpoint, WAITING, 0.0, 0.0, 1.0, 1, 0.0, 0.0, failsafe=False, aborted=False)


def is_armed(phase: Array) -> Array:
    return (phase > WAITING) & (phase < DISARMED)


def is_flying(phase: Array) -> Array:
    return (phase == FLYING) | (phase == LANDING)


def navigate(
    p: Parameters, route: Route, last: Navigator, estimate: Estimate, throttle: Array, levers: Levers
) -> Navigator:
    """One tick of a copter's."""
    still = (throttle < 0.3 * p["MOT_THST_HOVER"]) & (jnp.abs(estimate.velocity_mps[2]) < 1)
    still &= jnp.linalg.norm(estimate.acceleration_mps2) < 3
    plan = next_phase(supervise(p, last, estimate, levers), last.item == route.last_item, still)

    # The route slows down for a vehicle that lags, as ArduPilot's does.
    way = last.setpoint.velocity_mps
    behind_m = (last.setpoint.position_m - estimate.position_m) @ way / (jnp.linalg.norm(way) + 0.1)
    plan = follow(route, plan, jnp.clip(2 - 2 * behind_m / LEASH_M, 0, 1))
    pairs = zip(plan.setpoint, _descend(p, last.setpoint, estimate), strict=True)
    return plan._replace(setpoint=Setpoint(*(jnp.where(plan.phase < LANDING, *pair) for pair in pairs)))


def supervise(p: Parameters, last: Navigator, estimate: Estimate, levers: Levers) -> Navigator:
    """Whether the mission must end here."""
    bad = _is_bad(p, estimate) & is_flying(last.phase) & ~levers.guided  # a mode that needs no position has no failsafe
    doubt_s = jnp.maximum(last.doubt_s + jnp.where(bad, TICK_S, -TICK_S), 0)
    aborted = last.aborted | (levers.abort & (last.phase == FLYING))
    return last._replace(doubt_s=doubt_s, failsafe=last.failsafe | (doubt_s >= FAILSAFE_AFTER_S), aborted=aborted)


def next_phase(last: Navigator, arrived: Array, still: Array) -> Navigator:
    still_s = jnp.where(still, last.still_s + TICK_S, 0)
    done = jnp.array(
        [
            last.phase_s >= ARM_AT_S,
            last.phase_s >= SPOOL_S,
            last.failsafe | last.aborted | arrived,
            still_s >= LANDED_AFTER_S,
            last.phase_s >= DISARM_AFTER_S,
            False,
        ]
    )[last.phase]
    return last._replace(phase=last.phase + done, phase_s=jnp.where(done, 0, last.phase_s + TICK_S), still_s=still_s)


def follow(route: Route, last: Navigator, wanted_pace: Array) -> Navigator:
    """Moves the setpoint along the route."""
    pace = last.pace + (wanted_pace - last.pace) * TICK_S
    route_s = last.route_s + jnp.where(last.phase == FLYING, pace * TICK_S, 0)
    row, share = (route_s // ROUTE_STEP_S).astype(int), route_s % ROUTE_STEP_S / ROUTE_STEP_S
    position, velocity, acceleration = route.motion[row] * (1 - share) + route.motion[row + 1] * share
    setpoint = Setpoint(position, velocity * pace, acceleration * pace**2, route.heading_rad[row])
    return last._replace(setpoint=setpoint, route_s=route_s, pace=pace, item=route.item[row])


def _is_bad(p: Parameters, estimate: Estimate) -> Array:
    """ArduCopter's check: two of velocity, position and compass disagree, or velocity does by far."""
    limit = p["FS_EKF_THRESH"]
    error = jnp.sqrt(estimate.ratios)
    votes = jnp.array([error[POSITION], error[COMPASS], error[VELOCITY], error[VELOCITY] / 2]) >= limit
    lost = jnp.minimum(estimate.unused_s[POSITION], estimate.unused_s[VELOCITY]) > DEAD_RECKONING_S
    return (limit > 0) & ((votes.sum() >= 2) | lost)


def _descend(p: Parameters, last: Setpoint, estimate: Estimate) -> Setpoint:
    high = -estimate.position_m[2] > p["LAND_ALT_LOW"] / 100
    wanted_mps = jnp.where(high, p["WPNAV_SPEED_DN"], p["LAND_SPEED"]) / 100
    limit = p["WPNAV_ACCEL_Z"] / 100
    acceleration = jnp.clip(2 * (wanted_mps - last.velocity_mps[2]), -limit, limit)
    speed = last.velocity_mps[2] + acceleration * TICK_S
    # The target stays near, so that a jump of the estimate cannot turn the descent into a climb or a dive.
    depth = estimate.position_m[2] + jnp.clip(last.position_m[2] + speed * TICK_S - estimate.position_m[2], -1, 1)
    down = jnp.array([0.0, 0.0, 1.0])
    return Setpoint(last.position_m.at[2].set(depth), speed * down, acceleration * down, last.heading_rad)
