"""Flies what is asked for, unless the folder has its result from the same source, and learns each firmware's model."""

import json
import os
import pickle
import shutil
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.firmware import plans
from benchmarks.firmware.flight import LATE_S, Orders
from benchmarks.firmware.guard import SELFRIGHT, FlightError
from benchmarks.results import PACKAGE, digest

CHECKOUT = Path(__file__).resolve().parents[2]
DEFAULT_FOLDER = Path(os.environ.get("SELFRIGHT_FLIGHTS", Path.home() / ".cache" / "selfright-flights"))
DEFAULT_SPEED = 8.0
UNGUARDED_SPEED = 100.0
TRAINING_FLIGHTS = 4
# Beyond these, on the vehicle's clock, a busy machine has made the flight harder than it would really be.
STARVED_P99_S, STARVED_MAX_S = LATE_S, 0.5
# The source on which a kept result depends. A training flight is only recorded, so the guard has no part in it.
WORLD = (Path(__file__).parent, PACKAGE / "sim")
RECORDER, GUARD = (*WORLD, PACKAGE / "links" / "mavlink"), (*WORLD, PACKAGE)


def binaries() -> dict[str, Path]:
    paths = {firmware: os.environ.get(variable(firmware)) for firmware in plans.FIRMWARES}
    return {firmware: Path(path).resolve() for firmware, path in paths.items() if path}


def variable(firmware: str) -> str:
    return f"SELFRIGHT_{firmware.upper()}"


def is_starved(flight: dict) -> bool:
    return flight["delay_s"]["p99"] > STARVED_P99_S or flight["delay_s"]["max"] > STARVED_MAX_S


@dataclass
class Hangar:
    folder: Path = DEFAULT_FOLDER
    seed: int = 0
    speed: float = DEFAULT_SPEED
    again: bool = False  # guarded flights are flown even if they have a result
    _learning: threading.Lock = field(default_factory=threading.Lock)

    def place(self, firmware: str, *parts: str) -> Path:
        return self.folder.resolve().joinpath(f"seed-{self.seed}", firmware, *parts)

    def unguarded(self, firmware: str, row: str, number: int) -> dict:
        folder = self.place(firmware, f"{row}-{number}-unguarded")
        plan, source = plans.draw(firmware, row, number, self.seed), digest(WORLD)
        return _cached(folder, source) or _keep(folder, source, _fly(plan, folder, UNGUARDED_SPEED, None))

    def guarded(self, firmware: str, row: str, number: int) -> dict:
        folder, source = self.place(firmware, f"{row}-{number}"), digest(GUARD)
        if not self.again and (flight := _cached(folder, source)):
            return flight
        plan = plans.draw(firmware, row, number, self.seed)
        allowed = [word for lever in plan.allow for word in ("--allow", lever)]
        return self._watched(plan, folder, source, "--act", *allowed, "--model", str(self.model(firmware)))

    def model(self, firmware: str) -> Path:
        """Learned from clean flights of its own, which the watcher recorded."""
        path = self.place(firmware, f"learned-{digest(GUARD)}.model")
        with self._learning:
            if not path.exists():
                logs = [log for number in range(TRAINING_FLIGHTS) for log in self.training_logs(firmware, number)]
                learned = subprocess.run([SELFRIGHT, "learn", *logs, "-o", path], capture_output=True, text=True)
                if learned.returncode:
                    raise FlightError(f"no model of {firmware} was learned: {learned.stderr.strip()[-300:]}")
        return path

    def training_logs(self, firmware: str, number: int) -> list[Path]:
        folder, source = self.place(firmware, f"{plans.TRAINING}-{number}"), digest(RECORDER)
        if not _cached(folder, source):
            self._watched(plans.draw(firmware, plans.TRAINING, number, self.seed), folder, source)
        return sorted(folder.glob("record/*.tlog"))

    def _watched(self, plan: plans.Plan, folder: Path, source: str, *options: str) -> dict:
        flight = _fly(plan, folder, self.speed, (*options, "--record", str(folder / "record")))
        return _keep(folder, source, flight | {"starved": is_starved(flight)})


def _fly(plan: plans.Plan, folder: Path, speed: float, guard_options: tuple[str, ...] | None) -> dict:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    # With its own process ids too, so that the firmware and the guard cannot outlive the flight.
    isolated = ["unshare", "--net", "--pid", "--kill-child", *(["--map-root-user"] if os.geteuid() else [])]
    isolated += ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    flown = subprocess.run(
        [*isolated, sys.executable, "-m", "benchmarks.firmware.flight", folder],
        input=pickle.dumps(Orders(plan, binaries()[plan.firmware], speed, guard_options)),
        capture_output=True,
        cwd=CHECKOUT,
    )
    if flown.returncode:
        raise FlightError(f"{folder}: {flown.stderr.decode().strip()[-600:]}")
    return json.loads(flown.stdout) | {"attack": str(plan.attack or "no attack")}


def _cached(folder: Path, source: str) -> dict | None:
    with suppress(FileNotFoundError, json.JSONDecodeError):  # a run that was stopped as it wrote
        flight = json.loads((folder / "result.json").read_text())
        return flight if flight.get("source") == source else None
    return None


def _keep(folder: Path, source: str, flight: dict) -> dict:
    flight = flight | {"source": source}
    (folder / "result.json").write_text(json.dumps(flight))
    return flight
