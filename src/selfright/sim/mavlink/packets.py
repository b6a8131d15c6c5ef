"""MAVLink 2 packets in bulk, from pymavlink's message definitions: packing them one by one is several times slower."""

import struct
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from selfright.core.arrays import Array

SYSTEM = COMPONENT = 1  # an autopilot's usual address
_C_TYPES = {"float": "float32", "double": "float64"}


class Messages(NamedTuple):
    """Any number of one kind."""

    kind: Any  # pymavlink's class
    time_us: Array
    payloads: Array  # a structured array in wire order


@cache
def _layout(kind: Any) -> np.dtype:
    types = dict(zip(kind.fieldnames, kind.fieldtypes, strict=True))
    fields: list[tuple[Any, ...]] = []
    for name, length in zip(kind.ordered_fieldnames, kind.array_lengths, strict=True):
        if types[name] == "char":
            fields.append((name, f"S{length}"))
        else:
            fields.append(
                (name, _C_TYPES.get(types[name], types[name].removesuffix("_t")), (length,) if length else ())
            )
    return np.dtype(fields).newbyteorder("<")


@cache
def kind_of(name: str) -> Any:
    """pymavlink's class."""
    return getattr(mavlink, f"MAVLink_{name.lower()}_message")


def messages(name: str, time_us: Array, /, **fields: Any) -> Messages:
    """One message for each time. Fields left out are zero; integers are rounded and held within their range."""
    kind = kind_of(name)
    payloads = np.zeros(len(time_us), _layout(kind))
    for field, values in fields.items():
        column = payloads[field]
        if column.dtype.kind in "iu":
            limits = np.iinfo(column.dtype)
            values = np.clip(np.rint(np.asarray(values, float)), limits.min, limits.max)
        column[:] = values
    return Messages(kind, np.asarray(time_us, np.int64), payloads)


@cache
def _fields(name: str) -> tuple[Any, dict[str, Any], dict[str, tuple[int, int]]]:
    """The class, a value for each field that is left out, and the range of each integer."""
    layout = _layout(kind_of(name))
    blank = {field: np.zeros(1, layout)[field][0].tolist() for field in layout.names or ()}
    limits = {field: np.iinfo(layout[field]) for field in blank if layout[field].kind in "iu"}
    return kind_of(name), blank, {field: (each.min, each.max) for field, each in limits.items()}


def message(name: str, /, **fields: Any) -> Any:
    """One of pymavlink's messages from the autopilot, not yet packed. It is filled in as by `messages`."""
    kind, blank, limits = _fields(name)
    for field, value in fields.items():
        if field in limits:
            low, high = limits[field]
            fields[field] = round(value) if low <= value <= high else high if value > high else low
    made = kind(**blank | fields)
    header = made.get_header()
    header.srcSystem, header.srcComponent = SYSTEM, COMPONENT
    return made


def pack_tlog(batches: Iterable[Messages], boot_unix_us: int) -> bytes:
    """All messages in order of time, and of batch within one time, each after its big-endian Unix time."""
    rows = [
        (time_us, batch.kind, payload)
        for batch in batches
        for time_us, payload in zip(
            batch.time_us.tolist(), batch.payloads.view(f"V{batch.payloads.itemsize}").tolist(), strict=True
        )
    ]
    rows.sort(key=lambda row: row[0])
    log = bytearray()
    for sequence, (time_us, kind, payload) in enumerate(rows):
        payload = payload.rstrip(b"\0") or b"\0"
        packet = struct.pack("<BxxBBBHx", len(payload), sequence % 256, SYSTEM, COMPONENT, kind.id) + payload
        checksum = mavlink.x25crc(packet + bytes([kind.crc_extra])).crc
        log += struct.pack(">QB", boot_unix_us + time_us, mavlink.PROTOCOL_MARKER_V2) + packet
        log += struct.pack("<H", checksum)
    return bytes(log)
