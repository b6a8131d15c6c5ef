"""What the sensors report: their noise, and the lies that attacks add."""

import numpy as np
import pytest

from selfright.sim.noise import wander

CRUISE = slice(20 * 50, 100 * 50)
ATTACKED = slice(45 * 50 + 1, 55 * 50)


def whiteness(values):
    """The standard deviation of the white part, from second differences."""
    return np.diff(values, 2, axis=0).std(axis=0) / np.sqrt(6)


def test_noise_is_like_that_of_the_quiver_flights(flown):
    readings = flown().samples.telemetry.readings
    measured_and_median = [  # over its seven clean flights, at the rates of its logs
        (readings.gyro_radps[CRUISE, 0][::2], [0.032, 0.021, 0.012]),
        (readings.accel_mps2[CRUISE, 0][::2], [0.135, 0.223, 0.188]),
        (readings.compass_gauss[CRUISE, 0][::5], [0.0022, 0.0029, 0.0034]),
        (readings.baro_m[CRUISE, :, 0][::5], [0.39, 0.192]),
        (readings.gps[CRUISE, 0, 3:][::10], [0.026, 0.028, 0.063]),
    ]
    for values, median in measured_and_median:
        np.testing.assert_allclose(whiteness(values) / median, 1.2, atol=0.3)


def test_wander_has_the_stated_size_and_memory():
    values = wander(np.random.default_rng(0), (20000, 40), 3.0, 2.0)
    assert values.std() == pytest.approx(3, rel=0.03)
    assert (values[100:] * values[:-100]).mean() / values.var() == pytest.approx(np.exp(-1), abs=0.03)


def test_the_gps_is_late(flown):
    flight = flown()
    readings = flight.samples.telemetry.readings
    fixes = np.flatnonzero(readings.gps_new)[5:]
    errors = [
        (readings.gps[fixes, 0, 3:5] - flight.samples.truth.velocity_mps[fixes - lag, :2]).std() for lag in range(15)
    ]
    assert np.argmin(errors) == flight.scenario.setup.calibration.gps_delay_ticks >= 7


@pytest.mark.parametrize(
    ("part", "field", "size"),
    [("gyro", "gyro_radps", 0.1), ("accel", "accel_mps2", 2), ("compass", "compass_gauss", 0.1), ("baro", "baro_m", 3)],
)
def test_lies_of_a_spare_sensor_are_exactly_as_asked(flown, part, field, size):
    effects = [
        f"step={size},at=45,for=2",
        f"drift={size},at=48,for=2",
        f"sine={size},hz=3,at=51,for=2",
        "freeze,at=54,for=1",
    ]
    honest, lying = (
        getattr(flight.samples.telemetry.readings, field)[ATTACKED]
        for flight in (flown(), flown(*(f"{part}:{effect},instance=1" for effect in effects)))
    )
    t = flown().time_s[ATTACKED]
    expected = np.select([t < 47, t < 48, t < 50, t < 51, t < 53], [1, 0, t - 48, 0, np.sin(6 * np.pi * (t - 51))])
    np.testing.assert_allclose(lying[:, 0], honest[:, 0], atol=1e-4)
    np.testing.assert_allclose((lying - honest)[t < 54, 1, 0], size * expected[t < 54], atol=1e-4)
    assert not np.ptp(lying[t >= 54, 1], axis=0).any()


@pytest.mark.parametrize(("spec", "north_mps"), [("gps:drift=1,dir=180", -1), ("gps:drift=1,dir=180,velocity=no", 0)])
def test_a_gps_drift_moves_the_velocity_only_if_asked(flown, spec, north_mps):
    flight = flown(spec)
    error = flight.samples.telemetry.readings.gps[ATTACKED, 0, 3:] - flight.samples.truth.velocity_mps[ATTACKED]
    np.testing.assert_allclose(error.mean(axis=0), [north_mps, 0, 0], atol=0.2)
