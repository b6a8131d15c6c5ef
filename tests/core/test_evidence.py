import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from selfright.core.evidence import Cusum, accumulate, ewma, new_cusum, robust_deviation


def run(increments, xp=np, **options):
    increments = np.asarray(increments, np.float32)
    steps = [new_cusum(increments.shape[1:])]
    for increment in increments:
        steps.append(accumulate(steps[-1], xp.asarray(increment), **options))
    return Cusum(*map(np.array, zip(*steps[1:], strict=True)))


@pytest.mark.parametrize("xp", [np, jnp])
def test_the_sum_is_the_rise_since_the_lowest_point(xp):
    increments = np.random.default_rng(0).normal(-0.02, 0.2, (200, 3))
    walk = np.cumsum(increments, axis=0)
    assert_allclose(run(increments, xp, cap=99).total, walk - np.minimum.accumulate(walk.clip(max=0)), atol=1e-5)


def test_the_alarm_stands_from_one_until_zero_and_knows_its_onset():
    cusum = run([-1, 0.5, 0.25, 0.25, -0.75, -0.25, 0.5])
    assert_array_equal(cusum.alarm, [0, 0, 0, 1, 1, 0, 0])
    assert_array_equal(cusum.age, [0, 1, 2, 3, 4, 0, 1])
    assert_array_equal(cusum.falling, [1, 0, 0, 0, 1, 1, 0])


def test_a_long_fault_clears_as_fast_as_a_short_one():
    assert_array_equal(run([5] * 100 + [-0.5] * 4).alarm[-4:], [1, 1, 1, 0])


def test_follow_is_an_exponential_average_that_skips_gaps():
    mean = np.array(np.nan)
    for value in [np.nan, 4, 0, np.nan, 0, 0]:
        mean = ewma(mean, np.array(value, float), 0.25)
    assert mean == pytest.approx(4 * 0.75**3)


def test_robust_deviation_ignores_outliers_and_gaps():
    values = np.random.default_rng(0).normal(7, [1, 3], (20_000, 2))
    values[::100], values[1::10] = 1e9, np.nan
    assert_allclose(robust_deviation(values), [1, 3], rtol=0.04)
