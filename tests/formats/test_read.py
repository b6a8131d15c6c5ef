"""What holds for every format."""

import csv
import gzip
import lzma
import subprocess
import sys

import numpy as np
import pytest

from selfright import formats
from selfright.core.errors import InputError
from tests.formats.builders import Dataflash, Telemetry, Ulog

pytestmark = pytest.mark.filterwarnings("error")
SAMPLES = {
    "bin": Dataflash().fly(1, 40).binary(),
    "text": Dataflash().fly(1, 40).text().encode(),
    "tlog": Telemetry().heartbeat().fly(range(1000, 40000, 100)).binary(),
    "ulg": Ulog().fly(1, 40).binary(),
}
REAL = [
    "data/flight-logs/quiver/00000092.BIN",
    "data/flight-logs/erle/copter_10-11-2014_105.BIN",
    "data/flight-logs/text/mechanical_fail.log",
    "data/flight-logs/tlog/fs-batt.log",
    "sitl/px4-06.tlog.xz",
    "data/flight-logs/px4/motor_failure.ulg",
    "data/flight-logs/px4/ekf_failure.ulg.xz",
]


def only_series(run):
    return run.first("gyro") or run.first("attitude")


@pytest.mark.parametrize("pack", [bytes, lzma.compress, gzip.compress])
@pytest.mark.parametrize("kind", SAMPLES)
def test_format_and_packing_follow_from_the_content(read, tmp_path, kind, pack):
    path = tmp_path / "misnamed.csv"
    path.write_bytes(pack(SAMPLES[kind]))
    (run,) = read(path)
    assert formats.looks_like_log(path)
    assert (run.source, run.machine, run.defects) == (str(path), "copter", ())
    np.testing.assert_allclose(only_series(run).time_s, np.arange(10, 400) / 10)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (gzip.compress(b""), "empty"),
        (b"time,level\n1,2\n", "not a flight log"),
        (np.random.default_rng(0).bytes(50_000), "not a flight log"),
        (b"\xfd7zXZ\0" + bytes(100), "damaged"),
    ],
    ids=["empty", "packed nothing", "table", "noise", "broken packing"],
)
def test_other_files_are_refused_in_one_line(tmp_path, content, cause):
    path = tmp_path / "flight.BIN"
    path.write_bytes(content)
    assert not formats.looks_like_log(path)
    with pytest.raises(InputError, match=rf"^\S*flight.BIN: [^\n]*{cause}[^\n]*$"):
        formats.read(path)


@pytest.mark.parametrize("name", ["missing.BIN", "."])
def test_what_cannot_be_opened_is_refused(tmp_path, name):
    assert not formats.looks_like_log(tmp_path / name)
    with pytest.raises(InputError, match="cannot be read"):
        formats.read(tmp_path / name)


def test_a_log_without_samples_is_refused(read):
    with pytest.raises(InputError, match="no samples"):
        read(Dataflash().binary())


