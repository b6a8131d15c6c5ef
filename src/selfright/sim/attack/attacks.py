"""Attacks and faults as users write them, such as `gps:drift=1,dir=180,at=40`."""

import difflib
import math
from dataclasses import dataclass

from selfright.core.errors import InputError
from selfright.sim.attack.shapes import SHAPES
from selfright.sim.clock import TICK_S
from selfright.sim.parameters import DEFAULTS
from selfright.sim.specs import choose, naming_the_spec, number, split_spec

DEFAULT_START_S = 45.0  # every mission is well under way by then

_TYPICAL = {"gps": "drift", "gyro": "step", "accel": "step", "baro": "drift", "compass": "step"}
# part -> effect -> the size when none is given. The first effect is the part's typical one.
_EFFECTS: dict[str, dict[str, float]] = {
    **{
        sensor: {name: SHAPES[name].sizes[sensor] for name in (typical, *SHAPES)} | {"freeze": 0}
        for sensor, typical in _TYPICAL.items()
    },
    "motor": {"weak": 0.3, "dead": 0},
    "thrust": {"loss": 0.65},
    "param": {"set": 0},
}
_EFFECTS["gps"]["lost"] = 0
_OPTIONS = {
    "gps": ("dir", "velocity", "hz", "smooth", "instance"),
    "gyro": ("axis", "hz", "smooth", "instance"),
    "accel": ("axis", "hz", "smooth", "instance"),
    "baro": ("hz", "smooth", "instance"),
    "compass": ("axis", "hz", "smooth", "instance"),
    "motor": ("instance",),
}
_INSTANCES = {"gps": (0, 0), "motor": (1, 8)}  # the other sensors come in pairs
# The largest sizes: the range of a common IMU or compass, or far past any attack worth flying.
_LARGEST = {"gps": 1000, "gyro": 35, "accel": 160, "baro": 1000, "compass": 8, "motor": 1, "thrust": 1}
_UNITS = {"gps": ("m",), "gyro": ("rad/s",), "accel": ("m/s2", "m/s^2", "m/s²"), "baro": ("m",), "compass": ("gauss",)}
_SECONDS = ("s", "sec")
_DAY_S = 86400  # longer than any mission
_FREQUENCIES_HZ = (0.001, 99)  # up to half the IMU's rate
_LARGEST_PARAMETER = 1e6  # above the range of every one
_SYNONYMS = {
    **{"gnss": "gps", "gyroscope": "gyro", "acc": "accel", "accelerometer": "accel", "barometer": "baro"},
    **{"mag": "compass", "magnetometer": "compass", "parameter": "param", "bias": "step", "offset": "step"},
    **{"ramp": "drift", "frozen": "freeze", "start": "at", "duration": "for", "direction": "dir"},
    **{"freq": "hz", "frequency": "hz", "sin": "sine", "jump": "step", "params": "param"},
}
_AXES = {"x": (1.0, 0.0, 0.0), "y": (0.0, 1.0, 0.0), "z": (0.0, 0.0, 1.0)}
_AXES |= {"roll": _AXES["x"], "pitch": _AXES["y"], "yaw": _AXES["z"]}
_POINTS = ("north n", "northeast ne", "east e", "southeast se", "south s", "southwest sw", "west w", "northwest nw")
_BEARINGS_DEG = {name: 45 * turn for turn, names in enumerate(_POINTS) for name in names.split()}
_ANSWERS = {"yes": True, "true": True, "on": True, "1": True, "no": False, "false": False, "off": False, "0": False}


@dataclass(frozen=True)
class Attack:
    spec: str  # as it was written
    part: str  # gps, gyro, accel, baro, compass, motor, thrust or param
    effect: str  # step, drift, sine, freeze, lost, weak, dead, loss or set
    size: float = 0.0  # in the part's unit; a second, for a drift
    start_s: float = DEFAULT_START_S  # since boot
    end_s: float = math.inf
    instance: int | None = None  # None: every instance alike. Sensors count from 0, motors from 1
    direction: tuple[float, float, float] = _AXES["x"]  # body axes; north, east and down for GPS
    frequency_hz: float = 0.0
    moves_velocity: bool = True  # the GPS velocity follows its false position
    parameters: tuple[tuple[str, float], ...] = ()
    every_s: float = math.inf  # from the start of one burst to the start of the next
    smooth_s: float = 0.0  # a drift's rate builds up over this long


