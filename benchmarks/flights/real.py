"""Real flights: silence on the clean ones, and the crashes and GPS glitches in the rest."""

import csv
import math
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pymavlink.DFReader import DFReader_binary

import selfright
from benchmarks.figures import prefixed, print_table
from benchmarks.flights.common import FLIGHT_LOGS, alarms_in, clean_flights, describe, in_parallel, recordings, unpacked
from selfright import Finding, Recording

NEAR_S = 5.0  # an alarm is about a recorded event if it stands within this of it
GLITCH = "(ERR 11-2)"
WAYS = ("as recorded", "error records and messages removed")
QUICK_LOGS = 3  # a quick run takes this many clean flights, and every fourth row of the index


@dataclass(frozen=True)
class Checked:
    """One row of the index, and what was found in its log."""

    row: dict[str, str]
    alarms: Sequence[Finding]
    glitches_s: Sequence[float] = ()  # those that the autopilot recorded in the air

    @property
    def crashed(self) -> bool:
        return "crash" in self.row["outcome"] and "copter" in self.row["vehicle"]

    @property
    def glitched(self) -> bool:
        return "gps glitch" in self.row["outcome"]

    @property
    def crash_alarms(self) -> list[Finding]:
        """Where a glitch came first, the index gives its time and not the crash's."""
        crash_s = float(self.row["event_s"]) if self.row["outcome"] == "crash" and self.row["event_s"] else None
        alarms = [alarm for alarm in self.alarms if self.crashed and alarm.culprit == "crash"]
        return [alarm for alarm in alarms if crash_s is None or _covers(alarm, crash_s)]

    def glitch_alarms(self, glitches_s: Sequence[float]) -> list[Finding]:
        return [a for a in self.alarms if a.culprit == "gps" and any(_covers(a, time_s) for time_s in glitches_s)]

    @property
    def glitches_found(self) -> int:
        return sum(bool(self.glitch_alarms([time_s])) for time_s in self.glitches_s)

    @property
    def other_alarms(self) -> list[Finding]:
        explained = self.crash_alarms + self.glitch_alarms(self.glitches_s)
        return [alarm for alarm in self.alarms if alarm not in explained]


def measure_clean(shared: Path, quick: bool = False) -> dict[str, float]:
    flights = clean_flights(shared)[: QUICK_LOGS if quick else None]

    def both_ways(flight: Recording) -> tuple[list[Finding], list[Finding]]:
        model = selfright.learn([other for other in flights if other is not flight])
        return alarms_in([flight]), alarms_in([flight], model)

    found = in_parallel(both_ways, flights)
    print_table(
        "Alarms on the clean Quiver flights",
        ["log", "no model", "model from the other flights"],
        [[Path(flight.source).name, *map(_listed, each)] for flight, each in zip(flights, found, strict=True)],
    )
    return {
        "clean_flights": len(flights),
        "clean_no_model_alarms": sum(len(alone) for alone, _ in found),
        "clean_model_alarms": sum(len(modelled) for _, modelled in found),
    }


def measure_incidents(shared: Path, quick: bool = False) -> dict[str, float]:
    folder = shared / FLIGHT_LOGS
    with (folder / "index.csv").open(encoding="utf-8") as index:
        rows = list(csv.DictReader(index))[:: 4 if quick else 1]
    whole, stripped = zip(*in_parallel(lambda row: _check_both(folder, row), rows), strict=True)
    pairs = list(zip(whole, stripped, strict=True))
    figures = tally(whole), tally(stripped)
    print_table(
        f"{len(rows)} real logs, no model",
        ["", *WAYS],
        [
            [title, *(cell.format(**each) for each in figures)]
            for title, cell in (
                ("multicopter crashes found", "{crashes_found} of {crashes}"),
                ("logs with GPS glitches, one or more found", "{glitch_logs_found} of {glitch_logs}"),
                ("GPS glitches in the air under an alarm", "{glitches_found} of {glitches}"),
                ("other alarms", "{other_alarms}"),
                ("of those, on flights indexed as normal", "{normal_flight_alarms}"),
            )
        ],
    )
    print_table(
        "Each crash and glitch",
        ["log", "index", *WAYS],
        [
            [a.row["file"], _indexed(a.row), _incidents(a), _incidents(b)]
            for a, b in pairs
            if a.crashed or a.glitched or a.glitches_s
        ],
    )
    print_table(
        "Every other alarm",
        ["log", "index", "alarm", "raised"],
        [row for a, b in pairs for row in _other_alarms(a, b)],
    )
    return {"real_logs": len(rows)} | prefixed("real", figures[0]) | prefixed("real_stripped", figures[1])


