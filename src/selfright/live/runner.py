"""Runs a watcher in a thread of its own, so that nothing that shows its findings can hold it up."""

import io
import json
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from selfright.core.errors import InputError
from selfright.core.files import NO_ROOM, append_whole
from selfright.core.finding import Finding
from selfright.live.mutes import Mutes
from selfright.live.state import STILL_OPEN, WatchState, is_loss
from selfright.live.watcher import Act, Lingering, Output, Replaying, Watcher
from selfright.live.webhook import Webhook

FINDINGS_FILE, ACTIONS_FILE = "findings.jsonl", "actions.jsonl"
WAITING = "the vehicle depends on the guard, which waits until it is safe; a second Ctrl-C ends it at once"


class Runner(threading.Thread):
    """`told` gets each finding, action and warning. After the thread's end, `error` holds what stopped it."""

    def __init__(self, watcher: Watcher, source: str, mutes: Mutes, webhook: str | None, record: Path | None) -> None:
        super().__init__(name="guard", daemon=True)
        self.told: SimpleQueue[Output] = SimpleQueue()
        self.state = WatchState(source, mutes)
        log = watcher.log if isinstance(watcher, Replaying) else None
        self.webhook = Webhook(webhook, self.told.put, log) if webhook is not None else None
        self.ready = self.stopping = self.ever_connected = False
        self.unresolved = 0  # alarms that only ended because the watch did
        self.error: Exception | None = None
        self._watcher, self._mutes = watcher, mutes
        self._record = record
        self._unwritable: set[Path] = set()

    def run(self) -> None:
        try:
            try:
                self._watcher.start()
                self._post([])
                self.ready = True
                while not self.stopping:
                    self._post(self._watcher.poll())
                if isinstance(self._watcher, Lingering):
                    self._linger(self._watcher)
            finally:
                last = self._watcher.close()
                if self.ready:
                    self._post(last, last=True)
        except Exception as error:
            self.error = error
        if self.webhook:
            self.webhook.close()

    def _linger(self, watcher: Lingering) -> None:
        if not watcher.leave():
            self.told.put(WAITING)
            while not watcher.leave():
                self._post(self._watcher.poll())

    def _post(self, told: Sequence[Output], last: bool = False) -> None:
        for warning in self._mutes.refresh():
            self.told.put(warning)
        status = self._watcher.status()
        self.ever_connected |= status.connected
        news = self.state.post([each for each in told if isinstance(each, Finding)], status, last)
        self._keep(FINDINGS_FILE, [item.finding.to_json() for item in news])
        self._keep(ACTIONS_FILE, [each._asdict() for each in told if isinstance(each, Act)])
        for item in news:
            self.told.put(item.finding)
            is_alarm = item.finding.grade == "alarm"
            self.unresolved += is_alarm and STILL_OPEN in item.finding.details
            if self.webhook and item.fresh and (is_alarm or is_loss(item.finding)):
                self.webhook.send(item.finding)
        for each in told:
            if not isinstance(each, Finding):
                self.told.put(each)

    def _keep(self, name: str, entries: Sequence[Mapping[str, Any]]) -> None:
        if not (entries and self._record):
            return
        journal = self._record / name
        try:
            self._record.mkdir(parents=True, exist_ok=True)
            with io.FileIO(journal, "a") as file:
                append_whole(file, "".join(f"{json.dumps(entry)}\n" for entry in entries).encode())
            self._unwritable.discard(journal)
        except OSError as error:  # a full disk must not stop the guard
            if journal not in self._unwritable:
                self.told.put(f"{journal}: cannot be written ({error.strerror}); {journal.stem} are missing from it")
            self._unwritable.add(journal)


def make_record_folder(folder: Path) -> None:
    """A full disk is told later, by whoever writes: it is no reason to leave the machine unguarded."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / FINDINGS_FILE).touch()
    except OSError as error:
        if error.errno in NO_ROOM:
            return
        raise InputError(f"{folder}: cannot be recorded in ({error.strerror}); give --record another folder") from error
