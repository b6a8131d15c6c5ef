"""Runs a watcher in a thread of its own, so that nothing that shows its findings can hold it up."""

import json
import threading
from collections.abc import Iterable
from pathlib import Path
from queue import SimpleQueue

from selfright.core.errors import InputError
from selfright.core.finding import Finding
from selfright.live.board import Board
from selfright.live.mutes import Mutes
from selfright.live.watcher import Watcher
from selfright.live.webhook import Webhook

FINDINGS_FILE = "findings.jsonl"


class Patrol(threading.Thread):
    """`told` gets each finding, and each warning as text. After the thread's end, `error` holds what stopped it."""

    def __init__(self, watcher: Watcher, source: str, mutes: Mutes, webhook: str | None, record: Path | None) -> None:
        super().__init__(name="guard", daemon=True)
        self.told: SimpleQueue[Finding | str] = SimpleQueue()
        self.board = Board(source, mutes)
        self.webhook = Webhook(webhook, self.told.put) if webhook is not None else None
        self.ready = self.stopping = self.ever_connected = False
        self.unresolved = 0  # alarms that only ended because the watch did
        self.error: Exception | None = None
        self._watcher, self._mutes = watcher, mutes
        self._journal = record and record / FINDINGS_FILE

    def run(self) -> None:
        try:
            try:
                self._watcher.start()
                self._post([])
                self.ready = True
                while not self.stopping:
                    self._post(self._watcher.poll())
            finally:
                self.unresolved = len(self.board.snapshot.alarms)
                last = self._watcher.close()
                if self.ready:
                    self._post(last)
        except Exception as error:
            self.error = error
        if self.webhook:
            self.webhook.close()

    def _post(self, findings: Iterable[Finding]) -> None:
        for warning in self._mutes.refresh():
            self.told.put(warning)
        status = self._watcher.status()
        self.ever_connected |= status.connected
        news = self.board.post(findings, status)
        if news and self._journal:
            self._keep(self._journal, [item.finding for item in news])
        for item in news:
            self.told.put(item.finding)
            if self.webhook and item.fresh and item.finding.grade == "alarm":
                self.webhook.send(item.finding)

    def _keep(self, journal: Path, findings: list[Finding]) -> None:
        try:
            with journal.open("a", encoding="utf-8") as file:
                file.writelines(f"{json.dumps(finding.to_json())}\n" for finding in findings)
        except OSError as error:  # a full disk must not stop the guard
            self.told.put(f"{journal}: cannot be written ({error.strerror}); findings are missing from it")


def make_record_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / FINDINGS_FILE).touch()
    except OSError as error:
        raise InputError(f"{folder}: cannot be recorded in ({error.strerror}); give --record another folder") from error
