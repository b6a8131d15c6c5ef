"""Where the messages of a ULog lie. Each is its size, a letter for its type, and a body.

After damage pyulog skips ahead to the next sync marker, if there is one, and does not say what it lost or where.
"""

import re
import struct
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from selfright.formats.flight import limits
from selfright.formats.flight.damage import Gap
from selfright.formats.flight.records import Bytes, Indices, gather, groups
from selfright.formats.px4.ulog_topics import FIELD_TYPES

FILE_HEADER, HEADER = 16, 3  # bytes
FLAGS = 40  # bytes in the body of the first message: two sets of eight flag bytes, and three offsets
DATA = ord("D")
DATA_HEADER = struct.Struct("<HBH")  # size, type, subscription
BLOCK = 2**19  # bytes searched for data at a time, which keeps the arrays in the processor's cache
LONGEST_ROW = 2048  # messages tested at once; this bounds the work that one damaged message wastes
LONGEST_TEXT = 1024  # PX4 cuts a message at 128 bytes
KEY = rb"(?P<length>.)(?P<type>\w{1,8})(?:\[(?P<count>\d{1,5})\])? \w"  # "float name", then its value
# How the body of each other type of message begins.
BODIES = {
    ord(kind): re.compile(pattern, re.DOTALL)
    for kinds, pattern in {
        "B": rb".{40}.{0,40}\Z",
        "F": rb"\w{1,255}+:[ -~]++\Z",
        "I": KEY,
        "MQ": rb"." + KEY,
        "P": rb"(?=.(?:int32_t|float) \w{1,255}.{4}\Z)" + KEY,
        "A": rb"...\w{1,255}+\Z",
        "LC": rb"[0-7].{8,10}[^\0]{0,%d}+\0?\Z" % LONGEST_TEXT,
        "S": rb"\x2f\x73\x13\x20\x25\x0c\xbb\x12\Z",
        "OR": rb"..\Z",
    }.items()
    for kind in kinds
}
RESTART = re.compile(rb"..[DFIMPQALCS]", re.DOTALL)


class _Block(NamedTuple):
    """What looks like data messages in a stretch of the file."""

    end: int
    starts: Indices
    sizes: Indices
    numbers: Indices
    row_ends: Indices  # the index after each row of messages that follow one another without a break


