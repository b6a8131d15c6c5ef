from types import SimpleNamespace

import numpy as np

from selfright.live.vehicle.levers.modes import MODES, Halt
from selfright.live.vehicle.levers.takeover import Takeover
from selfright.vehicle.action import Action
from tests.live.vehicle.levers.stand_in import StandIn

COPTER = MODES["ardupilot", "copter"]


class Flight(StandIn):
    def __init__(self, folder, **values):
        super().__init__(folder, "ardupilot", GUID_OPTIONS=0, FRAME_CLASS=1, **values)
        self.custom_mode, self.lever = COPTER.missions[0], Takeover(self, COPTER)

    def astray(self, seconds, misled=True, delay_s=0.0, take_over=True):
        evidence = SimpleNamespace(under_way=True, near_ground=False, attitude_rad=np.zeros(3))
        self.bench.after(0, delay_s=delay_s)
        for _ in range(round(10 * seconds)):
            self.lever.heed_mode()
            self.lever.tick(SimpleNamespace(throttle=0.5), evidence, Action(take_over=take_over, misled=misled))
            self.answer()
        return self.lever

    @property
    def modes(self):
        return [each.param2 for each in self.fed if each.get_type() == "COMMAND_LONG"]


def test_an_autopilot_that_is_coming_round_keeps_the_controls(tmp_path):
    flight = Flight(tmp_path)
    assert not flight.astray(3, misled=False).active and flight.astray(0.1).active


def test_a_takeover_that_the_link_no_longer_carries_ends_in_a_landing(tmp_path):
    flight = Flight(tmp_path)
    flight.astray(3)
    flight.custom_mode = COPTER.steered
    assert not flight.astray(2.5, delay_s=1).failure and not flight.astray(0.1).failure
    assert not flight.astray(2.5, delay_s=1).failure and "no longer be sent" in flight.astray(1, delay_s=1).failure


def test_a_takeover_whose_mode_the_vehicle_lacks_fails_within_seconds(tmp_path):
    flight = Flight(tmp_path)
    assert not flight.astray(4.5).failure and flight.astray(1).failure == "the takeover lever failed"
    asked = len(flight.modes)
    assert (
        not flight.astray(5).active and len(flight.modes) == asked and "refuses the mode" in flight.findings[0].message
    )


def test_a_mission_that_would_start_again_goes_on_after_a_takeover(tmp_path):
    flight = Flight(tmp_path, MIS_RESTART=1)
    flight.refuses = ("MIS_RESTART",)
    flight.astray(2.5)
    flight.custom_mode = COPTER.steered
    flight.astray(1, take_over=False)
    assert COPTER.missions[0] not in flight.modes
    flight.refuses = ()
    flight.astray(1, take_over=False)
    assert flight.modes[-1] == COPTER.missions[0] and flight.bench.values["MIS_RESTART"] == 0
    flight.custom_mode = COPTER.missions[0]
    assert not flight.astray(1, take_over=False).active and flight.bench.values["MIS_RESTART"] == 1


def test_a_landing_that_does_not_begin_is_an_alarm_and_is_still_asked_for(tmp_path):
    flight = Flight(tmp_path)
    halt = Halt(flight, COPTER)
    for _ in range(50):
        halt.ask("why")
        flight.answer()
    assert len(flight.modes) > 15 and [each.severity for each in flight.findings] == ["alarm"]


def test_no_mode_is_asked_of_what_may_be_a_quadplane(tmp_path):
    flight = Flight(tmp_path)
    del flight.bench.values["FRAME_CLASS"]
    Halt(flight, COPTER).ask("why")
    flight.astray(5)
    assert not flight.fed and all("quadplane" in deed for deed in flight.deeds) and len(flight.deeds) == 2
