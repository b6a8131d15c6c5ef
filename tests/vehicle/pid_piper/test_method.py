"""PID-Piper from logs to findings, with a short training."""

from dataclasses import replace
from functools import cache

import jax
import numpy as np
import pytest

import selfright
from benchmarks.recovery.rivals.feedback import feedback_targets, train_feedback
from selfright.core.chunks import replay
from selfright.vehicle import pid_piper
from selfright.vehicle.learning import ScreenedFlight, learn_model, level_passed
from selfright.vehicle.pid_piper import features, monitor, network
from selfright.vehicle.pid_piper.training import dataset_of, learn_pid_piper
from selfright.vehicle.sampling.from_log import to_flight
from selfright.vehicle.twin.airframe import training_flight
from tests.vehicle.flights import ONSET_S, learned, recorded, without


@cache
def flights():
    return [training_flight(to_flight(recorded(seed=seed))) for seed in (1, 2, 3, 6, 8)]


@cache
def model():
    return replace(learned(), pid_piper=learn_pid_piper(flights(), steps=800)[0])


def test_the_copy_beats_a_level_attitude():
    seen = replay(monitor.watch, model().pid_piper, monitor.start(), to_flight(recorded()).samples)
    controller, copy = seen.controller_rad[:, :2], seen.copy_rad[:, :2]
    assert np.nanmean(np.abs(controller - copy)) < 0.4 * np.nanmean(np.abs(controller))


@pytest.mark.parametrize("size", [-1.5, 1.5])
def test_the_copy_leans_against_a_velocity_error_larger_than_any_in_its_flights(size):
    net = model().pid_piper.network

    def flown(value):
        inputs = net.centre + value * (np.array(features.NAMES) == "velocity error: right")
        return replay(network.predict, net, network.blank_cells(), np.tile(inputs, (5, 1)).astype(np.float32))[-1, 3]

    assert (flown(size) - flown(0)) / size > np.radians(0.3)


def test_a_saved_model_passes_a_clean_flight(tmp_path):
    model().save(tmp_path / "piper.model")
    loaded = selfright.load(tmp_path / "piper.model")
    jax.tree.map(np.testing.assert_array_equal, loaded.pid_piper, model().pid_piper)
    (clean,) = selfright.check(recorded(), loaded)
    assert not clean.alarms
    assert clean.checked == ("roll target", "pitch target", "yaw target")


def test_a_gyro_attack_in_a_log_is_reported():
    (attacked,) = selfright.check(recorded("gyro:step=0.2"), model())
    assert ONSET_S < attacked.alarms[0].raised < ONSET_S + 20
    assert "PID-Piper" in attacked.alarms[0].message


def test_a_rover_is_watched_by_its_heading_alone():
    rovers = [training_flight(to_flight(recorded(seed=seed, vehicle="rover"))) for seed in (1, 3)]
    piper, _ = learn_pid_piper(rovers, steps=200)
    samples = rovers[0].flight.samples
    seen = replay(monitor.watch, piper, monitor.start(), samples)
    assert np.isnan(seen.controller_rad[:, :2]).all()
    assert np.nanmean(np.abs(seen.controller_rad - seen.copy_rad)) < np.radians(2)
    speed = np.hypot(*samples.velocity[:, :2].T)
    assert np.nanmean(np.abs(seen.action.targets[:, 0] - speed)) < 0.25 * np.nanmean(speed)


def test_the_feedback_design_beats_a_level_attitude_too():
    samples = flights()[0].flight.samples
    network = train_feedback(dataset_of(flights(), 0), 0, steps=150)
    errors = (feedback_targets(network, learned().pilot, samples) - samples.attitude_target)[:, :2]
    assert np.nanmean(np.abs(errors)) < 0.7 * np.nanmean(np.abs(samples.attitude_target[:, :2]))


def test_a_log_without_targets_is_not_passed_as_checked():
    (result,) = selfright.check(without(recorded(), "attitude_target"), model())
    assert not result.checked
    assert len(result.not_checked) == 3


def test_logs_without_targets_cannot_be_learned_from():
    with pytest.raises(selfright.InputError, match="attitude targets"):
        learn_pid_piper([training_flight(to_flight(without(recorded(), "attitude_target")))])


def test_junk_never_gives_a_command_that_is_not_finite():
    random = np.random.default_rng(0)

    def spoilt(part):
        junk = random.choice(np.float32([np.nan, np.inf, -1e30]), part.shape)
        return np.where(random.random(part.shape) < 0.05, junk, part) if part.dtype == np.float32 else part

    samples = jax.tree.map(spoilt, to_flight(recorded()).samples)
    targets = replay(pid_piper.step, model().pid_piper, pid_piper.start(), samples).targets
    assert np.isfinite(targets).all()
    assert np.abs(targets[:, :2]).max() < np.radians(30.1)
    assert np.abs(targets[-300:, :2]).max() > 0


@pytest.mark.parametrize("options", [{"method": "rnn"}, {"false_alarms": 0.0}, {"false_alarms": np.nan}])
def test_a_wrong_method_or_rate_is_refused(options):
    with pytest.raises(selfright.InputError):
        learn_model([ScreenedFlight(flights()[0], ())], **options)


def test_a_rarer_false_alarm_raises_the_defaults_thresholds():
    lessons = [ScreenedFlight(each, ()) for each in flights()[:2]]
    often, usual, never = (learn_model(lessons, false_alarms=rate).twin.caution for rate in (0.01, None, 1e-12))
    assert (often <= usual).all() and (usual <= never).all()
    assert often.sum() < usual.sum() < never.sum()


def test_the_level_passed_is_right_for_an_exponential_tail():
    values = np.random.default_rng(0).exponential(2.0, (200_000, 1))
    assert level_passed(values, 1e-7)[0] == pytest.approx(-2 * np.log(1e-7), rel=0.07)
