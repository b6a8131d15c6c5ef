"""ArduRover's steering and speed: its gains, its loops about a straight run, and its drive round the test course."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.compilation import as_one_kernel
from selfright.core.rotation import GRAVITY_MPS2, wrap
from selfright.vehicle.sampling.sample import TICK_S
from selfright.vehicle.tuning import course, pid
from selfright.vehicle.tuning.airframes import Chassis
from selfright.vehicle.tuning.course import Pace, Target, Trajectory, TrialCourse
from selfright.vehicle.tuning.margins import Cascade, S, sampled
from selfright.vehicle.tuning.pid import Memory, Pid, Values, ardupilot_pid, follow, limit, responses, thread_map

_STEP_S = 0.02  # ArduRover's loop
_STEPS = round(TICK_S / _STEP_S)
_STOPPED_MPS = 0.1  # ATC_STOP_SPEED by default
_TURNING_MPS = 1.6  # it keeps this speed to turn round, with the default TURN_RADIUS and ATC_TURN_MAX_G


class RoverGains(NamedTuple):
    loops: Pid  # pairs: from the rate of turn to steering, and from speed to throttle
    heading_p: Array
    position_p: Array
    velocity: Pid
    max_turn_radps: Array
    max_turn_radps2: Array
    max_cornering_mps2: Array
    max_acceleration_mps2: Array
    pace: Pace


class State(NamedTuple):
    position_m: Array
    heading_rad: Array
    motion: Array  # the rate of turn and the speed
    steering: Array
    outputs: Array  # steering and throttle
    wanted: Array  # the rate of turn and the speed
    loops: Memory
    velocity: Memory
    target: Target


def ardurover(v: Values) -> RoverGains:
    speed, cruise = ardupilot_pid(v, "ATC_SPEED"), v["CRUISE_SPEED"]
    speed = speed._replace(ff=speed.ff + (cruise > 0) * v["CRUISE_THROTTLE"] / 100 / np.maximum(cruise, 1e-3))
    acceleration, cornering = limit(v["ATC_ACCEL_MAX"]), np.maximum(v["ATC_TURN_MAX_G"], 0.1) * GRAVITY_MPS2
    mission = np.where(v["WP_SPEED"] > 0, v["WP_SPEED"], cruise)
    return RoverGains(
        loops=thread_map(ardupilot_pid(v, "ATC_STR_RAT"), speed),
        heading_p=v["ATC_STR_ANG_P"],
        position_p=v["PSC_POS_P"],
        velocity=ardupilot_pid(v, "PSC_VEL"),
        max_turn_radps=limit(np.radians(v["ATC_STR_RAT_MAX"])),
        max_turn_radps2=limit(np.radians(v["ATC_STR_ACC_MAX"])),
        max_cornering_mps2=cornering,
        max_acceleration_mps2=acceleration,
        pace=Pace(mission, mission, mission, mission, np.minimum(acceleration, cornering)),
    )


def _steering_radps(chassis: Chassis, speed_mps: Array) -> Array:
    """The rate of turn for full output. Above 1 m/s the firmware turns steered wheels less, the faster it goes."""
    xp = speed_mps.__array_namespace__()
    scale = xp.where(2 * chassis.turn_pm > chassis.pivot_radps, xp.maximum(speed_mps, 1), 1)
    return (chassis.turn_pm * speed_mps + chassis.pivot_radps) / scale


def cascades(gains: RoverGains, chassis: Chassis) -> list[Cascade]:
    body = Chassis(*(field[:, None] for field in chassis))
    z, delay = sampled(_STEP_S), np.exp(-body.delay_s * S)
    forward, back = (each[:, None] for each in responses(gains.loops, z))
    sideways = responses(gains.velocity, z)[1][:, None]
    speed_mps = np.clip(gains.pace.speed_mps[:, None, None], 1, None)
    turning = _steering_radps(body, speed_mps) * delay / (1 + body.turn_lag_s * S)
    rate, to_heading = 1 + turning * back[:, :, 0], turning * forward[:, :, 0] / S
    drift = rate + to_heading * sideways
    track = drift + to_heading * sideways * gains.position_p[:, None, None] / S
    return [
        Cascade(("steering rate", "heading"), (rate, rate + to_heading * gains.heading_p[:, None, None])),
        Cascade(("steering rate", "sideways speed", "sideways position"), (rate, drift, track)),
        Cascade(("speed",), (1 + body.top_speed_mps * delay / (1 + body.speed_lag_s * S) * back[:, :, 1],)),
    ]


def reserves(gains: RoverGains, chassis: Chassis) -> list[Array]:
    """As a copter's: 1 or more where there is enough."""
    likeliest = Chassis(*(field[0] for field in chassis))
    authority = np.array([_steering_radps(likeliest, np.array(2.0)), likeliest.top_speed_mps])
    at_once = (gains.loops.ff + gains.loops.p) * authority / (1 + np.abs(gains.loops.p) * authority)
    return [
        *(at_once / 0.5).T,
        *(2.5 - at_once).T,
        gains.heading_p,
        gains.position_p / 0.1,
        gains.velocity.p / 0.5,
        gains.max_turn_radps / 0.5,
        gains.max_turn_radps2 / 0.5,
        gains.max_cornering_mps2 / 1.5,
    ]


