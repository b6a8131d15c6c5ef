"""Which kind of connection log some bytes are from. It imports nothing heavy, since every stray file is asked."""

import codecs
import re
from typing import Literal

TextKind = Literal["zeek table", "zeek json", "suricata", "kdd"]

HEAD_BYTES = 2**16  # in which a log must show its format
PCAP_MAGICS = (b"\xa1\xb2\xc3\xd4", b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\x3c\x4d", b"\x4d\x3c\xb2\xa1")  # us and ns
PCAPNG_MAGIC = b"\n\r\r\n"

SEPARATORS = (b"\t", b";", b",", b"|")
ZEEK_NEEDED = ("ts", "id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p", "proto", "conn_state")
ZEEK_STOCK_LINE = re.compile(
    rb"[0-9][-+0-9.:TZ]+\t\w+(\t[0-9a-f:.]+\t\d+){2}\t\w+(\t[^\t]+){4}\t[A-Z0-3]+(\t[TF-]){2}\t\d+\t\S+(\t\d+){4}"
)
KDD_START = re.compile(rb"""(?im)^ *+["']?[0-9.]++["']? *+[,;|\t] *+["']?(?:tcp|udp|icmp)\b.*""")
KDD_WIDTHS = range(41, 45)  # the features, a label, a difficulty score and a separator at the end


def is_capture(head: bytes) -> bool:
    return head[:4] in PCAP_MAGICS or (head[:4] == PCAPNG_MAGIC and head[8:12] in (b"\x1a+<M", b"M<+\x1a"))


def text_kind(head: bytes) -> TextKind | None:
    """By the first line that tells."""
    return next(filter(None, map(_kind, plain_lines(head[:HEAD_BYTES]).split(b"\n"))), None)


def is_wide_text_log(head: bytes) -> bool:
    """In UTF-16, as PowerShell's `>` writes it. It would else pass for a plant's table."""
    wide = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return wide and text_kind(head[:HEAD_BYTES].decode("utf-16", "ignore").encode()) is not None


def plain_lines(content: bytes) -> bytes:
    """With one kind of line break. Zeros are one too: a log that is emptied under its writer starts with them."""
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if b"\0" in content:
        content = re.sub(rb"\0+", b"\n", content)
    return content if content.isascii() else content.replace("\ufeff".encode(), b"")


def zeek_names(header: bytes) -> list[str]:
    """Some sensors write id_orig_h. A column without a name keeps its place."""
    line = re.sub(r"^\s*#fields.", "", header.decode(errors="replace").lower().replace('"', "")).rstrip("\t;,| ")
    names = re.split(r"[\t;,|]", line) if re.search(r"[\t;,|]", line) else line.split()
    return [re.sub(r"^id_", "id.", name.strip()) for name in names]


def _kind(line: bytes) -> TextKind | None:
    is_header = b"conn_state" in line.lower() and set(ZEEK_NEEDED) <= set(zeek_names(line))
    if is_header or line.startswith(b"#fields") or ZEEK_STOCK_LINE.match(line):
        return "zeek table"
    if re.search(rb'"conn_state" *:', line):
        return "zeek json"
    if b'"event_type"' in line and (b'"timestamp"' in line or b'"flow"' in line) and b'":' in line:
        return "suricata"
    if KDD_START.match(line) and max(map(line.count, SEPARATORS)) + 1 in KDD_WIDTHS:
        return "kdd"
    return None
