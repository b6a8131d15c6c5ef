"""What the autopilot says when something happens: its status texts and parameter values."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from selfright.core.arrays import Array
from selfright.sim.autopilot.estimator import POSITION, VELOCITY
from selfright.sim.autopilot.navigator import is_armed
from selfright.sim.body.airframe import FRAMES
from selfright.sim.clock import TICK_HZ
from selfright.sim.copter import Telemetry
from selfright.sim.mission.missions import LAND, LOITER_TIME, LOITER_TURNS, TAKEOFF, WAYPOINT
from selfright.sim.parameters import DEFAULTS, INDEX, OF_VEHICLE
from selfright.sim.scenario import Scenario
from selfright.sim.sensors import EARTH_FIELD_GAUSS, IMU_FILTER_HZ

BOOT_TEXT = "selfright simulator (not real firmware)"
PWM_MIN_US, PWM_MAX_US = 1000, 2000
CRITICAL, WARNING, INFO = 2, 4, 6  # MAV_SEVERITY
GLITCH_CLEARS_TICKS = 10 * TICK_HZ  # after the last rejected fix, as in ArduPilot

_ITEM_NAMES = {TAKEOFF: "Takeoff", WAYPOINT: "WP", LOITER_TURNS: "LoitTurns", LOITER_TIME: "LoitTime", LAND: "Land"}
_ARMING = {"copter": ("Disarming motors", "Arming motors"), "rover": ("Throttle disarmed", "Throttle armed")}
_MOTOR_1_FUNCTION, _STEERING_FUNCTION, _THROTTLE_FUNCTION = 33, 26, 70  # SERVOn_FUNCTION


# What a companion's levers write. The offsets are a calibration's: the sensors read true with these, not with zeros.
SWITCHES = {"GPS2_TYPE": 0, "GPS_AUTO_SWITCH": 1, "GPS_PRIMARY": 0, "INS_USE": 1, "INS_USE2": 1}
# And what it must read first.
SWITCHES |= {"AHRS_ORIENTATION": 0, "GUID_OPTIONS": 0}
_SCALES = {f"INS_ACC{number}SCAL_{axis}": 1 for number in ("", 2) for axis in "XYZ"}
IMU_OFFSETS = {
    "INS_GYROFFS": (0.012, -0.021, 0.006),  # rad/s
    "INS_GYR2OFFS": (-0.008, 0.015, -0.011),
    "INS_ACCOFFS": (0.09, -0.14, 0.21),  # m/s2
    "INS_ACC2OFFS": (-0.17, 0.06, -0.12),
}


class Progress(NamedTuple):
    """What the autopilot announces each change of."""

    armed: Array
    item: Array
    lane: Array
    glitch: Array
    failsafe: Array


def changes(values: Array) -> Array:
    """The ticks at which a value differs from the one before."""
    return np.flatnonzero(values[1:] != values[:-1]) + 1


def status_texts(scenario: Scenario, seen: Telemetry) -> Iterator[tuple[int, int, str]]:
    """Tick, severity and text, in ArduPilot's words."""
    yield from ((0, INFO, text) for text in banner(scenario))
    rejected = (seen.estimate.ratios[:, [POSITION, VELOCITY]] > 1).any(axis=1)
    glitch = np.convolve(rejected, np.ones(GLITCH_CLEARS_TICKS))[: len(rejected)] > 0
    yield from news(scenario, Progress(is_armed(seen.phase), seen.item, seen.estimate.lane, glitch, seen.failsafe))


def banner(scenario: Scenario) -> list[str]:
    return [BOOT_TEXT] if scenario.vehicle == "rover" else [BOOT_TEXT, f"Frame: {FRAMES[scenario.motors].name}/X"]


def news(scenario: Scenario, seen: Progress) -> Iterator[tuple[int, int, str]]:
    """Row, severity and text of each change."""
    rover, armed, glitch = scenario.vehicle == "rover", seen.armed, seen.glitch
    for tick in changes(armed):
        yield tick, INFO, _ARMING[scenario.vehicle][int(armed[tick])]
    for tick in (*(tick for tick in changes(armed) if armed[tick]), *changes(seen.item)):
        item = seen.item[tick]
        if item > 2:
            yield tick, INFO, f"Reached command #{item - 1}"
        yield tick, INFO, f"Mission: {item} {_ITEM_NAMES[scenario.mission.items[item - 1].command]}"
    for tick in changes(seen.lane):
        yield tick, CRITICAL, f"EKF3 lane switch {seen.lane[tick]}"
        yield tick, WARNING, f"EKF primary changed:{seen.lane[tick]}"
    for tick in changes(glitch):
        yield tick, CRITICAL, "GPS Glitch or Compass error" if glitch[tick] else "Glitch cleared"
    for tick in changes(seen.failsafe):
        if not seen.failsafe[tick]:
            yield tick, CRITICAL, "EKF failsafe cleared" if rover else "EKF Failsafe Cleared"
            continue
        yield tick, CRITICAL, "EKF variance"
        yield tick, CRITICAL, "EKF failsafe" if rover else "EKF Failsafe: changed to LAND Mode"


def boot_parameters(scenario: Scenario) -> dict[str, float]:
    """The tunable parameters at boot, and those that describe the vehicle."""
    values = {name: float(scenario.start.parameters[INDEX[name]]) for name in OF_VEHICLE[scenario.vehicle]} | {
        "INS_GYRO_FILTER": IMU_FILTER_HZ,
        "INS_ACCEL_FILTER": IMU_FILTER_HZ,
        "COMPASS_DEC": float(np.arctan2(EARTH_FIELD_GAUSS[1], EARTH_FIELD_GAUSS[0])),
        "BARO_ALT_OFFSET": 0,
        **SWITCHES,
        **_SCALES,
        **{f"{name}_{axis}": parts[n] for name, parts in IMU_OFFSETS.items() for n, axis in enumerate("XYZ")},
    }
    if scenario.vehicle == "rover":
        wiring = {"SERVO1_FUNCTION": _STEERING_FUNCTION, "SERVO3_FUNCTION": _THROTTLE_FUNCTION}
        ends = {"MIN": PWM_MIN_US, "TRIM": (PWM_MIN_US + PWM_MAX_US) / 2, "MAX": PWM_MAX_US}
        ranges = {f"SERVO{channel}_{end}": pulse_us for channel in (1, 3) for end, pulse_us in ends.items()}
        return values | wiring | ranges | {"FRAME_CLASS": 1, "WP_SPEED": scenario.mission.speed_mps}
    values |= {
        "FRAME_CLASS": FRAMES[scenario.motors].frame_class,
        "FRAME_TYPE": 1,  # X
        "MOT_PWM_MIN": PWM_MIN_US,
        "MOT_PWM_MAX": PWM_MAX_US,
        "MOT_BAT_VOLT_MAX": 0,  # no compensation for the battery's sag
    }
    return values | {f"SERVO{motor + 1}_FUNCTION": _MOTOR_1_FUNCTION + motor for motor in range(scenario.motors)}


def parameter_echoes(scenario: Scenario, seen: Telemetry) -> Iterator[tuple[int, str, float]]:
    """Tick, name and value of each change in flight."""
    names = list(DEFAULTS)
    for tick, index in np.argwhere(np.diff(seen.parameters, axis=0, prepend=scenario.start.parameters[None])):
        yield tick, names[index], seen.parameters[tick, index]
