"""The parameters that the twin can judge, with the ranges and defaults of ArduPilot 4.5 and PX4 1.16."""

from collections.abc import Mapping

from selfright.vehicle.tuning.verdict import Range

_Rows = dict[str, tuple[float, float, float]]


def _each(pattern: str, parts: str, rows: _Rows) -> _Rows:
    return {pattern.format(part) + term: row for part in parts.split() for term, row in rows.items()}


# Filters are in Hz, and 0 turns one off.
_ARDUCOPTER: _Rows = {
    **_each("ATC_RAT_{}_", "RLL PIT", {"P": (0.01, 0.5, 0.135), "I": (0.01, 2, 0.135), "D": (0, 0.05, 0.0036)}),
    **_each("ATC_RAT_{}_", "RLL PIT", {"FLTT": (5, 100, 20), "FLTE": (0, 100, 0), "FLTD": (5, 100, 20)}),
    **_each("ATC_RAT_{}_", "YAW", {"P": (0.1, 2.5, 0.18), "I": (0.01, 1, 0.018), "D": (0, 0.02, 0)}),
    **_each("ATC_RAT_{}_", "YAW", {"FLTT": (1, 50, 20), "FLTE": (0, 20, 2.5), "FLTD": (5, 50, 20)}),
    **_each("ATC_RAT_{}_", "RLL PIT YAW", {"FF": (0, 0.5, 0), "IMAX": (0, 1, 0.5)}),
    **_each("ATC_ANG_{}_", "RLL PIT YAW", {"P": (3, 12, 4.5)}),
    **_each("ATC_ACCEL_{}_", "R P", {"MAX": (0, 180000, 110000)}),  # centidegrees/s2; 0 is no limit
    "ATC_ACCEL_Y_MAX": (0, 72000, 27000),
    **_each("ATC_RATE_{}_", "R P Y", {"MAX": (0, 1080, 0)}),  # degrees/s; 0 is no limit
    "ATC_SLEW_YAW": (500, 18000, 6000),
    "ATC_INPUT_TC": (0, 1, 0.15),
    "ATC_THR_MIX_MAX": (0.5, 0.9, 0.5),
    "ANGLE_MAX": (1000, 8000, 3000),
    "PSC_POSXY_P": (0.5, 2, 1),
    **_each("PSC_{}_", "VELXY", {"P": (0.1, 6, 2), "I": (0.02, 1, 1), "D": (0, 1, 0.5), "IMAX": (0, 4500, 1000)}),
    "PSC_POSZ_P": (1, 3, 1),
    **_each("PSC_{}_", "VELZ", {"P": (1, 8, 5), "I": (0.02, 1, 0), "D": (0, 1, 0)}),
    **_each("PSC_{}_", "VELXY VELZ", {"FLTE": (0, 100, 5), "FLTD": (0, 100, 5)}),
    **_each("PSC_{}_", "ACCZ", {"P": (0.2, 1.5, 0.5), "I": (0, 3, 1), "D": (0, 0.4, 0), "IMAX": (0, 1000, 800)}),
    **_each("PSC_{}_", "ACCZ", {"FLTT": (1, 50, 0), "FLTE": (1, 100, 20), "FLTD": (1, 100, 0)}),
    "WPNAV_SPEED": (20, 2000, 1000),
    "WPNAV_SPEED_UP": (10, 1000, 250),
    "WPNAV_SPEED_DN": (10, 500, 150),
    "WPNAV_ACCEL": (50, 500, 250),
    "MOT_THST_HOVER": (0.2, 0.8, 0.35),
    "MOT_YAW_HEADROOM": (0, 500, 200),
    "INS_GYRO_FILTER": (0, 256, 20),
    "INS_ACCEL_FILTER": (0, 256, 20),
}

