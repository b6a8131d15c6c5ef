"""The ways in which a sensor can fail by an added error. The bank tests each of them from several onsets."""

from typing import NamedTuple

import numpy as np

from selfright.vehicle.estimation import states
from selfright.vehicle.sampling.sample import (
    ACCEL,
    BARO,
    COMPASS,
    GPS_POSITION,
    GPS_VELOCITY,
    GYRO,
    SENSOR_OF_CHANNEL,
    SENSORS,
)

WEATHER = -1  # in place of a channel: the air or the ground has changed, and no sensor lies


class FaultMode(NamedTuple):
    name: str
    channel: int
    grows: bool  # a drift, not a step
    direction: np.ndarray  # (STATES, 3): how one unit of it, along each axis, moves the filter's state
    usual: float  # the size, or growth in a second, to expect of it; this weighs one explanation against another
    least: float  # below this size, in the channel's unit, it is ordinary error and no fault
    effect: float  # the same for its size times its seconds: a flicker does no harm
    wander: float  # how far it may change in a second once it is blamed
    evidence: float  # the log-likelihood ratio that it needs, unless training flights ask for more
    prior_penalty: float  # taken off its evidence: where two hypotheses fit alike, the commoner wins
    grows_s: float = np.inf  # after this long it holds its size
    longest_s: float = 40.0  # how far back its onset is looked for


def _along(*blocks: slice, axes: tuple[int, ...] = (0, 1, 2)) -> np.ndarray:
    direction = np.zeros((states.STATES, 3), np.float32)
    for block in blocks:
        for axis in axes:
            direction[block.start + axis, axis] = 1
    return direction


_GPS_LEVEL = _along(states.POSITION, states.GPS_OFFSET, axes=(0, 1))
_GPS_DOWN = _along(states.POSITION, states.GPS_OFFSET, axes=(2,))
_GPS_DRAG = _along(states.GPS_DRAG, axes=(0, 1))
_BARO = _along(states.HEIGHT, states.BARO_OFFSET, axes=(0,))
_GYRO, _ACCEL, _COMPASS = map(_along, (states.GYRO_BIAS, states.ACCEL_BIAS, states.COMPASS_BIAS))
_WEATHER = _along(states.MOTION_BIAS)

# fmt: off
FAULT_MODES = (
    #         name                channel       grows  direction   usual  least  effect wander evidence penalty
    FaultMode("gps jump",         GPS_POSITION, False, _GPS_LEVEL, 1000,  4.0,   0,     0.05,  25,      0),
    FaultMode("gps slide",        GPS_POSITION, True,  _GPS_LEVEL, 3,     3.0,   0,     0.05,  15,      0),
    FaultMode("gps creep",        GPS_POSITION, True,  _GPS_LEVEL, 0.03,  4.0,   0,     0.05,  12,      0,
        longest_s=600),
    FaultMode("gps height jump",  GPS_POSITION, False, _GPS_DOWN,  1000,  8.0,   0,     0.05,  25,      0),
    FaultMode("gps height slide", GPS_POSITION, True,  _GPS_DOWN,  1000,  8.0,   0,     0.05,  25,      4),
    FaultMode("gps drag",         GPS_VELOCITY, False, _GPS_DRAG,  3,     0.25,  2.0,   0.003, 15,      0),
    FaultMode("gps smooth drag",  GPS_VELOCITY, True,  _GPS_DRAG,  0.5,   1.0,   3.0,   0.003, 10,      3),
    FaultMode("gps eased drag",   GPS_VELOCITY, True,  _GPS_DRAG,  0.3,   1.0,   3.0,   0.003, 10,      0,
        grows_s=6),
    FaultMode("gyro step",        GYRO,         False, _GYRO,      0.2,   0.015, 0.05,  0.005, 12,      0),
    FaultMode("gyro drift",       GYRO,         True,  _GYRO,      0.01,  0.02,  0.1,   0.02,  12,      3),
    FaultMode("accel step",       ACCEL,        False, _ACCEL,     2,     0.5,   0.7,   0.05,  15,      0),
    FaultMode("accel drift",      ACCEL,        True,  _ACCEL,     0.1,   0.7,   2.0,   0.2,   15,      2),
    FaultMode("compass step",     COMPASS,      False, _COMPASS,   0.3,   0.08,  0.05,  0.01,  20,      0),
    FaultMode("compass drift",    COMPASS,      True,  _COMPASS,   0.008, 0.1,   0.3,   0.01,  15,      6),
    FaultMode("compass swing",    COMPASS,      True,  _COMPASS,   0.2,   0.08,  0.04,  0.01,  20,      7),
    FaultMode("baro step",        BARO,         False, _BARO,      20,    3.0,   5.0,   0.1,   15,      0),
    FaultMode("baro drift",       BARO,         True,  _BARO,      1,     2.5,   9.0,   0.1,   10,      0),
    FaultMode("gust",             WEATHER,      False, _WEATHER,   4,     0.0,   0.5,   0,     20,      0),
    FaultMode("rising wind",      WEATHER,      True,  _WEATHER,   0.3,   0.0,   3.0,   0,     20,      0),
)
# fmt: on


def column(field: str) -> np.ndarray:
    values = np.array([getattr(mode, field) for mode in FAULT_MODES])
    return values.astype(np.float32) if values.dtype == float else values


LEAPS = np.isin(column("channel"), (GPS_POSITION, BARO)) & ~column("grows")
CHANNEL_OF_MODE = column("channel")
IS_SENSOR = CHANNEL_OF_MODE != WEATHER
SENSOR_OF_MODE = np.where(IS_SENSOR, np.array(SENSOR_OF_CHANNEL)[CHANNEL_OF_MODE], WEATHER)
ABOUT = np.arange(len(SENSORS))[:, None] == SENSOR_OF_MODE  # (sensors, modes)
