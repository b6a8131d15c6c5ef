"""Logs of one connection a line, read in batches, so that a file and a growing log take the same path."""

import io
from collections.abc import Iterable, Iterator
from typing import Protocol

import polars as pl

from selfright.core.connections import Features
from selfright.core.errors import InputError
from selfright.formats.connections.kdd import Kdd
from selfright.formats.connections.recognition import BEFORE_A_LINE, HEAD_BYTES, TextKind, text_kind
from selfright.formats.connections.suricata import Suricata
from selfright.formats.connections.zeek import ZeekJson, ZeekTabs

BATCH_BYTES = 2**22
LONGEST_LINE_BYTES = 2**24  # an alert of Suricata's with its payload stays far below
NOT_A_LOG = "not a connection log; give a Zeek conn.log, Suricata's eve.json, a pcap or pcapng capture, or KDD records"


class Format(Protocol):
    name: str
    features: Features

    def __init__(self, source: str, label: str | None) -> None: ...

    def parse(self, lines: pl.Series) -> tuple[pl.DataFrame, int]:
        """The connections in these lines, and the number of lines that should have been one but are not."""


FORMATS: dict[TextKind, type[Format]] = {
    "zeek table": ZeekTabs,
    "zeek json": ZeekJson,
    "suricata": Suricata,
    "kdd": Kdd,
}


def _lines(content: bytes) -> pl.Series:
    lines = pl.Series("line", [content.decode("utf-8", errors="replace").replace("\r", "\n")]).str.split("\n")[0]
    lines = lines.rename("line").str.strip_chars_start(BEFORE_A_LINE).str.strip_chars_end(" ")
    return lines.filter(lines != "")


class TextLog:
    def __init__(self, source: str, label: str | None = None) -> None:
        self._source, self._label = source, label
        self._format: Format | None = None
        self._unrecognised_bytes = 0
        self.may_change_format = True  # at the start of a file
        self.unreadable = 0  # lines

    @property
    def format(self) -> Format:
        if self._format is None:
            raise InputError(f"{self._source}: {NOT_A_LOG}")
        return self._format

    @property
    def defects(self) -> tuple[str, ...]:
        lines = "1 line is" if self.unreadable == 1 else f"{self.unreadable:,} lines are"
        return (f"{lines} cut off or damaged, and left out",) if self.unreadable else ()

    def parse(self, content: bytes) -> pl.DataFrame:
        """The connections in some whole lines."""
        lines = _lines(content)
        if self.may_change_format and (kind := text_kind(lines)):
            self.may_change_format = False
            if type(self._format) is not FORMATS[kind]:
                self._format = FORMATS[kind](self._source, self._label)
        if self._format is None:
            self._unrecognised_bytes += len(content)
        if lines.is_empty() or (self._format is None and self._unrecognised_bytes < HEAD_BYTES):
            return pl.DataFrame()
        frame, unreadable = self.format.parse(lines)
        self.unreadable += unreadable
        return frame

    def read(self, pieces: Iterable[bytes]) -> Iterator[pl.DataFrame]:
        """The connections of a whole file, batch by batch."""
        return (frame for frame in map(self.parse, self._batches(pieces)) if frame.height)

    def _batches(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        pending = io.BytesIO()
        for piece in pieces:
            whole, newline, rest = piece.rpartition(b"\n")
            if newline and pending.tell() + len(whole) >= BATCH_BYTES:
                yield pending.getvalue() + whole
                pending = io.BytesIO()
                pending.write(rest)
            else:
                pending.write(piece)
            if pending.tell() > BATCH_BYTES + LONGEST_LINE_BYTES:
                limit = f"{LONGEST_LINE_BYTES // 2**20} MiB"
                raise InputError(f"{self._source}: a line is longer than {limit}; give a log of one record a line")
        yield pending.getvalue()
