"""The candidate inputs of the networks: the target u(t), the state x(t) and the controller's last output y(t-1).

Horizontal vectors are turned to the vehicle's heading, and places are taken from the target, so that what is learned
on one mission holds on the next.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from selfright.core.arrays import Array
from selfright.core.rotation import wrap
from selfright.vehicle.pilot.reference import FAR_M, length, limited
from selfright.vehicle.sampling.sample import ACCEL, BARO, COMPASS, GPS_POSITION, GPS_VELOCITY, GYRO, TICK_S, Sample

_FLAT, _XYZ = ("forward", "right"), ("x", "y", "z")
_PARTS = {
    "target": ("known", "new", "course", *_FLAT),  # the last three are its velocity
    "way to go": ("bearing", *_FLAT),
    "position error": _FLAT,
    "velocity error": _FLAT,
    "position variance": (*_FLAT, "claimed"),
    "height": ("estimated", "barometer"),
    "attitude": ("roll", "pitch"),
    "heading": ("north", "east"),
    "velocity": (*_FLAT, "down"),
    "acceleration": _FLAT,
    "GPS velocity": _FLAT,
    "gyro": _XYZ,
    "accelerometer": _XYZ,
    "compass": _XYZ,
    "last output": ("roll", "pitch", "yaw"),
}
NAMES = tuple(f"{group}: {part}" for group, parts in _PARTS.items() for part in parts)
_NEAR_M = 15.0  # beyond braking distance, only the direction of the target matters
_NEW_S = 2.0
_LEG_M = 3.0  # a target that moves further in a tick is a new waypoint
_MOVING_MPS = 0.2  # twice what the rounding of a logged target gives
_MOST = 1e4  # no reading is larger


def among(*groups: str) -> Array:
    return np.array([name.split(":")[0] in groups for name in NAMES])


TARGET = among("target")


class Memory(NamedTuple):
    target_m: Array
    origin_m: Array  # the target before it
    newness: Array
    velocity_mps: Array
    output_rad: Array
    present: Array  # a missing value stays as it was
    started: Array


def start() -> Memory:
    two, row = np.zeros(2, np.float32), np.zeros(len(NAMES), np.float32)
    return Memory(two, two, np.float32(0), two, np.zeros(3, np.float32), row, np.False_)


def turned(vector: Array, angle_rad: Array) -> Array:
    """Forward and right of a heading, from north and east. The opposite angle turns it back."""
    cos, sin = jnp.cos(angle_rad), jnp.sin(angle_rad)
    return jnp.stack([vector[0] * cos + vector[1] * sin, vector[1] * cos - vector[0] * sin])


def controller_output(sample: Sample) -> Array:
    """The paper's y: the autopilot's roll, pitch and yaw targets, the last from the present heading."""
    target = sample.attitude_target
    return jnp.append(target[:2], wrap(target[2] - sample.attitude[2]))


def bearing(sample: Sample) -> Array:
    """Of the position target, from the present heading. It fades within 2 m, where it means little."""
    return _direction(turned(sample.position_target - sample.position, sample.attitude[2]), 1)


def _direction(ahead: Array, least: float) -> Array:
    """Nothing up to the `least` length, and the whole angle from twice that."""
    return jnp.nan_to_num(jnp.arctan2(ahead[1], ahead[0]) * jnp.clip(length(ahead) / least - 1, 0, 1))


def step(last: Memory, sample: Sample) -> Memory:
    position, yaw, readings = sample.position[:2], sample.attitude[2], sample.readings[:, 0]
    placed, known = (jnp.all(jnp.abs(place[:2]) < FAR_M) for place in (position, sample.position_target))
    fresh = ~last.started | sample.restart
    before = jnp.where(fresh & placed, position, last.target_m)
    target = jnp.where(known, sample.position_target[:2], before)
    moved_m = length(target - before)
    origin = jnp.where(fresh | (moved_m > 0.01), before, last.origin_m)
    newness = jnp.where(moved_m > _LEG_M, 1, last.newness * (1 - TICK_S / _NEW_S))
    leg, pace = target - origin, (target - before) / TICK_S * (moved_m < _LEG_M)
    nearest = origin + leg * jnp.clip(jnp.sum((position - origin) * leg) / length(leg) ** 2, 0, 1)
    ahead = turned(limited(target - position, _NEAR_M), yaw) * known
    parts = {
        "target": jnp.stack([known * 1.0, newness, _direction(turned(pace, yaw), _MOVING_MPS), *turned(pace, yaw)]),
        "way to go": jnp.append(bearing(sample), ahead),
        "position error": turned(limited(nearest - position, _NEAR_M), yaw) * known,
        "velocity error": turned(pace - sample.velocity[:2], yaw),
        "position variance": jnp.append(turned(readings[GPS_POSITION, :2] - position, yaw), sample.gps_accuracy[0]),
        "height": jnp.stack([-sample.position[2], readings[BARO, 0]]),
        "attitude": sample.attitude[:2],
        "heading": jnp.stack([jnp.cos(yaw), jnp.sin(yaw)]),
        "velocity": jnp.append(turned(sample.velocity, yaw), sample.velocity[2]),
        "acceleration": turned(sample.velocity[:2] - last.velocity_mps, yaw) / TICK_S * ~fresh,
        "GPS velocity": turned(readings[GPS_VELOCITY], yaw),
        "gyro": readings[GYRO],
        "accelerometer": readings[ACCEL],
        "compass": readings[COMPASS],
        "last output": last.output_rad,
    }
    row = jnp.concatenate([parts[group] for group in _PARTS])
    present = jnp.where(jnp.abs(row) < _MOST, row, last.present)
    return Memory(target, origin, newness, sample.velocity[:2], controller_output(sample), present, placed | ~fresh)
