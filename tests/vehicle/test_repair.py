"""The policy alone. A rule stands in for the twin: roll P over 0.5 is unsafe, and over 0.3 it cannot tell."""

from concurrent.futures import Future
from types import SimpleNamespace

import numpy as np
import pytest

from selfright.vehicle import repair, tuning
from selfright.vehicle.repair import MAX_TRIES, Mender
from selfright.vehicle.sampling.sample import GYRO
from selfright.vehicle.tuning.verdict import Verdict
from tests.vehicle.ticks import tick

P, D = "ATC_RAT_RLL_P", "ATC_RAT_RLL_D"
GOOD = {P: 0.135, D: 0.0036, "WPNAV_SPEED": 1000.0, "RTL_ALT": 1500.0, "MOT_THST_HOVER": 0.35}


@pytest.fixture(autouse=True)
def _rule_for_a_twin(monkeypatch):
    def judge(model, autopilot, machine, values):
        if values[P] > 0.5 or values.get("PSC_ACCZ_P", 0) > 2:
            return Verdict("unsafe", "oscillation", (P,) if values[P] > 0.5 else ("PSC_ACCZ_P",), (), "")
        if values[P] > 0.3:
            return Verdict("unknown", None, (P,), (), "")
        return Verdict("safe", None, (), (), "", lively=values[P] > 0.25)

    def search(model, autopilot, machine, values, free, setbacks):
        return {P: (0.2, 0.15, 0.1)[min(setbacks, 2)]} if values[P] > (0.1 if setbacks else 0.3) else {}

    monkeypatch.setattr(tuning, "judge", judge)
    monkeypatch.setattr(tuning, "repair", search)


class Vehicle:
    def __init__(self, values=GOOD, learned=GOOD, obeys=True, **options):
        self.mender = Mender(SimpleNamespace(parameters=learned), "ardupilot", "copter", **options)
        self.values, self.obeys, self.time_s = {}, obeys, 0.0
        self.findings, self.writes, self.news, self.polls = [], [], [], []
        self.set(**values)

    def set(self, **values):
        self.values |= values
        for name, value in values.items():
            self.mender.hear(self.time_s, name, value)
        return self

    def fly(self, seconds, armed=True, shakes=lambda values: False):
        since_s = self.time_s
        for _ in range(round(10 * seconds)):
            self.time_s += 0.1
            shaking = shakes(self.values)
            since_s = since_s if shaking else self.time_s
            blamed = "oscillation" if shaking else None
            orders = self.mender.tick(*tick(self.time_s, blamed=blamed, since_s=since_s, armed=np.bool_(armed)))
            self.findings += orders.findings
            self.news += orders.news
            self.polls += [self.time_s] * orders.poll
            if orders.writes and self.obeys:
                self.writes.append(orders.writes)
                self.set(**orders.writes)
        return self

    @property
    def alarms(self):
        return [finding for finding in self.findings if finding.severity == "alarm"]


def test_an_unsafe_burst_is_undone_on_the_next_tick_with_all_that_follows_it():
    vehicle = Vehicle().fly(5).set(**{P: 0.9}).fly(0.1)
    assert vehicle.writes == [{P: 0.135}] and vehicle.polls == pytest.approx([5.1])
    vehicle.fly(0.5).set(**{D: 0.01}).fly(10)
    assert vehicle.values == GOOD
    raised, ended = vehicle.findings
    assert (raised.culprit, raised.end, ended.suspects) == (P, None, (P, D)) and ended.end is not None
    vehicle.fly(1, armed=False)
    assert [text.split()[0] for text in vehicle.news] == ["confirm", "leave"] and vehicle.values == GOOD


def test_harmless_tuning_is_noted_and_kept_and_is_what_a_repair_goes_back_to():
    vehicle = Vehicle().fly(5).set(**{P: 0.2, "RTL_ALT": 3000, "MOT_THST_HOVER": 0.3}).fly(5)
    (note,) = vehicle.findings
    assert (note.severity, set(note.suspects), vehicle.writes) == ("note", {P, "RTL_ALT"}, [])
    assert vehicle.set(**{P: 0.9}).fly(1).writes == [{P: 0.2}]


def test_what_the_twin_cannot_tell_is_undone_only_if_the_flight_suffers():
    assert Vehicle().fly(5).set(**{P: 0.4}).fly(30).writes == []
    vehicle = Vehicle().fly(8).set(**{P: 0.4}).fly(20).fly(10, shakes=lambda values: values[P] > 0.3)
    assert vehicle.writes == [{P: 0.135}] and "oscillated" in vehicle.alarms[0].message


