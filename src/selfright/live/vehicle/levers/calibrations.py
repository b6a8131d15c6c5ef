"""Which of an autopilot's parameters hold each sensor's offset, and how they show in the vehicle's own axes."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from selfright.core.rotation import from_euler
from selfright.vehicle.sampling.sample import SLOTS

SENSORS = ("gyro", "accel", "baro")
_PA_PER_M = 12.0  # at sea level
_BAROMETERS = tuple((f"CAL_BARO{slot}_ID", f"CAL_BARO{slot}_PRIO") for slot in range(SLOTS))  # PX4's
_UNSET_PRIORITY = 50


class Names(NamedTuple):
    offsets: tuple[str, ...]
    scales: tuple[str, ...] = ()
    rotations: tuple[str, ...] = ()  # the first of these that is not negative holds


class Calibration(NamedTuple):
    names: tuple[str, ...]
    effect: np.ndarray  # (3, names): what one more unit of each takes off the reading, in `Sample`'s units and axes
    shows: bool  # in the messages that the guard reads


def names_of(autopilot: str, sensor: str, instance: int) -> Names:
    if sensor == "baro":
        return Names((f"CAL_BARO{instance}_OFF" if autopilot == "px4" else "BARO_ALT_OFFSET",))
    rotations: tuple[str, ...]
    if autopilot == "px4":
        stem = f"CAL_{'GYRO' if sensor == 'gyro' else 'ACC'}{instance}"
        offset, scale, rotations = f"{stem}_{{}}OFF", f"{stem}_{{}}SCALE", (f"{stem}_ROT", "SENS_BOARD_ROT")
    else:
        stem = f"INS_{'GYR' if sensor == 'gyro' else 'ACC'}{instance + 1 if instance else ''}"
        offset, scale, rotations = f"{stem}OFFS_{{}}", f"{stem}SCAL_{{}}", ("AHRS_ORIENTATION",)
    return Names(tuple(map(offset.format, "XYZ")), tuple(map(scale.format, "XYZ")) * (sensor == "accel"), rotations)


def every_name(autopilot: str) -> list[str]:
    sensors = (names_of(autopilot, sensor, instance) for sensor in SENSORS for instance in range(SLOTS))
    groups = [*(group for names in sensors for group in names), *_BAROMETERS * (autopilot == "px4")]
    return list(dict.fromkeys(name for group in groups for name in group))


def _selected_barometer(values: Mapping[str, float]) -> int | None:
    """The slot of PX4's barometer with the highest priority. A slot with no device's id applies to none."""
    if not all(name in values for names in _BAROMETERS for name in names):
        return None
    ranks = [
        bool(values[device]) * (values[rank] if values[rank] >= 0 else _UNSET_PRIORITY) for device, rank in _BAROMETERS
    ]
    return int(np.argmax(ranks)) if any(ranks) else None


def board_rotation(number: float) -> np.ndarray | None:
    """Both firmwares number their mountings as MAVLink does, whose names spell out the angles."""
    entry = mavlink.enums["MAV_SENSOR_ORIENTATION"].get(number)
    angles = dict(re.findall(r"(ROLL|PITCH|YAW)_(\d+)", entry.name)) if entry else {}
    if number and not angles:
        return None
    return from_euler(np.radians([float(angles.get(axis, 0)) for axis in ("ROLL", "PITCH", "YAW")]))


def calibration(autopilot: str, sensor: str, instance: int, values: Mapping[str, float]) -> Calibration | None:
    """None until all that it takes has been read, for a custom mounting, and for a sensor with no slot."""
    slot = _selected_barometer(values) if (autopilot, sensor) == ("px4", "baro") else instance
    if slot is None:
        return None
    names = names_of(autopilot, sensor, slot)
    if not all(name in values for group in names for name in group):
        return None
    if sensor == "baro":  # ArduPilot adds its offset to the height; PX4 takes its own off the pressure
        effect = np.array([[-1 / _PA_PER_M if autopilot == "px4" else -1.0], [0], [0]])
        return Calibration(names.offsets, effect, shows=autopilot == "px4" and not instance)  # its spares come raw
    rotation = board_rotation(next((values[name] for name in names.rotations if values[name] >= 0), -1))
    scales = [values[name] for name in names.scales] or [1, 1, 1]
    if rotation is None or not min(scales) > 0:
        return None
    return Calibration(names.offsets, rotation * scales, shows=True)
