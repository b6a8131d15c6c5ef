"""One spelling for a parameter across releases: ArduPilot 4.5's names and units, and PX4's since 1.11.

A release is told by the names that exist, never by its version number: development builds have some of the renames.
"""

from collections.abc import Collection, Mapping

_PID = ("P", "I", "D", "FF", "IMAX", "FLTE", "FLTD")
_FULL_PID = (*_PID, "FLTT", "SMAX", "PDMX", "D_FF", "NEF", "NTF")

# Canonical name -> its other name, for each number of canonical units in one of the other's.
_RENAMED: dict[float, dict[str, str]] = {
    1: {
        # Copter 4.7
        **{f"PSC_ACCZ_{term}": f"PSC_D_ACC_{term}" for term in _FULL_PID},
        **{f"PSC_VELZ_{term}": f"PSC_D_VEL_{term}" for term in _PID},
        **{f"PSC_VELXY_{term}": f"PSC_NE_VEL_{term}" for term in _PID},
        **{f"WPNAV_{rest}": f"WP_{rest}" for rest in ("JERK", "RFND_USE", "TER_MARGIN")},
        "PSC_POSZ_P": "PSC_D_POS_P",
        "PSC_POSXY_P": "PSC_NE_POS_P",
        "PSC_JERK_Z": "PSC_JERK_D",
        "PSC_JERK_XY": "PSC_JERK_NE",
        "PHLD_BRAKE_RATE": "PHLD_BRK_RATE",
        "SYSID_THISMAV": "MAV_SYSID",
        "SYSID_MYGCS": "MAV_GCS_SYSID",
        "EK3_MAX_FLOW": "EK3_FLOW_MAX",
        "TELEM_DELAY": "MAV_TELEM_DELAY",
        # ArduPilot 4.6
        **{f"GPS_{rest}": f"GPS1_{rest}" for rest in ("TYPE", "GNSS_MODE", "RATE_MS", "DELAY_MS", "COM_PORT")},
        **{f"GPS_{rest}2": f"GPS2_{rest}" for rest in ("TYPE", "GNSS_MODE", "RATE_MS", "DELAY_MS", "COM_PORT")},
        **{f"GPS_POS{number}_{axis}": f"GPS{number}_POS_{axis}" for number in "12" for axis in "XYZ"},
        # Before Copter 4.0, a rate loop had one filter.
        "ATC_RAT_RLL_FLTD": "ATC_RAT_RLL_FILT",
        "ATC_RAT_PIT_FLTD": "ATC_RAT_PIT_FILT",
        "ATC_RAT_YAW_FLTE": "ATC_RAT_YAW_FILT",
    },
    10: {f"PSC_ACCZ_{term}": f"PSC_D_ACC_{term}" for term in "PID"},
    # Before PX4 1.11, the velocity gains gave thrust, not acceleration.
    20: {f"MPC_{axes}_VEL_{term}_ACC": f"MPC_{axes}_VEL_{term}" for axes in ("XY", "Z") for term in "PID"},
    100: {
        **{f"ATC_ACCEL_{axis}_MAX": f"ATC_ACC_{axis}_MAX" for axis in "RPY"},
        **{f"RNGFND{each}_{end}_CM": f"RNGFND{each}_{end}" for each in "123456789A" for end in ("MIN", "MAX")},
        **{f"RNGFND{each}_GNDCLEAR": f"RNGFND{each}_GNDCLR" for each in "123456789A"},
        "ANGLE_MAX": "ATC_ANGLE_MAX",
        "ATC_SLEW_YAW": "ATC_RATE_WPY_MAX",
        "AVOID_ANGLE_MAX": "AVOID_ANG_MAX",
        "CIRCLE_RADIUS": "CIRCLE_RADIUS_M",
        "LAND_ALT_LOW": "LAND_ALT_LOW_M",
        "LAND_SPEED": "LAND_SPD_MS",
        "LAND_SPEED_HIGH": "LAND_SPD_HIGH_MS",
        "LOIT_ACC_MAX": "LOIT_ACC_MAX_M",
        "LOIT_BRK_ACCEL": "LOIT_BRK_ACC_M",
        "LOIT_BRK_JERK": "LOIT_BRK_JRK_M",
        "LOIT_SPEED": "LOIT_SPEED_MS",
        "PHLD_BRAKE_ANGLE": "PHLD_BRK_ANGLE",
        "PILOT_ACCEL_Z": "PILOT_ACC_Z",
        "PILOT_SPEED_DN": "PILOT_SPD_DN",
        "PILOT_SPEED_UP": "PILOT_SPD_UP",
        "PILOT_TKOFF_ALT": "PILOT_TKO_ALT_M",
        "PSC_VELXY_IMAX": "PSC_NE_VEL_IMAX",
        "PSC_VELZ_IMAX": "PSC_D_VEL_IMAX",
        "RTL_ALT": "RTL_ALT_M",
        "RTL_ALT_FINAL": "RTL_ALT_FINAL_M",
        "RTL_CLIMB_MIN": "RTL_CLIMB_MIN_M",
        "RTL_SPEED": "RTL_SPEED_MS",
        "WPNAV_ACCEL": "WP_ACC",
        "WPNAV_ACCEL_C": "WP_ACC_CNR",
        "WPNAV_ACCEL_Z": "WP_ACC_Z",
        "WPNAV_RADIUS": "WP_RADIUS_M",
        "WPNAV_SPEED": "WP_SPD",
        "WPNAV_SPEED_DN": "WP_SPD_DN",
        "WPNAV_SPEED_UP": "WP_SPD_UP",
    },
    1000: {"PSC_ACCZ_IMAX": "PSC_D_ACC_IMAX"},
}
# A name that stands under two factors has the later one.
_OTHER = {name: (other, factor) for factor, names in _RENAMED.items() for name, other in names.items()}
_CANONICAL = {other: (name, factor) for name, (other, factor) in _OTHER.items()}
# Copter 4.7.1 renamed these once more.
_THIRD = {"PSC_JERK_XY": "PSC_NE_JERK", "PSC_JERK_Z": "PSC_D_JERK"}
_CANONICAL |= {third: (name, 1) for name, third in _THIRD.items()}
_COPTER_47 = frozenset(other for other in _CANONICAL if other.startswith(("PSC_", "WP_", "ATC_ACC_", "ATC_ANGLE")))
_ALSO_A_ROVERS = "WP_JERK"


