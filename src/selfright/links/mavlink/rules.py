"""The gate's allow list: what each lever may send, within which bounds, how often, and on how good a link."""

import math
import re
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
    baseline: bool = True  # it rests on which sensor is blamed


NEEDS = {
    Lever.GPS: Needs(0.5, 9),  # the guard cannot integrate an IMU under 10 Hz
    Lever.IMU: Needs(1.0, 9),
    Lever.LAND: Needs(3.0, 0, automatic=True, fit=False, baseline=False),
    Lever.REPAIR: Needs(3.0, 0, baseline=False),
    Lever.OFFSETS: Needs(0.3, 18),  # stock firmware survives 0.15 rad of false turning: 0.3 s of 0.5 rad/s
    Lever.TAKEOVER: Needs(0.3, 18, automatic=True),
}


class Write(NamedTuple):
    pattern: str
    pace_s: float
    values: tuple[float, ...] = ()  # the only ones allowed
    reach: float = -1.0  # or how far from the value before our first write
    span: tuple[float, float] = (math.inf, -math.inf)  # or between which two

    def within_bounds(self, value: float, original: float) -> bool:
        inside = value in self.values or abs(value - original) <= self.reach or self.span[0] <= value <= self.span[1]
        return math.isfinite(value) and inside


# What the twin can judge, in every release's spelling. Real tunes lie outside the documented ranges, so the bounds are
# wider, but no loop can be opened by a gain of zero, nor turned round by a negative one.
_REPAIRS = {
    r"ATC_RAT_(RLL|PIT|YAW)_P|MC_(ROLL|PITCH|YAW)RATE_[PK]|PSC_ACCZ_P|ATC_SPEED_P|PSC_POS_P": (0.001, 5),
    r"ATC_RAT_(RLL|PIT|YAW)_(I|FF)|MC_(ROLL|PITCH|YAW)RATE_(I|FF)|ATC_(STR_RAT|SPEED)_(I|FF)|ATC_STR_RAT_P": (0, 5),
    r"ATC_RAT_(RLL|PIT|YAW)_D|MC_(ROLL|PITCH|YAW)RATE_D|PSC_D_ACC_D|MPC_(XY|Z)_VEL_D": (0, 0.2),
    r"ATC_(RAT_(RLL|PIT|YAW)|STR_RAT|SPEED)_IMAX|MC_[RPY]R_INT_LIM|PSC_D_ACC_(I|IMAX)|ATC_(STR_RAT|SPEED)_D": (0, 1),
    r"ATC_INPUT_TC|ATC_THR_MIX_MAX|MC_YAW_WEIGHT|PSC_ACCZ_D": (0, 1),
    r"ATC_ANG_(RLL|PIT|YAW)_P|ATC_STR_ANG_P|MC_(ROLL|PITCH|YAW)_P": (0.5, 40),
    r"PSC_(POSXY|POSZ|VELXY|VELZ|NE_POS|D_POS|NE_VEL|D_VEL|VEL)_P|MPC_(XY|Z)_(P|VEL_P_ACC)": (0.1, 20),
    r"PSC_D_ACC_P|MPC_(XY|Z)_VEL_P": (0.005, 1),
    r"PSC_(VELXY|VELZ|NE_VEL|D_VEL|VEL)_[ID]|PSC_ACCZ_I|MPC_(XY|Z)_VEL_(I|D_ACC)": (0, 5),
    r"MPC_(XY|Z)_VEL_I_ACC|PSC_NE_VEL_IMAX|ATC_ACCEL_MAX|MC_YAW_TQ_CUTOFF": (0, 60),
    r"PSC_(VELXY|ACCZ)_IMAX|ATC_ACC_[RPY]_MAX|ATC_RATE_[RPY]_MAX|ATC_STR_(RAT|ACC)_MAX|MOT_YAW_HEADROOM": (0, 4500),
    r"ATC_(RAT_(RLL|PIT|YAW)|STR_RAT|SPEED)_FLT[TED]|ATC_RAT_(RLL|PIT|YAW)_FILT|PSC_(ACCZ|D_ACC)_FLT[TED]": (0, 1000),
    r"PSC_(VELXY|VELZ|NE_VEL|D_VEL)_FLT[ED]|INS_(GYRO|ACCEL)_FILTER|IMU_D?GYRO_CUTOFF": (0, 1000),  # Hz
    r"ATC_ACCEL_[RPY]_MAX": (0, 450000),  # centidegrees/s2
    r"MC_(ROLL|PITCH|YAW)RATE_MAX|MPC_YAWRAUTO_MAX|ATC_RATE_WPY_MAX": (5, 1800),  # degrees/s
    r"ATC_SLEW_YAW": (500, 18000),
    r"ANGLE_MAX": (1000, 8000),
    r"ATC_ANGLE_MAX|MPC_TILTMAX_AIR|MIS_YAW_ERR": (1, 90),  # degrees
    r"WPNAV_(SPEED(_UP|_DN)?|ACCEL)": (10, 3000),  # cm/s, cm/s2
    r"WP_(SPD(_UP|_DN)?|ACC)|MPC_(XY_CRUISE|XY_VEL_MAX|ACC_HOR|Z_VEL_MAX_(UP|DN)|TKO_SPEED)|ATC_TURN_MAX_G": (0.1, 30),
    r"(CRUISE|WP)_SPEED|CRUISE_THROTTLE": (0, 100),
    r"MPC_THR_(HOVER|MAX)": (0.1, 1),
    r"(ATC_RAT_(RLL|PIT|YAW)|PSC_ACCZ|PSC_D_ACC)_D_FF|MPC_THR_MIN": (0, 1),
    r"PSC_(VELXY|VELZ|NE_VEL|D_VEL|ACCZ|D_ACC)_FF": (0, 6),
    r"(ATC_RAT_(RLL|PIT|YAW)|PSC_ACCZ|PSC_D_ACC)_PDMX|MPC_VELD?_LP": (0, 1000),
    r"PSC_ANGLE_MAX": (0, 80),  # degrees; 0 stands for ANGLE_MAX
    r"MPC_Z_V_AUTO_(UP|DN)": (0.1, 30),
}

