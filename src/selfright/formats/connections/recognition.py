"""Which kind of connection log some bytes are from. It imports nothing heavy, since every stray file is asked."""

import re
from collections.abc import Iterable
from typing import Literal

TextKind = Literal["zeek table", "zeek json", "suricata", "kdd"]

HEAD_BYTES = 2**16  # in which a log must show its format
PCAP_MAGICS = (b"\xa1\xb2\xc3\xd4", b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\x3c\x4d", b"\x4d\x3c\xb2\xa1")  # us and ns
PCAPNG_MAGIC = b"\n\r\r\n"
BEFORE_A_LINE = "\ufeff\0 \t"  # zeros are left where a log was emptied under its writer

ZEEK_NEEDED = ("ts", "id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p", "proto", "conn_state")
ZEEK_STOCK_LINE = re.compile(
    r"[0-9.]+\t\w+(\t[0-9a-f:.]+\t\d+){2}\t\w+(\t[^\t]+){4}\t[A-Z0-3]+(\t[TF-]){2}\t\d+\t\S+(\t\d+){4}"
)
KDD_START = r"""(?i)^["']?[0-9.]+["']?\s*[,;\t]\s*["']?(?:tcp|udp|icmp)\b"""
KDD_SEPARATORS = ",;\t"
KDD_WIDTHS = range(41, 45)  # the features, a label, a difficulty score and a separator at the end


def is_capture(head: bytes) -> bool:
    return head[:4] in PCAP_MAGICS or (head[:4] == PCAPNG_MAGIC and head[8:12] in (b"\x1a+<M", b"M<+\x1a"))


def is_text_log(head: bytes) -> bool:
    lines = head[:HEAD_BYTES].decode(errors="replace").splitlines()
    return text_kind(line.lstrip(BEFORE_A_LINE) for line in lines) is not None


def text_kind(lines: Iterable[str]) -> TextKind | None:
    """By the first line that tells."""
    return next(filter(None, map(_kind, lines)), None)


def zeek_names(header: str) -> list[str]:
    return header.lower().removeprefix("#fields").replace('"', " ").replace(",", " ").replace(";", " ").split()


def _kind(line: str) -> TextKind | None:
    header = line.startswith("#fields") or (":" not in line and set(ZEEK_NEEDED) <= set(zeek_names(line)))
    if header or ZEEK_STOCK_LINE.match(line):
        return "zeek table"
    if line.startswith("{") and '"id.orig_h"' in line and '"conn_state"' in line:
        return "zeek json"
    if line.startswith("{") and '"event_type"' in line and '"timestamp"' in line:
        return "suricata"
    if re.match(KDD_START, line) and max(map(line.count, KDD_SEPARATORS)) + 1 in KDD_WIDTHS:
        return "kdd"
    return None
