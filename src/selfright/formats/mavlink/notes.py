"""What a watch writes into its own tlog, so that a reader can take the watch's doing out of the readings."""

from typing import Any

import numpy as np

from selfright.core.inputs.recording import Floats
from selfright.formats.flight.records import Indices, Records
from selfright.formats.mavlink.packets import dialect

MESSAGE = "DEBUG_VECT"
PLAYED_GPS = 1  # the receiver that the watch stands in for
PLAYED_GPS_NAME = "sr_own_gps"
AUTHOR = 191  # MAV_COMP_ID_ONBOARD_COMPUTER, as which `watch` sends


def offset_name(sensor: str, instance: int) -> str:
    return f"sr_{sensor[:5]}{instance}"  # the field holds ten characters


def note(name: str, time_s: float, values: tuple[float, ...] = (0, 0, 0)) -> Any:
    return dialect().MAVLink_debug_vect_message(name.encode(), round(time_s * 1e6), *values)


def named(notes: Records, name: str) -> Records:
    return notes.where(notes.rows["name"] == name.encode()) if len(notes) else notes


def offsets(notes: Records, sensor: str, instance: int, order: Indices) -> Floats:
    """What the vehicle took off each of these readings on our word: rad/s, m/s2, gauss, or metres of height, 0, 0."""
    own = named(notes, offset_name(sensor, instance))
    return np.vstack([np.zeros(3), own.stack("x", "y", "z")])[np.searchsorted(own.order, order)]
