"""PX4's onboard log (.ulg), as tables."""

import contextlib
import io
import struct
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from selfright.core.errors import InputError
from selfright.formats.flight import limits
from selfright.formats.flight.damage import Gap, without_foreign, without_garbled
from selfright.formats.flight.records import Records, Tables, gather
from selfright.formats.px4.ulog_framing import DATA_HEADER, FILE_HEADER, HEADER, Framing
from selfright.formats.px4.ulog_topics import Topics

MAGIC = b"ULog\x01\x12\x35"
NO_SAMPLES = ("navigator_mission_item",)  # topics whose messages owe nothing to the one before
Messages = dict[str, list[tuple[int, bytes]]]  # by type: offset and body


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
    hard_fault: bool = False  # the processor crashed, and its dump was appended at the next boot


def recognises(head: bytes) -> bool:
    return head.startswith(MAGIC)


def contents(source: str, content: bytes, wanted: Callable[[str], object]) -> Contents:
    """Here a record's order is its offset in the file."""
    framing, definitions = Framing(content), None
    others: Messages = defaultdict(list)
    subscriptions: list[tuple[str, np.dtype | None]] = []  # no layout for those that are not wanted
    for count, (offset, kind, body) in enumerate(framing.others(), 1):
        others[kind].append((offset, body))
        limits.EVENTS.require(count)
        if kind == "A":
            limits.SUBSCRIPTIONS.require(len(others["A"]))
            if definitions is None:
                definitions = _definitions(source, content, others)
                topics = Topics(definitions.message_formats)
            instance, number, topic = body[0], int.from_bytes(body[1:3], "little"), body[3:].decode()
            with contextlib.suppress(LookupError, ValueError):  # its format was damaged
                sizes, dtype = topics.sizes(topic), topics.dtype(topic) if wanted(topic) else None
                framing.expect(number, sizes, key=len(subscriptions))
                subscriptions.append((f"{topic}.{instance}" if instance else topic, dtype))
    data, tables = np.frombuffer(content, np.uint8), Tables()
    doubtful = [gap.order for gap in framing.gaps if not gap.cut]
    gap_offsets = np.array([gap.order for gap in framing.gaps if not gap.last], np.intp)
    for key, order in framing.data().items():
        name, dtype = subscriptions[key]
        if dtype is not None and name not in tables:
            rows = gather(data, order + DATA_HEADER.size, dtype.itemsize).view(dtype)[:, 0]
            table = Records.untimed(rows, order)
            if name not in NO_SAMPLES:
                table = without_foreign(table, order, gap_offsets)
            tables[name] = without_garbled(table, doubtful)
    texts = [_text(offset, body, 1) for offset, body in others["L"]]
    texts += [_text(offset, body, 3) for offset, body in others["C"]]  # these have a tag before the time
    parameters = [_parameter(offset, body) for offset, body in others["P"]]
    firmware, info = (_firmware(definitions), definitions.msg_info_dict) if definitions else ("", {})
    began = min((offset for offset, _ in others["A"]), default=0)
    dumped = any(offset > began and b"hardfault_plain" in body[2 : 2 + body[1]] for offset, body in others["M"])
    return Contents(tables, firmware, parameters, sorted(texts), framing.gaps, info, dumped)


def _definitions(source: str, content: bytes, others: Messages) -> Any:
    from pyulog.core import ULog, ULogException

    sound = (content[offset : offset + HEADER + len(body)] for kind in "BFI" for offset, body in others[kind])
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            return ULog(io.BytesIO(content[:FILE_HEADER] + b"".join(sound)), parse_header_only=True)
    except ULogException as error:
        raise InputError(f"{source}: a damaged ULog, or a newer kind than pyulog reads; upgrade pyulog") from error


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
