"""A parameter's value in the four bytes that carry it: PX4 puts an integer's own bytes there, ArduPilot a float's."""

import math
import struct
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from selfright.formats.mavlink.packets import HEADER_1, HEADER_2, MAGIC_2
from selfright.formats.mavlink.recording import INTEGER_TYPES

FLOAT = struct.Struct("<f")


class _Write(mavlink.MAVLink_param_set_message):
    """Some integers look like a signalling NaN, which a trip through a Python float would change."""

    def __init__(self, target: tuple[int, int], name: str, raw: bytes, kind: int) -> None:
        super().__init__(*target, name.encode(), FLOAT.unpack(raw)[0], kind)
        self._raw = raw

    def pack(self, mav: Any, force_mavlink1: bool = False) -> bytes:
        fields = self.target_system, self.target_component, self.param_id.encode(), self.param_type
        return self._pack(mav, self.crc_extra, self._raw + self.unpacker.pack(0, *fields)[FLOAT.size :], force_mavlink1)


def value_in(message: Any, bytewise: bool) -> float:
    if not bytewise or message.param_type not in INTEGER_TYPES:
        return message.param_value
    packet = message.get_msgbuf() or message.pack(mavlink.MAVLink(None))
    payload = HEADER_2 if packet[0] == MAGIC_2 else HEADER_1
    return float(np.frombuffer(packet, INTEGER_TYPES[message.param_type], 1, payload)[0])


def nearest(value: float, kind: int, bytewise: bool) -> float:
    """The value as a parameter of this MAV_PARAM_TYPE would hold it, or NaN if it cannot be sent there."""
    if not abs(value) <= float(np.finfo(np.float32).max):
        return math.nan
    if kind not in INTEGER_TYPES:
        return float(np.float32(value))
    whole, limits = round(value), np.iinfo(INTEGER_TYPES[kind])
    travels = bytewise or int(np.float32(whole)) == whole
    return float(whole) if travels and limits.min <= whole <= limits.max else math.nan


def write_message(target: tuple[int, int], name: str, value: float, kind: int, bytewise: bool) -> Any:
    if bytewise and kind in INTEGER_TYPES:
        return _Write(target, name, np.array(round(value), INTEGER_TYPES[kind]).tobytes().ljust(4, b"\0"), kind)
    return _Write(target, name, FLOAT.pack(value), kind)