class Framing:
    def __init__(self, content: bytes) -> None:
        self.gaps: list[Gap] = []
        self._content = content
        self._smallest, self._beyond, self._key = np.zeros((3, 2**16), np.int32)  # by subscription number
        self._found: list[tuple[Indices, Indices]] = []  # offsets of data, and their keys
        self._block = _Block(0, *np.empty((4, 0), np.intp))
        self._false_starts = 0
        self._highest = limits.SUBSCRIPTIONS.most  # number to be expected: PX4 counts from 0

    def expect(self, number: int, sizes: range, key: int) -> None:
        """From here on, data with this number and one of these sizes are filed under the key."""
        self._smallest[number], self._beyond[number], self._key[number] = sizes.start + 2, sizes.stop + 2, key
        self._highest = max(self._highest, number)

    def others(self) -> Iterator[tuple[int, str, bytes]]:
        """The offset, type and body of each message but the data."""
        for begin, end in pairwise([FILE_HEADER, *_appended_offsets(self._content), len(self._content)]):
            self._block = self._block._replace(end=0)
            yield from self._walk(begin, end)

    def data(self) -> dict[int, Indices]:
        """By key, the offsets of the data that `others` passed."""
        if not self._found:
            return {}
        offsets, keys = map(np.concatenate, zip(*self._found, strict=True))
        return {key: offsets[members] for key, members in groups(keys).items()}

    def _walk(self, offset: int, end: int) -> Iterator[tuple[int, str, bytes]]:
        content, previous, expected = self._content, -1, offset
        while offset + DATA_HEADER.size <= end:
            size, kind, _ = DATA_HEADER.unpack_from(content, offset)
            following = offset + HEADER + size
            if kind == DATA:
                sound = self._is_data(offset)
            elif kind in BODIES:
                sound = _is_sound(BODIES[kind].match(content, offset + HEADER, following), following)
            else:  # a type from a later version is skipped, if data follow it
                sound = offset == expected and chr(kind).isupper() and self._is_data(following)
            if not sound or following > end:
                self._false_starts += 1
                limits.DAMAGE.require(self._false_starts)
                restart = RESTART.search(content, offset + 1, end)
                offset = restart.start() if restart else end
                continue
            if offset > expected:
                self.gaps.append(Gap(previous, offset - expected))
            if kind == DATA:
                offset, following = self._take_row(offset, end)
            else:
                yield offset, chr(kind), content[offset + HEADER : following]
            previous, offset, expected = offset, following, following
        if expected < end:
            size, kind = struct.unpack("<HB", content[expected : expected + HEADER].ljust(HEADER, b"D"))
            cut = (kind == DATA or kind in BODIES) and expected + HEADER + size > end
            self.gaps.append(Gap(previous, end - expected, last=True, cut=cut))

    def _is_data(self, offset: int) -> bool:
        header = self._content[offset : offset + DATA_HEADER.size].ljust(DATA_HEADER.size)
        size, kind, number = DATA_HEADER.unpack(header)
        return bool(kind == DATA and self._smallest[number] <= size < self._beyond[number])

    def _take_row(self, offset: int, end: int) -> tuple[int, int]:
        """File this data message and the sound ones right behind it. Returns where the last begins and ends."""
        if offset >= self._block.end:
            self._block = _search(np.frombuffer(self._content, np.uint8, end), offset, self._highest)
        _, starts, sizes, numbers, row_ends = self._block
        first = int(starts.searchsorted(offset))
        if first < len(starts) and starts[first] == offset:
            row = slice(first, min(row_ends[row_ends.searchsorted(first, "right")], first + LONGEST_ROW))
            starts, sizes, numbers = starts[row], sizes[row], numbers[row]
        else:  # it stands alone
            size, _, number = DATA_HEADER.unpack_from(self._content, offset)
            starts, sizes, numbers = np.array([[offset], [size], [number]])
        unsound = (sizes < self._smallest[numbers]) | (sizes >= self._beyond[numbers])
        count = int(unsound.argmax()) or len(starts)  # the first is sound
        self._found.append((starts[:count], self._key[numbers[:count]].astype(np.uint16)))
        return int(starts[count - 1]), int(starts[count - 1] + HEADER + sizes[count - 1])


def _search(data: Bytes, begin: int, highest: int) -> _Block:
    """The letter also turns up by chance inside bodies, but seldom right after the end of another message."""
    end = min(begin + BLOCK, len(data) - DATA_HEADER.size + 1)
    starts = np.flatnonzero(data[begin + 2 : end + 2] == DATA)
    headers = gather(data, starts + begin, DATA_HEADER.size).view("<u2,u1,<u2")[:, 0]
    ends = starts + HEADER + headers["f0"]
    plausible = (headers["f2"] <= highest) & (ends <= len(data) - begin)
    reached = np.zeros(end - begin + HEADER + 2**16, bool)
    reached[ends[plausible]] = True
    linked = np.flatnonzero(plausible & reached[starts])
    starts, ends = starts[linked], ends[linked]
    row_ends = np.append(np.flatnonzero(ends[:-1] != starts[1:]) + 1, len(starts))
    return _Block(end, starts + begin, ends - starts - HEADER, headers["f2"][linked].astype(np.intp), row_ends)


def _appended_offsets(content: bytes) -> list[int]:
    """After a crash PX4 appends its dump, wherever the log had got to."""
    flags = content[FILE_HEADER : FILE_HEADER + HEADER + FLAGS]
    if len(flags) < HEADER + FLAGS or flags[2:3] != b"B" or not flags[HEADER + 8] & 1:
        return []
    return sorted(at for at in struct.unpack_from("<3Q", flags, HEADER + 16) if FILE_HEADER < at < len(content))


def _is_sound(body: re.Match[bytes] | None, end: int) -> bool:
    """A key must account for the message's size, or plain text would pass for one and swallow what follows."""
    if body is None or body.lastgroup is None:
        return body is not None
    if (stored := FIELD_TYPES.get(body["type"].decode())) is None:
        return False
    stated = stored.itemsize * int(body["count"] or 1)
    leeway = LONGEST_TEXT if body["count"] else 0  # the parts of a long value may all repeat the first one's key
    return 0 <= end - body.start("type") - ord(body["length"]) <= stated + leeway
