import math

import pytest

from selfright.live.vehicle.levers.odometry import Odometry
from selfright.sim.mavlink.packets import message
from tests.live.vehicle.levers.stand_in import StandIn

STOCK = {"EKF2_EV_CTRL": 0, "EKF2_GPS_CTRL": 7, "EKF2_HGT_REF": 1, "EKF2_BARO_CTRL": 1}


class Px4(StandIn):
    def __init__(self, folder, release=(1, 16), fuses=True, **values):
        super().__init__(folder, "px4", **STOCK | values)
        self.release, self.fuses, self.lever = release, fuses, Odometry(self)

    def heard(self):
        values = {name: int(value) for name, value in self.bench.values.items()}
        if self.release < (1, 15) and values["EKF2_HGT_REF"] == 1 and not values["EKF2_GPS_CTRL"] & 2:
            self.bench.echo(7, "EKF2_GPS_CTRL")
        by_gps = values["EKF2_GPS_CTRL"] & (1 if self.release >= (1, 16) else 5)
        ratio = 0.1 if by_gps or (self.fuses and self.fed and values["EKF2_EV_CTRL"] & 1) else math.nan
        place = message("GLOBAL_POSITION_INT", lat=47e7, lon=8e7, alt=4e5)
        return [message("LOCAL_POSITION_NED"), place, message("ESTIMATOR_STATUS", pos_horiz_ratio=ratio)]

    def fly(self, seconds, **action):
        self.replace_gps(self.lever, seconds, self.heard, **action)
        return self

    @property
    def gps_controls(self):
        return [value for name, value in self.writes if name == "EKF2_GPS_CTRL"]


@pytest.mark.parametrize(("release", "control"), [((1, 16), 0), ((1, 15), 15), ((1, 14), 15)])
def test_on_each_stock_release_the_receiver_goes_off_once_the_feed_is_fused(tmp_path, release, control):
    px4 = Px4(tmp_path, release, EKF2_EV_CTRL=control).fly(10)
    first = [("EKF2_EV_CTRL", 5), *[("EKF2_HGT_REF", 0)] * (release == (1, 14))]
    assert px4.writes == [*first, ("EKF2_GPS_CTRL", 4), ("EKF2_GPS_CTRL", 0)] and not px4.findings


def test_a_heading_from_two_antennas_stays(tmp_path):
    assert Px4(tmp_path, EKF2_GPS_CTRL=15).fly(3).gps_controls == [12, 8]


@pytest.mark.parametrize(("release", "controls"), [((1, 16), [4, 7]), ((1, 15), [4, 0, 7])])
def test_a_feed_that_is_not_fused_is_a_failure_and_the_receiver_comes_back(tmp_path, release, controls):
    px4 = Px4(tmp_path, release, fuses=False).fly(5.5)
    assert px4.gps_controls == controls
    assert [(each.severity, each.message.split(":")[0]) for each in px4.findings] == [("alarm", "The gps lever failed")]
    assert not px4.fly(14).gate.ledger.held and px4.gps_controls == controls


def test_the_receiver_is_not_touched_while_vision_cannot_be_switched_on(tmp_path):
    px4 = Px4(tmp_path)
    px4.refuses = ("EKF2_EV_CTRL",)
    assert px4.fly(6).gps_controls == [] and "does not take a new EKF2_EV_CTRL" in px4.findings[0].message


@pytest.mark.parametrize(
    ("values", "link", "cause"),
    [
        ({}, {"mavlink_version": 1}, "set MAV_PROTO_VER to 2"),
        ({"EKF2_EV_CTRL": 3}, {}, "vision of its own"),
        ({"EKF2_EV_CTRL": 15, "EKF2_EV_DELAY": 40}, {}, "vision of its own"),
        ({"EKF2_EV_CTRL": 15}, {"carries_vision": True}, "vision of its own"),
        ({}, {"carries_vision": True}, "another program"),
        ({"EKF2_BARO_CTRL": 0}, {}, "set EKF2_BARO_CTRL to 1"),
    ],
)
def test_where_it_cannot_work_nothing_is_sent_and_the_cause_is_named(tmp_path, values, link, cause):
    px4 = Px4(tmp_path, **values)
    vars(px4).update(link)
    assert not px4.fly(1).writes and not px4.fed and cause in px4.deeds[0]


def test_the_variances_are_the_guards_own_but_never_a_good_receivers_better(tmp_path):
    px4 = Px4(tmp_path)

    def claimed(seconds, position_m, velocity_mps):
        fed = px4.fly(seconds, uncertainty_m=position_m, uncertainty_mps=velocity_mps).fed[-1]
        return [math.sqrt(each[index]) for each in (fed.pose_covariance, fed.velocity_covariance) for index in (0, 6)]

    assert claimed(0.5, 20, 2) == pytest.approx([4.5, 4.5, 0.9, 0.9])  # until it is taken up
    assert claimed(3, 20, 2) == pytest.approx([20, 20, 2, 2])
    assert claimed(0.1, 0.1, 0) == pytest.approx([0.5, 0.5, 0.3, 0.3])


def test_a_feed_that_a_radio_would_have_to_carry_is_told_of(tmp_path):
    ports = {"MAV_0_CONFIG": 101, "MAV_0_FORWARD": 1, "MAV_1_CONFIG": 102}
    assert "radio" in Px4(tmp_path, MAV_1_FORWARD=1, **ports).lever.caveat()
    assert not Px4(tmp_path, MAV_1_FORWARD=0, **ports).lever.caveat()


def test_a_feed_that_is_in_use_goes_on_when_something_else_begins_to_send_positions(tmp_path):
    px4 = Px4(tmp_path).fly(3)
    fed, px4.carries_vision = len(px4.fed), True
    assert len(px4.fly(1).fed) == fed + 10
