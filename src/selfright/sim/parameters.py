"""The autopilots' tunable parameters, with the names, units and defaults of ArduPilot 4.5 and PX4 1.16."""

from collections.abc import Mapping
from dataclasses import dataclass

from selfright.core.arrays import Array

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
    "WPNAV_SPEED": 500,  # cm/s; each flight starts with its mission's
    "WPNAV_SPEED_UP": 250,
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
_PX4_RATE_LOOPS = {  # rad/s to a share of full torque, and the fastest rate in degrees/s
    "ROLL": (1, 0.15, 0.2, 0.003, 0, 220),
    "PITCH": (1, 0.15, 0.2, 0.003, 0, 220),
    "YAW": (1, 0.2, 0.1, 0, 0, 200),
}
PX4 = {
    f"MC_{axis}RATE_{term}": value
    for axis, values in _PX4_RATE_LOOPS.items()
    for term, value in zip(("K", "P", "I", "D", "FF", "MAX"), values, strict=True)
} | {
    "MC_RR_INT_LIM": 0.3,
    "MC_PR_INT_LIM": 0.3,
    "MC_YR_INT_LIM": 0.3,
    "MC_YAW_TQ_CUTOFF": 2,  # Hz
    "IMU_DGYRO_CUTOFF": 30,
    "MC_ROLL_P": 6.5,  # 1/s
    "MC_PITCH_P": 6.5,
    "MC_YAW_P": 2.8,
    "MC_YAW_WEIGHT": 0.4,
    "MPC_XY_P": 0.95,  # 1/s
    "MPC_Z_P": 1,
    "MPC_XY_VEL_P_ACC": 1.8,  # m/s to m/s2
    "MPC_XY_VEL_I_ACC": 0.4,
    "MPC_XY_VEL_D_ACC": 0.2,
    "MPC_Z_VEL_P_ACC": 4,
    "MPC_Z_VEL_I_ACC": 2,
    "MPC_Z_VEL_D_ACC": 0,
    "MPC_VELD_LP": 5,  # Hz
    "MPC_TILTMAX_AIR": 45,  # degrees
    "MPC_THR_HOVER": 0.5,  # each airframe starts with its own
    "MPC_THR_MIN": 0.12,
    "MPC_THR_MAX": 1,
    "MPC_THR_XY_MARG": 0.3,
    "MPC_XY_CRUISE": 5,  # m/s; each flight starts with its mission's
    "MPC_XY_VEL_MAX": 12,
    "MPC_Z_VEL_MAX_UP": 3,
    "MPC_Z_VEL_MAX_DN": 1.5,
    "MPC_Z_V_AUTO_UP": 3,
    "MPC_Z_V_AUTO_DN": 1.5,
    "MPC_TKO_SPEED": 1.5,
    "MPC_LAND_SPEED": 0.7,
    "MPC_LAND_ALT1": 10,  # m
    "MPC_LAND_ALT2": 5,
    "MPC_ACC_HOR": 3,  # m/s2
    "MPC_ACC_DOWN_MAX": 3,
    "MPC_YAWRAUTO_MAX": 45,  # degrees/s
    "MIS_YAW_ERR": 12,  # degrees
}
PX4_OUTPUT_RANGE = (0.1, 0.95)  # the motors' speeds at PX4's least and greatest output
AUTOPILOTS = ("ardupilot", "px4")
OF_VEHICLE = {"copter": _COPTER, "rover": _ROVER}  # under ArduPilot
DEFAULTS = _COPTER | _ROVER | PX4
INDEX = {name: index for index, name in enumerate(DEFAULTS)}


def own_defaults(vehicle: str, autopilot: str) -> Mapping[str, float]:
    """The parameters that this vehicle has."""
    return PX4 if autopilot == "px4" else OF_VEHICLE[vehicle]


@dataclass(frozen=True)
class Parameters:
    """Reads by name from one array in the order of DEFAULTS, which is what the compiled step carries."""

    values: Array

    def __getitem__(self, name: str) -> Array:
        return self.values[..., INDEX[name]]

    def each(self, pattern: str, *parts: str) -> Array:
        """The values of `pattern` filled with each part in turn, as a vector."""
        return self.values.__array_namespace__().stack([self[pattern.format(part)] for part in parts], axis=-1)
