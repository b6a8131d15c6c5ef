"""What the twin does not fly with, and what a set leaves out."""

import pytest

import selfright
from selfright.vehicle import tuning

COPTER, PX4 = ("ardupilot", "copter"), ("px4", "copter")
GAIN, PX4_GAIN = {"ATC_RAT_RLL_P": 0.135}, {"MC_ROLL_P": 6.5}
WIRED = {f"SERVO{n}_FUNCTION": 32 + n for n in range(1, 5)} | {"SERVO9_FUNCTION": 0}


def whole(kind, **changes):
    return {name: each.default for name, each in tuning.judged(*kind).items()} | changes


@pytest.mark.parametrize(
    "change",
    [
        {"SERVO1_FUNCTION": 34, "SERVO2_FUNCTION": 33},
        {"SERVO3_FUNCTION": 7},
        {"AHRS_ORIENTATION": 8},
        {"AHRS_TRIM_X": 0.5},
        {"INS_ACCOFFS_Z": 9},
        {"FRAME_TYPE": 3},
        {"MOT_SPIN_MAX": 0.2},
        {"MOT_PWM_MAX": 1200},
        {"INS_HNTCH_FREQ": 4},
        {"RCMAP_THROTTLE": 1},
        {"BATT_FS_LOW_ACT": 5},
        {"LAND_SPD_MS": 9},
    ],
    ids=lambda change: next(iter(change)),
)
@pytest.mark.parametrize("compared", [False, True])
def test_a_value_that_can_wreck_the_vehicle_is_never_safe(change, compared):
    flown = whole(COPTER) | WIRED | {"AHRS_TRIM_X": 0, "BATT_FS_LOW_ACT": 2}
    found = selfright.vet(GAIN | change, against=flown if compared else None)
    assert (found.verdict, set(found.suspects)) == ("unknown", set(change))
    assert "Safe" not in found.message
    assert selfright.vet(flown | change, against=flown | change).verdict == "safe"


@pytest.mark.parametrize("change", [{"PWM_MAIN_FUNC1": 102, "PWM_MAIN_FUNC2": 101}, {"SENS_BOARD_ROT": 8}])
def test_nor_is_one_of_px4(change):
    assert selfright.vet(PX4_GAIN | change).verdict == "unknown"


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({"EK3_ALT_M_NSE": 100}, "unknown"),
        ({"A_NAME_OF_NEXT_YEAR": 2}, "unknown"),
        ({"SERVO9_FUNCTION": 37}, "unknown"),
        ({"SERVO9_FUNCTION": 7, "SERVO9_MAX": 1900}, "safe"),
        ({"RTL_ALT": 3000, "BATT_CAPACITY": 5000, "LOG_BITMASK": 1, "BATT_FS_LOW_ACT": 1}, "safe"),
    ],
)
def test_only_a_change_that_is_known_to_be_harmless_leaves_it_safe(change, verdict):
    flown = whole(COPTER) | WIRED | dict.fromkeys(change, 0)
    assert selfright.vet(flown | change, against=flown).verdict == verdict


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (COPTER, "ATC_RAT_RLL_PDMX", 0.001),
        (COPTER, "ATC_RAT_RLL_D_FF", 0.5),
        (COPTER, "PSC_ANGLE_MAX", 0.5),
        (COPTER, "PSC_VELXY_FF", 6),
        (PX4, "MPC_VEL_LP", 0.2),
        (PX4, "MPC_Z_V_AUTO_UP", 0.01),
        (PX4, "MPC_THR_MIN", 0.9),
    ],
)
def test_what_cripples_a_modelled_loop_is_named_and_cured(kind, name, value, tmp_path):
    found = selfright.vet(whole(kind, **{name: value}), fix=tmp_path / "fix")
    assert (found.verdict != "safe", found.suspects[0]) == (True, name)
    assert name in found.fix


def test_a_release_without_the_yaw_filter_is_judged_without_it_and_never_given_it(tmp_path):
    def heading_db(values):
        return next(each.gain_db for each in selfright.vet(values).margins if each.loop == "heading")

    older = {name: value for name, value in whole(PX4).items() if name != "MC_YAW_TQ_CUTOFF"}
    assert heading_db(older) == heading_db(whole(PX4, MC_YAW_TQ_CUTOFF=0)) > heading_db(whole(PX4)) + 3
    assert selfright.vet(older | {"MC_YAWRATE_P": 30}, fix=tmp_path / "fix").fix.keys() <= older.keys()


def test_a_short_file_in_the_names_of_a_later_release_gets_its_defaults():
    assert selfright.vet({"WP_SPD": 10}).margins == selfright.vet({"WPNAV_SPEED": 1000, "PSC_VELXY_D": 0.25}).margins


def test_names_that_were_changed_twice_are_no_change():
    old, new = (
        {"PSC_JERK_NE": 5, "PSC_JERK_Z": 5, "EK3_MAX_FLOW": 2},
        {"PSC_NE_JERK": 5, "PSC_D_JERK": 6, "EK3_FLOW_MAX": 2},
    )
    assert selfright.vet(GAIN | new, against=GAIN | old).changes == (("PSC_D_JERK", 5, 6),)
