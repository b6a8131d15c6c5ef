import numpy as np
import pytest

from selfright.vehicle.tuning import pid
from selfright.vehicle.tuning.margins import Cascade, S, classical, clearances, is_stable


def test_margins_of_a_delayed_integrator():
    gain, delay_s = 10, 0.04
    (margin,) = classical(Cascade(("loop",), (1 + gain * np.exp(-delay_s * S) / S,)))
    assert margin.gain_db == pytest.approx(20 * np.log10(np.pi / (2 * gain * delay_s)), abs=0.05)
    assert margin.phase_deg == pytest.approx(90 - np.degrees(gain * delay_s), abs=0.1)
    assert margin.crossover_hz == pytest.approx(gain / (2 * np.pi), rel=1e-3)


@pytest.mark.parametrize("gain", [2, 7, 9, 40])
def test_three_equal_lags_turn_unstable_at_a_gain_of_eight(gain):
    (margin,) = classical(Cascade(("loop",), (1 + gain / (1 + S) ** 3,)))
    assert margin.gain_db == pytest.approx(20 * np.log10(8 / gain), abs=0.05)


def test_an_outer_loop_is_judged_with_the_inner_one_closed():
    inner = 1 + 20 / S
    _, outer = classical(Cascade(("rate", "angle"), (inner, inner + 20 * 10 / S**2)))
    crossover = np.sqrt(200 * (np.sqrt(2) - 1))  # of 200 / (s (s + 20))
    assert outer.phase_deg == pytest.approx(90 - np.degrees(np.arctan(crossover / 20)), abs=0.1)


def test_clearance_is_the_distance_from_minus_one():
    (stable,), (unstable,) = (clearances(Cascade(("loop",), (1 + gain / (1 + S),))) for gain in (-0.75, -1.25))
    assert (stable, unstable) == pytest.approx((0.25, -0.25), abs=1e-3)


def test_stability_agrees_with_the_roots_of_random_loops():
    random, verdicts = np.random.default_rng(0), []
    for _ in range(400):
        integrators = random.integers(5)
        poles = np.r_[np.zeros(integrators), -np.exp(random.uniform(-1, 3.5, 3))]
        gain = np.exp(random.uniform(0, 8)) * random.choice([1, -1], p=[0.9, 0.1])
        above, below = gain * np.poly(-np.exp(random.uniform(-1.5, 2, integrators))), np.poly(poles)
        roots = np.roots(np.polyadd(above, below))
        if np.abs(roots.real / np.abs(roots)).min() > 0.02:
            verdicts.append(stable := bool(np.all(roots.real < 0)))
            s = S.astype(complex)
            assert is_stable(1 + np.polyval(np.atleast_1d(above), s) / np.polyval(below, s)) == stable
    assert 0.3 < np.mean(verdicts) < 0.7


@pytest.mark.parametrize("slope_of_target", [0, 1])
def test_the_stepped_pid_has_the_frequency_response_that_the_margins_use(slope_of_target):
    error_s, step_s, steps = 0.01 * slope_of_target, 0.01, 20  # PX4 has no filter on the error
    gains = pid.Pid(*np.array([0.2, 0.5, 0.01, 0.05, 9, 0.02, error_s, 0.015, slope_of_target, 0.002, 9]))
    phases = 2 * np.pi * np.arange(4 * steps) / steps
    memory, outputs = pid.Memory(*np.zeros((4, 2))), []
    for wave in np.cos(phases):
        memory, output = pid.step(gains, memory, np.array([wave, 0]), np.array([0, -wave]), False, step_s)
        outputs.append(output)
    measured = 2 * np.exp(-1j * phases[-steps:]) @ np.array(outputs[-steps:]) / steps
    expected = pid.responses(gains, np.array([(1 - np.exp(-2j * np.pi / steps)) / step_s]))
    assert measured == pytest.approx(np.concatenate(expected), rel=1e-3)
