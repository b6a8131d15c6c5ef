"""From seeds and choices to the arrays that the compiled step flies."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from selfright.core.errors import InputError
from selfright.core.inputs.plan import Plan
from selfright.sim import copter, rover
from selfright.sim.attack.attacks import Attack
from selfright.sim.attack.faults import schedule
from selfright.sim.autopilot import px4
from selfright.sim.autopilot.navigator import ARM_AT_S, SPOOL_S
from selfright.sim.body.airframe import BUILDS, FRAMES, draw_airframe, hover_throttle, owners_tune
from selfright.sim.body.chassis import draw_chassis
from selfright.sim.clock import STRETCH_TICKS, TICK_HZ
from selfright.sim.copter import Inputs, Setup
from selfright.sim.mission.missions import (
    ROUTE_STEP_S,
    SHAPES,
    Mission,
    Setpoints,
    draw_mission,
    on_the_ground,
    plan_route,
    require_time,
)
from selfright.sim.mission.plans import to_mission
from selfright.sim.noise import draw_noise
from selfright.sim.parameters import AUTOPILOTS, DEFAULTS, own_defaults
from selfright.sim.sensors import draw_calibration

VEHICLES = {"copter": copter, "rover": rover}  # each has `power_up` and `step`
MIN_ALLOWED_S = 220  # missions of the usual length take up to 140 s
DELAY_ALLOWED = 1.5  # a longer one is given up after this many times what it should take
DESCENT_MPS = 0.7  # about the mean of a landing
USUAL_WIND_MPS = 8.0  # the wind is drawn up to this
STRONGEST_WIND_MPS = 20.0
FASTEST_MPS = {"copter": 15.0, "rover": 6.0}  # about what the weakest that is drawn can do
ROVER_SPEED_SHARE = 0.7  # of a copter's, on a mission that is drawn
ROVER_OUTPUTS = 2

Tree = TypeVar("Tree")


class Scenario(NamedTuple):
    vehicle: str
    mission: Mission
    wind_mps: float
    motors: int  # for a rover, its outputs
    setup: Setup
    start: Any  # the vehicle's `State`
    inputs: Inputs  # one row a tick, in whole stretches
    autopilot: str = "ardupilot"


def step_of(state: Any) -> Callable[..., Any]:
    return rover.step if isinstance(state, rover.State) else copter.step


def single_precision(tree: Tree) -> Tree:
    """Every leaf as an array of float32, int32 or bool, so that all flights have the same types."""

    def narrow(leaf: object) -> np.ndarray:
        array = np.asarray(leaf)
        return array.astype({"f": np.float32, "i": np.int32, "b": bool}[array.dtype.kind], copy=False)

    return jax.tree.map(narrow, tree)


def draw_scenario(
    attacks: Sequence[Attack] = (),
    vehicle: str = "copter",
    seed: int = 0,
    airframe_seed: int = 0,
    mission: str | Plan | None = None,
    wind_mps: float | None = None,
    motors: int = 4,
    length_m: float | None = None,
    speed_mps: float | None = None,
    autopilot: str = "ardupilot",
    build: str = "ordinary",
    parameters: Mapping[str, float] | None = None,
) -> Scenario:
    """Attacks change no draw: up to the first, a flight is the same as without them."""
    _check(attacks, vehicle, min(seed, airframe_seed), wind_mps, motors)
    _check_autopilot(attacks, vehicle, autopilot, build, parameters or {})
    frame_random, sensor_random = np.random.default_rng([airframe_seed, 0]).spawn(2)
    day_random, _, noise_random = _randoms(seed)
    heading_rad, charge, usual_wind_mps = day_random.uniform([-np.pi, 0.85, 0], [np.pi, 1, USUAL_WIND_MPS])
    plan = choose_mission(vehicle, seed, mission, length_m, speed_mps)
    route = plan_route(plan, heading_rad)
    wind_mps = float(usual_wind_mps if wind_mps is None else wind_mps)
    needed_s = _route_s(route) + descent_s(route)
    require_time(needed_s)
    allowed_s = max(MIN_ALLOWED_S, DELAY_ALLOWED * needed_s)
    ticks = math.ceil(allowed_s * TICK_HZ / STRETCH_TICKS) * STRETCH_TICKS

    frame, tuned = _draw_rover(frame_random) if vehicle == "rover" else _draw_copter(frame_random, motors, build)
    frame = frame._replace(capacity_as=frame.capacity_as * allowed_s / MIN_ALLOWED_S)  # a battery to suit the mission
    cruise = {"WPNAV_SPEED": 100 * plan.speed_mps, "MPC_XY_CRUISE": plan.speed_mps}
    cruise["MPC_XY_VEL_MAX"] = max(plan.speed_mps, DEFAULTS["MPC_XY_VEL_MAX"])
    values = np.array(list({**DEFAULTS, **cruise, **tuned, **(parameters or {})}.values()), float)
    setup = Setup(frame, draw_calibration(sensor_random), route)
    start = VEHICLES[vehicle].power_up(heading_rad, charge, values)
    if autopilot == "px4":
        start = start._replace(controller=px4.idle(heading_rad))
    inputs = Inputs(np.arange(ticks), draw_noise(noise_random, ticks, wind_mps), schedule(attacks, values, ticks))
    outputs = ROVER_OUTPUTS if vehicle == "rover" else motors
    return Scenario(vehicle, plan, wind_mps, outputs, *single_precision((setup, start, inputs)), autopilot)


def choose_mission(
    vehicle: str,
    seed: int,
    mission: str | Plan | None = None,
    length_m: float | None = None,
    speed_mps: float | None = None,
) -> Mission:
    flies, fastest_mps = vehicle == "copter", FASTEST_MPS[vehicle]
    if speed_mps is not None and not 0.1 <= speed_mps <= fastest_mps:
        raise InputError(f"the speed cannot be {speed_mps:g} m/s; give one from 0.1 to {fastest_mps:g}")
    if length_m is not None and (isinstance(mission, Plan) or not 20 <= length_m < math.inf):
        raise InputError(f"the length cannot be {length_m:g} m; give 20 or more, and none with a mission file")
    if isinstance(mission, Plan):
        plan = to_mission(mission, speed_mps, flies)
        items = (item._replace(speed_mps=min(item.speed_mps, fastest_mps)) for item in plan.items)
        plan = plan._replace(items=tuple(items))
    else:
        # Seeds in a row take the shapes in turn, so that a few flights to learn from are never all hovers.
        names = [name for name in SHAPES if flies or name != "hover"]
        name = names[seed % len(names)] if mission is None else mission.strip().lower().removesuffix("-waypoint")
        name = "line" if name == "hover" and length_m and mission is None else name
        if name not in names:
            raise InputError(f"there is no mission {mission!r}; use one of {', '.join(names)}")
        if name == "hover" and length_m is not None:
            raise InputError("a hover has no length; leave it out, or choose another mission")
        plan = draw_mission(_randoms(seed)[1], name, length_m, speed_mps, 1 if flies else ROVER_SPEED_SHARE)
    return plan if flies else on_the_ground(plan)


def planned_s(mission: Mission) -> float:
    """Seconds from boot to the start of the landing, or to the rover's arrival, if nothing delays it."""
    return ARM_AT_S + SPOOL_S + _route_s(plan_route(mission, 0))


