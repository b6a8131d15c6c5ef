"""A multicopter flies the test course, with every limit of its controller and motors."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.compilation import as_one_kernel
from selfright.core.rotation import GRAVITY_MPS2, wrap
from selfright.vehicle.sampling.sample import TICK_S
from selfright.vehicle.tuning import course, pid
from selfright.vehicle.tuning.airframes import CopterResponse, position_delay_s
from selfright.vehicle.tuning.cascade import Gains
from selfright.vehicle.tuning.course import NOISE_ROWS, Target, Trajectory, TrialCourse
from selfright.vehicle.tuning.pid import Memory, closing_speed, follow

_FAST_STEPS = 8  # of the attitude, rate and throttle loops, for each of the position loop
_SLOW_STEPS = NOISE_ROWS // _FAST_STEPS
_STEP_S = TICK_S / NOISE_ROWS
_SLOW_S = _FAST_STEPS * _STEP_S
_TAPS = 12  # outputs on their way to the motors
_FLAPPING_RADPMS = 0.25  # a guess: angular acceleration for each m/s of air speed
_IMBALANCE = np.array([0.003, -0.003, 0.02], np.float32)  # a guess: the output that steady flight takes
_MAX_NOISE = np.array([0.05, 0.05, 0.05, 0.7], np.float32)  # more is vibration, logged before the filters
_GRAVITY = np.array([0, 0, GRAVITY_MPS2], np.float32)
_DRAG_SPEED_MPS = 7.0  # a guess at the air speed at which drag was learned; there half its slope is from its square


class Body(NamedTuple):
    velocity_mps: Array
    position_m: Array
    forward: Array  # the body's axes in the world
    down: Array
    rate_radps: Array
    force_mps2: Array
    outputs: Array  # (_TAPS, 4): three torques and the throttle, newest first
    delivered: Array  # (4,)
    imu: Array  # (4,): the gyro and the upward acceleration, filtered
    imu_slope: Array


class Inner(NamedTuple):
    aim: Array  # the attitude target: lean to the north and to the east, and heading
    aim_rate: Array
    wanted_radps: Array
    rate: Memory
    lift: Memory
    outputs: Array
    saturated: Array  # (4,): 1 where the mixer fell short


class State(NamedTuple):
    body: Body
    inner: Inner
    target: Target
    velocity: Memory
    leaning_fully: Array
    heading_rad: Array  # wanted
    believed_mps: Array


def _dot(one: Array, other: Array) -> Array:
    return one[0] * other[0] + one[1] * other[1] + one[2] * other[2]


def _unit(vector: Array) -> Array:
    return vector * jax.lax.rsqrt(_dot(vector, vector) + 1e-12)


def _in_body(body: Body, vector: Array) -> Array:
    return jnp.stack([_dot(axis, vector) for axis in (body.forward, jnp.cross(body.down, body.forward), body.down)])


def _heading(body: Body) -> Array:
    return jnp.arctan2(body.forward[1], body.forward[0])


def _within(speed: Array, most: Array) -> Array:
    level, up, down = most
    return jnp.clip(speed, -jnp.stack([level, level, up]), jnp.stack([level, level, down]))


def _hold_position(
    gains: Gains, frame: CopterResponse, corners_m: Array, wander: Array, state: State
) -> tuple[State, Array, Array]:
    """Gives the lean and heading that are wanted, and the upward acceleration."""
    body = state.body
    aligned = jnp.abs(wrap(state.heading_rad - _heading(body))) < gains.heading_tolerance_rad
    target, speed, push, way = course.advance(corners_m, gains.pace, state.target, body.position_m, aligned, _SLOW_S)
    closing = closing_speed(state.target.position_m - body.position_m, gains.position_p, gains.position_braking_mps2)
    speed = _within(speed + _within(closing, gains.max_closing_mps), gains.max_speed_mps)
    limited = jnp.stack([state.leaning_fully, state.leaning_fully, state.inner.saturated[3]]) > 0
    # Stepping at `_SLOW_S` is late by half of that already.
    believed = body.velocity_mps - (position_delay_s(frame) - _SLOW_S / 2) * (body.force_mps2 + _GRAVITY)
    believed = follow(state.believed_mps, believed + frame.velocity_noise_mps * wander, gains.speed_s, _SLOW_S)
    memory, correction = pid.step(gains.velocity, state.velocity, speed, believed, limited, _SLOW_S)
    push += correction
    asked = jnp.sqrt(push[0] ** 2 + push[1] ** 2) + 1e-6
    lean = jnp.arctan(asked / GRAVITY_MPS2)
    heading = jnp.where(target.leg == 0, 0, jnp.arctan2(way[1], way[0]))
    demand = jnp.append(push[:2] / asked * jnp.minimum(lean, gains.max_lean_rad), heading)
    leaning_fully = 1.0 * (lean > gains.max_lean_rad)
    return State(body, state.inner, target, memory, leaning_fully, heading, believed), demand, -push[2]


def _hold_attitude(gains: Gains, last: Inner, body: Body, demand: Array, heading_rad: Array) -> tuple[Inner, Array]:
    """Gives the rate target."""
    most = jnp.append(jnp.full(2, jnp.minimum(*gains.shaping_radps2[:2])), gains.shaping_radps2[2])
    fastest = jnp.append(jnp.full(2, pid.UNLIMITED), gains.turn_radps)
    wanted = jnp.clip(closing_speed(demand - last.aim, 1 / gains.shaping_s, most), -fastest, fastest)
    shaped = jnp.stack([gains.shaped, gains.shaped, 1.0])
    aim_rate = shaped * (last.aim_rate + jnp.clip(wanted - last.aim_rate, -most * _STEP_S, most * _STEP_S))
    aim = jnp.where(shaped > 0, last.aim + aim_rate * _STEP_S, demand)

    square = aim[0] ** 2 + aim[1] ** 2
    sinc, cosine = 1 - square / 6 + square**2 / 120, 1 - square / 2 + square**2 / 24
    down = _in_body(body, jnp.stack([-aim[0] * sinc, -aim[1] * sinc, cosine]))
    # Twice the sine of half the angle, as a quaternion gives it.
    chord = jax.lax.rsqrt(jnp.maximum((1 + down[2]) / 2, 1e-3))
    twist = gains.yaw_weight * (aim[2] - heading_rad)
    error = jnp.stack([-down[1] * chord, down[0] * chord, twist * (1 - twist**2 / 24) / gains.yaw_weight])
    feedforward = _in_body(body, jnp.stack([aim_rate[1], -aim_rate[0], aim_rate[2]]))
    rate = closing_speed(error, gains.angle_p, gains.angle_braking_radps2) + feedforward
    return last._replace(aim=aim, aim_rate=aim_rate), jnp.clip(rate, -gains.max_rate_radps, gains.max_rate_radps)


def _mix(gains: Gains, wanted: Array) -> tuple[Array, Array]:
    """What symmetrical motors between 0 and 1 can give. Roll and pitch come first, then throttle, then yaw."""
    torque, throttle = jnp.clip(wanted[:3], -1, 1), jnp.clip(wanted[3], gains.min_throttle, gains.max_throttle)
    room = jnp.minimum(0.5, throttle + gains.throttle_mix * jnp.maximum(gains.hover - throttle, 0))
    tilting = gains.mixing[0] * (jnp.abs(torque[0]) + jnp.abs(torque[1]))
    max_yaw = jnp.maximum((room - tilting) / gains.mixing[2], gains.yaw_headroom)
    yaw = jnp.clip(torque[2], -max_yaw, max_yaw)
    span = tilting + gains.mixing[2] * jnp.abs(yaw) + 1e-9
    scale = jnp.minimum(1, room / span)
    given = jnp.stack(
        [torque[0] * scale, torque[1] * scale, yaw * scale, jnp.clip(throttle, span * scale, 1 - span * scale)]
    )
    return given, 1.0 * (jnp.abs(given - wanted) > 1e-3)


def _move(gains: Gains, frame: CopterResponse, body: Body, outputs: Array, air: Array, noise: Array) -> Body:
    """`air` is the drag in world axes, then the angular acceleration that the air gives."""
    queue = jnp.concatenate([outputs[None], body.outputs[:-1]])
    late = jnp.clip(frame.delay_s / _STEP_S - 0.5, 0, _TAPS - 1.001)  # holding an output delays it by half a step
    tap, share = late.astype(int), late % 1
    heard = queue[tap] * (1 - share) + queue[tap + 1] * share
    delivered = follow(body.delivered, heard, frame.lag_s, _STEP_S)
    torque = delivered[:3] + frame.lead_s * (delivered[:3] - body.delivered[:3]) / _STEP_S
    rate = body.rate_radps + _STEP_S * (frame.torque_radps2 * torque - frame.damping_ps * body.rate_radps + air[3:])
    rate = jnp.clip(rate, -35, 35)  # the range of a gyro
    right, turn = jnp.cross(body.down, body.forward), (rate + body.rate_radps) * (_STEP_S / 2)
    lift = jnp.maximum(GRAVITY_MPS2 + frame.thrust_mps2 * (delivered[3] - frame.hover), 0)
    force = air[:3] - lift * body.down
    velocity = body.velocity_mps + _STEP_S * (force + _GRAVITY)

    # The Butterworth filters, by the trapezoid rule. They let through about a third of white noise.
    corner = 1 / jnp.maximum(jnp.append(jnp.full(3, gains.gyro_s), gains.accel_s), _STEP_S / 2)
    level = 3 * jnp.minimum(jnp.append(jnp.full(3, frame.gyro_noise_radps), frame.accel_noise_mps2), _MAX_NOISE)
    mean = jnp.append((rate + body.rate_radps) / 2, -force[2] - GRAVITY_MPS2) + level * noise
    half = corner * _STEP_S / 2
    slope = (body.imu_slope + half * corner * (mean - body.imu)) / (1 + half * (2**0.5 + half))
    return Body(
        velocity_mps=velocity,
        position_m=body.position_m + _STEP_S * velocity,
        forward=body.forward + turn[2] * right - turn[1] * body.down,
        down=body.down + turn[1] * body.forward - turn[0] * right,
        rate_radps=rate,
        force_mps2=force,
        outputs=queue,
        delivered=delivered,
        imu=body.imu + _STEP_S * slope,
        imu_slope=2 * slope - body.imu_slope,
    )


def _slow_step(
    gains: Gains, frame: CopterResponse, corners_m: Array, weather: Array, state: State, noise: Array
) -> State:
    wind_mps, wander = weather
    down = _unit(state.body.down)
    body = state.body._replace(down=down, forward=_unit(state.body.forward - down * _dot(down, state.body.forward)))
    state, demand, upward_mps2 = _hold_position(gains, frame, corners_m, wander, state._replace(body=body))
    airspeed = body.velocity_mps - wind_mps
    drag = -airspeed * frame.drag_ps * (0.5 + 0.25 * jnp.sqrt(_dot(airspeed, airspeed)) / _DRAG_SPEED_MPS)
    ahead, aside, _ = _in_body(body, airspeed) * _FLAPPING_RADPMS
    air = jnp.concatenate([drag, jnp.stack([-aside, ahead, 0.0]) + frame.torque_radps2 * _IMBALANCE])
    aimed_rad = state.inner.aim[2]
    demand = demand.at[2].set(aimed_rad + wrap(demand[2] - aimed_rad))
    boost = 1 / jnp.clip(down[2], 0.3, 1)

    def fast_step(carried: tuple[Body, Inner, Array], noise: Array) -> tuple[tuple[Body, Inner, Array], None]:
        body, inner, heading_rad = carried
        inner, wanted_radps = _hold_attitude(gains, inner, body, demand, heading_rad)
        wanted_radps = follow(inner.wanted_radps, wanted_radps, frame.outer_delay_s, _STEP_S)
        rate, torque = pid.step(gains.rate, inner.rate, wanted_radps, body.imu[:3], inner.saturated[:3] > 0, _STEP_S)
        lift, extra = pid.step(gains.lift, inner.lift, upward_mps2, body.imu[3], inner.saturated[3] > 0, _STEP_S)
        lags_s = jnp.append(gains.torque_s, frame.throttle_lag_s)
        wanted = follow(inner.outputs, jnp.append(torque, (gains.hover + extra) * boost), lags_s, _STEP_S)
        outputs, saturated = _mix(gains, wanted)
        body = _move(gains, frame, body, outputs, air, noise)
        inner = inner._replace(wanted_radps=wanted_radps, rate=rate, lift=lift, outputs=wanted, saturated=saturated)
        return (body, inner, heading_rad + body.rate_radps[2] * _STEP_S), None

    heading_rad = aimed_rad - wrap(aimed_rad - _heading(body))
    (body, inner, _), _ = jax.lax.scan(fast_step, (body, state.inner, heading_rad), noise)
    return state._replace(body=body, inner=inner)


@as_one_kernel
def fly_copter(gains: Gains, frame: CopterResponse, way: TrialCourse) -> Trajectory:
    """One setting on one airframe, from a hover."""

    def tick(state: State, inputs: tuple[Array, Array]) -> tuple[State, Trajectory]:
        weather, noise = inputs
        state, _ = jax.lax.scan(
            lambda state, noise: (_slow_step(gains, frame, way.corners_m, weather, state, noise), None),
            state,
            noise.reshape(_SLOW_STEPS, _FAST_STEPS, -1),
        )
        body, inner = state.body, state.inner
        roll = jnp.arctan2(jnp.cross(body.down, body.forward)[2], body.down[2])
        return state, Trajectory(
            attitude_rad=jnp.stack([roll, -jnp.arcsin(jnp.clip(body.forward[2], -1, 1)), _heading(body)]),
            rate_radps=body.rate_radps,
            gyro_radps=body.imu[:3],
            accel_mps2=_in_body(body, body.force_mps2) + frame.accel_noise_mps2 * noise[0, :3],
            error_m=body.position_m - state.target.position_m,
            unwanted_radps=body.rate_radps - _in_body(body, jnp.array([0, 0, 1]) * inner.aim_rate[2]),
            heave_mps2=body.force_mps2[2] + GRAVITY_MPS2,
            covered_m=state.target.covered_m,
            starved=(inner.saturated[3] > 0) & (inner.outputs[3] > frame.hover),
        )

    zero, three, four = jnp.zeros(()), jnp.zeros(3), jnp.zeros(4)
    hovering, (north, _, down) = four.at[3].set(frame.hover), jnp.eye(3)
    body = Body(three, three, north, down, three, -_GRAVITY, jnp.tile(hovering, (_TAPS, 1)), hovering, four, four)
    inner = Inner(three, three, three, Memory(*[three] * 4), Memory(*[zero] * 4), hovering, four)
    state = State(body, inner, course.start(0), Memory(*[three] * 4), zero, zero, three)
    return jax.lax.scan(tick, state, ((way.wind_mps, way.wander), way.noise))[1]