@pytest.mark.parametrize("change", [{}, {"RTL_ALT": 100}])
def test_an_incident_with_no_gain_changed_brings_no_write(change):
    vehicle = Vehicle().fly(5).set(**change).fly(3).fly(30, shakes=lambda values: True)
    assert vehicle.writes == vehicle.alarms == [] and vehicle.mender.incident == "oscillation"


def test_a_change_long_before_an_incident_or_in_answer_to_it_is_not_blamed():
    assert Vehicle().fly(5).set(**{P: 0.2}).fly(70).fly(20, shakes=lambda values: True).writes == []
    vehicle = Vehicle().fly(5)

    def lowered_meanwhile(values):
        if vehicle.time_s > 12 and values[P] > 0.1:
            vehicle.set(**{P: 0.1})
        return True

    assert vehicle.fly(30, shakes=lowered_meanwhile).writes == []


def test_on_the_ground_it_warns_and_writes_only_once_armed_and_only_what_it_must():
    vehicle = Vehicle(GOOD | {P: 0.9, "WPNAV_SPEED": 300}).fly(5, armed=False)
    assert vehicle.writes == [] and vehicle.alarms[0].message.startswith(f"Do not set off with {P} 0.9")
    assert vehicle.fly(1).writes == [{P: 0.135}]


def test_an_alarm_on_the_ground_ends_when_the_operator_mends_the_value():
    vehicle = Vehicle().fly(2, armed=False).set(**{P: 0.9}).fly(5, armed=False).set(**{P: 0.2}).fly(5, armed=False)
    assert [alarm.end is None for alarm in vehicle.alarms] == [True, False] and vehicle.fly(5).writes == []


def test_with_no_good_values_it_searches():
    vehicle = Vehicle(GOOD | {P: 0.9}, learned={}).fly(10)
    assert vehicle.writes == [{P: 0.2}] and "found on the twin" in vehicle.news[0]


@pytest.mark.parametrize("calm_s", [1, 20])
def test_a_repair_that_still_rocks_is_followed_by_bolder_ones_even_after_its_alarm_has_ended(calm_s):
    vehicle = Vehicle(GOOD | {P: 0.9}, learned={}).fly(calm_s).fly(40, shakes=lambda values: values[P] > 0.1)
    assert vehicle.writes == [{P: 0.2}, {P: 0.15}, {P: 0.1}] and vehicle.news[-1].startswith("confirm")


def test_a_repair_that_has_flown_well_is_not_blamed():
    vehicle = Vehicle(GOOD | {P: 0.9}, learned={}).fly(repair.MATTERS_S + 10).fly(20, shakes=lambda values: True)
    assert vehicle.writes == [{P: 0.2}]


@pytest.mark.parametrize("learned", [GOOD, {}])
@pytest.mark.parametrize("own", [{"WPNAV_SPEED": 700}, {P: 0.28}, {P: 0.4}])
def test_values_that_nobody_changed_and_the_twin_does_not_condemn_are_left_alone_in_any_weather(own, learned):
    vehicle = Vehicle(GOOD | own, learned).fly(10).fly(60, shakes=lambda values: True)
    assert vehicle.writes == vehicle.findings == []


@pytest.mark.parametrize("gain", [0.2, 0.9])
def test_an_incident_that_outlasts_a_repair_spreads_it_to_no_other_parameter(gain):
    vehicle = Vehicle(GOOD | {"WPNAV_SPEED": 700, D: 0.005}).fly(8).set(**{P: gain}).fly(8)
    vehicle.fly(90, shakes=lambda values: True)
    assert {name for write in vehicle.writes for name in write} == {P}


@pytest.mark.parametrize(("change", "writes"), [({"WPNAV_SPEED": 700}, []), ({P: 0.4}, [{P: 0.135}])])
def test_a_change_before_take_off_is_blamed_only_if_the_twin_does_not_clear_it(change, writes):
    vehicle = Vehicle().fly(2, armed=False).set(**change).fly(5, armed=False).fly(10)
    assert vehicle.fly(8, shakes=lambda values: True).writes == writes
    assert bool(vehicle.alarms) == bool(writes)


def test_of_the_models_values_it_takes_only_those_that_the_cure_needs():
    learned = GOOD | {"PSC_ACCZ_P": 0.5}
    vehicle = Vehicle(GOOD | {P: 0.9, "PSC_ACCZ_P": 3, "WPNAV_SPEED": 300}, learned).fly(2)
    assert vehicle.writes == [{P: 0.135, "PSC_ACCZ_P": 0.5}]


