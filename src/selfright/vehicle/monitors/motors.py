"""A weak or dead motor, and the loss of thrust on all of them.

The autopilot hides a weak motor by driving it harder. What shows is a surplus: thrust and torque that were commanded
and did nothing. Wind and a shifted load also cause one, but only a motor causes it about the tilt axis of its own
arm and about yaw at once.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.evidence import Cusum, accumulate, ewma, new_cusum
from selfright.core.rotation import GRAVITY_MPS2
from selfright.vehicle.estimation.flight_phase import Phase
from selfright.vehicle.sampling.sample import ACCEL, GYRO, MAX_MOTORS, TICK_S, Sample, ticks
from selfright.vehicle.twin import Twin

MIN_SURPLUS = 0.14  # of one motor's hover thrust: about 7% of its output
_EACH_SIGMAS, _JOINT_SIGMAS = 1.8, 5.5  # about its arm and about yaw: each alone, and both together
_YAW_SHARE = 0.15  # of the surplus about its arm; in theory all, but yaw torque is the least well known
_MIN_NOISE = np.array([0.02, 0.02, 0.03], np.float32)  # roll, pitch and yaw, in the same unit
_MANOEUVRE_SHARE = 0.5  # of the torque that went into a manoeuvre, the twin may be off by this much
_AERODYNAMIC_SPM = 0.01  # surplus for each m/s of change in air speed: rotors pitch up into the wind
_AIR_AXES = np.array([1, 1, 0.4], np.float32)  # the air tilts a frame more than it turns it
_USUAL_GUST_MPS = 0.8  # a frame that feels gusts of this size more also feels its own speed more
_SMOOTHING = TICK_S / 0.4
_BASELINE_GAIN = TICK_S / 12
_SETTLING_TICKS = ticks(3)
_MOTOR_S = 1.2

_FULL_THROTTLE = 0.9
_FLAT_OUT, _BARELY_CLIMBING_MPS = 0.97, 0.3
_SINKING_MPS = 0.7  # below the climb that was asked for
_LOST_SHARE = 0.27  # of the weight; a battery sags by less than this in a whole flight
_INFLOW_SPM = 0.04  # more of the weight for each m/s of change in air speed: propellers unload
_THRUST_S = 1.5


class Motors(NamedTuple):
    last: Array  # (2, 3): the rate and the commanded torque, a tick ago
    recent: Array  # (4, 3): torque commanded, torque seen, air speed and unexplained force
    baseline: Array  # the same while all was well
    manoeuvre: Array  # (3,)
    weakness: Array  # (MAX_MOTORS,): the share of its commanded thrust that each motor fails to give
    weak: Cusum  # (MAX_MOTORS,)
    shortfall: Array  # the share of the weight that the motors have stopped carrying
    thrust_loss: Cusum


def start() -> Motors:
    unknown, zeros = np.full((4, 3), np.nan, np.float32), np.zeros(MAX_MOTORS, np.float32)
    return Motors(unknown[:2], unknown, unknown, zeros[:3], zeros, new_cusum(zeros.shape), zeros[0], new_cusum())


def step(
    twin: Twin, state: Motors, sample: Sample, phase: Phase, velocity_mps: Array, airspeed_mps: Array, tilt_rad: Array
) -> Motors:
    copter = twin.copter
    one_motor = copter.hover / jnp.maximum(copter.motors.sum(), 1)
    response = jnp.where(jnp.isfinite(sample.outputs[0]), phase.response, np.nan)
    rate, torque = sample.readings[GYRO, 0], response[1:]
    seen = (rate - state.last[0]) / TICK_S / copter.torque_radps2
    lift = GRAVITY_MPS2 * (response[0] / copter.hover - 1) + copter.drag_ps[2] * airspeed_mps[2]
    lift += copter.lift_pm * jnp.sum(airspeed_mps[:2] ** 2)
    missing = (sample.readings[ACCEL, 0, 2] + lift) / GRAVITY_MPS2 + 1
    now = jnp.stack([(torque + state.last[1]) / 2 / one_motor, seen / one_motor, airspeed_mps, jnp.full(3, missing)])
    recent = ewma(state.recent, now, _SMOOTHING)
    aloft = ~phase.in_downwash
    settling = (phase.elapsed < _SETTLING_TICKS) | (~aloft & ~state.weak.alarm.any())
    suspicious = (state.weak.total.max() > 0.1) | (state.thrust_loss.total > 0)
    gain = jnp.where(settling, 0.1, jnp.where(suspicious, 0, _BASELINE_GAIN))
    baseline = ewma(state.baseline, recent, jnp.where(jnp.isnan(now), 0, gain))  # a moment that is held is not usual
    commanded, achieved, airspeed_change, (shortfall, _, _) = recent - baseline

    # In a manoeuvre the vehicle turns the way that it is pushed; with a failing motor it turns the other way.
    obeyed = jnp.where(commanded * achieved > 0, jnp.minimum(jnp.abs(commanded), jnp.abs(achieved)), 0)
    manoeuvre = jnp.maximum(obeyed, 0.85 * state.manoeuvre)
    noise = copter.torque_noise * copter.hover / one_motor
    by_air = jnp.maximum(_AERODYNAMIC_SPM, noise[:2].max() / _USUAL_GUST_MPS) * jnp.linalg.norm(airspeed_change)
    variance = jnp.maximum(noise, _MIN_NOISE) ** 2 + (_MANOEUVRE_SHARE * manoeuvre) ** 2 + (by_air * _AIR_AXES) ** 2
    unmet = commanded - achieved
    surplus, by_yaw = unmet[:2] @ copter.layout[:2], unmet[2] * copter.layout[2]
    sigmas = jnp.stack([surplus / jnp.sqrt(variance[:2] @ copter.layout[:2] ** 2), by_yaw / jnp.sqrt(variance[2])])
    ratios = [
        surplus / MIN_SURPLUS,
        by_yaw / (_YAW_SHARE * surplus.clip(MIN_SURPLUS, 1)),
        sigmas.min(axis=0) / _EACH_SIGMAS,
        jnp.linalg.norm(sigmas, axis=0) / _JOINT_SIGMAS,
    ]
    ratio = jnp.stack(ratios).min(axis=0)
    likeliest = jnp.argmax(jnp.where(by_yaw > 0, surplus, -np.inf)) == np.arange(MAX_MOTORS)
    increment = jnp.where(likeliest & (ratio > 1), jnp.minimum(ratio, 3.5) - 0.6, -1) * TICK_S / _MOTOR_S
    # Once named, a motor stays so for as long as it is driven harder, whatever else the vehicle does.
    increment = jnp.where(state.weak.alarm, jnp.where(surplus > MIN_SURPLUS / 2, 0.1, -0.05), increment)
    judged = copter.known & ~settling & (sample.interval_s[GYRO, 0] < 0.6)
    weak = accumulate(state.weak, jnp.where(judged, jnp.nan_to_num(increment), -2))

    asked = jnp.maximum(phase.thrusts / copter.hover, 1)
    weakness = ewma(state.weakness, (surplus / asked).clip(0, 1), TICK_S / 1.0)

    throttle = jnp.fmax(sample.throttle, jnp.nanmean(sample.outputs))
    wanted_mps = jnp.minimum(jnp.nan_to_num(sample.climb_target), 0)
    outweighed = (throttle > _FULL_THROTTLE) & (-velocity_mps[2] < wanted_mps - _SINKING_MPS)
    outweighed |= (throttle > _FLAT_OUT) & (velocity_mps[2] > -_BARELY_CLIMBING_MPS) & (tilt_rad < 0.3)
    process_noise = 2 * twin.noise.motion_white[2] / GRAVITY_MPS2 + _INFLOW_SPM * jnp.linalg.norm(airspeed_change[:2])
    lost = shortfall > _LOST_SHARE + process_noise
    losing = (outweighed | (judged & lost)) & (tilt_rad < 0.8) & twin.is_copter & aloft
    recovering = jnp.where(state.thrust_loss.alarm, jnp.where(throttle > _FULL_THROTTLE, 0, -0.2), -1)
    increment = jnp.where(losing, 1, recovering) * TICK_S / _THRUST_S
    thrust_loss = accumulate(state.thrust_loss, jnp.where(phase.under_way, increment, -2), cap=1)
    return Motors(jnp.stack([rate, torque]), recent, baseline, manoeuvre, weakness, weak, shortfall, thrust_loss)
