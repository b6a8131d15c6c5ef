"""The autopilot's tunable parameters, with ArduCopter's and ArduRover's names, units and defaults (as of 4.5)."""

from collections.abc import Mapping
from dataclasses import dataclass

from selfright.core.rotation import Array

PID_TERMS = ("P", "I", "D", "FF", "IMAX", "FLTT", "FLTE", "FLTD")  # the filters are in Hz, and 0 is off
_LOOPS = {
    "ATC_RAT_RLL": (0.135, 0.135, 0.0036, 0, 0.5, 20, 0, 20),  # rad/s to a share of full torque
    "ATC_RAT_PIT": (0.135, 0.135, 0.0036, 0, 0.5, 20, 0, 20),
    "ATC_RAT_YAW": (0.3, 0.02, 0, 0, 0.5, 20, 2.5, 20),  # P as ArduPilot's own simulated quad has it
    "PSC_VELXY": (2, 1, 0.25, 0, 1000, None, 5, 5),  # cm/s to cm/s2; None: the firmware has no such parameter
    "PSC_VELZ": (5, 0, 0, 0, 1000, None, 5, 5),
    "PSC_ACCZ": (0.5, 1, 0, 0, 800, 0, 20, 0),  # cm/s2 to thousandths of full throttle
}

_ROVER_LOOPS = {
    "ATC_STR_RAT": (0.2, 0.2, 0, 0.2, 1, 0, 10, 0),  # rad/s to steering
    "ATC_SPEED": (0.2, 0.2, 0, 0, 1, 0, 10, 0),  # m/s to throttle
}


def _terms(loops: Mapping[str, tuple[float | None, ...]]) -> dict[str, float]:
    pairs = ((loop, *pair) for loop, values in loops.items() for pair in zip(PID_TERMS, values, strict=True))
    return {f"{loop}_{term}": value for loop, term, value in pairs if value is not None}


_ROVER = _terms(_ROVER_LOOPS) | {
    "ATC_STR_ANG_P": 2,  # 1/s
    "ATC_STR_RAT_MAX": 120,  # degrees/s
    "ATC_TURN_MAX_G": 0.6,
    "ATC_ACCEL_MAX": 2,  # m/s2; twice the default, for a rover that keeps up with its route
    "CRUISE_SPEED": 2,  # m/s
    "CRUISE_THROTTLE": 50,  # per cent; each rover starts with its own, and its own ATC_STR_RAT_FF
    "WP_RADIUS": 2,  # m
    "FS_EKF_THRESH": 0.8,
}
_COPTER = _terms(_LOOPS) | {
    "ATC_ANG_RLL_P": 4.5,  # 1/s
    "ATC_ANG_PIT_P": 4.5,
    "ATC_ANG_YAW_P": 4.5,
    "ATC_ACCEL_R_MAX": 110000,  # centidegrees/s2; 0 is no limit
    "ATC_ACCEL_P_MAX": 110000,
    "ATC_ACCEL_Y_MAX": 27000,
    "ATC_INPUT_TC": 0.15,  # s
    "ATC_SLEW_YAW": 6000,  # centidegrees/s
    "ATC_THR_MIX_MAX": 0.5,
    "ANGLE_MAX": 3000,  # centidegrees
    "PSC_POSXY_P": 1,  # 1/s
    "PSC_POSZ_P": 1,
    "WPNAV_ACCEL": 250,  # cm/s2
    "WPNAV_ACCEL_Z": 100,
    "WPNAV_SPEED_DN": 150,  # cm/s
    "LAND_SPEED": 50,
    "LAND_ALT_LOW": 1000,  # cm
    "MOT_THST_HOVER": 0.35,  # each airframe starts with its own, as if learned on earlier flights
    "MOT_THST_EXPO": 0.65,
    "MOT_SPIN_ARM": 0.1,
    "MOT_SPIN_MIN": 0.15,
    "MOT_SPIN_MAX": 0.95,
    "MOT_YAW_HEADROOM": 200,  # thousandths of the output range
    "FS_EKF_THRESH": 0.8,  # 0 is no failsafe
}
OF_VEHICLE = {"copter": _COPTER, "rover": _ROVER}
DEFAULTS = _COPTER | _ROVER
INDEX = {name: index for index, name in enumerate(DEFAULTS)}


@dataclass(frozen=True)
class Parameters:
    """Reads by name from one array in the order of DEFAULTS, which is what the compiled step carries."""

    values: Array

    def __getitem__(self, name: str) -> Array:
        return self.values[..., INDEX[name]]

    def each(self, pattern: str, *parts: str) -> Array:
        """The values of `pattern` filled with each part in turn, as a vector."""
        return self.values.__array_namespace__().stack([self[pattern.format(part)] for part in parts], axis=-1)
