"""Watches a connection log as it grows."""

import io
import math
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from selfright.core.errors import InputError
from selfright.core.files import append_whole
from selfright.formats.connections.recognition import is_capture
from selfright.formats.connections.text import TextLog
from selfright.links.tail import READ_BYTES, Tail
from selfright.live.state import HISTORY_S
from selfright.live.watcher import Output, Status, Watcher
from selfright.network.guard import Guard, defect_note
from selfright.network.model import NetworkModel

POLL_S = 0.25  # a step costs some milliseconds however few its lines, so they are gathered for this long
MAX_LAG_BYTES = 2**28  # that the unread part may grow by before people are warned: two million of Zeek's lines
LAST_READS = 2  # on closing: the rest of the file and of its successor, but not a long backlog
ZEEK_FIELDS = re.compile(rb"(?m)^#fields.*\n")
PACKED = (b"\x1f\x8b", b"\xfd7zXZ")


def _megabytes(size_bytes: int) -> str:
    return f"{math.ceil(size_bytes / 1e6):,} MB"


class _Copy:
    """Of the lines that were read. A full disk leaves some out, and never stops the guard."""

    def __init__(self, path: Path) -> None:
        self._path, self._failing = path, False
        self._header = b""  # without Zeek's, later lines could not be read

    def add(self, lines: bytes) -> list[str]:
        """A warning, when it begins to fail."""
        was_failing, self._failing = self._failing, True
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with io.FileIO(self._path, "a") as file:
                append_whole(file, self._header + lines)
        except OSError as error:
            if headers := ZEEK_FIELDS.findall(lines):
                self._header = headers[-1]
            return [f"{self._path}: cannot be written ({error.strerror}); the guard carries on"] * (not was_failing)
        self._failing, self._header = False, b""
        return []


class LogWatcher:
    """It starts with what the log already holds, so that its findings are those of a check of the same file."""

    def __init__(self, path: str | Path, model: NetworkModel | None, record: Path | None) -> None:
        self.log = Path(path)
        self._guard = model.guard(str(path)) if model else Guard(str(path))
        self._text = TextLog(str(path))
        self._tail: Tail | None = None
        self._generation = self._unread_bytes = 0
        self._min_unread_bytes, self._next_poll_s = math.inf, 0.0
        self._copy = record and _Copy(record / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{self.log.name}")
        self._told_unreadable, self._tell_again_s = 0, -math.inf

    def start(self) -> None:
        self._tail = Tail(self.log)
        with self.log.open("rb") as file:
            head = file.read(16)
        if is_capture(head) or head.startswith(PACKED):
            raise InputError(f"{self.log}: a capture or a compressed log cannot be followed; use `selfright check`")

    def poll(self) -> list[Output]:
        if self._unread_bytes <= READ_BYTES:
            time.sleep(max(self._next_poll_s - time.monotonic(), 0))
        self._next_poll_s = time.monotonic() + POLL_S
        return [*self._read(), *self._loss(), *self._lag()]

    def _lag(self) -> Iterator[str]:
        self._unread_bytes = self._tail.unread_bytes if self._tail else 0
        self._min_unread_bytes = min(self._min_unread_bytes, self._unread_bytes)
        if self._unread_bytes > self._min_unread_bytes + MAX_LAG_BYTES:
            self._min_unread_bytes = self._unread_bytes
            behind = f"{_megabytes(self._unread_bytes)} behind"
            yield f"{self.log}: grows faster than it is checked, so alarms are late ({behind}); split it by network"

    def _read(self) -> list[Output]:
        lines = self._tail.read() if self._tail else b""
        if not lines or not self._tail:
            return []
        warnings = self._copy.add(lines) if self._copy else []
        self._text.may_change_format |= self._tail.generation != self._generation
        self._generation = self._tail.generation
        return [*self._guard.step(self._text.parse(lines)), *warnings]

    def _loss(self) -> Iterator[Output]:
        """Told at once, and then only as often as the page would forget it."""
        if self._text.unreadable > self._told_unreadable and time.monotonic() >= self._tell_again_s:
            self._told_unreadable, self._tell_again_s = self._text.unreadable, time.monotonic() + HISTORY_S
            yield defect_note(str(self.log), self._text.defects[0], time.time(), "flows")

    def status(self) -> Status:
        guard, present = self._guard, self._tail is not None and self._tail.present
        counters = {"connections": guard.connections, "flagged": guard.flagged, "unreadable": self._text.unreadable}
        counters["rotations"] = self._tail.generation if self._tail else 0
        state = f"catching up, {_megabytes(self._unread_bytes)} to go" * (self._unread_bytes > READ_BYTES)
        state = state or "waiting for the first connection in the log" * (not guard.connections)
        return Status(present, state if present else "waiting for the log", dict(guard.health), counters)

    def close(self) -> list[Output]:
        told: list[Output] = []
        with suppress(InputError):  # whatever stopped the watch has been reported
            for _ in range(LAST_READS):
                told += self._read()
        if self._tail and self._unread_bytes > READ_BYTES and (unread_bytes := self._tail.unread_bytes):
            told.append(
                f"{self.log}: stopped {_megabytes(unread_bytes)} before its end; `selfright check` reads it all"
            )
        if self._tail:
            self._tail.close()
        self._tail = None
        return [*told, *self._loss(), *self._guard.finish()]


def open_watcher(path: str | Path, model: NetworkModel | None, *, record: str | Path | None = None) -> Watcher:
    """`record` is a folder for a copy of every line that is read."""
    return LogWatcher(path, model, None if record is None else Path(record))
