"""The installed `selfright watch`, as a process of its own."""

import json
import os
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.firmware.relay import GUARD_PORT
from benchmarks.firmware.wire import LOOPBACK
from benchmarks.meter import SELFRIGHT

LONGEST_START_S = 180.0  # with nothing compiled yet, on a busy machine


class FlightError(Exception):
    """The harness could not fly this flight. It says nothing of the guard, and is not cached."""


class Guard:
    def __init__(self, folder: Path, options: Sequence[str], port: int = GUARD_PORT) -> None:
        self._folder, self._options, self.port = folder, options, port
        self._process: subprocess.Popen | None = None
        self._starts = 0
        self._deadline_s = 0.0
        self._wanted = False
        self.died = False  # some run ended unasked; the last one counts once it is stopped or killed

    def start(self) -> None:
        self._want(True)
        self._starts += 1
        self._deadline_s = time.monotonic() + LONGEST_START_S
        command = [SELFRIGHT, "watch", f"udp:{LOOPBACK}:{self.port}", "--json", *self._options]
        environment = os.environ | {"XDG_STATE_HOME": str(self._folder / "state")}
        with (self._folder / "findings.jsonl").open("a") as findings, self.log.open("w") as log:
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=findings, stderr=log, env=environment
            )

    @property
    def log(self) -> Path:
        return self._folder / f"guard-{self._starts}.log"

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def is_ready(self) -> bool:
        said = self.log.read_text()
        if "ready" not in said and (not self.running or time.monotonic() > self._deadline_s):
            raise FlightError(f"the guard did not start: {said.strip()[-300:]}")
        return "ready" in said

    def wait_until_ready(self) -> None:
        while not self.is_ready():
            time.sleep(0.05)

    def stop(self) -> None:
        self._want(False)
        if self.running:
            self._process.terminate()

    def kill(self) -> None:
        self._want(False)
        if self._process:
            self._process.kill()
            self._process.wait()

    def alarms(self) -> list[tuple[float, str]]:
        """When each was raised, and what it blamed then. A finding is printed again when it ends."""
        lines = (self._folder / "findings.jsonl").read_text().splitlines()
        findings = (json.loads(line) for line in lines if line.endswith("}"))
        alarms = (finding for finding in findings if finding.get("severity") == "alarm" and finding["end"] is None)
        return [(alarm["raised"], alarm["culprit"] or alarm["kind"]) for alarm in alarms]

    def _want(self, running: bool) -> None:
        self.died |= self._wanted and not self.running
        self._wanted = running
