"""PX4's onboard log (.ulg), as tables.

pyulog reads the definitions. The data are framed here, because after damage pyulog skips ahead to the next
sync marker, if there is one, and does not say what it lost or where.
"""

import contextlib
import io
import re
import struct
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from selfright.core.errors import InputError
from selfright.formats.damage import Gap, without_garbled
from selfright.formats.table import Table, Tables, gather

MAGIC = b"ULog\x01\x12\x35"
FILE_HEADER, HEADER = 16, 3  # bytes
DATA = ord("D")
DATA_HEADER = struct.Struct("<HBH")  # size, type, subscription
LONGEST_TEXT = 1024  # PX4 cuts a message at 128 bytes
DEEPEST_NESTING = 8  # PX4's topics nest one deep
KEY = rb"(?P<length>.)(?P<type>\w{1,8})(?:\[(?P<count>\d{1,5})\])? \w"  # "float name", then its value
# How the body of each other type of message begins.
BODIES = {
    ord(kind): re.compile(pattern, re.DOTALL)
    for kinds, pattern in {
        "B": rb".{40}.{0,40}\Z",
        "F": rb"\w+:[ -~]+\Z",
        "I": KEY,
        "MQ": rb"." + KEY,
        "P": rb"(?=.(?:int32_t|float) \w+.{4}\Z)" + KEY,
        "A": rb"...\w+\Z",
        "LC": rb"[0-7].{8,10}[^\0]{0,%d}\0?\Z" % LONGEST_TEXT,
        "S": rb"\x2f\x73\x13\x20\x25\x0c\xbb\x12\Z",
        "OR": rb"..\Z",
    }.items()
    for kind in kinds
}
RESTART = re.compile(rb"..[DFIMPQALCS]", re.DOTALL)
FIELD_TYPES = {f"{sign}int{bits}_t": f"<{sign or 'i'}{bits // 8}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
FIELD_TYPES |= {"float": "<f4", "double": "<f8", "bool": "u1", "char": "u1"}


class Text(NamedTuple):
    order: int
    level: int  # as in syslog: 4 is a warning, and lower is graver
    stamp_s: float
    text: str


class Contents(NamedTuple):
    tables: Tables  # named "topic" for the first instance, "topic.1" for the second
    firmware: str
    parameters: list[tuple[int, str, float]]  # order, name, value
    texts: list[Text]
    gaps: list[Gap]
    info: dict[str, Any]  # such as the board's name, `ver_hw`


class Subscription(NamedTuple):
    name: str
    dtype: np.dtype
    sizes: range  # of its messages: padding at the end may be left off
    offsets: list[int]


def recognises(head: bytes) -> bool:
    return head.startswith(MAGIC)


def contents(source: str, content: bytes, wanted: Callable[[str], object]) -> Contents:
    """Here a record's order is its offset in the file."""
    subscriptions: dict[int, Subscription] = {}
    known: list[Subscription] = []
    gaps: list[Gap] = []
    others: dict[str, list[tuple[int, bytes]]] = defaultdict(list)
    definitions = None
    for begin, end in pairwise([FILE_HEADER, *_appended_offsets(content), len(content)]):
        for offset, kind, body in _walk(content, begin, end, subscriptions, gaps):
            others[kind].append((offset, body))
            if kind == "A":
                definitions = definitions or _definitions(source, content, others)
                if subscription := _subscription(body, definitions.message_formats):
                    subscriptions[int.from_bytes(body[1:3], "little")] = subscription
                    known.append(subscription)
    data, tables = np.frombuffer(content, np.uint8), Tables()
    doubtful = [gap.order for gap in gaps if not gap.cut]
    for name, dtype, _, offsets in known:
        if offsets and wanted(name.partition(".")[0]) and name not in tables:
            order = np.array(offsets)
            rows = gather(data, order + DATA_HEADER.size, dtype.itemsize).view(dtype)[:, 0]
            tables[name] = without_garbled(Table.untimed(rows, order), doubtful)
    texts = [_text(offset, body, 1) for offset, body in others["L"]]
    texts += [_text(offset, body, 3) for offset, body in others["C"]]  # these have a tag before the time
    parameters = [_parameter(offset, body) for offset, body in others["P"]]
    firmware, info = (_firmware(definitions), definitions.msg_info_dict) if definitions else ("", {})
    return Contents(tables, firmware, parameters, sorted(texts), gaps, info)


def _appended_offsets(content: bytes) -> list[int]:
    """After a crash PX4 appends its dump, wherever the log had got to."""
    flags = content[FILE_HEADER : FILE_HEADER + HEADER + 40]
    if len(flags) < HEADER + 40 or flags[2:3] != b"B" or not flags[HEADER + 8] & 1:
        return []
    return sorted(at for at in struct.unpack_from("<3Q", flags, HEADER + 16) if FILE_HEADER < at < len(content))


def _walk(
    content: bytes, offset: int, end: int, subscriptions: dict[int, Subscription], gaps: list[Gap]
) -> Iterator[tuple[int, str, bytes]]:
    """Note where each subscription's data lie, and the gaps; yield every other message."""
    previous, expected = -1, offset
    while offset + DATA_HEADER.size <= end:
        size, kind, number = DATA_HEADER.unpack_from(content, offset)
        following = offset + HEADER + size
        if kind == DATA:
            subscription = subscriptions.get(number)
            sound = subscription is not None and size in subscription.sizes
        elif kind in BODIES:
            sound = _is_sound(BODIES[kind].match(content, offset + HEADER, following), following)
        else:  # a type from a later version is skipped, if data follow it
            sound = offset == expected and chr(kind).isupper() and _is_data(content, following, subscriptions)
        if not sound or following > end:
            restart = RESTART.search(content, offset + 1, end)
            offset = restart.start() if restart else end
            continue
        if offset > expected:
            gaps.append(Gap(previous, offset - expected))
        if kind == DATA:
            subscriptions[number].offsets.append(offset)
        else:
            yield offset, chr(kind), content[offset + HEADER : following]
        previous, offset, expected = offset, following, following
    if expected < end:
        size, kind = struct.unpack("<HB", content[expected : expected + HEADER].ljust(HEADER, b"D"))
        cut = (kind == DATA or kind in BODIES) and expected + HEADER + size > end
        gaps.append(Gap(previous, end - expected, last=True, cut=cut))


def _is_sound(body: re.Match[bytes] | None, end: int) -> bool:
    """A key must account for the message's size, or plain text would pass for one and swallow what follows."""
    if body is None or "type" not in body.re.groupindex:
        return body is not None
    if (stored := FIELD_TYPES.get(body["type"].decode())) is None:
        return False
    stated = np.dtype(stored).itemsize * int(body["count"] or 1)
    leeway = LONGEST_TEXT if body["count"] else 0  # the parts of a long value may all repeat the first one's key
    return 0 <= end - body.start("type") - ord(body["length"]) <= stated + leeway


def _is_data(content: bytes, offset: int, subscriptions: dict[int, Subscription]) -> bool:
    size, kind, number = DATA_HEADER.unpack(content[offset : offset + DATA_HEADER.size].ljust(DATA_HEADER.size))
    return kind == DATA and number in subscriptions and size in subscriptions[number].sizes


def _definitions(source: str, content: bytes, others: dict[str, list[tuple[int, bytes]]]) -> Any:
    from pyulog.core import ULog, ULogException

    sound = (content[offset : offset + HEADER + len(body)] for kind in "BFI" for offset, body in others[kind])
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            return ULog(io.BytesIO(content[:FILE_HEADER] + b"".join(sound)), parse_header_only=True)
    except ULogException as error:
        raise InputError(f"{source}: a damaged ULog, or a newer kind than pyulog reads; upgrade pyulog") from error


def _subscription(body: bytes, formats: dict[str, Any]) -> Subscription | None:
    topic, instance = body[3:].decode(), body[0]
    try:
        fields = _fields(topic, formats, DEEPEST_NESTING)
        padded = np.dtype(fields).itemsize
        while fields[-1][0].startswith("_padding"):
            fields.pop()
        dtype = np.dtype(fields)
    except (LookupError, ValueError):  # its format was damaged
        return None
    return Subscription(f"{topic}.{instance}" if instance else topic, dtype, range(dtype.itemsize + 2, padded + 3), [])


def _fields(topic: str, formats: dict[str, Any], depth: int) -> list[tuple[str, str]]:
    """Arrays become "name[0]", "name[1]", and nested fields "name.field", as in pyulog.

    Arrays of nested topics are not needed, and stay opaque.
    """
    fields: list[tuple[str, str]] = []
    for kind, count, name in formats[topic].fields:
        if depth == 0 or count >= 2**16:
            raise ValueError(topic)
        if kind not in FIELD_TYPES and not count:
            fields += [(f"{name}.{inner}", stored) for inner, stored in _fields(kind, formats, depth - 1)]
            continue
        stored = FIELD_TYPES.get(kind) or f"V{np.dtype(_fields(kind, formats, depth - 1)).itemsize}"
        fields += [(f"{name}[{i}]", stored) for i in range(count)] or [(name, stored)]
    return fields


def _text(offset: int, body: bytes, stamp_at: int) -> Text:
    stamp_s = int.from_bytes(body[stamp_at : stamp_at + 8], "little") * 1e-6
    return Text(offset, body[0] - ord("0"), stamp_s, body[stamp_at + 8 :].decode(errors="replace"))


def _parameter(offset: int, body: bytes) -> tuple[int, str, float]:
    kind, _, name = body[1:-4].decode().partition(" ")
    return offset, name, float(struct.unpack("<f" if kind == "float" else "<i", body[-4:])[0])


def _firmware(definitions: Any) -> str:
    release = definitions.msg_info_dict.get("ver_sw_release")
    if not isinstance(release, int) or release < 256:
        return "PX4"
    return f"PX4 {definitions.get_version_info_str() or 'v{}.{}.{} (dev)'.format(*definitions.get_version_info())}"