def descent_s(route: Setpoints) -> float:
    return float(-route.motion[-1, 0, 2] / DESCENT_MPS)


def _randoms(seed: int) -> list[np.random.Generator]:
    """For the day, the mission and the noise."""
    return np.random.default_rng([seed, 1]).spawn(3)


def _route_s(route: Setpoints) -> float:
    return float(np.argmax(route.item == route.last_item) * ROUTE_STEP_S)


def _draw_copter(random: np.random.Generator, motors: int, build: str) -> tuple[Any, dict[str, float]]:
    airframe = draw_airframe(random, motors, BUILDS[build])
    hover = {"MOT_THST_HOVER": hover_throttle(airframe), "MPC_THR_HOVER": hover_throttle(airframe, "px4")}
    return airframe, hover | owners_tune(BUILDS[build])


def _draw_rover(random: np.random.Generator) -> tuple[Any, dict[str, float]]:
    """With the two parameters that ArduRover's guide has its owner tune first."""
    chassis = draw_chassis(random)
    cruise_percent = 100 * DEFAULTS["CRUISE_SPEED"] / chassis.top_speed_mps
    return chassis, {"ATC_STR_RAT_FF": round(1 / chassis.turn_pm, 1), "CRUISE_THROTTLE": round(cruise_percent)}


def _check(attacks: Sequence[Attack], vehicle: str, seed: int, wind_mps: float | None, motors: int) -> None:
    if vehicle not in VEHICLES:
        raise InputError(f"there is no simulator for {vehicle!r}; use {' or '.join(VEHICLES)}")
    if seed < 0:
        raise InputError(f"a seed cannot be {seed}; give a whole number from 0 up")
    if motors not in FRAMES:
        raise InputError(f"no frame has {motors} motors; use one of {', '.join(map(str, FRAMES))}")
    if wind_mps is not None and not 0 <= wind_mps <= STRONGEST_WIND_MPS:
        raise InputError(f"the wind cannot be {wind_mps:g} m/s; give a speed from 0 to {STRONGEST_WIND_MPS:g}")
    for attack in attacks:
        if attack.part == "motor" and attack.instance not in range(1, 2 if vehicle == "rover" else motors + 1):
            way_out = "a rover has one" if vehicle == "rover" else f"use 1 to {motors}"
            raise InputError(f"attack {attack.spec!r}: there is no motor {attack.instance}; {way_out}")


def _check_autopilot(
    attacks: Sequence[Attack], vehicle: str, autopilot: str, build: str, parameters: Mapping[str, float]
) -> None:
    if autopilot not in AUTOPILOTS:
        raise InputError(f"there is no autopilot {autopilot!r}; use {' or '.join(AUTOPILOTS)}")
    if build not in BUILDS:
        raise InputError(f"there is no build {build!r}; use one of {', '.join(BUILDS)}")
    if vehicle == "rover" and (autopilot, build) != ("ardupilot", "ordinary"):
        raise InputError("the simulated rover comes in one build, with ArduPilot; leave the autopilot and build out")
    own, whose = own_defaults(vehicle, autopilot), f"a {'PX4 ' * (autopilot == 'px4')}{vehicle}"

    def require_own(names: Iterable[str], where: str) -> None:
        for name in sorted(set(names) - own.keys()):
            raise InputError(f"{where}: {whose} has no {name}; name one of its own, such as {next(iter(own))}")

    for attack in attacks:
        require_own(dict(attack.parameters), f"attack {attack.spec!r}")
    require_own(parameters, "parameters")
    for name, value in parameters.items():
        if not 0 <= value < math.inf:
            raise InputError(f"parameters: {name} cannot be {value:g}; give a number from 0 up")
