"""Writes a tlog. The disk has a thread of its own, so that a slow or full one never holds up the guard."""

import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from selfright.core.errors import InputError
from selfright.core.files import NO_ROOM
from selfright.formats.mavlink import tlog
from selfright.links.mavlink.framing import without_signature

MAX_WAITING = 600  # flushes; at five a second, two minutes of a stalled disk
CLOSING_S = 5.0


class Recorder:
    """An earlier tlog is added to, and no other file is touched."""

    def __init__(self, path: Path, tell: Callable[[str], None]) -> None:
        self._path, self._tell = path, tell
        if path.is_file() and path.stat().st_size:
            with path.open("rb") as file:
                if tlog.stamp_size(file.read(tlog.HEAD)) != tlog.STAMP:
                    raise InputError(f"{path}: it exists and is not a tlog; record to another file")
        path.parent.mkdir(exist_ok=True)  # a full disk may have kept it from being made before
        self._file = path.open("ab", buffering=0)
        self._entries = bytearray()
        self._waiting: queue.SimpleQueue[bytearray | None] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._write, name="tlog", daemon=True)
        self._writer.start()

    def add(self, packet: bytes) -> None:
        """Less its signature, as the protocol asks: whoever has one can try passphrases against it."""
        # pymavlink reads the stamp's two lowest bits as the number of a link.
        self._entries += (time.time_ns() // 1000 & ~3).to_bytes(tlog.STAMP, "big") + without_signature(packet)

    def flush(self) -> None:
        entries, self._entries = self._entries, bytearray()
        if self._waiting.qsize() >= MAX_WAITING:
            self._complain("the disk does not keep up")
        elif entries:
            self._waiting.put(entries)

    def close(self) -> None:
        self.flush()
        self._waiting.put(None)
        self._writer.join(CLOSING_S)

    def _write(self) -> None:
        with suppress(OSError), self._file as file:
            while entries := self._waiting.get():
                written = 0
                try:
                    while written < len(entries):
                        written += file.write(entries[written:])
                except OSError as error:
                    self._complain(str(error.strerror).lower())
                    with suppress(OSError):  # leave no packet cut in two
                        file.truncate(file.seek(0, 2) - written)

    def _complain(self, cause: str) -> None:
        self._tell(f"{self._path}: the recording is losing packets ({cause}); the guard carries on")


def open_recorder(path: Path, tell: Callable[[str], None]) -> Recorder | None:
    """None on a full disk, which must not keep a vehicle from being guarded."""
    try:
        return Recorder(path, tell)
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise InputError(f"{path}: it cannot be written ({error.strerror}); record to another file") from error
        tell(f"{path}: it cannot be written ({error.strerror}); the guard carries on, and records nothing")
        return None
