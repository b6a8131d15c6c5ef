"""One guard, three drivers: a log, a tick at a time, and the simulator's loop."""

import numpy as np
import pytest

import selfright
from selfright.trials import fly_guarded, to_recording
from selfright.vehicle import recovery
from selfright.vehicle.drivers.stream import Guard
from selfright.vehicle.sampling.sample import Sample
from tests.vehicle.flights import learned

ATTACKS = ["gps:step=25,at=30,for=10", "gyro:step=0.3,axis=y,at=70,for=8"]


def test_the_three_drivers_agree_and_the_guard_saves_the_mission():
    model, flight = learned(), {"seed": 11, "attacks": ATTACKS}
    (trial,) = fly_guarded([flight], recovery, (model.twin, model.pilot), keep_logs=True)
    assert selfright.simulate(**flight).ending == "crashed"
    assert trial.scores.success

    (result,) = selfright.check(to_recording(trial.flight), model)
    guard = Guard(model)
    ticks = (Sample(*tick) for tick in zip(*trial.samples, strict=True))
    raised = [each for tick in ticks for each in guard.step(tick) if each.end is None and each.severity == "alarm"]
    in_the_loop_s = trial.time_s[np.diff(trial.actions.alarm.astype(int), prepend=0) > 0]

    assert [alarm.culprit for alarm in result.alarms] == [alarm.culprit for alarm in raised] == ["gps", "gyro"]
    assert [alarm.raised for alarm in raised] == pytest.approx([alarm.raised for alarm in result.alarms], abs=0.01)
    # A recovery may begin on the evidence, a few ticks before the finding has settled on its wording.
    assert in_the_loop_s == pytest.approx([alarm.raised for alarm in result.alarms], abs=0.31)
