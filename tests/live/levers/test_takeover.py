from types import SimpleNamespace

import numpy as np

from selfright.live.levers.modes import MODES
from selfright.live.levers.takeover import Takeover
from selfright.vehicle.action import Action
from tests.links.mavlink.test_vehicle_gate import Bench

COPTER = MODES["ardupilot", "copter"]


class Flight:
    def __init__(self, folder):
        self.bench = Bench(folder, GUID_OPTIONS=0)
        vehicle = {"autopilot": "ardupilot", "machine": "copter", "target": (1, 1), "custom_mode": COPTER.missions[0]}
        self.cockpit = SimpleNamespace(gate=self.bench.gate, parameters=self.bench, act=lambda *_, **__: 0, **vehicle)
        self.lever = Takeover(self.cockpit, COPTER)

    def astray(self, seconds, misled=True, delay_s=0.0):
        evidence = SimpleNamespace(under_way=True, near_ground=False, attitude_rad=np.zeros(3))
        for _ in range(round(10 * seconds)):
            self.bench.after(0.1, delay_s=delay_s)
            self.lever.tick(SimpleNamespace(throttle=0.5), evidence, Action(take_over=True, misled=misled))
        return self.lever


def test_an_autopilot_that_is_coming_round_keeps_the_controls(tmp_path):
    flight = Flight(tmp_path)
    assert not flight.astray(3, misled=False).active and flight.astray(0.1).active


def test_a_takeover_that_the_link_no_longer_carries_ends_in_a_landing(tmp_path):
    flight = Flight(tmp_path)
    flight.astray(3)
    flight.cockpit.custom_mode = COPTER.steered
    assert not flight.astray(2.5, delay_s=1).failure and not flight.astray(0.1).failure
    assert not flight.astray(2.5, delay_s=1).failure and "no longer be sent" in flight.astray(1, delay_s=1).failure
