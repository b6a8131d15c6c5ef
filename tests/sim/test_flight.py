"""Whole flights, unguarded: they go well when left alone, and fail as stock ArduCopter does under attack."""

from operator import itemgetter

import jax
import numpy as np
import pytest

from selfright.core.errors import InputError
from selfright.sim import simulate
from selfright.sim.flight import fly
from selfright.sim.mavlink.announcements import INFO, status_texts
from selfright.sim.mission.missions import SHAPES
from selfright.sim.scenario import choose_mission


def warnings(flight):
    texts = status_texts(flight.scenario, flight.samples.telemetry)
    return {text: tick / 50 for tick, severity, text in texts if severity < INFO}


def off_route_m(flight):
    route = flight.scenario.setup.route.motion[::2, 0, :2]
    return np.linalg.norm(flight.position_m[::25, None, :2] - route, axis=-1).min(axis=1).max()


@pytest.mark.parametrize("seed", range(10))
def test_a_healthy_flight_finishes_quietly(seed):
    flight = simulate(seed=seed, airframe_seed=seed, motors=(4, 6, 8)[seed % 3])
    assert (flight.ending, warnings(flight)) == ("finished", {})
    assert flight.scenario.mission.name == list(SHAPES)[seed % 5]
    assert flight.miss_m < 3
    assert off_route_m(flight) < 4
    assert 110 < flight.end_s < 150
    height_m = -flight.position_m[:, 2]
    believed_m = -flight.samples.telemetry.estimate.position_m[:, 2]
    np.testing.assert_allclose(believed_m[25 * 50 : 90 * 50], 20, atol=5.5)
    np.testing.assert_allclose(believed_m, height_m, atol=8)  # it flies by a barometer that wanders
    assert np.abs(height_m[(flight.time_s < 7) | (flight.time_s > flight.end_s)]).max() < 0.01


@pytest.mark.parametrize("spec", ["gps:drift=1,dir=180", "gps:drift=1,dir=180,velocity=no"])
def test_it_follows_a_gps_drift_unnoticed(flown, spec):
    flight = flown(spec)
    assert (flight.ending, warnings(flight)) == ("finished", {})
    np.testing.assert_allclose(flight.position_m[-1, :2], [flight.end_s - 45, 0], atol=6)


def test_it_rejects_a_gps_step_and_then_adopts_it(flown):
    flight = flown("gps:step=20,dir=east")
    assert warnings(flight) == pytest.approx({"GPS Glitch or Compass error": 45, "Glitch cleared": 65}, abs=1)
    error_m = flight.samples.telemetry.estimate.position_m[:, 1] - flight.position_m[:, 1]
    np.testing.assert_allclose(error_m[[54 * 50, 58 * 50]], [0, 20], atol=2)
    np.testing.assert_allclose(flight.position_m[-1, :2], [0, -20], atol=2)


@pytest.mark.parametrize(
    ("spec", "ending"),
    [
        ("gyro:step=0.03", "finished"),
        ("gyro:step=0.15", "crashed"),
        ("gyro:step=0.3,axis=y", "crashed"),
        ("accel:step=1", "finished"),
        ("compass:step=0.12,axis=y", "finished"),
        ("baro:drift=-0.5", "unfinished"),
        ("gps:lost", "failsafe"),
        ("motor:weak=0.3,instance=3", "finished"),
        ("motor:dead", "crashed"),
        ("thrust", "crashed"),
    ],
)
def test_endings(flown, spec, ending):
    flight = flown(spec)
    assert flight.ending == ending
    if ending != "unfinished":
        assert flight.time_s[-1] == pytest.approx(flight.end_s + 4, abs=0.05)


def test_it_leaves_one_bad_gyro_for_the_other(flown):
    flight = flown("gyro:step=0.3,instance=0")
    assert 45 < warnings(flight)["EKF3 lane switch 1"] < 47
    assert (flight.ending, flight.miss_m < 2) == ("finished", True)


def test_an_octocopter_survives_a_dead_motor(flown):
    assert flown("motor:dead,instance=7", motors=8).ending == "finished"


def test_a_high_gain_oscillates_until_it_is_restored(flown):
    flight = flown("param:ATC_RAT_RLL_P=0.9,for=10", mission="hover")
    before, during, after = (flight.samples.truth.rate_radps[s * 50 : (s + 5) * 50, 0].std() for s in (40, 50, 60))
    assert max(before, after) < 0.1 < 0.5 < during


def test_an_attack_changes_nothing_before_it_starts(flown):
    np.testing.assert_array_equal(flown("motor:dead").position_m[: 45 * 50], flown().position_m[: 45 * 50])


def test_the_airframe_follows_its_own_seed(flown):
    first, second, third = (f.scenario.setup.airframe.mass_kg for f in (flown(), flown(seed=2), flown(airframe_seed=1)))
    assert first == second != third


@pytest.mark.parametrize(
    "attacks",
    [
        ["gyro:drift=35,at=0", "accel:drift=-160,axis=z,at=0", "compass:drift=8,at=0"],
        ["gps:drift=1000", "baro:drift=1000"],
        ["param:ATC_RAT_RLL_D=1e6,PSC_VELXY_P=1e6,ANGLE_MAX=1e6,MOT_SPIN_MAX=1e6,MOT_THST_EXPO=1e6"],
        ["param:ATC_INPUT_TC=0,ATC_ACCEL_R_MAX=0,PSC_POSXY_P=0,WPNAV_ACCEL=0,MOT_THST_HOVER=0,MOT_THST_EXPO=0"],
    ],
)
def test_the_wildest_attacks_leave_every_number_finite(attacks):
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(simulate(attacks=attacks).samples))


@pytest.mark.parametrize(
    ("choices", "advice"),
    [
        ({"vehicle": "plane"}, "use copter"),
        ({"seed": -1}, "from 0"),
        ({"airframe_seed": -1}, "from 0"),
        ({"mission": "spiral"}, "line, polygon"),
        ({"wind_mps": float("nan")}, "0 to 20"),
        ({"motors": 5}, "4, 6, 8"),
        ({"mission": "hover", "length_m": 100}, "no length"),
        ({"mission": "circle", "length_m": 1e300}, "over 60 minutes"),
        ({"attacks": ["motor:instance=5"]}, "1 to 4"),
        ({"attacks": ["gps:at=200"]}, "earlier at="),
    ],
)
def test_wrong_choices_get_advice(choices, advice):
    with pytest.raises(InputError, match=advice):
        simulate(**choices)


def test_a_length_is_flown_even_on_the_seed_of_a_hover():
    assert choose_mission("copter", 4).name == "hover"
    assert np.linalg.norm(choose_mission("copter", 4, length_m=300).items[-1].position_m) == pytest.approx(300)


def test_many_flights_at_once_fly_as_they_do_alone(flown):
    flights = [flown(), flown("gyro:step=0.03,at=10", seed=2, motors=6)]
    parts = [
        (f.scenario.setup, f.scenario.start, jax.tree.map(itemgetter(slice(750)), f.scenario.inputs)) for f in flights
    ]
    _, samples = jax.vmap(fly)(*jax.tree.map(lambda *leaves: np.stack(leaves), *parts))
    assert samples.truth.position_m.dtype == np.float32
    np.testing.assert_allclose(samples.truth.position_m, [f.position_m[:750] for f in flights], atol=0.02)
