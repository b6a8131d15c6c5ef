"""The autopilot's decisions: arming, following the route, landing, and the failsafe."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.rotation import wrap
from selfright.sim.autopilot.estimator import COMPASS, POSITION, VELOCITY, Estimate
from selfright.sim.autopilot.levers import Levers
from selfright.sim.clock import TICK_S
from selfright.sim.mission.missions import CLIMB_MPS, ROUTE_STEP_S, TURNING_MPS2, Setpoints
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
MOVING_MPS = 0.1


class Limits(NamedTuple):
    """What a copter's parameters allow at its present height, whichever autopilot names them."""

    hover_throttle: Array
    cruise_mps: Array
    turning_mps2: Array
    climb_mps: Array
    descent_mps: Array  # of a landing
    sinking_mps2: Array
    heading_rad: Array | None = None  # a waypoint counts as reached only within this of its heading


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
    hurry: Array = np.float32(1)  # how many times as fast as planned the parameters have it flown


def wait(heading_rad: float) -> Navigator:
    setpoint = Setpoint(np.zeros(3), np.zeros(3), np.zeros(3), heading_rad)
    return Navigator(setpoint, WAITING, 0.0, 0.0, 1.0, 1, 0.0, 0.0, failsafe=False, aborted=False)


def is_armed(phase: Array) -> Array:
    return (phase > WAITING) & (phase < DISARMED)


def is_flying(phase: Array) -> Array:
    return (phase == FLYING) | (phase == LANDING)


def navigate(
    p: Parameters,
    limits: Limits,
    route: Setpoints,
    last: Navigator,
    estimate: Estimate,
    throttle: Array,
    levers: Levers,
) -> Navigator:
    """One tick of a copter's."""
    still = (throttle < 0.3 * limits.hover_throttle) & (jnp.abs(estimate.velocity_mps[2]) < 1)
    still &= jnp.linalg.norm(estimate.acceleration_mps2) < 3
    plan = next_phase(supervise(p, last, estimate, levers), last.item == route.last_item, still)

    # The route slows down for a vehicle that lags, as ArduPilot's does.
    way = last.setpoint.velocity_mps
    behind_m = (last.setpoint.position_m - estimate.position_m) @ way / (jnp.linalg.norm(way) + 0.1)
    plan = follow(route, _hurried(limits, route, plan, estimate), jnp.clip(2 - 2 * behind_m / LEASH_M, 0, 1))
    pairs = zip(plan.setpoint, _descend(limits, last.setpoint, estimate), strict=True)
    return plan._replace(setpoint=Setpoint(*(jnp.where(plan.phase < LANDING, *pair) for pair in pairs)))


def supervise(p: Parameters, last: Navigator, estimate: Estimate, levers: Levers) -> Navigator:
    """Whether the mission must end here."""
    watched = ~levers.guided | levers.guided_failsafe  # a mode that needs no position has no failsafe
    bad = _is_bad(p, estimate) & is_flying(last.phase) & watched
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


def follow(route: Setpoints, last: Navigator, wanted_pace: Array) -> Navigator:
    """Moves the setpoint along the route."""
    pace = last.pace + (wanted_pace - last.pace) * TICK_S
    rate = pace * last.hurry
    route_s = last.route_s + jnp.where(last.phase == FLYING, rate * TICK_S, 0)
    row, share = (route_s // ROUTE_STEP_S).astype(int), route_s % ROUTE_STEP_S / ROUTE_STEP_S
    position, velocity, acceleration = route.motion[row] * (1 - share) + route.motion[row + 1] * share
    setpoint = Setpoint(position, velocity * rate, acceleration * rate**2, route.heading_rad[row])
    return last._replace(setpoint=setpoint, route_s=route_s, pace=pace, item=route.item[row])


def _hurried(limits: Limits, route: Setpoints, last: Navigator, estimate: Estimate) -> Navigator:
    """The route is planned once. Other speeds and accelerations than it was planned for stretch its time."""
    row = (last.route_s // ROUTE_STEP_S).astype(int)
    north, east, down = route.motion[row, 1]
    level_mps = jnp.hypot(north, east)
    wanted = jnp.where(level_mps > MOVING_MPS, limits.cruise_mps / route.cruise_mps, 1)
    wanted = jnp.where(-down > level_mps + MOVING_MPS, limits.climb_mps / CLIMB_MPS, wanted)
    wanted = jnp.minimum(wanted, jnp.sqrt(limits.turning_mps2 / TURNING_MPS2) * route.headroom[row])
    wanted = jnp.where(jnp.abs(wanted - 1) < 1e-4, 1, wanted)  # rounding is no wish to hurry
    if limits.heading_rad is not None:
        askew = wrap(jnp.arctan2(estimate.attitude[1, 0], estimate.attitude[0, 0]) - route.heading_rad[row])
        arriving = (route.item[row + 2] != route.item[row]) & (last.item > 1)
        wanted = jnp.where(arriving & (jnp.abs(askew) >= limits.heading_rad), 0, wanted)
    step = limits.turning_mps2 * TICK_S / (level_mps + jnp.abs(down) + MOVING_MPS)
    return last._replace(hurry=last.hurry + jnp.clip(wanted - last.hurry, -step, step))


def _is_bad(p: Parameters, estimate: Estimate) -> Array:
    """ArduCopter's check: two of velocity, position and compass disagree, or velocity does by far."""
    limit = p["FS_EKF_THRESH"]
    error = jnp.sqrt(estimate.ratios)
    votes = jnp.array([error[POSITION], error[COMPASS], error[VELOCITY], error[VELOCITY] / 2]) >= limit
    lost = jnp.minimum(estimate.unused_s[POSITION], estimate.unused_s[VELOCITY]) > DEAD_RECKONING_S
    return (limit > 0) & ((votes.sum() >= 2) | lost)


def _descend(limits: Limits, last: Setpoint, estimate: Estimate) -> Setpoint:
    acceleration = jnp.clip(2 * (limits.descent_mps - last.velocity_mps[2]), -limits.sinking_mps2, limits.sinking_mps2)
    speed = last.velocity_mps[2] + acceleration * TICK_S
    # The target stays near, so that a jump of the estimate cannot turn the descent into a climb or a dive.
    depth = estimate.position_m[2] + jnp.clip(last.position_m[2] + speed * TICK_S - estimate.position_m[2], -1, 1)
    down = jnp.array([0.0, 0.0, 1.0])
    return Setpoint(last.position_m.at[2].set(depth), speed * down, acceleration * down, last.heading_rad)
