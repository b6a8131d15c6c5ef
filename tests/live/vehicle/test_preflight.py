from dataclasses import replace

import pytest

from selfright import InputError
from selfright.links.mavlink.rules import FAIL_SAFE
from selfright.live.vehicle import responders
from selfright.live.vehicle.watcher import open_watcher
from selfright.sim.mavlink.packets import message
from selfright.sim.served.vehicle import ServedVehicle
from tests.live.vehicle.rig import Rig, free_port, packed
from tests.vehicle.flights import SEED, learned


@pytest.fixture(autouse=True)
def _no_warm_up(monkeypatch):
    monkeypatch.setattr(responders, "warm_up", lambda model: None)


def served(hears=bool, says=bool, waits=False):
    vehicle = ServedVehicle("copter", mission="line", length_m=20, seed=SEED, waits=waits)
    step = vehicle.step
    vehicle.step = lambda messages: list(filter(says, step(list(filter(hears, messages)))))
    return vehicle


def briefings(vehicle, until_s, rig=None):
    rig = rig or Rig(learned(), FAIL_SAFE)
    rig.fly(vehicle, until=lambda: vehicle.armed or vehicle.time_s > until_s)
    return [each.message for each in rig.findings if each.message.startswith("Levers")]


def test_before_the_arming_it_tells_which_levers_there_are():
    assert briefings(served(), 10) == [
        "Levers ready: gps, imu, land, repair, offsets (with --allow), takeover (with --allow)"
    ]


def test_it_says_what_to_set_for_the_others_and_tells_again_once_that_is_done():
    vehicle, rig = served(hears=lambda each: each.get_type() != "HEARTBEAT", waits=True), Rig(learned())
    vehicle.step([message("PARAM_SET", param_id=b"GPS2_TYPE", param_value=1)])
    (first,) = briefings(vehicle, 6, rig)
    assert (
        first.startswith("Levers for --act: imu, land") and "Not gps: GPS2_TYPE" in first and "set that to 0" in first
    )
    vehicle.step([message("PARAM_SET", param_id=b"GPS2_TYPE", param_value=0)])
    rig.watcher.session.parameters.reread(["GPS2_TYPE"])
    assert briefings(vehicle, 8, rig)[1].startswith("Levers for --act: gps, imu")


def test_a_slow_imu_and_missing_outputs_are_told():
    def slow(each):
        return each.get_type() != "RAW_IMU" or each.time_usec % 80_000 == 0

    (told,) = briefings(served(says=slow), 10)
    assert "ready: gps, imu, land, repair. Not offsets, takeover: the IMU comes less than 18 times a second" in told
    (told,) = briefings(served(says=lambda each: each.get_type() != "SERVO_OUTPUT_RAW"), 10)
    assert "ready: land. Not gps, imu, repair, offsets, takeover: no motor outputs come" in told


def test_act_on_a_vehicle_that_does_not_hear_the_guard_is_refused():
    with pytest.raises(InputError, match=r"--act has no lever here \(the vehicle does not answer"):
        briefings(served(hears=lambda _: False, waits=True), 40)


def test_act_on_a_plane_is_refused_before_the_link_is_opened():
    source, plane = f"udp:127.0.0.1:{free_port()}", replace(learned(), machine="plane")
    with pytest.raises(InputError, match="--act has no lever for a plane"):
        open_watcher(source, plane, act=True)
    assert open_watcher(source, plane)


def test_a_quadplane_that_calls_itself_a_quadrotor_is_found_out():
    rig = Rig(learned(), FAIL_SAFE)
    beat = packed(message("HEARTBEAT", type=2, autopilot=3, custom_mode=6, system_status=3))
    rig.send([beat, packed(message("PARAM_VALUE", param_id=b"Q_ENABLE", param_value=1))])
    with pytest.raises(InputError, match="but the model is of a quadcopter"):
        rig.send([beat])
    assert rig.watcher.session.mode == "FBWB"


def test_act_on_a_vehicle_that_sends_only_heartbeats_is_refused():
    rig, beat = Rig(learned(), FAIL_SAFE), packed(message("HEARTBEAT", type=2, autopilot=3, system_status=3))
    with pytest.raises(InputError, match="--act has no lever here"):
        for _ in range(40):
            rig.send([beat], lasts_s=1)
    assert rig.wall_s > 30
