import numpy as np
import pytest

from selfright.sim.parameters import own_defaults
from selfright.vehicle import tuning
from selfright.vehicle.confix import predictor, search
from selfright.vehicle.confix.predictor import CHANNELS, SENSED, SHAPES, ConFix
from selfright.vehicle.confix.ranges import MOST, RANGES

RANDOM = np.random.default_rng(0)
NETWORK = ConFix(weights={name: RANDOM.normal(0, 0.2, (a + 1, b)) for name, (a, b) in SHAPES.items()})


@pytest.mark.parametrize(("autopilot", "count"), [("ardupilot", 20), ("px4", 14)])
def test_the_papers_parameters_are_known_to_the_simulator_and_the_twin(autopilot, count):
    names = RANGES[autopilot].keys()
    assert len(names & own_defaults("copter", autopilot).keys() & tuning.judged(autopilot, "copter").keys()) == count


def test_the_forecast_is_a_causal_dilated_convolution():
    past, shares, weights = RANDOM.normal(size=(5, SENSED)), RANDOM.random(MOST), NETWORK.weights

    def layer(name, *parts):
        return np.concatenate([*parts, [1]]) @ weights[name]

    def convolved(name, rows, back):
        before = [rows[t - back] if t >= back else np.zeros(CHANNELS) for t in range(5)]
        return np.array([layer(name, *pair) for pair in zip(before, rows, strict=True)]).clip(0)

    x = np.array([layer("entry", row, shares) for row in past])
    for d in (1, 2):
        x = (x + convolved(f"dilation{d}_b", convolved(f"dilation{d}_a", x, d), d)).clip(0)
    expected = layer("output", layer("dense", x[-1]).clip(0))
    np.testing.assert_allclose(predictor.forecast(NETWORK, past, shares), expected, atol=1e-9)


def test_deviations_do_not_jump_where_the_heading_wraps():
    attitude = np.outer(np.arange(31), [0, 0, 0.05])
    still = np.zeros((31, 3))
    turns = [
        predictor.entries((attitude + start + np.pi) % (2 * np.pi) - np.pi, still, still)
        for start in ([0, 0, 0], [0, 0, 2.5])
    ]
    plain, wrapped = (predictor.deviations(NETWORK, each, np.zeros(MOST), 4) for each in turns)
    assert plain.shape == (26,)
    np.testing.assert_allclose(plain, wrapped, atol=1e-4)


def test_the_trend_is_midway_between_the_extreme_window_sums():
    assert predictor.trend(np.arange(26.0), 4) == (sum(range(6)) + sum(range(20, 26))) / 2


def test_evolution_finds_a_minimum_and_stops_when_it_stagnates():
    goal, calls = np.array([0.2, 0.9, 0.5, 0.0]), []

    def fit(population):
        calls.append(population.shape)
        return 100 * np.abs(population - goal).sum(axis=1)

    np.testing.assert_allclose(search.evolve(fit, np.full(4, 0.7), np.random.default_rng(1)), goal, atol=0.01)
    assert set(calls) == {(40, 4)}
    assert 20 < len(calls) < 81
