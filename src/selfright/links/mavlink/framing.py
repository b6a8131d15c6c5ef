"""Packets out of a stream of bytes, and messages into packets.

pymavlink's parser skips the whole length of a false start, and the good packets in it, so only its decoder is used.
"""

import re
import struct
from functools import cache
from typing import Any, NamedTuple

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from selfright.formats.mavlink_packets import CHECKSUM, HEADER_1, HEADER_2, MAGIC_1, MAGIC_2, SIGNATURE, dialect

_START = re.compile(b"[%c%c]" % (MAGIC_1, MAGIC_2))
_HEADER_1, _HEADER_2 = struct.Struct("<6B"), struct.Struct("<7BHB")
_LAYOUTS = {number: (bytes([kind.crc_extra]), kind.unpacker.size) for number, kind in dialect().mavlink_map.items()}
_CODEC = mavlink.MAVLink(None)

Sender = tuple[int, int]  # system and component


class Packet(NamedTuple):
    data: bytes
    sender: Sender
    sequence: int
    number: int  # of the message
    signed: bool


class Framer:
    def __init__(self) -> None:
        self._rest = b""

    def split(self, data: bytes) -> tuple[list[Packet], int]:
        """The packets that these bytes complete, and how many bytes were garbage."""
        data, packets, start, used = self._rest + data, [], 0, 0
        while found := _START.search(data, start):
            start = found.start()
            try:
                packet = _packet_at(data, start)
            except (EOFError, struct.error):
                break
            if packet:
                packets.append(packet)
                used += len(packet.data)
            start += len(packet.data) if packet else 1
        self._rest = data[start:] if found else b""
        return packets, len(data) - used - len(self._rest)


def _packet_at(data: bytes, start: int) -> Packet | None:
    if data[start] == MAGIC_2:
        _, length, signed, flags, sequence, system, component, number, high = _HEADER_2.unpack_from(data, start)
        stop, layout = start + HEADER_2 + length, _LAYOUTS.get(number)
        if signed > 1 or high or (flags and not layout):
            return None
    else:
        _, length, sequence, system, component, number = _HEADER_1.unpack_from(data, start)
        stop, layout, signed = start + HEADER_1 + length, _LAYOUTS.get(number), 0
        if not layout or length > layout[1]:
            return None
    end = stop + CHECKSUM + SIGNATURE * signed
    if end + (not layout) > len(data):
        raise EOFError
    if layout:
        intact = mavlink.x25crc(data[start + 1 : stop] + layout[0]).crc == data[stop] | data[stop + 1] << 8
    else:  # another dialect's checksum cannot be checked, so it must end where the next begins
        intact = data[end] == MAGIC_2
    return Packet(data[start:end], (system, component), sequence, number, signed == 1) if intact else None


def decode(packet: Packet) -> Any:
    """None for a message of another dialect."""
    try:
        return _CODEC.decode(bytearray(packet.data)) if packet.number in _LAYOUTS else None
    except mavlink.MAVError:
        return None


def encode(message: Any, sender: Sender, sequence: int, version: int = 2, signed: bool = False) -> bytes | None:
    """The packet, less its signature. None if MAVLink 1 has no such message."""
    message.pack(_CODEC)
    payload, number = message.get_payload(), message.get_msgId()
    if version == 2:
        header = _HEADER_2.pack(MAGIC_2, len(payload), signed, 0, sequence, *sender, number, 0)
    elif length := _first_lengths().get(number):
        payload = payload.ljust(length, b"\0")[:length]
        header = _HEADER_1.pack(MAGIC_1, length, sequence, *sender, number)
    else:
        return None
    checksum = mavlink.x25crc(header[1:] + payload + _LAYOUTS[number][0]).crc
    return header + payload + checksum.to_bytes(CHECKSUM, "little")


@cache
def _first_lengths() -> dict[int, int]:
    """MAVLink 1 has no extension fields, though pymavlink's `force_mavlink1` sends them."""
    from pymavlink.dialects.v10 import ardupilotmega

    return {number: kind.unpacker.size for number, kind in ardupilotmega.mavlink_map.items() if number < 256}
