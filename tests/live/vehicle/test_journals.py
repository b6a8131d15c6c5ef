"""Whose journal is whose, with two simulated vehicles that have the same system number."""

import json

import pytest

from selfright.links.mavlink.rules import FAIL_SAFE
from selfright.live.vehicle import responders
from selfright.sim.mavlink.packets import message
from selfright.sim.served.vehicle import ServedVehicle
from tests.live.vehicle.rig import Rig, packed
from tests.vehicle.flights import SEED, learned

LEFT = {"GPS2_TYPE": (0.0, 14.0), "GPS_AUTO_SWITCH": (1.0, 0.0), "GPS_PRIMARY": (0.0, 1.0)}
SHARED = "ardupilot-1-1.jsonl"


@pytest.fixture(autouse=True)
def _no_warm_up(monkeypatch):
    monkeypatch.setattr(responders, "warm_up", lambda model: None)


def standing(board_id, changed=(), for_s=0):
    vehicle = ServedVehicle("copter", mission="line", length_m=20, seed=SEED, waits=True)
    vehicle.board_id = board_id
    vehicle.step([message("PARAM_SET", param_id=name.encode(), param_value=LEFT[name][1]) for name in changed])
    while vehicle.time_s < for_s:
        vehicle.step([])
    return vehicle


def leave_journal(journals, name):
    """As a guard that was killed in mid-recovery does."""
    entries = [{"lever": "gps", "parameter": name, "old": old, "new": new} for name, (old, new) in LEFT.items()]
    entries += [{"parameter": name, "read_back": new} for name, (_, new) in LEFT.items()]
    journals.mkdir(parents=True)
    (journals / name).write_text(text := "".join(f"\n{json.dumps(entry)}" for entry in entries))
    return text


def meet(vehicle, rig=None):
    rig, until_s = rig or Rig(learned(), FAIL_SAFE), vehicle.time_s + 4
    rig.fly(vehicle, until=lambda: vehicle.time_s > until_s)
    assert not vehicle.armed
    return rig


@pytest.mark.parametrize(("name", "deaf_s"), [(f"ardupilot-{b'first'.hex()}.jsonl", 0), (SHARED, 0), (SHARED, 4)])
def test_a_second_vehicle_neither_gets_nor_releases_the_first_ones_originals(journals, name, deaf_s):
    text = leave_journal(journals, name)
    second = standing(b"second", ["GPS_AUTO_SWITCH"])  # which its owner has set so
    rig = Rig(learned(), FAIL_SAFE)
    while second.time_s < deaf_s:  # as one that is still starting
        rig.send([packed(each) for each in second.step([])])
    meet(second, rig)
    assert list(second.changed) == ["GPS_AUTO_SWITCH"] and (journals / name).read_text() == text
    assert any("another vehicle" in each.message for each in rig.findings) == (name == SHARED)
    meet(first := standing(b"first", LEFT))
    assert first.changed == {}


@pytest.mark.parametrize("board_id", [b"first", b""])
def test_the_released_journal_is_honoured_under_its_old_name(journals, shared, board_id):
    lines = (shared / "released" / SHARED).read_text().splitlines()
    journals.mkdir(parents=True)
    (journals / SHARED).write_text("\n".join(lines[: next(n for n, line in enumerate(lines) if "disarmed" in line)]))
    rig = meet(vehicle := standing(board_id, LEFT))
    assert vehicle.changed == {}
    assert rig.watcher.session.gate.ledger.path.name == (f"ardupilot-{board_id.hex()}.jsonl" if board_id else SHARED)


def test_a_vehicle_that_takes_anothers_place_with_no_reboot_is_noticed(journals):
    text = leave_journal(journals, name := f"ardupilot-{b'first'.hex()}.jsonl")
    rig = meet(standing(b"first", LEFT), Rig(learned()))
    rig.send([], lasts_s=4)
    meet(standing(b"second", for_s=30), rig)
    assert any("another vehicle is on the link" in each for each in rig.warnings)
    assert (journals / name).read_text() == text and not rig.watcher.session.gate.ledger.held


def test_a_value_that_someone_else_has_set_is_left_and_told(journals):
    leave_journal(journals, f"ardupilot-{b'first'.hex()}.jsonl")
    vehicle = standing(b"first", LEFT)
    vehicle.step([message("PARAM_SET", param_id=b"GPS_AUTO_SWITCH", param_value=4)])
    rig = meet(vehicle)
    assert vehicle.changed == {"GPS_AUTO_SWITCH": (1, 4)}
    assert any("GPS_AUTO_SWITCH to 4, so it will not be put back to 1" in each.message for each in rig.findings)
