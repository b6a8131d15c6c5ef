"""Everything random in a flight, drawn beforehand: gusts and the sensors' errors, one row a tick.

"Quiver" marks a figure set by that aircraft's seven clean flights; docs/results/simulator-realism.md compares them.
All are standard deviations. A pair is one with its correlation time in seconds.
"""

from typing import NamedTuple

import numpy as np

from selfright.core.arrays import Array
from selfright.sim.clock import GPS_TICKS, SUBSTEPS, TICK_S

GYRO_VIBRATION_RADPS = (0.033, 0.022, 0.013)  # Quiver, in flight; its IMUs all feel the same
ACCEL_VIBRATION_MPS2 = (0.14, 0.23, 0.2)  # Quiver
GYRO_WHITE_RADPS = 0.003  # a guess, above what MEMS data sheets give at 200 Hz
ACCEL_WHITE_MPS2 = 0.03  # the same
GYRO_BIAS_RADPS = 0.0006  # Quiver: what its estimator finds
GYRO_WALK_RADPS = (0.0004, 30.0)  # Quiver: between its IMUs
ACCEL_BIAS_MPS2 = 0.05  # Quiver: its estimator finds up to 0.15
ACCEL_WALK_MPS2 = (0.015, 60.0)  # Quiver: that estimate moves by 0.01-0.07 in a flight
COMPASS_WHITE_GAUSS = (0.0023, 0.0033, 0.0035)  # Quiver
COMPASS_WALK_GAUSS = ((0.013, 0.013, 0.025), 2.0)  # Quiver: what its attitude does not explain
BARO_WHITE_M = (0.39, 0.2)  # Quiver, for each instance
BARO_WALK_M = (1.5, 20.0)  # shared by both. Quiver's differs from its GPS by 1.1-2.5 m; the time is a guess
BARO_OWN_WALK_M = (0.15, 20.0)  # a guess
GPS_WHITE = (0.025, 0.025, 0.04, 0.027, 0.028, 0.065)  # Quiver: position in m, then velocity in m/s
GPS_WANDER_M = ((0.6, 0.6, 1.1), 60.0)  # Quiver: position leaves the integral of velocity by 0.2-0.6 m in 10 s
GPS_VELOCITY_WALK_MPS = (0.02, 2.0)  # a guess
GPS_MISSED_SHARE = 0.004  # Quiver: a fix or two is missing from three flights in seven
GUST_SHARE = ((0.2, 0.2, 0.1), 4.0)  # of the wind: the Dryden model's, near 20 m, roughly
CALM_WIND_MPS = 0.5  # the air is never quite still


class Noise(NamedTuple):
    wind_mps: Array  # (3,), at 20 m, with gusts
    vibration: Array  # (SUBSTEPS, 6): gyro then accelerometer, at hover thrust
    imu: Array  # (SUBSTEPS, 2, 6)
    compass: Array  # (2, 3)
    baro: Array  # (2, 1)
    gps: Array  # (1, 6)
    gps_arrives: Array


def wander(random: np.random.Generator, shape: tuple[int, ...], size: Array, *correlation_s: float) -> Array:
    """Gaussian noise of that standard deviation along the first axis, through a first-order lag for each time."""
    delay = np.exp(-2j * np.pi * np.fft.rfftfreq(shape[0]))
    gain = np.prod([1 / (1 - np.exp(-TICK_S / seconds) * delay) for seconds in correlation_s], axis=0)
    gain /= np.linalg.norm(np.fft.irfft(gain, shape[0]))
    white = random.standard_normal(shape[::-1])
    return np.fft.irfft(np.fft.rfft(white) * gain, shape[0]).T * size


def draw_noise(random: np.random.Generator, ticks: int, wind_mps: float) -> Noise:
    def white(size: Array, *shape: int) -> Array:
        return random.standard_normal((ticks, *shape), np.float32) * np.float32(size)

    def imu(white_size: float, bias: float, walk: tuple[float, float]) -> Array:
        slow = random.normal(0, bias, (2, 3)) + wander(random, (ticks, 2, 3), *walk)
        return white(white_size, SUBSTEPS, 2, 3) + slow[:, None]

    toward = random.uniform(0, 2 * np.pi)
    gusts = wander(random, (ticks, 3), *GUST_SHARE, 0.2) * max(wind_mps, CALM_WIND_MPS)
    # Vibration is the difference of white noise: it sums to nothing on board, yet looks white in a slower log.
    jitter = white(GYRO_VIBRATION_RADPS + ACCEL_VIBRATION_MPS2, SUBSTEPS, 6).reshape(-1, 6)
    vibration = (jitter - np.roll(jitter, 1, axis=0)).reshape(ticks, SUBSTEPS, 6) / np.sqrt(2)
    baro = wander(random, (ticks, 1), *BARO_WALK_M, 1.0) + wander(random, (ticks, 2), *BARO_OWN_WALK_M)
    position = wander(random, (ticks, 3), *GPS_WANDER_M, 2.0)
    velocity = wander(random, (ticks, 3), *GPS_VELOCITY_WALK_MPS)
    tick = np.arange(ticks)
    return Noise(
        wind_mps=wind_mps * np.array([np.cos(toward), np.sin(toward), 0]) + gusts,
        vibration=vibration,
        imu=np.concatenate(
            [
                imu(GYRO_WHITE_RADPS, GYRO_BIAS_RADPS, GYRO_WALK_RADPS),
                imu(ACCEL_WHITE_MPS2, ACCEL_BIAS_MPS2, ACCEL_WALK_MPS2),
            ],
            axis=-1,
        ),
        compass=white(COMPASS_WHITE_GAUSS, 2, 3) + wander(random, (ticks, 2, 3), *COMPASS_WALK_GAUSS, 0.2),
        # Home is where the barometer and the GPS say it is at boot, so their slow errors start from zero.
        baro=(white(BARO_WHITE_M, 2) + baro - baro[0])[..., None],
        gps=(white(GPS_WHITE, 6) + np.hstack([position - position[0], velocity]))[:, None],
        gps_arrives=(tick % GPS_TICKS == 0) & ((random.random(ticks) > GPS_MISSED_SHARE) | (tick == 0)),
    )
