from pathlib import Path

import pytest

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
    ],
)
def test_a_wrong_mission_is_named_and_nothing_is_lost(selfright, line, cause):
    Path("m.waypoints").write_text(MISSION)
    ran = selfright("sim", "copter", *line.split())
    assert (ran.status, len(ran.err.splitlines()), Path("m.waypoints").read_text()) == (2, 1, MISSION)
    assert cause in ran.err