def tally(logs: Sequence[Checked]) -> dict[str, float]:
    return {
        "crashes": sum(log.crashed for log in logs),
        "crashes_found": sum(bool(log.crash_alarms) for log in logs),
        "glitch_logs": sum(log.glitched for log in logs),
        "glitch_logs_found": sum(log.glitched and log.glitches_found > 0 for log in logs),
        "glitches": sum(len(log.glitches_s) for log in logs),
        "glitches_found": sum(log.glitches_found for log in logs),
        "other_alarms": sum(len(log.other_alarms) for log in logs),
        "normal_flight_alarms": sum(len(log.other_alarms) for log in logs if log.row["outcome"] == "normal"),
    }


def without_error_records(path: Path) -> list[Recording]:
    """An ArduPilot onboard log, read after its ERR records were cut out of the bytes."""
    content = unpacked(path)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "flight"
        if content.startswith(b"\xa3\x95"):
            copy.write_bytes(content)
            with DFReader_binary(str(copy)) as log:
                kind = log.name_to_id["ERR"]
                starts, size = list(log.offsets[kind]), log.formats[kind].len
            kept = zip([0, *(start + size for start in starts)], [*starts, len(content)], strict=True)
            copy.write_bytes(b"".join(content[begin:end] for begin, end in kept))
        else:
            copy.write_bytes(re.sub(rb"(?m)^ERR,.*\n?", b"", content))
        return [replace(boot, source=str(path)) for boot in selfright.read(copy)]


def _check_both(folder: Path, row: dict[str, str]) -> tuple[Checked, Checked]:
    path = folder / row["file"]
    boots = recordings(path)
    results = [result for boot in boots for result in selfright.check(boot)]
    glitches_s = [
        message.time_s
        for boot, result in zip(boots, results, strict=True)
        for message in boot.messages
        if GLITCH in message.text and any(start <= message.time_s <= end for start, end in result.active_s)
    ]
    has_errors = any("(ERR " in message.text for boot in boots for message in boot.messages)
    silent = [replace(boot, messages=()) for boot in (without_error_records(path) if has_errors else boots)]
    alarms = [alarm for result in results for alarm in result.alarms]
    return Checked(row, alarms, glitches_s), Checked(row, alarms_in(silent), glitches_s)


def _covers(alarm: Finding, time_s: float) -> bool:
    return alarm.start - NEAR_S <= time_s <= (math.inf if alarm.end is None else alarm.end) + NEAR_S


def _listed(alarms: Sequence[Finding]) -> str:
    return "; ".join(map(describe, alarms)) or "none"


def _indexed(row: dict[str, str]) -> str:
    return row["outcome"] + (f", from {row['event_s']} s" if row["event_s"] else "")


def _incidents(log: Checked) -> str:
    parts = []
    if log.glitched or log.glitches_s:
        parts.append(f"{log.glitches_found} of {len(log.glitches_s)} glitches in the air")
    if log.crashed:
        parts.append(f"crash at {log.crash_alarms[0].start:.1f} s" if log.crash_alarms else "crash missed")
    return "; ".join(parts)


def _other_alarms(whole: Checked, stripped: Checked) -> Iterator[list[str]]:
    """Matched by culprit and time, since an alarm's words quote the autopilot where they can."""
    first, second = ({(a.raised, a.culprit): a for a in log.other_alarms} for log in (whole, stripped))
    for key, alarm in (second | first).items():
        raised = "both ways" if key in first and key in second else WAYS[key in second]
        yield [whole.row["file"], _indexed(whole.row), describe(alarm), raised]
