"""Watches a connection log as it grows."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from selfright.core.errors import InputError
from selfright.core.finding import Finding
from selfright.formats.connections.recognition import is_capture
from selfright.formats.connections.text import TextLog
from selfright.links.tail import READ_BYTES, Tail
from selfright.live.watcher import Status, Told, Watcher
from selfright.network.guard import Guard, defect_note
from selfright.network.model import NetworkModel

POLL_S = 0.25  # a step costs some milliseconds however few its lines, so they are gathered for this long
MOST_LAG_BYTES = 2**28  # that the unread part may grow by before people are warned: two million of Zeek's lines
LAST_READS = 2  # on closing: the rest of the file and of its successor, but not a long backlog
PACKED = (b"\x1f\x8b", b"\xfd7zXZ")


def _megabytes(size_bytes: int) -> str:
    return f"{math.ceil(size_bytes / 1e6):,} MB"


class LogWatcher:
    """It starts with what the log already holds, so that its findings are those of a check of the same file."""

    def __init__(self, path: str | Path, model: NetworkModel | None, record: Path | None) -> None:
        self.log, self._record = Path(path), record
        self._guard = model.guard(str(path)) if model else Guard(str(path))
        self._text = TextLog(str(path))
        self._tail: Tail | None = None
        self._generation = self._unread_bytes = 0
        self._least_unread_bytes, self._next_poll_s = math.inf, 0.0
        self._copy: BinaryIO | None = None

    def start(self) -> None:
        self._tail = Tail(self.log)
        with self.log.open("rb") as file:
            head = file.read(16)
        if is_capture(head) or head.startswith(PACKED):
            raise InputError(f"{self.log}: a capture or a compressed log cannot be followed; use `selfright check`")
        if self._record is not None:
            name = self._record / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{self.log.name}"
            with self._recording():
                self._record.mkdir(parents=True, exist_ok=True)
                self._copy = name.open("xb")

    def poll(self) -> list[Told]:
        if self._unread_bytes <= READ_BYTES:
            time.sleep(max(self._next_poll_s - time.monotonic(), 0))
        self._next_poll_s = time.monotonic() + POLL_S
        return [*self._read(), *self._lag()]

    def _lag(self) -> Iterator[str]:
        self._unread_bytes = self._tail.unread_bytes if self._tail else 0
        self._least_unread_bytes = min(self._least_unread_bytes, self._unread_bytes)
        if self._unread_bytes > self._least_unread_bytes + MOST_LAG_BYTES:
            self._least_unread_bytes = self._unread_bytes
            behind = f"{_megabytes(self._unread_bytes)} behind"
            yield f"{self.log}: grows faster than it is checked, so alarms are late ({behind}); split it by network"

    def _read(self) -> list[Finding]:
        lines = self._tail.read() if self._tail else b""
        if not lines or not self._tail:
            return []
        if self._copy:
            with self._recording():
                self._copy.write(lines)
                self._copy.flush()
        self._text.may_change_format |= self._tail.generation != self._generation
        self._generation, unreadable = self._tail.generation, self._text.unreadable
        findings = self._guard.step(self._text.parse(lines))
        if self._text.unreadable and not unreadable:  # said once; the counter tells the rest
            findings.append(defect_note(str(self.log), self._text.defects[0], time.time(), "flows"))
        return findings

    def status(self) -> Status:
        guard, present = self._guard, self._tail is not None and self._tail.present
        counters = {"connections": guard.connections, "flagged": guard.flagged, "unreadable": self._text.unreadable}
        counters["rotations"] = self._tail.generation if self._tail else 0
        state = f"catching up, {_megabytes(self._unread_bytes)} to go" * (self._unread_bytes > READ_BYTES)
        return Status(present, state if present else "waiting for the log", dict(guard.health), counters)

    def close(self) -> list[Told]:
        told: list[Told] = []
        with suppress(InputError):  # whatever stopped the watch has been reported
            for _ in range(LAST_READS):
                told += self._read()
        if self._tail and self._unread_bytes > READ_BYTES and (unread_bytes := self._tail.unread_bytes):
            told.append(
                f"{self.log}: stopped {_megabytes(unread_bytes)} before its end; `selfright check` reads it all"
            )
        for opened in (self._tail, self._copy):
            if opened:
                with suppress(OSError):  # a full disk has been reported already
                    opened.close()
        self._tail = None
        return [*told, *self._guard.finish()]

    @contextmanager
    def _recording(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"{self._record}: cannot be written ({error.strerror}); choose another place") from error


def open_watcher(path: str | Path, model: NetworkModel | None, *, record: str | Path | None = None) -> Watcher:
    """`record` is a folder for a copy of every line that is read."""
    return LogWatcher(path, model, None if record is None else Path(record))
