"""What the guard is given each tick. Shapes are fixed; whatever was not measured is NaN."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, Self

import numpy as np

from selfright.core.arrays import Array

TICK_S = 0.1  # ArduPilot logs its compass, barometer, motors and attitude at this rate by default
SLOW_IMU_S = 0.15  # readings further apart than this cannot be integrated
SLOTS = 3  # instances of a sensor that are compared; the autopilots fly on at most three
MAX_MOTORS = 12  # the most that PX4 mixes, and ArduPilot's largest stock frame


class Channel(NamedTuple):
    """One measured quantity: a row of `Sample.readings`."""

    name: str
    sensor: str
    unit: str
    axes: int
    averaged: bool  # a sample has its mean over the tick, and else its newest reading


CHANNELS = (
    Channel("gps_position", "gps", "m", 3, False),
    Channel("gps_velocity", "gps", "m/s", 3, False),
    Channel("gyro", "gyro", "rad/s", 3, True),
    Channel("accel", "accel", "m/s²", 3, True),
    Channel("compass", "compass", "gauss", 3, False),  # tesla would take its variances out of float32
    Channel("baro", "baro", "m", 1, False),
)
GPS_POSITION, GPS_VELOCITY, GYRO, ACCEL, COMPASS, BARO = range(len(CHANNELS))
SENSORS = tuple(dict.fromkeys(channel.sensor for channel in CHANNELS))
SENSOR_OF_CHANNEL = tuple(SENSORS.index(channel.sensor) for channel in CHANNELS)
CHANNEL_OF_SENSOR = tuple(map(SENSOR_OF_CHANNEL.index, range(len(SENSORS))))  # its first
OF_SENSOR = np.arange(len(SENSORS))[:, None] == np.array(SENSOR_OF_CHANNEL)  # (sensors, channels)
FIX_3D = 3  # MAVLink's GPS_FIX_TYPE

# Who flies: a pilot, the autopilot alone, or either in a mode where flips and twitches are meant.
PILOTED, AUTOMATIC, AEROBATIC = range(3)


def by_channel(default: float | None = None, **values: float) -> np.ndarray:
    """One number for each channel, by its name. With no default, a new channel cannot be forgotten."""
    vector = np.array(
        [values.pop(each.name) if each.name in values or default is None else default for each in CHANNELS], np.float32
    )
    assert not values, f"no such channels: {list(values)}"
    return vector


def ticks(seconds: float) -> int:
    return round(seconds / TICK_S)


class Sample(NamedTuple):
    """One tick. Slot 0 of each channel is the instance that the guard navigates on."""

    time_s: Array  # the end of the tick; for whoever drives the guard, since the step itself only counts ticks
    # (channels, SLOTS, 3). The gyro's and accelerometer's mean over the tick; of the others the newest
    # reading, if one came. GPS is north, east and down of the first fix; the barometer is height, 0, 0.
    readings: Array
    spread: Array  # the same shape: the variance within the tick
    roughness: Array  # the same shape: the mean squared change from one reading to the next
    age_s: Array  # (channels, SLOTS): how long before the tick's end the newest reading was taken
    interval_s: Array  # (channels, SLOTS): how long before that the one before it
    gps_accuracy: Array  # (2,): as the receiver claims it, in m and m/s
    gps_fix: Array  # (SLOTS,): MAVLink's GPS_FIX_TYPE, while the receiver keeps reporting
    outputs: Array  # (MAX_MOTORS,): a copter's motors, or a rover's steering and throttle; mean over the tick
    output_spread: Array  # (MAX_MOTORS,)
    throttle: Array
    attitude: Array  # (3,): roll, pitch and yaw as the autopilot believes them
    attitude_target: Array  # (3,)
    climb_target: Array
    position: Array  # (3,): as the autopilot believes it, in the GPS's frame
    velocity: Array  # (3,)
    position_target: Array  # (3,): the waypoint or the moving setpoint, whichever the autopilot tells
    mode: Array
    armed: Array  # bool
    landed: Array  # bool: by the autopilot's land detector; false where the log has none
    restart: Array  # bool: this tick does not follow on from the last


# Signals of `core.signals` that are no part of a `Sample`: by name and instance, the newest row on each tick, or NaN.
Held = Mapping[str, Mapping[int, np.ndarray]]


class LoggedSample(Sample):
    """A tick of a recording. It also carries the other signals, which the compiled step never sees."""

    held: Held = MappingProxyType({})

    def holding(self, held: Held) -> Self:
        self.held = held
        return self

    def _replace(self, **changes: Any) -> Self:
        return super()._replace(**changes).holding(dict(self.held))


def aliasing(sample: Sample) -> Array:
    """(channels, 3): the variance that a second of integrating gathers from what happens between readings.

    This covers vibration, shocks and slow logging alike.
    """
    return sample.roughness[..., 0, :] * sample.interval_s[..., 0, None] / 2