def canonical(values: Mapping[str, float], among: Collection[str] = ()) -> dict[str, float]:
    """`among` is the vehicle's other names, where `values` holds only a few."""
    return dict(canonical_one(name, value, among or values) for name, value in values.items())


def canonical_one(name: str, value: float, vehicles_names: Collection[str]) -> tuple[str, float]:
    if name not in _CANONICAL or (name == _ALSO_A_ROVERS and not is_copter_47(vehicles_names)):
        return name, value
    known, factor = _CANONICAL[name]
    return known, _scaled(value, factor)


def native(name: str, value: float, vehicles_names: Collection[str]) -> tuple[str, float]:
    """A canonical name and value as this vehicle has them. One that it does not list follows its other names."""
    if name not in _OTHER or name in vehicles_names:
        return name, value
    if name in _THIRD and _THIRD[name] in vehicles_names:
        return _THIRD[name], value
    other, factor = _OTHER[name]
    if other in vehicles_names or (other in _COPTER_47 and is_copter_47(vehicles_names)):
        return other, _scaled(value, 1 / factor)
    return name, value


def spellings(name: str) -> tuple[str, ...]:
    """Every name that a canonical one goes by."""
    return name, *_OTHER.get(name, ())[:1], *([_THIRD[name]] if name in _THIRD else [])


def same_value(one: float, other: float) -> bool:
    """Whether they differ by no more than a float32, or a ground station's six decimals, would make them."""
    both_nan = one != one and other != other
    return both_nan or one == other or abs(one - other) <= min(max(1e-6, 2e-6 * abs(one)), 0.5)


def is_copter_47(names: Collection[str]) -> bool:
    return any(name in names for name in _COPTER_47 - {_ALSO_A_ROVERS})


def _scaled(value: float, factor: float) -> float:
    return value if factor == 1 else float(f"{value * factor:.7g}")  # the digits of a float32
