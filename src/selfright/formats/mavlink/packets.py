"""MAVLink 1 and 2 packets in a buffer: their headers, checksums and fields, many at a time."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from selfright.formats.flight.records import Bytes, Indices, Mask, Records, Tables, gather, groups

MAGIC_1, MAGIC_2 = 0xFE, 0xFD
HEADER_1, HEADER_2, CHECKSUM, SIGNATURE = 6, 10, 2, 13  # bytes
PADDING = 300  # zero bytes that must follow the data: more than the longest packet


class Packets(NamedTuple):
    """One entry for each packet."""

    start: Indices
    payload: Indices  # where it begins
    length: Indices  # of the payload
    end: Indices
    sender: Indices  # system * 256 + component
    message: Indices

    def where(self, keep: Mask | Indices) -> "Packets":
        return Packets(*(column[keep] for column in self))


@cache
def dialect() -> Any:
    """ArduPilot's, with the message of a receiver's spoofing flag, which pymavlink still files as a draft."""
    from pymavlink.dialects.v20 import ardupilotmega, development

    integrity = development.MAVLink_gnss_integrity_message
    ardupilotmega.mavlink_map.setdefault(integrity.id, integrity)
    return ardupilotmega


def headers(data: Bytes, start: Indices) -> Packets:
    """Read a header at each of these offsets, where a magic byte stands."""
    header = gather(data, start, HEADER_2).T
    second = header[0] == MAGIC_2
    payload = start + np.where(second, HEADER_2, HEADER_1)
    length = header[1].astype(np.intp)
    end = payload + length + CHECKSUM + SIGNATURE * (second & (header[2] == 1))
    system, component = np.where(second, header[5:7], header[3:5]).astype(np.intp)
    low, middle, high = header[7:].astype(np.intp)
    message = np.where(second, low | middle << 8 | high << 16, header[5])
    return Packets(start, payload, length, end, system << 8 | component, message)


def is_defined(packets: Packets) -> Mask:
    return _definitions()[0].take(packets.message, mode="clip") >= 0


def intact(data: Bytes, packets: Packets) -> Packets:
    """The packets of a known type whose checksum is right."""
    seeds, longest = (column.take(packets.message, mode="clip") for column in _definitions())
    # Only MAVLink 2 lets a newer sender add fields.
    possible = (seeds >= 0) & ((data[packets.start] == MAGIC_2) | (packets.length <= longest))
    packets, seeds = packets.where(possible), seeds[possible]
    stop = packets.payload + packets.length
    words: NDArray[np.uint16] = np.ndarray((len(data) - 1,), "<u2", data, strides=(1,))
    by_byte, by_word = _crc_tables()
    right = np.zeros(len(stop), bool)
    for size, members in groups((stop - packets.start - 1).astype(np.uint16)).items():
        covered = gather(data, packets.start[members] + 1, size + 2 - size % 2)
        covered[:, size] = seeds[members]  # the checksum ends with a byte that stands for the message's layout
        crc: NDArray[Any] = np.full(len(members), 0xFFFF, np.uint16)
        for word in np.ascontiguousarray(covered.view("<u2").T[: (size + 1) // 2]):
            crc = by_word.take(crc ^ word)
        if size % 2 == 0:
            crc = by_byte.take((crc ^ covered[:, size]) & 0xFF) ^ crc >> 8
        right[members] = crc == words[stop[members]]
    return packets.where(right)


def decode(data: Bytes, packets: Packets, order: Indices, names: Iterable[str]) -> Tables:
    """One table for each of the named messages that occurs."""
    members_of = groups(packets.message.astype(np.uint16))
    tables = Tables()
    for name in names:
        message, dtype = layout(name)
        if (members := members_of.get(message)) is not None:
            payloads = gather(data, packets.payload[members], dtype.itemsize)
            payloads *= np.arange(dtype.itemsize) < packets.length[members, None]  # trailing zeros are not sent
            tables[name] = Records.untimed(payloads.view(dtype)[:, 0], order[members])
    return tables


@cache
def layout(name: str) -> tuple[int, np.dtype]:
    """A message's number, and its payload."""
    definition = next(each for each in dialect().mavlink_map.values() if each.msgname == name)
    codes = re.findall(r"(\d*)([A-Za-z])", definition.unpacker.format)
    fields = []
    for field, (count, code) in zip(definition.ordered_fieldnames, codes, strict=True):
        if code == "s" or not count:
            fields.append((field, f"S{count}" if code == "s" else f"<{code}"))
        else:
            fields += [(f"{field}[{i}]", f"<{code}") for i in range(int(count))]
    return definition.id, np.dtype(fields)


@cache
def _definitions() -> tuple[NDArray[np.int16], NDArray[np.int16]]:
    """By message number: the checksum's seed (-1 for an unknown message, as in the last entry) and the size."""
    known = dialect().mavlink_map
    seeds, sizes = np.full((2, max(known) + 2), -1, np.int16)
    seeds[list(known)] = [definition.crc_extra for definition in known.values()]
    sizes[list(known)] = [definition.unpacker.size for definition in known.values()]
    return seeds, sizes


@cache
def _crc_tables() -> tuple[NDArray[np.uint16], NDArray[np.uint16]]:
    """CRC-16/MCRF4XX, a byte and two bytes at a step."""
    # Starting from 0xFFFF, two 0xFF bytes clear the register, which leaves the effect of the third alone.
    by_byte = np.array([dialect().x25crc(bytes([0xFF, 0xFF, value])).crc for value in range(256)], np.uint16)
    by_word = np.arange(2**16).astype(np.uint16)
    for _ in range(2):
        by_word = by_byte[by_word & 0xFF] ^ by_word >> 8
    return by_byte, by_word
