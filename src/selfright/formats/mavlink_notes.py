"""What a watch writes into its own tlog, so that a reader can take the watch's doing out of the readings."""

from typing import Any

from selfright.formats.mavlink_packets import dialect

MESSAGE = "DEBUG_VECT"
PLAYED_GPS = 1  # the receiver that the watch stands in for
PLAYED_GPS_NAME = "sr_own_gps"
CANCELLED = ("gyro", "accel", "compass", "baro")  # in rad/s, m/s2, gauss, and metres of height, 0, 0


def offset_name(sensor: str, instance: int) -> str:
    return f"sr_{sensor[:5]}{instance}"  # the field holds ten characters


def note(name: str, time_s: float, values: tuple[float, ...] = (0, 0, 0)) -> Any:
    return dialect().MAVLink_debug_vect_message(name.encode(), round(time_s * 1e6), *values)
