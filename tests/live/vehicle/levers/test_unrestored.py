from types import SimpleNamespace

import pytest

from selfright.live.vehicle.levers.unrestored import Unrestored
from tests.links.mavlink.test_vehicle_gate import Bench


def started(folder, time_s):
    return Unrestored(SimpleNamespace(gate=Bench(folder).gate, time_s=time_s, tell=[].append))


@pytest.mark.parametrize(
    ("start_s", "known", "explained"),
    [(112, ["gps", "gyro"], True), (112, ["gps"], False), (170, ["gps", "gyro"], False), (40, ["gps", "gyro"], False)],
)
def test_only_a_recent_run_whose_every_lie_is_known_can_be_resumed(tmp_path, start_s, known, explained):
    assert not started(tmp_path, start_s).explain(known)
    first = started(tmp_path, 100)
    first.note(["gps"])
    first.note(["gps", "gyro"])
    assert started(tmp_path, start_s).explain(known) == explained
