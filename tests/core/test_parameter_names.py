import pytest

from selfright.core.parameter_names import canonical, native, same_value

PAIRS = [  # from ArduPilot's release notes for Copter 4.7, and PX4's for 1.11
    ("WPNAV_SPEED", 1000, "WP_SPD", 10),
    ("ANGLE_MAX", 3000, "ATC_ANGLE_MAX", 30),
    ("ATC_ACCEL_R_MAX", 110000, "ATC_ACC_R_MAX", 1100),
    ("LAND_SPEED", 50, "LAND_SPD_MS", 0.5),
    ("PSC_ACCZ_P", 0.5, "PSC_D_ACC_P", 0.05),
    ("PSC_ACCZ_IMAX", 800, "PSC_D_ACC_IMAX", 0.8),
    ("PSC_VELXY_IMAX", 1000, "PSC_NE_VEL_IMAX", 10),
    ("PSC_VELXY_P", 2, "PSC_NE_VEL_P", 2),
    ("MPC_XY_VEL_P_ACC", 1.8, "MPC_XY_VEL_P", 0.09),
]


@pytest.mark.parametrize(("name", "value", "other", "amount"), PAIRS)
def test_a_renamed_parameter_is_read_alike_and_written_as_the_vehicle_has_it(name, value, other, amount):
    assert canonical({other: amount}) == canonical({name: value}) == {name: value}
    assert native(name, value, {other}) == (other, amount)
    assert native(name, value, {name}) == (name, value)


def test_a_name_that_a_partial_file_lacks_follows_the_others():
    assert native("PSC_ACCZ_P", 0.5, {"WP_SPD"}) == ("PSC_D_ACC_P", 0.05)
    assert native("PSC_ACCZ_P", 0.5, {"ATC_RAT_RLL_P"}) == ("PSC_ACCZ_P", 0.5)


def test_what_only_looks_renamed_is_left_alone():
    rover = {"WP_JERK": 1, "WP_SPEED": 2, "WP_RADIUS": 3, "ATC_ACCEL_MAX": 1, "ARMING_SKIPCHK": 4}
    assert canonical(rover) == rover
    assert canonical({"WP_JERK": 1, "WP_SPD": 2}) == {"WPNAV_JERK": 1, "WPNAV_SPEED": 200}


def test_rounding_is_no_change_but_one_bit_of_a_mask_is():
    assert same_value(0.13500000536441803, 0.135) and same_value(float("nan"), float("nan"))
    assert not same_value(0.0036, 0.00361) and not same_value(4194304, 4194305)
    assert not same_value(float("inf"), 1) and not same_value(1, float("nan"))
