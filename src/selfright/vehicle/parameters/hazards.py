"""The parameters that can bring a vehicle down although the twin does not fly with them. Names are canonical."""

import re
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from selfright.core.output_functions import ARDUPILOT_DRIVE, MOTOR_OF_FUNCTION, PX4_MOTOR_1, PX4_MOTOR_12, PX4_SERVO_1

Values = Mapping[str, float]

_OUTPUT = re.compile(
    r"SERVO(?P<servo>\d+)_(FUNCTION|MIN|MAX|TRIM|REVERSED)"
    r"|(?P<group>PWM_(MAIN|AUX)|UAVCAN_EC)_(FUNC|MIN|MAX|DIS|FAIL)(?P<channel>\d+)"
)
_FIRST_OUTPUTS = 4  # any multicopter that is wired as the manuals show has motors on these
_MAIN_OUTPUTS = 8  # ArduPilot numbers the AUX outputs on from these


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


@cache
def _spans(name: str, machine: str) -> tuple[tuple[float, float], ...]:
    patterns = _table()["usual"]["any"] | _table()["usual"].get(machine, {})
    ends: list[float] = next((ends for pattern, ends in patterns.items() if re.fullmatch(pattern, name)), [])
    return tuple(zip(ends[::2], ends[1::2], strict=True))


def _function_name(name: str) -> str | None:
    """For a parameter of one output, the one that says what that output drives."""
    if not (output := _OUTPUT.fullmatch(name)):
        return None
    return f"SERVO{output['servo']}_FUNCTION" if output["servo"] else f"{output['group']}_FUNC{output['channel']}"


def _motor(name: str, function: float) -> float | None:
    if name.startswith("SERVO"):
        return MOTOR_OF_FUNCTION.get(function)
    return function - PX4_MOTOR_1 + 1 if PX4_MOTOR_1 <= function <= PX4_MOTOR_12 else None


def _is_idle_output(name: str, *sets: Values) -> bool:
    """Whether it belongs to an output that is known to move a payload or nothing, in each set that tells."""
    function_name = _function_name(name) or ""
    functions = [values[function_name] for values in sets if function_name in values]
    driving = ARDUPILOT_DRIVE if name.startswith("SERVO") else (PX4_SERVO_1,)
    return bool(functions) and not any(_motor(name, each) or each in driving for each in functions)


def _is_miswired(name: str, values: Values) -> bool:
    output = _OUTPUT.fullmatch(name)
    if not output or name != _function_name(name):
        return False
    channel = int(output["servo"] or output["channel"])
    if motor := _motor(name, values[name]):
        return channel - motor not in ((0, _MAIN_OUTPUTS) if output["servo"] else (0,))
    main = channel <= _FIRST_OUTPUTS and (output["servo"] or output["group"] == "PWM_MAIN")
    wired = {_motor(other, value) for other, value in values.items() if other == _function_name(other)}
    return bool(main) and channel not in wired and (values[name] != 0 or bool(wired - {None}))


def is_unusual(name: str, values: Values, machine: str) -> bool:
    """Whether its value would wreck an ordinary vehicle, though it may be right for this one."""
    if machine == "copter" and _is_miswired(name, values):
        return True
    spans = () if _is_idle_output(name, values) else _spans(name, machine)
    return bool(spans) and not any(low <= values[name] <= high for low, high in spans)


def is_vouched_for(name: str, machine: str) -> bool:
    """Whether `is_unusual` has anything to go by."""
    return bool(_spans(name, machine)) or (machine == "copter" and name == _function_name(name))


def is_harmless(name: str, old: Values, new: Values) -> bool:
    """Whether a change of it to a usual value leaves the flight as it was."""
    return any(re.fullmatch(pattern, name) for pattern in _table()["harmless"]) or _is_idle_output(name, old, new)
