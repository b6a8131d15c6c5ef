"""Whose log it is and when it was made: the hardware that it names, and the calendar time of its boot."""

import re
from collections.abc import Iterable

import numpy as np

from selfright.core.inputs.recording import Floats, Hardware
from selfright.formats.flight.history import printable
from selfright.formats.flight.records import Tables
from selfright.formats.flight.signal_set import FIX_3D

# ArduPilot's banner gives the board's name and the 96 bits that its processor was made with.
BOARD_BANNER = re.compile(r"([\w.+-]+) +([0-9A-F]{8}) ([0-9A-F]{8}) ([0-9A-F]{8})")
GPS_EPOCH_S = 315_964_800 - 18  # 1980-01-06, less the leap seconds since; up to 3 s early for logs before 2017
WEEK_S = 7 * 86_400
CREDIBLE_S = (1_230_768_000, 4_102_444_800)  # 2009 to 2100. A clock that was never set shows 1970, 1980 or 2000.
UID2_BYTES = 18


def hardware(board: object, serial: object) -> Hardware:
    """Simulators, and boards with no serial number, give zeros or a word."""
    is_serial = re.fullmatch(r"[0-9A-F]{8,64}", digits := str(serial).upper()) and digits.strip("0")
    return Hardware(printable(str(board)), digits if is_serial else "")


def of_banner(texts: Iterable[str]) -> Hardware:
    match = next(filter(None, map(BOARD_BANNER.fullmatch, texts)), None)
    return hardware(match[1], "".join(match.groups()[1:])) if match else Hardware()


def of_telemetry(tables: Tables, texts: Iterable[str], autopilot: str) -> Hardware:
    """PX4's `uid2` is the `sys_uuid` of its onboard log, and ArduPilot's banner is the same in both."""
    versions = tables["AUTOPILOT_VERSION"]
    if autopilot == "px4" and len(versions):
        return hardware("", bytes(versions.rows[f"uid2[{i}]"][-1] for i in range(UID2_BYTES)).hex())
    return of_banner(texts)


def booted_s(*clocks: tuple[Floats, Floats]) -> float | None:
    """By the first clock that was set. Each is times since boot, and the same moments in seconds since 1970."""
    for time_s, unix_s in clocks:
        if (credible := (unix_s > CREDIBLE_S[0]) & (unix_s < CREDIBLE_S[1])).any():
            return float(np.median((unix_s - time_s)[credible]))
    return None


def ardupilot_booted_s(tables: Tables) -> float | None:
    fixes = (tables[name].where(tables[name]["Status"] >= FIX_3D) for name in ("GPS", "GPS2"))
    return booted_s(
        *((gps.time_s, GPS_EPOCH_S + WEEK_S * gps["GWk", "Week"] + 1e-3 * gps["GMS", "TimeMS"]) for gps in fixes)
    )
