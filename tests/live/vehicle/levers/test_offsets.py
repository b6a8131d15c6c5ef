"""When offsets are written, on a vehicle that takes and echoes every write at once."""

from types import SimpleNamespace

import numpy as np
import pytest

from selfright.live.vehicle.levers.calibrations import every_name
from selfright.live.vehicle.levers.offsets import Offsets
from selfright.vehicle.action import Action
from selfright.vehicle.monitors import arbitration
from selfright.vehicle.sampling.sample import BARO, CHANNEL_OF_SENSOR, CHANNELS, SENSORS, SLOTS
from tests.live.vehicle.levers.stand_in import StandIn

PA_PER_M = 12


class Vehicle(StandIn):
    def __init__(self, folder, autopilot, instances=(0, 1), **values):
        super().__init__(folder, autopilot, **dict.fromkeys(every_name(autopilot), 0.0) | values)
        self.instances = {"gyro": instances, "baro": (0,)}
        self.lever = Offsets(self)

    def tick(self, sensor, offset, accused=True, which=arbitration.EVERY_SLOT, misled=False):
        judged, offsets = arbitration.start(), np.zeros((len(CHANNELS), 3))
        lying = np.arange(len(judged.form)) == SENSORS.index(sensor)
        judged = judged._replace(form=lying * accused * arbitration.Form.ADDITIVE, which=lying * which)
        offsets[CHANNEL_OF_SENSOR[SENSORS.index(sensor)], : np.size(offset)] = offset
        readings = np.zeros((len(CHANNELS), SLOTS, 3))
        readings[BARO, 0] = offsets[BARO]  # the guard's height is zero
        self.lever.check(SimpleNamespace(readings=readings), Action(misled=misled))
        self.lever.tick(SimpleNamespace(verdict=judged), Action(offsets=offsets))
        names = self.answer()
        for name in names:
            self.lever.changed(name, announced=True)
        return names


def written(folder, autopilot, offsets_radps, **verdicts):
    """The time, name and value of each write, for one roll offset a tick."""
    vehicle = Vehicle(folder, autopilot)
    ticks = enumerate(vehicle.tick("gyro", offset, **verdicts) for offset in offsets_radps)
    return [(tick / 10, name, vehicle.bench.values[name]) for tick, names in ticks for name in names]


def test_nothing_is_written_in_a_flight_with_no_alarm(tmp_path):
    assert written(tmp_path, "ardupilot", [0.1] * 5, accused=False) == []


@pytest.mark.parametrize(("which", "names"), [(arbitration.EVERY_SLOT, ["GYR", "GYR2"]), (0, ["GYR"])])
def test_only_the_gyros_that_lie_get_the_offset_and_small_changes_are_left(tmp_path, which, names):
    writes = written(tmp_path, "ardupilot", 0.2 + 0.01 * np.sin(np.arange(20)), which=which)
    assert writes == [(0, f"INS_{name}OFFS_X", 0.2) for name in names]


def test_px4_gets_a_write_only_when_it_will_take_it_up_at_once(tmp_path):
    times_s = sorted({time_s for time_s, *_ in written(tmp_path, "px4", np.linspace(0.1, 1, 50))})
    assert times_s[0] == 0 and len(times_s) >= 5 and np.diff(times_s).min() > 1


def test_three_imus_share_the_writes_that_there_are(tmp_path):
    vehicle = Vehicle(tmp_path, "ardupilot", instances=(0, 1, 2))
    names = [f"INS_GYR{number}OFFS_{axis}" for number in ("", 2, 3) for axis in "XY"]
    for offset in np.linspace(1.1, 0.15, 21):
        vehicle.tick("gyro", [offset, offset])
        assert max(vehicle.bench.values[name] for name in names) - offset < 0.11  # what it falls by in two ticks


def test_offsets_that_leave_the_autopilot_astray_have_failed(tmp_path):
    vehicle = Vehicle(tmp_path, "ardupilot")
    for misled in [True] * 100 + [False] + [True] * 100:
        vehicle.tick("gyro", 0.2, misled=misled)
    assert not vehicle.findings
    for _ in range(60):
        vehicle.tick("gyro", 0.2, misled=True)
    assert [each.message for each in vehicle.findings] == ["The offsets lever failed: the autopilot is still astray"]


def test_px4s_barometer_is_corrected_in_the_slot_that_is_in_use_or_not_at_all(tmp_path):
    slots = {"CAL_BARO0_ID": 11, "CAL_BARO0_PRIO": 50, "CAL_BARO1_ID": 12, "CAL_BARO1_PRIO": 75, "CAL_BARO2_PRIO": 99}
    assert Vehicle(tmp_path, "px4", **slots).tick("baro", 5) == ["CAL_BARO1_OFF"]
    unslotted = Vehicle(tmp_path / "other", "px4", CAL_BARO0_PRIO=-1)
    assert unslotted.tick("baro", 5) == [] and "calibrate the barometer" in unslotted.deeds[0]


@pytest.mark.parametrize(("step_m", "drift_mps"), [(14, 0), (3, 0), (-3, -0.5), (0, 3)])
@pytest.mark.parametrize("takes", [True, False])
def test_a_barometer_that_ignores_its_offset_is_not_chased(tmp_path, takes, step_m, drift_mps):
    vehicle, noise = Vehicle(tmp_path, "px4", CAL_BARO0_ID=11, CAL_BARO0_PRIO=50), np.random.default_rng(0)
    for tick in range(300):
        added_back_m = -vehicle.bench.values["CAL_BARO0_OFF"] / PA_PER_M
        fault_m = (step_m + drift_mps * tick / 10) * (tick > 10) + (0 if takes else added_back_m)
        vehicle.tick("baro", (fault_m + noise.normal(0, 0.25)) * (tick > 10), accused=tick > 10)
    if takes:
        assert not vehicle.findings and added_back_m == pytest.approx(fault_m, abs=4)
    else:
        assert "does not take CAL_BARO0_OFF" in vehicle.findings[0].message
        assert added_back_m == 0 and len(vehicle.writes) <= 8
