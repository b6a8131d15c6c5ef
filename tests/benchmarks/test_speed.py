import sys

import numpy as np
import pytest
from pymavlink import mavutil

from benchmarks import meter
from benchmarks.flights.common import FLIGHT_LOGS, unpacked
from benchmarks.speed import inputs


def test_a_command_that_fails_is_not_timed(tmp_path):
    with pytest.raises(RuntimeError, match=r"missing\.BIN"):
        meter.cost([meter.SELFRIGHT, "check", tmp_path / "missing.BIN"], (0, 1))
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        meter.cost([sys.executable, "-c", "1 / 0"], (0, 1))


def test_the_peak_is_the_commands_own():
    held = np.ones(2**25)  # 268 MB here, which a child would inherit
    used = meter.cost([sys.executable, "-c", "print(len(b'x' * 50_000_000))"])
    assert used.printed == ["50000000"]
    assert 50 < used.peak_mb < 100 < held.nbytes / 1e6


def test_a_lengthened_log_repeats_the_flight_on_one_clock(shared, tmp_path, monkeypatch):
    def readings(path):
        log = mavutil.mavlink_connection(str(path))
        return np.array([(each.TimeUS, each.Lat) for each in iter(lambda: log.recv_match(type="GPS"), None)])

    (short := tmp_path / "short.BIN").write_bytes(unpacked(shared / FLIGHT_LOGS / "quiver/00000113.BIN.xz"))
    once = readings(short)
    monkeypatch.setattr(inputs, "HOUR_S", 1.5 * np.ptp(once[:, 0]) / 1e6)
    (long := tmp_path / "long.BIN").write_bytes(inputs.again_and_again(short))
    twice = readings(long)
    assert twice[:, 1].tolist() == 2 * once[:, 1].tolist()
    assert (np.diff(twice[:, 0]) >= 0).all()
