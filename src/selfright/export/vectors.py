"""A short made-up run of the model's own vehicle, for the self-test: a steady turn in which sensors begin to lie."""

import numpy as np

from selfright.core.arrays import Array
from selfright.core.rotation import GRAVITY_MPS2, from_euler, wrap
from selfright.export.signals import Readings, blank
from selfright.vehicle.sampling.sample import (
    ACCEL,
    AUTOMATIC,
    BARO,
    COMPASS,
    FIX_3D,
    GPS_POSITION,
    GPS_VELOCITY,
    GYRO,
    TICK_S,
)
from selfright.vehicle.twin import Twin, thrust_curve, turn_rate

EACH_TICK = 2  # rows
_SECONDS = 20
_SPEED_MPS, _TURN_RADPS = 1.5, 0.1
_FIELD_GAUSS = np.array([0.2, 0.02, 0.45])  # that of the middle latitudes
_ARMED_S, _GAP_S, _GPS_JUMPS_S, _GYRO_STEPS_S = 0.5, (6, 6.5), 10, 15
_JUMP_M, _STEP_RADPS, _LURCH_RAD = np.array([40, -20, 0]), np.array([0, 0, 0.4]), np.array([0.5, -0.5, 1.5])


def scripted_run(twin: Twin) -> Readings:
    time_s = np.arange(1, round(_SECONDS / TICK_S) * EACH_TICK + 1) * TICK_S / EACH_TICK
    row, random = np.arange(len(time_s)), np.random.default_rng(0)
    heading, zero = _TURN_RADPS * time_s, 0 * time_s
    ahead, right = (np.stack([np.cos(angle), np.sin(angle), zero], axis=1) for angle in (heading, heading + np.pi / 2))
    position_m = -_SPEED_MPS / _TURN_RADPS * (right - [0, 1, 0])
    roll = np.arctan(_SPEED_MPS * _TURN_RADPS / GRAVITY_MPS2) * twin.is_copter
    attitude_rad = np.stack([zero + roll, zero, wrap(heading)], axis=1)
    spoofed, biased = (time_s > _GPS_JUMPS_S)[:, None], (time_s > _GYRO_STEPS_S)[:, None]

    def in_body(vectors: Array) -> Array:
        return np.einsum("tji,tj->ti", from_euler(attitude_rad), vectors + zero[:, None])

    def noisy(values: Array, channel: int) -> Array:
        return values + random.normal(0, twin.noise.white[channel].clip(1e-3), (len(time_s), 3))

    rows = blank(Readings, np.nan, len(time_s))
    rows.gyro_new[:, 0] = rows.accel_new[:, 0] = True
    rows.compass_new[:, 0] = rows.baro_new[:, 0] = row % EACH_TICK == 1
    rows.gps_new[:, 0], rows.gps_fix[:, 0] = row % (2 * EACH_TICK) == 1, FIX_3D
    rows.gyro_radps[:, 0] = noisy(in_body(np.array([0, 0, _TURN_RADPS])) + biased * _STEP_RADPS, GYRO)
    rows.accel_mps2[:, 0] = noisy(in_body(_SPEED_MPS * _TURN_RADPS * right - [0, 0, GRAVITY_MPS2]), ACCEL)
    rows.compass_gauss[:, 0] = noisy(in_body(_FIELD_GAUSS), COMPASS)
    rows.compass_gauss[(time_s > _GAP_S[0]) & (time_s < _GAP_S[1])] = np.nan
    rows.baro_m[:, 0] = noisy(0, BARO)[:, 0]
    rows.gps_position_m[:, 0] = noisy(position_m + spoofed * _JUMP_M, GPS_POSITION)
    rows.gps_velocity_mps[:, 0] = noisy(_SPEED_MPS * ahead, GPS_VELOCITY)
    rows.gps_accuracy_m[:], rows.gps_speed_accuracy_mps[:] = 1, 0.2
    # The autopilot believes the GPS, and its controller lurches.
    rows.attitude_rad[:], rows.attitude_target_rad[:] = attitude_rad, attitude_rad + spoofed * _LURCH_RAD
    rows.position_m[:], rows.velocity_mps[:] = position_m + spoofed * _JUMP_M, _SPEED_MPS * ahead
    rows.position_target_m[:] = position_m + _SPEED_MPS * ahead
    rows.mode[:], rows.armed[:] = AUTOMATIC, time_s > _ARMED_S
    if twin.is_rover:
        full = np.array([turn_rate(twin.rover, 1, _SPEED_MPS), twin.rover.speed_mps])
        rows.outputs[:, :2] = np.array([_TURN_RADPS, _SPEED_MPS]) / np.where(np.abs(full) > 0, full, np.inf)
    else:
        outputs = np.linspace(0, 1, 1001)
        rows.throttle[:] = np.interp(twin.copter.hover, thrust_curve(outputs), outputs)
        rows.outputs[:, twin.copter.motors > 0] = rows.throttle[:, None]
    return rows
