import numpy as np
import pytest
from numpy.testing import assert_allclose

from selfright.formats.flight import outputs

CHANNELS = {number: np.array([1000.0 + 100 * number]) for number in range(1, 10)}


def functions(*values):
    return {f"SERVO{channel}_FUNCTION": value for channel, value in enumerate(values, 1)}


def first_row(motors):
    return {number: float(values[0]) for number, values in motors.items()}


@pytest.mark.parametrize(
    ("parameters", "count", "expected"),
    [
        (functions(36, 0, 33, 34, 35), 4, {1: 0.3, 2: 0.4, 3: 0.5, 4: 0.1}),
        ({"MOT_PWM_MIN": 1100, "MOT_PWM_MAX": 1600}, 4, {1: 0, 2: 0.2, 3: 0.4, 4: 0.6}),
        ({"MOT_PWM_MIN": 0, "RC3_MIN": 1100, "RC3_MAX": 1600}, 4, {1: 0, 2: 0.2, 3: 0.4, 4: 0.6}),
        ({"MOT_PWM_MIN": 1100, "MOT_PWM_MAX": 1600, "MOT_PWM_TYPE": 6}, 4, {1: 0.1, 2: 0.2, 3: 0.3, 4: 0.4}),
        (functions(33, 34, 0, 36, 0, 0, 39), 3, {1: 0.1, 2: 0.2, 4: 0.4}),
        (functions(82, *range(33, 41)), None, {n: (n + 1) / 10 for n in range(1, 9)} | {9: 0.1}),
    ],
    ids=["rewired", "own range", "old range", "dshot", "tricopter", "nine"],
)
def test_ardupilot_motors(parameters, count, expected):
    assert first_row(outputs.ardupilot_motors(CHANNELS, parameters, count)) == pytest.approx(expected)


def test_without_parameters_the_motors_are_the_channels_that_move_together():
    generator = np.random.default_rng(0)
    collective = 1500 + 200 * np.sin(np.arange(500) / 40)
    channels = {number: collective + generator.normal(0, 30, 500) for number in range(1, 7)}
    channels |= {number: 1500 + generator.normal(0, 100, 500) for number in (7, 8)}  # a gimbal
    assert list(outputs.ardupilot_motors(channels, {}, None)) == [1, 2, 3, 4, 5, 6]


def test_px4_motors_follow_their_functions():
    parameters = {f"PWM_AUX_FUNC{n}": function for n, function in enumerate([102, 104, 101, 103], 1)}
    parameters |= {"PWM_AUX_MIN3": 1100, "PWM_AUX_MAX3": 1900}
    motors = outputs.px4_motors({0: {1: np.zeros(1)}, 1: CHANNELS}, parameters, 4)
    assert first_row(motors) == pytest.approx({1: 0.25, 2: 0.1, 3: 0.4, 4: 0.2})


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({}, (0.5, 0.2)),
        (functions(26, 0, 70) | {"SERVO1_REVERSED": 1, "SERVO3_TRIM": 1200}, (-0.5, 0.5)),
        ({"RC1_REV": -1}, (-0.5, 0.2)),
        (functions(73, 0, 74), (0.15, 0.35)),
        ({"SKID_STEER_OUT": 1}, (0.15, 0.35)),
    ],
    ids=["default", "reversed and trimmed", "old", "skid", "old skid"],
)
def test_ardupilot_drive(parameters, expected):
    assert_allclose(outputs.ardupilot_drive({1: np.array([1750.0]), 3: np.array([1600.0])}, parameters), [expected])


def test_px4_drive():
    parameters = {"PWM_MAIN_FUNC2": 201, "PWM_MAIN_FUNC7": 101, "PWM_MAIN_REV": 2, "CA_R_REV": 1}
    assert_allclose(outputs.px4_drive({0: CHANNELS}, parameters), [(0.6, 0.4)])


@pytest.mark.parametrize(("module", "steering"), [({}, 0.2), ({"RD_WHEEL_TRACK": 0.3}, -0.2)])
def test_px4_skid_steering(module, steering):
    parameters = {"CA_AIRFRAME": 6, "PWM_MAIN_FUNC9": 101, "PWM_MAIN_FUNC3": 102, "PWM_MAIN_REV": 4, "CA_R_REV": 3}
    assert_allclose(outputs.px4_drive({0: CHANNELS}, parameters | module), [(steering, 0.6)])


def motors_on(group, *others):
    """As a board with an IO processor lists them: AUX is there even if it is not used."""
    unused = {f"PWM_{each}_FUNC1": 0 for each in ("MAIN", "AUX")} if others else {}
    return unused | {f"{group}_FUNC{n}": 100 + n for n in range(1, 5)} | dict(*others)


def bank(*values):
    return {number: np.array([float(value)]) for number, value in enumerate(values, 1)}


GIMBAL, IDLE, HALF_DSHOT = bank(1750, 0, 0, 0), bank(0, 0, 0, 0), bank(110, 1054, 1054, 1999)


@pytest.mark.parametrize(
    ("parameters", "banks"),
    [
        (motors_on("PWM_AUX", {"PWM_MAIN_FUNC1": 420, "PWM_AUX_TIM1": -3}), {0: GIMBAL, 1: HALF_DSHOT}),
        (motors_on("PWM_AUX", {"PWM_AUX_TIM0": -4}), {0: HALF_DSHOT, 1: IDLE}),
        (motors_on("PWM_AUX", {"SYS_USE_IO": 0, "PWM_AUX_TIM0": -1}), {0: bank(1000, 1500, 1500, 2000)}),
        (motors_on("PWM_MAIN") | {"PWM_MAIN_TIM2": -5, "DSHOT_MIN": 0.1}, {0: bank(200, 1099, 1099, 1999)}),
        (motors_on("UAVCAN_EC") | {"PWM_MAIN_FUNC1": 420}, {0: GIMBAL, 1: bank(0, 4096, 4096, 8191)}),
        (motors_on("UAVCAN_EC", {}), {0: IDLE, 1: IDLE, 2: bank(0, 4096, 4096, 8191)}),
    ],
    ids=["dshot on a second timer", "no io fitted", "io off", "own least dshot", "dronecan", "dronecan beside io"],
)
def test_px4_motors_are_read_from_their_drivers_bank_in_its_range(parameters, banks):
    assert first_row(outputs.px4_motors(banks, parameters, 4)) == pytest.approx({1: 0, 2: 0.5, 3: 0.5, 4: 1}, abs=0.002)


@pytest.mark.parametrize("group", ["PWM_AUX", "UAVCAN_EC"])
def test_other_outputs_are_not_taken_for_motors_whose_bank_is_missing(group):
    assert outputs.px4_motors({0: GIMBAL}, motors_on(group, {"PWM_MAIN_FUNC1": 420}), 4) == {}
    assert outputs.px4_motors({0: IDLE}, motors_on(group, {}), 4) == {}


@pytest.mark.parametrize(("kind", "second"), [(8, 0.125), (9, 0.25)])
def test_ardupilots_scaled_types_go_by_each_outputs_own_range(kind, second):
    ends = {"SERVO2_MIN": 1100, "SERVO2_MAX": 1900, "SERVO2_TRIM": 1300, "SERVO3_REVERSED": 1}
    motors = outputs.ardupilot_motors(CHANNELS, {"MOT_PWM_TYPE": kind, "MOT_PWM_MIN": 1200} | ends, 4)
    assert first_row(motors) == pytest.approx({1: 0.1, 2: second, 3: 0.7, 4: 0.4})
