"""The commands with the real simulator and detector behind them."""

import json
from pathlib import Path

import pytest
from pymavlink import mavutil

from tests.vehicle.flights import flown


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    for seed in (1, 2, 3):
        flown(seed=seed).write_tlog(folder / f"clean-{seed}.tlog")
    flown("gps:drift=1,dir=180,at=50", seed=4, mission="polygon").write_tlog(folder / "gps-drift.tlog")
    (folder / "report.html").write_text("<!doctype html>")
    return folder


def test_a_learned_model_finds_the_drift_and_passes_a_flight_it_has_not_seen(selfright, logs):
    learned = selfright("learn", logs / "clean-1.tlog", logs / "clean-2.tlog", "-o", "m", "--seed", 3)
    assert learned.status == 0
    assert learned.out
    assert selfright("check", logs / "clean-3.tlog", "--model", "m").status == 0
    checked = selfright("check", logs / "gps-drift.tlog", "--model", "m", "--json")
    alarm = next(f for f in map(json.loads, checked.out.splitlines()) if f["severity"] == "alarm")
    assert (checked.status, alarm["culprit"]) == (1, "gps")
    assert alarm["raised"] > 50


@pytest.mark.parametrize("others", [["clean-1.tlog"], ["clean-2.tlog"]])
def test_a_model_never_replaces_a_log(selfright, logs, others):
    log = logs / "clean-1.tlog"
    before = log.read_bytes()
    ran = selfright("learn", "-o", log, *(logs / name for name in others))
    assert (ran.status, log.read_bytes()) == (2, before)
    assert "would overwrite a log" in ran.err


def test_a_file_that_is_no_model_is_named(selfright, logs):
    ran = selfright("check", logs / "clean-1.tlog", "--model", logs / "report.html")
    assert (ran.status, ran.out, len(ran.err.splitlines())) == (2, "", 1)
    assert "report.html: " in ran.err


def test_sim_writes_a_tlog_that_pymavlink_reads(selfright):
    ran = selfright("sim", "copter", "--attack", "motor:dead,at=30", "--attack", "baro:step=1,at=20", "-o", "x.tlog")
    assert ran.status == 0
    assert "crashed" in ran.out
    log = mavutil.mavlink_connection("x.tlog")
    assert log.recv_match(type="HEARTBEAT").type == mavutil.mavlink.MAV_TYPE_QUADROTOR
    log.close()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("sim copter --attack gps:wobble -o x.tlog", "wobble"),
        ("sim copter -o missing/x.tlog", "missing/x.tlog: cannot be written"),
        ("sim rover --motors 6", "does not apply to a rover"),
        ("learn taken -o missing/m", "missing/m: cannot be written"),
        ("learn taken -o .", ".: is a folder"),
        ("learn . -o m", ".: "),
        ("demo -o taken", "taken: cannot be made a folder"),
    ],
)
def test_wrong_input_gets_one_line_and_writes_nothing(selfright, line, cause):
    Path("taken").write_text("notes")
    ran = selfright(*line.split())
    assert (ran.status, ran.out, len(ran.err.splitlines())) == (2, "", 1)
    assert cause in ran.err
    assert [path.name for path in Path().iterdir()] == ["taken"]