SECOND_GPS_TYPES = ("GPS2_TYPE", "GPS_TYPE2")  # ArduPilot's, from 4.6 and before
SECOND_GPS_DELAYS = ("GPS2_DELAY_MS", "GPS_DELAY_MS2")
SECOND_GPS_DELAY_MS = 100
WRITES = {
    Lever.GPS: (
        Write("|".join(SECOND_GPS_TYPES), 1, (14,)),  # MAVLink
        Write("|".join(SECOND_GPS_DELAYS), 1, (SECOND_GPS_DELAY_MS,)),
        Write(r"GPS_AUTO_SWITCH|EKF2_HGT_REF", 1, (0,)),  # never; the barometer
        Write(r"EKF2_GPS_CTRL", 1, (0, 4, 8, 12)),  # no position or height, but perhaps velocity and heading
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
    Lever.REPAIR: tuple(Write(pattern, 0.25, span=span) for pattern, span in _REPAIRS.items()),
    Lever.LAND: (),
    Lever.TAKEOVER: (Write(r"MIS_RESTART", 1, (0,)),),
}
# At the disarming PX4 adds the biases that it has learned to these. They are within EKF2_GYR_B_LIM and EKF2_ABL_LIM.
_LEARNED = {r"CAL_GYRO\d_[XYZ]OFF": 0.15, r"CAL_ACC\d_[XYZ]OFF": 0.4}


def is_recalibration(name: str, value: float, ours: float, original: float) -> bool:
    """Whether the autopilot has made this value of ours. A true calibration comes nearer the original."""
    reaches = [reach for pattern, reach in _LEARNED.items() if re.fullmatch(pattern, name)]
    return any(abs(value - ours) < min(reach, abs(value - original)) for reach in reaches)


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
