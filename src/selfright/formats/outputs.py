"""Which output channel drives what, and its pulse widths as fractions of the output range."""

import re
from collections.abc import Mapping

import numpy as np

from selfright.core.recording import Floats

Channels = Mapping[int, Floats]  # channel number, from 1 -> pulse widths in microseconds
Parameters = Mapping[str, float]

USUAL_RANGE_US = (1000.0, 2000.0)
DSHOT_RANGE = (0.0, 1999.0)  # what PX4 logs for a DShot output
DRONECAN_RANGE = (0.0, 8191.0)  # and for a DroneCAN one, or -1 to 1 in early versions
LONGEST_PULSE_US = 2500
# ArduPilot's SERVOn_FUNCTION, from SRV_Channel.h.
MOTOR_OF_FUNCTION = {function: n for n, function in enumerate([*range(33, 41), *range(82, 86), *range(160, 180)], 1)}
STEERING, THROTTLE, THROTTLE_LEFT, THROTTLE_RIGHT = 26, 70, 73, 74
_FUNCTION_NAMES = [(f"SERVO{channel}_FUNCTION", channel) for channel in range(32, 0, -1)]
TRICOPTER_MOTORS = (1, 2, 4)  # its "motor 7" is the tail servo
# PX4's output functions, from output_functions.yaml.
PX4_MOTOR_1, PX4_MOTOR_2, PX4_MOTOR_12, PX4_SERVO_1 = 101, 102, 112, 201
PX4_SKID_STEERING = 6  # CA_AIRFRAME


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
    ranges = [_range(parameters, "MOT_PWM_MIN", "MOT_PWM_MAX"), _range(parameters, "RC3_MIN", "RC3_MAX")]
    digital = 4 <= parameters.get("MOT_PWM_TYPE", 0) <= 8  # DShot and "PWM range" ignore those limits
    low, high = USUAL_RANGE_US if digital else next(filter(None, ranges), USUAL_RANGE_US)
    return {number: (channels[wired[number]] - low) / (high - low) for number in numbers}


def px4_motors(banks: Mapping[int, Channels], parameters: Parameters, count: int | None) -> dict[int, Floats]:
    """Outputs by motor number. A bank is an instance of `actuator_outputs`, or a port of SERVO_OUTPUT_RAW."""
    motors = {}
    for function, (group, channel, pulses) in _px4_functions(banks, parameters).items():
        if PX4_MOTOR_1 <= function <= PX4_MOTOR_12:
            low, high = _px4_range(parameters, group, channel)
            motors[function - PX4_MOTOR_1 + 1] = (pulses - low) / (high - low)
    if len(motors) >= (count or 3):
        return motors
    # Before version 1.14 a mixer file put the motors first, in their own order.
    for _, channels in sorted(banks.items()):
        alike = _count_alike(channels)
        if alike >= (count or 3):
            pulses = np.column_stack([channels[number] for number in range(1, (count or alike) + 1)])
            low, high = _px4_range(parameters, "MAIN", 1)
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
        group, channel, pulses = functions[function]
        low, high = _px4_range(parameters, group, channel)
        one_way = function != PX4_SERVO_1 and not _bit(parameters, "CA_R_REV", function - PX4_MOTOR_1)
        sign = -1 if _bit(parameters, f"PWM_{group}_REV", channel - 1) else 1
        columns.append(sign * _about_trim(pulses, low, low if one_way else (low + high) / 2, high))
    if not skid:
        return np.column_stack(columns)
    # The control allocator speeds motor 1 up to turn right. The rover modules that replaced it slow motor 1 down.
    own_module = any(name.startswith(("RD_", "RDD_")) for name in parameters)
    return skid_drive(*(reversed(columns) if own_module else columns))


def wiring_names(autopilot: str, machine: str) -> list[str]:
    """The parameters that matter most to the functions above, for a live vehicle that is already armed."""
    if autopilot == "px4":
        each = ("PWM_MAIN_FUNC{}", "PWM_MAIN_MIN{}", "PWM_MAIN_MAX{}", "PWM_AUX_FUNC{}")
        once = ["PWM_MAIN_TIM0", "PWM_AUX_TIM0", *(("CA_AIRFRAME", "CA_R_REV") if machine == "rover" else ())]
        return [*(name.format(channel) for name in each for channel in range(1, 9)), *once]
    functions = [f"SERVO{channel}_FUNCTION" for channel in range(1, 17)]
    if machine == "rover":
        ends = ("MIN", "MAX", "TRIM", "REVERSED")
        return [*functions, *(f"SERVO{channel}_{end}" for channel in range(1, 5) for end in ends), "FRAME_CLASS"]
    return [*functions, "MOT_PWM_MIN", "MOT_PWM_MAX", "MOT_PWM_TYPE", "RC3_MIN", "RC3_MAX", "FRAME_CLASS", "FRAME_TYPE"]


def skid_drive(left: Floats, right: Floats) -> Floats:
    return np.column_stack([(left - right) / 2, (left + right) / 2])


def _functions(parameters: Parameters) -> dict[float, int]:
    """The lowest channel that has each of ArduPilot's functions."""
    return {parameters[name]: channel for name, channel in _FUNCTION_NAMES if parameters.get(name, 0) > 0}


def _px4_functions(banks: Mapping[int, Channels], parameters: Parameters) -> dict[int, tuple[str, int, Floats]]:
    functions = {}
    for name, function in parameters.items():
        if 0 < function < 1000 and (match := re.fullmatch(r"PWM_(MAIN|AUX)_FUNC(\d+)", name)):
            group, channel = match[1], int(match[2])
            channels = banks.get(1 if group == "AUX" and 1 in banks else 0, {})
            if channel in channels:
                functions[int(function)] = (group, channel, channels[channel])
    return functions


def _px4_range(parameters: Parameters, group: str, channel: int) -> tuple[float, float]:
    if parameters.get(f"PWM_{group}_TIM0", 0) < -1 or parameters.get("DSHOT_CONFIG", 0) > 0:
        return DSHOT_RANGE
    names = (f"PWM_{group}_{{}}{channel}", f"PWM_{group}_{{}}", "PWM_{}")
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
