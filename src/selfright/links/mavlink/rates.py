"""Which messages the guard asks for, and how often."""

from pymavlink.dialects.v20 import ardupilotmega as mavlink

LINK_SHARE = 0.55  # of a slow link; the rest is for parameters, the ground station, and a radio's other direction
PX4_SHARE = 0.5  # by default it allows itself no more, and slows all streams alike to fit
FRAME_BYTES = 12
SLOW_LOOP_HZ = 25.0  # ArduPilot refuses over 80% of its loop's rate, which is 50 Hz on all but copters

# Hz on a fast link, and the fewest that are of use. The first ones carry the clock, so they are asked for first.
_BOTH = {
    "ATTITUDE": (50, 10),
    "SERVO_OUTPUT_RAW": (50, 10),
    "GPS_RAW_INT": (10, 5),
    "GLOBAL_POSITION_INT": (10, 2),
    "HEARTBEAT": (10, 2),
    "LOCAL_POSITION_NED": (10, 1),
    "GPS2_RAW": (5, 1),
    "POSITION_TARGET_GLOBAL_INT": (5, 1),
    "SYS_STATUS": (5, 1),
    "EXTENDED_SYS_STATE": (2, 1),
    "SYSTEM_TIME": (1, 0.5),
    "BATTERY_STATUS": (1, 0.5),
}
_ARDUPILOT = {
    "RAW_IMU": (50, 10),
    **_BOTH,
    "SCALED_PRESSURE": (10, 4),
    "SCALED_IMU2": (25, 1),
    "SCALED_IMU3": (25, 1),
    "ATTITUDE_TARGET": (25, 2),
    "SCALED_PRESSURE2": (5, 1),
    "SCALED_PRESSURE3": (5, 1),
    "NAV_CONTROLLER_OUTPUT": (5, 1),
    "VFR_HUD": (5, 1),
}
_PX4 = {
    "HIGHRES_IMU": (50, 5),  # for the calibrated compass and the barometer
    "SCALED_IMU": (50, 10),  # the gyro before the estimator has taken part of a fault for its bias
    **_BOTH,
    "SCALED_IMU2": (25, 1),
    "SCALED_IMU3": (25, 1),
    "ATTITUDE_TARGET": (50, 2),
    "POSITION_TARGET_LOCAL_NED": (10, 1),
    "SCALED_PRESSURE": (5, 1),
    "ESTIMATOR_STATUS": (5, 2),  # which shows whether our odometry is fused
}
# The heaviest streams of PX4's onboard mode that the guard does not need, and what is left of them on a link too slow.
PX4_OTHERS = (
    *("ODOMETRY", "ATTITUDE_QUATERNION", "RC_CHANNELS", "ALTITUDE", "ESC_INFO", "ESC_STATUS", "WIND_COV", "VFR_HUD"),
    *("NAV_CONTROLLER_OUTPUT", "DISTANCE_SENSOR", "OBSTACLE_DISTANCE", "OPTICAL_FLOW_RAD", "MOUNT_ORIENTATION"),
)
OTHERS_HZ = 0.2
# Firmware from before SET_MESSAGE_INTERVAL sends messages in groups. Each group goes at the rate of the one named.
GROUPS = {
    "RAW_IMU": mavlink.MAV_DATA_STREAM_RAW_SENSORS,
    "GPS_RAW_INT": mavlink.MAV_DATA_STREAM_EXTENDED_STATUS,
    "SERVO_OUTPUT_RAW": mavlink.MAV_DATA_STREAM_RC_CHANNELS,
    "GLOBAL_POSITION_INT": mavlink.MAV_DATA_STREAM_POSITION,
    "ATTITUDE": mavlink.MAV_DATA_STREAM_EXTRA1,
    "VFR_HUD": mavlink.MAV_DATA_STREAM_EXTRA2,
    "SYSTEM_TIME": mavlink.MAV_DATA_STREAM_EXTRA3,
}


def number(name: str) -> int:
    return getattr(mavlink, f"MAVLINK_MSG_ID_{name}")


def plan(autopilot: str, copter: bool, bytes_ps: float) -> dict[str, float]:
    """The rates in Hz that fit a link of this capacity."""
    table = _PX4 if autopilot == "px4" else _ARDUPILOT
    top_hz = float("inf") if copter or autopilot == "px4" else SLOW_LOOP_HZ
    full = {name: min(hz, top_hz) for name, (hz, _) in table.items() if copter or name != "ATTITUDE_TARGET"}
    lean = {name: float(table[name][1]) for name in full}
    room, least = (PX4_SHARE if autopilot == "px4" else LINK_SHARE) * bytes_ps, load(lean)
    if room < least:
        return {name: hz * room / least for name, hz in lean.items()}
    share = min((room - least) / (load(full) - least), 1)
    return {name: hz + share * (full[name] - hz) for name, hz in lean.items()}


def load(rates_hz: dict[str, float]) -> float:
    """Bytes a second, at most."""
    return sum(hz * (mavlink.mavlink_map[number(name)].unpacker.size + FRAME_BYTES) for name, hz in rates_hz.items())
