"""Watches a connection log as it grows."""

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
from selfright.links.tail import Tail
from selfright.live.watcher import Status, Watcher
from selfright.network.guard import Guard, defect_note
from selfright.network.model import NetworkModel

POLL_S = 0.25
LAST_READS = 2  # on closing: the rest of the file and of its successor, but not a long backlog
PACKED = (b"\x1f\x8b", b"\xfd7zXZ")


class LogWatcher:
    """It starts with what the log already holds, so that its findings are those of a check of the same file."""

    def __init__(self, path: str | Path, model: NetworkModel | None, record: Path | None) -> None:
        self._path, self._record = Path(path), record
        self._guard = model.guard(str(path)) if model else Guard(str(path))
        self._log = TextLog(str(path))
        self._tail: Tail | None = None
        self._generation = 0
        self._copy: BinaryIO | None = None

    def start(self) -> None:
        self._tail = Tail(self._path)
        with self._path.open("rb") as file:
            head = file.read(16)
        if is_capture(head) or head.startswith(PACKED):
            raise InputError(f"{self._path}: a capture or a compressed log cannot be followed; use `selfright check`")
        if self._record is not None:
            name = self._record / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{self._path.name}"
            with self._recording():
                self._record.mkdir(parents=True, exist_ok=True)
                self._copy = name.open("xb")

    def poll(self) -> list[Finding]:
        return self._read(POLL_S)

    def _read(self, timeout_s: float) -> list[Finding]:
        lines = self._tail.read(timeout_s) if self._tail else b""
        if not lines or not self._tail:
            return []
        if self._copy:
            with self._recording():
                self._copy.write(lines)
                self._copy.flush()
        self._log.may_change_format |= self._tail.generation != self._generation
        self._generation, unreadable = self._tail.generation, self._log.unreadable
        findings = self._guard.step(self._log.parse(lines))
        if self._log.unreadable and not unreadable:  # said once; the counter tells the rest
            findings.append(defect_note(str(self._path), self._log.defects[0], time.time(), "flows"))
        return findings

    def status(self) -> Status:
        guard, present = self._guard, self._tail is not None and self._tail.present
        counters = {"connections": guard.connections, "flagged": guard.flagged, "unreadable": self._log.unreadable}
        counters["rotations"] = self._tail.generation if self._tail else 0
        return Status(present, "" if present else "waiting for the log", dict(guard.health), counters)

    def close(self) -> list[Finding]:
        findings: list[Finding] = []
        with suppress(InputError):  # whatever stopped the watch has been reported
            for _ in range(LAST_READS):
                findings += self._read(0)
        for opened in (self._tail, self._copy):
            if opened:
                with suppress(OSError):  # a full disk has been reported already
                    opened.close()
        self._tail = None
        return findings + self._guard.finish()

    @contextmanager
    def _recording(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"{self._record}: cannot be written ({error.strerror}); choose another place") from error


def open_watcher(path: str | Path, model: NetworkModel | None, *, record: str | Path | None = None) -> Watcher:
    """`record` is a folder for a copy of every line that is read."""
    return LogWatcher(path, model, None if record is None else Path(record))
