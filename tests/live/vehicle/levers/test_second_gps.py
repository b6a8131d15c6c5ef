import numpy as np
import pymap3d
import pytest

from selfright.live.vehicle.levers.second_gps import SecondGps
from selfright.sim.mavlink.packets import message
from tests.live.vehicle.levers.stand_in import StandIn

STOCK = {"GPS2_TYPE": 0, "GPS2_DELAY_MS": 0, "GPS_AUTO_SWITCH": 1, "GPS_PRIMARY": 0, "GPS_BLEND_MASK": 5}


def fixed():
    return [message("GPS2_RAW", fix_type=3)]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"EK3_AFFINITY": 3}, "clear its GPS bit"),
        ({"EK3_SRC1_YAW": 2}, "set EK3_SRC1_YAW to 3"),
        ({"EK3_SRC1_POSXY": 6}, "no GPS is used"),
    ],
)
def test_a_set_up_in_which_the_switch_does_nothing_or_harm_is_refused(tmp_path, values, cause):
    vehicle = StandIn(tmp_path, "ardupilot", **STOCK | values)
    vehicle.replace_gps(SecondGps(vehicle), 1, fixed)
    assert not vehicle.writes and not vehicle.fed and cause in vehicle.deeds[0]


def test_a_fix_is_no_older_than_a_quick_receivers_and_has_the_guards_accuracies(tmp_path):
    vehicle = StandIn(tmp_path, "ardupilot", **STOCK, EK3_AFFINITY=2, EK3_SRC1_YAW=3)
    lever = SecondGps(vehicle)
    for tick in range(10):
        motion = {"position_m": np.array([tick, 0, 0]), "velocity_mps": np.array([10, 0, 0])}
        vehicle.replace_gps(lever, 0.1, fixed, tick, uncertainty_m=12, uncertainty_mps=1.5, **motion)
    first, *_, last = vehicle.fed
    north_m = pymap3d.geodetic2ned(last.lat / 1e7, last.lon / 1e7, last.alt, *vehicle.origin)[0]
    assert vehicle.bench.values["GPS2_DELAY_MS"] == 100 and north_m == pytest.approx(9 - 1, abs=0.02)
    assert [(each.horiz_accuracy, each.speed_accuracy) for each in (first, last)] == [(4.5, 0.9), (12, 1.5)]


def test_an_autopilot_that_does_not_follow_is_told_of_and_still_fed(tmp_path):
    vehicle = StandIn(tmp_path, "ardupilot", **STOCK)
    lever = SecondGps(vehicle)
    vehicle.replace_gps(lever, 20, fixed, astray_m=30, uncertainty_m=10)
    assert not vehicle.findings
    vehicle.replace_gps(lever, 20, fixed, astray_m=30)
    assert "does not follow" in vehicle.findings[0].message and len(vehicle.fed) == 400


def test_a_cut_down_build_is_suspected(tmp_path):
    vehicle = StandIn(tmp_path, "ardupilot", **STOCK)
    assert not SecondGps(vehicle).caveat()
    del vehicle.bench.values["GPS_BLEND_MASK"]
    assert "may lack the MAVLink GPS driver" in SecondGps(vehicle).caveat()


def test_a_second_receiver_that_is_left_far_away_is_told_of_once(tmp_path):
    vehicle = StandIn(tmp_path, "ardupilot", **STOCK)
    lever = SecondGps(vehicle)
    vehicle.replace_gps(lever, 1, fixed)  # at latitude and longitude zero, as after a feed has timed out
    lever.hear(message("GPS_RAW_INT", fix_type=3, lat=47e7, lon=8e7))
    for _ in range(3):
        lever.handle.put_back(lever.handle.held, "it is disarmed")
        vehicle.answer()
        lever.rest()
    assert ["refuse to arm" in each.message for each in vehicle.findings] == [True]
