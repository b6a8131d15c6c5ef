"""The files that are timed. A quick run makes only the usual ones."""

import math
import shutil
import struct
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from pymavlink import DFReader

import selfright
from benchmarks.flights.common import CLEAN_QUIVER, FLIGHT_LOGS, unpacked
from benchmarks.network.speed import large_log
from benchmarks.plants.speed import plant
from selfright.sim import traffic

HOUR_S = 3600.0
PAUSE_S = 10.0  # between the flights of a long log
TAGS = 40
ROWS = {"weeks": 52_560, "year": 525_600}  # one a minute
LINES = {"shift": 21_000, "million": 1_000_000}
PARAMETER_FILES = 100
_ARMED_EVENT = 10  # of ArduPilot's LogEvent
_STAMP = slice(3, 11)  # of a DataFlash message that begins with TimeUS: after the two sync bytes and the type


def make(folder: Path, shared: Path, seed: int, quick: bool) -> None:
    sizes = slice(1 if quick else None)
    _flights(folder, shared / FLIGHT_LOGS, seed, quick)
    _parameters(folder, shared / "data/params/mission-planner/quiver_standard-params.param", seed)
    source = plant(TAGS, seed)
    for name, rows in list(ROWS.items())[sizes]:
        start = datetime(2025, 1, 1)
        minutes = pl.datetime_range(start, start + timedelta(minutes=rows - 1), "1m", eager=True)
        source(rows).with_columns(time=minutes).write_csv(folder / f"{name}.csv", datetime_format="%F %T")
    for name, lines in list(LINES.items())[sizes]:
        (folder / f"{name}.log").write_bytes(large_log(seed, lines))
        (folder / f"{name}-attacked.log").write_bytes(large_log(seed + 1, lines, traffic.ATTACKS))


def _flights(folder: Path, logs: Path, seed: int, quick: bool) -> None:
    for name in ("quiver", "clean", "simulated"):
        (folder / name).mkdir()
    for packed in logs.glob("quiver/*.BIN*"):
        (folder / "quiver" / packed.name.removesuffix(".xz")).write_bytes(unpacked(packed))
    clean = [folder / f"quiver/{number:08}.BIN" for number in CLEAN_QUIVER]
    for log in clean[:3]:
        shutil.copy(log, folder / "clean")
    shutil.copy(max(clean, key=lambda log: log.stat().st_size), folder / "flight.BIN")
    (folder / "flight.ulg").write_bytes(unpacked(logs / "px4/gps_interference.ulg.xz"))
    for number in (1, 2, 3):
        selfright.simulate(seed=seed + number).write_tlog(folder / f"simulated/{number}.tlog")
    selfright.learn(folder / "simulated").save(folder / "simulated.model")
    if not quick:
        (folder / "hour.BIN").write_bytes(again_and_again(folder / "flight.BIN"))


def again_and_again(path: Path) -> bytes:
    """An hour in one boot, in which the real flight is flown over and over."""
    original, log = path.read_bytes(), DFReader.DFReader_binary(str(path))
    timed = sorted(
        (offset, form.len)
        for kind, form in log.formats.items()
        if form.columns[0] == "TimeUS" and form.name not in ("PARM", "MSG", "VER")
        for offset in log.offsets[kind]
        if offset + form.len <= len(original)
    )
    log.close()
    messages = [original[offset : offset + length] for offset, length in timed]
    arming = bytes([*messages[0][:2], log.name_to_id["EV"], *messages[0][_STAMP], _ARMED_EVENT])
    messages.insert(0, arming)  # logging began after it
    starts = np.cumsum([0, *map(len, messages[:-1])])
    stamps_us = np.array([struct.unpack("<Q", message[_STAMP])[0] for message in messages], "<u8")
    lap, places = np.frombuffer(b"".join(messages), np.uint8).copy(), starts[:, None] + np.r_[_STAMP]
    flown_s = float(np.ptp(stamps_us)) / 1e6
    laps = [original[: sum(timed[-1])]]
    for _ in range(math.ceil(HOUR_S / flown_s) - 1):
        stamps_us += round((flown_s + PAUSE_S) * 1e6)
        lap[places] = stamps_us.view(np.uint8).reshape(-1, 8)
        laps.append(lap.tobytes())
    return b"".join(laps)


def _parameters(folder: Path, original: Path, seed: int) -> None:
    """One vehicle's file, and copies that each have a gain of their own."""
    shutil.copy(original, folder / "tune.param")
    (folder / "tunes").mkdir()
    others = [line for line in original.read_text().splitlines() if not line.startswith("ATC_RAT_RLL_P")]
    for number, gain in enumerate(np.random.default_rng(seed).uniform(0.08, 0.2, PARAMETER_FILES)):
        (folder / f"tunes/{number}.param").write_text("\n".join([*others, f"ATC_RAT_RLL_P,{gain:.4f}"]))
