"""What the flight modes are called, as ground stations show them.

The tests hold these against pymavlink's tables, which take longer to import than a log takes to read.
"""

from selfright.formats.flight import vehicles

Names = dict[float, str]

# Mode::Number in each ArduPilot vehicle's mode.h, with the numbers that early versions used.
COPTER: Names = {
    **{0: "STABILIZE", 1: "ACRO", 2: "ALT_HOLD", 3: "AUTO", 4: "GUIDED", 5: "LOITER", 6: "RTL", 7: "CIRCLE"},
    **{8: "POSITION", 9: "LAND", 10: "OF_LOITER", 11: "DRIFT", 13: "SPORT", 14: "FLIP", 15: "AUTOTUNE", 16: "POSHOLD"},
    **{17: "BRAKE", 18: "THROW", 19: "AVOID_ADSB", 20: "GUIDED_NOGPS", 21: "SMART_RTL", 22: "FLOWHOLD", 23: "FOLLOW"},
    **{24: "ZIGZAG", 25: "SYSTEMID", 26: "AUTOROTATE", 27: "AUTO_RTL", 28: "TURTLE", 29: "RATE_ACRO"},
}
PLANE: Names = {
    **{0: "MANUAL", 1: "CIRCLE", 2: "STABILIZE", 3: "TRAINING", 4: "ACRO", 5: "FBWA", 6: "FBWB", 7: "CRUISE"},
    **{8: "AUTOTUNE", 10: "AUTO", 11: "RTL", 12: "LOITER", 13: "TAKEOFF", 14: "AVOID_ADSB", 15: "GUIDED"},
    **{16: "INITIALISING", 17: "QSTABILIZE", 18: "QHOVER", 19: "QLOITER", 20: "QLAND", 21: "QRTL", 22: "QAUTOTUNE"},
    **{23: "QACRO", 24: "THERMAL", 25: "LOITERALTQLAND", 26: "AUTOLAND"},
}
ROVER: Names = {
    **{0: "MANUAL", 1: "ACRO", 2: "LEARNING", 3: "STEERING", 4: "HOLD", 5: "LOITER", 6: "FOLLOW", 7: "SIMPLE"},
    **{8: "DOCK", 9: "CIRCLE", 10: "AUTO", 11: "RTL", 12: "SMART_RTL", 15: "GUIDED", 16: "INITIALISING"},
}
SUB: Names = {
    **{0: "STABILIZE", 1: "ACRO", 2: "ALT_HOLD", 3: "AUTO", 4: "GUIDED", 7: "CIRCLE", 9: "SURFACE", 16: "POSHOLD"},
    **{19: "MANUAL"},
}
BLIMP: Names = {0: "LAND", 1: "MANUAL", 2: "VELOCITY", 3: "LOITER", 4: "RTL", 5: "AUTO", 6: "HOLD"}
TRACKER: Names = {0: "MANUAL", 1: "STOP", 2: "SCAN", 4: "GUIDED", 10: "AUTO", 16: "INITIALISING"}
BY_MAV_TYPE: dict[float, Names] = {
    **dict.fromkeys((*vehicles.MOTOR_COUNTS, vehicles.HELICOPTER, vehicles.COAXIAL), COPTER),
    **dict.fromkeys((vehicles.FIXED_WING, *vehicles.VTOLS), PLANE),
    **dict.fromkeys((vehicles.GROUND_ROVER, vehicles.BOAT), ROVER),
    **{vehicles.SUBMARINE: SUB, vehicles.AIRSHIP: BLIMP, vehicles.ANTENNA_TRACKER: TRACKER},
}
# PX4's px4_custom_mode.h: the main modes, and the kinds of its automatic one.
PX4_MAIN = {1: "MANUAL", 2: "ALTCTL", 3: "POSCTL", 5: "ACRO", 6: "OFFBOARD", 7: "STABILIZED", 8: "RATTITUDE"}
PX4_MAIN |= {10: "TERMINATION"}
PX4_AUTO = 4
PX4_AUTOMATIC = {2: "TAKEOFF", 3: "LOITER", 4: "MISSION", 5: "RTL", 6: "LAND", 7: "RTGS", 8: "FOLLOWME"}
PX4_AUTOMATIC |= {1: "READY", 9: "PRECLAND", 10: "VTOL_TAKEOFF"} | {10 + n: f"EXTERNAL{n}" for n in range(1, 9)}
PX4_POSITION, PX4_POSITIONAL = 3, {1: "ORBIT", 2: "POSITION_SLOW"}
# VehicleStatus.msg's nav_state, under the names that the same modes have in telemetry.
NAV_STATES: Names = {
    **{0: "MANUAL", 1: "ALTCTL", 2: "POSCTL", 3: "MISSION", 4: "LOITER", 5: "RTL", 10: "ACRO", 12: "DESCEND"},
    **{13: "TERMINATION", 14: "OFFBOARD", 15: "STABILIZED", 16: "RATTITUDE", 17: "TAKEOFF", 18: "LAND"},
    **{19: "FOLLOWME", 20: "PRECLAND", 21: "ORBIT", 22: "VTOL_TAKEOFF"},
    **{22 + n: f"EXTERNAL{n}" for n in range(1, 9)},
}


def of_ardupilot(mav_type: int, number: float) -> str:
    return BY_MAV_TYPE.get(mav_type, {}).get(number, f"MODE {number:.0f}")


def of_nav_state(number: float) -> str:
    return NAV_STATES.get(number, f"MODE {number:.0f}")


def of_heartbeat(autopilot: str, mav_type: int, custom_mode: float) -> str:
    if autopilot != "px4":
        return of_ardupilot(mav_type if autopilot == "ardupilot" else 0, custom_mode)
    main, sub = int(custom_mode) >> 16 & 0xFF, int(custom_mode) >> 24
    if main == PX4_POSITION and sub in PX4_POSITIONAL:
        return PX4_POSITIONAL[sub]
    return (PX4_AUTOMATIC.get(sub) if main == PX4_AUTO else PX4_MAIN.get(main)) or f"MODE {main}.{sub}"
