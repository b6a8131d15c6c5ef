"""What the parts of this benchmark share: logs read once, two threads, and Markdown."""

import lzma
import math
import statistics
from collections.abc import Callable, Iterable, Sequence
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


def median(values: Sequence[float]) -> float:
    return statistics.median(values) if values else math.nan


def share(count: float, total: float) -> float:
    return count / total if total else math.nan


def prefixed(prefix: str, figures: dict[str, float]) -> dict[str, float]:
    return {f"{prefix}_{key}": value for key, value in figures.items()}


def seconds(value_s: float) -> str:
    return f"{value_s:.1f} s" if math.isfinite(value_s) else "-"


def describe(alarm: Finding) -> str:
    return f"{alarm.culprit or 'undecided'} at {alarm.raised:.1f} s: {alarm.message}"


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    table = "\n".join("| " + " | ".join(str(cell).replace("|", r"\|") for cell in line) + " |" for line in lines)
    print(f"### {title}\n\n{table if rows else 'None.'}\n", flush=True)
