import pytest
from pymavlink import mavutil

from selfright.formats.flight import modes, vehicles


@pytest.mark.parametrize("mav_type", mavutil.AP_MAV_TYPE_MODE_MAP_DEFAULT)
def test_ardupilots_modes_have_pymavlinks_names(mav_type):
    names = mavutil.AP_MAV_TYPE_MODE_MAP_DEFAULT[mav_type]
    assert {number: modes.of_heartbeat("ardupilot", mav_type, number) for number in names} == names


def test_px4s_modes_have_pymavlinks_names():
    for name, (_, main, sub) in mavutil.px4_map.items():
        assert modes.of_heartbeat("px4", 2, main << 16 | sub << 24) == name


def test_an_unknown_mode_keeps_its_number():
    assert modes.of_heartbeat("ardupilot", 2, 99) == "MODE 99"
    assert modes.of_heartbeat("unknown", 2, 3) == "MODE 3"
    assert modes.of_heartbeat("px4", 2, 4 << 16 | 99 << 24) == "MODE 4.99"


@pytest.mark.parametrize(("main", "sub", "nav_state"), [(4, 9, 20), (4, 10, 22), (3, 1, 21), (10, 0, 13), (4, 11, 23)])
def test_px4s_modes_have_one_name_in_telemetry_and_on_board(main, sub, nav_state):
    name = modes.of_heartbeat("px4", 2, main << 16 | sub << 24)
    assert name == modes.of_nav_state(nav_state) and not name.startswith("MODE")


def test_a_quadplane_that_calls_itself_a_quadrotor_is_no_copter():
    quadplane = {"Q_ENABLE": 1, "Q_MAV_TYPE": 2}
    assert vehicles.ardupilot_machine(2, quadplane) == "other"
    assert modes.of_heartbeat("ardupilot", vehicles.flown_as(2, quadplane), 6) == "FBWB"
