"""When offsets are written, on a vehicle that takes and echoes every write at once."""

from types import SimpleNamespace

import numpy as np
import pytest

from selfright.live.levers.calibrations import every_name
from selfright.live.levers.offsets import Offsets
from selfright.vehicle import verdict
from selfright.vehicle.action import Action
from selfright.vehicle.sample import CHANNELS, GYRO, SENSORS
from tests.links.mavlink.test_vehicle_gate import Bench


def written(folder, autopilot, offsets_radps, accused=True, which=verdict.EVERY_SLOT):
    """The time, name and value of each write, for one roll offset a tick."""
    bench = Bench(folder, **dict.fromkeys(every_name(autopilot), 0.0))
    cockpit = SimpleNamespace(gate=bench.gate, parameters=bench, autopilot=autopilot, instances={"gyro": (0, 1)})
    cockpit.act = cockpit.cancel = lambda *_, **__: None
    lever, judged, writes = Offsets(cockpit), verdict.start(), []
    gyro = np.arange(len(judged.form)) == SENSORS.index("gyro")
    evidence = SimpleNamespace(verdict=judged._replace(form=gyro * accused * verdict.Form.LIE, which=gyro * which))
    for tick, offset in enumerate(offsets_radps):
        bench.after(0.1)
        cockpit.time_s, offsets = bench.now.time_s, np.zeros((CHANNELS, 3))
        offsets[GYRO, 0] = offset
        lever.tick(evidence, Action(offsets=offsets))
        for name, value in bench.sent[::2]:
            bench.echo(value, name)
            lever.changed(name, announced=True)
            writes.append((tick / 10, name, value))
        bench.sent.clear()
    return writes


def test_nothing_is_written_in_a_flight_with_no_alarm(tmp_path):
    assert written(tmp_path, "ardupilot", [0.1] * 5, accused=False) == []


@pytest.mark.parametrize(("which", "names"), [(verdict.EVERY_SLOT, ["GYR", "GYR2"]), (0, ["GYR"])])
def test_only_the_gyros_that_lie_get_the_offset_and_small_changes_are_left(tmp_path, which, names):
    writes = written(tmp_path, "ardupilot", 0.2 + 0.01 * np.sin(np.arange(20)), which=which)
    assert writes == [(0, f"INS_{name}OFFS_X", 0.2) for name in names]


def test_px4_gets_a_write_only_when_it_will_take_it_up_at_once(tmp_path):
    times_s = sorted({time_s for time_s, *_ in written(tmp_path, "px4", np.linspace(0.1, 1, 50))})
    assert times_s[0] == 0 and len(times_s) >= 5 and np.diff(times_s).min() > 1
