"""Where the pilot should be now, in north and east, from whatever position target the autopilot tells.

A waypoint is flown as the autopilots fly it: a point runs to it at the cruising speed, and the reference is a moving
average of that point. A moving setpoint is tracked. With no target, the vehicle keeps to its arc for a while, or stays.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.vehicle.sampling.sample import TICK_S, ticks

TAPS = ticks(5)
FAR_M = 1e7  # no place is this far off; squares of anything smaller fit in float32
_UNDER_WAY_MPS = 1.0
_ARC_S = 30.0  # with no target for longer, stop
_STRAY_M = 5.0  # a trusted vehicle this far from the reference is on some other leg
_LEG_M = 3.0  # no setpoint moves that far between two reports
_SLOWEST_REPORT_S = 1.25
_SPEED_TOLERANCE = 0.03
_TRACKER_LAG_S = 0.17  # any shorter, and the centimetre steps of a reported place show in the acceleration
_MAX_ACCELERATION_MPS2 = 5.0


class Guidance(NamedTuple):
    smoothing: Array = np.full(TAPS, 1 / TAPS, np.float32)  # the moving average's weights, newest first
    speeds_mps: Array = np.ones(2, np.float32)  # the slowest and the fastest cruise in the logs


class Reference(NamedTuple):
    position_m: Array
    velocity_mps: Array
    acceleration_mps2: Array
    jerk_mps3: Array
    way: Array  # a unit vector to face, or zero
    turn_radps: Array


class Progress(NamedTuple):
    guided: Array  # there is a position target
    to_waypoint: Array  # and it is no moving setpoint
    target_m: Array
    origin_m: Array  # of this leg
    restlessness: Array  # how often the target has lately moved a little
    runner_m: Array
    strides: Array  # (TAPS, 2): the runner's velocity over the cruising speed, newest first
    cruise_mps: Array
    speeds_mps: Array  # what the cruising speed may be
    tracked: Array  # (4, 2): position, velocity, acceleration and jerk of the setpoint
    silence_s: Array  # since it last moved, and between its moves as a rule
    arc: Array  # the trusted vehicle's speed and rate of turn
    course: Array
    unguided_s: Array


def start() -> Progress:
    two, zero, no = np.zeros(2, np.float32), np.float32(0), np.False_
    strides, tracked = np.zeros((TAPS, 2), np.float32), np.zeros((4, 2), np.float32)
    return Progress(no, no, two, two, zero, two, strides, zero, two, tracked, two, two, two, zero)


def length(vector: Array) -> Array:
    return jnp.sqrt(jnp.sum(vector**2) + 1e-12)


def limited(vector: Array, most: Array) -> Array:
    return vector * jnp.minimum(1, most / length(vector))


def _chosen(condition: Array, yes: Array, no: Array) -> Array:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), yes, no)


def step(
    guidance: Guidance,
    last: Progress,
    target_m: Array,
    position_m: Array,
    velocity_mps: Array,
    trusted: Array,
    fresh: Array,
) -> tuple[Progress, Reference]:
    here = start()._replace(target_m=position_m, origin_m=position_m, runner_m=position_m)
    last = _chosen(fresh, here._replace(cruise_mps=guidance.speeds_mps.mean(), speeds_mps=guidance.speeds_mps), last)
    guided = jnp.all(jnp.abs(target_m) < FAR_M)
    target = jnp.where(guided, target_m, last.target_m)
    moved_m = length(target - last.target_m)
    restlessness = 0.9 * last.restlessness + ((moved_m > 1e-3) & (moved_m < _LEG_M))
    follows = guided & ((restlessness > 1.2) | (last.guided & ~last.to_waypoint & (moved_m < _LEG_M)))
    route = last._replace(guided=guided, to_waypoint=guided & ~follows, target_m=target, restlessness=restlessness)
    route = route._replace(origin_m=jnp.where(moved_m > 1e-3, last.runner_m, last.origin_m))

    route, on_leg = _run(guidance, route, position_m, velocity_mps, trusted)
    route, on_setpoint = _track(route, velocity_mps, follows, moved_m > 1e-3)
    route, on_arc = _coast(route, position_m, velocity_mps, trusted)
    coasts = ~guided & (route.arc[0] > _UNDER_WAY_MPS) & (route.unguided_s < _ARC_S)
    reference = _chosen(follows, on_setpoint, _chosen(coasts, on_arc, on_leg))

    # Whatever else is flown, a leg can take over from it without a jolt.
    astray = trusted & (length(on_leg.position_m - position_m) > _STRAY_M)
    strides = jnp.broadcast_to(limited(velocity_mps / route.cruise_mps, 1), (TAPS, 2))
    runner = position_m + _lead(guidance, strides) * route.cruise_mps
    joined = route._replace(
        runner_m=runner, origin_m=position_m, strides=strides, target_m=jnp.where(guided, target, runner)
    )
    return _chosen(follows | coasts | astray, joined, route), reference


def _lead(guidance: Guidance, strides: Array) -> Array:
    """How far the runner is ahead of its moving average, in seconds at the cruising speed."""
    still_to_come = 1 - np.tri(TAPS, dtype=np.float32) @ guidance.smoothing + guidance.smoothing / 2
    return TICK_S * still_to_come @ strides


def _run(
    guidance: Guidance, route: Progress, position_m: Array, velocity_mps: Array, trusted: Array
) -> tuple[Progress, Reference]:
    left = route.target_m - route.runner_m
    stride = limited(left / (route.cruise_mps * TICK_S), 1)
    running = length(stride) > 0.999
    way = stride * running
    runner = route.runner_m + stride * route.cruise_mps * TICK_S
    strides = jnp.concatenate([stride[None], route.strides[:-1]])
    pace = guidance.smoothing @ strides

    # No message tells the cruising speed or the progress, so along the leg both follow the vehicle, within bounds.
    share = jnp.sum(pace * way)
    settled = share > 0.98
    cruise = route.cruise_mps + 0.3 * jnp.maximum(share, 0) * jnp.sum((velocity_mps - pace * route.cruise_mps) * way)
    bounded = jnp.clip(cruise, route.speeds_mps[0], route.speeds_mps[1])
    cruise = jnp.where(trusted & settled, jnp.maximum(cruise, 0.3), bounded)
    near = cruise * np.array([1 - _SPEED_TOLERANCE, 1 + _SPEED_TOLERANCE], np.float32)
    speeds = route.speeds_mps + 0.1 * (trusted & settled) * (near - route.speeds_mps)
    lead = _lead(guidance, strides) * cruise
    ahead_m = jnp.sum((position_m + lead - runner) * way)
    runner += way * jnp.minimum(jnp.clip(share, 0, 1) * ahead_m, length(route.target_m - runner))

    change = jnp.diff(guidance.smoothing, prepend=0) / TICK_S
    bend = jnp.diff(change, prepend=0) / TICK_S
    reference = Reference(runner - lead, pace * cruise, change @ strides * cruise, bend @ strides * cruise, way, 0.0)
    return route._replace(runner_m=runner, strides=strides, cruise_mps=cruise, speeds_mps=speeds), reference


def _track(route: Progress, velocity_mps: Array, follows: Array, moved: Array) -> tuple[Progress, Reference]:
    """An alpha-beta-gamma filter with three equal poles, for reports that come at any rate."""
    position, velocity, acceleration, jerk = route.tracked
    silent_s, usual_s = route.silence_s[0] + TICK_S, route.silence_s[1]
    overdue = silent_s > 1.5 * usual_s + 1.2 * TICK_S  # a setpoint that has stopped looks like one that is not reported
    told, dt = moved | overdue, jnp.where(overdue, TICK_S, silent_s)
    pole = jnp.exp(-dt / _TRACKER_LAG_S)
    gains = jnp.stack([1 - pole**3, 1.5 * (1 - pole) ** 2 * (1 + pole) / dt, (1 - pole) ** 3 / dt**2])
    ahead = jnp.stack([position + TICK_S * (velocity + TICK_S / 2 * acceleration), velocity + TICK_S * acceleration])
    change = gains[:, None] * limited(route.target_m - ahead[0], _LEG_M) * told
    jerk += 0.3 * (change[2] / TICK_S - jerk)
    tracked = jnp.stack([*(ahead + change[:2]), limited(acceleration + change[2], _MAX_ACCELERATION_MPS2), jerk])
    tracked = jnp.where(follows, tracked, jnp.stack([route.target_m, velocity_mps, 0 * jerk, 0 * jerk]))
    usual_s += 0.3 * (moved & (silent_s < _SLOWEST_REPORT_S)) * (silent_s - usual_s)
    way = tracked[1] / length(tracked[1]) * (length(tracked[1]) > _UNDER_WAY_MPS / 2)
    route = route._replace(tracked=tracked, silence_s=jnp.stack([silent_s * ~moved, usual_s]))
    return route, Reference(tracked[0], tracked[1], tracked[2], tracked[3], way, 0.0)


def _coast(route: Progress, position_m: Array, velocity_mps: Array, trusted: Array) -> tuple[Progress, Reference]:
    speed = length(velocity_mps)
    course = velocity_mps / speed
    turn = (route.course[0] * course[1] - route.course[1] * course[0]) / TICK_S * (speed > _UNDER_WAY_MPS)
    arc = route.arc + trusted * np.array([0.3, 0.07], np.float32) * (jnp.stack([speed, turn]) - route.arc)
    arc = jnp.where(route.guided & jnp.logical_not(trusted), 0, arc)
    unguided_s = jnp.where(route.guided | trusted, 0, route.unguided_s + TICK_S)
    inward = arc[0] * arc[1] * jnp.stack([-course[1], course[0]])
    reference = Reference(position_m, arc[0] * course, inward, 0 * inward, course, arc[1])
    return route._replace(arc=arc, course=course, unguided_s=unguided_s), reference
