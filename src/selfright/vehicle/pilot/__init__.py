"""The feed-forward pilot: a copy of the autopilot's position controller, to be fed a clean state.

It leans by what its reference asks for, plus feedback on position and velocity, plus the lean that the wind has lately
taken. That last term stands for the autopilot's integrator. It comes from the clean state alone, so the pilot never
reads the autopilot's roll and pitch targets, and has nothing to wind up while it is not flying.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.rotation import GRAVITY_MPS2, wrap
from selfright.vehicle.pilot import reference as pilot_route
from selfright.vehicle.pilot.reference import Guidance, Progress, Reference, length, limited
from selfright.vehicle.sampling.sample import TICK_S, Sample
from selfright.vehicle.twin import lag_gain

TERMS = ("acceleration", "jerk", "lean", "position", "velocity")  # "lean" copies the autopilot's input shaping
_WIND_LAG_S = 0.3
_MAX_ACCELERATION_MPS2 = 6.0  # a larger change of the velocity is a reset of the estimate
_MAX_CORRECTION_MPS2 = 2.5  # the default of WPNAV_ACCEL
_MAX_POSITION_ERROR_M = 10.0  # so that the way back from far off is flown at about 3 m/s
_TURN_GAIN_PS = 4.0
_LOOK_AHEAD_S = 1.5  # a rover steers for the point that far along its leg
_ROVER_BRAKING_MPS2 = 0.7  # under the default of ATC_ACCEL_MAX
_ROVER_ARRIVED_M = 0.5


class Pilot(NamedTuple):
    known: Array = np.False_
    is_rover: Array = np.False_
    guidance: Guidance = Guidance()
    gains: Array = np.zeros(len(TERMS), np.float32)
    most_lean_rad: Array = np.float32(np.radians(30))  # the default of ANGLE_MAX
    slew_radps: Array = np.float32(0)  # how fast it turns to face its way; zero if it does not


class State(NamedTuple):
    route: Progress
    position_m: Array  # the last finite inputs
    velocity_mps: Array
    attitude_rad: Array
    wind_mps2: Array  # the part of the lean that moves nothing
    heading_rad: Array
    terms: Array  # (TERMS, 2), north and east: what the gains multiplied
    started: Array


def start() -> State:
    two, zero = np.zeros(2, np.float32), np.float32(0)
    terms = np.zeros((len(TERMS), 2), np.float32)
    return State(pilot_route.start(), two, two, np.zeros(3, np.float32), two, zero, terms, np.False_)


def step(
    pilot: Pilot,
    state: State,
    sample: Sample,
    position_m: Array,
    velocity_mps: Array,
    attitude_rad: Array,
    trusted: Array = False,
) -> tuple[State, Array]:
    """Call it on every tick, flying or not. `trusted` says that the autopilot flies, and on healthy sensors.

    The targets are those of `Action`, in the autopilot's own attitude: where that is off from the clean one, they are
    off by as much. `state.route.guided` is false while the autopilot tells no position target.
    """
    fresh = ~state.started | sample.restart
    position = _finite(position_m[:2], state.position_m)
    velocity = _finite(velocity_mps[:2], state.velocity_mps)
    attitude = _finite(attitude_rad, state.attitude_rad)
    acceleration = jnp.where(fresh, 0, limited((velocity - state.velocity_mps) / TICK_S, _MAX_ACCELERATION_MPS2))
    route, reference = pilot_route.step(
        pilot.guidance, state.route, sample.position_target[:2], position, velocity, trusted, fresh
    )

    unexplained = (to_acceleration(attitude) + to_acceleration(state.attitude_rad)) / 2 - acceleration
    wind = state.wind_mps2 + lag_gain(_WIND_LAG_S) * (unexplained - state.wind_mps2)
    wind = jnp.where(fresh, to_acceleration(attitude), wind)
    position_error = limited(reference.position_m - position, _MAX_POSITION_ERROR_M)
    ahead = [reference.acceleration_mps2, reference.jerk_mps3, to_acceleration(attitude) - wind]
    terms = jnp.stack([*ahead, position_error, reference.velocity_mps - velocity])
    push = wind + pilot.gains[:3] @ terms[:3] + limited(pilot.gains[3:] @ terms[3:], _MAX_CORRECTION_MPS2)

    heading = jnp.where(fresh, attitude[2], state.heading_rad)
    way = jnp.where(length(reference.way) > 0.5, jnp.arctan2(reference.way[1], reference.way[0]), heading)
    turn = _TURN_GAIN_PS * wrap(way - heading) + reference.turn_radps
    heading = wrap(heading + TICK_S * jnp.clip(turn, -pilot.slew_radps, pilot.slew_radps))
    heading = jnp.where(trusted, _finite(sample.attitude_target[2], attitude[2]), heading)

    lean = to_lean(limited(push, GRAVITY_MPS2 * jnp.tan(pilot.most_lean_rad)), attitude[2])
    targets = jnp.where(pilot.is_rover, _drive(route, reference, position, attitude[2]), jnp.append(lean, heading))
    mistake = wrap(_finite(sample.attitude, attitude) - attitude)
    targets += mistake * jnp.where(pilot.is_rover, np.array([0, 0, 1], np.float32), 1)
    targets = jnp.where(np.array([False, False, True]), wrap(targets), targets)
    return State(route, position, velocity, attitude, wind, heading, terms, jnp.ones((), bool)), _finite(targets, 0)


def _finite(value: Array, otherwise: Array) -> Array:
    return jnp.where(jnp.all(jnp.abs(value) < pilot_route.FAR_M), value, otherwise)


def _drive(route: Progress, reference: Reference, position_m: Array, yaw_rad: Array) -> Array:
    """Pure pursuit of the leg, slower for a sharp turn and toward the waypoint."""
    left_m = length(route.target_m - position_m)
    ahead = reference.velocity_mps * _LOOK_AHEAD_S + reference.position_m - position_m
    leg = route.target_m - route.origin_m
    along = jnp.sum((position_m - route.origin_m) * leg) / length(leg) + _LOOK_AHEAD_S * route.cruise_mps
    on_leg = route.origin_m + leg * jnp.clip(along / length(leg), 0, 1) - position_m
    ahead = jnp.where(route.to_waypoint, on_leg, ahead)
    braked = jnp.sqrt(2 * _ROVER_BRAKING_MPS2 * jnp.maximum(left_m - _ROVER_ARRIVED_M, 0))
    speed = jnp.minimum(route.cruise_mps, jnp.where(route.to_waypoint, braked, length(ahead) / _LOOK_AHEAD_S))
    moving = route.guided & (length(ahead) > _ROVER_ARRIVED_M)
    heading = jnp.where(moving, jnp.arctan2(ahead[1], ahead[0]), yaw_rad)
    speed *= moving * jnp.clip(jnp.cos(heading - yaw_rad), 0.4, 1)  # steered wheels turn nothing at rest
    return jnp.stack([speed, 0 * speed, heading])


def to_acceleration(angles_rad: Array) -> Array:
    """North and east, from leaning so while holding the height."""
    xp = angles_rad.__array_namespace__()
    roll, pitch = xp.clip(angles_rad[..., 0], -1.2, 1.2), xp.clip(angles_rad[..., 1], -1.2, 1.2)
    forward, right = -xp.tan(pitch), xp.tan(roll) / xp.cos(pitch)
    cos, sin = xp.cos(angles_rad[..., 2]), xp.sin(angles_rad[..., 2])
    return GRAVITY_MPS2 * xp.stack([forward * cos - right * sin, forward * sin + right * cos], axis=-1)


def to_lean(acceleration_mps2: Array, yaw_rad: Array) -> Array:
    """Roll and pitch: the inverse of `to_acceleration`."""
    north, east = acceleration_mps2[0] / GRAVITY_MPS2, acceleration_mps2[1] / GRAVITY_MPS2
    cos, sin = jnp.cos(yaw_rad), jnp.sin(yaw_rad)
    pitch = -jnp.arctan(north * cos + east * sin)
    return jnp.stack([jnp.arctan((east * cos - north * sin) * jnp.cos(pitch)), pitch])
