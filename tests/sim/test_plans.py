import numpy as np
import pytest

from selfright.core.errors import InputError
from selfright.core.inputs.plan import Plan, Step
from selfright.sim import simulate

PLAN = Plan(
    "field.plan",
    (
        Step("go", (40, 0), 10, wait_s=5, speed_mps=2),
        Step("circle", (40, 30), turns=-1.5, radius_m=10),
        Step("land", (0, 60)),
    ),
)


@pytest.mark.parametrize("vehicle", ["copter", "rover"])
def test_a_plan_is_followed(vehicle):
    flight = simulate(vehicle, mission=PLAN, seed=1)
    track = flight.position_m[:, :2]
    assert flight.ending == "finished"
    assert np.linalg.norm(track[-1] - (0, 60)) < 2
    assert 5 < (np.linalg.norm(track - (40, 0), axis=1) < 2).sum() / 50 < 11
    north, east = (track - (40, 30))[np.linalg.norm(track - (40, 30), axis=1) < 11.5].T
    assert np.diff(np.unwrap(np.arctan2(east, north))).sum() == pytest.approx(-3 * np.pi, abs=0.7)


def test_a_copter_is_not_sent_underground():
    with pytest.raises(InputError, match=r"valley\.plan: a waypoint is below home"):
        simulate(mission=Plan("valley.plan", (Step("go", (40, 0), -5),)))


def test_the_way_down_counts_toward_the_longest_mission():
    with pytest.raises(InputError, match="over 60 minutes"):
        simulate(mission=Plan("feet.plan", (Step("go", (40, 0), 3000),)))


def test_five_kilometres_into_the_strongest_wind_of_the_benchmark():
    flight = simulate(mission="line", length_m=5000, speed_mps=10, wind_mps=9.7)
    assert flight.ending == "finished"
    assert np.linalg.norm(flight.position_m[-1]) == pytest.approx(5000, abs=3)
