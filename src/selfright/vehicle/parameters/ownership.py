"""Which parameters someone changed, as opposed to those that the autopilot changes by itself."""

import math
import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from selfright.core.inputs.recording import ParameterChange, Recording
from selfright.core.parameter_names import canonical, native, same_value

BURST_S = 2.0  # changes this close together were made in one go
CROSSING_S = 0.5  # ArduPilot may answer a read with the old value after it has echoed the new one

_SELF_MADE = re.compile(
    "|".join(
        [
            # Counters and bookkeeping
            r"STAT_.*|SYS_NUM_RESETS|LOG_LASTFILE|(MIS|CMD|WP|FENCE|RALLY)_(TOTAL|INDEX)|(SYSID_SW|FORMAT)_(MREV|VERSION)",
            r"(SR\d|MAV\d+)_(RAW_|EXT|RC_|POS|PARAMS|ADSB).*|SYS_PARAM_VER|GPS\d?_CAN_NODEID\d?",
            r"COM_FLIGHT_UUID|LND_FLIGHT_T_(HI|LO)|_HASH_CHECK|.*_DEV_?ID\d?|INS\d?_(ACC|GYR)\d?_ID",
            # Learned in flight
            r"(MOT|Q_M)_THST_HOVER|TRIM_THROTTLE|COMPASS_DEC|EKF2_MAG_DECL|EKF2_MAGBIAS_.*|ASPD_SCALE.*",
            r"FFT_(FREQ_HOVER|BW_HOVER|THR_REF)|AHRS_ORIGIN_(LAT|LON|ALT)",
            # Calibrated at boot, on arming or after landing
            r"INS\d?_GYR\d?OFFS_[XYZ]|INS\d?_(ACC|GYR)\d?_CALTEMP|BARO\d?_GND_(PRESS|TEMP)|GND_(ABS_PRESS\d?|TEMP)",
            r"COMPASS_OFS\d?_[XYZ]|ARSPD\d?_OFFSET|CAL_(GYRO|ACC|MAG|BARO)\d_([XYZ]?OFF|TEMP|ID)",
        ]
    )
)
# What the autopilot works out when it is told to calibrate, which it does only on the ground.
_CALIBRATED = re.compile(
    r"INS\d?_ACC\d?(OFFS|SCAL)_[XYZ]|COMPASS_((DIA|ODI|MOT)\d?_[XYZ]|SCALE\d?)|AHRS_TRIM_[XYZ]|SENS_DPRES_OFF"
    r"|INS\d?_TCAL\d?_(ACC|GYR)\d_[XYZ]|CAL_(GYRO|ACC|MAG)\d_[XYZ](SCALE|ODIAG|COMP)|TC_[ABGM]\d_.*|SENS_BOARD_[XY]_OFF"
)
_RESET_FROM = {r"CAL_[A-Z]+\d_PRIO": -1, "COMPASS_LEARN": 3}  # values that the autopilot replaces by itself
_STEERING = re.compile(
    r"(ATC|PSC|WPNAV|WP|LOIT|MOT|CRUISE|MC|MPC|CA|RO|RA|RD|STB|RATE|NAVL1|INS_HNTC[H2-4])_.*"
    r"|ANGLE_MAX|TURN_RADIUS|INS_(GYRO|ACCEL)_FILTER|IMU_D?GYRO_CUTOFF|THR_MDL_FAC|MIS_YAW_ERR|NAV_ACC_RAD"
    r"|FRAME_(CLASS|TYPE)|AHRS_ORIENTATION|SENS_BOARD_ROT"
)
AUTOTUNE_MODE, AUTOTUNE_SWITCH = "AUTOTUNE", "MC_AT_START"  # ArduPilot's, and PX4's
AUTOTUNE_TEXT = re.compile(r"(AutoTune|Quicktune|Tuning|RTun): (?!must)|Starting \w+ tune", re.IGNORECASE)
AUTOTUNED = re.compile(r"(ATC|MC|CRUISE)_.*")


class Difference(NamedTuple):
    name: str
    old: float | None  # None where that side does not have it
    new: float | None


def is_self_made(name: str) -> bool:
    return bool(_SELF_MADE.fullmatch(name))


def is_deliberate(change: ParameterChange, armed: bool) -> bool:
    reset = any(change.old == value and re.fullmatch(name, change.name) for name, value in _RESET_FROM.items())
    return not (reset or is_self_made(change.name) or (not armed and _CALIBRATED.fullmatch(change.name)))


def steers(name: str) -> bool:
    """Whether it is part of a control loop, so that a bad value can upset the vehicle."""
    return bool(_STEERING.fullmatch(name))


def is_armed(recording: Recording, time_s: float) -> bool:
    armed = recording.first("armed")
    return armed is None or bool(armed["armed"][: armed.time_s.searchsorted(time_s, "right")][-1:].any())


def timeline(recording: Recording) -> tuple[ParameterChange, ...]:
    """The changes that someone made, a watch among them."""
    own, kept = recording.own_changes, list[ParameterChange]()
    written: dict[str, ParameterChange] = {}
    for change in recording.parameter_changes:
        last = written.get(change.name)
        if last and change.time_s - last.time_s < CROSSING_S and {change.old, change.new} == {last.old, last.new}:
            continue
        if change in own:
            written[change.name] = change
        if change in own or is_deliberate(change, is_armed(recording, change.time_s)):
            kept.append(change)
    return tuple(kept)


def in_bursts(changes: Iterable[ParameterChange]) -> list[list[ParameterChange]]:
    bursts: list[list[ParameterChange]] = []
    for change in changes:
        if not bursts or change.time_s - bursts[-1][-1].time_s > BURST_S:
            bursts.append([])
        bursts[-1].append(change)
    return bursts


def size_of(old: float, new: float) -> float:
    """Of a change, from 0 to 1."""
    return abs(new - old) / (abs(new) + abs(old) + 1e-12) if math.isfinite(new - old) else 1.0


def autotuned_from_s(recording: Recording) -> float:
    """When the firmware began to tune itself; never, as a rule."""
    return min(
        [
            *(mode.time_s for mode in recording.modes if mode.text == AUTOTUNE_MODE),
            *(message.time_s for message in recording.messages if AUTOTUNE_TEXT.match(message.text)),
            *(change.time_s for change in recording.parameter_changes if change.name == AUTOTUNE_SWITCH),
        ],
        default=math.inf,
    )


def differences(old: Mapping[str, float], new: Mapping[str, float], even: Collection[str] = ()) -> list[Difference]:
    """By name, in the names and units of `new`. A parameter that a release only renamed or rescaled is none.

    What the autopilot sets by itself is left out, but for the canonical names in `even`.
    """
    names = {*old, *new}
    before, after = canonical(old, names), canonical(new, names)
    found = []
    for name in before | after:
        if name not in even and (
            is_self_made(name) or _CALIBRATED.fullmatch(name) or name.startswith(("SIM_", "SIH_"))
        ):
            continue
        if name not in before or name not in after or not same_value(before[name], after[name]):
            spelling = new if name in after else old
            sides = (native(name, side[name], spelling)[1] if name in side else None for side in (before, after))
            found.append(Difference(native(name, 0, spelling)[0], *sides))
    return sorted(found, key=lambda difference: difference.name)
