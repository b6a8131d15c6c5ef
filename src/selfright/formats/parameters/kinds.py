"""Which autopilot and which kind of vehicle a set of parameters is of, by the names that it has."""

import re
from collections.abc import Mapping

from selfright.core.inputs.recording import Machine
from selfright.formats.flight import vehicles

_PX4 = re.compile(r"(MC|MPC|COM|EKF2|CAL|CBRK|SENS|FW|VT|RO|SDLOG)_.*|SYS_AUTOSTART|IMU_D?GYRO_CUTOFF|MIS_YAW_ERR")
# The first that fits counts: a helicopter, a submarine and a plane share many names with a multicopter.
_ARDUPILOT = {
    vehicles.FIXED_WING: re.compile(r"(TECS|PTCH2SRV|RLL2SRV|Q_A)_.*|Q_ENABLE"),
    vehicles.SUBMARINE: re.compile(r"JS_GAIN_.*|SURFACE_DEPTH"),
    vehicles.HELICOPTER: re.compile(r"H_(COL_MAX|RSC_MODE|SW_TYPE)"),
    vehicles.GROUND_ROVER: re.compile(
        r"(ATC_STR|ATC_SPEED|PSC_VEL|PSC_POS|CRUISE|STEER2SRV)_.*|WP_SPEED|ATC_(TURN_MAX_G|ACCEL_MAX)"
    ),
    vehicles.QUADROTOR: re.compile(r"(ATC|PSC|WPNAV|STB|RATE|MOT)_.*|WP_(SPD|ACC).*|ANGLE_MAX"),
}
_BALANCE_BOT = 3  # ArduRover's FRAME_CLASS
# Gains of controllers that were replaced in Copter 3.4 and Rover 3.2, and that convert by no one factor.
_RETIRED = re.compile(r"RATE_(RLL|PIT|YAW)_[PID]|STB_(RLL|PIT|YAW)_P|(STEER2SRV|SPEED2THR)_[PID]")


def kind_of(values: Mapping[str, float]) -> tuple[str, Machine] | None:
    """None if no name tells, as in a file about a battery."""
    for mav_type, pattern in _ARDUPILOT.items():
        if any(map(pattern.fullmatch, values)) and "SYS_AUTOSTART" not in values:
            balances = mav_type == vehicles.GROUND_ROVER and values.get("FRAME_CLASS") == _BALANCE_BOT
            return "ardupilot", "other" if balances else vehicles.ardupilot_machine(mav_type, dict(values))
    if any(map(_PX4.fullmatch, values)):
        return "px4", vehicles.machine_of(values.get("MAV_TYPE") or vehicles.QUADROTOR)
    return None


def retired_gain(values: Mapping[str, float]) -> str | None:
    """One that shows the values to be from a release whose controllers are gone."""
    return next(filter(_RETIRED.fullmatch, values), None)
