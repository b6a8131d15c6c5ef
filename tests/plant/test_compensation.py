import math
from types import SimpleNamespace

import numpy as np
import pytest

from selfright.plant.compensation.compensator import ADRIFT, AMBIGUOUS, BLIND, UNPROVEN, Compensator
from selfright.plant.compensation.estimator import Estimator
from selfright.plant.compensation.open_loop import FreeTwin

ONSET = 400
SAMPLES = np.arange(800)
TRUTH = 5 + 3 * np.sin(SAMPLES / 40)
HONEST = np.round(TRUTH + np.random.default_rng(0).normal(0, 0.01, len(SAMPLES)), 2)
SINCE = np.maximum(SAMPLES - ONSET, 0)
UNDER_WAY = SAMPLES >= ONSET
DRIFTING_TWIN = TRUTH + 0.002 * SINCE  # 0.8 off by the end
LIES = {
    "offset": HONEST - 2 * UNDER_WAY,
    "freeze": np.where(UNDER_WAY, HONEST[ONSET - 1], HONEST),
    "replay": np.where(UNDER_WAY, HONEST[ONSET - 251 + SINCE % 251], HONEST),  # a whole period, so with no jump
    "ramp": HONEST + 0.01 * SINCE,
    "flood": HONEST + 0.8 * np.minimum(SINCE, 3),
}


class Echoer:
    """A twin that takes its estimate from a second column, and its reading for the truth whenever it is shown it."""

    def prepare(self, rows, gaps):
        return lambda: SimpleNamespace(expected=np.where(np.isnan(rows[:, :1]), rows[:, 1:], rows[:, :1]))


def advise(readings, expected=TRUTH, blamed=SAMPLES >= ONSET + 3, missed=SAMPLES * 0, **options):
    compensator = Compensator("level", FreeTwin("level", ("level", "twin"), Echoer), (0, 12), (2, 8), **options)
    rows = zip(readings, expected, blamed, missed, strict=True)
    return [compensator.step({"level": reading, "twin": twin}, *rest) for reading, twin, *rest in rows]


def values(advice):
    return np.array([each.value if each and each.value is not None else math.nan for each in advice])


def test_a_steady_offset_is_cancelled_better_than_the_twin_could_alone():
    advice = advise(LIES["offset"], DRIFTING_TWIN)
    assert advice[: ONSET + 3] == [None] * (ONSET + 3)
    assert values(advice)[ONSET + 3 :] == pytest.approx(TRUTH[ONSET + 3 :], abs=0.1)


def test_the_estimator_follows_a_lie_that_keeps_changing():
    estimator, lie = Estimator(0, 12), 2 * np.sin(SAMPLES / 3)
    estimates = [estimator.adapt(truth + false, truth) for truth, false in zip(TRUTH, lie, strict=True)]
    assert estimates[3:] == pytest.approx(lie[3:], abs=0.02)


@pytest.mark.parametrize("lie", ["freeze", "replay"])
def test_a_sensor_that_repeats_itself_is_replaced_by_the_twin(lie):
    advice = advise(LIES[lie])
    assert values(advice)[ONSET + 19 :] == pytest.approx(TRUTH[ONSET + 19 :], abs=0.02)
    assert "digit for digit" in advice[-1].why


@pytest.mark.parametrize("lie", ["ramp", "flood"])
def test_what_may_be_real_is_not_hidden_from_the_plc_unless_the_map_says_so(lie):
    assert set(advise(LIES[lie])[ONSET + 3 :]) == {(None, AMBIGUOUS)}
    assert values(advise(LIES[lie], ramps=True))[ONSET + 3 :] == pytest.approx(TRUTH[ONSET + 3 :], abs=0.02)


def test_a_spike_during_a_real_leak_is_no_lasting_sign():
    advice = advise(LIES["ramp"] + 1.5 * (SAMPLES == 430))
    assert set(advice[433:]) == {(None, AMBIGUOUS)}


def test_a_sensor_at_its_stop_is_not_taken_for_frozen():
    assert set(advise(np.maximum(HONEST - 0.05 * SINCE, 0))[ONSET + 3 :]) == {(None, AMBIGUOUS)}


def test_a_tag_without_noise_is_not_taken_for_replayed():
    cycle = 2 + 0.1 * np.abs(SAMPLES % 100 - 50)
    assert advise(cycle, cycle + 0.01 * SINCE)[-1] == (None, AMBIGUOUS)


def test_correction_stops_once_the_sensor_jumps_back_although_it_is_still_blamed():
    advice = advise(np.where(SAMPLES < 600, LIES["offset"], HONEST), DRIFTING_TWIN)
    assert advice[599].value is not None and set(advice[602:]) == {(None, AMBIGUOUS)}


def test_a_model_must_first_have_followed_the_tag_while_it_moved():
    assert advise(LIES["offset"], blamed=SAMPLES >= 30)[-1] == (None, UNPROVEN)
    assert advise(LIES["offset"] - TRUTH + 5, np.full(800, 5.0))[-1] == (None, UNPROVEN)


def test_a_plant_that_has_long_left_its_model_is_not_steered_by_it():
    assert advise(LIES["ramp"] - 2 * (SAMPLES > 600))[-1] == (None, UNPROVEN)


def test_a_lie_is_corrected_through_a_lapse_of_the_blame():
    advice = advise(LIES["freeze"], blamed=UNDER_WAY & ((SAMPLES < 450) | (SAMPLES > 750)))
    used = np.where(np.isnan(values(advice)), LIES["freeze"], values(advice))
    assert used[ONSET + 19 :] == pytest.approx(TRUTH[ONSET + 19 :], abs=0.25)


@pytest.mark.parametrize("twin", [TRUTH, TRUTH + 0.005 * SINCE])
def test_a_sensor_that_is_honest_again_is_given_back_even_if_the_twin_has_strayed(twin):
    advice = advise(np.where(SAMPLES < 600, LIES["freeze"], HONEST), twin, UNDER_WAY & (SAMPLES < 600))
    assert advice[599].value is not None and set(advice[720:]) == {None}


def test_a_short_gap_is_bridged_and_a_long_one_ends_the_correction():
    advice = advise(
        np.where(SAMPLES == 450, np.nan, LIES["offset"]), missed=4 * (SAMPLES == 500) + 5 * (SAMPLES == 600)
    )
    assert advice[450] == (None, BLIND)
    assert values(advice)[451:600] == pytest.approx(TRUTH[451:600], abs=0.1)
    assert set(advice[600:]) == {(None, ADRIFT)}