def test_it_goes_further_back_while_the_flight_does_not_recover_and_then_gives_up():
    vehicle = Vehicle().fly(8).set(**{P: 0.2}).fly(8).set(**{P: 0.25}).fly(8).fly(90, shakes=lambda values: True)
    assert vehicle.writes == [{P: 0.2}, {P: 0.135}]
    assert [text.split()[0] for text in vehicle.news] == ["give"]


@pytest.mark.parametrize("every_s", [0.2, 1, 10])
def test_whoever_insists_has_the_last_word(every_s):
    vehicle = Vehicle().fly(5)
    for _ in range(40):
        vehicle.set(**{P: 0.9}).fly(every_s)
    assert MAX_TRIES <= len(vehicle.writes) <= 4 * MAX_TRIES and vehicle.values[P] == 0.9
    assert sum(text.startswith("give up") for text in vehicle.news) == 1


def test_a_stale_answer_never_becomes_the_value_to_keep():
    vehicle = Vehicle().fly(5).set(**{P: 0.9}).fly(0.1)
    vehicle.mender.hear(vehicle.time_s, P, 0.9, ours=True)
    assert vehicle.fly(10).writes == [{P: 0.135}] * 2 and len(vehicle.alarms) == 2


@pytest.mark.parametrize(("swings_s", "writes"), [(3, {}), (12, {P: 0.135})])
def test_a_slow_swing_that_the_guard_excuses_undoes_a_change_but_a_corner_does_not(swings_s, writes):
    vehicle = Vehicle().fly(8).set(**{P: 0.4}).fly(3)
    for time_s in np.arange(0, 12, 0.1):
        readings = np.zeros((6, 3, 3))
        readings[GYRO, 0, 0] = 0.7 * np.sin(2 * time_s) * (time_s < swings_s)
        orders = vehicle.mender.tick(*tick(11.1 + time_s, readings=readings))
    assert orders.writes == writes


def test_a_winding_route_that_keeps_roll_and_pitch_each_under_the_limit_is_no_swing():
    vehicle = Vehicle().fly(8).set(**{P: 0.2}).fly(3)
    for time_s in np.arange(0, 20, 0.1):
        readings = np.zeros((6, 3, 3))
        readings[GYRO, 0, :2] = 0.36 * np.sin(2 * time_s), 0.36 * np.cos(2 * time_s)
        assert vehicle.mender.tick(*tick(11.1 + time_s, readings=readings)).writes == {}


def test_a_script_that_never_stops_writing_is_reported_in_parts_and_not_kept_for_ever():
    vehicle = Vehicle().fly(1)
    for second in range(1, 5002):
        vehicle.mender.hear(second, "RTL_ALT", 2000 + second)
    assert [each.suspects for each in vehicle.mender.decide(5001, True).findings] == [("RTL_ALT",)]


def test_the_autotune_is_left_alone():
    vehicle = Vehicle().fly(5)
    vehicle.mender.autotuning(vehicle.time_s)
    vehicle.set(**{P: 0.9}).fly(10, shakes=lambda values: True).fly(20)
    assert vehicle.writes == vehicle.alarms == [] and vehicle.findings[0].message.startswith("The autotune")


def test_writes_are_in_the_vehicles_own_names_and_units():
    vehicle = Vehicle({P: 0.135, "PSC_D_ACC_P": 0.05}, learned={P: 0.135, "PSC_ACCZ_P": 0.5})
    assert vehicle.fly(2).set(PSC_D_ACC_P=0.25).fly(1).writes == [{"PSC_D_ACC_P": 0.05}]
    assert vehicle.alarms[0].culprit == "PSC_D_ACC_P"


def test_half_of_a_retuning_is_not_undone_when_the_rest_arrives_while_the_twin_flies():
    waiting = []

    def later(job):
        waiting.append((job, Future()))
        return waiting[-1][1]

    def work():
        job, future = waiting.pop()
        future.set_result(job())
        vehicle.fly(0.1)

    vehicle = Vehicle(submit=later).fly(1)
    work()
    vehicle.fly(1).set(**{P: 0.9}).fly(0.1).set(**{P: 0.2})
    work()
    work()
    assert vehicle.fly(5).writes == vehicle.alarms == []


def test_a_twin_that_condemns_values_which_have_flown_well_is_not_believed(monkeypatch):
    vehicle = Vehicle(GOOD | {P: 0.2}).fly(repair.MATTERS_S + 5)
    monkeypatch.setattr(vehicle.mender, "_judge", lambda values: Verdict("unsafe", "crash", (), (), ""))
    assert vehicle.set(**{P: 0.21}).fly(5).writes == []
