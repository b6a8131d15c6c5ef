"""PID-Piper's parts, against their definitions."""

from functools import partial

import jax
import numpy as np
import pytest

from selfright.vehicle.pid_piper import features, monitor, network, selection, thresholds
from selfright.vehicle.sampling.sample import ticks


def test_inflation_is_that_of_each_column_regressed_on_the_others():
    random = np.random.default_rng(0)
    X = random.normal(size=(500, 4)) @ random.normal(size=(4, 4))
    others = np.column_stack([X[:, 1:], np.ones(500)])
    residuals = X[:, 0] - others @ np.linalg.lstsq(others, X[:, 0])[0]
    assert selection.inflation(X)[0] == pytest.approx(X[:, 0].var() / residuals.var(), rel=1e-4)


def test_pruning_drops_a_copy_and_a_constant_but_never_a_kept_input():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 500))
    X = np.column_stack([a, a + 0.01 * noise, b, np.ones(500)])
    for kept in (0, 1):
        assert list(np.flatnonzero(selection.pruned(X, np.ones(4, bool), np.arange(4) == kept))) == [kept, 2]


def test_greedy_selection_finds_the_causes_and_stops():
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 6))
    y = (X[:, 1] + 0.5 * np.roll(X[:, 4], 2) + 0.1 * random.normal(size=2000))[:, None]
    fitted = np.arange(2000) < 1500
    chosen = selection.selected(X, y, fitted, ~fitted, np.ones(6, bool), np.arange(6) == 0)
    assert list(np.flatnonzero(chosen)) == [0, 1, 4]


@pytest.mark.parametrize("seed", range(5))
def test_warping_agrees_with_the_textbook_recursion(seed):
    a, b = np.random.default_rng(seed).normal(size=(2, 25))
    best = {(-1, -1): (0.0, 0)}
    for i, j in np.ndindex(25, 25):
        cost, shift = min(best.get(cell, (np.inf, 0)) for cell in ((i - 1, j - 1), (i - 1, j), (i, j - 1)))
        best[i, j] = cost + abs(a[i] - b[j]), max(shift, abs(i - j))
    assert thresholds.warping_shift(a, b) == best[24, 24][1]


def test_the_threshold_is_the_error_that_a_delay_adds_up_to():
    ramp = np.clip(np.arange(300) - 100, 0, 50) / 100
    late = np.concatenate([np.zeros(4), ramp[:-4]])
    assert thresholds.threshold([(ramp, late)]) == pytest.approx(5 * 0.04)  # from i to j, both included
    assert thresholds.bias([ramp - late], 0.2, None) >= 0.04


def test_an_error_away_from_the_largest_shift_leaves_the_threshold_alone():
    wave = np.sin(np.arange(400) / 5)
    late = np.where(np.arange(400) < 200, np.roll(wave, 4), wave)
    struck = late + 50 * (np.arange(400) == 322)  # on a crest, where no shift helps
    assert thresholds.threshold([(wave, struck)]) == thresholds.threshold([(wave, late)])


def test_allowing_false_alarms_lowers_the_bias():
    random = np.random.default_rng(0)
    errors = [np.repeat(np.abs(random.normal(0, 0.1, 30)), 100)]
    assert thresholds.bias(errors, 1, 0.01) < 0.8 * thresholds.bias(errors, 1, None)


def test_the_switch_goes_over_holds_and_comes_back():
    state, flags = monitor.start().switch, []
    for error in [0.0] * 50 + [3.0] * 3 + [1.1] * 20 + [0.5] * 20:
        state, _ = monitor.switch(state, np.array([0, error, 0]), np.ones(3), np.full(3, 5))
        flags.append(bool(state.recovering))
    assert list(np.flatnonzero(flags)) == list(range(52, 73 + monitor.SETTLED_TICKS - 1))


def test_the_gate_holds_back_a_jump_of_the_state_but_not_of_the_target():
    count = len(features.NAMES)
    net = network.Network(network.new_weights(np.random.default_rng(0)), np.ones(count, bool))
    cells, _ = network.predict(net, network.blank_cells(), np.zeros(count))
    calm, state, target = (network.predict(net, cells, 30.0 * on)[1] for on in (0, ~features.TARGET, features.TARGET))
    np.testing.assert_allclose(state, calm, atol=1e-6)
    assert np.abs(target - calm).max() > 0.01


def test_the_gate_holds_a_lasting_offset_back_for_a_whole_burst_but_not_for_good():
    count, offset = len(features.NAMES), 30.0
    net = network.Network(network.new_weights(np.random.default_rng(0)), scale=np.full(count, offset))
    first, _ = network.gate(net, network.blank_cells(), np.zeros(count))
    _, passed = jax.lax.scan(partial(network.gate, net), first, np.full((ticks(400), count), offset))
    assert passed[: ticks(20), ~features.TARGET].max() < 0.01
    assert passed[-1].min() > 0.95
