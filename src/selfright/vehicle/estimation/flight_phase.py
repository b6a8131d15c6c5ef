"""Whether the vehicle is under way, and how near the ground: take-off and landing must not look like faults."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.evidence import ewma
from selfright.core.rotation import GRAVITY_MPS2
from selfright.vehicle.sampling.sample import ACCEL, BARO, GPS_POSITION, GYRO, MAX_MOTORS, TICK_S, Sample, ticks
from selfright.vehicle.twin import Twin, lag_gain, thrust_curve, wrench

NEAR_GROUND_M = 4.0  # steel bends the field up to about this height on real flights
_DOWNWASH_M = 1.5  # below this the ground pushes back, on the frame and on the barometer
_STRAYING_MPS = np.array([1.0, 1.0, 0.25], np.float32)
_LIFT_OFF_SHARE = 0.85  # of the thrust that a hover takes
_SUPPORTED_SHARE = 0.6  # the motors give less than this share of the felt weight: something else carries it
_IDLE_THROTTLE = 0.07  # for a copter with no twin
_STALE_S = 3.0
_SETTLE_TICKS = ticks(0.5)


class Phase(NamedTuple):
    under_way: Array  # in the air; a rover, armed
    elapsed: Array  # ticks since take-off
    unbroken: Array  # ticks since the last hole in the log
    undecided: Array  # ticks for which the signals have said otherwise
    ground_m: Array  # (2,): the barometer's and the GPS's height at take-off
    height_m: Array  # (2,): above that
    near_ground: Array
    in_downwash: Array
    straying: Array
    thrusts: Array  # (MAX_MOTORS,)
    exertion: Array  # how much they changed in a tick, lately
    response: Array  # (4,): the outputs after their lag. A copter's wrench; a rover's throttle and steering.

    @property
    def after_hole(self) -> Array:
        return self.unbroken < ticks(5)


def start() -> Phase:
    unknown = np.full(2, np.nan, np.float32)
    zero = np.float32(0)
    return Phase(
        np.False_,
        zero,
        zero,
        zero,
        unknown,
        unknown,
        np.True_,
        np.True_,
        zero,
        np.zeros(MAX_MOTORS, np.float32),
        zero,
        np.full(4, np.nan, np.float32),
    )


def step(twin: Twin, phase: Phase, sample: Sample, velocity_mps: Array) -> Phase:
    copter, rover = twin.copter, twin.rover
    outputs = jnp.nan_to_num(sample.outputs)
    thrusts = thrust_curve(jnp.abs(outputs))
    exertion = jnp.maximum(jnp.linalg.norm(thrusts - phase.thrusts), 0.7 * phase.exertion)
    command = jnp.where(twin.is_rover, outputs[np.array([1, 0, 2, 3])], wrench(copter, thrusts))
    lag_s = jnp.where(twin.is_rover, jnp.stack([rover.speed_lag_s, rover.turn_lag_s, 0, 0]), copter.lag_s)
    response = ewma(phase.response, command, lag_gain(lag_s))

    lift = response[0] / copter.hover
    weight = jnp.nan_to_num(-sample.readings[ACCEL, 0, 2] / GRAVITY_MPS2, nan=1)
    calm = ~(jnp.linalg.norm(sample.readings[GYRO, 0]) > 0.5)
    by_twin = copter.known & jnp.isfinite(sample.outputs[0])
    lifting = jnp.where(by_twin, lift > _LIFT_OFF_SHARE, ~(sample.throttle < _IDLE_THROTTLE))
    supported = (
        by_twin & calm & (lift < _SUPPORTED_SHARE * weight) & (weight > 0.8) & ~(sample.roughness[ACCEL, 0].sum() == 0)
    )
    free = sample.armed & ~sample.landed
    wanted = jnp.where(twin.is_copter, free & jnp.where(phase.under_way, ~supported, lifting), free)
    wanted = jnp.where(twin.is_rover, sample.armed, wanted)
    undecided = jnp.where(wanted == phase.under_way, 0, phase.undecided + 1)
    under_way = jnp.where(undecided >= _SETTLE_TICKS, wanted, phase.under_way) & sample.armed

    altitude_m = jnp.stack([sample.readings[BARO, 0, 0], -sample.readings[GPS_POSITION, 0, 2]])
    ground_m = ewma(phase.ground_m, altitude_m, jnp.where(under_way, 0, 0.2))
    reporting = sample.age_s[np.array([BARO, GPS_POSITION]), 0] < _STALE_S
    height_m = jnp.where(reporting, ewma(phase.height_m, altitude_m - ground_m, 0.3), np.nan)
    low, in_downwash = (
        ~twin.is_rover & (~under_way | (jnp.abs(height_m) < limit_m).any()) for limit_m in (NEAR_GROUND_M, _DOWNWASH_M)
    )
    # What the ground does to a sensor only changes as the vehicle moves, so a low, still hover is judged like any.
    straying = ewma(phase.straying, jnp.linalg.norm(velocity_mps / _STRAYING_MPS), TICK_S / 1.0)
    near_ground = in_downwash | (low & (straying > 1))
    elapsed = jnp.where(under_way, phase.elapsed + 1, 0)
    unbroken = jnp.where(sample.restart, 0, phase.unbroken + 1)
    return Phase(
        under_way,
        elapsed,
        unbroken,
        undecided,
        ground_m,
        height_m,
        near_ground,
        in_downwash,
        straying,
        thrusts,
        exertion,
        response,
    )
