"""Which output channel drives what, and its pulse widths as fractions of the output range."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from selfright.core.inputs.recording import Floats
from selfright.core.output_functions import (
    MOTOR_OF_FUNCTION,
    PX4_MOTOR_1,
    PX4_MOTOR_2,
    PX4_MOTOR_12,
    PX4_SERVO_1,
    STEERING,
    THROTTLE,
    THROTTLE_LEFT,
    THROTTLE_RIGHT,
)

Channels = Mapping[int, Floats]  # channel number, from 1 -> pulse widths in microseconds
Parameters = Mapping[str, float]

USUAL_RANGE_US = (1000.0, 2000.0)
DSHOT_MOST, DSHOT_MIN = 1999.0, 0.055  # what PX4 logs for full DShot output, and the default share for none
DRONECAN_RANGE = (0.0, 8191.0)  # for a DroneCAN output, or -1 to 1 in early versions
LONGEST_PULSE_US = 2500
_FUNCTION_NAMES = [(f"SERVO{channel}_FUNCTION", channel) for channel in range(32, 0, -1)]
TRICOPTER_MOTORS = (1, 2, 4)  # its "motor 7" is the tail servo
DSHOT_TYPES, SERVO_RANGE_TYPE, SERVO_ANGLE_TYPE = (4, 5, 6, 7), 8, 9  # ArduPilot's MOT_PWM_TYPE
PX4_TIMERS = 8  # at most, in one group of outputs
_PX4_FUNCTION = re.compile(r"(PWM_MAIN|PWM_AUX|UAVCAN_EC)_FUNC(\d+)")
PX4_SKID_STEERING = 6  # CA_AIRFRAME


class _Driver(NamedTuple):
    """One of PX4's output drivers. Each publishes a bank of its own."""

    group: str  # how its parameters' names begin
    dshot: bool


def banks(logged: Mapping[int, tuple[Floats, Floats]]) -> tuple[Floats, dict[int, Channels]]:
    """Banks of outputs, each logged as times and a column for each channel, on the times of the fastest."""
    time_s = max((times for times, _ in logged.values()), key=len, default=np.empty(0))
    aligned: dict[int, Channels] = {}
    for bank, (own_s, pulses) in logged.items():
        nearest = pulses if own_s is time_s else pulses[np.searchsorted((own_s[1:] + own_s[:-1]) / 2, time_s)]
        aligned[bank] = dict(enumerate(nearest.T, 1))
    return time_s, aligned


def ardupilot_motors(channels: Channels, parameters: Parameters, count: int | None) -> dict[int, Floats]:
    """Outputs by motor number. `count` is the frame's number of motors, where the log gives it."""
    wired = {MOTOR_OF_FUNCTION[f]: channel for f, channel in _functions(parameters).items() if f in MOTOR_OF_FUNCTION}
    numbers = TRICOPTER_MOTORS if count == 3 else range(1, (count or len(wired) or _count_alike(channels)) + 1)
    if not all(number in wired for number in numbers):
        wired = {number: number for number in numbers} | wired
    if len(numbers) < 3 or not all(wired[number] in channels for number in numbers):
        return {}
    return {number: _ardupilot_share(channels[wired[number]], parameters, wired[number]) for number in numbers}


def _ardupilot_share(pulses: Floats, parameters: Parameters, channel: int) -> Floats:
    kind, servo = parameters.get("MOT_PWM_TYPE", 0), f"SERVO{channel}"
    if kind not in (SERVO_RANGE_TYPE, SERVO_ANGLE_TYPE):
        ranges = [_range(parameters, "MOT_PWM_MIN", "MOT_PWM_MAX"), _range(parameters, "RC3_MIN", "RC3_MAX")]
        low, high = USUAL_RANGE_US if kind in DSHOT_TYPES else next(filter(None, ranges), USUAL_RANGE_US)
        return (pulses - low) / (high - low)
    low, high = _range(parameters, f"{servo}_MIN", f"{servo}_MAX") or USUAL_RANGE_US
    share = (pulses - low) / (high - low)
    if kind == SERVO_ANGLE_TYPE:
        share = (1 + _about_trim(pulses, low, parameters.get(f"{servo}_TRIM", (low + high) / 2), high)) / 2
    return np.where(pulses > 0, 1 - share if parameters.get(f"{servo}_REVERSED") == 1 else share, 0)


def px4_motors(banks: Mapping[int, Channels], parameters: Parameters, count: int | None) -> dict[int, Floats]:
    """Outputs by motor number. A bank is an instance of `actuator_outputs`, or a port of SERVO_OUTPUT_RAW."""
    motors = {}
    for function, (driver, channel, pulses) in _px4_functions(banks, parameters).items():
        if _is_motor(function):
            low, high = _px4_range(parameters, driver, channel)
            motors[function - PX4_MOTOR_1 + 1] = (pulses - low) / (high - low)
    if len(motors) >= (count or 3):
        return motors
    if any(group != "PWM_MAIN" and _is_motor(function) for group, _, function in _px4_wiring(parameters)):
        return {}  # their bank is not here, and what is here drives something else
    # Before version 1.14 a mixer file put the motors first, in their own order.
    for _, channels in sorted(banks.items()):
        alike = _count_alike(channels)
        if alike >= (count or 3):
            pulses = np.column_stack([channels[number] for number in range(1, (count or alike) + 1)])
            low, high = _px4_range(parameters, _px4_driver(parameters, "PWM_MAIN", PX4_MOTOR_1), 1)
            peak = np.nanmax(pulses)
            if not 1 < peak < LONGEST_PULSE_US:
                low, high = (-1.0, 1.0) if peak <= 1 else DRONECAN_RANGE
            return dict(enumerate(((pulses - low) / (high - low)).T, 1))
    return {}


