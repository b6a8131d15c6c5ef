"""Finds the packets that a second link repeats late, as when a router joins a radio and a modem."""

import math
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from selfright.core.inputs.recording import Floats
from selfright.formats.flight.clock import DISORDER_S
from selfright.formats.flight.records import Bytes, Mask, gather
from selfright.formats.mavlink import notes, signals
from selfright.formats.mavlink.packets import HEADER_1, HEADER_2, MAGIC_2, Packets, layout

HARMLESS_S = 0.1  # a packet that is no later is put in its place by the readers, and overtakes no heartbeat
QUIET_S = 2.5  # by the receiver's clock: two packets of the slowest stream, and less than a reboot takes
LONGEST_LAG_S = 600.0  # far less than the 71 minutes after which a stamp may wrap
MIN_IN_A_FILE = 5  # steps back of its fastest clock, below which a file is not searched
_STAMPS = {"time_boot_ms": 1e-3, "time_usec": 1e-6}
_INSTANCES, _NOWHERE = ("port", "id"), 255  # fields, and the place of none: past every payload


@dataclass(slots=True)
class _Stream:
    """One kind of message, of one instance."""

    stamp_s: float
    heard_s: float
    leap_s: float = math.nan  # a stamp far from the last, which is a stray unless the next one agrees
    late_stamp_s: float = math.nan
    late_s: float = -math.inf  # when that was heard
    doubled: bool = False  # timely and late packets come in turn


class LateCopies:
    """A packet is late if its stream has already gone past its stamp. A reboot differs in that the old stream ends.

    A packet with no stamp belongs to the link whose sequence numbers it continues.
    """

    def __init__(self) -> None:
        self._streams: dict[int, _Stream] = {}
        self._fields = _stamp_fields()
        self._sequences = [0, 0]  # the last of the timely link, and of the late one
        self._late, self._late_s = False, -math.inf

    def is_late(self, packet: bytes, number: int, now_s: float) -> bool:
        """Takes each of one sender's packets, in the order of their arrival."""
        start, sequence = (HEADER_2, packet[4]) if packet[0] == MAGIC_2 else (HEADER_1, packet[2])
        late = None
        if fields := self._fields.get(number):
            (stamp, unit_s, instance), length = fields, packet[1]
            if length < stamp.size:  # zeros at its end are left unsent
                packet = packet[: start + length] + bytes(stamp.size)
            if stamp_s := stamp.unpack_from(packet, start)[0] * unit_s:
                key = number | packet[start + instance] << 24 if instance < length else number
                late = self._by_stamp(key, stamp_s, now_s)
        if late:
            self._late_s = now_s
        elif late is None:
            late = now_s - self._late_s < QUIET_S and self._by_sequence(sequence)
        self._late, self._sequences[late] = late, sequence
        return late

    def _by_stamp(self, key: int, stamp_s: float, now_s: float) -> bool | None:
        """None if the stamp does not tell."""
        if (stream := self._streams.get(key)) is None:
            self._streams[key] = _Stream(stamp_s, now_s)
            return None
        step_s = stamp_s - stream.stamp_s
        if not 0 < step_s <= DISORDER_S:
            if -HARMLESS_S <= step_s <= 0:  # and a receiver's stamp stands still between fixes
                return None
            # If the timely link fails, the late one is dropped until it has caught up.
            goes_on = stream.doubled and abs(stamp_s - stream.late_stamp_s) <= DISORDER_S
            behind = -LONGEST_LAG_S < step_s < 0 and (stamp_s > DISORDER_S or step_s > -DISORDER_S)
            if behind and (goes_on or now_s - stream.heard_s < QUIET_S):
                stream.late_stamp_s, stream.late_s = stamp_s, now_s
                return True
            if not abs(stamp_s - stream.leap_s) <= DISORDER_S:
                stream.leap_s = stamp_s
                return False
            stream.leap_s = math.nan
        stream.stamp_s, stream.heard_s = stamp_s, now_s
        stream.doubled = now_s - stream.late_s < QUIET_S
        return False

    def _by_sequence(self, sequence: int) -> bool:
        timely, late = ((sequence - last - 1) % 256 for last in self._sequences)
        return self._late if timely == late else late < timely


def late_in(data: Bytes, packets: Packets, wall_s: Floats) -> Mask:
    """The same for one sender's packets in a file. Nearly all files are cleared by a look at one stream."""
    counts = np.bincount(packets.message, minlength=max(_stamp_fields()) + 1)
    plain = [
        number for number, (stamp, _, instance) in _stamp_fields().items() if stamp.size == 4 and instance == _NOWHERE
    ]
    fastest = packets.payload[packets.message == max(plain, key=counts.__getitem__)]
    stamps_s = gather(data, fastest, 4).view("<u4")[:, 0] * 1e-3
    if (np.diff(stamps_s) < -HARMLESS_S).sum() < MIN_IN_A_FILE:
        return np.zeros(len(wall_s), bool)
    content, copies = data.data, LateCopies()
    rows = zip(*(column.tolist() for column in (packets.start, packets.end, packets.message, wall_s)), strict=True)
    return np.array([copies.is_late(bytes(content[start:end]), number, now_s) for start, end, number, now_s in rows])


@cache
def _stamp_fields() -> dict[int, tuple[struct.Struct, float, int]]:
    """By message number: how to unpack its stamp, the stamp's unit, and where the number of its instance lies."""
    found = {}
    for name in set(signals.MESSAGES) - {notes.MESSAGE}:
        number, dtype = layout(name)
        fields: Mapping[str, Any] = dtype.fields or {}
        instance = next((fields[field][1] for field in _INSTANCES if field in fields), _NOWHERE)
        for field in _STAMPS.keys() & fields.keys():
            kind, place = fields[field][:2]
            found[number] = struct.Struct(f"<{place}x{'IQ'[kind.itemsize == 8]}"), _STAMPS[field], instance
    return found
