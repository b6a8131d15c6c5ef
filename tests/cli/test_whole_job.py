"""The commands with the real simulator and detector behind them."""

import json
from pathlib import Path

import pytest
from pymavlink import mavutil

from selfright import cli


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "new"
    assert cli.run(["demo", "-o", str(folder)]) == 0
    return folder


def test_the_demo_reports_the_drift(demo):
    html = (demo / "demo-report.html").read_text()
    assert "GPS" in html.partition("<h1>")[2].partition("</h1>")[0]
    assert "True track, unguarded" in html and "True track, guarded" in html


def test_a_learned_model_finds_the_drift_and_passes_a_flight_it_has_not_seen(selfright, demo):
    learned = selfright("learn", demo / "demo-clean-1.tlog", demo / "demo-clean-2.tlog", "-o", "m", "--seed", 3)
    assert learned.status == 0
    assert learned.out
    assert selfright("check", demo / "demo-clean-3.tlog", "--model", "m").status == 0
    checked = selfright("check", demo / "demo-gps-drift.tlog", "--model", "m", "--json")
    alarm = next(f for f in map(json.loads, checked.out.splitlines()) if f["severity"] == "alarm")
    assert (checked.status, alarm["culprit"]) == (1, "gps")
    assert alarm["raised"] > 50


@pytest.mark.parametrize("others", [["demo-clean-1.tlog"], ["demo-clean-2.tlog"]])
def test_a_model_never_replaces_a_log(selfright, demo, others):
    log = demo / "demo-clean-1.tlog"
    before = log.read_bytes()
    ran = selfright("learn", "-o", log, *(demo / name for name in others))
    assert (ran.status, log.read_bytes()) == (2, before)
    assert "would overwrite a log" in ran.err


def test_a_file_that_is_no_model_is_named(selfright, demo):
    ran = selfright("check", demo / "demo-clean-1.tlog", "--model", demo / "demo-report.html")
    assert (ran.status, ran.out, len(ran.err.splitlines())) == (2, "", 1)
    assert "demo-report.html: " in ran.err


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