def ardupilot_drive(channels: Channels, parameters: Parameters) -> Floats | None:
    """Steering and throttle, -1 to 1."""
    skid = parameters.get("SKID_STEER_OUT", 0) == 1
    wired = _functions(parameters) or ({THROTTLE_LEFT: 1, THROTTLE_RIGHT: 3} if skid else {STEERING: 1, THROTTLE: 3})
    family = "SERVO" if any(name.startswith("SERVO1_") for name in parameters) else "RC"
    output = {}
    for function, channel in wired.items():
        if channel in channels:
            name = f"{family}{channel}"
            low, high = _range(parameters, f"{name}_MIN", f"{name}_MAX") or USUAL_RANGE_US
            backwards = parameters.get(f"{name}_REVERSED") == 1 or parameters.get(f"{name}_REV") == -1
            trim = parameters.get(f"{name}_TRIM", (low + high) / 2)
            output[function] = _about_trim(channels[channel], low, trim, high) * (-1 if backwards else 1)
    if THROTTLE_LEFT in output and THROTTLE_RIGHT in output:
        return skid_drive(output[THROTTLE_LEFT], output[THROTTLE_RIGHT])
    if STEERING in output and THROTTLE in output:
        return np.column_stack([output[STEERING], output[THROTTLE]])
    return None


def px4_drive(banks: Mapping[int, Channels], parameters: Parameters) -> Floats | None:
    """Steering and throttle, -1 to 1, of a rover with a steering servo or with skid steering."""
    functions = _px4_functions(banks, parameters)
    skid = parameters.get("CA_AIRFRAME") == PX4_SKID_STEERING
    needed = (PX4_MOTOR_1, PX4_MOTOR_2) if skid else (PX4_SERVO_1, PX4_MOTOR_1)
    if not all(function in functions for function in needed):
        return None
    columns = []
    for function in needed:
        driver, channel, pulses = functions[function]
        low, high = _px4_range(parameters, driver, channel)
        one_way = function != PX4_SERVO_1 and not _bit(parameters, "CA_R_REV", function - PX4_MOTOR_1)
        sign = -1 if _bit(parameters, f"{driver.group}_REV", channel - 1) else 1
        columns.append(sign * _about_trim(pulses, low, low if one_way else (low + high) / 2, high))
    if not skid:
        return np.column_stack(columns)
    # The control allocator speeds motor 1 up to turn right. The rover modules that replaced it slow motor 1 down.
    own_module = any(name.startswith(("RD_", "RDD_")) for name in parameters)
    return skid_drive(*(reversed(columns) if own_module else columns))


def wiring_names(autopilot: str, machine: str) -> list[str]:
    """The parameters that matter most to the functions above, for a live vehicle that is already armed."""
    if autopilot == "px4":
        groups = ("PWM_MAIN", "PWM_AUX")
        each = (*(f"{group}_{term}{{}}" for group in groups for term in ("FUNC", "MIN", "MAX")), "UAVCAN_EC_FUNC{}")
        once = [f"{group}_TIM{timer}" for group in groups for timer in range(4)]
        once += ["DSHOT_MIN", "SYS_USE_IO", *(("CA_AIRFRAME", "CA_R_REV") if machine == "rover" else ())]
        return [*(name.format(channel) for name in each for channel in range(1, 9)), *once]
    functions = [f"SERVO{channel}_FUNCTION" for channel in range(1, 17)]
    if machine == "rover":
        ends = ("MIN", "MAX", "TRIM", "REVERSED")
        return [*functions, *(f"SERVO{channel}_{end}" for channel in range(1, 5) for end in ends), "FRAME_CLASS"]
    ranges = ("MOT_PWM_MIN", "MOT_PWM_MAX", "MOT_PWM_TYPE", "RC3_MIN", "RC3_MAX")
    return [*functions, *ranges, "FRAME_CLASS", "FRAME_TYPE", "Q_ENABLE"]


def skid_drive(left: Floats, right: Floats) -> Floats:
    return np.column_stack([(left - right) / 2, (left + right) / 2])


def _functions(parameters: Parameters) -> dict[float, int]:
    """The lowest channel that has each of ArduPilot's functions."""
    return {parameters[name]: channel for name, channel in _FUNCTION_NAMES if parameters.get(name, 0) > 0}


def _is_motor(function: float) -> bool:
    return PX4_MOTOR_1 <= function <= PX4_MOTOR_12