@naming_the_spec
def parse_attack(spec: str) -> Attack:
    """The attack that a spec describes. `usage.ATTACK_HELP` has the grammar."""
    first, given = split_spec(spec, _SYNONYMS)
    part = choose(first, _EFFECTS, "part")
    start_s = number("at", given.pop("at", str(DEFAULT_START_S)), 0, _DAY_S, *_SECONDS)
    end_s = start_s + number("for", given.pop("for"), TICK_S, _DAY_S, *_SECONDS) if "for" in given else math.inf
    every_s = number("every", given.pop("every"), TICK_S, _DAY_S, *_SECONDS) if "every" in given else math.inf
    if every_s < math.inf and every_s <= end_s - start_s:
        raise InputError("bursts need a for= that is shorter than every=; give both, such as for=5,every=20")
    if part == "param":
        return Attack(spec, part, "set", start_s=start_s, end_s=end_s, parameters=_parameters(given), every_s=every_s)

    effects = _EFFECTS[part]
    for key in given:
        choose(key, [*effects, "at", "for", "every", *_OPTIONS.get(part, ())], f"setting of {part}")
    effect, *others = [key for key in given if key in effects] or ["sine" if "hz" in given else next(iter(effects))]
    if others:
        raise InputError(f"{effect} and {others[0]} are two attacks; give each on its own")
    size, shape = effects[effect], SHAPES.get(effect)
    options = shape.options if shape else ()
    if not size and given.get(effect):
        raise InputError(f"{effect} takes no value; write {part}:{effect}")
    if given.get(effect):
        units = [unit + "/s" * bool(shape and shape.per_second) for unit in _UNITS.get(part, ())]
        size = number(effect, given[effect], -_LARGEST[part] if shape else 0, _LARGEST[part], *units)
    for option in ("hz", "smooth"):
        if option in given and option not in options:
            takers = " or ".join(name for name, each in SHAPES.items() if option in each.options)
            raise InputError(f"{option} goes with {takers}, not {effect}; leave it out")
    if not effects[effect] and (unused := sorted(given.keys() & {"axis", "dir", "velocity"})):
        raise InputError(f"{effect} acts on the whole sensor; leave {unused[0]} out")
    usual_hz = "0.2" if part in ("gps", "baro") else "2"
    return Attack(
        spec,
        part,
        effect,
        size,
        start_s,
        end_s,
        _instance(part, given.get("instance")),
        _bearing(given.get("dir", "east")) if part == "gps" else _AXES[choose(given.get("axis", "x"), _AXES, "axis")],
        number("hz", given.get("hz", usual_hz), *_FREQUENCIES_HZ, "Hz") if "hz" in options else 0.0,
        _ANSWERS[choose(given.get("velocity") or "yes", _ANSWERS, "answer for velocity")],
        every_s=every_s,
        smooth_s=number("smooth", given.get("smooth", "0"), 0, _DAY_S, *_SECONDS),
    )


def _instance(part: str, text: str | None) -> int | None:
    if text is None:
        return 1 if part == "motor" else None
    first, last = _INSTANCES.get(part, (0, 1))
    return int(choose(text, list(map(str, range(first, last + 1))), f"instance of {part}"))


def _bearing(text: str) -> tuple[float, float, float]:
    if text[:1].isalpha():
        text = choose(text.replace("-", ""), [*_BEARINGS_DEG, "up", "down"], "direction")
    if text in ("up", "down"):
        return 0.0, 0.0, 1.0 if text == "down" else -1.0
    angle = math.radians(number("dir", str(_BEARINGS_DEG.get(text, text)), -360, 360, "degrees", "deg", "°"))
    return math.cos(angle), math.sin(angle), 0.0


def _parameters(given: dict[str, str]) -> tuple[tuple[str, float], ...]:
    named = {key.upper(): text for key, text in given.items()} or {"ATC_RAT_RLL_P": "0.9"}
    for name in named:
        if name not in DEFAULTS:
            nearest = difflib.get_close_matches(name, DEFAULTS, cutoff=0)
            raise InputError(f"the simulated autopilot has no parameter {name!r}; the nearest are {', '.join(nearest)}")
    return tuple((name, number(name, text, 0, _LARGEST_PARAMETER)) for name, text in named.items())
