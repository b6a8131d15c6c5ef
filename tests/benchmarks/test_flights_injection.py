import numpy as np
import pymap3d
import pytest

from benchmarks.flights.injection import Fault, draw, inject, longest_flight_s
from selfright import Recording, Series
from selfright.core.signals import COLUMNS

TIME_S = np.arange(0, 100, 0.01)
HOME = (47.0, 8.0, 400.0)


def series(signal, row):
    wobble = 1 + 1e-9 * np.sin(TIME_S)  # so that a freeze shows
    return Series(TIME_S, np.outer(wobble, row), COLUMNS[signal])


LANDED = Series(np.array([0.0, 2, 6, 20, 30, 80]), np.array([[1.0], [0], [1], [0], [0], [1]]), ("landed",))
FLIGHT = Recording(
    "hover.BIN",
    {
        "gps": {0: series("gps", [*HOME, 1, 1, 1, 3, 12, 1, 1])},
        "gyro": {number: series("gyro", [0.1, 0.2, 0.3]) for number in range(3)},
        "compass": {0: series("compass", [2e-5, 1e-6, 4e-5])},
        "baro": {0: series("baro", [0, 101325])},
        "landed": {0: LANDED},
    },
)


def added(fault, instance=0):
    return inject(FLIGHT, fault).signals[fault.sensor][instance].values - FLIGHT.signals[fault.sensor][instance].values


@pytest.mark.parametrize(
    ("shape", "last_m", "moves"), [("step", 2, False), ("position-drift", 100, False), ("drift", 100, True)]
)
def test_gps_moves_by_the_size_and_reports_it_only_in_a_full_drift(shape, last_m, moves):
    fault = Fault("gps", shape, 2.0, 49.99, (0.6, -0.8, 0.0))
    north, east, _ = pymap3d.geodetic2ned(*inject(FLIGHT, fault).first("gps").values[-1, :3], *HOME)
    assert (north, east) == pytest.approx((0.6 * last_m, -0.8 * last_m), abs=0.01)
    assert added(fault)[-1, 2:] == pytest.approx([0, 1.2 * moves, -1.6 * moves, 0, 0, 0, 0, 0])
    assert not added(fault)[TIME_S < 49.98].any()


def test_an_oscillating_gps_reports_the_velocity_of_its_position():
    gps = inject(FLIGHT, Fault("gps", "oscillation", 2.0, 50.0, frequency_hz=0.5)).first("gps")
    north, _, _ = pymap3d.geodetic2ned(*gps.values[:, :3].T, *HOME)
    assert np.gradient(north, TIME_S)[5010:-1] == pytest.approx(gps["north_mps"][5010:-1] - 1, abs=0.02)
    assert np.ptp(north) == pytest.approx(4, abs=0.02)


def test_sizes_are_in_the_stated_units():
    assert added(Fault("baro", "step", 1.0, 50.0))[-1] == pytest.approx([1, -12.0], abs=0.05)  # 12 Pa a metre
    assert added(Fault("compass", "step", 100.0, 50.0, (0, 0, -1)))[-1] == pytest.approx([0, 0, -1e-5])


@pytest.mark.parametrize(("instance", "changed"), [(None, [True, True, True]), (1, [False, True, False])])
def test_every_instance_lies_unless_one_is_named(instance, changed):
    fault = Fault("gyro", "step", 0.1, 50.0, instance=instance)
    assert [added(fault, number).any() for number in range(3)] == changed


def test_a_freeze_repeats_the_last_true_reading():
    frozen = inject(FLIGHT, Fault("gyro", "freeze", 0.0, 50.005)).first("gyro")
    assert (frozen.values[5001:] == FLIGHT.first("gyro").values[5000]).all()
    assert np.ptp(FLIGHT.first("gyro").values[5001:, 0]) > 0


def test_faults_are_drawn_in_mid_flight_on_every_axis_whatever_their_size():
    assert longest_flight_s(FLIGHT) == (20, 80)
    faults = [draw(FLIGHT, "gyro", "step", 0.1, seed) for seed in range(60)]
    assert all(30 <= fault.onset_s <= 65 for fault in faults)
    assert len({fault.direction for fault in faults}) == 6
    assert draw(FLIGHT, "gyro", "step", 0.5, 7).onset_s == faults[7].onset_s
