import pytest
from pymavlink import mavutil

from selfright.formats import modes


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
