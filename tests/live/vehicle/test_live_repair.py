"""The repair on the simulated vehicle, through the real watcher, gate and link."""

import re
from functools import partial

import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink

import selfright
from selfright.core.parameter_names import native, spellings
from selfright.links.mavlink.rules import WRITES, Lever
from selfright.live.vehicle import repair
from selfright.sim.served.vehicle import ServedVehicle
from selfright.vehicle import tuning
from selfright.vehicle.parameters.ownership import is_self_made
from selfright.vehicle.parameters.repair_requests import at_once
from tests.live.vehicle.rig import Rig
from tests.vehicle.flights import learned

KINDS = [("ardupilot", "copter"), ("ardupilot", "rover"), ("px4", "copter")]
BAD = "param:ATC_RAT_RLL_P=1.5,ATC_RAT_RLL_D=0.05,at=20"


@pytest.fixture(autouse=True)
def _in_one_thread(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setattr(repair, "Repair", partial(repair.Repair, submit=at_once))


def flown(attack, allowed, until_s, record=None):
    rig, vehicle = Rig(learned(), allowed, record), ServedVehicle("copter", attacks=[attack], seed=11)
    rig.fly(vehicle, until=lambda: vehicle.time_s > until_s)
    rig.watcher.leave()
    rig.close()
    assert not rig.warnings
    return rig, vehicle


def test_bad_gains_are_put_back_at_once_and_the_record_does_not_blame_the_repair(tmp_path):
    rig, vehicle = flown(BAD, [Lever.REPAIR], 28, tmp_path / "watch.tlog")
    assert vehicle.changed == {}
    (alarm,) = rig.alarms
    assert (alarm.kind, set(alarm.suspects)) == ("config", {"ATC_RAT_RLL_P", "ATC_RAT_RLL_D"})
    assert all(act.sent for act in rig.acts) and rig.acts[0].boot_s - alarm.start <= 0.25
    assert [act.text.split()[0] for act in rig.acts[-2:]] == ["confirm", "leave"]

    (result,) = selfright.check(tmp_path / "watch.tlog", learned())
    (found,) = [finding for finding in result.findings if finding.kind == "config"]
    assert (found.severity, set(found.suspects)) == ("alarm", set(alarm.suspects)) and found.end < 21
    assert len(result.parameter_changes) == 4 and result.own_changes == set(result.parameter_changes[2:])


def test_without_act_it_says_once_what_it_would_have_written():
    rig, vehicle = flown(BAD, [], 23)
    assert vehicle.changed.keys() == {"ATC_RAT_RLL_P", "ATC_RAT_RLL_D"}
    assert not any(message.get_type() == "PARAM_SET" for message in rig.answers)
    said = " ".join(act.text for act in rig.acts)
    assert said.count("ATC_RAT_RLL_P to") == 1 and "--act" in said and not any(act.sent for act in rig.acts)


@pytest.mark.parametrize(("command", "result", "tuning"), [(212, 5, True), (212, 2, False), (176, 0, False)])
def test_px4s_autotune_is_known_by_its_answers(command, result, tuning):
    assert repair._tells_of_an_autotune(mavlink.MAVLink_command_ack_message(command, result)) == tuning


def rule_for(name):
    return next((rule for rule in WRITES[Lever.REPAIR] if re.fullmatch(rule.pattern, name)), None)


@pytest.mark.parametrize("kind", KINDS)
def test_the_gate_admits_every_judged_default_in_either_spelling_and_nothing_absurd(kind):
    for known, limits in tuning.judged(*kind).items():
        for spelling in () if is_self_made(known) else spellings(known):
            name, default = native(known, limits.default, [spelling])
            assert rule_for(name).within_bounds(default, float("nan")), name
            assert not any(rule_for(name).within_bounds(value, value) for value in (-0.01, 1e6, float("nan"))), name


def test_the_gate_admits_no_other_parameter_of_real_vehicles(shared):
    from selfright.formats.parameters.files import read_parameters

    judged = {name for kind in KINDS for known in tuning.judged(*kind) for name in spellings(known)}
    names = {name for path in (shared / "data/params").glob("*/*.par*") for name in read_parameters(path).values}
    assert {name for name in names - judged if rule_for(name)} == set()