def test_a_cut_archive_gives_what_it_holds(read):
    packed = gzip.compress(SAMPLES["bin"])
    (run,) = read(packed[: len(packed) * 3 // 4])
    assert 200 < len(run.first("gyro")) < 390
    assert any("compressed file is cut off" in defect.text for defect in run.defects)


@pytest.mark.parametrize("kind", SAMPLES)
def test_a_cut_log_keeps_every_whole_record(read, kind):
    (run,) = read(SAMPLES[kind][:-12])
    assert len(only_series(run)) == 389
    assert [("cut off" in defect.text, defect.time_s) for defect in run.defects] == [(True, pytest.approx(39.8))]


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("kind", SAMPLES)
def test_damage_in_the_middle_costs_only_the_records_it_touches(read, kind, seed):
    generator = np.random.default_rng(seed)
    content = bytearray(SAMPLES[kind])
    at = len(content) // 2 + seed * 7
    content[at : at + 200] = generator.bytes(200)
    whole = only_series(read(SAMPLES[kind])[0])
    (run,) = read(bytes(content))
    kept = only_series(run)
    assert len(whole) - 8 <= len(kept) < len(whole)
    np.testing.assert_array_equal(kept.values, whole.values[np.isin(whole.time_s, kept.time_s)])
    first_lost_s = np.setdiff1d(whole.time_s, kept.time_s)[0]
    assert "damaged" in run.defects[0].text and run.defects[0].time_s == pytest.approx(first_lost_s, abs=0.8)


@pytest.mark.parametrize("name", REAL)
def test_any_damage_gives_a_sound_recording_or_a_refusal(read, unpacked, name):
    original = unpacked(name).read_bytes()[:300_000]
    generator, opened = np.random.default_rng(1), 0
    for _ in range(25):
        content = bytearray(original[: generator.integers(len(original) // 2, len(original))])
        shares = generator.random(generator.integers(1, 40)) ** 2  # most among the definitions
        for at in (64 + shares * len(content)).astype(int):
            size = generator.choice([1, 1, 8, 200])
            content[at : at + size] = [generator.bytes(size), bytes(size), b"\xff" * size, b""][generator.integers(4)]
        try:
            opened += bool(read(bytes(content)))
        except InputError as error:
            assert "\n" not in str(error)
    assert opened >= 20


def test_every_real_log_opens(read, shared):
    folder = shared / "data/flight-logs"
    index = list(csv.DictReader((folder / "index.csv").read_text().splitlines()))
    assert len(index) == 39
    for entry in index:
        runs = read(folder / entry["file"])
        machine = next((kind for kind in ("copter", "plane", "rover") if kind in entry["vehicle"]), "other")
        assert [run.machine for run in runs] == [machine] * (2 if "one reboot" in str(entry) else 1), entry["file"]
        assert runs[0].autopilot == ("px4" if "PX4" in entry["firmware"] else "ardupilot")
        if not entry["file"].startswith("tlog"):  # only a radio link damaged any of these
            assert all("cut off" in d.text or "no timestamps" in d.text for d in runs[0].defects), entry["file"]
        if entry["file"].startswith("quiver"):
            landed = runs[0].first("landed")
            airborne_s = np.diff(landed.time_s)[landed["landed"][:-1] == 0].sum()
            assert airborne_s == pytest.approx(float(entry["airborne_s"]), abs=1.5), entry["file"]


def test_every_simulated_flight_opens_whole(read, shared):
    paths = sorted((shared / "sitl").glob("*.xz"))
    assert paths
    for path in paths:
        (run,) = read(path)
        outputs = "drive" if path.name.startswith("rover") else "motors"
        needed = {"gyro", "accel", "compass", "baro", "gps", "attitude", "position", "velocity", "armed", outputs}
        assert needed <= run.signals.keys(), path.name
        assert all("cut off" in defect.text for defect in run.defects), path.name


@pytest.mark.parametrize("onboard", ["copter-08.BIN.xz", "rover-09.BIN.xz", "px4-06.ulg.xz"])
def test_onboard_log_and_telemetry_of_one_flight_agree(read, shared, onboard):
    (logged,) = read(shared / "sitl" / onboard)
    (sent,) = read(shared / "sitl" / f"{onboard.partition('.')[0]}.tlog.xz")
    tolerances = {"gyro": 0.03, "accel": 0.3, "compass": 2e-6, "attitude": 0.01, "velocity": 0.05, "gps": 0.1}
    tolerances |= {"position": 0.05, "battery": 0.5, "motors": 0.02, "drive": 0.01, "throttle": 0.01}
    tolerances |= {"attitude_target": 0.01, "rate_target": 0.03, "climb_target": 0.05}
    compared = tolerances.keys() & logged.signals.keys() & sent.signals.keys()
    assert len(compared) >= 9
    for name in compared:
        slow, fast = sorted([logged.first(name), sent.first(name)], key=len)
        for column in slow.columns:
            difference = np.abs(np.interp(slow.time_s, fast.time_s, fast[column]) - slow[column])
            if np.isfinite(difference).any():
                assert np.nanmedian(difference) < (1e-6 if "_deg" in column else tolerances[name]), (name, column)


def test_reading_loads_no_heavy_library(tmp_path):
    for kind, content in SAMPLES.items():
        (tmp_path / kind).write_bytes(content)
    script = (
        "import sys; from selfright.formats import read; [read(path) for path in sys.argv[1:]];"
        "print({'jax', 'polars', 'scipy', 'pymavlink.mavutil'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script, *tmp_path.iterdir()], text=True) == "set()\n"
