"""The feed-forward pilot: against the autopilot, and in closed loop on a point mass."""

from functools import cache
from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import selfright
from selfright.core.rotation import GRAVITY_MPS2, from_euler
from selfright.vehicle import pilot
from selfright.vehicle.pilot_learning import GAIN_BOUNDS, errors_deg, learn_pilot, mean_error_deg, shadow
from selfright.vehicle.sampling.from_log import to_flight
from selfright.vehicle.twin.airframe import training_flight
from tests.vehicle.flights import learned, recorded, without

TIME_S = np.arange(600) / 10


@cache
def samples():
    return to_flight(recorded()).samples


@jax.jit
def fly(params, targets_m, lag_s, wind_mps2):
    """A copter whose attitude follows its target with a lag, or a rover whose speed and heading do."""
    blank = jax.tree.map(lambda part: part[100], samples())

    def tick(carry, target):
        state, position, velocity, angles = carry
        sample = blank._replace(position_target=jnp.append(target, 0), attitude=angles)
        state, asked = pilot.step(params, state, sample, position, velocity, angles)
        turn = (asked - angles + np.pi) % (2 * np.pi) - np.pi
        angles += 0.1 / (0.1 + lag_s) * turn * jnp.where(params.is_rover, jnp.array([0, 0, 1]), 1)
        thrust = from_euler(angles)[:, 2]
        flown = velocity + 0.1 * (-GRAVITY_MPS2 * thrust[:2] / thrust[2] + wind_mps2 - 0.2 * velocity)
        velocity = jnp.where(params.is_rover, asked[0] * jnp.array([jnp.cos(angles[2]), jnp.sin(angles[2])]), flown)
        return (state, position + 0.1 * velocity, velocity, angles), position

    return jax.lax.scan(tick, (pilot.start(), jnp.zeros(2), jnp.zeros(2), jnp.zeros(3)), targets_m)[1]


def test_it_matches_the_autopilot_while_running_free():
    own, level = mean_error_deg(learned().pilot, [samples()])
    assert own < 0.6
    assert level > 5 * own


def test_it_reads_none_of_the_autopilots_targets_unless_trusted():
    other = samples()._replace(attitude_target=samples().attitude_target + np.float32(0.3))
    free = np.zeros(len(other.armed), bool)
    np.testing.assert_array_equal(*(shadow(learned().pilot, each, free).targets for each in (samples(), other)))
    flying = other.armed & ~other.landed
    assert np.median(errors_deg(learned().pilot, other, flying)[:, :2]) == pytest.approx(np.degrees(0.3), abs=1)


@pytest.mark.parametrize("lag_s", [0.05, 0.5])
def test_every_corner_of_the_gains_settles_on_the_waypoint_in_wind(lag_s):
    for gains in product(*GAIN_BOUNDS.T):
        params = learned().pilot._replace(gains=np.float32(gains))
        track = fly(params, np.tile([60.0, 0.0], (600, 1)), lag_s, np.array([0.0, 2.0]))
        assert np.abs(track[:, 1]).max() < 3
        np.testing.assert_allclose(track[-50:], [[60, 0]] * 50, atol=0.05)


@pytest.mark.parametrize("every", [1, 2, 5])
def test_it_follows_a_moving_setpoint_however_often_it_is_told(every):
    circle = 20 * np.column_stack([np.sin(TIME_S / 5), 1 - np.cos(TIME_S / 5)])
    track = fly(learned().pilot, np.repeat(circle[::every], every, axis=0), 0.2, np.zeros(2))
    assert np.linalg.norm(track - circle, axis=1)[200:].max() < 1


def test_with_no_target_it_holds_its_place():
    track = fly(learned().pilot, np.full((600, 2), np.nan), 0.2, np.array([1.0, 1.0]))
    np.testing.assert_allclose(track[-1], 0, atol=0.05)


def test_a_rover_drives_the_legs_and_stops():
    waypoints = np.repeat([[40.0, 0.0], [40.0, -40.0]], 300, axis=0)
    track = fly(learned().pilot._replace(is_rover=np.True_), waypoints, 0.5, np.zeros(2))
    assert np.minimum(np.abs(track[:, 1]), np.abs(track[:, 0] - 40)).max() < 2
    np.testing.assert_allclose(track[-20:], [[40, -40]] * 20, atol=1)


def test_targets_are_shifted_by_the_autopilots_mistake():
    sample, clean = jax.tree.map(lambda part: part[300], samples()), samples().attitude[300]
    step = jax.jit(lambda sample: pilot.step(learned().pilot, pilot.start(), sample, clean, clean, clean)[1])
    mistake = np.float32([0.2, -0.1, 0.05])
    np.testing.assert_allclose(step(sample._replace(attitude=clean + mistake)) - step(sample), mistake, atol=1e-5)


@pytest.mark.parametrize("junk", [np.nan, np.inf, 1e30])
def test_junk_gives_finite_targets_and_is_forgotten(junk):
    random, spoilt = np.random.default_rng(0), {}
    for name in ("position", "velocity", "attitude", "position_target", "attitude_target"):
        spoilt[name] = getattr(samples(), name).copy()
        spoilt[name][:400][random.random((400, 3)) < 0.1] = junk
    trusted = np.ones(len(samples().armed), bool)
    targets = shadow(learned().pilot, samples()._replace(**spoilt), trusted).targets
    assert np.isfinite(targets).all()
    np.testing.assert_allclose(targets[600:], shadow(learned().pilot, samples(), trusted).targets[600:], atol=1e-3)


def test_logs_without_the_autopilots_position_teach_no_pilot():
    assert not learn_pilot([training_flight(to_flight(without(recorded(), "position")))]).known


def test_the_pilot_is_kept_in_the_model_file(tmp_path):
    learned().save(tmp_path / "quad.model")
    jax.tree.map(np.testing.assert_array_equal, selfright.load(tmp_path / "quad.model").pilot, learned().pilot)
