"""Real flights and real firmware, with no model."""

import csv
from dataclasses import replace

import pytest

import selfright
from tests.vehicle.flights import alarms, size_in

CLEAN_QUIVER = (92, 108, 111, 113, 114, 117, 130)


@pytest.fixture(scope="module")
def logs(shared):
    """Each log's row of the index, and its results without the help of the autopilot's own messages."""
    folder = shared / "data/flight-logs"
    rows = csv.DictReader((folder / "index.csv").read_text().splitlines())
    return [
        (row, [selfright.check(replace(run, messages=()))[0] for run in selfright.read(folder / row["file"])])
        for row in rows
    ]


def test_every_log_gets_a_verdict(logs):
    assert len(logs) == 39
    for row, results in logs:
        assert results and all(result.checked or result.not_checked for result in results), row["file"]


def test_the_clean_flights_are_quiet(logs):
    names = tuple(f"quiver/{number:08}" for number in CLEAN_QUIVER)
    clean = [result for row, results in logs if row["file"].startswith(names) for result in results]
    assert [alarms(result) for result in clean] == [[]] * len(CLEAN_QUIVER)
    assert all({"GPS position", "gyro", "motors"} <= set(result.checked) for result in clean)


def test_the_crashes_are_found(logs):
    crashed = {row["file"] for row, _ in logs if "crash" in row["outcome"]}
    found = {row["file"] for row, results in logs if any(a.culprit == "crash" for r in results for a in r.alarms)}
    normal = {row["file"] for row, _ in logs if row["outcome"] in ("normal", "bench")}
    assert len(crashed) == 8
    assert (crashed - found, normal & found) == (set(), set())


@pytest.mark.parametrize("name", ["copter-22.BIN.xz", "copter-22.tlog.xz"])
def test_a_drag_that_real_firmware_misses(shared, name):
    (result,) = selfright.check(shared / "sitl" / name)
    assert [alarm.culprit for alarm in result.alarms] == ["gps"]
    (alarm,) = result.alarms
    assert size_in(alarm.message, "m south") == pytest.approx(68, rel=0.1)
    assert alarm.start == pytest.approx(87.9, abs=2) and "did not notice" in alarm.message
