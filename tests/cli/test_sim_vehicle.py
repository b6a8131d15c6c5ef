import signal
from pathlib import Path

import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink

MISSION = "QGC WPL 110\n0\t1\t0\t16\t0\t0\t0\t0\t47\t8\t400\t1\n1\t0\t3\t16\t0\t0\t0\t0\t47.0005\t8\t10\t1\n"


def test_a_rover_drives_a_mission_file(selfright):
    Path("my field").write_text(MISSION)
    ran = selfright("sim", "rover", "--mission", "my field", "-o", "rover.tlog")
    assert ran.status == 0
    assert ran.out.startswith("my field mission in ")
    assert ": finished at " in ran.out
    assert Path("rover.tlog").stat().st_size


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--mission gone.plan", "gone.plan: cannot be read"),
        ("--mission square", "use one of line, polygon"),
        ("--mission m.waypoints -o m.waypoints", "would overwrite the mission"),
        ("--mission m.waypoints --length 100", "none with a mission file"),
        ("--speed 5", "give --cruise"),
        ("--serve udp:127.0.0.1:14550 -o a.tlog", "do not go together"),
        ("--serve udp:127.0.0.1:14550 --speed nan", "from 0.1 to 100"),
        ("--serve 14550", "is no address"),
    ],
)
def test_a_wrong_mission_is_named_and_nothing_is_lost(selfright, line, cause):
    Path("m.waypoints").write_text(MISSION)
    ran = selfright("sim", "copter", *line.split())
    assert (ran.status, len(ran.err.splitlines()), Path("m.waypoints").read_text()) == (2, 1, MISSION)
    assert cause in ran.err


def test_a_served_vehicle_shows_a_clients_text_and_what_it_changed_after_ctrl_c(selfright, monkeypatch):
    mav = mavlink.MAVLink(None, 1, 191)
    script = [
        mav.heartbeat_encode(18, 8, 0, 0, 0),
        mav.param_set_encode(1, 1, b"GPS_PRIMARY", 1, mavlink.MAV_PARAM_TYPE_INT8),
        mav.statustext_encode(2, b"gps \x1b[2Jlies"),
    ]

    class Port:
        address = "udp:127.0.0.1:14550"
        send = close = staticmethod(lambda *_: None)

        def receive(self):
            if len(script) == 1:
                signal.raise_signal(signal.SIGINT)
            return [script.pop(0).pack(mav)]

    monkeypatch.setattr("selfright.cli.sim.vehicle.open_port", lambda _: Port())
    ran = selfright("sim", "rover", "--serve", Port.address)
    text, outcome, changed = ran.out.splitlines()
    assert (ran.status, changed) == (0, "GPS_PRIMARY is 1, and was 0 at the start")
    assert "from 1/191: gps " in text
    assert "\x1b" not in text
    assert "still not done" in outcome
    assert "arms once it hears a client's heartbeat" in ran.err
