"""The gate's allow list: what each lever may send, within which bounds, how often, and on how good a link."""

import math
from collections.abc import Callable
from enum import StrEnum
from typing import Any, NamedTuple


class Lever(StrEnum):
    GPS = "gps"
    IMU = "imu"
    LAND = "land"
    REPAIR = "repair"
    OFFSETS = "offsets"
    TAKEOVER = "takeover"


NEED_CONSENT = (Lever.OFFSETS, Lever.TAKEOVER)  # if the guard dies while it pulls these, no failsafe follows
FAIL_SAFE = tuple(lever for lever in Lever if lever not in NEED_CONSENT)


class Needs(NamedTuple):
    delay_s: float  # at most
    imu_hz: float  # at least
    automatic: bool = False  # not while a pilot flies by hand
    fit: bool = True


NEEDS = {
    Lever.GPS: Needs(0.5, 9),  # the guard cannot integrate an IMU under 10 Hz
    Lever.IMU: Needs(1.0, 9),
    Lever.LAND: Needs(3.0, 0, automatic=True, fit=False),
    Lever.REPAIR: Needs(3.0, 0),
    Lever.OFFSETS: Needs(0.3, 18),  # stock firmware survives 0.15 rad of false turning: 0.3 s of 0.5 rad/s
    Lever.TAKEOVER: Needs(0.3, 18, automatic=True),
}


class Write(NamedTuple):
    pattern: str
    pace_s: float
    values: tuple[float, ...] = ()  # the only ones allowed
    reach: float = -1.0  # or how far from the value before our first write

    def within_bounds(self, value: float, original: float) -> bool:
        return math.isfinite(value) and (value in self.values or abs(value - original) <= self.reach)


WRITES = {
    Lever.GPS: (
        Write(r"GPS2_TYPE|GPS_TYPE2", 1, (14,)),  # MAVLink
        Write(r"GPS_AUTO_SWITCH|EKF2_GPS_CTRL", 1, (0,)),
        Write(r"GPS_PRIMARY", 1, (1,)),
        Write(r"EKF2_EV_CTRL", 1, (5,)),  # level position and velocity
    ),
    Lever.IMU: (Write(r"INS_USE[23]?|CAL_(GYRO|ACC)[0-2]_PRIO", 1, (0,)),),
    Lever.OFFSETS: (
        Write(r"INS_GYR[23]?OFFS_[XYZ]|CAL_GYRO[0-2]_[XYZ]OFF", 0.09, reach=1.2),  # rad/s
        Write(r"INS_ACC[23]?OFFS_[XYZ]|CAL_ACC[0-2]_[XYZ]OFF", 0.09, reach=5),  # m/s2
        Write(r"BARO_ALT_OFFSET", 0.4, reach=300),  # m
        Write(r"CAL_BARO[0-2]_OFF", 0.4, reach=3600),  # Pa
    ),
    Lever.REPAIR: (),
    Lever.LAND: (),
    Lever.TAKEOVER: (),
}


class Feed(NamedTuple):
    within_bounds: Callable[[Any], bool]
    pace_s: float
    journalled: bool = False


FASTEST_MPS = 60.0
FARTHEST_M = 1e5
STEEPEST_RAD = math.radians(45)
SET_MODE, SET_MESSAGE_INTERVAL, REQUEST_MESSAGE, REQUEST_CAPABILITIES = 176, 511, 512, 520  # MAV_CMD
_QUESTIONS = frozenset(
    {"HEARTBEAT", "STATUSTEXT", "TIMESYNC", "REQUEST_DATA_STREAM", "PARAM_REQUEST_LIST", "PARAM_REQUEST_READ"}
)


def is_question(message: Any) -> bool:
    if message.get_type() == "COMMAND_LONG":
        return message.command in (SET_MESSAGE_INTERVAL, REQUEST_MESSAGE, REQUEST_CAPABILITIES)
    return message.get_type() in _QUESTIONS


def _fix(message: Any) -> bool:
    placed = abs(message.lat) <= 90e7 and abs(message.lon) <= 180e7 and abs(message.alt) < FARTHEST_M
    return placed and message.gps_id == 1 and math.hypot(message.vn, message.ve, message.vd) < FASTEST_MPS


def _odometry(message: Any) -> bool:
    placed = math.hypot(message.x, message.y, message.z) < FARTHEST_M
    return placed and math.hypot(message.vx, message.vy, message.vz) < FASTEST_MPS


def _setpoint(message: Any) -> bool:
    _, x, y, _ = message.q
    upright = abs(math.hypot(*message.q) - 1) < 0.01 and 1 - 2 * (x * x + y * y) >= math.cos(STEEPEST_RAD)
    return upright and 0 <= message.thrust <= 1


_MODE = Feed(lambda message: message.command == SET_MODE, 0.25, journalled=True)
FEEDS = {
    (Lever.GPS, "GPS_INPUT"): Feed(_fix, 0.04),
    (Lever.GPS, "ODOMETRY"): Feed(_odometry, 0.015),
    (Lever.TAKEOVER, "SET_ATTITUDE_TARGET"): Feed(_setpoint, 0.04),
    (Lever.TAKEOVER, "COMMAND_LONG"): _MODE,
    (Lever.LAND, "COMMAND_LONG"): _MODE,
}
