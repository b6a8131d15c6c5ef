"""What a flight needs of a firmware and the simulator around it."""

import os
import signal
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.firmware.plans import Plan
from benchmarks.firmware.scoring import Truth
from benchmarks.firmware.station import Station
from benchmarks.firmware.wire import Wire

FIRMWARE_NICENESS = 3  # above the guard's and the relay's: on a busy machine it is the vehicle's clock that slows


class Vehicle(ABC):
    system = 1
    AUTO: tuple[int, ...]
    PILOTS_MODE: tuple[int, ...]
    LANDING_MODES: tuple[tuple[int, int], ...]
    UNLISTED: tuple[str, ...] = ()  # parameters that the guard may write, and that the firmware's list hides
    station: Station
    companion: Wire

    def __init__(self, binary: Path, plan: Plan, folder: Path) -> None:
        self.binary, self.plan, self.folder = binary, plan, folder
        self.time_s = 0.0
        self.truth: list[Truth] = []
        self.texts: list[tuple[float, str]] = []
        self.crashed = False
        self.process: subprocess.Popen | None = None

    def launch(self, arguments: Sequence[object], environment: Mapping[str, str]) -> None:
        with (self.folder.parent / "firmware.log").open("w") as log:
            self.process = subprocess.Popen(
                ["nice", "-n", str(FIRMWARE_NICENESS), self.binary, *map(str, arguments)],
                cwd=self.folder,
                env=os.environ | environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=0,  # not a session: Linux shares the processor between those, whatever their priority
            )

    def close(self) -> None:
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.process.send_signal(signal.SIGSTOP)
        yield
        self.process.send_signal(signal.SIGCONT)

    def hear(self, message: Any) -> None:
        if message.get_type() == "STATUSTEXT":
            self.texts.append((self.time_s, message.text))

    def step(self) -> float:
        """Moves the world on, where that is the harness's job. Returns how long it may then sleep."""
        return 0.1

    def blow(self, flown_s: float) -> None:  # noqa: B027
        """Called throughout the flight, for a simulator that has no gusts of its own."""

    @abstractmethod
    def start(self) -> None:
        """Boots as fast as it can."""

    @abstractmethod
    def is_ready(self) -> bool: ...

    @abstractmethod
    def set_speed(self, speed: float) -> None: ...

    @abstractmethod
    def lie(self, since_s: float | None) -> None:
        """Called five times a second throughout the plan's attack on a sensor, and with None at its end."""
