import numpy as np
import pytest

from selfright.sim.attack.attacks import parse_attack
from selfright.sim.attack.shapes import SHAPES


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("smooth_s", [0, 4])
def test_a_shapes_rate_is_the_slope_of_its_error(name, smooth_s):
    age_s = np.arange(0, 10, 1e-3)
    value, rate = SHAPES[name].wave(age_s, 0.3, smooth_s)
    np.testing.assert_allclose(np.gradient(value, age_s), rate, atol=3e-3)


@pytest.mark.parametrize("name", SHAPES)
def test_every_sensor_takes_every_shape(name):
    sizes = {sensor: parse_attack(f"{sensor}:{name}").size for sensor in ("gps", "gyro", "accel", "baro", "compass")}
    assert sizes == SHAPES[name].sizes
