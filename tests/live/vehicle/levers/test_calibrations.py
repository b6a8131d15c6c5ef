import numpy as np
import pytest
from numpy.testing import assert_allclose
from pymavlink.rotmat import Vector3, rotations

from selfright.live.vehicle.levers.calibrations import board_rotation, calibration, every_name


@pytest.mark.parametrize("number", [number for number in range(41) if number != 38])  # that name is rounded
def test_a_mounting_turns_a_vector_as_pymavlink_has_it(number):
    turned = rotations[number].r * Vector3(1, 2, 3)
    assert_allclose(board_rotation(float(number)) @ [1, 2, 3], [turned.x, turned.y, turned.z], atol=1e-5)


def test_an_offset_is_scaled_and_then_turned():
    values = dict.fromkeys(every_name("ardupilot"), 1.0) | {"AHRS_ORIENTATION": 2, "INS_ACC2SCAL_X": 1.1}
    known = calibration("ardupilot", "accel", 1, values)
    assert known.names == ("INS_ACC2OFFS_X", "INS_ACC2OFFS_Y", "INS_ACC2OFFS_Z")
    assert_allclose(known.effect @ [1, 0, 0], [0, 1.1, 0], atol=1e-6)


def test_px4_takes_the_board_s_mounting_for_a_sensor_with_none_of_its_own():
    values = dict.fromkeys(every_name("px4"), 0.0) | {"SENS_BOARD_ROT": 4, "CAL_GYRO0_ROT": -1}
    assert_allclose(calibration("px4", "gyro", 0, values).effect, np.diag([-1, -1, 1]), atol=1e-6)
    assert_allclose(calibration("px4", "gyro", 1, values).effect, np.eye(3))


@pytest.mark.parametrize("change", [{"AHRS_ORIENTATION": 100}, {"AHRS_ORIENTATION": 101}, {"INS_ACCSCAL_Z": 0}])
def test_a_custom_mounting_or_a_missing_scale_gives_no_lever(change):
    values = dict.fromkeys(every_name("ardupilot"), 1.0)
    assert calibration("ardupilot", "accel", 0, values) and not calibration("ardupilot", "accel", 0, values | change)
    del values["INS_ACCOFFS_Y"]
    assert not calibration("ardupilot", "accel", 0, values)
