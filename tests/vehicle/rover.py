"""A rover whose motion is known in closed form: sines of throttle and steering, each through a first-order lag."""

import numpy as np
import pymap3d

from selfright import Recording, Series
from selfright.core.signals import COLUMNS

TOP_SPEED_MPS, SPEED_LAG_S = 6.0, 0.75
TURN_PM, TURN_LAG_S = 0.4, 0.2
HOME = (47.0, 8.0, 400.0)
RATE_HZ = 50


def _sines(time_s, waves, lag_s=0.0):
    return sum(size * (np.exp(1j * radps * time_s) / (1 + 1j * radps * lag_s)).imag for size, radps in waves)


def drive(seed=0, gps_jump_m=0.0, jump_s=70.0):
    random, time_s = np.random.default_rng(seed), np.arange(10 * RATE_HZ, 130 * RATE_HZ) / RATE_HZ
    throttle, steering = [(0.2, 0.5), (0.1, 1.3)], [(0.4, 0.35), (0.25, 1.7)]
    speed = TOP_SPEED_MPS * (0.5 + _sines(time_s, throttle, SPEED_LAG_S))
    turn = TURN_PM * speed * _sines(time_s, steering, TURN_LAG_S)
    yaw, zero = (np.cumsum(turn) - turn / 2) / RATE_HZ, 0 * time_s
    velocity = np.column_stack([speed * np.cos(yaw), speed * np.sin(yaw), zero])
    position = np.cumsum(velocity, axis=0) / RATE_HZ + random.normal(0, 0.1, velocity.shape)
    position[time_s >= jump_s, 1] += gps_jump_m
    fix = np.tile([3, 14, 0.8, 0.2], (len(time_s), 1))

    def series(name, columns, noise=0.0, every=1):
        values = np.column_stack(columns)
        return name, {
            0: Series(time_s[::every], (values + random.normal(0, noise, values.shape))[::every], COLUMNS[name])
        }

    signals = [
        series("gyro", [zero, zero, turn], 0.005),
        series("accel", [np.gradient(speed, time_s), speed * turn, zero - 9.80665], 0.05),
        series("compass", [22e-6 * np.cos(yaw), -22e-6 * np.sin(yaw), zero + 42e-6], 2e-7, every=5),
        series("attitude", [zero, zero, np.angle(np.exp(1j * yaw))], 0.001),
        series(
            "gps",
            [*pymap3d.ned2geodetic(*position.T, *HOME), velocity + random.normal(0, 0.03, velocity.shape), fix],
            every=10,
        ),
        series("drive", [_sines(time_s, steering), 0.5 + _sines(time_s, throttle)]),
    ]
    return Recording("rover.BIN", dict(signals), machine="rover", autopilot="ardupilot")