_PX4: _Rows = {
    "MC_ROLLRATE_P": (0.01, 0.5, 0.15),
    "MC_PITCHRATE_P": (0.01, 0.6, 0.15),
    # PX4 gives I and FF no upper bound; these bound the search.
    **_each("MC_{}RATE_", "ROLL PITCH", {"I": (0, 2, 0.2), "D": (0, 0.01, 0.003), "MAX": (0, 1800, 220)}),
    **_each("MC_{}RATE_", "YAW", {"P": (0, 0.6, 0.2), "I": (0, 2, 0.1), "D": (0, 0.01, 0), "MAX": (0, 1800, 200)}),
    **_each("MC_{}RATE_", "ROLL PITCH YAW", {"K": (0.01, 5, 1), "FF": (0, 0.5, 0)}),
    **_each("MC_{}R_", "R P Y", {"INT_LIM": (0, 1, 0.3)}),
    **_each("MC_{}_", "ROLL PITCH", {"P": (0, 12, 6.5)}),
    "MC_YAW_P": (0, 5, 2.8),
    "MC_YAW_WEIGHT": (0, 1, 0.4),
    "MC_YAW_TQ_CUTOFF": (0, 10, 2),
    "MPC_XY_P": (0, 2, 0.95),
    **_each("MPC_{}_VEL_", "XY", {"P_ACC": (1.2, 5, 1.8), "I_ACC": (0, 60, 0.4), "D_ACC": (0.1, 2, 0.2)}),
    "MPC_Z_P": (0.1, 1.5, 1),
    **_each("MPC_{}_VEL_", "Z", {"P_ACC": (2, 15, 4), "I_ACC": (0.2, 3, 2), "D_ACC": (0, 2, 0)}),
    "MPC_TILTMAX_AIR": (20, 89, 45),
    "MPC_XY_CRUISE": (3, 20, 5),
    "MPC_XY_VEL_MAX": (0, 20, 12),
    "MPC_ACC_HOR": (2, 15, 3),
    "MPC_Z_VEL_MAX_UP": (0.5, 8, 3),
    "MPC_Z_VEL_MAX_DN": (0.5, 4, 1.5),
    "MPC_TKO_SPEED": (1, 5, 1.5),
    "MPC_YAWRAUTO_MAX": (5, 360, 45),
    "MPC_THR_HOVER": (0.1, 0.8, 0.5),
    "MPC_THR_MAX": (0, 1, 1),
    "MIS_YAW_ERR": (0, 90, 12),
    "IMU_GYRO_CUTOFF": (0, 1000, 40),
    "IMU_DGYRO_CUTOFF": (0, 1000, 30),
}

_ARDUROVER: _Rows = {
    **_each("ATC_{}_", "STR_RAT SPEED", {"I": (0, 2, 0.2), "D": (0, 0.4, 0), "IMAX": (0, 1, 1)}),
    **_each("ATC_{}_", "STR_RAT SPEED", {"FLTT": (0, 100, 0), "FLTE": (0, 100, 10), "FLTD": (0, 100, 0)}),
    **_each("ATC_{}_", "STR_RAT", {"P": (0, 2, 0.2), "FF": (0, 3, 0.2), "MAX": (0, 1000, 120)}),
    **_each("ATC_{}_", "SPEED", {"P": (0.01, 2, 0.2), "FF": (0, 0.5, 0)}),
    "ATC_STR_ANG_P": (1, 10, 2),
    "ATC_STR_ACC_MAX": (0, 1000, 120),
    "ATC_TURN_MAX_G": (0.1, 10, 0.6),
    "ATC_ACCEL_MAX": (0, 10, 1),
    "PSC_POS_P": (0.5, 2, 0.2),
    **_each("PSC_{}_", "VEL", {"P": (0.1, 6, 1), "I": (0, 1, 0), "D": (0, 1, 0)}),
    "CRUISE_SPEED": (0, 100, 2),
    "CRUISE_THROTTLE": (0, 100, 50),
    "WP_SPEED": (0, 100, 2),
}

_JUDGED = {
    kind: {name: Range(*map(float, row)) for name, row in rows.items()}
    for kind, rows in {
        ("ardupilot", "copter"): _ARDUCOPTER,
        ("px4", "copter"): _PX4,
        ("ardupilot", "rover"): _ARDUROVER,
    }.items()
}


def judged(autopilot: str, machine: str) -> Mapping[str, Range]:
    """Empty for a kind of vehicle that the twin cannot fly."""
    return _JUDGED.get((autopilot, machine), {})
