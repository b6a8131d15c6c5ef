"""Logs of one connection a line, read in batches, so that a file and a growing log take the same path."""

from collections.abc import Iterable, Iterator
from typing import Protocol

import polars as pl

from selfright.core.errors import InputError
from selfright.core.inputs.connections import LONGEST_LINE_BYTES, Features, line_too_long
from selfright.formats.connections.kdd import Kdd
from selfright.formats.connections.recognition import HEAD_BYTES, TextKind, plain_lines, text_kind
from selfright.formats.connections.suricata import Suricata
from selfright.formats.connections.zeek import ZeekJson, ZeekTable

BATCH_BYTES = 2**22
COMMON_SHARE = 0.05  # a guess: with more lines unreadable, the cause is how the file was saved
NOT_A_LOG = (
    "not a connection log in UTF-8; give a Zeek conn.log, Suricata's eve.json, a pcap or pcapng capture, or KDD records"
)


class Format(Protocol):
    name: str
    features: Features
    way_out: str  # when many lines cannot be read

    def __init__(self, source: str, label: str | None) -> None: ...

    def parse(self, content: bytes) -> tuple[pl.DataFrame, int]:
        """The connections in these lines, and the number of lines that should have been one but are not."""


FORMATS: dict[TextKind, type[Format]] = {
    "zeek table": ZeekTable,
    "zeek json": ZeekJson,
    "suricata": Suricata,
    "kdd": Kdd,
}


class TextLog:
    def __init__(self, source: str, label: str | None = None) -> None:
        self._source, self._label = source, label
        self._format: Format | None = None
        self._unrecognised_bytes = 0
        self.may_change_format = True  # at the start of a file
        self._readable = self.unreadable = 0  # lines

    @property
    def format(self) -> Format:
        if self._format is None:
            raise InputError(f"{self._source}: {NOT_A_LOG}")
        return self._format

    @property
    def defects(self) -> tuple[str, ...]:
        lines = "1 line is" if self.unreadable == 1 else f"{self.unreadable:,} lines are"
        common = self.unreadable > max(self._readable * COMMON_SHARE, 2)
        cause = f"; {self.format.way_out}" if common else ""
        return (f"{lines} cut off or damaged, and left out{cause}",) if self.unreadable else ()

    def parse(self, content: bytes) -> pl.DataFrame:
        """The connections in some whole lines."""
        if self.may_change_format and (kind := text_kind(content.lstrip(b"\0"))):
            self.may_change_format = False
            if type(self._format) is not FORMATS[kind]:
                self._format = FORMATS[kind](self._source, self._label)
        if self._format is None:
            self._unrecognised_bytes += len(content)
        if self._format is None and self._unrecognised_bytes < HEAD_BYTES:
            return pl.DataFrame()
        frame, unreadable = self.format.parse(plain_lines(content))
        self._readable, self.unreadable = self._readable + frame.height, self.unreadable + unreadable
        return frame

    def read(self, pieces: Iterable[bytes]) -> Iterator[pl.DataFrame]:
        """The connections of a whole file, batch by batch."""
        return (frame for frame in map(self.parse, self._batches(pieces)) if frame.height)

    def _batches(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        pending: list[bytes] = []
        size = line_bytes = 0
        for piece in pieces:
            end = max(piece.rfind(b"\n"), piece.rfind(b"\r")) + 1
            size, line_bytes = size + len(piece), len(piece) - end + line_bytes * (not end)
            if line_bytes > LONGEST_LINE_BYTES:
                raise line_too_long(self._source)
            if end and size >= BATCH_BYTES:
                yield b"".join([*pending, piece[:end]])
                pending, size, piece = [], line_bytes, piece[end:]
            pending.append(piece)
        yield b"".join(pending)
