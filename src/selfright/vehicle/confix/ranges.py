"""The parameters that ConFix knows: the paper's tables I and II, with their ranges."""

from collections.abc import Mapping

import numpy as np

from selfright.core.arrays import Array

RANGES: Mapping[str, Mapping[str, tuple[float, float]]] = {
    "ardupilot": {
        "PSC_VELXY_P": (0.1, 6),
        "PSC_VELXY_I": (0.02, 1),
        "PSC_VELXY_D": (0, 1),
        "PSC_ACCZ_P": (0.2, 1.5),
        "PSC_ACCZ_I": (0, 3),
        "ATC_ANG_RLL_P": (3, 12),
        "ATC_RAT_RLL_P": (0.01, 0.5),
        "ATC_RAT_RLL_I": (0.01, 2),  # the table names ATC_RAT_PIT_I twice, and this one not at all
        "ATC_RAT_RLL_D": (0, 0.05),
        "ATC_ANG_PIT_P": (3, 12),  # as in the text and the firmware; the table starts at 0
        "ATC_RAT_PIT_P": (0.01, 0.5),
        "ATC_RAT_PIT_I": (0.01, 2),
        "ATC_RAT_PIT_D": (0, 0.05),
        "ATC_ANG_YAW_P": (3, 12),
        "ATC_RAT_YAW_P": (0.1, 2.5),
        "ATC_RAT_YAW_I": (0.01, 1),
        "ATC_RAT_YAW_D": (0, 0.02),
        "WPNAV_SPEED": (20, 2000),
        "WPNAV_ACCEL": (50, 500),
        "ANGLE_MAX": (1000, 8000),
    },
    "px4": {
        "MC_ROLL_P": (0, 12),
        "MC_PITCH_P": (0, 12),
        "MC_YAW_P": (0, 5),
        "MC_YAW_WEIGHT": (0, 1),
        "MPC_XY_P": (0, 2),
        "MPC_Z_P": (0, 1.5),
        "MC_PITCHRATE_P": (0.01, 0.6),
        "MC_ROLLRATE_P": (0.01, 0.5),
        "MC_YAWRATE_P": (0, 0.6),
        "MPC_TILTMAX_AIR": (20, 89),
        "MIS_YAW_ERR": (0, 90),
        "MPC_Z_VEL_MAX_DN": (0.5, 4),
        "MPC_Z_VEL_MAX_UP": (0.5, 8),
        "MPC_TKO_SPEED": (1, 5),
    },
}
MOST = max(map(len, RANGES.values()))


def bounds(autopilot: str) -> tuple[Array, Array]:
    low, high = np.array(list(RANGES[autopilot].values()), np.float32).T
    return low, high


def as_shares(autopilot: str, values: Mapping[str, float]) -> Array:
    """A configuration as the predictor takes it: (MOST,) shares of each range, and the middle for what is unknown."""
    low, high = bounds(autopilot)
    shares = (np.array([values.get(name, np.nan) for name in RANGES[autopilot]]) - low) / (high - low)
    shares = np.nan_to_num(shares.clip(-1, 2), nan=0.5)
    return np.pad(shares, (0, MOST - len(shares))).astype(np.float32)
