"""The shapes of an error that is added to a sensor's reading. A new one is one function and one row of `SHAPES`."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from selfright.core.arrays import Array


def _step(age_s: Array, frequency_hz: float, smooth_s: float) -> tuple[Array, Array]:
    return np.ones_like(age_s), np.zeros_like(age_s)


def _drift(age_s: Array, frequency_hz: float, smooth_s: float) -> tuple[Array, Array]:
    if not smooth_s:
        return age_s, np.ones_like(age_s)
    # The rate rises along half a cosine, so that the acceleration has no jump either.
    turn = np.pi * np.minimum(age_s / smooth_s, 1)
    return age_s - smooth_s * (turn + np.sin(turn)) / (2 * np.pi), (1 - np.cos(turn)) / 2


def _sine(age_s: Array, frequency_hz: float, smooth_s: float) -> tuple[Array, Array]:
    radps = 2 * np.pi * frequency_hz
    return np.sin(radps * age_s), radps * np.cos(radps * age_s)


class Shape(NamedTuple):
    wave: Callable[[Array, float, float], tuple[Array, Array]]  # the error and its rate of change, for a size of one
    sizes: Mapping[str, float]  # by sensor, where the attack gives none: in m, rad/s, m/s², m and gauss
    options: tuple[str, ...] = ()  # of `hz` and `smooth`
    per_second: bool = False  # its size is a rate


SHAPES = {
    "step": Shape(_step, {"gps": 20, "gyro": 0.1, "accel": 1, "baro": 10, "compass": 0.2}),
    "drift": Shape(_drift, {"gps": 1, "gyro": 0.005, "accel": 0.05, "baro": -0.2, "compass": 0.01}, ("smooth",), True),
    "sine": Shape(_sine, {"gps": 5, "gyro": 0.3, "accel": 2, "baro": 5, "compass": 0.1}, ("hz",)),
}