def _step(gains: RoverGains, chassis: Chassis, corners_m: Array, state: State) -> State:
    cos, sin = jnp.cos(state.heading_rad), jnp.sin(state.heading_rad)
    ahead, right = jnp.stack([cos, sin, 0.0]), jnp.stack([-sin, cos, 0.0])
    velocity = ahead * state.motion[1]
    target, wanted, push, _ = course.advance(corners_m, gains.pace, state.target, state.position_m, True, _STEP_S)
    stopping = (jnp.sum(wanted**2) < _STOPPED_MPS**2) & (target.time_s > course.HALT_TICK * TICK_S)
    wanted += gains.position_p * (state.target.position_m - state.position_m)
    size = jnp.sqrt(jnp.sum(wanted**2)) + 1e-6
    wanted *= jnp.minimum(1, gains.pace.speed_mps / size)
    memory, correction = pid.step(gains.velocity, state.velocity, wanted, velocity, False, _STEP_S)
    speed = jnp.maximum(jnp.sum(wanted * ahead), jnp.minimum(jnp.minimum(size, gains.pace.speed_mps), _TURNING_MPS))
    turn = jnp.sum((push + correction) * right) / jnp.maximum(state.wanted[1], 0.1)
    turn, speed = jnp.where(stopping, 0, turn), jnp.where(stopping, 0, speed)  # it does not circle back
    change = jnp.stack([gains.max_turn_radps2, gains.max_acceleration_mps2]) * _STEP_S
    turn, speed = state.wanted + jnp.clip(jnp.stack([turn, speed]) - state.wanted, -change, change)
    most = jnp.minimum(gains.max_turn_radps, gains.max_cornering_mps2 / (jnp.abs(state.motion[1]) + 0.1))
    aims = jnp.stack([jnp.clip(turn, -most, most), speed])

    loops, outputs = pid.step(gains.loops, state.loops, aims, state.motion, jnp.abs(state.outputs) >= 1, _STEP_S)
    full_lock_radps = chassis.turn_pm * jnp.abs(state.motion[1]) + chassis.pivot_radps + 1e-6
    outputs = jnp.clip(
        outputs.at[0].multiply(_steering_radps(chassis, jnp.abs(state.motion[1])) / full_lock_radps), -1, 1
    )
    steering = follow(state.steering, state.outputs[0], chassis.turn_lag_s, _STEP_S)
    speed = follow(state.motion[1], state.outputs[1] * chassis.top_speed_mps, chassis.speed_lag_s, _STEP_S)
    motion = jnp.stack([steering * full_lock_radps, speed])
    position, heading = state.position_m + velocity * _STEP_S, state.heading_rad + motion[0] * _STEP_S
    return State(position, heading, motion, steering, outputs, aims, loops, memory, target)


@as_one_kernel
def drive_rover(gains: RoverGains, chassis: Chassis, way: TrialCourse) -> Trajectory:
    """One setting on one chassis, from rest. The course is flattened."""
    corners_m, up = way.corners_m * np.array([1, 1, 0], np.float32), np.array([0, 0, 1], np.float32)

    def tick(last: State, _: None) -> tuple[State, Trajectory]:
        state = jax.lax.fori_loop(0, _STEPS, lambda _, state: _step(gains, chassis, corners_m, state), last)
        turn, speed = state.motion
        force = jnp.stack([(speed - last.motion[1]) / TICK_S, turn * speed, -GRAVITY_MPS2])
        error = state.position_m - state.target.position_m
        # A rover cannot follow a sharp corner, so only what it turns beyond the demand counts as unwanted.
        unwanted = up * jnp.maximum(jnp.abs(turn) - jnp.abs(state.wanted[0]), 0)
        motion = up * wrap(state.heading_rad), up * turn, up * turn, force
        return state, Trajectory(*motion, error, unwanted, 0 * speed, state.target.covered_m, jnp.array(False))

    zero, two, three = jnp.zeros(()), jnp.zeros(2), jnp.zeros(3)
    askew = zero + np.pi / 6  # so that even a slow rover has to steer
    rest = State(three, askew, two, zero, two, two, Memory(*[two] * 4), Memory(*[three] * 4), course.start(1))
    return jax.lax.scan(tick, rest, length=course.TICKS)[1]
