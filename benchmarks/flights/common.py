"""What the parts of this benchmark share: logs read once, and two threads."""

import lzma
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import TypeVar

import selfright
from selfright import Finding, Model, Recording

Item = TypeVar("Item")
Answer = TypeVar("Answer")

THREADS = 2
FLIGHT_LOGS = "data/flight-logs"
CLEAN_QUIVER = (92, 108, 111, 113, 114, 117, 130)  # flown after the compass was set right, and without incident


@cache
def recordings(path: Path) -> tuple[Recording, ...]:
    return tuple(selfright.read(path))


def unpacked(path: Path) -> bytes:
    return lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()


def clean_flights(shared: Path) -> list[Recording]:
    paths = [next((shared / FLIGHT_LOGS).glob(f"quiver/{number:08}.BIN*")) for number in CLEAN_QUIVER]
    return [recording for boots in in_parallel(recordings, paths) for recording in boots]


def alarms_in(boots: Iterable[Recording], model: Model | None = None) -> list[Finding]:
    """In the order they were raised."""
    return [alarm for boot in boots for result in selfright.check(boot, model) for alarm in result.alarms]


def in_parallel(job: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(job, items))


def describe(alarm: Finding) -> str:
    return f"{alarm.culprit or 'undecided'} at {alarm.raised:.1f} s: {alarm.message}"
