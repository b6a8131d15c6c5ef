"""Packets out of a stream of bytes, messages out of packets, and messages into packets.

pymavlink's parser skips the whole length of a false start, and the good packets in it. Its decoder would check each
header and checksum again, which takes most of its time. So only its message classes are used.
"""

import re
import struct
from functools import cache
from itertools import accumulate
from typing import Any, NamedTuple

from fastcrc.crc16 import mcrf4xx
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from selfright.formats.mavlink.packets import CHECKSUM, HEADER_1, HEADER_2, MAGIC_1, MAGIC_2, SIGNATURE, dialect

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
        data, packets, start, garbage = self._rest + data, [], 0, 0
        while start < len(data):
            try:
                packet = _packet_at(data, start)
            except (EOFError, struct.error):
                break
            if packet:
                packets.append(packet)
                start += len(packet.data)
            else:
                found = _START.search(data, start + 1)
                skipped = (found.start() if found else len(data)) - start
                start, garbage = start + skipped, garbage + skipped
        self._rest = data[start:]
        return packets, garbage


def _packet_at(data: bytes, start: int) -> Packet | None:
    if data[start] == MAGIC_2:
        _, length, signed, flags, sequence, system, component, number, high = _HEADER_2.unpack_from(data, start)
        stop, layout = start + HEADER_2 + length, _LAYOUTS.get(number)
        if signed > 1 or high or (flags and not layout):
            return None
    elif data[start] == MAGIC_1:
        _, length, sequence, system, component, number = _HEADER_1.unpack_from(data, start)
        stop, layout, signed = start + HEADER_1 + length, _LAYOUTS.get(number), 0
        if not layout or length > layout[1]:
            return None
    else:
        return None
    end = stop + CHECKSUM + SIGNATURE * signed
    if end + (not layout) > len(data):
        raise EOFError
    if layout:
        intact = mcrf4xx(data[start + 1 : stop] + layout[0]) == data[stop] | data[stop + 1] << 8
    else:  # another dialect's checksum cannot be checked, so it must end where the next begins
        intact = data[end] == MAGIC_2
    return Packet(data[start:end], (system, component), sequence, number, signed == 1) if intact else None


def decode(packet: Packet) -> Any:
    """None for a message of another dialect."""
    data, sender, sequence, number, _ = packet
    if number not in _LAYOUTS:
        return None
    kind, places = _fields(number)
    start, unpacker = HEADER_2 if data[0] == MAGIC_2 else HEADER_1, kind.unpacker
    values = unpacker.unpack_from(data[start : start + data[1]].ljust(unpacker.size, b"\0"))  # zeros are left unsent
    message = kind(*[values[place] for place in places])
    message.get_msgbuf().extend(data)
    header = message.get_header()
    (header.srcSystem, header.srcComponent), header.seq = sender, sequence
    return message


@cache
def _fields(number: int) -> tuple[Any, list[int | slice]]:
    """A message's class, and where each of its arguments lies among the values of the payload."""
    kind = mavlink.mavlink_map[number]
    ends = list(accumulate(kind.lengths))
    sent = [end - 1 if size == 1 else slice(end - size, end) for size, end in zip(kind.lengths, ends, strict=True)]
    return kind, [sent[order] for order in kind.orders]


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
    checksum = mcrf4xx(header[1:] + payload + _LAYOUTS[number][0])
    return header + payload + checksum.to_bytes(CHECKSUM, "little")


def without_signature(packet: bytes) -> bytes:
    """As if it had been sent unsigned."""
    if packet[0] != MAGIC_2 or not packet[2]:
        return packet
    stop = HEADER_2 + packet[1]
    signed, plain = packet[:stop], packet[:2] + b"\0" + packet[3:stop]
    # A CRC is linear, so the flag changes it alike whatever the last byte covered, which another dialect keeps from us.
    change = mcrf4xx(signed[1:] + b"\0") ^ mcrf4xx(plain[1:] + b"\0")
    checksum = int.from_bytes(packet[stop : stop + CHECKSUM], "little") ^ change
    return plain + checksum.to_bytes(CHECKSUM, "little")


@cache
def _first_lengths() -> dict[int, int]:
    """MAVLink 1 has no extension fields, though pymavlink's `force_mavlink1` sends them."""
    from pymavlink.dialects.v10 import ardupilotmega

    return {number: kind.unpacker.size for number, kind in ardupilotmega.mavlink_map.items() if number < 256}