def _px4_wiring(parameters: Parameters) -> Iterator[tuple[str, int, int]]:
    """The group, channel and function of each output that has one."""
    for name, function in parameters.items():
        if 0 < function < 1000 and (match := _PX4_FUNCTION.fullmatch(name)):
            yield match[1], int(match[2]), int(function)


def _px4_driver(parameters: Parameters, group: str, function: int) -> _Driver:
    """Which channels share a timer depends on the board, but only motors are ever put on a DShot one."""
    timers = (parameters.get(f"{group}_TIM{timer}", 0) for timer in range(PX4_TIMERS))
    dshot = any(timer < -1 for timer in timers) or parameters.get("DSHOT_CONFIG", 0) > 0
    return _Driver(group, bool(dshot and _is_motor(function) and group != "UAVCAN_EC"))


def _px4_drivers(parameters: Parameters) -> list[_Driver]:
    """In the order of their banks, which is the one that PX4's start-up script starts them in."""
    # Only a board that is built for an IO processor has AUX outputs: they are the main processor's own.
    with_aux = any(name.startswith("PWM_AUX_FUNC") for name in parameters)
    own = "PWM_AUX" if with_aux else "PWM_MAIN"
    io = [_Driver("PWM_MAIN", False)] * bool(with_aux and parameters.get("SYS_USE_IO", 1) > 0)
    dshot = [_Driver(own, True)] * _px4_driver(parameters, own, PX4_MOTOR_1).dshot
    return [*io, *dshot, _Driver(own, False), _Driver("UAVCAN_EC", False)]


def _px4_functions(banks: Mapping[int, Channels], parameters: Parameters) -> dict[int, tuple[_Driver, int, Floats]]:
    drivers, wiring, functions = _px4_drivers(parameters), list(_px4_wiring(parameters)), {}
    if (
        _Driver("PWM_AUX", False) in drivers
        and all(group != "PWM_MAIN" for group, *_ in wiring)
        and _differ(banks.get(0, {}))
    ):
        drivers = [driver for driver in drivers if driver.group != "PWM_MAIN"]  # the IO processor was not fitted
    for group, channel, function in wiring:
        driver = _px4_driver(parameters, group, function)
        channels = banks.get(drivers.index(driver), {}) if driver in drivers else {}
        if channel in channels:
            functions[function] = (driver, channel, channels[channel])
    return functions


def _differ(channels: Channels) -> bool:
    """Outputs with no function all stay at one value."""
    first = [np.nan_to_num(channels[number]) for number in range(1, 9) if number in channels]
    return bool(first) and bool(np.ptp(first, axis=0).any())


def _px4_range(parameters: Parameters, driver: _Driver, channel: int) -> tuple[float, float]:
    if driver.dshot:
        return min(DSHOT_MOST * parameters.get("DSHOT_MIN", DSHOT_MIN), DSHOT_MOST - 1), DSHOT_MOST
    if driver.group == "UAVCAN_EC":
        low, high = (parameters.get(f"UAVCAN_EC_{end}{channel}") for end in ("MIN", "MAX"))
        return (low, high) if low is not None and high is not None and low < high else DRONECAN_RANGE
    names = (f"{driver.group}_{{}}{channel}", f"{driver.group}_{{}}", "PWM_{}")
    ranges = (_range(parameters, name.format("MIN"), name.format("MAX")) for name in names)
    return next(filter(None, ranges), USUAL_RANGE_US)


def _range(parameters: Parameters, low_name: str, high_name: str) -> tuple[float, float] | None:
    low, high = parameters.get(low_name, 0), parameters.get(high_name, 0)
    return (low, high) if 0 < low < high else None


def _bit(parameters: Parameters, name: str, bit: int) -> bool:
    return parameters.get(name, 0) // 2**bit % 2 == 1


def _about_trim(pulses: Floats, low: float, trim: float, high: float) -> Floats:
    reach = np.maximum(np.where(pulses > trim, high - trim, trim - low), 1)
    stopped = (pulses == 0) | ((pulses < trim) & (trim <= low))  # no pulses, or below a one-way motor's range
    return np.where(stopped, 0, np.clip((pulses - trim) / reach, -1, 1))


def _count_alike(channels: Channels) -> int:
    """How many of the first channels behave like a multicopter's motors: all moving, and near one another."""
    if not all(number in channels for number in range(1, 5)):
        return 0
    first_four = np.nan_to_num(np.column_stack([channels[number] for number in range(1, 5)]))
    collective = first_four.mean(axis=1)
    if not len(collective) or not np.ptp(first_four, axis=0).all():
        return 0
    allowed = 0.25 * np.abs(collective).max()
    count = 4
    while count + 1 in channels:
        pulses = np.nan_to_num(channels[count + 1])
        follows = np.ptp(pulses) > 0 and np.ptp(collective) > 0 and np.corrcoef(pulses, collective)[0, 1] > 0.5
        if not follows or np.abs(pulses - collective).mean() > allowed:
            break
        count += 1
    return count - count % 2
